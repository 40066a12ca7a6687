//! The Avro types that hold a single value, as targets for a column.
//!
//! [`ScalarType::distance`] ranks them for a column when the plan is made, and
//! [`ScalarType::write`] writes one value as the chosen type.

use geosluice_parse::Zone;
use geosluice_parse::avro::{Logical, Node, write_bytes, write_long};
use geosluice_parse::geometry::{Reference, wkb};

use super::number::{ExactNumber, unscaled};
use crate::encode::{Column, Values, json};

/// The most digits of a decimal column. A longer Avro decimal is read into a string column, so it
/// may also be written from one.
const COLUMN_PRECISION_MAX: usize = 38;
/// Enough for the 1,000 digits that a schema may ask for.
const DECIMAL_BYTES_MAX: usize = 1024;

pub(super) enum ScalarType {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Decimal {
        precision: usize,
        scale: usize,
        /// The size of the `fixed` that holds it, or `None` if it is held in `bytes`.
        size: Option<usize>,
    },
    Date,
    Timestamp {
        nanos_per_unit: i64,
        /// For a local timestamp, the time zone whose wall clock is written.
        zone: Option<Zone>,
    },
    String,
    Enum(Vec<String>),
    Uuid,
    Bytes,
    Fixed(usize),
    /// A record with no fields, which is read as the text `{}`.
    EmptyRecord,
}

impl ScalarType {
    /// `None` for a type that is nested, or that no column of single values can be written as.
    pub fn from_node(node: &Node, zone: &Zone) -> Option<Self> {
        let decimal = |precision: u64, scale: u64, size| Self::Decimal {
            precision: precision as usize,
            scale: scale as usize,
            size,
        };
        Some(match *node {
            Node::Null => Self::Null,
            Node::Boolean => Self::Boolean,
            Node::Int(Logical::Date) => Self::Date,
            Node::Int(_) => Self::Int,
            Node::Long(Logical::Timestamp {
                nanos_per_unit,
                is_local,
            }) => Self::Timestamp {
                nanos_per_unit,
                zone: if is_local { Some(zone.clone()) } else { None },
            },
            Node::Long(_) => Self::Long,
            Node::Float => Self::Float,
            Node::Double => Self::Double,
            Node::String => Self::String,
            Node::Enum(ref symbols) => Self::Enum(symbols.clone()),
            Node::Bytes(Logical::Decimal { precision, scale }) => decimal(precision, scale, None),
            Node::Bytes(_) => Self::Bytes,
            Node::Fixed(size, Logical::Decimal { precision, scale }) => {
                if size > DECIMAL_BYTES_MAX {
                    return None;
                }
                decimal(precision, scale, Some(size))
            }
            Node::Fixed(_, Logical::Uuid) => Self::Uuid,
            Node::Fixed(size, Logical::Plain) => Self::Fixed(size),
            Node::Record(ref members) if members.is_empty() => Self::EmptyRecord,
            _ => return None,
        })
    }

    pub fn is_number(&self) -> bool {
        matches!(
            self,
            Self::Int | Self::Long | Self::Float | Self::Double | Self::Decimal { .. }
        )
    }

    /// Ranks this type as a target for a column. 0 is the column's own type, and a union tries
    /// lower numbers first. `None` if no value of the column can be written as this type.
    pub fn distance(&self, values: &Values) -> Option<usize> {
        const AS_TEXT: usize = 8;
        Some(match (values, self) {
            (Values::Boolean(_), Self::Boolean) | (Values::Date(_), Self::Date) => 0,

            (Values::Short(_) | Values::Integer(_), Self::Int) | (Values::Long(_), Self::Long) => 0,
            (Values::Short(_) | Values::Integer(_) | Values::Long(_), _) if self.is_number() => {
                match self {
                    Self::Int | Self::Long => 1,
                    Self::Decimal { .. } => 2,
                    Self::Double => 3,
                    _ => 4,
                }
            }

            (Values::Float(_), Self::Float) | (Values::Double(_), Self::Double) => 0,
            (Values::Decimal(_, own), Self::Decimal { scale, .. })
                if usize::from(*own) == *scale =>
            {
                0
            }
            (Values::Decimal(..), Self::Decimal { .. }) => 1,
            (Values::Float(_) | Values::Double(_) | Values::Decimal(..), _) if self.is_number() => {
                match self {
                    Self::Double => 2,
                    Self::Float => 3,
                    Self::Decimal { .. } => 4,
                    Self::Long => 5,
                    _ => 6,
                }
            }

            (
                Values::Timestamp(_),
                Self::Timestamp {
                    nanos_per_unit,
                    zone,
                },
            ) => {
                let has_other_unit = *nanos_per_unit != 1000;
                let is_local = zone.is_some();
                usize::from(has_other_unit) + 2 * usize::from(is_local)
            }

            // A symbol is as close as a string, so the schema's order decides between them.
            (Values::String(_), Self::String | Self::Enum(_)) => 0,
            (Values::String(_), Self::Uuid | Self::EmptyRecord | Self::Null) => 1,
            (Values::String(_), Self::Decimal { precision, .. })
                if *precision > COLUMN_PRECISION_MAX =>
            {
                1
            }
            (Values::String(_), Self::Bytes | Self::Fixed(_)) => 2,

            (Values::Binary(_), Self::Bytes | Self::Fixed(_)) => 0,
            (Values::Binary(_), Self::Uuid) => 1,

            (Values::Geometry(..), Self::String) => 0,
            (Values::Geometry(..), Self::Bytes) => 1,

            (_, Self::String) => AS_TEXT,
            _ => return None,
        })
    }

    /// Appends a value that is not null. `None` if this type cannot hold the value unchanged.
    pub fn write(&self, column: &Column, row: usize, out: &mut Vec<u8>) -> Option<()> {
        let number = || ExactNumber::from_row(&column.values, row);
        match (self, &column.values) {
            (Self::Boolean, Values::Boolean(values)) => out.push(values.value(row).into()),
            (Self::Int, _) => {
                let int = i32::try_from(number()?.whole()?).ok()?;
                write_long(int.into(), out);
            }
            (Self::Long, _) => {
                let long = i64::try_from(number()?.whole()?).ok()?;
                write_long(long, out);
            }
            (Self::Float, _) => out.extend(number()?.float()?.to_le_bytes()),
            (Self::Double, _) => out.extend(number()?.double()?.to_le_bytes()),
            (
                &Self::Decimal {
                    precision,
                    scale,
                    size,
                },
                values,
            ) => {
                let bytes = match values {
                    Values::String(values) => unscaled(values.value(row), precision, scale)?,
                    _ => unscaled(&number()?.text(), precision, scale)?,
                };
                write_decimal(&bytes, size, out)?;
            }
            (Self::Date, Values::Date(values)) => write_long(values[row].into(), out),
            (
                Self::Timestamp {
                    nanos_per_unit,
                    zone,
                },
                Values::Timestamp(values),
            ) => {
                let micros = match zone {
                    Some(zone) => zone.wall_clock(values[row]),
                    None => values[row],
                };
                write_long(in_unit(micros, *nanos_per_unit)?, out);
            }
            (Self::Enum(symbols), Values::String(values)) => {
                let text = values.value(row);
                let index = symbols.iter().position(|symbol| symbol == text)?;
                write_long(index as i64, out);
            }
            (Self::EmptyRecord, Values::String(values)) if values.value(row) == "{}" => {}
            (Self::Uuid, Values::String(values)) => out.extend(parse_uuid(values.value(row))?),
            (Self::Uuid, _) => write_fixed(raw_bytes(column, row)?, 16, out)?,
            (Self::Fixed(size), _) => write_fixed(raw_bytes(column, row)?, *size, out)?,
            (Self::Bytes, Values::Geometry(values, column_reference)) => {
                write_wkb(values.value(row), *column_reference, out);
            }
            (Self::Bytes, _) | (Self::String, Values::String(_)) => {
                write_bytes(raw_bytes(column, row)?, out);
            }
            // Avro promotes bytes to a string as they are, and not as Base64.
            (Self::String, Values::Binary(values)) => {
                write_bytes(str::from_utf8(values.value(row)).ok()?.as_bytes(), out);
            }
            (Self::String, _) => {
                let mut text = Vec::new();
                json::text(column, row, &mut text);
                write_bytes(&text, out);
            }
            _ => return None,
        }
        Some(())
    }
}

/// As in WKT, a geometry names its reference only if that is not its column's.
fn write_wkb(value: &[u8], column_reference: Reference, out: &mut Vec<u8>) {
    let (shape, reference) = wkb::read(value);
    let named_reference = if reference == column_reference {
        None
    } else {
        Some(reference)
    };
    let mut bytes = Vec::new();
    wkb::write(&shape, named_reference, &mut bytes);
    write_bytes(&bytes, out);
}

fn raw_bytes<'a>(column: &Column<'a>, row: usize) -> Option<&'a [u8]> {
    match column.values {
        Values::Binary(values) => Some(values.value(row)),
        Values::String(values) => Some(values.value(row).as_bytes()),
        _ => None,
    }
}

fn write_fixed(bytes: &[u8], size: usize, out: &mut Vec<u8>) -> Option<()> {
    if bytes.len() != size {
        return None;
    }
    out.extend_from_slice(bytes);
    Some(())
}

fn write_decimal(unscaled: &[u8], size: Option<usize>, out: &mut Vec<u8>) -> Option<()> {
    let Some(size) = size else {
        write_bytes(unscaled, out);
        return Some(());
    };
    let padding_len = size.checked_sub(unscaled.len())?;
    let sign_extension = if unscaled[0] >= 0x80 { 0xFF } else { 0 };
    out.extend(std::iter::repeat_n(sign_extension, padding_len));
    out.extend_from_slice(unscaled);
    Some(())
}

/// Converts a timestamp to another unit. `None` if that would round it or overflow.
fn in_unit(micros: i64, nanos_per_unit: i64) -> Option<i64> {
    let nanos = i128::from(micros) * 1000;
    let unit = i128::from(nanos_per_unit);
    if nanos % unit != 0 {
        return None;
    }
    (nanos / unit).try_into().ok()
}

/// Parses a UUID, but only one in the usual groups of 8, 4, 4, 4 and 12 hexadecimal digits.
fn parse_uuid(text: &str) -> Option<[u8; 16]> {
    let value = u128::from_str_radix(&text.replace('-', ""), 16).ok()?;
    if !crate::support::text::uuid(value).eq_ignore_ascii_case(text) {
        return None;
    }
    Some(value.to_be_bytes())
}
