//! Checks positions against their spatial reference, and transforms them to the feed's.
//!
//! A source in degrees may have longitudes from -180 to 360. An output in degrees always has them
//! from -180 to 180, so a line or polygon that crosses the antimeridian is cut there. Where the
//! feed has no `geometry.transform_to`, the output keeps the reference of its source.

use std::collections::HashMap;

use super::route::Route;
use super::{Position, Reference, Shape, antimeridian, wkb};
use crate::reject::{Cause, Fault};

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

/// What is done to the positions of one source reference.
pub(super) struct Reprojection<'a> {
    pub output: Reference,
    pub is_source_in_degrees: bool,
    is_output_in_degrees: bool,
    /// It is `None` if the output has the source's reference, and an error if there is no route.
    pub route: Option<&'a Result<Route, String>>,
}

/// Why a position was refused.
pub(super) struct PositionFault {
    /// It is 1 if only y is to blame, and otherwise 0.
    pub axis: usize,
    pub fault: Fault,
}

impl PositionFault {
    fn new(axis: usize, reason: impl Into<String>) -> Self {
        let fault = Fault::new(Cause::Geometry, reason);
        Self { axis, fault }
    }
}

impl From<PositionFault> for Fault {
    fn from(error: PositionFault) -> Self {
        error.fault
    }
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
        let shape = reprojection.apply_to_shape(wkb::read(value).0)?;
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
        let in_degrees = to_wgs84.for_source(source).apply_to_shape(shape).ok()?;
        let from_wgs84 = self.for_source(Reference::WGS84);
        if !from_wgs84.has_map_edge_at_180(&in_degrees) {
            return None;
        }
        from_wgs84.apply_to_shape(in_degrees).ok()
    }
}

fn has_jump(shape: &Shape) -> bool {
    let is_jump = |edge: &[Position]| (edge[1][0] - edge[0][0]).abs() > JUMP_MIN;
    shape.positions.windows(2).any(is_jump) || shape.parts.iter().any(has_jump)
}

impl Reprojection<'_> {
    /// Whether `apply` would accept all of these points and leave them as they are.
    pub fn changes_nothing(&self, xs: &[f64], ys: &[f64]) -> bool {
        if self.route.is_some() {
            return false;
        }
        if !self.is_source_in_degrees {
            return true;
        }
        // The loop has no early exit, so that it compiles to vector code.
        let mut are_all_valid = true;
        for (&x, &y) in xs.iter().zip(ys) {
            are_all_valid &= is_valid_output(x, y);
        }
        are_all_valid
    }

    /// Checks and transforms one position.
    #[inline]
    pub fn apply(&self, position: &mut Position) -> Result<(), PositionFault> {
        let [x, y, _] = *position;
        if self.is_source_in_degrees {
            if !is_valid_input(x, y) {
                return Err(out_of_range(x, y));
            }
            position[0] = antimeridian::wrap(x);
        }
        let route = match self.route {
            None => return Ok(()),
            Some(Err(why)) => return Err(PositionFault::new(0, why)),
            Some(Ok(route)) => route,
        };
        let refuse = |why: &str| PositionFault::new(0, format!("{x:?}, {y:?} {why}"));
        route.apply(position).map_err(refuse)?;
        if self.is_output_in_degrees {
            position[0] = antimeridian::wrap(position[0]);
            if !is_valid_output(position[0], position[1]) {
                return Err(refuse(
                    "lies off the globe; check geometry.spatial_reference",
                ));
            }
        }
        Ok(())
    }

    /// Transforms every position, and cuts the shape at longitude 180 where that can be seen in
    /// the degrees of the source or of the output.
    fn apply_to_shape(&self, mut shape: Shape) -> Result<Shape, Fault> {
        let goes_past_180 =
            self.is_source_in_degrees && shape.any_position(&|position| position[0] > 180.0);
        if self.is_output_in_degrees && (goes_past_180 || self.route.is_some()) {
            return antimeridian::reproject_and_cut(&shape, self);
        }
        if goes_past_180 && self.has_map_edge_at_180(&shape) {
            let staying_in_degrees = Reprojection {
                is_output_in_degrees: true,
                route: None,
                ..*self
            };
            shape = antimeridian::reproject_and_cut(&shape, &staying_in_degrees)?;
        }
        shape.try_each(&mut |position| self.apply(position))?;
        Ok(shape)
    }

    /// Whether -180 and 180 lie apart on the output's map, at the latitude of the shape.
    ///
    /// They do in Web Mercator, and do not in a projection that is centred on the Pacific.
    fn has_map_edge_at_180(&self, shape: &Shape) -> bool {
        let latitude = match shape.first_position() {
            // At a pole they may meet on any map.
            Some([_, latitude, _]) => latitude.clamp(-80.0, 80.0),
            None => 0.0,
        };
        let mut west = [-180.0, latitude, 0.0];
        let mut east = [180.0, latitude, 0.0];
        if self.apply(&mut west).is_err() || self.apply(&mut east).is_err() {
            return false;
        }
        (east[0] - west[0]).hypot(east[1] - west[1]) > 1.0
    }
}

#[inline]
fn is_valid_output(longitude: f64, latitude: f64) -> bool {
    (longitude.abs() <= 180.0) & (latitude.abs() <= 90.0)
}

#[inline]
fn is_valid_input(longitude: f64, latitude: f64) -> bool {
    (latitude.abs() <= 90.0) & (-180.0..=360.0).contains(&longitude)
}

#[cold]
fn out_of_range(longitude: f64, latitude: f64) -> PositionFault {
    let advice = "check that x and y are not swapped (in one field: geometry.order), or set geometry.spatial_reference";
    if latitude.abs() > 90.0 {
        let reason = format!("the latitude {latitude:?} is outside -90 to 90; {advice}");
        PositionFault::new(1, reason)
    } else {
        let reason = format!("the longitude {longitude:?} is outside -180 to 360; {advice}");
        PositionFault::new(0, reason)
    }
}
