//! The messages of the state topic, version 1. Each key starts with the name of the source's topic.
//!
//! | Key | Value |
//! |---|---|
//! | `TOPIC/claim` | The format's version |
//! | `TOPIC/CLAIM/head` | A line of JSON that says which chunks the log has, and then the runtime's head |
//! | `TOPIC/CLAIM/NUMBER` | A *chunk* of an entry: 1 if more of it follows or else 0, the claim of the chunk before it in 8 bytes, and the bytes |
//!
//! A new owner goes on with its predecessor's numbers, so the chunks of a log form a chain back from its last.

use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

/// The offset of a claim.
pub type Claim = i64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Claim,
    Head(Claim),
    Chunk(Claim, u64),
}

impl Key {
    pub fn to_text(self, topic: &str) -> String {
        match self {
            Self::Claim => format!("{topic}/claim"),
            Self::Head(claim) => format!("{topic}/{claim}/head"),
            Self::Chunk(claim, number) => format!("{topic}/{claim}/{number}"),
        }
    }

    /// Also returns the source's topic. `None` for any other key.
    pub fn parse(bytes: &[u8]) -> Option<(&str, Self)> {
        let (topic, rest) = str::from_utf8(bytes).ok()?.split_once('/')?;
        let key = match rest.split_once('/') {
            None if rest == "claim" => Self::Claim,
            None => return None,
            Some((claim, "head")) => Self::Head(claim.parse().ok()?),
            Some((claim, number)) => Self::Chunk(claim.parse().ok()?, number.parse().ok()?),
        };
        Some((topic, key))
    }
}

/// Which chunks a log has.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Extent {
    pub version: u32,
    /// The number of the first, and that after the last.
    pub first: u64,
    pub end: u64,
    pub last_claim: Claim,
    /// No chunk lies before this offset, and no later claim did when the head was written.
    pub offset: i64,
}

pub fn head_value(extent: Extent, head: &[u8]) -> Vec<u8> {
    let mut value = serde_json::to_vec(&extent).expect("it is plain data");
    value.push(b'\n');
    value.extend_from_slice(head);
    value
}

pub fn read_head(value: &[u8]) -> Option<(Extent, &[u8])> {
    let line_end = memchr::memchr(b'\n', value)?;
    let extent = serde_json::from_slice(&value[..line_end]).ok()?;
    Some((extent, &value[line_end + 1..]))
}

pub struct Chunk<'a> {
    pub is_continued: bool,
    pub previous_claim: Claim,
    pub bytes: &'a [u8],
}

impl<'a> Chunk<'a> {
    pub fn to_value(&self) -> Vec<u8> {
        let flag = [u8::from(self.is_continued)];
        [&flag[..], &self.previous_claim.to_le_bytes(), self.bytes].concat()
    }

    pub fn read(value: &'a [u8]) -> Option<Self> {
        let (&flag, rest) = value.split_first()?;
        let (claim, bytes) = rest.split_first_chunk()?;
        Some(Self {
            is_continued: flag != 0,
            previous_claim: Claim::from_le_bytes(*claim),
            bytes,
        })
    }
}
