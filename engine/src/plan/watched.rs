//! Remembers what a feed's files held when they were read, so that a reload can tell whether any has changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

/// A larger file, such as a big lookup table, is judged by its size and time.
const DIGESTED_BYTES_MAX: u64 = 16 << 20;

/// Clones share one list.
#[derive(Clone, Default)]
pub struct WatchedFiles(Arc<Mutex<BTreeMap<PathBuf, Stamp>>>);

#[derive(PartialEq)]
enum Stamp {
    /// It is missing or unreadable, or is a folder or a pipe.
    NoFile,
    /// Tools that manage configuration often write a file again with the same contents, which is no change.
    Digest([u8; 32]),
    Large(u64, Option<SystemTime>),
}

impl Stamp {
    fn of(path: &Path) -> Self {
        let Some(metadata) = path.metadata().ok().filter(|found| found.is_file()) else {
            return Self::NoFile;
        };
        if metadata.len() > DIGESTED_BYTES_MAX {
            return Self::Large(metadata.len(), metadata.modified().ok());
        }
        match std::fs::read(path) {
            Ok(bytes) => Self::Digest(openssl::sha::sha256(&bytes)),
            Err(_) => Self::NoFile,
        }
    }
}

impl WatchedFiles {
    /// Call it before reading the file, so that no change in between is missed. Only the first call counts.
    pub fn watch(&self, path: &Path) {
        let mut files = self.0.lock().unwrap();
        let entry = files.entry(path.to_owned());
        entry.or_insert_with(|| Stamp::of(path));
    }

    pub fn forget(&self, path: &Path) {
        self.0.lock().unwrap().remove(path);
    }

    pub fn have_changed(&self) -> bool {
        let files = self.0.lock().unwrap();
        files.iter().any(|(path, stamp)| Stamp::of(path) != *stamp)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_other_contents_are_a_change() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("password");
        std::fs::write(&path, "old").unwrap();
        let files = WatchedFiles::default();
        files.watch(&path);
        files.watch(folder.path());

        std::fs::write(&path, "old").unwrap();
        std::fs::write(folder.path().join("other"), "").unwrap();
        assert!(!files.have_changed());
        std::fs::write(&path, "new").unwrap();
        files.watch(&path);
        assert!(files.have_changed());
        std::fs::remove_file(&path).unwrap();
        assert!(files.have_changed());
    }
}
