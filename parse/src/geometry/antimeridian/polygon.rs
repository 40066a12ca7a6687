//! Cuts polygons at the antimeridian.
//!
//! Every ring is turned to have the polygon on its left, and falls into pieces on the map. These are open only at the
//! map's edges, and there the boundary must lead from where one piece arrives to where another leaves.

use super::TOLERANCE;
use super::faces::{self, Edge, MARGIN};
use super::path::{Path, Vertex, pieces, runs_along_antimeridian};
use crate::geometry::shape::signed_area;
use crate::geometry::{Kind, Position, Shape, rings};
use crate::value::Misfit;

const OVERLAPS: Misfit = "overlaps itself there";

pub(super) struct Ring {
    path: Path,
    is_clockwise: bool,
}

impl Ring {
    pub fn new(path: Path, source: &[Position]) -> Self {
        // In degrees a ring round a pole has no inside, but in its polar projection it has.
        let area = if path.turns() == 0 {
            let unwrapped = |vertex: &Vertex| [vertex.longitude(), vertex.position[1], 0.0];
            signed_area(&Vec::from_iter(path.vertices.iter().map(unwrapped)))
        } else {
            signed_area(source)
        };
        Self {
            path,
            is_clockwise: area < 0.0,
        }
    }

    /// The ring as it is, if it does not cross.
    fn uncut(&self) -> Option<Shape> {
        let mut lines = self.path.lines();
        // One that only goes to a pole and back may have lost a vertex.
        let is_ring = self.path.turns() == 0 && self.path.vertices.len() >= 4;
        if lines.len() > 1 || !is_ring {
            return None;
        }
        lines.pop()
    }

    /// The latitude of the pole within it, if it goes round one.
    fn pole(&self) -> f64 {
        let is_eastward = self.path.turns() > 0;
        if is_eastward == self.is_clockwise {
            -90.0
        } else {
            90.0
        }
    }
}

/// Each polygon is its outer ring, and then its holes. `is_split` says that their source was cut at 180 already.
pub(super) fn cut(mut polygons: Vec<Vec<Ring>>, is_split: bool) -> Result<Vec<Shape>, Misfit> {
    if let Some(seam) = seam(&polygons) {
        let rings = polygons.iter_mut().flatten();
        for vertex in rings.flat_map(|ring| &mut ring.path.vertices) {
            if (vertex.position[0] - seam).abs() < TOLERANCE {
                vertex.position[0] = seam;
            }
        }
        return cut_as_one(&polygons, Some(seam));
    }
    // A datum shift has moved the old cut, so the parts must join there.
    if is_split && polygons.iter().flatten().any(|ring| ring.uncut().is_none()) {
        return cut_as_one(&polygons, None);
    }
    let mut shapes = Vec::new();
    for polygon in &polygons {
        match polygon.iter().map(Ring::uncut).collect() {
            Some(rings) => shapes.push(Shape::of_parts(Kind::Polygon, rings)),
            None => shapes.extend(cut_as_one(std::slice::from_ref(polygon), None)?),
        }
    }
    Ok(shapes)
}

/// The meridian at which the two ends of a world-wide shape meet, such as 0 and 360. It is no boundary on our map.
fn seam(polygons: &[Vec<Ring>]) -> Option<f64> {
    let vertices = || polygons.iter().flat_map(|rings| &rings[0].path.vertices);
    let west = vertices().min_by(|a, b| a.longitude().total_cmp(&b.longitude()))?;
    let east = vertices().max_by(|a, b| a.longitude().total_cmp(&b.longitude()))?;
    let is_world_wide = (east.longitude() - west.longitude() - 360.0).abs() < TOLERANCE;
    if is_world_wide && west.position[0] != -180.0 {
        Some(west.position[0])
    } else {
        None
    }
}

fn cut_as_one(polygons: &[Vec<Ring>], seam: Option<f64>) -> Result<Vec<Shape>, Misfit> {
    let mut edges = Vec::new();
    for rings in polygons {
        for (index, ring) in rings.iter().enumerate() {
            let start = edges.len();
            add_ring(ring, &mut edges)?;
            let is_hole = index > 0;
            if ring.is_clockwise != is_hole {
                edges[start..].iter_mut().for_each(|edge| edge.reverse());
            }
        }
    }
    for meridian in [-180.0, 180.0] {
        snap_along(meridian, &mut edges);
    }
    if polygons.iter().flatten().count() > 1 {
        edges = faces::split_at_touches(&edges);
    }
    for meridian in [-180.0, 180.0].into_iter().chain(seam) {
        close_along(meridian, &mut edges)?;
    }
    let mut shapes = rings::polygons(faces::rings(edges))?;
    if shapes.is_empty() {
        return Err("has no area");
    }
    for shape in &mut shapes {
        shape.wind(polygons[0][0].is_clockwise);
    }
    Ok(shapes)
}

fn add_ring(ring: &Ring, edges: &mut Vec<Edge>) -> Result<(), Misfit> {
    for (from, to) in ring.path.edges() {
        if runs_along_antimeridian(from, to) {
            // On either side of the map, its ends may be vertices of the result.
            edges.extend([from.sheet - 1, from.sheet].map(|sheet| [from.on(sheet), to.on(sheet)]));
        }
        edges.extend(pieces(from, to).map(|piece| [piece.from, piece.to]));
    }
    // A ring round a pole comes back along the top or the bottom of the map.
    let corner = |x: f64| [x, ring.pole(), ring.path.vertices[0].position[2]];
    match ring.path.turns() {
        0 => {}
        1 => edges.push([corner(180.0), corner(-180.0)]),
        -1 => edges.push([corner(-180.0), corner(180.0)]),
        _ => return Err(OVERLAPS),
    }
    Ok(())
}

/// Joins ends on a meridian that only rounding has parted, as their rings would seem to overlap between them.
fn snap_along(meridian: f64, edges: &mut [Edge]) {
    let mut ends: Vec<_> = edges.iter_mut().flatten().collect();
    ends.retain(|end| end[0] == meridian);
    ends.sort_by(|a, b| a[1].total_cmp(&b[1]));
    let mut latitude = f64::NEG_INFINITY;
    for end in ends {
        if end[1] - latitude > MARGIN {
            latitude = end[1];
        }
        end[1] = latitude;
    }
}

/// Replaces the edges on a meridian by those that lead from each arrival there to a departure.
fn close_along(meridian: f64, edges: &mut Vec<Edge>) -> Result<(), Misfit> {
    let is_on_it = |position: &Position| position[0] == meridian;
    // Each with the number of edges that arrive there, less those that leave.
    let mut stops: Vec<(Position, i32)> = Vec::new();
    for &[from, to] in edges.iter() {
        let arrivals = i32::from(is_on_it(&to)) - i32::from(is_on_it(&from));
        let ends = [from, to].into_iter().filter(is_on_it);
        stops.extend(ends.map(|end| (end, arrivals)));
    }
    edges.retain(|edge| !edge.iter().all(is_on_it));
    stops.sort_by(|a, b| a.0[1].total_cmp(&b.0[1]));

    let mut northward = 0;
    for pair in stops.windows(2) {
        let (south, arrivals) = pair[0];
        let (north, _) = pair[1];
        northward += arrivals;
        match northward {
            _ if south[1] == north[1] => {}
            0 => {}
            1 => edges.push([south, north]),
            -1 => edges.push([north, south]),
            _ => return Err(OVERLAPS),
        }
    }
    Ok(())
}
