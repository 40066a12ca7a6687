//! A slow, obvious reader of delimited text, and the check that holds every kernel to it.
//!
//! It covers UTF-8 with no locale or pattern, and shares only the scalar time reader with the real decoder.

mod geometry;
mod json;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use arrow_schema::DataType;

pub use self::geometry::assert_geometry_agreement;
pub use self::json::assert_json_agreement;
use crate::format::delimited::Dialect;
use crate::value::time::TimeReader;
use crate::{Decoded, Decoder, Field, Format, Kernel, NullValue, Settings, Slab, Stream, Type};

/// A record's message and number, and its values in their `Debug` form or else its rejected bytes.
pub type Outcome = (usize, u64, Result<Vec<Option<String>>, Vec<u8>>);

struct Record {
    /// Each field's text and whether it was quoted; `None` if the record is broken.
    fields: Option<Vec<(Vec<u8>, bool)>>,
    raw: Vec<u8>,
}

fn split(text: &[u8], dialect: &Dialect, limit: usize) -> Vec<Record> {
    let ends_record = |at: usize| at == text.len() || text[at..].starts_with(&dialect.record);
    let ends_field = |at: usize| ends_record(at) || text[at..].starts_with(&dialect.field);
    let is_return = |at: usize| dialect.record == b"\n" && text[at] == b'\r' && ends_record(at + 1);
    let is_quote = |at: usize| at < text.len() && Some(text[at]) == dialect.quote;
    // Reads the field at `at`, or says from where to look for the end of the broken record.
    let field = |start: usize, mut at: usize| -> Result<(Vec<u8>, bool, usize), usize> {
        let open = at;
        let mut value = Vec::new();
        if is_quote(open) {
            loop {
                at += 1;
                if at >= text.len() || at >= start + limit {
                    return Err(open);
                }
                if is_quote(at) {
                    at += 1;
                    if !is_quote(at) {
                        break;
                    }
                }
                value.push(text[at]);
            }
            while !ends_field(at) && text[at] == b' ' {
                at += 1;
            }
            if !ends_field(at) && !is_return(at) {
                return Err(open);
            }
        }
        while !ends_field(at) {
            value.extend((!is_return(at)).then_some(text[at]));
            at += 1;
        }
        if at - start > limit {
            Err(at)
        } else {
            Ok((value, is_quote(open), at))
        }
    };
    let mut records = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let mut fields = Vec::new();
        let mut at = start;
        let (fields, end) = loop {
            match field(start, at) {
                Err(from) => break (None, (from..).find(|&at| ends_record(at)).unwrap_or(from)),
                Ok((value, quoted, end)) => {
                    fields.push((value, quoted));
                    if ends_record(end) {
                        break (Some(fields), end);
                    }
                    at = end + dialect.field.len();
                }
            }
        };
        records.push(Record {
            fields,
            raw: text[start..end].to_vec(),
        });
        start = end + dialect.record.len();
    }
    records
}

fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(crate::value::trim(bytes)).into_owned()
}

/// Moves the point by the exponent, digit by digit.
fn whole_number(text: &str) -> Option<i64> {
    text.parse::<f64>()
        .ok()
        .filter(|_| !text.ends_with(char::is_alphabetic))?;
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa
        .trim_start_matches(['+', '-'])
        .split_once('.')
        .unwrap_or((mantissa.trim_start_matches(['+', '-']), ""));
    let reach = text.len() as f64 + 30.0;
    let zeros = "0".repeat(reach as usize);
    let digits = format!("{zeros}0{whole}{fraction}{zeros}");
    let point =
        (reach + 1.0 + whole.len() as f64 + exponent.parse::<f64>().ok()?.clamp(-reach, reach))
            as usize;
    let sign = if text.starts_with('-') { "-" } else { "" };
    format!("{sign}{}", &digits[..point])
        .parse()
        .ok()
        .filter(|_| digits[point..].bytes().all(|digit| digit == b'0'))
}

fn value(
    bytes: &[u8],
    quoted: bool,
    field: &Field,
    format: &Format,
    times: &mut TimeReader,
) -> Option<Option<String>> {
    let text = trimmed(bytes);
    let number = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite());
    let is_same_number = |word: &str| {
        let is_same = |number: &f64| match field.kind {
            Type::Float => text.parse() == Ok(*number as f32),
            _ => text.parse() == Ok(*number),
        };
        field.kind.is_number() && number(word).as_ref().is_some_and(is_same)
    };
    let mut words = format.null_values.iter().flatten().map(NullValue::word);
    if words.any(|word| word == text || is_same_number(&word)) {
        return Some(None);
    }
    Some(Some(match field.kind {
        Type::String if format.trim == Some(true) && !quoted => text,
        Type::String => String::from_utf8_lossy(bytes).into_owned(),
        _ if text.is_empty() => return Some(None),
        Type::Boolean => match &*text.to_ascii_lowercase() {
            "true" | "t" | "yes" | "y" | "on" | "1" => "true".into(),
            "false" | "f" | "no" | "n" | "off" | "0" => "false".into(),
            _ => return None,
        },
        Type::Short => i16::try_from(whole_number(&text)?).ok()?.to_string(),
        Type::Integer => i32::try_from(whole_number(&text)?).ok()?.to_string(),
        Type::Long => whole_number(&text)?.to_string(),
        Type::Float => format!(
            "{:?}",
            text.parse::<f32>().ok().filter(|value| value.is_finite())?
        ),
        Type::Double => format!(
            "{:?}",
            text.parse::<f64>().ok().filter(|value| value.is_finite())?
        ),
        _ => times.timestamp(text.as_bytes()).ok()?.to_string(),
    }))
}

impl Record {
    fn is_blank(&self) -> bool {
        let is_blank = |fields: &Vec<(Vec<u8>, bool)>| {
            fields.iter().all(|(value, _)| trimmed(value).is_empty())
                && !matches!(fields[..], [(_, true)])
        };
        self.fields.as_ref().is_some_and(is_blank)
    }

    /// The fields as names, without the empty ones at the end.
    fn names(&self) -> Vec<String> {
        let name = |(value, _): &(Vec<u8>, bool)| {
            crate::definition::fold(&crate::format::delimited::layout::name(value))
        };
        let fields = self.fields.as_deref().unwrap_or_default();
        fields[..fields
            .iter()
            .rposition(|(value, _)| !trimmed(value).is_empty())
            .map_or(0, |at| at + 1)]
            .iter()
            .map(name)
            .collect()
    }
}

fn read_message(index: usize, message: &[u8], settings: &Settings, outcomes: &mut Vec<Outcome>) {
    let format = &settings.format;
    let fields = &settings.definition.fields;
    let message = message
        .strip_prefix("\u{FEFF}".as_bytes())
        .unwrap_or(message);
    let records = split(
        message,
        &Dialect::new(format).expect("a valid dialect"),
        settings.limits.record_bytes,
    );
    let mut times =
        TimeReader::new(&Field::new("", Type::Timestamp), "", settings).expect("a valid zone");
    let titles = format.skip_rows.unwrap_or(0) as usize;
    let mut rest: Vec<_> = (1..)
        .zip(&records)
        .skip(titles)
        .filter(|(_, record)| !record.is_blank())
        .collect();
    if rest.is_empty() && records.iter().any(|record| !record.is_blank()) {
        return outcomes.push((index, 1, Err(message.to_vec())));
    }
    let declared: Vec<_> = fields
        .iter()
        .map(|field| field.name.to_lowercase())
        .collect();
    let mut names = declared.clone();
    let mut is_usable = true;
    if format.header == Some(true)
        && rest
            .first()
            .is_some_and(|(_, first)| first.names().iter().any(|name| declared.contains(name)))
    {
        let header = rest.remove(0).1;
        names = header.names();
        let has_return = header
            .fields
            .iter()
            .flatten()
            .any(|(value, quoted)| !quoted && value.trim_ascii().contains(&b'\r'));
        is_usable = !has_return
            && declared
                .iter()
                .all(|field| names.iter().filter(|name| *name == field).count() == 1);
        if !is_usable && rest.is_empty() {
            return outcomes.push((index, 1, Err(message.to_vec())));
        }
    }
    for (number, record) in rest
        .into_iter()
        .filter(|(_, record)| record.names() != names && record.names() != declared)
    {
        let mut values = || -> Option<Vec<_>> {
            let cells = record
                .fields
                .as_ref()
                .filter(|_| is_usable && str::from_utf8(&record.raw).is_ok())?;
            cells
                .get(names.len()..)
                .filter(|extra| extra.iter().all(|(value, _)| trimmed(value).is_empty()))?;
            let read = |(field, name): (&Field, &String)| {
                let (bytes, quoted) = &cells[names.iter().position(|column| column == name)?];
                value(bytes, *quoted, field, format, &mut times)
            };
            fields.iter().zip(&declared).map(read).collect()
        };
        outcomes.push((index, number, values().ok_or_else(|| record.raw.clone())));
    }
}

fn shown(column: &dyn Array, row: usize) -> String {
    match column.data_type() {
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
    }
}

fn collect(decoded: &Decoded, first_message: usize, outcomes: &mut Vec<Outcome>) -> Result<(), ()> {
    for (row, origin) in decoded.origins.iter().enumerate() {
        let values = decoded
            .events
            .columns()
            .iter()
            .map(|column| column.is_valid(row).then(|| shown(column, row)));
        outcomes.push((
            first_message + origin.message as usize,
            origin.record,
            Ok(values.collect()),
        ));
    }
    outcomes.extend(decoded.rejects().map(|reject| {
        (
            first_message + reject.message,
            reject.record,
            Err(reject.raw),
        )
    }));
    outcomes.sort_by_key(|outcome| (outcome.0, outcome.1));
    Ok(())
}

/// Panics unless each kernel reads `messages` as the twin does, both as one slab and streamed in pieces.
pub fn assert_agreement(settings: &Settings, messages: &[&[u8]], piece_bytes: usize) {
    let is_utf8 = |message: &&[u8]| !matches!(message, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    let messages: Vec<_> = messages.iter().copied().filter(is_utf8).collect();
    let mut wanted = Vec::new();
    let mut slab = Slab::default();
    for (index, message) in messages.iter().enumerate() {
        read_message(index, message, settings, &mut wanted);
        slab.push(message);
    }
    let compare = |how: &str, got: &[Outcome]| {
        if let Some(at) = (0..got.len().max(wanted.len())).find(|&at| got.get(at) != wanted.get(at))
        {
            let index = got
                .get(at)
                .into_iter()
                .chain(wanted.get(at))
                .map(|outcome| outcome.0)
                .min()
                .unwrap_or(0);
            let got = got.get(at);
            let wanted = wanted.get(at);
            let text = messages[index].escape_ascii();
            panic!(
                "{how}: got {got:?}, wanted {wanted:?}\nin \"{text}\"\n{:?}",
                settings.format
            );
        }
    };
    for kernel in Kernel::all() {
        let mut decoder = Decoder::with_kernel(settings, kernel).expect("valid settings");
        let mut got = Vec::new();
        decoder
            .decode(&mut slab, |decoded| collect(&decoded, 0, &mut got))
            .expect("collecting cannot fail");
        compare(&format!("{kernel:?}"), &got);
        // A stream keeps only the start of a record that is past the limit.
        if messages
            .iter()
            .all(|message| message.len() <= settings.limits.record_bytes)
        {
            got.clear();
            for (index, message) in messages.iter().enumerate() {
                let mut stream = Stream::default();
                for piece in message.chunks(piece_bytes).chain([&[][..]]) {
                    stream
                        .push(&mut decoder, piece, |decoded| {
                            collect(&decoded, index, &mut got)
                        })
                        .expect("as above");
                }
            }
            compare("streamed", &got);
        }
    }
}

/// Settings that vary with the bits of `choice`, for generated input.
pub fn settings(choice: u32) -> Settings {
    let pick =
        |shift: u32, options: [&str; 4]| Some(options[(choice >> shift) as usize % 4].to_owned());
    let is_set = |bit: u32| choice >> bit & 1 == 1;
    let types = [
        &[Type::String, Type::Double, Type::Long][..],
        &[Type::String, Type::String, Type::String],
        &[
            Type::Timestamp,
            Type::Float,
            Type::Boolean,
            Type::Short,
            Type::Integer,
        ],
        &[Type::String],
    ][choice as usize % 4];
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
        null_values: is_set(13).then(|| vec!["N/A".into(), "0".into()]),
        time_zone: is_set(14).then(|| "Europe/Berlin".into()),
        truncate_nanos: is_set(17).then_some(false),
        ..Format::default()
    };
    if is_set(15) && is_set(16) {
        settings.limits.record_bytes = 70;
    }
    settings
}
