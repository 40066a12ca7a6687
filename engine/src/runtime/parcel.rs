//! What a lane's reader hands to its worker: a slab of message values, with what came beside them.
//!
//! A lane has a few parcels, and uses them again and again.

use std::sync::Arc;
use std::time::Instant;

use geosluice_parse::avro::Schema;
use geosluice_parse::{Decoded, Fault, Slab};

use super::envelope::Envelopes;
use super::passes::Pass;
use super::position::{Partition, Position, SinkIndex};
use crate::error::Result;

/// A parcel leaves its reader once it holds this much, unless its lane is short of memory.
pub const PARCEL_BYTES: usize = 256 << 10;
const PARCEL_BYTES_MIN: usize = 32 << 10;
/// A lane's parcels, their envelopes and the columns made of them take some 16 times a parcel's bytes. This gives
/// them a sixth of the lane's memory.
const LANE_BYTES_PER_PARCEL_BYTE: usize = 96;
/// Even an empty message has an envelope, so it counts as about this many bytes.
const MESSAGE_BYTES_MIN: usize = 64;
/// The message that fills a parcel goes past its limit. This spares most slabs from growing for it.
const SPARE_BYTES: usize = 32 << 10;

#[derive(Debug)]
pub struct Parcel {
    pub values: Slab,
    pub manifest: Manifest,
    /// Where each partition that was read stands after this parcel. It may move with no message, as past Kafka's
    /// transaction markers.
    pub advances: Vec<(Partition, Position)>,
    /// Partitions that had no further message after these, each with a time at which that was so, in Unix milliseconds.
    pub silences: Vec<(Partition, i64)>,
    /// Partitions that the source could not hear for a while before these messages. That time is no silence.
    pub pauses: Vec<Partition>,
    /// The schema that the messages were written with, if they are the records of an Avro container file.
    pub container_schema: Option<Arc<Schema>>,
    /// Why the file cannot be read, if its start is all that this parcel holds.
    pub file_fault: Option<Fault>,
    /// Whether the input, such as a file, ends with this parcel.
    pub is_last: bool,
    bytes_max: usize,
}

/// What is known of a parcel's messages, other than their values.
#[derive(Debug, Clone)]
pub struct Manifest {
    /// One for each message.
    pub envelopes: Envelopes,
    pub numbering: Numbering,
    /// Where each message is one record of a larger whole: the number that the first has there, from 1.
    pub first_record: Option<u64>,
    /// The one sink that the messages are for, as in a replay. Otherwise they are for all.
    pub only_for: Option<SinkIndex>,
    /// In a replay, the stored reject that the message was made of.
    pub replayed: Option<Arc<ReplayedReject>>,
    pub read_at: Instant,
}

/// What a record that fails in a replay needs to know of the stored reject that it came from.
#[derive(Debug)]
pub struct ReplayedReject {
    pub identity: String,
    pub journal_entry: String,
    pub is_from_topic: bool,
    pub pass: Option<Pass>,
    pub source_id: Option<String>,
}

/// How a record's partition and offset are found. Sinks skip records by those, and positions count them.
#[derive(Debug, Clone, Default)]
pub enum Numbering {
    /// No position counts the records.
    #[default]
    None,
    /// Each message's envelope has them.
    InEnvelopes,
    /// The messages have consecutive offsets.
    ByMessage { partition: Partition, first: i64 },
    /// The offset counts the records of a file, from 0.
    ByRecord(Partition),
}

impl Default for Manifest {
    fn default() -> Self {
        Self {
            envelopes: Envelopes::default(),
            numbering: Numbering::None,
            first_record: None,
            only_for: None,
            replayed: None,
            read_at: Instant::now(),
        }
    }
}

impl Manifest {
    /// The number by which users know a record that the decoder found as number `record` of `message`.
    pub fn record_number(&self, message: usize, record: u64) -> u64 {
        match self.first_record {
            Some(first) => first + message as u64,
            None => record,
        }
    }

    /// The partition and the offset of that record, if positions count it.
    pub fn place(&self, message: usize, record: u64) -> Option<(Partition, i64)> {
        match &self.numbering {
            Numbering::None => None,
            Numbering::InEnvelopes => self.envelopes.get(message).place(),
            Numbering::ByMessage { partition, first } => {
                Some((partition.clone(), first + message as i64))
            }
            Numbering::ByRecord(partition) => {
                let offset = self.record_number(message, record) as i64 - 1;
                Some((partition.clone(), offset))
            }
        }
    }
}

impl Default for Parcel {
    fn default() -> Self {
        Self::holding(Slab::with_capacity(PARCEL_BYTES + SPARE_BYTES))
    }
}

impl Parcel {
    pub fn holding(values: Slab) -> Self {
        Self {
            values,
            manifest: Manifest::default(),
            advances: Vec::new(),
            silences: Vec::new(),
            pauses: Vec::new(),
            container_schema: None,
            file_fault: None,
            is_last: false,
            bytes_max: PARCEL_BYTES,
        }
    }

    /// An empty parcel for a lane that has so many bytes of memory.
    pub fn for_lane(memory: usize) -> Self {
        let bytes_max = (memory / LANE_BYTES_PER_PARCEL_BYTE).clamp(PARCEL_BYTES_MIN, PARCEL_BYTES);
        Self {
            bytes_max,
            ..Self::holding(Slab::with_capacity(bytes_max + SPARE_BYTES))
        }
    }

    #[inline]
    pub fn byte_len(&self) -> usize {
        self.values.byte_len() + self.manifest.envelopes.byte_len()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.byte_len().max(self.values.len() * MESSAGE_BYTES_MIN) >= self.bytes_max
    }

    /// Whether it has nothing to tell the worker.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
            && self.advances.is_empty()
            && self.silences.is_empty()
            && self.pauses.is_empty()
            && !self.is_last
    }

    pub fn clear(&mut self) {
        self.values.clear();
        self.values.shrink_to(8 * self.bytes_max);
        self.manifest.envelopes.clear();
        self.manifest.numbering = Numbering::None;
        self.manifest.first_record = None;
        self.manifest.only_for = None;
        self.manifest.replayed = None;
        self.advances.clear();
        self.silences.clear();
        self.pauses.clear();
        self.container_schema = None;
        self.file_fault = None;
        self.is_last = false;
    }
}

/// Turns a parcel of whole messages into batches of events and rejects.
pub trait ParcelDecoder {
    /// Shows `take` each batch. The parcel is as it was afterwards.
    fn decode(
        &mut self,
        parcel: &mut Parcel,
        take: &mut dyn FnMut(&Decoded, &Manifest) -> Result<()>,
    ) -> Result<()>;
}
