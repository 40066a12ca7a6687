//! The schemas that a slab's messages were written with.

use std::sync::Arc;

use super::Schema;
use crate::reject::Fault;

/// The schema that a message was written with and the length of its prefix, or why it has none.
pub type Writer = Result<(Arc<Schema>, usize), Fault>;

/// One for each message, or none at all. Messages in a row mostly have the same, which is then kept once.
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
