//! Holds the messages that inference looks at.

use crate::settings::Settings;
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
    pub(super) fn text(&self, charset: Charset) -> Vec<u8> {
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
