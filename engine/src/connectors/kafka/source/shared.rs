//! The state that the threads of a running Kafka feed share.
//!
//! Each *lane* is one consumer, with a thread that reads and one that writes. The *supervisor* starts the lanes and
//! watches them. It makes this state again each time that it restarts them.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::thread::Thread;

use super::rivals::ClientTag;
use super::start_offsets::StartOffsets;
use crate::connectors::kafka::fetch::FetcherChoice;
use crate::observe::metrics::Metrics;
use crate::runtime::position::{FeedPosition, Partition};
use crate::support::stop::Stop;

pub struct Shared {
    /// Finds the offset at which each sink goes on.
    pub offsets: Arc<StartOffsets>,
    /// Ends each lane's client id, so that other members of the group can tell which feed it belongs to.
    pub tag: Arc<ClientTag>,
    /// A lane has found no other feed in the consumer group, and no partitions have been lost since. If such a
    /// [rival](super::rivals) joins now, this feed waits for it to leave.
    pub was_in_group_first: AtomicBool,
    pub fetcher: FetcherChoice,
    pub metrics: Arc<Metrics>,
    /// Stops this feed's lanes and not the process, so it serves for a restart too.
    pub stop: Stop,
    /// The partitions that this process owns or has owned.
    pub partitions: Mutex<BTreeMap<Partition, PartitionStatus>>,
    /// Lanes unpark it when they end, and when a bounded run may have finished.
    pub supervisor: Thread,
}

#[derive(Debug, Clone, Default)]
pub struct PartitionStatus {
    /// The lane that owns it now.
    pub lane: Option<usize>,
    /// The next offset to read, as that lane last reported. It is `None` until every sink's position is known.
    pub read: Option<i64>,
    /// The sinks' committed positions, from which a restart would go on.
    pub saved: Option<FeedPosition>,
    /// Where it ended when that was last asked, until its lane takes this. Only a feed with tracks has it.
    pub end: Option<LogEnd>,
}

/// Every message that a partition had at `time`, in Unix milliseconds, lies before `offset`.
#[derive(Debug, Clone, Copy)]
pub struct LogEnd {
    pub offset: i64,
    pub time: i64,
}
