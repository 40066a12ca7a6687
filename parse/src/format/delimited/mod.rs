//! Reads delimited text, such as CSV, one window of the slab at a time. A window may span many
//! messages.
//!
//! 1. The SIMD kernel indexes the separators in the window. The reader walks through its records,
//!    and accepts, skips or rejects each. Records that the index does not cover go through the
//!    scalar splitter in [`split`].
//! 2. [`gather`] converts the accepted records, one column at a time.
//!
//! [`preamble`] handles what comes before a message's data, and [`layout`] matches a header to the
//! definition.

mod dialect;
mod escapes;
mod gather;
pub(crate) mod layout;
mod ordinary;
mod preamble;
pub(crate) mod record;
mod split;

use std::sync::Arc;

pub use self::dialect::unescape;
pub(crate) use self::dialect::{Dialect, WHITESPACE};
use self::gather::Quoted;
use self::layout::{HeaderMatcher, Layout};
use self::ordinary::OrdinaryRun;
use self::record::Record;
pub(crate) use self::split::RecordEnd;
use self::split::RecordSplit;
use super::{Cursor, Progress, Reader};
use crate::column::table::{Origin, Table};
use crate::kernel::{Kernel, SeparatorIndex};
use crate::reject::{Cause, Extent, Fault};
use crate::settings::{Limits, SettingError, Settings};
use crate::slab::{Cell, Slab};
use crate::transcode::BYTE_ORDER_MARK;

/// Small enough that the text and its index stay in the first-level cache.
const WINDOW_BYTES: usize = 16 << 10;
/// An index that covers less than this has met irregular quoting, and indexing again at once would
/// not pay.
const INDEXED_BYTES_MIN: usize = 1 << 10;
/// How much the scalar splitter then takes before the kernel is tried again.
const SCALAR_WINDOW_BYTES: usize = 4 << 10;
/// With less than this left of a message, looking for a run of ordinary records would not pay.
const RUN_BYTES_MIN: usize = 512;

pub(crate) struct DelimitedReader {
    dialect: Dialect,
    kernel: Kernel,
    limits: Limits,
    has_header: bool,
    skip_rows: u64,
    skip_after_header: u64,
    trim: bool,
    names: HeaderMatcher,
    /// The layout of a message with no header.
    declared: Arc<Layout>,
    /// The layout of the last header, which the next is likely to repeat.
    last_header: Arc<Layout>,
    /// The layout of the current message, and of all `rows`.
    layout: Arc<Layout>,
    index: SeparatorIndex,
    /// Each accepted record's first entry in `index.bounds`.
    rows: Vec<u32>,
    /// A reusable buffer for the cells of one column.
    cells: Vec<Cell>,
    /// A reusable buffer that says which columns of the text have quotes in this window.
    quoted_columns: Vec<Quoted>,
    /// The window is valid UTF-8 up to here.
    valid_until: usize,
    /// A record too long to hold has been rejected, and its end is still to come.
    is_discarding: bool,
    /// Whether any of `rows` holds an escape.
    has_escapes: bool,
}

impl Reader for DelimitedReader {
    fn read(&mut self, slab: &mut Slab, cursor: &mut Cursor, table: &mut Table) -> Progress {
        if cursor.message == slab.len() {
            return Progress::Done;
        }
        self.index_window(slab, cursor);
        let progress = self.take_records(slab, cursor, table);
        self.convert(slab, table);
        progress
    }
}

impl DelimitedReader {
    pub fn new(settings: &Settings, kernel: Kernel) -> Result<Self, SettingError> {
        let dialect = Dialect::new(&settings.format)?;
        if settings.format.skip_after_header > Some(0) && settings.format.header != Some(true) {
            return Err(SettingError::new(
                "format.skip_after_header",
                "this needs format.header = true",
            ));
        }
        let names = HeaderMatcher::new(&settings.definition);
        let declared = Arc::new(names.declared_layout(&dialect));
        Ok(Self {
            trim: settings.format.trim == Some(true) || dialect.is_aligned,
            dialect,
            kernel,
            limits: settings.limits,
            has_header: settings.format.header == Some(true),
            skip_rows: settings.format.skip_rows.unwrap_or(0),
            skip_after_header: settings.format.skip_after_header.unwrap_or(0),
            names,
            last_header: Arc::clone(&declared),
            layout: Arc::clone(&declared),
            declared,
            index: SeparatorIndex::default(),
            rows: Vec::new(),
            cells: Vec::new(),
            quoted_columns: Vec::new(),
            valid_until: 0,
            is_discarding: false,
            has_escapes: false,
        })
    }

    /// Validates the next window as UTF-8, and indexes its separators if the kernel can.
    fn index_window(&mut self, slab: &Slab, cursor: &Cursor) {
        let start = cursor.position;
        // The slab puts a line feed after each message. If that ends a record, a window can span
        // messages.
        let text_end = if self.dialect.ends_with_newline() {
            slab.range(slab.len() - 1).end + 1
        } else {
            slab.range(cursor.message).end
        };
        // No record in a window that is this short can be past the limit.
        let len_max = WINDOW_BYTES.min(self.limits.record_bytes);
        let end = text_end.clamp(start, start + len_max);
        self.valid_until = match simdutf8::compat::from_utf8(&slab.bytes[start..end]) {
            Ok(_) => end,
            Err(error) => start + error.valid_up_to(),
        };
        self.index.clear();
        self.has_escapes = false;
        if self.kernel.has_simd()
            && let Some(marks) = self.dialect.structural_bytes()
        {
            let end = start + self.dialect.plain_len(&slab.bytes[start..end]);
            self.kernel
                .index(&slab.bytes, start, end, marks, &mut self.index);
        }
    }

    /// Takes the window's records, from the index where it has them and from the scalar splitter
    /// elsewhere.
    fn take_records(
        &mut self,
        slab: &mut Slab,
        cursor: &mut Cursor,
        table: &mut Table,
    ) -> Progress {
        let indexed_until = self
            .index
            .record_ends
            .last()
            .map(|&last| self.index.bounds[last as usize] as usize);
        let window_end = match indexed_until {
            Some(end) if end - cursor.position >= INDEXED_BYTES_MIN => end + 1,
            _ => cursor.position + SCALAR_WINDOW_BYTES,
        };
        // The first entry of `index.record_ends` that has not been taken.
        let mut next_indexed = 0;
        while cursor.message < slab.len() {
            if cursor.position >= window_end || table.is_full() {
                return Progress::More;
            }
            if !cursor.is_started && !self.start_message(slab, cursor, table) {
                return Progress::Done;
            }
            let before = cursor.position;
            self.take_indexed(slab, cursor, table, &mut next_indexed);
            if cursor.position >= slab.range(cursor.message).end {
                if slab.is_unfinished(cursor.message) {
                    return Progress::Done;
                }
                self.is_discarding = false;
                cursor.next_message(slab);
            } else if cursor.position == before && !self.take_with_splitter(slab, cursor, table) {
                return Progress::Done;
            }
        }
        Progress::Done
    }

    /// Takes records from the index, if it has one that starts at the cursor. This is the hot loop.
    ///
    /// It goes on into following messages for as long as those have no preamble to read.
    #[inline]
    fn take_indexed(
        &mut self,
        slab: &Slab,
        cursor: &mut Cursor,
        table: &mut Table,
        next_indexed: &mut usize,
    ) {
        let ends = &self.index.record_ends[..];
        let bounds = &self.index.bounds[..];
        // Skip the records that the preamble or the scalar splitter has taken.
        while let Some(&last_bound) = ends.get(*next_indexed)
            && (bounds[last_bound as usize] as usize) < cursor.position
        {
            *next_indexed += 1;
        }
        let mut first_bound = match *next_indexed {
            0 => 0,
            next => ends[next - 1] as usize,
        };
        let starts_at_cursor = *next_indexed < ends.len()
            && bounds[first_bound].wrapping_add(1) as usize == cursor.position;
        if !starts_at_cursor || self.is_discarding {
            return;
        }

        let mut message_end = slab.range(cursor.message).end;
        // A record may end at the line feed that the slab put after its message, unless more of
        // that is to come.
        let mut end_limit = message_end + usize::from(!slab.is_unfinished(cursor.message));
        let layout = &*self.layout;
        let context = table.context_index(&self.layout.context);
        let may_cross_messages = !self.has_header
            && self.skip_rows == 0
            && !slab.unfinished
            && self.dialect.ends_with_newline();
        // The loop works on copies, which can stay in registers.
        let mut local = *cursor;
        let mut taken = *next_indexed;
        while let Some(&last_bound) = ends.get(taken) {
            let last_bound = last_bound as usize;
            let end = bounds[last_bound] as usize;
            if local.position >= message_end && may_cross_messages && local.message + 1 < slab.len()
            {
                let next = slab.range(local.message + 1);
                let holds_this_record =
                    next.start == local.position && end <= next.end && !next.is_empty();
                if holds_this_record && slab.bytes[next.start] != BYTE_ORDER_MARK[0] {
                    local.message += 1;
                    local.record = 0;
                    message_end = next.end;
                    end_limit = next.end + 1;
                }
            }
            if end >= end_limit || local.position >= message_end {
                break;
            }

            let origin = local.next_record(local.position, end, context);
            // Most records pass these three cheap tests, and need no closer look.
            let is_ordinary = last_bound - first_bound == layout.ordinary_width
                && end <= self.valid_until
                && !layout.may_be_blank_or_header(&slab.bytes, &bounds[first_bound..]);
            if is_ordinary
                || self.admit(
                    &slab.bytes,
                    &bounds[first_bound..=last_bound],
                    origin,
                    table,
                )
            {
                self.rows.push(first_bound as u32);
                table.origins.push(origin);
            }
            first_bound = last_bound;
            local.position = end + 1;
            taken += 1;

            if is_ordinary && local.position + RUN_BYTES_MIN < message_end {
                let run = OrdinaryRun::find(
                    &slab.bytes,
                    bounds,
                    &ends[taken - 1..],
                    layout,
                    message_end.min(self.valid_until),
                );
                local = run.accept(local, context, &mut self.rows, &mut table.origins);
                taken += run.len();
                first_bound = ends[taken - 1] as usize;
            }
        }
        *cursor = local;
        *next_indexed = taken;
    }

    /// Takes one record with the scalar splitter. Returns false if that needs bytes that have not
    /// come yet.
    fn take_with_splitter(&mut self, slab: &Slab, cursor: &mut Cursor, table: &mut Table) -> bool {
        let text = &slab.bytes[..slab.range(cursor.message).end];
        let is_unfinished = slab.is_unfinished(cursor.message);
        if self.is_discarding {
            return self.discard(text, cursor, is_unfinished);
        }
        let first = self.index.bounds.len();
        let split = self.dialect.split(
            text,
            cursor.position,
            self.limits.record_bytes,
            &mut self.index.bounds,
        );
        let is_cut = split.ran_out && is_unfinished;
        if is_cut && !self.is_past_limit(text, cursor.position) {
            return false;
        }
        let origin = cursor.next_record(
            cursor.position,
            split.end,
            table.context_index(&self.layout.context),
        );
        if is_cut {
            table.reject(origin, self.limits.record_too_long(), Extent::Truncated);
            self.is_discarding = true;
            cursor.position = split
                .end
                .saturating_sub(self.dialect.record.len())
                .max(cursor.position);
            return self.discard(text, cursor, is_unfinished);
        }
        if let Some(fault) = self.framing_fault(split) {
            table.reject_record(origin, fault);
        } else if split.ending == RecordEnd::Comment {
            table.skipped.header += 1;
        } else if self.admit(text, &self.index.bounds[first..], origin, table) {
            // The splitter allows more than the index does, so any quote needs the general way to
            // unquote. So does one just after the record, where an empty last field starts.
            if let Some(quote) = self.dialect.quote
                && memchr::memchr(quote, &slab.bytes[cursor.position..=split.end]).is_some()
            {
                self.index.has_quotes = true;
                self.index.has_doubled_quotes = true;
            }
            let record = &text[cursor.position..split.end];
            self.has_escapes |= self.dialect.escape_in(record).is_some();
            self.rows.push(first as u32);
            table.origins.push(origin);
        }
        cursor.position = split.next;
        true
    }

    /// Whether the text from `start` is too long for a record even if it ends in part of a
    /// separator.
    fn is_past_limit(&self, text: &[u8], start: usize) -> bool {
        text.len() - start
            > self.limits.record_bytes + self.dialect.record.len() + self.dialect.field.len()
    }

    /// Drops the rest of a rejected record. Returns false if its end has not come yet.
    fn discard(&mut self, text: &[u8], cursor: &mut Cursor, is_unfinished: bool) -> bool {
        let split = self
            .dialect
            .skip_line(text, cursor.position, RecordEnd::TooLong);
        self.is_discarding = split.ran_out && is_unfinished;
        if self.is_discarding {
            // The last bytes are kept, since they may be the start of a separator. The cut is at
            // the start of a UTF-8 character.
            let keep = text.len().saturating_sub(self.dialect.record.len());
            let is_first_byte = |&position: &usize| text[position] & 0xC0 != 0x80;
            cursor.position = (keep.saturating_sub(3)..=keep)
                .rfind(is_first_byte)
                .unwrap_or(keep)
                .max(cursor.position);
        } else {
            cursor.position = split.next;
        }
        !self.is_discarding
    }

    fn framing_fault(&self, split: RecordSplit) -> Option<Fault> {
        let what = match split.ending {
            RecordEnd::Complete | RecordEnd::Comment => return None,
            RecordEnd::TooLong => return Some(self.limits.record_too_long()),
            RecordEnd::OpenQuote => "a quoted field is never closed",
            RecordEnd::TextAfterQuote => "text follows a closing quote",
        };
        let advice = "if quotes are ordinary characters in this data, set format.quote = \"\", \
                      or if a backslash escapes them, set format.escape = '\\'";
        Some(Fault::new(Cause::Framing, format!("{what}; {advice}")))
    }

    /// Runs all checks on a record, and returns whether it becomes a row. If not, it is skipped or
    /// rejected here.
    #[inline(never)]
    fn admit(&self, text: &[u8], bounds: &[u32], origin: Origin, table: &mut Table) -> bool {
        let record = Record {
            dialect: &self.dialect,
            text,
            bounds,
        };
        if record.is_blank() {
            table.skipped.blank += 1;
        } else if self.layout.is_header(&record) || self.declared.is_header(&record) {
            table.skipped.header += 1;
        } else if let Some(fault) = self.record_fault(&record, origin) {
            table.reject_record(origin, fault);
        } else {
            return true;
        }
        false
    }

    fn record_fault(&self, record: &Record, origin: Origin) -> Option<Fault> {
        let is_validated = origin.end as usize <= self.valid_until;
        if !is_validated && simdutf8::basic::from_utf8(record.bytes()).is_err() {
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
