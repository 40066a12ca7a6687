//! A reject as it is stored: one JSON object.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::runtime::envelope::{ABSENT, Channel, Envelopes};
use crate::runtime::parcel::ReplayedReject;
use crate::runtime::passes::Pass;
use crate::runtime::position::{Partition, SinkId};
use crate::runtime::sink::{SinkIndex, SinkLabel};

pub const VERSION: u32 = 2;

/// Bytes stand as text where they are UTF-8, and under a `_base64` name where not.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RejectRecord {
    pub version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The number of the record within its message or file, from 1.
    pub record: u64,
    pub field: Option<String>,
    pub cause: String,
    pub reason: String,
    /// The name of the one sink that lacks the record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sink: Option<String>,
    /// Finds that sink after it has been renamed, or moved from `[sink]`. With neither, all sinks lack the record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sink_id: Option<SinkId>,
    /// The sinks that had committed this offset already, when it was read again for others. A replay skips them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_for: Vec<SinkId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_base64: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tombstone: bool,
    /// `message` or `truncated`, where the bytes are not exactly one record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extent: Option<String>,
    /// The bytes are from within the message's prefix and compression.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unwrapped: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header_row: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header_row_base64: Option<String>,
    /// The text that must follow the record for it to be decoded again, such as closing brackets.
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

/// The bytes as text if they are UTF-8, and otherwise as Base64. At most one of the two is set.
pub(super) fn text_or_base64(bytes: Option<&[u8]>) -> (Option<String>, Option<String>) {
    let Some(bytes) = bytes else {
        return (None, None);
    };
    match str::from_utf8(bytes) {
        Ok(text) => (Some(text.to_owned()), None),
        Err(_) => (None, Some(BASE64_STANDARD.encode(bytes))),
    }
}

/// The reverse of [`text_or_base64`].
fn bytes_of(
    text: &Option<String>,
    base64: &Option<String>,
) -> Result<Option<Vec<u8>>, base64::DecodeError> {
    match base64 {
        Some(encoded) => BASE64_STANDARD.decode(encoded).map(Some),
        None => Ok(text.clone().map(String::into_bytes)),
    }
}

/// The longest start of `text` that has at most `bytes`.
fn start_of(text: &str, bytes: usize) -> String {
    let end = (0..=bytes).rfind(|&end| text.is_char_boundary(end));
    text[..end.unwrap_or(0)].to_owned()
}

/// A stored reject's bytes.
pub struct RejectContents {
    pub raw: Vec<u8>,
    pub header: Vec<u8>,
    pub envelopes: Envelopes,
}

impl RejectRecord {
    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a reject is JSON")
    }

    /// A digest of the record's place and bytes. It is the same each time that the record is rejected, for any reason.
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
        let json = serde_json::to_vec(&place).expect("these are JSON");
        let digest = openssl::sha::sha256(&json);
        crate::support::text::hex(&digest[..16])
    }

    /// Its entry in the replay journal, which tells the rejects of one record in different passes apart.
    pub fn journal_entry(&self) -> String {
        let pass = self.pass.map_or(String::new(), String::from);
        format!("{}/{pass}", self.identity())
    }

    /// A copy without the record's own bytes, marked as truncated.
    pub fn without_bytes(&self) -> Self {
        Self {
            raw: Some(String::new()),
            raw_base64: None,
            extent: Some("truncated".into()),
            ..self.clone()
        }
    }

    /// A short copy, marked as truncated: where the record was, why it was rejected, and its first `bytes`.
    pub fn cut_to(&self, bytes: usize) -> Self {
        let base64_bytes = bytes / 4 * 4;
        Self {
            version: self.version,
            topic: self.topic.clone(),
            partition: self.partition,
            offset: self.offset,
            file: self.file.clone(),
            record: self.record,
            field: self.field.as_ref().map(|field| start_of(field, 100)),
            cause: self.cause.clone(),
            reason: start_of(&self.reason, 400),
            sink: self.sink.clone(),
            sink_id: self.sink_id.clone(),
            not_for: self.not_for.clone(),
            raw: self.raw.as_ref().map(|raw| start_of(raw, bytes)),
            raw_base64: self
                .raw_base64
                .as_ref()
                .map(|raw| start_of(raw, base64_bytes)),
            extent: Some("truncated".into()),
            timestamp: self.timestamp,
            pass: self.pass,
            source_id: self.source_id.clone(),
            ..Self::default()
        }
    }

    pub fn set_sink(&mut self, sink: &SinkLabel) {
        if sink.is_named {
            self.sink = Some(sink.name.clone());
        }
        self.sink_id = Some(sink.id.clone());
    }

    pub fn as_replayed(&self) -> ReplayedReject {
        ReplayedReject {
            identity: self.identity(),
            journal_entry: self.journal_entry(),
            is_from_topic: self.topic.is_some(),
            pass: self.pass,
            source_id: self.source_id.clone(),
        }
    }

    /// Which of a feed's sinks it names: the one that writes to the same place, or else the one of the same name.
    fn find_sink(&self, sinks: &[SinkLabel]) -> Option<SinkIndex> {
        let has_id = |sink: &SinkLabel| self.sink_id.as_ref() == Some(&sink.id);
        let has_name = |sink: &SinkLabel| self.sink.as_ref() == Some(&sink.name);
        let by_id = sinks.iter().position(has_id);
        by_id.or_else(|| sinks.iter().position(has_name))
    }

    /// The sinks that did not get the record. `None` if it names a sink that the feed does not have.
    pub fn recipients(&self, sinks: &[SinkLabel]) -> Option<Vec<SinkIndex>> {
        let mut recipients = match (self.find_sink(sinks), &self.sink) {
            (Some(sink), _) => vec![sink],
            (None, None) => Vec::from_iter(0..sinks.len()),
            (None, Some(_)) => return None,
        };
        recipients.retain(|&sink| !self.not_for.contains(&sinks[sink].id));
        Some(recipients)
    }

    /// Whether one sink rejected it, and not the decoder or a shared step.
    pub fn is_refusal(&self) -> bool {
        self.sink_id.is_some() || self.sink.is_some()
    }

    /// Says in which pass, and under which position, it was read.
    pub fn set_pass(&mut self, pass: Pass, partition: &Partition, topic_id: &str) {
        self.pass = Some(pass);
        if self.file.is_some() {
            self.source_id = Some(partition.topic.to_string());
        } else if !topic_id.is_empty() {
            self.source_id = Some(topic_id.to_owned());
        }
    }

    pub fn contents(&self) -> Result<RejectContents, base64::DecodeError> {
        let mut envelopes = Envelopes::default();
        let name = self.source().into();
        envelopes.set_channel(match self.file {
            Some(_) => Channel::File(name),
            None => Channel::Topic(name),
        });
        let key = bytes_of(&self.key, &self.key_base64)?;
        envelopes.push(
            self.partition.unwrap_or(ABSENT),
            self.offset.unwrap_or(ABSENT.into()),
            self.timestamp.unwrap_or(ABSENT.into()),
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
        Ok(RejectContents {
            raw: bytes_of(&self.raw, &self.raw_base64)?.unwrap_or_default(),
            header,
            envelopes,
        })
    }

    /// Whether its bytes are exactly one record, and not a whole message or only a start.
    pub fn is_one_record(&self) -> bool {
        self.extent.is_none()
    }

    /// Whether too little of it was stored to decode it again.
    pub fn is_truncated(&self) -> bool {
        self.extent.as_deref() == Some("truncated")
    }

    pub fn is_of_same_message(&self, other: &Self) -> bool {
        self.file == other.file
            && self.topic == other.topic
            && self.partition == other.partition
            && self.offset == other.offset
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

impl std::fmt::Display for RejectRecord {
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
