//! Applies a feed's `select` to its events and to what Kafka says of their messages.

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, BinaryBuilder, StringBuilder};
use arrow_array::{
    ArrayRef, Int32Array, Int64Array, ListArray, RecordBatch, StringArray, StructArray,
    TimestampMicrosecondArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Fields, SchemaRef};
use geosluice_parse::{Decoded, Origin, civil};

use super::keys::{Keys, as_column};
use crate::config::Feed;
use crate::error::Result;
use crate::runtime::envelope::{Envelope, Envelopes};
use crate::steps::select::list::Selection;

/// In Spark's order.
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

pub struct Projection {
    selection: Selection,
    keys: Option<Keys>,
}

impl Projection {
    pub fn new(feed: &Feed, events: &SchemaRef) -> Result<Option<Self>> {
        let Some(text) = &feed.select else {
            return Ok(None);
        };
        let keys = Keys::new(feed)?;
        let events = RecordBatch::new_empty(Arc::clone(events));
        let field = |(at, name): (usize, &str)| match at {
            KEY => Field::new(name, keys.data_type().clone(), true),
            VALUE if events.num_columns() == 1 && events.schema_ref().field(0).name() == name => {
                events.schema_ref().field(0).clone()
            }
            VALUE => Field::new(name, as_column(&events).data_type().clone(), true),
            _ => Field::new(
                name,
                kafka_column(name, std::iter::empty()).data_type().clone(),
                true,
            ),
        };
        let scope: Fields = COLUMNS.into_iter().enumerate().map(field).collect();
        let selection = Selection::new(text, &scope, Some(VALUE))
            .map_err(|why| feed.document.error("select", why))?;
        Ok(Some(Self {
            keys: selection.uses(KEY).then_some(keys),
            selection,
        }))
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.selection.schema
    }

    /// Call this before the messages' events are shown to `apply`.
    pub fn read_keys(&mut self, envelopes: &Envelopes) -> Result<()> {
        self.keys
            .as_mut()
            .map_or(Ok(()), |keys| keys.read(envelopes))
    }

    /// An event whose key cannot be read becomes a reject.
    pub fn apply(&self, decoded: &mut Decoded, envelopes: &Envelopes) {
        if let Some(keys) = &self.keys {
            let faults: Vec<_> = decoded
                .origins
                .iter()
                .enumerate()
                .filter_map(|(row, origin)| Some((row, keys.fault(origin)?)))
                .collect();
            decoded.refuse(faults.into_iter());
        }
        let value = as_column(&decoded.events);
        let envelope = |origin: &Origin| envelopes.get(origin.message as usize);
        decoded.events = self.selection.apply(&|at| match (at, &self.keys) {
            (KEY, Some(keys)) => keys.column(&decoded.origins),
            (VALUE, _) => Arc::clone(&value),
            _ => kafka_column(COLUMNS[at], decoded.origins.iter().map(envelope)),
        });
    }
}

fn kafka_column<'a>(name: &str, envelopes: impl Iterator<Item = Envelope<'a>>) -> ArrayRef {
    let micros = |envelope: Envelope| {
        envelope
            .timestamp()?
            .checked_mul(1000)
            .filter(|micros| civil::RANGE.contains(micros))
    };
    match name {
        "topic" => Arc::new(
            envelopes
                .map(|envelope| Some(envelope.topic()))
                .collect::<StringArray>(),
        ),
        "partition" => Arc::new(envelopes.map(Envelope::partition).collect::<Int32Array>()),
        "offset" => Arc::new(envelopes.map(Envelope::offset).collect::<Int64Array>()),
        "timestamp" => Arc::new(
            envelopes
                .map(micros)
                .collect::<TimestampMicrosecondArray>()
                .with_timezone("UTC"),
        ),
        _ => headers(envelopes),
    }
}

fn headers<'a>(envelopes: impl Iterator<Item = Envelope<'a>>) -> ArrayRef {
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
