//! Where a feed stands in its partitions.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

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
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    /// The first offset that is not yet delivered.
    pub next: i64,
    /// Tells a topic from a later one of the same name. Empty where it is not known.
    pub topic_id: String,
}

pub type Positions = BTreeMap<Partition, Position>;

pub type TopicIds = BTreeMap<Arc<str>, String>;

/// One partition's part in a checkpoint.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    pub partition: Partition,
    /// The position that the sink must hold now, or else another owner has moved it.
    pub from: Option<i64>,
    pub next: i64,
}

impl Move {
    /// Keeps each from going past its partition's limit.
    pub fn limit_all(moves: &mut [Self], limits: &Offsets) {
        for step in moves {
            step.next = limits
                .get(&step.partition)
                .map_or(step.next, |&limit| step.next.min(limit));
        }
    }
}
