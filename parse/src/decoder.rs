//! The one door into the library: a slab in, batches of events and rejects out.

use std::cell::RefCell;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};

use crate::column::Column;
use crate::format::{self, Cursor, Progress, Reader};
use crate::geometry::Locate;
use crate::kernel::Kernel;
use crate::reject::{Extent, Fault, Reject};
use crate::schema;
use crate::settings::{Limits, SettingError, Settings};
use crate::slab::Slab;
use crate::table::{Context, Origin, Skipped, Table};
use crate::transcode::{Charset, Locator};
use crate::value::time::TimeReader;

pub struct Decoder {
    schema: SchemaRef,
    reader: Box<dyn Reader>,
    table: Table,
    locate: Locate,
    pub(crate) charset: Charset,
    limits: Limits,
    /// The slab as UTF-8, where it did not arrive so.
    pub(crate) text: Slab,
}

/// One batch of a slab's records.
pub struct Decoded<'a> {
    pub events: RecordBatch,
    /// One for each event.
    pub origins: &'a [Origin],
    pub skipped: Skipped,
    refusals: Vec<(Origin, Fault, Extent)>,
    contexts: &'a [Arc<Context>],
    text: &'a Slab,
    source: &'a Source<'a>,
    locator: RefCell<Option<(u32, Locator)>>,
}

/// Where the bytes that a reject must keep are.
pub(crate) enum Source<'a> {
    /// The text is the source.
    Text,
    /// Messages that each may have a byte-order mark.
    Messages(&'a Slab, Charset),
    /// Part of one file, whose charset is settled.
    Part(&'a [u8], Charset),
}

impl Decoder {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        Self::with_kernel(settings, Kernel::detect())
    }

    pub fn with_kernel(settings: &Settings, kernel: Kernel) -> Result<Self, SettingError> {
        settings.limits.check()?;
        settings.definition.check(&settings.limits)?;
        // A fault in these is one whether or not a field needs them yet.
        TimeReader::new(&crate::Field::new("", crate::Type::Timestamp), "", settings)?;
        let definition = &settings.definition.fields;
        let column = |(index, field)| Column::new(field, &format!("definition.fields.{index}"), settings, kernel);
        let mut columns = definition.iter().enumerate().map(column).collect::<Result<Vec<_>, _>>()?;
        let typed = |(field, column): (&crate::Field, &mut Column)| {
            schema::with_tag(Field::new(&field.name, column.finish().data_type().clone(), true), field.tag)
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
            text: Slab::default(),
        })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Decodes whole messages, and shows `emit` each batch. The slab is as it was afterwards.
    pub fn decode<E>(&mut self, slab: &mut Slab, emit: impl FnMut(Decoded) -> Result<(), E>) -> Result<(), E> {
        let is_plain = |index| self.charset.of(slab.message(index)).is_utf8();
        if slab.byte_len() <= self.limits.message_bytes && (0..slab.len()).all(is_plain) {
            return self.read(slab, &Source::Text, &mut Cursor::default(), emit);
        }
        let mut text = std::mem::take(&mut self.text);
        text.clear();
        for index in 0..slab.len() {
            if let Err(fault) = text.push_with(|text| self.transcode(slab.message(index), text)) {
                let origin = Origin { message: index as u32, context: u32::MAX, record: 1, start: 0, end: 0 };
                self.table.refusals.push((origin, fault, Extent::Message));
                self.table.stand_ins += 1;
            }
        }
        let result = self.read(&mut text, &Source::Messages(slab, self.charset), &mut Cursor::default(), emit);
        self.text = text;
        result
    }

    fn transcode(&mut self, message: &[u8], text: &mut Vec<u8>) -> Result<(), Fault> {
        if message.len() > self.limits.message_bytes {
            return Err(Fault::past_limit("the message's length", "message_bytes", self.limits.message_bytes));
        }
        self.charset.of(message).decode(message, true, text);
        Ok(())
    }

    pub(crate) fn read<E>(
        &mut self,
        text: &mut Slab,
        source: &Source,
        at: &mut Cursor,
        mut emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        text.padded(|text| {
            loop {
                let progress = self.reader.read(text, at, &mut self.table);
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

    fn finish<'a>(&'a mut self, text: &'a Slab, source: &'a Source, progress: Progress) -> Decoded<'a> {
        let table = &mut self.table;
        let mut arrays: Vec<ArrayRef> = table.columns.iter_mut().map(Column::finish).collect();
        self.locate.apply(&mut arrays, &mut table.faults);
        let mut events = RecordBatch::try_new(Arc::clone(&self.schema), arrays).expect("columns follow the schema");
        if !table.faults.is_empty() {
            let mut keep = vec![true; events.num_rows()];
            for (row, fault) in table.faults.drain(..) {
                if std::mem::take(&mut keep[row]) {
                    table.refusals.push((table.origins[row], fault, Extent::Record));
                }
            }
            let mut kept = keep.iter();
            table.origins.retain(|_| kept.next() == Some(&true));
            events =
                arrow_select::filter::filter_record_batch(&events, &BooleanArray::from(keep)).expect("same length");
        }
        table.refusals.sort_by_key(|(origin, ..)| (origin.message, origin.record));
        Decoded {
            events,
            origins: &table.origins,
            skipped: if progress == Progress::Done {
                Skipped { blank: table.skipped.blank - table.stand_ins, ..table.skipped }
            } else {
                Skipped::default()
            },
            refusals: std::mem::take(&mut table.refusals),
            contexts: &table.contexts,
            text,
            source,
            locator: RefCell::new(None),
        }
    }
}

impl Decoded<'_> {
    /// Without the first `records` of its one message.
    pub(crate) fn after(mut self, records: u64) -> Self {
        let rows = self.origins.partition_point(|origin| origin.record <= records);
        if rows > 0 {
            (self.events, self.origins) = (self.events.slice(rows, self.origins.len() - rows), &self.origins[rows..]);
        }
        self.refusals.retain(|(origin, ..)| origin.record > records);
        self
    }

    /// The records that did not become events, in order. Each is copied out only as it is asked for.
    pub fn rejects(&self) -> impl ExactSizeIterator<Item = Reject> {
        self.refusals.iter().map(|(origin, fault, extent)| self.reject(*origin, fault.clone(), *extent))
    }

    /// Makes a reject of an event that its sink can never take.
    pub fn reject_event(&self, row: usize, fault: Fault) -> Reject {
        self.reject(self.origins[row], fault, Extent::Record)
    }

    fn reject(&self, origin: Origin, fault: Fault, extent: Extent) -> Reject {
        let context = self.contexts.get(origin.context as usize);
        let (header, trailer) =
            context.map(|context| (context.header.clone(), context.trailer.clone())).unwrap_or_default();
        let raw = match (self.source, extent) {
            (Source::Messages(slab, _), Extent::Message) => slab.message(origin.message as usize).to_vec(),
            _ => self.raw(origin),
        };
        Reject { message: origin.message as usize, record: origin.record, fault, raw, header, trailer, extent }
    }

    /// The record's bytes as they arrived, after the byte-order mark that they need.
    pub fn raw(&self, origin: Origin) -> Vec<u8> {
        let (message, (start, end)) = (origin.message as usize, (origin.start as usize, origin.end as usize));
        let (bytes, charset) = match *self.source {
            Source::Text => return self.text.bytes[start..end].to_vec(),
            Source::Messages(slab, charset) => (slab.message(message), charset.of(slab.message(message))),
            Source::Part(bytes, charset) => (bytes, charset),
        };
        let base = self.text.range(message).start;
        let mut locator = self.locator.borrow_mut();
        locator.take_if(|(index, locator)| *index != origin.message || locator.written > start - base);
        let (_, locator) = locator.get_or_insert_with(|| (origin.message, Locator::new(charset)));
        [charset.mark, &bytes[locator.locate(bytes, start - base)..locator.locate(bytes, end - base)]].concat()
    }
}
