//! Makes a `Lake` the destination of a `geoparquet` sink, which opens each lane's writer and reads the stored
//! positions from the commit log.

use std::time::Duration;

use super::lake::Lake;
use super::writer::LakeWriter;
use crate::connectors::sink::{Destination, StoredPositions};
use crate::error::{Doing, Error, Result};
use crate::runtime::sink::{PositionStore, Sink};
use crate::support::durable;

impl Lake {
    fn check_drafts_folder(&self) -> Result<()> {
        let doing = if self.is_local {
            self.error_prefix()
        } else {
            format!(
                "cannot write {} (see --state-dir)",
                self.drafts_folder.display()
            )
        };
        durable::may_write(&self.drafts_folder).or_config(doing)
    }

    fn check_store(&self) -> Result<()> {
        match self.ask(|| self.log.check_store()) {
            Err(Error::Failed(why)) => Err(Error::Config(why)),
            other => other,
        }
    }
}

impl Destination for Lake {
    fn open(&self) -> Result<Box<dyn Sink>> {
        self.check_drafts_folder()?;
        self.check_store()?;
        Ok(Box::new(LakeWriter::new(self.clone())))
    }

    /// Trying a folder would leave it made. A bucket has no folders to leave.
    fn check(&self) -> Result<()> {
        self.check_drafts_folder()?;
        if self.is_local {
            return Ok(());
        }
        self.check_store()
    }

    fn description(&self) -> String {
        format!("folder {}", self.stated_path)
    }

    fn position_store(&self) -> PositionStore {
        PositionStore::Sink
    }

    /// A reader of a folder would also read the files of a folder within it.
    fn place(&self) -> Result<Option<String>> {
        Ok(Some(format!("geoparquet {}", self.place)))
    }

    fn identity(&self) -> Result<String> {
        self.check_drafts_folder()?;
        let lake_id = self.ask(|| self.log.lake_id())?;
        Ok(format!("geoparquet {lake_id} {}", self.feed))
    }

    fn stored_positions(&self) -> Result<Option<StoredPositions>> {
        let mut log = self.log.clone();
        self.ask(|| log.catch_up())?;
        Ok(Some(log.into_stored_positions(&self.feed)))
    }

    fn commit_interval(&self, asked: Option<Duration>) -> Duration {
        asked.unwrap_or(Duration::from_secs(60))
    }
}
