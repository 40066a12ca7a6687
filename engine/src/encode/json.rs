//! Writes column values as JSON, and as bare text for the formats that have no types.
//!
//! This is the hot loop of most sinks. The `inline` attributes keep the common types inside the
//! loop over the columns, and the rare ones out of it.

use super::{Column, Values, geometry, scalar};

/// Copying a block of a fixed size takes no call to `memcpy`, unlike copying a varying length.
const BLOCK_BYTES: usize = 16;

/// Appends the first `len` of `bytes`. It is fastest if `len` is small and more bytes follow.
#[inline(always)]
fn append_prefix(bytes: &[u8], len: usize, out: &mut Vec<u8>) {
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

/// Writes an object with a member for each column. `write` appends the member's value.
#[inline]
pub fn object_with(columns: &[Column], out: &mut Vec<u8>, write: impl Fn(&Column, &mut Vec<u8>)) {
    let start = out.len();
    for column in columns {
        append_prefix(&column.json_key, column.json_key.len() - BLOCK_BYTES, out);
        write(column, out);
    }
    // Every key starts with a comma, which spares the loop a branch. The first becomes the brace.
    match out.get_mut(start) {
        Some(first_comma) => *first_comma = b'{',
        None => out.push(b'{'),
    }
    out.push(b'}');
}

pub fn object(columns: &[Column], row: usize, out: &mut Vec<u8>) {
    object_with(columns, out, |column, out| value(column, row, out));
}

/// Writes `text` as a JSON string, with its quotes and escapes.
#[inline(never)]
pub fn string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes any bytes");
}

/// Writes the value of one row, or `null`.
#[inline(always)]
pub fn value(column: &Column, row: usize, out: &mut Vec<u8>) {
    match &column.values {
        _ if column.is_null(row) => out.extend_from_slice(b"null"),
        Values::String(values) if column.is_escape_free => {
            let start = values.value_offsets()[row] as usize;
            let end = values.value_offsets()[row + 1] as usize;
            out.push(b'"');
            append_prefix(&values.value_data()[start..], end - start, out);
            out.push(b'"');
        }
        Values::String(values) => string(values.value(row), out),
        Values::Boolean(values) => {
            let is_true = usize::from(values.value(row));
            // A lookup, since a branch on the value would often be mispredicted.
            let padded_text = [b"false   ", b"true    "][is_true];
            scalar::append_truncated(padded_text, "false".len() - is_true, out);
        }
        Values::Short(values) => scalar::whole(values[row].into(), out),
        Values::Integer(values) => scalar::whole(values[row].into(), out),
        Values::Long(values) => scalar::whole(values[row], out),
        Values::Float(values) => scalar::number(values[row], out),
        Values::Double(values) => scalar::double(values[row], out),
        Values::Decimal(values, scale) => scalar::decimal(values[row], *scale, out),
        Values::Timestamp(values) => {
            out.push(b'"');
            scalar::timestamp(values[row], out);
            out.push(b'"');
        }
        Values::Date(_) | Values::Binary(_) => {
            out.push(b'"');
            text(column, row, out);
            out.push(b'"');
        }
        Values::Geometry(values, _) => geometry::json(values.value(row), out),
        _ => nested(column, row, out),
    }
}

/// The same as [`value`], but not forced inline, for callers outside the hottest loop.
pub fn value_out_of_line(column: &Column, row: usize, out: &mut Vec<u8>) {
    value(column, row, out);
}

#[inline(never)]
fn nested(column: &Column, row: usize, out: &mut Vec<u8>) {
    match &column.values {
        Values::Struct(members) => object(members, row, out),
        Values::List(offsets, items) => joined(b"[]", offsets.of(row), out, |item, out| {
            value_out_of_line(items, item, out)
        }),
        Values::Map(offsets, keys, values) => joined(b"{}", offsets.of(row), out, |entry, out| {
            string(keys.value(entry), out);
            out.push(b':');
            value_out_of_line(values, entry, out);
        }),
        _ => unreachable!("`value` writes all others"),
    }
}

/// Writes a value that is not null as bare text, with no quotes: a geometry as WKT, bytes as
/// Base64, and a struct, list or map as JSON.
#[inline]
pub fn text(column: &Column, row: usize, out: &mut Vec<u8>) {
    match &column.values {
        Values::String(values) => out.extend_from_slice(values.value(row).as_bytes()),
        Values::Timestamp(values) => scalar::timestamp(values[row], out),
        Values::Date(values) => scalar::date(values[row].into(), out),
        Values::Binary(values) => scalar::base64(values.value(row), out),
        Values::Geometry(values, reference) => geometry::wkt(values.value(row), *reference, out),
        _ => value_out_of_line(column, row, out),
    }
}
