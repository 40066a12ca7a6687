//! One lane's writer for a `stdout` sink.
//!
//! Lines are written at once, and a commit waits until they have been delivered. What that takes depends
//! on whether standard output is a file, a pipe or a socket.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::OFlags;

use super::{journald, socket};
use crate::encode::{Notation, Rows};
use crate::error::{Doing, Result};
use crate::observe::log;
use crate::runtime::events::{Events, Refusals};
use crate::runtime::sink::{Checkpoint, Commit, Sink};
use crate::support::stop::Stop;

const CANNOT_WRITE: &str = "cannot write to standard output";
/// A commit that has waited this long for the reader logs a warning.
const WARN_AFTER: Duration = Duration::from_secs(5);

/// Keeps the lines of different lanes and feeds from being interleaved.
///
/// It holds the header row that each sink wrote last. A reload that keeps the columns must not write that again.
static WRITE_LOCK: Mutex<BTreeMap<String, Vec<u8>>> = Mutex::new(BTreeMap::new());
/// The total of all lanes and feeds.
static BYTES_WRITTEN: AtomicU64 = AtomicU64::new(0);

/// What the writers of all lanes of one sink share.
#[derive(Clone)]
pub struct SharedOutput {
    pub notation: Notation,
    /// The header row of CSV. It is empty for other formats.
    pub header: Vec<u8>,
    /// Tells the sink from the others of the process.
    pub name: String,
    pub stop: Stop,
    pub drain_timeout: Duration,
}

pub struct LineWriter {
    shared: SharedOutput,
    file: File,
    file_type: std::fs::FileType,
    buffer: Vec<u8>,
    /// `BYTES_WRITTEN` after this lane's last line.
    written_until: u64,
}

impl LineWriter {
    pub fn open(shared: SharedOutput) -> Result<Self> {
        // Writing to it as a `File` skips the standard library's search for line ends.
        let descriptor = io::stdout().as_fd().try_clone_to_owned();
        let file = File::from(descriptor.or_fail(CANNOT_WRITE)?);
        let file_type = file.metadata().or_fail(CANNOT_WRITE)?.file_type();
        Ok(Self {
            shared,
            file,
            file_type,
            buffer: Vec::new(),
            written_until: 0,
        })
    }

    /// Replaces the buffer's contents with the lines of these events.
    fn encode(&mut self, events: &RecordBatch) -> Refusals {
        let rows = Rows::new(self.shared.notation, events);
        let mut refusals = Refusals::new();
        self.buffer.clear();
        for row in 0..events.num_rows() {
            let start = self.buffer.len();
            match rows.write(row, &mut self.buffer) {
                Ok(()) => self.buffer.push(b'\n'),
                Err(fault) => {
                    self.buffer.truncate(start);
                    refusals.push((row, fault));
                }
            }
        }
        refusals
    }

    fn write_buffer(&mut self) -> io::Result<()> {
        let mut headers = WRITE_LOCK.lock().unwrap();
        let SharedOutput { name, header, .. } = &self.shared;
        if headers.get(name) != Some(header) {
            headers.insert(name.clone(), header.clone());
            self.buffer.splice(..0, header.iter().copied());
        }
        if BYTES_WRITTEN.load(Ordering::SeqCst) == 0 && self.appends_to_half_a_line() {
            self.buffer.insert(0, b'\n');
        }
        let len_before = if self.file_type.is_file() {
            Some(self.file.metadata()?.len())
        } else {
            None
        };
        if let Err(error) = self.file.write_all(&self.buffer) {
            // Half a line on a full disk would spoil the first one of the next run.
            if let Some(len) = len_before {
                let _ = self.file.set_len(len);
            }
            return Err(error);
        }
        let written = self.buffer.len() as u64;
        self.written_until = BYTES_WRITTEN.fetch_add(written, Ordering::SeqCst) + written;
        Ok(())
    }

    /// A run that was killed can leave half a line in a file, which must not spoil the first line of this run. It is
    /// false if the file cannot be read.
    fn appends_to_half_a_line(&self) -> bool {
        let flags = rustix::fs::fcntl_getfl(&self.file);
        let is_appending = flags.is_ok_and(|flags| flags.contains(OFlags::APPEND));
        if !self.file_type.is_file() || !is_appending {
            return false;
        }
        // Standard output itself is open only for writing.
        let last = File::open("/proc/self/fd/1").and_then(|file| last_byte(&file));
        matches!(last, Ok(Some(byte)) if byte != b'\n')
    }

    /// Whether any of this lane's lines is still unread. Lines that other lanes wrote later do not count.
    fn has_lines_in_pipe(&self) -> io::Result<bool> {
        let written = BYTES_WRITTEN.load(Ordering::SeqCst);
        let unread = rustix::io::ioctl_fionread(&self.file)?;
        Ok(written < self.written_until + unread)
    }

    fn await_delivery(&self) -> io::Result<()> {
        if self.file_type.is_file() {
            self.file.sync_data()
        } else if self.file_type.is_fifo() {
            self.await_reader(|| self.has_lines_in_pipe())
        } else if self.file_type.is_socket() {
            // A socket does not tell how many bytes it holds, so no lane may add to them meanwhile.
            let _guard = WRITE_LOCK.lock().unwrap();
            self.await_reader(|| socket::has_unread(&self.file))
        } else {
            Ok(())
        }
    }

    /// Waits until the lines have been read, since those still in a pipe are lost if its reader exits.
    fn await_reader(&self, has_unread: impl Fn() -> io::Result<bool>) -> io::Result<()> {
        let began = Instant::now();
        let mut stopped_at = None;
        let mut has_reader = true;
        while has_unread()? {
            if !has_reader {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            if self.shared.stop.is_requested() {
                let stopped_at = stopped_at.get_or_insert_with(Instant::now);
                if stopped_at.elapsed() > self.shared.drain_timeout {
                    return Err(io::Error::other(
                        "the reading program did not read the last lines within source.drain_timeout, so they are not committed",
                    ));
                }
            }
            if began.elapsed() > WARN_AFTER {
                log::warn_once("waiting for the program that reads standard output; offsets are committed only after it has read the lines".into());
            }
            // The pauses grow with the wait, from 50 µs to 50 ms.
            let pause = Timespec {
                tv_sec: 0,
                tv_nsec: (began.elapsed().as_nanos() / 4).clamp(50_000, 50_000_000) as i64,
            };
            // With no events asked for, `poll` reports the descriptor only if the other end has closed.
            let reported = rustix::event::poll(
                &mut [PollFd::new(&self.file, PollFlags::empty())],
                Some(&pause),
            );
            has_reader = reported != Ok(1);
        }
        Ok(())
    }
}

fn last_byte(file: &File) -> io::Result<Option<u8>> {
    let Some(offset) = file.metadata()?.len().checked_sub(1) else {
        return Ok(None);
    };
    let mut byte = [0];
    file.read_exact_at(&mut byte, offset)?;
    Ok(Some(byte[0]))
}

impl Sink for LineWriter {
    fn write(&mut self, events: &Events) -> Result<Refusals> {
        let refusals = self.encode(events.columns());
        let written = if self.file_type.is_char_device() {
            log::above_status_line(|| self.write_buffer())
        } else {
            self.write_buffer()
        };
        written.or_fail(CANNOT_WRITE)?;
        Ok(refusals)
    }

    fn refusals(&mut self, events: &Events) -> Result<Refusals> {
        Ok(self.encode(events.columns()))
    }

    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<Commit> {
        if checkpoint.will_be_acknowledged {
            journald::refuse_as_stdout()?;
            self.await_delivery().or_fail(CANNOT_WRITE)?;
        }
        Ok(Commit::Done)
    }
}
