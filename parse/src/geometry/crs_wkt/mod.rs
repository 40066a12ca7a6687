//! Reads the WKT of a reference system, which may come from a record and so is not trusted.
//!
//! A WKT can name files and hold PROJ strings, and PROJ opens and runs those as soon as it reads
//! it. So `syntax` takes the text apart first, by a stricter grammar than PROJ's, and `screen`
//! checks each node. A `CrsWkt` exists only for a text that has passed both.

mod screen;
mod syntax;

use self::screen::screen_node;
use self::syntax::{WktNode, parse_nodes};
use super::proj::{ProjContext, ProjObject};

const MALFORMED: &str = "its brackets, commas or quotes are out of place";

/// Limits the work, since each parameter is tested by reading the WKT again. No projection has
/// this many.
const PARAMETERS_MAX: usize = 24;

/// A WKT that PROJ may be given.
pub(super) struct CrsWkt<'a> {
    text: &'a str,
    nodes: Vec<WktNode>,
}

impl<'a> CrsWkt<'a> {
    pub fn screen(text: &'a str) -> Result<Self, &'static str> {
        let nodes = parse_nodes(text).ok_or(MALFORMED)?;
        let wkt = Self { text, nodes };
        for node in &wkt.nodes {
            screen_node(&node.keyword, &wkt.values(node))?;
        }
        if wkt.parameters().count() > PARAMETERS_MAX {
            return Err("it has more parameters than any projection");
        }
        Ok(wkt)
    }

    pub fn read<'c>(&self, database: &'c ProjContext) -> Result<ProjObject<'c>, String> {
        database.read_wkt(self.text)
    }

    /// Its name as it is written. PROJ would replace a name that it knows.
    pub fn name(&self) -> Option<&str> {
        self.values(self.nodes.first()?).first().copied()
    }

    /// The WKID that it states for itself. PROJ would drop one that it doubts.
    pub fn stated_code(&self) -> Option<u32> {
        let code = |node: &WktNode| match self.values(node)[..] {
            [authority, code, ..] if is_wkid_authority(authority) => code.parse().ok(),
            _ => None,
        };
        self.nodes
            .iter()
            .filter(|node| node.parent == Some(0) && matches!(&*node.keyword, "AUTHORITY" | "ID"))
            .find_map(code)
    }

    /// Whether it is Esri's pair of a horizontal and a vertical system. The WKID is then that of
    /// the horizontal one.
    pub fn is_pair(&self) -> bool {
        let top_nodes = self.nodes.iter().filter(|node| node.parent.is_none());
        top_nodes.count() > 1
    }

    pub fn states_axes(&self) -> bool {
        self.nodes.iter().any(|node| node.keyword == "AXIS")
    }

    /// The name of a parameter that has no effect on the projection.
    ///
    /// PROJ silently skips a parameter that it does not know. So each is changed a little, to see
    /// whether the projection changes too.
    pub fn ignored_parameter(&self, database: &ProjContext) -> Option<&str> {
        let projection = |text: &str| database.read_wkt(text).ok()?.to_2d()?.proj_string();
        let original = projection(self.text)?;
        for node in self.parameters() {
            let [name, value, ..] = &node.values[..] else {
                continue;
            };
            let number: f64 = self.text[value.clone()].parse().ok()?;
            // An offset of 0 or a factor of 1 does no harm if it is ignored.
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

    /// Whether PROJ might read a parameter in the wrong unit.
    ///
    /// Simplified WKT2 leaves out a parameter's unit where it is the system's, but PROJ then takes
    /// metres or degrees.
    pub fn has_doubtful_units(&self) -> bool {
        let is_within = |node: &WktNode, keyword: &str| {
            node.parent
                .is_some_and(|parent| self.nodes[parent].keyword == keyword)
        };
        let is_unit = |keyword: &str| keyword.to_ascii_uppercase().ends_with("UNIT");
        let lacks_unit = |node: &WktNode| {
            // A unit would follow the name and the number.
            let has_unit = self.values(node).into_iter().skip(2).any(is_unit);
            is_within(node, "CONVERSION") && !has_unit
        };
        let is_other_unit = |node: &WktNode| {
            let is_metre_or_degree =
                |factor: f64| factor == 1.0 || (factor.to_degrees() - 1.0).abs() < 1e-6;
            is_unit(&node.keyword)
                && !is_within(node, "PARAMETER")
                && !self.number(node).is_some_and(is_metre_or_degree)
        };
        self.parameters().any(lacks_unit) && self.nodes.iter().any(is_other_unit)
    }

    fn parameter(&self, name: &str) -> Option<f64> {
        let has_name = |node: &&WktNode| self.values(node)[0].eq_ignore_ascii_case(name);
        self.number(self.parameters().find(has_name)?)
    }

    /// The value that follows a node's name.
    fn number(&self, node: &WktNode) -> Option<f64> {
        self.values(node).get(1)?.parse().ok()
    }

    /// The parameters of its projection, and not those of a datum shift.
    fn parameters(&self) -> impl Iterator<Item = &WktNode> {
        let is_projection =
            |parent: usize| matches!(&*self.nodes[parent].keyword, "PROJCS" | "CONVERSION");
        self.nodes.iter().filter(move |node| {
            node.keyword == "PARAMETER" && node.parent.is_some_and(is_projection)
        })
    }

    fn values(&self, node: &WktNode) -> Vec<&'a str> {
        node.values
            .iter()
            .map(|value| &self.text[value.clone()])
            .collect()
    }
}

pub(super) fn is_wkid_authority(name: &str) -> bool {
    name.eq_ignore_ascii_case("EPSG") || name.eq_ignore_ascii_case("ESRI")
}
