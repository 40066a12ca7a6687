//! Follows `format.root`, the path of members that leads from the top of a document to its records.

use super::scanner::{ScanError, ScanResult, Scanner};
use super::{Frame, JsonReader};
use crate::column::table::Table;
use crate::format::Cursor;
use crate::reject::{Cause, Fault};

impl JsonReader {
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
        cursor: &mut Cursor,
        table: &mut Table,
    ) -> ScanResult {
        let start = scanner.position;
        let wanted = self.root[self.contexts.len() - 1].clone();
        let mut has_next = scanner.enter(b'}')?;
        while has_next {
            if scanner.name()? == wanted {
                let header = format!("{{{}:", serde_json::Value::from(wanted));
                self.push_context(Frame::RootValue, header.as_bytes(), b"}");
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
}
