//! Reads messages without joining a group or committing anything.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;

use super::native::Message;
use super::{Cluster, is_lasting, lasting_reason, partition_list};
use crate::error::{Doing, Error, Result};
use crate::runtime::position::Offsets;
use crate::support::retry::retry_through_failover;

const SILENCE_MAX: Duration = Duration::from_secs(60);

pub enum Browsed<'a> {
    Message(&'a Message<'a>),
    /// The partition of this index has no more for now.
    End(i32),
    /// Nothing has come for a moment.
    Nothing,
}

/// Shows `each` what comes, until it says that it has enough.
pub fn browse(
    cluster: &Cluster,
    from: &Offsets,
    mut each: impl FnMut(Browsed) -> Result<bool>,
) -> Result<()> {
    let client = cluster.client();
    let list = partition_list(
        from.iter()
            .map(|(partition, &next)| (partition, Offset::Offset(next))),
    );
    client.assign(&list).or_fail("cannot read the topic")?;
    let mut step = || match client.poll(Duration::from_millis(50)) {
        Some(Ok(message)) => each(Browsed::Message(&Message::from(&message))),
        Some(Err(KafkaError::PartitionEOF(index))) => each(Browsed::End(index)),
        Some(Err(KafkaError::MessageConsumption(code))) if is_lasting(code) => Err(Error::Failed(
            format!("cannot read the topic: {}", lasting_reason(code)),
        )),
        _ => each(Browsed::Nothing),
    };
    let outcome = std::iter::repeat_with(&mut step).find(|outcome| !matches!(outcome, Ok(false)));
    client.unassign().or_fail("cannot stop reading the topic")?;
    outcome.transpose().map(drop)
}

/// Shows `each` every message that a topic holds now, unless it says to stop.
pub fn read_topic(
    cluster: &Cluster,
    topic: &str,
    mut each: impl FnMut(&Message) -> Result<bool>,
) -> Result<()> {
    let partitions = retry_through_failover(|| cluster.partitions(&[topic.to_owned()]))?;
    let from = retry_through_failover(|| cluster.earliest(&partitions))?;
    let ends = retry_through_failover(|| cluster.latest(&partitions))?;
    let mut unfinished: BTreeSet<_> = partitions.iter().map(|partition| partition.index).collect();
    let mut heard_at = Instant::now();
    browse(cluster, &from, |browsed| {
        match browsed {
            Browsed::Message(message) => {
                let Some(partition) = message.partition() else {
                    return Ok(false);
                };
                if message.offset() >= ends[&partition] {
                    unfinished.remove(&partition.index);
                } else if each(message)? {
                    return Ok(true);
                }
            }
            Browsed::End(index) => _ = unfinished.remove(&index),
            Browsed::Nothing if heard_at.elapsed() < SILENCE_MAX => return Ok(false),
            Browsed::Nothing => {
                return Err(Error::Transient(format!(
                    "cannot read the topic `{topic}`: no answer"
                )));
            }
        }
        heard_at = Instant::now();
        Ok(unfinished.is_empty())
    })
}
