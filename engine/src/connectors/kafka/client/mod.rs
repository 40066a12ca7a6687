//! Wraps librdkafka for the Kafka source, the Kafka sink and the commands.
//!
//! It builds clients from a feed's settings, looks up topics and offsets, and explains the client's errors.

mod browse;
mod cluster;
mod context;
mod credentials;
mod diagnosis;
mod handle;
mod kerberos;
mod login;
pub mod native;
mod observation;
mod offsets;
mod producer;
mod properties;
mod security;
mod settings;
mod targets;
mod translate;
mod truncation;
mod unknown_properties;
mod watermarks;

use std::time::Duration;

use rdkafka::consumer::{Consumer, RebalanceProtocol};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

pub use self::browse::read_topic;
pub use self::cluster::{Cluster, broker_address};
pub use self::context::{Client, ClientCallbacks, GroupEvent, KafkaConsumer};
pub use self::credentials::Credentials;
use self::handle::ClientHandle;
pub use self::login::Login;
pub use self::observation::{last_committed, partitions_without_messages, topic_exists};
pub use self::offsets::{commit_list, fetch_list, log_positions, partition_list};
pub use self::producer::Producer;
pub use self::properties::ConsumerProperties;
pub use self::settings::{ClientSettings, MessageSizeLimits};
pub use self::targets::{TargetTopics, TopicLimits};
pub use self::truncation::find_truncations;
pub use self::watermarks::Watermarks;
use crate::error::{Doing, Result};
use crate::runtime::position::Partition;
use crate::settings::Section;

/// Readies Kerberos for all the clients of a process. Call it before the process has a second thread.
///
/// Each client comes with its feed's file, for an error to point to.
pub fn prepare_logins(clients: &[(ClientSettings, Section)]) -> Result<()> {
    let mut chosen = None;
    for (settings, file) in clients {
        let Some(ticket) = &settings.security.ticket else {
            continue;
        };
        let first_ticket = *chosen.get_or_insert(ticket);
        if ticket != first_ticket {
            let message = "all feeds in one process must use the same Kerberos credentials; run this feed in a \
                 separate process";
            return Err(file.error("", message));
        }
    }
    if let Some(ticket) = chosen {
        for (name, value) in ticket.environment()? {
            native::set_environment(name, &value);
        }
    }
    Ok(())
}

/// Adds partitions to a consumer's assignment, in the way that its group's protocol wants.
pub fn assign(consumer: &KafkaConsumer, list: &TopicPartitionList) -> Result<()> {
    let assigned = if is_incremental(consumer) {
        consumer.incremental_assign(list)
    } else {
        consumer.assign(list)
    };
    assigned.or_fail("cannot accept the assigned partitions")
}

pub fn unassign(consumer: &KafkaConsumer, partitions: &[Partition]) -> Result<()> {
    let unassigned = if is_incremental(consumer) {
        consumer.incremental_unassign(&without_offsets(partitions))
    } else {
        consumer.unassign()
    };
    unassigned.or_fail("cannot release the revoked partitions")
}

fn is_incremental(consumer: &KafkaConsumer) -> bool {
    matches!(
        consumer.rebalance_protocol(),
        RebalanceProtocol::Cooperative
    )
}

pub fn without_offsets(partitions: &[Partition]) -> TopicPartitionList {
    partition_list(
        partitions
            .iter()
            .map(|partition| (partition, Offset::Invalid)),
    )
}

/// Moves a consumer within its assigned partitions. What it had fetched of them is dropped.
pub fn seek(consumer: &KafkaConsumer, list: TopicPartitionList) -> KafkaResult<()> {
    let sought = consumer.seek_partitions(list, Duration::from_secs(5))?;
    for partition in sought.elements() {
        partition.error()?;
    }
    Ok(())
}

/// Whether a consumer's error is one that waiting does not fix.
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

/// Explains such an error to the user.
pub fn lasting_reason(code: RDKafkaErrorCode) -> String {
    match code {
        RDKafkaErrorCode::TopicAuthorizationFailed => {
            "no permission for the topic; grant the user Read on it".into()
        }
        RDKafkaErrorCode::GroupAuthorizationFailed => {
            "no permission for the group; grant the user Read on it".into()
        }
        other => other.to_string(),
    }
}
