//! Functions that make points, and that measure them.

use std::sync::Arc;

use geographiclib_rs::{Geodesic, InverseGeodesic};
use geosluice_parse::geometry::{GeometryType, Globe, PointBuilder, Position, Reference, wkb};
use geosluice_parse::{Cause, Fault};

use super::super::arrays;
use super::super::call::Parameter::{Double, Geometry, Long, Text};
use super::super::call::{Call, Checked};
use super::super::node::Node;
use super::super::outcome::{NoValue, Outcome, fault};

const GEOHASH_LENGTHS: std::ops::RangeInclusive<i64> = 1..=20;
const GEOHASH_LENGTH_DEFAULT: i64 = 12;

pub fn point(call: Call) -> Checked {
    let mut call = call.expect_optional(&[Double, Double], &[Text])?;
    let options = call.options;
    let mut source = options.point_reference;
    if let Some(srid) = call.arguments.get(2) {
        let text = call
            .constant_text(2)
            .ok_or_else(|| srid.mistake("the SRID must be a constant"))?;
        source = Reference::parse(text).map_err(|why| srid.mistake(why))?;
    }
    let mut builder = PointBuilder::new(source, options.target, options.skips_datum_shift)
        .map_err(|why| call.mistake(why))?;
    call.arguments.truncate(2);
    Ok(Node::strict(
        &builder.field(),
        call.place,
        call.arguments,
        move |values, evaluation, needed| {
            let mut axis = |index| {
                let column = arrays::column(
                    Arc::clone(&values[index]),
                    needed.len(),
                    &mut evaluation.budget,
                )?;
                Ok(arrays::null_unless(&column, needed))
            };
            let axes = [axis(0)?, axis(1)?];
            let mut faults = Vec::new();
            let points = builder.build(&axes, &mut faults);
            for (row, fault) in faults {
                evaluation.fail(row, in_our_words(fault));
            }
            Ok(Arc::new(points))
        },
    ))
}

/// The decoder's advice is about the keys of `[geometry]`, which do not apply here.
fn in_our_words(fault: Fault) -> Fault {
    let (what, _) = fault.reason.split_once(';').unwrap_or((&fault.reason, ""));
    Fault::new(
        Cause::Geometry,
        format!(
            "{what}; the call is ST_Point(x, y[, srid]), where x is the longitude, and srid is \
             needed if the coordinates are not in degrees"
        ),
    )
}

/// An empty point has no position.
fn position(geometry: &[u8]) -> Outcome<(Position, Reference)> {
    match wkb::kind(geometry) {
        (GeometryType::Point, _) => wkb::as_point(geometry).ok_or(NoValue::Null),
        (other, _) => Err(fault(format!(
            "the geometry is a {}, not a point",
            other.name()
        ))),
    }
}

fn in_degrees(geometry: &[u8], globe: &mut Globe) -> Outcome<[f64; 2]> {
    let (position, reference) = position(geometry)?;
    Ok(globe.place(position, reference)?)
}

pub fn coordinate(call: Call, axis: usize) -> Checked {
    Ok(call
        .expect(&[Geometry])?
        .rows()
        .double(move |row| Ok(position(row.bytes(0))?.0[axis])))
}

/// The metres between two points, on WGS 84.
pub fn distance(call: Call) -> Checked {
    let mut globe = Globe::new(call.options.skips_datum_shift);
    let ellipsoid = Geodesic::wgs84();
    Ok(call
        .expect(&[Geometry, Geometry])?
        .rows()
        .double(move |row| {
            let [from_x, from_y] = in_degrees(row.bytes(0), &mut globe)?;
            let [to_x, to_y] = in_degrees(row.bytes(1), &mut globe)?;
            Ok(ellipsoid.inverse(from_y, from_x, to_y, to_x))
        }))
}

pub fn geohash(call: Call) -> Checked {
    const DIGITS: &str = "0123456789bcdefghjkmnpqrstuvwxyz";
    const BAD_LENGTH: &str = "the length of a geohash must be 1 to 20 characters";

    let mut globe = Globe::new(call.options.skips_datum_shift);
    let call = call.expect_optional(&[Geometry], &[Long])?;
    if call
        .constant_long(1)
        .is_some_and(|length| !GEOHASH_LENGTHS.contains(&length))
    {
        return Err(call.arguments[1].mistake(BAD_LENGTH));
    }
    Ok(call.rows().text(move |row, out| {
        let length = if row.has(1) {
            row.long(1)
        } else {
            GEOHASH_LENGTH_DEFAULT
        };
        if !GEOHASH_LENGTHS.contains(&length) {
            return Err(fault(BAD_LENGTH));
        }
        let degrees = in_degrees(row.bytes(0), &mut globe)?;
        // Each bit halves the cell, by longitude and by latitude in turn.
        let mut cell = [[-180.0, 180.0], [-90.0, 90.0]];
        let mut axis = 0;
        for _ in 0..length {
            let mut digit = 0;
            for _ in 0..5 {
                let middle = (cell[axis][0] + cell[axis][1]) / 2.0;
                let is_above = degrees[axis] >= middle;
                cell[axis][usize::from(!is_above)] = middle;
                digit = 2 * digit + usize::from(is_above);
                axis = 1 - axis;
            }
            out.push(&DIGITS[digit..=digit])?;
        }
        Ok(())
    }))
}
