//! Positions: the next offset that each sink of a feed needs, in each of the source's partitions.
//!
//! Sinks commit independently, so each has its own. A [`FeedPosition`] holds those of all sinks in one partition.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::passes::Passes;
use crate::support::text::short_digest;

/// Version 1 of the replay journal left a number in the sink, as a position in a topic of this name.
pub const VERSION_1_REPLAY_MARK: &str = "replay:";

/// Starts the `topic_id` of a position whose file has moved. The name of the new position follows.
const MOVED: &str = "moved:";

/// A sequence of records that is read in order: a Kafka partition, a file, or an MQTT session.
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

pub type TopicIds = BTreeMap<Arc<str>, String>;

/// Where one sink stands in one partition.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The first offset that is not yet delivered.
    pub next: i64,
    /// See [`Mark::tick`].
    #[serde(default, skip_serializing_if = "is_zero")]
    pub tick: i64,
    /// Tells a topic from a later one of the same name, and a file from one with other content. It may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub topic_id: String,
    /// A leader epoch whose log held all that lies before `next`. Only this tells that a later leader has cut the log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader_epoch: Option<i32>,
    #[serde(default, skip_serializing_if = "Passes::is_empty")]
    pub passes: Passes,
}

fn is_zero(tick: &i64) -> bool {
    *tick == 0
}

pub type Positions = BTreeMap<Partition, Position>;

/// The part of a position that says how far it is. A greater one is further.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    pub next: i64,
    /// The time of the last tick that has raised alerts at this offset, in Unix milliseconds, or 0. A silent partition
    /// raises alerts while its offset stays, so only this tells which of them a sink has.
    pub tick: i64,
}

impl Position {
    /// A position of which only the offset is known.
    pub fn at(next: i64) -> Self {
        Self {
            next,
            ..Self::default()
        }
    }

    pub fn mark(&self) -> Mark {
        Mark {
            next: self.next,
            tick: self.tick,
        }
    }

    /// Moves it to an offset at which no tick has been delivered.
    pub fn move_to(&mut self, next: i64) {
        self.next = next;
        self.tick = 0;
    }

    /// What stays under the old name of a file that is now `partition`, so that its rejects still find it.
    pub fn forwarding_to(partition: &Partition, next: i64) -> Self {
        Self {
            topic_id: format!("{MOVED}{}", partition.topic),
            ..Self::at(next)
        }
    }

    pub fn moved_to(&self) -> Option<Partition> {
        let name = self.topic_id.strip_prefix(MOVED)?;
        Some(Partition::new(name, 0))
    }
}

/// The position of `partition`, under whichever name it has now.
pub fn follow_moves<'a>(positions: &'a Positions, partition: &Partition) -> Option<&'a Position> {
    let mut position = positions.get(partition)?;
    // The bound ends a circle of moves.
    for _ in 0..positions.len() {
        let Some(new_name) = position.moved_to() else {
            return Some(position);
        };
        position = positions.get(&new_name)?;
    }
    None
}

/// A sink's place among those of its feed.
pub type SinkIndex = usize;

/// Names a sink in stored positions and rejects. It comes from where the sink writes, so it outlasts a rename.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SinkId(pub String);

impl SinkId {
    pub fn of(destination: &str) -> Self {
        Self(short_digest(destination))
    }
}

impl fmt::Display for SinkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Where all sinks of a feed stand in one partition. The source keeps this, as Kafka does in the consumer group.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FeedPosition {
    /// The position of the sink that is furthest behind. A sink that is added to the feed starts here.
    pub lowest: Position,
    /// The sinks whose positions differ from `lowest`.
    pub by_sink: BTreeMap<SinkId, Position>,
}

pub type FeedPositions = BTreeMap<Partition, FeedPosition>;

impl FeedPosition {
    /// `None` if there is no position.
    pub fn of_sinks<'a>(
        positions: impl IntoIterator<Item = (&'a SinkId, &'a Position)>,
    ) -> Option<Self> {
        let positions: Vec<_> = positions.into_iter().collect();
        let (_, lowest) = *positions
            .iter()
            .min_by_key(|(_, position)| position.mark())?;
        let mut by_sink = BTreeMap::new();
        for (id, position) in positions {
            if position != lowest {
                by_sink.insert(id.clone(), position.clone());
            }
        }
        Some(Self {
            lowest: lowest.clone(),
            by_sink,
        })
    }

    pub fn of_sink(&self, id: &SinkId) -> &Position {
        self.by_sink.get(id).unwrap_or(&self.lowest)
    }
}

impl From<Position> for FeedPosition {
    /// Every sink stands at `position`.
    fn from(position: Position) -> Self {
        Self {
            lowest: position,
            by_sink: BTreeMap::new(),
        }
    }
}

/// One sink's part of what the source keeps.
pub fn positions_of_sink(positions: &FeedPositions, id: &SinkId) -> Positions {
    positions
        .iter()
        .map(|(partition, position)| (partition.clone(), position.of_sink(id).clone()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sink_that_is_not_listed_stands_at_the_lowest_position() {
        let ahead = SinkId::of("ahead");
        let behind = SinkId::of("behind");
        let position =
            FeedPosition::of_sinks([(&ahead, &Position::at(9)), (&behind, &Position::at(4))])
                .unwrap();

        assert_eq!(position.of_sink(&ahead).next, 9);
        assert_eq!(position.of_sink(&behind).next, 4);
        assert_eq!(position.of_sink(&SinkId::of("added")).next, 4);
        assert_eq!(position.by_sink.len(), 1);
    }

    #[test]
    fn moves_are_followed_and_a_circle_of_them_ends() {
        let old = Partition::new("old", 0);
        let new = Partition::new("new", 0);
        let mut positions = Positions::new();
        positions.insert(old.clone(), Position::forwarding_to(&new, 3));
        positions.insert(new.clone(), Position::at(7));
        assert_eq!(follow_moves(&positions, &old), Some(&Position::at(7)));

        positions.insert(new, Position::forwarding_to(&old, 7));
        assert_eq!(follow_moves(&positions, &old), None);
    }
}
