//! Takes one step through a document: a bracket, a member around the records, or a whole record.

use super::feature::FoundObject;
use super::scanner::{ScanError, ScanResult, Scanner};
use super::{Frame, JsonReader, MessageText};
use crate::column::row::Row;
use crate::column::table::Table;
use crate::format::Cursor;
use crate::reject::{Cause, Fault, excerpt};

impl JsonReader {
    /// Acts on the next token, according to the innermost frame.
    pub(super) fn step(
        &mut self,
        scanner: &mut Scanner,
        message: MessageText,
        cursor: &mut Cursor,
        table: &mut Table,
    ) -> ScanResult {
        let first = scanner.peek()?;
        let open_objects = self.contexts.len() - 1;
        let frame = self.frames.last().copied();
        let depth = self.frames.len();
        match (frame, first) {
            (Some(Frame::RootRest | Frame::Collection), b'}') => {
                scanner.position += 1;
                self.forget_collection();
                self.frames.pop();
                self.contexts.pop();
                self.known_ends.truncate(self.contexts.len() - 1);
            }
            (Some(Frame::RootRest), _) => {
                if scanner.name()? == self.root[open_objects - 1] {
                    self.frames[depth - 1] = Frame::RootValue;
                } else {
                    scanner.value()?;
                }
            }
            (Some(Frame::Collection), _) => self.skip_late_member(scanner, cursor, table)?,
            (Some(Frame::Array), b']') => {
                scanner.position += 1;
                self.frames.pop();
            }
            (_, b'[') if scanner.depth_left == 0 => return Err(ScanError::TooDeep),
            (_, b'[') => {
                scanner.position += 1;
                self.frames.push(Frame::Array);
            }
            (Some(Frame::Array), b'{')
                if open_objects > 0 && self.starts_new_document(*scanner) =>
            {
                return Err(ScanError::Unclosed);
            }
            (_, b'{') if open_objects < self.root.len() => {
                self.follow_root(scanner, message, cursor, table)?
            }
            (_, b'{') => self.read_record(scanner, message, cursor, table)?,
            (_, b'"') if self.enter_string(scanner, cursor)? => {}
            (None, _) => return Err(ScanError::Malformed),
            (_, b'n') => {
                scanner.value()?;
                table.skipped.blank += 1;
            }
            _ => {
                let range = scanner.value()?;
                let reason = format!(
                    "{} is not a JSON object",
                    excerpt(&scanner.text[range.clone()])
                );
                self.reject(range, Fault::new(Cause::Framing, reason), cursor, table);
            }
        }
        if frame == Some(Frame::RootValue) {
            self.frames[depth - 1] = Frame::RootRest;
        }
        Ok(())
    }

    /// Reads an object as a record. If it turns out to be a collection, this enters it instead.
    #[inline]
    fn read_record(
        &mut self,
        scanner: &mut Scanner,
        message: MessageText,
        cursor: &mut Cursor,
        table: &mut Table,
    ) -> ScanResult {
        let start = scanner.position;
        let found = self.fill_row(scanner, message, &mut Row::of_table(table));
        let bytes = &scanner.text[start..scanner.position];
        let is_utf8 = scanner.position <= self.valid_until
            || bytes.is_ascii()
            || simdutf8::basic::from_utf8(bytes).is_ok();
        if matches!(found, Ok(FoundObject::Record)) && !self.builder.has_fault() && is_utf8 {
            let context = table.context_index(self.context());
            self.builder
                .commit(table, cursor.next_record(start, scanner.position, context));
            return Ok(());
        }

        let noted_fault = self.builder.roll_back(table);
        match found? {
            FoundObject::Record => {
                let fault = match noted_fault {
                    Some(fault) if is_utf8 => fault,
                    _ => Fault::invalid_text(),
                };
                self.reject(start..scanner.position, fault, cursor, table);
                Ok(())
            }
            // Collections do not nest, so the one that is open must have been cut short.
            FoundObject::Collection(_) if self.frames.contains(&Frame::Collection) => {
                Err(ScanError::Unclosed)
            }
            FoundObject::Collection(members) => self.enter_collection(scanner, message, members),
        }
    }

    #[inline(always)]
    fn fill_row<'a>(
        &mut self,
        scanner: &mut Scanner<'a>,
        message: MessageText,
        row: &mut Row,
    ) -> ScanResult<FoundObject<'a>> {
        if !self.above.is_unused() {
            self.above.start_record(row);
        }
        let found = match &self.features {
            Some(features) => features.read(scanner, &mut self.record, &mut self.builder, row)?,
            None => {
                self.record.fill(scanner, &mut self.builder, row)?;
                FoundObject::Record
            }
        };
        if !self.above.is_unused() {
            let whole = Scanner::new(message.slab, self.limits.nesting);
            self.above
                .end_record(whole, &mut self.record, &mut self.builder, row)?;
        }
        self.builder.end_record(row)?;
        Ok(found)
    }
}
