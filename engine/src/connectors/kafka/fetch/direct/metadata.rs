//! Knows which broker leads each partition, and when to ask again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse, TopicName};
use kafka_protocol::protocol::StrBytes;
use uuid::Uuid;

use crate::connectors::kafka::client::broker_address;
use crate::runtime::position::Partition;

/// Before this version of the response, which is Kafka 2.4's, a leader's epoch may stay outdated.
const RELIABLE_EPOCHS: i16 = 9;
const BACKOFF_MIN: Duration = Duration::from_millis(100);
const BACKOFF_MAX: Duration = Duration::from_secs(1);
/// Another broker is asked if the first has not answered by then.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

/// One broker's answer. It may be outdated, but then the leader that it names refuses the fetch.
#[derive(Default)]
pub struct Metadata {
    pub brokers: Vec<Arc<str>>,
    topics: HashMap<String, TopicMetadata>,
}

pub struct TopicMetadata {
    /// It is nil before Kafka 2.8.
    pub id: Uuid,
    pub error: Option<ResponseError>,
    leaders: HashMap<i32, Leader>,
}

#[derive(Debug, Clone)]
pub struct Leader {
    pub address: Arc<str>,
    pub epoch: Option<i32>,
}

pub fn topic_name(name: &str) -> TopicName {
    TopicName(StrBytes::from_string(name.into()))
}

impl Metadata {
    pub fn request(topics: &[String]) -> MetadataRequest {
        let named =
            |topic: &String| MetadataRequestTopic::default().with_name(Some(topic_name(topic)));
        MetadataRequest::default()
            .with_topics(Some(topics.iter().map(named).collect()))
            .with_allow_auto_topic_creation(false)
    }

    pub fn new(response: &MetadataResponse, version: i16) -> Self {
        let mut addresses = HashMap::new();
        for broker in &response.brokers {
            let address: Arc<str> = broker_address(&broker.host, broker.port).into();
            addresses.insert(broker.node_id, address);
        }
        let mut topics = HashMap::new();
        for topic in &response.topics {
            let mut leaders = HashMap::new();
            for partition in &topic.partitions {
                if let Some(address) = addresses.get(&partition.leader_id) {
                    let leader = Leader {
                        address: Arc::clone(address),
                        epoch: Some(partition.leader_epoch)
                            .filter(|&epoch| epoch >= 0 && version >= RELIABLE_EPOCHS),
                    };
                    leaders.insert(partition.partition_index, leader);
                }
            }
            let metadata = TopicMetadata {
                id: topic.topic_id,
                error: ResponseError::try_from_code(topic.error_code),
                leaders,
            };
            if let Some(name) = &topic.name {
                topics.insert(name.to_string(), metadata);
            }
        }
        Self {
            brokers: addresses.into_values().collect(),
            topics,
        }
    }

    pub fn topic(&self, name: &str) -> Option<&TopicMetadata> {
        self.topics.get(name)
    }

    pub fn leader(&self, partition: &Partition) -> Option<&Leader> {
        self.topic(&partition.topic)?.leaders.get(&partition.index)
    }
}

impl TopicMetadata {
    /// The id as positions hold it, which is as librdkafka writes it.
    pub fn id_text(&self) -> Option<String> {
        if self.id.is_nil() {
            return None;
        }
        Some(BASE64_STANDARD_NO_PAD.encode(self.id))
    }
}

/// When to ask for metadata: at an interval, and sooner after a fault.
pub struct Refresh {
    due_at: Instant,
    /// A fault cannot bring it forward past this.
    earliest_at: Instant,
    backoff: Duration,
    has_fault: bool,
}

impl Refresh {
    pub fn new(now: Instant) -> Self {
        Self {
            due_at: now,
            earliest_at: now,
            backoff: BACKOFF_MIN,
            has_fault: false,
        }
    }

    /// For how long it has been due, if it is.
    pub fn overdue(&self, now: Instant) -> Option<Duration> {
        now.checked_duration_since(self.due_at)
    }

    pub fn note_fault(&mut self, now: Instant) {
        self.has_fault = true;
        self.due_at = self.due_at.min(self.earliest_at.max(now));
    }

    pub fn note_asked(&mut self, now: Instant) {
        self.due_at = now + ANSWER_TIMEOUT;
        self.earliest_at = self.due_at;
    }

    pub fn note_answered(&mut self, interval: Duration, now: Instant) {
        if !std::mem::take(&mut self.has_fault) {
            self.backoff = BACKOFF_MIN;
        }
        self.due_at = now + interval.max(BACKOFF_MIN);
        self.earliest_at = now + self.backoff;
        self.backoff = (2 * self.backoff).min(BACKOFF_MAX);
    }
}
