//! A slab holds many messages in one reusable buffer, so that SIMD code can run over all of them at
//! once.
//!
//! Every message that is not empty ends in a line feed or is followed by one, which lets a scan for
//! separators cross from one message to the next. Positions are 32 bits wide, so a slab holds under
//! 4 GiB. Readers do not copy values out of the slab, but describe each with a [`Cell`].

use std::ops::Range;

/// Room after the last message, which lets vector loads run past a value's end.
pub(crate) const PADDING: usize = 128;

#[derive(Debug, Default)]
pub struct Slab {
    pub(crate) bytes: Vec<u8>,
    messages: Vec<Range<u32>>,
    /// More bytes of the last message are still to come.
    pub(crate) unfinished: bool,
    /// `format.strip_bytes` and `format.compression` do not apply, since these messages were taken
    /// out of others, as a rejected record is.
    pub is_unwrapped: bool,
    /// The messages have lost a prefix or their compression. Unless it is a tombstone, an empty one
    /// was therefore not empty when it arrived.
    pub(crate) was_wrapped: bool,
    /// The indexes of the empty messages that are known to be tombstones, in rising order.
    tombstones: Vec<usize>,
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
        // The last byte is read from the source, because reading it from the copy would stall the
        // CPU.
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

    /// The length of the buffer, with the line feeds that were added between messages.
    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    /// The total length of the messages themselves.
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
        self.is_unwrapped = false;
        self.was_wrapped = false;
        self.tombstones.clear();
    }

    /// Says which of the empty messages have no value at all. The indexes must rise.
    pub fn set_tombstones(&mut self, indexes: impl Iterator<Item = usize>) {
        self.tombstones.clear();
        self.tombstones.extend(indexes);
    }

    pub(crate) fn is_tombstone(&self, index: usize) -> bool {
        self.tombstones.binary_search(&index).is_ok()
    }

    /// Frees capacity beyond `bytes`, such as that left by one huge message.
    pub fn shrink_to(&mut self, bytes: usize) {
        self.bytes.shrink_to(bytes);
    }

    /// Runs `work` with `PADDING` after the last message. Whatever `work` appends is removed
    /// afterwards too.
    pub(crate) fn padded<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let len = self.bytes.len();
        self.bytes.resize(len + PADDING, 0);
        let result = work(self);
        self.bytes.truncate(len);
        result
    }

    /// Whether more bytes of this message are still to come.
    pub(crate) fn is_unfinished(&self, message: usize) -> bool {
        self.unfinished && message + 1 == self.len()
    }
}

/// The position of one value's text in a slab. The SIMD kernels rely on this layout.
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

    /// The field between two separators, whose positions are the first two of `bounds`.
    #[inline]
    pub fn between(bounds: &[u32], separator_len: u32) -> Self {
        let start = bounds[0].wrapping_add(separator_len);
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

    /// Whether the value is a JSON string. A string's cell starts just after its opening quote.
    #[inline]
    pub fn is_quoted(self, text: &[u8]) -> bool {
        text[..self.start as usize].last() == Some(&b'"')
    }

    /// Returns the text of the value, or `None` for [`Cell::NULL`].
    #[inline]
    pub fn get(self, text: &[u8]) -> Option<&[u8]> {
        if self == Self::NULL {
            return None;
        }
        Some(&text[self.start as usize..][..self.len as usize])
    }
}
