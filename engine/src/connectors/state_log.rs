//! The state log of a feed whose source is not Kafka: the file `<name>.tracks.log` in the state folder.
//!
//! After a first line with the format's version, the file has *frames*: a kind, a length, a CRC-32 and the bytes.
//! Entries count once a head follows them, so what a crash has left after the last head is cut off. A lock on
//! `<name>.tracks.lock` keeps other processes out.

use std::collections::{BTreeSet, VecDeque};
use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::error::{Doing, Error, Result};
use crate::observe::log;
use crate::runtime::position::Partition;
use crate::runtime::state::{Keeper, LogUpdate, StateStore, StoredLog, sequence_of};
use crate::settings::FeedContext;
use crate::support::durable;

const SUFFIX: &str = "tracks.log";
const FIRST_LINE: &[u8] = b"geosluice tracks 1\n";
const ENTRY: u8 = b'e';
const HEAD: u8 = b'h';

/// The logs that this process has locked at some time.
static LOCKED_BEFORE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// The store for a feed that has tracks.
pub fn open(feed: &FeedContext) -> Option<Box<dyn StateStore>> {
    if !feed.has_tracks {
        return None;
    }
    Some(Box::new(StateLogFile::new(feed.state_file(SUFFIX))))
}

/// Fails if the feed has tracks, and could not save them. It changes nothing.
pub fn check(feed: &FeedContext) -> Result<()> {
    if !feed.has_tracks {
        return Ok(());
    }
    let file = StateLogFile::new(feed.state_file(SUFFIX));
    durable::may_write(&feed.state_dir).or_config(file.doing())
}

/// The partition of the file that has changed the tracks last.
pub fn last_file(feed: &FeedContext) -> Result<Option<Partition>> {
    let Some(mut store) = open(feed) else {
        return Ok(None);
    };
    let home = Keeper::whole_feed();
    store.fence(std::slice::from_ref(&home))?;
    let name = store.read(&home)?.and_then(|log| sequence_of(&log.head));
    Ok(name.map(|name| Partition::new(name, 0)))
}

/// Has the feed's tracks start anew, as after a `seek`.
pub fn clear(feed: &FeedContext) -> Result<()> {
    if let Some(mut store) = open(feed) {
        store.clear(&[Keeper::whole_feed()])?;
        log::warn(feed.tracks_cleared_notice());
    }
    Ok(())
}

struct StateLogFile {
    path: PathBuf,
    lock: Option<File>,
    /// It is open once the log has been read.
    file: Option<File>,
    len: u64,
    /// Where the frame of each entry starts.
    entry_starts: VecDeque<u64>,
}

fn frame(kind: u8, bytes: &[u8]) -> Vec<u8> {
    let len = (bytes.len() as u64).to_le_bytes();
    [&[kind][..], &len, &checksum(bytes), bytes].concat()
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum().to_le_bytes()
}

/// Takes a frame off the start of `rest`, if a whole one is there.
fn take_frame<'a>(rest: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let (&kind, after) = rest.split_first()?;
    let (len, after) = after.split_first_chunk()?;
    let (stored_checksum, after) = after.split_first_chunk()?;
    let (bytes, after) = after.split_at_checked(u64::from_le_bytes(*len) as usize)?;
    if ![ENTRY, HEAD].contains(&kind) || checksum(bytes) != *stored_checksum {
        return None;
    }
    *rest = after;
    Some((kind, bytes))
}

impl StateLogFile {
    fn new(path: PathBuf) -> Self {
        Self {
            path,
            lock: None,
            file: None,
            len: 0,
            entry_starts: VecDeque::new(),
        }
    }

    fn doing(&self) -> String {
        format!(
            "cannot store the track state in {} (see --state-dir)",
            self.path.display()
        )
    }

    /// Finds the log in the file's `content`, and where its last head ends.
    fn parse(&mut self, content: &[u8]) -> Result<Option<StoredLog>> {
        let Some(mut rest) = content.strip_prefix(FIRST_LINE) else {
            let message =
                "the file was written by a later release of geosluice, or by another program";
            return Err(Error::Config(format!("{}: {message}", self.doing())));
        };
        let mut head = None;
        let mut entries = Vec::new();
        let mut counted = 0;
        self.len = FIRST_LINE.len() as u64;
        self.entry_starts.clear();
        loop {
            let start = (content.len() - rest.len()) as u64;
            match take_frame(&mut rest) {
                Some((ENTRY, bytes)) => {
                    entries.push(bytes.to_vec());
                    self.entry_starts.push_back(start);
                }
                Some((_, bytes)) => {
                    head = Some(bytes);
                    counted = entries.len();
                    self.len = (content.len() - rest.len()) as u64;
                }
                None => break,
            }
        }
        if !rest.is_empty() {
            log::warn(format_args!(
                "{}: discarding the last {} bytes, which cannot be read; this is expected after \
                 a crash",
                self.path.display(),
                rest.len()
            ));
        }
        entries.truncate(counted);
        self.entry_starts.truncate(counted);
        Ok(head.map(|head| StoredLog {
            head: head.to_vec(),
            entries,
        }))
    }

    /// Opens the file for appending after its first `len` bytes.
    fn reopen(&mut self) -> io::Result<()> {
        let file = File::options().read(true).append(true).open(&self.path)?;
        file.set_len(self.len)?;
        self.file = Some(file);
        Ok(())
    }

    fn file(&self) -> &File {
        self.file
            .as_ref()
            .expect("a log is read before it is written")
    }

    fn write(&mut self, kind: u8, bytes: &[u8]) -> io::Result<()> {
        let frame = frame(kind, bytes);
        self.file().write_all(&frame)?;
        self.len += frame.len() as u64;
        Ok(())
    }

    fn sync_one(&mut self, update: &LogUpdate) -> io::Result<()> {
        if update.dropped == 0 {
            self.write(HEAD, &update.head)?;
            return self.file().sync_data();
        }
        self.entry_starts.drain(..update.dropped);
        let kept_from = self.entry_starts.front().copied().unwrap_or(self.len);
        let mut content = FIRST_LINE.to_vec();
        content.resize(FIRST_LINE.len() + (self.len - kept_from) as usize, 0);
        self.file()
            .read_exact_at(&mut content[FIRST_LINE.len()..], kept_from)?;
        content.extend(frame(HEAD, &update.head));
        durable::replace(&self.path, &content)?;
        for start in &mut self.entry_starts {
            *start -= kept_from - FIRST_LINE.len() as u64;
        }
        self.len = content.len() as u64;
        self.reopen()
    }
}

impl StateStore for StateLogFile {
    fn fence(&mut self, _: &[Partition]) -> Result<()> {
        if self.lock.is_some() {
            return Ok(());
        }
        std::fs::create_dir_all(durable::folder_of(&self.path)).or_config(self.doing())?;
        let lock = File::create(self.path.with_extension("lock")).or_config(self.doing())?;
        let was_own = LOCKED_BEFORE.lock().unwrap().contains(&self.path);
        match lock.try_lock() {
            // After a reload, the old run's worker may still be waiting for its sink.
            Err(TryLockError::WouldBlock) if was_own => lock.lock().or_fail(self.doing())?,
            Err(TryLockError::WouldBlock) => {
                let message =
                    "the feed is already running in another process; stop that process first";
                return Err(Error::Failed(format!("{}: {message}", self.doing())));
            }
            outcome => outcome.or_fail(self.doing())?,
        }
        LOCKED_BEFORE.lock().unwrap().insert(self.path.clone());
        self.lock = Some(lock);
        Ok(())
    }

    fn read(&mut self, _: &Partition) -> Result<Option<StoredLog>> {
        let content = durable::read_if_present(&self.path).or_fail(self.doing())?;
        if content.is_none() {
            durable::replace(&self.path, FIRST_LINE).or_fail(self.doing())?;
        }
        let log = self.parse(content.as_deref().unwrap_or(FIRST_LINE))?;
        self.reopen().or_fail(self.doing())?;
        Ok(log)
    }

    fn append(&mut self, _: &Partition, entry: &[u8]) -> Result<()> {
        self.entry_starts.push_back(self.len);
        self.write(ENTRY, entry).or_retry(self.doing())
    }

    fn sync(&mut self, updates: &[LogUpdate]) -> Result<()> {
        for update in updates {
            self.sync_one(update).or_retry(self.doing())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sync(store: &mut StateLogFile, head: &str, dropped: usize) {
        let update = LogUpdate {
            partition: Keeper::whole_feed(),
            head: head.into(),
            dropped,
        };
        store.sync(&[update]).unwrap();
    }

    #[test]
    fn a_file_that_is_cut_anywhere_gives_the_last_whole_sync() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.tracks.log");
        let feed = Keeper::whole_feed();
        let mut store = StateLogFile::new(path.clone());
        assert_eq!(store.read(&feed).unwrap(), None);
        store.append(&feed, b"dropped").unwrap();
        sync(&mut store, "first", 0);
        store.append(&feed, b"kept").unwrap();
        sync(&mut store, "second", 1);
        let synced_len = store.len as usize;
        store.append(&feed, b"torn").unwrap();
        sync(&mut store, "third", 0);

        let content = std::fs::read(&path).unwrap();
        for len in synced_len..content.len() {
            std::fs::write(&path, &content[..len]).unwrap();
            let log = store.read(&feed).unwrap().unwrap();
            assert_eq!(
                (log.head, log.entries),
                (b"second".to_vec(), vec![b"kept".to_vec()])
            );
            store.append(&feed, b"next").unwrap();
            sync(&mut store, "fourth", 1);
            assert_eq!(store.read(&feed).unwrap().unwrap().entries, [b"next"]);
        }
    }

    #[test]
    fn a_writer_in_another_process_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.tracks.log");
        let others_lock = File::create(path.with_extension("lock")).unwrap();
        others_lock.lock().unwrap();
        let error = StateLogFile::new(path).fence(&[]).unwrap_err();
        assert!(error.to_string().contains("another process"));
    }

    #[test]
    fn a_writer_waits_for_an_earlier_one_of_this_process() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.tracks.log");
        let mut earlier = StateLogFile::new(path.clone());
        earlier.fence(&[]).unwrap();
        let later = std::thread::spawn(move || StateLogFile::new(path).fence(&[]));
        std::thread::sleep(std::time::Duration::from_millis(100));
        assert!(!later.is_finished());
        drop(earlier);
        later.join().unwrap().unwrap();
    }
}
