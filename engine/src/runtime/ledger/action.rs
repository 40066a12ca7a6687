//! What the ledger is told at its start, and what it tells the lane to do.

use std::time::Duration;

use crate::runtime::position::{FeedPositions, Partition};
use crate::runtime::progress::Start;
use crate::runtime::sink::{PositionStore, SinkIndex};

/// Counts the times that uncommitted work was dropped. Work and replies of an earlier epoch mean nothing.
pub type Epoch = u64;

#[derive(Debug, Clone)]
pub struct Policy {
    /// One for each sink.
    pub sinks: Vec<SinkPolicy>,
    /// How long a rebalance or a stop waits for the sinks and the source.
    pub drain_timeout: Duration,
    /// Every sink commits once nothing has been read for this long. That suits a source which sends only so much
    /// before it is acknowledged.
    pub commit_after_silence: Option<Duration>,
    /// Whether the source can be read again. If not, the first failure ends the lane.
    pub can_retry: bool,
    /// Whether steps have state. A stop or a revocation then always has a checkpoint, at which they save it.
    pub has_state: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct SinkPolicy {
    /// How long read records may wait for the sink's commit.
    pub interval: Duration,
    pub store: PositionStore,
}

impl SinkPolicy {
    pub(super) fn is_transactional(&self) -> bool {
        self.store == PositionStore::Transaction
    }
}

impl Policy {
    pub(super) fn first_transactional_sink(&self) -> Option<SinkIndex> {
        self.sinks.iter().position(SinkPolicy::is_transactional)
    }

    /// Whether some sink's position is saved only once the source has acknowledged it.
    pub(super) fn relies_on_acknowledgements(&self) -> bool {
        self.sinks
            .iter()
            .any(|sink| sink.store == PositionStore::Source)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// Have the worker find where the sinks stand in these partitions. Answer with `claimed` or `failed`.
    Claim(Vec<Partition>),
    /// Have this sink commit all that it was given. Answer with `committed` or `failed`.
    Checkpoint(SinkIndex),
    /// Have the sinks drop all that is not committed.
    Abort,
    /// Have the source save these positions. Answer with `acknowledged`.
    Acknowledge(FeedPositions),
    /// Accept an assignment. A partition that has no start gets one from a later `Seek`.
    Assign(Vec<Partition>, Vec<Start>),
    Seek(Vec<Start>),
    /// Give these partitions up.
    Unassign(Vec<Partition>),
    /// End the lane. `in_time` is false if it had not drained by its deadline.
    Exit {
        in_time: bool,
    },
}
