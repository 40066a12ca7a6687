//! Spatial references: EPSG's and Esri's codes, and those that only a WKT describes.
//!
//! WGS 84 is known without PROJ. Any other reference is looked up once, and then comes from a cache.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock, RwLock};

use serde_json::Value;

use super::codes::{self, Code};
use super::crs_wkt::{CrsWkt, is_wkid_authority};
use super::identify::identify;
use super::proj::{self, Context, Object};
use crate::reject::excerpt;

const TEXTS_MAX: usize = 1000;
const TEXT_BYTES_MAX: usize = 32 << 10;
const TEXT_BRACKETS_MAX: usize = 500;
const PAST_LIMIT: &str =
    "past the limit of 1,000 different WKT references, each of 32 KiB and 500 brackets";
const FIRST_CUSTOM: u32 = 1 << 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference(u32);

/// Every WKT that this process has met.
#[derive(Default)]
struct Texts {
    references: HashMap<Arc<str>, Reference>,
    /// Those with no code, which are known by their place here.
    customs: Vec<Custom>,
}

#[derive(Clone)]
struct Custom {
    wkt: Arc<str>,
    is_in_degrees: bool,
}

static TEXTS: LazyLock<RwLock<Texts>> = LazyLock::new(RwLock::default);

impl Reference {
    pub const WGS84: Self = Self(4326);
    /// Stands in a geometry until the feed's reference is applied.
    pub(crate) const UNSET: Self = Self(0);

    pub fn from_id(id: u32) -> Self {
        Self(id)
    }

    /// It means nothing to another process, unless it is also the `wkid`.
    pub fn id(self) -> u32 {
        self.0
    }

    pub fn wkid(self) -> Option<u32> {
        if self.0 >= FIRST_CUSTOM {
            return None;
        }
        Some(self.0)
    }

    /// A WKID, `EPSG:n`, `ESRI:n`, one of OGC's names, or WKT.
    pub fn parse(text: &str) -> Result<Self, String> {
        let unknown = |what| format!("{} is {what}", excerpt(text.as_bytes()));
        let text = text.trim_start_matches('\u{FEFF}').trim();
        if text.ends_with(']') {
            return Self::from_wkt(text).map_err(unknown);
        }
        let (label, code) = text.rsplit_once([':', '/']).unwrap_or(("EPSG", text));
        match code.strip_suffix(".0").unwrap_or(code).parse() {
            Ok(wkid) if label.split([':', '/']).any(is_wkid_authority) => Self::from_wkid(wkid)
                .ok_or_else(|| {
                    unknown("no WKID of a geographic or projected system of EPSG's or Esri's")
                }),
            _ if code.eq_ignore_ascii_case("CRS84") || text.eq_ignore_ascii_case("CRS:84") => {
                Ok(Self::WGS84)
            }
            _ => Err(unknown(
                "no spatial reference; use a WKID such as 4326, EPSG:28992, or WKT",
            )),
        }
    }

    fn from_wkid(wkid: u32) -> Option<Self> {
        if wkid == Self::WGS84.0 {
            return Some(Self::WGS84);
        }
        Code::find(wkid).map(|code| Self(code.latest))
    }

    /// A WKT that PROJ cannot read, or may not, still serves as a label. Only a transformation needs its meaning.
    fn from_wkt(text: &str) -> Result<Self, &'static str> {
        if let Some(reference) = TEXTS.read().unwrap().find(text)? {
            return Ok(reference);
        }
        if text.matches(['[', '(']).count() > TEXT_BRACKETS_MAX {
            return Err(PAST_LIMIT);
        }
        let keyword = text
            .split('[')
            .next()
            .unwrap_or_default()
            .trim()
            .to_ascii_uppercase();
        if !(keyword.ends_with("CS") || keyword.ends_with("CRS")) || !text.contains('"') {
            return Err("no WKT of a spatial reference");
        }

        // Only the holder of the database adds a text. Another thread may have added this one meanwhile.
        let database = proj::database();
        if let Some(reference) = TEXTS.read().unwrap().find(text)? {
            return Ok(reference);
        }
        let mut wkid = None;
        let mut is_in_degrees = false;
        if let Ok(wkt) = CrsWkt::screen(text)
            && let Ok(crs) = wkt.read(&database)
        {
            wkid = identify(&database, &wkt, &crs);
            is_in_degrees = codes::is_in_degrees(&crs);
        }
        Ok(TEXTS.write().unwrap().add(text, wkid, is_in_degrees))
    }

    fn custom(self) -> Option<Custom> {
        let index = self.0.checked_sub(FIRST_CUSTOM)?;
        TEXTS.read().unwrap().customs.get(index as usize).cloned()
    }

    /// Whether x and y are a longitude and a latitude.
    pub(crate) fn is_in_degrees(self) -> bool {
        if self == Self::WGS84 {
            return true;
        }
        match self.wkid() {
            Some(wkid) => Code::find(wkid).is_some_and(|code| code.is_in_degrees),
            None => self.custom().is_some_and(|custom| custom.is_in_degrees),
        }
    }

    pub fn projjson(self) -> Result<String, String> {
        if self == Self::WGS84 {
            return Ok(include_str!("../../data/wgs84.json").trim_end().to_owned());
        }
        self.projjson_from(&proj::database())
    }

    fn projjson_from(self, database: &Context) -> Result<String, String> {
        let Ok(Value::Object(mut members)) =
            serde_json::from_str(&self.definition(database)?.projjson())
        else {
            return Err(format!("{self:.60} cannot be written as PROJJSON"));
        };
        for prose in ["scope", "area", "bbox", "usages", "remarks"] {
            members.shift_remove(prose);
        }
        // Readers trust a code more than the parameters, and any code that this WKT states is not its own.
        if self.wkid().is_none() {
            members.shift_remove("id");
            members.shift_remove("ids");
        }
        Ok(Value::Object(members).to_string())
    }

    /// The part of its definition that x and y are in.
    pub(super) fn horizontal(self, database: &Context) -> Result<Object<'_>, String> {
        let crs = self.definition(database)?;
        crs.to_2d()
            .ok_or_else(|| format!("{self:.60} has no x and y"))
    }

    fn definition(self, database: &Context) -> Result<Object<'_>, String> {
        let Some(custom) = self.custom() else {
            // Displaying the code must not wait for the database, which the caller holds.
            Code::find_in(database, self.0);
            return codes::definition(database, self.0)
                .ok_or_else(|| format!("{} is no WKID", self.0));
        };
        let unsupported = |why: &str| format!("{self:.60} is not supported: {why:.200}");
        let wkt = CrsWkt::screen(&custom.wkt).map_err(unsupported)?;
        let crs = wkt.read(database).map_err(|why| unsupported(&why))?;
        if wkt.has_doubtful_units() {
            return Err(unsupported(
                "its parameters state no unit, and it is not in metres and degrees; use its code, or WKT2 in full",
            ));
        }
        if let Some(name) = wkt.ignored_parameter(database) {
            let name = excerpt(name.as_bytes());
            return Err(unsupported(&format!(
                "its projection has no use for the parameter {name}"
            )));
        }
        Ok(crs)
    }
}

impl Texts {
    /// None for a new text for which there is room.
    fn find(&self, text: &str) -> Result<Option<Reference>, &'static str> {
        if text.len() > TEXT_BYTES_MAX {
            return Err(PAST_LIMIT);
        }
        match self.references.get(text) {
            None if self.references.len() >= TEXTS_MAX => Err(PAST_LIMIT),
            found => Ok(found.copied()),
        }
    }

    fn add(&mut self, text: &str, wkid: Option<u32>, is_in_degrees: bool) -> Reference {
        let wkt: Arc<str> = text.into();
        let reference = Reference(wkid.unwrap_or(FIRST_CUSTOM + self.customs.len() as u32));
        self.references.insert(Arc::clone(&wkt), reference);
        if wkid.is_none() {
            self.customs.push(Custom { wkt, is_in_degrees });
        }
        reference
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(custom) = self.custom() {
            return f.pad(&custom.wkt);
        }
        if *self != Self::WGS84 && Code::find(self.0).is_some_and(|code| code.is_esri) {
            return write!(f, "ESRI:{}", self.0);
        }
        write!(f, "EPSG:{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_embedded_projjson_of_wgs84_is_that_of_proj() {
        let from_proj = Reference::WGS84.projjson_from(&proj::database());
        assert_eq!(Reference::WGS84.projjson(), from_proj);
    }
}
