//! Looks up a cluster's topics, offsets and groups, through a consumer that joins no group.
//!
//! librdkafka can keep sending requests to a broker that has left the cluster, or that is no longer
//! the group's coordinator. So after a transient failure the client is replaced, and a retry starts
//! afresh.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::metadata::Metadata;

use super::native::{self, GroupMember, NewTopic};
use super::offsets::committed_positions;
use super::{
    Client, ClientCallbacks, ClientSettings, KafkaConsumer, Watermarks, commit_list, diagnosis,
    log_positions, partition_list, without_offsets,
};
use crate::error::{Doing, Error, Result};
use crate::runtime::position::{FeedPositions, Offsets, Partition, Positions, TopicIds};
use crate::support::retry::retry_for;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// A younger client is not replaced, so that quick failures do not each open a new connection. A
/// request that times out always takes longer than this.
const CLIENT_AGE_MIN: Duration = Duration::from_secs(2);
/// A topic that was made a moment ago may not be known to every broker yet.
const NEW_TOPIC_GRACE: Duration = Duration::from_secs(2);

pub struct Cluster {
    current: Mutex<CurrentClient>,
    pub settings: ClientSettings,
    /// The cluster id that the brokers report.
    pub id: String,
}

#[derive(Clone)]
struct CurrentClient {
    client: Arc<Client>,
    created_at: Instant,
}

impl CurrentClient {
    fn new(client: Client) -> Self {
        Self {
            client: Arc::new(client),
            created_at: Instant::now(),
        }
    }
}

fn new_client(settings: &ClientSettings) -> Result<Client> {
    let client = Client::new(
        settings,
        &settings.standalone_consumer(),
        ClientCallbacks::default(),
    )?;
    // A request makes it connect now, and not at its first tick a second later. The answer is not
    // needed.
    let _ = client.fetch_metadata(None, Duration::ZERO);
    Ok(client)
}

/// Empties a client's queue of logs and errors, which would otherwise grow.
fn serve_events(client: &Client) {
    while client.poll(Duration::from_millis(1)).is_some() {}
}

impl Cluster {
    /// Waits for a first answer, and explains why if none comes in time. On its own, librdkafka
    /// would retry a wrong address for ever.
    pub fn connect(settings: &ClientSettings) -> Result<Self> {
        if let Some(login) = &settings.login {
            retry_for(CONNECT_TIMEOUT, || login.credentials())?;
        }
        let client = new_client(settings)?;
        let deadline = Instant::now() + CONNECT_TIMEOUT;
        loop {
            if let Some(id) = client.client().fetch_cluster_id(Duration::from_millis(200)) {
                return Ok(Self {
                    current: Mutex::new(CurrentClient::new(client)),
                    settings: settings.clone(),
                    id,
                });
            }
            serve_events(&client);
            let errors = client.context().recent_errors();
            // With several brokers, the error may come from just one of them.
            let has_one_broker = !settings.brokers().contains(',');
            let is_hopeless = has_one_broker && errors.iter().any(diagnosis::is_permanent);
            if is_hopeless || Instant::now() >= deadline {
                let why = diagnosis::explain(&errors, settings);
                return Err(Error::Failed(format!(
                    "cannot reach Kafka at {}: {why}",
                    settings.brokers()
                )));
            }
        }
    }

    pub fn client(&self) -> Arc<Client> {
        Arc::clone(&self.current.lock().unwrap().client)
    }

    /// Goes on with a client that has cached nothing.
    pub fn replace_client(&self) -> Result<()> {
        let fresh = CurrentClient::new(new_client(&self.settings)?);
        let stale = std::mem::replace(&mut *self.current.lock().unwrap(), fresh);
        // Closing it takes time, so the lock is given up first.
        drop(stale);
        Ok(())
    }

    pub fn serve_events(&self) {
        serve_events(&self.client());
    }

    /// Runs a request, and replaces the client if the request fails with a transient error.
    fn request<T>(&self, send: impl FnOnce(&Client) -> Result<T>) -> Result<T> {
        let used = self.current.lock().unwrap().clone();
        let answer = send(&used.client);
        let is_transient = matches!(answer, Err(Error::Transient(_)));
        if is_transient && used.created_at.elapsed() > CLIENT_AGE_MIN {
            let is_already_replaced = !Arc::ptr_eq(&used.client, &self.client());
            if !is_already_replaced {
                self.replace_client()?;
            }
        }
        answer
    }

    fn metadata(&self, topic: &str) -> Result<Metadata> {
        let metadata = self.request(|client| {
            client
                .fetch_metadata(Some(topic), REQUEST_TIMEOUT)
                .or_retry(format_args!("cannot look up the topic `{topic}`"))
        })?;
        self.settings.learn_brokers(broker_addresses(&metadata));
        Ok(metadata)
    }

    /// The broker to send an admin request to: one that has just answered, or else the controller.
    ///
    /// `None` for librdkafka's mock cluster, which names no real controller and takes no admin
    /// requests.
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
        if is_broker(answered) {
            return Ok(Some(answered));
        }
        Ok(Some(controller))
    }

    /// All partitions of `topics`. It fails if a topic does not exist.
    pub fn partitions(&self, topics: &[String]) -> Result<Vec<Partition>> {
        let mut partitions = Vec::new();
        for topic in topics {
            let count = self
                .partition_count(topic)?
                .ok_or_else(|| self.missing(topic))?;
            partitions.extend((0..count as i32).map(|index| Partition::new(topic.as_str(), index)));
        }
        Ok(partitions)
    }

    /// The error for a topic that does not exist.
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
                        "no permission for the topic `{topic}`; grant the user Describe and Read on it"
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
        self.request(|client| {
            native::topic_ids(client, broker, topics, REQUEST_TIMEOUT)
                .or_retry("cannot look up the topics' ids")
        })
    }

    /// The topic's configuration, which is empty if the user has no permission to describe it.
    pub fn topic_settings(&self, topic: &str) -> Result<HashMap<String, String>> {
        let Some(broker) = self.admin_broker(topic)? else {
            return Ok(HashMap::new());
        };
        self.request(|client| {
            native::topic_settings(client, broker, topic, REQUEST_TIMEOUT)
                .or_retry(format_args!("cannot look up the topic `{topic}`"))
        })
    }

    /// Returns whether the topic exists already, in which case it does nothing.
    pub fn create_compacted_topic(&self, topic: &NewTopic) -> Result<bool> {
        let metadata = self.metadata(topic.name)?;
        let exists = metadata
            .topics()
            .iter()
            .any(|found| found.error().is_none());
        if exists {
            return Ok(true);
        }
        let doing = format!("cannot create the topic `{}`", topic.name);
        self.request(|client| {
            match native::create_compacted_topic(client, topic, REQUEST_TIMEOUT) {
                Err(RDKafkaErrorCode::TopicAlreadyExists) => Ok(true),
                answer => admin_outcome(answer, doing).map(|()| false),
            }
        })
    }

    /// Raises the number of a topic's partitions to `count`, unless another client has just done so.
    pub fn add_partitions(&self, topic: &str, count: usize) -> Result<()> {
        self.request(
            |client| match native::add_partitions(client, topic, count, REQUEST_TIMEOUT) {
                Err(RDKafkaErrorCode::InvalidPartitions) => Ok(()),
                answer => admin_outcome(answer, format_args!("cannot add partitions to `{topic}`")),
            },
        )
    }

    /// The members of the feed's consumer group, or none if the brokers will not describe it.
    /// `topic` is any that the feed reads.
    pub fn group_members(&self, topic: &str) -> Result<Vec<GroupMember>> {
        use RDKafkaErrorCode::{
            GroupAuthorizationFailed, GroupIdNotFound, UnsupportedFeature, UnsupportedVersion,
        };
        if self.admin_broker(topic)?.is_none() {
            return Ok(Vec::new());
        }
        let group = &self.settings.group_id;
        self.request(
            |client| match native::group_members(client, group, REQUEST_TIMEOUT) {
                // A missing permission is reported by `committed` instead.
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

    /// Whether `other` is this same cluster, perhaps through another listener. `topics` exist on
    /// this one.
    ///
    /// Equal cluster ids do not prove it, since container images come with a fixed one. A shared
    /// broker address does, and so do equal topic ids, which are random.
    pub fn is_same_as(&self, other: &Self, topics: &[String]) -> Result<bool> {
        if self.id != other.id {
            return Ok(false);
        }
        let Some(topic) = topics.first() else {
            return Ok(false);
        };
        let own_brokers = broker_addresses(&self.metadata(topic)?);
        let other_brokers = broker_addresses(&other.metadata(topic)?);
        if !own_brokers.is_disjoint(&other_brokers) {
            return Ok(true);
        }
        let ids = self.topic_ids(topics)?;
        Ok(!ids.is_empty() && ids == other.topic_ids(topics)?)
    }

    pub fn earliest(&self, partitions: &[Partition]) -> Result<Offsets> {
        self.offsets_at(partitions, Offset::Beginning)
    }

    /// The first offset of each partition that a consumer cannot read yet. An open transaction
    /// holds it back.
    pub fn latest(&self, partitions: &[Partition]) -> Result<Offsets> {
        self.offsets_at(partitions, Offset::End)
    }

    /// The latest offsets, each with the epoch of the present leader.
    pub fn latest_positions(&self, partitions: &[Partition]) -> Result<Positions> {
        self.positions_at(partitions, Offset::End)
    }

    /// The high watermark, which unlike `latest` lies past open transactions. It takes a client of
    /// its own.
    pub fn high_watermark(&self, partition: &Partition) -> Result<i64> {
        let ends = Watermarks::new(&self.settings)?.high(std::slice::from_ref(partition))?;
        let end = ends.get(partition).copied();
        end.ok_or_else(|| Error::Transient(format!("{partition} has no leader yet")))
    }

    /// The first offset at or after `time`, which is `Offset::Offset` with Unix milliseconds, or
    /// `Offset::Beginning` or `Offset::End`. A partition with no message that late is left out.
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
        let found = self.request(|client| {
            let list = client
                .offsets_for_times(asked, REQUEST_TIMEOUT)
                .or_retry("cannot look up offsets")?;
            log_positions(&list)
        })?;
        // Every partition has a beginning and an end, so only a timestamp may find nothing.
        let is_timestamp = matches!(time, Offset::Offset(_));
        if found.len() < partitions.len() && !is_timestamp {
            return Err(Error::Transient("a partition has no leader yet".into()));
        }
        Ok(found)
    }

    /// Commits offsets for the group without being a member. Kafka allows that only while the group
    /// is empty.
    pub fn commit(&self, positions: &FeedPositions) -> Result<()> {
        use RDKafkaErrorCode::{
            IllegalGeneration, RebalanceInProgress, StaleMemberEpoch, UnknownMemberId,
        };
        let group = &self.settings.group_id;
        let doing = format!("cannot commit offsets for the group `{group}`");
        let list = commit_list(positions);
        // A synchronous commit has no timeout of its own. The outer result is that of our deadline.
        let commit = move |client: &KafkaConsumer| Ok(client.commit(&list, CommitMode::Sync));
        let outcome = self.request(|client| client.call(REQUEST_TIMEOUT, &doing, commit))?;
        match outcome {
            Err(KafkaError::ConsumerCommit(
                UnknownMemberId | IllegalGeneration | RebalanceInProgress | StaleMemberEpoch,
            )) => Err(Error::Failed(format!(
                "the feed is running: the group `{group}` has members. Stop them first. A killed \
                 consumer remains a member until its session times out"
            ))),
            other => other.or_retry(doing),
        }
    }

    /// The group's committed offsets. Partitions that have none are left out.
    pub fn committed(&self, partitions: &[Partition]) -> Result<FeedPositions> {
        if partitions.is_empty() {
            return Ok(FeedPositions::new());
        }
        let group = &self.settings.group_id;
        let asked = without_offsets(partitions);
        let list = self.request(|client| {
            let answer = client.committed_offsets(asked, REQUEST_TIMEOUT);
            if let Err(error) = &answer
                && error.rdkafka_error_code() == Some(RDKafkaErrorCode::GroupAuthorizationFailed)
            {
                return Err(Error::Failed(format!(
                    "no permission for the group `{group}`; grant the user Read on it, or set source.group_id"
                )));
            }
            answer.or_retry(format_args!("cannot read the committed offsets of the group `{group}`"))
        })?;
        committed_positions(&list)
    }
}

/// A request that changes a topic is tried again only if the controller did not get it.
fn admin_outcome(answer: Result<(), RDKafkaErrorCode>, doing: impl Display) -> Result<()> {
    use RDKafkaErrorCode::{
        Authentication, BrokerTransportFailure, NotController, OperationTimedOut, RequestTimedOut,
    };
    match answer {
        Err(
            Authentication
            | BrokerTransportFailure
            | NotController
            | OperationTimedOut
            | RequestTimedOut,
        ) => answer.or_retry(doing),
        _ => answer.or_fail(doing),
    }
}

fn broker_addresses(metadata: &Metadata) -> BTreeSet<String> {
    let brokers = metadata.brokers().iter();
    brokers
        .map(|broker| broker_address(broker.host(), broker.port()))
        .collect()
}

/// `host:port`, with brackets around an IPv6 address.
pub fn broker_address(host: &str, port: impl Display) -> String {
    if host.contains(':') && !host.starts_with('[') {
        return format!("[{host}]:{port}");
    }
    format!("{host}:{port}")
}
