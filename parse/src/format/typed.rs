//! The loop of the binary formats, in which each message is one record.

use super::{Cursor, Progress};
use crate::avro::{Writer, Writers};
use crate::column::row::{Row, RowBuilder};
use crate::column::table::Table;
use crate::reject::{Extent, Fault};
use crate::settings::{Limits, Settings};
use crate::slab::Slab;

/// A longer run is little quicker, and more is read twice when one of its records is a reject.
const RUN_MESSAGES_MAX: usize = 64;
/// Longer messages are read one at a time, so that a run cannot take a batch far past its size.
const RUN_MESSAGE_BYTES_MAX: usize = 16 << 10;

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

    /// The quick way through messages of one writer, from `row` on. It returns the `grown_bytes` of them all.
    /// After `None` or a noted fault, they are taken back and read one at a time.
    fn read_run(
        &mut self,
        _messages: &mut [&[u8]],
        _writer: Option<&Writer>,
        _builder: &mut RowBuilder,
        _row: &mut Row,
    ) -> Option<usize> {
        None
    }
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
        let mut run = Vec::new();
        let mut run_end = at.message;
        while at.message < slab.len() {
            if table.is_full() {
                return Progress::More;
            }
            let writer = writers.get(at.message);
            if at.message >= run_end {
                self.find_run(slab, writers, at.message, &mut run);
                run_end = at.message + run.len();
                if run.len() > 1 && self.push_run(&mut run, writer, table) {
                    self.commit_run(slab, run_end, at, table);
                    continue;
                }
            }
            self.read_one(slab, writer, at, table);
        }
        Progress::Done
    }

    /// Gathers the messages from `first` on that have its writer, and a length that needs no second look.
    fn find_run<'a>(
        &self,
        slab: &'a Slab,
        writers: &Writers,
        first: usize,
        run: &mut Vec<&'a [u8]>,
    ) {
        let limit = self.limits.message_bytes.min(self.limits.record_bytes);
        let lengths = 1..=limit.min(RUN_MESSAGE_BYTES_MAX);
        let messages = (first..slab.len().min(first + RUN_MESSAGES_MAX))
            .take_while(|&index| writers.are_same(first, index))
            .map(|index| slab.message(index))
            .take_while(|message| lengths.contains(&message.len()));
        run.clear();
        run.extend(messages);
    }

    /// Pushes the values of all the messages, or of none.
    fn push_run(&mut self, run: &mut [&[u8]], writer: Option<&Writer>, table: &mut Table) -> bool {
        let mut row = Row::of_table(table);
        let read = self
            .reader
            .read_run(run, writer, &mut self.builder, &mut row);
        let Some(grown_bytes) = read.filter(|_| !self.builder.has_fault()) else {
            self.builder.roll_back(table);
            return false;
        };
        table.extra_bytes += grown_bytes;
        true
    }

    fn commit_run(&mut self, slab: &Slab, end: usize, at: &mut Cursor, table: &mut Table) {
        while at.message < end {
            let range = slab.range(at.message);
            let origin = at.origin(range.start, range.end, u32::MAX);
            self.builder.commit(table, origin);
            table.extra_bytes += range.len();
            at.next_message(slab);
        }
    }

    fn read_one(
        &mut self,
        slab: &Slab,
        writer: Option<&Writer>,
        at: &mut Cursor,
        table: &mut Table,
    ) {
        let range = slab.range(at.message);
        let origin = at.origin(range.start, range.end, u32::MAX);
        let message = &slab.bytes[range];
        match self.push(message, writer, table) {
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
