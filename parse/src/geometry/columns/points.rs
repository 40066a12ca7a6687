//! Builds a column of points from the columns of their coordinates.
//!
//! A point is null if its x or its y is. A null z only leaves it without a height.

use arrow_array::{Array, ArrayRef, BinaryArray, Float64Array};
use arrow_buffer::{NullBuffer, OffsetBuffer};

use super::doubles::to_doubles;
use super::settings::FieldPath;
use super::{RowFaults, RowReferences};
use crate::geometry::reproject::Reprojector;
use crate::geometry::{Reference, wkb};
use crate::kernel;

/// `axes` holds the fields for x, y and perhaps z.
pub(super) fn build_points(
    axes: &[FieldPath],
    columns: &[ArrayRef],
    references: RowReferences,
    reprojector: &mut Reprojector,
    faults: &mut RowFaults,
) -> BinaryArray {
    let read_axis = |axis: &FieldPath| to_doubles(axis.column_in(columns));
    let xs = read_axis(&axes[0]);
    let ys = read_axis(&axes[1]);
    let heights = axes.get(2).map(read_axis);
    let nulls = NullBuffer::union(xs.nulls(), ys.nulls());

    let mut reprojection = reprojector.for_source(references.default);
    let are_alike = references.by_row.is_none() && heights.is_none();
    if are_alike && reprojection.changes_nothing(xs.values(), ys.values()) {
        return copy_points(xs.values(), ys.values(), reprojection.output, nulls);
    }

    let mut bytes = vec![0; xs.len() * wkb::POINT_BYTES_MAX];
    let mut len = 0;
    let mut offsets = vec![0; xs.len() + 1];
    let points = xs.values().iter().zip(ys.values());
    for (row, ((&x, &y), end_offset)) in points.zip(&mut offsets[1..]).enumerate() {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            let mut position = [x, y, height_at(heights.as_ref(), row)];
            if let Some(by_row) = references.by_row {
                reprojection = reprojector.for_source(by_row[row]);
            }
            if let Err(error) = reprojection.apply(&mut position) {
                faults.push((row, error.fault.in_field(&axes[error.axis].name)));
            }
            let room = bytes[len..].first_chunk_mut().expect("room for each row");
            len += wkb::put_point(room, position, reprojection.output);
        }
        *end_offset = len as i32;
    }
    bytes.truncate(len);
    BinaryArray::new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls)
}

#[inline]
fn height_at(heights: Option<&Float64Array>, row: usize) -> f64 {
    match heights {
        Some(heights) if heights.is_valid(row) => heights.value(row),
        _ => f64::NAN,
    }
}

/// The fast path, in which every value has the same length. Null rows get a point too, unseen.
fn copy_points(
    xs: &[f64],
    ys: &[f64],
    reference: Reference,
    nulls: Option<NullBuffer>,
) -> BinaryArray {
    let points: Vec<_> = xs
        .iter()
        .zip(ys)
        .map(|(&x, &y)| wkb::point_2d(x, y, reference))
        .collect();
    let offsets = (0..xs.len() as i32 + 1)
        .map(|row| row * wkb::POINT_2D_BYTES as i32)
        .collect();
    let bytes = points.into_flattened();
    BinaryArray::new(kernel::offsets(offsets), bytes.into(), nulls)
}
