//! The batch being built: what the format readers fill and the decoder empties.

use std::sync::Arc;

use crate::column::Column;
use crate::reject::{Extent, Fault};

/// Where a record stands in its slab.
#[derive(Debug, Clone, Copy)]
pub struct Origin {
    pub message: u32,
    pub(crate) context: u32,
    /// The record's number in its message, from 1.
    pub record: u64,
    pub(crate) start: u32,
    pub(crate) end: u32,
}

/// The text around a record that gives it its meaning.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Context {
    /// Every reject under it shares it.
    pub header: Arc<[u8]>,
    pub trailer: Vec<u8>,
}

/// Records that are neither events nor rejects.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Skipped {
    /// Blank records, empty messages and tombstones.
    pub blank: u64,
    /// Title and header records.
    pub header: u64,
}

pub(crate) struct Table {
    pub columns: Vec<Column>,
    /// One for each row.
    pub origins: Vec<Origin>,
    /// Rows with a value that does not fit.
    pub faults: Vec<(usize, Fault)>,
    /// Records that never became rows.
    pub refusals: Vec<(Origin, Fault, Extent)>,
    pub contexts: Vec<Arc<Context>>,
    pub skipped: Skipped,
    /// Empty messages that hold the place of refused ones, and are not to count as blank.
    pub stand_ins: u64,
    /// What contexts and nested values take.
    pub extra_bytes: usize,
}

impl Table {
    pub fn new(columns: Vec<Column>) -> Self {
        let (origins, faults, refusals, contexts) = Default::default();
        Self {
            columns,
            origins,
            faults,
            refusals,
            contexts,
            skipped: Skipped::default(),
            stand_ins: 0,
            extra_bytes: 0,
        }
    }

    /// Bounds a batch's memory, however many records a message holds.
    pub fn is_full(&self) -> bool {
        const RECORDS_MAX: usize = 8192;
        const CELLS_MAX: usize = 1 << 19;
        let records = self.origins.len() + self.refusals.len();
        records >= RECORDS_MAX
            || records * self.columns.len() >= CELLS_MAX
            || self.extra_bytes > 16 << 20
    }

    /// The number by which origins refer to `context`.
    pub fn context(&mut self, context: &Arc<Context>) -> u32 {
        if !self
            .contexts
            .last()
            .is_some_and(|last| Arc::ptr_eq(last, context))
        {
            self.extra_bytes += context.header.len();
            self.contexts.push(Arc::clone(context));
        }
        self.contexts.len() as u32 - 1
    }

    pub fn refuse(&mut self, origin: Origin, fault: Fault) {
        self.refusals.push((origin, fault, Extent::Record));
    }

    pub fn clear(&mut self) {
        self.origins.clear();
        self.contexts.clear();
        self.extra_bytes = 0;
    }
}
