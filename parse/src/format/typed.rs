//! The loop of the binary formats, in which each message is one record.

use super::{Cursor, Progress};
use crate::avro::{Writer, Writers};
use crate::reject::{Extent, Fault};
use crate::row::{Row, RowBuilder};
use crate::settings::{Limits, Settings};
use crate::slab::Slab;
use crate::table::Table;

/// What a message that could be read turned out to be.
pub(crate) enum Content {
    /// With the bytes that its values take beyond the message's own.
    Record {
        grown_bytes: usize,
    },
    Nothing,
}

pub(crate) trait RecordReader: Send {
    /// Pushes the message's values. `writer` is its schema, where a registry or a file gives one. An error means
    /// that the bytes make no sense; a value that does not fit is noted with the builder.
    fn read(
        &mut self,
        message: &[u8],
        writer: Option<&Writer>,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Result<Content, Fault>;
}

pub(crate) struct Typed {
    reader: Box<dyn RecordReader>,
    builder: RowBuilder,
    limits: Limits,
}

impl Typed {
    pub fn new(reader: Box<dyn RecordReader>, settings: &Settings) -> Self {
        Self {
            reader,
            builder: RowBuilder::new(settings),
            limits: settings.limits,
        }
    }

    pub fn read(
        &mut self,
        slab: &Slab,
        writers: &Writers,
        at: &mut Cursor,
        table: &mut Table,
    ) -> Progress {
        while at.message < slab.len() {
            if table.is_full() {
                return Progress::More;
            }
            let range = slab.range(at.message);
            let origin = at.origin(range.start, range.end, u32::MAX);
            let message = &slab.bytes[range];
            match self.push(message, writers.get(at.message), table) {
                Ok(Content::Record { grown_bytes }) if !self.builder.has_fault() => {
                    self.builder.commit(table, origin);
                    table.extra_bytes += message.len() + grown_bytes;
                }
                read => match (read, self.builder.roll_back(table)) {
                    (Err(fault), _) => table.refusals.push((origin, fault, Extent::Message)),
                    (Ok(_), Some(fault)) => table.refuse(origin, fault),
                    (Ok(_), None) => table.skipped.blank += 1,
                },
            }
            at.next_message(slab);
        }
        Progress::Done
    }

    #[inline]
    fn push(
        &mut self,
        message: &[u8],
        writer: Option<&Writer>,
        table: &mut Table,
    ) -> Result<Content, Fault> {
        let limits = &self.limits;
        if message.len() > limits.message_bytes {
            return Err(Fault::past_limit(
                "the message's length",
                "message_bytes",
                limits.message_bytes,
            ));
        }
        if message.len() > limits.record_bytes {
            return Err(Fault::past_limit(
                "the record's length",
                "record_bytes",
                limits.record_bytes,
            ));
        }
        // In an Avro file, or with its schema's id in a header, a record may have no bytes at all.
        if message.is_empty() && writer.is_none_or(Result::is_err) {
            return Ok(Content::Nothing);
        }

        let mut row = Row::of_table(table);
        self.reader
            .read(message, writer, &mut self.builder, &mut row)
    }
}
