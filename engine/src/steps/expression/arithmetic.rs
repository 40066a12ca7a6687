//! The arithmetic and bitwise operators, on numbers, times and intervals.

use arrow_buffer::ArrowNativeType;
use geosluice_parse::civil::{self, DAY};
use geosluice_parse::{Cause, Fault};

use super::cast::{convert, whole};
use super::decimal::{self, PRECISION_MAX};
use super::kind::Kind;
use super::mistake::Mistake;
use super::node::Node;
use super::outcome::{NOT_FINITE, OUT_OF_CALENDAR, OVERFLOW, Outcome, fault};
use super::row_wise::RowWise;
use super::{arrays, literal};

const DIVISION_BY_ZERO: &str = "division by zero; nullif(divisor, 0) makes the result null";

#[derive(Clone, Copy, PartialEq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `DIV`
    Quotient,
    Remainder,
    BitAnd,
    BitOr,
    BitXor,
}

use Arithmetic::{Add, BitAnd, BitOr, BitXor, Divide, Multiply, Quotient, Remainder, Subtract};

impl Arithmetic {
    fn symbol(self) -> &'static str {
        match self {
            Add => "+",
            Subtract => "-",
            Multiply => "*",
            Divide => "/",
            Quotient => "DIV",
            Remainder => "%",
            BitAnd => "&",
            BitOr => "|",
            BitXor => "^",
        }
    }

    fn is_bitwise(self) -> bool {
        matches!(self, BitAnd | BitOr | BitXor)
    }

    pub fn apply(self, left: Node, right: Node) -> Result<Node, Mistake> {
        let kinds = [left.kind(), right.kind()];
        let are_all =
            |is: fn(Kind) -> bool| kinds.iter().all(|&kind| is(kind) || kind == Kind::Null);
        if are_all(Kind::is_integer) && self != Divide {
            return Ok(self.of_longs(convert(left, Kind::Long)?, convert(right, Kind::Long)?));
        }
        if are_all(Kind::is_number) && !self.is_bitwise() {
            return self.of_fractions(left, right);
        }
        self.of_times(left, right)
    }

    fn of_longs(self, left: Node, right: Node) -> Node {
        let operands = Operands::new(self, Kind::Long, left, right);
        match self {
            Add => operands.zip(i64::checked_add),
            Subtract => operands.zip(i64::checked_sub),
            Multiply => operands.zip(i64::checked_mul),
            Divide | Quotient => operands.zip(i64::checked_div),
            Remainder => operands.zip(|a: i64, b| (b != 0).then(|| a.wrapping_rem(b))),
            BitAnd => operands.zip(|a: i64, b| Some(a & b)),
            BitOr => operands.zip(|a: i64, b| Some(a | b)),
            BitXor => operands.zip(|a: i64, b| Some(a ^ b)),
        }
    }

    fn of_fractions(self, left: Node, right: Node) -> Result<Node, Mistake> {
        let digits = left.kind().digits().zip(right.kind().digits());
        if let Some(((left_whole, left_scale), (right_whole, right_scale))) = digits {
            if self == Multiply && left_scale + right_scale <= PRECISION_MAX {
                let result = Kind::decimal(left_whole + right_whole, left_scale + right_scale);
                let left = convert(left, Kind::decimal(left_whole, left_scale))?;
                let right = convert(right, Kind::decimal(right_whole, right_scale))?;
                return Ok(self.of_decimals(result, left, right));
            }
            if !matches!(self, Multiply | Divide) {
                let scale = left_scale.max(right_scale);
                let result = Kind::decimal(left_whole.max(right_whole) + 1, scale);
                return Ok(self.of_decimals(
                    result,
                    convert(left, result)?,
                    convert(right, result)?,
                ));
            }
        }
        Ok(self.of_doubles(convert(left, Kind::Double)?, convert(right, Kind::Double)?))
    }

    fn of_decimals(self, result: Kind, left: Node, right: Node) -> Node {
        if self == Quotient {
            let operands = Operands::new(self, Kind::Long, left, right);
            return operands.zip(|a: i128, b| i64::try_from(a.checked_div(b)?).ok());
        }
        let compute = match self {
            Add => i128::checked_add,
            Subtract => i128::checked_sub,
            Multiply => i128::checked_mul,
            _ => i128::checked_rem,
        };
        Operands::new(self, result, left, right)
            .zip(move |a, b| compute(a, b).filter(|&digits| decimal::fits(digits, PRECISION_MAX)))
    }

    fn of_doubles(self, left: Node, right: Node) -> Node {
        let finite = |value: f64| value.is_finite().then_some(value);
        let result = if self == Quotient {
            Kind::Long
        } else {
            Kind::Double
        };
        let operands = Operands::new(self, result, left, right);
        match self {
            Add => operands.zip(move |a: f64, b| finite(a + b)),
            Subtract => operands.zip(move |a: f64, b| finite(a - b)),
            Multiply => operands.zip(move |a: f64, b| finite(a * b)),
            Divide => operands.zip(move |a: f64, b| finite(a / b)),
            Quotient => operands.zip(move |a: f64, b| whole(finite(a / b)?).ok()),
            _ => operands.zip(move |a: f64, b| finite(a % b)),
        }
    }

    fn of_times(self, left: Node, right: Node) -> Result<Node, Mistake> {
        use Kind::{Date, Days, Micros, Months, Null, Text, Timestamp};

        let place = left.place;
        let sign = if self == Subtract { -1 } else { 1 };
        let rows = |left, right| RowWise::new(place, vec![left, right]);
        Ok(match (left.kind(), self, right.kind()) {
            (Text | Null, Add | Subtract, Micros | Days | Months)
            | (Text | Null | Date, Subtract, Timestamp)
            | (Date, Add | Subtract, Micros) => {
                return self.of_times(convert(left, Timestamp)?, right);
            }
            (Timestamp, Subtract, Date | Text | Null) => {
                return self.of_times(left, convert(right, Timestamp)?);
            }
            (Date, Subtract, Text) | (Text, Subtract, Date) => {
                return self.of_times(convert(left, Date)?, convert(right, Date)?);
            }
            (Timestamp, Add, Null) => return self.of_times(left, convert(right, Micros)?),
            (amount, Add, time) if time.is_time() && !amount.is_time() => {
                return self.of_times(right, left);
            }
            (factor, Multiply, Micros | Days) if factor.is_number() => {
                return self.of_times(right, left);
            }
            (Timestamp, Add | Subtract, Micros | Days) => rows(left, right).timestamp(move |row| {
                Ok(row.long(0).saturating_add(row.long(1).saturating_mul(sign)))
            }),
            (Timestamp, Add | Subtract, Months) => {
                rows(left, right).timestamp(move |row| add_months(row.long(0), sign * row.long(1)))
            }
            (Date, Add | Subtract, Months) => {
                rows(left, right).date(move |row| add_months(row.long(0) * DAY, sign * row.long(1)))
            }
            (Date, Add | Subtract, amount)
                if amount.is_integer() || matches!(amount, Days | Null) =>
            {
                let unit = if amount == Days { sign } else { sign * DAY };
                let right = if amount == Days {
                    right
                } else {
                    convert(right, Kind::Long)?
                };
                rows(left, right).date(move |row| {
                    Ok(row
                        .long(1)
                        .saturating_mul(unit)
                        .saturating_add(row.long(0) * DAY))
                })
            }
            (Timestamp, Subtract, Timestamp) => {
                Operands::new(self, Micros, left, right).zip(i64::checked_sub)
            }
            (Date, Subtract, Date) => {
                rows(left, right).number(Days, |row| Ok((row.long(0) - row.long(1)) * DAY))
            }
            (one @ (Micros | Days), Add | Subtract, other @ (Micros | Days)) => {
                let result = if one == other { one } else { Micros };
                let compute = if self == Add {
                    i64::checked_add
                } else {
                    i64::checked_sub
                };
                Operands::new(self, result, left, right).zip(compute)
            }
            (Micros | Days, Multiply | Divide, factor) if factor.is_number() => {
                rows(left, convert(right, Kind::Double)?).number(Micros, move |row| match self {
                    Multiply => whole((row.long(0) as f64 * row.double(1)).round()),
                    _ if row.double(1) == 0.0 => Err(fault(DIVISION_BY_ZERO)),
                    _ => whole((row.long(0) as f64 / row.double(1)).round()),
                })
            }
            _ => return Err(self.misfit(&left, &right)),
        })
    }

    fn misfit(self, left: &Node, right: &Node) -> Mistake {
        let kinds = [left.kind(), right.kind()];
        let advice = if self.is_bitwise() {
            "; it needs whole numbers"
        } else if kinds.contains(&Kind::Timestamp) {
            "; to move a time, add an interval such as INTERVAL 5 MINUTES"
        } else if kinds == [Kind::Text; 2] && self == Add {
            "; use || to join text, or CAST to convert it to a number"
        } else if kinds.contains(&Kind::Text) || kinds.contains(&Kind::Boolean) {
            "; use CAST to convert it to a number"
        } else {
            ""
        };
        let symbol = self.symbol();
        let at_fault = if left.kind().is_number() { right } else { left };
        at_fault.mistake(format!(
            "`{symbol}` cannot be applied to {} and {}{advice}",
            kinds[0], kinds[1]
        ))
    }
}

pub fn negate(node: Node) -> Result<Node, Mistake> {
    let place = node.place;
    let kind = node.kind();
    let rows = |node| RowWise::new(place, vec![node]);
    match kind {
        Kind::Decimal(..) => Ok(rows(node).number(kind, |row| Ok(-row.digits(0)))),
        Kind::Months => Ok(rows(node).number(kind, |row| {
            i32::try_from(-row.long(0)).map_err(|_| fault(OVERFLOW))
        })),
        Kind::Micros | Kind::Days => Ok(rows(node).number(kind, |row| {
            row.long(0).checked_neg().ok_or_else(|| fault(OVERFLOW))
        })),
        _ if kind.is_number() || kind == Kind::Null => {
            Multiply.apply(literal::long(-1, place), node)
        }
        _ => Err(node.mistake(format!(
            "`-` cannot be applied to {kind}; use CAST to convert it to a number"
        ))),
    }
}

/// A day that the new month lacks becomes its last.
fn add_months(micros: i64, months: i64) -> Outcome<i64> {
    let (year, month, day) = civil::date(micros.div_euclid(DAY));
    let months = i64::from(year * 12 + month - 1) + months;
    let year = u32::try_from(months.div_euclid(12)).unwrap_or(0);
    let month = months.rem_euclid(12) as u32 + 1;
    let days = (1..=day)
        .rev()
        .find_map(|day| civil::days(year, month, day));
    Ok(days.ok_or_else(|| fault(OUT_OF_CALENDAR))? * DAY + micros.rem_euclid(DAY))
}

/// Two operands that are stored as the same kind of number.
struct Operands {
    divides: bool,
    result: Kind,
    left: Node,
    right: Node,
}

impl Operands {
    fn new(operator: Arithmetic, result: Kind, left: Node, right: Node) -> Self {
        Self {
            divides: matches!(operator, Divide | Quotient | Remainder),
            result,
            left,
            right,
        }
    }

    /// Computes every row, needed or not, in a loop without branches. Only if one fails are the needed rows searched.
    fn zip<N: ArrowNativeType, R: ArrowNativeType>(
        self,
        compute: impl Fn(N, N) -> Option<R> + Send + 'static,
    ) -> Node {
        let Self {
            divides,
            result,
            left,
            right,
        } = self;
        let place = left.place;
        let data_type = result.data_type();
        // Spark evaluates a divisor first, so a null one hides a fault in the dividend.
        let operands = if divides {
            vec![right, left]
        } else {
            vec![left, right]
        };
        Node::strict(
            result,
            place,
            operands,
            move |values, evaluation, needed| {
                let left = arrays::numbers::<N>(&values[usize::from(divides)]);
                let right = arrays::numbers::<N>(&values[usize::from(!divides)]);
                let (results, has_failed) = zip_all(&left, &right, &compute);
                let value = |values: &[N], row| values[arrays::index_of(values.len(), row)];
                if has_failed {
                    for row in needed.set_indices() {
                        if compute(value(&left, row), value(&right, row)).is_some() {
                            continue;
                        }
                        let reason = if divides && value(&right, row) == N::default() {
                            DIVISION_BY_ZERO
                        } else if result == Kind::Double {
                            NOT_FINITE
                        } else {
                            OVERFLOW
                        };
                        evaluation.fail(row, Fault::new(Cause::Value, reason));
                    }
                }
                Ok(arrays::of_numbers(
                    &data_type,
                    results,
                    arrays::nulls_unless(needed),
                ))
            },
        )
    }
}

/// Either side may be a constant. Also returns whether any row has failed.
#[inline]
fn zip_all<N: Copy, R: Copy + Default>(
    left: &[N],
    right: &[N],
    compute: &impl Fn(N, N) -> Option<R>,
) -> (Vec<R>, bool) {
    match (left, right) {
        (&[a], _) => arrays::collect_all(right.iter().map(|&b| compute(a, b))),
        (_, &[b]) => arrays::collect_all(left.iter().map(|&a| compute(a, b))),
        _ => arrays::collect_all(left.iter().zip(right).map(|(&a, &b)| compute(a, b))),
    }
}
