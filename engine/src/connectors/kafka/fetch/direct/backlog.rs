//! What has been fetched and not yet read, in the order of its arrival. That keeps each partition's order, also when
//! its leader changes, and only the first piece is ever being decompressed.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;

use crate::connectors::kafka::batch::{AbortedTransaction, Damage, Record, Walked, Walker};
use crate::connectors::kafka::fetch::cursor::Cursors;
use crate::error::Error;
use crate::runtime::envelope::Channel;
use crate::runtime::parcel::Parcel;
use crate::runtime::position::Partition;

/// One partition's part of a response.
pub struct Batches {
    pub bytes: Bytes,
    pub aborted: Vec<AbortedTransaction>,
    /// The epoch of the leader that sent them, if the broker tells its epochs.
    pub sender_epoch: Option<i32>,
}

/// What stops a partition. It takes effect once the records before it have been read, as they may be all that is left.
#[derive(Clone)]
pub enum Fault {
    Damage(Damage),
    /// The broker will not answer this fetcher, for this reason.
    Unsupported(String),
    Error(Error),
}

pub struct Backlog {
    pieces: VecDeque<(Partition, Result<Batches, Fault>)>,
    walker: Walker,
    /// Whether the walker has the first piece's batches.
    has_begun: bool,
}

impl Backlog {
    pub fn new(record_bytes_max: usize) -> Self {
        Self {
            pieces: VecDeque::new(),
            walker: Walker::new(record_bytes_max),
            has_begun: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn push(&mut self, partition: &Partition, piece: Result<Batches, Fault>) {
        self.pieces.push_back((partition.clone(), piece));
    }

    pub fn discard(&mut self, partition: &Partition) {
        if self
            .pieces
            .front()
            .is_some_and(|(first, _)| first == partition)
        {
            self.pop();
        }
        self.pieces.retain(|(other, _)| other != partition);
    }

    fn pop(&mut self) {
        self.has_begun = false;
        self.walker.clear();
        self.pieces.pop_front();
    }

    /// Moves records into `parcel` until it is full, none are left, or a partition has a fault.
    pub fn fill(
        &mut self,
        cursors: &mut Cursors,
        parcel: &mut Parcel,
    ) -> Option<(Partition, Fault)> {
        while !parcel.is_full() {
            let (partition, piece) = self.pieces.front_mut()?;
            let batches = match piece {
                Ok(batches) => batches,
                Err(fault) => {
                    let found = (partition.clone(), fault.clone());
                    self.pop();
                    return Some(found);
                }
            };
            if !std::mem::replace(&mut self.has_begun, true) {
                let bytes = std::mem::take(&mut batches.bytes);
                self.walker
                    .begin(bytes, std::mem::take(&mut batches.aborted));
            }
            let cursor = cursors.get(partition).expect("its pieces go with it");
            let mut wanted = cursor.wanted.clone();
            let channel = Channel::Topic(Arc::clone(&partition.topic));
            parcel.manifest.envelopes.set_channel(channel);
            let index = partition.index;
            let walked = self.walker.walk(&mut wanted, |record| {
                push_record(record, index, parcel);
                !parcel.is_full()
            });
            let epoch = believable_epoch(self.walker.writer_epoch(), batches.sender_epoch);
            cursors.advance(partition, wanted.start, epoch, parcel);
            match walked {
                Ok(Walked::Paused) => {}
                Ok(Walked::Finished) => self.pop(),
                Err(damage) => {
                    let found = (partition.clone(), Fault::Damage(damage));
                    self.pop();
                    return Some(found);
                }
            }
        }
        None
    }
}

/// A batch's epoch lies outside its checksum, and cannot be later than that of the leader which sent it.
pub fn believable_epoch(writer_epoch: Option<i32>, sender_epoch: Option<i32>) -> Option<i32> {
    Some(writer_epoch?.min(sender_epoch?))
}

#[inline(always)]
fn push_record(record: &Record, partition: i32, parcel: &mut Parcel) {
    parcel.values.push(record.value.unwrap_or_default());
    let envelopes = &mut parcel.manifest.envelopes;
    envelopes.push(partition, record.offset, record.timestamp, record.key);
    if record.value.is_none() {
        envelopes.mark_tombstone();
    }
    for (name, value) in record.headers() {
        envelopes.push_header(name, value);
    }
}
