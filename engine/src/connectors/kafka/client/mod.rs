//! What sources, sinks and commands share of the Kafka client.

mod browse;
mod cluster;
mod context;
mod diagnosis;
mod handle;
mod kerberos;
pub mod native;
mod offsets;
mod producer;
mod security;
mod settings;
mod targets;
mod translate;
mod truncation;

use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};

pub use self::browse::{Browsed, browse, read_topic};
pub use self::cluster::{Client, Cluster};
pub use self::context::{Context, GroupEvent};
use self::handle::Handle;
pub use self::offsets::{commit_list, fetch_list, log_positions, partition_list};
pub use self::producer::Producer;
pub use self::settings::ClientSettings;
pub use self::targets::{Targets, Terms};
pub use self::truncation::find_cuts;
use crate::config::{Feed, SinkType, SourceType};
use crate::error::Result;

/// Finds the faults in the feeds' Kafka settings, and readies Kerberos. Call it before the process has a second thread.
pub fn prepare_logins(feeds: &[Feed]) -> Result<()> {
    let mut chosen = None;
    for feed in feeds {
        // `replay` needs no source.
        let is_named = feed.document.table.contains_key("source");
        let source = (is_named && feed.source.kind == SourceType::Kafka)
            .then(|| ClientSettings::for_source(feed));
        let sink = (feed.sink.kind == SinkType::Kafka).then(|| ClientSettings::for_sink(feed));
        let rejects = feed
            .rejects
            .topic
            .is_some()
            .then(|| ClientSettings::for_rejects(feed));
        for settings in [source, sink, rejects].into_iter().flatten() {
            if settings?
                .security
                .ticket
                .is_some_and(|ticket| *chosen.get_or_insert(ticket.clone()) != ticket)
            {
                return Err(feed.document.error(
                    "",
                    "one process can have one Kerberos login; run the others apart",
                ));
            }
        }
    }
    for (name, value) in chosen.map_or(Ok(Vec::new()), |ticket| ticket.environment())? {
        native::set_environment(name, &value);
    }
    Ok(())
}

/// Moves a consumer within its assigned partitions. What it had fetched of them is dropped.
pub fn seek(consumer: &BaseConsumer<Context>, list: TopicPartitionList) -> KafkaResult<()> {
    let sought = consumer.seek_partitions(list, Duration::from_secs(5))?;
    sought
        .elements()
        .iter()
        .try_for_each(|element| element.error())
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

pub fn lasting_reason(code: RDKafkaErrorCode) -> String {
    match code {
        RDKafkaErrorCode::TopicAuthorizationFailed => {
            "no permission for the topic; ask for Read on it".into()
        }
        RDKafkaErrorCode::GroupAuthorizationFailed => {
            "no permission for the group; ask for Read on it".into()
        }
        other => other.to_string(),
    }
}
