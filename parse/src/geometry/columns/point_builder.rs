//! Builds points of coordinates that were computed after decoding. They are checked and transformed as decoded ones are.

use arrow_array::{ArrayRef, BinaryArray};
use arrow_schema::Field;

use super::points::build_points;
use super::settings::FieldPath;
use super::{RowFaults, RowReferences};
use crate::geometry::reproject::Reprojector;
use crate::geometry::{Reference, geometry_field};
use crate::metadata;

pub struct PointBuilder {
    source: Reference,
    reprojector: Reprojector,
}

impl PointBuilder {
    /// With no `target`, the points stay in the reference `source`.
    pub fn new(
        source: Reference,
        target: Option<Reference>,
        skips_datum_shift: bool,
    ) -> Result<Self, String> {
        let mut reprojector = Reprojector::new(target, skips_datum_shift);
        if let Some(Err(why)) = reprojector.for_source(source).route {
            return Err(why.clone());
        }
        Ok(Self {
            source,
            reprojector,
        })
    }

    /// Describes the columns that it builds.
    pub fn field(&self) -> Field {
        let reference = self.reprojector.output_reference(self.source);
        metadata::with_points(geometry_field("", reference), 2)
    }

    /// `axes` are the columns of x and y. Every row stays. One with a fault is added to `faults`.
    pub fn build(&mut self, axes: &[ArrayRef; 2], faults: &mut RowFaults) -> BinaryArray {
        let paths = [(0, "x"), (1, "y")].map(|(index, name)| FieldPath {
            indexes: vec![index],
            name: name.into(),
        });
        let references = RowReferences {
            default: self.source,
            by_row: None,
        };
        build_points(&paths, axes, references, &mut self.reprojector, faults)
    }
}
