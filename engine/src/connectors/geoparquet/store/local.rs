//! A lake in a folder. Its file system must have hard links, by which a name is taken only once.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::{Listed, Store};
use crate::support::durable;

pub struct LocalStore {
    pub root: PathBuf,
}

/// NFS reports a file that another node has deleted as a stale handle.
fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    use ErrorKind::{NotADirectory, NotFound, StaleNetworkFileHandle};
    match outcome {
        Err(error)
            if matches!(
                error.kind(),
                NotFound | NotADirectory | StaleNetworkFileHandle
            ) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

impl LocalStore {
    /// The path for a file that is about to be made.
    fn new_path(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.root.join(name);
        durable::make_folder(durable::folder_of(&path))?;
        Ok(path)
    }

    /// `folder` is empty or ends in a slash.
    fn walk(
        &self,
        folder: &str,
        after: &str,
        count_max: usize,
        found: &mut Vec<Listed>,
    ) -> io::Result<()> {
        let Some(entries) = if_found(fs::read_dir(self.root.join(folder)))? else {
            return Ok(());
        };
        let mut names = Vec::new();
        for entry in entries {
            let entry = entry?;
            let mut name = format!("{folder}{}", entry.file_name().display());
            if if_found(entry.file_type())?.is_some_and(|kind| kind.is_dir()) {
                name.push('/');
            }
            if name.as_str() > after || (name.ends_with('/') && after.starts_with(&name)) {
                names.push(name);
            }
        }
        names.sort();
        for name in names {
            if found.len() == count_max {
                break;
            }
            if name.ends_with('/') {
                // The top of a volume has a folder that only root may read.
                if name != "lost+found/" {
                    self.walk(&name, after, count_max, found)?;
                }
            } else if let Some(metadata) = if_found(self.root.join(&name).metadata())? {
                found.push(Listed {
                    name,
                    len: metadata.len(),
                    modified_at: metadata.mtime(),
                });
            }
        }
        Ok(())
    }
}

impl Store for LocalStore {
    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        if_found(fs::read(self.root.join(name)))
    }

    fn read_range(&self, name: &str, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        File::open(self.root.join(name))?.read_exact_at(&mut bytes, range.start)?;
        Ok(bytes)
    }

    fn create(&self, name: &str, content: &[u8]) -> io::Result<bool> {
        match durable::create(&self.new_path(name)?, content) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            other => other.map(|()| true),
        }
    }

    fn replace(&self, name: &str, content: &[u8]) -> io::Result<()> {
        durable::replace(&self.new_path(name)?, content)
    }

    fn delete(&self, name: &str) -> io::Result<bool> {
        Ok(if_found(fs::remove_file(self.root.join(name)))?.is_some())
    }

    fn list_after(&self, folder: &str, after: &str, count_max: usize) -> io::Result<Vec<Listed>> {
        let mut found = Vec::new();
        self.walk(folder, after, count_max, &mut found)?;
        Ok(found)
    }

    fn take_file(&self, path: &Path, name: &str) -> io::Result<()> {
        let target = self.new_path(name)?;
        fs::rename(path, &target)?;
        durable::sync_folder(durable::folder_of(&target))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<bool> {
        let source = self.root.join(from);
        let target = self.root.join(to);
        // Looking first keeps a folder that the user has deleted from being made again.
        if if_found(source.metadata())?.is_some() {
            if_found(fs::rename(source, self.new_path(to)?))?;
        }
        if if_found(target.metadata())?.is_none() {
            return Ok(false);
        }
        // Another node may have renamed it, and not come this far.
        if_found(durable::sync_folder(durable::folder_of(&target)))?;
        Ok(true)
    }
}
