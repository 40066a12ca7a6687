//! Cuts polygons at the antimeridian.
//!
//! Every ring is directed so that it has the polygon on its left, and is split into pieces that
//! each lie on the map. The pieces are open only at the map's edges. There, new edges are added
//! from where one piece arrives to where another leaves. `faces` then links all edges into rings.

use super::TOLERANCE;
use super::faces::{self, Edge, MARGIN};
use super::path::{UnwrappedPath, Vertex, pieces, runs_along_antimeridian};
use crate::geometry::shape::signed_area;
use crate::geometry::{GeometryType, Position, Shape, rings};
use crate::value::ValueError;

const OVERLAPS: ValueError = "overlaps itself there";

pub(super) struct Ring {
    path: UnwrappedPath,
    is_clockwise: bool,
}

impl Ring {
    /// `source` holds the ring's positions before they were reprojected.
    pub fn new(path: UnwrappedPath, source: &[Position]) -> Self {
        // In degrees a ring round a pole has no inside, but in its polar projection it has.
        let area = if path.turns() == 0 {
            let unwrapped = |vertex: &Vertex| [vertex.longitude(), vertex.position[1], 0.0];
            let positions: Vec<_> = path.vertices.iter().map(unwrapped).collect();
            signed_area(&positions)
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
        let mut lines = self.path.split_into_lines();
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

/// Each polygon is given as its outer ring and then its holes.
///
/// `was_already_cut` says that the sender has cut them at longitude 180 of the source.
pub(super) fn cut(
    mut polygons: Vec<Vec<Ring>>,
    was_already_cut: bool,
) -> Result<Vec<Shape>, ValueError> {
    if let Some(seam) = find_seam(&polygons) {
        let rings = polygons.iter_mut().flatten();
        for vertex in rings.flat_map(|ring| &mut ring.path.vertices) {
            if (vertex.position[0] - seam).abs() < TOLERANCE {
                vertex.position[0] = seam;
            }
        }
        return cut_as_one(&polygons, Some(seam));
    }
    // A datum shift has moved the old cut, so the parts must join there.
    if was_already_cut && polygons.iter().flatten().any(|ring| ring.uncut().is_none()) {
        return cut_as_one(&polygons, None);
    }
    let mut shapes = Vec::new();
    for polygon in &polygons {
        let uncut_rings: Option<Vec<_>> = polygon.iter().map(Ring::uncut).collect();
        match uncut_rings {
            Some(rings) => shapes.push(Shape::of_parts(GeometryType::Polygon, rings)),
            None => shapes.extend(cut_as_one(std::slice::from_ref(polygon), None)?),
        }
    }
    Ok(shapes)
}

/// The meridian at which the two ends of a world-wide shape meet, such as 0 and 360.
///
/// On a map from -180 to 180 it lies inside the shape, so the edges along it must go.
fn find_seam(polygons: &[Vec<Ring>]) -> Option<f64> {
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

/// Cuts polygons together, so that those which meet at an old cut or at the seam are joined.
fn cut_as_one(polygons: &[Vec<Ring>], seam: Option<f64>) -> Result<Vec<Shape>, ValueError> {
    let mut edges = Vec::new();
    for rings in polygons {
        for (index, ring) in rings.iter().enumerate() {
            let start = edges.len();
            add_ring(ring, &mut edges)?;
            // With the polygon on its left, a hole runs clockwise and an outer ring the other way.
            let is_hole = index > 0;
            if ring.is_clockwise != is_hole {
                for edge in &mut edges[start..] {
                    edge.reverse();
                }
            }
        }
    }
    for meridian in [-180.0, 180.0] {
        snap_along(meridian, &mut edges);
    }
    let ring_count = polygons.iter().flatten().count();
    if ring_count > 1 {
        edges = faces::split_at_touches(&edges);
    }
    close_along(-180.0, &mut edges)?;
    close_along(180.0, &mut edges)?;
    if let Some(seam) = seam {
        close_along(seam, &mut edges)?;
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

fn add_ring(ring: &Ring, edges: &mut Vec<Edge>) -> Result<(), ValueError> {
    for (from, to) in ring.path.edges() {
        if runs_along_antimeridian(from, to) {
            // On either side of the map, its ends may be vertices of the result.
            for sheet in [from.sheet - 1, from.sheet] {
                edges.push([from.position_on(sheet), to.position_on(sheet)]);
            }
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

/// Joins the ends of edges on a meridian that only rounding has parted. Their rings would
/// otherwise seem to overlap between them.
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

/// The end of an edge on the meridian that is being closed.
struct MeridianStop {
    position: Position,
    /// It is 1 if the edge arrives at the meridian, -1 if it leaves, and 0 if it runs along it.
    arrivals: i32,
}

/// Replaces the edges on a meridian by those that lead from each arrival there to a departure.
fn close_along(meridian: f64, edges: &mut Vec<Edge>) -> Result<(), ValueError> {
    let is_on_meridian = |position: &Position| position[0] == meridian;
    let mut stops = Vec::new();
    for &[from, to] in edges.iter() {
        let arrivals = i32::from(is_on_meridian(&to)) - i32::from(is_on_meridian(&from));
        for position in [from, to] {
            if is_on_meridian(&position) {
                stops.push(MeridianStop { position, arrivals });
            }
        }
    }
    edges.retain(|edge| !edge.iter().all(is_on_meridian));
    stops.sort_by(|a, b| a.position[1].total_cmp(&b.position[1]));

    // Each arrival in the south that has not left again must go on northward, and the reverse.
    let mut northward_edges = 0;
    for pair in stops.windows(2) {
        let south = pair[0].position;
        let north = pair[1].position;
        northward_edges += pair[0].arrivals;
        if south[1] == north[1] {
            continue;
        }
        match northward_edges {
            0 => {}
            1 => edges.push([south, north]),
            -1 => edges.push([north, south]),
            _ => return Err(OVERLAPS),
        }
    }
    Ok(())
}
