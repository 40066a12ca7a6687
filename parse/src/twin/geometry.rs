//! Checks what must hold for any bytes in a geometry field.
//!
//! WKB must give the same result whether it comes raw, as hex or as Base64. A geometry that is
//! accepted must have its coordinates in range, and must read back as itself from both WKB and WKT.

use std::cell::RefCell;

use arrow_array::cast::AsArray;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::geometry::{GeometryType, Shape, wkb};
use crate::{Decoder, Field, FormatType, Settings, Slab, Type};

#[derive(Debug, PartialEq)]
enum DecodedGeometry {
    Value(Vec<u8>),
    Null,
    Reject,
}

fn decoder(transform_to: Option<&str>, nesting: usize) -> Decoder {
    let mut settings = Settings::default();
    settings.format.kind = Some(FormatType::Binary);
    settings.definition.fields = vec![Field::new("g", Type::Geometry)];
    settings.geometry.transform_to = transform_to.map(str::to_owned);
    settings.geometry.drop_m = Some(true);
    settings.limits.nesting = nesting;
    Decoder::new(&settings).unwrap()
}

thread_local! {
    /// The decoders are reused, because finding a transformation takes far longer than using it.
    static DECODERS: RefCell<[Decoder; 3]> =
        RefCell::new([None, Some("4326"), Some("3857")].map(|target| decoder(target, 32)));
    /// The decoder that reads what the others wrote. It allows one more level of nesting, which WKT
    /// needs.
    static READ_BACK: RefCell<Decoder> = RefCell::new(decoder(None, 33));
}

fn decode(decoder: &mut Decoder, message: &[u8]) -> DecodedGeometry {
    let mut slab = Slab::default();
    slab.push(message);
    let mut outcomes = Vec::new();
    let Ok(()) = decoder.decode::<std::convert::Infallible>(&mut slab, |decoded| {
        for value in decoded.events.column(0).as_binary::<i32>() {
            outcomes.push(match value {
                Some(wkb) => DecodedGeometry::Value(wkb.into()),
                None => DecodedGeometry::Null,
            });
        }
        outcomes.extend(decoded.rejects().map(|_| DecodedGeometry::Reject));
        outcomes.extend((0..decoded.skipped.blank).map(|_| DecodedGeometry::Null));
        Ok(())
    });
    assert_eq!(outcomes.len(), 1);
    outcomes.remove(0)
}

/// Panics unless the notations of WKB agree, and the result is in range and reads back as itself.
///
/// Returns whether the message is a geometry.
pub fn assert_geometry_agreement(message: &[u8]) -> bool {
    let mut is_geometry = false;
    DECODERS.with_borrow_mut(|decoders| {
        for decoder in decoders {
            let outcome = decode(decoder, message);
            let may_be_wkb = matches!(message, [0 | 1, ..]);
            if may_be_wkb {
                let hex: String = message.iter().map(|byte| format!("{byte:02x}")).collect();
                assert_eq!(decode(decoder, hex.as_bytes()), outcome);
                let base64 = BASE64_STANDARD.encode(message);
                assert_eq!(decode(decoder, base64.as_bytes()), outcome);
            }
            if let DecodedGeometry::Value(value) = &outcome {
                assert_reads_back(value);
                is_geometry = true;
            }
        }
    });
    is_geometry
}

fn assert_reads_back(value: &[u8]) {
    let (shape, reference) = wkb::read(value);
    if reference.is_in_degrees() {
        assert_in_range(&shape);
    }
    // A reference with no code has no SRID to be written with.
    let Some(srid) = reference.wkid() else {
        return;
    };
    let wkt = format!("SRID={srid};{}", tagged_wkt(&shape));
    READ_BACK.with_borrow_mut(|decoder| {
        let expected = DecodedGeometry::Value(value.into());
        assert_eq!(decode(decoder, value), expected, "{wkt}");
        assert_eq!(decode(decoder, wkt.as_bytes()), expected, "{wkt}");
    });
}

fn assert_in_range(shape: &Shape) {
    for [x, y, _] in &shape.positions {
        assert!(x.abs() <= 180.0 && y.abs() <= 90.0, "{x} {y}");
    }
    for part in &shape.parts {
        assert_in_range(part);
    }
}

fn tagged_wkt(shape: &Shape) -> String {
    format!("{}{}", shape.kind.name(), bare_wkt(shape))
}

fn bare_wkt(shape: &Shape) -> String {
    let mut items = Vec::new();
    for [x, y, z] in &shape.positions {
        if z.is_nan() {
            items.push(format!("{x:?} {y:?}"));
        } else {
            items.push(format!("{x:?} {y:?} {z:?}"));
        }
    }
    for part in &shape.parts {
        if shape.kind == GeometryType::GeometryCollection {
            items.push(tagged_wkt(part));
        } else {
            items.push(bare_wkt(part));
        }
    }
    format!("({})", items.join(","))
}
