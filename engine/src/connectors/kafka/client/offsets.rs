//! Positions as librdkafka's lists, and as a group stores them.
//!
//! The metadata of a committed offset is `geosluice:2:TOPIC_ID:LEADER_EPOCH:PASSES`. Version 1 ends after the topic's id.

use rdkafka::{Offset, TopicPartitionList};

use super::native;
use crate::error::{Doing, Result};
use crate::runtime::position::{Partition, Position, Positions};

pub fn partition_list<'a>(
    offsets: impl IntoIterator<Item = (&'a Partition, Offset)>,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition_offset(&partition.topic, partition.index, offset)
            .expect("offsets are not negative");
    }
    list
}

/// Where to fetch from. Given a leader epoch, the client reports a log that was cut before the offset.
pub fn fetch_list<'a>(
    starts: impl IntoIterator<Item = (&'a Partition, Offset, Option<i32>)>,
) -> TopicPartitionList {
    let starts: Vec<_> = starts.into_iter().collect();
    let mut list = partition_list(
        starts
            .iter()
            .map(|&(partition, offset, _)| (partition, offset)),
    );
    native::set_leader_epochs(&mut list, starts.iter().map(|&(_, _, epoch)| epoch));
    list
}

/// Positions as they are committed to a group.
pub fn commit_list<'a>(
    positions: impl IntoIterator<Item = (&'a Partition, &'a Position)>,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, position) in positions {
        let mut element = list.add_partition(&partition.topic, partition.index);
        element
            .set_offset(Offset::Offset(position.next))
            .expect("offsets are not negative");
        element.set_metadata(to_metadata(position));
    }
    list
}

fn to_metadata(position: &Position) -> String {
    let epoch = position
        .leader_epoch
        .map_or(String::new(), |epoch| epoch.to_string());
    format!(
        "geosluice:2:{}:{epoch}:{}",
        position.topic_id, position.passes
    )
}

/// Of what another program committed, only the offset is known.
fn from_metadata(next: i64, metadata: &str) -> Position {
    let mut position = Position {
        next,
        ..Position::default()
    };
    let mut parts = metadata.split(':');
    if parts.next() == Some("geosluice") && matches!(parts.next(), Some("1" | "2")) {
        position.topic_id = parts.next().unwrap_or_default().to_owned();
        position.leader_epoch = parts.next().and_then(|epoch| epoch.parse().ok());
        position.passes = parts.next().unwrap_or_default().to_owned().into();
    }
    position
}

/// A group's answer. Partitions that have no offset are left out.
pub(super) fn committed_positions(list: &TopicPartitionList) -> Result<Positions> {
    let metadata = native::offset_metadata(list);
    read_list(list, |index, next| from_metadata(next, &metadata[index]))
}

/// A leader's or a consumer's answer. Partitions that have no offset are left out.
pub fn log_positions(list: &TopicPartitionList) -> Result<Positions> {
    let epochs = native::leader_epochs(list);
    read_list(list, |index, next| Position {
        next,
        leader_epoch: epochs[index],
        ..Position::default()
    })
}

fn read_list(
    list: &TopicPartitionList,
    position: impl Fn(usize, i64) -> Position,
) -> Result<Positions> {
    let mut positions = Positions::new();
    for (index, element) in list.elements().iter().enumerate() {
        let partition = Partition::new(element.topic(), element.partition());
        element.error().or_retry(&partition)?;
        if let Offset::Offset(next) = element.offset() {
            positions.insert(partition, position(index, next));
        }
    }
    Ok(positions)
}
