//! Reads the WKB that senders write: OGC's, ISO's or PostGIS's extended form, as bytes, hex or
//! Base64.
//!
//! Nothing in it is trusted, unlike in the values of a column, which `wkb` reads. Each count is
//! checked against the bytes that remain before anything is allocated for it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::rules::{UNSUPPORTED_TYPES, reference_of_srid};
use super::wkb::{HAS_M, HAS_REFERENCE, HAS_Z};
use super::{GeometryType, Position, Reference, Shape, ShapeRules};
use crate::value::ValueError;

const CUT_SHORT: ValueError = "is WKB that is truncated or has an invalid count";
const HEX_PREFIXES: [&str; 3] = ["\\x", "0x", "0X"];
/// The smallest geometry has a byte order, a type and a count.
const PART_BYTES_MIN: usize = 9;

/// WKB starts with its byte order, 0 or 1, as no text does.
pub(super) fn is_binary(value: &[u8]) -> bool {
    matches!(value, [0 | 1, ..])
}

/// Whether the text starts as WKB in hex or in Base64 does, and as no other notation.
pub(super) fn is_text(text: &str) -> bool {
    is_hex(text) || is_base64(text)
}

/// The first six bits of either byte order are zero, which is an `A`.
fn is_base64(text: &str) -> bool {
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    text.starts_with('A') && text.len() >= PART_BYTES_MIN * 4 / 3 && text.bytes().all(is_digit)
}

fn is_hex(text: &str) -> bool {
    let has_byte_order = text.starts_with("00") || text.starts_with("01");
    let has_prefix = HEX_PREFIXES.iter().any(|prefix| text.starts_with(prefix));
    // Any letter passes here, so that a wrong digit is reported as bad hex.
    has_prefix || (has_byte_order && text.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

pub(super) fn read_text(
    text: &str,
    rules: &ShapeRules,
) -> Result<(Shape, Option<Reference>), ValueError> {
    let bytes = if is_hex(text) {
        from_hex(text).ok_or("is not WKB in hex, with two digits for each byte")?
    } else {
        let decoded = BASE64_STANDARD.decode(text);
        decoded.map_err(|_| "is not WKB in Base64")?
    };
    read(&bytes, rules)
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let unprefixed = HEX_PREFIXES
        .iter()
        .find_map(|prefix| text.strip_prefix(prefix));
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let mut bytes = Vec::new();
    for pair in unprefixed.unwrap_or(text).as_bytes().chunks(2) {
        let &[high, low] = pair else {
            return None;
        };
        bytes.push((16 * digit(high)? + digit(low)?) as u8);
    }
    Some(bytes)
}

/// Returns the shape, and its reference if it states one.
pub(super) fn read(
    bytes: &[u8],
    rules: &ShapeRules,
) -> Result<(Shape, Option<Reference>), ValueError> {
    let mut parser = WkbParser {
        rest: bytes,
        rules,
        reference: None,
    };
    let header = parser.header()?;
    let shape = parser.body(header, 0)?;
    if !parser.rest.is_empty() {
        return Err("has more bytes after the end of its WKB");
    }
    Ok((shape, parser.reference))
}

/// The reference of a geometry that may state it in two places, which must then agree.
pub(super) fn merge_references(
    first: Option<Reference>,
    second: Option<Reference>,
) -> Result<Option<Reference>, ValueError> {
    if first.is_some() && second.is_some() && first != second {
        return Err("specifies two different spatial references");
    }
    Ok(first.or(second))
}

/// The byte order and the type that start a geometry, and each of its parts but a ring.
#[derive(Clone, Copy)]
struct WkbHeader {
    is_big_endian: bool,
    kind: GeometryType,
    has_z: bool,
    has_m: bool,
}

impl WkbHeader {
    fn axis_count(self) -> usize {
        2 + usize::from(self.has_z) + usize::from(self.has_m)
    }
}

struct WkbParser<'a> {
    /// The bytes that have not been read yet.
    rest: &'a [u8],
    rules: &'a ShapeRules,
    /// The reference that the headers so far have stated.
    reference: Option<Reference>,
}

impl WkbParser<'_> {
    /// The next bytes, in little-endian order.
    fn take<const LEN: usize>(&mut self, is_big_endian: bool) -> Result<[u8; LEN], ValueError> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or(CUT_SHORT)?;
        self.rest = rest;
        let mut bytes = *taken;
        if is_big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }

    fn header(&mut self) -> Result<WkbHeader, ValueError> {
        let is_big_endian = match self.take(false)? {
            [0] => true,
            [1] => false,
            _ => return Err("is not WKB, because its byte order marker is neither 0 nor 1"),
        };
        let type_code = u32::from_le_bytes(self.take(is_big_endian)?);
        // PostGIS marks the axes with flags. ISO adds 1000 for z, 2000 for m and 3000 for both.
        let code = type_code & !(HAS_Z | HAS_M | HAS_REFERENCE);
        let header = WkbHeader {
            is_big_endian,
            kind: kind_of(code)?,
            has_z: type_code & HAS_Z != 0 || matches!(code / 1000, 1 | 3),
            has_m: type_code & HAS_M != 0 || matches!(code / 1000, 2 | 3),
        };
        if type_code & HAS_REFERENCE != 0 {
            let srid = i32::from_le_bytes(self.take(is_big_endian)?);
            let stated = reference_of_srid(&srid.to_string())?;
            self.reference = merge_references(self.reference, stated)?;
        }
        Ok(header)
    }

    /// Reads a count, and checks that the remaining bytes have room for so many items.
    fn count(&mut self, header: WkbHeader, item_bytes_min: usize) -> Result<usize, ValueError> {
        let count = u32::from_le_bytes(self.take(header.is_big_endian)?) as usize;
        if count > self.rest.len() / item_bytes_min {
            return Err(CUT_SHORT);
        }
        Ok(count)
    }

    fn body(&mut self, header: WkbHeader, depth: usize) -> Result<Shape, ValueError> {
        match header.kind {
            GeometryType::Point => self.point(header),
            GeometryType::LineString => self.line(header),
            GeometryType::Polygon => {
                let count = self.count(header, size_of::<u32>())?;
                let rings: Result<_, _> = (0..count).map(|_| self.line(header)).collect();
                Ok(Shape::of_parts(GeometryType::Polygon, rings?))
            }
            GeometryType::GeometryCollection => self.parts(header, self.rules.nest(depth)?),
            _ => self.parts(header, depth),
        }
    }

    fn parts(&mut self, header: WkbHeader, depth: usize) -> Result<Shape, ValueError> {
        let mut parts = Vec::new();
        for _ in 0..self.count(header, PART_BYTES_MIN)? {
            let part = self.header()?;
            if header.kind.part().is_some_and(|kind| kind != part.kind) {
                return Err("is WKB with a part of the wrong type");
            }
            parts.push(self.body(part, depth)?);
        }
        Ok(Shape::of_parts(header.kind, parts))
    }

    fn point(&mut self, header: WkbHeader) -> Result<Shape, ValueError> {
        let numbers = self.numbers(header)?;
        // A point has no count, so this is how an empty one is written.
        if numbers[0].is_nan() && numbers[1].is_nan() {
            return Ok(Shape::empty());
        }
        Ok(Shape::point(self.position(header, numbers)?))
    }

    fn line(&mut self, header: WkbHeader) -> Result<Shape, ValueError> {
        let count = self.count(header, header.axis_count() * size_of::<f64>())?;
        let mut positions = Vec::with_capacity(count);
        for _ in 0..count {
            let numbers = self.numbers(header)?;
            positions.push(self.position(header, numbers)?);
        }
        Ok(Shape::of_positions(GeometryType::LineString, positions))
    }

    fn numbers(&mut self, header: WkbHeader) -> Result<[f64; 4], ValueError> {
        let mut numbers = [f64::NAN; 4];
        for number in &mut numbers[..header.axis_count()] {
            *number = f64::from_le_bytes(self.take(header.is_big_endian)?);
        }
        Ok(numbers)
    }

    fn position(&self, header: WkbHeader, numbers: [f64; 4]) -> Result<Position, ValueError> {
        self.rules
            .position(&numbers[..header.axis_count()], header.has_m)
    }
}

fn kind_of(code: u32) -> Result<GeometryType, ValueError> {
    const UNKNOWN: ValueError = "is WKB of an unknown type";
    if code >= 4000 {
        return Err(UNKNOWN);
    }
    let code = code % 1000;
    if let Some(unsupported) = UNSUPPORTED_TYPES.iter().find(|kind| kind.code == code) {
        return Err(unsupported.reason);
    }
    let kind = GeometryType::ALL
        .into_iter()
        .find(|&kind| kind as u32 == code);
    kind.ok_or(UNKNOWN)
}
