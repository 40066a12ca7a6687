//! The batch that is being built. The format readers fill it, and the decoder empties it.
//!
//! Each record that is read ends up in one of three places: as a row with an [`Origin`], among the
//! rejects, or in the [`Skipped`] counts. A row may still become a reject later, if it has an entry
//! in `faults`.

use std::ops::Range;
use std::sync::Arc;

use super::Column;
use crate::reject::{Extent, Fault};

/// A batch is full when it reaches any of these, which bounds its memory however long a message is.
const BATCH_RECORDS_MAX: usize = 8192;
const BATCH_CELLS_MAX: usize = 1 << 19;
const BATCH_EXTRA_BYTES_MAX: usize = 16 << 20;

/// The context of an origin whose record can be read with no text around it.
pub(crate) const NO_CONTEXT: u32 = u32::MAX;

/// A reject whose bytes have not been copied out of the slab yet.
pub(crate) struct Refusal {
    pub origin: Origin,
    pub fault: Fault,
    pub extent: Extent,
}

/// Where a record is in its slab.
#[derive(Debug, Clone, Copy)]
pub struct Origin {
    /// The index of its message.
    pub message: u32,
    /// An index into the contexts of its batch, or `NO_CONTEXT`.
    pub(crate) context: u32,
    /// The record's number in its message, from 1.
    pub record: u64,
    /// The record's bytes are `start..end` of the slab.
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Origin {
    /// For a row that is made after decoding, and has no bytes in a slab.
    pub fn without_bytes(message: u32, record: u64) -> Self {
        Self {
            message,
            context: NO_CONTEXT,
            record,
            start: 0,
            end: 0,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.start == self.end
    }
}

/// The text around a record that is needed to read it again: the header row of delimited text, or
/// the JSON that encloses it.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Context {
    /// It is shared with every reject of this context, since a header may be long.
    pub header: Arc<[u8]>,
    pub trailer: Vec<u8>,
    /// The records do not stand in the slab as they were read. Their origins point into
    /// `Table::extracts`.
    pub is_extract: bool,
}

/// How much a table held at some time.
#[derive(Clone, Copy)]
pub(crate) struct TableMark {
    rows: usize,
    rejects: usize,
    contexts: usize,
}

/// Records that are neither events nor rejects.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Skipped {
    /// Blank records, empty messages and tombstones.
    pub blank: u64,
    /// Titles, headers and comments.
    pub header: u64,
    /// Records of another kind than the feed keeps.
    pub other: u64,
}

pub(crate) struct Table {
    pub columns: Vec<Column>,
    /// One for each row.
    pub origins: Vec<Origin>,
    /// The index of each row with a value that could not be converted, and why.
    pub faults: Vec<(usize, Fault)>,
    /// Records that never became rows.
    pub rejects: Vec<Refusal>,
    pub contexts: Vec<Arc<Context>>,
    /// The bytes of records that had to be extracted from their messages, such as JSON from a string.
    pub extracts: Vec<u8>,
    pub skipped: Skipped,
    /// How many of the empty messages that readers count as blank are not: they stand in for a
    /// rejected message, or have become an event.
    pub miscounted_blanks: u64,
    /// An estimate of the memory that the number of cells does not show, such as contexts and
    /// nested values.
    pub extra_bytes: usize,
}

impl Table {
    pub fn new(columns: Vec<Column>) -> Self {
        Self {
            columns,
            origins: Vec::new(),
            faults: Vec::new(),
            rejects: Vec::new(),
            contexts: Vec::new(),
            extracts: Vec::new(),
            skipped: Skipped::default(),
            miscounted_blanks: 0,
            extra_bytes: 0,
        }
    }

    pub fn is_full(&self) -> bool {
        let records = self.origins.len() + self.rejects.len();
        records >= BATCH_RECORDS_MAX
            || records * self.columns.len() >= BATCH_CELLS_MAX
            || self.extra_bytes > BATCH_EXTRA_BYTES_MAX
    }

    /// Adds `context` unless it is the latest one, and returns the index by which origins refer to
    /// it.
    pub fn context_index(&mut self, context: &Arc<Context>) -> u32 {
        let is_latest = self
            .contexts
            .last()
            .is_some_and(|last| Arc::ptr_eq(last, context));
        if !is_latest {
            self.extra_bytes += context.header.len();
            self.contexts.push(Arc::clone(context));
        }
        self.contexts.len() as u32 - 1
    }

    /// Keeps the bytes of an extracted record, and returns where they are in `extracts`.
    pub fn add_extract(&mut self, record: &[u8]) -> Range<usize> {
        let start = self.extracts.len();
        self.extracts.extend_from_slice(record);
        self.extra_bytes += record.len();
        start..self.extracts.len()
    }

    pub fn mark(&self) -> TableMark {
        TableMark {
            rows: self.origins.len(),
            rejects: self.rejects.len(),
            contexts: self.contexts.len(),
        }
    }

    /// Makes the records since `mark`, which were read from `text`, into extracts of `message`. Each
    /// must have a context.
    pub fn make_extracts(&mut self, mark: TableMark, text: &[u8], message: usize) {
        let rows = self.origins[mark.rows..].iter_mut();
        let rejects = self.rejects[mark.rejects..].iter_mut();
        for origin in rows.chain(rejects.map(|refusal| &mut refusal.origin)) {
            origin.message = message as u32;
            if !self.contexts[origin.context as usize].is_extract {
                let record = &text[origin.start as usize..origin.end as usize];
                origin.start = self.extracts.len() as u32;
                self.extracts.extend_from_slice(record);
                origin.end = self.extracts.len() as u32;
                self.extra_bytes += record.len();
            }
        }
        for context in &mut self.contexts[mark.contexts..] {
            *context = Arc::new(Context {
                is_extract: true,
                ..Context::clone(context)
            });
        }
    }

    pub fn reject(&mut self, origin: Origin, fault: Fault, extent: Extent) {
        self.rejects.push(Refusal {
            origin,
            fault,
            extent,
        });
    }

    pub fn reject_record(&mut self, origin: Origin, fault: Fault) {
        self.reject(origin, fault, Extent::Record);
    }

    /// Prepares for the next batch, once the columns, faults and rejects have been taken.
    pub fn clear(&mut self) {
        self.origins.clear();
        self.contexts.clear();
        self.extracts = Vec::new();
        self.extra_bytes = 0;
    }

    /// Prepares for the next slab. The counts of skipped records run over all batches of one slab.
    pub fn reset_skipped(&mut self) {
        self.skipped = Skipped::default();
        self.miscounted_blanks = 0;
    }
}
