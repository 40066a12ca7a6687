//! Links loose edges into rings that do not touch themselves, as OGC's valid polygons need.
//!
//! As many edges must leave each place as arrive there, and each must have the polygon on its left.

use crate::geometry::bounds::Bounds;
use crate::geometry::point_tree::PointTree;
use crate::geometry::shape::signed_area;
use crate::geometry::{Kind, Position, Shape};

/// In degrees. It covers the rounding of an edge that was cut.
pub(super) const MARGIN: f64 = 1e-11;

/// From and to.
pub(super) type Edge = [Position; 2];

/// A position's x and y, to sort and compare by.
type Place = [u64; 2];

fn place(position: Position) -> Place {
    // Adding zero makes -0 and 0 the same.
    [0, 1].map(|axis| (position[axis] + 0.0).to_bits())
}

pub(super) fn rings(edges: Vec<Edge>) -> Vec<Shape> {
    let edges = without_opposites(edges);
    let links = link(&edges);
    let mut rings = Vec::new();
    let mut is_used = vec![false; edges.len()];
    // The edges walked so far, and for each node where among them it was left.
    let mut walk: Vec<usize> = Vec::new();
    let mut left_at = vec![None; edges.len()];
    for first in 0..edges.len() {
        let mut edge = first;
        while !is_used[edge] {
            is_used[edge] = true;
            left_at[links[edge].start_node] = Some(walk.len());
            walk.push(edge);
            edge = links[edge].next;
            // A walk that comes to a node again has gone round a ring, which may be a hole that touches there.
            if let Some(start) = left_at[links[edge].start_node] {
                let mut positions = Vec::new();
                for walked in walk.drain(start..) {
                    left_at[links[walked].start_node] = None;
                    positions.push(edges[walked][0]);
                }
                positions.push(positions[0]);
                rings.push(Shape::of_positions(Kind::LineString, positions));
            }
        }
    }
    rings.retain(|ring| signed_area(&ring.positions) != 0.0);
    rings
}

/// Splits each edge where a vertex touches it, as a hole's may, so that rings meet only in vertices.
///
/// Cutting can turn such a hole into a gap between two pieces, which linking sees only at a vertex.
pub(super) fn split_at_touches(edges: &[Edge]) -> Vec<Edge> {
    let tree = PointTree::new(edges.iter().map(|[from, _]| [from[0], from[1]]));
    // Long slanted edges among many vertices would take quadratic time. Past this, touches stay as they are.
    let mut budget = 1_000_000 + 16 * edges.len();
    let mut split = Vec::with_capacity(edges.len());
    for &[from, to] in edges {
        let mut near = Vec::new();
        if budget > 0 {
            near = tree.within(&Bounds::of(&[from, to]).widened(MARGIN));
            budget = budget.saturating_sub(near.len());
        }
        let dx = to[0] - from[0];
        let dy = to[1] - from[1];
        // Both are distances times the edge's length.
        let along = |vertex: &Position| (vertex[0] - from[0]) * dx + (vertex[1] - from[1]) * dy;
        let aside = |vertex: &Position| (vertex[1] - from[1]) * dx - (vertex[0] - from[0]) * dy;
        let reach = MARGIN * dx.hypot(dy);
        let mut touches: Vec<_> = near.into_iter().map(|index| edges[index][0]).collect();
        touches.retain(|vertex| {
            aside(vertex).abs() <= reach && along(vertex) > 0.0 && along(vertex) < along(&to)
        });
        touches.sort_by(|a, b| along(a).total_cmp(&along(b)));
        let mut start = from;
        for end in touches.into_iter().chain([to]) {
            split.push([start, end]);
            start = end;
        }
    }
    split
}

/// An edge that is run both ways has the polygon on both sides or on neither, so it is no boundary.
fn without_opposites(edges: Vec<Edge>) -> Vec<Edge> {
    let ends = |index: usize| edges[index].map(place);
    let is_forward = |index: usize| ends(index)[0] < ends(index)[1];
    let undirected = |index: usize| {
        let [from, to] = ends(index);
        [from.min(to), from.max(to)]
    };
    let mut order: Vec<_> = (0..edges.len()).collect();
    order.retain(|&index| ends(index)[0] != ends(index)[1]);
    order.sort_by_key(|&index| (undirected(index), is_forward(index)));

    let mut kept: Vec<usize> = Vec::new();
    for twins in order.chunk_by(|&a, &b| undirected(a) == undirected(b)) {
        let backward = twins.partition_point(|&index| !is_forward(index));
        let pairs = backward.min(twins.len() - backward);
        kept.extend(&twins[..backward - pairs]);
        kept.extend(&twins[backward + pairs..]);
    }
    kept.sort_unstable();
    kept.into_iter().map(|index| edges[index]).collect()
}

#[derive(Clone, Copy, Default)]
struct Link {
    /// Edges that start at the same place have the same number here.
    start_node: usize,
    next: usize,
}

/// One end of an edge.
struct End {
    place: Place,
    /// The direction in which the edge lies, seen from this end.
    angle: f64,
    edge: usize,
    is_start: bool,
}

/// Gives each edge its successor: of several, the sharpest turn to the left, which keeps to one piece of the polygon.
fn link(edges: &[Edge]) -> Vec<Link> {
    let mut ends = Vec::with_capacity(2 * edges.len());
    for (edge, &[from, to]) in edges.iter().enumerate() {
        for (here, there, is_start) in [(from, to, true), (to, from, false)] {
            ends.push(End {
                place: place(here),
                angle: (there[1] - here[1]).atan2(there[0] - here[0]),
                edge,
                is_start,
            });
        }
    }
    // Clockwise round each place.
    ends.sort_by(|a, b| a.place.cmp(&b.place).then(b.angle.total_cmp(&a.angle)));

    let mut links = vec![Link::default(); edges.len()];
    let mut arrivals: Vec<usize> = Vec::new();
    let mut early_departures = Vec::new();
    for (node, ends) in ends.chunk_by(|a, b| a.place == b.place).enumerate() {
        for end in ends {
            if !end.is_start {
                arrivals.push(end.edge);
                continue;
            }
            links[end.edge].start_node = node;
            match arrivals.pop() {
                Some(arrival) => links[arrival].next = end.edge,
                None => early_departures.push(end.edge),
            }
        }
        for (arrival, departure) in arrivals.drain(..).rev().zip(early_departures.drain(..)) {
            links[arrival].next = departure;
        }
    }
    links
}
