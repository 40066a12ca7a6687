//! Decodes Kura's payload, a protobuf message that may be gzipped.
//!
//! The field numbers are those of `KuraPayload`, `KuraPosition` and `KuraMetric` in
//! `kurapayload.proto`.

use std::borrow::Cow;
use std::io::Read;

use super::protobuf::{WireValue, for_each_field};
use crate::definition::{Field, Tag, ddl};
use crate::reject::{Cause, Fault};
use crate::settings::Limits;
use crate::value::typed::Value;

const GZIP_MAGIC: &[u8] = &[0x1F, 0x8B];

/// The numbers of the payload's fields.
const TIMESTAMP: u64 = 1;
const POSITION: u64 = 2;
const METRIC: u64 = 5000;
const BODY: u64 = 5001;

/// The names of a position's fields 1 to 6.
const POSITION_NUMBERS: [&str; 6] = [
    "latitude",
    "longitude",
    "altitude",
    "precision",
    "heading",
    "speed",
];
/// A metric's types, in the order of Kura's enum.
const VALUE_TYPES: [&str; 7] = [
    "double", "float", "long", "integer", "boolean", "string", "binary",
];

#[derive(Default)]
pub struct GpsPosition {
    numbers: [Option<f64>; 6],
    /// Unix milliseconds.
    pub timestamp: Option<i64>,
    satellites: Option<i32>,
    status: Option<i32>,
}

pub struct Metric<'a> {
    pub name: &'a str,
    pub value_type: &'static str,
    pub(crate) value: Option<Value<'a>>,
}

#[derive(Default)]
pub struct Payload<'a> {
    /// Unix milliseconds.
    pub timestamp: Option<i64>,
    pub position: Option<GpsPosition>,
    pub metrics: Vec<Metric<'a>>,
    pub body: Option<&'a [u8]>,
}

fn undecodable() -> Fault {
    Fault::new(
        Cause::Framing,
        "the bytes are cut short, or no Kura payload; check format.type",
    )
}

/// Decompresses the message if it is gzipped. A payload is both a message and a record, so the
/// lower of the two limits applies.
pub fn inflate<'a>(message: &'a [u8], limits: &Limits) -> Result<Cow<'a, [u8]>, Fault> {
    if !message.starts_with(GZIP_MAGIC) {
        return Ok(message.into());
    }
    let limit = limits.record_bytes.min(limits.message_bytes);
    let mut bytes = Vec::new();
    flate2::read::MultiGzDecoder::new(message)
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|_| undecodable())?;
    if bytes.len() > limit {
        let key = if limit == limits.message_bytes {
            "message_bytes"
        } else {
            "record_bytes"
        };
        return Err(Fault::past_limit("the length after gzip", key, limit));
    }
    Ok(bytes.into())
}

impl<'a> Payload<'a> {
    /// Skips fields that Kura does not define. A message with only such fields is taken to be no
    /// payload.
    pub fn read(message: &'a [u8], limits: &Limits) -> Result<Self, Fault> {
        let mut payload = Self::default();
        let mut has_known_field = false;
        let read = for_each_field(message, |number, value| {
            match (number, value) {
                (TIMESTAMP, WireValue::Varint(millis)) => payload.timestamp = Some(millis as i64),
                (POSITION, WireValue::LengthDelimited(bytes)) => {
                    payload.position = Some(GpsPosition::read(bytes)?)
                }
                (METRIC, WireValue::LengthDelimited(bytes))
                    if payload.metrics.len() <= limits.fields =>
                {
                    payload.metrics.push(Metric::read(bytes)?)
                }
                (BODY, WireValue::LengthDelimited(bytes)) => payload.body = Some(bytes),
                (TIMESTAMP | POSITION | METRIC | BODY, _) => return None,
                _ => return Some(()),
            }
            has_known_field = true;
            Some(())
        });
        if payload.metrics.len() > limits.fields {
            return Err(Fault::past_limit(
                "the number of metrics",
                "fields",
                limits.fields,
            ));
        }
        let is_payload = has_known_field || message.is_empty();
        if read.is_none() || !is_payload {
            return Err(undecodable());
        }
        Ok(payload)
    }
}

impl GpsPosition {
    fn read(message: &[u8]) -> Option<Self> {
        let mut position = Self::default();
        for_each_field(message, |number, value| {
            match (number, value) {
                (1..=6, WireValue::Double(value)) => {
                    position.numbers[number as usize - 1] = Some(value)
                }
                (7, WireValue::Varint(millis)) => position.timestamp = Some(millis as i64),
                (8, WireValue::Varint(count)) => position.satellites = Some(count as i32),
                (9, WireValue::Varint(status)) => position.status = Some(status as i32),
                _ if number > 9 => {}
                _ => return None,
            }
            Some(())
        })?;
        let [latitude, longitude, ..] = position.numbers;
        if latitude.is_none() || longitude.is_none() {
            return None;
        }
        Some(position)
    }

    /// The position as the text `x,y` or `x,y,z`, which a geometry column can read.
    pub(crate) fn coordinates(&self) -> String {
        let [latitude, longitude, altitude, ..] = self.numbers;
        let axes = [longitude, latitude, altitude].into_iter().flatten();
        let axes: Vec<_> = axes.map(|axis| axis.to_string()).collect();
        axes.join(",")
    }

    /// The name and value of each member that is present, except the timestamp.
    pub fn members(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let counts = [
            ("satellites", self.satellites.map(f64::from)),
            ("status", self.status.map(f64::from)),
        ];
        POSITION_NUMBERS
            .into_iter()
            .zip(self.numbers)
            .chain(counts)
            .filter_map(|(name, number)| Some((name, number?)))
    }
}

impl<'a> Metric<'a> {
    fn read(message: &'a [u8]) -> Option<Self> {
        // Field 1 is the name and field 2 the type. Fields 3 to 9 hold the value, one for each
        // type.
        let mut fields = [None; 10];
        for_each_field(message, |number, value| {
            if let Some(field) = fields.get_mut(number as usize) {
                *field = Some(value);
            }
            Some(())
        })?;
        let WireValue::LengthDelimited(name) = fields[1]? else {
            return None;
        };
        let WireValue::Varint(kind @ 0..7) = fields[2]? else {
            return None;
        };
        let value = match fields[3 + kind as usize] {
            Some(wire) => Some(metric_value(kind, wire)?),
            None => None,
        };
        Some(Self {
            name: str::from_utf8(name).ok()?,
            value_type: VALUE_TYPES[kind as usize],
            value,
        })
    }

    /// The value as JSON, or `NaN` or `Infinity`.
    pub fn json(&self) -> Vec<u8> {
        let Some(value) = &self.value else {
            return b"null".to_vec();
        };
        let mut json = Vec::new();
        value.write_json(&mut json);
        json
    }
}

/// `kind` is the type's index in `VALUE_TYPES`.
fn metric_value(kind: u64, wire: WireValue<'_>) -> Option<Value<'_>> {
    Some(match (kind, wire) {
        (0, WireValue::Double(value)) => Value::Double(value),
        (1, WireValue::Float(value)) => Value::Float(value),
        (2, WireValue::Varint(value)) => Value::Integer(value as i64),
        (3, WireValue::Varint(value)) => Value::Integer((value as i32).into()),
        (4, WireValue::Varint(value)) => Value::Boolean(value != 0),
        (5, WireValue::LengthDelimited(bytes)) => {
            Value::Text(str::from_utf8(bytes).ok()?.as_bytes())
        }
        (6, WireValue::LengthDelimited(bytes)) => Value::Bytes(bytes),
        _ => return None,
    })
}

/// The fields that every payload may have, which are the definition if the user gives none.
pub(crate) fn fields() -> Vec<Field> {
    let numbers = POSITION_NUMBERS
        .map(|name| format!("{name} double"))
        .join(", ");
    let rest = "position_timestamp timestamp, satellites integer, status integer, metrics map<string, string>, body binary";
    let mut fields =
        ddl::fields(&format!("timestamp timestamp, {numbers}, {rest}")).expect("this is DDL");
    fields[0].tag = Some(Tag::TimeStart);
    fields
}
