//! Follows `format.root`, the path of members that leads from the top of a document to its records.

use super::scanner::{ScanError, ScanResult, Scanner};
use super::{
    Frame, JsonReader, MessageText, READ_AHEAD_PASSES_MAX, skip_separators, wait_for_more,
};
use crate::column::table::Table;
use crate::format::Cursor;
use crate::reject::{Cause, Fault};

/// Where an object that has been read ahead ends. Nothing within it is read past that, so even after
/// broken JSON no record inherits from another object than its own.
#[derive(Clone, Copy)]
pub(super) struct KnownEnd {
    pub position: usize,
    /// How many frames are around the object.
    depth: usize,
}

impl JsonReader {
    /// Closes the object if its closing brace has gone into a reject, and returns whether it did.
    pub(super) fn close_if_passed(&mut self, end: KnownEnd, text: &[u8], cursor: &Cursor) -> bool {
        if skip_separators(text, cursor.position) < end.position {
            return false;
        }
        self.frames.truncate(end.depth);
        self.contexts.truncate(self.known_ends.len());
        self.known_ends.pop();
        self.forget_collection();
        true
    }

    /// Whether the object at the scanner starts a line and has the first member of the root path.
    /// It is then a new document after one that was cut short, and not a record of that one.
    pub(super) fn starts_new_document(&self, mut scanner: Scanner) -> bool {
        let Some(root_name) = self.root.first() else {
            return false;
        };
        if self.root_name_may_be_a_field || !scanner.text[..scanner.position].ends_with(b"\n") {
            return false;
        }
        // The error only serves to stop at the member that is looked for.
        let outcome = scanner.each(b'}', |scanner| {
            if scanner.name()? == *root_name && matches!(scanner.peek()?, b'{' | b'[') {
                return Err(ScanError::Unclosed);
            }
            scanner.value()?;
            Ok(())
        });
        outcome == Err(ScanError::Unclosed)
    }

    /// Enters an object as far as the next member of the root path, or rejects it if it has no such
    /// member.
    pub(super) fn follow_root(
        &mut self,
        scanner: &mut Scanner,
        message: MessageText,
        cursor: &mut Cursor,
        table: &mut Table,
    ) -> ScanResult {
        let start = scanner.position;
        let level = self.contexts.len() - 1;
        let mut header = b"{".to_vec();
        let mut known_end = None;
        if !self.above.is_unused() {
            let end = self.read_ahead(scanner, message, level)?;
            if let Err(fault) = self
                .above
                .enter(message.text, start..end, level, &self.limits)
            {
                self.reject(start..end, fault, cursor, table);
                scanner.position = end;
                return Ok(());
            }
            self.above.write_members(level, message.text, &mut header);
            known_end = Some(KnownEnd {
                position: end,
                depth: self.frames.len(),
            });
        }

        let wanted = self.root[level].clone();
        let mut has_next = scanner.enter(b'}')?;
        while has_next {
            if scanner.name()? == wanted {
                header.extend(format!("{}:", serde_json::Value::from(wanted)).bytes());
                self.push_context(Frame::RootValue, &header, b"}");
                self.known_ends.extend(known_end);
                return Ok(());
            }
            scanner.value()?;
            has_next = scanner.has_next(b'}')?;
        }
        let reason = format!("the object has no member `{wanted}`; check format.root");
        self.reject(
            start..scanner.position,
            Fault::new(Cause::Schema, reason),
            cursor,
            table,
        );
        Ok(())
    }

    /// Notes the members that records inherit from the object at the scanner, since those may come
    /// after them. Returns the object's end.
    fn read_ahead(
        &mut self,
        scanner: &mut Scanner,
        message: MessageText,
        level: usize,
    ) -> ScanResult<usize> {
        // The scanner's own text ends at the limit of one record, which the object may exceed.
        let start = Scanner {
            text: message.text,
            ..*scanner
        };
        let wanted = &self.root[level];
        let mut ahead = start;
        let mut outcome = self.above.note(&mut ahead, level, None);
        // A broken record must not cost the others, so they are then skipped by their brackets.
        let is_broken = matches!(outcome, Err(ScanError::Malformed | ScanError::TooDeep));
        if is_broken && self.read_ahead_bytes <= READ_AHEAD_PASSES_MAX * message.text.len() {
            let mut lenient = start;
            let lenient_outcome = self.above.note(&mut lenient, level, Some(wanted));
            if lenient_outcome.is_ok() {
                return Ok(lenient.position);
            }
            if lenient_outcome == Err(ScanError::RanOut) && self.may_wait(message, scanner) {
                outcome = lenient_outcome;
            } else {
                self.read_ahead_bytes += lenient.position - start.position;
            }
        }
        let Err(error) = outcome else {
            return Ok(ahead.position);
        };
        if error == ScanError::RanOut && self.may_wait(message, scanner) {
            return Err(wait_for_more(scanner));
        }
        scanner.position = ahead.position;
        Err(error)
    }
}
