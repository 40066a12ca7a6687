//! The `text` and `binary` formats: a whole message is one value.

use super::{Cursor, Progress, Reader};
use crate::column::table::Table;
use crate::definition::Type;
use crate::reject::{Extent, Fault};
use crate::settings::{FormatType, SettingError, Settings};
use crate::slab::{Cell, Slab};
use crate::transcode::BYTE_ORDER_MARK;

pub(super) struct Whole {
    is_text: bool,
    keeps_empty: bool,
    record_bytes: usize,
    cells: Vec<Cell>,
}

impl Whole {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let is_text = settings.format.kind == Some(FormatType::Text);
        match &settings.definition.fields[..] {
            [field] if is_text || matches!(field.kind, Type::Binary | Type::Geometry) => Ok(Self {
                is_text,
                keeps_empty: settings.keeps_empty,
                record_bytes: settings.limits.record_bytes,
                cells: Vec::new(),
            }),
            _ => {
                let kind = if is_text {
                    ""
                } else {
                    " of the type binary or geometry"
                };
                Err(SettingError::new(
                    "definition.fields",
                    format!("this format has one field{kind}; or name none"),
                ))
            }
        }
    }
}

impl Reader for Whole {
    fn read(&mut self, slab: &mut Slab, at: &mut Cursor, table: &mut Table) -> Progress {
        while at.message < slab.len() && !table.is_full() {
            let range = slab.range(at.message);
            let is_unfinished = slab.is_unfinished(at.message);
            let message = &slab.bytes[range.clone()];
            let value = message
                .strip_prefix(BYTE_ORDER_MARK)
                .filter(|_| self.is_text)
                .unwrap_or(message);
            let is_too_long = value.len() > self.record_bytes;
            if at.is_open {
                // The rest of a file that was too long.
            } else if is_too_long {
                let fault =
                    Fault::past_limit("the record's length", "record_bytes", self.record_bytes);
                let extent = if is_unfinished {
                    Extent::Truncated
                } else {
                    Extent::Record
                };
                table
                    .refusals
                    .push((at.origin(range.start, range.end, u32::MAX), fault, extent));
            } else if is_unfinished {
                break;
            } else if value.is_empty() && !self.keeps_empty {
                table.skipped.blank += 1;
            } else if self.is_text && simdutf8::basic::from_utf8(value).is_err() {
                table.refuse(
                    at.origin(range.start, range.end, u32::MAX),
                    Fault::invalid_text(),
                );
            } else {
                table
                    .origins
                    .push(at.origin(range.start, range.end, u32::MAX));
                self.cells.push(Cell::within(&slab.bytes, value));
            }
            (at.position, at.is_open) = (range.end, true);
            if is_unfinished {
                break;
            }
            at.next_message(slab);
        }
        table.columns[0].extend(&slab.bytes, &mut self.cells, &mut table.faults);
        self.cells.clear();
        if at.message < slab.len() && table.is_full() {
            Progress::More
        } else {
            Progress::Done
        }
    }
}
