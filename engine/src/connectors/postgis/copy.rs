//! Rows in the binary format of `COPY`.

use geosluice_parse::geometry::wkb;
use geosluice_parse::{Cause, Fault, civil};

use super::table::Table;
use crate::connectors::columns;
use crate::encode::{Column, Values, json, scalar};

pub const HEADER: &[u8] = b"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0";
pub const TRAILER: &[u8] = &[0xFF, 0xFF];
/// PostgreSQL counts from the year 2000.
const EPOCH_DAYS: i32 = 10_957;
/// An index entry has room for little more.
const TRACK_BYTES_MAX: usize = 2000;

/// After a fault, `out` ends in part of the row.
pub fn row(table: &Table, columns: &[Column], row: usize, out: &mut Vec<u8>) -> Result<(), Fault> {
    out.extend((columns.len() as i16).to_be_bytes());
    for (at, column) in columns.iter().enumerate() {
        let refuse = |why: &str| Err(Fault::new(Cause::Sink, why).in_field(column.name));
        let start = out.len() + 4;
        out.extend((-1i32).to_be_bytes());
        if column.is_null(row)
            && table
                .latest
                .is_some_and(|(track, time)| at == track || at == time)
        {
            return refuse("with sink.mode = \"latest\", a row needs its track id and its time");
        } else if column.is_null(row) && table.required.contains(&at) {
            return refuse("the table's column is NOT NULL");
        } else if column.is_null(row) {
            continue;
        }
        value(column, row, table.kinds[at].as_deref(), out)?;
        let len = out.len() - start;
        if len > TRACK_BYTES_MAX && table.latest.is_some_and(|(track, _)| at == track) {
            return refuse("the track id is too long for PostgreSQL's index");
        }
        out[start - 4..start].copy_from_slice(&(len as i32).to_be_bytes());
    }
    Ok(())
}

#[inline]
fn value(column: &Column, row: usize, kind: Option<&str>, out: &mut Vec<u8>) -> Result<(), Fault> {
    let nul = || {
        Fault::new(
            Cause::Sink,
            "the text holds a NUL, which PostgreSQL cannot store",
        )
        .in_field(column.name)
    };
    match &column.values {
        Values::String(values) if memchr::memchr(0, values.value(row).as_bytes()).is_some() => {
            return Err(nul());
        }
        Values::String(values) => out.extend_from_slice(values.value(row).as_bytes()),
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
            columns::check_reference(values.value(row), *reference, column.name)?;
            if let Some(kind) = kind.filter(|kind| !is_of_kind(values.value(row), kind)) {
                return Err(Fault::new(
                    Cause::Sink,
                    format!("the table's column takes only a {kind}"),
                )
                .in_field(column.name));
            }
            out.extend_from_slice(values.value(row));
        }
        _ => {
            const JSONB_VERSION: u8 = 1;
            out.push(JSONB_VERSION);
            let start = out.len();
            json::any(column, row, out);
            let is_escape = |at: usize| {
                out[start..start + at]
                    .iter()
                    .rev()
                    .take_while(|&&byte| byte == b'\\')
                    .count()
                    % 2
                    == 0
            };
            if memchr::memmem::find_iter(&out[start..], b"\\u0000").any(is_escape) {
                return Err(nul());
            }
        }
    }
    Ok(())
}

fn is_of_kind(value: &[u8], wanted: &str) -> bool {
    let (kind, has_z) = wkb::kind(value);
    (if has_z {
        wanted.strip_suffix('Z')
    } else {
        Some(wanted)
    })
    .is_some_and(|wanted| wanted == kind.name() || wanted == "Geometry")
}

/// Digits in groups of four on both sides of the point.
fn numeric(value: i128, scale: u8, out: &mut Vec<u8>) {
    let mut text = Vec::new();
    scalar::decimal(value.abs(), scale, &mut text);
    let (whole, fraction) = text.split_at(
        text.iter()
            .position(|&byte| byte == b'.')
            .unwrap_or(text.len()),
    );
    let number = |digits: &[u8]| {
        digits
            .iter()
            .fold(0, |number, digit| number * 10 + i16::from(digit - b'0'))
    };
    let after = fraction
        .get(1..)
        .unwrap_or_default()
        .chunks(4)
        .map(|digits| number(digits) * 10i16.pow(4 - digits.len() as u32));
    let groups: Vec<_> = whole.rchunks(4).rev().map(number).chain(after).collect();
    let head = [
        groups.len() as i16,
        whole.len().div_ceil(4) as i16 - 1,
        if value < 0 { 0x4000 } else { 0 },
        scale.into(),
    ];
    out.extend(head.into_iter().chain(groups).flat_map(i16::to_be_bytes));
}
