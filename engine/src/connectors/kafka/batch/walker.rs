//! Walks one partition's fetched batches, and hands out the committed records. It can pause after any record.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use bytes::Bytes;

use super::damage::Damage;
use super::header::{HEADER_BYTES, Header};
use super::payload::Payload;
use super::record::{Record, take_body};

/// The key of a control record is a version and then a type, each of two bytes.
const ABORT_TYPE: &[u8] = &[0, 0];

/// As a fetch lists it. It lasts until its producer's next abort marker.
#[derive(Debug, Clone, Copy)]
pub struct AbortedTransaction {
    pub producer_id: i64,
    pub first_offset: i64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Walked {
    /// The caller has no more room.
    Paused,
    /// The batches, or the wanted offsets, are at their end.
    Finished,
}

pub struct Walker {
    record_bytes_max: usize,
    /// Whole batches that have not been opened.
    unopened: Bytes,
    /// The aborted transactions that the walk has not reached, the earliest last.
    aborted_ahead: Vec<AbortedTransaction>,
    /// The producers that are within an aborted transaction at this point of the log.
    aborting: HashSet<i64>,
    open: Option<OpenBatch>,
    payload: Payload,
    writer_epoch: Option<i32>,
}

struct OpenBatch {
    header: Header,
    records_left: u32,
    /// The offsets that its remaining records may have.
    offsets_left: Range<i64>,
}

impl Walker {
    pub fn new(record_bytes_max: usize) -> Self {
        Self {
            record_bytes_max,
            unopened: Bytes::new(),
            aborted_ahead: Vec::new(),
            aborting: HashSet::new(),
            open: None,
            payload: Payload::default(),
            writer_epoch: None,
        }
    }

    /// Drops what was left of the last walk. `batches` must be an [extent](super::find_extent).
    pub fn begin(&mut self, batches: Bytes, mut aborted: Vec<AbortedTransaction>) {
        aborted.sort_unstable_by_key(|transaction| Reverse(transaction.first_offset));
        self.unopened = batches;
        self.aborted_ahead = aborted;
        self.aborting.clear();
        self.open = None;
        self.payload.close();
        self.writer_epoch = None;
    }

    /// Lets go of the fetched bytes.
    pub fn clear(&mut self) {
        self.begin(Bytes::new(), Vec::new());
    }

    /// The epoch of the leader that wrote the last batch which was opened.
    pub fn writer_epoch(&self) -> Option<i32> {
        self.writer_epoch
    }

    /// Shows `take` each record in `wanted`, until it returns `false` for lack of room.
    ///
    /// The start of `wanted` moves past those records, and past markers, aborted records and the gaps of compaction.
    /// It never moves past damage.
    #[inline]
    pub fn walk(
        &mut self,
        wanted: &mut Range<i64>,
        mut take: impl FnMut(&Record) -> bool,
    ) -> Result<Walked, Damage> {
        while !wanted.is_empty() {
            if let Some(batch) = &mut self.open {
                let visit = |record: &Record| {
                    if !wanted.contains(&record.offset) {
                        return true;
                    }
                    wanted.start = record.offset + 1;
                    take(record)
                };
                if batch.read(&mut self.payload, self.record_bytes_max, visit)? == Walked::Paused {
                    return Ok(Walked::Paused);
                }
                pass(wanted, batch.header.next_offset);
                self.open = None;
            } else if self.unopened.is_empty() {
                break;
            } else {
                self.open_batch(wanted)?;
            }
        }
        Ok(Walked::Finished)
    }

    /// Opens the next batch, or passes it if it has no messages to deliver.
    fn open_batch(&mut self, wanted: &mut Range<i64>) -> Result<(), Damage> {
        let header = Header::read(&self.unopened)?.ok_or(Damage::Length)?;
        let mut bytes = self.unopened.split_to(header.len);
        header.verify(&bytes)?;
        self.writer_epoch = header.writer_epoch;
        self.reach_aborted(header.next_offset);

        let is_aborted = header.is_transactional() && self.aborting.contains(&header.producer_id);
        if is_aborted && !header.is_control() {
            pass(wanted, header.next_offset);
            return Ok(());
        }
        let mut batch = OpenBatch {
            header,
            records_left: u32::try_from(header.record_count).map_err(|_| Damage::Records)?,
            offsets_left: header.base_offset..header.next_offset,
        };
        self.payload
            .open(header.codec(), bytes.split_off(HEADER_BYTES))?;
        if header.is_control() {
            self.read_marker(&mut batch)?;
            pass(wanted, header.next_offset);
        } else {
            self.open = Some(batch);
        }
        Ok(())
    }

    /// Notes the aborted transactions that begin before `offset`.
    fn reach_aborted(&mut self, offset: i64) {
        let has_begun = |transaction: &mut AbortedTransaction| transaction.first_offset < offset;
        while let Some(transaction) = self.aborted_ahead.pop_if(has_begun) {
            self.aborting.insert(transaction.producer_id);
        }
    }

    fn read_marker(&mut self, batch: &mut OpenBatch) -> Result<(), Damage> {
        let producer_id = batch.header.producer_id;
        batch.read(&mut self.payload, self.record_bytes_max, |marker| {
            if marker.key.and_then(|key| key.get(2..4)) == Some(ABORT_TYPE) {
                self.aborting.remove(&producer_id);
            }
            true
        })?;
        Ok(())
    }
}

impl OpenBatch {
    /// Shows `visit` the remaining records, until it returns `false`.
    #[inline]
    fn read(
        &mut self,
        payload: &mut Payload,
        record_bytes_max: usize,
        mut visit: impl FnMut(&Record) -> bool,
    ) -> Result<Walked, Damage> {
        loop {
            let is_complete = payload.is_complete();
            let mut rest = payload.unread();
            let mut unread_len = rest.len();
            let mut has_room = true;
            while has_room && self.records_left > 0 {
                let Some(body) = take_body(&mut rest, record_bytes_max)? else {
                    break;
                };
                // The last record moves the position past the batch, so the batch must be known to end with it.
                if self.records_left == 1 && !rest.is_empty() {
                    return Err(Damage::Records);
                }
                if self.records_left == 1 && !is_complete {
                    break;
                }
                has_room = visit(&self.next_record(body)?);
                unread_len = rest.len();
            }
            payload.consume(payload.unread().len() - unread_len);

            if !has_room {
                return Ok(Walked::Paused);
            }
            if self.records_left == 0 && unread_len == 0 && is_complete {
                return Ok(Walked::Finished);
            }
            if is_complete || (self.records_left == 0 && unread_len > 0) {
                return Err(Damage::Records);
            }
            payload.extend()?;
        }
    }

    #[inline(always)]
    fn next_record<'a>(&mut self, body: &'a [u8]) -> Result<Record<'a>, Damage> {
        let Some(record) = Record::read(body, &self.header) else {
            return Err(Damage::Records);
        };
        self.records_left -= 1;
        // Each later record needs an offset of its own.
        let offsets_end = self.offsets_left.end - i64::from(self.records_left);
        if !(self.offsets_left.start..offsets_end).contains(&record.offset) {
            return Err(Damage::Offsets);
        }
        self.offsets_left.start = record.offset + 1;
        Ok(record)
    }
}

/// Moves the start of `wanted` up to `offset`.
fn pass(wanted: &mut Range<i64>, offset: i64) {
    wanted.start = wanted.start.max(offset.min(wanted.end));
}
