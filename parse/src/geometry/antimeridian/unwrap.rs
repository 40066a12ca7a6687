//! Reprojects a line or a ring, and finds out which way round the globe each of its edges goes.
//!
//! The longitudes of an edge's ends do not tell: from 170 to -170 may be 20 degrees east or 340
//! west. A source in degrees shows it by how its longitudes are written. In a projected source an
//! edge is straight on the map, so points along it are transformed to see where it runs.

use super::TOLERANCE;
use super::path::{UnwrappedPath, Vertex};
use crate::geometry::Position;
use crate::geometry::reprojection::{Reprojection, wrap};
use crate::reject::Fault;

/// An edge that is shorter than this, in the source's unit, cannot go half way round the globe,
/// other than past a pole.
const LONG_EDGE: f64 = 1000.0;
/// How often an edge is halved at most.
const HALVINGS_MAX: usize = 4;

pub(super) fn reprojected(
    mut position: Position,
    reprojection: &Reprojection,
) -> Result<Position, Fault> {
    reprojection.apply(&mut position)?;
    Ok(position)
}

pub(super) fn line(
    source: &[Position],
    reprojection: &Reprojection,
) -> Result<UnwrappedPath, Fault> {
    if reprojection.is_source_in_degrees {
        from_degrees(source, reprojection, eastward_in_degrees)
    } else {
        from_projection(source, reprojection)
    }
}

pub(super) fn ring(
    source: &[Position],
    reprojection: &Reprojection,
) -> Result<UnwrappedPath, Fault> {
    let mut path = line(source, reprojection)?;
    if !reprojection.is_source_in_degrees {
        close_along_pole(&mut path);
    } else if path.turns() != 0 {
        // The ring does not close if its step over Greenwich is taken for a short one. So that edge
        // goes the long way after all, as it is written.
        path = from_degrees(source, reprojection, |from, to| to - from)?;
    }
    Ok(path)
}

/// How many degrees east an edge goes. It goes as it is written, unless it is a step over Greenwich
/// such as from 359 to 1.
fn eastward_in_degrees(from: f64, to: f64) -> f64 {
    let written = to - from;
    let is_past_180 = from.max(to) > 180.0 + TOLERANCE;
    let is_whole_turn = (written.abs() - 360.0).abs() < TOLERANCE;
    if is_past_180 && written.abs() > 270.0 && !is_whole_turn {
        wrap(written)
    } else {
        written
    }
}

/// `eastward` says how many degrees east an edge goes, from the longitudes of its ends.
fn from_degrees(
    source: &[Position],
    reprojection: &Reprojection,
    eastward: fn(f64, f64) -> f64,
) -> Result<UnwrappedPath, Fault> {
    let mut path = UnwrappedPath::default();
    for (index, &[x, y, z]) in source.iter().enumerate() {
        // The two sides of a world-wide shape must still meet after a datum shift.
        let longitude = if x == -180.0 { 180.0 } else { x };
        let position = reprojected([longitude, y, z], reprojection)?;
        if index == 0 {
            path.vertices.push(Vertex::near(position, x));
        } else {
            path.push(position, eastward(source[index - 1][0], x));
        }
    }
    Ok(path)
}

/// A position before and after its transformation.
#[derive(Clone, Copy)]
struct PositionPair {
    source: Position,
    output: Position,
}

impl PositionPair {
    fn new(source: Position, reprojection: &Reprojection) -> Result<Self, Fault> {
        let output = reprojected(source, reprojection)?;
        Ok(Self { source, output })
    }

    /// The middle of an edge, unless that is off the map.
    fn midpoint(from: Self, to: Self, reprojection: &Reprojection) -> Option<Self> {
        let source = std::array::from_fn(|axis| from.source[axis].midpoint(to.source[axis]));
        Self::new(source, reprojection).ok()
    }

    /// The degrees east to `other` by the shorter way, which are negative if that goes west.
    fn shortest_way_to(self, other: Self) -> f64 {
        wrap(other.output[0] - self.output[0])
    }

    fn is_on_meridian_of(self, other: Self) -> bool {
        self.shortest_way_to(other).abs() < TOLERANCE
    }
}

fn is_pole(position: Position) -> bool {
    position[1].abs() > 90.0 - TOLERANCE
}

fn from_projection(
    source: &[Position],
    reprojection: &Reprojection,
) -> Result<UnwrappedPath, Fault> {
    let pairs = source
        .iter()
        .map(|&source| PositionPair::new(source, reprojection));
    let mut pairs = pairs.collect::<Result<Vec<_>, _>>()?;
    // An edge from a pole to itself has no meridian to follow, so a repeated pole is dropped.
    pairs.dedup_by(|a, b| is_pole(a.output) && a.source[..2] == b.source[..2]);
    // If nothing else is left, the repeats are restored, since a path needs an edge.
    if let [only] = pairs[..] {
        pairs = vec![only; source.len()];
    }
    let mut path = UnwrappedPath::default();
    for edge in pairs.windows(2) {
        let from = edge[0];
        let to = edge[1];
        if let Some(stops) = stops_by_pole(from, to, reprojection) {
            for stop in stops {
                extend_shortest_way(&mut path, stop);
            }
        } else {
            extend_shortest_way(&mut path, from.output);
            path.push(to.output, eastward_in_projection(from, to, reprojection));
        }
    }
    Ok(path)
}

/// Adds a position, unless the path is there already.
fn extend_shortest_way(path: &mut UnwrappedPath, position: Position) {
    let Some(&Vertex { position: last, .. }) = path.vertices.last() else {
        path.push(position, 0.0);
        return;
    };
    let eastward = wrap(position[0] - last[0]);
    if eastward.abs() > TOLERANCE || position[1] != last[1] {
        path.push(position, eastward);
    }
}

/// The positions that an edge passes, if it follows meridians to a pole, from one or over one.
///
/// A polar projection has the pole as one point, whose longitude means nothing. In degrees the pole
/// is a line, so the edge needs a vertex there on each meridian that it follows.
fn stops_by_pole(
    from: PositionPair,
    to: PositionPair,
    reprojection: &Reprojection,
) -> Option<Vec<Position>> {
    let starts_at_pole = is_pole(from.output);
    let ends_at_pole = is_pole(to.output);
    let is_half_turn = from.shortest_way_to(to).abs() > 180.0 - TOLERANCE;
    let has_one_end_at_pole = starts_at_pole != ends_at_pole;
    let may_pass_over_pole = !starts_at_pole && !ends_at_pole && is_half_turn;
    if !has_one_end_at_pole && !may_pass_over_pole {
        return None;
    }
    let middle = PositionPair::midpoint(from, to, reprojection)?;
    let leaves_on_meridian = middle.is_on_meridian_of(from);
    let arrives_on_meridian = middle.is_on_meridian_of(to);
    let pole = |on_meridian: PositionPair, near_pole: PositionPair| {
        let [longitude, _, _] = on_meridian.output;
        let [_, latitude, height] = near_pole.output;
        [longitude, 90f64.copysign(latitude), height]
    };
    if starts_at_pole && arrives_on_meridian {
        Some(vec![pole(to, from), to.output])
    } else if ends_at_pole && leaves_on_meridian {
        Some(vec![from.output, pole(from, to)])
    } else if starts_at_pole || ends_at_pole {
        None
    } else if is_pole(middle.output) || leaves_on_meridian || arrives_on_meridian {
        Some(vec![
            from.output,
            pole(from, middle),
            pole(to, middle),
            to.output,
        ])
    } else {
        None
    }
}

/// How many degrees east an edge goes that is straight in its projection.
///
/// Only an edge that might not take the shorter way costs further transformations.
fn eastward_in_projection(
    from: PositionPair,
    to: PositionPair,
    reprojection: &Reprojection,
) -> f64 {
    let is_long = (0..2).any(|axis| (to.source[axis] - from.source[axis]).abs() > LONG_EDGE);
    let jumps = (to.output[0] - from.output[0]).abs() > 90.0;
    if is_long || jumps {
        eastward_by_halves(from, to, reprojection, HALVINGS_MAX)
    } else {
        from.shortest_way_to(to)
    }
}

/// Halves the edge until each part spans at most a quarter turn, and so takes the shorter way.
fn eastward_by_halves(
    from: PositionPair,
    to: PositionPair,
    reprojection: &Reprojection,
    halvings: usize,
) -> f64 {
    let Some(middle) = PositionPair::midpoint(from, to, reprojection) else {
        return from.shortest_way_to(to);
    };
    let half = |from: PositionPair, to: PositionPair| {
        let shortest = from.shortest_way_to(to);
        if shortest.abs() > 90.0 && halvings > 1 {
            eastward_by_halves(from, to, reprojection, halvings - 1)
        } else {
            shortest
        }
    };
    half(from, middle) + half(middle, to)
}

/// Closes a ring. One that touches a pole does not go round it, so its edge along the pole is made
/// to run whichever way brings the ring back to the sheet on which it started.
fn close_along_pole(path: &mut UnwrappedPath) {
    let first = path.vertices[0].position;
    let last = path.vertices[path.vertices.len() - 1].position;
    if first[..2] != last[..2] {
        path.push(first, wrap(first[0] - last[0]));
    }
    let turns = path.turns();
    let along_pole = path.edges().position(|(from, to)| {
        let is_same_hemisphere = from.position[1] * to.position[1] > 0.0;
        is_pole(from.position) && is_pole(to.position) && is_same_hemisphere
    });
    if let Some(edge) = along_pole {
        for vertex in &mut path.vertices[edge + 1..] {
            vertex.sheet -= turns;
        }
    }
}
