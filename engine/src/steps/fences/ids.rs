//! The ids of a set's fences, laid out to be copied into a column quickly.

use arrow_array::StringArray;
use arrow_buffer::OffsetBuffer;

use super::FenceIndex;

/// An id of up to this many bytes is copied in one move.
const SHORT_BYTES: usize = 16;

pub struct IdTexts {
    /// All ids, and then padding, so that a move of `SHORT_BYTES` may start at any of them.
    bytes: Vec<u8>,
    /// Where each starts, and where the last ends.
    starts: Vec<u32>,
    pub len_max: usize,
}

impl IdTexts {
    pub fn new<'a>(ids: impl Iterator<Item = &'a str>) -> Self {
        let mut bytes = Vec::new();
        let mut starts = vec![0];
        let mut len_max = 0;
        for id in ids {
            bytes.extend_from_slice(id.as_bytes());
            starts.push(bytes.len() as u32);
            len_max = len_max.max(id.len());
        }
        bytes.extend([0; SHORT_BYTES]);
        Self {
            bytes,
            starts,
            len_max,
        }
    }

    #[inline]
    pub fn len_of(&self, fence: FenceIndex) -> usize {
        let index = fence as usize;
        (self.starts[index + 1] - self.starts[index]) as usize
    }

    pub fn gather(&self, fences: &[FenceIndex]) -> StringArray {
        let offsets = OffsetBuffer::from_lengths(fences.iter().map(|&fence| self.len_of(fence)));
        let total = offsets[fences.len()] as usize;
        let mut text = vec![0; total + SHORT_BYTES];
        for (&fence, ends) in fences.iter().zip(offsets.windows(2)) {
            let source = &self.bytes[self.starts[fence as usize] as usize..];
            let target = &mut text[ends[0] as usize..];
            let len = (ends[1] - ends[0]) as usize;
            if len <= SHORT_BYTES {
                target[..SHORT_BYTES].copy_from_slice(&source[..SHORT_BYTES]);
            } else {
                target[..len].copy_from_slice(&source[..len]);
            }
        }
        text.truncate(total);
        StringArray::new(offsets, text.into(), None)
    }
}
