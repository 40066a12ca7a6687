//! Finds a longitude and a latitude for a geometry in any spatial reference, to draw it on a map or to measure it.

use super::reproject::Reprojector;
use super::{Position, Reference, wkb};
use crate::reject::Fault;

/// Transforms to WGS 84.
pub struct Globe(Reprojector);

/// It goes without a datum shift where there is none, as a map allows.
impl Default for Globe {
    fn default() -> Self {
        Self::new(true)
    }
}

impl Globe {
    pub fn new(skips_datum_shift: bool) -> Self {
        Self(Reprojector::new(Some(Reference::WGS84), skips_datum_shift))
    }

    /// The longitude and latitude of the first position of a value from a geometry column.
    pub fn find(&mut self, value: &[u8]) -> Option<[f64; 2]> {
        let position = match wkb::as_point(value) {
            Some((position, _)) => position,
            None => wkb::read(value).0.first_position()?,
        };
        self.place(position, wkb::reference(value)).ok()
    }

    /// The longitude and latitude of a position.
    pub fn place(
        &mut self,
        mut position: Position,
        reference: Reference,
    ) -> Result<[f64; 2], Fault> {
        self.0.for_source(reference).apply(&mut position)?;
        Ok([position[0], position[1]])
    }
}
