//! One member of the consumer group: it carries out the ledger's actions, and fills parcels.

use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer, RebalanceProtocol};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use crate::error::{Doing, Error, Result};
use crate::kafka::native::{Inbox, Message};
use crate::kafka::{
    Client, ClientSettings, Context, GroupEvent, commit_list, is_lasting, lasting_reason,
    partition_list,
};
use crate::ledger::Ledger;
use crate::position::{Offsets, Partition, TopicIds};
use crate::source::Parcel;
use crate::source::parcel::PARCEL_BYTES;

const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
const BATCH_MAX: usize = 256;

pub fn consumer(
    settings: &ClientSettings,
    feed: &str,
    lane: usize,
    memory: usize,
) -> Result<Client> {
    let mut config = settings.consumer(memory);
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
}

/// Consecutive messages of one partition.
struct Run {
    key: (usize, i32),
    partition: Partition,
    wanted: Range<i64>,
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
        let list = partition_list(
            starts
                .iter()
                .map(|(partition, next)| (partition, next.map_or(Offset::End, Offset::Offset))),
        );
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
        let list = partition_list(
            offsets
                .iter()
                .map(|(partition, &next)| (partition, Offset::Offset(next))),
        );
        let sought = self.consumer.seek_partitions(list, Duration::from_secs(5));
        sought
            .and_then(|list| {
                list.elements()
                    .iter()
                    .try_for_each(|element| element.error())
            })
            .or_retry("cannot rewind")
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

    pub fn mirror(&self, offsets: &Offsets, ids: &TopicIds) -> Result<(), RDKafkaErrorCode> {
        self.inbox.commit(&commit_list(
            offsets.iter().map(|(partition, &next)| (partition, next)),
            ids,
        ))
    }

    /// Moves waiting messages into `parcel` until it is full, and tells the ledger. Returns whether more may wait.
    pub fn fill(&mut self, parcel: &mut Parcel, ledger: &mut Ledger) -> Result<bool> {
        parcel.read_at = Instant::now();
        let (mut fault, mut finished) = (None, Vec::new());
        let has_more = loop {
            let (mut run, before, asked) = (None::<Run>, parcel.byte_len(), self.batch);
            let mut close = |run: Option<Run>, ledger: &mut Ledger| {
                let Some(Run {
                    partition, wanted, ..
                }) = run
                else {
                    return;
                };
                ledger.advance(&partition, wanted.start);
                finished.extend(wanted.is_empty().then_some(partition));
            };
            let count = self.inbox.read(asked, |message| {
                if run
                    .as_ref()
                    .is_none_or(|run| run.key != message.partition_key())
                {
                    close(run.take(), ledger);
                    run = message.partition().and_then(|partition| {
                        parcel.envelopes.set_topic(&partition.topic);
                        Some(Run {
                            key: message.partition_key(),
                            wanted: ledger.wanted(&partition)?,
                            partition,
                        })
                    });
                }
                if let (Some(run), None) = (&mut run, &fault) {
                    fault = take(message, run, parcel, self.consumer.context()).err();
                }
            });
            close(run, ledger);
            if count > 0 {
                self.batch = (PARCEL_BYTES / 2 * count / (parcel.byte_len() - before).max(1))
                    .clamp(1, BATCH_MAX);
            }
            if count < asked || parcel.is_full() || fault.is_some() || !finished.is_empty() {
                break count == asked;
            }
        };
        finished.retain(|partition| !self.paused.contains(partition));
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
        fault.map_or(Ok(has_more), Err)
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

#[inline]
fn take(message: &Message, run: &mut Run, parcel: &mut Parcel, context: &Context) -> Result<()> {
    let offset = message.offset();
    match message.error() {
        None if run.wanted.contains(&offset) => {
            push(message, run.partition.index, parcel);
            run.wanted.start = offset + 1;
        }
        // Offsets have holes, so the last one before an end may never come.
        None | Some(RDKafkaErrorCode::PartitionEOF) => {
            run.wanted.start = run.wanted.start.max(offset.min(run.wanted.end))
        }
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
        // Claiming the partition again finds out what was lost.
        RDKafkaErrorCode::AutoOffsetReset => Err(Error::Transient(text)),
        // The client goes on after a batch that it cannot read, which would lose it.
        _ if is_lasting(code) => Err(Error::Failed(text)),
        _ => {
            context.warn(format!("{code:?}"), &text);
            Ok(())
        }
    }
}
