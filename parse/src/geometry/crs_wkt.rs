//! Reads the WKT of a reference system, which may come from a record.
//!
//! A WKT can name files and hold PROJ strings, and PROJ opens and runs those as soon as it reads it. So the text is
//! taken apart here first, by a stricter grammar than PROJ's, and only one that is harmless is passed on.

use std::ops::Range;

use super::proj::{Context, Object};

const MALFORMED: &str = "its brackets, commas or quotes are out of place";
const NAMES_FILE: &str = "it names a file other than a grid in one of PROJ's folders";
const HOLDS_PROJ_STRING: &str = "it holds a PROJ string that is more than a common projection";

/// Each parameter is tried by reading the WKT again. No projection has this many.
const PARAMETERS_MAX: usize = 24;
const GRIDS_MAX: usize = 16;
const GRID_EXTENSIONS: [&str; 4] = ["gsb", "gtx", "tif", "tiff"];

/// Others open files, and `isea` can end the process.
const PROJECTIONS: &str = "aea aeqd bonne cass cea eck4 eck6 eqc eqdc eqearth etmerc gall geos gnom igh krovak labrd \
    laea latlong lcc longlat merc mill moll natearth nzmg ob_tran omerc ortho poly robin sinu somerc stere sterea \
    tmerc utm vandg webmerc wintri";
const PROJ_KEYS: &str = "R R_A a alpha approx axis b czech datum ellps f gamma h k k_0 lat_0 lat_1 lat_2 lat_ts lon_0 \
    lon_1 lon_2 lon_wrap lonc no_defs no_uoff o_lat_p o_lon_p over pm rf south sweep to_meter towgs84 type units \
    vunits wktext x_0 y_0 zone";

/// A WKT that PROJ may be given.
pub(super) struct CrsWkt<'a> {
    text: &'a str,
    nodes: Vec<Node>,
}

struct Node {
    /// In upper case.
    keyword: String,
    parent: Option<usize>,
    /// Without their quotes. A nested node stands here by its keyword.
    values: Vec<Range<usize>>,
}

impl<'a> CrsWkt<'a> {
    pub fn screen(text: &'a str) -> Result<Self, &'static str> {
        let nodes = split(text).ok_or(MALFORMED)?;
        let wkt = Self { text, nodes };
        for node in &wkt.nodes {
            screen_node(&node.keyword, &wkt.values(node))?;
        }
        if wkt.parameters().count() > PARAMETERS_MAX {
            return Err("it has more parameters than any projection");
        }
        Ok(wkt)
    }

    pub fn read<'c>(&self, database: &'c Context) -> Result<Object<'c>, String> {
        database.read_wkt(self.text)
    }

    /// As it is written. PROJ replaces the names that it knows.
    pub fn name(&self) -> Option<&str> {
        self.values(self.nodes.first()?).first().copied()
    }

    /// The WKID that it states for itself. PROJ drops one that it doubts.
    pub fn stated_code(&self) -> Option<u32> {
        let code = |node: &Node| match self.values(node)[..] {
            [authority, code, ..] if is_wkid_authority(authority) => code.parse().ok(),
            _ => None,
        };
        self.nodes
            .iter()
            .filter(|node| node.parent == Some(0) && matches!(&*node.keyword, "AUTHORITY" | "ID"))
            .find_map(code)
    }

    /// Whether it is Esri's pair of a horizontal and a vertical system, of which only the first has a WKID.
    pub fn is_pair(&self) -> bool {
        self.nodes
            .iter()
            .filter(|node| node.parent.is_none())
            .count()
            > 1
    }

    pub fn states_axes(&self) -> bool {
        self.nodes.iter().any(|node| node.keyword == "AXIS")
    }

    /// PROJ passes over a parameter that it does not know, so each must be seen to change the projection.
    pub fn ignored_parameter(&self, database: &Context) -> Option<&str> {
        let projection = |text: &str| database.read_wkt(text).ok()?.to_2d()?.proj_string();
        let original = projection(self.text)?;
        for node in self.parameters() {
            let [name, value, ..] = &node.values[..] else {
                continue;
            };
            let number: f64 = self.text[value.clone()].parse().ok()?;
            // These are what a parameter is that does nothing.
            if number == 0.0 || number == 1.0 {
                continue;
            }
            // Esri writes the latitude of a Lambert projection with one parallel twice.
            if self.text[name.clone()].eq_ignore_ascii_case("Standard_Parallel_1")
                && self.parameter("Latitude_Of_Origin") == Some(number)
            {
                continue;
            }
            let mut changed = self.text.to_owned();
            changed.replace_range(value.clone(), &(number * 0.99).to_string());
            if projection(&changed).as_ref() == Some(&original) {
                return Some(&self.text[name.clone()]);
            }
        }
        None
    }

    /// Simplified WKT2 leaves out a parameter's unit where it is the system's, but PROJ then takes metres or degrees.
    pub fn has_doubtful_units(&self) -> bool {
        let is_within = |node: &Node, keyword: &str| {
            node.parent
                .is_some_and(|parent| self.nodes[parent].keyword == keyword)
        };
        let is_unit = |keyword: &str| keyword.to_ascii_uppercase().ends_with("UNIT");
        let lacks_unit = |node: &Node| {
            is_within(node, "CONVERSION") && !self.values(node).into_iter().skip(2).any(is_unit)
        };
        let is_other_unit = |node: &Node| {
            let is_usual = |factor: f64| factor == 1.0 || (factor.to_degrees() - 1.0).abs() < 1e-6;
            is_unit(&node.keyword)
                && !is_within(node, "PARAMETER")
                && !self.number(node).is_some_and(is_usual)
        };
        self.parameters().any(lacks_unit) && self.nodes.iter().any(is_other_unit)
    }

    fn parameter(&self, name: &str) -> Option<f64> {
        let mut parameters = self.parameters();
        self.number(parameters.find(|node| self.values(node)[0].eq_ignore_ascii_case(name))?)
    }

    /// The value that follows a node's name.
    fn number(&self, node: &Node) -> Option<f64> {
        self.values(node).get(1)?.parse().ok()
    }

    /// Those of its projection.
    fn parameters(&self) -> impl Iterator<Item = &Node> {
        let is_projection =
            |parent: usize| matches!(&*self.nodes[parent].keyword, "PROJCS" | "CONVERSION");
        self.nodes.iter().filter(move |node| {
            node.keyword == "PARAMETER" && node.parent.is_some_and(is_projection)
        })
    }

    fn values(&self, node: &Node) -> Vec<&'a str> {
        node.values
            .iter()
            .map(|value| &self.text[value.clone()])
            .collect()
    }
}

pub(super) fn is_wkid_authority(name: &str) -> bool {
    name.eq_ignore_ascii_case("EPSG") || name.eq_ignore_ascii_case("ESRI")
}

/// The nodes in the order in which they open. Esri writes a compound system as two at the top.
fn split(text: &str) -> Option<Vec<Node>> {
    let skip_spaces = |at: usize| text.len() - text[at..].trim_ascii_start().len();
    let mut nodes: Vec<Node> = Vec::new();
    let mut open: Option<usize> = None;
    let mut at = 0;
    loop {
        at = skip_spaces(at);
        let is_quoted = text[at..].starts_with('"');
        let value = if is_quoted {
            quoted(text, at)?
        } else {
            word(text, at)?
        };
        at = skip_spaces(value.end + usize::from(is_quoted));
        if let Some(parent) = open {
            nodes[parent].values.push(value.clone());
        }
        if !is_quoted && text[at..].starts_with(['[', '(']) {
            nodes.push(Node {
                keyword: text[value].to_ascii_uppercase(),
                parent: open,
                values: Vec::new(),
            });
            open = Some(nodes.len() - 1);
            at += 1;
            continue;
        }
        while text[at..].starts_with([']', ')']) {
            open = nodes[open?].parent;
            at = skip_spaces(at + 1);
        }
        match text.as_bytes().get(at) {
            Some(b',') => at += 1,
            None if open.is_none() => return Some(nodes),
            _ => return None,
        }
    }
}

/// What stands between the quote at `start` and its mate. Two quotes in a row are one of the text.
fn quoted(text: &str, start: usize) -> Option<Range<usize>> {
    let mut end = start + 1;
    loop {
        end += text[end..].find('"')?;
        if !text[end + 1..].starts_with('"') {
            return Some(start + 1..end);
        }
        end += 2;
    }
}

/// A keyword, a number or a date.
fn word(text: &str, start: usize) -> Option<Range<usize>> {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.+-:".contains(byte);
    let len = text[start..].bytes().take_while(is_part).count();
    if len == 0 {
        return None;
    }
    Some(start..start + len)
}

fn screen_node(keyword: &str, values: &[&str]) -> Result<(), &'static str> {
    match (keyword, values) {
        ("EXTENSION", [kind, value, ..]) if kind.eq_ignore_ascii_case("PROJ4") => {
            screen_proj_string(value)
        }
        ("EXTENSION", [kind, value, ..]) if kind.eq_ignore_ascii_case("PROJ4_GRIDS") => {
            screen_grids(value)
        }
        ("PARAMETERFILE", [_, value, ..]) => screen_grids(value),
        ("PARAMETER", [_, value, ..]) if !value.parse().is_ok_and(f64::is_finite) => {
            Err("a parameter is not a number")
        }
        ("METHOD" | "PROJECTION" | "GEOIDMODEL", [name, ..]) if is_proj_method(name) => {
            Err(HOLDS_PROJ_STRING)
        }
        ("REMARK", [remark, ..]) => match remark.split_once("PROJ CRS string: ") {
            Some((_, proj_string)) => screen_proj_string(proj_string),
            None => Ok(()),
        },
        _ => Ok(()),
    }
}

/// PROJ takes the rest of such a name for a PROJ string.
fn is_proj_method(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    name.starts_with("PROJ ") || name.starts_with("PROJ-")
}

fn screen_proj_string(text: &str) -> Result<(), &'static str> {
    let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    for argument in text.split_ascii_whitespace() {
        let argument = argument.strip_prefix('+').ok_or(HOLDS_PROJ_STRING)?;
        match argument.split_once('=').unwrap_or((argument, "")) {
            ("nadgrids" | "geoidgrids", grids) => screen_grids(grids)?,
            ("proj" | "o_proj", name) if is_in(PROJECTIONS, name) => {}
            (key, value) if is_in(PROJ_KEYS, key) && value.split(',').all(is_plain) => {}
            _ => return Err(HOLDS_PROJ_STRING),
        }
    }
    Ok(())
}

/// A list of grids, in which `@` marks one that may be missing.
fn screen_grids(list: &str) -> Result<(), &'static str> {
    let is_grid = |name: &str| match name.rsplit_once('.') {
        Some((_, extension)) => {
            is_plain(name) && GRID_EXTENSIONS.contains(&&*extension.to_ascii_lowercase())
        }
        None => name == "null",
    };
    let mut names = list
        .split(',')
        .map(|name| name.strip_prefix('@').unwrap_or(name));
    if list.split(',').count() > GRIDS_MAX || !names.all(is_grid) {
        return Err(NAMES_FILE);
    }
    Ok(())
}

/// Whether it can be neither a path nor more than one argument.
fn is_plain(value: &str) -> bool {
    value
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}
