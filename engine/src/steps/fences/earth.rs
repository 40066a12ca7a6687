//! Puts the points of a spatial reference on the WGS 84 ellipsoid, in metres from the Earth's centre.
//!
//! Distances are measured there, as straight lines. So no projection distorts them, and neither the poles nor longitude
//! 180 are special.

use std::f64::consts::{FRAC_PI_2, PI};

use geosluice_parse::geometry::{Globe, Reference};

use super::plane::{Bounds, Point};
use super::space::{Cuboid, Vector, length};

const EQUATORIAL_RADIUS: f64 = 6_378_137.0;
const MEAN_RADIUS: f64 = 6_371_008.8;
const ECCENTRICITY_SQUARED: f64 = 0.006_694_379_990_141_317;

pub struct Earth {
    reference: Reference,
    /// Degrees of any datum count as WGS 84's, since a datum shift moves a fence and an event alike.
    globe: Option<Globe>,
}

impl Earth {
    pub fn new(reference: Reference) -> Self {
        Self {
            reference,
            globe: (!reference.is_in_degrees()).then(Globe::default),
        }
    }

    pub fn is_in_degrees(&self) -> bool {
        self.globe.is_none()
    }

    /// The longitude and latitude of a point, unless it is off the map.
    #[inline]
    pub fn degrees(&mut self, [x, y]: Point) -> Option<Point> {
        match &mut self.globe {
            None => Some([x, y]),
            Some(globe) => globe.place([x, y, f64::NAN], self.reference).ok(),
        }
    }

    pub fn place(&mut self, point: Point) -> Option<Vector> {
        self.degrees(point).map(in_space)
    }
}

pub fn in_space([longitude, latitude]: Point) -> Vector {
    let (sin_longitude, cos_longitude) = longitude.to_radians().sin_cos();
    let (sin_latitude, cos_latitude) = latitude.to_radians().sin_cos();
    let normal =
        EQUATORIAL_RADIUS / (1.0 - ECCENTRICITY_SQUARED * sin_latitude * sin_latitude).sqrt();
    [
        normal * cos_latitude * cos_longitude,
        normal * cos_latitude * sin_longitude,
        normal * (1.0 - ECCENTRICITY_SQUARED) * sin_latitude,
    ]
}

/// The length of the straight line between two places that are so far apart on the ground.
pub fn chord(metres: f64) -> f64 {
    // Up to here the two differ by about a millionth.
    if metres < 30_000.0 {
        return metres;
    }
    if metres >= PI * MEAN_RADIUS {
        return 2.0 * EQUATORIAL_RADIUS;
    }
    2.0 * MEAN_RADIUS * (metres / (2.0 * MEAN_RADIUS)).sin()
}

/// One or two boxes in degrees, which hold every place that is at most `reach` from a cuboid.
pub fn boxes_around(cuboid: &Cuboid, reach: f64) -> Vec<Bounds> {
    let centre = cuboid.centre();
    // The extra covers rounding, and the tolerance of distances.
    let radius = (cuboid.diagonal() / 2.0 + reach) * 1.01 + 0.001;
    let sine = radius / length(centre);
    let angle = if sine < 1.0 { sine.asin() } else { PI };
    let elevation = centre[2].atan2(centre[0].hypot(centre[1]));
    let south = latitude_at(elevation - angle);
    let north = latitude_at(elevation + angle);
    let between = |west: f64, east: f64| Bounds {
        min: [west.max(-180.0), south],
        max: [east.min(180.0), north],
    };
    if elevation.abs() + angle >= FRAC_PI_2 {
        return vec![between(-180.0, 180.0)];
    }
    let longitude = centre[1].atan2(centre[0]).to_degrees();
    let half_width = (sine / elevation.cos()).min(1.0).asin().to_degrees();
    let mut boxes = vec![between(longitude - half_width, longitude + half_width)];
    if longitude.abs() + half_width >= 180.0 {
        let beyond = longitude - 360.0_f64.copysign(longitude);
        boxes.push(between(beyond - half_width, beyond + half_width));
    }
    boxes
}

/// The latitude of the places that are seen at this angle above the equator, from the Earth's centre.
fn latitude_at(elevation: f64) -> f64 {
    if elevation.abs() >= FRAC_PI_2 {
        return 90.0_f64.copysign(elevation);
    }
    let slope = elevation.tan() / (1.0 - ECCENTRICITY_SQUARED);
    slope.atan().to_degrees()
}
