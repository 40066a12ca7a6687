//! The `stdout` sink writes one event a line on standard output.
//!
//! A line counts as committed once it is on disk or, in a pipe or socket, once it has been read. Lines that go to
//! systemd's journal never count.

mod destination;
mod journald;
mod socket;
mod writer;

use std::sync::Arc;

use arrow_schema::SchemaRef;
use serde::Deserialize;

use self::destination::Stdout;
use crate::connectors::sink::{Destination, SinkConnector, SinkContext};
use crate::error::Result;
use crate::support::stop::Stop;

/// This sink has only the keys that every sink has.
#[derive(Default, Deserialize)]
pub struct StdoutSettings {}

impl SinkConnector for StdoutSettings {
    fn connect(
        &self,
        context: &SinkContext,
        schema: &SchemaRef,
        stop: &Stop,
    ) -> Result<Arc<dyn Destination>> {
        let format = context.format.unwrap_or_default();
        let Some(notation) = format.notation(context.guard_formulas != Some(false)) else {
            let message =
                "a stdout sink supports only the formats json, geojson, esrijson, csv and null";
            return Err(context.section.error("format", message));
        };
        Ok(Arc::new(Stdout::new(context, notation, schema, stop)))
    }
}
