//! Stores rejects as JSON lines in a file.
//!
//! Lanes and processes may share the file, so each append holds a lock on it and adds only whole lines.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::error::{Doing, Result};
use crate::runtime::rejects::{RejectRecord, RejectStore};
use crate::support::durable;

const BUFFER_BYTES_MAX: usize = 1 << 20;

pub struct RejectFile {
    path: PathBuf,
    file: File,
    buffer: Vec<u8>,
    is_unsynced: bool,
}

fn open(path: &Path) -> io::Result<File> {
    let folder = durable::folder_of(path);
    std::fs::create_dir_all(folder)?;
    let file = File::options()
        .create(true)
        .append(true)
        .read(true)
        .open(path)?;
    if file.metadata()?.is_file() {
        durable::sync_folder(folder)?;
    }
    Ok(file)
}

impl RejectFile {
    pub fn append_to(path: &Path) -> Result<Self> {
        let doing = format!(
            "cannot write rejects to {} (see --state-dir and [rejects])",
            path.display()
        );
        Ok(Self {
            path: path.to_owned(),
            file: open(path).or_config(doing)?,
            buffer: Vec::new(),
            is_unsynced: false,
        })
    }

    fn append(&mut self) -> io::Result<()> {
        // If the file has been rotated or deleted, new rejects go to a new file at the same path.
        if !durable::is_same_file(&self.file, &self.path) {
            self.sync_file()?;
            self.file = open(&self.path)?;
        }
        self.file.lock()?;
        let len = self.file.metadata()?.len();
        // A crash or a full disk can leave half a line, which must not spoil the next.
        if self.ends_within_a_line(len) {
            self.buffer.insert(0, b'\n');
        }
        let written = self.file.write_all(&self.buffer);
        if written.is_err() {
            // Takes back whatever part was written.
            let _ = self.file.set_len(len);
        }
        self.is_unsynced = true;
        self.file.unlock().and(written)
    }

    fn ends_within_a_line(&self, file_len: u64) -> bool {
        if file_len == 0 {
            return false;
        }
        let mut last = [0];
        self.file.read_exact_at(&mut last, file_len - 1).is_ok() && last != [b'\n']
    }

    fn sync_file(&mut self) -> io::Result<()> {
        if self.is_unsynced && self.file.metadata()?.is_file() {
            self.file.sync_data()?;
        }
        self.is_unsynced = false;
        Ok(())
    }
}

impl RejectStore for RejectFile {
    fn write(&mut self, record: &RejectRecord) -> Result<()> {
        self.buffer.extend(record.to_json());
        self.buffer.push(b'\n');
        if self.buffer.len() > BUFFER_BYTES_MAX {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let appended = self.append();
        self.buffer.clear();
        appended.or_fail(format_args!(
            "cannot write rejects to {}",
            self.path.display()
        ))
    }

    fn sync(&mut self) -> Result<()> {
        self.flush()?;
        self.sync_file().or_fail(format_args!(
            "cannot write rejects to {}",
            self.path.display()
        ))
    }
}
