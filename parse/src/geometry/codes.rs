//! Looks up EPSG's and Esri's codes in PROJ's database, and caches what is needed of each.
//!
//! The two authorities share one range of numbers, which Esri calls well-known IDs, or WKIDs.

use std::collections::HashMap;
use std::sync::{LazyLock, RwLock};

use super::proj::{self, CrsKind, ProjContext, ProjObject};

const WEB_MERCATOR: u32 = 3857;
/// These all become `WEB_MERCATOR`. Some are defined on a sphere, but all are used for WGS 84.
const OLD_WEB_MERCATORS: [u32; 4] = [102_100, 102_113, 900_913, 3785];
/// These keep Esri's code, although EPSG has lately given them one. Existing tables have it as
/// their SRID, and many PostGIS installations lack the new code.
const STILL_ESRI: [u32; 3] = [102_706, 104_129, 104_613];
/// Numbers that are no codes are cached only up to this size, so that input cannot fill the memory.
/// There are fewer real codes than this.
const CACHED_MAX: usize = 50_000;

#[derive(Clone, Copy)]
pub(super) struct CodeInfo {
    /// The code that replaces it in the output, like Esri's `latestWkid`. Mostly it is the same.
    pub latest: u32,
    pub is_esri: bool,
    pub is_in_degrees: bool,
}

static CACHE: LazyLock<RwLock<HashMap<u32, Option<CodeInfo>>>> = LazyLock::new(RwLock::default);

impl CodeInfo {
    pub fn find(wkid: u32) -> Option<Self> {
        if let Some(code) = Self::cached(wkid) {
            return code;
        }
        Self::find_in(&proj::database(), wkid)
    }

    /// Like `find`, for a caller that already holds the lock on the database.
    pub fn find_in(database: &ProjContext, wkid: u32) -> Option<Self> {
        if let Some(code) = Self::cached(wkid) {
            return code;
        }
        let code = definition(database, wkid).map(|crs| Self::of(&crs, wkid));
        let mut cache = CACHE.write().unwrap();
        if code.is_some() || cache.len() < CACHED_MAX {
            cache.insert(wkid, code);
        }
        code
    }

    /// It is `Some(None)` for a number that is known to be no code.
    fn cached(wkid: u32) -> Option<Option<Self>> {
        CACHE.read().unwrap().get(&wkid).copied()
    }

    fn of(crs: &ProjObject, wkid: u32) -> Self {
        let is_esri = crs.id().is_some_and(|(authority, _)| authority == "ESRI");
        let mut latest = wkid;
        if OLD_WEB_MERCATORS.contains(&wkid) {
            latest = WEB_MERCATOR;
        } else if is_esri && crs.is_deprecated() && !STILL_ESRI.contains(&wkid) {
            latest = successor(crs).unwrap_or(wkid);
        }
        Self {
            latest,
            is_esri,
            is_in_degrees: is_in_degrees(crs),
        }
    }
}

/// The system with this code, if it has an x and a y. EPSG wins where both have the number.
pub(super) fn definition(database: &ProjContext, wkid: u32) -> Option<ProjObject<'_>> {
    ["EPSG", "ESRI"]
        .into_iter()
        .filter_map(|authority| database.crs(authority, wkid))
        .find(|crs| crs.kind() != CrsKind::Other)
}

/// EPSG's code for the same system. Esri retires a WKID once there is one.
fn successor(crs: &ProjObject) -> Option<u32> {
    let parameters = crs.proj_string()?;
    let mut replacements = crs.replacements();
    replacements.retain(|other| other.proj_string().as_ref() == Some(&parameters));
    let [only] = &replacements[..] else {
        return None;
    };
    let (authority, code) = only.id()?;
    if authority != "EPSG" {
        return None;
    }
    Some(code)
}

/// Whether x and y are a longitude and a latitude in degrees.
pub(super) fn is_in_degrees(crs: &ProjObject) -> bool {
    let Some(horizontal) = crs.to_2d().and_then(|flat| flat.unbound()) else {
        return false;
    };
    horizontal.kind() == CrsKind::Geographic
        && horizontal
            .axis(0)
            .is_some_and(|axis| (axis.unit.to_degrees() - 1.0).abs() < 1e-6)
}
