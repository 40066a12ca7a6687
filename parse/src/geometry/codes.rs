//! EPSG's and Esri's codes, which share one range of numbers: the WKIDs.

use std::collections::HashMap;
use std::sync::{LazyLock, RwLock};

use super::proj::{self, Context, CrsKind, Object};

const WEB_MERCATOR: u32 = 3857;
/// Some are defined on a sphere, but all are used for WGS 84's coordinates.
const OLD_WEB_MERCATORS: [u32; 4] = [102_100, 102_113, 900_913, 3785];
/// EPSG has given these a code only lately. Tables hold them as their SRID, and many a PostGIS lacks the new one.
const STILL_ESRI: [u32; 3] = [102_706, 104_129, 104_613];
/// There are fewer codes than this, so a full cache is one that input has filled with numbers that are none.
const CACHED_MAX: usize = 50_000;

#[derive(Clone, Copy)]
pub(super) struct Code {
    /// The code that it is written as.
    pub latest: u32,
    pub is_esri: bool,
    pub is_in_degrees: bool,
}

static CACHE: LazyLock<RwLock<HashMap<u32, Option<Code>>>> = LazyLock::new(RwLock::default);

impl Code {
    pub fn find(wkid: u32) -> Option<Self> {
        Self::cached(wkid).unwrap_or_else(|| Self::find_in(&proj::database(), wkid))
    }

    /// For a caller that holds the database. The code is then cached, so that it can be displayed without it.
    pub fn find_in(database: &Context, wkid: u32) -> Option<Self> {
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

    fn cached(wkid: u32) -> Option<Option<Self>> {
        CACHE.read().unwrap().get(&wkid).copied()
    }

    fn of(crs: &Object, wkid: u32) -> Self {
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

/// Only a system that has an x and a y counts. EPSG's is taken where both have the number.
pub(super) fn definition(database: &Context, wkid: u32) -> Option<Object<'_>> {
    ["EPSG", "ESRI"]
        .into_iter()
        .filter_map(|authority| database.crs(authority, wkid))
        .find(|crs| crs.kind() != CrsKind::Other)
}

/// Esri retires a WKID once EPSG has a code for the same system.
fn successor(crs: &Object) -> Option<u32> {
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
pub(super) fn is_in_degrees(crs: &Object) -> bool {
    let Some(horizontal) = crs.to_2d().and_then(|flat| flat.unbound()) else {
        return false;
    };
    horizontal.kind() == CrsKind::Geographic
        && horizontal
            .axis(0)
            .is_some_and(|axis| (axis.unit.to_degrees() - 1.0).abs() < 1e-6)
}
