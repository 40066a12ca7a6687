//! Serves metrics, health checks and the status page over HTTP.
//!
//! No request changes anything, or holds a lock that a lane waits for. Events and rejects are shown only to a
//! client that has the token or, if none is set, to one on this machine.

mod prometheus;
mod server;
mod status;
mod tracks;

use std::net::{IpAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use self::server::{Request, Response};
pub use self::status::FeedView;
use crate::error::{Doing, Result};
use crate::observe::log;
use crate::support::cores;

const TOKEN_VARIABLE: &str = "GEOSLUICE_HTTP_TOKEN";
const UNREADY_AFTER: Duration = Duration::from_secs(3);
const STUCK_AFTER: Duration = Duration::from_secs(15);

const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const PROMETHEUS: &str = "text/plain; version=0.0.4; charset=utf-8";

struct StatusServer {
    feeds: Vec<FeedView>,
    is_loopback: bool,
    token: Option<String>,
}

/// Serves until the process ends, and returns the page's URL. A bare port is on loopback.
pub fn serve(address: &str, feeds: Vec<FeedView>) -> Result<String> {
    let port = address.trim_start_matches(':');
    let address = if port.parse::<u16>().is_ok() {
        format!("127.0.0.1:{port}")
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
    let status_server = Arc::new(StatusServer {
        feeds,
        is_loopback: bound.ip().is_loopback(),
        token,
    });
    let sampled = Arc::clone(&status_server);
    cores::spawn("sampler".into(), None, move || {
        loop {
            std::thread::sleep(Duration::from_secs(1));
            for feed in &sampled.feeds {
                feed.sample();
            }
        }
    });
    cores::spawn("http".into(), None, move || {
        server::serve(&listener, &|request| status_server.respond(request))
    });
    Ok(format!("http://{bound}/"))
}

impl StatusServer {
    fn respond(&self, request: &Request) -> Response {
        if !["GET", "HEAD"].contains(&request.method) {
            return Response::new(405, TEXT, "only GET\n");
        }
        if let Some(feed) = self.feed_of_tracks_path(request.path) {
            return self.tracks(feed, request);
        }
        match request.path {
            "/metrics" => Response::new(200, PROMETHEUS, prometheus::render(&self.feeds)),
            "/healthz" => self.health_check(|feed| feed.metrics.trouble(STUCK_AFTER)),
            "/readyz" => self.health_check(FeedView::why_unready),
            "/status" => self.status(request),
            path => embedded_file(path),
        }
    }

    /// Whether the client may see events and rejects.
    fn may_see_data(&self, request: &Request) -> bool {
        let Some(token) = &self.token else {
            // A foreign page can point its own host name to loopback, but the browser still sends that name.
            return self.is_loopback && names_loopback(request.header("Host"));
        };
        // The comparison takes constant time, and needs the equal lengths that digests have.
        let digest = |text: &str| openssl::sha::sha256(text.as_bytes());
        let given = digest(request.header("Authorization"));
        let expected = digest(&format!("Bearer {token}"));
        openssl::memcmp::eq(&given, &expected)
    }

    /// Fails with a line for each feed that has a problem.
    fn health_check(&self, problem_of: impl Fn(&FeedView) -> Option<String>) -> Response {
        let mut lines = String::new();
        for feed in &self.feeds {
            if let Some(problem) = problem_of(feed) {
                lines += &format!("{}: {problem}\n", feed.name);
            }
        }
        if lines.is_empty() {
            Response::new(200, TEXT, format!("ok\n{}", self.warnings()))
        } else {
            Response::new(503, TEXT, lines + &self.warnings())
        }
    }

    /// A table that fails to load fails no check, since a restart would lose the older one and then be refused.
    fn warnings(&self) -> String {
        let mut lines = String::new();
        for feed in &self.feeds {
            for warning in feed.metrics.tables.warnings() {
                lines += &format!("warning: {}: {warning}\n", feed.name);
            }
        }
        lines
    }

    fn status(&self, request: &Request) -> Response {
        let shows_data = self.may_see_data(request);
        let feeds: Vec<_> = self
            .feeds
            .iter()
            .map(|feed| feed.status(shows_data))
            .collect();
        let status =
            json!({ "version": env!("CARGO_PKG_VERSION"), "locked": !shows_data, "feeds": feeds });
        Response::new(200, JSON, status.to_string())
    }

    /// `/tracks/0` is about the first feed.
    fn feed_of_tracks_path(&self, path: &str) -> Option<&FeedView> {
        let index: usize = path.strip_prefix("/tracks/")?.parse().ok()?;
        self.feeds.get(index)
    }

    fn tracks(&self, feed: &FeedView, request: &Request) -> Response {
        if !self.may_see_data(request) {
            let message = format!("this needs the token from {TOKEN_VARIABLE}\n");
            return Response::new(403, TEXT, message);
        }
        Response::new(200, JSON, feed.tracks.lock().unwrap().to_json())
    }
}

/// The files of the status page.
fn embedded_file(path: &str) -> Response {
    let found = |content_type, bytes: &[u8]| Response::new(200, content_type, bytes);
    match path {
        "/" => found(
            "text/html; charset=utf-8",
            include_bytes!("page/index.html"),
        ),
        "/page.css" => found("text/css", include_bytes!("page/page.css")),
        "/page.js" => found("text/javascript", include_bytes!("page/page.js")),
        "/map.js" => found("text/javascript", include_bytes!("page/map.js")),
        "/land.json" => found(JSON, include_bytes!("page/land.json.gz")),
        _ => Response::new(404, TEXT, "not found\n"),
    }
}

fn names_loopback(host_header: &str) -> bool {
    let host = match host_header.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host_header,
    };
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loopback_host_header_counts_as_local() {
        for host in [
            "localhost",
            "LOCALHOST:80",
            "127.0.0.1:8080",
            "[::1]",
            "[::1]:80",
        ] {
            assert!(names_loopback(host), "{host}");
        }
        for host in ["", "localhost.example", "127.0.0.1.example:80", "192.0.2.1"] {
            assert!(!names_loopback(host), "{host}");
        }
    }
}
