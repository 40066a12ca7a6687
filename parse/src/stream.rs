//! Decodes one text message of any length, such as a file, as its bytes arrive.
//!
//! The bytes of an unfinished record are kept, and are decoded again together with those that follow.

use crate::avro::Writers;
use crate::decoded::{Decoded, Source};
use crate::decoder::Decoder;
use crate::format::Cursor;
use crate::transcode::{Charset, Locator};

/// A longer unfinished record is tried again only once it has doubled, which keeps the work linear.
const LONG_RECORD_BYTES: usize = 64 << 10;

/// How much of a message that is already in memory is decoded at a time.
const PIECE_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Stream {
    /// The bytes after the last whole record.
    pending: Vec<u8>,
    /// Nothing is decoded until `pending` is this long.
    retry_at_len: usize,
    charset: Option<Charset>,
    cursor: Cursor,
    skipped: u64,
}

impl Stream {
    /// A stream whose first `skipped` records were delivered before, and are left out.
    pub fn after(skipped: u64) -> Self {
        Self {
            skipped,
            ..Self::default()
        }
    }

    /// Decodes a message that is already in memory. Unlike one in a slab, it may be of any length.
    pub fn read_all<E>(
        decoder: &mut Decoder,
        message: &[u8],
        mut emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut stream = Self::default();
        for piece in message.chunks(PIECE_BYTES) {
            stream.push(decoder, piece, &mut emit)?;
        }
        stream.push(decoder, &[], emit)
    }

    /// How many records have been read.
    pub fn records(&self) -> u64 {
        self.cursor.record
    }

    /// Takes the next bytes, or an empty slice at the end. `decoder` must not be used for other input until then.
    pub fn push<E>(
        &mut self,
        decoder: &mut Decoder,
        bytes: &[u8],
        mut emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        self.pending.extend_from_slice(bytes);
        let is_last = bytes.is_empty();
        // The charset depends on the byte-order mark, which has up to three bytes.
        let may_be_partial_bom =
            self.charset.is_none() && self.pending.len() < 3 && !self.pending.is_ascii();
        if !is_last && (self.pending.len() < self.retry_at_len || may_be_partial_bom) {
            return Ok(());
        }
        let charset = *self
            .charset
            .get_or_insert_with(|| decoder.charset.of(&self.pending));
        let mut text = std::mem::take(&mut decoder.text);
        text.clear();
        text.push_with(|text| charset.decode(&self.pending, is_last, text));
        text.unfinished = !is_last;
        self.cursor.position = 0;
        let emit = |decoded: Decoded| emit(decoded.after(self.skipped));
        let result = decoder.read(
            &mut text,
            &Source::Part(&self.pending, charset),
            &Writers::default(),
            &mut self.cursor,
            emit,
        );
        decoder.text = text;
        let used = Locator::new(charset).locate(&self.pending, self.cursor.position);
        self.pending.drain(..used);
        self.retry_at_len = if self.pending.len() > LONG_RECORD_BYTES {
            2 * self.pending.len()
        } else {
            0
        };
        result
    }
}
