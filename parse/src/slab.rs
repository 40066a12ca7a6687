//! Many messages in one reusable buffer, so that vector code runs over all of them at once.

use std::ops::Range;

/// Room after the last message, which lets vector loads run past a value's end.
pub(crate) const PADDING: usize = 128;

#[derive(Debug, Default)]
pub struct Slab {
    pub(crate) bytes: Vec<u8>,
    messages: Vec<Range<u32>>,
    /// More bytes of the last message are still to come.
    pub(crate) unfinished: bool,
}

impl Slab {
    pub fn with_capacity(bytes: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(bytes + PADDING),
            ..Self::default()
        }
    }

    #[inline]
    pub fn push(&mut self, message: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(message);
        // Reading the copy's last byte would wait for the copy.
        self.end_message(start, message.last().copied());
    }

    /// Adds the message that `write` appends.
    #[inline(always)]
    pub(crate) fn push_with<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let start = self.bytes.len();
        let result = write(&mut self.bytes);
        self.end_message(start, self.bytes[start..].last().copied());
        result
    }

    #[inline(always)]
    fn end_message(&mut self, start: usize, last_byte: Option<u8>) {
        let end = u32::try_from(self.bytes.len()).expect("a slab holds under 4 GiB");
        self.messages.push(start as u32..end);
        // A line end after every message lets one scan cross from each to the next.
        if last_byte.is_some_and(|last| last != b'\n') {
            self.bytes.push(b'\n');
        }
    }

    pub fn message(&self, index: usize) -> &[u8] {
        &self.bytes[self.range(index)]
    }

    #[inline]
    pub(crate) fn range(&self, index: usize) -> Range<usize> {
        let range = &self.messages[index];
        range.start as usize..range.end as usize
    }

    pub fn len(&self) -> usize {
        self.messages.len()
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    /// The length of the messages alone.
    pub fn message_bytes(&self) -> usize {
        self.messages.iter().map(|range| range.len()).sum()
    }

    /// Keeps only the first `messages`.
    pub fn truncate(&mut self, messages: usize) {
        if let Some(first_dropped) = self.messages.get(messages) {
            self.bytes.truncate(first_dropped.start as usize);
            self.messages.truncate(messages);
        }
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.messages.clear();
        self.unfinished = false;
    }

    /// Gives back what one huge message made the buffer grow by.
    pub fn shrink_to(&mut self, bytes: usize) {
        self.bytes.shrink_to(bytes);
    }

    /// Pads the buffer for `work`, which may also append unescaped values to it.
    pub(crate) fn padded<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let len = self.bytes.len();
        self.bytes.resize(len + PADDING, 0);
        let result = work(self);
        self.bytes.truncate(len);
        result
    }

    pub(crate) fn is_unfinished(&self, message: usize) -> bool {
        self.unfinished && message + 1 == self.len()
    }
}

/// Where one value's text stands in a slab.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C)]
pub(crate) struct Cell {
    pub start: u32,
    pub len: u32,
}

impl Cell {
    pub const NULL: Self = Self {
        start: 0,
        len: u32::MAX,
    };

    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self {
            start: start as u32,
            len: (end - start) as u32,
        }
    }

    /// The field between the first two of `bounds`, which are separators of the width `step`.
    #[inline]
    pub fn between(bounds: &[u32], step: u32) -> Self {
        let start = bounds[0].wrapping_add(step);
        Self {
            start,
            len: bounds[1] - start,
        }
    }

    /// The cell of `part`, a slice of `text`.
    pub fn within(text: &[u8], part: &[u8]) -> Self {
        let start = if part.is_empty() {
            0
        } else {
            part.as_ptr().addr() - text.as_ptr().addr()
        };
        Self::new(start, start + part.len())
    }

    /// Whether a value of a format with members is a string.
    #[inline]
    pub fn is_quoted(self, text: &[u8]) -> bool {
        text[..self.start as usize].last() == Some(&b'"')
    }

    #[inline]
    pub fn get(self, text: &[u8]) -> Option<&[u8]> {
        (self != Self::NULL).then(|| &text[self.start as usize..][..self.len as usize])
    }
}
