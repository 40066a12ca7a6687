//! The replay journal of a lake, which lists the rejects that `geosluice replay` has delivered.
//!
//! It is a chain of pieces beside the log, each of which names the one before. The log names only the last, so that
//! it stays small.

use std::collections::HashSet;
use std::io;

use serde::{Deserialize, Serialize};

use super::commit::JournalPiece;
use super::entry::is_safe_name;
use super::{CommitLog, OWN_FOLDER, damaged};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct StoredPiece {
    version: u32,
    earlier: Option<String>,
    entries: Vec<String>,
}

fn piece_name(id: &str) -> String {
    format!("{OWN_FOLDER}replayed/{id}.json")
}

impl CommitLog {
    /// The id of the journal's last piece.
    pub fn last_replay(&self) -> Option<String> {
        self.summary.last_replay.clone()
    }

    /// Stores a piece that follows the one called `earlier`. It counts once a commit names it.
    pub fn stage_journal(
        &self,
        entries: &[String],
        earlier: Option<String>,
    ) -> io::Result<JournalPiece> {
        let id = format!("{:016x}", fastrand::u64(..));
        let stored = StoredPiece {
            version: VERSION,
            earlier: earlier.clone(),
            entries: entries.to_vec(),
        };
        self.store
            .replace(&piece_name(&id), &serde_json::to_vec(&stored)?)?;
        Ok(JournalPiece { id, earlier })
    }

    pub fn replay_journal(&self) -> io::Result<Vec<String>> {
        let mut journal = Vec::new();
        let mut seen = HashSet::new();
        let mut next = self.last_replay();
        while let Some(id) = next {
            let name = piece_name(&id);
            let unreadable = || damaged(format_args!("{name} cannot be read"));
            if !is_safe_name(&id) || !seen.insert(id) {
                return Err(unreadable());
            }
            let bytes = self.store.read(&name)?.ok_or_else(unreadable)?;
            let piece = serde_json::from_slice::<StoredPiece>(&bytes).ok();
            let piece = piece
                .filter(|piece| piece.version == VERSION)
                .ok_or_else(unreadable)?;
            journal.extend(piece.entries);
            next = piece.earlier;
        }
        Ok(journal)
    }
}
