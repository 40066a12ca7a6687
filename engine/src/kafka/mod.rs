//! What sources, sinks and commands share of the Kafka client.

mod cluster;
mod context;
pub mod native;
mod settings;

use rdkafka::{Offset, TopicPartitionList};

pub use self::cluster::Cluster;
pub use self::context::{Context, GroupEvent};
pub use self::settings::ClientSettings;
use crate::position::{Partition, TopicIds};

/// Marks a group's offset as ours: the format's version, then the topic's id.
const METADATA_PREFIX: &str = "geosluice:1:";

pub fn partition_list<'a>(offsets: impl IntoIterator<Item = (&'a Partition, Offset)>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition_offset(&partition.topic, partition.index, offset).expect("offsets are not negative");
    }
    list
}

/// Offsets as they are committed to a group.
pub fn commit_list<'a>(offsets: impl IntoIterator<Item = (&'a Partition, i64)>, ids: &TopicIds) -> TopicPartitionList {
    let list = partition_list(offsets.into_iter().map(|(partition, next)| (partition, Offset::Offset(next))));
    for mut element in list.elements() {
        let id = ids.get(element.topic()).map_or("", String::as_str);
        element.set_metadata(format!("{METADATA_PREFIX}{id}"));
    }
    list
}
