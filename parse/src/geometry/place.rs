//! Checks positions against their spatial reference, and moves them to the feed's.

use std::collections::HashMap;

use super::transform::Route;
use super::{Position, Reference, wkb};
use crate::reject::{Cause, Fault};

pub(super) struct Placer {
    pub target: Option<Reference>,
    skips_shift: bool,
    routes: HashMap<Reference, Result<Route, String>>,
}

/// How the positions of one reference are placed.
pub(super) struct Placing<'a> {
    pub result: Reference,
    pub is_in_degrees: bool,
    pub route: Option<&'a Result<Route, String>>,
}

impl Placer {
    pub fn new(target: Option<Reference>, skips_shift: bool) -> Self {
        Self {
            target,
            skips_shift,
            routes: HashMap::new(),
        }
    }

    pub fn from(&mut self, source: Reference) -> Placing<'_> {
        let route = self
            .target
            .filter(|&target| target != source)
            .map(|target| {
                &*self
                    .routes
                    .entry(source)
                    .or_insert_with(|| Route::new(source, target, self.skips_shift))
            });
        Placing {
            result: self.target.unwrap_or(source),
            is_in_degrees: source.is_in_degrees(),
            route,
        }
    }
}

impl Placing<'_> {
    /// Whether all are in their place already. It does not stop early, which lets it be vector code.
    pub fn leaves_as_they_are(&self, places: impl Iterator<Item = (f64, f64)>) -> bool {
        self.route.is_none()
            && (!self.is_in_degrees || places.fold(true, |all, (x, y)| all & is_on_the_globe(x, y)))
    }

    /// A fault comes with the axis that has it.
    #[inline]
    pub fn place(&self, position: &mut Position) -> Result<(), (usize, Fault)> {
        let [x, y, _] = *position;
        match self.route {
            _ if self.is_in_degrees && !is_on_the_globe(x, y) => Err(off_the_globe(x, y)),
            None => Ok(()),
            Some(Err(why)) => Err((0, Fault::new(Cause::Geometry, why))),
            Some(Ok(route)) => {
                position[0] -= if self.is_in_degrees && x > 180.0 {
                    360.0
                } else {
                    0.0
                };
                route.apply(position).map_err(|why| {
                    (
                        0,
                        Fault::new(Cause::Geometry, format!("{x:?}, {y:?} {why}")),
                    )
                })
            }
        }
    }
}

#[inline]
pub(super) fn is_on_the_globe(x: f64, y: f64) -> bool {
    (y.abs() <= 90.0) & (-180.0..=360.0).contains(&x)
}

#[cold]
fn off_the_globe(x: f64, y: f64) -> (usize, Fault) {
    let (axis, what, value, range) = if y.abs() > 90.0 {
        (1, "latitude", y, "-90 to 90")
    } else {
        (0, "longitude", x, "-180 to 360")
    };
    let mend = "check that x and y are not swapped (in one field: geometry.order), or set geometry.spatial_reference";
    (
        axis,
        Fault::new(
            Cause::Geometry,
            format!("the {what} {value:?} is outside {range}; {mend}"),
        ),
    )
}

/// Finds where on the globe to draw a geometry, as nearly as its reference allows.
pub struct Globe(Placer);

impl Default for Globe {
    fn default() -> Self {
        Self(Placer::new(Some(Reference::WGS84), true))
    }
}

impl Globe {
    /// The longitude and latitude of the first position of a value from a geometry column.
    pub fn find(&mut self, value: &[u8]) -> Option<[f64; 2]> {
        let mut position = wkb::as_point(value).map_or_else(
            || wkb::read(value).0.first_position(),
            |(point, _)| Some(point),
        )?;
        self.0
            .from(wkb::reference(value))
            .place(&mut position)
            .ok()?;
        Some([
            if position[0] > 180.0 {
                position[0] - 360.0
            } else {
                position[0]
            },
            position[1],
        ])
    }
}
