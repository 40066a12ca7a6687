//! Transforms the geometry columns of batches that have been decoded already.
//!
//! A decoder transforms to one reference. This gives the same events in another, as one of several sinks may want.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};

use super::settings::FieldPath;
use super::{RowFaults, RowReferences, ShapeOutput, reproject_column};
use crate::geometry::Reference;
use crate::geometry::field::{reference_of, with_reference};
use crate::geometry::reproject::Reprojector;

pub struct BatchReprojector {
    schema: SchemaRef,
    /// Each geometry column, with the reference that it comes in.
    columns: Vec<(FieldPath, Reference)>,
    reprojector: Reprojector,
}

impl BatchReprojector {
    /// `schema` is a decoder's, and `target` is written as `geometry.transform_to` is. With none, each geometry
    /// stays in its own reference.
    pub fn new(
        schema: &Schema,
        target: Option<&str>,
        skips_datum_shift: bool,
    ) -> Result<Self, String> {
        let target = target.map(Reference::parse).transpose()?;
        let mut reprojector = Reprojector::new(target, skips_datum_shift);
        let mut columns = Vec::new();
        let mut fields = Vec::new();
        for (index, field) in schema.fields().iter().enumerate() {
            let Some(source) = reference_of(field) else {
                fields.push(Arc::clone(field));
                continue;
            };
            if let Some(Err(why)) = reprojector.for_source(source).route {
                return Err(why.clone());
            }
            let path = FieldPath {
                indexes: vec![index],
                name: field.name().clone(),
            };
            columns.push((path, source));
            let output = reprojector.output_reference(source);
            fields.push(Arc::new(with_reference(field.as_ref().clone(), output)));
        }
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            columns,
            reprojector,
        })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Every row stays. One that cannot be transformed is added to `faults`, and the caller must remove it.
    pub fn apply(&mut self, batch: &RecordBatch, faults: &mut RowFaults) -> RecordBatch {
        let mut columns = batch.columns().to_vec();
        for (field, source) in &self.columns {
            let references = RowReferences {
                default: *source,
                by_row: None,
            };
            let shapes = reproject_column(
                field,
                &columns,
                references,
                &mut self.reprojector,
                ShapeOutput::Reprojected,
                faults,
            );
            columns[field.indexes[0]] = Arc::new(shapes);
        }
        RecordBatch::try_new(Arc::clone(&self.schema), columns)
            .expect("the columns keep their types")
    }
}
