//! Keeps shapes in degrees within -180 to 180, and cuts those that cross the antimeridian.
//!
//! `unwrap` turns each line or ring into an `UnwrappedPath`, which knows at each vertex how often
//! it has gone round the globe. `path` splits that into lines where it crosses. For a polygon,
//! `polygon` closes the pieces of its rings along the edges of the map, and `faces` links the edges
//! into rings again.

mod faces;
mod path;
mod polygon;
mod unwrap;

use self::polygon::Ring;
use super::reprojection::Reprojection;
use super::{GeometryType, Shape};
use crate::reject::{Cause, Fault};

/// Longitudes this close, in degrees, are the same meridian. It is about a centimetre, which is
/// what senders round the edge of a map to.
const TOLERANCE: f64 = 1e-7;

/// Reprojects a shape to an output that is in degrees, and cuts it at the antimeridian.
///
/// A shape that does not cross keeps its kind and the order of its vertices.
pub(super) fn reproject_and_cut(
    shape: &Shape,
    reprojection: &Reprojection,
) -> Result<Shape, Fault> {
    let parts = match shape.kind {
        GeometryType::Point => {
            let position = unwrap::reprojected(shape.positions[0], reprojection)?;
            return Ok(Shape::point(position));
        }
        GeometryType::LineString => {
            let lines = cut_lines(std::slice::from_ref(shape), reprojection)?;
            return Ok(Shape::of_one_or_more(GeometryType::MultiLineString, lines));
        }
        GeometryType::Polygon => {
            let polygons = cut_polygons(std::slice::from_ref(shape), reprojection)?;
            return Ok(Shape::of_one_or_more(GeometryType::MultiPolygon, polygons));
        }
        GeometryType::MultiLineString => cut_lines(&shape.parts, reprojection)?,
        GeometryType::MultiPolygon => cut_polygons(&shape.parts, reprojection)?,
        GeometryType::MultiPoint | GeometryType::GeometryCollection => shape
            .parts
            .iter()
            .map(|part| reproject_and_cut(part, reprojection))
            .collect::<Result<_, _>>()?,
    };
    Ok(Shape::of_parts(shape.kind, parts))
}

fn cut_lines(sources: &[Shape], reprojection: &Reprojection) -> Result<Vec<Shape>, Fault> {
    let mut lines = Vec::new();
    for source in sources {
        let path = unwrap::line(&source.positions, reprojection)?;
        lines.extend(path.split_into_lines());
    }
    Ok(lines)
}

fn cut_polygons(sources: &[Shape], reprojection: &Reprojection) -> Result<Vec<Shape>, Fault> {
    let mut polygons = Vec::new();
    for source in sources {
        let mut rings = Vec::new();
        for ring in &source.parts {
            let path = unwrap::ring(&ring.positions, reprojection)?;
            rings.push(Ring::new(path, &ring.positions));
        }
        polygons.push(rings);
    }
    let has_vertex_at = |longitude: f64| {
        sources
            .iter()
            .any(|source| source.any_position(&|position| position[0] == longitude))
    };
    let was_already_cut =
        reprojection.is_source_in_degrees && has_vertex_at(180.0) && has_vertex_at(-180.0);
    polygon::cut(polygons, was_already_cut).map_err(|why| {
        let reason = format!("the polygon cannot be split at longitude 180, because it {why}");
        Fault::new(Cause::Geometry, reason)
    })
}
