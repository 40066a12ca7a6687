//! Where a `geoparquet` sink writes: a folder or a prefix in a bucket, and the commit log that holds its positions.
//!
//! Connecting only reads, to check that the lake's columns fit the events.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arrow_schema::SchemaRef;

use super::GeoparquetSettings;
use super::columns::{self, Columns};
use super::layout::FileLayout;
use super::log::{CommitLog, OWN_FOLDER};
use super::partition::PartitionBy;
use super::store::{LocalStore, Store};
use super::stored_longs::find_inexact;
use crate::connectors::sink::SinkContext;
use crate::error::{Doing, Error, Result};
use crate::support::retry::retry_for;

const DEFAULT_FILE_BYTES: usize = 128 << 20;
/// S3 copies at most 5 GB at once, and a file goes a little past its limit.
const OBJECT_BYTES_MAX: usize = 4 << 30;
/// Long enough for a second try after one call has had no answer.
const START_PATIENCE: Duration = Duration::from_secs(25);
const BUFFER_BYTES_MIN: usize = 2 << 20;
const BUFFER_BYTES_MAX: usize = 32 << 20;

#[derive(Clone)]
pub struct Lake {
    pub feed: String,
    /// The path as the feed file has it.
    pub stated_path: String,
    /// A text for the place, however it is named. That of a place within it starts with this.
    pub place: String,
    pub is_local: bool,
    /// As it was at the start. Each writer keeps a copy up to date.
    pub log: CommitLog,
    /// Where files are written before their commit.
    pub drafts_folder: PathBuf,
    pub events: SchemaRef,
    pub layout: Arc<FileLayout>,
    pub columns: Columns,
    pub partition_by: Option<PartitionBy>,
    /// A file is committed once it has this size.
    pub file_bytes: usize,
    /// A writer encodes its rows once they take this much memory.
    pub buffer_bytes: usize,
}

impl Lake {
    pub fn new(
        settings: &GeoparquetSettings,
        context: &SinkContext,
        events: &SchemaRef,
    ) -> Result<Self> {
        let section = &context.section;
        if let Some(partition_by) = settings.partition_by {
            partition_by
                .check(events)
                .map_err(|why| section.error("partition_by", why))?;
        }
        let layout =
            FileLayout::new(events).map_err(|why| context.feed.file.error("geometry", why))?;
        let file_bytes = settings.file_size.map_or(DEFAULT_FILE_BYTES, |size| size.0);
        let stated_path = settings.path.clone().unwrap_or_default();
        let cloud = settings.cloud_location(section)?;
        let store: Arc<dyn Store>;
        let place;
        let drafts_folder;
        if let Some(location) = &cloud {
            if file_bytes > OBJECT_BYTES_MAX {
                return Err(
                    section.error("file_size", "a file in an object store can be at most 4GiB")
                );
            }
            store = Arc::new(location.open(section)?);
            place = location.canonical();
            drafts_folder = context.feed.state_file("drafts");
        } else {
            let root = settings.local_folder(section);
            place = format!("{}/", resolve_links(&root).display());
            drafts_folder = root.join(OWN_FOLDER).join("drafts");
            store = Arc::new(LocalStore { root });
        }
        let mut lake = Self {
            feed: context.feed.name.clone(),
            stated_path,
            place,
            is_local: cloud.is_none(),
            log: CommitLog::new(store),
            drafts_folder,
            events: Arc::clone(events),
            layout: Arc::new(layout),
            columns: columns::columns_of(events),
            partition_by: settings.partition_by,
            file_bytes,
            buffer_bytes: (context.memory / 8).clamp(BUFFER_BYTES_MIN, BUFFER_BYTES_MAX),
        };
        lake.read_log(context)?;
        Ok(lake)
    }

    fn read_log(&mut self, context: &SinkContext) -> Result<()> {
        let mut log = self.log.clone();
        let conflict = self.ask(|| log.verify().and_then(|()| self.find_column_conflict(&log)));
        self.log = log;
        let why = match conflict {
            Ok(None) => return Ok(()),
            Ok(Some(why)) => {
                let refill = context.feed.refill_command(context.label);
                format!(
                    "{why}. Name a new folder and backfill it with {refill}; that reads the rejected records too, so no replay is needed"
                )
            }
            Err(Error::Failed(why)) => why,
            Err(error) => return Err(error),
        };
        Err(context.section.error("path", why))
    }

    fn find_column_conflict(&self, log: &CommitLog) -> io::Result<Option<String>> {
        let stored = &log.columns;
        if let Err(why) = columns::check(stored, &self.columns) {
            return Ok(Some(why));
        }
        find_inexact(log, &columns::widened_to_double(stored, &self.columns))
    }

    pub fn error_prefix(&self) -> String {
        format!("cannot write to {}", self.stated_path)
    }

    /// Calls the store where no lane would try again, as at the start.
    pub fn ask<T>(&self, mut call: impl FnMut() -> io::Result<T>) -> Result<T> {
        retry_for(START_PATIENCE, || self.classify(call()))
    }

    /// Sorts I/O errors into permanent and transient ones. A store that is full or unreachable may recover.
    pub fn classify<T>(&self, outcome: io::Result<T>) -> Result<T> {
        use ErrorKind::{InvalidData, NotADirectory, PermissionDenied, Unsupported};
        match outcome {
            Ok(value) => Ok(value),
            Err(ref error)
                if matches!(
                    error.kind(),
                    InvalidData | NotADirectory | PermissionDenied | Unsupported
                ) =>
            {
                outcome.or_fail(self.error_prefix())
            }
            Err(_) => outcome.or_retry(self.error_prefix()),
        }
    }
}

/// The canonical form of an absolute path, as far as it exists.
fn resolve_links(path: &Path) -> PathBuf {
    if let Ok(canonical) = path.canonicalize() {
        return canonical;
    }
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve_links(parent).join(name),
        _ => path.to_owned(),
    }
}
