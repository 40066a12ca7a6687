//! Holds the JSON reader to serde_json.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use serde_json::Value;

use crate::{Cause, Decoder, Definition, Format, FormatType, Settings, Slab, ddl};

/// An object that serde_json reads is one record with the same values. Whatever becomes an event is JSON to serde_json.
pub fn assert_json_agreement(line: &[u8]) {
    let fields =
        ddl::fields("s STRING, n DOUBLE, o STRUCT<l: ARRAY<BIGINT>, m: MAP<STRING, STRING>>")
            .unwrap();
    let format = Format {
        kind: Some(FormatType::Json),
        ..Format::default()
    };
    let settings = Settings {
        format,
        definition: Definition {
            fields,
            ..Definition::default()
        },
        ..Settings::default()
    };
    let mut slab = Slab::default();
    let mut batches = Vec::new();
    let mut causes = Vec::new();
    slab.push(line);
    let Ok(()) = Decoder::new(&settings)
        .unwrap()
        .decode::<std::convert::Infallible>(&mut slab, |decoded| {
            causes.extend(decoded.rejects().map(|reject| reject.fault.cause));
            for &origin in decoded.origins.iter() {
                let text = String::from_utf8(decoded.raw(origin))
                    .unwrap()
                    .replace("NaN", "0")
                    .replace("Infinity", "1");
                serde_json::from_str::<serde::de::IgnoredAny>(&text)
                    .expect("an event is well-formed");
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
    for batch in batches.iter().filter(|batch| batch.num_rows() == 1) {
        assert!(
            object["s"].as_str().is_none_or(
                |text| batch["s"].is_valid(0) && batch["s"].as_string::<i32>().value(0) == text
            ),
            "{object}"
        );
        assert!(
            object["n"]
                .as_f64()
                .is_none_or(|number| batch["n"].as_primitive::<Float64Type>().value(0) == number),
            "{object}"
        );
    }
}
