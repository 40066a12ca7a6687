//! Makes columns of what Kafka says of the events' messages.

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, BinaryBuilder, StringBuilder};
use arrow_array::{
    ArrayRef, Int32Array, Int64Array, ListArray, StringArray, StructArray,
    TimestampMicrosecondArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Fields};
use geosluice_parse::civil;

use crate::runtime::envelope::Envelope;

/// About how much memory a message's value takes in a column. Each of the message's records repeats it.
pub fn bytes(name: &str, envelope: Envelope) -> usize {
    let header_bytes = |(key, value): (&[u8], Option<&[u8]>)| {
        key.len() + value.map_or(0, <[u8]>::len) + 2 * size_of::<i32>()
    };
    match name {
        "key" => envelope.key().map_or(0, <[u8]>::len),
        "topic" => envelope.topic().len(),
        "headers" => envelope.headers().map(header_bytes).sum(),
        _ => 0,
    }
}

pub fn column<'a>(name: &str, envelopes: impl Iterator<Item = Envelope<'a>>) -> ArrayRef {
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
