//! Splits a Protobuf message into its fields.

use prost::encoding::encode_varint;

use crate::avro::ByteReader;
use crate::column::row::TooManyValues;
use crate::settings::Limits;

/// Groups are the only nesting that must be followed to skip a field.
const GROUP_DEPTH_MAX: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum WireError {
    Malformed,
    /// The field of this number is not encoded as its type is.
    WrongWireType(u32),
    NotUtf8,
    TooDeep,
    TooLarge,
    /// A quick reading has met fields that `put_in_order` must see to first.
    OutOfOrder,
}

impl From<TooManyValues> for WireError {
    fn from(_: TooManyValues) -> Self {
        Self::TooLarge
    }
}

/// The last three bits of a tag.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum WireType {
    Varint = 0,
    Fixed64 = 1,
    Sized = 2,
    Group = 3,
    Fixed32 = 5,
}

const GROUP_END: u64 = 4;

impl WireType {
    pub fn tag(self, number: u32) -> u64 {
        u64::from(number) << 3 | self as u64
    }
}

#[derive(Clone, Copy)]
pub(crate) struct WireField<'a> {
    pub number: u32,
    pub wire_type: WireType,
    /// The bytes after the tag.
    pub value: &'a [u8],
    /// The bytes within its length, or between the tags of a group. For other types, as `value`.
    pub content: &'a [u8],
    /// All of its bytes.
    pub whole: &'a [u8],
}

/// The bytes of a message that are still to be read.
#[derive(Clone, Copy)]
pub(crate) struct Wire<'a>(pub &'a [u8]);

impl<'a> Wire<'a> {
    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64, WireError> {
        // Protobuf's varints are the same as Avro's.
        let mut bytes = ByteReader(self.0);
        let value = bytes.varint().ok_or(WireError::Malformed)?;
        self.0 = bytes.0;
        Ok(value)
    }

    #[inline(always)]
    pub fn array<const LEN: usize>(&mut self) -> Result<[u8; LEN], WireError> {
        let (array, rest) = self.0.split_first_chunk().ok_or(WireError::Malformed)?;
        self.0 = rest;
        Ok(*array)
    }

    /// Reads bytes that have their length before them.
    #[inline(always)]
    pub fn sized(&mut self) -> Result<&'a [u8], WireError> {
        let len = usize::try_from(self.varint()?).unwrap_or(usize::MAX);
        self.0.split_off(..len).ok_or(WireError::Malformed)
    }

    /// The number of the next field, or `None` at the message's end.
    #[inline]
    pub fn next_number(mut self) -> Result<Option<u64>, WireError> {
        if self.0.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.varint()? >> 3))
    }

    /// Returns `None` at the message's end.
    #[inline]
    pub fn field(&mut self) -> Result<Option<WireField<'a>>, WireError> {
        if self.0.is_empty() {
            return Ok(None);
        }
        self.field_within(GROUP_DEPTH_MAX).map(Some)
    }

    /// Takes the next field if it has this number.
    #[inline]
    pub fn field_numbered(&mut self, number: u32) -> Result<Option<WireField<'a>>, WireError> {
        if self.next_number()? != Some(number.into()) {
            return Ok(None);
        }
        self.field()
    }

    #[inline]
    fn field_within(&mut self, groups_left: usize) -> Result<WireField<'a>, WireError> {
        let start = self.0;
        let tag = self.varint()?;
        let number @ 1.. = u32::try_from(tag).unwrap_or(0) >> 3 else {
            return Err(WireError::Malformed);
        };
        let after_tag = self.0;
        let (wire_type, content) = match tag & 7 {
            0 => self.varint().map(|_| (WireType::Varint, None))?,
            1 => self.array::<8>().map(|_| (WireType::Fixed64, None))?,
            2 => (WireType::Sized, Some(self.sized()?)),
            3 => (WireType::Group, Some(self.group(number, groups_left)?)),
            5 => self.array::<4>().map(|_| (WireType::Fixed32, None))?,
            _ => return Err(WireError::Malformed),
        };
        let value = self.taken_from(after_tag);
        Ok(WireField {
            number,
            wire_type,
            value,
            content: content.unwrap_or(value),
            whole: self.taken_from(start),
        })
    }

    /// Reads the fields of a group and its closing tag, and returns the former.
    #[inline(never)]
    fn group(&mut self, number: u32, groups_left: usize) -> Result<&'a [u8], WireError> {
        let groups_left = groups_left.checked_sub(1).ok_or(WireError::TooDeep)?;
        let start = self.0;
        loop {
            let content = self.taken_from(start);
            let mut ahead = *self;
            if ahead.varint()? == u64::from(number) << 3 | GROUP_END {
                *self = ahead;
                return Ok(content);
            }
            self.field_within(groups_left)?;
        }
    }

    /// What has been read since the rest was `earlier`.
    #[inline]
    pub fn taken_from(self, earlier: &'a [u8]) -> &'a [u8] {
        &earlier[..earlier.len() - self.0.len()]
    }
}

/// Appends a field whose content is a message, with a length or as a group.
pub(crate) fn write_nested(number: u32, wire_type: WireType, content: &[u8], out: &mut Vec<u8>) {
    encode_varint(wire_type.tag(number), out);
    if wire_type == WireType::Group {
        out.extend_from_slice(content);
        encode_varint(u64::from(number) << 3 | GROUP_END, out);
    } else {
        encode_varint(content.len() as u64, out);
        out.extend_from_slice(content);
    }
}

/// How many more bytes one record may take beyond its own, as copies or as text.
pub(crate) struct Budget {
    left: usize,
    total: usize,
}

impl Budget {
    pub fn new(limits: &Limits) -> Self {
        // A record may be put in order once, and then become JSON of its greatest length.
        let total = 2 * limits.record_bytes;
        Self { left: total, total }
    }

    #[inline]
    pub fn spend(&mut self, bytes: usize) -> Result<(), WireError> {
        self.left = self.left.checked_sub(bytes).ok_or(WireError::TooLarge)?;
        Ok(())
    }

    pub fn spent(&self) -> usize {
        self.total - self.left
    }
}
