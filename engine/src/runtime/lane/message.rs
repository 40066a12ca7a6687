//! What a lane's reader and worker say to each other.
//!
//! Each order and reply travels with its *epoch*, a number that rises whenever uncommitted work is dropped. So what
//! was queued before a failure is known to be stale.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::task::Waker;

use crossbeam_channel::{Receiver, Sender};

use crate::error::Error;
use crate::runtime::ledger::Epoch;
use crate::runtime::parcel::Parcel;
use crate::runtime::pipeline::{ActiveSink, Claimed};
use crate::runtime::position::Partition;
use crate::runtime::progress::SourcePositions;
use crate::runtime::sink::{Membership, SinkIndex};
use crate::runtime::state::SnapshotHints;

/// From the reader to the worker.
pub enum Order {
    Claim(Vec<Partition>),
    Deliver(Box<Parcel>),
    Checkpoint(SinkIndex, Option<Membership>, SnapshotHints),
    /// Drop all that is not committed.
    Abort,
    /// Forget these partitions.
    Release(Vec<Partition>),
}

/// From the worker to the reader.
pub enum Reply {
    Claimed(Claimed),
    /// A parcel comes back, whatever became of it.
    Emptied {
        parcel: Box<Parcel>,
        due_sinks: Vec<SinkIndex>,
    },
    Committed(SinkIndex, SourcePositions),
    /// Nothing more will be delivered. What has been can still be committed.
    Halted(Error),
    /// What has been delivered since the last commits is lost. It comes with the sink at fault, if one is.
    Failed(Error, Option<SinkIndex>),
}

/// The reader's ends of the channels.
pub struct ReaderLink {
    pub orders: Sender<(Epoch, Order)>,
    pub replies: Receiver<(Epoch, Reply)>,
    /// Orders of an epoch before this one are void. Either thread raises it, so that it holds for queued orders too.
    pub epoch: Arc<AtomicU64>,
    pub active_sink: ActiveSink,
}

/// The worker's ends of the channels.
pub struct WorkerLink {
    pub orders: Receiver<(Epoch, Order)>,
    pub replies: Sender<(Epoch, Reply)>,
    pub epoch: Arc<AtomicU64>,
    pub reader: Waker,
}
