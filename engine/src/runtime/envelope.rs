//! What comes beside a message's value: its topic or file, partition, offset, time, key and headers.
//!
//! The envelopes of a parcel share a few buffers, so that nothing is allocated for each message.

use std::sync::Arc;

use super::position::Partition;

/// Stands for a partition, an offset or a timestamp that a message does not have.
pub const ABSENT: i32 = -1;

/// What a message was read from.
#[derive(Debug, Clone, PartialEq)]
pub enum Channel {
    /// A Kafka or MQTT topic.
    Topic(Arc<str>),
    /// A file, by its path.
    File(Arc<str>),
}

impl Channel {
    pub fn name(&self) -> &Arc<str> {
        match self {
            Self::Topic(name) | Self::File(name) => name,
        }
    }
}

/// A range of `Envelopes::bytes`. With no length it is null, which is not the same as empty.
#[derive(Debug, Clone, Copy)]
struct ByteRange {
    start: u32,
    len: Option<u32>,
}

#[derive(Debug, Clone, Copy)]
struct HeaderRanges {
    name: ByteRange,
    value: ByteRange,
}

#[derive(Debug, Clone, Copy)]
struct StoredEnvelope {
    /// An index into `Envelopes::channels`.
    channel: u32,
    partition: i32,
    offset: i64,
    timestamp: i64,
    key: ByteRange,
    /// An index into `Envelopes::headers`. The headers end where those of the next message start.
    first_header: u32,
    is_tombstone: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Envelopes {
    stored: Vec<StoredEnvelope>,
    channels: Vec<Channel>,
    headers: Vec<HeaderRanges>,
    bytes: Vec<u8>,
}

/// The envelope of one message.
#[derive(Debug, Clone, Copy)]
pub struct Envelope<'a> {
    all: &'a Envelopes,
    index: usize,
}

impl Envelopes {
    /// The memory of the keys and headers. Even an empty header takes some.
    #[inline]
    pub fn byte_len(&self) -> usize {
        self.bytes.len() + size_of_val(self.headers.as_slice())
    }

    pub fn memory_bytes(&self) -> usize {
        self.byte_len() + size_of_val(self.stored.as_slice())
    }

    pub fn clear(&mut self) {
        self.stored.clear();
        self.channels.clear();
        self.headers.clear();
        self.bytes.clear();
    }

    /// Names what the messages that follow were read from.
    pub fn set_channel(&mut self, channel: Channel) {
        if self.channels.last() != Some(&channel) {
            self.channels.push(channel);
        }
    }

    /// Adds the envelope of a Kafka message. `timestamp` is in Unix milliseconds. Any number may be [`ABSENT`].
    #[inline]
    pub fn push(&mut self, partition: i32, offset: i64, timestamp: i64, key: Option<&[u8]>) {
        let channel = self.channels.len() as u32 - 1;
        let first_header = self.headers.len() as u32;
        let key = self.store(key);
        self.stored.push(StoredEnvelope {
            channel,
            partition,
            offset,
            timestamp,
            key,
            first_header,
            is_tombstone: false,
        });
    }

    /// Adds the envelope of a message that has no partition, offset or key.
    pub fn push_plain(&mut self, timestamp: Option<i64>) {
        let timestamp = timestamp.unwrap_or(ABSENT.into());
        self.push(ABSENT, ABSENT.into(), timestamp, None);
    }

    /// Adds a copy of another parcel's envelope.
    pub fn push_copy(&mut self, envelope: Envelope) {
        let stored = envelope.stored();
        self.set_channel(envelope.channel().clone());
        self.push(
            stored.partition,
            stored.offset,
            stored.timestamp,
            envelope.key(),
        );
        if stored.is_tombstone {
            self.mark_tombstone();
        }
        for (name, value) in envelope.headers() {
            self.push_header(name, value);
        }
    }

    /// Says that the last message has no value, which is not the same as an empty one.
    pub fn mark_tombstone(&mut self) {
        if let Some(last) = self.stored.last_mut() {
            last.is_tombstone = true;
        }
    }

    /// Adds a header to the last message.
    pub fn push_header(&mut self, name: &[u8], value: Option<&[u8]>) {
        let name = self.store(Some(name));
        let value = self.store(value);
        self.headers.push(HeaderRanges { name, value });
    }

    #[inline]
    fn store(&mut self, bytes: Option<&[u8]>) -> ByteRange {
        let start = self.bytes.len() as u32;
        let Some(bytes) = bytes else {
            return ByteRange { start, len: None };
        };
        self.bytes.extend_from_slice(bytes);
        ByteRange {
            start,
            len: Some(bytes.len() as u32),
        }
    }

    fn bytes_in(&self, range: ByteRange) -> Option<&[u8]> {
        let len = range.len?;
        Some(&self.bytes[range.start as usize..][..len as usize])
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Envelope<'_>> {
        (0..self.stored.len()).map(|index| self.get(index))
    }

    pub fn get(&self, index: usize) -> Envelope<'_> {
        Envelope { all: self, index }
    }
}

impl<'a> Envelope<'a> {
    fn stored(self) -> &'a StoredEnvelope {
        &self.all.stored[self.index]
    }

    pub fn channel(self) -> &'a Channel {
        &self.all.channels[self.stored().channel as usize]
    }

    /// The name of the topic, or the path of the file.
    pub fn topic(self) -> &'a str {
        self.channel().name()
    }

    /// Only a Kafka message has a partition and an offset.
    pub fn partition(self) -> Option<i32> {
        Some(self.stored().partition).filter(|&partition| partition >= 0)
    }

    pub fn offset(self) -> Option<i64> {
        Some(self.stored().offset).filter(|&offset| offset >= 0)
    }

    /// The partition, with its topic, and the offset.
    pub fn place(self) -> Option<(Partition, i64)> {
        let topic = Arc::clone(self.channel().name());
        Some((Partition::new(topic, self.partition()?), self.offset()?))
    }

    /// Whether the message at `index` of the same parcel is of the same partition.
    #[inline]
    pub fn shares_partition_with(self, index: usize) -> bool {
        let own = self.stored();
        let other = &self.all.stored[index];
        own.channel == other.channel && own.partition == other.partition
    }

    /// In Unix milliseconds.
    #[inline]
    pub fn timestamp(self) -> Option<i64> {
        Some(self.stored().timestamp).filter(|&millis| millis >= 0)
    }

    pub fn key(self) -> Option<&'a [u8]> {
        self.all.bytes_in(self.stored().key)
    }

    pub fn is_tombstone(self) -> bool {
        self.stored().is_tombstone
    }

    /// The last value under that name.
    pub fn header(self, name: &str) -> Option<&'a [u8]> {
        let named = self.headers().filter(|(own, _)| *own == name.as_bytes());
        let (_, value) = named.last()?;
        value
    }

    /// Each header's name and value.
    pub fn headers(self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> {
        let start = self.stored().first_header as usize;
        let end = match self.all.stored.get(self.index + 1) {
            Some(next) => next.first_header as usize,
            None => self.all.headers.len(),
        };
        self.all.headers[start..end].iter().map(move |header| {
            let name = self.all.bytes_in(header.name).unwrap_or_default();
            (name, self.all.bytes_in(header.value))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_message_keeps_its_own_key_and_headers() {
        let mut envelopes = Envelopes::default();
        envelopes.set_channel(Channel::Topic("t".into()));
        envelopes.push(2, 7, 1000, Some(b""));
        envelopes.push_header(b"a", Some(b"first"));
        envelopes.push_header(b"a", Some(b"last"));
        envelopes.push_plain(None);

        let kafka = envelopes.get(0);
        assert_eq!(kafka.place(), Some((Partition::new("t", 2), 7)));
        assert_eq!(kafka.key(), Some(&b""[..]));
        assert_eq!(kafka.header("a"), Some(&b"last"[..]));

        let plain = envelopes.get(1);
        assert_eq!(plain.place(), None);
        assert_eq!(plain.key(), None);
        assert_eq!(plain.timestamp(), None);
        assert_eq!(plain.headers().count(), 0);
    }
}
