//! Holds the file that a lane is loading, which the reader's half of the source shares with the worker's.

use std::sync::{Arc, Mutex};

use super::snapshot::Snapshot;
use crate::runtime::position::FeedPositions;

/// The file that is assigned now. Both halves of the source know it.
pub struct AssignedFile {
    pub snapshot: Arc<Snapshot>,
    /// If the file has moved: what the state file is to hold under its former name.
    pub forwarding: FeedPositions,
}

pub type SharedFile = Arc<Mutex<Option<AssignedFile>>>;
