//! The rows that a writer has taken and not yet sent, each with the record that it came from.

use std::ops::Range;
use std::sync::Arc;

use geosluice_parse::{Fault, civil};

use super::conflict::ConflictRule;
use super::copy::{self, fault};
use super::layout::Layout;
use crate::encode::{Column, Values};
use crate::runtime::events::{Events, KeptLineage, Refusals};
use crate::runtime::sink::LateRefusals;

#[derive(Default)]
pub struct PendingRows {
    /// The rows, as `COPY` takes them.
    bytes: Vec<u8>,
    rows: Vec<PendingRow>,
    /// One for each batch.
    lineages: Vec<Arc<KeptLineage>>,
    lineage_bytes: usize,
}

struct PendingRow {
    /// Where it starts in the bytes.
    start: usize,
    batch: usize,
    index_in_batch: usize,
}

impl PendingRows {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(self.rows.as_slice()) + self.lineage_bytes
    }

    pub fn encoded(&self, rows: Range<usize>) -> &[u8] {
        let start_of = |row| {
            self.rows
                .get(row)
                .map_or(self.bytes.len(), |row: &PendingRow| row.start)
        };
        &self.bytes[start_of(rows.start)..start_of(rows.end)]
    }

    /// Adds the events, other than those that it returns as refused.
    pub fn add(&mut self, events: &Events, layout: &Layout, conflicts: &ConflictRule) -> Refusals {
        let columns = Column::all(events.columns());
        let required = required_fields(layout, conflicts);
        let now_millis = jiff::Timestamp::now().as_millisecond();
        let mut refusals = Refusals::new();
        for row in 0..events.len() {
            let start = self.bytes.len();
            let sent_millis = events.envelope(row).timestamp().unwrap_or(now_millis);
            let encoded = check_key(conflicts, &columns, row)
                .and_then(|()| check_not_null(&required, &columns, row))
                .and_then(|()| check_time(conflicts, &columns, row, sent_millis.min(now_millis)))
                .and_then(|()| copy::row(layout, &columns, row, &mut self.bytes));
            match encoded {
                Ok(()) => self.rows.push(PendingRow {
                    start,
                    batch: self.lineages.len(),
                    index_in_batch: row,
                }),
                Err(fault) => {
                    self.bytes.truncate(start);
                    refusals.push((row, fault));
                }
            }
        }
        let lineage = events.keep_lineage();
        self.lineage_bytes += lineage.memory_bytes();
        self.lineages.push(lineage);
        refusals
    }

    /// Sorts the rows that the server has refused into their batches. They must be in order.
    pub fn by_batch(&self, refused: Refusals) -> Vec<LateRefusals> {
        let mut batches: Vec<LateRefusals> = Vec::new();
        for (row, fault) in refused {
            let row = &self.rows[row];
            let lineage = &self.lineages[row.batch];
            let refusal = (row.index_in_batch, fault);
            match batches.last_mut() {
                Some(last) if Arc::ptr_eq(&last.lineage, lineage) => last.rows.push(refusal),
                _ => batches.push(LateRefusals {
                    lineage: Arc::clone(lineage),
                    rows: vec![refusal],
                }),
            }
        }
        batches
    }
}

/// Those of the NOT NULL columns. A missing position is not refused here, since its track may have one stored.
fn required_fields(layout: &Layout, conflicts: &ConflictRule) -> Vec<usize> {
    let fields = 0..layout.columns.len();
    fields
        .filter(|&field| layout.columns[field].is_not_null && !conflicts.is_position(field))
        .collect()
}

fn check_not_null(required: &[usize], columns: &[Column], row: usize) -> Result<(), Fault> {
    match required.iter().find(|&&field| columns[field].is_null(row)) {
        Some(&field) => Err(fault(
            &columns[field],
            "the value is null, but the table's column is NOT NULL",
        )),
        None => Ok(()),
    }
}

/// To a unique index, no null equals another, so rows with one would never conflict.
fn check_key(conflicts: &ConflictRule, columns: &[Column], row: usize) -> Result<(), Fault> {
    let time = conflicts.latest().map(|latest| &latest.time);
    let mut needed = conflicts.key.iter().chain(time);
    let Some(&field) = needed.find(|&&field| columns[field].is_null(row)) else {
        return Ok(());
    };
    let reason = match time {
        Some(_) => {
            "the value is null, but with mode = \"latest\" each row needs a track id and a time"
        }
        None => "the value is null, but each field of the sink's `key` needs a value",
    };
    Err(fault(&columns[field], reason))
}

/// No later report could replace a row with a time far in the future.
fn check_time(
    conflicts: &ConflictRule,
    columns: &[Column],
    row: usize,
    sent_millis: i64,
) -> Result<(), Fault> {
    let Some(latest) = conflicts.latest() else {
        return Ok(());
    };
    let column = &columns[latest.time];
    let micros = match column.values {
        Values::Timestamp(values) => values[row],
        Values::Date(values) => i64::from(values[row]) * civil::DAY,
        _ => return Ok(()),
    };
    if micros > sent_millis * 1000 + civil::DAY {
        let reason = "the time is more than a day ahead of the message's timestamp or of the \
                      clock; storing it would block later updates of the track's row";
        return Err(fault(column, reason));
    }
    Ok(())
}
