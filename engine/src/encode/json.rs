//! Values as JSON.

use super::{Column, Values, geometry, scalar};

pub(super) const BLOCK: usize = 16;

/// Appends the first `len` bytes, as one block where they are few and more follow.
#[inline(always)]
fn padded(bytes: &[u8], len: usize, out: &mut Vec<u8>) {
    match bytes.first_chunk::<BLOCK>().filter(|_| len <= BLOCK) {
        Some(block) => scalar::put(block, len, out),
        None => out.extend_from_slice(&bytes[..len]),
    }
}

/// Whether text can stand between quotes as it is. It does not stop early, which lets it be vector code.
pub(super) fn is_plain(text: &[u8]) -> bool {
    !text.iter().fold(false, |any, &byte| {
        any | (byte < 0x20) | (byte == b'"') | (byte == b'\\')
    })
}

/// Writes the items between brackets, with commas between them.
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

/// One row of some columns as an object, with each value written by `write`.
#[inline]
pub fn object_with(columns: &[Column], out: &mut Vec<u8>, write: impl Fn(&Column, &mut Vec<u8>)) {
    let start = out.len();
    for column in columns {
        padded(&column.member, column.member.len() - BLOCK, out);
        write(column, out);
    }
    match out.get_mut(start) {
        Some(first_comma) => *first_comma = b'{',
        None => out.push(b'{'),
    }
    out.push(b'}');
}

pub fn object(columns: &[Column], row: usize, out: &mut Vec<u8>) {
    object_with(columns, out, |column, out| value(column, row, out));
}

#[inline(never)]
pub fn string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes any bytes");
}

#[inline(always)]
pub fn value(column: &Column, row: usize, out: &mut Vec<u8>) {
    match &column.values {
        _ if column.is_null(row) => out.extend_from_slice(b"null"),
        Values::String(values) if column.is_plain => {
            let start = values.value_offsets()[row] as usize;
            let end = values.value_offsets()[row + 1] as usize;
            out.push(b'"');
            padded(&values.value_data()[start..], end - start, out);
            out.push(b'"');
        }
        Values::String(values) => string(values.value(row), out),
        Values::Boolean(values) => {
            let is_true = usize::from(values.value(row));
            scalar::put([b"false   ", b"true    "][is_true], 5 - is_true, out);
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

/// `value`, where it is not worth a copy of its code.
pub fn any(column: &Column, row: usize, out: &mut Vec<u8>) {
    value(column, row, out);
}

#[inline(never)]
fn nested(column: &Column, row: usize, out: &mut Vec<u8>) {
    match &column.values {
        Values::Struct(members) => object(members, row, out),
        Values::List(offsets, items) => joined(b"[]", offsets.of(row), out, |item, out| {
            any(items, item, out)
        }),
        Values::Map(offsets, keys, values) => joined(b"{}", offsets.of(row), out, |entry, out| {
            string(keys.value(entry), out);
            out.push(b':');
            any(values, entry, out);
        }),
        _ => unreachable!("`value` writes all others"),
    }
}

/// A value that is not null as bare text: a geometry as WKT, bytes as Base64, and what is nested as JSON.
#[inline]
pub fn text(column: &Column, row: usize, out: &mut Vec<u8>) {
    match &column.values {
        Values::String(values) => out.extend_from_slice(values.value(row).as_bytes()),
        Values::Timestamp(values) => scalar::timestamp(values[row], out),
        Values::Date(values) => scalar::date(values[row].into(), out),
        Values::Binary(values) => scalar::base64(values.value(row), out),
        Values::Geometry(values, reference) => geometry::wkt(values.value(row), *reference, out),
        _ => any(column, row, out),
    }
}
