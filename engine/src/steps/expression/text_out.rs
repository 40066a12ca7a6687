//! Builds a column of text, and lets no value of it grow past the limit.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};

use super::evaluation::{Budget, TooLarge};
use super::outcome::{Outcome, past_limit};

/// The rows that were skipped still have the offset 0, and are made empty here.
pub fn filled(mut offsets: Vec<i32>) -> OffsetBuffer<i32> {
    let mut end = 0;
    for offset in &mut offsets {
        end = end.max(*offset);
        *offset = end;
    }
    OffsetBuffer::new(offsets.into())
}

pub struct TextOut {
    text: String,
    item_offsets: Vec<i32>,
    value_start: usize,
    value_bytes_max: usize,
}

impl TextOut {
    pub fn new(value_bytes_max: usize) -> Self {
        Self {
            text: String::new(),
            item_offsets: vec![0],
            value_start: 0,
            value_bytes_max,
        }
    }

    /// Fails if the value cannot grow by so much.
    #[inline]
    pub fn check_room(&self, bytes: usize) -> Outcome {
        if bytes > self.value_bytes_max - (self.text.len() - self.value_start) {
            return Err(past_limit(self.value_bytes_max).into());
        }
        Ok(())
    }

    #[inline]
    pub fn push(&mut self, part: &str) -> Outcome {
        self.check_room(part.len())?;
        self.text.push_str(part);
        Ok(())
    }

    /// Appends a part, and lets `change` work on the copy.
    #[inline]
    pub fn push_changed(&mut self, part: &str, change: impl FnOnce(&mut str)) -> Outcome {
        let start = self.text.len();
        self.push(part)?;
        change(&mut self.text[start..]);
        Ok(())
    }

    pub fn end_item(&mut self) {
        self.item_offsets.push(self.text.len() as i32);
    }

    /// What `write` has written is taken back if it gives no value.
    #[inline]
    pub fn write_value(
        &mut self,
        budget: &mut Budget,
        write: impl FnOnce(&mut Self) -> Outcome,
    ) -> Result<Outcome, TooLarge> {
        let items_before = self.item_offsets.len();
        self.value_start = self.text.len();
        let outcome = write(self);
        if outcome.is_err() {
            self.text.truncate(self.value_start);
            self.item_offsets.truncate(items_before);
        }
        let offset_bytes = size_of_val(&self.item_offsets[items_before..]);
        budget.spend(self.text.len() - self.value_start + offset_bytes)?;
        Ok(outcome)
    }

    pub fn byte_len(&self) -> usize {
        self.text.len()
    }

    pub fn item_count(&self) -> usize {
        self.item_offsets.len() - 1
    }

    pub fn into_items(mut self) -> ArrayRef {
        let offsets = std::mem::take(&mut self.item_offsets);
        self.into_array(offsets, None)
    }

    pub fn into_array(self, offsets: Vec<i32>, nulls: Option<NullBuffer>) -> ArrayRef {
        let bytes = self.text.into_bytes().into();
        Arc::new(StringArray::new(filled(offsets), bytes, nulls))
    }
}
