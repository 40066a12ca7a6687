//! Writes one GeoParquet 1.1 file, a whole row group at a time.
//!
//! The `geo` metadata describes all that the file holds, so it is added last.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use parquet::arrow::arrow_writer::compute_leaves;
use parquet::file::metadata::KeyValue;
use parquet::file::writer::SerializedFileWriter;
use serde_json::{Value, json};

use super::drafts::Draft;
use super::geometry::{EDGE_NAMES, GeometryStatistics};
use super::layout::FileLayout;

/// About what a writer holds in memory for its buffer, for each column, and for each column of a written row group.
const WRITER_BYTES: usize = 10 << 10;
const COLUMN_BYTES: usize = 256;
const COLUMN_CHUNK_BYTES: usize = 768;

/// A file that is being written. It cannot be read until `finish` has written its footer.
pub struct GeoParquetWriter {
    writer: SerializedFileWriter<Draft>,
    layout: Arc<FileLayout>,
    /// One for each of the layout's geometry columns.
    statistics: Vec<GeometryStatistics>,
}

impl GeoParquetWriter {
    pub fn new(draft: Draft, layout: &Arc<FileLayout>) -> io::Result<Self> {
        let schema = Arc::clone(&layout.parquet_schema);
        Ok(Self {
            writer: SerializedFileWriter::new(draft, schema, Arc::clone(&layout.properties))?,
            layout: Arc::clone(layout),
            statistics: vec![GeometryStatistics::EMPTY; layout.geometry_columns.len()],
        })
    }

    pub fn write_row_group(&mut self, events: &RecordBatch) -> io::Result<()> {
        let mut columns = events.columns().to_vec();
        let geometry_columns = &self.layout.geometry_columns;
        for (column, statistics) in geometry_columns.iter().zip(&mut self.statistics) {
            let (geometries, boxes) = statistics.convert(columns[column.index].as_binary());
            columns[column.index] = geometries;
            if self.layout.primary == Some(column.index) {
                columns.push(boxes);
            }
        }

        // An encoder takes over a megabyte, so only those of one field exist at a time.
        let mut row_group = self.writer.next_row_group()?;
        let fields = self
            .layout
            .schema
            .fields()
            .iter()
            .zip(&self.layout.encoder_factories);
        for ((field, factory), column) in fields.zip(columns) {
            let encoders = factory.create_column_writers(0)?;
            for (leaf, mut encoder) in compute_leaves(field, &column)?.iter().zip(encoders) {
                encoder.write(leaf)?;
                encoder.close()?.append_to_row_group(&mut row_group)?;
            }
        }
        row_group.close()?;
        Ok(())
    }

    pub fn byte_len(&self) -> usize {
        self.writer.bytes_written()
    }

    /// About how much memory it takes between row groups.
    pub fn memory_bytes(&self) -> usize {
        let row_groups = self.writer.flushed_row_groups().len();
        let columns = self.writer.schema_descr().num_columns();
        WRITER_BYTES + columns * (COLUMN_BYTES + row_groups * COLUMN_CHUNK_BYTES)
    }

    /// Closes the file until more is written.
    pub fn pause(&mut self) -> io::Result<()> {
        self.writer.flush()?;
        self.writer.inner_mut().close()
    }

    /// Writes the footer, and returns where the file is.
    pub fn finish(mut self) -> io::Result<PathBuf> {
        if let Some(primary) = self.layout.primary {
            let geo = self.geo_metadata(primary).to_string();
            self.writer
                .append_key_value_metadata(KeyValue::new("geo".into(), geo));
        }
        let mut draft = self.writer.into_inner()?;
        draft.close()?;
        Ok(draft.path)
    }

    fn geo_metadata(&self, primary: usize) -> Value {
        let schema = &self.layout.schema;
        let mut columns = serde_json::Map::new();
        for (column, statistics) in self.layout.geometry_columns.iter().zip(&self.statistics) {
            let name = schema.field(column.index).name();
            columns.insert(name.clone(), statistics.column_metadata(&column.crs));
        }
        let primary_name = schema.field(primary).name();
        let bbox_name = schema.field(schema.fields().len() - 1).name();
        let edge_paths = Value::from_iter(EDGE_NAMES.map(|edge| (edge, json!([bbox_name, edge]))));
        columns[primary_name]["covering"] = json!({ "bbox": edge_paths });
        json!({ "version": "1.1.0", "primary_column": primary_name, "columns": columns })
    }
}
