//! Says which types of column can hold a field, and in what form its values are sent to each.

use geosluice_parse::Type;
use postgres::types::Type as SqlType;

use super::catalog::{StoredColumn, numeric_limits};

/// Types other than text that PostgreSQL can make from text.
const PARSED_TYPES: [&str; 8] = [
    "citext", "uuid", "inet", "cidr", "macaddr", "json", "jsonb", "xml",
];

/// How a column stores its values.
#[derive(Debug, Clone, PartialEq)]
pub enum Storage {
    Boolean,
    Smallint,
    Integer,
    Bigint,
    Real,
    Double,
    /// With its precision and scale, if it has them.
    Numeric(Option<(i32, i32)>),
    Text {
        chars_max: Option<usize>,
    },
    /// A type such as `uuid` or an enum. Its values are sent as text, and the server parses them.
    Parsed,
    Timestamp {
        has_zone: bool,
    },
    Date,
    Bytes,
    Jsonb,
    /// `geometry` or `geography`, with the geometry type that it is limited to, such as `PointZ`.
    Spatial(Option<String>),
}

impl Storage {
    /// `None` if the column cannot hold values of this kind.
    pub fn of(column: &StoredColumn, kind: &Type) -> Option<Self> {
        let storage = match column.type_name.as_str() {
            "bool" => Self::Boolean,
            "int2" => Self::Smallint,
            "int4" => Self::Integer,
            "int8" => Self::Bigint,
            "float4" => Self::Real,
            "float8" => Self::Double,
            "numeric" => Self::Numeric(numeric_limits(column.modifier)),
            "text" | "varchar" | "bpchar" => Self::Text {
                chars_max: column.chars_max(),
            },
            "timestamptz" => Self::Timestamp { has_zone: true },
            "timestamp" => Self::Timestamp { has_zone: false },
            "date" => Self::Date,
            "bytea" => Self::Bytes,
            "jsonb" if kind.is_nested() => Self::Jsonb,
            _ if column.is_spatial() => Self::Spatial(column.geometry_type().map(str::to_owned)),
            name if column.is_enum || PARSED_TYPES.contains(&name) => Self::Parsed,
            _ => return None,
        };
        Some(storage).filter(|storage| storage.takes(kind))
    }

    fn takes(&self, kind: &Type) -> bool {
        let is_text = *kind == Type::String || kind.is_nested();
        match self {
            Self::Boolean => *kind == Type::Boolean,
            Self::Smallint
            | Self::Integer
            | Self::Bigint
            | Self::Real
            | Self::Double
            | Self::Numeric(_) => kind.is_number(),
            Self::Text { .. } => is_text || kind.is_number() || *kind == Type::Boolean,
            Self::Parsed => is_text,
            Self::Timestamp { .. } => matches!(kind, Type::Timestamp | Type::Date),
            Self::Date => *kind == Type::Date,
            Self::Bytes => *kind == Type::Binary,
            Self::Jsonb => kind.is_nested(),
            Self::Spatial(_) => *kind == Type::Geometry,
        }
    }

    /// The type of field that has just the values of this column, if it is one of numbers.
    pub fn number_type(&self) -> Option<Type> {
        match *self {
            Self::Smallint => Some(Type::Short),
            Self::Integer => Some(Type::Integer),
            Self::Bigint => Some(Type::Long),
            Self::Real => Some(Type::Float),
            Self::Double => Some(Type::Double),
            Self::Numeric(Some((precision, scale))) => Some(Type::Decimal(
                precision.try_into().ok()?,
                scale.try_into().ok()?,
            )),
            _ => None,
        }
    }

    /// The type of an array of the values as they are sent.
    pub fn array_type(&self) -> SqlType {
        match self {
            Self::Boolean => SqlType::BOOL_ARRAY,
            Self::Smallint => SqlType::INT2_ARRAY,
            Self::Integer => SqlType::INT4_ARRAY,
            Self::Bigint => SqlType::INT8_ARRAY,
            Self::Real => SqlType::FLOAT4_ARRAY,
            Self::Double => SqlType::FLOAT8_ARRAY,
            Self::Numeric(_) => SqlType::NUMERIC_ARRAY,
            Self::Text { .. } | Self::Parsed => SqlType::TEXT_ARRAY,
            Self::Timestamp { has_zone: true } => SqlType::TIMESTAMPTZ_ARRAY,
            Self::Timestamp { has_zone: false } => SqlType::TIMESTAMP_ARRAY,
            Self::Date => SqlType::DATE_ARRAY,
            Self::Bytes | Self::Spatial(_) => SqlType::BYTEA_ARRAY,
            Self::Jsonb => SqlType::JSONB_ARRAY,
        }
    }

    /// Whether an item of that array must be cast to the column's type.
    pub fn needs_cast(&self) -> bool {
        matches!(self, Self::Parsed | Self::Spatial(_))
    }
}
