//! Encodes batches of events for the sinks, one row at a time.
//!
//! [`Rows`] writes the text formats: JSON, GeoJSON, Esri JSON and CSV. [`avro`] writes Avro. Every
//! encoder appends to a buffer that the caller owns and reuses.

pub mod avro;
mod column;
pub mod csv;
mod geometry;
pub mod json;
pub mod json_syntax;
pub mod scalar;

use arrow_array::RecordBatch;
use geosluice_parse::{Cause, Fault, schema};

pub use self::column::{Column, Values};

/// The ways to write one event as text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Notation {
    Json,
    GeoJson,
    EsriJson,
    Csv { guards_formulas: bool },
}

/// A batch, ready to be written a row at a time.
pub struct Rows<'a> {
    notation: Notation,
    columns: Vec<Column<'a>>,
    /// GeoJSON and Esri JSON write the primary geometry apart from the other columns, so for them
    /// it is here and not in `columns`.
    feature_geometry: Option<Column<'a>>,
}

impl<'a> Rows<'a> {
    pub fn new(notation: Notation, events: &'a RecordBatch) -> Self {
        let mut columns = Column::all(events);
        let is_feature = matches!(notation, Notation::GeoJson | Notation::EsriJson);
        let feature_geometry = match schema::primary_geometry(events.schema_ref()) {
            Some(index) if is_feature => Some(columns.remove(index)),
            _ => None,
        };
        Self {
            notation,
            columns,
            feature_geometry,
        }
    }

    /// Appends one row. After a fault, `out` ends in an incomplete row, which the caller must
    /// remove.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> Result<(), Fault> {
        match self.notation {
            Notation::Json => json::object(&self.columns, row, out),
            Notation::Csv { guards_formulas } => csv::row(&self.columns, row, guards_formulas, out),
            Notation::GeoJson => {
                out.extend_from_slice(br#"{"type":"Feature","properties":"#);
                json::object(&self.columns, row, out);
                self.close_feature(row, out)?;
            }
            Notation::EsriJson => {
                out.extend_from_slice(br#"{"attributes":"#);
                json::object_with(&self.columns, out, |column, out| match column.values {
                    Values::Timestamp(values) if !column.is_null(row) => {
                        scalar::epoch_millis(values[row], out)
                    }
                    _ => json::value_out_of_line(column, row, out),
                });
                self.close_feature(row, out)?;
            }
        }
        Ok(())
    }

    /// Writes a feature's last member, its geometry, and the closing brace.
    fn close_feature(&self, row: usize, out: &mut Vec<u8>) -> Result<(), Fault> {
        out.extend_from_slice(br#","geometry":"#);
        if let Some(column) = &self.feature_geometry
            && !column.is_null(row)
            && let Values::Geometry(values, _) = column.values
        {
            match self.notation {
                Notation::GeoJson => geometry::geojson(values.value(row), out),
                _ => geometry::esri(values.value(row), out)
                    .map_err(|why| Fault::new(Cause::Sink, why).in_field(column.name))?,
            }
        } else {
            out.extend_from_slice(b"null");
        }
        out.push(b'}');
        Ok(())
    }
}
