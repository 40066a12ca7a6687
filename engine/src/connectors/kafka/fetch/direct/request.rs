//! Builds the requests that ask a leader about its partitions, and finds each partition in their responses.

use std::collections::HashMap;
use std::sync::Arc;

use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::FetchableTopicResponse;
use kafka_protocol::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use kafka_protocol::messages::{
    BrokerId, FetchRequest, MetadataRequest, OffsetForLeaderEpochRequest,
};
use uuid::Uuid;

use super::metadata::{Metadata, topic_name};
use super::partition::Question;
use super::settings::{DirectSettings, FetchSize};
use crate::connectors::kafka::wire::{Connection, OpenError};
use crate::runtime::position::Partition;

const READ_COMMITTED: i8 = 1;
/// Tells a broker that a consumer asks, and not another broker.
const CONSUMER: BrokerId = BrokerId(-1);
/// From this version on, a fetch names topics by their ids, so a recreated topic is an error at once.
const FETCH_WITH_IDS: i16 = 13;

/// The version of each request. The oldest that will do are those of Kafka 2.3.
#[derive(Debug, Clone, Copy)]
pub struct Versions {
    pub metadata: i16,
    pub epoch_end: i16,
    fetch: i16,
    /// For topics that have no ids.
    fetch_by_name: Option<i16>,
}

impl Versions {
    pub fn of(connection: &Connection) -> Result<Self, OpenError> {
        Ok(Self {
            metadata: connection.common_version::<MetadataRequest>(7..=12)?,
            epoch_end: connection.common_version::<OffsetForLeaderEpochRequest>(3..=4)?,
            fetch: connection.common_version::<FetchRequest>(11..=16)?,
            fetch_by_name: connection
                .common_version::<FetchRequest>(11..=FETCH_WITH_IDS - 1)
                .ok(),
        })
    }
}

/// The questions of one request, by partition.
#[derive(Default)]
pub struct Questions {
    asked: HashMap<Partition, Question>,
    /// The names of the topics that were asked for by their ids.
    names: HashMap<Uuid, Arc<str>>,
}

impl Questions {
    /// The name of a topic in a fetch's response.
    pub fn name_of(&self, topic: &FetchableTopicResponse) -> Arc<str> {
        match self.names.get(&topic.topic_id) {
            Some(name) => Arc::clone(name),
            None => topic.topic.as_str().into(),
        }
    }

    /// Takes out what was asked of a partition, so that a second answer counts for nothing.
    pub fn take(&mut self, partition: &Partition) -> Option<Question> {
        self.asked.remove(partition)
    }

    pub fn unanswered(&self) -> impl Iterator<Item = &Partition> {
        self.asked.keys()
    }
}

/// A fetch of the partitions in the order given, with its version. It uses no fetch session, so it stands alone.
pub fn fetch(
    questions: &[(&Partition, Question)],
    metadata: &Metadata,
    versions: Versions,
    settings: &DirectSettings,
    size: FetchSize,
) -> (FetchRequest, i16, Questions) {
    let id_of = |partition: &Partition| {
        let topic = metadata.topic(&partition.topic);
        topic.map_or(Uuid::nil(), |topic| topic.id)
    };
    let mut version = versions.fetch;
    if questions
        .iter()
        .any(|(partition, _)| id_of(partition).is_nil())
    {
        version = versions.fetch_by_name.unwrap_or(version);
    }

    let mut sent = Questions::default();
    let mut topics = Vec::new();
    for of_topic in questions.chunk_by(|(one, _), (other, _)| one.topic == other.topic) {
        let (first, _) = of_topic[0];
        let mut topic = FetchTopic::default();
        if version >= FETCH_WITH_IDS {
            topic.topic_id = id_of(first);
            sent.names.insert(topic.topic_id, Arc::clone(&first.topic));
        } else {
            topic.topic = topic_name(&first.topic);
        }
        for &(partition, question) in of_topic {
            if let Question::Fetch {
                offset,
                current_epoch,
            } = question
            {
                let asked = FetchPartition::default()
                    .with_partition(partition.index)
                    .with_fetch_offset(offset)
                    .with_current_leader_epoch(current_epoch.unwrap_or(-1))
                    .with_partition_max_bytes(size.partition_bytes as i32);
                topic.partitions.push(asked);
                sent.asked.insert(partition.clone(), question);
            }
        }
        topics.push(topic);
    }
    let request = FetchRequest::default()
        .with_isolation_level(READ_COMMITTED)
        .with_max_wait_ms(settings.fetch_wait_max.as_millis() as i32)
        .with_min_bytes(settings.fetch_bytes_min as i32)
        .with_max_bytes(size.bytes as i32)
        .with_topics(topics);
    (request, version, sent)
}

/// A request for those of the questions that are about epochs, if there are any.
pub fn epoch_ends(
    questions: &[(&Partition, Question)],
) -> Option<(OffsetForLeaderEpochRequest, Questions)> {
    let mut sent = Questions::default();
    let mut by_topic = HashMap::<&str, Vec<_>>::new();
    for &(partition, question) in questions {
        if let Question::EpochEnd {
            epoch,
            current_epoch,
        } = question
        {
            let asked = OffsetForLeaderPartition::default()
                .with_partition(partition.index)
                .with_leader_epoch(epoch)
                .with_current_leader_epoch(current_epoch);
            by_topic.entry(&partition.topic).or_default().push(asked);
            sent.asked.insert(partition.clone(), question);
        }
    }
    if by_topic.is_empty() {
        return None;
    }
    let mut request = OffsetForLeaderEpochRequest::default().with_replica_id(CONSUMER);
    for (name, partitions) in by_topic {
        let topic = OffsetForLeaderTopic::default()
            .with_topic(topic_name(name))
            .with_partitions(partitions);
        request.topics.push(topic);
    }
    Some((request, sent))
}
