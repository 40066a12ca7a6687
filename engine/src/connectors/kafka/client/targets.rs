//! Looks up and caches the limits of the topics that a feed writes to.
//!
//! With these, a message that a topic would refuse can be rejected before it is sent, and a
//! producer can be configured for all of the topics.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::producer::Producer as _;

use super::settings::MessageSizeLimits;
use super::{Cluster, Producer};
use crate::error::{Doing, Result};

/// Kafka's default for `max.message.bytes`.
const DEFAULT_MESSAGE_BYTES_MAX: usize = 1_048_588;
/// What a batch and its one record add to a key and a value.
const FRAMING_BYTES: usize = 100;

const METADATA_TIMEOUT: Duration = Duration::from_secs(5);

/// What a topic demands of a message.
#[derive(Clone, Copy, Default)]
pub struct TopicLimits {
    message_bytes_max: usize,
    /// A compacted topic refuses a message without a key.
    pub needs_key: bool,
}

impl TopicLimits {
    /// The most bytes of key, value and headers.
    pub fn record_bytes_max(self) -> usize {
        self.message_bytes_max.saturating_sub(FRAMING_BYTES)
    }
}

/// The cluster that a feed writes to, and the topics on it that have been looked up so far.
pub struct TargetTopics {
    pub cluster: Cluster,
    known: Mutex<HashMap<String, TopicLimits>>,
}

impl TargetTopics {
    pub fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            known: Mutex::default(),
        }
    }

    /// The smallest and the largest limit on a message's size, among the known topics and Kafka's
    /// default. A producer is configured for one such range, and must be replaced if that changes.
    pub fn size_limits(&self) -> MessageSizeLimits {
        let mut smallest = DEFAULT_MESSAGE_BYTES_MAX;
        let mut largest = DEFAULT_MESSAGE_BYTES_MAX;
        for limits in self.known.lock().unwrap().values() {
            smallest = smallest.min(limits.message_bytes_max);
            largest = largest.max(limits.message_bytes_max);
        }
        MessageSizeLimits { smallest, largest }
    }

    pub fn producer_config(&self) -> ClientConfig {
        self.cluster.settings.producer(self.size_limits())
    }

    /// A producer for the known topics, whose warnings name `feed`.
    pub fn producer(&self, feed: &str) -> Result<Producer> {
        Producer::new(&self.cluster.settings, &self.producer_config(), feed)
    }

    /// The first call for a topic asks the cluster, and creates the topic if the broker allows
    /// that.
    pub fn limits(&self, topic: &str) -> Result<TopicLimits> {
        if let Some(limits) = self.known.lock().unwrap().get(topic) {
            return Ok(*limits);
        }
        // A producer's metadata request makes the broker auto-create the topic.
        let producer = self.producer("")?;
        producer
            .client
            .client()
            .fetch_metadata(Some(topic), METADATA_TIMEOUT)
            .or_retry(format_args!("cannot look up the topic `{topic}`"))?;
        self.cluster.serve_events();
        // This fails if the topic still does not exist.
        self.cluster.partitions(&[topic.to_owned()])?;
        let limits = self.read_limits(topic)?;
        let mut known = self.known.lock().unwrap();
        Ok(*known.entry(topic.to_owned()).or_insert(limits))
    }

    fn read_limits(&self, topic: &str) -> Result<TopicLimits> {
        // These may be empty: many users may write to a topic, but not describe its configuration.
        let settings = self.cluster.topic_settings(topic)?;
        let topic_limit = settings.get("max.message.bytes").map(String::as_str);
        let client_limit = self.cluster.settings.get("message.max.bytes");
        let message_bytes_max = [topic_limit, client_limit]
            .into_iter()
            .filter_map(|bytes| bytes?.parse().ok())
            .min()
            .unwrap_or(DEFAULT_MESSAGE_BYTES_MAX);
        let needs_key = settings
            .get("cleanup.policy")
            .is_some_and(|policy| policy.contains("compact"));
        Ok(TopicLimits {
            message_bytes_max,
            needs_key,
        })
    }
}
