//! The entry point of the crate: a [`Decoder`] takes a slab of messages, and gives back batches of
//! events and rejects.
//!
//! It prepares the messages if they need it, lets the format's reader fill a table, builds
//! the geometry, and hands the table over as a batch whenever it is full and at the end of the
//! slab.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field as ArrowField, Schema, SchemaRef};
use regex::bytes::Regex;

use crate::column::Column;
use crate::column::table::{NO_CONTEXT, Origin, Skipped, Table};
use crate::decoded::{Decoded, Messages, Source};
use crate::definition::{Field, Type};
use crate::format::{self, AnyReader, Cursor, Progress};
use crate::geometry::GeometryColumns;
use crate::kernel::Kernel;
use crate::metadata;
use crate::needs::{RequiredField, expected_paths, needs};
use crate::prepare::{Group, Preparer};
use crate::reject::{Extent, Fault};
use crate::settings::{Limits, SettingError, Settings};
use crate::slab::Slab;
use crate::transcode::BYTE_ORDER_MARK;
use crate::value::time::TimeReader;
use crate::wrapping::Wrapping;
use crate::writers::Writers;

pub struct Decoder {
    schema: SchemaRef,
    reader: AnyReader,
    table: Table,
    geometry: GeometryColumns,
    pub(crate) preparer: Preparer,
    pub(crate) limits: Limits,
    needs: Vec<RequiredField>,
    expected_paths: Vec<Vec<usize>>,
    /// Reusable buffers for messages that cannot be read where they are.
    pub(crate) group: Group,
    /// The group's messages that could not be prepared, and that no batch has reached yet.
    unprepared: VecDeque<(usize, Fault)>,
    /// Whether the format has one record a message.
    messages_are_records: bool,
    keep: Option<Regex>,
    keeps_empty: bool,
}

impl Decoder {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        Self::with_kernel(settings, Kernel::detect())
    }

    /// As `new`, with a choice of SIMD instructions. Every kernel gives the same results.
    pub fn with_kernel(settings: &Settings, kernel: Kernel) -> Result<Self, SettingError> {
        settings.limits.check()?;
        settings.check_definition()?;
        settings.check_inherited()?;
        let settings = &settings.with_implicit_geometry();
        // Wrong settings for times are reported even if no field is a time.
        TimeReader::new(&Field::new("", Type::Timestamp), "", settings)?;

        let mut columns = Vec::new();
        let mut fields = Vec::new();
        for (index, field) in settings.definition.fields.iter().enumerate() {
            let key = format!("definition.fields.{index}");
            let mut column = Column::new(field, &key, settings, kernel)?;
            // An empty array shows which Arrow type the column builds.
            let data_type = column.finish().data_type().clone();
            let arrow_field = ArrowField::new(&field.name, data_type, true);
            fields.push(metadata::with_tag(arrow_field, field.tag));
            columns.push(column);
        }
        let geometry = GeometryColumns::new(settings, &mut fields)?;
        let kind = settings.format.kind();
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            reader: format::reader(settings, kernel)?,
            table: Table::new(columns),
            geometry,
            preparer: Preparer::new(settings)?,
            limits: settings.limits,
            needs: needs(settings),
            expected_paths: expected_paths(settings),
            group: Group::default(),
            unprepared: VecDeque::new(),
            messages_are_records: kind.is_typed() || kind.is_whole_message(),
            keep: settings.format.keep_pattern()?,
            keeps_empty: settings.format.keep_empty == Some(true),
        })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn wrapping(&self) -> Wrapping {
        self.preparer.wrapping
    }

    /// Whether `format.keep_empty` is set. A slab should then be told its tombstones.
    pub fn keeps_empty(&self) -> bool {
        self.keeps_empty
    }

    /// The fields that the geometry or a tag needs, and for which no record so far has had a
    /// member, not even a null.
    pub fn unmet_needs(&self) -> Vec<&RequiredField> {
        let is_unmet = |need: &&RequiredField| self.column_at(&need.path).claimed_by.is_none();
        self.needs.iter().filter(is_unmet).collect()
    }

    /// The dotted names of all fields that have no default, and for which no record so far has had a member.
    pub fn unfilled_fields(&self) -> Vec<&str> {
        let columns = self.expected_paths.iter().map(|path| self.column_at(path));
        let unfilled = columns.filter(|column| column.claimed_by.is_none());
        unfilled.map(|column| column.name.as_str()).collect()
    }

    fn column_at(&self, path: &[usize]) -> &Column {
        self.table.columns[path[0]].descendant(&path[1..])
    }

    /// Decodes whole messages, and calls `emit` with each batch. The slab is unchanged afterwards.
    pub fn decode<E>(
        &mut self,
        slab: &mut Slab,
        emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        self.decode_with(slab, &Writers::default(), emit)
    }

    /// As `decode`, with the schema that each message was written with.
    pub fn decode_with<E>(
        &mut self,
        slab: &mut Slab,
        writers: &Writers,
        emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.preparer.is_ready(slab) {
            self.read(slab, &Source::Text, writers, &mut Cursor::default(), emit)
        } else {
            self.prepare_and_read(slab, writers, emit)
        }
    }

    fn prepare_and_read<E>(
        &mut self,
        slab: &Slab,
        writers: &Writers,
        mut emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut group = std::mem::take(&mut self.group);
        let mut next_message = 0;
        let mut result = Ok(());
        while next_message < slab.len() && result.is_ok() {
            let mut cursor = Cursor {
                message: next_message,
                ..Cursor::default()
            };
            next_message = self.preparer.fill(slab, writers, next_message, &mut group);
            let source = Source::Messages(Messages {
                arrived: slab,
                contents: &group.contents,
                charset: self.preparer.charset,
                are_records: self.messages_are_records,
            });
            self.unprepared.extend(group.faults.drain(..));
            result = self.read(&mut group.text, &source, writers, &mut cursor, &mut emit);
        }
        self.unprepared.clear();
        group.shrink();
        self.group = group;
        result
    }

    /// Rejects a file that cannot be read at all, and keeps only its `start`.
    pub(crate) fn reject_file<E>(
        &mut self,
        start: &[u8],
        fault: Fault,
        mut emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut slab = Slab::default();
        slab.push(start);
        let origin = Cursor::default().next_record(0, start.len(), NO_CONTEXT);
        self.table.reject(origin, fault, Extent::Truncated);
        let result = emit(self.finish_batch(&slab, &Source::Text, 0..0, Progress::Done));
        self.table.clear();
        result
    }

    /// Reads `text` from the cursor on, and calls `emit` with each batch. `source` has the original
    /// bytes.
    pub(crate) fn read<E>(
        &mut self,
        text: &mut Slab,
        source: &Source,
        writers: &Writers,
        cursor: &mut Cursor,
        mut emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        text.padded(|text| {
            let mut first_message = cursor.message;
            loop {
                let progress = match &mut self.reader {
                    AnyReader::Cells(reader) => reader.read(text, cursor, &mut self.table),
                    AnyReader::Typed(reader) => reader.read(text, writers, cursor, &mut self.table),
                };
                if progress == Progress::More && !self.table.is_full() {
                    continue;
                }
                let messages = first_message..cursor.message;
                first_message = cursor.message;
                self.reject_unprepared(cursor.message);
                let result = emit(self.finish_batch(text, source, messages, progress));
                self.table.clear();
                if progress == Progress::Done || result.is_err() {
                    self.table.reset_skipped();
                    return result;
                }
            }
        })
    }

    /// Rejects the messages before `end` that could not be prepared. The reader has taken the
    /// tombstone that stood in for each as blank.
    fn reject_unprepared(&mut self, end: usize) {
        while self
            .unprepared
            .front()
            .is_some_and(|(index, _)| *index < end)
            && let Some((index, fault)) = self.unprepared.pop_front()
        {
            let origin = Origin::without_bytes(index as u32, 1);
            self.table.reject(origin, fault, Extent::Message);
            self.table.miscounted_blanks += 1;
        }
    }

    /// Turns the table into a batch, in which `messages` end. Rows with a fault become rejects.
    fn finish_batch<'a>(
        &'a mut self,
        text: &'a Slab,
        source: &'a Source,
        messages: Range<usize>,
        progress: Progress,
    ) -> Decoded<'a> {
        let table = &mut self.table;
        let mut arrays: Vec<ArrayRef> = table.columns.iter_mut().map(Column::finish).collect();
        self.geometry.apply(&mut arrays, &mut table.faults);
        let events = RecordBatch::try_new(Arc::clone(&self.schema), arrays)
            .expect("columns follow the schema");
        let mut decoded = Decoded {
            events,
            origins: Cow::Borrowed(&table.origins),
            skipped: Skipped::default(),
            refusals: std::mem::take(&mut table.rejects),
            contexts: &table.contexts,
            extracts: &table.extracts,
            utf8_mark: self.preparer.charset.of(BYTE_ORDER_MARK).mark,
            text,
            source,
            locator: RefCell::new(None),
        };
        decoded.refuse(table.faults.drain(..));
        if let Some(pattern) = &self.keep {
            table.skipped.other += decoded.skip_unless(pattern);
        }
        if self.keeps_empty {
            table.miscounted_blanks += decoded.add_empty(messages);
        }
        // Skipped records are reported once, with the slab's last batch.
        if progress == Progress::Done {
            decoded.skipped = Skipped {
                blank: table.skipped.blank.saturating_sub(table.miscounted_blanks),
                ..table.skipped
            };
        }
        decoded
    }
}
