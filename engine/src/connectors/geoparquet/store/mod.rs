//! Where a lake's files are kept: in a folder, or under a prefix in an object store.
//!
//! A *name* is relative to the lake, with `/` between its parts.

mod aws_keys;
mod aws_profile;
mod clouds;
mod credential;
mod local;
mod objects;

use std::io;
use std::ops::Range;
use std::path::Path;

pub use self::clouds::CloudLocation;
pub use self::local::LocalStore;

/// What a store finds is there, but it may fail to find what another node has just made, as NFS does. Only `create`
/// knows for certain. After an error, a change may or may not have been made.
pub trait Store: Send + Sync {
    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>>;

    fn read_range(&self, name: &str, range: Range<u64>) -> io::Result<Vec<u8>>;

    /// Makes a whole file at once. Returns false if the name is taken, perhaps by an earlier try of this very call.
    fn create(&self, name: &str, content: &[u8]) -> io::Result<bool>;

    /// Makes or replaces a whole file at once.
    fn replace(&self, name: &str, content: &[u8]) -> io::Result<()>;

    /// Returns false if it did not find the file. Not every store can tell.
    fn delete(&self, name: &str) -> io::Result<bool>;

    /// The first `count_max` files in `folder` and below whose names come after `after`, in the order of their names.
    fn list_after(&self, folder: &str, after: &str, count_max: usize) -> io::Result<Vec<Listed>>;

    fn list(&self, folder: &str) -> io::Result<Vec<Listed>> {
        self.list_after(folder, "", usize::MAX)
    }

    /// Moves a synced file of this machine into the store, durably.
    fn take_file(&self, path: &Path, name: &str) -> io::Result<()>;

    /// Gives a file another name, durably. Several nodes may do this at once. Returns false if it finds neither name.
    fn rename(&self, from: &str, to: &str) -> io::Result<bool>;
}

#[derive(Debug, Clone)]
pub struct Listed {
    pub name: String,
    pub len: u64,
    /// In Unix seconds.
    pub modified_at: i64,
}

impl Listed {
    pub fn last_part(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}
