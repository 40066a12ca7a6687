//! Measures areas of use: the parts of the globe for which reference systems and datum shifts are
//! meant. The earth is taken for a sphere here, which is exact enough to choose between them.

pub(super) const EARTH_RADIUS_METRES: f64 = 6_378_137.0;

/// Where on the globe a point lies, in degrees from Greenwich and the equator, in any datum.
#[derive(Debug, Clone, Copy)]
pub(super) struct Location {
    pub longitude: f64,
    pub latitude: f64,
}

/// A box in degrees. If it crosses longitude 180, `east` is less than `west`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Area {
    pub west: f64,
    pub south: f64,
    pub east: f64,
    pub north: f64,
}

impl Location {
    /// The distance on a flat map, which is only right for locations that are close.
    pub fn metres_to(self, other: Self) -> f64 {
        let longitudes = (self.longitude - other.longitude + 180.0).rem_euclid(360.0) - 180.0;
        let eastward = longitudes * self.latitude.to_radians().cos();
        let degrees = eastward.hypot(self.latitude - other.latitude);
        degrees.to_radians() * EARTH_RADIUS_METRES
    }
}

impl Area {
    pub const WORLD: Self = Self {
        west: -180.0,
        south: -90.0,
        east: 180.0,
        north: 90.0,
    };

    fn width(&self) -> f64 {
        if self.east < self.west {
            return self.east - self.west + 360.0;
        }
        self.east - self.west
    }

    /// A number in proportion to its surface, for comparing areas.
    pub fn size(&self) -> f64 {
        self.width() * (self.north.to_radians().sin() - self.south.to_radians().sin())
    }

    pub fn centre(&self) -> Location {
        self.interpolate(0.5, 0.5)
    }

    /// Locations spread evenly over it, its edges included.
    pub fn samples(&self) -> impl Iterator<Item = Location> {
        unit_square_samples().map(|[across, up]| self.interpolate(across, up))
    }

    /// `across` runs from 0 in the west to 1 in the east, and `up` from the south to the north.
    fn interpolate(&self, across: f64, up: f64) -> Location {
        Location {
            longitude: self.west + across * self.width(),
            latitude: self.south + up * (self.north - self.south),
        }
    }

    pub fn contains(&self, location: Location) -> bool {
        (self.south..=self.north).contains(&location.latitude)
            && self.east_of_west_edge(location) <= self.width()
    }

    /// How far outside it a location lies, in degrees of longitude or of latitude, whichever is
    /// more.
    pub fn distance(&self, location: Location) -> f64 {
        let east = self.east_of_west_edge(location);
        let across = (east - self.width()).min(360.0 - east);
        let up = (self.south - location.latitude).max(location.latitude - self.north);
        across.max(up).max(0.0)
    }

    fn east_of_west_edge(&self, location: Location) -> f64 {
        (location.longitude - self.west).rem_euclid(360.0)
    }
}

/// Evenly spaced points of the unit square.
pub(super) fn unit_square_samples() -> impl Iterator<Item = [f64; 2]> {
    const STEPS: u8 = 6;
    let shares = || (0..=STEPS).map(|step| f64::from(step) / f64::from(STEPS));
    shares().flat_map(move |across| shares().map(move |up| [across, up]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_area_may_cross_longitude_180() {
        let area = Area {
            west: 170.0,
            south: -20.0,
            east: -170.0,
            north: -10.0,
        };
        let at_longitude = |longitude| Location {
            longitude,
            latitude: -15.0,
        };
        assert!(area.contains(at_longitude(-175.0)));
        assert!(!area.contains(at_longitude(0.0)));
        assert_eq!(area.distance(at_longitude(165.0)), 5.0);
        assert_eq!(area.distance(at_longitude(-167.0)), 3.0);
    }
}
