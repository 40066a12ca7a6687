//! Where a feed stands in its partitions.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::runtime::passes::Passes;

/// Version 1 of the replay journal left a number in the sink, as a position in a topic of this name.
pub const VERSION_1_REPLAY_MARK: &str = "replay:";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition {
    pub topic: Arc<str>,
    pub index: i32,
}

impl Partition {
    pub fn new(topic: impl Into<Arc<str>>, index: i32) -> Self {
        Self {
            topic: topic.into(),
            index,
        }
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} partition {}", self.topic, self.index)
    }
}

pub type Offsets = BTreeMap<Partition, i64>;

/// A saved position.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The first offset that is not yet delivered.
    pub next: i64,
    /// Tells a topic from a later one of the same name. Empty where it is not known.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub topic_id: String,
    /// A leader epoch whose log held all that lies before `next`. Only this tells that a later leader has cut the log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader_epoch: Option<i32>,
    #[serde(default, skip_serializing_if = "Passes::is_empty")]
    pub passes: Passes,
}

pub type Positions = BTreeMap<Partition, Position>;

pub type TopicIds = BTreeMap<Arc<str>, String>;

/// One partition's part in a checkpoint.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    pub partition: Partition,
    /// The position that the sink must hold now, or else another owner has moved it.
    pub from: Option<i64>,
    /// The first offset that has been read since the last checkpoint.
    pub first: i64,
    pub next: i64,
}

impl Move {
    /// Keeps each from going past its partition's limit.
    pub fn limit_all(moves: &mut [Self], limits: &Offsets) {
        for step in moves {
            if let Some(&limit) = limits.get(&step.partition) {
                step.next = step.next.min(limit);
            }
        }
    }
}
