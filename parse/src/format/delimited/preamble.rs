//! Reads the preamble of a message: its byte-order mark, the title records that `skip_rows` counts,
//! its header, and the rows that `skip_after_header` counts. Comments may stand among them.
//!
//! A stream may end in the middle of the preamble. So the preamble is first read into a
//! [`Preview`], and the cursor and the table change only once all of it is there.

use std::sync::Arc;

use super::DelimitedReader;
use super::layout::Layout;
use super::record::Record;
use super::split::RecordEnd;
use crate::column::table::{NO_CONTEXT, Skipped, Table};
use crate::format::Cursor;
use crate::reject::{Cause, Extent, Fault};
use crate::slab::Slab;
use crate::transcode::BYTE_ORDER_MARK;

/// The decision needs bytes that have not come yet.
struct Incomplete;

/// How far the preamble has been read, and what it has skipped.
struct Preview<'a> {
    /// The slab up to the end of the message.
    text: &'a [u8],
    /// Where the preamble starts.
    start: usize,
    is_unfinished: bool,
    cursor: Cursor,
    skipped: Skipped,
}

impl Preview<'_> {
    fn may_have_record_at(&self, position: usize) -> bool {
        position < self.text.len() || self.is_unfinished
    }

    /// Moves past a record that is no data.
    fn skip(&mut self, record: &PeekedRecord) {
        match record.kind {
            RecordKind::Blank => self.skipped.blank += 1,
            RecordKind::Comment | RecordKind::Other => self.skipped.header += 1,
        }
        self.cursor.record += 1;
        self.cursor.position = record.next;
    }
}

/// A record of the preamble that has been looked at, but not yet taken.
struct PeekedRecord {
    /// Where the record after it starts.
    next: usize,
    kind: RecordKind,
}

#[derive(Clone, Copy, PartialEq)]
enum RecordKind {
    Blank,
    Comment,
    Other,
}

impl DelimitedReader {
    /// Moves the cursor to the message's first data record. Returns false if that needs bytes that
    /// have not come yet.
    #[inline]
    pub(super) fn start_message(
        &mut self,
        slab: &mut Slab,
        cursor: &mut Cursor,
        table: &mut Table,
    ) -> bool {
        let range = slab.range(cursor.message);
        let message = &slab.bytes[range.clone()];
        if slab.is_unfinished(cursor.message) && BYTE_ORDER_MARK.starts_with(message) {
            return false;
        }
        let mut started = Cursor {
            position: range.start,
            is_started: true,
            ..*cursor
        };
        if message.starts_with(BYTE_ORDER_MARK) {
            started.position += BYTE_ORDER_MARK.len();
        }
        if started.position == range.end {
            table.skipped.blank += 1;
        } else if self.has_header || self.skip_rows > 0 {
            match self.read_preamble(slab, started, table) {
                Ok(after_preamble) => started = after_preamble,
                Err(Incomplete) => return false,
            }
        }
        *cursor = started;
        true
    }

    /// Skips the titles and the header, puts the message's layout in force, and returns the cursor
    /// after them.
    fn read_preamble(
        &mut self,
        slab: &mut Slab,
        start: Cursor,
        table: &mut Table,
    ) -> Result<Cursor, Incomplete> {
        let message_end = slab.range(start.message).end;
        let mut preview = Preview {
            text: &slab.bytes[..message_end],
            start: start.position,
            is_unfinished: slab.is_unfinished(start.message),
            cursor: start,
            skipped: Skipped::default(),
        };

        let has_titles = self.skip_records(&mut preview, self.skip_rows)?;
        if has_titles && !self.has_more_records(&preview)? {
            let reason = "format.skip_rows would skip the whole message; lower it, or remove it";
            let fault = Fault::new(Cause::Header, reason);
            return Ok(reject_message(start, message_end, fault, table));
        }

        let header = self.take_header(&mut preview)?;
        if header.is_some() {
            self.skip_records(&mut preview, self.skip_after_header)?;
        }
        let layout = header.unwrap_or_else(|| Arc::clone(&self.declared));
        // A faulty header normally rejects each record below it. With none there, the fault would
        // be lost.
        if let Some(fault) = &layout.fault
            && !self.has_more_records(&preview)?
        {
            return Ok(reject_message(start, message_end, fault.clone(), table));
        }

        table.skipped.blank += preview.skipped.blank;
        table.skipped.header += preview.skipped.header;
        let after_preamble = preview.cursor;
        if !Arc::ptr_eq(&layout, &self.layout) {
            // The rows that have been accepted so far are in the old layout.
            self.convert(slab, table);
            self.layout = layout;
        }
        Ok(after_preamble)
    }

    /// Skips `count` records beside any comments, and returns whether one of them was not blank.
    fn skip_records(&mut self, preview: &mut Preview, mut count: u64) -> Result<bool, Incomplete> {
        let mut has_text = false;
        while count > 0 && preview.may_have_record_at(preview.cursor.position) {
            let record = self.peek(preview, preview.cursor.position, |_, _, _| {})?;
            if record.next == preview.cursor.position {
                break;
            }
            preview.skip(&record);
            count -= u64::from(record.kind != RecordKind::Comment);
            has_text |= record.kind == RecordKind::Other;
        }
        Ok(has_text)
    }

    /// Whether any record follows that is neither blank nor a comment.
    fn has_more_records(&mut self, preview: &Preview) -> Result<bool, Incomplete> {
        let mut position = preview.cursor.position;
        while preview.may_have_record_at(position) {
            let record = self.peek(preview, position, |_, _, _| {})?;
            if record.kind == RecordKind::Other {
                return Ok(true);
            }
            position = record.next;
        }
        Ok(false)
    }

    /// Takes the first record that is not blank if it is a header, and returns its layout.
    fn take_header(&mut self, preview: &mut Preview) -> Result<Option<Arc<Layout>>, Incomplete> {
        while self.has_header && preview.may_have_record_at(preview.cursor.position) {
            let mut layout = None;
            let record = self.peek(preview, preview.cursor.position, |reader, record, text| {
                layout = reader.layout_of(record, text);
            })?;
            if let Some(layout) = layout {
                preview.skip(&record);
                self.last_header = Arc::clone(&layout);
                return Ok(Some(layout));
            }
            if record.kind == RecordKind::Other {
                break;
            }
            preview.skip(&record);
        }
        Ok(None)
    }

    /// Splits the record at `position`. If it is well-formed, `inspect` sees it, and its text with
    /// its separator.
    fn peek(
        &mut self,
        preview: &Preview,
        position: usize,
        inspect: impl FnOnce(&Self, &Record, &[u8]),
    ) -> Result<PeekedRecord, Incomplete> {
        let text = preview.text;
        // The end of the index serves as scratch space for the record's bounds.
        let first_bound = self.index.bounds.len();
        let split = self.dialect.split(
            text,
            position,
            self.limits.record_bytes,
            &mut self.index.bounds,
        );
        let is_cut = split.ran_out && preview.is_unfinished;
        let mut kind = match split.ending {
            RecordEnd::Comment => RecordKind::Comment,
            _ => RecordKind::Other,
        };
        if split.ending == RecordEnd::Complete && !is_cut {
            let record = Record {
                dialect: &self.dialect,
                text,
                bounds: &self.index.bounds[first_bound..],
            };
            if record.is_blank() {
                kind = RecordKind::Blank;
            }
            inspect(self, &record, &text[position..split.next]);
        }
        self.index.bounds.truncate(first_bound);
        if is_cut && !self.is_past_limit(text, preview.start) {
            return Err(Incomplete);
        }
        Ok(PeekedRecord {
            next: split.next,
            kind,
        })
    }

    /// Returns `None` if the record is not a header. `header` is its text.
    fn layout_of(&self, record: &Record, header: &[u8]) -> Option<Arc<Layout>> {
        // Most messages have the same header as the one before.
        if *self.last_header.context.header == *header {
            return Some(Arc::clone(&self.last_header));
        }
        if !self.names.has_any_name(record) {
            return None;
        }
        if record.len() > self.limits.fields {
            let fault = Fault::past_limit(
                "the number of fields in the header",
                "fields",
                self.limits.fields,
            );
            return Some(Arc::new(Layout {
                fault: Some(fault),
                ordinary_width: 0,
                ..self.names.declared_layout(&self.dialect)
            }));
        }
        Some(Arc::new(self.names.header_layout(record, header)))
    }
}

/// Rejects the message from `start` to `end` as one record, and returns a cursor at its end.
fn reject_message(start: Cursor, end: usize, fault: Fault, table: &mut Table) -> Cursor {
    let mut counted = start;
    let origin = counted.next_record(start.position, end, NO_CONTEXT);
    table.reject(origin, fault, Extent::Message);
    Cursor {
        position: end,
        ..start
    }
}
