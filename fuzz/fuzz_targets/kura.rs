//! A Kura message is one reject, or one event with the values of its payload.
#![no_main]

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{Array, RecordBatch};
use geosluice_fuzz::*;
use geosluice_parse::kura;
use geosluice_parse::{Format, FormatType, Limits, infer};

fn compare(event: &RecordBatch, message: &[u8]) {
    let payload = kura::read_payload(message, &Limits::default()).unwrap();
    let times = event["timestamp"].as_primitive::<TimestampMicrosecondType>();
    let micros = payload.timestamp.map(|millis| millis * 1000);
    assert_eq!(times.iter().next(), Some(micros));
    assert_eq!(
        event["body"].as_binary::<i32>().iter().next(),
        Some(payload.body.as_deref())
    );
    assert_eq!(event["geometry"].is_valid(0), payload.position.is_some());

    let metrics = event["metrics"].as_map().value(0);
    let names = metrics.column(0).as_string::<i32>();
    let values = metrics.column(1).as_string::<i32>();
    assert_eq!(metrics.len(), payload.metrics.len());
    for ((name, value), metric) in names.iter().zip(values).zip(&payload.metrics) {
        let json = String::from_utf8(metric.json()).unwrap();
        let text = serde_json::from_str(&json).unwrap_or(Some(json));
        assert_eq!((name, value), (Some(&*metric.name), text.as_deref()));
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let format = Format {
        kind: Some(FormatType::Kura),
        ..Format::default()
    };
    let fields = infer::built_in_fields(&format).unwrap().unwrap();
    let outcomes = assert_alike_alone_and_repeated(&with_fields(format, fields), data).unwrap();
    assert_eq!(outcomes.len(), usize::from(!data.is_empty()));
    for event in events(outcomes) {
        compare(&event, data);
    }
});
