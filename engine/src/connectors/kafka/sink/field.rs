//! Describes a message's key or value in the terms that all its encodings share.

use arrow_array::RecordBatch;

use crate::encode::Column;
use crate::settings::OutputFormat;

/// The sink's keys that describe either the message's key or its value.
pub struct FieldSettings<'a> {
    /// `key` or `value`.
    pub name: &'static str,
    /// What stands before `format`, `schema` and `subject` in their names.
    pub prefix: &'static str,
    pub list: &'a str,
    pub format: Option<OutputFormat>,
    pub schema: Option<&'a String>,
    pub subject: Option<&'a String>,
}

/// A batch as one column: a record of all its columns, or else its first.
pub fn as_column(batch: &RecordBatch, is_record: bool) -> Column<'_> {
    if is_record {
        Column::record(batch)
    } else {
        Column::all(batch).remove(0)
    }
}
