//! Rejects, or dead letters: the stored form of records that did not become events, and the trait of their store.

mod record;
mod recorder;

pub use self::record::{RejectContents, RejectRecord, VERSION};
pub use self::recorder::{Recorder, SharedTexts};
use crate::error::Result;

/// One lane's writer of rejects.
pub trait RejectStore: Send {
    fn write(&mut self, reject: &RejectRecord) -> Result<()>;

    /// Hands over what was written, without waiting for it to be durable.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns once all that was written is durable.
    fn sync(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Drops rejects, for commands that only log them.
pub struct Discard;

impl RejectStore for Discard {
    fn write(&mut self, _: &RejectRecord) -> Result<()> {
        Ok(())
    }
}
