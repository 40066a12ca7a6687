//! Kura's payload, whichever way it was encoded.

use prost::Message;

use crate::definition::{Field, Tag, ddl};
use crate::reject::{Cause, Fault};
use crate::settings::Limits;
use crate::value::typed::Value;

#[derive(Default)]
pub struct Payload {
    /// Unix milliseconds.
    pub timestamp: Option<i64>,
    pub position: Option<GpsPosition>,
    pub metrics: Vec<Metric>,
    pub body: Option<Vec<u8>>,
    /// The length of its encoding, after decompression.
    pub(super) len: usize,
}

/// `KuraPosition` in `kurapayload.proto`. The JSON has the same names.
#[derive(Clone, Message, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GpsPosition {
    #[prost(double, optional)]
    latitude: Option<f64>,
    #[prost(double, optional)]
    longitude: Option<f64>,
    #[prost(double, optional)]
    altitude: Option<f64>,
    #[prost(double, optional)]
    precision: Option<f64>,
    #[prost(double, optional)]
    heading: Option<f64>,
    #[prost(double, optional)]
    speed: Option<f64>,
    /// Unix milliseconds.
    #[prost(int64, optional)]
    pub timestamp: Option<i64>,
    #[prost(int32, optional)]
    satellites: Option<i32>,
    #[prost(int32, optional)]
    status: Option<i32>,
}

pub struct Metric {
    pub name: String,
    pub(super) value: MetricValue,
}

/// A metric has its type even where it has no value.
pub(super) enum MetricValue {
    Double(Option<f64>),
    Float(Option<f32>),
    Long(Option<i64>),
    Integer(Option<i32>),
    Boolean(Option<bool>),
    String(Option<String>),
    Binary(Option<Vec<u8>>),
}

pub(super) fn undecodable() -> Fault {
    let reason = "the data is truncated, or is not a Kura payload; check format.type";
    Fault::new(Cause::Framing, reason)
}

pub(super) fn check_metric_count(count: usize, limits: &Limits) -> Result<(), Fault> {
    if count > limits.fields {
        return Err(Fault::past_limit(
            "the number of metrics",
            "fields",
            limits.fields,
        ));
    }
    Ok(())
}

impl Payload {
    pub fn of_body(body: &[u8]) -> Self {
        Self {
            body: Some(body.to_vec()),
            ..Self::default()
        }
    }
}

impl GpsPosition {
    pub(super) fn is_complete(&self) -> bool {
        self.latitude.is_some() && self.longitude.is_some()
    }

    /// The position as the text `x,y` or `x,y,z`, which a geometry column can read.
    pub(crate) fn coordinates(&self) -> String {
        let axes = [self.longitude, self.latitude, self.altitude]
            .into_iter()
            .flatten();
        let axes: Vec<_> = axes.map(|axis| axis.to_string()).collect();
        axes.join(",")
    }

    /// The name and value of each member that is present, except the timestamp.
    pub fn members(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let members = [
            ("latitude", self.latitude),
            ("longitude", self.longitude),
            ("altitude", self.altitude),
            ("precision", self.precision),
            ("heading", self.heading),
            ("speed", self.speed),
            ("satellites", self.satellites.map(f64::from)),
            ("status", self.status.map(f64::from)),
        ];
        members
            .into_iter()
            .filter_map(|(name, number)| Some((name, number?)))
    }
}

impl Metric {
    /// The name of its type in Everyware Cloud.
    pub fn value_type(&self) -> &'static str {
        match self.value {
            MetricValue::Double(_) => "double",
            MetricValue::Float(_) => "float",
            MetricValue::Long(_) => "long",
            MetricValue::Integer(_) => "integer",
            MetricValue::Boolean(_) => "boolean",
            MetricValue::String(_) => "string",
            MetricValue::Binary(_) => "binary",
        }
    }

    pub(super) fn value(&self) -> Option<Value<'_>> {
        Some(match &self.value {
            MetricValue::Double(value) => Value::Double((*value)?),
            MetricValue::Float(value) => Value::Float((*value)?),
            MetricValue::Long(value) => Value::Integer((*value)?),
            MetricValue::Integer(value) => Value::Integer((*value)?.into()),
            MetricValue::Boolean(value) => Value::Boolean((*value)?),
            MetricValue::String(value) => Value::Text(value.as_ref()?.as_bytes()),
            MetricValue::Binary(value) => Value::Bytes(value.as_ref()?),
        })
    }

    /// The value as JSON, or `NaN` or `Infinity`.
    pub fn json(&self) -> Vec<u8> {
        let Some(value) = self.value() else {
            return b"null".to_vec();
        };
        let mut json = Vec::new();
        value.write_json(&mut json);
        json
    }
}

/// The fields that every payload may have, which are the definition if the user gives none.
pub(crate) fn fields() -> Vec<Field> {
    let members = "timestamp timestamp, latitude double, longitude double, altitude double, precision double, \
                   heading double, speed double, position_timestamp timestamp, satellites integer, status integer, \
                   metrics map<string, string>, body binary";
    let mut fields = ddl::fields(members).expect("this is DDL");
    fields[0].tag = Some(Tag::TimeStart);
    fields
}
