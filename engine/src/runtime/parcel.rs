//! A slab of message values, with what came beside them. Its buffers are used again and again.

use std::time::Instant;

use geosluice_parse::Slab;

use crate::runtime::envelope::Envelopes;

/// A parcel leaves its reader once it holds this much.
pub const PARCEL_BYTES: usize = 256 << 10;
const PARCEL_MESSAGES: usize = 4096;

#[derive(Debug)]
pub struct Parcel {
    pub values: Slab,
    pub envelopes: Envelopes,
    pub read_at: Instant,
}

impl Default for Parcel {
    fn default() -> Self {
        Self {
            values: Slab::with_capacity(PARCEL_BYTES),
            envelopes: Envelopes::default(),
            read_at: Instant::now(),
        }
    }
}

impl Parcel {
    pub fn byte_len(&self) -> usize {
        self.values.byte_len() + self.envelopes.byte_len()
    }

    pub fn is_full(&self) -> bool {
        self.byte_len() >= PARCEL_BYTES || self.values.len() >= PARCEL_MESSAGES
    }

    pub fn clear(&mut self) {
        self.values.clear();
        self.values.shrink_to(8 * PARCEL_BYTES);
        self.envelopes.clear();
    }
}
