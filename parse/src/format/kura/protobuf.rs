//! Reads Kura's payload from Protobuf. The field numbers are those of `kurapayload.proto`.

use prost::Message;

use super::payload::{GpsPosition, Metric, MetricValue, Payload, check_metric_count, undecodable};
use crate::protobuf::Wire;
use crate::reject::Fault;
use crate::settings::Limits;

const METRIC_NUMBER: u32 = 5000;

#[derive(Message)]
struct KuraPayload {
    #[prost(int64, optional, tag = 1)]
    timestamp: Option<i64>,
    #[prost(message, optional, tag = 2)]
    position: Option<GpsPosition>,
    #[prost(message, repeated, tag = 5000)]
    metrics: Vec<KuraMetric>,
    #[prost(bytes, optional, tag = 5001)]
    body: Option<Vec<u8>>,
}

/// The numbers count from 1. `value_type` says which of the fields after it holds the value.
#[derive(Message)]
struct KuraMetric {
    #[prost(string, optional)]
    name: Option<String>,
    #[prost(int32, optional)]
    value_type: Option<i32>,
    #[prost(double, optional)]
    double: Option<f64>,
    #[prost(float, optional)]
    float: Option<f32>,
    #[prost(int64, optional)]
    long: Option<i64>,
    #[prost(int32, optional)]
    integer: Option<i32>,
    #[prost(bool, optional)]
    boolean: Option<bool>,
    #[prost(string, optional)]
    string: Option<String>,
    #[prost(bytes, optional)]
    binary: Option<Vec<u8>>,
}

/// Skips fields that Kura does not define. A message with only such fields is taken to be no payload.
pub(super) fn read(message: &[u8], limits: &Limits) -> Result<Payload, Fault> {
    // The metrics are counted first, since each takes thirty times its length in memory.
    let mut wire = Wire(message);
    let mut metric_count = 0;
    while let Ok(Some(field)) = wire.field() {
        metric_count += usize::from(field.number == METRIC_NUMBER);
    }
    check_metric_count(metric_count, limits)?;

    let decoded = KuraPayload::decode(message).map_err(|_| undecodable())?;
    let is_foreign = decoded.encoded_len() == 0 && !message.is_empty();
    if is_foreign
        || decoded
            .position
            .as_ref()
            .is_some_and(|position| !position.is_complete())
    {
        return Err(undecodable());
    }
    let metrics: Option<_> = decoded.metrics.into_iter().map(metric).collect();
    Ok(Payload {
        timestamp: decoded.timestamp,
        position: decoded.position,
        metrics: metrics.ok_or_else(undecodable)?,
        body: decoded.body,
        ..Payload::default()
    })
}

fn metric(decoded: KuraMetric) -> Option<Metric> {
    let value = match decoded.value_type? {
        0 => MetricValue::Double(decoded.double),
        1 => MetricValue::Float(decoded.float),
        2 => MetricValue::Long(decoded.long),
        3 => MetricValue::Integer(decoded.integer),
        4 => MetricValue::Boolean(decoded.boolean),
        5 => MetricValue::String(decoded.string),
        6 => MetricValue::Binary(decoded.binary),
        _ => return None,
    };
    Some(Metric {
        name: decoded.name?,
        value,
    })
}
