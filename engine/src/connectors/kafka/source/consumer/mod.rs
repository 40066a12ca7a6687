//! The half of the Kafka source on a [lane's](crate::runtime#glossary) reader thread: one member of the consumer group.
//!
//! The group waits for the answer to each assignment and revocation. The lane gives it once its sinks are ready.

mod fill;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer, RebalanceProtocol};
use rdkafka::error::KafkaError;
use rdkafka::{Offset, TopicPartitionList};

pub use self::fill::push_message;
use super::rivals::ClientTag;
use super::shared::Shared;
use crate::connectors::kafka::client::native::FetchQueue;
use crate::connectors::kafka::client::{
    Client, ClientCallbacks, ClientSettings, GroupEvent, commit_list, fetch_list, is_lasting,
    lasting_reason, partition_list, seek,
};
use crate::error::{Doing, Error, Result};
use crate::runtime::parcel::Parcel;
use crate::runtime::position::{FeedPositions, Partition};
use crate::runtime::progress::Start;
use crate::runtime::sink::Membership;
use crate::runtime::source::{Fill, Source, SourceEvent};

/// Polling keeps the membership, so it is done this often even when no event waits.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How often the supervisor is told how far each partition has been read.
const REPORT_INTERVAL: Duration = Duration::from_millis(500);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// The client of one lane, whose queue and fetches fit in about `memory` bytes.
pub fn new_client(
    settings: &ClientSettings,
    feed_name: &str,
    tag: &ClientTag,
    lane: usize,
    memory: usize,
) -> Result<Client> {
    let mut config = settings.consumer(memory);
    let stated_id = settings.get("client.id").unwrap_or("geosluice");
    config.set("client.id", tag.client_id(stated_id));
    // Two members with one static id would fence each other.
    if let Some(id) = settings.get("group.instance.id")
        && lane > 0
    {
        config.set("group.instance.id", format!("{id}-{lane}"));
    }
    Client::new(&config, ClientCallbacks::logging_as(feed_name))
}

pub struct GroupConsumer<'a> {
    shared: &'a Shared,
    lane: usize,
    client: &'a BaseConsumer<ClientCallbacks>,
    fetch_queue: FetchQueue<'a>,
    /// The partitions that the group has given this lane, even before the lane has answered.
    owned: BTreeSet<Partition>,
    /// Those whose starts are known.
    cursors: BTreeMap<Partition, FetchCursor>,
    /// Partitions that have reached their end.
    paused: Vec<Partition>,
    unanswered: Option<Rebalance>,
    /// An acknowledgement that the client would not even send.
    refused_commit: Option<Error>,
    /// How many messages to take at once, so that large ones do not overfill a parcel.
    batch_len: usize,
    polled_at: Instant,
    reported_at: Instant,
}

/// How far one partition has been read.
struct FetchCursor {
    /// The offsets that are yet to be read.
    wanted: Range<i64>,
    topic_id: String,
    /// A leader epoch whose log held all that has been read.
    leader_epoch: Option<i32>,
}

/// What the group is waiting for an answer to.
enum Rebalance {
    Assign,
    Revoke(Vec<Partition>),
}

impl<'a> GroupConsumer<'a> {
    /// Call this on the reader's thread, which the client will then unpark.
    pub fn join(
        shared: &'a Shared,
        lane: usize,
        client: &'a BaseConsumer<ClientCallbacks>,
    ) -> Result<Self> {
        let fetch_queue = FetchQueue::new(client);
        let topics: Vec<_> = shared
            .offsets
            .topics
            .names
            .iter()
            .map(String::as_str)
            .collect();
        client.subscribe(&topics).or_fail("cannot join the group")?;
        Ok(Self {
            shared,
            lane,
            client,
            fetch_queue,
            owned: BTreeSet::new(),
            cursors: BTreeMap::new(),
            paused: Vec::new(),
            unanswered: None,
            refused_commit: None,
            batch_len: 1,
            polled_at: Instant::now(),
            reported_at: Instant::now(),
        })
    }

    /// Leaves the group, unless its broker is down.
    pub fn leave(mut self) {
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        let is_closing = self.client.close_queue().is_ok();
        while is_closing && !self.client.closed() && Instant::now() < deadline {
            // Nothing is left to protect, so a failed answer only costs the wait.
            let _ = match self.unanswered.take() {
                Some(Rebalance::Revoke(partitions)) => self.unassign(&partitions),
                Some(Rebalance::Assign) => self.assign(&[], &[]),
                None => self
                    .poll_group()
                    .map(|_| std::thread::park_timeout(Duration::from_millis(2))),
            };
        }
    }

    fn poll_group(&mut self) -> Result<Option<GroupEvent>> {
        self.polled_at = Instant::now();
        match self.client.poll(Duration::ZERO) {
            Some(Err(KafkaError::MessageConsumptionFatal(code))) => {
                let fatal = self.client.client().fatal_error();
                let reason = fatal.map_or(code.to_string(), |(_, reason)| reason);
                return Err(Error::Failed(format!("Kafka: {reason}")));
            }
            Some(Err(KafkaError::MessageConsumption(code))) if is_lasting(code) => {
                return Err(Error::Failed(format!("Kafka: {}", lasting_reason(code))));
            }
            Some(Ok(_)) => {
                unreachable!(
                    "every partition is forwarded to the fetch queue before it is assigned"
                )
            }
            _ => {}
        }
        let event = self.client.context().next_event();
        match &event {
            Some(GroupEvent::Assigned(_)) => self.unanswered = Some(Rebalance::Assign),
            Some(GroupEvent::Revoked { partitions, .. }) => {
                self.unanswered = Some(Rebalance::Revoke(partitions.clone()));
            }
            Some(GroupEvent::Committed(_)) | None => {}
        }
        Ok(event)
    }

    fn translate(&mut self, event: GroupEvent) -> SourceEvent {
        let metrics = &self.shared.metrics;
        match event {
            GroupEvent::Assigned(partitions) => {
                metrics.rebalances.add(1);
                metrics.health.set_ready(!self.shared.stop.is_requested());
                self.owned.extend(partitions.iter().cloned());
                SourceEvent::Assigned(partitions)
            }
            GroupEvent::Revoked {
                partitions,
                is_lost: false,
            } => SourceEvent::Revoked(partitions),
            GroupEvent::Revoked {
                partitions,
                is_lost: true,
            } => {
                self.shared
                    .was_in_group_first
                    .store(false, Ordering::Relaxed);
                metrics.health.set_ready(false);
                SourceEvent::Lost(partitions)
            }
            GroupEvent::Committed(result) => SourceEvent::Acknowledged(
                result.map_err(|error| Error::Transient(error.to_string())),
            ),
        }
    }

    fn report_reading(&mut self) {
        self.reported_at = Instant::now();
        let mut statuses = self.shared.partitions.lock().unwrap();
        for status in statuses.values_mut() {
            if status.lane == Some(self.lane) {
                status.lane = None;
            }
        }
        for partition in &self.owned {
            let status = statuses.entry(partition.clone()).or_default();
            status.lane = Some(self.lane);
            status.read = self
                .cursors
                .get(partition)
                .map(|cursor| cursor.wanted.start);
        }
    }

    fn is_incremental(&self) -> bool {
        matches!(
            self.client.rebalance_protocol(),
            RebalanceProtocol::Cooperative
        )
    }

    fn set_cursors(&mut self, starts: &[Start]) {
        for start in starts {
            let cursor = FetchCursor {
                wanted: start.position.next..start.end.unwrap_or(i64::MAX),
                topic_id: start.position.topic_id.clone(),
                leader_epoch: start.position.leader_epoch,
            };
            self.cursors.insert(start.partition.clone(), cursor);
        }
        self.report_reading();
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
}

impl Source for GroupConsumer<'_> {
    fn next_event(&mut self) -> Result<Option<SourceEvent>> {
        if let Some(error) = self.refused_commit.take() {
            return Ok(Some(SourceEvent::Acknowledged(Err(error))));
        }
        if self.reported_at.elapsed() >= REPORT_INTERVAL {
            self.report_reading();
        }
        while self.fetch_queue.has_events() || self.polled_at.elapsed() >= POLL_INTERVAL {
            if let Some(event) = self.poll_group()? {
                return Ok(Some(self.translate(event)));
            }
        }
        Ok(None)
    }

    fn fill(&mut self, parcel: &mut Parcel) -> Result<Fill> {
        if self.take_messages(parcel)? {
            return Ok(Fill::More);
        }
        if self.cursors.values().all(|cursor| cursor.wanted.is_empty()) {
            return Ok(Fill::Exhausted);
        }
        Ok(Fill::Idle)
    }

    fn assign(&mut self, partitions: &[Partition], starts: &[Start]) -> Result<()> {
        self.unanswered = None;
        self.set_cursors(starts);
        for partition in partitions {
            self.fetch_queue.receive_from(partition);
        }
        let list = self.fetch_list(partitions.iter());
        let assigned = if self.is_incremental() {
            self.client.incremental_assign(&list)
        } else {
            self.client.assign(&list)
        };
        assigned.or_fail("cannot take the assigned partitions")
    }

    fn seek(&mut self, starts: &[Start]) -> Result<()> {
        self.set_cursors(starts);
        self.resume(|partition| starts.iter().any(|start| start.partition == *partition))?;
        let list = self.fetch_list(starts.iter().map(|start| &start.partition));
        // Once the client has found an offset out of range, only a new assignment revives its partition.
        seek(self.client, list).map_err(|error| Error::Restart(format!("cannot rewind: {error}")))
    }

    fn unassign(&mut self, partitions: &[Partition]) -> Result<()> {
        self.unanswered = None;
        self.owned
            .retain(|partition| !partitions.contains(partition));
        self.cursors
            .retain(|partition, _| !partitions.contains(partition));
        self.report_reading();
        // A pause would outlive the assignment.
        self.resume(|partition| partitions.contains(partition))?;
        let unassigned = if self.is_incremental() {
            self.client
                .incremental_unassign(&without_offsets(partitions))
        } else {
            self.client.unassign()
        };
        unassigned.or_fail("cannot give up the revoked partitions")
    }

    fn acknowledge(&mut self, positions: &FeedPositions) {
        if let Err(code) = self.fetch_queue.commit(&commit_list(positions)) {
            self.refused_commit = Some(Error::Transient(code.to_string()));
        }
    }

    fn note_saved(&mut self, positions: &FeedPositions) {
        if positions.is_empty() {
            return;
        }
        let offsets = &self.shared.offsets;
        let all_sinks = Vec::from_iter(0..offsets.sinks.len());
        let mut statuses = self.shared.partitions.lock().unwrap();
        for (partition, position) in positions {
            offsets.last_seen.note(partition, position, &all_sinks);
            statuses.entry(partition.clone()).or_default().saved = Some(position.clone());
        }
        if offsets.ends.is_some() {
            self.shared.supervisor.unpark();
        }
    }

    fn membership(&mut self) -> Result<Option<Membership>> {
        let metadata = self.client.group_metadata();
        // A client that has lost its membership gives an empty one, and a broker checks no commit that has that.
        match metadata {
            Some(metadata) if !self.client.assignment_lost() => Ok(Some(Arc::new(metadata))),
            _ => Err(Error::Transient(
                "the group has taken this node's partitions away".into(),
            )),
        }
    }
}

fn without_offsets(partitions: &[Partition]) -> TopicPartitionList {
    partition_list(
        partitions
            .iter()
            .map(|partition| (partition, Offset::Invalid)),
    )
}
