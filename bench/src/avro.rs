//! Measures how fast Avro messages become typed columns, from memory and on one core.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_avro::reader::ReaderBuilder;
use arrow_avro::schema::{AvroSchema, Fingerprint, FingerprintAlgorithm, SchemaStore};
use geosluice_parse::avro::{Schema, write_bytes, write_long};
use geosluice_parse::{FormatType, WriterSchema};

use crate::Result;
use crate::fleet::Report;
use crate::framed::{Messages, SCHEMA_ID};
use crate::parse::{self, ARROW_BATCH_ROWS, Contender};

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

fn write_record(report: &Report, out: &mut Vec<u8>) {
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
    let messages = Messages::generate(records, &[], write_record);
    match contender {
        Contender::Geosluice => {
            let schema = WriterSchema::Avro(Arc::new(Schema::parse(SCHEMA, &[])?));
            messages.measure(FormatType::AvroFromRegistry, schema)
        }
        Contender::Arrow => messages.best_pass(|each| arrow(&messages.bytes, each)),
    }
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
