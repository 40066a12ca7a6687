//! Holds the files that a lane is loading, which the reader's half of the source shares with the worker's.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::snapshot::Snapshot;
use crate::runtime::position::{FeedPositions, Partition};

/// The files that are assigned now. Both halves of the source know them.
#[derive(Default)]
pub struct AssignedFiles {
    pub snapshots: BTreeMap<Partition, Arc<Snapshot>>,
    /// For the files that have moved: what the state file is to hold under their former names.
    pub forwarding: FeedPositions,
}

pub type SharedFiles = Arc<Mutex<AssignedFiles>>;
