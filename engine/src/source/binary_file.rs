//! A file of Avro or Kura. An Avro container gives a message for each record, and any other file is one message.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::Arc;

use geosluice_parse::avro::{Bytes, CONTAINER_MAGIC, Header, Schema};
use geosluice_parse::{FormatType, Limits};

use super::Parcel;
use crate::config::Feed;
use crate::error::{Doing, Error, Result};

struct Container {
    schema: Arc<Schema>,
    codec: String,
    marker: [u8; 16],
}

pub struct BinaryFile {
    name: Arc<str>,
    reader: BufReader<Box<dyn Read>>,
    limits: Limits,
    container: Option<Container>,
    /// What is being split into messages, how far it is used, and how many it has left.
    block: Vec<u8>,
    used: usize,
    left: u64,
}

fn up_to(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader
        .take(limit as u64)
        .read_to_end(&mut bytes)
        .map(|_| bytes)
}

impl BinaryFile {
    pub fn open(mut reader: Box<dyn Read>, name: String, feed: &Feed) -> Result<Self> {
        const HEADER_BYTES_MAX: usize = 4 << 20;
        let limits = feed.limits;
        let doing = format!("cannot read {name}");
        let mut block = up_to(&mut reader, HEADER_BYTES_MAX).or_fail(&doing)?;
        let mut container = None;
        if feed.format.kind() == FormatType::Avro && block.starts_with(CONTAINER_MAGIC) {
            let Header {
                schema,
                codec,
                marker,
                len,
            } = Header::read(&block).or_fail(&doing)?;
            container = Some(Container {
                schema: Arc::new(schema),
                codec,
                marker,
            });
            reader = Box::new(Cursor::new(block.split_off(len)).chain(reader));
        } else {
            block.extend(
                up_to(
                    &mut reader,
                    (limits.message_bytes + 1).saturating_sub(block.len()),
                )
                .or_fail(&doing)?,
            );
        }
        Ok(Self {
            name: name.into(),
            reader: BufReader::new(reader),
            limits,
            left: container.is_none().into(),
            container,
            block,
            used: 0,
        })
    }

    pub fn schema(&self) -> Option<&Arc<Schema>> {
        self.container.as_ref().map(|container| &container.schema)
    }

    /// Replaces the parcel's messages with up to `most` more. Returns false at the file's end.
    pub fn fill(&mut self, parcel: &mut Parcel, most: u64) -> Result<bool> {
        parcel.clear();
        parcel.envelopes.set_topic(&self.name);

        while !parcel.is_full() && (parcel.values.len() as u64) < most {
            if self.left == 0
                && (!parcel.values.is_empty()
                    || !self
                        .next_block()
                        .or_fail(format_args!("cannot read {}", self.name))?)
            {
                break;
            }
            let rest = &self.block[self.used..];

            // After a record that cannot be read, the next cannot be found. The rest of the block is then one reject.
            let len = self
                .schema()
                .filter(|_| self.left > 1)
                .and_then(|schema| schema.record_len(rest, &self.limits));
            if rest.is_empty() && self.container.is_some() {
                return Err(Error::Failed(format!(
                    "cannot read {}: a block holds fewer records than it says",
                    self.name
                )));
            }
            self.left = if len.is_some_and(|len| len > 0) {
                self.left - 1
            } else {
                0
            };
            parcel.values.push(&rest[..len.unwrap_or(rest.len())]);
            parcel.envelopes.push(-1, -1, -1, None);
            self.used += len.unwrap_or(0);
        }
        Ok(!parcel.values.is_empty())
    }

    fn length(&mut self) -> io::Result<usize> {
        let mut bytes = Vec::new();
        while bytes.last().is_none_or(|&byte| byte >= 0x80) && bytes.len() < 10 {
            bytes.push(
                (&mut self.reader)
                    .bytes()
                    .next()
                    .unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))?,
            );
        }
        Bytes(&bytes)
            .long()
            .and_then(|len| len.try_into().ok())
            .ok_or_else(|| io::Error::other("a block has a false length"))
    }

    fn next_block(&mut self) -> io::Result<bool> {
        let limit = self.limits.message_bytes;
        let too_long = || io::Error::other("a block is past limits.message_bytes");
        if self.container.is_none() || self.reader.fill_buf()?.is_empty() {
            return Ok(false);
        }
        let count = self.length()?;
        let len = Some(self.length()?)
            .filter(|&len| len <= limit)
            .ok_or_else(too_long)?;
        let (bytes, Some(Container { codec, marker, .. })) =
            (up_to(&mut self.reader, len + 16)?, &self.container)
        else {
            return Ok(false);
        };
        let packed = bytes
            .strip_suffix(marker)
            .filter(|packed| packed.len() == len)
            .ok_or_else(|| io::Error::other("a block is cut short or damaged"))?;
        self.block = match (&**codec, packed.split_last_chunk()) {
            ("null", _) => packed.to_vec(),
            ("deflate", _) => up_to(flate2::read::DeflateDecoder::new(packed), limit + 1)?,
            ("zstandard", _) => up_to(zstd::Decoder::with_buffer(packed)?, limit + 1)?,
            ("snappy", Some((packed, _))) if snap::raw::decompress_len(packed)? > limit => {
                return Err(too_long());
            }
            ("snappy", Some((packed, checksum))) => {
                let block = snap::raw::Decoder::new().decompress_vec(packed)?;
                let mut crc = flate2::Crc::new();
                crc.update(&block);
                (crc.sum() == u32::from_be_bytes(*checksum))
                    .then_some(block)
                    .ok_or_else(|| io::Error::other("a block is damaged"))?
            }
            _ => {
                return Err(io::Error::other(
                    "its codec is not null, deflate, snappy or zstandard",
                ));
            }
        };
        (self.used, self.left) = (0, count as u64);
        if self.block.len() > limit {
            Err(too_long())
        } else {
            Ok(true)
        }
    }
}
