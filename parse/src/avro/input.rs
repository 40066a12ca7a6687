//! Steps through the bytes of a record. No length in it is believed before its bytes are seen.

use super::{Node, Schema};
use crate::settings::Limits;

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

fn varint_by_bytes(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7F) << (7 * index);
        if byte < 0x80 {
            // The tenth byte has room for one bit.
            return Some((value, index + 1)).filter(|_| index < 9 || byte < 2);
        }
    }
    None
}

/// Most strings are short. Two loads that overlap cover one of 4 to 16 bytes, where `std` branches on each byte.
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

/// What is left of a message.
pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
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

    #[inline(always)]
    pub fn long(&mut self) -> Option<i64> {
        let zigzag = self.varint()?;
        Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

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
    pub(super) fn block(&mut self) -> Option<u64> {
        let count = self.long()?;
        if count < 0 {
            let _byte_count = self.long()?;
        }
        Some(count.unsigned_abs())
    }
}

/// Why a record could not be read to its end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Halt {
    Malformed,
    NotUtf8,
    TooDeep,
    TooLarge,
    TooManyValues,
}

/// The rest of a record, and how much more it may grow to.
pub(crate) struct Input<'a> {
    pub bytes: Bytes<'a>,
    /// In bytes. Nulls and empty records take none in a message, and an enum's symbol only one.
    pub budget: usize,
}

impl<'a> Input<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], limits: &Limits) -> Self {
        Self {
            bytes: Bytes(bytes),
            budget: limits.record_bytes.min((1 << 20) + 1024 * bytes.len()),
        }
    }

    #[inline]
    pub fn spend(&mut self, cost: usize) -> Result<(), Halt> {
        self.budget = self.budget.checked_sub(cost).ok_or(Halt::TooLarge)?;
        Ok(())
    }

    #[inline(always)]
    pub fn long(&mut self) -> Result<i64, Halt> {
        self.bytes.long().ok_or(Halt::Malformed)
    }

    #[inline(always)]
    pub fn int(&mut self) -> Result<i32, Halt> {
        i32::try_from(self.long()?).map_err(|_| Halt::Malformed)
    }

    #[inline(always)]
    pub fn array<const LEN: usize>(&mut self) -> Result<[u8; LEN], Halt> {
        self.bytes.array().ok_or(Halt::Malformed)
    }

    /// A flag that is neither 0 nor 1 shows that the schema is the wrong one.
    #[inline(always)]
    pub fn boolean(&mut self) -> Result<bool, Halt> {
        match self.array()? {
            [flag @ (0 | 1)] => Ok(flag == 1),
            _ => Err(Halt::Malformed),
        }
    }

    /// The branch of a union, or the symbol of an enum.
    #[inline(always)]
    pub fn choice<'s, T>(&mut self, among: &'s [T]) -> Result<&'s T, Halt> {
        let index = self.long()?;
        among.get(index as usize).ok_or(Halt::Malformed)
    }

    /// How many items the next block of an array or a map holds. The last has none.
    pub fn block(&mut self) -> Result<usize, Halt> {
        let count = self.bytes.block().ok_or(Halt::Malformed)?;
        let count = usize::try_from(count).unwrap_or(usize::MAX);
        self.spend(count.saturating_mul(2))?;
        Ok(count)
    }

    /// Bytes of a fixed size, or else with their length before them.
    #[inline(always)]
    pub fn bytes(&mut self, size: Option<usize>) -> Result<&'a [u8], Halt> {
        let bytes = match size {
            Some(size) => self.bytes.0.split_off(..size),
            None => self.bytes.sized(),
        };
        bytes.ok_or(Halt::Malformed)
    }

    /// Returns valid UTF-8.
    #[inline(always)]
    pub fn string(&mut self) -> Result<&'a [u8], Halt> {
        let bytes = self.bytes(None)?;
        if !is_ascii(bytes) && simdutf8::basic::from_utf8(bytes).is_err() {
            return Err(Halt::NotUtf8);
        }
        Ok(bytes)
    }

    /// Passes over a value, and says whether it was anything but null. `depth` more levels may open.
    pub fn skip(&mut self, schema: &Schema, node: usize, depth: usize) -> Result<bool, Halt> {
        let inner_depth = || depth.checked_sub(1).ok_or(Halt::TooDeep);
        match &schema.nodes[node] {
            Node::Null => return Ok(false),
            Node::Union(branches) => {
                let branch = *self.choice(branches)?;
                return self.skip(schema, branch, depth);
            }
            Node::Boolean => _ = self.boolean()?,
            Node::Int(_) | Node::Long(_) => _ = self.long()?,
            Node::Float => _ = self.bytes(Some(4))?,
            Node::Double => _ = self.bytes(Some(8))?,
            Node::Bytes(_) | Node::String => _ = self.bytes(None)?,
            Node::Fixed(size, _) => _ = self.bytes(Some(*size))?,
            Node::Enum(symbols) => _ = self.choice(symbols)?,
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
        depth: usize,
    ) -> Result<(), Halt> {
        while let count @ 1.. = self.block()? {
            for _ in 0..count {
                if has_keys {
                    self.bytes(None)?;
                }
                self.skip(schema, item, depth)?;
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
