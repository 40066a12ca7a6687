//! File operations that survive a crash.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Makes the names in a folder durable.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

pub fn is_same_file(file: &File, path: &Path) -> bool {
    matches!((file.metadata(), path.metadata()), (Ok(a), Ok(b)) if (a.dev(), a.ino()) == (b.dev(), b.ino()))
}

/// `None` if there is no such file, as when the state folder does not exist.
pub fn read_if_present(path: &Path) -> io::Result<Option<Vec<u8>>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match std::fs::read(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// Writes `content` beside `path`, and has `publish` give it its name.
fn stage(
    path: &Path,
    content: &[u8],
    publish: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<()> {
    let folder = folder_of(path);
    std::fs::create_dir_all(folder)?;
    let staged = folder.join(format!(".{:016x}.tmp", fastrand::u64(..)));
    let write = |mut file: File| file.write_all(content).and_then(|()| file.sync_all());
    let published = File::create_new(&staged)
        .and_then(write)
        .and_then(|()| publish(&staged));
    // After a rename it is gone already.
    let _ = std::fs::remove_file(&staged);
    published.and_then(|()| sync_folder(folder))
}

/// Makes a whole file appear at once, and fails if one has that name.
pub fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    stage(path, content, |staged| std::fs::hard_link(staged, path))
}

pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    stage(path, content, |staged| std::fs::rename(staged, path))
}

pub fn try_writing_beside(path: &Path) -> io::Result<()> {
    stage(path, b"", |_| Ok(()))
}

/// Whether `path` could be written or made, without doing either.
pub fn may_write(path: &Path) -> io::Result<()> {
    let existing = path
        .ancestors()
        .find(|place| place.exists())
        .unwrap_or(Path::new("."));
    if existing != path && !existing.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    Ok(rustix::fs::access(existing, rustix::fs::Access::WRITE_OK)?)
}
