//! `round`, `floor` and `ceil`.

use super::super::call::Parameter::{Any, Double, Long};
use super::super::call::{Call, Checked};
use super::super::cast::{convert, whole};
use super::super::decimal::{self, PRECISION_MAX};
use super::super::kind::Kind;
use super::super::outcome::{OVERFLOW, fault};
use super::super::row_wise::RowWise;

/// No double has a digit further from the point than this.
const PLACES_MAX: i64 = 400;

/// A half is rounded away from zero.
pub fn round(call: Call) -> Checked {
    let kind = call.kind(0).unwrap_or(Kind::Null);
    let parameter = if kind.digits().is_some() { Any } else { Double };
    let mut call = call.expect_optional(&[parameter], &[Long])?;
    let places = match call.arguments.get(1) {
        None => 0,
        Some(places) => call
            .constant_long(1)
            .ok_or_else(|| places.mistake("the number of decimal places must be a constant"))?,
    };
    let places = places.clamp(-PLACES_MAX, PLACES_MAX);
    let value = call.arguments.swap_remove(0);
    let rows = |value| RowWise::new(call.place, vec![value]);

    let Some((whole_digits, scale)) = kind.digits() else {
        let exact = move |value| round_digits(value, places);
        // With a constant power, the divisions fall away.
        if places == 0 {
            return Ok(rows(value).of_number(
                Kind::Double,
                |value| round_quickly(value, 1.0),
                exact,
            ));
        }
        if let Ok(exponent @ 1..=15) = u32::try_from(places) {
            let power = 10i64.pow(exponent) as f64;
            let quick = move |value| round_quickly(value, power);
            return Ok(rows(value).of_number(Kind::Double, quick, exact));
        }
        return Ok(rows(value).double(move |row| Ok(exact(row.double(0)))));
    };
    let places = places.min(scale.into());
    let new_scale = places.max(0);
    let rounded = move |digits| {
        let kept = decimal::rescale(digits, scale.into(), places)?;
        decimal::rescale(kept, places, new_scale)
            .filter(|&digits| decimal::fits(digits, PRECISION_MAX))
    };
    if kind.is_integer() {
        return Ok(rows(convert(value, Kind::Long)?).long(move |row| {
            let value = rounded(row.digits(0)).and_then(|digits| digits.try_into().ok());
            value.ok_or_else(|| fault(OVERFLOW))
        }));
    }
    let result = Kind::decimal(whole_digits + 1, new_scale as u8);
    Ok(rows(value).number(result, move |row| {
        rounded(row.digits(0)).ok_or_else(|| fault(OVERFLOW))
    }))
}

/// Rounds the digits that the value is written with, as Spark does. So 1.005 becomes 1.01, though the double is less.
fn round_digits(value: f64, places: i64) -> f64 {
    match decimal::parse(&format!("{value:e}"), places) {
        Some(digits) => decimal::to_double(digits, places),
        // It has no digit as far to the right as that.
        None => value,
    }
}

/// The same result as [`round_digits`], unless the value has too many digits. `power` is ten to the power of the places.
#[inline]
fn round_quickly(value: f64, power: f64) -> Option<f64> {
    // Adding it leaves no bits for a fraction. Unlike `floor`, that needs no call on any CPU.
    const WITHOUT_FRACTION: f64 = (3u64 << 51) as f64;
    let magnitude = value.abs();
    let scaled = magnitude * power;
    let below = scaled - 0.5 + WITHOUT_FRACTION - WITHOUT_FRACTION;
    // With so few digits, the double nearest to the halfway point is written as exactly that point.
    let halfway = (below + 0.5) / power;
    let rounded = if magnitude >= halfway {
        below + 1.0
    } else {
        below
    };
    (scaled < 1e14).then_some((rounded / power).copysign(value) + 0.0)
}

pub fn floor(call: Call) -> Checked {
    to_whole(call, f64::floor, i128::div_euclid)
}

pub fn ceil(call: Call) -> Checked {
    to_whole(call, f64::ceil, |digits, power| {
        -(-digits).div_euclid(power)
    })
}

fn to_whole(call: Call, of_double: fn(f64) -> f64, of_digits: fn(i128, i128) -> i128) -> Checked {
    match call.kind(0) {
        Some(Kind::Decimal(precision, scale)) => {
            let result = Kind::decimal(precision - scale + 1, 0);
            let power = 10i128.pow(scale.into());
            let rows = call.expect(&[Any])?.rows();
            Ok(rows.number(result, move |row| Ok(of_digits(row.digits(0), power))))
        }
        Some(kind) if kind.is_integer() => Ok(call.expect(&[Long])?.arguments.remove(0)),
        _ => Ok(call
            .expect(&[Double])?
            .rows()
            .long(move |row| whole(of_double(row.double(0))))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_rounds_as_the_digits_say_at_and_beside_each_half() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let places = rng.u32(..=15);
            let length = rng.u32(..14);
            let digits = 10 * rng.i64(0..10i64.pow(length)) + [0, 5][rng.usize(..2)];
            let near = decimal::to_double(digits.into(), i64::from(places) + 1);
            for value in [near, near.next_up(), near.next_down(), -near] {
                let quick = round_quickly(value, 10i64.pow(places) as f64).unwrap();
                let exact = round_digits(value, places.into());
                assert_eq!(quick.to_bits(), exact.to_bits(), "{value} to {places}");
            }
        }
    }
}
