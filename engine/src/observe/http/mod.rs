//! Metrics, health and the status page. Nothing here changes anything, or holds a lock that a lane waits for.

mod prometheus;
mod server;
mod status;
mod tracks;

use std::net::{IpAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use self::server::{Answer, Request};
pub use self::status::Watched;
use crate::error::{Doing, Result};
use crate::observe::log;
use crate::support::cores;

const TOKEN_VARIABLE: &str = "GEOSLUICE_HTTP_TOKEN";
const UNREADY_AFTER: Duration = Duration::from_secs(3);
const STUCK_AFTER: Duration = Duration::from_secs(15);

const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const FILES: [(&str, &str, &[u8]); 5] = [
    (
        "/",
        "text/html; charset=utf-8",
        include_bytes!("page/index.html"),
    ),
    ("/page.css", "text/css", include_bytes!("page/page.css")),
    (
        "/page.js",
        "text/javascript",
        include_bytes!("page/page.js"),
    ),
    ("/map.js", "text/javascript", include_bytes!("page/map.js")),
    ("/land.json", JSON, include_bytes!("page/land.json.gz")),
];

struct Site {
    feeds: Vec<Watched>,
    is_loopback: bool,
    token: Option<String>,
}

/// Serves until the process ends, and returns the page's URL. A bare port is on loopback.
pub fn serve(address: &str, feeds: Vec<Watched>) -> Result<String> {
    let is_bare = address.trim_start_matches(':').parse::<u16>().is_ok();
    let address = if is_bare {
        format!("127.0.0.1:{}", address.trim_start_matches(':'))
    } else {
        address.to_owned()
    };
    let doing = format!("--http: cannot listen on {address}");
    let listener = TcpListener::bind(&address).or_config(&doing)?;
    let bound = listener.local_addr().or_config(&doing)?;
    let token = std::env::var(TOKEN_VARIABLE)
        .ok()
        .map(|token| token.trim().to_owned())
        .filter(|token| !token.is_empty());
    if token.is_none() && !bound.ip().is_loopback() {
        log::warn(format_args!(
            "{bound} is not loopback, so events and rejects are shown only with a token; set {TOKEN_VARIABLE}"
        ));
    }
    let site = Arc::new(Site {
        feeds,
        is_loopback: bound.ip().is_loopback(),
        token,
    });
    let sampled = Arc::clone(&site);
    cores::spawn("sampler".into(), None, move || {
        loop {
            std::thread::sleep(Duration::from_secs(1));
            sampled.feeds.iter().for_each(Watched::sample);
        }
    });
    cores::spawn("http".into(), None, move || {
        server::serve(&listener, &|request| site.answer(request))
    });
    Ok(format!("http://{bound}/"))
}

impl Site {
    /// A foreign page can point its own host name to loopback, but the browser still sends that name.
    fn may_see_data(&self, request: &Request) -> bool {
        let digest = |text: &str| openssl::sha::sha256(text.as_bytes());
        let host = request.header("Host");
        let host = host
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(host, |(name, _)| name);
        let is_own = host.eq_ignore_ascii_case("localhost")
            || host
                .trim_matches(['[', ']'])
                .parse()
                .is_ok_and(|ip: IpAddr| ip.is_loopback());
        match &self.token {
            Some(token) => openssl::memcmp::eq(
                &digest(request.header("Authorization")),
                &digest(&format!("Bearer {token}")),
            ),
            None => self.is_loopback && is_own,
        }
    }

    fn verdict(&self, complaint: impl Fn(&Watched) -> Option<String>) -> Answer {
        let lines: String = self
            .feeds
            .iter()
            .filter_map(|feed| Some(format!("{}: {}\n", feed.name, complaint(feed)?)))
            .collect();
        if lines.is_empty() {
            (200, TEXT, "ok\n".into())
        } else {
            (503, TEXT, lines.into())
        }
    }

    fn answer(&self, request: &Request) -> Answer {
        let path = request.path;
        let has_data = self.may_see_data(request);
        let tracked = path
            .strip_prefix("/tracks/")
            .and_then(|number| self.feeds.get(number.parse::<usize>().ok()?));
        match (path, tracked) {
            _ if !["GET", "HEAD"].contains(&request.method) => (405, TEXT, "only GET\n".into()),
            ("/metrics", _) => (
                200,
                "text/plain; version=0.0.4; charset=utf-8",
                prometheus::render(&self.feeds).into(),
            ),
            ("/healthz", _) => self.verdict(|feed| feed.metrics.trouble(STUCK_AFTER)),
            ("/readyz", _) => self.verdict(Watched::why_unready),
            ("/status", _) => {
                let feeds: Vec<_> = self
                    .feeds
                    .iter()
                    .map(|feed| feed.status(has_data))
                    .collect();
                (
                    200,
                    JSON,
                    json!({ "version": env!("CARGO_PKG_VERSION"), "locked": !has_data, "feeds": feeds })
                        .to_string()
                        .into(),
                )
            }
            (_, Some(feed)) if has_data => {
                (200, JSON, feed.tracks.lock().unwrap().to_json().into())
            }
            (_, Some(_)) => (
                403,
                TEXT,
                format!("this needs the token from {TOKEN_VARIABLE}\n").into(),
            ),
            _ => FILES
                .iter()
                .find(|file| file.0 == path)
                .map_or((404, TEXT, "not found\n".into()), |&(_, kind, bytes)| {
                    (200, kind, bytes.into())
                }),
        }
    }
}
