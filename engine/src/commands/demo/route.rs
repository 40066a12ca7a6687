//! The demo's routes, and where a vessel is on its route at a given time.
//!
//! A route is a loop with a fixed timetable. Its vessels are spaced evenly along that timetable, so they never catch up
//! with each other, and a position depends only on the time, however long the demo runs.

use std::f64::consts::TAU;

use fastrand::Rng;
use serde::Deserialize;

/// In a degree of latitude.
const METRES_PER_DEGREE: f64 = 111_000.0;
/// The length of a degree of longitude in the Bay of Algeciras, relative to one of latitude.
const LONGITUDE_SCALE: f64 = 0.808;
const METRES_PER_MINUTE_AT_ONE_KNOT: f64 = 1852.0 / 60.0;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub kind: String,
    pub vessels: usize,
    /// Whether its vessels sometimes stop reporting.
    #[serde(default)]
    pub falls_silent: bool,
    waypoints: Vec<Waypoint>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Waypoint {
    at: Point,
    /// Each vessel passes at a point of its own, up to this many metres away.
    spread: f64,
    /// The minutes that a vessel stays here.
    #[serde(default)]
    wait: f64,
    /// What it reports while it stays.
    #[serde(default)]
    status: String,
    /// Its speed from here to the next waypoint.
    knots: f64,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Point {
    pub lon: f64,
    pub lat: f64,
}

impl Point {
    /// The metres to the east and to the north.
    fn metres_to(self, other: Self) -> (f64, f64) {
        let east = (other.lon - self.lon) * LONGITUDE_SCALE * METRES_PER_DEGREE;
        let north = (other.lat - self.lat) * METRES_PER_DEGREE;
        (east, north)
    }

    fn distance_to(self, other: Self) -> f64 {
        let (east, north) = self.metres_to(other);
        east.hypot(north)
    }

    fn heading_to(self, other: Self) -> f64 {
        let (east, north) = self.metres_to(other);
        east.atan2(north).to_degrees().rem_euclid(360.0)
    }

    fn random_within(self, metres: f64, rng: &mut Rng) -> Self {
        let degrees = rng.f64().sqrt() * metres / METRES_PER_DEGREE;
        let (east, north) = (rng.f64() * TAU).sin_cos();
        Self {
            lon: self.lon + east * degrees / LONGITUDE_SCALE,
            lat: self.lat + north * degrees,
        }
    }
}

impl Route {
    pub fn all() -> Vec<Self> {
        #[derive(Deserialize)]
        struct File {
            routes: Vec<Route>,
        }
        let file: File = toml::from_str(include_str!("routes.toml")).expect("the routes are valid");
        file.routes
    }

    /// The voyage of the route's vessel number `index`.
    pub fn voyage(&self, index: usize, rng: &mut Rng) -> Voyage {
        let mut points = Vec::new();
        for waypoint in &self.waypoints {
            points.push(waypoint.at.random_within(waypoint.spread, rng));
        }
        let mut legs = Vec::new();
        for (number, waypoint) in self.waypoints.iter().enumerate() {
            let next = (number + 1) % points.len();
            let metres = waypoint.at.distance_to(self.waypoints[next].at);
            legs.push(Leg {
                from: points[number],
                to: points[next],
                wait_minutes: waypoint.wait,
                wait_status: waypoint.status.clone(),
                sail_minutes: metres / (waypoint.knots * METRES_PER_MINUTE_AT_ONE_KNOT),
            });
        }
        let loop_minutes = legs.iter().map(Leg::minutes).sum();
        // The first vessel leaves its berth as the demo starts, which raises an alert within seconds.
        let departure = self.waypoints[0].wait;
        Voyage {
            legs,
            loop_minutes,
            head_start_minutes: departure + loop_minutes * index as f64 / self.vessels as f64,
        }
    }
}

/// One vessel's own way around a route.
pub struct Voyage {
    legs: Vec<Leg>,
    loop_minutes: f64,
    head_start_minutes: f64,
}

/// A stay at one waypoint, if there is one, and then the way to the next.
struct Leg {
    from: Point,
    to: Point,
    wait_minutes: f64,
    wait_status: String,
    sail_minutes: f64,
}

pub struct Fix<'a> {
    pub position: Point,
    pub knots: f64,
    /// Degrees clockwise from north.
    pub heading: f64,
    pub status: &'a str,
}

impl Voyage {
    pub fn fix_after(&self, minutes: f64) -> Fix<'_> {
        let mut minutes = (self.head_start_minutes + minutes) % self.loop_minutes;
        for leg in &self.legs {
            if minutes < leg.minutes() {
                return leg.fix_after(minutes);
            }
            minutes -= leg.minutes();
        }
        // Rounding has carried it past the end of the loop.
        self.legs[0].fix_after(0.0)
    }
}

impl Leg {
    fn minutes(&self) -> f64 {
        self.wait_minutes + self.sail_minutes
    }

    fn fix_after(&self, minutes: f64) -> Fix<'_> {
        let heading = self.from.heading_to(self.to);
        if minutes < self.wait_minutes {
            return Fix {
                position: self.from,
                knots: 0.0,
                heading,
                status: &self.wait_status,
            };
        }
        let share = (minutes - self.wait_minutes) / self.sail_minutes;
        let metres_per_minute = self.from.distance_to(self.to) / self.sail_minutes;
        Fix {
            position: Point {
                lon: self.from.lon + share * (self.to.lon - self.from.lon),
                lat: self.from.lat + share * (self.to.lat - self.from.lat),
            },
            knots: metres_per_minute / METRES_PER_MINUTE_AT_ONE_KNOT,
            heading,
            status: "under way",
        }
    }
}
