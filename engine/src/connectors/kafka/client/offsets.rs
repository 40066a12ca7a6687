//! Positions as librdkafka's lists, and as a group stores them.
//!
//! The committed offset is that of the sink which is furthest behind. Its metadata says the rest:
//!
//! | Version | Metadata |
//! |---|---|
//! | 1 | `geosluice:1:TOPIC_ID` |
//! | 2 | `geosluice:2:TOPIC_ID:LEADER_EPOCH:PASSES`, where all sinks stand at that offset |
//! | 3 | The same, and then `:SINK_ID/OFFSET/LEADER_EPOCH/PASSES` for each sink that stands elsewhere |
//!
//! In version 3, `+TICK` follows the leader epoch of a position that has a tick.

use std::collections::BTreeMap;

use rdkafka::{Offset, TopicPartitionList};

use super::native;
use crate::error::{Doing, Result};
use crate::runtime::passes::SPANS_MAX;
use crate::runtime::position::{
    FeedPosition, FeedPositions, Partition, Position, Positions, SinkId,
};

/// A broker's default `offset.metadata.max.bytes`.
const METADATA_BYTES_MAX: usize = 4096;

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
pub fn commit_list(positions: &FeedPositions) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, position) in positions {
        let mut element = list.add_partition(&partition.topic, partition.index);
        element
            .set_offset(Offset::Offset(position.lowest.next))
            .expect("offsets are not negative");
        element.set_metadata(to_metadata(position));
    }
    list
}

/// Where the passes of many sinks do not fit, the oldest are left out.
fn to_metadata(position: &FeedPosition) -> String {
    let mut spans = SPANS_MAX;
    loop {
        let metadata = metadata_with(position, spans);
        if metadata.len() <= METADATA_BYTES_MAX || spans == 0 {
            return metadata;
        }
        spans /= 2;
    }
}

fn metadata_with(position: &FeedPosition, spans: usize) -> String {
    let epoch_and_passes = |position: &Position, separator: char| {
        let epoch = position.leader_epoch.map(|epoch| epoch.to_string());
        let mut epoch = epoch.unwrap_or_default();
        if position.tick != 0 {
            epoch += &format!("+{}", position.tick);
        }
        let mut passes = position.passes.clone();
        passes.keep_last(spans);
        format!("{epoch}{separator}{passes}")
    };
    let lowest = &position.lowest;
    let is_plain = position.by_sink.is_empty() && lowest.tick == 0;
    let version = if is_plain { 2 } else { 3 };
    let mut metadata = format!(
        "geosluice:{version}:{}:{}",
        lowest.topic_id,
        epoch_and_passes(lowest, ':')
    );
    for (id, own) in &position.by_sink {
        metadata += &format!(":{id}/{}/{}", own.next, epoch_and_passes(own, '/'));
    }
    metadata
}

/// Of what another program committed, only the offset is known.
fn from_metadata(next: i64, metadata: &str) -> FeedPosition {
    let mut parts = metadata.split(':');
    let is_ours =
        parts.next() == Some("geosluice") && matches!(parts.next(), Some("1" | "2" | "3"));
    if !is_ours {
        return Position::at(next).into();
    }
    let topic_id = parts.next().unwrap_or_default();
    let mut position = FeedPosition::from(read_position(next, topic_id, &mut parts));
    for sink in parts {
        let mut fields = sink.split('/');
        if let Some(id) = fields.next()
            && let Some(Ok(next)) = fields.next().map(str::parse)
        {
            let own = read_position(next, topic_id, &mut fields);
            position.by_sink.insert(SinkId(id.to_owned()), own);
        }
    }
    position
}

/// Takes the leader epoch, the tick and the passes from `rest`.
fn read_position<'a>(
    next: i64,
    topic_id: &str,
    rest: &mut impl Iterator<Item = &'a str>,
) -> Position {
    let epoch = rest.next().unwrap_or_default();
    let (epoch, tick) = epoch.split_once('+').unwrap_or((epoch, ""));
    let passes = rest.next().unwrap_or_default().to_owned().into();
    Position {
        next,
        tick: tick.parse().unwrap_or(0),
        topic_id: topic_id.to_owned(),
        leader_epoch: epoch.parse().ok(),
        passes,
    }
}

/// A group's answer. Partitions that have no offset are left out.
pub(super) fn committed_positions(list: &TopicPartitionList) -> Result<FeedPositions> {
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

/// `position` is given each element's index and offset.
fn read_list<T>(
    list: &TopicPartitionList,
    position: impl Fn(usize, i64) -> T,
) -> Result<BTreeMap<Partition, T>> {
    let mut positions = BTreeMap::new();
    for (index, element) in list.elements().iter().enumerate() {
        let partition = Partition::new(element.topic(), element.partition());
        element.error().or_retry(&partition)?;
        if let Offset::Offset(next) = element.offset() {
            positions.insert(partition, position(index, next));
        }
    }
    Ok(positions)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::passes::Pass;

    /// A position whose last `spans` offsets were each read in a pass of its own.
    fn position(next: i64, spans: i64) -> Position {
        let mut position = Position {
            next,
            topic_id: "AbC+/12".into(),
            leader_epoch: Some(3),
            ..Position::default()
        };
        for offset in next - spans..next {
            position
                .passes
                .record(offset..offset + 1, Pass::random(), true);
        }
        position
    }

    #[test]
    fn each_version_of_the_metadata_is_read() {
        assert_eq!(from_metadata(7, "another program"), Position::at(7).into());
        assert_eq!(from_metadata(7, "geosluice:1:id").lowest.topic_id, "id");

        let mut written = FeedPosition::from(position(7, 2));
        assert!(to_metadata(&written).starts_with("geosluice:2:"));
        assert_eq!(from_metadata(7, &to_metadata(&written)), written);

        written.by_sink.insert(SinkId::of("ahead"), position(90, 3));
        assert!(to_metadata(&written).starts_with("geosluice:3:"));
        assert_eq!(from_metadata(7, &to_metadata(&written)), written);
    }

    #[test]
    fn sinks_at_one_offset_keep_their_own_ticks() {
        let at_tick = |tick| Position {
            tick,
            ..position(7, 1)
        };
        let mut written = FeedPosition::from(at_tick(1_700_000_000_000));
        let ahead = at_tick(1_700_000_001_000);
        written.by_sink.insert(SinkId::of("ahead"), ahead);
        assert_eq!(from_metadata(7, &to_metadata(&written)), written);
    }

    #[test]
    fn the_offsets_of_the_most_sinks_fit_in_what_a_broker_takes() {
        let next = i64::MAX - 100;
        let mut written = FeedPosition::from(position(next, 40));
        for sink in 1..crate::runtime::sink::SINKS_MAX as i64 {
            let mut own = position(next + sink, 40);
            own.leader_epoch = Some(i32::MAX);
            own.tick = 9_999_999_999_999;
            own.passes.reuse(next - 9..next);
            written.by_sink.insert(SinkId::of(&sink.to_string()), own);
        }
        let metadata = to_metadata(&written);
        assert!(metadata.len() <= METADATA_BYTES_MAX);
        let read = from_metadata(next, &metadata);
        for (id, own) in &written.by_sink {
            assert_eq!(read.of_sink(id).next, own.next);
        }
    }
}
