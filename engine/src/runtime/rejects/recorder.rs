//! Makes the stored form of a batch's rejects.
//!
//! One message can hold thousands of bad records, so its key and headers, and its header row, are not repeated without
//! end. Past a budget, one reject holds them under an id, and those that follow have only the id.

use std::collections::HashMap;
use std::sync::Arc;

use geosluice_parse::{Extent, Reject};

use super::record::{Header, RejectRecord, VERSION, text_or_base64};
use crate::runtime::envelope::{Channel, Envelope};
use crate::runtime::parcel::Manifest;

/// Anything this short is always repeated, as a reject's own fields take as much.
const SHORT_BYTES: usize = 128;
const REPEATED_BYTES_MAX: usize = 16 << 10;

pub struct Recorder<'a> {
    manifest: &'a Manifest,
    /// The message of the last reject.
    message: Option<usize>,
    /// The size of that message's key and headers.
    envelope_bytes: usize,
    envelope_repeats: Repeats,
    header_row: Arc<[u8]>,
    header_row_repeats: Repeats,
}

/// How one text has been repeated so far.
#[derive(Default)]
struct Repeats {
    /// The total of all copies.
    bytes: usize,
    /// Set once the copies have exceeded the budget.
    id: Option<String>,
}

impl Repeats {
    /// Counts one more use, and returns whether that reject is to hold the text.
    fn add(&mut self, bytes: usize) -> bool {
        if self.id.is_some() {
            return false;
        }
        self.bytes += bytes;
        if bytes > SHORT_BYTES && self.bytes > REPEATED_BYTES_MAX {
            self.id = Some(format!("{:016x}", fastrand::u64(..)));
        }
        true
    }
}

fn bytes_beside_value(envelope: Envelope) -> usize {
    /// What a header takes in JSON beside its name and value.
    const HEADER_SYNTAX: usize = 22;
    let header_bytes = |(name, value): (&[u8], Option<&[u8]>)| {
        name.len() + value.map_or(0, <[u8]>::len) + HEADER_SYNTAX
    };
    envelope.key().map_or(0, <[u8]>::len) + envelope.headers().map(header_bytes).sum::<usize>()
}

impl<'a> Recorder<'a> {
    pub fn new(manifest: &'a Manifest) -> Self {
        Self {
            manifest,
            message: None,
            envelope_bytes: 0,
            envelope_repeats: Repeats::default(),
            header_row: Arc::default(),
            header_row_repeats: Repeats::default(),
        }
    }

    pub fn record(&mut self, reject: Reject) -> RejectRecord {
        let envelope = self.manifest.envelopes.get(reject.message);
        let is_new_message = self.message != Some(reject.message);
        if is_new_message {
            self.message = Some(reject.message);
            self.envelope_bytes = bytes_beside_value(envelope);
            self.envelope_repeats = Repeats::default();
        }
        if is_new_message || self.header_row != reject.header {
            self.header_row_repeats = Repeats::default();
        }
        self.header_row = reject.header;

        let mut record = RejectRecord {
            version: VERSION,
            partition: envelope.partition(),
            offset: envelope.offset(),
            record: self.manifest.record_number(reject.message, reject.record),
            field: reject.fault.field,
            cause: reject.fault.cause.name().to_owned(),
            reason: reject.fault.reason,
            tombstone: envelope.is_tombstone(),
            extent: match reject.extent {
                Extent::Record => None,
                Extent::Message => Some("message".into()),
                Extent::Truncated => Some("truncated".into()),
            },
            unwrapped: reject.is_unwrapped,
            trailer: String::from_utf8_lossy(&reject.trailer).into_owned(),
            timestamp: envelope.timestamp(),
            ..RejectRecord::default()
        };
        match envelope.channel() {
            Channel::Topic(name) => record.topic = Some(name.to_string()),
            Channel::File(path) => record.file = Some(path.to_string()),
        }
        let (text, base64) = text_or_base64(Some(&reject.raw));
        record.raw = text;
        record.raw_base64 = base64;
        if !self.header_row.is_empty() && self.header_row_repeats.add(self.header_row.len()) {
            let (text, base64) = text_or_base64(Some(&self.header_row));
            record.header_row = text;
            record.header_row_base64 = base64;
        }
        if self.envelope_repeats.add(self.envelope_bytes) {
            let (text, base64) = text_or_base64(envelope.key());
            record.key = text;
            record.key_base64 = base64;
            record.headers = envelope
                .headers()
                .map(|(name, value)| Header::new(name, value))
                .collect();
        }
        record.header_row_id.clone_from(&self.header_row_repeats.id);
        record.envelope_id.clone_from(&self.envelope_repeats.id);
        record
    }
}

/// Gives rejects that have only an id the text that another holds under it.
#[derive(Default)]
pub struct SharedTexts {
    holders: HashMap<String, RejectRecord>,
}

impl SharedTexts {
    /// Remembers the reject, if it holds a text under an id.
    pub fn learn(&mut self, record: &RejectRecord) {
        if let Some(id) = &record.envelope_id
            && record.has_envelope()
        {
            self.holders.insert(id.clone(), record.clone());
        }
        if let Some(id) = &record.header_row_id
            && record.has_header_row()
        {
            self.holders.insert(id.clone(), record.clone());
        }
    }

    /// `None` if the reject that holds one of its texts has not been seen.
    pub fn complete(&self, record: &RejectRecord) -> Option<RejectRecord> {
        let mut whole = record.clone();
        if let Some(id) = whole.envelope_id.take() {
            let holder = self.holders.get(&id)?;
            whole.key.clone_from(&holder.key);
            whole.key_base64.clone_from(&holder.key_base64);
            whole.headers.clone_from(&holder.headers);
        }
        if let Some(id) = whole.header_row_id.take() {
            let holder = self.holders.get(&id)?;
            whole.header_row.clone_from(&holder.header_row);
            whole
                .header_row_base64
                .clone_from(&holder.header_row_base64);
        }
        Some(whole)
    }
}
