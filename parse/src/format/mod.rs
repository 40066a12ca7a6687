//! The readers of the formats. Each finds the records and fields in a slab, and fills the columns
//! of a table.
//!
//! A reader does a bounded amount of work in each call and leaves a [`Cursor`] where it stopped, so
//! that the decoder can take a full batch away in between. Delimited text, JSON, XML and whole messages
//! are read as cells of text. Avro, Protobuf and Kura have typed values, and share the loop in [`typed`].

mod avro;
pub(crate) mod delimited;
pub(crate) mod json;
pub mod kura;
mod protobuf;
mod typed;
mod whole;
pub(crate) mod xml;

use self::typed::TypedReader;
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
    /// Whether the start of the message, with any byte-order mark and header, has been read. For a
    /// stream, that may have been in an earlier slab.
    pub is_started: bool,
}

impl Cursor {
    /// Counts the record at `start..end` and returns its origin. It does not move `position`.
    #[inline]
    pub fn next_record(&mut self, start: usize, end: usize, context: u32) -> Origin {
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
            is_started: false,
        };
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Progress {
    /// The reader has paused, and should be called again.
    More,
    /// The slab is used up, or the rest of it needs bytes that have not come yet.
    Done,
}

/// The reader of a format whose values are text.
pub(crate) trait Reader: Send {
    /// Reads some records from `cursor` into `table`, and moves the cursor past them.
    fn read(&mut self, slab: &mut Slab, cursor: &mut Cursor, table: &mut Table) -> Progress;
}

pub(crate) enum AnyReader {
    Cells(Box<dyn Reader>),
    Typed(Box<TypedReader>),
}

pub(crate) fn reader(settings: &Settings, kernel: Kernel) -> Result<AnyReader, SettingError> {
    let cells = AnyReader::Cells;
    let typed = |reader| AnyReader::Typed(Box::new(TypedReader::new(reader, settings)));
    Ok(match settings.format.kind() {
        FormatType::Delimited => {
            cells(Box::new(delimited::DelimitedReader::new(settings, kernel)?))
        }
        FormatType::Text | FormatType::Binary => {
            cells(Box::new(whole::WholeMessageReader::new(settings)?))
        }
        FormatType::Json
        | FormatType::JsonFromRegistry
        | FormatType::ConnectJson
        | FormatType::Geojson
        | FormatType::Esrijson => cells(Box::new(json::JsonReader::new(settings, kernel))),
        FormatType::Xml => cells(Box::new(xml::XmlReader::new(settings))),
        FormatType::Avro | FormatType::AvroFromRegistry => {
            typed(Box::new(avro::AvroReader::new(settings)?))
        }
        FormatType::Protobuf | FormatType::ProtobufFromRegistry => {
            typed(Box::new(protobuf::ProtobufReader::new(settings)?))
        }
        FormatType::Kura => typed(Box::new(kura::KuraReader::new(settings))),
    })
}
