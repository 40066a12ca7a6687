//! The Kafka sink's replay journal, which lists the rejects that `geosluice replay` has delivered,
//! so that a second replay does not deliver them again.
//!
//! It is a compacted topic, written in the same transactions as the replayed messages. A message's
//! key is one entry, and its value is the version of this format.

use rdkafka::producer::BaseRecord;

use crate::connectors::kafka::client::native::NewTopic;
use crate::connectors::kafka::client::{Cluster, Producer, read_topic};
use crate::error::{Error, Result};
use crate::support::retry::retry_through_failover;

const VERSION: &[u8] = b"1";

/// The name of the journal's topic.
///
/// `destination` is the sink's topic, which stays the same if the feed is renamed. Where rules
/// choose the topics, it is the consumer group.
pub fn topic_of(destination: &str) -> String {
    /// With the prefix, this makes Kafka's limit of 249.
    const CHARACTERS_MAX: usize = 230;
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let shortened: String = destination.chars().take(CHARACTERS_MAX).collect();
    let suffix = shortened.replace(|c| !is_legal(c), "_");
    format!("geosluice-replayed-{suffix}")
}

/// Reads all entries, and first creates the topic if it is missing.
pub fn read(cluster: &Cluster, topic: &str) -> Result<Vec<String>> {
    let prepared = retry_through_failover(|| prepare(cluster, topic));
    match prepared.and_then(|()| read_entries(cluster, topic)) {
        Err(Error::Failed(why)) => Err(Error::Failed(format!(
            "{why}. A replay records its progress in the topic `{topic}`. Create that topic with \
             cleanup.policy=compact and grant the user Read and Write on it, or keep the journal in the \
             state folder with --set sink.transactions=false"
        ))),
        other => other,
    }
}

/// The topic must exist.
pub fn read_entries(cluster: &Cluster, topic: &str) -> Result<Vec<String>> {
    let mut entries = Vec::new();
    read_topic(cluster, topic, |message| {
        if message.value() != VERSION {
            return Err(Error::Config(format!(
                "a later release of geosluice, or another program, wrote to the topic `{topic}`"
            )));
        }
        let key = message.key().unwrap_or_default();
        entries.push(String::from_utf8_lossy(key).into_owned());
        Ok(false)
    })?;
    Ok(entries)
}

/// Creates the topic, and checks that no transaction is open on it. An open one, from another
/// feed's replay, would hide all entries after its first message.
fn prepare(cluster: &Cluster, topic: &str) -> Result<()> {
    cluster.create_compacted_topic(&NewTopic {
        name: topic,
        partitions: 1,
        segment_bytes: None,
        is_trial: false,
    })?;
    for partition in cluster.partitions(&[topic.to_owned()])? {
        let high_watermark = cluster.high_watermark(&partition)?;
        let last_stable_offsets = cluster.latest(std::slice::from_ref(&partition))?;
        if last_stable_offsets[&partition] < high_watermark {
            return Err(Error::Transient(format!(
                "another replay is writing to the topic `{topic}`"
            )));
        }
    }
    Ok(())
}

/// Sends the entries as part of the producer's open transaction.
pub fn append(producer: &Producer, topic: &str, entries: &[String]) -> Result<()> {
    for entry in entries {
        producer.send(BaseRecord::to(topic).key(entry.as_bytes()).payload(VERSION))?;
    }
    Ok(())
}
