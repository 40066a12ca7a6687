//! A reject as it is stored: one JSON object.

use base64::prelude::{BASE64_STANDARD, Engine};

use serde::{Deserialize, Serialize};

use crate::runtime::envelope::Envelopes;
use crate::runtime::passes::Pass;
use crate::runtime::position::Partition;

pub const VERSION: u32 = 2;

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
    /// Rejects with one id share their key and headers, and only the first holds them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub envelope_id: Option<String>,
    /// The same for the header row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header_row_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass: Option<Pass>,
    /// The topic's id, or the name of the file's position.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_id: Option<String>,
    /// The journal's entry for the replay that split this record from a rejected message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_of: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub key: String,
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_base64: Option<String>,
}

impl Header {
    pub(super) fn new(name: &[u8], value: Option<&[u8]>) -> Self {
        let (value, value_base64) = text_or_base64(value);
        Self {
            key: String::from_utf8_lossy(name).into_owned(),
            value,
            value_base64,
        }
    }
}

pub(super) fn text_or_base64(bytes: Option<&[u8]>) -> (Option<String>, Option<String>) {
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
        crate::support::text::hex(
            &openssl::sha::sha256(&serde_json::to_vec(&place).expect("these are JSON"))[..16],
        )
    }

    /// What tells the rejects of one record in different passes apart.
    pub fn entry(&self) -> String {
        let pass = self.pass.map_or(String::new(), String::from);
        format!("{}/{pass}", self.identity())
    }

    pub fn without_bytes(&self) -> Self {
        Self {
            raw: Some(String::new()),
            raw_base64: None,
            extent: Some("truncated".into()),
            ..self.clone()
        }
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
            pass: self.pass,
            source_id: self.source_id.clone(),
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
        envelopes.set_topic(&self.source().into());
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

    /// The name of its file or topic.
    pub fn source(&self) -> &str {
        self.file
            .as_deref()
            .or(self.topic.as_deref())
            .unwrap_or_default()
    }

    /// The partition and the offset by which a position counts it.
    pub fn place(&self) -> Option<(Partition, i64)> {
        if self.file.is_some() {
            let offset = i64::try_from(self.record).ok()? - 1;
            return Some((Partition::new(self.source_id.as_deref()?, 0), offset));
        }
        Some((
            Partition::new(self.topic.as_deref()?, self.partition?),
            self.offset?,
        ))
    }

    pub(super) fn has_envelope(&self) -> bool {
        self.key.is_some() || self.key_base64.is_some() || !self.headers.is_empty()
    }

    pub(super) fn has_header_row(&self) -> bool {
        self.header_row.is_some() || self.header_row_base64.is_some()
    }
}

impl std::fmt::Display for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "record {} of {}", self.record, self.source())?;
        if let (Some(partition), Some(offset)) = (self.partition, self.offset) {
            write!(f, " partition {partition} offset {offset}")?;
        }
        if let Some(field) = &self.field {
            write!(f, ", field `{field}`")?;
        }
        write!(f, ": {}", self.reason)
    }
}
