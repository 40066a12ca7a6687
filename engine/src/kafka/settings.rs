//! A client's properties: the user's, over our defaults and under what delivery needs.

use std::collections::BTreeMap;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;

use crate::config::Feed;
use crate::error::Result;
use crate::log;

/// A position may move only when the ledger says so.
const CONSUMER_MUSTS: [(&str, &str); 5] = [
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "error"),
    ("enable.partition.eof", "true"),
    ("allow.auto.create.topics", "false"),
];

#[derive(Clone)]
pub struct ClientSettings {
    properties: BTreeMap<String, String>,
    pub group_id: String,
}

impl ClientSettings {
    pub fn for_source(feed: &Feed) -> Result<Self> {
        let mut properties: BTreeMap<_, _> = feed.source.properties.0.iter().cloned().collect();
        if !feed.source.brokers.is_empty() {
            properties.insert("bootstrap.servers".into(), feed.source.brokers.join(","));
        }
        if !properties.contains_key("bootstrap.servers") {
            return Err(feed.document.error("source.brokers", "name a broker, such as brokers = [\"localhost:9092\"]"));
        }
        for (name, value) in CONSUMER_MUSTS {
            if properties.remove(name).is_some_and(|given| given != value) {
                log::warn(format_args!("{}: {name} is overridden with {value}, which delivery needs", feed.name));
            }
        }
        let group_id = properties.remove("group.id").filter(|_| feed.source.group_id.is_none());
        let settings = Self { properties, group_id: group_id.unwrap_or_else(|| feed.group_id()) };
        match settings.consumer(1 << 28).create_native_config() {
            // The error's own text shows the value.
            Err(KafkaError::ClientConfig(_, why, ..)) => Err(feed.document.error("source.properties", why)),
            _ => Ok(settings),
        }
    }

    pub fn for_rejects(feed: &Feed) -> Result<Self> {
        Self::for_source(feed)
    }

    pub fn brokers(&self) -> &str {
        self.get("bootstrap.servers").unwrap_or_default()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    pub fn producer(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("enable.idempotence", "true").set("bootstrap.servers", self.brokers());
        config
    }

    /// A consumer whose queue and fetches fit in about `memory` bytes.
    pub fn consumer(&self, memory: usize) -> ClientConfig {
        // A fetch is decompressed whole, and each of its messages costs some 300 bytes more than its value.
        let fetch_bytes = (memory / 512).clamp(64 << 10, 16 << 20);
        let mut config = ClientConfig::new();
        config
            .set_log_level(RDKafkaLogLevel::Warning)
            .set("client.id", "geosluice")
            .set("check.crcs", "true")
            .set("fetch.queue.backoff.ms", "2")
            .set("fetch.max.bytes", fetch_bytes.to_string())
            .set("message.max.bytes", "1000")
            .set("receive.message.max.bytes", "1000000000")
            .set("queued.max.messages.kbytes", (memory / 32 / 1024).clamp(256, 1 << 20).to_string())
            .set("queued.min.messages", (memory / 8192).clamp(1000, 1_000_000).to_string())
            .set("reconnect.backoff.max.ms", "2000")
            .set("topic.metadata.refresh.interval.ms", "5000");
        if self.get("group.protocol") != Some("consumer") {
            config.set("heartbeat.interval.ms", "1000").set("session.timeout.ms", "10000");
        }
        let musts = CONSUMER_MUSTS.into_iter().chain([("group.id", &*self.group_id)]);
        for (name, value) in self.properties.iter().map(|(name, value)| (&**name, &**value)).chain(musts) {
            config.set(name, value);
        }
        config
    }
}
