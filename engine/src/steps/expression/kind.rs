//! The types of values in an expression, and which of them mix.

use std::fmt;

use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use geosluice_parse::{Type, schema};

use super::decimal::PRECISION_MAX;

/// What the operators and functions need to know of a type.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// The type of a `NULL` that nothing has given another.
    Null,
    Boolean,
    Short,
    Integer,
    Long,
    Float,
    Double,
    /// With its precision and scale.
    Decimal(u8, u8),
    Text,
    Binary,
    Geometry,
    Timestamp,
    Date,
    /// An interval in microseconds.
    Micros,
    /// The same, but of whole days.
    Days,
    Months,
    Struct,
    Array,
    Map,
}

impl Kind {
    pub fn of(field: &Field) -> Self {
        match field.data_type() {
            DataType::Null => Self::Null,
            DataType::Duration(_) => Self::Micros,
            DataType::Interval(_) => Self::Months,
            DataType::Struct(_) => Self::Struct,
            DataType::List(_) => Self::Array,
            DataType::Map(..) => Self::Map,
            _ => Self::of_type(&schema::kind(field)),
        }
    }

    pub fn of_type(kind: &Type) -> Self {
        match kind {
            Type::String => Self::Text,
            Type::Boolean => Self::Boolean,
            Type::Short => Self::Short,
            Type::Integer => Self::Integer,
            Type::Long => Self::Long,
            Type::Float => Self::Float,
            Type::Double => Self::Double,
            Type::Timestamp => Self::Timestamp,
            Type::Date => Self::Date,
            Type::Geometry => Self::Geometry,
            Type::Binary => Self::Binary,
            Type::Decimal(precision, scale) => Self::Decimal(*precision, *scale),
            Type::Struct(_) => Self::Struct,
            Type::List(_) => Self::Array,
            Type::Map(_) => Self::Map,
        }
    }

    /// It is for the kinds that [`Self::is_plain`] is true of.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Short => DataType::Int16,
            Self::Integer => DataType::Int32,
            Self::Long => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal(precision, scale) => DataType::Decimal128(precision, scale as i8),
            Self::Text => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Date => DataType::Date32,
            Self::Micros | Self::Days => DataType::Duration(TimeUnit::Microsecond),
            Self::Months => DataType::Interval(IntervalUnit::YearMonth),
            Self::Geometry | Self::Struct | Self::Array | Self::Map => {
                unreachable!("only its field says all about a {self}")
            }
        }
    }

    /// Whether the kind says all about the type. Values of such a kind can be compared.
    pub fn is_plain(self) -> bool {
        !matches!(
            self,
            Self::Geometry | Self::Struct | Self::Array | Self::Map
        )
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Short | Self::Integer | Self::Long)
    }

    pub fn is_number(self) -> bool {
        self.is_integer() || matches!(self, Self::Float | Self::Double | Self::Decimal(..))
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Timestamp | Self::Date)
    }

    pub fn is_interval(self) -> bool {
        matches!(self, Self::Micros | Self::Days | Self::Months)
    }

    /// The kind in which it is computed with.
    pub fn widened(self) -> Self {
        match self {
            Self::Short | Self::Integer => Self::Long,
            Self::Float => Self::Double,
            other => other,
        }
    }

    /// The digits before and after the point of a number that is exact.
    pub fn digits(self) -> Option<(u8, u8)> {
        match self {
            Self::Short => Some((5, 0)),
            Self::Integer => Some((10, 0)),
            Self::Long => Some((19, 0)),
            Self::Decimal(precision, scale) => Some((precision - scale, scale)),
            _ => None,
        }
    }

    /// A decimal with these digits before and after the point. Those before it give way if there are too many.
    pub fn decimal(whole: u8, scale: u8) -> Self {
        Self::Decimal((whole + scale).clamp(1, PRECISION_MAX), scale)
    }

    /// The kind that both become without a `CAST`, if there is one.
    pub fn common(self, other: Self) -> Option<Self> {
        self.absorbing(other).or_else(|| other.absorbing(self))
    }

    fn absorbing(self, other: Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self),
            (_, Self::Null)
            | (Self::Timestamp, Self::Date)
            | (Self::Micros, Self::Days)
            | (Self::Timestamp | Self::Date | Self::Binary | Self::Boolean, Self::Text) => {
                Some(self)
            }
            _ if self.is_integer() && other.is_integer() => Some(Self::Long),
            _ if self.is_number() && other.is_number() => {
                let Some((one, other)) = self.digits().zip(other.digits()) else {
                    return Some(Self::Double);
                };
                let whole = one.0.max(other.0);
                let scale = one.1.max(other.1);
                if whole + scale > PRECISION_MAX {
                    return Some(Self::Double);
                }
                Some(Self::decimal(whole, scale))
            }
            _ => None,
        }
    }
}

/// As a message names a value of this kind.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "NULL",
            Self::Boolean => "a boolean",
            Self::Short => "a short",
            Self::Integer => "an integer",
            Self::Long => "a long",
            Self::Float => "a float",
            Self::Double => "a double",
            Self::Decimal(precision, scale) => return write!(f, "a decimal({precision},{scale})"),
            Self::Text => "text",
            Self::Binary => "a binary value",
            Self::Geometry => "a geometry",
            Self::Timestamp => "a timestamp",
            Self::Date => "a date",
            Self::Micros | Self::Days => "an interval",
            Self::Months => "an interval of months",
            Self::Struct => "a struct",
            Self::Array => "an array",
            Self::Map => "a map",
        })
    }
}
