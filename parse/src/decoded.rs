//! The decoder's output: a batch of events, and the records that were rejected.
//!
//! A batch borrows the slab that it was read from, so a record's original bytes are copied only if they are
//! asked for. Where the text was converted to UTF-8, they are found again in the unconverted input.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, new_null_array};
use arrow_schema::FieldRef;
use arrow_select::interleave::interleave_record_batch;
use regex::bytes::Regex;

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
    pub(crate) extracts: &'a [u8],
    /// What must stand before UTF-8 for this feed to read it as that.
    pub(crate) utf8_mark: &'static [u8],
    pub(crate) text: &'a Slab,
    pub(crate) source: &'a Source<'a>,
    /// A message's index and the last place found in it, from which the search for a later record goes on.
    pub(crate) locator: RefCell<Option<(u32, Locator)>>,
}

/// Where the bytes that a reject must keep are.
pub(crate) enum Source<'a> {
    /// The input needed no conversion, so they are in the text.
    Text,
    /// Whole messages, each of which may have a byte-order mark.
    Messages(Messages<'a>),
    /// Part of one file, whose charset is settled.
    Part(&'a [u8], Charset),
}

/// The forms that messages had before they became the text.
pub(crate) struct Messages<'a> {
    pub arrived: &'a Slab,
    /// Without prefix and compression.
    pub contents: &'a Slab,
    pub charset: Charset,
    /// Whether the format has one record a message.
    pub are_records: bool,
}

impl<'a> Source<'a> {
    /// The messages as they arrived, unless this is a part of a file.
    pub fn arrived(&self, text: &'a Slab) -> Option<&'a Slab> {
        match self {
            Self::Text => Some(text),
            Self::Messages(messages) => Some(messages.arrived),
            Self::Part(..) => None,
        }
    }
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
            self.retain_events(keep);
        }
        self.refusals
            .sort_by_key(|refusal| (refusal.origin.message, refusal.origin.record));
    }

    fn retain_events(&mut self, keep: Vec<bool>) {
        let filter = RowFilter::new(keep.into());
        self.origins = filter.values(&self.origins).into();
        self.events = filter.batch(&self.events);
    }

    /// Drops the events and rejects in whose text `pattern` is not found, and returns their number.
    pub(crate) fn skip_unless(&mut self, pattern: &Regex) -> u64 {
        let count_before = self.origins.len() + self.refusals.len();
        let is_kept = |origin: &Origin| {
            let text = self.text_of(*origin);
            pattern.is_match(text.strip_suffix(b"\r").unwrap_or(text))
        };
        // Too little is known of a record that was not read whole.
        let mut kept_refusals = Vec::new();
        for refusal in &self.refusals {
            let is_unread = refusal.extent != Extent::Record || refusal.origin.is_empty();
            kept_refusals.push(is_unread || is_kept(&refusal.origin));
        }
        let kept_events: Vec<_> = self.origins.iter().map(is_kept).collect();
        let mut kept_refusals = kept_refusals.into_iter();
        self.refusals.retain(|_| kept_refusals.next() == Some(true));
        if kept_events.contains(&false) {
            self.retain_events(kept_events);
        }
        (count_before - self.origins.len() - self.refusals.len()) as u64
    }

    /// Adds an event of nulls for each empty one of `messages` that has given no event or reject,
    /// and returns their number.
    pub(crate) fn add_empty(&mut self, messages: Range<usize>) -> u64 {
        let Some(arrived) = self.source.arrived(self.text) else {
            return 0;
        };
        let events = self.origins.iter();
        let rejects = self.refusals.iter().map(|refusal| &refusal.origin);
        let settled: HashSet<_> = events.chain(rejects).map(|origin| origin.message).collect();
        // Each is an origin, with the batch and the row that its values are in.
        let mut rows = Vec::new();
        for message in messages {
            if arrived.message(message).is_empty() && !settled.contains(&(message as u32)) {
                rows.push((Origin::without_bytes(message as u32, 1), (1, 0)));
            }
        }
        let added = rows.len() as u64;
        if added == 0 {
            return 0;
        }
        for (row, &origin) in self.origins.iter().enumerate() {
            rows.push((origin, (0, row)));
        }
        rows.sort_by_key(|(origin, _)| origin.message);
        let (origins, places): (Vec<_>, Vec<_>) = rows.into_iter().unzip();

        let schema = self.events.schema();
        let null = |field: &FieldRef| new_null_array(field.data_type(), 1);
        let columns = schema.fields().iter().map(null).collect();
        let nulls = RecordBatch::try_new(schema, columns).expect("every field is nullable");
        self.events = interleave_record_batch(&[&self.events, &nulls], &places)
            .expect("the batches have one schema");
        self.origins = origins.into();
        added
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
        let mut reject = Reject {
            message: origin.message as usize,
            record: origin.record,
            fault,
            raw: self.raw(origin),
            header,
            trailer,
            extent,
            is_unwrapped: self.text.is_unwrapped,
        };
        if let Source::Messages(messages) = self.source {
            self.restore_wrapping(&mut reject, origin, messages);
        }
        reject
    }

    /// Gives a reject as much of what was around its message as a replay with other settings needs.
    fn restore_wrapping(&self, reject: &mut Reject, origin: Origin, messages: &Messages) {
        let arrived = messages.arrived.message(reject.message);
        reject.is_unwrapped = messages.arrived.is_unwrapped;
        if reject.extent == Extent::Message {
            reject.raw = arrived.to_vec();
            return;
        }
        let is_extract = self.is_extract(origin);
        if !self.text.was_wrapped || (messages.are_records && !is_extract) {
            return;
        }
        // The first record may be faulty only because too few bytes were stripped, or too many.
        let is_first = origin.start as usize == self.text.range(reject.message).start;
        let content = messages.contents.message(reject.message);
        if is_first
            && !is_extract
            && reject.header.is_empty()
            && let Some(prefix) = arrived.strip_suffix(content)
        {
            reject.raw = [prefix, &reject.raw].concat();
        } else {
            reject.is_unwrapped = true;
        }
    }

    /// The record as its format's reader saw it.
    pub(crate) fn text_of(&self, origin: Origin) -> &[u8] {
        let range = origin.start as usize..origin.end as usize;
        if self.is_extract(origin) {
            &self.extracts[range]
        } else {
            &self.text.bytes[range]
        }
    }

    fn is_extract(&self, origin: Origin) -> bool {
        let context = self.contexts.get(origin.context as usize);
        context.is_some_and(|context| context.is_extract)
    }

    /// The record's bytes as they arrived, after the byte-order mark that they need. One of several
    /// in a compressed message comes decompressed.
    pub fn raw(&self, origin: Origin) -> Vec<u8> {
        let message = origin.message as usize;
        let start = origin.start as usize;
        let end = origin.end as usize;
        let (bytes, charset) = match self.source {
            _ if self.is_extract(origin) => return [self.utf8_mark, self.text_of(origin)].concat(),
            Source::Messages(messages) if messages.are_records => {
                return messages.arrived.message(message).to_vec();
            }
            Source::Messages(messages) if !origin.is_empty() => {
                let content = messages.contents.message(message);
                (content, messages.charset.of(content))
            }
            Source::Part(bytes, charset) => (*bytes, *charset),
            Source::Text | Source::Messages(_) => return self.text_of(origin).to_vec(),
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
