//! Events as JSON objects.

use arrow_array::ArrayRef;
use arrow_schema::Fields;
use geosluice_parse::geometry::{Reference, wkb};

use super::{Column, Values, scalar};

/// Writes the rows of some columns, each as one object.
pub struct Object<'a> {
    /// Each column, after the text that comes before its value.
    members: Vec<(Vec<u8>, Column<'a>)>,
}

impl<'a> Object<'a> {
    pub fn new(fields: &'a Fields, arrays: &'a [ArrayRef]) -> Self {
        let member = |(index, column): (usize, Column<'a>)| {
            let mut lead = if index == 0 { Vec::new() } else { vec![b','] };
            string(column.name, &mut lead);
            lead.push(b':');
            (lead, column)
        };
        Self {
            members: fields
                .iter()
                .zip(arrays)
                .map(|(field, array)| Column::new(field, array))
                .enumerate()
                .map(member)
                .collect(),
        }
    }

    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        for (lead, column) in &self.members {
            out.extend_from_slice(lead);
            value(column, row, out);
        }
        out.push(b'}');
    }
}

#[inline]
pub fn string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes any bytes");
}

#[inline]
fn quoted(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'"');
    write(out);
    out.push(b'"');
}

#[inline]
pub fn value(column: &Column, row: usize, out: &mut Vec<u8>) {
    match column.values {
        _ if column.is_null(row) => out.extend_from_slice(b"null"),
        Values::String(values) => string(values.value(row), out),
        Values::Boolean(values) => out.extend_from_slice(if values.value(row) { b"true" } else { b"false" }),
        Values::Short(values) => scalar::number(values[row], out),
        Values::Integer(values) => scalar::number(values[row], out),
        Values::Long(values) => scalar::number(values[row], out),
        Values::Float(values) => scalar::number(values[row], out),
        Values::Double(values) => scalar::number(values[row], out),
        Values::Timestamp(values) => quoted(out, |out| scalar::timestamp(values[row], out)),
        Values::Date(values) => quoted(out, |out| scalar::date(values[row].into(), out)),
        Values::Geometry(values) => geometry(values.value(row), out),
    }
}

fn geometry(value: &[u8], out: &mut Vec<u8>) {
    let (position, reference) = wkb::as_point(value).expect("only points are built");
    out.extend_from_slice(br#"{"type":"Point","coordinates":"#);
    for (axis, &coordinate) in position.iter().enumerate().filter(|(_, coordinate)| !coordinate.is_nan()) {
        out.push(if axis == 0 { b'[' } else { b',' });
        scalar::number(coordinate, out);
    }
    out.push(b']');
    if reference != Reference::WGS84 {
        out.extend_from_slice(br#","crs":"#);
        string(&reference.to_string(), out);
    }
    out.push(b'}');
}
