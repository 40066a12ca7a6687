//! The half of the Kafka source on a [lane's](crate::runtime#glossary) reader thread: one member of the consumer group.
//!
//! The group waits for the answer to each assignment and revocation. The lane gives it once its sinks are ready.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;

use super::rivals::ClientTag;
use super::shared::{LogEnd, Shared};
use crate::connectors::kafka::client::native::GroupQueue;
use crate::connectors::kafka::client::{
    Client, ClientCallbacks, ClientSettings, GroupEvent, KafkaConsumer, commit_list, is_lasting,
    lasting_reason,
};
use crate::connectors::kafka::fetch::Fetcher;
use crate::error::{Doing, Error, Result};
use crate::runtime::observer::Trouble;
use crate::runtime::parcel::Parcel;
use crate::runtime::position::{FeedPositions, Partition};
use crate::runtime::progress::Start;
use crate::runtime::sink::Membership;
use crate::runtime::source::{Fill, Source, SourceEvent};
use crate::support::wake::Doorbell;

/// Polling keeps the membership, so it is done this often even when no event waits.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How often the supervisor is told how far each partition has been read.
const REPORT_INTERVAL: Duration = Duration::from_millis(500);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// The client of one lane, with what its fetcher is made from.
pub struct LaneClient {
    client: Client,
    config: ClientConfig,
    /// The lane's part of `--memory`, in bytes.
    memory: usize,
}

impl LaneClient {
    pub fn new(
        settings: &ClientSettings,
        feed_name: &str,
        tag: &ClientTag,
        lane: usize,
        memory: usize,
    ) -> Result<Self> {
        let mut config = settings.consumer(memory);
        let stated_id = settings.get("client.id").unwrap_or("geosluice");
        config.set("client.id", tag.client_id(stated_id));
        // Two members with one static id would fence each other.
        if let Some(id) = settings.get("group.instance.id")
            && lane > 0
        {
            config.set("group.instance.id", format!("{id}-{lane}"));
        }
        Ok(Self {
            client: Client::new(settings, &config, ClientCallbacks::logging_as(feed_name))?,
            config,
            memory,
        })
    }
}

pub struct GroupConsumer<'a> {
    shared: &'a Shared,
    lane: usize,
    client: &'a KafkaConsumer,
    group_queue: GroupQueue<'a>,
    fetcher: Box<dyn Fetcher + 'a>,
    /// The client, the fetcher and the worker all ring it.
    doorbell: Arc<Doorbell>,
    /// The partitions that the group has given this lane, even before the lane has answered.
    owned: BTreeSet<Partition>,
    /// The last known ends of its partitions, until they have been reached.
    ends: BTreeMap<Partition, LogEnd>,
    unanswered: Option<Rebalance>,
    /// An acknowledgement that the client would not even send.
    refused_commit: Option<Error>,
    polled_at: Instant,
    reported_at: Instant,
}

/// What the group is waiting for an answer to.
enum Rebalance {
    Assign,
    Revoke(Vec<Partition>),
}

impl<'a> GroupConsumer<'a> {
    pub fn join(shared: &'a Shared, lane: usize, lane_client: &'a LaneClient) -> Result<Self> {
        let LaneClient {
            client,
            config,
            memory,
        } = lane_client;
        let doorbell = Doorbell::new()?;
        let group_queue = GroupQueue::new(client, doorbell.waker());
        let fetcher = shared.fetcher.open(client, config, *memory, &doorbell)?;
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
            group_queue,
            fetcher,
            doorbell,
            owned: BTreeSet::new(),
            ends: BTreeMap::new(),
            unanswered: None,
            refused_commit: None,
            polled_at: Instant::now(),
            reported_at: Instant::now(),
        })
    }

    /// Leaves the group, unless its broker is down.
    pub fn leave(mut self) {
        self.shared
            .metrics
            .health
            .clear(Trouble::Unfetched(self.lane));
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        let is_closing = self.client.close_queue().is_ok();
        while is_closing && !self.client.closed() && Instant::now() < deadline {
            // Nothing is left to protect, so a failed answer only costs the wait.
            let _ = match self.unanswered.take() {
                Some(Rebalance::Revoke(partitions)) => self.unassign(&partitions),
                Some(Rebalance::Assign) => self.assign(&[], &[]),
                None => self
                    .poll_group()
                    .map(|_| self.doorbell.wait(Vec::new(), Duration::from_millis(2))),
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
            status.read = self.fetcher.next_offset(partition);
            // An earlier end stays until it is reached, or a lane that is always a little behind would reach none.
            if let Some(end) = status.end.take() {
                self.ends.entry(partition.clone()).or_insert(end);
            }
        }
        self.ends
            .retain(|partition, _| self.owned.contains(partition));
    }
}

impl Source for GroupConsumer<'_> {
    fn wait(&mut self, pause: Duration) {
        self.fetcher.wait(pause);
    }

    fn waker(&self) -> Waker {
        self.doorbell.waker()
    }

    fn next_event(&mut self) -> Result<Option<SourceEvent>> {
        if let Some(error) = self.refused_commit.take() {
            return Ok(Some(SourceEvent::Acknowledged(Err(error))));
        }
        if self.reported_at.elapsed() >= REPORT_INTERVAL {
            self.report_reading();
            let health = &self.shared.metrics.health;
            health.note(Trouble::Unfetched(self.lane), self.fetcher.is_stalled());
        }
        while self.group_queue.has_events() || self.polled_at.elapsed() >= POLL_INTERVAL {
            if let Some(event) = self.poll_group()? {
                return Ok(Some(self.translate(event)));
            }
        }
        self.fetcher.serve();
        Ok(None)
    }

    fn fill(&mut self, parcel: &mut Parcel) -> Result<Fill> {
        let filled = self.fetcher.fill(parcel)?;
        self.ends.retain(|partition, end| {
            let is_reached = self.fetcher.next_offset(partition) >= Some(end.offset);
            if is_reached {
                parcel.silences.push((partition.clone(), end.time));
            }
            !is_reached
        });
        Ok(filled)
    }

    fn assign(&mut self, partitions: &[Partition], starts: &[Start]) -> Result<()> {
        self.unanswered = None;
        self.fetcher.assign(partitions, starts)?;
        self.report_reading();
        Ok(())
    }

    fn seek(&mut self, starts: &[Start]) -> Result<()> {
        self.fetcher.seek(starts)?;
        self.report_reading();
        Ok(())
    }

    fn unassign(&mut self, partitions: &[Partition]) -> Result<()> {
        self.unanswered = None;
        self.owned
            .retain(|partition| !partitions.contains(partition));
        self.report_reading();
        self.fetcher.unassign(partitions)
    }

    fn acknowledge(&mut self, positions: &FeedPositions) {
        if let Err(code) = self.group_queue.commit(&commit_list(positions)) {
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
                "this consumer has lost its partitions in a rebalance".into(),
            )),
        }
    }
}
