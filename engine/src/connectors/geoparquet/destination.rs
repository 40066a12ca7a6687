//! Makes a `Folder` the destination of a `geoparquet` sink, which opens each lane's writer and reads the stored
//! positions from the commit log.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::folder::Folder;
use super::writer::FolderWriter;
use crate::connectors::sink::{Destination, StoredPositions};
use crate::error::{Doing, Result};
use crate::runtime::sink::{PositionStore, Sink};
use crate::support::durable;

impl Destination for Folder {
    fn open(&self) -> Result<Box<dyn Sink>> {
        self.log.make_folders().or_config(self.error_prefix())?;
        Ok(Box::new(FolderWriter::new(self.clone())))
    }

    fn check(&self) -> Result<()> {
        durable::may_write(&self.log.staged_path("")).or_config(self.error_prefix())
    }

    fn description(&self) -> String {
        format!("folder {}", self.stated_path.display())
    }

    fn position_store(&self) -> PositionStore {
        PositionStore::Sink
    }

    /// A reader of a folder would also read the files of a folder within it.
    fn place(&self) -> Result<Option<String>> {
        let path = std::path::absolute(&self.log.folder).or_config(self.error_prefix())?;
        Ok(Some(format!(
            "geoparquet {}/",
            resolve_links(&path).display()
        )))
    }

    fn identity(&self) -> Result<String> {
        self.log.make_folders().or_config(self.error_prefix())?;
        let folder_id = self.classify(self.log.folder_id())?;
        Ok(format!("geoparquet {folder_id} {}", self.feed))
    }

    fn stored_positions(&self) -> Result<Option<StoredPositions>> {
        let mut log = self.log.clone();
        self.classify(log.catch_up())?;
        let mut others = log.newest.positions();
        let own = others.remove(&self.feed).unwrap_or_default();
        Ok(Some(StoredPositions {
            own,
            others,
            is_replaced: false,
        }))
    }

    fn commit_interval(&self, asked: Option<Duration>) -> Duration {
        asked.unwrap_or(Duration::from_secs(60))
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
