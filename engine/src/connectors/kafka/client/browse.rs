//! Reads messages without joining a consumer group or committing any offset, as a replay does.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;

use super::native::Message;
use super::{Client, Cluster, is_lasting, lasting_reason, partition_list};
use crate::error::{Doing, Error, Result};
use crate::runtime::position::Offsets;
use crate::support::retry::retry_through_failover;

const POLL_TIMEOUT: Duration = Duration::from_millis(50);
/// `read_topic` gives up when nothing has come for this long.
const SILENCE_MAX: Duration = Duration::from_secs(60);

/// Calls `visit` with every message that the topic holds now, or until it returns `Ok(true)`.
pub fn read_topic(
    cluster: &Cluster,
    topic: &str,
    visit: impl FnMut(&Message) -> Result<bool>,
) -> Result<()> {
    let partitions = retry_through_failover(|| cluster.partitions(&[topic.to_owned()]))?;
    let from = retry_through_failover(|| cluster.earliest(&partitions))?;
    let ends = retry_through_failover(|| cluster.latest(&partitions))?;
    let client = cluster.client();
    let list = partition_list(
        from.iter()
            .map(|(partition, &next)| (partition, Offset::Offset(next))),
    );
    client.assign(&list).or_fail("cannot read the topic")?;
    let outcome = poll_until(&ends, &client, topic, visit);
    client.unassign().or_fail("cannot stop reading the topic")?;
    outcome
}

fn poll_until(
    ends: &Offsets,
    client: &Client,
    topic: &str,
    mut visit: impl FnMut(&Message) -> Result<bool>,
) -> Result<()> {
    let mut unfinished: BTreeSet<_> = ends.keys().map(|partition| partition.index).collect();
    let mut last_event_at = Instant::now();
    while !unfinished.is_empty() {
        match client.poll(POLL_TIMEOUT) {
            Some(Ok(polled)) => {
                let message = Message::from(&polled);
                let Some(partition) = message.partition() else {
                    continue;
                };
                if message.offset() >= ends[&partition] {
                    unfinished.remove(&partition.index);
                } else if visit(&message)? {
                    return Ok(());
                }
            }
            Some(Err(KafkaError::PartitionEOF(index))) => {
                unfinished.remove(&index);
            }
            Some(Err(KafkaError::MessageConsumption(code))) if is_lasting(code) => {
                let reason = lasting_reason(code);
                return Err(Error::Failed(format!("cannot read the topic: {reason}")));
            }
            _ if last_event_at.elapsed() < SILENCE_MAX => continue,
            _ => {
                return Err(Error::Transient(format!(
                    "cannot read the topic `{topic}`: no answer from the brokers"
                )));
            }
        }
        last_event_at = Instant::now();
    }
    Ok(())
}
