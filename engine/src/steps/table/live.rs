//! Shares a loaded table among the lanes, and replaces it when its source has changed.
//!
//! A thread of its own does all the work of a refresh, so a lane only ever waits for a pointer to be swapped. A load
//! that fails leaves the table as it is, and is tried again at the next refresh.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::RecordBatch;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::reader::Reader;
use super::source::{Content, Digest, Source};
use crate::observe::log;
use crate::observe::metrics::TableStatus;
use crate::steps::settings::StepContext;
use crate::support::cores;

/// What a step has made of a table's rows.
pub trait Prepared: Send + Sync + 'static {
    /// How many rows it makes use of.
    fn row_count(&self) -> usize;
}

type Prepare<T> = Box<dyn Fn(RecordBatch) -> Result<T, String> + Send>;

pub struct Loader<T> {
    pub source: Source,
    pub reader: Reader,
    pub prepare: Prepare<T>,
}

impl<T> Loader<T> {
    pub fn load(&mut self, content: Content) -> Result<T, String> {
        let table = self.reader.read(content).and_then(&self.prepare);
        table.map_err(|why| format!("{}: {why}", self.source))
    }
}

struct Shared<T> {
    current: Mutex<Arc<T>>,
    status: Arc<TableStatus>,
}

/// The newest table that has loaded. Dropping it ends the refreshes.
pub struct Live<T> {
    shared: Arc<Shared<T>>,
    /// Nothing is sent. The thread wakes when the channel closes.
    _closes_on_drop: Sender<Infallible>,
}

impl<T: Prepared> Live<T> {
    /// `digest` is that of the content that `table` was made of.
    pub(super) fn start(
        table: T,
        digest: Digest,
        loader: Loader<T>,
        refresh: Option<Duration>,
        context: &StepContext,
    ) -> Self {
        let status = context.tables.add(context.name);
        status.note_loaded(table.row_count());
        let shared = Arc::new(Shared {
            current: Mutex::new(Arc::new(table)),
            status,
        });
        let (sender, receiver) = crossbeam_channel::bounded(0);
        if let Some(interval) = refresh {
            let refresher = Refresher {
                shared: Arc::clone(&shared),
                loader,
                digest,
                subject: subject(context),
                last_failure: None,
            };
            let run = move || refresher.run(interval, &receiver);
            cores::unpinned(|| cores::spawn("refresh".into(), None, run));
        }
        Self {
            shared,
            _closes_on_drop: sender,
        }
    }

    pub fn status(&self) -> Arc<TableStatus> {
        Arc::clone(&self.shared.status)
    }

    /// Take it anew for each batch, and keep it no longer, since it holds a replaced table in memory.
    pub fn current(&self) -> Arc<T> {
        Arc::clone(&self.shared.current.lock().unwrap())
    }
}

/// What the log calls the step.
fn subject(context: &StepContext) -> String {
    match context.decoding.context.name.as_str() {
        "" => format!("step `{}`", context.name),
        feed => format!("{feed}: step `{}`", context.name),
    }
}

struct Refresher<T> {
    shared: Arc<Shared<T>>,
    loader: Loader<T>,
    digest: Digest,
    subject: String,
    /// Why the last load failed, if it did.
    last_failure: Option<String>,
}

impl<T: Prepared> Refresher<T> {
    fn run(mut self, interval: Duration, closed: &Receiver<Infallible>) {
        while closed.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            match self.load_if_changed() {
                Ok(Some(table)) => self.swap(table),
                Ok(None) => self.note_unchanged(),
                Err(why) => self.note_failure(why),
            }
        }
    }

    fn load_if_changed(&mut self) -> Result<Option<T>, String> {
        let content = self
            .loader
            .source
            .fetch_again()
            .map_err(|error| error.to_string())?;
        let digest = content.digest();
        if digest == self.digest {
            return Ok(None);
        }
        let is_blank = content.fields.is_none() && content.bytes.trim_ascii().is_empty();
        let emptied = format!("{} has no rows any more", self.loader.source);
        if is_blank {
            return Err(emptied);
        }
        let table = self.loader.load(content)?;
        // A table that has lost all its rows is most likely about to be filled again.
        if table.row_count() == 0 && self.shared.current.lock().unwrap().row_count() > 0 {
            return Err(emptied);
        }
        self.digest = digest;
        Ok(Some(table))
    }

    fn swap(&mut self, table: T) {
        let row_count = table.row_count();
        let old = std::mem::replace(&mut *self.shared.current.lock().unwrap(), Arc::new(table));
        // It is freed after the lock is released, so that no lane waits for that.
        drop(old);
        self.last_failure = None;
        self.shared.status.note_loaded(row_count);
        log::info(format_args!(
            "{}: loaded the changed table; rows: {row_count}",
            self.subject
        ));
    }

    fn note_unchanged(&mut self) {
        self.shared.status.note_unchanged();
        if self.last_failure.take().is_some() {
            log::info(format_args!(
                "{}: the refresh succeeded again, and the table is unchanged",
                self.subject
            ));
        }
    }

    fn note_failure(&mut self, why: String) {
        self.shared.status.note_failure();
        if self.last_failure.as_ref() != Some(&why) {
            log::warn(format_args!(
                "{}: the refresh failed, so the previous table stays in use: {why}",
                self.subject
            ));
        }
        self.last_failure = Some(why);
    }
}
