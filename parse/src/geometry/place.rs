//! Checks positions against their spatial reference, and moves them to the feed's.

use std::collections::HashMap;

use super::transform::Route;
use super::{Position, Reference, Shape, antimeridian, wkb};
use crate::reject::{Cause, Fault};

/// In the result's unit. An edge that jumps from one side of a world map to the other is longer, other than at a pole.
const JUMP_MIN: f64 = 5e6;

pub(super) struct Placer {
    pub target: Option<Reference>,
    is_target_in_degrees: Option<bool>,
    skips_shift: bool,
    routes: HashMap<Reference, Result<Route, String>>,
    /// For the shapes that are cut on their way from one system to another.
    to_wgs84: Option<Box<Placer>>,
}

/// How the positions of one reference are placed.
pub(super) struct Placing<'a> {
    pub result: Reference,
    /// Of the source.
    pub is_in_degrees: bool,
    is_result_in_degrees: bool,
    pub route: Option<&'a Result<Route, String>>,
}

impl Placer {
    pub fn new(target: Option<Reference>, skips_shift: bool) -> Self {
        Self {
            target,
            is_target_in_degrees: target.map(Reference::is_in_degrees),
            skips_shift,
            routes: HashMap::new(),
            to_wgs84: None,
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
        let is_in_degrees = source.is_in_degrees();
        Placing {
            result: self.target.unwrap_or(source),
            is_in_degrees,
            is_result_in_degrees: self.is_target_in_degrees.unwrap_or(is_in_degrees),
            route,
        }
    }

    /// Places a value from a geometry column, and cuts it where it would leave the map at longitude 180.
    pub fn place_shape(&mut self, source: Reference, value: &[u8]) -> Result<Shape, Fault> {
        let placing = self.from(source);
        let placed = placing.place_shape(wkb::read(value).0)?;
        let is_projected = placing.route.is_some() && !placing.is_result_in_degrees;
        if is_projected && source != Reference::WGS84 && has_jump(&placed) {
            return Ok(self.place_by_wgs84(source, value).unwrap_or(placed));
        }
        Ok(placed)
    }

    /// Only in degrees does it show where a shape crosses 180. `None` if the result's map does not end there.
    fn place_by_wgs84(&mut self, source: Reference, value: &[u8]) -> Option<Shape> {
        let skips_shift = self.skips_shift;
        let to_wgs84 = self
            .to_wgs84
            .get_or_insert_with(|| Box::new(Self::new(Some(Reference::WGS84), skips_shift)));
        let in_degrees = to_wgs84.from(source).place_shape(wkb::read(value).0).ok()?;
        let placing = self.from(Reference::WGS84);
        if !placing.projects_with_edge_at_180(&in_degrees) {
            return None;
        }
        placing.place_shape(in_degrees).ok()
    }
}

fn has_jump(shape: &Shape) -> bool {
    let mut edges = shape.positions.windows(2);
    edges.any(|edge| (edge[1][0] - edge[0][0]).abs() > JUMP_MIN) || shape.parts.iter().any(has_jump)
}

impl Placing<'_> {
    /// Whether all are in their place already. It does not stop early, which lets it be vector code.
    pub fn leaves_as_they_are(&self, places: impl Iterator<Item = (f64, f64)>) -> bool {
        self.route.is_none()
            && (!self.is_in_degrees || places.fold(true, |all, (x, y)| all & is_on_the_map(x, y)))
    }

    /// A longitude comes out within -180 to 180. A fault comes with the axis that has it.
    #[inline]
    pub fn place(&self, position: &mut Position) -> Result<(), (usize, Fault)> {
        let [x, y, _] = *position;
        if self.is_in_degrees {
            if !is_on_the_globe(x, y) {
                return Err(off_the_globe(x, y));
            }
            position[0] = antimeridian::wrap(x);
        }
        let route = match self.route {
            None => return Ok(()),
            Some(Err(why)) => return Err((0, Fault::new(Cause::Geometry, why))),
            Some(Ok(route)) => route,
        };
        let refuse = |why: &str| {
            (
                0,
                Fault::new(Cause::Geometry, format!("{x:?}, {y:?} {why}")),
            )
        };
        route.apply(position).map_err(refuse)?;
        if self.is_result_in_degrees {
            position[0] = antimeridian::wrap(position[0]);
            if !is_on_the_map(position[0], position[1]) {
                return Err(refuse(
                    "lies off the globe; check geometry.spatial_reference",
                ));
            }
        }
        Ok(())
    }

    /// Places every position. It cuts at longitude 180 where the result is in degrees, or the source goes past it.
    fn place_shape(&self, mut shape: Shape) -> Result<Shape, Fault> {
        let is_past_180 = self.is_in_degrees && shape.any(&|position| position[0] > 180.0);
        if self.is_result_in_degrees && (is_past_180 || self.route.is_some()) {
            return antimeridian::place_and_cut(&shape, self);
        }
        if is_past_180 && self.projects_with_edge_at_180(&shape) {
            let in_degrees = Placing {
                is_result_in_degrees: true,
                route: None,
                ..*self
            };
            shape = antimeridian::place_and_cut(&shape, &in_degrees)?;
        }
        shape.try_each(&mut |position| self.place(position).map_err(|(_, fault)| fault))?;
        Ok(shape)
    }

    /// Whether -180 and 180 lie apart on the result's map, as in Web Mercator and unlike in a Pacific projection.
    fn projects_with_edge_at_180(&self, shape: &Shape) -> bool {
        let mut west = [-180.0, 0.0, 0.0];
        let mut east = [180.0, 0.0, 0.0];
        if let Some([_, latitude, _]) = shape.first_position() {
            // At a pole they may meet on any map.
            west[1] = latitude.clamp(-80.0, 80.0);
            east[1] = west[1];
        }
        self.place(&mut west).is_ok()
            && self.place(&mut east).is_ok()
            && (east[0] - west[0]).hypot(east[1] - west[1]) > 1.0
    }
}

/// What goes out.
#[inline]
fn is_on_the_map(x: f64, y: f64) -> bool {
    (x.abs() <= 180.0) & (y.abs() <= 90.0)
}

/// What may come in.
#[inline]
fn is_on_the_globe(x: f64, y: f64) -> bool {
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
        Some([position[0], position[1]])
    }
}
