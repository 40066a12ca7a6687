//! Events as bytes.

pub mod avro;
mod column;
pub mod csv;
mod geometry;
pub mod json;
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
    /// A feature's geometry, which is not among its columns.
    shape: Option<Column<'a>>,
}

impl<'a> Rows<'a> {
    pub fn new(notation: Notation, events: &'a RecordBatch) -> Self {
        let mut columns = Column::all(events);
        let is_feature = matches!(notation, Notation::GeoJson | Notation::EsriJson);
        let shape = schema::primary_geometry(events.schema_ref())
            .filter(|_| is_feature)
            .map(|at| columns.remove(at));
        Self {
            notation,
            columns,
            shape,
        }
    }

    /// After a fault, `out` ends in part of the row.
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
                    _ => json::any(column, row, out),
                });
                self.close_feature(row, out)?;
            }
        }
        Ok(())
    }

    fn close_feature(&self, row: usize, out: &mut Vec<u8>) -> Result<(), Fault> {
        out.extend_from_slice(br#","geometry":"#);
        match self.shape.as_ref().filter(|shape| !shape.is_null(row)) {
            Some(Column {
                values: Values::Geometry(values, _),
                name,
                ..
            }) => match self.notation {
                Notation::GeoJson => geometry::geojson(values.value(row), out),
                _ => geometry::esri(values.value(row), out)
                    .map_err(|why| Fault::new(Cause::Sink, why).in_field(name))?,
            },
            _ => out.extend_from_slice(b"null"),
        }
        out.push(b'}');
        Ok(())
    }
}
