//! Drops the events of empty messages.
//!
//! The formats `text` and `binary` usually skip those. They keep them if one sink passes messages on as they are, and
//! then this step keeps them from the other sinks.

use std::sync::Arc;

use arrow_schema::SchemaRef;

use crate::error::Result;
use crate::runtime::events::Events;
use crate::runtime::step::{Applied, Step};

pub struct DropEmpty {
    schema: SchemaRef,
    /// In text, a message that is only a byte-order mark is empty too.
    is_text: bool,
}

impl DropEmpty {
    pub fn new(schema: &SchemaRef, is_text: bool) -> Self {
        Self {
            schema: Arc::clone(schema),
            is_text,
        }
    }
}

impl Step for DropEmpty {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        let has_content = |row| match &events.raw(row)[..] {
            b"" => false,
            b"\xEF\xBB\xBF" | b"\xFF\xFE" | b"\xFE\xFF" => !self.is_text,
            _ => true,
        };
        let keep = (0..events.len()).map(has_content).collect();
        events.filter(keep);
        Ok(Applied::Done)
    }
}
