//! Finds a longitude and a latitude for a geometry in any spatial reference, to draw it on a map.

use super::reproject::Reprojector;
use super::{Reference, wkb};

/// Transforms to WGS 84. It goes without a datum shift where there is none, as a map allows.
pub struct Globe(Reprojector);

impl Default for Globe {
    fn default() -> Self {
        let allows_ballpark = true;
        Self(Reprojector::new(Some(Reference::WGS84), allows_ballpark))
    }
}

impl Globe {
    /// The longitude and latitude of the first position of a value from a geometry column.
    pub fn find(&mut self, value: &[u8]) -> Option<[f64; 2]> {
        let mut position = match wkb::as_point(value) {
            Some((position, _)) => position,
            None => wkb::read(value).0.first_position()?,
        };
        let reprojection = self.0.for_source(wkb::reference(value));
        reprojection.apply(&mut position).ok()?;
        Some([position[0], position[1]])
    }
}
