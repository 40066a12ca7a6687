//! What comes beside a message's value: its place, time, key and headers.

use std::sync::Arc;

/// Some of `Envelopes::bytes`, or nothing.
#[derive(Debug, Clone, Copy)]
struct Part {
    start: u32,
    len: Option<u32>,
}

#[derive(Debug, Clone, Copy)]
struct Entry {
    topic: u32,
    partition: i32,
    offset: i64,
    timestamp: i64,
    key: Part,
    first_header: u32,
    is_tombstone: bool,
}

#[derive(Debug, Default)]
pub struct Envelopes {
    entries: Vec<Entry>,
    topics: Vec<Arc<str>>,
    headers: Vec<(Part, Part)>,
    bytes: Vec<u8>,
}

/// Where one message came from.
#[derive(Debug, Clone, Copy)]
pub struct Envelope<'a> {
    all: &'a Envelopes,
    index: usize,
}

impl Envelopes {
    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.topics.clear();
        self.headers.clear();
        self.bytes.clear();
    }

    /// Names the topic of the messages that follow.
    pub fn set_topic(&mut self, topic: &Arc<str>) {
        if self.topics.last() != Some(topic) {
            self.topics.push(Arc::clone(topic));
        }
    }

    /// `timestamp` is Unix milliseconds, or -1.
    #[inline]
    pub fn push(&mut self, partition: i32, offset: i64, timestamp: i64, key: Option<&[u8]>) {
        let topic = self.topics.len() as u32 - 1;
        let first_header = self.headers.len() as u32;
        let key = self.keep(key);
        self.entries.push(Entry {
            topic,
            partition,
            offset,
            timestamp,
            key,
            first_header,
            is_tombstone: false,
        });
    }

    /// Says that the last message has no value, which is not the same as an empty one.
    pub fn mark_tombstone(&mut self) {
        if let Some(entry) = self.entries.last_mut() {
            entry.is_tombstone = true;
        }
    }

    /// Adds a header to the last message.
    pub fn push_header(&mut self, name: &[u8], value: Option<&[u8]>) {
        let header = (self.keep(Some(name)), self.keep(value));
        self.headers.push(header);
    }

    #[inline]
    fn keep(&mut self, bytes: Option<&[u8]>) -> Part {
        let start = self.bytes.len() as u32;
        Part {
            start,
            len: bytes
                .inspect(|bytes| self.bytes.extend_from_slice(bytes))
                .map(|bytes| bytes.len() as u32),
        }
    }

    fn part(&self, part: Part) -> Option<&[u8]> {
        part.len
            .map(|len| &self.bytes[part.start as usize..][..len as usize])
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Envelope<'_>> {
        (0..self.entries.len()).map(|index| self.get(index))
    }

    pub fn get(&self, index: usize) -> Envelope<'_> {
        Envelope { all: self, index }
    }
}

impl<'a> Envelope<'a> {
    fn entry(self) -> &'a Entry {
        &self.all.entries[self.index]
    }

    pub fn topic(self) -> &'a str {
        &self.all.topics[self.entry().topic as usize]
    }

    /// A message from a file or from MQTT has no partition and no offset.
    pub fn partition(self) -> Option<i32> {
        Some(self.entry().partition).filter(|&partition| partition >= 0)
    }

    pub fn offset(self) -> Option<i64> {
        Some(self.entry().offset).filter(|&offset| offset >= 0)
    }

    pub fn timestamp(self) -> Option<i64> {
        Some(self.entry().timestamp).filter(|&millis| millis >= 0)
    }

    pub fn key(self) -> Option<&'a [u8]> {
        self.all.part(self.entry().key)
    }

    pub fn is_tombstone(self) -> bool {
        self.entry().is_tombstone
    }

    /// The last value under that name.
    pub fn header(self, name: &str) -> Option<&'a [u8]> {
        self.headers()
            .filter(|(key, _)| *key == name.as_bytes())
            .last()?
            .1
    }

    pub fn headers(self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> {
        let end = self
            .all
            .entries
            .get(self.index + 1)
            .map_or(self.all.headers.len(), |next| next.first_header as usize);
        let headers = self.all.headers[self.entry().first_header as usize..end].iter();
        headers.map(|&(name, value)| {
            (
                self.all.part(name).unwrap_or_default(),
                self.all.part(value),
            )
        })
    }
}
