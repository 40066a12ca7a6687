//! Eclipse Kura's payload: a protobuf message, gzipped or not.

use std::borrow::Cow;
use std::io::Read;

use crate::avro::Bytes;
use crate::definition::{Field, Tag, ddl};
use crate::reject::{Cause, Fault};
use crate::settings::Limits;
use crate::value::typed::Value;

const POSITION_NUMBERS: [&str; 6] = [
    "latitude",
    "longitude",
    "altitude",
    "precision",
    "heading",
    "speed",
];
const VALUE_TYPES: [&str; 7] = [
    "double", "float", "long", "integer", "boolean", "string", "binary",
];

#[derive(Default)]
pub struct Position {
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
    pub position: Option<Position>,
    pub metrics: Vec<Metric<'a>>,
    pub body: Option<&'a [u8]>,
}

#[derive(Clone, Copy)]
enum Wire<'a> {
    Varint(u64),
    Double(f64),
    Float(f32),
    Sized(&'a [u8]),
}

fn each_field<'a>(
    message: &'a [u8],
    mut each: impl FnMut(u64, Wire<'a>) -> Option<()>,
) -> Option<()> {
    let mut bytes = Bytes(message);
    while !bytes.0.is_empty() {
        let tag = bytes.varint().filter(|tag| tag >> 3 > 0)?;
        let value = match tag & 7 {
            0 => Wire::Varint(bytes.varint()?),
            1 => Wire::Double(f64::from_le_bytes(bytes.array()?)),
            2 => Wire::Sized(
                bytes
                    .varint()
                    .and_then(|len| bytes.0.split_off(..usize::try_from(len).ok()?))?,
            ),
            5 => Wire::Float(f32::from_le_bytes(bytes.array()?)),
            _ => return None,
        };
        each(tag >> 3, value)?;
    }
    Some(())
}

fn undecodable() -> Fault {
    Fault::new(
        Cause::Framing,
        "the bytes are cut short, or no Kura payload; check format.type",
    )
}

/// One payload is one record, so it may grow as far as the lower of the two limits.
pub fn inflate<'a>(message: &'a [u8], limits: &Limits) -> Result<Cow<'a, [u8]>, Fault> {
    if !message.starts_with(&[0x1F, 0x8B]) {
        return Ok(message.into());
    }
    let (limit, key) =
        (limits.record_bytes, "record_bytes").min((limits.message_bytes, "message_bytes"));
    let mut bytes = Vec::new();
    flate2::read::MultiGzDecoder::new(message)
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|_| undecodable())?;
    (bytes.len() <= limit)
        .then_some(bytes.into())
        .ok_or_else(|| Fault::past_limit("the length after gzip", key, limit))
}

impl<'a> Payload<'a> {
    /// Fields that Kura does not define are passed over, unless there are no others.
    pub fn read(message: &'a [u8], limits: &Limits) -> Result<Self, Fault> {
        let mut payload = Self::default();
        let mut is_known = message.is_empty();
        let read = each_field(message, |number, value| {
            match (number, value) {
                (1, Wire::Varint(millis)) => payload.timestamp = Some(millis as i64),
                (2, Wire::Sized(bytes)) => payload.position = Some(Position::read(bytes)?),
                (5000, Wire::Sized(bytes)) if payload.metrics.len() <= limits.fields => {
                    payload.metrics.push(Metric::read(bytes)?)
                }
                (5001, Wire::Sized(bytes)) => payload.body = Some(bytes),
                (1 | 2 | 5000 | 5001, _) => return None,
                _ => return Some(()),
            }
            is_known = true;
            Some(())
        });
        match read.filter(|()| is_known) {
            _ if payload.metrics.len() > limits.fields => Err(Fault::past_limit(
                "the number of metrics",
                "fields",
                limits.fields,
            )),
            read => read.map(|()| payload).ok_or_else(undecodable),
        }
    }
}

impl Position {
    fn read(message: &[u8]) -> Option<Self> {
        let mut position = Self::default();
        each_field(message, |number, value| {
            match (number, value) {
                (1..=6, Wire::Double(value)) => position.numbers[number as usize - 1] = Some(value),
                (7, Wire::Varint(millis)) => position.timestamp = Some(millis as i64),
                (8, Wire::Varint(count)) => position.satellites = Some(count as i32),
                (9, Wire::Varint(status)) => position.status = Some(status as i32),
                _ if number > 9 => {}
                _ => return None,
            }
            Some(())
        })?;
        position.numbers[0]
            .and(position.numbers[1])
            .map(|_| position)
    }

    /// As `x,y` or `x,y,z`.
    pub(crate) fn coordinates(&self) -> String {
        let [latitude, longitude, altitude, ..] = self.numbers;
        let axes = [longitude, latitude, altitude].into_iter().flatten();
        let axes: Vec<_> = axes.map(|axis| axis.to_string()).collect();
        axes.join(",")
    }

    /// All that it has but its time.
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
        let mut fields = [None; 10];
        each_field(message, |number, value| {
            fields
                .get_mut(number as usize)
                .into_iter()
                .for_each(|field| *field = Some(value));
            Some(())
        })?;
        let Wire::Sized(name) = fields[1]? else {
            return None;
        };
        let Wire::Varint(kind @ 0..7) = fields[2]? else {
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

/// `kind` is the type's place in `VALUE_TYPES`.
fn metric_value(kind: u64, wire: Wire<'_>) -> Option<Value<'_>> {
    Some(match (kind, wire) {
        (0, Wire::Double(value)) => Value::Double(value),
        (1, Wire::Float(value)) => Value::Float(value),
        (2, Wire::Varint(value)) => Value::Integer(value as i64),
        (3, Wire::Varint(value)) => Value::Integer((value as i32).into()),
        (4, Wire::Varint(value)) => Value::Boolean(value != 0),
        (5, Wire::Sized(bytes)) => Value::Text(str::from_utf8(bytes).ok()?.as_bytes()),
        (6, Wire::Sized(bytes)) => Value::Bytes(bytes),
        _ => return None,
    })
}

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
