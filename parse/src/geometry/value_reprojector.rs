//! Transforms single values of a geometry column, for a caller that wants their coordinates and no new column.

use super::reproject::Reprojector;
use super::{Position, Reference, Shape, wkb};
use crate::reject::Fault;

pub struct ValueReprojector(Reprojector);

impl ValueReprojector {
    pub fn new(target: Reference, skips_datum_shift: bool) -> Self {
        Self(Reprojector::new(Some(target), skips_datum_shift))
    }

    /// Fails if there is no way from `source`, as when a datum shift is missing.
    pub fn check_source(&mut self, source: Reference) -> Result<(), String> {
        match self.0.for_source(source).route {
            Some(Err(why)) => Err(why.clone()),
            _ => Ok(()),
        }
    }

    pub fn position(
        &mut self,
        mut position: Position,
        source: Reference,
    ) -> Result<Position, Fault> {
        self.0.for_source(source).apply(&mut position)?;
        Ok(position)
    }

    /// It is cut where it would leave the map.
    pub fn shape(&mut self, value: &[u8]) -> Result<Shape, Fault> {
        self.0.reproject_shape(wkb::reference(value), value)
    }
}
