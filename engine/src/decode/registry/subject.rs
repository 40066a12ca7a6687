//! Finds the schema id in a message, and the subject under which to look it up.
//!
//! A subject may be qualified by a context: `:.eu:orders-value` is `orders-value` in the context `.eu`.

use geosluice_parse::FormatType;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Framing;
use crate::decode::Decoding;
use crate::runtime::envelope::Envelope;

/// How the values or the keys of a feed's messages name their schemas.
pub struct Subjects {
    /// The header in which an id may stand.
    header: &'static str,
    /// What follows the topic in the subjects of Confluent's serializers.
    suffix: &'static str,
    /// The subject that the feed file names.
    stated: Option<String>,
    /// The context of `format.subject`. A key has the same producer as its value, and so the same context.
    context: String,
    first_topic: Option<String>,
}

impl Subjects {
    pub fn of_values(decoding: &Decoding) -> Self {
        let stated = decoding.format().subject.clone();
        let source = &decoding.context.source;
        let kafka_topics = if source.is_kafka {
            &source.topics[..]
        } else {
            &[]
        };
        Self {
            header: "__value_schema_id",
            suffix: "value",
            context: context(stated.as_deref().unwrap_or_default()).to_owned(),
            stated,
            first_topic: kafka_topics.first().cloned(),
        }
    }

    pub fn of_keys(decoding: &Decoding) -> Self {
        Self {
            header: "__key_schema_id",
            suffix: "key",
            stated: decoding
                .key_format
                .as_ref()
                .and_then(|key| key.subject.clone()),
            ..Self::of_values(decoding)
        }
    }

    /// The framing in a message's header, or else at the start of its bytes.
    #[inline]
    pub fn framing(&self, bytes: &[u8], envelope: Envelope, kind: FormatType) -> Option<Framing> {
        match self.header(envelope) {
            Some(value) => Framing::read(value, kind).map(|framing| Framing { len: 0, ..framing }),
            None => Framing::read(bytes, kind),
        }
    }

    /// The header in which the message has its framing, if it does.
    #[inline]
    pub fn header<'a>(&self, envelope: Envelope<'a>) -> Option<&'a [u8]> {
        envelope.header(self.header)
    }

    /// The Kafka topic that a message is from.
    pub fn topic<'a>(&'a self, envelope: Envelope<'a>) -> Option<&'a str> {
        match envelope.partition() {
            Some(_) => Some(envelope.topic()),
            None => self.first_topic(),
        }
    }

    /// A file that is read with a Kafka feed's settings stands for a message of this topic.
    pub fn first_topic(&self) -> Option<&str> {
        self.first_topic.as_deref()
    }

    /// The subject that the feed states, or else the one that Confluent's serializers use for the topic.
    pub fn of(&self, topic: Option<&str>) -> Option<String> {
        if self.stated.is_some() {
            return self.stated.clone();
        }
        Some(format!("{}{}-{}", self.context, topic?, self.suffix))
    }
}

/// The `:.eu:` that a subject starts with, or nothing.
pub(super) fn context(subject: &str) -> &str {
    let name_len = subject.strip_prefix(":.").and_then(|rest| rest.find(':'));
    name_len.map_or("", |len| &subject[..len + ":.:".len()])
}

/// The subject in the context of `parent`, unless it names its own.
pub(super) fn qualified(subject: &str, parent: &str) -> String {
    if context(subject).is_empty() {
        format!("{}{subject}", context(parent))
    } else {
        subject.to_owned()
    }
}

/// Percent-encodes a subject for a URL's path or query.
pub(super) fn escaped(subject: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    // In a path, these two would mean the current and the parent folder.
    if subject == "." || subject == ".." {
        return subject.replace('.', "%2E");
    }
    utf8_percent_encode(subject, ESCAPED).to_string()
}
