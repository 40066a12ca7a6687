//! Finds each sink's offsets and lag, and the group's members, without joining the group.
//!
//! The lag counts from where the feed would start now. Stored offsets are read before the ends, so it is never negative.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::safeguards::Safeguard;
use super::start_offsets::{Located, Locations, StartOffsets};
use super::{KafkaSourceSettings, Topics};
use crate::connectors::kafka::client::{last_committed, partitions_without_messages};
use crate::connectors::sink::{StoredPositions, own_positions};
use crate::connectors::source::Feed;
use crate::connectors::status::{
    GroupStatus, MemberStatus, PartitionName, PartitionProgress, SinkProgress, SourceStatus,
};
use crate::error::Result;
use crate::runtime::position::{Offsets, positions_of_sink};
use crate::runtime::sink::SinkIndex;
use crate::support::retry::retry_briefly;

/// How long it looks for lag that consists only of transaction markers and aborted records.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

pub fn status(
    settings: &KafkaSourceSettings,
    feed: &dyn Feed,
    stored: &[Option<StoredPositions>],
) -> Result<SourceStatus> {
    let topics = Topics::look_up(feed.context())?;
    let group = group_status(&topics)?;
    let in_group = retry_briefly(|| last_committed(&topics.cluster, &topics.partitions))?;
    let own = own_positions(stored);
    let offsets = StartOffsets::with_group_offsets(settings, feed, topics, &own, in_group)?;
    let locations = retry_briefly(|| {
        offsets.locate_from(&offsets.topics.partitions, &own, offsets.in_group.clone())
    })?;
    let ends = ends(&offsets, &locations);

    let deadline = Instant::now() + PROBE_TIMEOUT;
    // Sinks are mostly at the same offsets, and then share one probe.
    let mut probes = BTreeMap::new();
    let mut sinks = Vec::new();
    for (sink, located) in locations.by_sink.iter().enumerate() {
        let mut behind = starts_before(located, &ends);
        if !probes.contains_key(&behind) {
            let found = partitions_without_messages(&offsets.topics.cluster, &behind, deadline)?;
            probes.insert(behind.clone(), found);
        }
        let without_messages = &probes[&behind];
        behind.retain(|partition, _| !without_messages.contains(partition));

        let mut positions = positions_of_sink(&offsets.in_group, &offsets.sinks[sink].label.id);
        positions.extend(own[sink].clone());
        sinks.push(SinkProgress {
            partitions: located
                .iter()
                .map(|located| progress(located, &behind, &ends))
                .collect(),
            positions,
            warnings: warnings(&offsets, sink, located, stored[sink].as_ref()),
        });
    }
    Ok(SourceStatus {
        group: Some(group),
        sinks,
    })
}

fn group_status(topics: &Topics) -> Result<GroupStatus> {
    let mut members = Vec::new();
    for member in retry_briefly(|| topics.cluster.group_members(&topics.names[0]))? {
        members.push(MemberStatus {
            client_id: member.client_id,
            host: member.host.trim_start_matches('/').to_owned(),
            topics: member.topics,
        });
    }
    Ok(GroupStatus {
        name: topics.cluster.settings.group_id.clone(),
        members,
    })
}

/// Where each partition ends, or the feed's own `end` if that comes first.
fn ends(offsets: &StartOffsets, locations: &Locations) -> Offsets {
    let mut ends = Offsets::new();
    for (partition, available) in offsets.topics.partitions.iter().zip(&locations.available) {
        let stated = offsets.ends.as_ref().map_or(i64::MAX, |all| all[partition]);
        ends.insert(partition.clone(), available.end.min(stated));
    }
    ends
}

/// The offsets at which a sink would start, in the partitions where that is before the end.
fn starts_before(located: &[Located], ends: &Offsets) -> Offsets {
    located
        .iter()
        .filter(|located| located.position.next < ends[&located.partition])
        .map(|located| (located.partition.clone(), located.position.next))
        .collect()
}

fn progress(located: &Located, behind: &Offsets, ends: &Offsets) -> PartitionProgress {
    let partition = &located.partition;
    let end = ends[partition];
    let committed = located.saved.as_ref().filter(|_| !located.is_outdated);
    PartitionProgress {
        name: PartitionName::Topic {
            topic: partition.topic.to_string(),
            partition: partition.index,
        },
        offset: committed.map(|position| position.next),
        end: Some(end),
        lag: Some(behind.get(partition).map_or(0, |start| end - start)),
    }
}

fn warnings(
    offsets: &StartOffsets,
    sink: SinkIndex,
    located: &[Located],
    stored: Option<&StoredPositions>,
) -> Vec<String> {
    let group = &offsets.topics.cluster.settings.group_id;
    let mut warnings = Vec::new();
    for located in located {
        for loss in &located.losses {
            let warning = loss.describe(&located.partition, group);
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    if stored.is_some_and(|stored| has_lost_rows(offsets, sink, stored)) {
        warnings.push("the table or folder that this feed filled was dropped or replaced".into());
    }
    let is_unreachable = stored.is_none() && offsets.sinks[sink].stores_positions;
    let safeguard = Safeguard { offsets, sink };
    if !is_unreachable && safeguard.predecessor(stored).is_some() {
        warnings.push("a feed with another name has written these topics to this sink".into());
    }
    warnings
}

fn has_lost_rows(offsets: &StartOffsets, sink: SinkIndex, stored: &StoredPositions) -> bool {
    let has_lost_topic = |topic: &String| {
        let mut partitions = stored.own.keys();
        offsets.last_seen.has_delivered(sink, topic)
            && partitions.all(|partition| *partition.topic != **topic)
    };
    stored.is_replaced || offsets.topics.names.iter().any(has_lost_topic)
}
