//! Geometries as the status page draws them: in longitude and latitude, and with a bounded number of vertices.

use geosluice_parse::geometry::{GeometryType, Globe, Reference, Shape};
use serde::Serialize;

/// With fewer, a ring would lose its shape.
const PATH_VERTICES_MIN: usize = 16;
/// Six decimals of a degree are a decimetre.
const STEPS_A_DEGREE: f64 = 1e6;

/// A table whose rows can be shown on the map.
pub trait Drawable: Send + Sync {
    /// Draws its first `rows_max` rows with about `vertices_max` vertices in all.
    fn draw(&self, rows_max: usize, vertices_max: usize) -> Vec<NamedDrawing>;
}

#[derive(Serialize)]
pub struct NamedDrawing {
    pub id: String,
    #[serde(flatten)]
    pub drawing: Drawing,
}

#[derive(Default, Serialize)]
pub struct Drawing {
    parts: Vec<DrawnPart>,
    /// Whether vertices or parts were left out.
    simplified: bool,
}

/// One point, line or polygon.
#[derive(Serialize)]
struct DrawnPart {
    polygon: bool,
    /// In metres.
    radius: f64,
    paths: Vec<Vec<[f64; 2]>>,
}

/// Makes one drawing.
pub struct Pen<'a> {
    globe: &'a mut Globe,
    reference: Reference,
    /// One vertex in so many is kept.
    stride: usize,
    vertices_left: usize,
    drawing: Drawing,
}

impl<'a> Pen<'a> {
    /// For a geometry that has `vertices`, of which about `allowance` may be drawn.
    pub fn new(
        globe: &'a mut Globe,
        reference: Reference,
        vertices: usize,
        allowance: usize,
    ) -> Self {
        let allowance = allowance.max(PATH_VERTICES_MIN);
        Self {
            globe,
            reference,
            stride: vertices.div_ceil(allowance).max(1),
            // Short paths are not thinned, so they need room beyond the allowance.
            vertices_left: 2 * allowance,
            drawing: Drawing::default(),
        }
    }

    pub fn add_part<V: AsRef<[f64]>>(&mut self, polygon: bool, radius: f64, paths: &[&[V]]) {
        let mut drawn = Vec::new();
        for path in paths {
            if self.vertices_left == 0 {
                self.drawing.simplified = true;
                break;
            }
            let path = self.path(path);
            if !path.is_empty() {
                drawn.push(path);
            }
        }
        if !drawn.is_empty() {
            self.drawing.parts.push(DrawnPart {
                polygon,
                radius,
                paths: drawn,
            });
        }
    }

    /// Keeps both ends. A vertex that has no place on the globe is left out.
    fn path<V: AsRef<[f64]>>(&mut self, vertices: &[V]) -> Vec<[f64; 2]> {
        let Some((last, others)) = vertices.split_last() else {
            return Vec::new();
        };
        let stride = self.stride.min(vertices.len() / PATH_VERTICES_MIN).max(1);
        self.drawing.simplified |= stride > 1;
        let mut path = Vec::new();
        for vertex in others.iter().step_by(stride).chain([last]) {
            let vertex = vertex.as_ref();
            let position = [vertex[0], vertex[1], f64::NAN];
            if let Ok(degrees) = self.globe.place(position, self.reference) {
                path.push(degrees.map(|value| (value * STEPS_A_DEGREE).round() / STEPS_A_DEGREE));
            }
        }
        self.vertices_left = self.vertices_left.saturating_sub(path.len());
        path
    }

    fn add_shape(&mut self, shape: &Shape) {
        match shape.kind {
            GeometryType::Point | GeometryType::LineString => {
                self.add_part(false, 0.0, &[&shape.positions[..]]);
            }
            GeometryType::Polygon => {
                let rings: Vec<_> = shape.parts.iter().map(|ring| &ring.positions[..]).collect();
                self.add_part(true, 0.0, &rings);
            }
            _ => {
                for part in &shape.parts {
                    self.add_shape(part);
                }
            }
        }
    }

    pub fn finish(self) -> Drawing {
        self.drawing
    }
}

impl Drawing {
    pub fn of_shape(
        globe: &mut Globe,
        shape: &Shape,
        reference: Reference,
        allowance: usize,
    ) -> Self {
        let mut pen = Pen::new(globe, reference, vertex_count(shape), allowance);
        pen.add_shape(shape);
        pen.finish()
    }
}

fn vertex_count(shape: &Shape) -> usize {
    shape.positions.len() + shape.parts.iter().map(vertex_count).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draw(shape: &Shape, allowance: usize) -> Drawing {
        Drawing::of_shape(&mut Globe::default(), shape, Reference::WGS84, allowance)
    }

    #[test]
    fn a_long_line_is_thinned_and_keeps_its_ends() {
        let positions = (0..=1000).map(|step| [f64::from(step) / 100.0, 1.0, f64::NAN]);
        let line = Shape::of_positions(GeometryType::LineString, positions.collect());
        let whole = draw(&line, 1001);
        assert_eq!(
            (whole.parts[0].paths[0].len(), whole.simplified),
            (1001, false)
        );

        let thinned = draw(&line, 100);
        let path = &thinned.parts[0].paths[0];
        assert!(thinned.simplified && path.len() <= 101);
        assert_eq!((path[0], path[path.len() - 1]), ([0.0, 1.0], [10.0, 1.0]));
    }

    #[test]
    fn many_small_parts_are_bounded_too() {
        let point = Shape::of_positions(GeometryType::Point, vec![[1.0, 2.0, f64::NAN]]);
        let points = Shape::of_parts(GeometryType::MultiPoint, vec![point; 1000]);
        let drawing = draw(&points, 100);
        assert_eq!((drawing.parts.len(), drawing.simplified), (200, true));
    }
}
