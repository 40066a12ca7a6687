//! Reads records from JSON that stands in a string, as SNS, MongoDB's connector and careless
//! producers send it.
//!
//! The string's text is put back into the JSON that encloses it, in a slab of its own. A second
//! reader takes that from the top, so the rest of `format.root` applies as it would without quotes.

use super::JsonReader;
use super::scanner::{ScanResult, Scanner};
use crate::column::table::Table;
use crate::format::{Cursor, Progress, Reader};
use crate::slab::Slab;

/// How many strings may stand within each other. Each costs a reader and a copy of the text.
pub(super) const DEPTH_MAX: usize = 4;

pub(super) struct Embedded {
    reader: JsonReader,
    slab: Slab,
    cursor: Cursor,
}

impl JsonReader {
    /// Consumes the string at the scanner and returns true, if it holds JSON. Its records come next.
    #[cold]
    pub(super) fn enter_string(
        &mut self,
        scanner: &mut Scanner,
        cursor: &Cursor,
    ) -> ScanResult<bool> {
        let mut ahead = *scanner;
        let text = match ahead.embedded_json() {
            Ok(Some(text)) if self.strings_left > 0 => text,
            Ok(_) => return Ok(false),
            Err(error) => {
                scanner.position = ahead.position;
                return Err(error);
            }
        };
        *scanner = ahead;
        let mut embedded = self.embedded.take().unwrap_or_else(|| {
            let mut reader = Self::new(&self.settings, self.kernel);
            reader.strings_left = self.strings_left - 1;
            Box::new(Embedded {
                reader,
                slab: Slab::default(),
                cursor: Cursor::default(),
            })
        });
        // The brackets let the text hold several records where one value is expected.
        let context = self.context();
        let parts = [&context.header[..], b"[", &text, b"]", &context.trailer];
        embedded.slab.clear();
        embedded.slab.push(&parts.concat());
        embedded.cursor = Cursor {
            record: cursor.record,
            ..Cursor::default()
        };
        self.embedded = Some(embedded);
        self.is_in_string = true;
        Ok(true)
    }

    /// Reads some records of the string that was entered.
    #[cold]
    pub(super) fn read_string(&mut self, cursor: &mut Cursor, table: &mut Table) {
        let embedded = self.embedded.as_mut().expect("a string has been entered");
        let mark = table.mark();
        let records_before = table.origins.len() + table.rejects.len();
        let progress = embedded
            .slab
            .padded(|slab| embedded.reader.read(slab, &mut embedded.cursor, table));
        table.make_extracts(mark, &embedded.slab.bytes, cursor.message);
        cursor.record += (table.origins.len() + table.rejects.len() - records_before) as u64;
        self.is_in_string = progress == Progress::More;
    }
}
