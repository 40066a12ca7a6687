//! The part of the globe for which a reference system or a datum shift is meant.

pub(super) const EARTH_RADIUS_METRES: f64 = 6_378_137.0;

/// Where on the globe a point lies, in degrees from Greenwich and the equator. Its datum is left open.
#[derive(Debug, Clone, Copy)]
pub(super) struct Location {
    pub longitude: f64,
    pub latitude: f64,
}

/// In degrees. One that crosses 180 has its east edge below its west edge.
#[derive(Debug, Clone, Copy)]
pub(super) struct Area {
    pub west: f64,
    pub south: f64,
    pub east: f64,
    pub north: f64,
}

impl Location {
    /// It is exact enough for short distances.
    pub fn metres_to(self, other: Self) -> f64 {
        let across = (self.longitude - other.longitude + 180.0).rem_euclid(360.0) - 180.0;
        let degrees =
            (across * self.latitude.to_radians().cos()).hypot(self.latitude - other.latitude);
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

    /// In proportion to its surface.
    pub fn size(&self) -> f64 {
        self.width() * (self.north.to_radians().sin() - self.south.to_radians().sin())
    }

    pub fn centre(&self) -> Location {
        self.at(0.5, 0.5)
    }

    /// Places all over it, its edges included.
    pub fn samples(&self) -> impl Iterator<Item = Location> {
        lattice().map(|[across, up]| self.at(across, up))
    }

    fn at(&self, across: f64, up: f64) -> Location {
        Location {
            longitude: self.west + across * self.width(),
            latitude: self.south + up * (self.north - self.south),
        }
    }

    pub fn contains(&self, location: Location) -> bool {
        (self.south..=self.north).contains(&location.latitude)
            && self.east_of_west_edge(location) <= self.width()
    }

    /// How far outside a place lies, in degrees of longitude or of latitude, whichever is more.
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
pub(super) fn lattice() -> impl Iterator<Item = [f64; 2]> {
    const STEPS: u8 = 6;
    let shares = || (0..=STEPS).map(|step| f64::from(step) / f64::from(STEPS));
    shares().flat_map(move |across| shares().map(move |up| [across, up]))
}
