//! Takes off what a producer has put around a message: a prefix of a fixed length, and compression.

use std::io::{self, Read};
use std::path::Path;

use crate::reject::{Cause, Fault};
use crate::settings::{Compression, Settings};

impl Compression {
    /// The most bytes that `of_bytes` looks at.
    pub(crate) const MAGIC_BYTES_MAX: usize = 4;

    /// The compression whose magic number the bytes start with.
    #[inline]
    pub fn of_bytes(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1F, 0x8B, ..] => Some(Self::Gzip),
            [0x28, 0xB5, 0x2F, 0xFD, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// The compression that a file's extension stands for.
    pub fn of_path(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_string_lossy().to_ascii_lowercase() {
            "gz" => Some(Self::Gzip),
            "zst" => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
        }
    }

    /// Reads all members or frames that follow each other in `compressed`.
    pub fn reader<'a>(self, compressed: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(compressed)),
            Self::Zstd => Box::new(zstd::Decoder::new(compressed)?),
        })
    }

    /// Appends at most `len_max` decompressed bytes to `out`. Those before an error stay there.
    pub(crate) fn decompress(
        self,
        compressed: &[u8],
        len_max: usize,
        out: &mut Vec<u8>,
    ) -> Result<usize, Fault> {
        self.reader(compressed)
            .and_then(|reader| reader.take(len_max as u64).read_to_end(out))
            .map_err(|error| self.damaged(&error))
    }

    pub fn damaged(self, error: &io::Error) -> Fault {
        let reason = format!("the {} data is truncated or corrupt: {error}", self.name());
        Fault::new(Cause::Framing, reason)
    }

    /// The fault of compressed bytes where the feed expects text.
    pub(crate) fn unexpected(self) -> Fault {
        let name = self.name();
        let reason = format!("the message is compressed; set format.compression = \"{name}\"");
        Fault::new(Cause::Framing, reason)
    }
}

/// What is around each of a feed's messages.
#[derive(Debug, Clone, Copy)]
pub struct Wrapping {
    prefix_len: usize,
    compression: Option<Compression>,
    message_bytes_max: usize,
}

impl Wrapping {
    pub fn new(settings: &Settings) -> Self {
        Self {
            prefix_len: settings.format.strip_bytes.unwrap_or(0),
            compression: settings.format.compression,
            message_bytes_max: settings.limits.message_bytes,
        }
    }

    /// Whether every message is its own content.
    pub fn is_none(&self) -> bool {
        self.prefix_len == 0 && self.compression.is_none()
    }

    /// Appends the message's content to `out`. After a fault, `out` is as it was.
    pub(crate) fn unwrap(&self, message: &[u8], out: &mut Vec<u8>) -> Result<(), Fault> {
        let start = out.len();
        let limit = self.message_bytes_max;
        let fault = match self.append_start(message, limit + 1, out) {
            Ok(len) if len <= limit => return Ok(()),
            Ok(_) => Fault::past_limit("the decompressed length", "message_bytes", limit),
            Err(fault) => fault,
        };
        out.truncate(start);
        Err(fault)
    }

    /// Up to `len_max` bytes of the content, as far as it can be read.
    pub fn start_of(&self, message: &[u8], len_max: usize) -> Vec<u8> {
        let mut start = Vec::new();
        // A sample may end anywhere, and the decoder will report real damage.
        let _ = self.append_start(message, len_max, &mut start);
        start
    }

    /// Many producers compress only long messages, so one without the magic number is taken as it is.
    fn append_start(
        &self,
        message: &[u8],
        len_max: usize,
        out: &mut Vec<u8>,
    ) -> Result<usize, Fault> {
        if message.is_empty() {
            return Ok(0);
        }
        let Some(content) = message.get(self.prefix_len..) else {
            let reason = "the message is shorter than format.strip_bytes";
            return Err(Fault::new(Cause::Framing, reason));
        };
        if let Some(compression) = self.compression
            && Compression::of_bytes(content) == self.compression
        {
            return compression.decompress(content, len_max, out);
        }
        let len = content.len().min(len_max);
        out.extend_from_slice(&content[..len]);
        Ok(len)
    }
}
