//! Splits an Avro object container file, after its header, into records.
//!
//! The file is a series of blocks, each of which is a count of records, a length, the compressed
//! records, and the file's sync marker.
//!
//! No byte is dropped silently: each ends up in a record or fails the file. Whatever follows a
//! block's last record, or a record that cannot be read, stays with that record, and the decoder
//! rejects them together.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use geosluice_parse::Limits;
use geosluice_parse::avro::{ByteReader, ContainerHeader, Schema};

const SYNC_MARKER_BYTES: usize = 16;
/// The longest encoding of an Avro `long`.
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
    marker: [u8; SYNC_MARKER_BYTES],
    reader: BufReader<Box<dyn Read>>,
    limits: Limits,
    /// True for a schema such as `null`, or a record with no fields.
    records_take_no_bytes: bool,
    /// The current block, decompressed.
    block: Vec<u8>,
    /// Where the next record starts in `block`.
    block_offset: usize,
    /// How many records of `block` have not been returned yet.
    records_left: usize,
}

/// Reads to the end, but no more than `limit` bytes.
pub(super) fn read_at_most(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn block_too_long() -> io::Error {
    io::Error::other("a block exceeds limits.message_bytes")
}

fn block_damaged() -> io::Error {
    io::Error::other("a block is cut short or corrupt")
}

impl Container {
    /// `blocks` is what follows the header.
    pub fn new(header: ContainerHeader, blocks: Box<dyn Read>, limits: Limits) -> io::Result<Self> {
        Ok(Self {
            codec: Codec::named(&header.codec)?,
            marker: header.marker,
            reader: BufReader::new(blocks),
            limits,
            records_take_no_bytes: header.schema.record_len(&[], &limits).is_some(),
            schema: Arc::new(header.schema),
            block: Vec::new(),
            block_offset: 0,
            records_left: 0,
        })
    }

    /// Goes on to a block that has a record left. Returns false at the file's end.
    pub fn advance(&mut self) -> io::Result<bool> {
        while self.records_left == 0 {
            if self.reader.fill_buf()?.is_empty() {
                return Ok(false);
            }
            self.read_block()?;
        }
        if self.is_out_of_bytes() {
            return Err(io::Error::other(
                "a block holds fewer records than its header states",
            ));
        }
        Ok(true)
    }

    fn is_out_of_bytes(&self) -> bool {
        self.block_offset == self.block.len() && !self.records_take_no_bytes
    }

    /// The next record of the current block.
    pub fn next_record(&mut self) -> Option<&[u8]> {
        if self.records_left == 0 || self.is_out_of_bytes() {
            return None;
        }
        self.records_left -= 1;
        let rest = &self.block[self.block_offset..];
        if self.records_left > 0
            && let Some(len) = self.schema.record_len(rest, &self.limits)
        {
            self.block_offset += len;
            return Some(&rest[..len]);
        }
        // This is the block's last record, or one that cannot be read and so hides where the next
        // starts. Either way, it takes the rest of the block.
        self.records_left = 0;
        Some(rest)
    }

    fn read_block(&mut self) -> io::Result<()> {
        let limit = self.limits.message_bytes;
        let count = self.read_length()?;
        let len = self.read_length()?;
        // Records that take no bytes count as one each, or a few bytes could stand for any number
        // of them.
        let has_too_many_records = self.records_take_no_bytes && count > limit;
        if len > limit || has_too_many_records {
            return Err(block_too_long());
        }
        let bytes = read_at_most(&mut self.reader, len + SYNC_MARKER_BYTES)?;
        let compressed = bytes
            .strip_suffix(&self.marker)
            .filter(|compressed| compressed.len() == len)
            .ok_or_else(block_damaged)?;
        self.block = self.codec.decompress(compressed, limit)?;
        if count == 0 && !self.block.is_empty() {
            return Err(io::Error::other(
                "a block says that it holds no records, but is not empty",
            ));
        }
        self.block_offset = 0;
        self.records_left = count;
        Ok(())
    }

    /// Reads an Avro `long` that must not be negative.
    fn read_length(&mut self) -> io::Result<usize> {
        let mut bytes = Vec::new();
        while bytes.len() < LONG_BYTES_MAX {
            let Some(read) = (&mut self.reader).bytes().next() else {
                return Err(block_damaged());
            };
            let byte = read?;
            bytes.push(byte);
            let is_last = byte < 0x80;
            if is_last {
                break;
            }
        }
        ByteReader(&bytes)
            .long()
            .and_then(|len| len.try_into().ok())
            .ok_or_else(|| io::Error::other("a block has an invalid length"))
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

    /// Fails if the result is longer than `limit`, and stops decompressing just past that.
    fn decompress(self, compressed: &[u8], limit: usize) -> io::Result<Vec<u8>> {
        let block = match self {
            // A writer need not start its codec for an empty block.
            _ if compressed.is_empty() => Vec::new(),
            Self::Null => compressed.to_vec(),
            Self::Deflate => {
                read_at_most(flate2::read::DeflateDecoder::new(compressed), limit + 1)?
            }
            Self::Zstandard => read_at_most(zstd::Decoder::with_buffer(compressed)?, limit + 1)?,
            Self::Snappy => decompress_snappy(compressed, limit)?,
        };
        if block.len() > limit {
            return Err(block_too_long());
        }
        Ok(block)
    }
}

/// Avro puts the CRC-32 of the uncompressed bytes after a Snappy block.
fn decompress_snappy(bytes: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    let (compressed, checksum) = bytes.split_last_chunk().ok_or_else(block_damaged)?;
    if snap::raw::decompress_len(compressed)? > limit {
        return Err(block_too_long());
    }
    let block = snap::raw::Decoder::new().decompress_vec(compressed)?;
    let mut crc = flate2::Crc::new();
    crc.update(&block);
    if crc.sum() != u32::from_be_bytes(*checksum) {
        return Err(block_damaged());
    }
    Ok(block)
}
