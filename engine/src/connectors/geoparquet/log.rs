//! The commit log of a GeoParquet folder, which commits a data file and the source's offsets
//! together.
//!
//! ```text
//! part-000000000001-<id>.parquet      a committed file
//! _geosluice/log/000000000001.json    the entry that committed it
//! _geosluice/staged/<id>              a file that is being written, or is not yet published
//! ```
//!
//! A writer commits by creating the entry with the next number, which fails if another writer has
//! taken that number. It then *publishes* its file, by renaming it from `staged` into the folder.
//!
//! - Each entry holds the columns and all offsets, so the newest is enough to resume from.
//! - A writer publishes the newest entry's file before it adds an entry. So of the committed files,
//!   only the newest can still be staged.
//! - Entries are never deleted, since a stalled writer could take a number that had become free.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::connectors::columns::Columns;
use crate::runtime::position::{Mark, Partition, Position, Positions};
use crate::support::durable;

const VERSION: u32 = 2;
/// A writer locks its staged file a moment after it has created it, so a younger one may be in use.
const ABANDONED_AGE_MIN: Duration = Duration::from_secs(5);

/// By feed, topic and partition.
type ByFeed<T> = BTreeMap<String, BTreeMap<String, BTreeMap<i32, T>>>;

/// One commit, as it is stored in JSON.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CommitEntry {
    version: u32,
    /// The id of the file that this commit adds.
    pub file: Option<String>,
    pub columns: Columns,
    positions: ByFeed<StoredPosition>,
    /// What this commit adds to the replay journal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replayed: Vec<String>,
    /// The number of the last earlier entry that added to it, so that reading the journal need not
    /// open every entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    earlier_replay: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum StoredPosition {
    /// The next offset and the topic's id.
    Version1(i64, String),
    Version2(Position),
}

impl StoredPosition {
    fn position(&self) -> Position {
        match self.clone() {
            Self::Version1(next, topic_id) => Position {
                next,
                topic_id,
                ..Position::default()
            },
            Self::Version2(position) => position,
        }
    }
}

impl CommitEntry {
    /// The positions of each feed that writes to the folder, by the feed's name.
    pub fn positions(&self) -> BTreeMap<String, Positions> {
        let mut feeds = BTreeMap::<_, Positions>::new();
        for (feed, topics) in &self.positions {
            let positions = feeds.entry(feed.clone()).or_default();
            for (topic, partitions) in topics {
                for (&index, stored) in partitions {
                    positions.insert(Partition::new(topic.as_str(), index), stored.position());
                }
            }
        }
        feeds
    }

    /// Returns the partition's previous mark, if it had one.
    pub fn set_position(
        &mut self,
        feed: &str,
        partition: &Partition,
        position: &Position,
    ) -> Option<Mark> {
        let topics = self.positions.entry(feed.to_owned()).or_default();
        let partitions = topics.entry(partition.topic.to_string()).or_default();
        let old = partitions.insert(partition.index, StoredPosition::Version2(position.clone()))?;
        Some(old.position().mark())
    }
}

fn damaged(what: impl std::fmt::Display) -> io::Error {
    let advice = "Restore _geosluice/log from a backup, or name a new folder and backfill it";
    io::Error::new(
        ErrorKind::InvalidData,
        format!("its commit log is damaged: {what}. {advice}"),
    )
}

/// The numbers of the files in `folder` whose names start with `prefix` and twelve digits, and end
/// in `suffix`. A folder that does not exist has none.
fn numbers_in(folder: &Path, prefix: &str, suffix: &str) -> io::Result<BTreeSet<u64>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeSet::new()),
        other => other?,
    };
    let number_in = |name: &str| -> Option<u64> {
        name.strip_prefix(prefix)?
            .strip_suffix(suffix)?
            .get(..12)?
            .parse()
            .ok()
    };
    let mut numbers = BTreeSet::new();
    for entry in entries {
        let name = entry?.file_name();
        if let Some(number) = name.to_str().and_then(number_in) {
            numbers.insert(number);
        }
    }
    Ok(numbers)
}

/// One writer's view of the log. It falls behind when others commit, until `catch_up` is called.
#[derive(Clone)]
pub struct CommitLog {
    pub folder: PathBuf,
    /// The number of `newest`. The first entry is 1, so it is 0 before any is known.
    newest_number: u64,
    pub newest: CommitEntry,
}

impl CommitLog {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            newest_number: 0,
            newest: CommitEntry::default(),
        }
    }

    /// Parquet readers skip names that start with an underscore.
    fn internal_path(&self, name: &str) -> PathBuf {
        self.folder.join("_geosluice").join(name)
    }

    fn entry_path(&self, number: u64) -> PathBuf {
        self.internal_path("log").join(format!("{number:012}.json"))
    }

    pub fn staged_path(&self, id: &str) -> PathBuf {
        self.internal_path("staged").join(id)
    }

    pub fn make_folders(&self) -> io::Result<()> {
        fs::create_dir_all(self.internal_path("log"))?;
        fs::create_dir_all(self.internal_path("staged"))?;
        durable::sync_folder(&self.internal_path(""))?;
        durable::sync_folder(&self.folder)?;
        durable::sync_folder(durable::folder_of(&self.folder))
    }

    /// A random text that is made once for the folder, and so is the same wherever that is mounted.
    pub fn folder_id(&self) -> io::Result<String> {
        let path = self.internal_path("id");
        if !path.try_exists()? {
            let id = crate::support::text::uuid(fastrand::u128(..));
            // If another writer is quicker, its id counts.
            if let Err(error) = durable::create(&path, id.as_bytes())
                && error.kind() != ErrorKind::AlreadyExists
            {
                return Err(error);
            }
        }
        fs::read_to_string(path)
    }

    /// Checks that no entry is missing, and then catches up. With a gap in the log, a writer would
    /// take the missing number and resume from old offsets.
    pub fn verify(&mut self) -> io::Result<()> {
        let last_file = numbers_in(&self.folder, "part-", ".parquet")?.pop_last();
        let listed = numbers_in(&self.internal_path("log"), "", ".json")?;
        let last = listed.last().copied().max(last_file).unwrap_or(0);
        for number in (1..=last).filter(|number| !listed.contains(number)) {
            // A listing may miss an entry that is created meanwhile, so look once more.
            self.require_entry(number)?;
        }
        self.catch_up()
    }

    fn require_entry(&self, number: u64) -> io::Result<()> {
        let path = self.entry_path(number);
        if !path.try_exists()? {
            return Err(damaged(format_args!("{} is missing", path.display())));
        }
        Ok(())
    }

    /// Reads the newest entry, if other writers have added any.
    pub fn catch_up(&mut self) -> io::Result<()> {
        if self.newest_number > 0 {
            self.require_entry(self.newest_number)?;
        }
        let number = self.find_last_number()?;
        if number > self.newest_number {
            self.newest = self.read(number)?;
            self.newest_number = number;
        }
        Ok(())
    }

    /// The numbers have no gaps, so a galloping search finds the last without listing the folder.
    fn find_last_number(&self) -> io::Result<u64> {
        let mut number = self.newest_number;
        let mut step = 1;
        while step > 0 {
            if self.entry_path(number + step).try_exists()? {
                number += step;
                step *= 2;
            } else {
                step /= 2;
            }
        }
        Ok(number)
    }

    fn read(&self, number: u64) -> io::Result<CommitEntry> {
        let path = self.entry_path(number);
        let unreadable =
            |why: &dyn std::fmt::Display| damaged(format_args!("{}: {why}", path.display()));
        let json: serde_json::Value =
            serde_json::from_slice(&fs::read(&path)?).map_err(|error| unreadable(&error))?;
        if json["version"].as_u64() > Some(VERSION.into()) {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                "a later release wrote its commit log",
            ));
        }
        let entry = CommitEntry::deserialize(json).map_err(|error| unreadable(&error))?;
        // The id becomes part of a path, so it must not be able to lead out of the folder.
        if let Some(id) = &entry.file
            && !id.bytes().all(|byte| byte.is_ascii_hexdigit())
        {
            return Err(unreadable(&"the id of its file is not hexadecimal"));
        }
        Ok(entry)
    }

    /// The number of the last entry that added to the replay journal.
    pub fn last_replay(&self) -> Option<u64> {
        if self.newest.replayed.is_empty() {
            self.newest.earlier_replay
        } else {
            Some(self.newest_number)
        }
    }

    /// Collects the replay journal, which lists the rejects that `geosluice replay` has delivered.
    pub fn replay_journal(&self) -> io::Result<Vec<String>> {
        let mut journal = Vec::new();
        let mut next = self.last_replay();
        while let Some(number) = next {
            let entry = self.read(number)?;
            journal.extend(entry.replayed);
            // Only going backwards keeps a damaged log from making this loop endless.
            next = entry.earlier_replay.filter(|&earlier| earlier < number);
        }
        Ok(journal)
    }

    /// Moves the newest entry's file from `staged` into the folder, unless that has been done.
    pub fn publish(&self) -> io::Result<()> {
        let Some(id) = &self.newest.file else {
            return Ok(());
        };
        let name = format!("part-{:012}-{id}.parquet", self.newest_number);
        match fs::rename(self.staged_path(id), self.folder.join(name)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => durable::sync_folder(&self.folder),
        }
    }

    /// Commits `entry` and publishes its file. Returns false if another writer has taken the next
    /// number.
    pub fn append(&mut self, entry: CommitEntry) -> io::Result<bool> {
        self.publish()?;
        let entry = CommitEntry {
            version: VERSION,
            earlier_replay: self.last_replay(),
            ..entry
        };
        let number = self.newest_number + 1;
        let json = serde_json::to_vec(&entry)?;
        match durable::create(&self.entry_path(number), &json) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
            other => other?,
        }
        self.newest_number = number;
        self.newest = entry;
        self.publish()?;
        Ok(true)
    }

    /// Deletes a staged file that nobody writes any more, or publishes it if it was committed.
    pub fn discard(&mut self, staged: &Path) -> io::Result<()> {
        self.catch_up()?;
        if let Some(committed_id) = &self.newest.file
            && self.staged_path(committed_id) == staged
        {
            return self.publish();
        }
        fs::remove_file(staged)
    }

    /// Discards the staged files of writers that were killed. A running writer keeps its file
    /// locked.
    pub fn discard_abandoned(&mut self) -> io::Result<()> {
        for entry in fs::read_dir(self.internal_path("staged"))?.flatten() {
            let path = entry.path();
            let Ok(file) = File::options().write(true).open(&path) else {
                continue;
            };
            let modified_at = file.metadata()?.modified()?;
            let is_old = modified_at
                .elapsed()
                .is_ok_and(|age| age > ABANDONED_AGE_MIN);
            if is_old && file.try_lock().is_ok() {
                // Another writer may discard it first.
                let _ = self.discard(&path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn empty_log(folder: &tempfile::TempDir) -> CommitLog {
        let log = CommitLog::new(folder.path().to_owned());
        log.make_folders().unwrap();
        log
    }

    #[test]
    fn a_writer_that_is_behind_must_catch_up_before_it_commits() {
        let folder = tempfile::tempdir().unwrap();
        let mut ahead = empty_log(&folder);
        let mut behind = ahead.clone();
        for _ in 0..5 {
            assert!(ahead.append(CommitEntry::default()).unwrap());
        }
        assert!(!behind.append(CommitEntry::default()).unwrap());

        behind.catch_up().unwrap();
        assert_eq!(behind.newest_number, 5);
        assert!(behind.append(CommitEntry::default()).unwrap());
    }

    #[test]
    fn a_gap_in_the_log_is_reported() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = empty_log(&folder);
        log.append(CommitEntry::default()).unwrap();
        log.append(CommitEntry::default()).unwrap();
        fs::remove_file(log.entry_path(1)).unwrap();
        assert_eq!(log.verify().unwrap_err().kind(), ErrorKind::InvalidData);
    }
}
