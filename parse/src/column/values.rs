//! The builder of a column that is not nested.

use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};

use super::Builder;
use super::boolean::Booleans;
use super::number::Numbers;
use super::string::Strings;
use super::time::Timestamps;
use crate::value::typed::Value;

/// The usual builders stand here by their own types. Typed values come one at a time, and a virtual call for each
/// would cost more than its decoding.
#[repr(u8)]
pub(super) enum Values {
    Booleans(Booleans),
    Integers(Numbers<Int32Type>),
    Longs(Numbers<Int64Type>),
    Floats(Numbers<Float32Type>),
    Doubles(Numbers<Float64Type>),
    Strings(Strings),
    Timestamps(Timestamps),
    Other(Box<dyn Builder>),
}

impl Values {
    pub fn other(builder: impl Builder + 'static) -> Self {
        Self::Other(Box::new(builder))
    }

    pub fn builder(&mut self) -> &mut dyn Builder {
        match self {
            Self::Booleans(builder) => builder,
            Self::Integers(builder) => builder,
            Self::Longs(builder) => builder,
            Self::Floats(builder) => builder,
            Self::Doubles(builder) => builder,
            Self::Strings(builder) => builder,
            Self::Timestamps(builder) => builder,
            Self::Other(builder) => builder.as_mut(),
        }
    }

    /// `Builder::push`, for a value of the column's own kind. It declines all others.
    #[inline(always)]
    pub fn push_alike(&mut self, value: &Value) -> bool {
        match (value, self) {
            (Value::Boolean(_), Self::Booleans(builder)) => builder.push(value),
            (Value::Integer(_), Self::Integers(builder)) => builder.push(value),
            (Value::Integer(_), Self::Longs(builder)) => builder.push(value),
            (Value::Float(_), Self::Floats(builder)) => builder.push(value),
            (Value::Double(_), Self::Doubles(builder)) => builder.push(value),
            (Value::Text(_), Self::Strings(builder)) => builder.push(value),
            (Value::Time(_), Self::Timestamps(builder)) => builder.push(value),
            _ => false,
        }
    }
}
