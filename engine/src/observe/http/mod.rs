//! Serves metrics, health checks and the status page over HTTP.
//!
//! No request changes anything, or makes a lane wait for longer than it takes to copy some references.

mod access;
mod alerts;
mod assets;
mod prometheus;
mod server;
mod state;
mod status;
mod tiles;
mod tracks;

use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use self::access::{Access, TOKEN_VARIABLE};
use self::server::{Request, Response};
pub use self::status::FeedView;
pub use self::tiles::MapTiles;
use crate::error::{Doing, Result};
use crate::observe::log;
use crate::support::cores;

const UNREADY_AFTER: Duration = Duration::from_secs(3);
const STUCK_AFTER: Duration = Duration::from_secs(15);

const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const PROMETHEUS: &str = "text/plain; version=0.0.4; charset=utf-8";

pub struct StatusServer {
    /// That of the page.
    pub url: String,
    feeds: Mutex<Vec<Arc<FeedView>>>,
    access: Access,
    tiles: Option<MapTiles>,
}

impl StatusServer {
    /// Serves until the process ends. A bare port is on loopback.
    pub fn start(
        address: &str,
        tiles: Option<MapTiles>,
        feeds: impl Iterator<Item = FeedView>,
    ) -> Result<Arc<Self>> {
        let port = address.trim_start_matches(':');
        let address = if port.parse::<u16>().is_ok() {
            format!("127.0.0.1:{port}")
        } else {
            address.to_owned()
        };
        let doing = format!("--http: cannot listen on {address}");
        let listener = TcpListener::bind(&address).or_config(&doing)?;
        let bound = listener.local_addr().or_config(&doing)?;
        let access = Access::from_environment(bound.ip());
        if matches!(access, Access::Nobody) {
            log::warn(format_args!(
                "{bound} is not loopback, so events and rejects are shown only with a token; set {TOKEN_VARIABLE}"
            ));
        }
        let status_server = Arc::new(Self {
            url: format!("http://{bound}/"),
            feeds: Mutex::new(feeds.map(Arc::new).collect()),
            access,
            tiles,
        });
        let sampled = Arc::clone(&status_server);
        cores::spawn("sampler".into(), None, move || {
            loop {
                std::thread::sleep(Duration::from_secs(1));
                for feed in sampled.feeds() {
                    feed.sample();
                }
            }
        });
        let serving = Arc::clone(&status_server);
        cores::spawn("http".into(), None, move || {
            server::serve(&listener, &|request| serving.respond(request))
        });
        Ok(status_server)
    }

    /// For a feed that a reload has started again.
    pub fn replace_feed(&self, index: usize, feed: FeedView) {
        self.feeds.lock().unwrap()[index] = Arc::new(feed);
    }

    fn feeds(&self) -> Vec<Arc<FeedView>> {
        self.feeds.lock().unwrap().clone()
    }

    fn respond(&self, request: &Request) -> Response {
        if !["GET", "HEAD"].contains(&request.method) {
            return Response::new(405, TEXT, "only GET\n");
        }
        if let Some(feed) = self.feed_after("/tracks/", request.path) {
            return self.guarded(request, || feed.tracks());
        }
        if let Some(feed) = self.feed_after("/fences/", request.path) {
            return self.guarded(request, || feed.fences());
        }
        match request.path {
            "/metrics" => Response::new(200, PROMETHEUS, prometheus::render(&self.feeds())),
            "/healthz" => self.health_check(|feed| feed.metrics.trouble(STUCK_AFTER)),
            "/readyz" => self.health_check(FeedView::why_unready),
            "/status" => self.status(request),
            path => {
                let mut response = assets::file(path);
                if let Some(tiles) = &self.tiles {
                    response.image_origin.clone_from(&tiles.origin);
                }
                response
            }
        }
    }

    /// Fails with a line for each feed that has a problem.
    ///
    /// Warnings fail no check. A restart would lose the older table or settings, and then fail on the new ones.
    fn health_check(&self, problem_of: impl Fn(&FeedView) -> Option<String>) -> Response {
        let mut problems = String::new();
        let mut warnings = String::new();
        for feed in self.feeds() {
            if let Some(problem) = problem_of(&feed) {
                problems += &format!("{}: {problem}\n", feed.name);
            }
            for warning in feed.metrics.warnings() {
                warnings += &format!("warning: {}: {warning}\n", feed.name);
            }
        }
        if problems.is_empty() {
            Response::new(200, TEXT, format!("ok\n{warnings}"))
        } else {
            Response::new(503, TEXT, problems + &warnings)
        }
    }

    fn status(&self, request: &Request) -> Response {
        let shows_data = self.access.allows(request);
        let feeds = self.feeds();
        let status = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "time": jiff::Timestamp::now().as_millisecond(),
            "locked": !shows_data,
            "has_token": matches!(self.access, Access::Token(_)),
            // The URL may hold the user's key to the tile server.
            "map_tiles": self.tiles.as_ref().filter(|_| shows_data),
            "feeds": Vec::from_iter(feeds.iter().map(|feed| feed.status(shows_data))),
        });
        Response::new(200, JSON, status.to_string())
    }

    /// The feed whose number follows `prefix` in `path`. The first is 0.
    fn feed_after(&self, prefix: &str, path: &str) -> Option<Arc<FeedView>> {
        let index: usize = path.strip_prefix(prefix)?.parse().ok()?;
        self.feeds().get(index).cloned()
    }

    fn guarded(&self, request: &Request, json: impl FnOnce() -> String) -> Response {
        if !self.access.allows(request) {
            let message = format!("this needs the token from {TOKEN_VARIABLE}\n");
            return Response::new(403, TEXT, message);
        }
        Response::new(200, JSON, json())
    }
}
