//! Stages data files, publishes those that are committed, and deletes those that never will be.
//!
//! No node can tell whether the writer of a staged file has died or is about to commit. So the log decides: an entry
//! that raises the number `sweep` gives up all files that were staged under a lower one and are not committed.

use std::io;
use std::path::Path;

use super::CommitLog;
use crate::connectors::geoparquet::store::Listed;

const STAGED_FOLDER: &str = "_geosluice/staged/";
/// No commit takes this long, and no lookup is stale for this long.
const ABANDONED_SECONDS: i64 = 3600;

pub struct StagedFile {
    /// Its name within the folder of staged files.
    pub(super) name: String,
    pub(super) sweep: u64,
    /// Where it is to be published. This is empty, or ends in a slash.
    pub(super) folder: String,
}

fn is_abandoned(since: i64) -> bool {
    jiff::Timestamp::now().as_second().saturating_sub(since) > ABANDONED_SECONDS
}

/// Version 1 put no number in the name.
fn sweep_of(staged: &Listed) -> u64 {
    let (sweep, _) = staged.last_part().split_once('-').unwrap_or_default();
    sweep.parse().unwrap_or(0)
}

impl CommitLog {
    /// Moves a whole file of this machine into the lake, where readers do not see it yet.
    pub fn stage(&self, path: &Path, folder: String) -> io::Result<StagedFile> {
        let sweep = self.summary.sweep;
        let name = format!("{sweep}-{:016x}", fastrand::u64(..));
        self.store
            .take_file(path, &format!("{STAGED_FOLDER}{name}"))?;
        Ok(StagedFile {
            name,
            sweep,
            folder,
        })
    }

    /// Brings the committed files into view.
    pub fn publish(&mut self) -> io::Result<()> {
        let mut unseen = Vec::new();
        for file in &self.summary.unpublished {
            let staged = format!("{STAGED_FOLDER}{}", file.staged);
            // If it stays unseen for long, it was published and its user has deleted it.
            if !self.store.rename(&staged, &file.name)? && !is_abandoned(file.committed_at) {
                unseen.push(file.clone());
            }
        }
        self.summary.unpublished = unseen;
        Ok(())
    }

    /// Whether a listed file is committed, though it may still be staged.
    pub fn is_data_file(&self, file: &Listed) -> bool {
        match file.name.strip_prefix(STAGED_FOLDER) {
            Some(staged) => self.is_unpublished(staged),
            None => file.name.ends_with(".parquet"),
        }
    }

    fn is_unpublished(&self, staged: &str) -> bool {
        self.summary
            .unpublished
            .iter()
            .any(|file| file.staged == staged)
    }

    /// Deletes this writer's own files. The view must include every entry that it has tried to commit them with.
    pub(super) fn discard(&self, files: &[StagedFile]) -> io::Result<()> {
        for file in files.iter().filter(|file| !self.is_unpublished(&file.name)) {
            self.store
                .delete(&format!("{STAGED_FOLDER}{}", file.name))?;
        }
        Ok(())
    }

    /// Deletes the staged files that have been given up. If others are abandoned, the next commit gives them up.
    pub fn sweep(&mut self) -> io::Result<()> {
        for file in self.store.list(STAGED_FOLDER)? {
            if self.is_unpublished(file.last_part()) {
                continue;
            }
            if sweep_of(&file) < self.summary.sweep {
                self.store.delete(&file.name)?;
            } else if is_abandoned(file.modified_at) {
                self.sweep_to_end = Some(self.summary.sweep);
            }
        }
        Ok(())
    }
}
