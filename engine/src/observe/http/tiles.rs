//! The street map that `--map-tiles` names. Only the browser talks to its server.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::error::{Error, Result};

/// The scheme, a first label that Leaflet fills in, and the host with its port.
static ORIGIN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(https?://)(\{s\}\.)?([A-Za-z0-9.-]+(?::[0-9]+)?)/").expect("it is a pattern")
});

#[derive(Serialize)]
pub struct MapTiles {
    url: String,
    attribution: String,
    /// As a content security policy names it.
    #[serde(skip)]
    pub origin: String,
}

impl MapTiles {
    /// No error quotes the URL, since it may hold a key.
    pub fn new(url: &str, attribution: Option<&str>) -> Result<Self> {
        let refuse = |why: &str| {
            Error::Config(format!(
                "--map-tiles: {why}, as in 'https://tiles.example.org/{{z}}/{{x}}/{{y}}.png'"
            ))
        };
        let Some(origin) = ORIGIN.captures(url) else {
            return Err(refuse(
                "expected http or https, a host with no login, and a path",
            ));
        };
        let has_row = url.contains("{y}") || url.contains("{-y}");
        if !url.contains("{z}") || !url.contains("{x}") || !has_row {
            return Err(refuse("the URL needs the placeholders {z}, {x} and {y}"));
        }
        let mut rest = url.to_owned();
        for placeholder in ["{z}", "{x}", "{y}", "{-y}", "{s}", "{r}"] {
            rest = rest.replace(placeholder, "");
        }
        if rest.contains(['{', '}']) {
            return Err(refuse(
                "replace each placeholder but {z}, {x}, {y}, {s} and {r} with its value",
            ));
        }
        let any_subdomain = if origin.get(2).is_some() { "*." } else { "" };
        Ok(Self {
            url: url.to_owned(),
            attribution: attribution.unwrap_or(&origin[3]).to_owned(),
            origin: format!("{}{any_subdomain}{}", &origin[1], &origin[3]),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_origin_of_a_tile_url_enters_the_policy() {
        let origin = |url| MapTiles::new(url, None).map(|tiles| tiles.origin).ok();
        assert_eq!(
            origin("https://{s}.tiles.example:8443/{z}/{x}/{-y}{r}.png?key=a;b").unwrap(),
            "https://*.tiles.example:8443"
        );
        for url in [
            "tiles.example/{z}/{x}/{y}",
            "https://tiles.example/{z}/{x}",
            "https://tiles.example/{z}/{x}/{y}?key={key}",
            "https://user:password@tiles.example/{z}/{x}/{y}",
            "https://tiles.example; script-src */{z}/{x}/{y}",
            "https://tiles.example\r\nOther: header/{z}/{x}/{y}",
        ] {
            assert_eq!(origin(url), None, "{url}");
        }
    }
}
