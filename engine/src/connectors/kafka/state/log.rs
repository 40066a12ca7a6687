//! One state log as its owner knows it, and how that is found among a partition's messages. It has no I/O.

use std::collections::{HashMap, VecDeque};

use super::message::{Chunk, Claim, Extent, Key, VERSION, head_value, read_head};
use crate::error::{Error, Result};
use crate::runtime::state::StoredLog;

/// Well within the 1 MB that a topic takes by default.
pub const CHUNK_BYTES: usize = 512 << 10;

struct ChunkPlace {
    claim: Claim,
    /// It lies at this offset, or after it.
    offset: i64,
    is_continued: bool,
}

pub struct OwnedLog {
    pub claim: Claim,
    /// The number of the first chunk.
    first: u64,
    chunks: VecDeque<ChunkPlace>,
    /// Messages to delete once a sync has succeeded.
    pub garbage: Vec<Key>,
}

/// The newest message of each key of one log, with its offset.
#[derive(Default)]
pub struct Found(HashMap<Key, (i64, Vec<u8>)>);

impl Found {
    /// `value` is `None` for a tombstone.
    pub fn add(&mut self, key: Key, offset: i64, value: Option<&[u8]>) {
        match value {
            Some(value) if key != Key::Claim => self.0.insert(key, (offset, value.to_vec())),
            _ => self.0.remove(&key),
        };
    }

    /// The head of the latest claim that has one.
    pub fn head(&self) -> Result<Option<(Extent, &[u8])>> {
        let claims = self.0.keys().filter_map(|key| match key {
            Key::Head(claim) => Some(*claim),
            _ => None,
        });
        let Some(claim) = claims.max() else {
            return Ok(None);
        };
        match read_head(&self.0[&Key::Head(claim)].1) {
            Some(head) if head.0.version <= VERSION => Ok(Some(head)),
            _ => Err(Error::Config(
                "a later release of geosluice, or another program, wrote it".into(),
            )),
        }
    }
}

impl OwnedLog {
    pub fn new(claim: Claim) -> Self {
        Self {
            claim,
            first: 0,
            chunks: VecDeque::new(),
            garbage: Vec::new(),
        }
    }

    /// Takes over the log that `found` holds. One that lacks a chunk has no entries, so it can still be cleared.
    pub fn adopt(&mut self, mut found: Found) -> Result<Option<StoredLog>> {
        let mut log = None;
        if let Some((extent, head)) = found.head()? {
            let head = head.to_vec();
            let entries = self.adopt_chunks(extent, &mut found).unwrap_or_else(|| {
                self.drop_chunks(self.chunks.len());
                Vec::new()
            });
            log = Some(StoredLog { head, entries });
        }
        self.garbage.extend(found.0.keys());
        Ok(log)
    }

    /// Takes the chunks out of `found`, from the last to the first, and joins them into entries.
    fn adopt_chunks(&mut self, extent: Extent, found: &mut Found) -> Option<Vec<Vec<u8>>> {
        let mut entries = VecDeque::new();
        let mut parts = Vec::new();
        let mut claim = extent.last_claim;
        self.first = extent.end;
        while self.first > extent.first {
            let (offset, value) = found.0.remove(&Key::Chunk(claim, self.first - 1))?;
            let chunk = Chunk::read(&value)?;
            if !chunk.is_continued && !parts.is_empty() {
                entries.push_front(join_reversed(&mut parts));
            }
            parts.push(chunk.bytes.to_vec());
            self.first -= 1;
            self.chunks.push_front(ChunkPlace {
                claim,
                offset,
                is_continued: chunk.is_continued,
            });
            claim = chunk.previous_claim;
        }
        if !parts.is_empty() {
            entries.push_front(join_reversed(&mut parts));
        }
        Some(entries.into())
    }

    fn end(&self) -> u64 {
        self.first + self.chunks.len() as u64
    }

    fn last_claim(&self) -> Claim {
        self.chunks.back().map_or(self.claim, |chunk| chunk.claim)
    }

    /// The message for a chunk that will lie at `offset` or after it.
    pub fn add_chunk(&mut self, bytes: &[u8], is_continued: bool, offset: i64) -> (Key, Vec<u8>) {
        let key = Key::Chunk(self.claim, self.end());
        let chunk = Chunk {
            is_continued,
            previous_claim: self.last_claim(),
            bytes,
        };
        self.chunks.push_back(ChunkPlace {
            claim: self.claim,
            offset,
            is_continued,
        });
        (key, chunk.to_value())
    }

    pub fn drop_entries(&mut self, count: usize) {
        let mut entry_ends = (1..)
            .zip(&self.chunks)
            .filter(|(_, chunk)| !chunk.is_continued);
        if let Some((chunk_count, _)) = count.checked_sub(1).and_then(|last| entry_ends.nth(last)) {
            self.drop_chunks(chunk_count);
        }
    }

    fn drop_chunks(&mut self, count: usize) {
        for chunk in self.chunks.drain(..count) {
            self.garbage.push(Key::Chunk(chunk.claim, self.first));
            self.first += 1;
        }
    }

    /// The message for a head. No later claim lies before the offset `checked`.
    pub fn head_message(&self, head: &[u8], checked: i64) -> (Key, Vec<u8>) {
        let extent = Extent {
            version: VERSION,
            first: self.first,
            end: self.end(),
            last_claim: self.last_claim(),
            offset: self.chunks.front().map_or(checked, |chunk| chunk.offset),
        };
        (Key::Head(self.claim), head_value(extent, head))
    }
}

fn join_reversed(parts: &mut Vec<Vec<u8>>) -> Vec<u8> {
    parts.reverse();
    std::mem::take(parts).concat()
}
