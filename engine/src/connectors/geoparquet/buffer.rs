//! Holds a writer's rows until there are enough to arrange in row groups.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{ArrowError, SchemaRef};
use arrow_select::concat::{concat, concat_batches};

/// Batches are joined once they take this much, since one of a few rows is mostly spare room.
const RECENT_BYTES_MAX: usize = 1 << 20;
const RECENT_BATCHES_MIN: usize = 2;

pub struct RowBuffer {
    schema: SchemaRef,
    recent: Vec<RecordBatch>,
    recent_bytes: usize,
    /// For each column, the pieces that come before the recent batches.
    columns: Vec<Vec<ArrayRef>>,
    column_bytes: usize,
}

impl RowBuffer {
    pub fn new(schema: &SchemaRef) -> Self {
        Self {
            schema: Arc::clone(schema),
            recent: Vec::new(),
            recent_bytes: 0,
            columns: vec![Vec::new(); schema.fields().len()],
            column_bytes: 0,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.recent_bytes + self.column_bytes
    }

    pub fn push(&mut self, rows: RecordBatch) -> Result<(), ArrowError> {
        self.recent_bytes += rows.get_array_memory_size();
        self.recent.push(rows);
        if self.recent_bytes >= RECENT_BYTES_MAX && self.recent.len() >= RECENT_BATCHES_MIN {
            self.join_recent()?;
        }
        Ok(())
    }

    fn join_recent(&mut self) -> Result<(), ArrowError> {
        let joined = concat_batches(&self.schema, &std::mem::take(&mut self.recent))?;
        self.recent_bytes = 0;
        self.column_bytes += joined.get_array_memory_size();
        for (pieces, array) in self.columns.iter_mut().zip(joined.columns()) {
            pieces.push(Arc::clone(array));
        }
        Ok(())
    }

    /// Empties the buffer. Columns are joined one by one, so that the rows are never in memory twice.
    pub fn take(&mut self) -> Result<RecordBatch, ArrowError> {
        self.join_recent()?;
        self.column_bytes = 0;
        let mut columns = Vec::new();
        for pieces in &mut self.columns {
            let pieces = std::mem::take(pieces);
            let arrays: Vec<&dyn Array> = pieces.iter().map(AsRef::as_ref).collect();
            columns.push(concat(&arrays)?);
        }
        RecordBatch::try_new(Arc::clone(&self.schema), columns)
    }
}
