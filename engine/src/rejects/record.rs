//! A reject as it is stored: one JSON object.

use base64::prelude::{BASE64_STANDARD, Engine};
use geosluice_parse::{Extent, Reject};
use serde::{Deserialize, Serialize};

use crate::envelope::{Envelope, Envelopes};

pub const VERSION: u32 = 1;

/// Bytes stand as text where they are UTF-8, and under a `_base64` name where not.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub record: u64,
    pub field: Option<String>,
    pub cause: String,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_base64: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tombstone: bool,
    /// `message` or `truncated`, where the bytes are not exactly one record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header_row: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header_row_base64: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub trailer: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_base64: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<Header>,
    /// Unix milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<i64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub key: String,
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_base64: Option<String>,
}

fn text_or_base64(bytes: Option<&[u8]>) -> (Option<String>, Option<String>) {
    match bytes.map(|bytes| (bytes, str::from_utf8(bytes))) {
        Some((_, Ok(text))) => (Some(text.to_owned()), None),
        Some((bytes, Err(_))) => (None, Some(BASE64_STANDARD.encode(bytes))),
        None => (None, None),
    }
}

fn bytes_of(
    text: &Option<String>,
    base64: &Option<String>,
) -> Result<Option<Vec<u8>>, base64::DecodeError> {
    base64
        .as_ref()
        .map(|encoded| BASE64_STANDARD.decode(encoded))
        .or(text.clone().map(|text| Ok(text.into())))
        .transpose()
}

/// A stored reject's bytes.
pub struct Contents {
    pub raw: Vec<u8>,
    pub header: Vec<u8>,
    pub envelopes: Envelopes,
}

impl Record {
    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a reject is JSON")
    }

    /// The same for each time that one record was rejected, whatever the reason.
    pub fn identity(&self) -> String {
        let Self {
            topic,
            partition,
            offset,
            file,
            record,
            timestamp,
            raw,
            raw_base64,
            ..
        } = self;
        let place = (
            topic, partition, offset, file, record, timestamp, raw, raw_base64,
        );
        crate::hex(
            &openssl::sha::sha256(&serde_json::to_vec(&place).expect("these are JSON"))[..16],
        )
    }

    /// With its place, its reason and its first bytes alone.
    pub fn cut_to(&self, bytes: usize) -> Self {
        let cut = |text: &String, bytes: usize| {
            text[..(0..=bytes)
                .rfind(|&at| text.is_char_boundary(at))
                .unwrap_or(0)]
                .to_owned()
        };
        let Self {
            version,
            topic,
            partition,
            offset,
            file,
            record,
            cause,
            timestamp,
            ..
        } = self.clone();
        Self {
            field: self.field.as_ref().map(|field| cut(field, 100)),
            reason: cut(&self.reason, 400),
            raw: self.raw.as_ref().map(|raw| cut(raw, bytes)),
            raw_base64: self.raw_base64.as_ref().map(|raw| cut(raw, bytes / 4 * 4)),
            extent: Some("truncated".into()),
            ..Self {
                version,
                topic,
                partition,
                offset,
                file,
                record,
                cause,
                timestamp,
                ..Self::default()
            }
        }
    }

    pub fn contents(&self) -> Result<Contents, base64::DecodeError> {
        let mut envelopes = Envelopes::default();
        envelopes.set_topic(
            &self
                .file
                .as_deref()
                .or(self.topic.as_deref())
                .unwrap_or_default()
                .into(),
        );
        let key = bytes_of(&self.key, &self.key_base64)?;
        envelopes.push(
            self.partition.unwrap_or(-1),
            self.offset.unwrap_or(-1),
            self.timestamp.unwrap_or(-1),
            key.as_deref(),
        );
        if self.tombstone {
            envelopes.mark_tombstone();
        }
        for header in &self.headers {
            envelopes.push_header(
                header.key.as_bytes(),
                bytes_of(&header.value, &header.value_base64)?.as_deref(),
            );
        }
        let header = bytes_of(&self.header_row, &self.header_row_base64)?.unwrap_or_default();
        Ok(Contents {
            raw: bytes_of(&self.raw, &self.raw_base64)?.unwrap_or_default(),
            header,
            envelopes,
        })
    }

    pub fn new(reject: Reject, envelope: Envelope, is_from_file: bool) -> Self {
        let (raw, raw_base64) = text_or_base64(Some(&reject.raw));
        let (header_row, header_row_base64) =
            text_or_base64(Some(&reject.header[..]).filter(|row| !row.is_empty()));
        let (key, key_base64) = text_or_base64(envelope.key());
        let header = |(key, value)| {
            let (value, value_base64) = text_or_base64(value);
            Header {
                key: String::from_utf8_lossy(key).into_owned(),
                value,
                value_base64,
            }
        };
        Self {
            version: VERSION,
            topic: (!is_from_file).then(|| envelope.topic().to_owned()),
            partition: envelope.partition(),
            offset: envelope.offset(),
            file: is_from_file.then(|| envelope.topic().to_owned()),
            record: reject.record,
            field: reject.fault.field,
            cause: reject.fault.cause.name().to_owned(),
            reason: reject.fault.reason,
            extent: match reject.extent {
                Extent::Record => None,
                Extent::Message => Some("message".into()),
                Extent::Truncated => Some("truncated".into()),
            },
            trailer: String::from_utf8_lossy(&reject.trailer).into_owned(),
            headers: envelope.headers().map(header).collect(),
            timestamp: envelope.timestamp(),
            tombstone: envelope.is_tombstone(),
            raw,
            raw_base64,
            header_row,
            header_row_base64,
            key,
            key_base64,
        }
    }
}

impl std::fmt::Display for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "record {} of {}",
            self.record,
            self.file
                .as_deref()
                .or(self.topic.as_deref())
                .unwrap_or_default()
        )?;
        if let (Some(partition), Some(offset)) = (self.partition, self.offset) {
            write!(f, " partition {partition} offset {offset}")?;
        }
        if let Some(field) = &self.field {
            write!(f, ", field `{field}`")?;
        }
        write!(f, ": {}", self.reason)
    }
}
