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

/// The result of one poll.
enum PollEvent<'a> {
    Message(&'a Message<'a>),
    /// The partition with this index has been read to its current end.
    End(i32),
    /// The poll timed out, or met an error that may pass.
    Nothing,
}

/// Polls the partitions in `from`, starting at those offsets, and calls `visit` with each result
/// until it returns `Ok(true)` or an error.
fn browse(
    cluster: &Cluster,
    from: &Offsets,
    visit: impl FnMut(PollEvent) -> Result<bool>,
) -> Result<()> {
    let client = cluster.client();
    let list = partition_list(
        from.iter()
            .map(|(partition, &next)| (partition, Offset::Offset(next))),
    );
    client.assign(&list).or_fail("cannot read the topic")?;
    let outcome = poll_until_done(&client, visit);
    client.unassign().or_fail("cannot stop reading the topic")?;
    outcome
}

fn poll_until_done(
    client: &Client,
    mut visit: impl FnMut(PollEvent) -> Result<bool>,
) -> Result<()> {
    loop {
        let is_done = match client.poll(POLL_TIMEOUT) {
            Some(Ok(message)) => visit(PollEvent::Message(&Message::from(&message)))?,
            Some(Err(KafkaError::PartitionEOF(index))) => visit(PollEvent::End(index))?,
            Some(Err(KafkaError::MessageConsumption(code))) if is_lasting(code) => {
                let reason = lasting_reason(code);
                return Err(Error::Failed(format!("cannot read the topic: {reason}")));
            }
            _ => visit(PollEvent::Nothing)?,
        };
        if is_done {
            return Ok(());
        }
    }
}

/// Calls `visit` with every message that the topic holds now, or until it returns `Ok(true)`.
pub fn read_topic(
    cluster: &Cluster,
    topic: &str,
    mut visit: impl FnMut(&Message) -> Result<bool>,
) -> Result<()> {
    let partitions = retry_through_failover(|| cluster.partitions(&[topic.to_owned()]))?;
    let from = retry_through_failover(|| cluster.earliest(&partitions))?;
    let ends = retry_through_failover(|| cluster.latest(&partitions))?;
    let mut unfinished: BTreeSet<_> = partitions.iter().map(|partition| partition.index).collect();
    let mut last_event_at = Instant::now();
    browse(cluster, &from, |browsed| {
        match browsed {
            PollEvent::Message(message) => {
                let Some(partition) = message.partition() else {
                    return Ok(false);
                };
                if message.offset() >= ends[&partition] {
                    unfinished.remove(&partition.index);
                } else if visit(message)? {
                    return Ok(true);
                }
            }
            PollEvent::End(index) => {
                unfinished.remove(&index);
            }
            PollEvent::Nothing if last_event_at.elapsed() < SILENCE_MAX => return Ok(false),
            PollEvent::Nothing => {
                return Err(Error::Transient(format!(
                    "cannot read the topic `{topic}`: no answer"
                )));
            }
        }
        last_event_at = Instant::now();
        Ok(unfinished.is_empty())
    })
}
