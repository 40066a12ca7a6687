//! The blocks of an Avro container, and the records in them.
//!
//! Every byte of a block ends up in a message or fails the file. What follows a block's last record, or a record that
//! cannot be read, stays with that record, and the decoder rejects them together.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use geosluice_parse::Limits;
use geosluice_parse::avro::{Bytes, Header, Schema};

const MARKER_BYTES: usize = 16;
const LONG_BYTES_MAX: usize = 10;

#[derive(Clone, Copy)]
enum Codec {
    Null,
    Deflate,
    Snappy,
    Zstandard,
}

pub(super) struct Container {
    pub schema: Arc<Schema>,
    codec: Codec,
    marker: [u8; MARKER_BYTES],
    reader: BufReader<Box<dyn Read>>,
    limits: Limits,
    /// As those of `null` or of a record with no fields do.
    records_take_no_bytes: bool,
    /// The current block, how far it is used, and how many records it has left.
    block: Vec<u8>,
    used: usize,
    left: usize,
}

pub(super) fn up_to(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn too_long() -> io::Error {
    io::Error::other("a block is past limits.message_bytes")
}

fn damaged() -> io::Error {
    io::Error::other("a block is cut short or damaged")
}

impl Container {
    /// `blocks` is what follows the header.
    pub fn new(header: Header, blocks: Box<dyn Read>, limits: Limits) -> io::Result<Self> {
        Ok(Self {
            codec: Codec::named(&header.codec)?,
            marker: header.marker,
            reader: BufReader::new(blocks),
            limits,
            records_take_no_bytes: header.schema.record_len(&[], &limits).is_some(),
            schema: Arc::new(header.schema),
            block: Vec::new(),
            used: 0,
            left: 0,
        })
    }

    /// Goes on to a block that has a record left. Returns false at the file's end.
    pub fn advance(&mut self) -> io::Result<bool> {
        while self.left == 0 {
            if self.reader.fill_buf()?.is_empty() {
                return Ok(false);
            }
            self.read_block()?;
        }
        if self.is_used_up() {
            return Err(io::Error::other("a block holds fewer records than it says"));
        }
        Ok(true)
    }

    fn is_used_up(&self) -> bool {
        self.used == self.block.len() && !self.records_take_no_bytes
    }

    /// The next record of the current block.
    pub fn next_record(&mut self) -> Option<&[u8]> {
        if self.left == 0 || self.is_used_up() {
            return None;
        }
        self.left -= 1;
        let rest = &self.block[self.used..];
        if self.left > 0
            && let Some(len) = self.schema.record_len(rest, &self.limits)
        {
            self.used += len;
            return Some(&rest[..len]);
        }
        // After a record that cannot be read, the next cannot be found.
        self.left = 0;
        Some(rest)
    }

    fn read_block(&mut self) -> io::Result<()> {
        let limit = self.limits.message_bytes;
        let count = self.read_length()?;
        let len = self.read_length()?;
        // Records that take no bytes count as one each, or a few bytes could stand for any number of them.
        if len > limit || self.records_take_no_bytes && count > limit {
            return Err(too_long());
        }
        let bytes = up_to(&mut self.reader, len + MARKER_BYTES)?;
        let packed = bytes
            .strip_suffix(&self.marker)
            .filter(|packed| packed.len() == len)
            .ok_or_else(damaged)?;
        self.block = self.codec.unpack(packed, limit)?;
        if count == 0 && !self.block.is_empty() {
            return Err(io::Error::other(
                "a block says that it holds no records, but is not empty",
            ));
        }
        self.used = 0;
        self.left = count;
        Ok(())
    }

    fn read_length(&mut self) -> io::Result<usize> {
        let mut bytes = Vec::new();
        while bytes.last().is_none_or(|&byte| byte >= 0x80) && bytes.len() < LONG_BYTES_MAX {
            let next = (&mut self.reader).bytes().next();
            bytes.push(next.ok_or_else(damaged)??);
        }
        Bytes(&bytes)
            .long()
            .and_then(|len| len.try_into().ok())
            .ok_or_else(|| io::Error::other("a block has a false length"))
    }
}

impl Codec {
    fn named(name: &str) -> io::Result<Self> {
        match name {
            "null" => Ok(Self::Null),
            "deflate" => Ok(Self::Deflate),
            "snappy" => Ok(Self::Snappy),
            "zstandard" => Ok(Self::Zstandard),
            _ => Err(io::Error::other(
                "its codec is not null, deflate, snappy or zstandard",
            )),
        }
    }

    fn unpack(self, packed: &[u8], limit: usize) -> io::Result<Vec<u8>> {
        let block = match self {
            // A writer need not start its codec for an empty block.
            _ if packed.is_empty() => Vec::new(),
            Self::Null => packed.to_vec(),
            Self::Deflate => up_to(flate2::read::DeflateDecoder::new(packed), limit + 1)?,
            Self::Zstandard => up_to(zstd::Decoder::with_buffer(packed)?, limit + 1)?,
            Self::Snappy => unpack_snappy(packed, limit)?,
        };
        if block.len() > limit {
            return Err(too_long());
        }
        Ok(block)
    }
}

fn unpack_snappy(bytes: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    let (packed, checksum) = bytes.split_last_chunk().ok_or_else(damaged)?;
    if snap::raw::decompress_len(packed)? > limit {
        return Err(too_long());
    }
    let block = snap::raw::Decoder::new().decompress_vec(packed)?;
    let mut crc = flate2::Crc::new();
    crc.update(&block);
    if crc.sum() != u32::from_be_bytes(*checksum) {
        return Err(damaged());
    }
    Ok(block)
}
