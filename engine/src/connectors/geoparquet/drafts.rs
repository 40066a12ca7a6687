//! The files on this machine that a writer is still filling.
//!
//! Their names start with their writer's id, and that writer holds a lock on `<id>.lock`. So what a killed writer has
//! left can be told and deleted. Deleting a draft by mistake only fails its commit.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A writer takes its lock a moment after it has made the file for it, so a younger one may be in use.
const ABANDONED_AGE_MIN: Duration = Duration::from_secs(5);

pub struct Drafts {
    folder: PathBuf,
    writer_id: String,
    /// It is held while the writer has drafts.
    lock: Option<File>,
    paths: Vec<PathBuf>,
}

/// A draft that is open only while it is written to, since a backlog may span more days than a process may open files.
pub struct Draft {
    pub path: PathBuf,
    file: Option<File>,
}

fn lock_path(folder: &Path, writer_id: &str) -> PathBuf {
    folder.join(format!("{writer_id}.lock"))
}

impl Drafts {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            writer_id: format!("{:016x}", fastrand::u64(..)),
            lock: None,
            paths: Vec::new(),
        }
    }

    pub fn create(&mut self) -> io::Result<Draft> {
        if self.lock.is_none() {
            crate::support::durable::make_folder(&self.folder)?;
            let lock = File::create(lock_path(&self.folder, &self.writer_id))?;
            lock.lock()?;
            self.lock = Some(lock);
        }
        let path = self
            .folder
            .join(format!("{}.{}", self.writer_id, self.paths.len()));
        self.paths.push(path.clone());
        let file = Some(File::create(&path)?);
        Ok(Draft { path, file })
    }

    /// Deletes those of this writer's drafts that are still there. What it cannot delete is abandoned.
    pub fn clear(&mut self) {
        for path in self.paths.drain(..) {
            let _ = fs::remove_file(path);
        }
        if self.lock.take().is_some() {
            let _ = fs::remove_file(lock_path(&self.folder, &self.writer_id));
        }
    }

    /// Deletes the drafts of writers that were killed, as far as it can.
    pub fn delete_abandoned(&self) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let path = entry.path();
            let is_abandoned = match File::options()
                .write(true)
                .open(path.with_extension("lock"))
            {
                Ok(lock) => !is_young(&lock) && lock.try_lock().is_ok(),
                Err(error) => error.kind() == io::ErrorKind::NotFound,
            };
            if is_abandoned {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn is_young(file: &File) -> bool {
    let modified_at = file.metadata().and_then(|metadata| metadata.modified());
    modified_at.is_ok_and(|time| time.elapsed().unwrap_or_default() < ABANDONED_AGE_MIN)
}

impl Draft {
    /// NFS reports a failed write only at a sync or a close, and a close cannot return it.
    pub fn close(&mut self) -> io::Result<()> {
        self.file.take().map_or(Ok(()), |file| file.sync_data())
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let file = match &mut self.file {
            Some(file) => file,
            closed => closed.insert(File::options().append(true).open(&self.path)?),
        };
        file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
