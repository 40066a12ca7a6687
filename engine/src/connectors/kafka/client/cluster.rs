//! Questions to a cluster, asked by a client that joins no group.
//!
//! A client can go on asking a broker that has left the cluster, or that is no longer the group's coordinator. So one
//! whose question fails is replaced.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::metadata::Metadata;

use super::native::{self, GroupMember};
use super::offsets::committed_positions;
use super::{
    ClientSettings, Context, Handle, commit_list, diagnosis, log_positions, partition_list,
};
use crate::error::{Doing, Error, Result};
use crate::runtime::position::{Offsets, Partition, Positions, TopicIds};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// Keeps quick failures from making a new connection each. A timeout always takes longer.
const CLIENT_AGE_MIN: Duration = Duration::from_secs(2);
/// A topic that was made a moment ago may not be known to every broker yet.
const NEW_TOPIC_GRACE: Duration = Duration::from_secs(2);

pub type Client = Handle<BaseConsumer<Context>>;

pub struct Cluster {
    /// With the time at which it was made.
    client: Mutex<(Arc<Client>, Instant)>,
    pub settings: ClientSettings,
    pub id: String,
}

fn new_client(settings: &ClientSettings) -> Result<Client> {
    let client = Client::new(&settings.observer(), Context::default())?;
    // A question makes it connect now, and not at its first tick a second later. The answer is not needed.
    let _ = client.fetch_metadata(None, Duration::ZERO);
    Ok(client)
}

/// Empties a client's queue of logs and errors, which would otherwise grow.
fn serve_events(client: &Client) {
    while client.poll(Duration::from_millis(1)).is_some() {}
}

impl Cluster {
    /// The client retries a wrong address for ever, so this waits for a first answer, but not for long.
    pub fn connect(settings: &ClientSettings) -> Result<Self> {
        let client = new_client(settings)?;
        let deadline = Instant::now() + CONNECT_TIMEOUT;
        loop {
            if let Some(id) = client.client().fetch_cluster_id(Duration::from_millis(200)) {
                return Ok(Self {
                    client: Mutex::new((Arc::new(client), Instant::now())),
                    settings: settings.clone(),
                    id,
                });
            }
            serve_events(&client);
            let faults = client.context().faults();
            // One of several brokers may be all that is wrong.
            let is_hopeless = diagnosis::is_certain(&faults) && !settings.brokers().contains(',');
            if is_hopeless || Instant::now() >= deadline {
                let why = diagnosis::explain(&faults, settings);
                return Err(Error::Failed(format!(
                    "cannot reach Kafka at {}: {why}",
                    settings.brokers()
                )));
            }
        }
    }

    pub fn client(&self) -> Arc<Client> {
        let (client, _) = &*self.client.lock().unwrap();
        Arc::clone(client)
    }

    /// Goes on with a client that has cached nothing.
    pub fn replace_client(&self) -> Result<()> {
        let fresh = (Arc::new(new_client(&self.settings)?), Instant::now());
        let stale = std::mem::replace(&mut *self.client.lock().unwrap(), fresh);
        // Closing it takes time, so the lock is given up first.
        drop(stale);
        Ok(())
    }

    pub fn serve_events(&self) {
        serve_events(&self.client());
    }

    fn ask<T>(&self, question: impl FnOnce(&Client) -> Result<T>) -> Result<T> {
        let (client, made_at) = self.client.lock().unwrap().clone();
        let answer = question(&client);
        let is_suspect =
            matches!(answer, Err(Error::Transient(_))) && made_at.elapsed() > CLIENT_AGE_MIN;
        if is_suspect && Arc::ptr_eq(&client, &self.client()) {
            self.replace_client()?;
        }
        answer
    }

    fn metadata(&self, topic: &str) -> Result<Metadata> {
        let metadata = self.ask(|client| {
            client
                .fetch_metadata(Some(topic), REQUEST_TIMEOUT)
                .or_retry(format_args!("cannot look up the topic `{topic}`"))
        })?;
        self.settings.learn_brokers(addresses(&metadata));
        Ok(metadata)
    }

    /// A broker that has just answered, for an admin request. librdkafka's in-process cluster takes none.
    fn admin_broker(&self, topic: &str) -> Result<Option<i32>> {
        let metadata = self.metadata(topic)?;
        let is_broker = |id: i32| metadata.brokers().iter().any(|broker| broker.id() == id);
        let controller = native::controller_id(&self.client());
        if !is_broker(controller) {
            // A real cluster names no controller only while it is choosing one.
            if controller < 0 && metadata.brokers().len() > 1 {
                return Err(Error::Transient("the cluster has no controller yet".into()));
            }
            return Ok(None);
        }
        let answered = metadata.orig_broker_id();
        Ok(Some(if is_broker(answered) {
            answered
        } else {
            controller
        }))
    }

    pub fn partitions(&self, topics: &[String]) -> Result<Vec<Partition>> {
        let mut partitions = Vec::new();
        for topic in topics {
            let count = self
                .partition_count(topic)?
                .ok_or_else(|| self.missing(topic))?;
            partitions.extend((0..count as i32).map(|index| Partition::new(&**topic, index)));
        }
        Ok(partitions)
    }

    pub fn missing(&self, topic: &str) -> Error {
        let brokers = self.settings.brokers();
        Error::Failed(format!("the topic `{topic}` does not exist on {brokers}"))
    }

    /// `None` if the topic does not exist.
    pub fn partition_count(&self, topic: &str) -> Result<Option<usize>> {
        use RDKafkaErrorCode::{TopicAuthorizationFailed, UnknownTopic, UnknownTopicOrPartition};
        let deadline = Instant::now() + NEW_TOPIC_GRACE;
        loop {
            let metadata = self.metadata(topic)?;
            let code = match metadata.topics().first() {
                Some(found) => match found.error() {
                    Some(code) => code.into(),
                    None => return Ok(Some(found.partitions().len())),
                },
                None => UnknownTopic,
            };
            match code {
                TopicAuthorizationFailed => {
                    return Err(Error::Failed(format!(
                        "no permission for the topic `{topic}`; ask for Describe and Read on it"
                    )));
                }
                _ if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(100)),
                UnknownTopicOrPartition | UnknownTopic => return Ok(None),
                _ => {
                    return Err(Error::Transient(format!(
                        "cannot look up the topic `{topic}`: {code}"
                    )));
                }
            }
        }
    }

    /// Topics that do not exist are left out. `topics` must not be empty.
    pub fn topic_ids(&self, topics: &[String]) -> Result<TopicIds> {
        let Some(broker) = self.admin_broker(&topics[0])? else {
            return Ok(TopicIds::new());
        };
        self.ask(|client| {
            native::topic_ids(client, broker, topics, REQUEST_TIMEOUT)
                .or_retry("cannot look up the topics' ids")
        })
    }

    /// It is empty for a login that may not read them.
    pub fn topic_settings(&self, topic: &str) -> Result<HashMap<String, String>> {
        let Some(broker) = self.admin_broker(topic)? else {
            return Ok(HashMap::new());
        };
        self.ask(|client| {
            native::topic_settings(client, broker, topic, REQUEST_TIMEOUT)
                .or_retry(format_args!("cannot look up the topic `{topic}`"))
        })
    }

    /// Does nothing if the topic exists.
    pub fn create_compacted_topic(&self, topic: &str) -> Result<()> {
        use RDKafkaErrorCode::{
            NotController, OperationTimedOut, RequestTimedOut, TopicAlreadyExists,
        };
        if self
            .metadata(topic)?
            .topics()
            .iter()
            .any(|found| found.error().is_none())
        {
            return Ok(());
        }
        let doing = format!("cannot make the topic `{topic}`");
        self.ask(
            |client| match native::create_compacted_topic(client, topic, REQUEST_TIMEOUT) {
                Err(TopicAlreadyExists) => Ok(()),
                answer @ Err(NotController | OperationTimedOut | RequestTimedOut) => {
                    answer.or_retry(doing)
                }
                answer => answer.or_fail(doing),
            },
        )
    }

    /// The members of the feed's group, if the brokers tell. `topic` is one that the feed reads.
    pub fn group_members(&self, topic: &str) -> Result<Vec<GroupMember>> {
        use RDKafkaErrorCode::{
            GroupAuthorizationFailed, GroupIdNotFound, UnsupportedFeature, UnsupportedVersion,
        };
        if self.admin_broker(topic)?.is_none() {
            return Ok(Vec::new());
        }
        let group = &self.settings.group_id;
        self.ask(
            |client| match native::group_members(client, group, REQUEST_TIMEOUT) {
                // Reading the positions reports a missing permission.
                Err(
                    GroupIdNotFound
                    | GroupAuthorizationFailed
                    | UnsupportedFeature
                    | UnsupportedVersion,
                ) => Ok(Vec::new()),
                answer => answer.or_retry(format_args!("cannot look up the group `{group}`")),
            },
        )
    }

    /// Whether `other` is this cluster, which has the `topics`, perhaps through another listener.
    ///
    /// The cluster id does not settle that, as container images come with a fixed one. A topic's id is random.
    pub fn is_same_as(&self, other: &Self, topics: &[String]) -> Result<bool> {
        let Some(topic) = topics.first().filter(|_| self.id == other.id) else {
            return Ok(false);
        };
        let own_brokers = addresses(&self.metadata(topic)?);
        if !own_brokers.is_disjoint(&addresses(&other.metadata(topic)?)) {
            return Ok(true);
        }
        let ids = self.topic_ids(topics)?;
        Ok(!ids.is_empty() && ids == other.topic_ids(topics)?)
    }

    pub fn earliest(&self, partitions: &[Partition]) -> Result<Offsets> {
        self.offsets_at(partitions, Offset::Beginning)
    }

    /// The first offset that a consumer cannot read yet, which an open transaction holds back.
    pub fn latest(&self, partitions: &[Partition]) -> Result<Offsets> {
        self.offsets_at(partitions, Offset::End)
    }

    /// The latest offsets, each with the epoch of the present leader.
    pub fn heads(&self, partitions: &[Partition]) -> Result<Positions> {
        self.positions_at(partitions, Offset::End)
    }

    /// The end of the log, past open transactions too. It takes a client of its own.
    pub fn log_end(&self, partition: &Partition) -> Result<i64> {
        let mut config = self.settings.observer();
        config.set("isolation.level", "read_uncommitted");
        let (_, end) = Client::new(&config, Context::default())?
            .fetch_watermarks(&partition.topic, partition.index, REQUEST_TIMEOUT)
            .or_retry(partition)?;
        Ok(end)
    }

    /// `time` is Unix milliseconds, or one of the two ends. Partitions with nothing that late are left out.
    pub fn offsets_at(&self, partitions: &[Partition], time: Offset) -> Result<Offsets> {
        let positions = self.positions_at(partitions, time)?;
        Ok(positions
            .into_iter()
            .map(|(partition, position)| (partition, position.next))
            .collect())
    }

    fn positions_at(&self, partitions: &[Partition], time: Offset) -> Result<Positions> {
        if partitions.is_empty() {
            return Ok(Positions::new());
        }
        let asked = partition_list(partitions.iter().map(|partition| (partition, time)));
        let found = self.ask(|client| {
            let list = client
                .offsets_for_times(asked, REQUEST_TIMEOUT)
                .or_retry("cannot look up offsets")?;
            log_positions(&list)
        })?;
        if found.len() < partitions.len() && !matches!(time, Offset::Offset(_)) {
            return Err(Error::Transient("a partition has no leader yet".into()));
        }
        Ok(found)
    }

    /// Moves the group's positions from outside, which its broker allows only while it has no members.
    pub fn commit(&self, positions: &Positions) -> Result<()> {
        use RDKafkaErrorCode::{
            IllegalGeneration, RebalanceInProgress, StaleMemberEpoch, UnknownMemberId,
        };
        let group = &self.settings.group_id;
        let doing = format!("cannot move the positions of the group `{group}`");
        let list = commit_list(positions);
        let commit =
            move |client: &BaseConsumer<Context>| Ok(client.commit(&list, CommitMode::Sync));
        match self.ask(|client| client.call(REQUEST_TIMEOUT, &doing, commit))? {
            Err(KafkaError::ConsumerCommit(
                UnknownMemberId | IllegalGeneration | RebalanceInProgress | StaleMemberEpoch,
            )) => Err(Error::Failed(format!(
                "the feed is running: the group `{group}` has members. Stop them first; \
                 one that was killed counts until its session ends"
            ))),
            other => other.or_retry(doing),
        }
    }

    /// The group's positions. Partitions that have none are left out.
    pub fn committed(&self, partitions: &[Partition]) -> Result<Positions> {
        if partitions.is_empty() {
            return Ok(Positions::new());
        }
        let group = &self.settings.group_id;
        let asked = partition_list(
            partitions
                .iter()
                .map(|partition| (partition, Offset::Invalid)),
        );
        let list = self.ask(|client| match client.committed_offsets(asked, REQUEST_TIMEOUT) {
            Err(error) if error.rdkafka_error_code() == Some(RDKafkaErrorCode::GroupAuthorizationFailed) => {
                Err(Error::Failed(format!(
                    "no permission for the group `{group}`; ask for Read on it, or set source.group_id"
                )))
            }
            other => other.or_retry(format_args!("cannot read the positions of the group `{group}`")),
        })?;
        committed_positions(&list)
    }
}

fn addresses(metadata: &Metadata) -> BTreeSet<String> {
    let mut addresses = BTreeSet::new();
    for broker in metadata.brokers() {
        let host = broker.host();
        let port = broker.port();
        let is_ipv6 = host.contains(':') && !host.starts_with('[');
        addresses.insert(if is_ipv6 {
            format!("[{host}]:{port}")
        } else {
            format!("{host}:{port}")
        });
    }
    addresses
}
