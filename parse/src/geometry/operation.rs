//! Describes a coordinate operation, which is one way from a reference system to another, and
//! decides which of two is better.

use super::area::{Area, Location};
use super::proj::{Grid, ProjObject};

/// PROJ prefers these even to an operation that is as accurate and has a smaller area.
const PREFERRED: [&str; 6] = [
    "NAD83 to NAD83(HARN) (47)",
    "NAD83 to NAD83(HARN) (48)",
    "NAD83 to NAD83(HARN) (49)",
    "NAD83 to NAD83(HARN) (50)",
    "GDA94 to WGS 84 (1)",
    "GDA2020 to WGS 84 (2)",
];

/// What is published of a coordinate operation.
#[derive(Debug, Clone)]
pub struct Operation {
    pub name: String,
    pub accuracy_metres: Option<f64>,
    /// It is empty where the area has no name.
    pub area_name: String,
    pub grids: Vec<Grid>,
    pub(super) area: Area,
    area_size: f64,
    is_offshore: bool,
    is_preferred: bool,
}

impl Operation {
    pub(super) fn new(object: &ProjObject) -> Self {
        let name = object.name();
        let (area, area_name) = object.area_of_use().unwrap_or((Area::WORLD, String::new()));
        Self {
            accuracy_metres: object.accuracy(),
            grids: object.grids(),
            area,
            area_size: area.size(),
            is_offshore: area_name.contains("- offshore"),
            is_preferred: PREFERRED.iter().any(|preferred| name.contains(preferred)),
            name,
            area_name,
        }
    }

    /// The names of the grids that it needs and that are not installed.
    pub fn missing_grids(&self) -> Vec<&str> {
        let missing = self.grids.iter().filter(|grid| grid.path.is_none());
        missing.map(|grid| &*grid.name).collect()
    }

    pub(super) fn covers(&self, location: Location) -> bool {
        self.area.contains(location)
    }

    /// Whether it is better than one that is `earlier` in PROJ's list, where both cover a point.
    ///
    /// This is the rule of `proj_trans`. That function cannot choose for us, since it falls back to
    /// any operation at all for a point that none covers.
    pub(super) fn beats(&self, earlier: &Self) -> bool {
        // The box around an offshore area also holds land, for which the operation is not meant.
        if self.is_offshore {
            return false;
        }
        if self.accuracy_metres != earlier.accuracy_metres {
            return self.accuracy_metres.is_some()
                && self.accuracy_metres < earlier.accuracy_metres;
        }
        if earlier.is_preferred || (earlier.has_named_area() && !self.has_named_area()) {
            return false;
        }
        self.area_size < earlier.area_size
    }

    fn has_named_area(&self) -> bool {
        !matches!(&*self.area_name, "" | "unknown")
    }
}
