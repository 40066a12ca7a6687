//! Compares the JSON reader with serde_json, and its shortcuts with its scanner alone.

use std::convert::Infallible;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, RecordBatch};
use serde_json::Value;

use crate::{Cause, Decoded, Decoder, FormatType, Kernel, Reject, Settings, Slab, Stream, ddl};

/// Panics unless every event is JSON to serde_json too, and unless a line that serde_json reads as
/// an object is exactly one record, with the same values.
pub fn assert_json_agreement(line: &[u8]) {
    let mut decoder = decoder();
    assert_reads_as_serde(&mut decoder, line);
    // The decoder now expects the line's members, and takes its shortcuts.
    assert_reads_as_serde(&mut decoder, line);
}

fn assert_reads_as_serde(decoder: &mut Decoder, line: &[u8]) {
    let mut slab = Slab::default();
    slab.push(line);
    let mut batches = Vec::new();
    let mut causes = Vec::new();
    let Ok(()) = decoder.decode::<Infallible>(&mut slab, |decoded| {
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

/// All that a decoder tells about one batch.
#[derive(Debug, PartialEq)]
struct Batch {
    events: RecordBatch,
    /// The message, the number and the bytes of each event's record.
    origins: Vec<(u32, u64, Vec<u8>)>,
    rejects: Vec<Reject>,
    blank: u64,
}

impl Batch {
    fn new(decoded: Decoded) -> Self {
        let origins = decoded.origins.iter();
        Self {
            origins: origins
                .map(|&origin| (origin.message, origin.record, decoded.raw(origin)))
                .collect(),
            rejects: decoded.rejects().collect(),
            blank: decoded.skipped.blank,
            events: decoded.events,
        }
    }
}

/// Panics unless the fastest kernel reads `messages` as the portable one does, which takes no
/// shortcuts. They are read as one slab, and then as one file that comes in pieces.
pub fn assert_json_shortcuts_agree(settings: &Settings, messages: &[&[u8]], piece_bytes: usize) {
    let mut fast = Decoder::new(settings).expect("valid settings");
    let mut slow = Decoder::with_kernel(settings, Kernel::PORTABLE).expect("valid settings");
    let got = read_both_ways(&mut fast, messages, piece_bytes);
    let wanted = read_both_ways(&mut slow, messages, piece_bytes);
    for (got, wanted) in got.iter().zip(&wanted) {
        assert_eq!(got, wanted);
    }
    assert_eq!(got.len(), wanted.len());
    assert_eq!(fast.unmet_needs().len(), slow.unmet_needs().len());
}

fn read_both_ways(decoder: &mut Decoder, messages: &[&[u8]], piece_bytes: usize) -> Vec<Batch> {
    let mut batches = Vec::new();
    let mut keep = |decoded: Decoded| {
        batches.push(Batch::new(decoded));
        Ok::<_, Infallible>(())
    };
    let mut slab = Slab::default();
    for message in messages {
        slab.push(message);
    }
    let Ok(()) = decoder.decode(&mut slab, &mut keep);

    let mut stream = Stream::default();
    let file = messages.join(&b'\n');
    let end_of_stream: &[u8] = &[];
    for piece in file.chunks(piece_bytes).chain([end_of_stream]) {
        let Ok(()) = stream.push(decoder, piece, &mut keep);
    }
    batches
}
