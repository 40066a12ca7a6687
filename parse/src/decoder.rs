//! The one door into the library: a slab in, batches of events and rejects out.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};

use crate::avro::Writers;
use crate::column::Column;
use crate::column::table::{Origin, Skipped, Table};
use crate::decoded::{Decoded, Source};
use crate::format::{self, AnyReader, Cursor, Progress};
use crate::geometry::Locate;
use crate::kernel::Kernel;
use crate::metadata;
use crate::needs::{Need, needs};
use crate::reject::{Extent, Fault};
use crate::settings::{Limits, SettingError, Settings};
use crate::slab::Slab;
use crate::transcode::Charset;
use crate::value::time::TimeReader;

pub struct Decoder {
    schema: SchemaRef,
    reader: AnyReader,
    table: Table,
    locate: Locate,
    pub(crate) charset: Charset,
    limits: Limits,
    needs: Vec<Need>,
    /// The slab as UTF-8, where it did not arrive so.
    pub(crate) text: Slab,
}

impl Decoder {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        Self::with_kernel(settings, Kernel::detect())
    }

    pub fn with_kernel(settings: &Settings, kernel: Kernel) -> Result<Self, SettingError> {
        settings.limits.check()?;
        settings.check_definition()?;
        let settings = &settings.with_own_geometry();
        // A fault in these is one whether or not a field needs them yet.
        TimeReader::new(&crate::Field::new("", crate::Type::Timestamp), "", settings)?;
        let definition = &settings.definition.fields;
        let column = |(index, field)| {
            Column::new(
                field,
                &format!("definition.fields.{index}"),
                settings,
                kernel,
            )
        };
        let mut columns = definition
            .iter()
            .enumerate()
            .map(column)
            .collect::<Result<Vec<_>, _>>()?;
        let typed = |(field, column): (&crate::Field, &mut Column)| {
            metadata::with_tag(
                Field::new(&field.name, column.finish().data_type().clone(), true),
                field.tag,
            )
        };
        let mut fields = definition.iter().zip(&mut columns).map(typed).collect();
        let locate = Locate::new(settings, &mut fields)?;
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            reader: format::reader(settings, kernel)?,
            table: Table::new(columns),
            locate,
            charset: Charset::new(&settings.format)?,
            limits: settings.limits,
            needs: needs(settings),
            text: Slab::default(),
        })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The fields that the geometry or a tag needs, and for which no record so far has had a member, not even a null.
    pub fn unmet_needs(&self) -> Vec<&Need> {
        let is_unmet = |need: &&Need| {
            let column = self.table.columns[need.path[0]].member(&need.path[1..]);
            column.claimed_by.is_none()
        };
        self.needs.iter().filter(is_unmet).collect()
    }

    /// Decodes whole messages, and shows `emit` each batch. The slab is as it was afterwards.
    pub fn decode<E>(
        &mut self,
        slab: &mut Slab,
        emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        self.decode_with(slab, &Writers::default(), emit)
    }

    /// The same, with each Avro message's own schema.
    pub fn decode_with<E>(
        &mut self,
        slab: &mut Slab,
        writers: &Writers,
        mut emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        /// Messages in other encodings are read once their text is this long.
        const TEXT_BYTES: usize = 1 << 20;
        let is_plain = |index| self.charset.of(slab.message(index)).is_utf8();
        if matches!(self.reader, AnyReader::Typed(_))
            || slab.byte_len() <= self.limits.message_bytes && (0..slab.len()).all(is_plain)
        {
            return self.read(slab, &Source::Text, writers, &mut Cursor::default(), emit);
        }
        let source = Source::Messages(slab, self.charset);
        let mut text = std::mem::take(&mut self.text);
        let mut next = 0;
        let mut result = Ok(());
        while next < slab.len() && result.is_ok() {
            let mut at = Cursor {
                message: next,
                ..Cursor::default()
            };
            text.clear();
            (0..next).for_each(|_| text.push(b""));
            while next < slab.len() && text.byte_len() < TEXT_BYTES {
                self.transcode(slab.message(next), &mut text);
                next += 1;
            }
            result = self.read(&mut text, &source, &Writers::default(), &mut at, &mut emit);
        }
        self.text = text;
        result
    }

    /// Adds the message to `text` as UTF-8. One that is too long is refused, and an empty one holds its place.
    fn transcode(&mut self, message: &[u8], text: &mut Slab) {
        let limit = self.limits.message_bytes;
        if message.len() <= limit {
            let charset = self.charset.of(message);
            text.push_with(|text| charset.decode(message, true, text));
            return;
        }
        let origin = Origin {
            message: text.len() as u32,
            context: u32::MAX,
            record: 1,
            start: 0,
            end: 0,
        };
        let fault = Fault::past_limit("the message's length", "message_bytes", limit);
        self.table.refusals.push((origin, fault, Extent::Message));
        self.table.stand_ins += 1;
        text.push(b"");
    }

    pub(crate) fn read<E>(
        &mut self,
        text: &mut Slab,
        source: &Source,
        writers: &Writers,
        at: &mut Cursor,
        mut emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        text.padded(|text| {
            loop {
                let progress = match &mut self.reader {
                    AnyReader::Cells(reader) => reader.read(text, at, &mut self.table),
                    AnyReader::Typed(reader) => reader.read(text, writers, at, &mut self.table),
                };
                if progress == Progress::Done || self.table.is_full() {
                    let result = emit(self.finish(text, source, progress));
                    self.table.clear();
                    if progress == Progress::Done || result.is_err() {
                        (self.table.skipped, self.table.stand_ins) = Default::default();
                        return result;
                    }
                }
            }
        })
    }

    fn finish<'a>(
        &'a mut self,
        text: &'a Slab,
        source: &'a Source,
        progress: Progress,
    ) -> Decoded<'a> {
        let table = &mut self.table;
        let mut arrays: Vec<ArrayRef> = table.columns.iter_mut().map(Column::finish).collect();
        self.locate.apply(&mut arrays, &mut table.faults);
        let events = RecordBatch::try_new(Arc::clone(&self.schema), arrays)
            .expect("columns follow the schema");
        let mut decoded = Decoded {
            events,
            origins: Cow::Borrowed(&table.origins),
            skipped: if progress == Progress::Done {
                Skipped {
                    blank: table.skipped.blank.saturating_sub(table.stand_ins),
                    ..table.skipped
                }
            } else {
                Skipped::default()
            },
            refusals: std::mem::take(&mut table.refusals),
            contexts: &table.contexts,
            text,
            source,
            locator: RefCell::new(None),
        };
        decoded.refuse(table.faults.drain(..));
        decoded
    }
}
