//! Keeps shapes in degrees within -180 to 180, and cuts those that cross the antimeridian.
//!
//! `follow` turns each line or ring into a `Path`, which knows how often it has gone round the globe at each vertex.
//! A path falls into lines where it crosses. `polygon` closes the pieces of rings along the edges of the map, and
//! `faces` links them into rings again.

mod faces;
mod follow;
mod path;
mod polygon;

use self::polygon::Ring;
use super::place::Placing;
use super::{Kind, Shape};
use crate::reject::{Cause, Fault};

/// Longitudes this close are the same meridian. It is about a centimetre, to which senders round a map's edge.
const TOLERANCE: f64 = 1e-7;

/// The same meridian within -180 to 180, for a longitude of up to one turn beyond.
#[inline]
pub(super) fn wrap(longitude: f64) -> f64 {
    if longitude > 180.0 {
        longitude - 360.0
    } else if longitude < -180.0 {
        longitude + 360.0
    } else {
        longitude
    }
}

/// Places a shape, whose result must be in degrees. What does not cross keeps its kind and the order of its vertices.
pub(super) fn place_and_cut(shape: &Shape, placing: &Placing) -> Result<Shape, Fault> {
    match shape.kind {
        Kind::Point => {
            let position = follow::placed(shape.positions[0], placing)?;
            Ok(Shape::of_positions(Kind::Point, vec![position]))
        }
        Kind::LineString => {
            let lines = lines(std::slice::from_ref(shape), placing)?;
            Ok(Shape::of_one_or_more(Kind::MultiLineString, lines))
        }
        Kind::Polygon => {
            let polygons = polygons(std::slice::from_ref(shape), placing)?;
            Ok(Shape::of_one_or_more(Kind::MultiPolygon, polygons))
        }
        Kind::MultiLineString => Ok(Shape::of_parts(shape.kind, lines(&shape.parts, placing)?)),
        Kind::MultiPolygon => Ok(Shape::of_parts(
            shape.kind,
            polygons(&shape.parts, placing)?,
        )),
        Kind::MultiPoint | Kind::GeometryCollection => {
            let parts = shape.parts.iter().map(|part| place_and_cut(part, placing));
            Ok(Shape::of_parts(
                shape.kind,
                parts.collect::<Result<_, _>>()?,
            ))
        }
    }
}

fn lines(sources: &[Shape], placing: &Placing) -> Result<Vec<Shape>, Fault> {
    let mut lines = Vec::new();
    for source in sources {
        lines.extend(follow::line(&source.positions, placing)?.lines());
    }
    Ok(lines)
}

fn polygons(sources: &[Shape], placing: &Placing) -> Result<Vec<Shape>, Fault> {
    let mut polygons = Vec::new();
    for source in sources {
        let mut rings = Vec::new();
        for ring in &source.parts {
            let path = follow::ring(&ring.positions, placing)?;
            rings.push(Ring::new(path, &ring.positions));
        }
        polygons.push(rings);
    }
    let has_vertex_at = |x: f64| {
        sources
            .iter()
            .any(|source| source.any(&|position| position[0] == x))
    };
    let is_split = placing.is_in_degrees && has_vertex_at(180.0) && has_vertex_at(-180.0);
    polygon::cut(polygons, is_split).map_err(|why| {
        let reason = format!("the polygon cannot be cut at longitude 180, as it {why}");
        Fault::new(Cause::Geometry, reason)
    })
}
