//! One state log as its owner knows it, and how that is found among a partition's messages. It has no I/O.

use std::collections::{HashMap, VecDeque};

use super::message::{Chunk, Claim, Extent, Key, VERSION, head_value, read_head};
use crate::error::{Error, Result};
use crate::runtime::state::{DAMAGED, StoredLog};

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
                "a later release, or another program, wrote it".into(),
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

    /// Takes over the log that `found` holds.
    pub fn adopt(&mut self, mut found: Found) -> Result<Option<StoredLog>> {
        let Some((extent, head)) = found.head()? else {
            self.garbage.extend(found.0.keys());
            return Ok(None);
        };
        let head = head.to_vec();
        let mut entries = VecDeque::<Vec<u8>>::new();
        let mut parts = Vec::new();
        let mut claim = extent.last_claim;
        let damaged = || Error::Failed(DAMAGED.into());
        for number in (extent.first..extent.end).rev() {
            let (offset, value) = found
                .0
                .remove(&Key::Chunk(claim, number))
                .ok_or_else(damaged)?;
            let chunk = Chunk::read(&value).ok_or_else(damaged)?;
            if !chunk.is_continued && !parts.is_empty() {
                entries.push_front(join_reversed(&mut parts));
            }
            parts.push(chunk.bytes.to_vec());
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
        self.first = extent.first;
        self.garbage.extend(found.0.keys());
        Ok(Some(StoredLog {
            head,
            entries: entries.into(),
        }))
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

    pub fn drop_entries(&mut self, mut count: usize) {
        while count > 0 {
            let chunk = self.chunks.pop_front().expect("the log has these entries");
            self.garbage.push(Key::Chunk(chunk.claim, self.first));
            self.first += 1;
            count -= usize::from(!chunk.is_continued);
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
