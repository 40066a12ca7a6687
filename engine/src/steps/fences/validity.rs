//! Checks a polygon by OGC's rules, as GEOS does, in one sweep over its vertices from left to right.
//!
//! The sweep keeps the edges that it is passing, from bottom to top. Four things must hold:
//!
//! - No two edges cross or overlap. The first two that do are neighbours before the sweep gets there.
//! - From the bottom up, edges lead into the polygon and out of it by turns. This finds a hole that is outside the
//!   outer ring or in another hole, and rings that cross at a vertex.
//! - No ring touches itself.
//! - Rings that touch form no loop, which would cut the interior in two.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;

use super::plane::{Point, segments_cross, side};

#[derive(Debug, PartialEq)]
pub struct Invalid {
    fault: &'static str,
    near: Point,
}

const NO_AREA: &str = "has a ring with no area";
const CROSSING: &str = "has edges that cross";
const OVERLAP: &str = "has edges that overlap";
const SELF_TOUCH: &str = "has a ring that touches itself";
const MISPLACED: &str = "has a hole outside its shell or inside another hole, or edges that cross,";
const DISCONNECTED: &str = "has holes that cut it in two";

impl fmt::Display for Invalid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [x, y] = self.near;
        write!(formatter, "{} near {x:?}, {y:?}", self.fault)
    }
}

/// The first ring is the outer one. Each is closed, and has no point twice in a row.
pub fn check(rings: &[Vec<Point>]) -> Result<(), Invalid> {
    let mut sweep = Sweep::new(rings)?;
    let mut vertices = Vec::new();
    for (ring, points) in rings.iter().enumerate() {
        let open = points[..points.len() - 1].iter().enumerate();
        vertices.extend(open.map(|(index, &point)| Vertex { point, ring, index }));
    }
    vertices.sort_by(|a, b| sweep_order(a.point, b.point));
    for together in vertices.chunk_by(|a, b| a.point == b.point) {
        let near = together[0].point;
        let passed = sweep.pass(together);
        passed.map_err(|fault| Invalid { fault, near })?;
    }
    Ok(())
}

/// By x and then by y, so that an upright edge has a left end too.
fn sweep_order(a: Point, b: Point) -> Ordering {
    a.partial_cmp(&b).expect("coordinates are finite")
}

struct Vertex {
    point: Point,
    ring: usize,
    index: usize,
}

/// The points before and after the one at `index`.
fn neighbours(ring: &[Point], index: usize) -> [Point; 2] {
    let previous = index.checked_sub(1).unwrap_or(ring.len() - 2);
    [ring[previous], ring[index + 1]]
}

/// A ring turns its own way at its leftmost vertex.
fn is_counterclockwise(ring: &[Point]) -> Result<bool, Invalid> {
    let refuse = |fault, near| Err(Invalid { fault, near });
    if ring.len() < 4
        || ring
            .iter()
            .all(|&point| side(ring[0], ring[1], point) == 0.0)
    {
        return refuse(NO_AREA, ring[0]);
    }
    let leftmost = (0..ring.len() - 1).min_by(|&a, &b| sweep_order(ring[a], ring[b]));
    let leftmost = leftmost.expect("the ring has points");
    let [previous, next] = neighbours(ring, leftmost);
    let turn = side(previous, ring[leftmost], next);
    if turn == 0.0 {
        return refuse(OVERLAP, ring[leftmost]);
    }
    Ok(turn > 0.0)
}

#[derive(Clone, Copy)]
struct Edge {
    left: Point,
    right: Point,
    ring: usize,
    has_interior_above: bool,
}

impl Edge {
    /// It equals each edge of the sweep that has this point.
    fn probe(point: Point) -> Self {
        Self {
            left: point,
            right: point,
            ring: 0,
            has_interior_above: false,
        }
    }

    /// `later` does not start left of this edge.
    fn compare_to_later(&self, later: &Self) -> Ordering {
        let mut height = 0.0;
        if later.left != self.left && later.left != self.right {
            height = side(self.left, self.right, later.left);
        }
        if height == 0.0 && later.right != later.left {
            height = side(self.left, self.right, later.right);
        }
        0.0.partial_cmp(&height).unwrap_or(Ordering::Equal)
    }

    fn crosses(&self, other: &Self) -> bool {
        segments_cross([self.left, self.right], [other.left, other.right])
    }
}

/// From bottom to top. Edges that overlap are equal.
impl Ord for Edge {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.left <= other.left {
            self.compare_to_later(other)
        } else {
            other.compare_to_later(self).reverse()
        }
    }
}

impl PartialOrd for Edge {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Edge {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other) == Ordering::Equal
    }
}

impl Eq for Edge {}

struct Sweep<'a> {
    rings: &'a [Vec<Point>],
    /// For each ring, whether the polygon is on its left.
    has_interior_left: Vec<bool>,
    /// A union-find forest of the rings that touch.
    parents: Vec<usize>,
    active: BTreeSet<Edge>,
    /// The edges that lead on from the current point, and the rings that have that point.
    leaving: Vec<Edge>,
    meeting: Vec<usize>,
}

impl<'a> Sweep<'a> {
    fn new(rings: &'a [Vec<Point>]) -> Result<Self, Invalid> {
        let mut has_interior_left = Vec::new();
        for (index, ring) in rings.iter().enumerate() {
            has_interior_left.push(is_counterclockwise(ring)? == (index == 0));
        }
        Ok(Self {
            rings,
            has_interior_left,
            parents: (0..rings.len()).collect(),
            active: BTreeSet::new(),
            leaving: Vec::new(),
            meeting: Vec::new(),
        })
    }

    /// Moves past all the vertices at one point.
    fn pass(&mut self, vertices: &[Vertex]) -> Result<(), &'static str> {
        let point = vertices[0].point;
        self.leaving.clear();
        self.meeting.clear();
        self.remove_edges_at(point);
        for vertex in vertices {
            self.note_vertex(vertex);
        }
        self.check_neighbours(point)?;
        self.join_rings()?;
        self.active.extend(&self.leaving);
        Ok(())
    }

    /// An edge that passes through the point starts anew there, as if its ring had a vertex.
    fn remove_edges_at(&mut self, point: Point) {
        while let Some(mut edge) = self.active.take(&Edge::probe(point)) {
            if edge.right != point {
                edge.left = point;
                self.leaving.push(edge);
                self.meeting.push(edge.ring);
            }
        }
    }

    fn note_vertex(&mut self, vertex: &Vertex) {
        self.meeting.push(vertex.ring);
        let [previous, next] = neighbours(&self.rings[vertex.ring], vertex.index);
        for (right, runs_right) in [(previous, false), (next, true)] {
            if right > vertex.point {
                self.leaving.push(Edge {
                    left: vertex.point,
                    right,
                    ring: vertex.ring,
                    has_interior_above: runs_right == self.has_interior_left[vertex.ring],
                });
            }
        }
    }

    /// Checks each pair of edges that become neighbours at the point.
    fn check_neighbours(&mut self, point: Point) -> Result<(), &'static str> {
        self.leaving.sort_unstable();
        let probe = Edge::probe(point);
        let mut below = self.active.range(..probe).next_back();
        let above = self.active.range(probe..).next();
        if self.leaving.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(OVERLAP);
        }
        for edge in self.leaving.iter().chain(above) {
            if below.is_some_and(|below| below.crosses(edge)) {
                return Err(CROSSING);
            }
            if edge.has_interior_above == below.is_some_and(|below| below.has_interior_above) {
                let has_holes = self.rings.len() > 1;
                return Err(if has_holes { MISPLACED } else { CROSSING });
            }
            below = Some(edge);
        }
        Ok(())
    }

    fn join_rings(&mut self) -> Result<(), &'static str> {
        self.meeting.sort_unstable();
        for pair in self.meeting.windows(2) {
            if pair[0] == pair[1] {
                return Err(SELF_TOUCH);
            }
            let first = root(&mut self.parents, pair[0]);
            let second = root(&mut self.parents, pair[1]);
            if first == second {
                return Err(DISCONNECTED);
            }
            self.parents[second] = first;
        }
        Ok(())
    }
}

fn root(parents: &mut [usize], mut ring: usize) -> usize {
    while parents[ring] != ring {
        parents[ring] = parents[parents[ring]];
        ring = parents[ring];
    }
    ring
}
