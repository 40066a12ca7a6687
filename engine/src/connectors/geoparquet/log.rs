//! The folder's commit log. Each entry holds the whole state, and is linked to the next number without replacing.
//!
//! A file comes into view before the next entry is linked, so only the newest entry's can still be staged. Entries are
//! never deleted: a frozen writer could take a number that had become free.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::connectors::columns::Columns;
use crate::runtime::position::{Partition, Position, Positions};
use crate::support::durable;

const VERSION: u32 = 2;

/// By feed, topic and partition.
type ByFeed<T> = BTreeMap<String, BTreeMap<String, BTreeMap<i32, T>>>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    version: u32,
    /// The id of the file that this commit adds.
    pub file: Option<String>,
    pub columns: Columns,
    positions: ByFeed<StoredPosition>,
    /// What this commit adds to the replay journal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replayed: Vec<String>,
    /// The number of the last earlier entry that added to it, so that reading the journal need not open every entry.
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

impl Entry {
    /// By the name of their feed.
    pub fn positions(&self) -> BTreeMap<String, Positions> {
        let mut feeds = BTreeMap::<_, Positions>::new();
        for (feed, topics) in &self.positions {
            let positions = feeds.entry(feed.clone()).or_default();
            for (topic, partitions) in topics {
                for (&index, stored) in partitions {
                    positions.insert(Partition::new(&**topic, index), stored.position());
                }
            }
        }
        feeds
    }

    /// Returns the offset that was there.
    pub fn set_position(
        &mut self,
        feed: &str,
        partition: &Partition,
        position: &Position,
    ) -> Option<i64> {
        let topics = self.positions.entry(feed.to_owned()).or_default();
        let partitions = topics.entry(partition.topic.to_string()).or_default();
        let old = partitions.insert(partition.index, StoredPosition::Version2(position.clone()))?;
        Some(old.position().next)
    }
}

fn damaged(what: impl std::fmt::Display) -> io::Error {
    let advice = "Restore _geosluice/log from a backup, or fill a new folder with --from-start";
    io::Error::new(
        ErrorKind::InvalidData,
        format!("its commit log is damaged: {what}. {advice}"),
    )
}

/// The numbers in those names of a folder that are `prefix`, twelve digits and more, and end in `suffix`.
fn numbers_in(folder: &Path, prefix: &str, suffix: &str) -> io::Result<BTreeSet<u64>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeSet::new()),
        other => other?,
    };
    let number_in = |name: &str| {
        name.strip_prefix(prefix)?
            .strip_suffix(suffix)?
            .get(..12)?
            .parse()
            .ok()
    };
    let mut numbers = BTreeSet::new();
    for entry in entries {
        numbers.extend(entry?.file_name().to_str().and_then(number_in) as Option<u64>);
    }
    Ok(numbers)
}

#[derive(Clone)]
pub struct Log {
    pub folder: PathBuf,
    /// The newest entry that this writer knows. The first is 1.
    number: u64,
    pub newest: Entry,
}

impl Log {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            number: 0,
            newest: Entry::default(),
        }
    }

    /// Readers of a folder pass over names that start with an underscore.
    fn own(&self, part: &str) -> PathBuf {
        self.folder.join("_geosluice").join(part)
    }

    fn entry_path(&self, number: u64) -> PathBuf {
        self.own("log").join(format!("{number:012}.json"))
    }

    pub fn staged_path(&self, id: &str) -> PathBuf {
        self.own("staged").join(id)
    }

    pub fn make_folders(&self) -> io::Result<()> {
        ["log", "staged"]
            .into_iter()
            .try_for_each(|part| fs::create_dir_all(self.own(part)))?;
        [
            &self.own(""),
            &self.folder,
            durable::folder_of(&self.folder),
        ]
        .into_iter()
        .try_for_each(durable::sync_folder)
    }

    /// A random text that is made once for the folder, and so is the same wherever that is mounted.
    pub fn folder_id(&self) -> io::Result<String> {
        let path = self.own("id");
        if !path.try_exists()? {
            match durable::create(
                &path,
                crate::support::text::uuid(fastrand::u128(..)).as_bytes(),
            ) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        fs::read_to_string(path)
    }

    /// Catches up, and fails if an entry is missing. A writer would take its number, and start from an old state.
    pub fn verify(&mut self) -> io::Result<()> {
        let last_file = numbers_in(&self.folder, "part-", ".parquet")?.pop_last();
        let listed = numbers_in(&self.own("log"), "", ".json")?;
        let last = listed.last().copied().max(last_file).unwrap_or(0);
        for number in (1..=last).filter(|number| !listed.contains(number)) {
            // A listing may miss an entry that is linked while it is made.
            self.require(number)?;
        }
        self.catch_up()
    }

    fn require(&self, number: u64) -> io::Result<()> {
        let path = self.entry_path(number);
        if !path.try_exists()? {
            return Err(damaged(format_args!("{} is missing", path.display())));
        }
        Ok(())
    }

    pub fn catch_up(&mut self) -> io::Result<()> {
        if self.number > 0 {
            self.require(self.number)?;
        }
        let mut number = self.number;
        let mut step = 1;
        while step > 0 {
            if self.entry_path(number + step).try_exists()? {
                number += step;
                step *= 2;
            } else {
                step /= 2;
            }
        }
        if number > self.number {
            self.newest = self.read(number)?;
            self.number = number;
        }
        Ok(())
    }

    fn read(&self, number: u64) -> io::Result<Entry> {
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
        let entry = Entry::deserialize(json).map_err(|error| unreadable(&error))?;
        if entry
            .file
            .as_ref()
            .is_some_and(|id| !id.bytes().all(|byte| byte.is_ascii_hexdigit()))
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
            Some(self.number)
        }
    }

    pub fn replay_journal(&self) -> io::Result<Vec<String>> {
        let mut journal = Vec::new();
        let mut next = self.last_replay();
        while let Some(number) = next {
            let entry = self.read(number)?;
            journal.extend(entry.replayed);
            next = entry.earlier_replay.filter(|&earlier| earlier < number);
        }
        Ok(journal)
    }

    /// Brings the newest entry's file into view, unless its writer has.
    pub fn publish(&self) -> io::Result<()> {
        let Some(id) = &self.newest.file else {
            return Ok(());
        };
        match fs::rename(
            self.staged_path(id),
            self.folder
                .join(format!("part-{:012}-{id}.parquet", self.number)),
        ) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => durable::sync_folder(&self.folder),
        }
    }

    /// Returns false if another writer has taken the number.
    pub fn append(&mut self, entry: Entry) -> io::Result<bool> {
        self.publish()?;
        let entry = Entry {
            version: VERSION,
            earlier_replay: self.last_replay(),
            ..entry
        };
        match durable::create(
            &self.entry_path(self.number + 1),
            &serde_json::to_vec(&entry)?,
        ) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
            other => other?,
        }
        (self.number, self.newest) = (self.number + 1, entry);
        self.publish().map(|()| true)
    }

    /// Deletes a staged file that nobody writes, unless it has been committed.
    pub fn discard(&mut self, staged: &Path) -> io::Result<()> {
        self.catch_up()?;
        match self
            .newest
            .file
            .as_ref()
            .is_some_and(|id| self.staged_path(id) == staged)
        {
            true => self.publish(),
            false => fs::remove_file(staged),
        }
    }

    /// Discards what killed writers have left. A living one holds a lock, a moment after it has made its file.
    pub fn sweep(&mut self) -> io::Result<()> {
        for path in fs::read_dir(self.own("staged"))?
            .flatten()
            .map(|entry| entry.path())
        {
            let Ok(file) = File::options().write(true).open(&path) else {
                continue;
            };
            let is_old = file
                .metadata()?
                .modified()?
                .elapsed()
                .is_ok_and(|age| age > Duration::from_secs(5));
            if is_old && file.try_lock().is_ok() {
                // Another writer may be quicker.
                let _ = self.discard(&path);
            }
        }
        Ok(())
    }
}
