//! One member of the consumer group: it carries out the ledger's actions, and fills parcels.

mod fill;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer, RebalanceProtocol};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

pub use self::fill::push;
use super::Badge;
use crate::connectors::kafka::client::native::Inbox;
use crate::connectors::kafka::client::{
    Client, ClientSettings, Context, GroupEvent, commit_list, fetch_list, is_lasting,
    lasting_reason, partition_list, seek,
};
use crate::error::{Doing, Error, Result};

use crate::runtime::position::{Offsets, Partition, Positions};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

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
