//! How the coordinates of one reference system lie on the globe.
//!
//! Far from where it is meant to be used, a projection's formulas often give numbers that mean nothing, and no error.
//! Such a point is found by projecting it there and back. Points in a box where that was seen to work are spared.

use super::area::{Area, EARTH_RADIUS_METRES, Location, lattice};
use super::bounds::Bounds;
use super::proj::{CrsKind, Object, Pipeline, Search};

const EQUATOR_METRES: f64 = std::f64::consts::TAU * EARTH_RADIUS_METRES;
/// Some inverse formulas are approximations.
const ROUND_TRIP_METRES_MAX: f64 = 10.0;
/// Above every false easting, and below what stands for infinity, as at a pole in Mercator.
const COORDINATE_METRES_MAX: f64 = 1e8;
/// The projections whose maps repeat to the east and west. Web maps use that for shapes that cross 180.
const CYLINDRICAL: [&str; 6] = ["webmerc", "merc", "eqc", "cea", "mill", "gall"];

/// A geographic system counts as one too, with no formulas.
#[derive(Clone)]
pub(super) struct Projection {
    axes: Axes,
    /// From the system to the geographic one that it is based on.
    to_base: Option<Pipeline>,
    base_axes: Axes,
    prime_meridian: f64,
    trusted: Option<Bounds>,
}

#[derive(Clone, Copy)]
struct Axes {
    is_y_first: bool,
    /// Angles are measured along the equator.
    metres_per_unit: f64,
}

impl Projection {
    /// `crs` has two dimensions.
    pub fn new(crs: &Object) -> Option<Self> {
        let crs = crs.unbound()?;
        let mut base = crs.unbound()?;
        let mut is_derived = false;
        while let Some(next) = base.base() {
            base = next;
            is_derived = true;
        }
        if base.kind() != CrsKind::Geographic {
            return None;
        }
        let mut to_base = None;
        if is_derived {
            let conversions = crs.operations_to(&base, Search::InstalledGrids);
            to_base = Some(Pipeline::new(conversions.first()?)?);
        }
        let mut projection = Self {
            axes: Axes::of(&crs)?,
            to_base,
            base_axes: Axes::of(&base)?,
            prime_meridian: base.prime_meridian()?,
            trusted: None,
        };
        if !projection.to_base.as_ref().is_none_or(Pipeline::can_run) {
            return None;
        }
        if !is_derived {
            projection.trusted = projection.trusted_bounds(&Area::WORLD);
        } else if let Some((area, _)) = crs.area_of_use() {
            projection.trusted = projection.trusted_bounds(&area);
        }
        Some(projection)
    }

    /// The box around an area, if all of it makes the round trip.
    fn trusted_bounds(&self, area: &Area) -> Option<Bounds> {
        let points: Option<Vec<_>> = area.samples().map(|at| self.project(at)).collect();
        let bounds = Bounds::around(points?.into_iter());
        if !samples_of(bounds).all(|point| self.point_returns(point)) {
            return None;
        }
        Some(bounds)
    }

    /// Turns x and y into the order of the system's definition, in which PROJ takes them, or back.
    pub fn reorder(&self, point: [f64; 2]) -> [f64; 2] {
        self.axes.reorder(point)
    }

    /// The distance of two points that are close.
    pub fn metres_between(&self, a: [f64; 2], b: [f64; 2]) -> f64 {
        (a[0] - b[0]).hypot(a[1] - b[1]) * self.axes.metres_per_unit
    }

    /// The same on the globe, for points in the order of the system's definition. It holds across longitude 180.
    pub fn ground_metres(&self, a: [f64; 2], b: [f64; 2]) -> f64 {
        match (self.locate(self.reorder(a)), self.locate(self.reorder(b))) {
            (Some(a), Some(b)) => a.metres_to(b),
            _ => f64::INFINITY,
        }
    }

    pub fn locate(&self, point: [f64; 2]) -> Option<Location> {
        let mut angles = self.reorder(point);
        if let Some(pipeline) = &self.to_base {
            angles = pipeline.forward(angles).ok()?;
        }
        let [longitude, latitude] = self.base_axes.reorder(angles);
        let degrees = self.base_axes.degrees_per_unit();
        let location = Location {
            longitude: longitude * degrees + self.prime_meridian,
            latitude: latitude * degrees,
        };
        // The unit of a WKT is rounded, which can put a pole a little beyond 90.
        if location.latitude.abs() > 90.000_001 {
            return None;
        }
        Some(location)
    }

    pub fn project(&self, location: Location) -> Option<[f64; 2]> {
        let degrees = self.base_axes.degrees_per_unit();
        let longitude = (location.longitude - self.prime_meridian) / degrees;
        let mut point = self
            .base_axes
            .reorder([longitude, location.latitude / degrees]);
        if let Some(pipeline) = &self.to_base {
            point = pipeline.inverse(point).ok()?;
        }
        if !self.is_in_range(point) {
            return None;
        }
        Some(self.reorder(point))
    }

    fn is_in_range(&self, point: [f64; 2]) -> bool {
        let limit = match self.to_base {
            Some(_) => COORDINATE_METRES_MAX,
            None => EQUATOR_METRES * 1.5,
        };
        point
            .iter()
            .all(|value| value.abs() * self.axes.metres_per_unit <= limit)
    }

    pub fn trusts(&self, point: [f64; 2]) -> bool {
        self.trusted.is_some_and(|bounds| bounds.contains(point))
    }

    /// Whether the coordinates are those of a place on the globe.
    pub fn has_point(&self, point: [f64; 2]) -> bool {
        self.trusts(point) || self.point_returns(point)
    }

    fn point_returns(&self, point: [f64; 2]) -> bool {
        let Some(mut back) = self
            .locate(point)
            .and_then(|location| self.project(location))
        else {
            return false;
        };
        let metres_across = (back[0] - point[0]).abs() * self.axes.metres_per_unit;
        if metres_across > ROUND_TRIP_METRES_MAX
            && metres_across < EQUATOR_METRES * 1.01
            && self.is_cylindrical()
        {
            back[0] = point[0];
        }
        self.metres_between(point, back) <= ROUND_TRIP_METRES_MAX
    }

    fn is_cylindrical(&self) -> bool {
        let is_step =
            |pipeline: &Pipeline| pipeline.steps().any(|step| CYLINDRICAL.contains(&step));
        self.to_base.as_ref().is_some_and(is_step)
    }

    /// Whether the place has coordinates in this system.
    pub fn has_location(&self, location: Location) -> bool {
        let Some(back) = self.project(location).and_then(|point| self.locate(point)) else {
            return false;
        };
        location.metres_to(back) <= ROUND_TRIP_METRES_MAX
    }
}

impl Axes {
    fn of(crs: &Object) -> Option<Self> {
        let first = crs.axis(0)?;
        let metres_per_unit = match crs.kind() {
            CrsKind::Geographic => first.unit * EARTH_RADIUS_METRES,
            CrsKind::Projected => first.unit,
            _ => return None,
        };
        if !(metres_per_unit.is_finite() && metres_per_unit > 0.0) {
            return None;
        }
        Some(Self {
            is_y_first: crs.in_gis_order()?.axis(0)? != first,
            metres_per_unit,
        })
    }

    fn degrees_per_unit(self) -> f64 {
        (self.metres_per_unit / EARTH_RADIUS_METRES).to_degrees()
    }

    fn reorder(self, point: [f64; 2]) -> [f64; 2] {
        if self.is_y_first {
            return [point[1], point[0]];
        }
        point
    }
}

fn samples_of(bounds: Bounds) -> impl Iterator<Item = [f64; 2]> {
    let Bounds { min, max } = bounds;
    lattice()
        .map(move |shares| [0, 1].map(|axis| min[axis] + shares[axis] * (max[axis] - min[axis])))
}
