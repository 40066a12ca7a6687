//! Keeps the records that did not become events.

mod record;
mod recorder;

use std::path::PathBuf;

pub use self::record::{Contents, Record, VERSION};
pub use self::recorder::{Recorder, SharedTexts};
use crate::config::{Feed, Rejects};
use crate::connectors::file::rejects::RejectFile;
use crate::connectors::kafka::client::ClientSettings;
use crate::connectors::kafka::rejects::RejectTopic;
use crate::error::Result;

/// One lane's way to the feed's rejects.
pub trait Keeper: Send {
    fn keep(&mut self, record: &Record) -> Result<()>;

    /// Hands over what was kept, without waiting for it to be durable.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns once all that was kept is durable.
    fn sync(&mut self) -> Result<()> {
        Ok(())
    }
}

/// For commands that only log their rejects.
pub struct Nowhere;

impl Keeper for Nowhere {
    fn keep(&mut self, _: &Record) -> Result<()> {
        Ok(())
    }
}

pub fn path(feed: &Feed) -> PathBuf {
    feed.rejects.path.as_ref().map_or_else(
        || feed.state_file("rejects.jsonl"),
        |path| feed.document.resolve(path),
    )
}

pub fn open(feed: &Feed) -> Result<Box<dyn Keeper>> {
    Ok(match &feed.rejects {
        Rejects {
            topic: None,
            stop: false,
            ..
        } => Box::new(RejectFile::append_to(&path(feed))?),
        Rejects {
            path: None,
            topic: None,
            stop: true,
            ..
        } => Box::new(Nowhere),
        Rejects {
            path: None,
            topic: Some(topic),
            stop: false,
            ..
        } if !feed.source.topics.contains(topic) => Box::new(RejectTopic::open(
            topic,
            ClientSettings::for_rejects(feed)?,
            &feed.name,
        )?),
        _ => {
            let message = "use one of path, stop, and a topic that the feed does not read";
            return Err(feed.document.error("rejects", message));
        }
    })
}
