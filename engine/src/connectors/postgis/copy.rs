//! Encodes rows in the binary format of PostgreSQL's `COPY`.
//!
//! One value that PostgreSQL refuses would fail the whole `COPY`. So such values are looked for
//! here, where they cost only their own row, which becomes a reject.

use geosluice_parse::geometry::wkb;
use geosluice_parse::{Cause, Fault, civil};

use super::table::TargetTable;
use crate::connectors::columns;
use crate::encode::{Column, Values, json, scalar};

/// The signature, the flags, and the length of the header's extension, which is empty.
pub const HEADER: &[u8] = b"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0";
/// A field count of -1.
pub const TRAILER: &[u8] = &[0xFF, 0xFF];
/// The days from the Unix epoch to PostgreSQL's, which is the start of 2000.
const EPOCH_DAYS: i32 = 10_957;
/// The track id is indexed, and an entry of a B-tree has room for little more than this.
const TRACK_BYTES_MAX: usize = 2000;
/// Each field starts with its length, which is this for a null.
const NULL_LENGTH: i32 = -1;

/// Appends one row. After a fault, `out` ends in an incomplete row, which the caller must remove.
pub fn row(
    table: &TargetTable,
    columns: &[Column],
    row: usize,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    out.extend((columns.len() as i16).to_be_bytes());
    for (index, column) in columns.iter().enumerate() {
        // The length of a value that is not null replaces this, once it is known.
        let length_start = out.len();
        out.extend(NULL_LENGTH.to_be_bytes());
        if column.is_null(row) {
            check_null_is_allowed(table, index, column)?;
            continue;
        }
        let value_start = out.len();
        value(column, row, table.geometry_types[index].as_deref(), out)?;
        let len = out.len() - value_start;
        if len > TRACK_BYTES_MAX && table.latest.is_some_and(|latest| index == latest.track_id) {
            return Err(fault(
                column,
                "the track id is too long for PostgreSQL's index",
            ));
        }
        out[length_start..value_start].copy_from_slice(&(len as i32).to_be_bytes());
    }
    Ok(())
}

fn fault(column: &Column, reason: &str) -> Fault {
    Fault::new(Cause::Sink, reason).in_field(column.name)
}

#[inline]
fn check_null_is_allowed(table: &TargetTable, index: usize, column: &Column) -> Result<(), Fault> {
    if let Some(latest) = table.latest
        && (index == latest.track_id || index == latest.time)
    {
        let reason = "with sink.mode = \"latest\", a row needs its track id and its time";
        return Err(fault(column, reason));
    }
    if table.required.contains(&index) {
        return Err(fault(column, "the table's column is NOT NULL"));
    }
    Ok(())
}

/// Appends a value that is not null. `geometry_type` is the one that the table's column is limited
/// to.
#[inline]
fn value(
    column: &Column,
    row: usize,
    geometry_type: Option<&str>,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    const HOLDS_NUL: &str = "the text holds a NUL, which PostgreSQL cannot store";
    match &column.values {
        Values::String(values) => {
            let text = values.value(row).as_bytes();
            if memchr::memchr(0, text).is_some() {
                return Err(fault(column, HOLDS_NUL));
            }
            out.extend_from_slice(text);
        }
        Values::Boolean(values) => out.push(values.value(row).into()),
        Values::Short(values) => out.extend(values[row].to_be_bytes()),
        Values::Integer(values) => out.extend(values[row].to_be_bytes()),
        Values::Long(values) => out.extend(values[row].to_be_bytes()),
        Values::Float(values) => out.extend(values[row].to_be_bytes()),
        Values::Double(values) => out.extend(values[row].to_be_bytes()),
        Values::Timestamp(values) => {
            out.extend((values[row] - i64::from(EPOCH_DAYS) * civil::DAY).to_be_bytes())
        }
        Values::Date(values) => out.extend((values[row] - EPOCH_DAYS).to_be_bytes()),
        Values::Binary(values) => out.extend_from_slice(values.value(row)),
        Values::Decimal(values, scale) => numeric(values[row], *scale, out),
        Values::Geometry(values, reference) => {
            let geometry = values.value(row);
            columns::check_reference(geometry, *reference, column.name)?;
            if let Some(wanted) = geometry_type
                && !has_geometry_type(geometry, wanted)
            {
                let reason = format!("the table's column takes only a {wanted}");
                return Err(fault(column, &reason));
            }
            out.extend_from_slice(geometry);
        }
        Values::Struct(..) | Values::List(..) | Values::Map(..) => {
            const JSONB_VERSION: u8 = 1;
            out.push(JSONB_VERSION);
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

/// Appends `value / 10^scale` as a `numeric`, whose digits are in base 10,000.
///
/// The decimal digits are grouped in fours from the point outwards, so 12345.6 is 1, 2345, 6000.
fn numeric(value: i128, scale: u8, out: &mut Vec<u8>) {
    const SIGN_POSITIVE: i16 = 0;
    const SIGN_NEGATIVE: i16 = 0x4000;

    let mut text = Vec::new();
    scalar::decimal(value.abs(), scale, &mut text);
    let mut sides = text.split(|&byte| byte == b'.');
    let whole = sides.next().unwrap_or_default();
    let fraction = sides.next().unwrap_or_default();

    let whole_groups = whole.len().div_ceil(4) as i16;
    let fraction_groups = fraction.len().div_ceil(4) as i16;
    // The power of 10,000 that the first group stands for.
    let weight = whole_groups - 1;
    let sign = if value < 0 {
        SIGN_NEGATIVE
    } else {
        SIGN_POSITIVE
    };
    for field in [whole_groups + fraction_groups, weight, sign, scale.into()] {
        out.extend(field.to_be_bytes());
    }
    for digits in whole.rchunks(4).rev() {
        out.extend(parse_digits(digits).to_be_bytes());
    }
    for digits in fraction.chunks(4) {
        let missing_digits = 4 - digits.len() as u32;
        let group = parse_digits(digits) * 10i16.pow(missing_digits);
        out.extend(group.to_be_bytes());
    }
}

fn parse_digits(digits: &[u8]) -> i16 {
    digits
        .iter()
        .fold(0, |number, digit| number * 10 + i16::from(digit - b'0'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numeric_words(value: i128, scale: u8) -> Vec<i16> {
        let mut out = Vec::new();
        numeric(value, scale, &mut out);
        out.chunks(2)
            .map(|pair| i16::from_be_bytes([pair[0], pair[1]]))
            .collect()
    }

    #[test]
    fn a_numeric_is_its_count_weight_sign_and_scale_and_then_its_groups() {
        assert_eq!(numeric_words(123_456, 1), [3, 1, 0, 1, 1, 2345, 6000]);
        assert_eq!(numeric_words(-5, 2), [2, 0, 0x4000, 2, 0, 500]);
        assert_eq!(numeric_words(7, 0), [1, 0, 0, 0, 7]);
    }

    #[test]
    fn an_escaped_backslash_does_not_start_an_escape() {
        assert!(has_escaped_nul(br#""\u0000""#));
        assert!(!has_escaped_nul(br#""\\u0000""#));
        assert!(has_escaped_nul(br#""\\\u0000""#));
    }
}
