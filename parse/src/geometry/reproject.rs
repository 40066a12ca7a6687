//! Checks positions against their spatial reference, and transforms them to the feed's.
//!
//! A source in degrees may have longitudes from -180 to 360. An output in degrees always has them
//! from -180 to 180, so a line or polygon that crosses the antimeridian is cut there. Where the
//! feed has no `geometry.transform_to`, the output keeps the reference of its source.

use std::collections::HashMap;

use super::reprojection::Reprojection;
use super::route::Route;
use super::{Position, Reference, Shape, antimeridian, wkb};
use crate::reject::Fault;

/// An edge that jumps from one side of a world map to the other is longer than this, other than
/// near a pole. It is in the output's unit, which is mostly the metre.
const JUMP_MIN: f64 = 5e6;

/// Transforms from any reference to one target, and keeps the route from each.
pub(super) struct Reprojector {
    target: Option<Reference>,
    is_target_in_degrees: Option<bool>,
    /// The feed's `geometry.skip_datum_shift`.
    allows_ballpark: bool,
    routes: HashMap<Reference, Result<Route, String>>,
    /// For the shapes that must pass through WGS 84 to be cut. It is made on first use.
    to_wgs84: Option<Box<Reprojector>>,
}

impl Reprojector {
    pub fn new(target: Option<Reference>, allows_ballpark: bool) -> Self {
        Self {
            target,
            is_target_in_degrees: target.map(Reference::is_in_degrees),
            allows_ballpark,
            routes: HashMap::new(),
            to_wgs84: None,
        }
    }

    pub fn output_reference(&self, source: Reference) -> Reference {
        self.target.unwrap_or(source)
    }

    pub fn for_source(&mut self, source: Reference) -> Reprojection<'_> {
        let output = self.output_reference(source);
        let mut route = None;
        if output != source {
            let find_route = || Route::new(source, output, self.allows_ballpark);
            route = Some(&*self.routes.entry(source).or_insert_with(find_route));
        }
        let is_source_in_degrees = source.is_in_degrees();
        Reprojection {
            output,
            is_source_in_degrees,
            is_output_in_degrees: self.is_target_in_degrees.unwrap_or(is_source_in_degrees),
            route,
        }
    }

    /// Transforms a value from a geometry column, and cuts it where it would leave the map.
    pub fn reproject_shape(&mut self, source: Reference, value: &[u8]) -> Result<Shape, Fault> {
        let reprojection = self.for_source(source);
        let shape = apply_to_shape(wkb::read(value).0, &reprojection)?;
        let was_projected = reprojection.route.is_some() && !reprojection.is_output_in_degrees;
        if was_projected && source != Reference::WGS84 && has_jump(&shape) {
            return Ok(self.reproject_through_wgs84(source, value).unwrap_or(shape));
        }
        Ok(shape)
    }

    /// Only in degrees does it show where a shape crosses 180, so the shape is cut in WGS 84.
    ///
    /// Returns `None` if that fails, or if the output's map does not end at 180.
    fn reproject_through_wgs84(&mut self, source: Reference, value: &[u8]) -> Option<Shape> {
        let allows_ballpark = self.allows_ballpark;
        let to_wgs84 = self
            .to_wgs84
            .get_or_insert_with(|| Box::new(Self::new(Some(Reference::WGS84), allows_ballpark)));
        let (shape, _) = wkb::read(value);
        let in_degrees = apply_to_shape(shape, &to_wgs84.for_source(source)).ok()?;
        let from_wgs84 = self.for_source(Reference::WGS84);
        if !from_wgs84.has_map_edge_at_180(&in_degrees) {
            return None;
        }
        apply_to_shape(in_degrees, &from_wgs84).ok()
    }
}

/// Transforms every position, and cuts the shape at longitude 180 where that can be seen in
/// the degrees of the source or of the output.
fn apply_to_shape(mut shape: Shape, reprojection: &Reprojection) -> Result<Shape, Fault> {
    let goes_past_180 =
        reprojection.is_source_in_degrees && shape.any_position(&|position| position[0] > 180.0);
    if reprojection.is_output_in_degrees && (goes_past_180 || reprojection.route.is_some()) {
        return antimeridian::reproject_and_cut(&shape, reprojection);
    }
    if goes_past_180 && reprojection.has_map_edge_at_180(&shape) {
        let staying_in_degrees = Reprojection {
            is_output_in_degrees: true,
            route: None,
            ..*reprojection
        };
        shape = antimeridian::reproject_and_cut(&shape, &staying_in_degrees)?;
    }
    shape.try_each(&mut |position| reprojection.apply(position))?;
    Ok(shape)
}

fn has_jump(shape: &Shape) -> bool {
    let is_jump = |edge: &[Position]| (edge[1][0] - edge[0][0]).abs() > JUMP_MIN;
    shape.positions.windows(2).any(is_jump) || shape.parts.iter().any(has_jump)
}
