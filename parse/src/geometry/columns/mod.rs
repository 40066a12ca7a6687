//! Finishes the geometry columns of a batch, once all of its fields have been decoded.
//!
//! The values of each geometry field are checked against their spatial reference and transformed
//! to the feed's. If the feed names an x and a y, a column of points is built and appended. Every
//! column keeps its length: a faulty row is only reported, and the caller then removes it.

mod batch;
mod doubles;
mod point_builder;
mod points;
mod settings;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;

pub use self::batch::BatchReprojector;
use self::doubles::to_doubles;
pub use self::point_builder::PointBuilder;
use self::points::build_points;
use self::settings::{FieldPath, SourceReference};
use super::reproject::Reprojector;
use super::{Reference, wkb};
use crate::reject::{Cause, Fault};
use crate::settings::{SettingError, Settings};

/// Each fault with the index of its row.
type RowFaults = Vec<(usize, Fault)>;

pub(crate) struct GeometryColumns {
    /// The fields for x, y and perhaps z. It is empty if no point is built.
    axes: Vec<FieldPath>,
    /// The fields of the type geometry. None of them is nested.
    shapes: Vec<FieldPath>,
    source: SourceReference,
    reprojector: Reprojector,
    shape_output: ShapeOutput,
}

/// What a column gets of a line or a polygon that has no fault.
#[derive(Clone, Copy)]
enum ShapeOutput {
    Reprojected,
    /// See [`Settings::defers_cuts`].
    AsItCame,
}

/// The spatial reference of each row of a batch.
#[derive(Clone, Copy)]
struct RowReferences<'a> {
    default: Reference,
    /// It is `None` unless `geometry.spatial_reference` names a field.
    by_row: Option<&'a [Reference]>,
}

impl RowReferences<'_> {
    fn of(&self, row: usize) -> Reference {
        match self.by_row {
            Some(references) => references[row],
            None => self.default,
        }
    }
}

impl GeometryColumns {
    /// Marks the geometry columns in `fields`, and adds the field of the built point.
    pub fn new(settings: &Settings, fields: &mut Vec<Field>) -> Result<Self, SettingError> {
        let source = settings::source_reference(settings)?;
        let reprojector = settings::reprojector(settings, source.default)?;
        let axes = settings::point_axes(settings)?;
        let output = reprojector.output_reference(source.default);
        let builds_point = !axes.is_empty();
        let shapes = settings::mark_geometry_fields(settings, output, builds_point, fields)?;
        if builds_point {
            settings::add_point_field(output, axes.len(), fields)?;
        }
        Ok(Self {
            axes,
            shapes,
            source,
            reprojector,
            shape_output: if settings.defers_cuts {
                ShapeOutput::AsItCame
            } else {
                ShapeOutput::Reprojected
            },
        })
    }

    pub fn apply(&mut self, columns: &mut Vec<ArrayRef>, faults: &mut RowFaults) {
        let default = self.source.default;
        let mut by_row = None;
        if let Some(field) = &self.source.field {
            by_row = Some(read_references(field, columns, default, faults));
        }
        let references = RowReferences {
            default,
            by_row: by_row.as_deref(),
        };

        let reprojector = &mut self.reprojector;
        for field in &self.shapes {
            let shapes = reproject_column(
                field,
                columns,
                references,
                reprojector,
                self.shape_output,
                faults,
            );
            columns[field.indexes[0]] = Arc::new(shapes);
        }
        if !self.axes.is_empty() {
            let points = build_points(&self.axes, columns, references, reprojector, faults);
            columns.push(Arc::new(points));
        }
    }
}

/// Reads each row's reference from a string or a numeric field. A null means the default.
fn read_references(
    field: &FieldPath,
    columns: &[ArrayRef],
    default: Reference,
    faults: &mut RowFaults,
) -> Vec<Reference> {
    let column = field.column_in(columns);
    let mut parse = |row: usize, text: &str| match text.trim() {
        // The SRIDs 0 and -1 mean that there is no reference.
        "" | "0" | "-1" => default,
        text => match Reference::parse(text) {
            Ok(reference) => reference,
            Err(why) => {
                faults.push((row, Fault::new(Cause::Geometry, why).in_field(&field.name)));
                default
            }
        },
    };
    let mut references = vec![default; column.len()];
    if let Some(texts) = column.as_string_opt::<i32>() {
        for (row, text) in texts.iter().enumerate() {
            if let Some(text) = text {
                references[row] = parse(row, text);
            }
        }
    } else {
        for (row, number) in to_doubles(column).iter().enumerate() {
            if let Some(number) = number {
                references[row] = parse(row, &number.to_string());
            }
        }
    }
    references
}

fn reproject_column(
    field: &FieldPath,
    columns: &[ArrayRef],
    references: RowReferences,
    reprojector: &mut Reprojector,
    shape_output: ShapeOutput,
    faults: &mut RowFaults,
) -> BinaryArray {
    let values: &BinaryArray = field.column_in(columns).as_binary();
    let mut bytes = Vec::with_capacity(values.values().len());
    let mut offsets = vec![0];
    for (row, value) in values.iter().enumerate() {
        if let Some(value) = value {
            // A reference in the value itself wins over that of its row.
            let source = match wkb::reference(value) {
                Reference::UNSET => references.of(row),
                own => own,
            };
            if let Err(fault) =
                reproject_value(value, source, reprojector, shape_output, &mut bytes)
            {
                faults.push((row, fault.in_field(&field.name)));
            }
        }
        offsets.push(bytes.len() as i32);
    }
    let offsets = OffsetBuffer::new(offsets.into());
    BinaryArray::new(offsets, bytes.into(), values.nulls().cloned())
}

/// Appends the value to `out`, unless it has a fault.
fn reproject_value(
    value: &[u8],
    source: Reference,
    reprojector: &mut Reprojector,
    shape_output: ShapeOutput,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    let output = reprojector.output_reference(source);
    if let Some((mut position, _)) = wkb::as_point(value) {
        let reprojection = reprojector.for_source(source);
        reprojection.apply(&mut position)?;
        wkb::push_point(position, output, out);
    } else {
        let shape = reprojector.reproject_shape(source, value)?;
        match shape_output {
            ShapeOutput::Reprojected => wkb::write(&shape, Some(output), out),
            ShapeOutput::AsItCame => wkb::write(&wkb::read(value).0, Some(source), out),
        }
    }
    Ok(())
}
