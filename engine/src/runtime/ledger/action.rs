//! The ledger's vocabulary.

use std::time::Duration;

use crate::runtime::position::{Move, Offsets, Partition};

/// Counts the times that uncommitted work was dropped. Work and replies of an earlier epoch mean nothing.
pub type Epoch = u64;

#[derive(Debug, Clone, Copy)]
pub struct Policy {
    /// How long read records may wait for a checkpoint.
    pub interval: Duration,
    /// How long a rebalance or a stop waits for the sink and the group.
    pub drain_timeout: Duration,
    /// The sink stores positions with its data.
    pub stores: bool,
    /// Committed positions are copied to the group. A sink that commits them there itself must not be raced.
    pub mirrors: bool,
}

/// Where a claimed partition is read from.
#[derive(Debug, Clone)]
pub struct Start {
    pub partition: Partition,
    pub next: i64,
    pub end: Option<i64>,
    pub stored: Option<i64>,
    pub in_group: Option<i64>,
    /// `next` is the saved position, and not one that was just resolved.
    pub is_saved: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// Have the sink recover these partitions, then answer with `claimed` or `failed`.
    Claim(Epoch, Vec<Partition>),
    /// Have the sink commit all that it was given, then answer with `committed` or `failed`.
    Checkpoint(Epoch, Vec<Move>),
    /// Have the sink drop all that is not committed. This epoch starts.
    Abort(Epoch),
    /// Commit to the group, then answer with `mirrored`.
    Mirror(Offsets),
    /// Accept the group's assignment. A partition with no offset gets one from a later `Seek`.
    Assign(Vec<(Partition, Option<i64>)>),
    Seek(Offsets),
    /// Let the group have the revoked partitions.
    Unassign(Vec<Partition>),
    Exit {
        in_time: bool,
    },
}
