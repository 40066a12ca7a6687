//! Sorts a flat list of rings into polygons, each with its outer ring and its holes.
//!
//! Many senders ignore the direction that a ring should run in, so only where it lies counts. A
//! ring within an outer ring is a hole, and a ring within a hole or within nothing is an outer
//! ring. This is the even-odd rule.

use super::bounds::Bounds;
use super::point_tree::PointTree;
use super::shape::signed_area;
use super::{GeometryType, Position, Shape};
use crate::value::ValueError;

/// Limits the work, since rings that nest thousands deep take quadratic time.
const STEPS_MAX: usize = 200_000_000;
/// What it costs to find and sort a candidate, in steps that each test a point against an edge.
const STEPS_PER_CANDIDATE: usize = 16;

pub(super) fn polygons(rings: Vec<Shape>) -> Result<Vec<Shape>, ValueError> {
    let outer_rings = find_outer_rings(&rings)?;
    // Each polygon stands at the index of its outer ring. Those at the holes' indexes stay empty.
    let mut polygons = vec![Shape::of_parts(GeometryType::Polygon, Vec::new()); rings.len()];
    for (index, ring) in rings.into_iter().enumerate() {
        match outer_rings[index] {
            Some(outer) => polygons[outer].parts.push(ring),
            None => polygons[index].parts.insert(0, ring),
        }
    }
    polygons.retain(|polygon| !polygon.parts.is_empty());
    Ok(polygons)
}

/// For each ring, the index of its outer ring if it is a hole.
fn find_outer_rings(rings: &[Shape]) -> Result<Vec<Option<usize>>, ValueError> {
    let mut outer_rings = vec![None; rings.len()];
    if rings.len() < 2 {
        return Ok(outer_rings);
    }
    let mut largest_first: Vec<_> = (0..rings.len())
        .filter_map(|index| RingSummary::new(index, &rings[index].positions))
        .collect();
    largest_first.sort_by(|a, b| b.area.total_cmp(&a.area));
    let tree = PointTree::new(largest_first.iter().map(|summary| summary.point));

    let mut steps = 0;
    for enclosing in &largest_first {
        let found = tree.within(&enclosing.bounds).into_iter();
        let mut candidates: Vec<_> = found.map(|index| &largest_first[index]).collect();
        count_steps(&mut steps, STEPS_PER_CANDIDATE * candidates.len())?;
        candidates.retain(|inner| {
            inner.area < enclosing.area && enclosing.bounds.contains_box(&inner.bounds)
        });
        // All larger rings have had their turn, so it is settled whether this one is a hole.
        let is_hole = outer_rings[enclosing.ring].is_some();
        for inner in rings_within(&rings[enclosing.ring].positions, candidates, &mut steps)? {
            outer_rings[inner] = if is_hole { None } else { Some(enclosing.ring) };
        }
    }
    Ok(outer_rings)
}

/// The indexes of the candidates that lie within `ring`.
///
/// A point is inside if a ray from it towards greater x crosses an odd number of edges.
fn rings_within(
    ring: &[Position],
    mut candidates: Vec<&RingSummary>,
    steps: &mut usize,
) -> Result<Vec<usize>, ValueError> {
    // Sorted by y, the points whose rays can cross an edge are next to each other.
    candidates.sort_by(|a, b| a.point[1].total_cmp(&b.point[1]));
    let count_below = |y: f64| candidates.partition_point(|candidate| candidate.point[1] < y);
    let mut is_inside = vec![false; candidates.len()];
    for edge in ring.windows(2) {
        let bottom = edge[0][1].min(edge[1][1]);
        let top = edge[0][1].max(edge[1][1]);
        let beside_edge = count_below(bottom)..count_below(top);
        count_steps(steps, beside_edge.len())?;
        for index in beside_edge {
            let [x, y] = candidates[index].point;
            is_inside[index] ^= x < x_at(edge, y);
        }
    }
    let inside = (0..candidates.len()).filter(|&index| is_inside[index]);
    Ok(inside.map(|index| candidates[index].ring).collect())
}

fn count_steps(steps: &mut usize, more: usize) -> Result<(), ValueError> {
    *steps += more;
    if *steps > STEPS_MAX {
        return Err("has too many nested rings to assemble them into polygons");
    }
    Ok(())
}

/// Where an edge, which must not be horizontal, has this y.
fn x_at(edge: &[Position], y: f64) -> f64 {
    let [x0, y0, _] = edge[0];
    let [x1, y1, _] = edge[1];
    x0 + (y - y0) / (y1 - y0) * (x1 - x0)
}

/// What is needed of a ring to find out whether it lies within another.
struct RingSummary {
    /// Its index in the list of rings.
    ring: usize,
    /// A point well inside it. A vertex would not do, since rings may touch each other.
    point: [f64; 2],
    bounds: Bounds,
    area: f64,
}

impl RingSummary {
    fn new(ring: usize, positions: &[Position]) -> Option<Self> {
        let &[x, y, _] = positions.first()?;
        let bounds = Bounds::of(positions);
        Some(Self {
            ring,
            point: interior_point(positions, &bounds).unwrap_or([x, y]),
            bounds,
            area: signed_area(positions).abs(),
        })
    }
}

/// The middle of the ring's widest stretch along a horizontal line that meets no vertex.
///
/// A ring with no area may have no such point.
fn interior_point(ring: &[Position], bounds: &Bounds) -> Option<[f64; 2]> {
    let middle = bounds.min[1].midpoint(bounds.max[1]);
    let levels = || ring.iter().map(|position| position[1]);
    let below = levels().filter(|&y| y <= middle).reduce(f64::max)?;
    let above = levels().filter(|&y| y > middle).reduce(f64::min)?;
    let y = below.midpoint(above);
    let mut crossings: Vec<_> = ring
        .windows(2)
        .filter(|edge| (edge[0][1] > y) != (edge[1][1] > y))
        .map(|edge| x_at(edge, y))
        .collect();
    crossings.sort_by(f64::total_cmp);
    let widest = crossings
        .chunks_exact(2)
        .max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))?;
    Some([widest[0].midpoint(widest[1]), y])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn square(radius: f64) -> Shape {
        let corners = [
            [1.0, 1.0],
            [-1.0, 1.0],
            [-1.0, -1.0],
            [1.0, -1.0],
            [1.0, 1.0],
        ];
        let positions = corners.map(|[x, y]| [x * radius, y * radius, f64::NAN]);
        Shape::of_positions(GeometryType::LineString, positions.to_vec())
    }

    #[test]
    fn a_ring_within_a_hole_is_an_outer_ring_again() {
        let island_lake_and_land = [square(1.0), square(2.0), square(3.0)];
        let outer_rings = find_outer_rings(&island_lake_and_land);
        assert_eq!(outer_rings, Ok(vec![None, Some(2), None]));
    }
}
