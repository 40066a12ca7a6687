//! Kafka's four codecs, each as a stream, so that a batch is never decompressed further than it is read.

use std::io::{self, ErrorKind, Read};

use bytes::buf::Reader;
use bytes::{Buf, Bytes};
use flate2::bufread::MultiGzDecoder;
use lz4_flex::frame::FrameDecoder;
use zstd::stream::raw::{self, Operation};

/// Java's clients put this, and two version numbers, before their snappy blocks.
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
const XERIAL_HEADER_BYTES: usize = 16;
/// Snappy's best case is a copy of 64 bytes, written in 3.
const SNAPPY_RATIO_MAX: usize = 22;

pub enum Decompressor {
    Gzip(Box<MultiGzDecoder<Reader<Bytes>>>),
    Snappy(SnappyBlocks),
    Lz4(Box<FrameDecoder<Reader<Bytes>>>),
    Zstd(ZstdFrames),
}

impl Decompressor {
    /// `finished` is one that was read to its end. Its buffers are used again if it has the same codec.
    pub fn new(codec: u16, input: Bytes, finished: Option<Self>) -> io::Result<Self> {
        match (codec, finished) {
            (1, _) => Ok(Self::Gzip(Box::new(MultiGzDecoder::new(input.reader())))),
            (2, _) => Ok(Self::Snappy(SnappyBlocks::new(input))),
            (3, Some(Self::Lz4(mut decoder))) => {
                *decoder.get_mut() = input.reader();
                Ok(Self::Lz4(decoder))
            }
            (3, _) => Ok(Self::Lz4(Box::new(FrameDecoder::new(input.reader())))),
            (4, Some(Self::Zstd(frames))) => Ok(Self::Zstd(ZstdFrames::new(frames.decoder, input))),
            (4, _) => Ok(Self::Zstd(ZstdFrames::new(raw::Decoder::new()?, input))),
            _ => Err(io::Error::other(format!(
                "unknown compression codec {codec}"
            ))),
        }
    }

    /// Lets go of the input, which keeps a whole fetch in memory.
    pub fn release_input(&mut self) {
        let input = match self {
            Self::Gzip(decoder) => decoder.get_mut().get_mut(),
            Self::Snappy(blocks) => &mut blocks.input,
            Self::Lz4(decoder) => decoder.get_mut().get_mut(),
            Self::Zstd(frames) => &mut frames.input,
        };
        *input = Bytes::new();
    }
}

impl Read for Decompressor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(decoder) => decoder.read(out),
            Self::Snappy(blocks) => blocks.read(out),
            Self::Lz4(decoder) => loop {
                // The decoder also returns 0 after a frame or an empty block. With no input left, it fails within a frame.
                let was_empty = decoder.get_ref().get_ref().is_empty();
                let len = decoder.read(out)?;
                if len > 0 || was_empty {
                    return Ok(len);
                }
            },
            Self::Zstd(frames) => frames.read(out),
        }
    }
}

/// Blocks that each follow their length, as Java's clients write them, or else one bare block.
pub struct SnappyBlocks {
    input: Bytes,
    is_framed: bool,
    /// What is left of the last block.
    block: Bytes,
}

impl SnappyBlocks {
    fn new(input: Bytes) -> Self {
        Self {
            is_framed: input.starts_with(XERIAL_MAGIC),
            input,
            block: Bytes::new(),
        }
    }

    fn take_input(&mut self, len: usize) -> io::Result<Bytes> {
        if len > self.input.len() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        Ok(self.input.split_to(len))
    }

    fn decompress_block(&mut self) -> io::Result<()> {
        let mut len = self.input.len();
        if self.is_framed {
            if self.input.starts_with(XERIAL_MAGIC) {
                self.take_input(XERIAL_HEADER_BYTES)?;
                return Ok(());
            }
            len = self.take_input(4)?.get_u32() as usize;
        }
        let compressed = self.take_input(len)?;
        if snap::raw::decompress_len(&compressed)? > SNAPPY_RATIO_MAX * len {
            return Err(io::Error::other("a snappy block has an invalid length"));
        }
        self.block = snap::raw::Decoder::new()
            .decompress_vec(&compressed)?
            .into();
        Ok(())
    }

    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.block.is_empty() && !self.input.is_empty() {
            self.decompress_block()?;
        }
        (&mut self.block).reader().read(out)
    }
}

/// The library's own reader cannot be given new input, and a new decoder costs more than a small batch does.
pub struct ZstdFrames {
    decoder: raw::Decoder<'static>,
    input: Bytes,
    is_between_frames: bool,
}

impl ZstdFrames {
    fn new(decoder: raw::Decoder<'static>, input: Bytes) -> Self {
        Self {
            decoder,
            input,
            is_between_frames: true,
        }
    }

    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !(self.is_between_frames && self.input.is_empty()) {
            let status = self.decoder.run_on_buffers(&self.input, out)?;
            self.input.advance(status.bytes_read);
            self.is_between_frames = status.remaining == 0;
            if status.bytes_written > 0 {
                return Ok(status.bytes_written);
            }
            if status.bytes_read == 0 && !self.is_between_frames {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(0)
    }
}
