//! Writes the pieces of JSON that need no column: strings, keys, and lists in brackets.
//!
//! The writers of columns and of geometries are both built from these.

use super::scalar;

/// Copying a block of a fixed size takes no call to `memcpy`, unlike copying a varying length.
pub(super) const BLOCK_BYTES: usize = 16;

/// Appends the first `len` of `bytes`. It is fastest if `len` is small and more bytes follow.
#[inline(always)]
pub(super) fn append_prefix(bytes: &[u8], len: usize, out: &mut Vec<u8>) {
    match bytes.first_chunk::<BLOCK_BYTES>() {
        Some(block) if len <= BLOCK_BYTES => scalar::append_truncated(block, len, out),
        _ => out.extend_from_slice(&bytes[..len]),
    }
}

/// The text `,"name":`, followed by a block of padding for `append_prefix`.
pub(super) fn padded_key(name: &str) -> Vec<u8> {
    let mut key = vec![b','];
    string(name, &mut key);
    key.push(b':');
    key.extend([0; BLOCK_BYTES]);
    key
}

/// Whether `text` can stand between JSON's quotes as it is.
///
/// It has no early exit, so that the compiler can vectorise the loop.
pub(super) fn is_escape_free(text: &[u8]) -> bool {
    let needs_escape = text.iter().fold(false, |found, &byte| {
        found | (byte < 0x20) | (byte == b'"') | (byte == b'\\')
    });
    !needs_escape
}

/// Writes `items` with commas between them, inside a pair of brackets such as `b"[]"`.
#[inline]
pub fn joined<T>(
    [open, close]: &[u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>),
) {
    out.push(*open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(*close);
}

/// Writes `text` as a JSON string, with its quotes and escapes.
#[inline(never)]
pub fn string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes any bytes");
}
