//! The `null` sink drops events. It is for benchmarks, and for trying a feed.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use serde::Deserialize;

use super::sink::{Destination, SinkConnector, SinkContext};
use crate::error::Result;
use crate::runtime::events::{Events, Refusals};
use crate::runtime::sink::{Checkpoint, Commit, Sink};
use crate::support::stop::Stop;

/// It has no settings and no state, so one type is all three stages of the sink.
#[derive(Default, Deserialize)]
pub struct NullSink {}

impl SinkConnector for NullSink {
    fn connect(&self, _: &SinkContext, _: &SchemaRef, _: &Stop) -> Result<Arc<dyn Destination>> {
        Ok(Arc::new(Self {}))
    }
}

impl Destination for NullSink {
    fn open(&self) -> Result<Box<dyn Sink>> {
        Ok(Box::new(Self {}))
    }

    fn identity(&self) -> Result<String> {
        Ok("null".into())
    }
}

impl Sink for NullSink {
    fn write(&mut self, _: &Events) -> Result<Refusals> {
        Ok(Refusals::new())
    }

    fn refusals(&mut self, _: &Events) -> Result<Refusals> {
        Ok(Refusals::new())
    }

    fn commit(&mut self, _: &Checkpoint) -> Result<Commit> {
        Ok(Commit::Done)
    }
}
