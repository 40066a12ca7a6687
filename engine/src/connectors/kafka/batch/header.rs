//! The fixed fields that start a record batch.
//!
//! ```text
//! 0            8       12            16      17   21          23                 27      35      43        57     61
//! base offset  length  leader epoch  format  CRC  attributes  last offset delta  base    latest  producer  count  records
//!                                                 └─ the checksum covers the rest  time    time
//! ```

use bytes::Buf;

use super::damage::Damage;

pub const HEADER_BYTES: usize = 61;
/// The length counts the bytes after its own field.
const LENGTH_END: usize = 12;
const FORMAT_AT: usize = 16;
const CHECKED_FROM: usize = 21;

const CODEC_MASK: u16 = 0b111;
const LOG_APPEND_TIME: u16 = 1 << 3;
const TRANSACTIONAL: u16 = 1 << 4;
const CONTROL: u16 = 1 << 5;

#[derive(Debug, Clone, Copy)]
pub struct Header {
    /// The bytes of the whole batch.
    pub len: usize,
    pub base_offset: i64,
    /// The offset after the batch. Compaction keeps it, even if it removes the last records.
    pub next_offset: i64,
    /// The epoch of the leader that wrote the batch.
    pub writer_epoch: Option<i32>,
    pub producer_id: i64,
    pub record_count: i32,
    checksum: u32,
    attributes: u16,
    base_timestamp: i64,
    max_timestamp: i64,
}

impl Header {
    /// Reads the header of the batch that `bytes` start with. `None` if they do not hold all of that batch.
    pub fn read(bytes: &[u8]) -> Result<Option<Self>, Damage> {
        match bytes.get(FORMAT_AT) {
            None | Some(2) => {}
            Some(&old @ (0 | 1)) => return Err(Damage::OldFormat(old)),
            Some(&unknown) => return Err(Damage::UnknownFormat(unknown)),
        }
        let Some(mut fields) = bytes.get(..HEADER_BYTES) else {
            return Ok(None);
        };
        let base_offset = fields.get_i64();
        let length = fields.get_i32();
        let leader_epoch = fields.get_i32();
        let _format = fields.get_u8();
        let checksum = fields.get_u32();
        let attributes = fields.get_u16();
        let last_offset_delta = fields.get_i32();
        let base_timestamp = fields.get_i64();
        let max_timestamp = fields.get_i64();
        let producer_id = fields.get_i64();
        let _producer_epoch = fields.get_i16();
        let _base_sequence = fields.get_i32();
        let record_count = fields.get_i32();

        let len = LENGTH_END + usize::try_from(length).map_err(|_| Damage::Length)?;
        if len < HEADER_BYTES {
            return Err(Damage::Length);
        }
        if len > bytes.len() {
            return Ok(None);
        }
        if base_offset < 0 || last_offset_delta < 0 {
            return Err(Damage::Offsets);
        }
        let next_offset = base_offset
            .checked_add(i64::from(last_offset_delta) + 1)
            .ok_or(Damage::Offsets)?;
        Ok(Some(Self {
            len,
            base_offset,
            next_offset,
            writer_epoch: Some(leader_epoch).filter(|&epoch| epoch >= 0),
            producer_id,
            record_count,
            checksum,
            attributes,
            base_timestamp,
            max_timestamp,
        }))
    }

    /// `batch` is the whole batch that this header starts.
    pub fn verify(&self, batch: &[u8]) -> Result<(), Damage> {
        if crc_fast::crc32_iscsi(&batch[CHECKED_FROM..]) != self.checksum {
            return Err(Damage::Checksum);
        }
        Ok(())
    }

    pub fn codec(&self) -> u16 {
        self.attributes & CODEC_MASK
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes & TRANSACTIONAL != 0
    }

    /// Whether it holds a transaction's marker, and no messages.
    pub fn is_control(&self) -> bool {
        self.attributes & CONTROL != 0
    }

    /// The time of one of its records. A broker that sets the time writes it only into the header.
    #[inline]
    pub fn timestamp(&self, delta: i64) -> i64 {
        if self.attributes & LOG_APPEND_TIME != 0 {
            return self.max_timestamp;
        }
        self.base_timestamp.wrapping_add(delta)
    }
}
