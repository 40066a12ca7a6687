//! Finds the records and fields of each format, and hands their cells to the columns.

mod avro;
pub(crate) mod delimited;
pub(crate) mod json;
pub mod kura;
mod typed;
mod whole;

use self::typed::Typed;
use crate::column::table::{Origin, Table};
use crate::kernel::Kernel;
use crate::settings::{FormatType, SettingError, Settings};
use crate::slab::Slab;

/// How far a slab has been read.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cursor {
    pub message: usize,
    /// The next byte, counted from the slab's start.
    pub position: usize,
    /// How many of the message's records have been read.
    pub record: u64,
    /// The message's start has been dealt with, perhaps in an earlier slab.
    pub is_open: bool,
}

impl Cursor {
    /// Counts a record and says where it stands.
    #[inline]
    pub fn origin(&mut self, start: usize, end: usize, context: u32) -> Origin {
        self.record += 1;
        Origin {
            message: self.message as u32,
            context,
            record: self.record,
            start: start as u32,
            end: end as u32,
        }
    }

    #[inline]
    pub fn next_message(&mut self, slab: &Slab) {
        let message = self.message + 1;
        let position = if message < slab.len() {
            slab.range(message).start
        } else {
            self.position
        };
        *self = Self {
            message,
            position,
            record: 0,
            is_open: false,
        };
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Progress {
    More,
    /// The slab is used up, or the rest of it needs bytes that have not come yet.
    Done,
}

pub(crate) trait Reader: Send {
    /// Reads some records from `at` into `table`.
    fn read(&mut self, slab: &mut Slab, at: &mut Cursor, table: &mut Table) -> Progress;
}

pub(crate) enum AnyReader {
    /// It finds cells of text in the slab.
    Cells(Box<dyn Reader>),
    Typed(Box<Typed>),
}

pub(crate) fn reader(settings: &Settings, kernel: Kernel) -> Result<AnyReader, SettingError> {
    let cells = AnyReader::Cells;
    let typed = |reader| AnyReader::Typed(Box::new(Typed::new(reader, settings)));
    Ok(match settings.format.kind() {
        FormatType::Delimited => cells(Box::new(delimited::Delimited::new(settings, kernel)?)),
        FormatType::Text | FormatType::Binary => cells(Box::new(whole::Whole::new(settings)?)),
        FormatType::Json | FormatType::Geojson | FormatType::Esrijson => {
            cells(Box::new(json::Json::new(settings)))
        }
        FormatType::Avro | FormatType::AvroFromRegistry => {
            typed(Box::new(avro::Avro::new(settings)?))
        }
        FormatType::Kura => typed(Box::new(kura::Kura::new(settings))),
    })
}
