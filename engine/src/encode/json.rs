//! Writes column values as JSON, and as bare text for the formats that have no types.
//!
//! This is the hot loop of most sinks. The `inline` attributes keep the common types inside the
//! loop over the columns, and the rare ones out of it.

use super::json_syntax::{BLOCK_BYTES, append_prefix, joined, string};
use super::{Column, Values, geometry, scalar};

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
