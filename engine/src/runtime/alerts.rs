//! The second stream of a feed: rows that steps raise beside the events.
//!
//! An alert belongs to the record or the tick that raised it. A sink has it once its position is past that.

use std::sync::Arc;

use arrow_array::{RecordBatch, new_null_array};
use arrow_schema::SchemaRef;
use geosluice_parse::Origin;

use super::envelope::Envelope;
use super::parcel::Manifest;

/// The most alerts that a sink is given at once.
pub const ALERT_BATCH_ROWS: usize = 4096;

/// What all alerts of a feed look like.
#[derive(Clone)]
pub struct AlertLayout {
    pub schema: SchemaRef,
    /// Writes one alert as text. An alert has no original bytes, so its reject holds this.
    pub to_text: fn(&RecordBatch, usize) -> Vec<u8>,
}

impl AlertLayout {
    /// Gives one step's alerts all columns. Those that the step does not know are null.
    pub fn widen(&self, batch: &RecordBatch) -> RecordBatch {
        let mut columns = Vec::new();
        for field in self.schema.fields() {
            columns.push(match batch.column_by_name(field.name()) {
                Some(column) => Arc::clone(column),
                None => new_null_array(field.data_type(), batch.num_rows()),
            });
        }
        let widened = RecordBatch::try_new(Arc::clone(&self.schema), columns);
        widened.expect("the plan has checked the steps' columns")
    }
}

/// Alerts that one step has raised at records.
pub struct Raised {
    pub columns: RecordBatch,
    /// For each alert, its record.
    pub origins: Vec<Origin>,
}

/// Alerts on their way to one sink. Each is a message of its own, so that each refusal is a reject of its own.
pub struct AlertBatch {
    pub columns: RecordBatch,
    pub origins: Vec<Origin>,
    pub manifest: Manifest,
    pub to_text: fn(&RecordBatch, usize) -> Vec<u8>,
}

impl AlertBatch {
    /// `causes` has, for each alert, the envelope and the number of the record that raised it.
    pub fn new<'a>(
        layout: &AlertLayout,
        columns: RecordBatch,
        causes: impl Iterator<Item = (Envelope<'a>, u64)>,
    ) -> Self {
        let mut manifest = Manifest::default();
        let mut origins = Vec::new();
        for (message, (envelope, record)) in (0..).zip(causes) {
            manifest.envelopes.push_copy(envelope);
            origins.push(Origin::without_bytes(message, record));
        }
        Self {
            columns,
            origins,
            manifest,
            to_text: layout.to_text,
        }
    }
}
