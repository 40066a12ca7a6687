//! The single points, lines and polygons that fences and events consist of.

use std::sync::Arc;

use geosluice_parse::geometry::{GeometryType, Position, Shape};

use super::plane::{Point, Segment, edges};
use super::validity;

/// A quarter of the way round the Earth. Beyond it, a chord says too little about a distance.
pub const RADIUS_MAX: f64 = 1e7;
/// Far beyond any map. It keeps the index's arithmetic exact.
const COORDINATE_MAX: f64 = 1e12;
/// Files round the edge of the map by up to this many degrees.
const MAP_EDGE_TOLERANCE: f64 = 1e-7;

#[derive(Debug, Clone, PartialEq, PartialOrd)]
pub struct Part {
    pub is_polygon: bool,
    /// In metres. It is zero for a polygon that is not widened, and for the parts of an event.
    pub radius: f64,
    /// A polygon's rings, with the outer one first, or else one line or one point. None is empty.
    pub paths: Vec<Vec<Point>>,
}

pub(super) struct Fence {
    pub id: Arc<String>,
    /// They are sorted, so that the order of the features leaves no trace.
    pub parts: Vec<Part>,
}

/// `fault` is a sentence that lacks its subject.
pub(super) fn blame(id: &str, fault: &str) -> String {
    format!("the fence `{id:.200}` {fault}")
}

impl Part {
    pub fn point(point: Point) -> Self {
        Self {
            is_polygon: false,
            radius: 0.0,
            paths: vec![vec![point]],
        }
    }

    pub fn all_of(shape: &Shape, radius: f64) -> Vec<Self> {
        let paths = match shape.kind {
            GeometryType::Point | GeometryType::LineString => std::slice::from_ref(shape),
            GeometryType::Polygon => &shape.parts,
            _ => {
                let parts = shape.parts.iter();
                return parts.flat_map(|part| Self::all_of(part, radius)).collect();
            }
        };
        if paths.is_empty() || paths.iter().any(|path| path.positions.is_empty()) {
            return Vec::new();
        }
        vec![Self {
            is_polygon: shape.kind == GeometryType::Polygon,
            radius,
            paths: paths.iter().map(|path| flatten(&path.positions)).collect(),
        }]
    }

    pub fn first_point(&self) -> Point {
        self.paths[0][0]
    }

    pub fn points(&self) -> impl Iterator<Item = &Point> {
        self.paths.iter().flatten()
    }

    /// A point has one, of no length.
    pub fn segments(&self) -> impl Iterator<Item = Segment> {
        self.paths.iter().flat_map(|path| {
            let alone = (path.len() == 1).then_some([path[0]; 2]);
            edges(path).chain(alone)
        })
    }

    /// Whether it can be part of a fence. The error is a sentence that lacks its subject.
    pub fn check(&self, is_in_degrees: bool) -> Result<(), String> {
        self.check_numbers(is_in_degrees)?;
        if is_in_degrees && let Some([from, to]) = self.segments().find(is_ambiguous) {
            return Err(format!(
                "has an edge from longitude {:?} to {:?}, which may go either way round the \
                 globe; if it crosses longitude 180, split it there or write it as 179 to 181; \
                 if not, add a vertex halfway along it",
                from[0], to[0]
            ));
        }
        if self.is_polygon {
            validity::check(&self.paths).map_err(|invalid| {
                format!(
                    "is an invalid polygon: it {invalid}; fix it with PostGIS's ST_MakeValid or \
                     `ogr2ogr -makevalid`"
                )
            })?;
        } else if self.radius == 0.0 {
            return Err("is a point or a line, and has no radius; \
                 set `radius` to a number of metres, or to the name of a property that has one"
                .into());
        }
        Ok(())
    }

    /// What the indexes rely on.
    pub fn check_numbers(&self, is_in_degrees: bool) -> Result<(), String> {
        if !(0.0..=RADIUS_MAX).contains(&self.radius) {
            return Err(format!(
                "has the radius {:?}, which is outside the range of 0 to {RADIUS_MAX} metres",
                self.radius
            ));
        }
        let is_on_map = |&[x, y]: &Point| {
            if is_in_degrees {
                (-180.0..=360.0).contains(&x) && y.abs() <= 90.0
            } else {
                x.abs() <= COORDINATE_MAX && y.abs() <= COORDINATE_MAX
            }
        };
        match self.points().find(|point| !is_on_map(point)) {
            Some([x, y]) => Err(format!(
                "has the vertex {x:?}, {y:?}, whose coordinates are out of range"
            )),
            None => Ok(()),
        }
    }
}

/// Leaves out heights and repeated points.
fn flatten(positions: &[Position]) -> Vec<Point> {
    // Adding zero turns -0 into 0, so that equal shapes have equal bytes.
    let points = positions.iter().map(|[x, y, _]| [x + 0.0, y + 0.0]);
    let mut points: Vec<_> = points.collect();
    points.dedup();
    points
}

fn is_ambiguous([from, to]: &Segment) -> bool {
    let is_at_map_edge = |longitude: f64| (longitude.abs() - 180.0).abs() <= MAP_EDGE_TOLERANCE;
    (to[0] - from[0]).abs() > 180.0 && !(is_at_map_edge(from[0]) && is_at_map_edge(to[0]))
}
