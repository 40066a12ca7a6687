//! The files of the status page. `scripts/tables/page.py` makes those in `page/embedded`.

use super::server::Response;
use super::{JSON, TEXT};

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

pub fn file(path: &str) -> Response {
    let (content_type, bytes): (_, &[u8]) = match path {
        "/" => (HTML, include_bytes!("page/index.html")),
        "/page.css" => (CSS, include_bytes!("page/page.css")),
        "/page.js" => (SCRIPT, include_bytes!("page/page.js")),
        "/api.js" => (SCRIPT, include_bytes!("page/api.js")),
        "/dom.js" => (SCRIPT, include_bytes!("page/dom.js")),
        "/format.js" => (SCRIPT, include_bytes!("page/format.js")),
        "/header.js" => (SCRIPT, include_bytes!("page/header.js")),
        "/charts.js" => (SCRIPT, include_bytes!("page/charts.js")),
        "/rejects.js" => (SCRIPT, include_bytes!("page/rejects.js")),
        "/alerts.js" => (SCRIPT, include_bytes!("page/alerts.js")),
        "/search.js" => (SCRIPT, include_bytes!("page/search.js")),
        "/track-panel.js" => (SCRIPT, include_bytes!("page/track-panel.js")),
        "/map.js" => (SCRIPT, include_bytes!("page/map.js")),
        "/overlay.js" => (SCRIPT, include_bytes!("page/overlay.js")),
        "/shapes.js" => (SCRIPT, include_bytes!("page/shapes.js")),
        "/basemap.js" => (SCRIPT, include_bytes!("page/basemap.js")),
        "/places.js" => (SCRIPT, include_bytes!("page/places.js")),
        "/notices.js" => (SCRIPT, include_bytes!("page/notices.js")),
        "/leaflet.js" => (SCRIPT, include_bytes!("page/embedded/leaflet.js.gz")),
        "/leaflet.css" => (CSS, include_bytes!("page/embedded/leaflet.css.gz")),
        "/land.json" => (JSON, include_bytes!("page/embedded/land.json.gz")),
        "/places.json" => (JSON, include_bytes!("page/embedded/places.json.gz")),
        _ => return Response::new(404, TEXT, "not found\n"),
    };
    Response::new(200, content_type, bytes)
}
