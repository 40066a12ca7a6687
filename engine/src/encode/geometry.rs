//! Writes the values of a geometry column, which are extended WKB, as GeoJSON, Esri JSON or WKT.
//!
//! A position without a height has NaN as its z, which is never written.

use geosluice_parse::geometry::{GeometryType, Position, Reference, Shape, wkb};

use super::json_syntax::{self, joined};
use super::scalar;

#[inline]
fn position(position: &Position, out: &mut Vec<u8>) {
    out.push(b'[');
    scalar::double(position[0], out);
    out.push(b',');
    scalar::double(position[1], out);
    if !position[2].is_nan() {
        out.push(b',');
        scalar::double(position[2], out);
    }
    out.push(b']');
}

fn coordinates(shape: &Shape, out: &mut Vec<u8>) {
    match shape.kind {
        GeometryType::Point => position(&shape.positions[0], out),
        GeometryType::LineString => joined(b"[]", &shape.positions, out, position),
        _ => joined(b"[]", &shape.parts, out, coordinates),
    }
}

/// Writes a GeoJSON geometry without its closing brace, so that the caller can add members.
fn open_geojson(shape: &Shape, out: &mut Vec<u8>) {
    out.extend_from_slice(br#"{"type":""#);
    out.extend_from_slice(shape.kind.name().as_bytes());
    if shape.kind == GeometryType::GeometryCollection {
        out.extend_from_slice(br#"","geometries":"#);
        joined(b"[]", &shape.parts, out, |part, out| {
            open_geojson(part, out);
            out.push(b'}');
        });
    } else {
        out.extend_from_slice(br#"","coordinates":"#);
        coordinates(shape, out);
    }
}

/// Writes a geometry inside plain JSON: GeoJSON whose rings run as they were read. One that is not
/// in WGS 84 gets a named `crs` member, as in the 2008 version of GeoJSON.
#[inline]
pub fn json(value: &[u8], out: &mut Vec<u8>) {
    if let Some((point, _)) = wkb::as_point(value) {
        out.extend_from_slice(br#"{"type":"Point","coordinates":"#);
        position(&point, out);
    } else {
        let (shape, _) = wkb::read(value);
        open_geojson(&shape, out);
    }
    let reference = wkb::reference(value);
    if reference != Reference::WGS84 {
        out.extend_from_slice(br#","crs":{"type":"name","properties":{"name":"#);
        json_syntax::string(&reference.to_string(), out);
        out.extend_from_slice(b"}}");
    }
    out.push(b'}');
}

/// Writes the geometry of a GeoJSON feature, with outer rings counterclockwise as RFC 7946 asks.
pub fn geojson(value: &[u8], out: &mut Vec<u8>) {
    if wkb::as_point(value).is_some() {
        return json(value, out);
    }
    let (mut shape, _) = wkb::read(value);
    shape.wind(false);
    open_geojson(&shape, out);
    out.push(b'}');
}

/// Writes an Esri JSON geometry, whose outer rings run clockwise.
pub fn esri(value: &[u8], out: &mut Vec<u8>) -> Result<(), &'static str> {
    let (mut shape, reference) = wkb::read(value);
    shape.wind(true);
    match shape.kind {
        GeometryType::Point => open_esri_point(&shape.positions[0], out),
        GeometryType::MultiPoint => open_esri_parts(&shape, "points", &shape.parts, out),
        GeometryType::LineString => open_esri_parts(&shape, "paths", [&shape], out),
        GeometryType::MultiLineString => open_esri_parts(&shape, "paths", &shape.parts, out),
        GeometryType::Polygon => open_esri_parts(&shape, "rings", &shape.parts, out),
        GeometryType::MultiPolygon => {
            let rings = shape.parts.iter().flat_map(|polygon| &polygon.parts);
            open_esri_parts(&shape, "rings", rings, out);
        }
        GeometryType::GeometryCollection => {
            return Err("Esri JSON has no geometry collections; use another format");
        }
    }
    out.extend_from_slice(br#","spatialReference":{"#);
    if let Some(wkid) = reference.wkid() {
        out.extend_from_slice(br#""wkid":"#);
        scalar::number(wkid, out);
    } else {
        out.extend_from_slice(br#""wkt":"#);
        json_syntax::string(&reference.to_string(), out);
    }
    out.extend_from_slice(b"}}");
    Ok(())
}

/// Writes `{"x":1.0,"y":2.0`, and leaves the object open.
fn open_esri_point(position: &Position, out: &mut Vec<u8>) {
    let prefixes = [r#"{"x":"#, r#","y":"#, r#","z":"#];
    for (prefix, &coordinate) in prefixes.iter().zip(position) {
        if !coordinate.is_nan() {
            out.extend_from_slice(prefix.as_bytes());
            scalar::number(coordinate, out);
        }
    }
}

/// Writes `{"key":[...]` with the coordinates of each part, and leaves the object open.
fn open_esri_parts<'a>(
    shape: &Shape,
    key: &str,
    parts: impl IntoIterator<Item = &'a Shape>,
    out: &mut Vec<u8>,
) {
    out.push(b'{');
    if shape.has_z() {
        out.extend_from_slice(br#""hasZ":true,"#);
    }
    out.push(b'"');
    out.extend_from_slice(key.as_bytes());
    out.extend_from_slice(br#"":"#);
    joined(b"[]", parts, out, coordinates);
}

/// Writes WKT. A value that is not in its column's reference starts with `SRID=...;`, as in
/// PostGIS.
pub fn wkt(value: &[u8], column_reference: Reference, out: &mut Vec<u8>) {
    let (shape, reference) = wkb::read(value);
    if reference != column_reference {
        let name = match reference.wkid() {
            Some(wkid) => wkid.to_string(),
            None => reference.to_string(),
        };
        out.extend_from_slice(format!("SRID={name};").as_bytes());
    }
    tagged_wkt(&shape, out);
}

/// Writes the type's name and the coordinates, as in `POINT Z (1.0 2.0 3.0)`.
fn tagged_wkt(shape: &Shape, out: &mut Vec<u8>) {
    let name = shape.kind.name();
    out.extend(name.bytes().map(|letter| letter.to_ascii_uppercase()));
    out.extend_from_slice(if shape.has_z() { b" Z " } else { b" " });
    bare_wkt(shape, out);
}

/// Writes only the coordinates, in their parentheses.
fn bare_wkt(shape: &Shape, out: &mut Vec<u8>) {
    match shape.kind {
        GeometryType::Point | GeometryType::LineString => {
            joined(b"()", &shape.positions, out, |position, out| {
                for number in position.iter().filter(|number| !number.is_nan()) {
                    scalar::number(*number, out);
                    out.push(b' ');
                }
                // No space follows the last coordinate.
                out.pop();
            })
        }
        GeometryType::GeometryCollection => joined(b"()", &shape.parts, out, tagged_wkt),
        _ => joined(b"()", &shape.parts, out, bare_wkt),
    }
}
