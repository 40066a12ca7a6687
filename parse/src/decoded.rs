//! The decoder's output: a batch of events, and the records that were rejected.
//!
//! A batch borrows the slab that it was read from, so a record's original bytes are copied only if they are
//! asked for. Where the text was converted to UTF-8, they are found again in the unconverted input.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

use arrow_array::RecordBatch;

use crate::column::table::{Context, Origin, Refusal, Skipped};
use crate::kernel::RowFilter;
use crate::reject::{Extent, Fault, Reject};
use crate::slab::Slab;
use crate::transcode::{Charset, Locator};

/// One batch of a slab's records.
pub struct Decoded<'a> {
    pub events: RecordBatch,
    /// One for each event.
    pub origins: Cow<'a, [Origin]>,
    pub skipped: Skipped,
    pub(crate) refusals: Vec<Refusal>,
    pub(crate) contexts: &'a [Arc<Context>],
    pub(crate) text: &'a Slab,
    pub(crate) source: &'a Source<'a>,
    /// A message's index and the last place found in it, from which the search for a later record goes on.
    pub(crate) locator: RefCell<Option<(u32, Locator)>>,
}

/// Where the bytes that a reject must keep are.
pub(crate) enum Source<'a> {
    /// The input needed no conversion, so they are in the text.
    Text,
    /// Messages that each may have a byte-order mark.
    Messages(&'a Slab, Charset),
    /// Part of one file, whose charset is settled.
    Part(&'a [u8], Charset),
}

impl Decoded<'_> {
    /// Turns events into rejects, by row. A row's first fault counts.
    pub(crate) fn refuse(&mut self, faults: impl Iterator<Item = (usize, Fault)>) {
        // It stays empty if there is no fault, so that nothing is allocated.
        let mut keep = Vec::new();
        for (row, fault) in faults {
            keep.resize(self.origins.len(), true);
            if keep[row] {
                keep[row] = false;
                self.refusals.push(Refusal {
                    origin: self.origins[row],
                    fault,
                    extent: Extent::Record,
                });
            }
        }
        if !keep.is_empty() {
            let filter = RowFilter::new(keep.into());
            self.origins = filter.values(&self.origins).into();
            self.events = filter.batch(&self.events);
        }
        self.refusals
            .sort_by_key(|refusal| (refusal.origin.message, refusal.origin.record));
    }

    /// Drops the first `records` records. All must be of one message.
    pub(crate) fn after(mut self, records: u64) -> Self {
        let rows = self
            .origins
            .partition_point(|origin| origin.record <= records);
        if rows > 0 {
            self.events = self.events.slice(rows, self.origins.len() - rows);
            self.origins = self.origins[rows..].to_vec().into();
        }
        self.refusals
            .retain(|refusal| refusal.origin.record > records);
        self
    }

    /// The number of the last event or reject, where all are of one message. It is 0 if there is none.
    pub fn last_record(&self) -> u64 {
        let event = self.origins.last().map(|origin| origin.record);
        let reject = self.refusals.last().map(|refusal| refusal.origin.record);
        event.max(reject).unwrap_or(0)
    }

    /// The records that did not become events, in order. Each is copied out only as it is asked for.
    pub fn rejects(&self) -> impl ExactSizeIterator<Item = Reject> {
        self.refusals
            .iter()
            .map(|refusal| self.reject(refusal.origin, refusal.fault.clone(), refusal.extent))
    }

    /// Makes a reject of a record that became an event, and that a later stage cannot take.
    pub fn reject_record(&self, origin: Origin, fault: Fault) -> Reject {
        self.reject(origin, fault, Extent::Record)
    }

    fn reject(&self, origin: Origin, fault: Fault, extent: Extent) -> Reject {
        let context = self.contexts.get(origin.context as usize);
        let header = context
            .map(|context| context.header.clone())
            .unwrap_or_default();
        let trailer = context
            .map(|context| context.trailer.clone())
            .unwrap_or_default();
        let raw = match (self.source, extent) {
            (Source::Messages(slab, _), Extent::Message) => {
                slab.message(origin.message as usize).to_vec()
            }
            _ => self.raw(origin),
        };
        Reject {
            message: origin.message as usize,
            record: origin.record,
            fault,
            raw,
            header,
            trailer,
            extent,
        }
    }

    /// The record's bytes as they arrived, after the byte-order mark that they need.
    pub fn raw(&self, origin: Origin) -> Vec<u8> {
        let message = origin.message as usize;
        let start = origin.start as usize;
        let end = origin.end as usize;
        let (bytes, charset) = match *self.source {
            Source::Text => return self.text.bytes[start..end].to_vec(),
            Source::Messages(slab, charset) => {
                (slab.message(message), charset.of(slab.message(message)))
            }
            Source::Part(bytes, charset) => (bytes, charset),
        };
        let base = self.text.range(message).start;
        let mut cached = self.locator.borrow_mut();
        // A locator only moves forward, and within one message.
        if let Some((index, locator)) = &*cached
            && (*index != origin.message || locator.written > start - base)
        {
            *cached = None;
        }
        let (_, locator) = cached.get_or_insert_with(|| (origin.message, Locator::new(charset)));
        let source_start = locator.locate(bytes, start - base);
        let source_end = locator.locate(bytes, end - base);
        [charset.mark, &bytes[source_start..source_end]].concat()
    }
}
