//! Compares the decoder's reading of delimited text with the twin's, for every kernel that the CPU
//! can run.

use std::convert::Infallible;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use arrow_schema::DataType;

use super::delimited::{Outcome, read_message, text_of};
use crate::reject::Extent;
use crate::settings::Compression;
use crate::{Decoded, Decoder, Field, Format, Kernel, Settings, Slab, Stream, Type};

/// Panics unless each kernel reads `messages` as the twin does, both as one slab and streamed in
/// pieces.
pub fn assert_agreement(settings: &Settings, messages: &[&[u8]], piece_bytes: usize) {
    // The twin reads only UTF-8, so messages in UTF-16 and compressed ones are left out.
    let is_utf8 = |message: &&[u8]| {
        let is_utf16 = matches!(message, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
        !is_utf16 && Compression::of_bytes(message).is_none()
    };
    let messages: Vec<_> = messages.iter().copied().filter(is_utf8).collect();
    let mut wanted = Vec::new();
    let mut slab = Slab::default();
    for (index, message) in messages.iter().enumerate() {
        wanted.extend(read_message(index, message, settings));
        slab.push(message);
    }
    let assert_wanted = |how: &str, got: &[Outcome]| {
        if let Some(difference) = first_difference(got, &wanted, &messages) {
            panic!("{how}: {difference}\n{:?}", settings.format);
        }
    };
    // A stream keeps only the start of a record that is past the limit, so its reject would differ.
    let can_stream = messages
        .iter()
        .all(|message| message.len() <= settings.limits.record_bytes);

    for kernel in Kernel::all() {
        let mut decoder = Decoder::with_kernel(settings, kernel).expect("valid settings");
        assert_wanted(
            &format!("{kernel:?}"),
            &decode_slab(&mut decoder, &mut slab),
        );
        if can_stream {
            assert_wanted(
                "streamed",
                &decode_streamed(&mut decoder, &messages, piece_bytes),
            );
        }
    }
}

fn first_difference(got: &[Outcome], wanted: &[Outcome], messages: &[&[u8]]) -> Option<String> {
    let len = got.len().max(wanted.len());
    let index = (0..len).find(|&index| got.get(index) != wanted.get(index))?;
    let got = got.get(index);
    let wanted = wanted.get(index);
    let message = got
        .into_iter()
        .chain(wanted)
        .map(|outcome| outcome.message)
        .min()?;
    let text = messages[message].escape_ascii();
    Some(format!("got {got:?}, wanted {wanted:?}\nin \"{text}\""))
}

fn decode_slab(decoder: &mut Decoder, slab: &mut Slab) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    let Ok(()) = decoder.decode::<Infallible>(slab, |decoded| {
        append_outcomes(&decoded, 0, &mut outcomes);
        Ok(())
    });
    outcomes
}

fn decode_streamed(decoder: &mut Decoder, messages: &[&[u8]], piece_bytes: usize) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let mut stream = Stream::default();
        let end_of_stream: &[u8] = &[];
        for piece in message.chunks(piece_bytes).chain([end_of_stream]) {
            let Ok(()) = stream.push::<Infallible>(decoder, piece, |decoded| {
                append_outcomes(&decoded, index, &mut outcomes);
                Ok(())
            });
        }
    }
    outcomes
}

/// Adds the events and rejects of a batch, and keeps `outcomes` in the order of the input.
fn append_outcomes(decoded: &Decoded, first_message: usize, outcomes: &mut Vec<Outcome>) {
    for (row, origin) in decoded.origins.iter().enumerate() {
        let columns = decoded.events.columns().iter();
        outcomes.push(Outcome {
            message: first_message + origin.message as usize,
            record: origin.record,
            result: Ok(columns.map(|column| value_as_text(column, row)).collect()),
        });
    }
    for mut reject in decoded.rejects() {
        // The reject of a whole message may keep what the twin drops before it reads.
        if reject.extent == Extent::Message && reject.raw.ends_with(b"\0") {
            reject.raw = text_of(&reject.raw).to_vec();
        }
        outcomes.push(Outcome {
            message: first_message + reject.message,
            record: reject.record,
            result: Err(reject.raw),
        });
    }
    outcomes.sort_by_key(|outcome| (outcome.message, outcome.record));
}

/// A value in the form that the twin gives it, or `None` for null.
fn value_as_text(column: &dyn Array, row: usize) -> Option<String> {
    if !column.is_valid(row) {
        return None;
    }
    Some(match column.data_type() {
        DataType::Utf8 => column.as_string::<i32>().value(row).to_owned(),
        DataType::Boolean => column.as_boolean().value(row).to_string(),
        DataType::Int16 => column.as_primitive::<Int16Type>().value(row).to_string(),
        DataType::Int32 => column.as_primitive::<Int32Type>().value(row).to_string(),
        DataType::Int64 => column.as_primitive::<Int64Type>().value(row).to_string(),
        DataType::Float32 => format!("{:?}", column.as_primitive::<Float32Type>().value(row)),
        DataType::Float64 => format!("{:?}", column.as_primitive::<Float64Type>().value(row)),
        _ => column
            .as_primitive::<TimestampMicrosecondType>()
            .value(row)
            .to_string(),
    })
}

/// Settings that vary with the bits of `choice`, for generated input.
pub fn settings(choice: u32) -> Settings {
    let pick =
        |shift: u32, options: [&str; 4]| Some(options[(choice >> shift) as usize % 4].to_owned());
    let is_set = |bit: u32| choice >> bit & 1 == 1;
    let types: &[Type] = match choice % 4 {
        0 => &[Type::String, Type::Double, Type::Long],
        1 => &[Type::String, Type::String, Type::String],
        2 => &[
            Type::Timestamp,
            Type::Float,
            Type::Boolean,
            Type::Short,
            Type::Integer,
        ],
        _ => &[Type::String],
    };
    let mut settings = Settings::default();
    let field = |(name, kind): (&str, &Type)| Field::new(name, kind.clone());
    settings.definition.fields = ["id", "x", "y", "z", "m"]
        .into_iter()
        .zip(types)
        .map(field)
        .collect();
    settings.format = Format {
        field_separator: pick(2, [",", ",", "¦", " "]),
        record_separator: pick(4, ["\n", "\n", "|", "##"]),
        quote: pick(6, ["\"", "\"", "'", ""]),
        header: Some(is_set(8)),
        skip_rows: Some(u64::from(is_set(9) && is_set(10))),
        trim: Some(is_set(11) && is_set(12)),
        ..Format::default()
    };
    if is_set(13) {
        settings.format.null_values = Some(vec!["N/A".into(), "0".into()]);
    }
    if is_set(14) {
        settings.format.time_zone = Some("Europe/Berlin".into());
    }
    if is_set(17) {
        settings.format.truncate_nanos = Some(false);
    }
    if is_set(15) && is_set(16) {
        settings.limits.record_bytes = 70;
    }
    settings
}
