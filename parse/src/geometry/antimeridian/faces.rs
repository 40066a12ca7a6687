//! Links loose edges into rings that do not touch themselves, as OGC's valid polygons need.
//!
//! The edges form a directed graph, whose nodes are the points at which they meet. As many edges
//! must leave each node as arrive there, and each must have the polygon on its left.

use crate::geometry::bounds::Bounds;
use crate::geometry::point_tree::PointTree;
use crate::geometry::shape::signed_area;
use crate::geometry::{GeometryType, Position, Shape};

/// Points this close, in degrees, differ only by the rounding of an edge that was cut.
pub(super) const MARGIN: f64 = 1e-11;

/// The position at which an edge starts, and that at which it ends.
pub(super) type Edge = [Position; 2];

/// The bits of a position's x and y, which can be sorted and compared exactly.
type PointKey = [u64; 2];

fn point_key(position: Position) -> PointKey {
    // Adding zero makes -0 and 0 the same.
    [0, 1].map(|axis| (position[axis] + 0.0).to_bits())
}

pub(super) fn rings(edges: Vec<Edge>) -> Vec<Shape> {
    let edges = without_opposites(edges);
    let links = link_edges(&edges);
    let mut rings = Vec::new();
    let mut is_used = vec![false; edges.len()];
    // The edges walked so far, and for each node the index in `walk` of the edge that left it.
    let mut walk: Vec<usize> = Vec::new();
    let mut walk_index_of_node = vec![None; edges.len()];
    for first in 0..edges.len() {
        let mut edge = first;
        while !is_used[edge] {
            is_used[edge] = true;
            walk_index_of_node[links[edge].start_node] = Some(walk.len());
            walk.push(edge);
            edge = links[edge].next;
            // A walk that comes to a node again has gone round a ring. That may be a hole which
            // touches its outer ring there, so the rest of the walk goes on.
            if let Some(start) = walk_index_of_node[links[edge].start_node] {
                let mut positions = Vec::new();
                for walked in walk.drain(start..) {
                    walk_index_of_node[links[walked].start_node] = None;
                    positions.push(edges[walked][0]);
                }
                positions.push(positions[0]);
                rings.push(Shape::of_positions(GeometryType::LineString, positions));
            }
        }
    }
    rings.retain(|ring| signed_area(&ring.positions) != 0.0);
    rings
}

/// Splits each edge where a vertex touches it, as a hole's may, so that rings meet only in
/// vertices.
///
/// Cutting can turn such a hole into a gap between two pieces, which linking sees only at a vertex.
pub(super) fn split_at_touches(edges: &[Edge]) -> Vec<Edge> {
    let tree = PointTree::new(edges.iter().map(|[from, _]| [from[0], from[1]]));
    // Long slanted edges among many vertices would take quadratic time. Once this many vertices
    // have been tested, the remaining edges stay whole.
    let mut budget = 1_000_000 + 16 * edges.len();
    let mut split = Vec::with_capacity(edges.len());
    for &[from, to] in edges {
        let mut near = Vec::new();
        if budget > 0 {
            near = tree.within(&Bounds::of(&[from, to]).widened(MARGIN));
            budget = budget.saturating_sub(near.len());
        }
        let near_vertices = near.into_iter().map(|index| edges[index][0]).collect();
        let mut start = from;
        for touch in vertices_on_edge([from, to], near_vertices) {
            split.push([start, touch]);
            start = touch;
        }
        split.push([start, to]);
    }
    split
}

/// Keeps the vertices that lie on the edge between its ends, in their order along it.
fn vertices_on_edge(edge: Edge, mut vertices: Vec<Position>) -> Vec<Position> {
    let [from, to] = edge;
    let dx = to[0] - from[0];
    let dy = to[1] - from[1];
    // All these distances are multiplied by the edge's length, which saves dividing by it.
    let along = |vertex: &Position| (vertex[0] - from[0]) * dx + (vertex[1] - from[1]) * dy;
    let aside = |vertex: &Position| (vertex[1] - from[1]) * dx - (vertex[0] - from[0]) * dy;
    let aside_max = MARGIN * dx.hypot(dy);
    vertices.retain(|vertex| {
        aside(vertex).abs() <= aside_max && along(vertex) > 0.0 && along(vertex) < along(&to)
    });
    vertices.sort_by(|a, b| along(a).total_cmp(&along(b)));
    vertices
}

/// Removes each pair of edges that join the same points in opposite directions, and edges of no
/// length. Such a pair has the polygon on both sides or on neither, so it is no boundary.
fn without_opposites(edges: Vec<Edge>) -> Vec<Edge> {
    let ends = |index: usize| edges[index].map(point_key);
    let is_forward = |index: usize| ends(index)[0] < ends(index)[1];
    let undirected = |index: usize| {
        let [from, to] = ends(index);
        [from.min(to), from.max(to)]
    };
    let mut order: Vec<_> = (0..edges.len()).collect();
    order.retain(|&index| ends(index)[0] != ends(index)[1]);
    order.sort_by_key(|&index| (undirected(index), is_forward(index)));

    let mut kept: Vec<usize> = Vec::new();
    for group in order.chunk_by(|&a, &b| undirected(a) == undirected(b)) {
        let backward_count = group.partition_point(|&index| !is_forward(index));
        let (backward, forward) = group.split_at(backward_count);
        let pair_count = backward.len().min(forward.len());
        kept.extend(&backward[..backward.len() - pair_count]);
        kept.extend(&forward[pair_count..]);
    }
    kept.sort_unstable();
    kept.into_iter().map(|index| edges[index]).collect()
}

#[derive(Clone, Copy, Default)]
struct Link {
    /// Edges that start at the same point have the same number here.
    start_node: usize,
    /// The index of the edge that follows it in its ring.
    next: usize,
}

/// One end of an edge.
struct EdgeEnd {
    point: PointKey,
    /// The direction in which the edge lies, seen from this end.
    angle: f64,
    edge: usize,
    is_start: bool,
}

impl EdgeEnd {
    fn new(edge: usize, this_end: Position, other_end: Position, is_start: bool) -> Self {
        Self {
            point: point_key(this_end),
            angle: (other_end[1] - this_end[1]).atan2(other_end[0] - this_end[0]),
            edge,
            is_start,
        }
    }
}

/// Gives each edge its successor. Of several, that is the sharpest turn to the left, which keeps
/// to one piece of the polygon.
fn link_edges(edges: &[Edge]) -> Vec<Link> {
    let mut ends = Vec::with_capacity(2 * edges.len());
    for (edge, &[from, to]) in edges.iter().enumerate() {
        ends.push(EdgeEnd::new(edge, from, to, true));
        ends.push(EdgeEnd::new(edge, to, from, false));
    }
    // This puts the ends at each node together, in clockwise order round it.
    ends.sort_by(|a, b| a.point.cmp(&b.point).then(b.angle.total_cmp(&a.angle)));

    let mut links = vec![Link::default(); edges.len()];
    let mut arrivals: Vec<usize> = Vec::new();
    let mut early_departures = Vec::new();
    for (node, ends) in ends.chunk_by(|a, b| a.point == b.point).enumerate() {
        // Arrivals and departures pair up like opening and closing brackets.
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
        // The order is a circle, so the last arrivals pair with the first departures.
        for (arrival, departure) in arrivals.drain(..).rev().zip(early_departures.drain(..)) {
            links[arrival].next = departure;
        }
    }
    links
}
