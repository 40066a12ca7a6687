use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use geosluice_parse::geometry::{Shape, wkb};
use geosluice_parse::infer::{Sample, SampledMessage};
use geosluice_parse::{Decoded, Decoder, Reject, Settings, Slab, Stream, reassemble};

/// Settings from TOML, with `fields` as `name:type` pairs. The present is the first day of 2026.
pub fn settings(toml: &str, fields: &str) -> Settings {
    let mut settings: Settings = toml::from_str(toml).unwrap();
    for (name, kind) in fields
        .split_whitespace()
        .filter_map(|field| field.split_once(':'))
    {
        settings.definition.fields.push(geosluice_parse::Field::new(
            name,
            kind.to_owned().try_into().unwrap(),
        ));
    }
    Settings {
        now: 1_767_225_600,
        ..settings
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    /// Each event's values, joined by bars.
    pub rows: Vec<String>,
    pub rejects: Vec<Reject>,
    pub blank: u64,
    pub headers: u64,
    pub others: u64,
}

impl Outcome {
    pub fn add(&mut self, decoded: &Decoded) -> Result<(), ()> {
        self.rows
            .extend((0..decoded.events.num_rows()).map(|row| show_row(&decoded.events, row)));
        self.rejects.extend(decoded.rejects());
        self.blank += decoded.skipped.blank;
        self.headers += decoded.skipped.header;
        self.others += decoded.skipped.other;
        Ok(())
    }

    pub fn reasons(&self) -> String {
        self.rejects
            .iter()
            .map(|reject| &*reject.fault.reason)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

fn show_row(events: &RecordBatch, row: usize) -> String {
    events
        .columns()
        .iter()
        .map(|column| show(column, row))
        .collect::<Vec<_>>()
        .join("|")
}

fn show(column: &dyn Array, row: usize) -> String {
    match column.data_type() {
        _ if column.is_null(row) => "null".into(),
        DataType::Utf8 => column.as_string::<i32>().value(row).into(),
        DataType::Boolean => column.as_boolean().value(row).to_string(),
        DataType::Int16 => column.as_primitive::<Int16Type>().value(row).to_string(),
        DataType::Int32 => column.as_primitive::<Int32Type>().value(row).to_string(),
        DataType::Int64 => column.as_primitive::<Int64Type>().value(row).to_string(),
        DataType::Float32 => column.as_primitive::<Float32Type>().value(row).to_string(),
        DataType::Float64 => column.as_primitive::<Float64Type>().value(row).to_string(),
        DataType::Date32 => column
            .as_primitive::<Date32Type>()
            .value_as_date(row)
            .unwrap()
            .to_string(),
        DataType::Timestamp(..) => {
            format!(
                "{:?}",
                column
                    .as_primitive::<TimestampMicrosecondType>()
                    .value_as_datetime(row)
                    .unwrap()
            )
        }
        DataType::Binary => {
            let (shape, reference) = wkb::read(column.as_binary::<i32>().value(row));
            format!("{reference} {}", show_shape(&shape))
        }
        DataType::Decimal128(..) => column.as_primitive::<Decimal128Type>().value_as_string(row),
        DataType::Struct(_) => format!(
            "{{{}}}",
            show_row(&column.as_struct().slice(row, 1).into(), 0)
        ),
        DataType::List(_) => show_all(&column.as_list::<i32>().value(row)),
        DataType::Map(..) => show_all(&column.as_map().value(row)),
        other => panic!("cannot show {other}"),
    }
}

fn show_all(items: &dyn Array) -> String {
    format!(
        "[{}]",
        (0..items.len())
            .map(|item| show(items, item))
            .collect::<Vec<_>>()
            .join(",")
    )
}

pub fn show_shape(shape: &Shape) -> String {
    let position = |axes: &[f64; 3]| {
        axes.iter()
            .filter(|axis| !axis.is_nan())
            .map(f64::to_string)
            .collect::<Vec<_>>()
            .join(" ")
    };
    let items: Vec<_> = shape
        .positions
        .iter()
        .map(position)
        .chain(shape.parts.iter().map(show_shape))
        .collect();
    format!("{}({})", shape.kind.name(), items.join(","))
}

pub fn type_names(settings: &Settings) -> Vec<String> {
    let fields = settings.definition.fields.iter();
    fields.map(|field| field.kind.to_string()).collect()
}

/// A sample of one whole file.
pub fn sample_of(bytes: impl Into<Vec<u8>>) -> Sample {
    Sample {
        messages: vec![SampledMessage {
            bytes: bytes.into(),
            is_first: true,
            ..SampledMessage::default()
        }],
        ..Sample::default()
    }
}

pub fn slab_of(messages: &[impl AsRef<[u8]>]) -> Slab {
    let mut slab = Slab::default();
    for message in messages {
        slab.push(message.as_ref());
    }
    slab
}

pub fn decode(settings: &Settings, messages: &[impl AsRef<[u8]>]) -> Outcome {
    decode_slab(settings, slab_of(messages))
}

/// Decodes a reject again, as a replay does.
pub fn replay(settings: &Settings, reject: &Reject) -> Outcome {
    let message = reassemble(
        &settings.format,
        &reject.header,
        &reject.raw,
        &reject.trailer,
    );
    let mut slab = slab_of(&[message.unwrap()]);
    slab.is_unwrapped = reject.is_unwrapped;
    decode_slab(settings, slab)
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn decode_slab(settings: &Settings, mut slab: Slab) -> Outcome {
    let mut outcome = Outcome::default();
    Decoder::new(settings)
        .unwrap()
        .decode(&mut slab, |decoded| outcome.add(&decoded))
        .unwrap();
    outcome
}

pub fn stream(settings: &Settings, file: &[u8], piece_bytes: usize) -> Outcome {
    let mut decoder = Decoder::new(settings).unwrap();
    let mut stream = Stream::default();
    let mut outcome = Outcome::default();
    for piece in file.chunks(piece_bytes).chain([&[][..]]) {
        stream
            .push(&mut decoder, piece, |decoded| outcome.add(&decoded))
            .unwrap();
    }
    outcome
}

/// Reads one value, often enough to reach the vector path, and returns it or the reason of its reject.
pub fn read(format: &str, kind: &str, text: &str) -> Result<String, String> {
    let settings = settings(
        &format!("[format]\nfield_separator = '|'\nquote = ''\n{format}"),
        &format!("pad:string v:{kind}"),
    );
    let outcome = decode(
        &settings,
        &[format!("................|{text}\n").repeat(10)],
    );
    match outcome.rows.last() {
        Some(row) => {
            Ok(row[17..].to_owned()).inspect(|_| assert_eq!(outcome.rows, vec![row.clone(); 10]))
        }
        None => Err(outcome.rejects[0].fault.reason.clone()),
    }
}

pub fn refusal(settings: &Settings) -> String {
    Decoder::new(settings)
        .err()
        .expect("the settings are refused")
        .to_string()
}
