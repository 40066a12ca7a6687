//! The bytes of one batch's records. Compressed ones are seen through a window, which grows only for a record that
//! does not fit in it.

use std::io::Read;
use std::ops::Range;

use bytes::{Buf, Bytes};

use super::codec::Decompressor;
use super::damage::Damage;

/// Small enough to stay in the CPU's cache between being written and being read.
const WINDOW_BYTES: usize = 128 << 10;
/// A window that a huge record has made larger than this is freed after its batch.
const KEPT_WINDOW_BYTES_MAX: usize = 2 << 20;

#[derive(Default)]
pub struct Payload {
    /// The unread bytes of a batch that is not compressed.
    plain: Bytes,
    /// There while more bytes may come out of it.
    running: Option<Decompressor>,
    /// Kept for its buffers.
    finished: Option<Decompressor>,
    window: Vec<u8>,
    /// The unread bytes in `window`.
    unread: Range<usize>,
}

impl Payload {
    pub fn open(&mut self, codec: u16, bytes: Bytes) -> Result<(), Damage> {
        self.close();
        // A batch that compaction has emptied may still name its codec.
        if codec == 0 || bytes.is_empty() {
            self.plain = bytes;
            return Ok(());
        }
        let decompressor = Decompressor::new(codec, bytes, self.finished.take());
        self.running = Some(decompressor.map_err(compression_damage)?);
        Ok(())
    }

    pub fn close(&mut self) {
        self.plain = Bytes::new();
        self.running = None;
        self.unread = 0..0;
        if self.window.len() > KEPT_WINDOW_BYTES_MAX {
            self.window = Vec::new();
        }
    }

    #[inline]
    pub fn unread(&self) -> &[u8] {
        if self.plain.is_empty() {
            &self.window[self.unread.clone()]
        } else {
            &self.plain
        }
    }

    pub fn consume(&mut self, len: usize) {
        if self.plain.is_empty() {
            self.unread.start += len;
        } else {
            self.plain.advance(len);
        }
    }

    /// Whether nothing follows [`Self::unread`].
    pub fn is_complete(&self) -> bool {
        self.running.is_none()
    }

    /// Adds to the unread bytes, or finds that they are complete.
    pub fn extend(&mut self) -> Result<(), Damage> {
        let Some(decompressor) = &mut self.running else {
            return Ok(());
        };
        self.window.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        let wanted_len = (2 * self.unread.end).max(WINDOW_BYTES);
        if self.window.len() < wanted_len {
            self.window.resize(wanted_len, 0);
        }
        while self.unread.end < wanted_len {
            let room = &mut self.window[self.unread.end..wanted_len];
            let len = decompressor.read(room).map_err(compression_damage)?;
            if len == 0 {
                decompressor.release_input();
                self.finished = self.running.take();
                break;
            }
            self.unread.end += len;
        }
        Ok(())
    }
}

fn compression_damage(error: std::io::Error) -> Damage {
    Damage::Compression(error.to_string())
}
