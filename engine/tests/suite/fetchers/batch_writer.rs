//! Writes record batches, including those that no producer would.

use std::io::Write;

use bytes::BufMut;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Codec {
    None,
    Gzip,
    Snappy,
    XerialSnappy,
    Lz4,
    Zstd,
}

pub const CODECS: [Codec; 6] = [
    Codec::None,
    Codec::Gzip,
    Codec::Snappy,
    Codec::XerialSnappy,
    Codec::Lz4,
    Codec::Zstd,
];

pub const LOG_APPEND_TIME: u16 = 1 << 3;
pub const TRANSACTIONAL: u16 = 1 << 4;
pub const CONTROL: u16 = 1 << 5;
pub const BASE_TIMESTAMP: i64 = 1_700_000_000_000;
pub const MAX_TIMESTAMP: i64 = 1_800_000_000_000;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message {
    pub offset: i64,
    pub timestamp: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

pub struct Batch {
    pub offsets: std::ops::Range<i64>,
    pub codec: Codec,
    pub flags: u16,
    pub producer_id: i64,
    pub messages: Vec<Message>,
}

impl Batch {
    pub fn bytes(&self) -> Vec<u8> {
        self.with_payload(self.messages.len(), &self.codec.compress(&self.records()))
    }

    pub fn records(&self) -> Vec<u8> {
        let mut records = Vec::new();
        for message in &self.messages {
            let mut body = vec![0];
            put_varint(&mut body, message.timestamp - BASE_TIMESTAMP);
            put_varint(&mut body, message.offset - self.offsets.start);
            put_bytes(&mut body, message.key.as_deref());
            put_bytes(&mut body, message.value.as_deref());
            put_varint(&mut body, message.headers.len() as i64);
            for (name, value) in &message.headers {
                put_bytes(&mut body, Some(name));
                put_bytes(&mut body, value.as_deref());
            }
            put_bytes(&mut records, Some(&body));
        }
        records
    }

    /// A batch with a right checksum, whatever it holds.
    pub fn with_payload(&self, count: usize, payload: &[u8]) -> Vec<u8> {
        let mut checked = Vec::new();
        checked.put_u16(self.flags | self.codec.number());
        checked.put_i32((self.offsets.end - 1 - self.offsets.start) as i32);
        checked.put_i64(BASE_TIMESTAMP);
        checked.put_i64(MAX_TIMESTAMP);
        checked.put_i64(self.producer_id);
        // The producer's epoch and sequence.
        checked.put_bytes(0, 6);
        checked.put_i32(count as i32);
        checked.put_slice(payload);

        let mut batch = Vec::new();
        batch.put_i64(self.offsets.start);
        batch.put_i32(checked.len() as i32 + 9);
        // The leader's epoch, and the format.
        batch.put_i32(7);
        batch.put_u8(2);
        batch.put_u32(crc_fast::crc32_iscsi(&checked));
        batch.put_slice(&checked);
        batch
    }
}

impl Codec {
    fn number(self) -> u16 {
        match self {
            Self::None => 0,
            Self::Gzip => 1,
            Self::Snappy | Self::XerialSnappy => 2,
            Self::Lz4 => 3,
            Self::Zstd => 4,
        }
    }

    pub fn compress(self, bytes: &[u8]) -> Vec<u8> {
        let snappy = |bytes| snap::raw::Encoder::new().compress_vec(bytes).unwrap();
        match self {
            Self::None => bytes.to_vec(),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                encoder.write_all(bytes).unwrap();
                encoder.finish().unwrap()
            }
            Self::Snappy => snappy(bytes),
            Self::XerialSnappy => {
                let mut framed = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".to_vec();
                for block in bytes.chunks(32 << 10).map(snappy) {
                    framed.put_u32(block.len() as u32);
                    framed.put_slice(&block);
                }
                framed
            }
            Self::Lz4 => {
                let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
                encoder.write_all(bytes).unwrap();
                encoder.finish().unwrap()
            }
            Self::Zstd => zstd::encode_all(bytes, 1).unwrap(),
        }
    }
}

pub fn put_varint(out: &mut Vec<u8>, number: i64) {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

fn put_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_varint(out, bytes.map_or(-1, |bytes| bytes.len() as i64));
    out.put_slice(bytes.unwrap_or_default());
}
