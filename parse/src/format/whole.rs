//! Reads the `text` and `binary` formats, in which a whole message is the value of the only field.

use super::{Cursor, Progress, Reader};
use crate::column::table::{NO_CONTEXT, Table};
use crate::definition::Type;
use crate::reject::{Extent, Fault};
use crate::settings::{FormatType, Limits, SettingError, Settings};
use crate::slab::{Cell, Slab};
use crate::transcode::BYTE_ORDER_MARK;

pub(super) struct WholeMessageReader {
    is_text: bool,
    keeps_empty: bool,
    limits: Limits,
    cells: Vec<Cell>,
}

impl WholeMessageReader {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let is_text = settings.format.kind == Some(FormatType::Text);
        let has_one_suitable_field = match &settings.definition.fields[..] {
            [field] => is_text || matches!(field.kind, Type::Binary | Type::Geometry),
            _ => false,
        };
        if !has_one_suitable_field {
            let kind = if is_text {
                ""
            } else {
                " of the type binary or geometry"
            };
            let message = format!(
                "this format needs exactly one field{kind}; define one, or leave \
                 definition.fields out"
            );
            return Err(SettingError::new("definition.fields", message));
        }
        Ok(Self {
            is_text,
            keeps_empty: settings.keeps_empty || settings.format.keep_empty == Some(true),
            limits: settings.limits,
            cells: Vec::new(),
        })
    }

    /// Takes the message at the cursor. Returns false if that needs bytes that have not come yet.
    #[inline]
    fn take_message(&mut self, slab: &Slab, cursor: &mut Cursor, table: &mut Table) -> bool {
        let range = slab.range(cursor.message);
        let is_unfinished = slab.is_unfinished(cursor.message);
        let mut value = &slab.bytes[range.clone()];
        if self.is_text {
            value = value.strip_prefix(BYTE_ORDER_MARK).unwrap_or(value);
            while let [text @ .., 0] = value {
                value = text;
            }
        }
        let is_kept_if_empty = self.keeps_empty && !slab.is_tombstone(cursor.message);
        let mut origin = || cursor.next_record(range.start, range.end, NO_CONTEXT);
        if value.len() > self.limits.record_bytes {
            let extent = if is_unfinished {
                Extent::Truncated
            } else {
                Extent::Record
            };
            table.reject(origin(), self.limits.record_too_long(), extent);
        } else if is_unfinished {
            return false;
        } else if value.is_empty() && !is_kept_if_empty {
            table.skipped.blank += 1;
        } else if self.is_text && simdutf8::basic::from_utf8(value).is_err() {
            table.reject_record(origin(), Fault::invalid_text());
        } else {
            table.origins.push(origin());
            self.cells.push(Cell::within(&slab.bytes, value));
        }
        true
    }
}

impl Reader for WholeMessageReader {
    fn read(&mut self, slab: &mut Slab, cursor: &mut Cursor, table: &mut Table) -> Progress {
        while cursor.message < slab.len() && !table.is_full() {
            // A message that is already started is a stream that was rejected as too long. Its rest
            // is dropped.
            if !cursor.is_started && !self.take_message(slab, cursor, table) {
                break;
            }
            cursor.position = slab.range(cursor.message).end;
            cursor.is_started = true;
            if slab.is_unfinished(cursor.message) {
                break;
            }
            cursor.next_message(slab);
        }
        table.columns[0].extend(&slab.bytes, &mut self.cells, &mut table.faults);
        self.cells.clear();
        if cursor.message < slab.len() && table.is_full() {
            Progress::More
        } else {
            Progress::Done
        }
    }
}
