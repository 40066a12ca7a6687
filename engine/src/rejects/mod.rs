//! Keeps the records that did not become events.

mod file;
mod record;

pub use self::file::RejectFile;
pub use self::record::Record;
use crate::config::Feed;
use crate::error::Result;

/// One lane's way to the feed's rejects.
pub trait Keeper: Send {
    fn keep(&mut self, record: &Record) -> Result<()>;
    /// Hands over what was kept, without waiting for it to be durable.
    fn flush(&mut self) -> Result<()>;
    /// Returns once all that was kept is durable.
    fn sync(&mut self) -> Result<()>;
}

/// For commands that only log their rejects.
pub struct Nowhere;

impl Keeper for Nowhere {
    fn keep(&mut self, _: &Record) -> Result<()> {
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        Ok(())
    }
}

pub fn open(feed: &Feed) -> Result<Box<dyn Keeper>> {
    let path =
        feed.rejects.path.as_ref().map_or_else(|| feed.state_file("rejects.jsonl"), |path| feed.document.resolve(path));
    Ok(Box::new(RejectFile::append_to(&path)?))
}
