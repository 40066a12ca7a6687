//! Where a `geoparquet` sink writes: a folder, and the commit log that holds its positions.
//!
//! Connecting only reads the log, to check that the folder's columns fit the events.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use geosluice_parse::schema;

use super::GeoparquetSettings;
use super::file::FileLayout;
use super::log::CommitLog;
use crate::connectors::columns::{self, Columns};
use crate::connectors::sink::SinkContext;
use crate::error::{Doing, Result};

const DEFAULT_FILE_BYTES: usize = 128 << 20;

#[derive(Clone)]
pub struct Folder {
    pub feed: String,
    /// The path as the feed file has it.
    pub stated_path: PathBuf,
    pub log: CommitLog,
    pub layout: Arc<FileLayout>,
    pub columns: Columns,
    /// A file is committed once it has this size.
    pub file_bytes: usize,
}

impl Folder {
    pub fn new(
        settings: &GeoparquetSettings,
        context: &SinkContext,
        events: &SchemaRef,
    ) -> Result<Self> {
        let refuse = |why: String| context.section.error("path", why);
        let path = settings
            .path
            .as_ref()
            .ok_or_else(|| refuse("name the folder for the files".into()))?;
        if path.to_string_lossy().contains("://") {
            return Err(refuse(
                "name a folder of a file system; object stores are not supported".into(),
            ));
        }
        let layout =
            FileLayout::new(events).map_err(|why| context.feed.file.error("geometry", why))?;
        let mut folder = Self {
            feed: context.feed.name.clone(),
            stated_path: path.clone(),
            log: CommitLog::new(context.section.resolve(path)),
            layout: Arc::new(layout),
            columns: columns_of(events),
            file_bytes: settings.file_size.map_or(DEFAULT_FILE_BYTES, |size| size.0),
        };
        folder
            .log
            .verify()
            .map_err(|error| refuse(error.to_string()))?;
        if let Err(why) = columns::additions(&folder.log.newest.columns, &folder.columns) {
            let refill = context.feed.refill_command(context.label);
            return Err(refuse(format!(
                "{why}. Name a new folder, and fill it with {refill} and no replay"
            )));
        }
        Ok(folder)
    }

    pub fn error_prefix(&self) -> String {
        format!("cannot write to {}", self.log.folder.display())
    }

    /// Sorts I/O errors into permanent and transient ones. A disk that is full or unreachable may recover.
    pub fn classify<T>(&self, outcome: io::Result<T>) -> Result<T> {
        match outcome.as_ref().map_err(io::Error::kind) {
            Err(
                ErrorKind::InvalidData
                | ErrorKind::PermissionDenied
                | ErrorKind::Unsupported
                | ErrorKind::NotFound,
            ) => outcome.or_fail(self.error_prefix()),
            _ => outcome.or_retry(self.error_prefix()),
        }
    }
}

/// The name and the type of each field, as the commit log records them.
fn columns_of(events: &SchemaRef) -> Columns {
    let mut all = Columns::new();
    for field in events.fields() {
        let type_name = match schema::reference(field) {
            Some(reference) => format!("{}{reference}", columns::GEOMETRY_IN),
            None => schema::kind(field).to_string(),
        };
        all.push((field.name().clone(), type_name));
    }
    all
}
