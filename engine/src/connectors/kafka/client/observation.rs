//! Questions that `geosluice status` asks of a cluster while a feed may be running, or may just have been killed.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use super::native::Message;
use super::offsets::committed_positions;
use super::{Client, ClientCallbacks, Cluster, partition_list, without_offsets};
use crate::error::{Doing, Error, Result};
use crate::runtime::position::{FeedPositions, Offsets, Partition};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_TIMEOUT: Duration = Duration::from_millis(20);

/// Unlike [`Cluster::partition_count`], it does not wait for a missing topic to appear.
pub fn topic_exists(cluster: &Cluster, topic: &str) -> Result<bool> {
    let metadata = cluster
        .client()
        .fetch_metadata(Some(topic), REQUEST_TIMEOUT)
        .or_retry(format_args!("cannot look up the topic `{topic}`"))?;
    let error = metadata.topics().first().and_then(|found| found.error());
    Ok(error.map(RDKafkaErrorCode::from) != Some(RDKafkaErrorCode::UnknownTopicOrPartition))
}

/// The group's offsets. If a transaction stays open, as that of a killed node does, they are those from before it.
pub fn last_committed(cluster: &Cluster, partitions: &[Partition]) -> Result<FeedPositions> {
    match cluster.committed(partitions) {
        Err(Error::Transient(_)) => {}
        answer => return answer,
    }
    let mut config = cluster.settings.standalone_consumer();
    config.set("isolation.level", "read_uncommitted");
    let client = Client::new(&cluster.settings, &config, ClientCallbacks::default())?;
    let group = &cluster.settings.group_id;
    let list = client
        .committed_offsets(without_offsets(partitions), REQUEST_TIMEOUT)
        .or_retry(format_args!(
            "cannot read the offsets of the group `{group}`"
        ))?;
    committed_positions(&list)
}

/// The partitions in which no message follows these offsets. Transaction markers and aborted records take up offsets,
/// but no consumer gets them. A partition that gives no answer by the `deadline` is left out.
pub fn partitions_without_messages(
    cluster: &Cluster,
    from: &Offsets,
    deadline: Instant,
) -> Result<BTreeSet<Partition>> {
    let mut found = BTreeSet::new();
    // The end of a partition is reported without its topic, so the topics take turns.
    let topics: BTreeSet<_> = from.keys().map(|partition| &partition.topic).collect();
    for topic in topics {
        if Instant::now() >= deadline {
            break;
        }
        let mut in_topic = from.clone();
        in_topic.retain(|partition, _| partition.topic == *topic);
        // A client remembers which partitions were paused, so each probe has its own.
        let config = cluster.settings.standalone_consumer();
        let client = Client::new(&cluster.settings, &config, ClientCallbacks::default())?;
        found.extend(probe_topic(&client, in_topic, deadline)?);
    }
    Ok(found)
}

fn probe_topic(client: &Client, mut open: Offsets, deadline: Instant) -> Result<Vec<Partition>> {
    let starts = open
        .iter()
        .map(|(partition, &next)| (partition, Offset::Offset(next)));
    client
        .assign(&partition_list(starts))
        .or_fail("cannot read the topic")?;
    let mut found = Vec::new();
    while !open.is_empty() && Instant::now() < deadline {
        match client.poll(POLL_TIMEOUT) {
            Some(Ok(polled)) => {
                if let Some(partition) = Message::from(&polled).partition()
                    && open.remove(&partition).is_some()
                {
                    let done = without_offsets(&[partition]);
                    client.pause(&done).or_fail("cannot read the topic")?;
                }
            }
            Some(Err(KafkaError::PartitionEOF(index))) => {
                let ended = open.keys().find(|partition| partition.index == index);
                if let Some(partition) = ended.cloned() {
                    open.remove(&partition);
                    found.push(partition);
                }
            }
            _ => {}
        }
    }
    Ok(found)
}
