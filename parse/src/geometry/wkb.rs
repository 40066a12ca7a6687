//! PostGIS's extended WKB, little-endian, with the spatial reference in every value.

use super::{Kind, Position, Reference, Shape};

const POINT: u32 = 1;
pub(super) const HAS_Z: u32 = 0x8000_0000;
pub(super) const HAS_M: u32 = 0x4000_0000;
pub(super) const HAS_REFERENCE: u32 = 0x2000_0000;

pub(crate) const FLAT_POINT_BYTES: usize = 25;
pub(crate) const POINT_BYTES_MAX: usize = 33;

/// Writes a point to the start of `out` and returns its length.
#[inline]
pub(crate) fn put_point(
    out: &mut [u8; POINT_BYTES_MAX],
    [x, y, z]: Position,
    reference: Reference,
) -> usize {
    let has_z = !z.is_nan();
    out[0] = 1;
    out[1..5]
        .copy_from_slice(&(POINT | HAS_REFERENCE | if has_z { HAS_Z } else { 0 }).to_le_bytes());
    out[5..9].copy_from_slice(&reference.id().to_le_bytes());
    out[9..17].copy_from_slice(&x.to_le_bytes());
    out[17..25].copy_from_slice(&y.to_le_bytes());
    out[25..].copy_from_slice(&z.to_le_bytes());
    if has_z { 33 } else { 25 }
}

#[inline]
pub(crate) fn flat_point(x: f64, y: f64, reference: Reference) -> [u8; FLAT_POINT_BYTES] {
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
    let word = |at: usize| Some(u32::from_le_bytes(*wkb.get(at..)?.first_chunk()?));
    let double = |at: usize| Some(f64::from_le_bytes(*wkb.get(at..)?.first_chunk()?));
    let position = [
        double(9).filter(|x| !x.is_nan())?,
        double(17)?,
        double(25).unwrap_or(f64::NAN),
    ];
    (word(1)? & 0xFF == POINT).then_some((position, Reference::from_id(word(5)?)))
}

/// The reference of a value from a geometry column.
#[inline]
pub fn reference(wkb: &[u8]) -> Reference {
    Reference::from_id(u32::from_le_bytes(
        *wkb[5..].first_chunk().expect("a column holds whole values"),
    ))
}

/// The kind of a value from a geometry column, and whether it has heights.
pub fn kind(wkb: &[u8]) -> (Kind, bool) {
    (
        Kind::ALL[usize::from(wkb[1]) - 1],
        u32::from(wkb[4]) << 24 & HAS_Z != 0,
    )
}

/// With a reference it is extended WKB, and with none ISO's.
pub fn write(shape: &Shape, reference: Option<Reference>, out: &mut Vec<u8>) {
    let has_z = shape.has_z();
    let flags = match (has_z, reference) {
        (false, _) => 0,
        (true, Some(_)) => HAS_Z,
        (true, None) => 1000,
    };
    write_tagged(shape, flags, reference, out);
}

fn write_tagged(shape: &Shape, z_flag: u32, reference: Option<Reference>, out: &mut Vec<u8>) {
    out.push(1);
    out.extend((shape.kind as u32 + z_flag + reference.map_or(0, |_| HAS_REFERENCE)).to_le_bytes());
    out.extend(
        reference
            .iter()
            .flat_map(|reference| reference.id().to_le_bytes()),
    );
    write_body(shape, z_flag, out);
}

fn write_body(shape: &Shape, z_flag: u32, out: &mut Vec<u8>) {
    if shape.kind != Kind::Point {
        out.extend(((shape.positions.len() + shape.parts.len()) as u32).to_le_bytes());
    }
    let axes = if z_flag == 0 { 2 } else { 3 };
    out.extend(
        shape
            .positions
            .iter()
            .flat_map(|position| &position[..axes])
            .flat_map(|number| number.to_le_bytes()),
    );
    for part in &shape.parts {
        match shape.kind {
            Kind::Polygon => write_body(part, z_flag, out),
            _ => write_tagged(part, z_flag, None, out),
        }
    }
}

/// Reads a value from a geometry column.
pub fn read(mut wkb: &[u8]) -> (Shape, Reference) {
    let reference = reference(wkb);
    (read_tagged(&mut wkb), reference)
}

fn take<const LEN: usize>(wkb: &mut &[u8]) -> [u8; LEN] {
    let taken;
    (taken, *wkb) = wkb
        .split_first_chunk()
        .expect("a column holds whole values");
    *taken
}

fn read_tagged(wkb: &mut &[u8]) -> Shape {
    let [_, tag @ ..] = take::<5>(wkb);
    let tag = u32::from_le_bytes(tag);
    if tag & HAS_REFERENCE != 0 {
        take::<4>(wkb);
    }
    read_body(wkb, Kind::ALL[(tag & 0xFF) as usize - 1], tag & HAS_Z != 0)
}

fn read_body(wkb: &mut &[u8], kind: Kind, has_z: bool) -> Shape {
    let items = 0..if kind == Kind::Point {
        1
    } else {
        u32::from_le_bytes(take(wkb))
    };
    match kind {
        Kind::Point | Kind::LineString => {
            let mut number = || f64::from_le_bytes(take(wkb));
            Shape::of_positions(
                kind,
                items
                    .map(|_| [number(), number(), if has_z { number() } else { f64::NAN }])
                    .collect(),
            )
        }
        Kind::Polygon => Shape::of_parts(
            kind,
            items
                .map(|_| read_body(wkb, Kind::LineString, has_z))
                .collect(),
        ),
        _ => Shape::of_parts(kind, items.map(|_| read_tagged(wkb)).collect()),
    }
}
