//! Reads the primitives of Avro's binary encoding, and skips whole values.
//!
//! The input is not trusted. Nothing is allocated for a length before its bytes have been seen, and
//! an [`Input`] has a budget that stops a few bytes from expanding into a huge record.

use super::{Node, Schema};
use crate::settings::Limits;

/// A record's budget is this much, plus `BUDGET_PER_BYTE` for each of its bytes, up to
/// `limits.record_bytes`.
const BUDGET_BYTES_MIN: usize = 1 << 20;
const BUDGET_PER_BYTE: usize = 1024;

/// In a varint, a byte's top bit says that another byte follows.
const TOP_BITS: u64 = 0x8080_8080_8080_8080;

/// The value and length of a varint that ends within these bytes, with no branch on its length.
#[inline(always)]
fn varint_in_word(bytes: [u8; 8]) -> (u64, usize) {
    let word = u64::from_le_bytes(bytes);
    let ends = !word & TOP_BITS;
    let sevens = word & (ends ^ (ends - 1)) & !TOP_BITS;
    // The gaps between the groups of seven bits are closed pair by pair.
    let fourteens = (sevens & 0x007F_007F_007F_007F) | (sevens & 0x7F00_7F00_7F00_7F00) >> 1;
    let halves = (fourteens & 0x0000_3FFF_0000_3FFF) | (fourteens & 0x3FFF_0000_3FFF_0000) >> 2;
    let value = (halves & 0x0FFF_FFFF) | (halves >> 32) << 28;
    (value, ends.trailing_zeros() as usize / 8 + 1)
}

/// The value and length of any varint. Returns `None` if it is cut short or has over 64 bits.
fn varint_by_bytes(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7F) << (7 * index);
        if byte < 0x80 {
            // The tenth byte has room for one bit.
            if index == 9 && byte > 1 {
                return None;
            }
            return Some((value, index + 1));
        }
    }
    None
}

#[inline(always)]
pub(crate) fn is_utf8(bytes: &[u8]) -> bool {
    is_ascii(bytes) || simdutf8::basic::from_utf8(bytes).is_ok()
}

/// A faster `is_ascii` for short strings. Two overlapping loads cover any length from 4 to 16
/// bytes, where the standard library would branch on each byte.
#[inline(always)]
fn is_ascii(bytes: &[u8]) -> bool {
    if bytes.len() > 16 {
        return bytes.is_ascii();
    }
    if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        return (u64::from_le_bytes(first) | u64::from_le_bytes(last)) & TOP_BITS == 0;
    }
    if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        return u64::from(u32::from_le_bytes(first) | u32::from_le_bytes(last)) & TOP_BITS == 0;
    }
    bytes.is_ascii()
}

/// The bytes that are still to be read. Each method returns `None` if they are cut short or
/// malformed.
pub struct ByteReader<'a>(pub &'a [u8]);

impl<'a> ByteReader<'a> {
    #[inline(always)]
    pub(crate) fn varint(&mut self) -> Option<u64> {
        if let [first @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Some((*first).into());
        }
        let (value, len) = match self.0.first_chunk() {
            Some(&word) if u64::from_le_bytes(word) & TOP_BITS != TOP_BITS => varint_in_word(word),
            _ => varint_by_bytes(self.0)?,
        };
        self.0 = &self.0[len..];
        Some(value)
    }

    /// Reads an int or a long, which is a zigzag varint.
    #[inline(always)]
    pub fn long(&mut self) -> Option<i64> {
        let zigzag = self.varint()?;
        Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// Reads bytes or a string, which have their length before them.
    #[inline(always)]
    pub fn sized(&mut self) -> Option<&'a [u8]> {
        let len = usize::try_from(self.long()?).ok()?;
        self.0.split_off(..len)
    }

    #[inline(always)]
    pub(crate) fn array<const LEN: usize>(&mut self) -> Option<[u8; LEN]> {
        let (array, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*array)
    }

    /// How many items the next block of an array or a map holds.
    pub(super) fn block_count(&mut self) -> Option<u64> {
        let count = self.long()?;
        // A negative count means that the block's size in bytes follows.
        if count < 0 {
            let _byte_count = self.long()?;
        }
        Some(count.unsigned_abs())
    }
}

/// Why a record could not be read to its end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum DecodeError {
    Malformed,
    NotUtf8,
    TooDeep,
    /// The budget of the [`Input`] is used up.
    TooLarge,
    TooManyValues,
}

/// The rest of one record.
pub(crate) struct Input<'a> {
    pub bytes: ByteReader<'a>,
    /// How many more bytes the record may grow by as it is decoded. Its length is no bound, since a
    /// null or an empty record takes no bytes in a message, and a long symbol of an enum only one.
    pub budget: usize,
}

impl<'a> Input<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], limits: &Limits) -> Self {
        Self {
            bytes: ByteReader(bytes),
            budget: limits
                .record_bytes
                .min(BUDGET_BYTES_MIN + BUDGET_PER_BYTE * bytes.len()),
        }
    }

    #[inline]
    pub fn spend(&mut self, cost: usize) -> Result<(), DecodeError> {
        self.budget = self.budget.checked_sub(cost).ok_or(DecodeError::TooLarge)?;
        Ok(())
    }

    #[inline(always)]
    pub fn long(&mut self) -> Result<i64, DecodeError> {
        self.bytes.long().ok_or(DecodeError::Malformed)
    }

    #[inline(always)]
    pub fn int(&mut self) -> Result<i32, DecodeError> {
        i32::try_from(self.long()?).map_err(|_| DecodeError::Malformed)
    }

    #[inline(always)]
    pub fn array<const LEN: usize>(&mut self) -> Result<[u8; LEN], DecodeError> {
        self.bytes.array().ok_or(DecodeError::Malformed)
    }

    /// A flag that is neither 0 nor 1 shows that the schema is the wrong one.
    #[inline(always)]
    pub fn boolean(&mut self) -> Result<bool, DecodeError> {
        match self.array()? {
            [flag @ (0 | 1)] => Ok(flag == 1),
            _ => Err(DecodeError::Malformed),
        }
    }

    /// Reads the index of a union's branch or an enum's symbol, and returns that entry of `among`.
    #[inline(always)]
    pub fn choice<'s, T>(&mut self, among: &'s [T]) -> Result<&'s T, DecodeError> {
        let index = self.long()?;
        among.get(index as usize).ok_or(DecodeError::Malformed)
    }

    /// How many items the next block of an array or a map holds. The last has none.
    pub fn block_count(&mut self) -> Result<usize, DecodeError> {
        let count = self.bytes.block_count().ok_or(DecodeError::Malformed)?;
        let count = usize::try_from(count).unwrap_or(usize::MAX);
        self.spend(count.saturating_mul(2))?;
        Ok(count)
    }

    /// Reads a `fixed` of this size, or with no size, bytes that have their length before them.
    #[inline(always)]
    pub fn bytes(&mut self, size: Option<usize>) -> Result<&'a [u8], DecodeError> {
        let bytes = match size {
            Some(size) => self.bytes.0.split_off(..size),
            None => self.bytes.sized(),
        };
        bytes.ok_or(DecodeError::Malformed)
    }

    /// Reads a string, and checks that it is UTF-8.
    #[inline(always)]
    pub fn string(&mut self) -> Result<&'a [u8], DecodeError> {
        let bytes = self.bytes(None)?;
        if !is_utf8(bytes) {
            return Err(DecodeError::NotUtf8);
        }
        Ok(bytes)
    }

    /// Skips a value of the type `node`, and returns whether it was anything but null.
    pub fn skip(
        &mut self,
        schema: &Schema,
        node: usize,
        depth_left: usize,
    ) -> Result<bool, DecodeError> {
        let inner_depth = || depth_left.checked_sub(1).ok_or(DecodeError::TooDeep);
        match &schema.nodes[node] {
            Node::Null => return Ok(false),
            Node::Union(branches) => {
                let branch = *self.choice(branches)?;
                return self.skip(schema, branch, depth_left);
            }
            Node::Boolean => {
                self.boolean()?;
            }
            Node::Int(_) | Node::Long(_) => {
                self.long()?;
            }
            Node::Float => {
                self.bytes(Some(4))?;
            }
            Node::Double => {
                self.bytes(Some(8))?;
            }
            Node::Bytes(_) | Node::String => {
                self.bytes(None)?;
            }
            Node::Fixed(size, _) => {
                self.bytes(Some(*size))?;
            }
            Node::Enum(symbols) => {
                self.choice(symbols)?;
            }
            Node::Array(item) => self.skip_blocks(schema, *item, false, inner_depth()?)?,
            Node::Map(value) => self.skip_blocks(schema, *value, true, inner_depth()?)?,
            Node::Record(members) => {
                self.spend(members.len())?;
                for member in members {
                    self.skip(schema, member.node, inner_depth()?)?;
                }
            }
        }
        Ok(true)
    }

    fn skip_blocks(
        &mut self,
        schema: &Schema,
        item: usize,
        has_keys: bool,
        depth_left: usize,
    ) -> Result<(), DecodeError> {
        while let count @ 1.. = self.block_count()? {
            for _ in 0..count {
                if has_keys {
                    self.bytes(None)?;
                }
                self.skip(schema, item, depth_left)?;
            }
        }
        Ok(())
    }
}

impl Schema {
    /// The length of the record that `bytes` start with.
    pub fn record_len(&self, bytes: &[u8], limits: &Limits) -> Option<usize> {
        let mut input = Input::new(bytes, limits);
        input.skip(self, self.root, limits.nesting).ok()?;
        Some(bytes.len() - input.bytes.0.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::avro::write_long;

    #[test]
    fn both_ways_to_read_a_varint_agree_at_every_length() {
        for shift in 0..64 {
            for value in [i64::MAX >> shift, i64::MIN >> shift] {
                let mut encoded = Vec::new();
                write_long(value, &mut encoded);
                assert_eq!(ByteReader(&encoded).long(), Some(value));

                // With eight bytes to look at, a short varint is read as one word.
                encoded.extend([0xFF; 8]);
                let mut bytes = ByteReader(&encoded);
                assert_eq!(bytes.long(), Some(value));
                assert_eq!(bytes.0, [0xFF; 8]);
            }
        }
    }

    #[test]
    fn a_varint_of_over_64_bits_is_malformed() {
        let mut encoded = [0xFF; 10];
        encoded[9] = 1;
        assert_eq!(ByteReader(&encoded).varint(), Some(u64::MAX));
        encoded[9] = 2;
        assert_eq!(ByteReader(&encoded).varint(), None);
    }
}
