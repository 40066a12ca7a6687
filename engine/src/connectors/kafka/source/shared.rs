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
use crate::observe::metrics::Metrics;
use crate::runtime::position::{FeedPosition, Partition};
use crate::support::stop::Stop;

pub struct Shared {
    pub offsets: Arc<StartOffsets>,
    pub tag: Arc<ClientTag>,
    /// A lane has found no rival in the group, and the membership has lasted since.
    pub was_in_group_first: AtomicBool,
    pub metrics: Arc<Metrics>,
    /// Stops these lanes alone, also for a restart.
    pub stop: Stop,
    /// The partitions that this process owns or has owned.
    pub partitions: Mutex<BTreeMap<Partition, PartitionStatus>>,
    pub supervisor: Thread,
}

#[derive(Debug, Clone, Default)]
pub struct PartitionStatus {
    /// The lane that owns it now.
    pub lane: Option<usize>,
    /// The next offset to read, as that lane last said. It is not known while a sink keeps the lane from starting.
    pub read: Option<i64>,
    /// What a restart would find.
    pub saved: Option<FeedPosition>,
}
