//! The builder of a column that is not nested, whatever its type.
//!
//! The common builders are variants of an enum, and not trait objects. Typed values come one at a
//! time, and a virtual call for each would cost more than decoding it.

use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};

use super::boolean::BooleanBuilder;
use super::builder::Builder;
use super::number::NumberBuilder;
use super::string::StringBuilder;
use super::time::TimestampBuilder;
use crate::value::typed::Value;

#[repr(u8)]
pub(super) enum AnyBuilder {
    Boolean(BooleanBuilder),
    Integer(NumberBuilder<Int32Type>),
    Long(NumberBuilder<Int64Type>),
    Float(NumberBuilder<Float32Type>),
    Double(NumberBuilder<Float64Type>),
    String(StringBuilder),
    Timestamp(TimestampBuilder),
    Other(Box<dyn Builder>),
}

impl AnyBuilder {
    pub fn other(builder: impl Builder + 'static) -> Self {
        Self::Other(Box::new(builder))
    }

    pub fn as_dyn(&mut self) -> &mut dyn Builder {
        match self {
            Self::Boolean(builder) => builder,
            Self::Integer(builder) => builder,
            Self::Long(builder) => builder,
            Self::Float(builder) => builder,
            Self::Double(builder) => builder,
            Self::String(builder) => builder,
            Self::Timestamp(builder) => builder,
            Self::Other(builder) => builder.as_mut(),
        }
    }

    /// `Builder::push` without a virtual call. It returns false unless the value has the column's
    /// own type.
    #[inline(always)]
    pub fn push_same_type(&mut self, value: &Value) -> bool {
        match (value, self) {
            (Value::Boolean(_), Self::Boolean(builder)) => builder.push(value),
            (Value::Integer(_), Self::Integer(builder)) => builder.push(value),
            (Value::Integer(_), Self::Long(builder)) => builder.push(value),
            (Value::Float(_), Self::Float(builder)) => builder.push(value),
            (Value::Double(_), Self::Double(builder)) => builder.push(value),
            (Value::Text(_), Self::String(builder)) => builder.push(value),
            (Value::Time(_), Self::Timestamp(builder)) => builder.push(value),
            _ => false,
        }
    }
}
