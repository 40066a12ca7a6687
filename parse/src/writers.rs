//! The writer's schema of each message in a slab.
//!
//! Avro and Protobuf cannot be read without the schema that they were written with. The caller finds
//! that in a schema registry or in a file's header, and passes it along with the slab.

use std::sync::Arc;

use crate::avro;
use crate::definition::Field;
use crate::json_schema::JsonSchema;
use crate::protobuf::MessageType;
use crate::reject::{Cause, Fault};
use crate::settings::Format;

#[derive(Clone)]
pub enum WriterSchema {
    Avro(Arc<avro::Schema>),
    Protobuf(MessageType),
    Json(Arc<JsonSchema>),
}

impl WriterSchema {
    /// The fields of the records that `format.root` leads to.
    pub fn fields(&self, format: &Format) -> Result<Vec<Field>, String> {
        match self {
            Self::Avro(schema) => schema.fields(&format.root_path()),
            Self::Protobuf(message) => message.fields(format),
            Self::Json(schema) => schema.fields(format),
        }
    }
}

/// The schema that a message was written with and the number of bytes before its record, such as a
/// registry's schema id. An error says why the message has no schema.
pub type Writer = Result<(WriterSchema, usize), Fault>;

/// The fault of a message that needs a registry's schema, and has none of its format.
pub fn lacks_schema() -> Fault {
    let reason = "the message does not refer to a schema in the registry; check format.type";
    Fault::new(Cause::Framing, reason)
}

/// One [`Writer`] for each message, or none at all if the feed's own schema applies. Consecutive
/// messages mostly have the same writer, which is then stored once for the whole run.
#[derive(Default)]
pub struct Writers {
    runs: Vec<Writer>,
    run_of_message: Vec<u32>,
}

impl Writers {
    pub fn all_alike(writer: Writer, messages: usize) -> Self {
        Self {
            runs: vec![writer],
            run_of_message: vec![0; messages],
        }
    }

    pub fn push(&mut self, writer: Writer) {
        self.runs.push(writer);
        self.repeat_last();
    }

    /// Gives the next message the writer of the one before it, which must exist.
    #[inline]
    pub fn repeat_last(&mut self) {
        self.run_of_message.push(self.runs.len() as u32 - 1);
    }

    /// Whether two messages are in the same run.
    #[inline]
    pub(crate) fn are_same(&self, message: usize, other: usize) -> bool {
        self.run_of_message.get(message) == self.run_of_message.get(other)
    }

    #[inline]
    pub(crate) fn get(&self, message: usize) -> Option<&Writer> {
        let run = *self.run_of_message.get(message)?;
        Some(&self.runs[run as usize])
    }
}
