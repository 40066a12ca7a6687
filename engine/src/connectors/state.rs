//! What a feed remembers in its state folder, because neither its group nor its sink can.

use std::collections::BTreeMap;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::Feed;
use crate::error::{Doing, Error, Result};
use crate::runtime::position::{Partition, Position, Positions};
use crate::support::durable;

const VERSION: u32 = 2;
const SUFFIX: &str = "state.json";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    version: u32,
    /// Each topic that was read, by cluster, group and name. Kafka deletes positions with their topic, and in time.
    pub topics: BTreeMap<String, TopicState>,
    /// How far each file was delivered to a sink that keeps no positions.
    files: BTreeMap<String, Position>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TopicState {
    pub id: String,
    /// The address of the sink that it went to.
    pub sink: Option<String>,
    /// As this node last saw them, by partition.
    pub positions: BTreeMap<i32, Position>,
    /// Where it stood when it last went to each other sink, by their addresses.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub former_sinks: BTreeMap<String, BTreeMap<i32, Position>>,
}

impl TopicState {
    pub fn change_sink(&mut self, sink: Option<String>) {
        if let Some(former) = std::mem::replace(&mut self.sink, sink) {
            self.former_sinks.insert(former, self.positions.clone());
        }
        if let Some(sink) = &self.sink {
            self.former_sinks.remove(sink);
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version1 {
    topics: BTreeMap<String, String>,
    files: BTreeMap<String, i64>,
}

impl From<Version1> for State {
    fn from(old: Version1) -> Self {
        let mut state = Self::default();
        for (key, id) in old.topics {
            state.topics.insert(
                key,
                TopicState {
                    id,
                    ..TopicState::default()
                },
            );
        }
        for (key, next) in old.files {
            state.files.insert(
                key,
                Position {
                    next,
                    ..Position::default()
                },
            );
        }
        state
    }
}

impl State {
    pub fn path(feed: &Feed) -> PathBuf {
        feed.state_file(SUFFIX)
    }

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
            _ => Err(Error::Config(format!("{doing}: a later release wrote it"))),
        }
    }

    /// The readable states in the feed's state folder, each with the name of its feed.
    pub fn of_all_feeds(feed: &Feed) -> Vec<(String, Self)> {
        let read = |entry: std::fs::DirEntry| {
            let file_name = entry.file_name();
            let name = file_name
                .to_str()?
                .strip_suffix(SUFFIX)?
                .strip_suffix('.')?;
            Some((name.to_owned(), Self::read(&entry.path()).ok()?))
        };
        let entries = std::fs::read_dir(&feed.state_dir).into_iter().flatten();
        entries.flatten().filter_map(read).collect()
    }

    pub fn file_positions(self) -> Positions {
        self.files
            .into_iter()
            .map(|(name, position)| (Partition::new(name, 0), position))
            .collect()
    }

    pub fn save_file_positions(feed: &Feed, positions: &Positions) -> Result<()> {
        Self::update(&Self::path(feed), |state| {
            for (partition, position) in positions {
                state
                    .files
                    .insert(partition.topic.to_string(), position.clone());
            }
        })
    }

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
