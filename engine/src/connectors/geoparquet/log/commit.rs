//! Adds an entry to the commit log, and prunes the entries that are no longer needed.

use std::io::{self, ErrorKind};

use super::entry::{CommittedFile, Entry, PRUNED};
use super::staging::StagedFile;
use super::{CommitLog, SNAPSHOT_INTERVAL, digest_of, entry_name, snapshot_of};
use crate::connectors::geoparquet::columns::{self, Columns};
use crate::error::{Error, Result};
use crate::runtime::position::Position;
use crate::runtime::sink::PositionUpdate;

/// A writer that loses so many races in a row reports it.
const ATTEMPTS_MAX: usize = 100;

/// What one writer commits.
pub struct Change<'a> {
    pub feed: &'a str,
    pub updates: &'a [PositionUpdate],
    /// The largest comes first.
    pub files: &'a [StagedFile],
    /// The columns of those files.
    pub columns: &'a Columns,
    /// A new piece of the replay journal, if it has one.
    pub replay: Option<JournalPiece>,
}

pub struct JournalPiece {
    pub id: String,
    /// The id of the piece that was the last when the replay began.
    pub earlier: Option<String>,
}

impl CommitLog {
    /// Commits the change and publishes its files.
    ///
    /// The outer error is a failure of the store, after which the change may or may not be committed. The inner one
    /// says that another writer has done this work.
    pub fn commit(&mut self, change: &Change) -> io::Result<Result<()>> {
        let mut taken = 0;
        // If another writer takes the number, the entry is built again on top of that writer's.
        for _ in 0..ATTEMPTS_MAX {
            // A lookup may be stale, or the rival's put under way. Only the claim that follows may call that damage.
            if let Some(missing) = self.try_catch_up(taken)? {
                return Err(io::Error::other(format!(
                    "{} cannot be read yet",
                    entry_name(missing)
                )));
            }
            self.publish()?;
            if let Err(conflict) = self.check(change) {
                self.discard(change.files)?;
                return Ok(Err(conflict));
            }
            taken = self.number + 1;
            if self.append(self.next_entry(change)?)? {
                return Ok(Ok(()));
            }
        }
        Err(io::Error::other("other writers keep committing first"))
    }

    fn check(&self, change: &Change) -> Result<()> {
        if change
            .replay
            .as_ref()
            .is_some_and(|piece| piece.earlier != self.summary.last_replay)
        {
            return Err(Error::replayed_meanwhile());
        }
        let positions = self.positions.get(change.feed);
        for update in change.updates {
            let stored = positions.and_then(|positions| positions.get(&update.partition));
            if stored.map(Position::mark) != update.from {
                return Err(Error::fenced());
            }
        }
        if change
            .files
            .iter()
            .any(|file| file.sweep != self.summary.sweep)
        {
            let why = "another writer has removed the staged files, so they will be written again";
            return Err(Error::Transient(why.into()));
        }
        Ok(())
    }

    fn next_entry(&self, change: &Change) -> io::Result<Entry> {
        let number = self.number + 1;
        let mut summary = self.summary.clone();
        for file in change.files {
            let committed = CommittedFile::new(&file.name, &file.folder, number);
            summary.unpublished.push(committed);
        }
        if let Some(largest) = change.files.first() {
            summary.last_folder.clone_from(&largest.folder);
        }
        if let Some(piece) = &change.replay {
            summary.last_replay = Some(piece.id.clone());
        }
        if self.sweep_to_end == Some(summary.sweep) {
            summary.sweep += 1;
        }

        let mut entry = Entry::new(self.digest.clone(), summary);
        if snapshot_of(number) == number {
            entry.columns = Some(self.columns.clone());
            for (feed, positions) in &self.positions {
                for (partition, position) in positions {
                    entry.set_position(feed, partition, position.clone());
                }
            }
        }
        for update in change.updates {
            entry.set_position(change.feed, &update.partition, update.to.clone());
        }
        if !change.files.is_empty() {
            let merged = columns::merge(&self.columns, change.columns);
            let merged = merged.map_err(|why| io::Error::new(ErrorKind::InvalidData, why))?;
            if merged != self.columns {
                entry.columns = Some(merged);
            }
        }
        Ok(entry)
    }

    /// Returns false if another writer has taken the next number.
    fn append(&mut self, entry: Entry) -> io::Result<bool> {
        let number = self.number + 1;
        let bytes = serde_json::to_vec(&entry)?;
        let digest = Some(digest_of(&bytes));
        // A request that is sent again after its answer was lost meets its own first try.
        if !self.store.create(&entry_name(number), &bytes)? && self.stored_digest(number)? != digest
        {
            return Ok(false);
        }
        let Some(listed) = self.confirm(number, &entry)? else {
            return Err(io::Error::other(
                "its commit log has changed during a commit, so the stored offsets are read again",
            ));
        };
        self.apply(entry);
        self.number = number;
        self.digest = digest;
        self.publish()?;

        // The commit stands whatever becomes of these, and a later one does what they leave.
        let _ = self.prune(&listed);
        if self.sweep_to_end.take().is_some() || snapshot_of(number) == number {
            let _ = self.sweep();
        }
        Ok(true)
    }

    /// Deletes the `listed` entries that come before the last snapshot but one.
    fn prune(&self, listed: &[u64]) -> io::Result<()> {
        let first_kept = snapshot_of(self.number).saturating_sub(SNAPSHOT_INTERVAL);
        for &number in listed
            .iter()
            .filter(|number| (2..first_kept).contains(number))
        {
            if number == 2 {
                self.store.replace(&entry_name(1), PRUNED)?;
            }
            // One that is not found may still be there, and then no later one may go.
            if !self.store.delete(&entry_name(number))? {
                break;
            }
        }
        Ok(())
    }
}
