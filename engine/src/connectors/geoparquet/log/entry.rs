//! The stored form of the commit log's entries, which is JSON.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};

use serde::{Deserialize, Serialize};

use super::damaged;
use crate::connectors::geoparquet::columns::Columns;
use crate::runtime::position::{Partition, Position, Positions};

const VERSION: u32 = 3;

/// What takes the place of entry 1 once it is no longer needed.
pub const PRUNED: &[u8] = br#"{"version":3,"pruned":true}"#;

/// By feed, topic and partition.
type ByFeed<T> = BTreeMap<String, BTreeMap<String, BTreeMap<i32, T>>>;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    version: u32,
    /// A random number, so that no two writers make the same bytes.
    nonce: u64,
    /// The digest of the entry before it. Entry 1 and those of version 1 have none.
    pub previous: Option<String>,
    /// A snapshot has all positions, and any other entry those that it moves.
    positions: ByFeed<Position>,
    /// Only a snapshot, or an entry that changes them, has the columns.
    pub columns: Option<Columns>,
    pub summary: Summary,
}

/// What every entry states in full.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    /// The files that this entry commits, and the earlier ones that its writer has not seen in their places.
    pub unpublished: Vec<CommittedFile>,
    /// Only a file that was staged under this number can still be committed.
    pub sweep: u64,
    /// The folder that got the most in the last commit with files. It is empty, or ends in a slash.
    pub last_folder: String,
    /// The id of the last piece of the replay journal.
    pub last_replay: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CommittedFile {
    /// Its name within the folder of staged files.
    pub staged: String,
    /// Its name once it is published.
    pub name: String,
    /// In Unix seconds.
    pub committed_at: i64,
}

/// Every entry of version 1 had all positions, each as its next offset and its topic's id.
#[derive(Deserialize)]
struct Version1 {
    file: Option<String>,
    columns: Columns,
    positions: ByFeed<(i64, String)>,
}

impl CommittedFile {
    /// The file that entry `number` commits to a `folder`, which is empty or ends in a slash.
    pub fn new(staged: &str, folder: &str, number: u64) -> Self {
        let id = staged.rsplit('-').next().unwrap_or_default();
        Self {
            staged: staged.to_owned(),
            name: format!("{folder}part-{number:012}-{id}.parquet"),
            committed_at: jiff::Timestamp::now().as_second(),
        }
    }
}

/// Whether a name that the log holds stays within the lake.
pub fn is_safe_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"=_-./".contains(&byte);
    name.bytes().all(is_allowed) && !name.starts_with('/') && !name.contains("..")
}

impl Entry {
    pub fn new(previous: Option<String>, summary: Summary) -> Self {
        Self {
            version: VERSION,
            nonce: fastrand::u64(..),
            previous,
            positions: ByFeed::new(),
            columns: None,
            summary,
        }
    }

    pub fn parse(number: u64, bytes: &[u8]) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let unreadable = |error| damaged(format_args!("entry {number} cannot be read: {error}"));
        let Versioned { version } = serde_json::from_slice(bytes).map_err(unreadable)?;
        let entry = match version {
            1 => Self::from_version_1(number, serde_json::from_slice(bytes).map_err(unreadable)?),
            VERSION => serde_json::from_slice(bytes).map_err(unreadable)?,
            _ => {
                let why =
                    format!("its commit log has version {version}, which another release wrote");
                return Err(io::Error::new(ErrorKind::InvalidData, why));
            }
        };
        let files = entry.summary.unpublished.iter();
        let are_safe = files
            .flat_map(|file| [&file.staged, &file.name])
            .all(|name| is_safe_name(name));
        if !are_safe || !is_safe_name(&entry.summary.last_folder) {
            return Err(damaged(format_args!(
                "entry {number} names a file outside the lake"
            )));
        }
        Ok(entry)
    }

    fn from_version_1(number: u64, old: Version1) -> Self {
        let mut entry = Self::new(None, Summary::default());
        entry.columns = Some(old.columns);
        let file = old.file.map(|id| CommittedFile::new(&id, "", number));
        entry.summary.unpublished.extend(file);
        for (feed, topics) in old.positions {
            for (topic, partitions) in topics {
                for (index, (next, topic_id)) in partitions {
                    let position = Position {
                        topic_id,
                        ..Position::at(next)
                    };
                    entry.set_position(&feed, &Partition::new(topic.as_str(), index), position);
                }
            }
        }
        entry
    }

    pub fn set_position(&mut self, feed: &str, partition: &Partition, position: Position) {
        let topics = self.positions.entry(feed.to_owned()).or_default();
        let partitions = topics.entry(partition.topic.to_string()).or_default();
        partitions.insert(partition.index, position);
    }

    /// Adds its positions to those of each feed.
    pub fn move_positions(&mut self, feeds: &mut BTreeMap<String, Positions>) {
        for (feed, topics) in std::mem::take(&mut self.positions) {
            let positions = feeds.entry(feed).or_default();
            for (topic, partitions) in topics {
                for (index, position) in partitions {
                    positions.insert(Partition::new(topic.as_str(), index), position);
                }
            }
        }
    }
}
