//! Reads Avro's scalar values, which are those that hold no others, and applies their logical
//! types.

use std::io::Write;

use super::{DecodeError, Input, Logical, Node};
use crate::value::typed::{Time, Value};

/// The highest precision and scale.
pub(super) const DECIMAL_DIGITS_MAX: u16 = 1000;
/// The longest decimal that is read. It is enough for the highest precision.
const DECIMAL_BYTES_MAX: usize = 420;

/// How a value is encoded, and what it means. `size` is that of a `fixed`, or `None` for `bytes`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(u8)]
pub(crate) enum Scalar {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    Bytes {
        size: Option<usize>,
    },
    Date,
    Timestamp {
        nanos_per_unit: i64,
        is_local: bool,
    },
    Decimal {
        size: Option<usize>,
        scale: u16,
    },
    /// Debezium's record of a scale and the bytes of a decimal.
    VariableDecimal,
    Uuid,
    /// One of the three 32-bit numbers in a duration.
    Unsigned,
}

impl Scalar {
    /// Returns `None` for null, an enum, and the types that hold other values.
    pub fn of(node: &Node) -> Option<Self> {
        Some(match *node {
            Node::Boolean => Self::Boolean,
            Node::Int(Logical::Date) => Self::Date,
            Node::Int(_) => Self::Int,
            Node::Long(Logical::Timestamp {
                nanos_per_unit,
                is_local,
            }) => Self::Timestamp {
                nanos_per_unit,
                is_local,
            },
            Node::Long(_) => Self::Long,
            Node::Float => Self::Float,
            Node::Double => Self::Double,
            Node::String => Self::String,
            Node::Bytes(logical) => Self::of_bytes(None, logical),
            Node::Fixed(size, logical) => Self::of_bytes(Some(size), logical),
            _ => return None,
        })
    }

    fn of_bytes(size: Option<usize>, logical: Logical) -> Self {
        match logical {
            Logical::Decimal { scale, .. } => Self::Decimal {
                size,
                scale: scale as u16,
            },
            Logical::Uuid => Self::Uuid,
            Logical::DurationPart => Self::Unsigned,
            _ => Self::Bytes { size },
        }
    }

    /// Reads the next value and passes it to `take`. The text of a UUID or a long decimal goes into
    /// `buffer`.
    ///
    /// The value is not returned, because it would then be copied just after it was written, which
    /// stalls the CPU.
    #[inline(always)]
    pub fn read(
        &self,
        input: &mut Input,
        buffer: &mut Vec<u8>,
        take: impl FnOnce(&Value),
    ) -> Result<(), DecodeError> {
        match *self {
            Self::Boolean => take(&Value::Boolean(input.boolean()?)),
            Self::Int => take(&Value::Integer(input.int()?.into())),
            Self::Long => take(&Value::Integer(input.long()?)),
            Self::Float => take(&Value::Float(f32::from_le_bytes(input.array()?))),
            Self::Double => take(&Value::Double(f64::from_le_bytes(input.array()?))),
            Self::String => take(&Value::Text(input.string()?)),
            Self::Bytes { size } => take(&Value::Bytes(input.bytes(size)?)),
            Self::Date => take(&Value::Date(input.int()?)),
            Self::Timestamp {
                nanos_per_unit,
                is_local,
            } => take(&Value::Time(Time {
                count: input.long()?,
                nanos_per_unit,
                is_local,
            })),
            Self::Decimal { size, scale } => {
                take(&decimal(input.bytes(size)?, scale, buffer).ok_or(DecodeError::Malformed)?);
            }
            Self::VariableDecimal => {
                let scale = input
                    .int()?
                    .try_into()
                    .map_err(|_| DecodeError::Malformed)?;
                take(&decimal(input.bytes(None)?, scale, buffer).ok_or(DecodeError::Malformed)?);
            }
            Self::Uuid => take(&uuid(input.array()?, buffer)),
            Self::Unsigned => take(&Value::Integer(u32::from_le_bytes(input.array()?).into())),
        }
        Ok(())
    }
}

fn uuid(bytes: [u8; 16], buffer: &mut Vec<u8>) -> Value<'_> {
    buffer.clear();
    write!(buffer, "{:032x}", u128::from_be_bytes(bytes)).expect("a vector takes any bytes");
    for position in [20, 16, 12, 8] {
        buffer.insert(position, b'-');
    }
    Value::Text(buffer)
}

/// Reads a decimal from big-endian two's complement. One that is too long for an `i128` becomes
/// text.
pub(crate) fn decimal<'v>(bytes: &[u8], scale: u16, buffer: &'v mut Vec<u8>) -> Option<Value<'v>> {
    if scale > DECIMAL_DIGITS_MAX {
        return None;
    }
    let is_negative = *bytes.first()? >= 0x80;
    if bytes.len() <= 16 {
        let mut padded = [if is_negative { 0xFF } else { 0 }; 16];
        padded[16 - bytes.len()..].copy_from_slice(bytes);
        let unscaled = i128::from_be_bytes(padded);
        return Some(Value::Decimal { unscaled, scale });
    }
    if bytes.len() > DECIMAL_BYTES_MAX {
        return None;
    }
    let scale = usize::from(scale);
    // The magnitude of a negative number is its bits inverted, plus one.
    let mut digits = vec![0; scale + 1];
    for &byte in bytes {
        multiply_and_add(&mut digits, 256, if is_negative { !byte } else { byte });
    }
    buffer.clear();
    if is_negative {
        multiply_and_add(&mut digits, 1, 1);
        buffer.push(b'-');
    }
    buffer.extend(digits.iter().rev().map(|digit| b'0' + digit));
    if scale > 0 {
        buffer.insert(buffer.len() - scale, b'.');
    }
    Some(Value::Digits(buffer))
}

/// Computes `digits * factor + addend` in place. The digits are decimal, with the lowest first.
fn multiply_and_add(digits: &mut Vec<u8>, factor: u32, addend: u8) {
    let mut carry = u32::from(addend);
    for digit in digits.iter_mut() {
        carry += u32::from(*digit) * factor;
        *digit = (carry % 10) as u8;
        carry /= 10;
    }
    while carry > 0 {
        digits.push((carry % 10) as u8);
        carry /= 10;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_of_over_16_bytes_becomes_its_digits() {
        let mut buffer = Vec::new();
        let short = decimal(&[0xFF, 0x00], 2, &mut buffer);
        assert_eq!(
            short,
            Some(Value::Decimal {
                unscaled: -256,
                scale: 2
            })
        );

        let mut minus_256 = [0xFF; 17];
        minus_256[16] = 0x00;
        assert_eq!(
            decimal(&minus_256, 4, &mut buffer),
            Some(Value::Digits(b"-0.0256"))
        );
    }
}
