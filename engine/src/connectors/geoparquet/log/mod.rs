//! The commit log of a lake, which commits data files and the source's offsets together.
//!
//! ```text
//! date=2024-03-05/part-000000000001-<id>.parquet    a committed file
//! _geosluice/log/000000000001.json                  the entry that committed it
//! _geosluice/staged/<sweep>-<id>                    a whole file that is not yet published
//! _geosluice/replayed/<id>.json                     a piece of the replay journal
//! ```
//!
//! A writer *stages* its files, and commits by creating the entry with the next number, which fails if another writer
//! has taken that number. It then *publishes* the files, by renaming them into view.
//!
//! Every 32nd entry is a *snapshot* with all positions. The entries before the last but one are deleted, in rising
//! order. So a writer that has stalled can create an entry whose number has become free again, and such an entry must
//! not count. An entry is *confirmed* if the one before it is still there afterwards, with the digest that it names.
//! Entry 1 has none before it, so it is emptied and never deleted.
//!
//! # Invariants
//!
//! 1. Only a confirmed entry is built on, and only its files are published.
//! 2. Each entry lists the committed files that nobody has seen in their places, so none is forgotten.
//! 3. A staged file is deleted only once no later entry can commit it.
//!
//! None of these trusts a lookup that finds nothing, since on NFS that may be stale.
//!
//! This file reads the log. `commit` adds to it, `staging` has the files, and `journal` the replay journal.

mod commit;
mod entry;
mod journal;
mod staging;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

pub use self::commit::Change;
use self::entry::{Entry, PRUNED, Summary};
use super::columns::Columns;
use super::store::{Listed, Store};
use crate::connectors::sink::StoredPositions;
use crate::runtime::position::Positions;
use crate::support::text::{hex, uuid};

/// Parquet readers skip names that start with an underscore.
pub const OWN_FOLDER: &str = "_geosluice/";
const LOG_FOLDER: &str = "_geosluice/log/";
const ID_FILE: &str = "_geosluice/id";

const SNAPSHOT_INTERVAL: u64 = 32;
/// An entry that is not found may just have been made or pruned, so the log is read again before it counts as damaged.
const READ_ATTEMPTS: u32 = 8;
const READ_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 0 } else { 50 });
/// One page of an object store's listing.
const CHECKED_FILES_MAX: usize = 1000;

/// One writer's view of the log. It falls behind when others commit, until `catch_up` is called.
#[derive(Clone)]
pub struct CommitLog {
    pub store: Arc<dyn Store>,
    /// The number of the last entry in this view. The first entry is 1.
    number: u64,
    /// The digest of that entry.
    digest: Option<String>,
    /// By the name of their feed.
    pub positions: BTreeMap<String, Positions>,
    pub columns: Columns,
    summary: Summary,
    /// The sweep under which an abandoned file was staged. This writer's next entry ends it, unless another's has.
    sweep_to_end: Option<u64>,
}

fn damaged(what: impl std::fmt::Display) -> io::Error {
    let advice = "Restore _geosluice/log from a backup, or choose a new folder and backfill it";
    io::Error::new(
        ErrorKind::InvalidData,
        format!("its commit log is damaged: {what}. {advice}"),
    )
}

fn entry_name(number: u64) -> String {
    format!("{LOG_FOLDER}{number:012}.json")
}

/// The last snapshot at or before entry `number`.
fn snapshot_of(number: u64) -> u64 {
    number - (number - 1) % SNAPSHOT_INTERVAL
}

fn digest_of(entry: &[u8]) -> String {
    hex(&openssl::sha::sha256(entry)[..16])
}

/// The number of an entry or a data file, which is twelve digits after the `prefix`.
fn number_in(file: &Listed, prefix: &str, suffix: &str) -> Option<u64> {
    let rest = file
        .last_part()
        .strip_prefix(prefix)?
        .strip_suffix(suffix)?;
    let (digits, _) = rest.split_once('-').unwrap_or((rest, ""));
    digits.parse().ok().filter(|_| digits.len() == 12)
}

impl CommitLog {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            number: 0,
            digest: None,
            positions: BTreeMap::new(),
            columns: Columns::new(),
            summary: Summary::default(),
            sweep_to_end: None,
        }
    }

    /// The positions in this view, of the feed with this name and of all others.
    pub fn into_stored_positions(self, feed: &str) -> StoredPositions {
        let mut others = self.positions;
        let own = others.remove(feed).unwrap_or_default();
        StoredPositions {
            own,
            others,
            is_replaced: false,
        }
    }

    /// A random text that is made once for the lake, and so is the same however that is reached.
    pub fn lake_id(&self) -> io::Result<String> {
        let mut id = self.store.read(ID_FILE)?;
        if id.is_none() {
            // If another writer is quicker, its id counts.
            self.store
                .create(ID_FILE, uuid(fastrand::u128(..)).as_bytes())?;
            id = self.store.read(ID_FILE)?;
        }
        let id = id.ok_or_else(|| io::Error::other("its id cannot be read yet"))?;
        Ok(String::from_utf8_lossy(&id).into_owned())
    }

    /// Fails unless the store takes a name only once, which is all that keeps two writers from the same commit.
    pub fn check_store(&self) -> io::Result<()> {
        let name = format!("{OWN_FOLDER}probe-{:016x}", fastrand::u64(..));
        self.store.create(&name, b"first")?;
        let is_taken_twice = self.store.create(&name, b"second")?;
        self.store.delete(&name)?;
        if is_taken_twice {
            let why = "the store ignores conditional puts (If-None-Match), so rows could be written twice. \
                       Upgrade it, or use another store";
            return Err(io::Error::new(ErrorKind::Unsupported, why));
        }
        Ok(())
    }

    /// Catches up, and checks that no data file is of a later commit. If the log had lost its end, a writer would
    /// resume from old offsets.
    pub fn verify(&mut self) -> io::Result<()> {
        self.catch_up()?;
        // Later commits are mostly in the last one's folder or after it. Looking only there keeps the start quick.
        let after = match self.number {
            0 => "date=".to_owned(),
            number => format!("{}part-{:012}", self.summary.last_folder, number + 1),
        };
        let files = self.store.list_after("", &after, CHECKED_FILES_MAX)?;
        let is_ours = |file: &&Listed| !file.name.contains('/') || file.name.starts_with("date=");
        let numbers = files
            .iter()
            .filter(is_ours)
            .filter_map(|file| number_in(file, "part-", ".parquet"));
        match numbers.max() {
            Some(last) if last > self.number => self.catch_up_to(last),
            _ => Ok(()),
        }
    }

    /// Reads the entries that other writers have added.
    pub fn catch_up(&mut self) -> io::Result<()> {
        self.catch_up_to(0)
    }

    fn catch_up_to(&mut self, known: u64) -> io::Result<()> {
        let Some(missing) = self.try_catch_up(known)? else {
            return Ok(());
        };
        let name = entry_name(missing);
        Err(damaged(format_args!(
            "{name} is missing, or belongs to another log"
        )))
    }

    /// Returns the number of an entry that stays missing. Entry `known` has been made, whatever a listing says.
    fn try_catch_up(&mut self, known: u64) -> io::Result<Option<u64>> {
        let mut attempt = 1;
        loop {
            let listed = self.list_entries()?;
            let last = listed
                .last()
                .copied()
                .unwrap_or(0)
                .max(known)
                .max(self.number);
            let missing = self.read_to(last)?;
            if missing.is_none() || attempt == READ_ATTEMPTS {
                return Ok(missing);
            }
            std::thread::sleep(READ_PAUSE * attempt);
            attempt += 1;
        }
    }

    /// Brings the view to entry `last`, or leaves it as it is and returns the number of an entry that is missing.
    fn read_to(&mut self, last: u64) -> io::Result<Option<u64>> {
        if last == self.number {
            let is_there = last == 0 || self.stored_digest(last)? == self.digest;
            return Ok(Some(last).filter(|_| !is_there));
        }
        let first = snapshot_of(last).max(self.number + 1);
        let mut digest = self.digest.clone().filter(|_| first == self.number + 1);
        let mut entries = Vec::new();
        for number in first..=last {
            let stored = self.store.read(&entry_name(number))?;
            let Some(bytes) = stored.filter(|bytes| bytes != PRUNED) else {
                return Ok(Some(number));
            };
            let entry = Entry::parse(number, &bytes)?;
            if digest.is_some() && entry.previous.is_some() && entry.previous != digest {
                return Ok(Some(number));
            }
            digest = Some(digest_of(&bytes));
            entries.push(entry);
        }
        // Through the digests, the last entry vouches for the others.
        let newest = entries.last().expect("there is a new entry");
        if self.confirm(last, newest)?.is_none() {
            return Ok(Some(last - 1));
        }
        for entry in entries {
            self.apply(entry);
        }
        self.number = last;
        self.digest = digest;
        Ok(None)
    }

    fn apply(&mut self, mut entry: Entry) {
        entry.move_positions(&mut self.positions);
        if let Some(columns) = entry.columns {
            self.columns = columns;
        }
        self.summary = entry.summary;
    }

    /// Returns the numbers that the log has, or `None` unless `entry` is certain to be the first that had its number.
    fn confirm(&self, number: u64, entry: &Entry) -> io::Result<Option<Vec<u64>>> {
        if entry.previous.is_some() && self.stored_digest(number - 1)? != entry.previous {
            return Ok(None);
        }
        // A put that is sent again very late could bring back a deleted entry, but not hide the later ones.
        let listed = self.list_entries()?;
        let is_overtaken = listed
            .last()
            .is_some_and(|&last| last >= number + SNAPSHOT_INTERVAL);
        Ok(Some(listed).filter(|_| !is_overtaken))
    }

    fn stored_digest(&self, number: u64) -> io::Result<Option<String>> {
        let stored = self.store.read(&entry_name(number))?;
        Ok(stored.as_deref().map(digest_of))
    }

    /// In rising order.
    fn list_entries(&self) -> io::Result<Vec<u64>> {
        let files = self.store.list(LOG_FOLDER)?;
        let mut numbers: Vec<_> = files
            .iter()
            .filter_map(|file| number_in(file, "", ".json"))
            .collect();
        numbers.sort_unstable();
        Ok(numbers)
    }
}
