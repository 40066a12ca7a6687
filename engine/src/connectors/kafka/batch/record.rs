//! One record of a batch. Its numbers and lengths are zigzag varints, and a length of -1 means null.
//!
//! ```text
//! length  attributes  time delta  offset delta  key length, key  value length, value  header count, headers
//! ```

use super::damage::Damage;
use super::header::Header;

/// A varint of 64 bits has at most this many bytes.
const VARINT_BYTES_MAX: usize = 10;

#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    pub offset: i64,
    /// Unix milliseconds, or -1.
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    /// `None` for a tombstone.
    pub value: Option<&'a [u8]>,
    /// They have been checked.
    headers: &'a [u8],
}

impl<'a> Record<'a> {
    /// Reads the bytes after a record's length. `None` if they are not exactly one record.
    #[inline(always)]
    pub(super) fn read(mut body: &'a [u8], batch: &Header) -> Option<Self> {
        let _attributes = body.split_off_first()?;
        let timestamp = batch.timestamp(take_varint(&mut body)?);
        let offset = batch.base_offset.checked_add(take_varint(&mut body)?)?;
        let key = take_bytes(&mut body)?;
        let value = take_bytes(&mut body)?;
        let header_count = u32::try_from(take_varint(&mut body)?).ok()?;
        let headers = body;
        for _ in 0..header_count {
            take_header(&mut body)?;
        }
        if !body.is_empty() {
            return None;
        }
        Some(Self {
            offset,
            timestamp,
            key,
            value,
            headers,
        })
    }

    /// Each header's name and value. A name need not be UTF-8.
    #[inline]
    pub fn headers(&self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> {
        let mut rest = self.headers;
        std::iter::from_fn(move || take_header(&mut rest))
    }
}

/// Takes one record off `bytes`, and returns what follows its length. `None` if they end before the record does.
#[inline(always)]
pub(super) fn take_body<'a>(
    bytes: &mut &'a [u8],
    len_max: usize,
) -> Result<Option<&'a [u8]>, Damage> {
    let mut rest = *bytes;
    let Some(len) = take_varint(&mut rest) else {
        if bytes.len() < VARINT_BYTES_MAX {
            return Ok(None);
        }
        return Err(Damage::Records);
    };
    let len = usize::try_from(len).map_err(|_| Damage::Records)?;
    if len > len_max {
        return Err(Damage::TooLarge(len));
    }
    let Some((body, rest)) = rest.split_at_checked(len) else {
        return Ok(None);
    };
    *bytes = rest;
    Ok(Some(body))
}

#[inline(always)]
fn take_header<'a>(bytes: &mut &'a [u8]) -> Option<(&'a [u8], Option<&'a [u8]>)> {
    let name = take_bytes(bytes)??;
    let value = take_bytes(bytes)?;
    Some((name, value))
}

/// The outer `None` means malformed, and the inner one null.
#[inline(always)]
fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let len = take_varint(bytes)?;
    if len == -1 {
        return Some(None);
    }
    let (taken, rest) = bytes.split_at_checked(usize::try_from(len).ok()?)?;
    *bytes = rest;
    Some(Some(taken))
}

#[inline(always)]
fn take_varint(bytes: &mut &[u8]) -> Option<i64> {
    let mut zigzag = 0;
    for index in 0..VARINT_BYTES_MAX {
        let byte = *bytes.get(index)?;
        zigzag |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *bytes = &bytes[index + 1..];
            return Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    None
}
