//! Enters and leaves GeoJSON feature collections and Esri feature sets.
//!
//! A member such as `crs` may come after the features that it applies to. So a collection is first
//! read ahead to its end, and only then are its features read.

use super::inherited::{GeometryMembers, InheritedMembers};
use super::scanner::{ScanError, ScanResult, Scanner};
use super::{Frame, JsonReader, MessageText, READ_AHEAD_PASSES_MAX, wait_for_more};
use crate::column::table::Table;
use crate::format::Cursor;
use crate::reject::{Cause, Fault};

impl JsonReader {
    /// Enters the array of features at the scanner. `members` are those that came before it.
    pub(super) fn enter_collection<'a>(
        &mut self,
        scanner: &mut Scanner,
        message: MessageText<'a>,
        mut members: GeometryMembers<'a>,
    ) -> ScanResult {
        // The scanner's own text ends at the limit of one record, which a collection may exceed.
        let MessageText {
            text,
            is_unfinished,
            ..
        } = message;
        let mut ahead = Scanner {
            text,
            padded: message.padded,
            ..*scanner
        };
        if self.read_ahead_bytes > READ_AHEAD_PASSES_MAX * text.len() {
            ahead.text = &[];
        }
        let outcome = members.read_ahead(&mut ahead);
        if is_unfinished {
            self.read_ahead_bytes = 0;
        } else {
            self.read_ahead_bytes += ahead.position - scanner.position;
        }
        if outcome == Err(ScanError::RanOut) && self.may_wait(message, scanner) {
            return Err(wait_for_more(scanner));
        }

        if let Some(features) = &mut self.features {
            features.inherited = InheritedMembers::default().with(&members);
        }
        self.push_context(Frame::Collection, &members.header(), b"]}");
        self.frames.push(Frame::Array);
        scanner.position += 1;
        Ok(())
    }

    pub(super) fn forget_collection(&mut self) {
        if let Some(features) = &mut self.features {
            features.inherited = InheritedMembers::default();
        }
    }

    /// Skips a member that comes after the features. If reading ahead did not reach it, and it
    /// would have changed their geometries, it becomes a reject so that the user finds out.
    pub(super) fn skip_late_member(
        &mut self,
        scanner: &mut Scanner,
        cursor: &mut Cursor,
        table: &mut Table,
    ) -> ScanResult {
        let start = scanner.position;
        let name = scanner.name()?;
        let value = scanner.value()?;
        let mut late = GeometryMembers::default();
        late.note(name.as_bytes(), &scanner.text[value]);
        if let Some(features) = &self.features
            && let Some(advice) = features
                .inherited
                .advice_if_missed(&late, &features.default_srid_prefix)
        {
            let reason = format!(
                "the collection's `{name}` comes after the first limits.message_bytes bytes or \
                 after malformed JSON, so its features were read without it; {advice}"
            );
            let fault = Fault::new(Cause::Limit, reason);
            self.reject(start..scanner.position, fault, cursor, table);
        }
        Ok(())
    }
}
