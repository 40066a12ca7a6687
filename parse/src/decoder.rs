//! The entry point of the crate: a [`Decoder`] takes a slab of messages, and gives back batches of
//! events and rejects.
//!
//! It converts the messages to UTF-8 if they need it, lets the format's reader fill a table, builds
//! the geometry, and hands the table over as a batch whenever it is full and at the end of the
//! slab.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field as ArrowField, Schema, SchemaRef};

use crate::avro::Writers;
use crate::column::Column;
use crate::column::table::{NO_CONTEXT, Origin, Skipped, Table};
use crate::decoded::{Decoded, Source};
use crate::definition::{Field, Type};
use crate::format::{self, AnyReader, Cursor, Progress};
use crate::geometry::GeometryColumns;
use crate::kernel::Kernel;
use crate::metadata;
use crate::needs::{RequiredField, needs};
use crate::reject::Extent;
use crate::settings::{Limits, SettingError, Settings};
use crate::slab::Slab;
use crate::transcode::Charset;
use crate::value::time::TimeReader;

/// Messages that need transcoding are read in groups, each as soon as its text is this long.
const TRANSCODED_GROUP_BYTES: usize = 1 << 20;

pub struct Decoder {
    schema: SchemaRef,
    reader: AnyReader,
    table: Table,
    geometry: GeometryColumns,
    pub(crate) charset: Charset,
    limits: Limits,
    needs: Vec<RequiredField>,
    /// A reusable buffer for messages that have been converted to UTF-8.
    pub(crate) text: Slab,
}

impl Decoder {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        Self::with_kernel(settings, Kernel::detect())
    }

    /// As `new`, with a choice of SIMD instructions. Every kernel gives the same results.
    pub fn with_kernel(settings: &Settings, kernel: Kernel) -> Result<Self, SettingError> {
        settings.limits.check()?;
        settings.check_definition()?;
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
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            reader: format::reader(settings, kernel)?,
            table: Table::new(columns),
            geometry,
            charset: Charset::new(&settings.format)?,
            limits: settings.limits,
            needs: needs(settings),
            text: Slab::default(),
        })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The fields that the geometry or a tag needs, and for which no record so far has had a
    /// member, not even a null.
    pub fn unmet_needs(&self) -> Vec<&RequiredField> {
        let is_unmet = |need: &&RequiredField| {
            let column = self.table.columns[need.path[0]].descendant(&need.path[1..]);
            column.claimed_by.is_none()
        };
        self.needs.iter().filter(is_unmet).collect()
    }

    /// Decodes whole messages, and calls `emit` with each batch. The slab is unchanged afterwards.
    pub fn decode<E>(
        &mut self,
        slab: &mut Slab,
        emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        self.decode_with(slab, &Writers::default(), emit)
    }

    /// As `decode`, with the schema that each Avro message was written with.
    pub fn decode_with<E>(
        &mut self,
        slab: &mut Slab,
        writers: &Writers,
        emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.can_read_in_place(slab) {
            self.read(slab, &Source::Text, writers, &mut Cursor::default(), emit)
        } else {
            self.transcode_and_read(slab, emit)
        }
    }

    /// Whether no message needs to be converted to UTF-8, or to be taken out for its length.
    fn can_read_in_place(&self, slab: &Slab) -> bool {
        // The reader of Avro and Kura checks the length of each message itself.
        if matches!(self.reader, AnyReader::Typed(_)) {
            return true;
        }
        let is_utf8 = |index| self.charset.of(slab.message(index)).is_utf8();
        slab.byte_len() <= self.limits.message_bytes && (0..slab.len()).all(is_utf8)
    }

    fn transcode_and_read<E>(
        &mut self,
        slab: &Slab,
        mut emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        let source = Source::Messages(slab, self.charset);
        let mut text = std::mem::take(&mut self.text);
        let mut next_message = 0;
        let mut result = Ok(());
        while next_message < slab.len() && result.is_ok() {
            let mut cursor = Cursor {
                message: next_message,
                ..Cursor::default()
            };
            // Empty messages replace those of earlier groups, so that each message keeps its index.
            text.clear();
            for _ in 0..next_message {
                text.push(b"");
            }
            while next_message < slab.len() && text.byte_len() < TRANSCODED_GROUP_BYTES {
                self.transcode(slab.message(next_message), &mut text);
                next_message += 1;
            }
            result = self.read(
                &mut text,
                &source,
                &Writers::default(),
                &mut cursor,
                &mut emit,
            );
        }
        self.text = text;
        result
    }

    /// Adds the message to `text` as UTF-8. One that is too long is rejected, and an empty one
    /// takes its place.
    fn transcode(&mut self, message: &[u8], text: &mut Slab) {
        if message.len() <= self.limits.message_bytes {
            let charset = self.charset.of(message);
            text.push_with(|text| charset.decode(message, true, text));
            return;
        }
        let origin = Origin {
            message: text.len() as u32,
            context: NO_CONTEXT,
            record: 1,
            start: 0,
            end: 0,
        };
        self.table
            .reject(origin, self.limits.message_too_long(), Extent::Message);
        self.table.placeholder_messages += 1;
        text.push(b"");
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
            loop {
                let progress = match &mut self.reader {
                    AnyReader::Cells(reader) => reader.read(text, cursor, &mut self.table),
                    AnyReader::Typed(reader) => reader.read(text, writers, cursor, &mut self.table),
                };
                if progress == Progress::More && !self.table.is_full() {
                    continue;
                }
                let result = emit(self.finish_batch(text, source, progress));
                self.table.clear();
                if progress == Progress::Done || result.is_err() {
                    self.table.reset_skipped();
                    return result;
                }
            }
        })
    }

    /// Turns the table into a batch. Rows with a fault become rejects.
    fn finish_batch<'a>(
        &'a mut self,
        text: &'a Slab,
        source: &'a Source,
        progress: Progress,
    ) -> Decoded<'a> {
        let table = &mut self.table;
        let mut arrays: Vec<ArrayRef> = table.columns.iter_mut().map(Column::finish).collect();
        self.geometry.apply(&mut arrays, &mut table.faults);
        let events = RecordBatch::try_new(Arc::clone(&self.schema), arrays)
            .expect("columns follow the schema");
        // Skipped records are reported once, with the slab's last batch.
        let skipped = match progress {
            Progress::Done => table.skipped_without_placeholders(),
            Progress::More => Skipped::default(),
        };
        let mut decoded = Decoded {
            events,
            origins: Cow::Borrowed(&table.origins),
            skipped,
            refusals: std::mem::take(&mut table.rejects),
            contexts: &table.contexts,
            text,
            source,
            locator: RefCell::new(None),
        };
        decoded.refuse(table.faults.drain(..));
        decoded
    }
}
