//! Sorts a flat list of rings into polygons.
//!
//! Many senders ignore the direction that a ring should run in, so only its place counts: a ring within an outer ring
//! is a hole, and a ring within a hole or within nothing is an outer ring. This is the even-odd rule.

use super::bounds::Bounds;
use super::point_tree::PointTree;
use super::shape::signed_area;
use super::{Kind, Position, Shape};
use crate::value::Misfit;

/// Rings that nest thousands deep take quadratic time.
const STEPS_MAX: usize = 200_000_000;

pub(super) fn polygons(rings: Vec<Shape>) -> Result<Vec<Shape>, Misfit> {
    let outer_rings = outer_rings(&rings)?;
    let mut polygons = vec![Shape::of_parts(Kind::Polygon, Vec::new()); rings.len()];
    for (index, ring) in rings.into_iter().enumerate() {
        match outer_rings[index] {
            Some(outer) => polygons[outer].parts.push(ring),
            None => polygons[index].parts.insert(0, ring),
        }
    }
    polygons.retain(|polygon| !polygon.parts.is_empty());
    Ok(polygons)
}

/// For each ring that is a hole, the ring that it is a hole of.
fn outer_rings(rings: &[Shape]) -> Result<Vec<Option<usize>>, Misfit> {
    let mut outer_rings = vec![None; rings.len()];
    if rings.len() < 2 {
        return Ok(outer_rings);
    }
    let mut largest_first: Vec<_> = (0..rings.len())
        .filter_map(|index| Probe::new(index, &rings[index].positions))
        .collect();
    largest_first.sort_by(|a, b| b.area.total_cmp(&a.area));
    let tree = PointTree::new(largest_first.iter().map(|probe| probe.place));

    let mut steps = 0;
    for around in &largest_first {
        let found = tree.within(&around.bounds).into_iter();
        let mut candidates: Vec<_> = found.map(|index| &largest_first[index]).collect();
        spend(&mut steps, 16 * candidates.len())?;
        candidates.retain(|inner| inner.area < around.area && around.bounds.holds(&inner.bounds));
        // All larger rings have had their turn, so what this one is has been settled.
        let is_hole = outer_rings[around.ring].is_some();
        for inner in within(&rings[around.ring].positions, candidates, &mut steps)? {
            outer_rings[inner] = if is_hole { None } else { Some(around.ring) };
        }
    }
    Ok(outer_rings)
}

/// The rings of the probes that lie within `ring`.
fn within(
    ring: &[Position],
    mut probes: Vec<&Probe>,
    steps: &mut usize,
) -> Result<Vec<usize>, Misfit> {
    probes.sort_by(|a, b| a.place[1].total_cmp(&b.place[1]));
    let mut is_inside = vec![false; probes.len()];
    for edge in ring.windows(2) {
        let below = |y: f64| probes.partition_point(|probe| probe.place[1] < y);
        let beside = below(edge[0][1].min(edge[1][1]))..below(edge[0][1].max(edge[1][1]));
        spend(steps, beside.len())?;
        for index in beside {
            let [x, y] = probes[index].place;
            is_inside[index] ^= x < x_at(edge, y);
        }
    }
    let inside = (0..probes.len()).filter(|&index| is_inside[index]);
    Ok(inside.map(|index| probes[index].ring).collect())
}

fn spend(steps: &mut usize, more: usize) -> Result<(), Misfit> {
    *steps += more;
    if *steps > STEPS_MAX {
        return Err("has too many rings within each other to sort them into polygons");
    }
    Ok(())
}

fn x_at(edge: &[Position], y: f64) -> f64 {
    let [x0, y0, _] = edge[0];
    let [x1, y1, _] = edge[1];
    x0 + (y - y0) / (y1 - y0) * (x1 - x0)
}

/// A place that stands for a ring. It is well inside, since rings may touch each other anywhere on their edges.
struct Probe {
    ring: usize,
    place: [f64; 2],
    bounds: Bounds,
    area: f64,
}

impl Probe {
    fn new(ring: usize, positions: &[Position]) -> Option<Self> {
        let &[x, y, _] = positions.first()?;
        let bounds = Bounds::of(positions);
        Some(Self {
            ring,
            place: interior_place(positions, &bounds).unwrap_or([x, y]),
            bounds,
            area: signed_area(positions).abs(),
        })
    }
}

/// The middle of the ring's widest stretch on a level that has no vertex. A ring with no area may have none.
fn interior_place(ring: &[Position], bounds: &Bounds) -> Option<[f64; 2]> {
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
