//! One member of the consumer group: it carries out the ledger's actions, and fills parcels.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer, RebalanceProtocol};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use super::Badge;
use crate::error::{Doing, Error, Result};
use crate::kafka::native::{Inbox, Message};
use crate::kafka::{
    Client, ClientSettings, Context, GroupEvent, commit_list, fetch_list, is_lasting,
    lasting_reason, log_positions, partition_list, seek,
};
use crate::ledger::Ledger;
use crate::position::{Offsets, Partition, Positions};
use crate::source::Parcel;
use crate::source::parcel::PARCEL_BYTES;

const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
const BATCH_MAX: usize = 256;

pub fn consumer(
    settings: &ClientSettings,
    feed: &str,
    badge: &Badge,
    lane: usize,
    memory: usize,
) -> Result<Client> {
    let mut config = settings.consumer(memory);
    config.set(
        "client.id",
        badge.client_id(settings.get("client.id").unwrap_or("geosluice")),
    );
    // Two members with one static id would fence each other.
    if let Some(id) = settings.get("group.instance.id").filter(|_| lane > 0) {
        config.set("group.instance.id", format!("{id}-{lane}"));
    }
    Client::new(&config, Context::logging_as(feed))
}

pub struct Member<'c> {
    pub consumer: &'c BaseConsumer<Context>,
    inbox: Inbox<'c>,
    /// Partitions that have reached their end.
    paused: Vec<Partition>,
    /// The group waits for an answer to this.
    unanswered: Option<GroupEvent>,
    /// How many messages to take at once, so that large ones do not overfill a parcel.
    batch: usize,
    /// For each partition, a leader epoch whose log held all that has been read of it.
    pub leader_epochs: BTreeMap<Partition, Option<i32>>,
}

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

impl<'c> Member<'c> {
    pub fn join(consumer: &'c BaseConsumer<Context>, topics: &[String]) -> Result<Self> {
        let inbox = Inbox::new(consumer);
        consumer
            .subscribe(&topics.iter().map(String::as_str).collect::<Vec<_>>())
            .or_fail("cannot join the group")?;
        Ok(Self {
            consumer,
            inbox,
            paused: Vec::new(),
            unanswered: None,
            batch: 1,
            leader_epochs: BTreeMap::new(),
        })
    }

    /// The next thing that the group has to say. Calling this keeps the membership.
    pub fn next_event(&mut self) -> Result<Option<GroupEvent>> {
        match self.consumer.poll(Duration::ZERO) {
            Some(Err(KafkaError::MessageConsumptionFatal(code))) => {
                let reason = self
                    .consumer
                    .client()
                    .fatal_error()
                    .map_or(code.to_string(), |(_, reason)| reason);
                return Err(Error::Failed(format!("Kafka: {reason}")));
            }
            Some(Err(KafkaError::MessageConsumption(code))) if is_lasting(code) => {
                return Err(Error::Failed(format!("Kafka: {}", lasting_reason(code))));
            }
            Some(Ok(_)) => {
                unreachable!("every partition is forwarded to the inbox before it is assigned")
            }
            _ => {}
        }
        let event = self.consumer.context().next_event();
        match &event {
            Some(GroupEvent::Assigned(_)) => {
                self.unanswered = Some(GroupEvent::Assigned(Vec::new()))
            }
            Some(GroupEvent::Revoked {
                partitions,
                is_lost,
            }) => {
                self.unanswered = Some(GroupEvent::Revoked {
                    partitions: partitions.clone(),
                    is_lost: *is_lost,
                });
            }
            _ => {}
        }
        Ok(event)
    }

    pub fn has_events(&self) -> bool {
        self.inbox.has_events()
    }

    fn is_incremental(&self) -> bool {
        matches!(
            self.consumer.rebalance_protocol(),
            RebalanceProtocol::Cooperative
        )
    }

    pub fn assign(&mut self, starts: &[(Partition, Option<i64>)]) -> Result<()> {
        self.unanswered = None;
        starts
            .iter()
            .for_each(|(partition, _)| self.inbox.receive_from(partition));
        let list = fetch_list(starts.iter().map(|(partition, next)| match *next {
            Some(next) => (
                partition,
                Offset::Offset(next),
                self.leader_epoch(partition),
            ),
            None => (partition, Offset::End, None),
        }));
        let assigned = if self.is_incremental() {
            self.consumer.incremental_assign(&list)
        } else {
            self.consumer.assign(&list)
        };
        assigned.or_fail("cannot take the assigned partitions")
    }

    pub fn unassign(&mut self, partitions: &[Partition]) -> Result<()> {
        self.unanswered = None;
        // A pause would outlive the assignment.
        self.resume(|partition| partitions.contains(partition))?;
        let list = partition_list(
            partitions
                .iter()
                .map(|partition| (partition, Offset::Invalid)),
        );
        let unassigned = if self.is_incremental() {
            self.consumer.incremental_unassign(&list)
        } else {
            self.consumer.unassign()
        };
        unassigned.or_fail("cannot give up the revoked partitions")
    }

    pub fn seek(&mut self, offsets: &Offsets) -> Result<()> {
        self.resume(|partition| offsets.contains_key(partition))?;
        let starts = offsets
            .iter()
            .map(|(at, &next)| (at, Offset::Offset(next), self.leader_epoch(at)));
        // Once the client has found an offset out of range, only a new assignment revives its partition.
        seek(self.consumer, fetch_list(starts))
            .map_err(|error| Error::Restart(format!("cannot rewind: {error}")))
    }

    pub fn leader_epoch(&self, partition: &Partition) -> Option<i32> {
        self.leader_epochs.get(partition).copied().flatten()
    }

    fn raise_leader_epoch(&mut self, partition: &Partition, epoch: Option<i32>) {
        if let Some(known) = self.leader_epochs.get_mut(partition) {
            *known = epoch.max(*known);
        }
    }

    fn resume(&mut self, chosen: impl Fn(&Partition) -> bool) -> Result<()> {
        let resumed: Vec<_> = self
            .paused
            .extract_if(.., |partition| chosen(partition))
            .collect();
        let list = partition_list(resumed.iter().map(|partition| (partition, Offset::Invalid)));
        self.consumer
            .resume(&list)
            .or_fail("cannot resume a partition")
    }

    pub fn mirror(&self, positions: &Positions) -> Result<(), RDKafkaErrorCode> {
        self.inbox.commit(&commit_list(positions))
    }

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

    /// Leaves the group, unless its broker is down.
    pub fn leave(mut self) {
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        let is_closing = self.consumer.close_queue().is_ok();
        while is_closing && !self.consumer.closed() && Instant::now() < deadline {
            // Nothing is left to protect, so a failed answer only costs the wait.
            let _ = match self.unanswered.take() {
                Some(GroupEvent::Revoked { partitions, .. }) => self.unassign(&partitions),
                Some(_) => self.assign(&[]),
                None => self
                    .next_event()
                    .map(|_| std::thread::park_timeout(Duration::from_millis(2))),
            };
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
