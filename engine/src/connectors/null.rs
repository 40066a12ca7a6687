//! Drops events, for benchmarks and for trying a feed.

use crate::error::Result;
use crate::sink::{Batch, Checkpoint, Destination, Refused, Sink};

pub struct Null;

impl Destination for Null {
    fn open(&self) -> Result<Box<dyn Sink>> {
        Ok(Box::new(Self))
    }

    fn identity(&self) -> Result<String> {
        Ok("null".into())
    }
}

impl Sink for Null {
    fn write(&mut self, _: &Batch) -> Result<Refused> {
        Ok(Refused::new())
    }

    fn refusals(&mut self, _: &Batch) -> Result<Refused> {
        Ok(Refused::new())
    }

    fn commit(&mut self, _: &Checkpoint) -> Result<()> {
        Ok(())
    }
}
