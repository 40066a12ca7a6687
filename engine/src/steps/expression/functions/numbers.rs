//! Functions of numbers, other than those that round.

use super::super::arithmetic::Arithmetic;
use super::super::call::Parameter::{Any, Double, Long};
use super::super::call::{Call, Checked};
use super::super::compare::Comparison;
use super::super::kind::Kind;
use super::super::outcome::{NoValue, OVERFLOW, fault};
use super::super::{literal, logic};

pub fn of_one(call: Call, compute: fn(f64) -> f64) -> Checked {
    let rows = call.expect(&[Double])?.rows();
    Ok(rows.double(move |row| Ok(compute(row.double(0)))))
}

pub fn of_two(call: Call, compute: fn(f64, f64) -> f64) -> Checked {
    let rows = call.expect(&[Double, Double])?.rows();
    Ok(rows.double(move |row| Ok(compute(row.double(0), row.double(1)))))
}

/// Adding zero turns -0.0 into 0.0, which would otherwise give half a turn.
pub fn atan2(y: f64, x: f64) -> f64 {
    (y + 0.0).atan2(x + 0.0)
}

/// As in Spark, that of zero or less is null.
pub fn logarithm(call: Call, compute: fn(f64) -> f64) -> Checked {
    Ok(call
        .expect(&[Double])?
        .rows()
        .double(move |row| match row.double(0) {
            value if value > 0.0 => Ok(compute(value)),
            _ => Err(NoValue::Null),
        }))
}

pub fn pi(call: Call) -> Checked {
    Ok(literal::double(
        std::f64::consts::PI,
        call.expect(&[])?.place,
    ))
}

pub fn abs(call: Call) -> Checked {
    match call.kind(0) {
        Some(kind @ Kind::Decimal(..)) => {
            let rows = call.expect(&[Any])?.rows();
            Ok(rows.number(kind, |row| Ok(row.digits(0).abs())))
        }
        Some(kind @ (Kind::Micros | Kind::Days)) => {
            let rows = call.expect(&[Any])?.rows();
            Ok(rows.number(kind, |row| {
                row.long(0).checked_abs().ok_or_else(|| fault(OVERFLOW))
            }))
        }
        Some(kind) if kind.is_integer() => {
            let rows = call.expect(&[Long])?.rows();
            Ok(rows.long(|row| row.long(0).checked_abs().ok_or_else(|| fault(OVERFLOW))))
        }
        _ => Ok(call
            .expect(&[Double])?
            .rows()
            .double(|row| Ok(row.double(0).abs()))),
    }
}

pub fn sign(call: Call) -> Checked {
    of_one(
        call,
        |value| if value == 0.0 { value } else { value.signum() },
    )
}

pub fn remainder(call: Call) -> Checked {
    let [dividend, divisor] = call.exactly()?;
    Arithmetic::Remainder.apply(dividend, divisor)
}

/// `pmod(-10, 360)` is 350.
pub fn positive_remainder(call: Call) -> Checked {
    let place = call.place;
    let [dividend, divisor] = call.exactly()?;
    divisor.shared(|divisor| {
        Arithmetic::Remainder
            .apply(dividend, divisor())?
            .shared(|remainder| {
                let is_negative = Comparison::Less.apply(remainder(), literal::long(0, place))?;
                let sum = Arithmetic::Add.apply(remainder(), divisor())?;
                let raised = Arithmetic::Remainder.apply(sum, divisor())?;
                logic::case(vec![is_negative], vec![raised, remainder()])
            })
    })
}

/// As in Java, only the low six bits of the distance count.
pub fn shift(call: Call, compute: fn(i64, u32) -> i64) -> Checked {
    let rows = call.expect(&[Long, Long])?.rows();
    Ok(rows.long(move |row| Ok(compute(row.long(0), row.long(1) as u32))))
}
