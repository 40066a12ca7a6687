//! Questions to a cluster, asked by a client that joins no group.

use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::{
    ClientSettings, Context, METADATA_PREFIX, commit_list, diagnosis, native, partition_list,
};
use crate::error::{Doing, Error, Result};
use crate::position::{Offsets, Partition, Position, Positions, TopicIds};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// A topic that was made a moment ago may not be known to every broker yet.
const NEW_TOPIC_GRACE: Duration = Duration::from_secs(2);

pub struct Cluster {
    pub client: BaseConsumer<Context>,
    pub settings: ClientSettings,
    pub id: String,
}

impl Cluster {
    /// The client retries a wrong address for ever, so this waits for a first answer, but not for long.
    pub fn connect(settings: &ClientSettings) -> Result<Self> {
        let mut config = settings.consumer(16 << 20);
        // A static member's id would make this client's commits those of a member.
        config.remove("group.instance.id");
        let client = config
            .create_with_context(Context::default())
            .map_err(super::refusal)?;
        let mut cluster = Self {
            client,
            settings: settings.clone(),
            id: String::new(),
        };
        // A question makes it connect now, and not at its first tick a second later. The answer is not needed.
        let _ = cluster.client.fetch_metadata(None, Duration::ZERO);
        let deadline = Instant::now() + CONNECT_TIMEOUT;
        loop {
            if let Some(id) = cluster
                .client
                .client()
                .fetch_cluster_id(Duration::from_millis(200))
            {
                cluster.id = id;
                return Ok(cluster);
            }
            cluster.serve_events();
            let faults = cluster.client.context().faults();
            // One of several brokers may be all that is wrong.
            if Instant::now() >= deadline
                || diagnosis::is_certain(&faults) && !settings.brokers().contains(',')
            {
                let why = diagnosis::explain(&faults, settings);
                return Err(Error::Failed(format!(
                    "cannot reach Kafka at {}: {why}",
                    settings.brokers()
                )));
            }
        }
    }

    /// Empties the client's queue of logs and errors, which would otherwise grow.
    pub fn serve_events(&self) {
        while self.client.poll(Duration::from_millis(1)).is_some() {}
    }

    pub fn partitions(&self, topics: &[String]) -> Result<Vec<Partition>> {
        let (mut partitions, deadline) = (Vec::new(), Instant::now() + NEW_TOPIC_GRACE);
        for topic in topics {
            let count = loop {
                let metadata = self.client.fetch_metadata(Some(topic), REQUEST_TIMEOUT);
                let metadata =
                    metadata.or_retry(format_args!("cannot look up the topic `{topic}`"))?;
                let described = metadata.topics().first();
                match described.map_or(Some(RDKafkaErrorCode::UnknownTopic), |found| {
                    found.error().map(Into::into)
                }) {
                    None => break described.map_or(0, |found| found.partitions().len()),
                    Some(RDKafkaErrorCode::TopicAuthorizationFailed) => {
                        return Err(Error::Failed(format!(
                            "no permission for the topic `{topic}`; ask for Describe and Read on it"
                        )));
                    }
                    Some(_) if Instant::now() < deadline => {
                        std::thread::sleep(Duration::from_millis(100))
                    }
                    Some(
                        RDKafkaErrorCode::UnknownTopicOrPartition | RDKafkaErrorCode::UnknownTopic,
                    ) => {
                        return Err(Error::Failed(format!(
                            "the topic `{topic}` does not exist on {}",
                            self.settings.brokers()
                        )));
                    }
                    Some(code) => {
                        return Err(Error::Transient(format!(
                            "cannot look up the topic `{topic}`: {code}"
                        )));
                    }
                }
            };
            partitions.extend((0..count as i32).map(|index| Partition::new(&**topic, index)));
        }
        Ok(partitions)
    }

    pub fn topic_ids(&self, topics: &[String]) -> Result<TopicIds> {
        let metadata = self
            .client
            .fetch_metadata(topics.first().map(String::as_str), REQUEST_TIMEOUT);
        let controller = native::controller_id(&self.client);
        // The request goes to the controller, and librdkafka's in-process cluster has none.
        if metadata
            .or_retry("cannot look up the brokers")?
            .brokers()
            .iter()
            .all(|broker| broker.id() != controller)
        {
            return Ok(TopicIds::new());
        }
        native::topic_ids(&self.client, topics, REQUEST_TIMEOUT)
            .or_retry("cannot look up the topics' ids")
    }

    pub fn earliest(&self, partitions: &[Partition]) -> Result<Offsets> {
        self.offsets_at(partitions, Offset::Beginning)
    }

    /// The first offset that a consumer cannot read yet, which an open transaction holds back.
    pub fn latest(&self, partitions: &[Partition]) -> Result<Offsets> {
        self.offsets_at(partitions, Offset::End)
    }

    /// The end of the log, past open transactions too. It takes a client of its own.
    pub fn log_end(&self, partition: &Partition) -> Result<i64> {
        let client: BaseConsumer<Context> = (self
            .settings
            .consumer(1 << 20)
            .set("isolation.level", "read_uncommitted"))
        .create_with_context(Context::default())
        .or_retry("cannot make a Kafka client")?;
        Ok(client
            .fetch_watermarks(&partition.topic, partition.index, REQUEST_TIMEOUT)
            .or_retry(partition)?
            .1)
    }

    /// Moves the group's positions from outside, which its broker allows only while it has no members.
    pub fn commit(&self, offsets: &Offsets, ids: &TopicIds) -> Result<()> {
        use RDKafkaErrorCode::{
            IllegalGeneration, RebalanceInProgress, StaleMemberEpoch, UnknownMemberId,
        };
        let (group, list) = (
            &self.settings.group_id,
            commit_list(offsets.iter().map(|(at, &next)| (at, next)), ids),
        );
        match self.client.commit(&list, CommitMode::Sync) {
            Err(KafkaError::ConsumerCommit(
                UnknownMemberId | IllegalGeneration | RebalanceInProgress | StaleMemberEpoch,
            )) => Err(Error::Failed(format!(
                "the feed is running: the group `{group}` has members. Stop them first; one that was killed counts until its session ends"
            ))),
            other => other.or_retry(format_args!(
                "cannot move the positions of the group `{group}`"
            )),
        }
    }

    /// `time` is Unix milliseconds, or one of the two ends. Partitions with nothing that late are left out.
    pub fn offsets_at(&self, partitions: &[Partition], time: Offset) -> Result<Offsets> {
        if partitions.is_empty() {
            return Ok(Offsets::new());
        }
        let asked = partition_list(partitions.iter().map(|partition| (partition, time)));
        let list = self
            .client
            .offsets_for_times(asked, REQUEST_TIMEOUT)
            .or_retry("cannot look up offsets")?;
        let found: Offsets = offsets(&list)?.into_iter().flatten().collect();
        let is_complete = found.len() == partitions.len() || matches!(time, Offset::Offset(_));
        is_complete
            .then_some(found)
            .ok_or_else(|| Error::Transient("a partition has no leader yet".into()))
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
        let list = match self.client.committed_offsets(asked, REQUEST_TIMEOUT) {
            Err(error)
                if error.rdkafka_error_code()
                    == Some(RDKafkaErrorCode::GroupAuthorizationFailed) =>
            {
                return Err(Error::Failed(format!(
                    "no permission for the group `{group}`; ask for Read on it, or set source.group_id"
                )));
            }
            other => other.or_retry(format_args!(
                "cannot read the positions of the group `{group}`"
            ))?,
        };
        let position = |(found, metadata): (Option<(Partition, i64)>, String)| {
            let topic_id = metadata
                .strip_prefix(METADATA_PREFIX)
                .unwrap_or_default()
                .to_owned();
            found.map(|(partition, next)| (partition, Position { next, topic_id }))
        };
        Ok(offsets(&list)?
            .into_iter()
            .zip(native::offset_metadata(&list))
            .filter_map(position)
            .collect())
    }
}

fn offsets(list: &TopicPartitionList) -> Result<Vec<Option<(Partition, i64)>>> {
    let read = |element: &rdkafka::topic_partition_list::TopicPartitionListElem| {
        let partition = Partition::new(element.topic(), element.partition());
        element.error().or_retry(&partition)?;
        Ok(if let Offset::Offset(offset) = element.offset() {
            Some((partition, offset))
        } else {
            None
        })
    };
    list.elements().iter().map(read).collect()
}
