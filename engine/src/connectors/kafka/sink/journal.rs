//! The replay's journal: a compacted topic, written in the transactions that hold the replayed messages.
//!
//! A message's key is an entry, and its value is the version of this format.

use rdkafka::producer::BaseRecord;

use crate::connectors::kafka::client::{Cluster, Producer, read_topic};
use crate::error::{Error, Result};
use crate::support::retry::retry_through_failover;

const VERSION: &[u8] = b"1";

/// `destination` is the sink's topic, which outlasts a feed's name, or the group where rules choose the topics.
pub fn topic_of(destination: &str) -> String {
    let legal = |c: char| {
        if c.is_ascii_alphanumeric() || "._-".contains(c) {
            c
        } else {
            '_'
        }
    };
    let stem: String = destination.chars().map(legal).take(230).collect();
    format!("geosluice-replayed-{stem}")
}

/// Makes the topic if it is missing.
pub fn read(cluster: &Cluster, topic: &str) -> Result<Vec<String>> {
    let mut entries = Vec::new();
    let outcome = retry_through_failover(|| prepare(cluster, topic)).and_then(|()| {
        read_topic(cluster, topic, |message| {
            if message.value() != VERSION {
                return Err(Error::Config(format!(
                    "a later release, or another program, wrote to the topic `{topic}`"
                )));
            }
            entries.push(String::from_utf8_lossy(message.key().unwrap_or_default()).into_owned());
            Ok(false)
        })
    });
    match outcome {
        Ok(()) => Ok(entries),
        Err(Error::Failed(why)) => Err(Error::Failed(format!(
            "{why}. A replay notes what it has sent in the topic `{topic}`: have that made with cleanup.policy=compact, \
             and ask for Read and Write on it, or keep the journal in the state folder with --set sink.transactions=false"
        ))),
        Err(error) => Err(error),
    }
}

fn prepare(cluster: &Cluster, topic: &str) -> Result<()> {
    cluster.create_compacted_topic(topic)?;
    // An open transaction of another feed's replay would hide the entries that follow its first.
    for partition in cluster.partitions(&[topic.to_owned()])? {
        let end = cluster.log_end(&partition)?;
        if cluster.latest(std::slice::from_ref(&partition))?[&partition] < end {
            return Err(Error::Transient(format!(
                "another replay is writing to the topic `{topic}`"
            )));
        }
    }
    Ok(())
}

pub fn append(producer: &Producer, topic: &str, entries: &[String]) -> Result<()> {
    for entry in entries {
        producer.send(BaseRecord::to(topic).key(entry.as_bytes()).payload(VERSION))?;
    }
    Ok(())
}
