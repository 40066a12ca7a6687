//! Holds the messages that inference looks at, and recognises their format by their first bytes.

use crate::avro;
use crate::settings::{Format, FormatType, Settings};
use crate::transcode::{BYTE_ORDER_MARK, Charset};
use crate::wrapping::Wrapping;
use crate::writers::WriterSchema;

/// How many records inference looks at.
pub const SAMPLE_RECORDS: usize = 1000;

/// One message of a sample.
#[derive(Clone, Default)]
pub struct SampledMessage {
    pub bytes: Vec<u8>,
    /// It is the first of its file or partition, where a header may stand.
    pub is_first: bool,
    /// `bytes` is only the start of the message.
    pub is_truncated: bool,
    /// The header that names its schema in a registry, if it has one.
    pub schema_header: Option<Vec<u8>>,
    /// The subject of its topic.
    pub subject: Option<String>,
}

#[derive(Default)]
pub struct Sample {
    pub messages: Vec<SampledMessage>,
    /// More records of the same kind will follow, as on a topic.
    pub is_stream: bool,
    /// The registry's schemas that the messages were written with, oldest first.
    pub schemas: Vec<WriterSchema>,
}

/// One column of a sample of delimited text.
pub(super) struct SampledColumn {
    pub name: String,
    /// They are trimmed.
    pub values: Vec<String>,
}

impl SampledMessage {
    /// The message in UTF-8, without a byte order mark, or a NUL at its end.
    fn text(&self, charset: Charset) -> Vec<u8> {
        let mut text = Vec::new();
        charset
            .of(&self.bytes)
            .decode(&self.bytes, !self.is_truncated, &mut text);
        if text.starts_with(BYTE_ORDER_MARK) {
            text.drain(..BYTE_ORDER_MARK.len());
        }
        while text.pop_if(|last| *last == 0).is_some() {}
        text
    }
}

impl Sample {
    /// The sample without the prefixes and compression that the settings name. The contents together
    /// are cut to the length that one message may have.
    pub fn unwrapped(&self, settings: &Settings) -> Self {
        let wrapping = Wrapping::new(settings);
        let mut bytes_left = settings.limits.message_bytes;
        let mut messages = Vec::new();
        for message in &self.messages {
            let mut message = message.clone();
            if !wrapping.is_none() {
                message.bytes = wrapping.start_of(&message.bytes, bytes_left);
                bytes_left -= message.bytes.len();
                message.is_truncated |= bytes_left == 0;
            }
            messages.push(message);
        }
        Self {
            messages,
            is_stream: self.is_stream,
            schemas: self.schemas.clone(),
        }
    }

    /// Each message in UTF-8.
    pub(super) fn texts(&self, charset: Charset) -> Vec<Vec<u8>> {
        self.messages
            .iter()
            .map(|message| message.text(charset))
            .collect()
    }

    /// Whether this many records say too little about those that will follow.
    pub(super) fn is_small(&self, record_count: usize) -> bool {
        self.is_stream && record_count < 100
    }
}

/// The format that a sample shows by its first bytes, unless that is delimited text.
pub fn detect_format(sample: &Sample) -> Option<FormatType> {
    let first = sample
        .messages
        .iter()
        .find(|message| !message.bytes.is_empty())?;
    if first.bytes.starts_with(avro::CONTAINER_MAGIC) {
        return Some(FormatType::Avro);
    }
    let charset = Charset::new(&Format::default()).ok()?;
    json_format_of(&first.text(charset))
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
    kept.take(4096).collect()
}

fn json_format_of(text: &[u8]) -> Option<FormatType> {
    let compact_start = compact(text.iter());
    if !matches!(compact_start[..], [b'{', b'"', ..] | [b'[', b'{', ..]) {
        return None;
    }
    Some(json_format_by_words(&compact_start))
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
