//! The fetcher that leaves the fetching to librdkafka, and copies its messages out of a queue.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};

use super::Fetcher;
use super::cursor::Cursors;
use crate::connectors::kafka::client::native::{FetchQueue, Message};
use crate::connectors::kafka::client::{
    self, ClientCallbacks, KafkaConsumer, fetch_list, is_lasting, log_positions, without_offsets,
};
use crate::error::{Doing, Error, Result};
use crate::runtime::envelope::Channel;
use crate::runtime::parcel::{Numbering, PARCEL_BYTES, Parcel};
use crate::runtime::position::{Partition, Position};
use crate::runtime::progress::Start;
use crate::runtime::source::Fill;
use crate::support::wake::Doorbell;

const BATCH_LEN_MAX: usize = 256;

pub struct QueuedFetcher<'c> {
    client: &'c KafkaConsumer,
    fetch_queue: FetchQueue<'c>,
    doorbell: Arc<Doorbell>,
    cursors: Cursors,
    /// Partitions that have reached their end.
    paused: Vec<Partition>,
    /// How many messages to take at once, so that large ones do not overfill a parcel.
    batch_len: usize,
}

/// Consecutive messages of one partition. It saves looking the partition up for each message.
struct Run {
    /// From [`Message::partition_key`].
    key: (usize, i32),
    partition: Partition,
    /// The offsets that are yet to be read.
    wanted: Range<i64>,
    /// The leader epoch of the last message, or -1.
    leader_epoch: i32,
    /// The end of the log, where transaction markers or aborted records lie between it and the last message.
    gap_end: Option<i64>,
}

impl Fetcher for QueuedFetcher<'_> {
    fn assign(&mut self, partitions: &[Partition], starts: &[Start]) -> Result<()> {
        self.cursors.set(starts);
        for partition in partitions {
            self.fetch_queue.receive_from(partition);
        }
        client::assign(self.client, &self.fetch_list(partitions.iter()))
    }

    fn seek(&mut self, starts: &[Start]) -> Result<()> {
        self.cursors.set(starts);
        self.resume(|partition| starts.iter().any(|start| start.partition == *partition))?;
        let list = self.fetch_list(starts.iter().map(|start| &start.partition));
        // Once the client has found an offset out of range, only a new assignment revives its partition.
        client::seek(self.client, list)
            .map_err(|error| Error::Restart(format!("cannot rewind: {error}")))
    }

    fn unassign(&mut self, partitions: &[Partition]) -> Result<()> {
        self.cursors.remove(partitions);
        // A pause would outlive the assignment.
        self.resume(|partition| partitions.contains(partition))?;
        client::unassign(self.client, partitions)
    }

    fn fill(&mut self, parcel: &mut Parcel) -> Result<Fill> {
        if self.take_messages(parcel)? {
            return Ok(Fill::More);
        }
        Ok(self.cursors.when_drained())
    }

    fn next_offset(&self, partition: &Partition) -> Option<i64> {
        self.cursors.next_offset(partition)
    }

    fn wait(&self, pause: Duration) {
        self.doorbell.wait(Vec::new(), pause);
    }
}

impl<'c> QueuedFetcher<'c> {
    pub fn new(client: &'c KafkaConsumer, doorbell: &Arc<Doorbell>) -> Self {
        Self {
            client,
            fetch_queue: FetchQueue::new(client, doorbell.waker()),
            doorbell: Arc::clone(doorbell),
            cursors: Cursors::default(),
            paused: Vec::new(),
            batch_len: 1,
        }
    }

    /// Where to fetch each partition from. One whose start is not known waits at its end.
    fn fetch_list<'p>(
        &self,
        partitions: impl Iterator<Item = &'p Partition>,
    ) -> TopicPartitionList {
        let start_of = |partition: &'p Partition| match self.cursors.get(partition) {
            Some(cursor) => {
                let offset = Offset::Offset(cursor.wanted.start);
                (partition, offset, cursor.leader_epoch)
            }
            None => (partition, Offset::End, None),
        };
        fetch_list(partitions.map(start_of))
    }

    fn resume(&mut self, is_chosen: impl Fn(&Partition) -> bool) -> Result<()> {
        let resumed: Vec<_> = self
            .paused
            .extract_if(.., |partition| is_chosen(partition))
            .collect();
        self.client
            .resume(&without_offsets(&resumed))
            .or_fail("cannot resume a partition")
    }

    /// Moves waiting messages into `parcel` until it is full. Returns whether more may wait.
    fn take_messages(&mut self, parcel: &mut Parcel) -> Result<bool> {
        parcel.manifest.numbering = Numbering::InEnvelopes;
        loop {
            let asked = self.batch_len;
            let bytes_before = parcel.byte_len();
            let mut runs = Vec::new();
            let mut outcome = Ok(());
            let count = self.fetch_queue.read(asked, |message| {
                if outcome.is_ok()
                    && let Some(run) = run_of(message, &mut runs, parcel, &self.cursors)
                {
                    outcome = take_message(message, run, parcel, self.client.context());
                }
            });
            if count > 0 {
                let bytes = (parcel.byte_len() - bytes_before).max(1);
                self.batch_len = (PARCEL_BYTES / 2 * count / bytes).clamp(1, BATCH_LEN_MAX);
            }
            for run in &runs {
                self.advance(run, parcel);
            }
            self.pause_finished(&runs)?;
            outcome?;
            if count < asked || parcel.is_full() {
                return Ok(count == asked);
            }
        }
    }

    /// Moves a partition's cursor past a run, and has the parcel say so.
    fn advance(&mut self, run: &Run, parcel: &mut Parcel) {
        let mut next = run.wanted.start;
        let mut leader_epoch = Some(run.leader_epoch).filter(|&epoch| epoch >= 0);
        // The markers may be from a newer leader than the last message, which only the client knows.
        if let Some(gap_end) = run.gap_end
            && let Some(read) = self.client_position(&run.partition)
        {
            next = next.max(read.next.min(gap_end).min(run.wanted.end));
            leader_epoch = leader_epoch.max(read.leader_epoch);
        }
        self.cursors
            .advance(&run.partition, next, leader_epoch, parcel);
    }

    /// The offset after the last message or marker that the client has passed.
    fn client_position(&self, partition: &Partition) -> Option<Position> {
        let mut list = without_offsets(std::slice::from_ref(partition));
        self.fetch_queue.read_positions(&mut list);
        log_positions(&list).ok()?.remove(partition)
    }

    /// Stops fetching the partitions that have reached the end of a bounded run.
    fn pause_finished(&mut self, runs: &[Run]) -> Result<()> {
        let already_paused = self.paused.len();
        for run in runs {
            if run.wanted.is_empty() && !self.paused.contains(&run.partition) {
                self.paused.push(run.partition.clone());
            }
        }
        let finished = &self.paused[already_paused..];
        if finished.is_empty() {
            return Ok(());
        }
        self.client
            .pause(&without_offsets(finished))
            .or_fail("cannot pause a finished partition")
    }
}

/// The run that `message` belongs to, or `None` if its partition is not this lane's.
#[inline]
fn run_of<'r>(
    message: &Message,
    runs: &'r mut Vec<Run>,
    parcel: &mut Parcel,
    cursors: &Cursors,
) -> Option<&'r mut Run> {
    let key = message.partition_key();
    if runs.last().is_none_or(|run| run.key != key) {
        let partition = message.partition()?;
        // The cursor does not know yet of an earlier run of this partition in the same batch.
        let wanted = match runs.iter().rfind(|run| run.key == key) {
            Some(earlier) => earlier.wanted.clone(),
            None => cursors.get(&partition)?.wanted.clone(),
        };
        let channel = Channel::Topic(Arc::clone(&partition.topic));
        parcel.manifest.envelopes.set_channel(channel);
        runs.push(Run {
            key,
            partition,
            wanted,
            leader_epoch: -1,
            gap_end: None,
        });
    }
    runs.last_mut()
}

#[inline]
fn take_message(
    message: &Message,
    run: &mut Run,
    parcel: &mut Parcel,
    context: &ClientCallbacks,
) -> Result<()> {
    let offset = message.offset();
    match message.error() {
        None if run.wanted.contains(&offset) => {
            push_message(message, run.partition.index, parcel);
            run.wanted.start = offset + 1;
            run.leader_epoch = message.leader_epoch();
        }
        // Offsets have gaps, so the last one before an end may never come.
        None | Some(RDKafkaErrorCode::PartitionEOF) if offset >= run.wanted.end => {
            run.wanted.start = run.wanted.start.max(run.wanted.end);
        }
        Some(RDKafkaErrorCode::PartitionEOF) if offset > run.wanted.start => {
            run.gap_end = Some(offset);
        }
        None | Some(RDKafkaErrorCode::PartitionEOF) => {}
        Some(code) => return handle_error(code, message, run, context),
    }
    Ok(())
}

/// Adds a message of the topic that the parcel's envelopes were last told.
#[inline]
fn push_message(message: &Message, partition: i32, parcel: &mut Parcel) {
    parcel.values.push(message.value());
    let envelopes = &mut parcel.manifest.envelopes;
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

/// The client reports a partition's errors as messages, whose values are their texts.
#[cold]
fn handle_error(
    code: RDKafkaErrorCode,
    message: &Message,
    run: &Run,
    context: &ClientCallbacks,
) -> Result<()> {
    if run.wanted.is_empty() {
        return Ok(());
    }
    let reason = String::from_utf8_lossy(message.value());
    let text = format!("{}: {}", run.partition, reason.trim_end_matches('\0'));
    if code == RDKafkaErrorCode::AutoOffsetReset {
        // Checking the positions finds out what was lost.
        return Err(Error::Restart(text));
    }
    if is_lasting(code) {
        // The client goes on after a batch that it cannot read, which would lose it.
        return Err(Error::Failed(text));
    }
    context.warn(format!("{code:?}"), &text);
    Ok(())
}
