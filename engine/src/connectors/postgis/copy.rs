//! Encodes rows in the binary format of PostgreSQL's `COPY`.
//!
//! A value that its column cannot take is refused here, which is faster than asking the server, and names the field.

use geosluice_parse::geometry::wkb;
use geosluice_parse::{Cause, Fault, civil};

use super::layout::{Layout, TargetColumn};
use super::number;
use super::storage::Storage;
use crate::connectors::columns;
use crate::encode::{Column, Values, json, scalar};

/// The signature, the flags, and the length of the header's extension, which is empty.
pub const HEADER: &[u8] = b"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0";
/// A field count of -1.
pub const TRAILER: &[u8] = &[0xFF, 0xFF];
/// The days from the Unix epoch to PostgreSQL's, which is the start of 2000.
const EPOCH_DAYS: i32 = 10_957;
/// Each field starts with its length, which is this for a null.
const NULL_LENGTH: i32 = -1;
const HOLDS_NUL: &str = "the text contains a NUL character, which PostgreSQL cannot store";

/// Appends one row. After a fault, `out` ends in an incomplete row, which the caller must remove.
pub fn row(
    layout: &Layout,
    columns: &[Column],
    row: usize,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    out.extend((columns.len() as i16).to_be_bytes());
    for (column, target) in columns.iter().zip(&layout.columns) {
        // The length of a value that is not null replaces this, once it is known.
        let length_start = out.len();
        out.extend(NULL_LENGTH.to_be_bytes());
        if column.is_null(row) {
            continue;
        }
        let value_start = out.len();
        value(column, row, target, out)?;
        if let Storage::Text {
            chars_max: Some(max),
        } = target.storage
            && is_longer(&out[value_start..], max)
        {
            let reason = format!(
                "the value is too long for the column's type, {}",
                target.declared_type
            );
            return Err(fault(column, reason));
        }
        let len = out.len() - value_start;
        out[length_start..value_start].copy_from_slice(&(len as i32).to_be_bytes());
    }
    Ok(())
}

/// The values of encoded rows, column by column.
pub fn columns_of(mut rows: &[u8], column_count: usize) -> Vec<Vec<Option<&[u8]>>> {
    let mut columns = vec![Vec::new(); column_count];
    while let Some((_field_count, rest)) = rows.split_first_chunk::<2>() {
        rows = rest;
        for column in &mut columns {
            let (length, rest) = rows.split_first_chunk().expect("the rows are whole");
            let length = usize::try_from(i32::from_be_bytes(*length)).ok();
            column.push(length.map(|length| &rest[..length]));
            rows = &rest[length.unwrap_or(0)..];
        }
    }
    columns
}

pub fn fault(column: &Column, reason: impl Into<String>) -> Fault {
    Fault::new(Cause::Sink, reason).in_field(column.name)
}

/// As SQL says, spaces at the end do not count.
fn is_longer(text: &[u8], chars_max: usize) -> bool {
    text.len() > chars_max
        && String::from_utf8_lossy(text)
            .trim_end_matches(' ')
            .chars()
            .count()
            > chars_max
}

/// Appends a value that is not null.
#[inline]
fn value(
    column: &Column,
    row: usize,
    target: &TargetColumn,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    let storage = &target.storage;
    let convert = |text: String, out: &mut Vec<u8>| {
        number::convert(&text, storage, out).ok_or_else(|| {
            let reason = format!(
                "{text:.40} does not fit the column's type, {}",
                target.declared_type
            );
            fault(column, reason)
        })
    };
    match (&column.values, storage) {
        (Values::String(values), _) => {
            let text = values.value(row).as_bytes();
            if memchr::memchr(0, text).is_some() {
                return Err(fault(column, HOLDS_NUL));
            }
            out.extend_from_slice(text);
        }
        (Values::Boolean(values), Storage::Boolean) => out.push(values.value(row).into()),
        (Values::Boolean(values), _) => out.extend(values.value(row).to_string().bytes()),
        (Values::Short(values), Storage::Smallint) => out.extend(values[row].to_be_bytes()),
        (Values::Short(values), _) => convert(values[row].to_string(), out)?,
        (Values::Integer(values), Storage::Integer) => out.extend(values[row].to_be_bytes()),
        (Values::Integer(values), _) => convert(values[row].to_string(), out)?,
        (Values::Long(values), Storage::Bigint) => out.extend(values[row].to_be_bytes()),
        (Values::Long(values), _) => convert(values[row].to_string(), out)?,
        (Values::Float(values), Storage::Real) => out.extend(values[row].to_be_bytes()),
        // This is how a column that is widened gets its old values too.
        (Values::Float(values), Storage::Double) => {
            out.extend(f64::from(values[row]).to_be_bytes())
        }
        (Values::Float(values), _) => convert(values[row].to_string(), out)?,
        (Values::Double(values), Storage::Double) => out.extend(values[row].to_be_bytes()),
        (Values::Double(values), _) => convert(values[row].to_string(), out)?,
        (Values::Decimal(values, scale), _) => {
            let mut text = Vec::new();
            scalar::decimal(values[row], *scale, &mut text);
            convert(String::from_utf8(text).expect("it is digits"), out)?;
        }
        (Values::Timestamp(values), _) => {
            out.extend((values[row] - i64::from(EPOCH_DAYS) * civil::DAY).to_be_bytes())
        }
        (Values::Date(values), Storage::Date) => {
            out.extend((values[row] - EPOCH_DAYS).to_be_bytes())
        }
        (Values::Date(values), _) => {
            out.extend((i64::from(values[row] - EPOCH_DAYS) * civil::DAY).to_be_bytes())
        }
        (Values::Binary(values), _) => out.extend_from_slice(values.value(row)),
        (Values::Geometry(values, reference), _) => {
            let geometry = values.value(row);
            columns::check_reference(geometry, *reference, column.name)?;
            if let Storage::Spatial(Some(wanted)) = storage
                && !has_geometry_type(geometry, wanted)
            {
                return Err(fault(
                    column,
                    format!("the table's column accepts only {wanted} geometries"),
                ));
            }
            out.extend_from_slice(geometry);
        }
        (Values::Struct(..) | Values::List(..) | Values::Map(..), _) => {
            const JSONB_VERSION: u8 = 1;
            if *storage == Storage::Jsonb {
                out.push(JSONB_VERSION);
            }
            let start = out.len();
            json::value_out_of_line(column, row, out);
            if has_escaped_nul(&out[start..]) {
                return Err(fault(column, HOLDS_NUL));
            }
        }
    }
    Ok(())
}

/// Whether JSON text holds the escape `\u0000`, which `jsonb` refuses.
fn has_escaped_nul(json: &[u8]) -> bool {
    for start in memchr::memmem::find_iter(json, b"\\u0000") {
        let preceding = json[..start].iter().rev();
        let backslashes = preceding.take_while(|&&byte| byte == b'\\').count();
        // After an odd number of backslashes, this one is itself escaped.
        if backslashes % 2 == 0 {
            return true;
        }
    }
    false
}

/// Whether a geometry fits a PostGIS type modifier, such as `Polygon`, `PointZ` or `Geometry`.
fn has_geometry_type(geometry: &[u8], wanted: &str) -> bool {
    let (kind, has_z) = wkb::kind(geometry);
    let wanted_kind = if has_z {
        wanted.strip_suffix('Z')
    } else {
        Some(wanted)
    };
    wanted_kind == Some(kind.name()) || wanted_kind == Some("Geometry")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_escaped_backslash_does_not_start_an_escape() {
        assert!(has_escaped_nul(br#""\u0000""#));
        assert!(!has_escaped_nul(br#""\\u0000""#));
        assert!(has_escaped_nul(br#""\\\u0000""#));
    }
}
