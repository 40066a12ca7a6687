//! Recognises the format of a sample by its first bytes.

use super::sample::{Sample, SampledMessage};
use crate::avro;
use crate::format::json::connect;
use crate::format::json::scanner::Scanner;
use crate::format::kura;
use crate::settings::{Compression, Format, FormatType, SettingError, Settings};
use crate::transcode::Charset;

/// How much of a message shows what it is.
const START_BYTES: usize = 4096;

impl Sample {
    /// The first message that has any bytes.
    pub fn first_message(&self) -> Option<&SampledMessage> {
        self.messages
            .iter()
            .find(|message| !message.bytes.is_empty())
    }

    /// The compression of the first message that has one.
    pub fn compression(&self) -> Option<Compression> {
        self.messages
            .iter()
            .find_map(|message| Compression::of_bytes(&message.bytes))
    }
}

/// The format that a sample shows by its first bytes, unless that is delimited text.
pub fn detect_format(sample: &Sample, settings: &Settings) -> Option<FormatType> {
    let first = sample.first_message()?;
    if first.bytes.starts_with(avro::CONTAINER_MAGIC) {
        return Some(FormatType::Avro);
    }
    let text = first.text(Charset::new(&settings.format).ok()?);
    if let Some(kind) = json_format_of(&text) {
        return Some(kind);
    }
    if let [b'<', second, ..] = text.trim_ascii_start()
        && (second.is_ascii_alphabetic() || b"?!_".contains(second))
        && (first.is_truncated || text.trim_ascii_end().ends_with(b">"))
    {
        return Some(FormatType::Xml);
    }
    // Only the number of its metrics tells it from other Protobuf.
    let payload = kura::read_payload(&first.bytes, &settings.limits).ok()?;
    (!payload.metrics.is_empty()).then_some(FormatType::Kura)
}

/// Delimited text is only the default, so data that looks like anything else is an error.
pub(super) fn check_is_delimited(settings: &Settings, sample: &Sample) -> Result<(), SettingError> {
    if let Some(compression) = sample.compression() {
        let message = format!(
            "the data is compressed; set this to \"{}\"",
            compression.name()
        );
        return Err(SettingError::new("format.compression", message));
    }
    if settings.format.kind.is_some() {
        return Ok(());
    }
    if let Some(detected) = detect_format(sample, settings) {
        let message = format!(
            "the data does not look like delimited text; set this to {}, or to \"delimited\" if it is",
            serde_json::json!(detected)
        );
        return Err(SettingError::new("format.type", message));
    }
    if is_binary(sample, &settings.format) {
        let message = "the data is binary, and its format cannot be detected; set this to \
                       \"protobuf\" or \"avro\" with a schema, to a type that uses a schema \
                       registry, or to \"binary\" to keep the bytes as they are";
        return Err(SettingError::new("format.type", message));
    }
    Ok(())
}

/// Whether over one in fifty of the first bytes is a control character that text has no use for.
fn is_binary(sample: &Sample, format: &Format) -> bool {
    let Ok(charset) = Charset::new(format) else {
        return false;
    };
    let has_own_separator = format.field_separator.is_some() || format.record_separator.is_some();
    let texts = sample.messages.iter().map(|message| message.text(charset));
    let start: Vec<u8> = texts.flatten().take(START_BYTES).collect();
    if has_own_separator || looks_like_utf16(&start) {
        return false;
    }
    // Hive separates fields with the byte 1.
    let is_control = |byte: &&u8| matches!(byte, 0 | 2..=8 | 0x0E..=0x19);
    50 * start.iter().filter(is_control).count() > start.len()
}

/// Whether every other one of the first bytes is NUL, and nearly no other is.
pub(super) fn looks_like_utf16(text: &[u8]) -> bool {
    let start = &text[..text.len().min(64)];
    let nul_count = |first: usize| {
        start
            .iter()
            .skip(first)
            .step_by(2)
            .filter(|&&byte| byte == 0)
            .count()
    };
    3 * nul_count(0).abs_diff(nul_count(1)) > start.len()
}

/// The format of a table whose start looks like plain JSON. A writer that sorts keys puts a feature's `type` after its
/// geometry, which may be long. But the end of the file then shows what it is.
pub(super) fn json_format_of_table(file: &[u8]) -> FormatType {
    let start = compact(file.iter());
    let has = |words: &str| memchr::memmem::find(&start, words.as_bytes()).is_some();
    let mut end = compact(file.iter().rev());
    end.reverse();
    let ends = [&start[..], &end].concat();
    if has(r#""geometry":{"#) {
        return json_format_by_words(&ends);
    }
    if has(r#""features":[]"#) && has(r#""spatialReference":"#) {
        return FormatType::Esrijson;
    }
    FormatType::Json
}

/// The first bytes, without whitespace.
fn compact<'a>(text: impl Iterator<Item = &'a u8>) -> Vec<u8> {
    let kept = text.copied().filter(|byte| !byte.is_ascii_whitespace());
    kept.take(START_BYTES).collect()
}

fn json_format_of(text: &[u8]) -> Option<FormatType> {
    let compact_start = compact(text.iter());
    match compact_start[..] {
        [b'{', b'"', ..] | [b'[', b'{', ..] => {}
        [b'"', b'{', b'\\', ..] | [b'"', b'[', b'{', b'\\', ..] => return Some(FormatType::Json),
        _ => return None,
    }
    let names = outermost_names(text);
    let has = |name: &str| names.iter().any(|own| own == name);
    if names.len() == 2 && has(connect::SCHEMA) && has(connect::PAYLOAD) {
        return Some(FormatType::ConnectJson);
    }
    // A feature deeper down is part of a record, and not the record itself.
    if ["features", "geometry", "properties", "attributes"]
        .into_iter()
        .any(has)
    {
        return Some(json_format_by_words(&compact_start));
    }
    Some(FormatType::Json)
}

/// The names of the first object's members, as far as the text goes.
fn outermost_names(text: &[u8]) -> Vec<String> {
    const NAMES_MAX: usize = 100;
    let mut scanner = Scanner::new(text, 1000);
    scanner.position = memchr::memchr(b'{', text).unwrap_or(0);
    let mut names = Vec::new();
    // The names before a fault count too.
    let _ = scanner.each(b'}', |scanner| {
        let name = scanner.name()?;
        if names.len() < NAMES_MAX {
            names.push(name);
        }
        scanner.value().map(drop)
    });
    names
}

fn json_format_by_words(compact: &[u8]) -> FormatType {
    let has = |words: &str| memchr::memmem::find(compact, words.as_bytes()).is_some();
    if has(r#""type":"Feature"#) {
        return FormatType::Geojson;
    }
    let has_esri_feature = has(r#""attributes":{"#) && has(r#""geometry":"#);
    if has_esri_feature || has("esriFieldType") {
        return FormatType::Esrijson;
    }
    FormatType::Json
}
