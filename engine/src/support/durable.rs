//! File operations that survive a crash.
//!
//! A file is written under a temporary name and synced, then given its name, and then its folder is
//! synced. So a reader sees either all of the new content or none of it.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The parent of `path`, which is `.` for a bare file name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Makes the names in a folder durable.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Makes a folder and its parents, where they are missing.
pub fn make_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    let parent = folder_of(folder);
    make_folder(parent)?;
    std::fs::create_dir_all(folder)?;
    sync_folder(parent)
}

/// Whether `path` still names the open `file`. It is false if either cannot be examined.
pub fn is_same_file(file: &File, path: &Path) -> bool {
    let Ok(opened) = file.metadata() else {
        return false;
    };
    let Ok(named) = path.metadata() else {
        return false;
    };
    opened.dev() == named.dev() && opened.ino() == named.ino()
}

/// `None` if there is no such file, as when the state folder does not exist.
pub fn read_if_present(path: &Path) -> io::Result<Option<Vec<u8>>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match std::fs::read(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// Writes `content` to a temporary file beside `path`, and calls `publish` to give it its real
/// name.
fn stage(
    path: &Path,
    content: &[u8],
    publish: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<()> {
    let folder = folder_of(path);
    std::fs::create_dir_all(folder)?;
    let staged = folder.join(format!(".{:016x}.tmp", fastrand::u64(..)));
    let outcome = write_new_file(&staged, content).and_then(|()| publish(&staged));
    // This fails after a rename, which has removed the temporary name already.
    let _ = std::fs::remove_file(&staged);
    outcome?;
    sync_folder(folder)
}

fn write_new_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    file.write_all(content)?;
    file.sync_all()
}

/// Creates a file atomically. It fails with `AlreadyExists` if the name is taken.
pub fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    stage(path, content, |staged| std::fs::hard_link(staged, path))
}

/// Creates or replaces a file atomically.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    stage(path, content, |staged| std::fs::rename(staged, path))
}

/// Tests that `path` could be replaced, by making its folder and an empty temporary file in it.
pub fn try_writing_beside(path: &Path) -> io::Result<()> {
    stage(path, b"", |_| Ok(()))
}

/// Checks the permission to write or create `path`, and changes nothing.
pub fn may_write(path: &Path) -> io::Result<()> {
    let nearest_existing = path
        .ancestors()
        .find(|ancestor| ancestor.exists())
        .unwrap_or(Path::new("."));
    if nearest_existing != path && !nearest_existing.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    Ok(rustix::fs::access(
        nearest_existing,
        rustix::fs::Access::WRITE_OK,
    )?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn create_keeps_an_existing_file_and_replace_does_not() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        create(&path, b"first").unwrap();

        let error = create(&path, b"second").unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::AlreadyExists);
        assert_eq!(std::fs::read(&path).unwrap(), b"first");

        replace(&path, b"third").unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"third");
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
