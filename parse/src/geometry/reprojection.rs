//! Checks and transforms single positions from one spatial reference.
//!
//! A position in degrees comes out with a longitude from -180 to 180. Nothing here knows of the
//! edges between positions: `antimeridian` cuts those, and `reproject` decides when it must.

use super::route::Route;
use super::{Position, Reference, Shape};
use crate::reject::{Cause, Fault};

/// What is done to the positions of one source reference.
pub(super) struct Reprojection<'a> {
    pub output: Reference,
    pub is_source_in_degrees: bool,
    pub is_output_in_degrees: bool,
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
            position[0] = wrap(x);
        }
        let route = match self.route {
            None => return Ok(()),
            Some(Err(why)) => return Err(PositionFault::new(0, why)),
            Some(Ok(route)) => route,
        };
        let refuse = |why: &str| PositionFault::new(0, format!("{x:?}, {y:?} {why}"));
        route.apply(position).map_err(refuse)?;
        if self.is_output_in_degrees {
            position[0] = wrap(position[0]);
            if !is_valid_output(position[0], position[1]) {
                return Err(refuse(
                    "is outside the range of longitude and latitude once transformed; check \
                     geometry.spatial_reference",
                ));
            }
        }
        Ok(())
    }

    /// Whether -180 and 180 lie apart on the output's map, at the latitude of the shape.
    ///
    /// They do in Web Mercator, and do not in a projection that is centred on the Pacific.
    pub fn has_map_edge_at_180(&self, shape: &Shape) -> bool {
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

/// The same meridian within -180 to 180, for a longitude of up to one turn beyond.
#[inline]
pub(super) fn wrap(longitude: f64) -> f64 {
    if longitude > 180.0 {
        longitude - 360.0
    } else if longitude < -180.0 {
        longitude + 360.0
    } else {
        longitude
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
    let advice = "check that x and y are not swapped (for a pair in one field, see \
                  geometry.order), or set geometry.spatial_reference";
    if latitude.abs() > 90.0 {
        let reason = format!("the latitude {latitude:?} is outside -90 to 90; {advice}");
        PositionFault::new(1, reason)
    } else {
        let reason = format!("the longitude {longitude:?} is outside -180 to 360; {advice}");
        PositionFault::new(0, reason)
    }
}
