//! Identifies a spatial reference by one number, and parses the ways in which users name one.
//!
//! The number is EPSG's or Esri's code (a WKID) if the reference has one. A reference that only a
//! WKT describes is called custom, and gets a number that is made from that text.
//!
//! WGS 84 is known without PROJ. Any other reference is looked up once, and then comes from a
//! cache.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock, RwLock};

use serde_json::Value;

use super::codes::{self, CodeInfo};
use super::crs_wkt::{CrsWkt, is_wkid_authority};
use super::identify::identify;
use super::proj::{self, ProjContext, ProjObject};
use crate::reject::excerpt;

const WKTS_MAX: usize = 1000;
const WKT_BYTES_MAX: usize = 32 << 10;
const WKT_BRACKETS_MAX: usize = 500;
const PAST_LIMIT: &str =
    "over the limit of 1,000 different WKT references, each of at most 32 KiB and 500 brackets";
const FIRST_CUSTOM_ID: u32 = 1 << 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference(u32);

/// Every WKT that this process has met.
#[derive(Default)]
struct KnownWkts {
    references: HashMap<Arc<str>, Reference>,
    /// Those that have no code.
    customs: HashMap<Reference, CustomReference>,
}

#[derive(Clone)]
struct CustomReference {
    wkt: Arc<str>,
    is_in_degrees: bool,
}

static KNOWN_WKTS: LazyLock<RwLock<KnownWkts>> = LazyLock::new(RwLock::default);

impl Reference {
    pub const WGS84: Self = Self(4326);
    /// Stands in a geometry until the feed's reference is applied.
    pub(crate) const UNSET: Self = Self(0);

    pub fn from_id(id: u32) -> Self {
        Self(id)
    }

    /// Unless it is also the `wkid`, the id means something only to a process that has parsed the same WKT.
    pub fn id(self) -> u32 {
        self.0
    }

    /// EPSG's or Esri's code, unless it is a custom reference.
    pub fn wkid(self) -> Option<u32> {
        if self.0 >= FIRST_CUSTOM_ID {
            return None;
        }
        Some(self.0)
    }

    /// Parses a WKID, `EPSG:n`, `ESRI:n`, one of OGC's URNs and URLs, or WKT.
    pub fn parse(text: &str) -> Result<Self, String> {
        let trimmed = text.trim_start_matches('\u{FEFF}').trim();
        let parsed = if trimmed.ends_with(']') {
            Self::from_wkt(trimmed)
        } else {
            Self::from_name(trimmed)
        };
        parsed.map_err(|what| format!("{} is {what}", excerpt(text.as_bytes())))
    }

    fn from_name(name: &str) -> Result<Self, &'static str> {
        let (prefix, code) = name.rsplit_once([':', '/']).unwrap_or(("EPSG", name));
        // A code that has passed through a floating-point column ends in `.0`.
        let digits = code.strip_suffix(".0").unwrap_or(code);
        if let Ok(wkid) = digits.parse()
            && prefix.split([':', '/']).any(is_wkid_authority)
        {
            return Self::from_wkid(wkid)
                .ok_or("not the WKID of a geographic or projected system known to EPSG or Esri");
        }
        if code.eq_ignore_ascii_case("CRS84") || name.eq_ignore_ascii_case("CRS:84") {
            return Ok(Self::WGS84);
        }
        Err("not a spatial reference; use a WKID such as 4326, EPSG:28992, or WKT")
    }

    fn from_wkid(wkid: u32) -> Option<Self> {
        if wkid == Self::WGS84.0 {
            return Some(Self::WGS84);
        }
        CodeInfo::find(wkid).map(|code| Self(code.latest))
    }

    /// A WKT that PROJ cannot read, or must not be given, is accepted too. It still serves as a
    /// label, and only a transformation needs its meaning.
    fn from_wkt(text: &str) -> Result<Self, &'static str> {
        if let Some(reference) = KNOWN_WKTS.read().unwrap().find(text)? {
            return Ok(reference);
        }
        if text.matches(['[', '(']).count() > WKT_BRACKETS_MAX {
            return Err(PAST_LIMIT);
        }
        if !looks_like_crs_wkt(text) {
            return Err("not valid WKT for a spatial reference");
        }

        // A WKT is added only under the lock on the database. Another thread may have added this
        // one while we waited for it.
        let database = proj::database();
        if let Some(reference) = KNOWN_WKTS.read().unwrap().find(text)? {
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
        Ok(KNOWN_WKTS.write().unwrap().add(text, wkid, is_in_degrees))
    }

    fn custom(self) -> Option<CustomReference> {
        if self.wkid().is_some() {
            return None;
        }
        KNOWN_WKTS.read().unwrap().customs.get(&self).cloned()
    }

    /// Every custom reference that this process has met.
    pub fn all_custom() -> Vec<Self> {
        KNOWN_WKTS.read().unwrap().customs.keys().copied().collect()
    }

    /// Whether x and y are a longitude and a latitude.
    pub fn is_in_degrees(self) -> bool {
        if self == Self::WGS84 {
            return true;
        }
        match self.wkid() {
            Some(wkid) => CodeInfo::find(wkid).is_some_and(|code| code.is_in_degrees),
            None => self.custom().is_some_and(|custom| custom.is_in_degrees),
        }
    }

    /// Its definition in PROJ's JSON, without the descriptive members.
    pub fn projjson(self) -> Result<String, String> {
        if self == Self::WGS84 {
            return Ok(include_str!("../../data/wgs84.json").trim_end().to_owned());
        }
        self.projjson_from(&proj::database())
    }

    fn projjson_from(self, database: &ProjContext) -> Result<String, String> {
        let json = self.definition(database)?.projjson();
        let Ok(Value::Object(mut members)) = serde_json::from_str(&json) else {
            return Err(format!("{self:.60} cannot be written as PROJJSON"));
        };
        for descriptive in ["scope", "area", "bbox", "usages", "remarks"] {
            members.shift_remove(descriptive);
        }
        // A custom reference does not match any code that its WKT states, and readers would trust
        // that code more than the parameters.
        if self.wkid().is_none() {
            members.shift_remove("id");
            members.shift_remove("ids");
        }
        Ok(Value::Object(members).to_string())
    }

    /// The part of its definition that x and y are in.
    pub(super) fn horizontal(self, database: &ProjContext) -> Result<ProjObject<'_>, String> {
        let crs = self.definition(database)?;
        crs.to_2d()
            .ok_or_else(|| format!("{self:.60} has no horizontal axes"))
    }

    fn definition(self, database: &ProjContext) -> Result<ProjObject<'_>, String> {
        let Some(custom) = self.custom() else {
            // This caches the code. Otherwise displaying it in an error would wait for the lock on
            // the database, which the caller holds.
            CodeInfo::find_in(database, self.0);
            return codes::definition(database, self.0)
                .ok_or_else(|| format!("{} is not a known WKID", self.0));
        };
        let unsupported = |why: &str| format!("{self:.60} is not supported: {why:.200}");
        let wkt = CrsWkt::screen(&custom.wkt).map_err(unsupported)?;
        let crs = wkt.read(database).map_err(|why| unsupported(&why))?;
        if wkt.has_doubtful_units() {
            return Err(unsupported(
                "its parameters state no unit, and it is not in metres and degrees; use its \
                 WKID, or complete WKT2",
            ));
        }
        if let Some(name) = wkt.ignored_parameter(database) {
            let name = excerpt(name.as_bytes());
            return Err(unsupported(&format!(
                "its projection does not use the parameter {name}"
            )));
        }
        Ok(crs)
    }
}

/// Whether it starts with a keyword such as `PROJCS` or `GEOGCRS`, and has a quoted name.
fn looks_like_crs_wkt(text: &str) -> bool {
    let before_bracket = text.split('[').next().unwrap_or_default();
    let keyword = before_bracket.trim().to_ascii_uppercase();
    let is_crs_keyword = keyword.ends_with("CS") || keyword.ends_with("CRS");
    is_crs_keyword && text.contains('"')
}

impl KnownWkts {
    /// Returns `None` for a new WKT, or an error if there is no room for it.
    fn find(&self, text: &str) -> Result<Option<Reference>, &'static str> {
        if text.len() > WKT_BYTES_MAX {
            return Err(PAST_LIMIT);
        }
        match self.references.get(text) {
            None if self.references.len() >= WKTS_MAX => Err(PAST_LIMIT),
            found => Ok(found.copied()),
        }
    }

    fn add(&mut self, text: &str, wkid: Option<u32>, is_in_degrees: bool) -> Reference {
        let wkt: Arc<str> = text.into();
        let reference = wkid.map_or_else(|| self.new_custom(text), Reference);
        self.references.insert(Arc::clone(&wkt), reference);
        if wkid.is_none() {
            let custom = CustomReference { wkt, is_in_degrees };
            self.customs.insert(reference, custom);
        }
        reference
    }

    /// The id follows from the text, so that a stored geometry has the same reference in the next process.
    fn new_custom(&self, text: &str) -> Reference {
        let mut checksum = flate2::Crc::new();
        loop {
            checksum.update(text.as_bytes());
            let reference = Reference(FIRST_CUSTOM_ID + checksum.sum() % FIRST_CUSTOM_ID);
            if !self.customs.contains_key(&reference) {
                return reference;
            }
            checksum.update(&self.customs.len().to_le_bytes());
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(custom) = self.custom() {
            return f.pad(&custom.wkt);
        }
        if *self != Self::WGS84 && CodeInfo::find(self.0).is_some_and(|code| code.is_esri) {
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
