//! The topics that a feed writes to, and what each takes.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::producer::Producer as _;

use super::{Cluster, Producer};
use crate::error::{Doing, Result};

/// Kafka's default for `max.message.bytes`.
const USUAL_MESSAGE_BYTES_MAX: usize = 1_048_588;
/// What a batch and its one record add to a key and a value.
const FRAMING_BYTES: usize = 100;

#[derive(Clone, Copy, Default)]
pub struct Terms {
    message_bytes_max: usize,
    /// It is compacted.
    pub needs_key: bool,
}

impl Terms {
    /// The most bytes of key, value and headers.
    pub fn record_bytes_max(self) -> usize {
        self.message_bytes_max.saturating_sub(FRAMING_BYTES)
    }
}

pub struct Targets {
    pub cluster: Cluster,
    known: Mutex<HashMap<String, Terms>>,
}

impl Targets {
    pub fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            known: Mutex::default(),
        }
    }

    /// The least and the most that a topic takes, which a producer must be made for.
    pub fn range(&self) -> (usize, usize) {
        let known = self.known.lock().unwrap();
        let limits = known
            .values()
            .map(|terms| terms.message_bytes_max)
            .chain([USUAL_MESSAGE_BYTES_MAX]);
        limits.fold((usize::MAX, 0), |(least, most), limit| {
            (least.min(limit), most.max(limit))
        })
    }

    pub fn producer_config(&self) -> ClientConfig {
        self.cluster.settings.producer(self.range())
    }

    /// The first question makes the topic, where the broker allows that.
    pub fn terms(&self, topic: &str) -> Result<Terms> {
        if let Some(terms) = self.known.lock().unwrap().get(topic) {
            return Ok(*terms);
        }
        let maker = Producer::new(&self.producer_config(), "")?;
        let doing = format!("cannot look up the topic `{topic}`");
        maker
            .client
            .client()
            .fetch_metadata(Some(topic), Duration::from_secs(5))
            .or_retry(&doing)?;
        self.cluster.serve_events();
        self.cluster.partitions(&[topic.to_owned()])?;
        // Many logins may write to a topic, but not read its settings.
        let settings = self.cluster.topic_settings(topic)?;
        let limits = [
            settings.get("max.message.bytes").map(String::as_str),
            self.cluster.settings.get("message.max.bytes"),
        ];
        let terms = Terms {
            message_bytes_max: limits
                .into_iter()
                .filter_map(|bytes| bytes?.parse().ok())
                .min()
                .unwrap_or(USUAL_MESSAGE_BYTES_MAX),
            needs_key: settings
                .get("cleanup.policy")
                .is_some_and(|policy| policy.contains("compact")),
        };
        Ok(*self
            .known
            .lock()
            .unwrap()
            .entry(topic.to_owned())
            .or_insert(terms))
    }
}
