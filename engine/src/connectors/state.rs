//! The state file, `<name>.state.json`: what a feed remembers because neither its consumer group nor its sinks can.
//!
//! That is how far each file was loaded, and the last known positions in each topic, which show when Kafka or a sink
//! has lost its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Doing, Error, Result};
use crate::runtime::position::{
    FeedPosition, FeedPositions, Partition, Position, Positions, SinkId,
};
use crate::settings::FeedContext;
use crate::support::durable;

const VERSION: u32 = 2;
const SUFFIX: &str = "state.json";

/// The positions in one topic, by the index of their partition.
type ByIndex = BTreeMap<i32, Position>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StateFile {
    version: u32,
    /// Each topic that was read, by cluster, group and name. Kafka deletes positions with their topic, and in time.
    pub topics: BTreeMap<String, TopicState>,
    /// How far each file was delivered to the sink that is furthest behind. Sinks that store positions need none.
    files: BTreeMap<String, Position>,
    /// For each file, the sinks that stand elsewhere.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    files_by_sink: BTreeMap<String, BTreeMap<SinkId, Position>>,
}

/// One topic as this node last saw it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TopicState {
    pub id: String,
    /// The positions of the sink that is furthest behind.
    pub positions: ByIndex,
    sinks: Vec<SinkState>,
    /// Where each sink stood when the feed stopped writing to it, by its address.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub former_sinks: BTreeMap<String, ByIndex>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SinkState {
    id: SinkId,
    /// It is set once the sink has been given a position, if the sink keeps its rows.
    pub address: Option<String>,
    /// Its positions where they differ from the topic's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    positions: ByIndex,
}

impl SinkState {
    pub fn new(id: SinkId) -> Self {
        Self {
            id,
            address: None,
            positions: ByIndex::new(),
        }
    }
}

/// The same positions, keyed by whole partitions of `topic`.
pub fn in_topic(topic: &str, positions: &ByIndex) -> Positions {
    positions
        .iter()
        .map(|(&index, position)| (Partition::new(topic, index), position.clone()))
        .collect()
}

impl TopicState {
    pub fn sink_at(&self, address: &str) -> Option<&SinkState> {
        let mut sinks = self.sinks.iter();
        sinks.find(|sink| sink.address.as_deref() == Some(address))
    }

    pub fn positions_of(&self, sink: &SinkState) -> ByIndex {
        let mut positions = self.positions.clone();
        positions.extend(sink.positions.clone());
        positions
    }

    pub fn feed_positions(&self, topic: &str) -> FeedPositions {
        let mut all = FeedPositions::new();
        for (&index, lowest) in &self.positions {
            let mut position = FeedPosition::from(lowest.clone());
            for sink in &self.sinks {
                if let Some(own) = sink.positions.get(&index) {
                    position.by_sink.insert(sink.id.clone(), own.clone());
                }
            }
            all.insert(Partition::new(topic, index), position);
        }
        all
    }

    pub fn set_position(&mut self, index: i32, position: &FeedPosition) {
        self.id.clone_from(&position.lowest.topic_id);
        self.positions.insert(index, position.lowest.clone());
        for sink in &mut self.sinks {
            match position.by_sink.get(&sink.id) {
                Some(own) => sink.positions.insert(index, own.clone()),
                None => sink.positions.remove(&index),
            };
        }
    }

    /// Sets the feed's sinks. One that stays keeps its positions, and one that goes is listed in `former_sinks`.
    pub fn replace_sinks(&mut self, mut present: Vec<SinkState>) {
        for old in std::mem::take(&mut self.sinks) {
            if let Some(address) = &old.address {
                let positions = self.positions_of(&old);
                self.former_sinks.insert(address.clone(), positions);
            }
            if let Some(same) = present.iter_mut().find(|sink| sink.id == old.id) {
                same.positions = old.positions;
            }
        }
        for address in present.iter().filter_map(|sink| sink.address.as_ref()) {
            self.former_sinks.remove(address);
        }
        self.sinks = present;
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version1 {
    /// Only each topic's id.
    topics: BTreeMap<String, String>,
    /// Only each file's offset.
    files: BTreeMap<String, i64>,
}

impl From<Version1> for StateFile {
    fn from(old: Version1) -> Self {
        let mut state = Self::default();
        for (key, id) in old.topics {
            state.topics.entry(key).or_default().id = id;
        }
        for (key, next) in old.files {
            state.files.insert(key, Position::at(next));
        }
        state
    }
}

impl StateFile {
    pub fn path(feed: &FeedContext) -> PathBuf {
        feed.state_file(SUFFIX)
    }

    /// A missing file is an empty state.
    pub fn read(path: &Path) -> Result<Self> {
        let doing = format!("cannot read {}", path.display());
        let Some(bytes) = durable::read_if_present(path).or_config(&doing)? else {
            return Ok(Self::default());
        };
        let json: serde_json::Value = serde_json::from_slice(&bytes).or_config(&doing)?;
        match json["version"].as_u64().unwrap_or(1) {
            ..=1 => Version1::deserialize(json)
                .map(Self::from)
                .or_config(&doing),
            2 => Self::deserialize(json).or_config(&doing),
            _ => Err(Error::Config(format!(
                "{doing}: a later release of geosluice wrote it"
            ))),
        }
    }

    /// The readable states in the feed's state folder, each with the name of its feed.
    pub fn of_all_feeds(feed: &FeedContext) -> Vec<(String, Self)> {
        let Ok(entries) = std::fs::read_dir(&feed.state_dir) else {
            return Vec::new();
        };
        let read = |entry: std::fs::DirEntry| {
            let file_name = entry.file_name();
            let name = file_name
                .to_str()?
                .strip_suffix(SUFFIX)?
                .strip_suffix('.')?;
            Some((name.to_owned(), Self::read(&entry.path()).ok()?))
        };
        entries.flatten().filter_map(read).collect()
    }

    pub fn file_positions(&self) -> FeedPositions {
        let mut all = FeedPositions::new();
        for (name, lowest) in &self.files {
            let position = FeedPosition {
                lowest: lowest.clone(),
                by_sink: self.files_by_sink.get(name).cloned().unwrap_or_default(),
            };
            all.insert(Partition::new(name.as_str(), 0), position);
        }
        all
    }

    pub fn save_file_positions(feed: &FeedContext, positions: &FeedPositions) -> Result<()> {
        Self::update(&Self::path(feed), |state| {
            for (partition, position) in positions {
                let name = partition.topic.to_string();
                state.files.insert(name.clone(), position.lowest.clone());
                state.files_by_sink.insert(name, position.by_sink.clone());
            }
            state.files_by_sink.retain(|_, sinks| !sinks.is_empty());
        })
    }

    /// Reads the file, and replaces it if `change` changes anything.
    pub fn update(path: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        let before = Self::read(path)?;
        let mut state = before.clone();
        change(&mut state);
        if state == before {
            return Ok(());
        }
        state.version = VERSION;
        let text = serde_json::to_vec_pretty(&state).expect("maps of text are JSON");
        durable::replace(path, &text).or_config(format_args!(
            "cannot write {} (see --state-dir)",
            path.display()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sink(name: &str) -> SinkState {
        SinkState {
            address: Some(name.into()),
            ..SinkState::new(SinkId::of(name))
        }
    }

    #[test]
    fn a_sink_that_is_left_out_is_remembered_until_it_is_back() {
        let mut topic = TopicState::default();
        topic.replace_sinks(vec![sink("behind"), sink("ahead")]);
        let mut position = FeedPosition::from(Position::at(3));
        position
            .by_sink
            .insert(SinkId::of("ahead"), Position::at(8));
        topic.set_position(0, &position);
        assert_eq!(topic.feed_positions("t")[&Partition::new("t", 0)], position);

        topic.replace_sinks(vec![sink("behind")]);
        assert_eq!(Vec::from_iter(topic.former_sinks.keys()), ["ahead"]);
        assert_eq!(topic.former_sinks["ahead"][&0].next, 8);

        topic.replace_sinks(vec![sink("behind"), sink("ahead")]);
        assert!(topic.former_sinks.is_empty());
    }
}
