//! Spatial references: EPSG's and Esri's codes, and those that only a WKT describes.

use std::collections::HashMap;
use std::fmt;
use std::io::{BufRead, BufReader};
use std::sync::{LazyLock, Mutex};

use proj_core::{AxisOrder, CrsDef};

use super::transform;
use crate::embedded::inflate;
use crate::reject::excerpt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reference(u32);

struct Wkid {
    is_esri: bool,
    latest: u32,
    esri_name: &'static str,
    is_in_degrees: bool,
}

static WKIDS: LazyLock<HashMap<u32, Wkid>> = LazyLock::new(|| {
    let wkid = |line: &'static str| {
        let [code, authority, latest, esri_name, degrees] =
            line.split('\t').collect::<Vec<_>>().try_into().ok()?;
        let wkid = Wkid {
            is_esri: authority == "ESRI",
            latest: latest.parse().ok()?,
            esri_name,
            is_in_degrees: degrees == "1",
        };
        Some((code.parse().ok()?, wkid))
    };
    inflate(include_bytes!("../../data/wkids.tsv.gz"))
        .leak()
        .lines()
        .filter_map(wkid)
        .collect()
});

/// Every WKT that this process has met. One with no code is known by its place here.
static TEXTS: Mutex<Vec<(String, Reference)>> = Mutex::new(Vec::new());
const TEXTS_MAX: usize = 1000;
const TEXT_BYTES_MAX: usize = 32 << 10;
const FIRST_CUSTOM: u32 = 1 << 30;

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
        (self.0 < FIRST_CUSTOM).then_some(self.0)
    }

    /// A WKID, `EPSG:n`, `ESRI:n`, one of OGC's names, or WKT.
    pub fn parse(text: &str) -> Result<Self, String> {
        let unknown = |what| format!("{} is {what}", excerpt(text.as_bytes()));
        let text = text.trim();
        if text.ends_with(']') {
            return Self::from_wkt(text).map_err(unknown);
        }
        let (label, code) = text.rsplit_once([':', '/']).unwrap_or(("EPSG", text));
        let is_known =
            |part: &str| part.eq_ignore_ascii_case("EPSG") || part.eq_ignore_ascii_case("ESRI");
        match code
            .strip_suffix(".0")
            .unwrap_or(code)
            .parse()
            .ok()
            .filter(|_| label.split([':', '/']).any(is_known))
        {
            Some(4326) => Ok(Self::WGS84),
            Some(code) => WKIDS
                .get(&code)
                .map(|wkid| Self(wkid.latest))
                .ok_or_else(|| unknown("no WKID of EPSG's or Esri's")),
            None if code.eq_ignore_ascii_case("CRS84") => Ok(Self::WGS84),
            None => Err(unknown(
                "no spatial reference; use a WKID such as 4326, EPSG:28992, or WKT",
            )),
        }
    }

    fn from_wkt(text: &str) -> Result<Self, &'static str> {
        let mut texts = TEXTS.lock().unwrap();
        if let Some((_, reference)) = texts.iter().find(|(known, _)| known == text) {
            return Ok(*reference);
        }
        if texts.len() == TEXTS_MAX
            || text.len() > TEXT_BYTES_MAX
            || text.matches(['[', '(']).count() > 500
        {
            return Err(
                "past the limit of 1,000 different WKT references, each of 32 KiB and 500 brackets",
            );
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
        let reference = identify(text).unwrap_or(Self(FIRST_CUSTOM + texts.len() as u32));
        texts.push((text.to_owned(), reference));
        Ok(reference)
    }

    /// Whether x and y are a longitude and a latitude.
    pub(crate) fn is_in_degrees(self) -> bool {
        self == Self::WGS84 || WKIDS.get(&self.0).is_some_and(|wkid| wkid.is_in_degrees)
    }

    /// Its PROJJSON, its Esri WKT and its probe.
    fn table_row(code: u32) -> [String; 3] {
        let table = BufReader::new(flate2::read::GzDecoder::new(
            &include_bytes!("../../data/definitions.tsv.gz")[..],
        ));
        let start = format!("{code}\t");
        let line = table
            .lines()
            .map_while(Result::ok)
            .find(|line| line.starts_with(&start))
            .unwrap_or_default();
        std::array::from_fn(|at| line.split('\t').nth(at + 1).unwrap_or_default().to_owned())
    }

    pub fn projjson(self) -> Result<String, String> {
        match self.wkid().map(Self::table_row) {
            Some([projjson, ..]) => Ok(projjson),
            None => proj_wkt::to_projjson(&self.definition()?).map_err(|error| error.to_string()),
        }
    }

    /// Its horizontal part, with x first.
    pub(super) fn definition(self) -> Result<CrsDef, String> {
        if self == Self::WGS84 {
            return proj_core::lookup_epsg(4326)
                .as_ref()
                .and_then(horizontal)
                .ok_or_else(|| "WGS 84 is missing".into());
        }
        let built_in = self
            .wkid()
            .filter(|code| !WKIDS[code].is_esri)
            .and_then(proj_core::lookup_epsg);
        let [_, wkt, probe] = self.wkid().map_or_else(
            || [String::new(), self.to_string(), String::new()],
            Self::table_row,
        );
        let is_sound = |definition: &CrsDef| match &*probe {
            "" => built_in.is_some() || is_well_known(&wkt) && heeds_parameters(&wkt),
            probe => transform::passes(definition, probe),
        };
        let parsed = built_in
            .clone()
            .map_or_else(|| read_wkt(&wkt), Ok)
            .map_err(|error| format!("{self:.60} is not supported ({error})"))?;
        horizontal(&parsed)
            .filter(is_sound)
            .ok_or_else(|| format!("the projection of {self:.60} is not supported"))
    }
}

/// From WKT, the library reads these otherwise than PROJ does.
fn is_well_known(wkt: &str) -> bool {
    let wkt = wkt.to_lowercase();
    ![
        "krovak",
        "equidistant",
        "plate_carree",
        "\"stereographic\"",
        "extension[",
    ]
    .iter()
    .any(|word| wkt.contains(word))
}

/// The library knows some parameters and projections by other names alone.
fn read_wkt(wkt: &str) -> Result<CrsDef, proj_wkt::ParseError> {
    const NAMES: [(&str, &str); 7] = [
        ("Easting at false origin", "False easting"),
        ("Northing at false origin", "False northing"),
        ("Longitude of origin", "Longitude of natural origin"),
        ("\"Albers\"", "\"Albers_Equal_Area\""),
        ("Albers_Conic_Equal_Area\"]", "Albers_Equal_Area\"]"),
        ("Lambert Conic Conformal", "Lambert Conformal Conic"),
        ("\"Gauss_Kruger\"", "\"Transverse_Mercator\""),
    ];
    proj_wkt::parse_crs(&NAMES.iter().fold(wkt.to_owned(), |wkt, (theirs, known)| {
        wkt.replace(theirs, known)
    }))
}

/// The library passes over parameters that it does not know, so each must be seen to change the result.
fn heeds_parameters(wkt: &str) -> bool {
    let is_heeded = |(at, _)| {
        let start = at + wkt[at..].find("\",")? + 2;
        let end = start + wkt[start..].find([',', ']'])?;
        let value: f64 = wkt[start..end]
            .trim()
            .parse()
            .ok()
            .filter(|value| ![0.0, 1.0].contains(value))?;
        let changed =
            read_wkt(&format!("{}{}{}", &wkt[..start], value * 0.99, &wkt[end..])).ok()?;
        Some(!changed.semantically_equivalent(&read_wkt(wkt).ok()?))
    };
    wkt.to_ascii_uppercase()
        .match_indices("PARAMETER[")
        .filter_map(is_heeded)
        .all(|is_heeded| is_heeded)
}

fn horizontal(definition: &CrsDef) -> Option<CrsDef> {
    Some(
        definition
            .horizontal_crs()?
            .with_axis_order(AxisOrder::EastNorth),
    )
}

/// The code of a WKT that states one, or that has an Esri name and that name's parameters.
fn identify(text: &str) -> Option<Reference> {
    let parsed = read_wkt(text).ok()?;
    if let Some(wkid) = WKIDS.get(&parsed.epsg()) {
        return Some(Reference(wkid.latest));
    }
    let name = text.split('"').nth(1)?;
    let parsed = horizontal(&parsed)?;
    let mut namesakes: Vec<_> = WKIDS
        .values()
        .filter(|wkid| wkid.esri_name == name)
        .map(|wkid| wkid.latest)
        .collect();
    namesakes.sort_unstable();
    let is_same = |code: &Reference| {
        code.definition()
            .is_ok_and(|known| known.semantically_equivalent(&parsed))
    };
    namesakes.into_iter().map(Reference).find(is_same)
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.wkid() {
            Some(code) if code != 4326 && WKIDS.get(&code).is_some_and(|wkid| wkid.is_esri) => {
                write!(f, "ESRI:{code}")
            }
            Some(code) => write!(f, "EPSG:{code}"),
            None => f.pad(&TEXTS.lock().unwrap()[(self.0 - FIRST_CUSTOM) as usize].0),
        }
    }
}
