//! Decodes one text message of any length, such as a file, as its bytes arrive.
//!
//! The bytes of an unfinished record are kept, and are decoded again together with those that follow. Some messages,
//! such as compressed ones, can only be read as a whole. All of such a one is kept, up to `limits.message_bytes`.

use crate::decoded::{Decoded, Source};
use crate::decoder::Decoder;
use crate::format::Cursor;
use crate::reject::Fault;
use crate::settings::Compression;
use crate::slab::Slab;
use crate::transcode::{Charset, Locator};
use crate::writers::Writers;

/// A longer unfinished record is tried again only once it has doubled, which keeps the work linear.
const LONG_RECORD_BYTES: usize = 64 << 10;

/// How much of a message that is already in memory is decoded at a time.
const PIECE_BYTES: usize = 256 << 10;

/// How much the reject of an unreadable file keeps of it.
const KEPT_BYTES: usize = 4 << 10;

#[derive(Default, Clone, Copy)]
enum Mode {
    /// Too few bytes have come to choose.
    #[default]
    Starting,
    Pieces(Charset),
    Whole,
    /// The message has been rejected, and its rest is dropped.
    Rejected,
}

#[derive(Default)]
pub struct Stream {
    /// The bytes after the last whole record.
    pending: Vec<u8>,
    /// Nothing is decoded until `pending` is this long.
    retry_at_len: usize,
    mode: Mode,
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
        emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        self.push_with(decoder, bytes, |_| Ok(Writers::default()), emit)
    }

    /// As `push`. `find_writers` is given a slab with the whole message, if that needs a schema.
    pub fn push_with<E>(
        &mut self,
        decoder: &mut Decoder,
        bytes: &[u8],
        find_writers: impl FnOnce(&Slab) -> Result<Writers, E>,
        emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        self.pending.extend_from_slice(bytes);
        let is_last = bytes.is_empty();
        if let Mode::Starting = self.mode {
            self.mode = self.choose_mode(decoder, is_last);
        }
        match self.mode {
            Mode::Pieces(charset) if is_last || self.pending.len() >= self.retry_at_len => {
                self.read_piece(decoder, charset, is_last, emit)
            }
            Mode::Whole if self.pending.len() > decoder.limits.message_bytes => {
                let fault = decoder.limits.message_too_long();
                self.reject(decoder, &[], fault, emit)
            }
            Mode::Whole if is_last => self.read_whole(decoder, find_writers, emit),
            Mode::Rejected => {
                self.pending.clear();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Makes one reject of the whole message, none of which has been decoded. `bytes` are its next.
    pub fn reject<E>(
        &mut self,
        decoder: &mut Decoder,
        bytes: &[u8],
        fault: Fault,
        mut emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut start = std::mem::take(&mut self.pending);
        start.extend_from_slice(bytes);
        start.truncate(KEPT_BYTES);
        self.mode = Mode::Rejected;
        self.cursor.record = 1;
        decoder.reject_file(&start, fault, |decoded| emit(decoded.after(self.skipped)))
    }

    fn choose_mode(&self, decoder: &Decoder, is_last: bool) -> Mode {
        // A byte-order mark or a magic number may be incomplete. A line feed is part of none.
        let is_short = self.pending.len() < Compression::MAGIC_BYTES_MAX;
        if is_short && !is_last && !self.pending.contains(&b'\n') {
            Mode::Starting
        } else if self.pending.is_empty() || decoder.preparer.needs_whole(&self.pending) {
            Mode::Whole
        } else {
            Mode::Pieces(decoder.preparer.charset.of(&self.pending))
        }
    }

    fn read_whole<E>(
        &mut self,
        decoder: &mut Decoder,
        find_writers: impl FnOnce(&Slab) -> Result<Writers, E>,
        mut emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut slab = Slab::default();
        slab.push(&std::mem::take(&mut self.pending));
        let writers = find_writers(&slab)?;
        decoder.decode_with(&mut slab, &writers, |decoded| {
            self.cursor.record = self.cursor.record.max(decoded.last_record());
            emit(decoded.after(self.skipped))
        })
    }

    fn read_piece<E>(
        &mut self,
        decoder: &mut Decoder,
        charset: Charset,
        is_last: bool,
        mut emit: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut text = std::mem::take(&mut decoder.group.text);
        text.clear();
        let preparer = &decoder.preparer;
        preparer.push_text(&self.pending, charset, is_last, &mut text);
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
        decoder.group.text = text;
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
