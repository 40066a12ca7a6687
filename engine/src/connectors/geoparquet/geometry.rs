//! Converts geometries from extended WKB to the ISO WKB of GeoParquet, with their bounding boxes, and sums them up for
//! a file's `geo` metadata.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryArray, Float32Array, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Fields};
use geosluice_parse::geometry::{GeometryType, Position, wkb};
use serde_json::{Value, json};

pub const EDGE_NAMES: [&str; 4] = ["xmin", "ymin", "xmax", "ymax"];
/// The union of this and any other box is that other box.
const EMPTY_BBOX: Bbox = [f64::MAX, f64::MAX, f64::MIN, f64::MIN];

/// The byte order and the type with which a point starts in ISO WKB: 1, or 1001 if it has a z.
const ISO_POINT_HEADER: [u8; 5] = [1, 1, 0, 0, 0];
const ISO_POINT_Z_HEADER: [u8; 5] = [1, 0xE9, 3, 0, 0];

/// A bounding box, with its edges in the order of `EDGE_NAMES`.
type Bbox = [f64; 4];

pub fn edge_fields() -> Fields {
    EDGE_NAMES
        .map(|name| Field::new(name, DataType::Float32, true))
        .into_iter()
        .collect()
}

/// A summary of the values that one geometry column of a file has held, for the `geo` metadata.
#[derive(Clone)]
pub struct GeometryStatistics {
    bbox: Bbox,
    /// The lowest and the highest z, if any value has one.
    z_range: Option<[f64; 2]>,
    /// The `type_bit` of each geometry type that has occurred.
    types: u16,
}

#[inline]
fn type_bit(kind: GeometryType, has_z: bool) -> u16 {
    1 << (kind as u8 + 8 * u8::from(has_z))
}

#[inline]
fn point_bbox(position: &Position) -> Bbox {
    [position[0], position[1], position[0], position[1]]
}

/// No edge is NaN, so plain comparisons do, which are faster than `f64::min` and `f64::max`.
#[inline]
fn bbox_union(a: Bbox, b: Bbox) -> Bbox {
    [
        if a[0] < b[0] { a[0] } else { b[0] },
        if a[1] < b[1] { a[1] } else { b[1] },
        if a[2] < b[2] { b[2] } else { a[2] },
        if a[3] < b[3] { b[3] } else { a[3] },
    ]
}

/// Rounds each edge outwards, so that the box still contains its geometry.
#[inline]
fn bbox_to_f32(bbox: Bbox) -> [f32; 4] {
    let margin = |edge: f64| edge.abs() * f64::from(f32::EPSILON) + f64::from(f32::MIN_POSITIVE);
    let [xmin, ymin, xmax, ymax] = bbox;
    [
        (xmin - margin(xmin)) as f32,
        (ymin - margin(ymin)) as f32,
        (xmax + margin(xmax)) as f32,
        (ymax + margin(ymax)) as f32,
    ]
}

impl GeometryStatistics {
    pub const EMPTY: Self = Self {
        bbox: EMPTY_BBOX,
        z_range: None,
        types: 0,
    };

    #[inline]
    fn add_height(&mut self, z: f64) {
        if !z.is_nan() {
            let [low, high] = self.z_range.unwrap_or([z, z]);
            self.z_range = Some([low.min(z), high.max(z)]);
        }
    }

    /// Adds `values` to the statistics. Returns them as ISO WKB, and their bounding boxes.
    pub fn convert(&mut self, values: &BinaryArray) -> (ArrayRef, ArrayRef) {
        let mut bytes = Vec::with_capacity(values.values().len());
        let mut offsets = Vec::with_capacity(values.len() + 1);
        let mut edge_columns: [_; 4] = std::array::from_fn(|_| Vec::with_capacity(values.len()));
        offsets.push(0);
        for value in values {
            let bbox = match value {
                Some(value) => self.convert_value(value, &mut bytes),
                None => EMPTY_BBOX,
            };
            offsets.push(bytes.len() as i32);
            self.bbox = bbox_union(self.bbox, bbox);
            for (column, edge) in edge_columns.iter_mut().zip(bbox_to_f32(bbox)) {
                column.push(edge);
            }
        }
        let nulls = values.nulls().cloned();
        let offsets = OffsetBuffer::new(offsets.into());
        let geometries = BinaryArray::new(offsets, bytes.into(), nulls.clone());
        let edge_arrays = edge_columns
            .map(|edges| Arc::new(Float32Array::new(edges.into(), nulls.clone())) as ArrayRef);
        let boxes = StructArray::new(edge_fields(), edge_arrays.into(), nulls);
        (Arc::new(geometries), Arc::new(boxes))
    }

    /// Appends one value as ISO WKB, notes its type and heights, and returns its bounding box.
    #[inline]
    fn convert_value(&mut self, value: &[u8], out: &mut Vec<u8>) -> Bbox {
        if let Some((position, _)) = wkb::as_point(value) {
            let has_z = !position[2].is_nan();
            out.extend_from_slice(if has_z {
                &ISO_POINT_Z_HEADER
            } else {
                &ISO_POINT_HEADER
            });
            // The coordinates follow a header of nine bytes. x and y are copied apart from any z,
            // since a copy of a fixed length is faster.
            out.extend_from_slice(&value[9..25]);
            out.extend(&value[25..]);
            self.types |= type_bit(GeometryType::Point, has_z);
            self.add_height(position[2]);
            return point_bbox(&position);
        }
        let (mut shape, _) = wkb::read(value);
        wkb::write(&shape, None, out);
        self.types |= type_bit(shape.kind, shape.has_z());
        let mut bbox = EMPTY_BBOX;
        let Ok(()) = shape.try_each::<std::convert::Infallible>(&mut |position| {
            bbox = bbox_union(bbox, point_bbox(position));
            self.add_height(position[2]);
            Ok(())
        });
        bbox
    }

    /// The column's entry in the `geo` metadata.
    pub fn column_metadata(&self, crs: &Value) -> Value {
        let mut types = BTreeSet::new();
        for kind in GeometryType::ALL {
            if self.types & type_bit(kind, false) != 0 {
                types.insert(kind.name().to_owned());
            }
            if self.types & type_bit(kind, true) != 0 {
                types.insert(format!("{} Z", kind.name()));
            }
        }
        let mut column = json!({ "encoding": "WKB", "geometry_types": types, "crs": crs });
        let [xmin, ymin, xmax, ymax] = self.bbox;
        if let Some([zmin, zmax]) = self.z_range {
            column["bbox"] = json!([xmin, ymin, zmin, xmax, ymax, zmax]);
        } else if self.types != 0 {
            column["bbox"] = json!(self.bbox);
        }
        column
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_union_takes_the_outer_edges() {
        let bbox = [1.0, -4.0, 3.0, 2.0];
        assert_eq!(bbox_union(EMPTY_BBOX, bbox), bbox);
        assert_eq!(
            bbox_union(bbox, [0.0, 0.0, 2.0, 5.0]),
            [0.0, -4.0, 3.0, 5.0]
        );
    }

    #[test]
    fn a_rounded_box_still_contains_its_point() {
        for coordinate in [0.0, 0.1, -47.123456789, 20_037_508.34] {
            let [xmin, ymin, xmax, ymax] = bbox_to_f32([coordinate; 4]).map(f64::from);
            assert!(xmin <= coordinate && coordinate <= xmax);
            assert!(ymin <= coordinate && coordinate <= ymax);
        }
    }
}
