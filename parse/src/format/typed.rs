//! The loop that Avro, Protobuf and Kura share, in which each message is one record of typed values.
//! One that holds several is first split into *parts*, each of which is a message of one record.
//!
//! Short messages with the same schema form a *run*, which a format may read faster as a whole. If
//! anything in a run is wrong, all of it is rolled back and read again one message at a time, so
//! that only the faulty messages are rejected.

use std::sync::Arc;

use super::{Cursor, Progress};
use crate::column::row::{Row, RowBuilder};
use crate::column::table::{Context, NO_CONTEXT, Origin, Table};
use crate::reject::{Extent, Fault};
use crate::settings::{Limits, Settings};
use crate::slab::Slab;
use crate::writers::{Writer, Writers};

/// A longer run would be hardly faster, and more would be read twice when one of its records is a
/// reject.
const RUN_MESSAGES_MAX: usize = 64;
/// Longer messages are read one at a time, so that a run cannot take a batch far past its size.
const RUN_MESSAGE_BYTES_MAX: usize = 16 << 10;

/// What a message that could be read turned out to be.
pub(crate) enum Content {
    Record {
        /// How much more memory its values take than the message did, as after decompression.
        grown_bytes: usize,
    },
    /// An empty message or a null record, which counts as blank.
    Nothing,
    /// A record of another kind than the feed keeps.
    OtherKind,
}

/// What a format must provide to be read by [`TypedReader`].
pub(crate) trait RecordReader: Send {
    /// Pushes the message's values. `writer` is its schema, where a registry or a file gives one.
    /// An error means that the message cannot be decoded at all. An invalid value is noted with the
    /// builder instead.
    fn read(
        &mut self,
        message: &[u8],
        writer: Option<&Writer>,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Result<Content, Fault>;

    /// Pushes the values of a run of messages, from `row` on, and returns the sum of their
    /// `grown_bytes`. After `None` or a noted fault, they are rolled back and read one at a time.
    fn read_run(
        &mut self,
        _messages: &mut [&[u8]],
        _writer: Option<&Writer>,
        _builder: &mut RowBuilder,
        _row: &mut Row,
    ) -> Option<usize> {
        None
    }

    /// If messages of this writer hold many records, adds a part for each and returns true.
    fn split(
        &mut self,
        _message: &[u8],
        _writer: Option<&Writer>,
        _parts: &mut Slab,
    ) -> Result<bool, Fault> {
        Ok(false)
    }
}

pub(crate) struct TypedReader {
    reader: Box<dyn RecordReader>,
    builder: RowBuilder,
    limits: Limits,
    /// Those of the message at the cursor, once that is started.
    parts: Slab,
    part_context: Arc<Context>,
}

impl TypedReader {
    pub fn new(reader: Box<dyn RecordReader>, settings: &Settings) -> Self {
        Self {
            reader,
            builder: RowBuilder::new(settings),
            limits: settings.limits,
            parts: Slab::default(),
            part_context: Arc::new(Context {
                is_extract: true,
                ..Context::default()
            }),
        }
    }

    pub fn read(
        &mut self,
        slab: &Slab,
        writers: &Writers,
        cursor: &mut Cursor,
        table: &mut Table,
    ) -> Progress {
        let mut run = Vec::new();
        // The messages before this index have been tried as a run already.
        let mut run_end = cursor.message;
        while cursor.message < slab.len() {
            if table.is_full() {
                return Progress::More;
            }
            let writer = writers.get(cursor.message);
            if cursor.is_started {
                self.read_part(slab, writer, cursor, table);
                continue;
            }
            if cursor.message >= run_end {
                self.find_run(slab, writers, cursor.message, &mut run);
                run_end = cursor.message + run.len();
                if run.len() > 1 && self.push_run(&mut run, writer, table) {
                    self.commit_run(slab, run_end, cursor, table);
                    continue;
                }
            }
            self.read_one(slab, writer, cursor, table);
        }
        Progress::Done
    }

    /// Gathers the messages from `first` on that have its writer, and are neither empty nor long.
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

    /// Pushes the values of all the messages or of none, and returns whether it did.
    fn push_run(&mut self, run: &mut [&[u8]], writer: Option<&Writer>, table: &mut Table) -> bool {
        let mut row = Row::of_table(table);
        let read = self
            .reader
            .read_run(run, writer, &mut self.builder, &mut row);
        if let Some(grown_bytes) = read
            && !self.builder.has_fault()
        {
            table.extra_bytes += grown_bytes;
            return true;
        }
        self.builder.roll_back(table);
        false
    }

    fn commit_run(&mut self, slab: &Slab, end: usize, cursor: &mut Cursor, table: &mut Table) {
        while cursor.message < end {
            let range = slab.range(cursor.message);
            let origin = cursor.next_record(range.start, range.end, NO_CONTEXT);
            self.builder.commit(table, origin);
            table.extra_bytes += range.len();
            cursor.next_message(slab);
        }
    }

    fn read_one(
        &mut self,
        slab: &Slab,
        writer: Option<&Writer>,
        cursor: &mut Cursor,
        table: &mut Table,
    ) {
        let range = slab.range(cursor.message);
        let message = &slab.bytes[range.clone()];
        // A record may have no bytes at all, if a prefix, a header or its file shows that it is one.
        let is_announced = slab.was_wrapped || writer.is_some_and(Result::is_ok);
        let content = if message.is_empty() && (!is_announced || slab.is_tombstone(cursor.message))
        {
            Ok(Content::Nothing)
        } else {
            match self.split(message, writer) {
                Ok(true) if self.parts.is_empty() => Ok(Content::Nothing),
                Ok(true) => {
                    cursor.is_started = true;
                    return;
                }
                Ok(false) => self.push(message, writer, table),
                Err(fault) => Err(fault),
            }
        };
        let origin = cursor.next_record(range.start, range.end, NO_CONTEXT);
        self.settle(content, origin, Extent::Message, table);
        cursor.next_message(slab);
    }

    fn split(&mut self, message: &[u8], writer: Option<&Writer>) -> Result<bool, Fault> {
        if message.len() > self.limits.message_bytes {
            return Err(self.limits.message_too_long());
        }
        self.parts.clear();
        self.reader.split(message, writer, &mut self.parts)
    }

    /// Reads the next part of the message at the cursor.
    fn read_part(
        &mut self,
        slab: &Slab,
        writer: Option<&Writer>,
        cursor: &mut Cursor,
        table: &mut Table,
    ) {
        let parts = std::mem::take(&mut self.parts);
        let part = parts.message(cursor.record as usize);
        let extract = table.add_extract(part);
        let context = table.context_index(&self.part_context);
        let origin = cursor.next_record(extract.start, extract.end, context);
        let content = self.push(part, writer, table);
        self.settle(content, origin, Extent::Record, table);
        if cursor.record as usize == parts.len() {
            cursor.next_message(slab);
        } else {
            self.parts = parts;
        }
    }

    #[inline]
    fn push(
        &mut self,
        message: &[u8],
        writer: Option<&Writer>,
        table: &mut Table,
    ) -> Result<Content, Fault> {
        if message.len() > self.limits.record_bytes {
            return Err(self.limits.record_too_long());
        }
        let mut row = Row::of_table(table);
        self.reader
            .read(message, writer, &mut self.builder, &mut row)
    }

    /// Commits the record that was pushed, or takes it back. `extent` is that of a reject for bytes
    /// that could not be decoded at all.
    fn settle(
        &mut self,
        content: Result<Content, Fault>,
        origin: Origin,
        extent: Extent,
        table: &mut Table,
    ) {
        if let Ok(Content::Record { grown_bytes }) = content
            && !self.builder.has_fault()
        {
            self.builder.commit(table, origin);
            table.extra_bytes += (origin.end - origin.start) as usize + grown_bytes;
            return;
        }
        match (content, self.builder.roll_back(table)) {
            (Err(fault), _) => table.reject(origin, fault, extent),
            (Ok(_), Some(fault)) => table.reject_record(origin, fault),
            (Ok(Content::OtherKind), None) => table.skipped.other += 1,
            (Ok(_), None) => table.skipped.blank += 1,
        }
    }
}
