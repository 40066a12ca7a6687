//! A batch of events, in which each row knows the record that it came from.
//!
//! That knowledge is the row's *lineage*. Every way to drop, repeat or reorder rows moves it along with them, so that
//! at any later point a row can still become a reject with its record's original bytes.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{RecordBatch, UInt32Array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use geosluice_parse::{Cause, Decoded, Extent, Fault, Origin, Reject, RowFilter};

use super::alerts::{AlertBatch, Raised};
use super::envelope::Envelope;
use super::parcel::Manifest;

/// Rows that cannot be taken, each with its index in the batch and the reason.
pub type Refusals = Vec<(usize, Fault)>;

pub struct Events<'a> {
    columns: RecordBatch,
    /// One for each row. Several rows may have the same origin.
    origins: Cow<'a, [Origin]>,
    records: Records<'a>,
    manifest: &'a Manifest,
    /// The rejects that `refuse` has made.
    rejects: Vec<Reject>,
    /// How many rows `keep_wanted` has dropped.
    filtered: u64,
    /// The alerts that steps have raised at these rows.
    raised: Vec<Raised>,
}

/// Where the bytes of the rows' records are.
#[derive(Clone, Copy)]
enum Records<'a> {
    Decoded(&'a Decoded<'a>),
    Alerts(&'a AlertBatch),
}

impl Records<'_> {
    fn raw(self, origin: Origin) -> Vec<u8> {
        match self {
            Self::Decoded(decoded) => decoded.raw(origin),
            Self::Alerts(alerts) => (alerts.to_text)(&alerts.columns, origin.message as usize),
        }
    }

    fn reject(self, origin: Origin, fault: Fault) -> Reject {
        match self {
            Self::Decoded(decoded) => decoded.reject_record(origin, fault),
            Self::Alerts(_) => Reject {
                message: origin.message as usize,
                record: origin.record,
                fault,
                raw: self.raw(origin),
                header: Arc::default(),
                trailer: Vec::new(),
                extent: Extent::Record,
                is_unwrapped: false,
            },
        }
    }
}

impl<'a> Events<'a> {
    pub fn new(decoded: &'a Decoded<'a>, manifest: &'a Manifest) -> Self {
        let origins = Cow::Borrowed(&*decoded.origins);
        Self::of(
            decoded.events.clone(),
            origins,
            Records::Decoded(decoded),
            manifest,
        )
    }

    pub fn of_alerts(alerts: &'a AlertBatch) -> Self {
        let origins = Cow::Borrowed(&*alerts.origins);
        Self::of(
            alerts.columns.clone(),
            origins,
            Records::Alerts(alerts),
            &alerts.manifest,
        )
    }

    fn of(
        columns: RecordBatch,
        origins: Cow<'a, [Origin]>,
        records: Records<'a>,
        manifest: &'a Manifest,
    ) -> Self {
        Self {
            columns,
            origins,
            records,
            manifest,
            rejects: Vec::new(),
            filtered: 0,
            raised: Vec::new(),
        }
    }

    /// The same rows for one sink, whose steps may change them. No data is copied.
    pub fn branch(&self) -> Events<'_> {
        let origins = Cow::Borrowed(&*self.origins);
        Events::of(self.columns.clone(), origins, self.records, self.manifest)
    }

    pub fn columns(&self) -> &RecordBatch {
        &self.columns
    }

    pub fn len(&self) -> usize {
        self.origins.len()
    }

    pub fn is_empty(&self) -> bool {
        self.origins.is_empty()
    }

    pub fn origins(&self) -> &[Origin] {
        &self.origins
    }

    pub fn manifest(&self) -> &'a Manifest {
        self.manifest
    }

    /// The envelope of the message that a row came from.
    pub fn envelope(&self, row: usize) -> Envelope<'a> {
        let message = self.origins[row].message as usize;
        self.manifest.envelopes.get(message)
    }

    /// The bytes of the record that a row came from, as they arrived.
    pub fn raw(&self, row: usize) -> Vec<u8> {
        self.records.raw(self.origins[row])
    }

    /// Gives the same rows other columns.
    pub fn set_columns(&mut self, columns: RecordBatch) {
        assert_eq!(columns.num_rows(), self.len(), "each row needs its origin");
        self.columns = columns;
    }

    /// Drops the rows for which `keep` is false.
    pub fn filter(&mut self, keep: Vec<bool>) {
        self.keep(keep.into());
    }

    fn keep(&mut self, rows: BooleanBuffer) {
        if rows.count_set_bits() == self.len() {
            return;
        }
        let filter = RowFilter::new(rows);
        self.origins = filter.values(&self.origins).into();
        self.columns = filter.batch(&self.columns);
    }

    /// Turns the refused rows into rejects. Of the others, it drops those that are not wanted, and counts them.
    pub fn keep_wanted(&mut self, wanted: &BooleanBuffer, refusals: Refusals) {
        let accepted = self.reject_rows(refusals);
        let kept = &accepted & wanted;
        self.filtered += (accepted.count_set_bits() - kept.count_set_bits()) as u64;
        self.keep(kept);
    }

    /// How many rows the user's conditions have dropped.
    pub fn filtered(&self) -> u64 {
        self.filtered
    }

    /// Leaves the first `len` rows here, and returns the others.
    pub fn split_off(&mut self, len: usize) -> Self {
        let columns = self.columns.slice(len, self.len() - len);
        let origins = match &mut self.origins {
            Cow::Owned(origins) => origins.split_off(len).into(),
            Cow::Borrowed(origins) => {
                let (kept, others) = origins.split_at(len);
                *origins = kept;
                others.into()
            }
        };
        self.columns = self.columns.slice(0, len);
        Self::of(columns, origins, self.records, self.manifest)
    }

    /// Adds alerts, each at one of the `rows`. They stand even if a later step drops that row.
    pub fn raise(&mut self, columns: RecordBatch, rows: &[u32]) {
        assert_eq!(columns.num_rows(), rows.len(), "each alert needs its row");
        let origins = rows.iter().map(|&row| self.origins[row as usize]).collect();
        self.raised.push(Raised { columns, origins });
    }

    pub fn take_raised(&mut self) -> Vec<Raised> {
        std::mem::take(&mut self.raised)
    }

    /// Keeps the listed rows, in that order. A row that is listed twice becomes two rows.
    pub fn take(&mut self, rows: &[u32]) {
        let origins: Vec<_> = rows.iter().map(|&row| self.origins[row as usize]).collect();
        self.origins = origins.into();
        let rows = UInt32Array::from(rows.to_vec());
        self.columns = arrow_select::take::take_record_batch(&self.columns, &rows)
            .expect("the rows are in the batch");
    }

    /// Turns rows into rejects. Where a record has several faults, in one row or in several, the first counts.
    pub fn refuse(&mut self, refusals: Refusals) {
        if refusals.is_empty() {
            return;
        }
        let accepted = self.reject_rows(refusals);
        self.keep(accepted);
    }

    /// Returns the rows that are not refused.
    fn reject_rows(&mut self, refusals: Refusals) -> BooleanBuffer {
        let mut accepted = BooleanBufferBuilder::new(self.len());
        accepted.append_n(self.len(), true);
        for (row, fault) in refusals {
            accepted.set_bit(row, false);
            let reject = self.records.reject(self.origins[row], fault);
            self.rejects.push(reject);
        }
        accepted.finish()
    }

    /// The rejects that `refuse` has made: one for each record, in the order of the records.
    pub fn take_rejects(&mut self) -> Vec<Reject> {
        one_for_each_record(std::mem::take(&mut self.rejects))
    }

    /// Copies the rows' records, for a sink that may refuse a row as late as its commit.
    pub fn keep_lineage(&self) -> Arc<KeptLineage> {
        let unknown_yet = || Fault::new(Cause::Sink, "");
        let records = self.origins.iter();
        Arc::new(KeptLineage {
            records: records
                .map(|&origin| self.records.reject(origin, unknown_yet()))
                .collect(),
            manifest: self.manifest.clone(),
        })
    }
}

/// The records of a batch's rows. It outlives their parcel.
pub struct KeptLineage {
    /// For each row, the reject that it would become.
    records: Vec<Reject>,
    manifest: Manifest,
}

impl KeptLineage {
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// About how much memory it takes.
    pub fn memory_bytes(&self) -> usize {
        let of_record =
            |record: &Reject| size_of::<Reject>() + record.raw.len() + record.trailer.len();
        let records: usize = self.records.iter().map(of_record).sum();
        records + self.manifest.envelopes.memory_bytes()
    }

    /// One reject for each record that has a refused row.
    pub fn rejects(&self, refusals: Refusals) -> Vec<Reject> {
        let reject = |(row, fault): (usize, Fault)| Reject {
            fault,
            ..self.records[row].clone()
        };
        one_for_each_record(refusals.into_iter().map(reject).collect())
    }
}

/// Sorts rejects by their records, and keeps the first of each record.
pub(super) fn one_for_each_record(mut rejects: Vec<Reject>) -> Vec<Reject> {
    rejects.sort_by_key(|reject| (reject.message, reject.record));
    rejects.dedup_by_key(|reject| (reject.message, reject.record));
    rejects
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;
    use arrow_array::types::Int64Type;
    use geosluice_parse::{Decoder, Definition, Field, Settings, Slab, Type};

    use super::*;

    /// Shows `check` the events of one message that holds the records 10, 20 and 30.
    fn with_events(mut check: impl FnMut(Events)) {
        let settings = Settings {
            definition: Definition {
                fields: vec![Field::new("id", Type::Long)],
                ..Definition::default()
            },
            ..Settings::default()
        };
        let mut slab = Slab::default();
        slab.push(b"10\n20\n30");
        let manifest = Manifest::default();
        let mut decoder = Decoder::new(&settings).unwrap();
        let outcome = decoder.decode(&mut slab, |decoded| {
            check(Events::new(&decoded, &manifest));
            Ok::<_, ()>(())
        });
        outcome.unwrap();
    }

    fn fault() -> Fault {
        Fault::new(Cause::Sink, "no")
    }

    #[test]
    fn rows_keep_their_records_when_they_are_dropped_repeated_and_refused() {
        with_events(|mut events| {
            events.filter(vec![false, true, true]);
            events.take(&[1, 0, 1]);
            let ids = events.columns().column(0).as_primitive::<Int64Type>();
            assert_eq!(ids.values(), &[30, 20, 30]);

            events.refuse(vec![(0, fault()), (2, fault())]);
            assert_eq!(events.len(), 1);
            assert_eq!(events.raw(0), b"20");
            let rejects = events.take_rejects();
            assert_eq!(rejects.len(), 1);
            assert_eq!(rejects[0].raw, b"30");
            assert_eq!(rejects[0].record, 3);
        });
    }

    #[test]
    fn a_kept_lineage_outlives_its_parcel() {
        let mut kept = None;
        with_events(|events| kept = Some(events.keep_lineage()));
        let rejects = kept.unwrap().rejects(vec![(1, fault())]);
        assert_eq!(rejects[0].raw, b"20");
        assert_eq!(rejects[0].fault, fault());
    }
}
