//! A geometry column's values as GeoJSON, Esri JSON and WKT.

use geosluice_parse::geometry::{Kind, Position, Reference, Shape, wkb};

use super::json::{self, joined};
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
        Kind::Point => position(&shape.positions[0], out),
        Kind::LineString => joined(b"[]", &shape.positions, out, position),
        _ => joined(b"[]", &shape.parts, out, coordinates),
    }
}

/// All but the closing brace.
fn open_geojson(shape: &Shape, out: &mut Vec<u8>) {
    out.extend_from_slice(br#"{"type":""#);
    out.extend_from_slice(shape.kind.name().as_bytes());
    if shape.kind == Kind::GeometryCollection {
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

/// GeoJSON as it was read, with GeoJSON 2008's named `crs` where it is not in WGS 84.
#[inline]
pub fn json(value: &[u8], out: &mut Vec<u8>) {
    if let Some((point, _)) = wkb::as_point(value) {
        out.extend_from_slice(br#"{"type":"Point","coordinates":"#);
        position(&point, out);
    } else {
        open_geojson(&wkb::read(value).0, out);
    }
    let reference = wkb::reference(value);
    if reference != Reference::WGS84 {
        out.extend_from_slice(br#","crs":{"type":"name","properties":{"name":"#);
        json::string(&reference.to_string(), out);
        out.extend_from_slice(b"}}");
    }
    out.push(b'}');
}

/// GeoJSON with its rings turned as RFC 7946 asks.
pub fn geojson(value: &[u8], out: &mut Vec<u8>) {
    if wkb::as_point(value).is_some() {
        return json(value, out);
    }
    let (mut shape, _) = wkb::read(value);
    shape.wind(false);
    open_geojson(&shape, out);
    out.push(b'}');
}

pub fn esri(value: &[u8], out: &mut Vec<u8>) -> Result<(), &'static str> {
    let (mut shape, reference) = wkb::read(value);
    shape.wind(true);
    let (key, parts): (_, Vec<_>) = match shape.kind {
        Kind::Point => ("", Vec::new()),
        Kind::MultiPoint => ("points", shape.parts.iter().collect()),
        Kind::LineString => ("paths", vec![&shape]),
        Kind::MultiLineString => ("paths", shape.parts.iter().collect()),
        Kind::Polygon => ("rings", shape.parts.iter().collect()),
        Kind::MultiPolygon => (
            "rings",
            shape
                .parts
                .iter()
                .flat_map(|polygon| &polygon.parts)
                .collect(),
        ),
        Kind::GeometryCollection => {
            return Err("Esri JSON has no geometry collections; use another format");
        }
    };
    if shape.kind == Kind::Point {
        let axes = [r#"{"x":"#, r#","y":"#, r#","z":"#]
            .into_iter()
            .zip(shape.positions[0]);
        for (lead, number) in axes.filter(|(_, number)| !number.is_nan()) {
            out.extend_from_slice(lead.as_bytes());
            scalar::number(number, out);
        }
    } else {
        out.extend_from_slice(
            format!(
                "{{{}\"{key}\":",
                if shape.has_z() { r#""hasZ":true,"# } else { "" }
            )
            .as_bytes(),
        );
        joined(b"[]", parts, out, coordinates);
    }
    out.extend_from_slice(br#","spatialReference":{"#);
    if let Some(wkid) = reference.wkid() {
        out.extend_from_slice(br#""wkid":"#);
        scalar::number(wkid, out);
    } else {
        out.extend_from_slice(br#""wkt":"#);
        json::string(&reference.to_string(), out);
    }
    out.extend_from_slice(b"}}");
    Ok(())
}

/// A value in another reference than its column's says so, as PostGIS writes it.
pub fn wkt(value: &[u8], usual: Reference, out: &mut Vec<u8>) {
    let (shape, reference) = wkb::read(value);
    if reference != usual {
        let name = reference
            .wkid()
            .map_or_else(|| reference.to_string(), |wkid| wkid.to_string());
        out.extend_from_slice(format!("SRID={name};").as_bytes());
    }
    tagged_wkt(&shape, out);
}

fn tagged_wkt(shape: &Shape, out: &mut Vec<u8>) {
    out.extend(
        shape
            .kind
            .name()
            .bytes()
            .map(|letter| letter.to_ascii_uppercase()),
    );
    out.extend_from_slice(if shape.has_z() { b" Z " } else { b" " });
    bare_wkt(shape, out);
}

fn bare_wkt(shape: &Shape, out: &mut Vec<u8>) {
    match shape.kind {
        Kind::Point | Kind::LineString => joined(b"()", &shape.positions, out, |position, out| {
            for number in position.iter().filter(|number| !number.is_nan()) {
                scalar::number(*number, out);
                out.push(b' ');
            }
            out.pop();
        }),
        Kind::GeometryCollection => joined(b"()", &shape.parts, out, tagged_wkt),
        _ => joined(b"()", &shape.parts, out, bare_wkt),
    }
}
