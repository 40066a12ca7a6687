//! The direct fetcher. The reader's thread fetches from the leaders itself, and walks their batches into parcels.
//!
//! ```text
//!  ask ──▶ a link to each broker ──▶ answer ──▶ the backlog ──▶ parcels
//!   ▲                                   │                          │
//!   └──── where each partition stands ◀─┴──────── after damage ◀───┘
//! ```
//!
//! Each broker has at most one request under way, and nothing blocks, so a dead broker holds up only its own
//! partitions. The next fetch leaves as soon as a response has arrived, if the one before that has been read.

mod answer;
mod ask;
mod backlog;
mod broker;
mod link;
mod metadata;
mod partition;
mod request;
mod settings;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;

use self::backlog::{Backlog, Fault};
use self::broker::Broker;
use self::link::Link;
use self::metadata::{Metadata, Refresh};
use self::partition::{Outcome, PartitionFetch};
pub use self::settings::DirectSettings;
use super::Fetcher;
use super::cursor::Cursors;
use crate::connectors::kafka::batch::Damage;
use crate::connectors::kafka::client::native::FetchQueue;
use crate::connectors::kafka::client::{self, KafkaConsumer, partition_list};
use crate::error::{Doing, Error, Result};
use crate::runtime::parcel::{Numbering, Parcel};
use crate::runtime::position::Partition;
use crate::runtime::progress::Start;
use crate::runtime::source::Fill;
use crate::support::wake::Doorbell;

/// A partition counts as stalled once its fetch is this late.
const STALL_TIME: Duration = Duration::from_secs(5);

/// What happens at a broker or a batch that only librdkafka can read.
pub enum Fallback {
    /// This is set, and the feed restarts.
    Allowed(Arc<AtomicBool>),
    Forbidden,
}

pub struct DirectFetcher<'c> {
    client: &'c KafkaConsumer,
    /// Takes what the client says of its paused partitions, which is of no use.
    unused_queue: FetchQueue<'c>,
    settings: DirectSettings,
    fallback: Fallback,
    doorbell: Arc<Doorbell>,
    cursors: Cursors,
    partitions: BTreeMap<Partition, PartitionFetch>,
    backlog: Backlog,
    brokers: Vec<Broker>,
    metadata: Metadata,
    refresh: Refresh,
    last_metadata_broker: Option<Arc<str>>,
    /// When a link was last opened only to ask for metadata.
    extra_link_opened_at: Option<Instant>,
    /// A fault that is not of one partition.
    failure: Option<Error>,
}

impl<'c> DirectFetcher<'c> {
    pub fn new(
        client: &'c KafkaConsumer,
        settings: DirectSettings,
        fallback: Fallback,
        doorbell: &Arc<Doorbell>,
    ) -> Self {
        let now = Instant::now();
        let mut fetcher = Self {
            client,
            unused_queue: FetchQueue::new(client, doorbell.waker()),
            backlog: Backlog::new(settings.wire.response_bytes_max),
            settings,
            fallback,
            doorbell: Arc::clone(doorbell),
            cursors: Cursors::default(),
            partitions: BTreeMap::new(),
            brokers: Vec::new(),
            metadata: Metadata::default(),
            refresh: Refresh::new(now),
            last_metadata_broker: None,
            extra_link_opened_at: None,
            failure: None,
        };
        fetcher.update_brokers(now);
        fetcher
    }

    /// Keeps one broker for each address that the settings or the metadata name.
    fn update_brokers(&mut self, now: Instant) {
        let mut known: HashMap<_, _> = std::mem::take(&mut self.brokers)
            .into_iter()
            .map(|broker| (Arc::clone(&broker.link.address), broker))
            .collect();
        let mut addresses = self.metadata.brokers.clone();
        addresses.extend(self.settings.bootstrap_servers.iter().cloned());
        addresses.sort();
        addresses.dedup();
        for address in addresses {
            let broker = known.remove(&address);
            self.brokers
                .push(broker.unwrap_or_else(|| Broker::new(address, now)));
        }
    }

    /// Gives each partition that has more to fetch to its leader.
    fn route(&mut self, now: Instant) {
        let mut by_leader = HashMap::<&str, Vec<_>>::new();
        for (partition, fetch) in &mut self.partitions {
            if !fetch.is_active() {
                continue;
            }
            if let Some(topic) = self.metadata.topic(&partition.topic)
                && let Outcome::Fault(fault) = fetch.check_topic(partition, topic)
            {
                self.backlog.push(partition, Err(fault));
            } else if let Some(leader) = self.metadata.leader(partition) {
                by_leader
                    .entry(&leader.address)
                    .or_default()
                    .push(partition);
            } else {
                self.refresh.note_fault(now);
            }
        }
        for broker in &mut self.brokers {
            let led = by_leader.remove(&*broker.link.address);
            broker.set_partitions(led.unwrap_or_default());
        }
    }

    /// Fetches a damaged batch again, or fails if that has not helped.
    fn handle_damage(&mut self, partition: &Partition, damage: &Damage) -> Result<()> {
        let now = Instant::now();
        let cursor = self.cursors.get(partition).expect("it has been fetched");
        let fetch = self.partitions.get_mut(partition).expect("it has a cursor");
        let offset = cursor.wanted.start;
        let text = format!("{partition}: cannot read the batch at offset {offset}: {damage}");
        self.backlog.discard(partition);
        let is_old_format = matches!(damage, Damage::OldFormat(_));
        if fetch.retry_damage(cursor, now) {
            if !is_old_format {
                self.warn("damage", &format!("{text}; fetching it again"));
            }
            self.route(now);
            return Ok(());
        }
        if is_old_format {
            return Err(self.fall_back(&text));
        }
        Err(Error::Failed(text))
    }

    /// The error for something that only librdkafka can read.
    fn fall_back(&self, why: &str) -> Error {
        let Fallback::Allowed(needs_librdkafka) = &self.fallback else {
            return Error::Failed(format!("{why}; remove source.fetcher to use librdkafka"));
        };
        needs_librdkafka.store(true, Ordering::Relaxed);
        Error::Restart(format!("{why}; fetching with librdkafka from now on"))
    }

    fn warn(&self, kind: &str, message: &str) {
        self.client.context().warn(kind.into(), message);
    }
}

impl Fetcher for DirectFetcher<'_> {
    fn assign(&mut self, partitions: &[Partition], starts: &[Start]) -> Result<()> {
        for partition in partitions {
            self.unused_queue.receive_from(partition);
        }
        // The client cannot be given a partition that is paused already. At its end, it fetches nothing meanwhile.
        let list = partition_list(partitions.iter().map(|partition| (partition, Offset::End)));
        client::assign(self.client, &list)?;
        self.client
            .pause(&list)
            .or_fail("cannot accept the assigned partitions")?;
        self.seek(starts)
    }

    fn seek(&mut self, starts: &[Start]) -> Result<()> {
        let now = Instant::now();
        self.cursors.set(starts);
        for Start { partition, .. } in starts {
            let cursor = self.cursors.get(partition).expect("it has just been set");
            self.backlog.discard(partition);
            self.partitions
                .insert(partition.clone(), PartitionFetch::new(cursor, now));
        }
        self.route(now);
        Ok(())
    }

    fn unassign(&mut self, partitions: &[Partition]) -> Result<()> {
        self.cursors.remove(partitions);
        for partition in partitions {
            self.backlog.discard(partition);
            self.partitions.remove(partition);
        }
        self.route(Instant::now());
        client::unassign(self.client, partitions)
    }

    fn serve(&mut self) {
        self.unused_queue.clear();
        let now = Instant::now();
        for broker in &mut self.brokers {
            broker.release_responses();
        }
        self.take_answers(now);
        self.ask_for_metadata(now);
        self.ask_leaders(now);
    }

    fn fill(&mut self, parcel: &mut Parcel) -> Result<Fill> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        parcel.manifest.numbering = Numbering::InEnvelopes;
        let had_backlog = !self.backlog.is_empty();
        match self.backlog.fill(&mut self.cursors, parcel) {
            Some((_, Fault::Error(error))) => return Err(error),
            Some((_, Fault::Unsupported(why))) => return Err(self.fall_back(&why)),
            Some((partition, Fault::Damage(damage))) => self.handle_damage(&partition, &damage)?,
            None => {}
        }
        // Even if the backlog is empty now, the caller must come back, since there is room for another fetch.
        if had_backlog {
            return Ok(Fill::More);
        }
        Ok(self.cursors.when_drained())
    }

    fn is_stalled(&mut self) -> bool {
        let now = Instant::now();
        for broker in &self.brokers {
            // A slow sink or a slow network is not a leader's silence.
            let is_arriving = broker.link.is_receiving() && broker.link.silence(now) < STALL_TIME;
            if broker.has_room() && !is_arriving {
                continue;
            }
            for partition in broker.partitions() {
                let fetch = self.partitions.get_mut(partition);
                fetch.expect("it was routed").note_heard(now);
            }
        }
        let limit = self.settings.fetch_wait_max + STALL_TIME;
        let mut partitions = self.partitions.iter();
        let Some((partition, fetch)) = partitions.find(|(_, fetch)| fetch.silence(now) > limit)
        else {
            return false;
        };
        let seconds = fetch.silence(now).as_secs();
        self.warn(
            "stall",
            &format!("{partition}: no fetch has succeeded for {seconds} seconds"),
        );
        true
    }

    fn next_offset(&self, partition: &Partition) -> Option<i64> {
        self.cursors.next_offset(partition)
    }

    fn wait(&self, pause: Duration) {
        let links = self.brokers.iter().map(|broker| &broker.link);
        let sockets = links.filter_map(Link::readiness).collect();
        self.doorbell.wait(sockets, pause);
    }
}
