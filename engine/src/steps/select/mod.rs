//! The `select` of a feed or a sink. It chooses among the events' fields and what Kafka says of their messages.

mod keys;
pub mod list;

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, BinaryBuilder, StringBuilder};
use arrow_array::{
    ArrayRef, Int32Array, Int64Array, ListArray, RecordBatch, StringArray, StructArray,
    TimestampMicrosecondArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Fields, SchemaRef};
use geosluice_parse::civil;

use self::keys::KeyDecoder;
use self::list::Selection;
use crate::decode::Decoding;
use crate::error::Result;
use crate::runtime::envelope::{Envelope, Envelopes};
use crate::runtime::events::Events;
use crate::runtime::step::{Applied, Step};
use crate::settings::Section;

/// What a select list can name, in Spark's order.
const COLUMNS: [&str; 7] = [
    "key",
    "value",
    "topic",
    "partition",
    "offset",
    "timestamp",
    "headers",
];
const KEY: usize = 0;
const VALUE: usize = 1;

pub struct Select {
    selection: Selection,
    /// Keys are decoded only if the list names them.
    keys: Option<KeyDecoder>,
}

impl Select {
    /// `list` is the value of `select` in `section`. `schema` is that of the events that come in.
    pub fn new(
        section: &Section,
        list: &str,
        decoding: &Decoding,
        schema: &SchemaRef,
    ) -> Result<Self> {
        let keys = KeyDecoder::new(decoding)?;
        let field = |(column, name): (usize, &str)| match column {
            KEY => Field::new(name, keys.data_type().clone(), true),
            VALUE => value_field(schema),
            _ => {
                let no_rows = envelope_column(name, std::iter::empty());
                Field::new(name, no_rows.data_type().clone(), true)
            }
        };
        let scope: Fields = COLUMNS.into_iter().enumerate().map(field).collect();
        let selection = Selection::new(list, &scope, Some(VALUE))
            .map_err(|why| section.error("select", why))?;
        let keys = if selection.uses(KEY) {
            Some(keys)
        } else {
            None
        };
        Ok(Self { selection, keys })
    }
}

impl Step for Select {
    fn schema(&self) -> &SchemaRef {
        &self.selection.schema
    }

    fn begin_parcel(&mut self, envelopes: &Envelopes) -> Result<()> {
        match &mut self.keys {
            Some(keys) => keys.decode(envelopes),
            None => Ok(()),
        }
    }

    /// An event whose key cannot be read becomes a reject.
    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        if let Some(keys) = &self.keys {
            events.refuse(keys.faults(events.origins()));
        }
        let value = as_one_column(events.columns());
        let selected = self.selection.apply(&|column| match (column, &self.keys) {
            (KEY, Some(keys)) => keys.column(events.origins()),
            (VALUE, _) => Arc::clone(&value),
            _ => {
                let envelopes = (0..events.len()).map(|row| events.envelope(row));
                envelope_column(COLUMNS[column], envelopes)
            }
        });
        events.set_columns(selected);
        Ok(Applied::Done)
    }
}

/// Whether the format gives a whole message as its one field, `value`.
fn is_bare_value(schema: &SchemaRef) -> bool {
    matches!(&schema.fields()[..], [only] if only.name() == "value")
}

fn value_field(schema: &SchemaRef) -> Field {
    if is_bare_value(schema) {
        return schema.field(0).clone();
    }
    Field::new("value", DataType::Struct(schema.fields().clone()), true)
}

/// A bare value as it is, and any other batch as a struct.
fn as_one_column(batch: &RecordBatch) -> ArrayRef {
    if is_bare_value(batch.schema_ref()) {
        return Arc::clone(batch.column(0));
    }
    Arc::new(StructArray::from(batch.clone()))
}

fn envelope_column<'a>(name: &str, envelopes: impl Iterator<Item = Envelope<'a>>) -> ArrayRef {
    match name {
        "topic" => {
            let topics = envelopes.map(|envelope| Some(envelope.topic()));
            Arc::new(StringArray::from_iter(topics))
        }
        "partition" => Arc::new(Int32Array::from_iter(envelopes.map(Envelope::partition))),
        "offset" => Arc::new(Int64Array::from_iter(envelopes.map(Envelope::offset))),
        "timestamp" => {
            let times = TimestampMicrosecondArray::from_iter(envelopes.map(timestamp_micros));
            Arc::new(times.with_timezone("UTC"))
        }
        _ => headers_column(envelopes),
    }
}

/// A producer may set any timestamp. One that no calendar can show is null.
fn timestamp_micros(envelope: Envelope) -> Option<i64> {
    let micros = envelope.timestamp()?.checked_mul(1000);
    micros.filter(|micros| civil::RANGE.contains(micros))
}

fn headers_column<'a>(envelopes: impl Iterator<Item = Envelope<'a>>) -> ArrayRef {
    let mut keys = StringBuilder::new();
    let mut values = BinaryBuilder::new();
    let mut offsets = vec![0];
    for envelope in envelopes {
        for (key, value) in envelope.headers() {
            keys.append_value(String::from_utf8_lossy(key));
            values.append_option(value);
        }
        offsets.push(keys.len() as i32);
    }
    let fields = Fields::from(vec![
        Field::new("key", DataType::Utf8, true),
        Field::new("value", DataType::Binary, true),
    ]);
    let pairs = StructArray::new(
        fields.clone(),
        vec![Arc::new(keys.finish()), Arc::new(values.finish())],
        None,
    );
    Arc::new(ListArray::new(
        Field::new("element", DataType::Struct(fields), true).into(),
        OffsetBuffer::new(offsets.into()),
        Arc::new(pairs),
        None,
    ))
}
