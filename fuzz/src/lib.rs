//! What the targets share.

use arrow_array::RecordBatch;
use geosluice_parse::{Decoded, Decoder, Fault, Field, Format, Settings, Slab, Stream, ddl, infer};

/// Delimited text is read in windows of this size, and JSON in windows of twice that.
pub const WINDOW_BYTES: usize = 16 << 10;

/// What became of one record.
#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    /// A batch of one row.
    Event(RecordBatch),
    Reject(Fault, Vec<u8>),
}

pub fn settings(format: Format, fields: &str) -> Settings {
    with_fields(format, ddl::fields(fields).unwrap())
}

pub fn with_fields(format: Format, fields: Vec<Field>) -> Settings {
    let mut settings = Settings {
        format,
        now: 1_800_000_000,
        ..Settings::default()
    };
    settings.definition.fields = fields;
    settings
}

/// The text before the first line end, and the rest.
pub fn first_line(data: &[u8]) -> (String, &[u8]) {
    let end = data
        .iter()
        .position(|&byte| byte == b'\n')
        .unwrap_or(data.len());
    (
        String::from_utf8_lossy(&data[..end]).into(),
        data.get(end + 1..).unwrap_or_default(),
    )
}

/// Blank text after which a window ends within `data`, at a place that depends on it.
pub fn padding(window_bytes: usize, data: &[u8]) -> Vec<u8> {
    let sum: usize = data.iter().map(|&byte| usize::from(byte)).sum();
    let mut padding = vec![b' '; window_bytes - sum % data.len().clamp(1, window_bytes / 2)];
    *padding.last_mut().unwrap() = b'\n';
    padding
}

/// Adds each record's outcome to those of its message.
fn collect(decoded: &Decoded, messages: &mut [Vec<Outcome>]) -> Result<(), ()> {
    for column in decoded.events.columns() {
        column.to_data().validate_full().unwrap();
    }
    let mut records = Vec::new();
    for (row, origin) in decoded.origins.iter().enumerate() {
        let event = Outcome::Event(decoded.events.slice(row, 1));
        records.push((origin.message as usize, origin.record, event));
    }
    for reject in decoded.rejects() {
        let outcome = Outcome::Reject(reject.fault, reject.raw);
        records.push((reject.message, reject.record, outcome));
    }
    records.sort_by_key(|(message, record, _)| (*message, *record));
    for (message, _, outcome) in records {
        messages[message].push(outcome);
    }
    Ok(())
}

/// The outcomes of each message, unless the settings are refused.
pub fn decode(settings: &Settings, messages: &[&[u8]]) -> Option<Vec<Vec<Outcome>>> {
    let mut slab = Slab::default();
    for message in messages {
        slab.push(message);
    }
    let mut outcomes = vec![Vec::new(); messages.len()];
    Decoder::new(settings)
        .ok()?
        .decode(&mut slab, |decoded| collect(&decoded, &mut outcomes))
        .unwrap();
    Some(outcomes)
}

pub fn decode_one(settings: &Settings, message: &[u8]) -> Option<Vec<Outcome>> {
    decode(settings, &[message])?.pop()
}

/// The outcomes of a file that comes in these pieces.
pub fn stream<'a>(settings: &Settings, pieces: impl Iterator<Item = &'a [u8]>) -> Vec<Outcome> {
    let mut decoder = Decoder::new(settings).unwrap();
    let mut stream = Stream::default();
    let mut outcomes = [Vec::new()];
    for piece in pieces.chain([&[][..]]) {
        stream
            .push(&mut decoder, piece, |decoded| {
                collect(&decoded, &mut outcomes)
            })
            .unwrap();
    }
    let [outcomes] = outcomes;
    outcomes
}

pub fn events(outcomes: Vec<Outcome>) -> Vec<RecordBatch> {
    let event = |outcome| match outcome {
        Outcome::Event(event) => Some(event),
        Outcome::Reject(..) => None,
    };
    outcomes.into_iter().filter_map(event).collect()
}

/// A value among many takes the vector path, and one alone does not. Each copy must have the same outcome, also
/// beside a cut one whose values are taken back. Returns that outcome.
pub fn assert_alike_alone_and_repeated(
    settings: &Settings,
    message: &[u8],
) -> Option<Vec<Outcome>> {
    let alone = decode_one(settings, message)?;
    let mut messages = vec![message; 12];
    let cut = &message[..message.len() * 3 / 4];
    messages.extend([cut, message]);
    let mut outcomes = decode(settings, &messages)?;
    assert_eq!(Some(outcomes.remove(12)), decode_one(settings, cut));
    // A run of binary messages is read in another way if it has no reject.
    outcomes.extend(decode(settings, &[message; 3])?);
    for outcome in outcomes {
        assert_eq!(outcome, alone);
    }
    Some(alone)
}

/// Infers a definition from a message, and decodes the message with that.
pub fn infer_and_decode(settings: &Settings, message: &[u8]) {
    let sampled = infer::SampledMessage {
        bytes: message.to_vec(),
        ..Default::default()
    };
    let sample = infer::Sample {
        messages: vec![sampled],
        ..Default::default()
    };
    if let Ok(Some(inferred)) = infer::infer(settings, &sample) {
        decode_one(
            &with_fields(settings.format.clone(), inferred.definition.fields),
            message,
        );
    }
}
