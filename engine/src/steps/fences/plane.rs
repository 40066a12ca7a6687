//! Exact tests on points, segments and boxes in the plane of one spatial reference.

use robust::{Coord, orient2d};

pub type Point = [f64; 2];
pub type Segment = [Point; 2];

/// Positive if `point` is left of the line from `from` to `to`, and zero if it is on that line. The sign is exact.
#[inline]
pub fn side(from: Point, to: Point, point: Point) -> f64 {
    let coord = |[x, y]: Point| Coord { x, y };
    orient2d(coord(from), coord(to), coord(point))
}

#[inline]
fn have_one_sign(first: f64, second: f64) -> bool {
    ((first > 0.0) & (second > 0.0)) | ((first < 0.0) & (second < 0.0))
}

/// Whether both ends of `segment` lie on one side of the endless `line`, and neither on it.
#[inline]
pub fn is_beside([from, to]: Segment, segment: Segment) -> bool {
    have_one_sign(side(from, to, segment[0]), side(from, to, segment[1]))
}

#[inline]
pub fn is_on(segment: Segment, point: Point) -> bool {
    Bounds::of_segment(segment).contains(point) && side(segment[0], segment[1], point) == 0.0
}

/// Whether they have any point in common.
#[inline]
pub fn segments_touch(first: Segment, second: Segment) -> bool {
    Bounds::of_segment(first).overlaps(&Bounds::of_segment(second))
        && !is_beside(first, second)
        && !is_beside(second, first)
}

/// Whether each passes from one side of the other to its other side.
pub fn segments_cross(first: Segment, second: Segment) -> bool {
    let straddles = |[from, to]: Segment, [start, end]: Segment| {
        have_one_sign(side(from, to, start), -side(from, to, end))
    };
    straddles(first, second) && straddles(second, first)
}

/// Whether a walk along `path` crosses `edge`.
///
/// The path counts as moved right by an infinitely small step, and up by a far smaller one. It then meets no vertex and
/// ends on no edge, so the crossings of a ring are odd just if one end of the path is inside it.
#[inline]
pub fn path_crosses(path: Segment, edge: Segment) -> bool {
    let is_left_of_edge = |point| is_left(edge, point, 1.0);
    let is_left_of_path = |point| is_left(path, point, -1.0);
    is_left_of_edge(path[0]) != is_left_of_edge(path[1])
        && is_left_of_path(edge[0]) != is_left_of_path(edge[1])
}

/// A point on the line counts as moved right and up, or the other way if `nudge` is negative.
#[inline]
fn is_left([from, to]: Segment, point: Point, nudge: f64) -> bool {
    let side = side(from, to, point);
    if side != 0.0 {
        side > 0.0
    } else if from[1] != to[1] {
        (from[1] - to[1]) * nudge > 0.0
    } else {
        (to[0] - from[0]) * nudge > 0.0
    }
}

/// A box that includes its sides.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub min: Point,
    pub max: Point,
}

impl Bounds {
    #[inline]
    pub fn of_segment([from, to]: Segment) -> Self {
        // Unlike `f64::min`, a comparison is a single instruction.
        let lower = |a: f64, b: f64| if a < b { a } else { b };
        let higher = |a: f64, b: f64| if a > b { a } else { b };
        Self {
            min: [lower(from[0], to[0]), lower(from[1], to[1])],
            max: [higher(from[0], to[0]), higher(from[1], to[1])],
        }
    }

    /// With no points, it contains and overlaps nothing.
    pub fn of_points<'a>(points: impl IntoIterator<Item = &'a Point>) -> Self {
        let mut min = [f64::INFINITY; 2];
        let mut max = [f64::NEG_INFINITY; 2];
        for &[x, y] in points {
            min = [min[0].min(x), min[1].min(y)];
            max = [max[0].max(x), max[1].max(y)];
        }
        Self { min, max }
    }

    #[inline]
    pub fn contains(&self, [x, y]: Point) -> bool {
        (self.min[0] <= x) & (x <= self.max[0]) & (self.min[1] <= y) & (y <= self.max[1])
    }

    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        (self.min[0] <= other.max[0])
            & (other.min[0] <= self.max[0])
            & (self.min[1] <= other.max[1])
            & (other.min[1] <= self.max[1])
    }

    /// Whether the endless line through a segment meets the box.
    #[inline]
    pub fn meets_line(&self, line: Segment) -> bool {
        let [from, to] = line;
        let is_rising = (to[0] > from[0]) == (to[1] > from[1]);
        let diagonal_across = if is_rising {
            [[self.min[0], self.max[1]], [self.max[0], self.min[1]]]
        } else {
            [self.min, self.max]
        };
        !is_beside(line, diagonal_across)
    }

    pub fn longer_side(&self) -> f64 {
        (self.max[0] - self.min[0]).max(self.max[1] - self.min[1])
    }

    pub fn to_ring(self) -> Vec<Point> {
        let Self { min, max } = self;
        vec![min, [max[0], min[1]], max, [min[0], max[1]], min]
    }
}

/// The segments between successive points.
pub fn edges(points: &[Point]) -> impl Iterator<Item = Segment> {
    points.windows(2).map(|pair| [pair[0], pair[1]])
}
