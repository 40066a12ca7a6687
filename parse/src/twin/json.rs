//! Compares the JSON reader with serde_json.

use std::convert::Infallible;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, RecordBatch};
use serde_json::Value;

use crate::{Cause, Decoder, FormatType, Settings, Slab, ddl};

/// Panics unless every event is JSON to serde_json too, and unless a line that serde_json reads as
/// an object is exactly one record, with the same values.
pub fn assert_json_agreement(line: &[u8]) {
    let mut slab = Slab::default();
    slab.push(line);
    let mut batches = Vec::new();
    let mut causes = Vec::new();
    let Ok(()) = decoder().decode::<Infallible>(&mut slab, |decoded| {
        causes.extend(decoded.rejects().map(|reject| reject.fault.cause));
        for &origin in decoded.origins.iter() {
            assert_well_formed(decoded.raw(origin));
        }
        batches.push(decoded.events);
        Ok(())
    });

    let Ok(object @ Value::Object(_)) = serde_json::from_slice(line) else {
        return;
    };
    let events: usize = batches.iter().map(|batch| batch.num_rows()).sum();
    assert!(
        events + causes.len() == 1 && !causes.contains(&Cause::Framing),
        "{object}: {events} events, {causes:?}"
    );
    if let Some(batch) = batches.iter().find(|batch| batch.num_rows() == 1) {
        assert_same_values(batch, &object);
    }
}

fn decoder() -> Decoder {
    let fields = "s STRING, n DOUBLE, o STRUCT<l: ARRAY<BIGINT>, m: MAP<STRING, STRING>>";
    let mut settings = Settings::default();
    settings.format.kind = Some(FormatType::Json);
    settings.definition.fields = ddl::fields(fields).unwrap();
    Decoder::new(&settings).unwrap()
}

fn assert_well_formed(event: Vec<u8>) {
    // The reader accepts these two words, which serde_json does not.
    let text = String::from_utf8(event)
        .unwrap()
        .replace("NaN", "0")
        .replace("Infinity", "1");
    serde_json::from_str::<serde::de::IgnoredAny>(&text).expect("an event is well-formed");
}

fn assert_same_values(batch: &RecordBatch, object: &Value) {
    if let Some(text) = object["s"].as_str() {
        assert!(batch["s"].is_valid(0), "{object}");
        assert_eq!(batch["s"].as_string::<i32>().value(0), text, "{object}");
    }
    if let Some(number) = object["n"].as_f64() {
        assert_eq!(
            batch["n"].as_primitive::<Float64Type>().value(0),
            number,
            "{object}"
        );
    }
}
