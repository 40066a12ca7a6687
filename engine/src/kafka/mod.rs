//! What sources, sinks and commands share of the Kafka client.

mod cluster;
mod context;
pub mod native;
mod producer;
mod settings;

use std::time::{Duration, Instant};

use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

pub use self::cluster::Cluster;
pub use self::context::{Context, GroupEvent};
pub use self::producer::{Producer, Targets};
pub use self::settings::ClientSettings;
use crate::error::{Error, Result};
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

/// Whether a consumer's error is one that waiting does not mend.
pub fn is_lasting(code: RDKafkaErrorCode) -> bool {
    use RDKafkaErrorCode::*;
    matches!(
        code,
        BadMessage
            | BadCompression
            | NotImplemented
            | InvalidMessage
            | UnsupportedCompressionType
            | UnsupportedFeature
            | GroupAuthorizationFailed
            | TopicAuthorizationFailed
            | InconsistentGroupProtocol
            | InvalidGroupId
            | InvalidSessionTimeout
    )
}

/// A cluster that has only just started, or made a topic, answers some questions with "not yet".
pub fn patiently<T>(mut ask: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + Duration::from_secs(12);
    loop {
        match ask() {
            Err(Error::Transient(_)) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(200)),
            answer => return answer,
        }
    }
}

/// Why a client could not be made. The library's own text would show the value, which may be a secret.
fn refusal(error: KafkaError) -> Error {
    Error::Config(match error {
        KafkaError::ClientConfig(_, _, name, _) => format!("the Kafka client refuses the value of {name}"),
        other => format!("cannot make a Kafka client: {other}"),
    })
}
