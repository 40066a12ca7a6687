//! Measures how fast Avro messages in Confluent's framing become typed columns, from memory and on one core.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_avro::reader::ReaderBuilder;
use arrow_avro::schema::{AvroSchema, Fingerprint, FingerprintAlgorithm, SchemaStore};
use geosluice::commands::demo::fleet::{Dialect, Fleet, Report};
use geosluice_parse::avro::{Schema, Writers, write_bytes, write_long};
use geosluice_parse::{Decoder, FormatType, Settings, Slab};

use crate::Result;
use crate::parse::{self, ARROW_BATCH_ROWS, Contender, SLAB_BYTES};

const SCHEMA_ID: u32 = 7;
const PREFIX_BYTES: usize = 5;
const SCHEMA: &str = r#"{"type": "record", "name": "Report", "fields": [
    {"name": "track_id", "type": "string"},
    {"name": "time", "type": {"type": "long", "logicalType": "timestamp-micros"}},
    {"name": "lon", "type": "double"},
    {"name": "lat", "type": "double"},
    {"name": "alt", "type": "double"},
    {"name": "speed", "type": ["null", "double"]},
    {"name": "heading", "type": "int"},
    {"name": "seq", "type": "long"},
    {"name": "status", "type": "string"},
    {"name": "active", "type": "boolean"}
]}"#;

struct Messages {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

fn write_message(report: &Report, out: &mut Vec<u8>) {
    out.push(0);
    out.extend(SCHEMA_ID.to_be_bytes());
    write_bytes(format!("VEH-{}", report.vehicle).as_bytes(), out);
    write_long(report.time * 1_000_000, out);
    for number in [report.lon, report.lat, report.alt] {
        out.extend(number.to_le_bytes());
    }
    write_long(report.speed.is_some().into(), out);
    if let Some(speed) = report.speed {
        out.extend(speed.to_le_bytes());
    }
    write_long(report.heading.into(), out);
    write_long(report.seq as i64, out);
    write_bytes(report.status.as_bytes(), out);
    out.push(report.active.into());
}

pub fn measure(contender: Contender, records: usize) -> Result<serde_json::Value> {
    let mut fleet = Fleet::reference();
    let mut messages = Messages {
        bytes: Vec::new(),
        ends: Vec::new(),
    };
    for _ in 0..records {
        write_message(&fleet.next_report(), &mut messages.bytes);
        messages.ends.push(messages.bytes.len());
    }
    let mut settings: Settings = toml::from_str(&Dialect::Plain.feed())?;
    settings.format.kind = Some(FormatType::AvroFromRegistry);
    let mut decoder = Decoder::new(&settings)?;
    let schemas = HashMap::from([(SCHEMA_ID, Arc::new(Schema::parse(SCHEMA, &[])?))]);
    let mut result = parse::best_pass(|each| match contender {
        Contender::Geosluice => geosluice(&mut decoder, &schemas, &messages, each),
        Contender::Arrow => arrow(&messages.bytes, each),
    })?;
    result["bytes"] = messages.bytes.len().into();
    Ok(result)
}

/// The copy into the slab and the lookup of each message's schema are part of the cost, as they are in a feed.
fn geosluice(
    decoder: &mut Decoder,
    schemas: &HashMap<u32, Arc<Schema>>,
    messages: &Messages,
    each: &mut dyn FnMut(&RecordBatch),
) -> Result {
    let mut slab = Slab::with_capacity(SLAB_BYTES);
    let mut writers = Writers::default();
    let mut last_id = None;
    let mut start = 0;
    for &end in &messages.ends {
        let message = &messages.bytes[start..end];
        start = end;
        slab.push(message);
        let id = u32::from_be_bytes(message[1..PREFIX_BYTES].try_into()?);
        if last_id == Some(id) {
            writers.repeat_last();
        } else {
            writers.push(Ok((Arc::clone(&schemas[&id]), PREFIX_BYTES)));
            last_id = Some(id);
        }
        if slab.byte_len() >= SLAB_BYTES || end == messages.bytes.len() {
            decoder.decode_with(&mut slab, &writers, |decoded| parse::take(&decoded, each))?;
            slab.clear();
            writers = Writers::default();
            last_id = None;
        }
    }
    Ok(())
}

/// It gets all messages as one buffer, which spares it a call for each.
fn arrow(mut bytes: &[u8], each: &mut dyn FnMut(&RecordBatch)) -> Result {
    let mut store = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
    store.set(Fingerprint::Id(SCHEMA_ID), AvroSchema::new(SCHEMA.into()))?;
    let mut decoder = ReaderBuilder::new()
        .with_batch_size(ARROW_BATCH_ROWS)
        .with_writer_schema_store(store)
        .build_decoder()?;
    while !bytes.is_empty() {
        bytes = &bytes[decoder.decode(bytes)?..];
        let batch = decoder.flush()?.ok_or("arrow-avro makes no progress")?;
        parse::add_point(&batch)?;
        each(&batch);
    }
    Ok(())
}
