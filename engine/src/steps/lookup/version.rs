//! One version of a lookup's table, as it is made from its rows and as the state log holds it.
//!
//! The stored form is the names and types of the columns that were read, the number of rows, and each column's cells.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::columns::Added;
use super::index::IndexError;
use super::keyed::KeyedTable;
use crate::encode::{Column, json};
use crate::runtime::state::StepTable;
use crate::steps::table::{Prepared, too_large};
use crate::steps::tracks::cells::{self, Cells};
use crate::steps::tracks::{Reader, Writer};
use crate::support::text::hex;

pub struct Version {
    pub keyed: KeyedTable,
    /// The columns that were read.
    pub schema: SchemaRef,
    /// These two are empty unless it is to be logged.
    stored: Vec<u8>,
    digest: String,
}

impl Version {
    pub fn new(rows: &RecordBatch, added: &[Added], is_logged: bool) -> Result<Self, String> {
        let mut version = Self {
            keyed: prepare(rows, added)?,
            schema: rows.schema(),
            stored: Vec::new(),
            digest: String::new(),
        };
        if is_logged {
            write_rows(rows, &mut Writer(&mut version.stored));
            version.digest = hex(&openssl::sha::sha256(&version.stored));
        }
        Ok(version)
    }
}

fn write_rows(rows: &RecordBatch, out: &mut Writer) {
    out.bytes(cells::describe(rows.schema_ref().fields()).as_bytes());
    out.count(rows.num_rows());
    for column in rows.columns() {
        let cells = Cells::of(column);
        (0..rows.num_rows()).for_each(|row| out.cell(cells.get(row)));
    }
}

/// `None` if the stored rows have other columns.
pub fn read_rows(schema: &SchemaRef, input: &mut Reader) -> Option<RecordBatch> {
    if input.text()? != cells::describe(schema.fields()) {
        return None;
    }
    let count = input.count()?;
    let mut columns = Vec::new();
    for field in schema.fields() {
        let cells: Option<Vec<_>> = (0..count).map(|_| input.cell()).collect();
        columns.push(cells::to_column(field.data_type(), &cells?));
    }
    RecordBatch::try_new(Arc::clone(schema), columns).ok()
}

impl Prepared for Version {
    fn row_count(&self) -> usize {
        self.keyed.row_count()
    }
}

impl StepTable for Version {
    fn digest(&self) -> &str {
        &self.digest
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.stored.clone()
    }
}

/// The first column of `rows` is the key.
fn prepare(rows: &RecordBatch, added: &[Added]) -> Result<KeyedTable, String> {
    let mut fields = Vec::new();
    let mut columns = Vec::new();
    for Added { column, name, .. } in added {
        let field = rows.schema_ref().field(*column).clone();
        fields.push(Arc::new(field.with_name(name)));
        columns.push(Arc::clone(rows.column(*column)));
    }
    KeyedTable::new(rows.column(0), fields, columns).map_err(|error| match error {
        IndexError::Duplicate(row) => describe_duplicate(rows, row),
        IndexError::TooLong => too_large(),
    })
}

fn describe_duplicate(rows: &RecordBatch, row: usize) -> String {
    let keys = Column::new(rows.schema_ref().field(0), rows.column(0));
    let mut key = Vec::new();
    json::text(&keys, row, &mut key);
    format!(
        "the key `{:.200}` appears twice in the column `{}`; each key must have only one row",
        String::from_utf8_lossy(&key).trim_ascii(),
        keys.name
    )
}
