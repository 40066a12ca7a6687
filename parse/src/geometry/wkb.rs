//! Reads and writes the values of geometry columns, which are PostGIS's extended WKB.
//!
//! A value is always little-endian, and always carries its spatial reference. A point looks so:
//!
//! ```text
//! byte   0            1 to 4           5 to 8      9 to 16   17 to 24   25 to 32
//! holds  byte order   type and flags   reference   x         y          z, if it has one
//! ```
//!
//! Any other kind has a count after the reference, and then its positions or parts. The readers
//! here trust a value, and may panic on other bytes. WKB from a sender is read by `wkb_input`.

use super::{GeometryType, Position, Reference, Shape};

const LITTLE_ENDIAN: u8 = 1;

/// The bits of the type that hold the number of its `GeometryType`.
const KIND_MASK: u32 = 0xFF;
pub(super) const HAS_Z: u32 = 0x8000_0000;
pub(super) const HAS_M: u32 = 0x4000_0000;
pub(super) const HAS_REFERENCE: u32 = 0x2000_0000;
/// ISO's WKB has no flags, and adds this to the type of a geometry with heights.
const ISO_Z: u32 = 1000;

pub const POINT_2D_BYTES: usize = 25;
pub(crate) const POINT_BYTES_MAX: usize = 33;

/// Writes a point to the start of `out` and returns its length.
#[inline]
pub(crate) fn put_point(
    out: &mut [u8; POINT_BYTES_MAX],
    position: Position,
    reference: Reference,
) -> usize {
    let [x, y, z] = position;
    let has_z = !z.is_nan();
    let z_flag = if has_z { HAS_Z } else { 0 };
    let type_code = GeometryType::Point as u32 | HAS_REFERENCE | z_flag;
    out[0] = LITTLE_ENDIAN;
    out[1..5].copy_from_slice(&type_code.to_le_bytes());
    out[5..9].copy_from_slice(&reference.id().to_le_bytes());
    out[9..17].copy_from_slice(&x.to_le_bytes());
    out[17..25].copy_from_slice(&y.to_le_bytes());
    out[25..].copy_from_slice(&z.to_le_bytes());
    if has_z {
        POINT_BYTES_MAX
    } else {
        POINT_2D_BYTES
    }
}

#[inline]
pub fn point_2d(x: f64, y: f64, reference: Reference) -> [u8; POINT_2D_BYTES] {
    let mut point = [0; POINT_BYTES_MAX];
    put_point(&mut point, [x, y, f64::NAN], reference);
    *point.first_chunk().expect("a height adds bytes")
}

pub(crate) fn push_point(position: Position, reference: Reference, out: &mut Vec<u8>) {
    let mut point = [0; POINT_BYTES_MAX];
    let len = put_point(&mut point, position, reference);
    out.extend_from_slice(&point[..len]);
}

/// The value as a point, if it is one and not empty. Sinks try this first, as it allocates nothing.
#[inline]
pub fn as_point(wkb: &[u8]) -> Option<(Position, Reference)> {
    let u32_at = |start: usize| Some(u32::from_le_bytes(*wkb.get(start..)?.first_chunk()?));
    let f64_at = |start: usize| Some(f64::from_le_bytes(*wkb.get(start..)?.first_chunk()?));
    let x = f64_at(9)?;
    let y = f64_at(17)?;
    let z = f64_at(25).unwrap_or(f64::NAN);
    let is_point = u32_at(1)? & KIND_MASK == GeometryType::Point as u32;
    if !is_point || x.is_nan() {
        return None;
    }
    Some(([x, y, z], Reference::from_id(u32_at(5)?)))
}

/// The reference of a value from a geometry column.
#[inline]
pub fn reference(wkb: &[u8]) -> Reference {
    let id = wkb[5..].first_chunk().expect("a column holds whole values");
    Reference::from_id(u32::from_le_bytes(*id))
}

/// The kind of a value from a geometry column, and whether it has heights.
pub fn kind(wkb: &[u8]) -> (GeometryType, bool) {
    let type_code = wkb[1..].first_chunk().expect("a column holds whole values");
    let type_code = u32::from_le_bytes(*type_code);
    (kind_of(type_code), type_code & HAS_Z != 0)
}

fn kind_of(type_code: u32) -> GeometryType {
    GeometryType::ALL[(type_code & KIND_MASK) as usize - 1]
}

/// Appends a shape as extended WKB if it is given a reference, and otherwise as ISO's WKB.
pub fn write(shape: &Shape, reference: Option<Reference>, out: &mut Vec<u8>) {
    let z_code = if !shape.has_z() {
        0
    } else if reference.is_some() {
        HAS_Z
    } else {
        ISO_Z
    };
    write_geometry(shape, z_code, reference, out);
}

/// `z_code` is what heights add to the type, or 0 if there are none.
fn write_geometry(shape: &Shape, z_code: u32, reference: Option<Reference>, out: &mut Vec<u8>) {
    out.push(LITTLE_ENDIAN);
    let type_code = shape.kind as u32 + z_code;
    if let Some(reference) = reference {
        out.extend((type_code | HAS_REFERENCE).to_le_bytes());
        out.extend(reference.id().to_le_bytes());
    } else {
        out.extend(type_code.to_le_bytes());
    }
    write_body(shape, z_code, out);
}

fn write_body(shape: &Shape, z_code: u32, out: &mut Vec<u8>) {
    if shape.kind != GeometryType::Point {
        // One of the two lists is always empty.
        let count = shape.positions.len() + shape.parts.len();
        out.extend((count as u32).to_le_bytes());
    }
    let axis_count = if z_code == 0 { 2 } else { 3 };
    for position in &shape.positions {
        for coordinate in &position[..axis_count] {
            out.extend_from_slice(&coordinate.to_le_bytes());
        }
    }
    for part in &shape.parts {
        match shape.kind {
            // A ring has no byte order or type of its own.
            GeometryType::Polygon => write_body(part, z_code, out),
            _ => write_geometry(part, z_code, None, out),
        }
    }
}

/// Reads a value from a geometry column.
pub fn read(mut wkb: &[u8]) -> (Shape, Reference) {
    let reference = reference(wkb);
    (read_geometry(&mut wkb), reference)
}

fn take<const LEN: usize>(wkb: &mut &[u8]) -> [u8; LEN] {
    let (taken, rest) = wkb
        .split_first_chunk()
        .expect("a column holds whole values");
    *wkb = rest;
    *taken
}

fn read_geometry(wkb: &mut &[u8]) -> Shape {
    let [_byte_order, type_code @ ..] = take::<5>(wkb);
    let type_code = u32::from_le_bytes(type_code);
    if type_code & HAS_REFERENCE != 0 {
        let _reference = take::<4>(wkb);
    }
    read_body(wkb, kind_of(type_code), type_code & HAS_Z != 0)
}

fn read_body(wkb: &mut &[u8], kind: GeometryType, has_z: bool) -> Shape {
    let count = match kind {
        GeometryType::Point => 1,
        _ => u32::from_le_bytes(take(wkb)),
    };
    match kind {
        GeometryType::Point | GeometryType::LineString => {
            let positions = (0..count).map(|_| read_position(wkb, has_z));
            Shape::of_positions(kind, positions.collect())
        }
        GeometryType::Polygon => {
            let rings = (0..count).map(|_| read_body(wkb, GeometryType::LineString, has_z));
            Shape::of_parts(kind, rings.collect())
        }
        _ => {
            let parts = (0..count).map(|_| read_geometry(wkb));
            Shape::of_parts(kind, parts.collect())
        }
    }
}

fn read_position(wkb: &mut &[u8], has_z: bool) -> Position {
    let mut coordinate = || f64::from_le_bytes(take(wkb));
    let x = coordinate();
    let y = coordinate();
    let z = if has_z { coordinate() } else { f64::NAN };
    [x, y, z]
}
