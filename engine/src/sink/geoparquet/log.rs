//! The folder's commit log. Each entry holds the whole state, and is linked to the next number without replacing.
//!
//! A file comes into view before the next entry is linked, so only the newest entry's can still be staged. Entries are
//! never deleted: a frozen writer could take a number that had become free.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::durable;
use crate::position::{Partition, Position, Positions};
use crate::sink::columns::Columns;

const VERSION: u32 = 1;

type Partitions = BTreeMap<i32, (i64, String)>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    version: u32,
    /// The id of the file that this commit adds.
    pub file: Option<String>,
    pub columns: Columns,
    /// By feed, topic and partition: the next offset and the topic's id.
    pub positions: BTreeMap<String, BTreeMap<String, Partitions>>,
}

impl Entry {
    pub fn positions_of(&self, feed: &str) -> Positions {
        let topics = self.positions.get(feed).into_iter().flatten();
        let all = topics.flat_map(|(topic, partitions)| {
            partitions
                .iter()
                .map(move |(&index, saved)| (Partition::new(&**topic, index), saved.clone()))
        });
        all.map(|(partition, (next, topic_id))| (partition, Position { next, topic_id }))
            .collect()
    }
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

    pub fn catch_up(&mut self) -> io::Result<()> {
        let (mut number, mut step) = (self.number, 1);
        while step > 0 {
            (number, step) = if self.entry_path(number + step).try_exists()? {
                (number + step, 2 * step)
            } else {
                (number, step / 2)
            };
        }
        if number > self.number {
            let entry: Entry = serde_json::from_slice(&fs::read(self.entry_path(number))?)?;
            if entry.version > VERSION
                || entry
                    .file
                    .as_ref()
                    .is_some_and(|id| !id.bytes().all(|byte| byte.is_ascii_hexdigit()))
            {
                return Err(io::Error::new(
                    ErrorKind::InvalidData,
                    "a later release wrote its commit log",
                ));
            }
            (self.number, self.newest) = (number, entry);
        }
        Ok(())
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
