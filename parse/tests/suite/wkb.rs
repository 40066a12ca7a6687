//! WKB as senders write it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fastrand::Rng;
use geosluice_parse::geometry::{GeometryType, Shape};
use geosluice_parse::infer;
use geosluice_parse::{Settings, Type, twin};

use crate::support::{decode, read, sample_of, settings, show_shape, stream};

/// `SRID=4258;POINT (8.5 47.25)`
const POINT: &str = "0101000020A210000000000000000021400000000000A04740";
/// `POINT (-100 40)`
const BASE64_POINT: &str = "AQEAAAAAAAAAAABZwAAAAAAAAERA";
const NAN: &str = "000000000000F87F";
const ONE: &str = "000000000000F03F";

fn shape(text: &str) -> String {
    read("", "geometry", text).unwrap_or_else(|reason| reason)
}

fn binary_feed(geometry_keys: &str) -> Settings {
    let toml = format!("format.type = 'binary'\n[geometry]\n{geometry_keys}");
    settings(&toml, "g:geometry")
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02X}")).collect()
}

/// Writes WKB in a dialect, with a byte order of its own for each part.
struct Sender {
    rng: Rng,
    is_iso: bool,
    has_z: bool,
    has_m: bool,
}

impl Sender {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            is_iso: rng.bool(),
            has_z: rng.bool(),
            has_m: rng.bool(),
            rng,
        }
    }

    fn positions(&mut self, count: usize) -> Vec<[f64; 3]> {
        let mut position = || {
            let z = if self.has_z { self.rng.f64() } else { f64::NAN };
            [self.rng.f64() * 360.0 - 180.0, self.rng.f64() * 80.0, z]
        };
        (0..count).map(|_| position()).collect()
    }

    fn ring(&mut self) -> Shape {
        let mut positions = self.positions(4);
        positions.push(positions[0]);
        Shape::of_positions(GeometryType::LineString, positions)
    }

    fn any_shape(&mut self) -> Shape {
        let kind = self.rng.choice(GeometryType::ALL).unwrap();
        self.shape(kind)
    }

    fn shape(&mut self, kind: GeometryType) -> Shape {
        let count = self.rng.usize(1..4);
        let mut part = || match kind.part() {
            _ if kind == GeometryType::Polygon => self.ring(),
            Some(part) => self.shape(part),
            None => self.any_shape(),
        };
        match kind {
            GeometryType::Point => Shape::of_positions(kind, self.positions(1)),
            GeometryType::LineString => Shape::of_positions(kind, self.positions(count + 1)),
            _ => Shape::of_parts(kind, (0..count).map(|_| part()).collect()),
        }
    }

    fn write(&mut self, shape: &Shape, srid: Option<u32>) -> Vec<u8> {
        let z = u32::from(self.has_z);
        let m = u32::from(self.has_m);
        let axes = if self.is_iso {
            1000 * z + 2000 * m
        } else {
            z << 31 | m << 30
        };
        let tag = shape.kind as u32 + axes + (u32::from(srid.is_some()) << 29);
        let is_big_endian = self.rng.bool();
        let mut out = vec![u8::from(!is_big_endian)];
        put(tag.to_le_bytes(), is_big_endian, &mut out);
        if let Some(srid) = srid {
            put(srid.to_le_bytes(), is_big_endian, &mut out);
        }
        self.write_body(shape, is_big_endian, &mut out);
        out
    }

    fn write_body(&mut self, shape: &Shape, is_big_endian: bool, out: &mut Vec<u8>) {
        if shape.kind != GeometryType::Point {
            let count = (shape.positions.len() + shape.parts.len()) as u32;
            put(count.to_le_bytes(), is_big_endian, out);
        }
        for position in &shape.positions {
            for number in &position[..2 + usize::from(self.has_z)] {
                put(number.to_le_bytes(), is_big_endian, out);
            }
            if self.has_m {
                put(7f64.to_le_bytes(), is_big_endian, out);
            }
        }
        for part in &shape.parts {
            if shape.kind == GeometryType::Polygon {
                self.write_body(part, is_big_endian, out);
            } else {
                out.extend(self.write(part, None));
            }
        }
    }
}

fn put<const LEN: usize>(mut bytes: [u8; LEN], is_big_endian: bool, out: &mut Vec<u8>) {
    if is_big_endian {
        bytes.reverse();
    }
    out.extend(bytes);
}

#[test]
fn every_dialect_and_notation_gives_the_shape_that_was_written() {
    let dropping = binary_feed("drop_m = true");
    for seed in 0..500 {
        let mut sender = Sender::new(seed);
        let shape = sender.any_shape();
        let srid = [None, Some(0), Some(4258)][seed as usize % 3];
        let bytes = sender.write(&shape, srid);
        let base64 = BASE64_STANDARD.encode(&bytes);
        let texts = [
            hex(&bytes),
            format!(" \\x{}\n", hex(&bytes).to_lowercase()),
            format!("0x{}", hex(&bytes)),
            format!(r#"{{"wkb":"{base64}","srid":null}}"#),
            base64,
        ];
        let mut messages = texts.map(String::into_bytes).to_vec();
        messages.push(bytes.clone());
        let code = if srid == Some(4258) { 4258 } else { 4326 };
        let expected = format!("EPSG:{code} {}", show_shape(&shape));
        assert_eq!(
            decode(&dropping, &messages).rows,
            [&*expected; 6],
            "seed {seed}"
        );
        assert_eq!(stream(&dropping, &bytes, 5).rows, [expected], "seed {seed}");
        let reasons = decode(&binary_feed(""), &[&bytes]).reasons();
        assert_eq!(
            reasons.contains("geometry.drop_m"),
            sender.has_m,
            "seed {seed}"
        );
    }
}

#[test]
fn a_last_byte_that_looks_like_a_space_is_kept() {
    let y = f64::from_be_bytes([0x40, 0x45, 0, 0, 0, 0, b'\n', b' ']);
    let point = [&[0, 0, 0, 0, 1][..], &1f64.to_be_bytes(), &y.to_be_bytes()].concat();
    assert_eq!(
        decode(&binary_feed(""), &[point]).rows,
        [format!("EPSG:4326 Point(1 {y})")]
    );
}

#[test]
fn an_empty_geometry_is_null() {
    for text in [
        &format!("0101000000{NAN}{NAN}"),
        &format!("01B90B0000{NAN}{NAN}{NAN}{NAN}"),
        &format!("0104000000010000000101000000{NAN}{NAN}"),
        "010200000000000000",
        "0103000020E610000000000000",
        "000000000700000000",
        r#"{"wkb":null,"srid":null}"#,
    ] {
        assert_eq!(shape(text), "null", "{text}");
    }
}

#[test]
fn faulty_wkb_is_a_reject_that_says_why() {
    let deep = format!("{}0101000000{ONE}{ONE}", "010700000001000000".repeat(200));
    for (text, why) in [
        (&POINT[..48], "truncated"),
        (&POINT[..49], "two digits"),
        (&format!("{POINT}00"), "after the end"),
        ("0102000000FFFFFFFF", "invalid count"),
        ("0103000000FFFFFFFF", "invalid count"),
        ("0107000000FFFFFFFF", "invalid count"),
        ("\\x02", "byte order"),
        ("0163000000", "unknown type"),
        ("01A10F0000", "unknown type"),
        ("010800000000000000", "CircularString"),
        ("01F203000000000000", "CurvePolygon"),
        ("CURVEPOLYGON ((0 0, 1 0, 0 1, 0 0))", "CurvePolygon"),
        ("010400000001000000010200000000000000", "wrong type"),
        (&format!("0101000000{NAN}{ONE}"), "NaN"),
        (&format!("0101000080{ONE}{ONE}000000000000F07F"), "infinite"),
        (&format!("010200000001000000{ONE}{ONE}"), "fewer than two"),
        (&format!("010100002001000000{ONE}{ONE}"), "unknown spatial"),
        (
            &format!(r#"{{"wkb":"{POINT}","srid":3857}}"#),
            "two different",
        ),
        (r#"{"wkb":"A*","srid":4326}"#, "Base64"),
        (&deep, "limits.nesting"),
    ] {
        assert!(shape(text).contains(why), "{text}: {}", shape(text));
    }
}

#[test]
fn an_srid_is_the_geometry_s_own_reference() {
    let feed = settings(
        "format.type = 'text'\ngeometry.spatial_reference = 4269",
        "g:geometry",
    );
    for (text, code) in [
        (format!(r#"{{"wkb":"{BASE64_POINT}","srid":4267}}"#), 4267),
        (format!(r#"{{"wkb":"{BASE64_POINT}","srid":0}}"#), 4269),
        (
            format!(r#"{{"x":-100,"y":40,"wkb":"{BASE64_POINT}","srid":null}}"#),
            4269,
        ),
        (r#"{"x":-100,"y":40,"wkb":null,"srid":4267}"#.into(), 4267),
        (r#"{"x":-100,"y":40,"srid":"4267"}"#.into(), 4267),
        (
            r#"{"type":"Point","coordinates":[-100,40],"srid":4267}"#.into(),
            4267,
        ),
        (format!("SRID=4267;{BASE64_POINT}"), 4267),
        ("SRID=0;POINT (-100 40)".into(), 4269),
    ] {
        let expected = format!("EPSG:{code} Point(-100 40)");
        assert_eq!(decode(&feed, &[&text]).rows, [expected], "{text}");
    }
    let with_height = format!(r#"{{"x":1,"y":1,"wkb":"0101000080{ONE}{ONE}{ONE}"}}"#);
    assert_eq!(shape(&with_height), "EPSG:4326 Point(1 1 1)");
}

fn inferred_types(format: &str, text: &str) -> Vec<Type> {
    let sample = sample_of(text);
    let inferred = infer::infer(&settings(format, ""), &sample).unwrap();
    let fields = inferred.unwrap().definition.fields;
    fields.into_iter().map(|field| field.kind).collect()
}

#[test]
fn inference_tells_wkb_from_ids_in_hex() {
    let digest = "01a3f5c2d94b7e6081a3f5c2d94b7e6081a3f5c2";
    let starts_as_a_point = "0101000000d94b7e6081a3f5c2d94b7e6081a3f5c2";
    let only_digits = "010100000000000000000024400000000000003440";
    let row = format!("{digest},{starts_as_a_point},{POINT},{only_digits}\n");
    assert_eq!(
        inferred_types("", &format!("a,b,c,d\n{}", row.repeat(3))),
        [Type::String, Type::String, Type::Geometry, Type::Geometry]
    );
    let record =
        format!(r#"{{"a":"{digest}","b":"{POINT}","c":{{"wkb":"{BASE64_POINT}","srid":4326}}}}"#);
    assert_eq!(
        inferred_types("format.type = 'json'", &record),
        [Type::String, Type::Geometry, Type::Geometry]
    );
}

#[test]
fn damaged_wkb_reads_alike_in_every_notation_or_not_at_all() {
    let mut geometries = 0;
    for seed in 0..3000 {
        let mut sender = Sender::new(seed);
        let shape = sender.any_shape();
        let mut bytes = sender.write(&shape, None);
        let rng = &mut sender.rng;
        for _ in 0..rng.usize(..3) {
            let at = rng.usize(..bytes.len());
            let replacement = vec![rng.u8(..); rng.usize(..2)];
            bytes.splice(at..at + rng.usize(..2), replacement);
        }
        geometries += usize::from(twin::assert_geometry_agreement(&bytes));
    }
    assert!((1000..2500).contains(&geometries), "{geometries}");
}
