//! What the lanes of a Kafka feed and their supervisor have in common.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::thread::Thread;

use crate::connectors::kafka::source::{Badge, Plan};
use crate::observe::log::Throttle;
use crate::observe::metrics::Metrics;
use crate::runtime::ledger::Policy;
use crate::runtime::position::Partition;
use crate::support::stop::Stop;

pub struct Shared {
    pub name: String,
    pub plan: Arc<Plan>,
    pub badge: Arc<Badge>,
    /// A lane has found no rival in the group, and the membership has lasted since.
    pub has_read_alone: AtomicBool,
    pub policy: Policy,
    pub metrics: Arc<Metrics>,
    pub stop: Stop,
    /// The partitions that this process owns or has owned.
    pub saved: Mutex<BTreeMap<Partition, Standing>>,
    pub supervisor: Thread,
    pub warnings: Throttle<&'static str>,
}

#[derive(Debug, Clone, Copy)]
pub struct Standing {
    pub lane: Option<usize>,
    pub saved: Option<i64>,
    /// The next offset to read.
    pub read: i64,
}
