//! The stored form of a state log, version 1.
//!
//! The head is JSON. An entry is one line of JSON, and then any bytes that belong to it, compressed with zstd.
//! The pieces of a snapshot come right before the entry that describes it, and a table before what names it.
//! A snapshot has every input before it in the log, and none after it.

use serde::{Deserialize, Serialize};

use super::history::{InEffect, Placed};
use crate::error::{Doing, Error, Result};
use crate::runtime::position::Mark;

const VERSION: u32 = 1;
const COMPRESSION_LEVEL: i32 = 1;

pub const DAMAGED: &str = "the saved track state is corrupt; run `geosluice seek` to reset it";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Head {
    version: u32,
    /// What the offsets count: a topic by its id, a file, or one run's MQTT messages.
    pub sequence: String,
    /// No sink has committed past this offset, and no further input will take effect before it.
    pub horizon: i64,
    /// Where the source's positions do not outlast the run: every sink has committed up to here.
    pub committed: Option<Mark>,
}

impl Head {
    pub fn new(sequence: String, horizon: i64) -> Self {
        Self {
            version: VERSION,
            sequence,
            horizon,
            committed: None,
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("it is plain data")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let json: serde_json::Value = serde_json::from_slice(bytes).or_fail(DAMAGED)?;
        if json["version"].as_u64() > Some(VERSION.into()) {
            return Err(Error::Config(
                "the track state was saved by a later release of geosluice".into(),
            ));
        }
        Self::deserialize(json).or_fail(DAMAGED)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Inputs {
        inputs: Vec<Placed<String>>,
    },
    /// Its bytes are a table that a step consults.
    Table {
        digest: String,
    },
    /// Its bytes are a part of the snapshot of the step with this key.
    Piece {
        step: String,
    },
    Snapshot(Snapshot),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// It is greater than that of any snapshot before it in the log.
    pub number: u64,
    /// The snapshot whose changes it holds. With none, it is a full one.
    pub parent: Option<u64>,
    /// How many entries before this one belong to it.
    pub entries: usize,
    pub mark: Mark,
    /// The reading starts anew here, so the marks and the inputs before it in the log mean nothing any more.
    pub is_start: bool,
    pub in_effect: InEffect<String>,
}

impl Entry {
    pub fn to_bytes(&self, payload: &[u8]) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(self).expect("it is plain data");
        bytes.push(b'\n');
        if !payload.is_empty() {
            let packed = zstd::bulk::compress(payload, COMPRESSION_LEVEL);
            bytes.extend(packed.expect("any bytes can be compressed"));
        }
        bytes
    }

    /// Also returns the entry's compressed bytes, for [`unpack`].
    pub fn from_bytes(bytes: &[u8]) -> Result<(Self, &[u8])> {
        let line_end = memchr::memchr(b'\n', bytes).ok_or_else(damaged)?;
        let entry = serde_json::from_slice(&bytes[..line_end]).or_fail(DAMAGED)?;
        Ok((entry, &bytes[line_end + 1..]))
    }
}

/// What the offsets of the log with this head count.
pub fn sequence_of(head: &[u8]) -> Option<String> {
    Some(Head::from_bytes(head).ok()?.sequence)
}

pub fn unpack(packed: &[u8]) -> Result<Vec<u8>> {
    zstd::decode_all(packed).or_fail(DAMAGED)
}

pub fn damaged() -> Error {
    Error::Failed(DAMAGED.into())
}
