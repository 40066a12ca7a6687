//! Converts between one reference system's coordinates and locations on the globe, and finds out
//! whether coordinates are valid.
//!
//! Far from where it is meant to be used, a projection's formulas often give numbers that mean
//! nothing, and no error. Such a point is recognised by a round trip to the globe and back. That is
//! slow, so it is left out for points in a box that was sampled beforehand: the trusted box.
//!
//! Points have x first here, unless a comment says otherwise.

use super::area::{Area, EARTH_RADIUS_METRES, Location, unit_square_samples};
use super::bounds::Bounds;
use super::proj::{CrsKind, OperationSearch, Pipeline, ProjObject};

const EQUATOR_METRES: f64 = std::f64::consts::TAU * EARTH_RADIUS_METRES;
/// How far a round trip may miss its start, since some inverse formulas are approximations.
const ROUND_TRIP_METRES_MAX: f64 = 10.0;
/// It is above every false easting, and below what stands for infinity, as at a pole in Mercator.
const COORDINATE_METRES_MAX: f64 = 1e8;
/// The projections whose maps repeat to the east and west. Web maps use that for shapes that cross
/// longitude 180.
const CYLINDRICAL: [&str; 6] = ["webmerc", "merc", "eqc", "cea", "mill", "gall"];

/// A geographic system counts as a projection too, with no formulas.
#[derive(Clone)]
pub(super) struct Projection {
    axes: AxisConvention,
    /// It converts to the geographic system that this one is based on, if this is not geographic.
    to_base: Option<Pipeline>,
    base_axes: AxisConvention,
    /// In degrees east of Greenwich.
    prime_meridian: f64,
    trusted_box: Option<Bounds>,
}

/// The order and the unit of a system's axes.
#[derive(Clone, Copy)]
struct AxisConvention {
    is_y_first: bool,
    /// Angles are measured along the equator.
    metres_per_unit: f64,
}

impl Projection {
    /// `crs` must have two dimensions. Returns `None` if PROJ cannot run its projection.
    pub fn new(crs: &ProjObject) -> Option<Self> {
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
            let conversions = crs.operations_to(&base, OperationSearch::InstalledGrids);
            to_base = Some(Pipeline::new(conversions.first()?)?);
        }
        let mut projection = Self {
            axes: AxisConvention::of(&crs)?,
            to_base,
            base_axes: AxisConvention::of(&base)?,
            prime_meridian: base.prime_meridian()?,
            trusted_box: None,
        };
        if let Some(pipeline) = &projection.to_base
            && !pipeline.can_run()
        {
            return None;
        }
        if !is_derived {
            projection.trusted_box = projection.find_trusted_box(&Area::WORLD);
        } else if let Some((area, _)) = crs.area_of_use() {
            projection.trusted_box = projection.find_trusted_box(&area);
        }
        Some(projection)
    }

    /// The box around an area, if all of it makes the round trip.
    fn find_trusted_box(&self, area: &Area) -> Option<Bounds> {
        let mut points = Vec::new();
        for location in area.samples() {
            points.push(self.project(location)?);
        }
        let bounds = Bounds::around(points.into_iter());
        if !samples_of(bounds).all(|point| self.survives_round_trip(point)) {
            return None;
        }
        Some(bounds)
    }

    /// Turns x and y into the order of the system's definition, in which PROJ takes them, or back.
    pub fn reorder(&self, point: [f64; 2]) -> [f64; 2] {
        self.axes.reorder(point)
    }

    /// The distance on the map between two points that are close.
    pub fn metres_between(&self, a: [f64; 2], b: [f64; 2]) -> f64 {
        (a[0] - b[0]).hypot(a[1] - b[1]) * self.axes.metres_per_unit
    }

    /// The distance on the globe, which is also right across longitude 180. The points have the
    /// axis order of the system's definition.
    pub fn ground_metres(&self, a: [f64; 2], b: [f64; 2]) -> f64 {
        match (self.locate(self.reorder(a)), self.locate(self.reorder(b))) {
            (Some(a), Some(b)) => a.metres_to(b),
            _ => f64::INFINITY,
        }
    }

    /// The inverse of `project`.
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

    pub fn is_trusted(&self, point: [f64; 2]) -> bool {
        self.trusted_box
            .is_some_and(|bounds| bounds.contains(point))
    }

    /// Whether the coordinates are those of a location on the globe.
    pub fn is_valid_point(&self, point: [f64; 2]) -> bool {
        self.is_trusted(point) || self.survives_round_trip(point)
    }

    fn survives_round_trip(&self, point: [f64; 2]) -> bool {
        let Some(location) = self.locate(point) else {
            return false;
        };
        let Some(mut back) = self.project(location) else {
            return false;
        };
        // A point on the next copy of a repeating map comes back on the first copy.
        let metres_across = (back[0] - point[0]).abs() * self.axes.metres_per_unit;
        let is_on_next_copy = metres_across > ROUND_TRIP_METRES_MAX
            && metres_across < EQUATOR_METRES * 1.01
            && self.is_cylindrical();
        if is_on_next_copy {
            back[0] = point[0];
        }
        self.metres_between(point, back) <= ROUND_TRIP_METRES_MAX
    }

    fn is_cylindrical(&self) -> bool {
        let Some(pipeline) = &self.to_base else {
            return false;
        };
        pipeline.steps().any(|step| CYLINDRICAL.contains(&step))
    }

    /// Whether the location has coordinates in this system.
    pub fn can_project(&self, location: Location) -> bool {
        let Some(back) = self.project(location).and_then(|point| self.locate(point)) else {
            return false;
        };
        location.metres_to(back) <= ROUND_TRIP_METRES_MAX
    }
}

impl AxisConvention {
    fn of(crs: &ProjObject) -> Option<Self> {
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
    unit_square_samples().map(move |[across, up]| {
        let x = min[0] + across * (max[0] - min[0]);
        let y = min[1] + up * (max[1] - min[1]);
        [x, y]
    })
}
