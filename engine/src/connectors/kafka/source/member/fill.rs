//! Moves fetched messages into parcels, and tells the ledger how far each partition has been read.

use std::ops::Range;
use std::time::Instant;

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode;

use super::Member;
use crate::connectors::kafka::client::native::Message;
use crate::connectors::kafka::client::{Context, is_lasting, log_positions, partition_list};
use crate::error::{Doing, Error, Result};
use crate::runtime::ledger::Ledger;
use crate::runtime::parcel::PARCEL_BYTES;
use crate::runtime::parcel::Parcel;
use crate::runtime::position::Partition;

const BATCH_MAX: usize = 256;

/// Consecutive messages of one partition.
struct Run {
    key: (usize, i32),
    partition: Partition,
    wanted: Range<i64>,
    /// That of the last message, or -1.
    leader_epoch: i32,
    /// The end of the log, where markers or aborted records lie between it and the last message.
    hole_end: Option<i64>,
}

impl Member<'_> {
    /// Moves waiting messages into `parcel` until it is full, and tells the ledger. Returns whether more may wait.
    pub fn fill(&mut self, parcel: &mut Parcel, ledger: &mut Ledger) -> Result<bool> {
        parcel.read_at = Instant::now();
        loop {
            let asked = self.batch;
            let bytes_before = parcel.byte_len();
            let mut runs = Vec::new();
            let mut fault = None;
            let count = self.inbox.read(asked, |message| {
                if fault.is_none()
                    && let Some(run) = run_of(message, &mut runs, parcel, ledger)
                {
                    fault = take(message, run, parcel, self.consumer.context()).err();
                }
            });
            if count > 0 {
                let bytes = (parcel.byte_len() - bytes_before).max(1);
                self.batch = (PARCEL_BYTES / 2 * count / bytes).clamp(1, BATCH_MAX);
            }
            let mut finished = Vec::new();
            for run in runs {
                ledger.advance(&run.partition, run.wanted.start);
                self.raise_leader_epoch(
                    &run.partition,
                    Some(run.leader_epoch).filter(|&epoch| epoch >= 0),
                );
                if let Some(hole_end) = run.hole_end {
                    self.pass_hole(&run.partition, hole_end, ledger);
                }
                if run.wanted.is_empty()
                    && !self.paused.contains(&run.partition)
                    && !finished.contains(&run.partition)
                {
                    finished.push(run.partition);
                }
            }
            if !finished.is_empty() {
                let list = partition_list(
                    finished
                        .iter()
                        .map(|partition| (partition, Offset::Invalid)),
                );
                self.consumer
                    .pause(&list)
                    .or_fail("cannot pause a finished partition")?;
                self.paused.append(&mut finished);
            }
            if let Some(fault) = fault {
                return Err(fault);
            }
            if count < asked || parcel.is_full() {
                return Ok(count == asked);
            }
        }
    }

    /// Moves past the markers before `end`. They may be from a newer leader than the last message, which only the client knows.
    fn pass_hole(&mut self, partition: &Partition, end: i64, ledger: &mut Ledger) {
        let mut list = partition_list([(partition, Offset::Invalid)]);
        self.inbox.read_positions(&mut list);
        if let Some(read) = log_positions(&list).unwrap_or_default().get(partition) {
            ledger.advance(partition, read.next.min(end));
            self.raise_leader_epoch(partition, read.leader_epoch);
        }
    }

    fn raise_leader_epoch(&mut self, partition: &Partition, epoch: Option<i32>) {
        if let Some(known) = self.leader_epochs.get_mut(partition) {
            *known = epoch.max(*known);
        }
    }
}

/// The run that `message` belongs to, or `None` if its partition is not this lane's.
#[inline]
fn run_of<'r>(
    message: &Message,
    runs: &'r mut Vec<Run>,
    parcel: &mut Parcel,
    ledger: &mut Ledger,
) -> Option<&'r mut Run> {
    if runs
        .last()
        .is_none_or(|run| run.key != message.partition_key())
    {
        // The same partition may have a later run in this batch.
        if let Some(run) = runs.last() {
            ledger.advance(&run.partition, run.wanted.start);
        }
        let partition = message.partition()?;
        let wanted = ledger.wanted(&partition)?;
        parcel.envelopes.set_topic(&partition.topic);
        runs.push(Run {
            key: message.partition_key(),
            partition,
            wanted,
            leader_epoch: -1,
            hole_end: None,
        });
    }
    runs.last_mut()
}

#[inline]
fn take(message: &Message, run: &mut Run, parcel: &mut Parcel, context: &Context) -> Result<()> {
    let offset = message.offset();
    match message.error() {
        None if run.wanted.contains(&offset) => {
            push(message, run.partition.index, parcel);
            run.wanted.start = offset + 1;
            run.leader_epoch = message.leader_epoch();
        }
        // Offsets have holes, so the last one before an end may never come.
        None | Some(RDKafkaErrorCode::PartitionEOF) if offset >= run.wanted.end => {
            run.wanted.start = run.wanted.start.max(run.wanted.end);
        }
        Some(RDKafkaErrorCode::PartitionEOF) if offset > run.wanted.start => {
            run.hole_end = Some(offset)
        }
        None | Some(RDKafkaErrorCode::PartitionEOF) => {}
        Some(code) => return notice(code, message, run, context),
    }
    Ok(())
}

/// Adds a message of the topic that the parcel's envelopes were last told.
#[inline]
pub fn push(message: &Message, partition: i32, parcel: &mut Parcel) {
    parcel.values.push(message.value());
    let envelopes = &mut parcel.envelopes;
    envelopes.push(
        partition,
        message.offset(),
        message.timestamp(),
        message.key(),
    );
    if message.is_tombstone() {
        envelopes.mark_tombstone();
    }
    message.headers(|name, value| envelopes.push_header(name, value));
}

#[cold]
fn notice(code: RDKafkaErrorCode, message: &Message, run: &Run, context: &Context) -> Result<()> {
    let text = format!(
        "{}: {}",
        run.partition,
        String::from_utf8_lossy(message.value()).trim_end_matches('\0')
    );
    match code {
        _ if run.wanted.is_empty() => Ok(()),
        // Checking the positions finds out what was lost.
        RDKafkaErrorCode::AutoOffsetReset => Err(Error::Restart(text)),
        // The client goes on after a batch that it cannot read, which would lose it.
        _ if is_lasting(code) => Err(Error::Failed(text)),
        _ => {
            context.warn(format!("{code:?}"), &text);
            Ok(())
        }
    }
}
