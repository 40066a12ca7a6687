//! Fills a row from a Kura payload.
//!
//! The payload's timestamp, position and body are members with fixed names. Its metrics become a
//! map, a struct, JSON text or flattened fields, depending on what the definition has for them.

use super::message::read_payload;
use super::payload::{Metric, Payload};
use crate::column::Column;
use crate::column::row::{Row, RowBuilder, TooManyValues};
use crate::definition::Type;
use crate::definition::names::FieldNames;
use crate::format::typed::{Content, RecordReader};
use crate::reject::Fault;
use crate::settings::{Limits, Settings};
use crate::value::typed::{Time, Value};
use crate::writers::Writer;

const METRICS: &str = "metrics";

/// How the definition stores the metrics.
enum MetricsLayout {
    Map,
    Struct(FieldNames),
    /// As the text of one JSON object.
    Text,
    /// In one field for each metric, such as `metrics_speed`.
    Flattened,
    /// Not at all.
    Unknown,
}

pub(crate) struct KuraReader {
    names: FieldNames,
    metrics: MetricsLayout,
    limits: Limits,
}

impl KuraReader {
    pub fn new(settings: &Settings) -> Self {
        let fields = &settings.definition.fields;
        let names = FieldNames::new(fields, None);
        let metrics = match names.find(METRICS).map(|found| &fields[found.field].kind) {
            Some(Type::Map(_)) => MetricsLayout::Map,
            Some(Type::Struct(members)) => MetricsLayout::Struct(FieldNames::new(members, None)),
            Some(_) => MetricsLayout::Text,
            None if settings.format.flatten == Some(true) => MetricsLayout::Flattened,
            None => MetricsLayout::Unknown,
        };
        Self {
            names,
            metrics,
            limits: settings.limits,
        }
    }

    fn fill(
        &self,
        payload: &Payload,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Result<(), TooManyValues> {
        let mut push_named = |name: &str, value: Value| {
            if let Some(column) = claim(&self.names, name, builder, row) {
                builder.push(column, &value);
            }
        };
        if let Some(millis) = payload.timestamp {
            push_named("timestamp", time(millis));
        }
        if let Some(position) = &payload.position {
            if let Some(millis) = position.timestamp {
                push_named("position_timestamp", time(millis));
            }
            for (name, number) in position.members() {
                push_named(name, Value::Double(number));
            }
            push_named("geometry", Value::Text(position.coordinates().as_bytes()));
        }
        if let Some(body) = &payload.body {
            push_named("body", Value::Bytes(body));
        }
        self.fill_metrics(&payload.metrics, builder, row)?;
        builder.fill_defaults(row)?;
        Ok(())
    }

    fn fill_metrics(
        &self,
        metrics: &[Metric],
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Result<(), TooManyValues> {
        if let MetricsLayout::Flattened = self.metrics {
            for metric in metrics {
                let name = format!("{METRICS}_{}", metric.name);
                push_member(metric, &name, &self.names, builder, row);
            }
            return Ok(());
        }
        let Some(column) = claim(&self.names, METRICS, builder, row) else {
            return Ok(());
        };
        match &self.metrics {
            MetricsLayout::Struct(names) => {
                let mut members = Row::of_struct(column);
                for metric in metrics {
                    push_member(metric, &metric.name, names, builder, &mut members);
                }
                builder.end_struct(column)?;
            }
            MetricsLayout::Map => {
                for metric in metrics {
                    builder.count_item()?;
                    builder.push(
                        &mut column.children()[0],
                        &Value::Text(metric.name.as_bytes()),
                    );
                    push_value(metric, builder, &mut column.children()[1]);
                }
                builder.end_map(column, metrics.iter().map(|metric| &metric.name).collect());
            }
            _ => builder.push(column, &Value::Text(&metrics_as_json(metrics))),
        }
        Ok(())
    }
}

fn time(millis: i64) -> Value<'static> {
    Value::Time(Time {
        count: millis,
        nanos_per_unit: 1_000_000,
        is_local: false,
    })
}

/// The column that the member `name` is to fill, if any.
fn claim<'r>(
    names: &FieldNames,
    name: &str,
    builder: &mut RowBuilder,
    row: &'r mut Row,
) -> Option<&'r mut Column> {
    let Some(found) = names.find(name) else {
        builder.note_unknown_member(name);
        return None;
    };
    if !builder.claim(row, found, name) {
        return None;
    }
    Some(&mut row.columns[found.field])
}

/// Pushes a metric as the member `name`. One with no value is never reported as an unknown field.
fn push_member(
    metric: &Metric,
    name: &str,
    names: &FieldNames,
    builder: &mut RowBuilder,
    row: &mut Row,
) {
    if metric.value().is_none() && names.find(name).is_none() {
        return;
    }
    if let Some(column) = claim(names, name, builder, row) {
        push_value(metric, builder, column);
    }
}

fn push_value(metric: &Metric, builder: &mut RowBuilder, column: &mut Column) {
    match &metric.value() {
        None => builder.push_null(column),
        // A float goes through its shortest digits, so that 21.7 does not become 21.700000762939453
        // in a double.
        Some(Value::Float(_)) => builder.push(column, &Value::Digits(&metric.json())),
        Some(value) => builder.push(column, value),
    }
}

fn metrics_as_json(metrics: &[Metric]) -> Vec<u8> {
    let mut text = vec![b'{'];
    for metric in metrics {
        if text.len() > 1 {
            text.push(b',');
        }
        Value::Text(metric.name.as_bytes()).write_json(&mut text);
        text.push(b':');
        text.extend(metric.json());
    }
    text.push(b'}');
    text
}

impl RecordReader for KuraReader {
    fn read(
        &mut self,
        message: &[u8],
        _: Option<&Writer>,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Result<Content, Fault> {
        let payload = read_payload(message, &self.limits)?;
        self.fill(&payload, builder, row)?;
        let grown_bytes = payload.len.saturating_sub(message.len());
        Ok(Content::Record { grown_bytes })
    }
}
