//! Delimited text in two stages: index a window's separators, then convert it a column at a time.

mod dialect;
mod gather;
pub(crate) mod layout;
mod preamble;
pub(crate) mod record;
mod split;

use std::sync::Arc;

pub(crate) use self::dialect::Dialect;
pub use self::dialect::unescape;
use self::layout::{Layout, Names};
use self::record::Record;
pub(crate) use self::split::End;
use self::split::Split;
use super::{Cursor, Progress, Reader};
use crate::column::table::{Origin, Table};
use crate::kernel::{Index, Kernel};
use crate::reject::{Cause, Extent, Fault};
use crate::settings::{Limits, SettingError, Settings};
use crate::slab::{Cell, Slab};
use crate::transcode::BYTE_ORDER_MARK;

/// Small enough that the text and its index stay in the first-level cache.
const WINDOW_BYTES: usize = 16 << 10;
/// Where the index stops this early, quoting is irregular, and the exact splitter takes the next stretch.
const EXACT_STRETCH_BYTES: usize = 4 << 10;

pub(crate) struct Delimited {
    dialect: Dialect,
    kernel: Kernel,
    limits: Limits,
    has_header: bool,
    skip_rows: u64,
    trim: bool,
    names: Names,
    /// The layout of a message with no header, that of the last header, and the one in force.
    declared: Arc<Layout>,
    last_header: Arc<Layout>,
    layout: Arc<Layout>,
    index: Index,
    /// Each accepted record's first entry in `index.bounds`.
    rows: Vec<u32>,
    cells: Vec<Cell>,
    /// The window is valid UTF-8 up to here.
    valid_until: usize,
    /// A record too long to hold has been rejected, and its end is still to come.
    is_discarding: bool,
}

impl Reader for Delimited {
    fn read(&mut self, slab: &mut Slab, at: &mut Cursor, table: &mut Table) -> Progress {
        if at.message == slab.len() {
            return Progress::Done;
        }
        self.index_window(slab, at);
        let progress = self.walk(slab, at, table);
        self.convert(slab, table);
        progress
    }
}

impl Delimited {
    pub fn new(settings: &Settings, kernel: Kernel) -> Result<Self, SettingError> {
        let dialect = Dialect::new(&settings.format)?;
        let names = Names::new(&settings.definition);
        let declared = Arc::new(names.declared_layout(&dialect));
        Ok(Self {
            dialect,
            kernel,
            limits: settings.limits,
            has_header: settings.format.header == Some(true),
            skip_rows: settings.format.skip_rows.unwrap_or(0),
            trim: settings.format.trim == Some(true),
            names,
            last_header: Arc::clone(&declared),
            layout: Arc::clone(&declared),
            declared,
            index: Index::default(),
            rows: Vec::new(),
            cells: Vec::new(),
            valid_until: 0,
            is_discarding: false,
        })
    }

    fn index_window(&mut self, slab: &Slab, at: &Cursor) {
        let text_end = match self.dialect.ends_with_newline() {
            true => slab.range(slab.len() - 1).end + 1,
            false => slab.range(at.message).end,
        };
        let end = text_end
            .min(at.position + WINDOW_BYTES.min(self.limits.record_bytes))
            .max(at.position);
        let checked = simdutf8::compat::from_utf8(&slab.bytes[at.position..end]);
        self.valid_until = at.position + checked.map_or_else(|error| error.valid_up_to(), str::len);
        self.index.clear();
        if let Some(marks) = self.dialect.marks().filter(|_| self.kernel.is_vector()) {
            self.kernel
                .index(&slab.bytes, at.position, end, marks, &mut self.index);
        }
    }

    /// Takes the window's records, from the index where it has them and from the exact splitter elsewhere.
    fn walk(&mut self, slab: &mut Slab, at: &mut Cursor, table: &mut Table) -> Progress {
        let indexed_until = self
            .index
            .record_ends
            .last()
            .map(|&last| self.index.bounds[last as usize] as usize);
        let window_end = match indexed_until {
            Some(end) if end - at.position >= EXACT_STRETCH_BYTES / 4 => end + 1,
            _ => at.position + EXACT_STRETCH_BYTES,
        };
        let mut next_end = 0;
        while at.message < slab.len() {
            if at.position >= window_end || table.is_full() {
                return Progress::More;
            }
            if !at.is_open && !self.open(slab, at, table) {
                return Progress::Done;
            }
            let before = at.position;
            self.take_indexed(slab, at, table, &mut next_end);
            if at.position >= slab.range(at.message).end {
                if slab.is_unfinished(at.message) {
                    return Progress::Done;
                }
                self.is_discarding = false;
                at.next_message(slab);
            } else if at.position == before && !self.take_exact(slab, at, table) {
                return Progress::Done;
            }
        }
        Progress::Done
    }

    /// Takes the indexed records from `at`, if the index has one that starts there, as far as messages open plainly.
    #[inline]
    fn take_indexed(
        &mut self,
        slab: &Slab,
        at: &mut Cursor,
        table: &mut Table,
        next_end: &mut usize,
    ) {
        let ends = &self.index.record_ends[..];
        let bounds = &self.index.bounds[..];
        while ends
            .get(*next_end)
            .is_some_and(|&last| (bounds[last as usize] as usize) < at.position)
        {
            *next_end += 1;
        }
        let mut first = next_end
            .checked_sub(1)
            .map_or(0, |previous| ends[previous] as usize);
        if *next_end == ends.len()
            || bounds[first].wrapping_add(1) as usize != at.position
            || self.is_discarding
        {
            return;
        }
        let mut message_end = slab.range(at.message).end;
        // The line end after an unfinished message is the slab's, not the record's.
        let mut end_limit = message_end + usize::from(!slab.is_unfinished(at.message));
        let layout = &*self.layout;
        let context = table.context(&self.layout.context);
        let mut cursor = *at;
        let mut taken = *next_end;
        let runs_on = !self.has_header
            && self.skip_rows == 0
            && !slab.unfinished
            && self.dialect.ends_with_newline();
        while let Some(&last) = ends.get(taken) {
            let last = last as usize;
            let end = bounds[last] as usize;
            if cursor.position >= message_end && runs_on && cursor.message + 1 < slab.len() {
                let next = slab.range(cursor.message + 1);
                if next.start == cursor.position
                    && end <= next.end
                    && !next.is_empty()
                    && slab.bytes[next.start] != BYTE_ORDER_MARK[0]
                {
                    (cursor.message, cursor.record, message_end, end_limit) =
                        (cursor.message + 1, 0, next.end, next.end + 1);
                }
            }
            if end >= end_limit || cursor.position >= message_end {
                break;
            }
            let origin = cursor.origin(cursor.position, end, context);
            let is_ordinary = last - first == layout.ordinary_width
                && end <= self.valid_until
                && !layout.may_open_a_name[usize::from(
                    slab.bytes[bounds[first + layout.probe].wrapping_add(1) as usize],
                )];
            if is_ordinary || self.admit(&slab.bytes, &bounds[first..=last], origin, table) {
                self.rows.push(first as u32);
                table.origins.push(origin);
            }
            (first, cursor.position, taken) = (last, end + 1, taken + 1);
        }
        (*at, *next_end) = (cursor, taken);
    }

    /// Takes one record. Returns false if that needs bytes that have not come yet.
    fn take_exact(&mut self, slab: &Slab, at: &mut Cursor, table: &mut Table) -> bool {
        let text = &slab.bytes[..slab.range(at.message).end];
        let is_unfinished = slab.is_unfinished(at.message);
        if self.is_discarding {
            return self.discard(text, at, is_unfinished);
        }
        let first = self.index.bounds.len();
        let split = self.dialect.split(
            text,
            at.position,
            self.limits.record_bytes,
            &mut self.index.bounds,
        );
        let is_cut = split.ran_out && is_unfinished;
        if is_cut && !self.is_past_limit(text, at.position) {
            return false;
        }
        let origin = at.origin(at.position, split.end, table.context(&self.layout.context));
        if is_cut {
            table
                .refusals
                .push((origin, self.too_long(), Extent::Truncated));
            self.is_discarding = true;
            at.position = split
                .end
                .saturating_sub(self.dialect.record.len())
                .max(at.position);
            return self.discard(text, at, is_unfinished);
        }
        if let Some(fault) = self.framing_fault(split) {
            table.refuse(origin, fault);
        } else if self.admit(text, &self.index.bounds[first..], origin, table) {
            let has_quote = self
                .dialect
                .quote
                .and_then(|quote| memchr::memchr(quote, &text[at.position..split.end]));
            self.index.has_quotes |= has_quote.is_some();
            self.index.has_doubled_quotes |= has_quote.is_some();
            self.rows.push(first as u32);
            table.origins.push(origin);
        }
        at.position = split.next;
        true
    }

    /// Whether the text from `start` is too long for a record even if it ends in part of a separator.
    fn is_past_limit(&self, text: &[u8], start: usize) -> bool {
        text.len() - start
            > self.limits.record_bytes + self.dialect.record.len() + self.dialect.field.len()
    }

    fn discard(&mut self, text: &[u8], at: &mut Cursor, is_unfinished: bool) -> bool {
        let split = self.dialect.fail(text, at.position, End::TooLong);
        self.is_discarding = split.ran_out && is_unfinished;
        if self.is_discarding {
            // Keep what may be the start of a separator, from a character's first byte.
            let keep = text.len().saturating_sub(self.dialect.record.len());
            let is_first_byte = |&position: &usize| text[position] & 0xC0 != 0x80;
            at.position = (keep.saturating_sub(3)..=keep)
                .rfind(is_first_byte)
                .unwrap_or(keep)
                .max(at.position);
        } else {
            at.position = split.next;
        }
        !self.is_discarding
    }

    fn too_long(&self) -> Fault {
        Fault::past_limit(
            "the record's length",
            "record_bytes",
            self.limits.record_bytes,
        )
    }

    fn framing_fault(&self, split: Split) -> Option<Fault> {
        let what = match split.how {
            End::Whole => return None,
            End::TooLong => return Some(self.too_long()),
            End::OpenQuote => "a quoted field is never closed",
            End::TextAfterQuote => "text follows a closing quote",
        };
        Some(Fault::new(
            Cause::Framing,
            format!("{what}; if quotes are only text here, set format.quote = \"\""),
        ))
    }

    /// Looks closely at a record. If it is to be no row, it is counted or refused here.
    #[inline(never)]
    fn admit(&self, text: &[u8], bounds: &[u32], origin: Origin, table: &mut Table) -> bool {
        let record = Record {
            dialect: &self.dialect,
            text,
            bounds,
        };
        if record.is_blank() {
            table.skipped.blank += 1;
        } else if self.layout.is_repeated_by(&record) || self.declared.is_repeated_by(&record) {
            table.skipped.header += 1;
        } else if let Some(fault) = self.record_fault(&record, origin) {
            table.refuse(origin, fault);
        } else {
            return true;
        }
        false
    }

    fn record_fault(&self, record: &Record, origin: Origin) -> Option<Fault> {
        if origin.end as usize > self.valid_until
            && simdutf8::basic::from_utf8(record.bytes()).is_err()
        {
            return Some(Fault::invalid_text());
        }
        if record.len() > self.limits.fields {
            return Some(Fault::past_limit(
                "the number of fields",
                "fields",
                self.limits.fields,
            ));
        }
        self.layout
            .fault
            .clone()
            .or_else(|| record.count_fault(self.layout.width))
    }
}
