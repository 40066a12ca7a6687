//! Has the state log say which version of a table held for which records, since a later step's tracks may depend on it.
//!
//! The stored form is the names and types of the columns that were read, the number of rows, and each column's cells.

use std::any::Any;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::columns::Added;
use super::keyed::KeyedTable;
use super::settings::prepare;
use crate::error::Result;
use crate::runtime::state::{Scope, Stateful, StepTable};
use crate::steps::table::{Live, Prepared};
use crate::steps::tracks::cells::{self, Cells};
use crate::steps::tracks::{Reader, Writer};
use crate::support::text::hex;

/// One version of a lookup's table.
pub struct Version {
    pub keyed: KeyedTable,
    /// The columns that were read.
    schema: SchemaRef,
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
fn read_rows(schema: &SchemaRef, input: &mut Reader) -> Option<RecordBatch> {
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

pub struct LoggedVersions {
    key: String,
    live: Arc<Live<Version>>,
    added: Vec<Added>,
    pub in_effect: Option<Arc<Version>>,
}

impl LoggedVersions {
    pub fn new(live: &Arc<Live<Version>>, added: &[Added]) -> Self {
        // Lookups may share a name, but not a field.
        let names: Vec<_> = added.iter().map(|field| field.name.as_str()).collect();
        Self {
            key: format!("lookup {}", names.join(",")),
            live: Arc::clone(live),
            added: added.to_vec(),
            in_effect: None,
        }
    }
}

impl Stateful for LoggedVersions {
    fn key(&self) -> &str {
        &self.key
    }

    fn newest_table(&self) -> Option<Arc<dyn StepTable>> {
        Some(self.live.current())
    }

    fn read_table(&self, bytes: &[u8]) -> Result<Option<Arc<dyn StepTable>>> {
        let rows = read_rows(&self.live.current().schema, &mut Reader(bytes));
        let version = rows.and_then(|rows| Version::new(&rows, &self.added, true).ok());
        Ok(version.map(|version| Arc::new(version) as Arc<dyn StepTable>))
    }

    fn set_scope(&mut self, scope: Scope) {
        let table = scope.table.map(|table| table as Arc<dyn Any + Send + Sync>);
        self.in_effect = table.map(|table| table.downcast().expect("a step gets its own tables"));
    }
}
