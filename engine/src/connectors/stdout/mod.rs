//! The `stdout` sink writes one event a line on standard output.
//!
//! A line counts as committed once it is on disk or, in a pipe or socket, once it has been read.

mod socket;

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use rustix::event::{PollFd, PollFlags, Timespec};
use serde::Deserialize;

use crate::connectors::sink::{Destination, SinkConnector, SinkContext};
use crate::encode::{Notation, Rows, csv};
use crate::error::{Doing, Result};
use crate::observe::log;
use crate::runtime::events::{Events, Refusals};
use crate::runtime::sink::{Checkpoint, Commit, Sink};
use crate::support::stop::Stop;

const WRITING: &str = "cannot write to standard output";
/// A pipe that has not been read for this long is worth a word.
const WARN_AFTER: Duration = Duration::from_secs(5);

/// Keeps the lines of different lanes and feeds apart.
static TURN: Mutex<()> = Mutex::new(());
static BYTES_WRITTEN: AtomicU64 = AtomicU64::new(0);

/// It has no keys but those of every sink.
#[derive(Default, Deserialize)]
pub struct StdoutSettings {}

impl SinkConnector for StdoutSettings {
    fn connect(
        &self,
        context: &SinkContext,
        schema: &SchemaRef,
        stop: &Stop,
    ) -> Result<Arc<dyn Destination>> {
        let format = context.format.unwrap_or_default();
        let Some(notation) = format.notation(context.guard_formulas != Some(false)) else {
            let message = "standard output takes json, geojson, esrijson, csv or null";
            return Err(context.section.error("format", message));
        };
        Ok(Arc::new(Stdout::new(context, notation, schema, stop)))
    }
}

#[derive(Clone)]
struct Stdout {
    identity: String,
    notation: Notation,
    header: Vec<u8>,
    has_header: Arc<AtomicBool>,
    stop: Stop,
    drain_timeout: Duration,
}

impl Stdout {
    fn new(context: &SinkContext, notation: Notation, schema: &SchemaRef, stop: &Stop) -> Self {
        let mut header = Vec::new();
        if let Notation::Csv { guards_formulas } = notation {
            csv::header(
                schema.fields().iter().map(|field| field.name()),
                guards_formulas,
                &mut header,
            );
            header.push(b'\n');
        }
        Self {
            identity: format!(
                "stdout {} {:?}",
                context.feed.name,
                context.format.unwrap_or_default()
            ),
            notation,
            header,
            has_header: Arc::default(),
            stop: stop.clone(),
            drain_timeout: context.feed.drain_timeout,
        }
    }
}

impl Destination for Stdout {
    fn identity(&self) -> Result<String> {
        Ok(self.identity.clone())
    }

    fn open(&self) -> Result<Box<dyn Sink>> {
        // As a file it skips the standard library's search for line ends.
        let file = File::from(io::stdout().as_fd().try_clone_to_owned().or_fail(WRITING)?);
        let kind = file.metadata().or_fail(WRITING)?.file_type();
        Ok(Box::new(Lines {
            shared: self.clone(),
            file,
            kind,
            buffer: Vec::new(),
            written_until: 0,
        }))
    }
}

struct Lines {
    shared: Stdout,
    file: File,
    kind: std::fs::FileType,
    buffer: Vec<u8>,
    /// `BYTES_WRITTEN` after this lane's last line.
    written_until: u64,
}

impl Lines {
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

    fn put(&mut self) -> io::Result<()> {
        let _turn = TURN.lock().unwrap();
        if !self.shared.has_header.swap(true, Ordering::Relaxed) {
            self.buffer.splice(..0, self.shared.header.iter().copied());
        }
        let len = if self.kind.is_file() {
            Some(self.file.metadata()?.len())
        } else {
            None
        };
        // Half a line on a full disk would spoil the first one of the next run.
        self.file
            .write_all(&self.buffer)
            .inspect_err(|_| drop(len.map(|len| self.file.set_len(len))))?;
        self.written_until = BYTES_WRITTEN.fetch_add(self.buffer.len() as u64, Ordering::SeqCst)
            + self.buffer.len() as u64;
        Ok(())
    }

    /// Lines that other lanes wrote later do not count.
    fn has_lines_in_pipe(&self) -> io::Result<bool> {
        let written = BYTES_WRITTEN.load(Ordering::SeqCst);
        Ok(written < self.written_until + rustix::io::ioctl_fionread(&self.file)?)
    }

    fn await_delivery(&self) -> io::Result<()> {
        if self.kind.is_file() {
            self.file.sync_data()
        } else if self.kind.is_fifo() {
            self.await_reader(|| self.has_lines_in_pipe())
        } else if self.kind.is_socket() {
            // A socket does not tell how many bytes it holds, so no lane may add to them meanwhile.
            let _turn = TURN.lock().unwrap();
            self.await_reader(|| socket::has_unread(&self.file))
        } else {
            Ok(())
        }
    }

    /// What lies in a pipe is lost if its reader goes, so it does not count as delivered.
    fn await_reader(&self, has_unread: impl Fn() -> io::Result<bool>) -> io::Result<()> {
        let began = Instant::now();
        let mut stopped_at = None;
        let mut has_reader = true;
        while has_unread()? {
            if !has_reader {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            if self.shared.stop.is_requested()
                && stopped_at.get_or_insert_with(Instant::now).elapsed() > self.shared.drain_timeout
            {
                return Err(io::Error::other(
                    "its reader did not take the last lines within source.drain_timeout",
                ));
            }
            if began.elapsed() > WARN_AFTER {
                log::warn_once("waiting for the reader of standard output, as lines count only once they are read".into());
            }
            let pause = Timespec {
                tv_sec: 0,
                tv_nsec: (began.elapsed().as_nanos() / 4).clamp(50_000, 50_000_000) as i64,
            };
            let closed = rustix::event::poll(
                &mut [PollFd::new(&self.file, PollFlags::empty())],
                Some(&pause),
            );
            has_reader = closed != Ok(1);
        }
        Ok(())
    }
}

impl Sink for Lines {
    fn write(&mut self, events: &Events) -> Result<Refusals> {
        let refusals = self.encode(events.columns());
        let written = if self.kind.is_char_device() {
            log::above_status_line(|| self.put())
        } else {
            self.put()
        };
        written.or_fail(WRITING)?;
        Ok(refusals)
    }

    fn refusals(&mut self, events: &Events) -> Result<Refusals> {
        Ok(self.encode(events.columns()))
    }

    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<Commit> {
        if checkpoint.is_acknowledged {
            self.await_delivery().or_fail(WRITING)?;
        }
        Ok(Commit::Done)
    }
}
