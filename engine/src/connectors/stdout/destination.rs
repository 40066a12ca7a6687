//! The destination of a `stdout` sink, which holds what the writers of all its lanes share.

use arrow_schema::SchemaRef;

use super::journald;
use super::writer::{LineWriter, SharedOutput};
use crate::connectors::sink::{Destination, SinkContext};
use crate::encode::{Notation, csv};
use crate::error::Result;
use crate::runtime::sink::Sink;
use crate::support::stop::Stop;

pub struct Stdout {
    identity: String,
    shared: SharedOutput,
}

impl Stdout {
    pub fn new(context: &SinkContext, notation: Notation, schema: &SchemaRef, stop: &Stop) -> Self {
        let mut header = Vec::new();
        if let Notation::Csv { guards_formulas } = notation {
            csv::header(
                schema.fields().iter().map(|field| field.name()),
                guards_formulas,
                &mut header,
            );
            header.push(b'\n');
        }
        Self {
            identity: format!(
                "stdout {} {:?}",
                context.feed.name,
                context.format.unwrap_or_default()
            ),
            shared: SharedOutput {
                notation,
                header,
                name: format!("{} {}", context.feed.name, context.label.name),
                stop: stop.clone(),
                drain_timeout: context.feed.drain_timeout,
            },
        }
    }
}

impl Destination for Stdout {
    fn identity(&self) -> Result<String> {
        Ok(self.identity.clone())
    }

    fn check(&self) -> Result<()> {
        journald::refuse_as_stdout()
    }

    fn open(&self) -> Result<Box<dyn Sink>> {
        Ok(Box::new(LineWriter::open(self.shared.clone())?))
    }
}
