//! Finds out which way round the globe each edge of a line or ring goes, which its placed ends do not tell.

use super::path::{Path, Vertex};
use super::{TOLERANCE, wrap};
use crate::geometry::Position;
use crate::geometry::place::Placing;
use crate::reject::Fault;

/// In the source's unit. No shorter edge goes half way round the globe, other than past a pole.
const LONG_EDGE: f64 = 1000.0;
/// How often an edge is halved at most.
const HALVINGS_MAX: usize = 4;

pub(super) fn placed(mut position: Position, placing: &Placing) -> Result<Position, Fault> {
    placing.place(&mut position).map_err(|(_, fault)| fault)?;
    Ok(position)
}

pub(super) fn line(source: &[Position], placing: &Placing) -> Result<Path, Fault> {
    if placing.is_in_degrees {
        from_degrees(source, placing, across_greenwich)
    } else {
        from_projection(source, placing)
    }
}

pub(super) fn ring(source: &[Position], placing: &Placing) -> Result<Path, Fault> {
    let mut path = line(source, placing)?;
    if !placing.is_in_degrees {
        close_along_pole(&mut path);
    } else if path.turns() != 0 {
        // It crossed Greenwich and never came back, so that edge was a long one after all.
        path = from_degrees(source, placing, |from, to| to - from)?;
    }
    Ok(path)
}

/// How far east an edge goes. It goes as it is written, unless it is a step such as from 359 to 1.
fn across_greenwich(from: f64, to: f64) -> f64 {
    let written = to - from;
    let is_past_180 = from.max(to) > 180.0 + TOLERANCE;
    let is_whole_turn = (written.abs() - 360.0).abs() < TOLERANCE;
    if is_past_180 && written.abs() > 270.0 && !is_whole_turn {
        wrap(written)
    } else {
        written
    }
}

fn from_degrees(
    source: &[Position],
    placing: &Placing,
    eastward: fn(f64, f64) -> f64,
) -> Result<Path, Fault> {
    let mut path = Path::default();
    for (index, &[x, y, z]) in source.iter().enumerate() {
        // The two sides of a world-wide shape must still meet after a datum shift.
        let position = placed([if x == -180.0 { 180.0 } else { x }, y, z], placing)?;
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
struct Sample {
    source: Position,
    placed: Position,
}

impl Sample {
    fn new(source: Position, placing: &Placing) -> Result<Self, Fault> {
        let placed = placed(source, placing)?;
        Ok(Self { source, placed })
    }

    /// The middle of an edge, unless that is off the map.
    fn between(from: Self, to: Self, placing: &Placing) -> Option<Self> {
        let source = std::array::from_fn(|axis| from.source[axis].midpoint(to.source[axis]));
        Self::new(source, placing).ok()
    }

    fn shortest_way_to(self, other: Self) -> f64 {
        wrap(other.placed[0] - self.placed[0])
    }

    fn is_on_meridian_of(self, other: Self) -> bool {
        self.shortest_way_to(other).abs() < TOLERANCE
    }
}

fn is_pole(position: Position) -> bool {
    position[1].abs() > 90.0 - TOLERANCE
}

fn from_projection(source: &[Position], placing: &Placing) -> Result<Path, Fault> {
    let samples = source.iter().map(|&source| Sample::new(source, placing));
    let mut samples = samples.collect::<Result<Vec<_>, _>>()?;
    samples.dedup_by(|a, b| is_pole(a.placed) && a.source[..2] == b.source[..2]);
    if let [only] = samples[..] {
        samples = vec![only; source.len()];
    }
    let mut path = Path::default();
    for edge in samples.windows(2) {
        let from = edge[0];
        let to = edge[1];
        if let Some(stops) = by_pole(from, to, placing) {
            for stop in stops {
                go_shortest_way(&mut path, stop);
            }
        } else {
            go_shortest_way(&mut path, from.placed);
            path.push(to.placed, eastward(from, to, placing));
        }
    }
    Ok(path)
}

/// Adds a position, unless the path is there already.
fn go_shortest_way(path: &mut Path, position: Position) {
    let Some(&Vertex { position: last, .. }) = path.vertices.last() else {
        return path.push(position, 0.0);
    };
    let eastward = wrap(position[0] - last[0]);
    if eastward.abs() > TOLERANCE || position[1] != last[1] {
        path.push(position, eastward);
    }
}

/// The way of an edge that follows meridians to a pole, from it or over it.
///
/// A polar projection has the pole as one point, whose longitude means nothing. In degrees it is a line.
fn by_pole(from: Sample, to: Sample, placing: &Placing) -> Option<Vec<Position>> {
    let starts_at_pole = is_pole(from.placed);
    let ends_at_pole = is_pole(to.placed);
    let is_half_turn = from.shortest_way_to(to).abs() > 180.0 - TOLERANCE;
    if starts_at_pole == ends_at_pole && (starts_at_pole || !is_half_turn) {
        return None;
    }
    let middle = Sample::between(from, to, placing)?;
    let leaves_on_meridian = middle.is_on_meridian_of(from);
    let arrives_on_meridian = middle.is_on_meridian_of(to);
    let pole = |meridian: Sample, near: Sample| {
        [
            meridian.placed[0],
            90f64.copysign(near.placed[1]),
            near.placed[2],
        ]
    };
    if starts_at_pole && arrives_on_meridian {
        Some(vec![pole(to, from), to.placed])
    } else if ends_at_pole && leaves_on_meridian {
        Some(vec![from.placed, pole(from, to)])
    } else if starts_at_pole || ends_at_pole {
        None
    } else if is_pole(middle.placed) || leaves_on_meridian || arrives_on_meridian {
        Some(vec![
            from.placed,
            pole(from, middle),
            pole(to, middle),
            to.placed,
        ])
    } else {
        None
    }
}

/// How far east an edge goes that is straight in its projection. Only doubtful ones cost more transformations.
fn eastward(from: Sample, to: Sample, placing: &Placing) -> f64 {
    let is_long = (0..2).any(|axis| (to.source[axis] - from.source[axis]).abs() > LONG_EDGE);
    let jumps = (to.placed[0] - from.placed[0]).abs() > 90.0;
    if is_long || jumps {
        eastward_by_halves(from, to, placing, HALVINGS_MAX)
    } else {
        from.shortest_way_to(to)
    }
}

fn eastward_by_halves(from: Sample, to: Sample, placing: &Placing, halvings: usize) -> f64 {
    let Some(middle) = Sample::between(from, to, placing) else {
        return from.shortest_way_to(to);
    };
    let half = |from: Sample, to: Sample| {
        let shortest = from.shortest_way_to(to);
        if shortest.abs() > 90.0 && halvings > 1 {
            eastward_by_halves(from, to, placing, halvings - 1)
        } else {
            shortest
        }
    };
    half(from, middle) + half(middle, to)
}

/// A ring that touches a pole does not go round it, and its edge along the pole runs whichever way makes that so.
fn close_along_pole(path: &mut Path) {
    let first = path.vertices[0].position;
    let last = path.vertices[path.vertices.len() - 1].position;
    if first[..2] != last[..2] {
        path.push(first, wrap(first[0] - last[0]));
    }
    let turns = path.turns();
    let along_pole = path.edges().position(|(from, to)| {
        is_pole(from.position) && is_pole(to.position) && from.position[1] * to.position[1] > 0.0
    });
    if let Some(edge) = along_pole {
        for vertex in &mut path.vertices[edge + 1..] {
            vertex.sheet -= turns;
        }
    }
}
