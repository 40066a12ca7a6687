//! Reads Kura's payload from the JSON that a gateway sends under the encoding "Simple JSON".

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::payload::{GpsPosition, Metric, MetricValue, Payload, check_metric_count, undecodable};
use crate::format::json::scanner::Scanner;
use crate::reject::{Cause, Fault};
use crate::settings::Limits;

/// JSON with any other member is something else, which would lose that member as a payload.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonPayload<'a> {
    #[serde(rename = "sentOn")]
    sent_on: Option<i64>,
    position: Option<GpsPosition>,
    #[serde(borrow)]
    metrics: Option<&'a RawValue>,
    body: Option<String>,
}

/// A metric may name its type, as in `{"int32": 7}`.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum TypedValue {
    Double(f64),
    Float(f32),
    Int64(i64),
    Int32(i32),
    Bool(bool),
    String(String),
    Bytes(String),
}

pub(super) fn read(message: &[u8], limits: &Limits) -> Result<Payload, Fault> {
    let decoded: JsonPayload = serde_json::from_slice(message).map_err(|error| {
        let reason = format!(
            "the JSON is not a Kura payload: {:.200}; check format.type",
            error.to_string()
        );
        Fault::new(Cause::Framing, reason)
    })?;
    let mut position = decoded.position;
    if let Some(position) = &mut position {
        if !position.is_complete() {
            return Err(undecodable());
        }
        position.timestamp = position.timestamp.map(millis);
    }
    let body = decoded.body.map(|text| BASE64_STANDARD.decode(text));
    Ok(Payload {
        timestamp: decoded.sent_on.map(millis),
        position,
        metrics: read_metrics(decoded.metrics.map_or("{}", RawValue::get), limits)?,
        body: body.transpose().map_err(|_| undecodable())?,
        ..Payload::default()
    })
}

/// Kura writes milliseconds, but other senders write seconds. As in any field, ten digits are those.
fn millis(count: i64) -> i64 {
    if (1_000_000_000..10_000_000_000).contains(&count) {
        count * 1000
    } else {
        count
    }
}

fn read_metrics(object: &str, limits: &Limits) -> Result<Vec<Metric>, Fault> {
    if !object.starts_with('{') {
        return Err(undecodable());
    }
    let mut metrics = Vec::new();
    let mut scanner = Scanner::new(object.as_bytes(), limits.nesting);
    let mut has_next = scanner.enter(b'}').map_err(|_| undecodable())?;
    while has_next {
        metrics.push(read_metric(&mut scanner).ok_or_else(undecodable)?);
        check_metric_count(metrics.len(), limits)?;
        has_next = scanner.has_next(b'}').map_err(|_| undecodable())?;
    }
    Ok(metrics)
}

fn read_metric(scanner: &mut Scanner) -> Option<Metric> {
    let name = scanner.name().ok()?;
    let text = &scanner.text[scanner.value().ok()?];
    let value = match text[0] {
        b'{' => typed_value(serde_json::from_slice(text).ok()?)?,
        b'"' | b'n' => MetricValue::String(serde_json::from_slice(text).ok()?),
        b't' | b'f' => MetricValue::Boolean(serde_json::from_slice(text).ok()?),
        _ => match serde_json::from_slice(text) {
            Ok(whole) => MetricValue::Long(whole),
            // A double would lose digits of a whole number that is too long for a long.
            Err(_) if text[1..].iter().all(u8::is_ascii_digit) => {
                MetricValue::String(String::from_utf8(text.to_vec()).ok())
            }
            Err(_) => MetricValue::Double(serde_json::from_slice(text).ok()?),
        },
    };
    Some(Metric { name, value })
}

fn typed_value(typed: TypedValue) -> Option<MetricValue> {
    Some(match typed {
        TypedValue::Double(value) => MetricValue::Double(Some(value)),
        TypedValue::Float(value) => MetricValue::Float(Some(value)),
        TypedValue::Int64(value) => MetricValue::Long(Some(value)),
        TypedValue::Int32(value) => MetricValue::Integer(Some(value)),
        TypedValue::Bool(value) => MetricValue::Boolean(Some(value)),
        TypedValue::String(value) => MetricValue::String(Some(value)),
        TypedValue::Bytes(text) => MetricValue::Binary(Some(BASE64_STANDARD.decode(text).ok()?)),
    })
}
