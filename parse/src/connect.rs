//! Kafka Connect's schemas, and the names by which it and Debezium give a plain type its meaning.
//!
//! The names stand in Connect's own JSON, and as `connect.name` in the Avro that it writes.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::definition::ddl::TYPE_DEPTH_MAX;
use crate::definition::{Field, Type};

/// What a type's name says about its values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Meaning {
    /// Days since 1970.
    Date,
    /// Units since 1970.
    Timestamp { nanos_per_unit: i64, is_local: bool },
    /// A time in ISO 8601.
    TimestampText,
    /// The bytes of an integer, whose scale is the parameter `scale`.
    Decimal,
    /// A struct of `scale` and the bytes `value`.
    VariableDecimal,
    /// A struct with `wkb` and `srid`.
    Geometry,
}

impl Meaning {
    pub fn of_name(name: &str) -> Option<Self> {
        // Debezium's counts are those of a column that has no time zone.
        let local = |nanos_per_unit| Self::Timestamp {
            nanos_per_unit,
            is_local: true,
        };
        Some(match name {
            "org.apache.kafka.connect.data.Date" | "io.debezium.time.Date" => Self::Date,
            "org.apache.kafka.connect.data.Timestamp" => Self::Timestamp {
                nanos_per_unit: 1_000_000,
                is_local: false,
            },
            "io.debezium.time.Timestamp" => local(1_000_000),
            "io.debezium.time.MicroTimestamp" => local(1000),
            "io.debezium.time.NanoTimestamp" => local(1),
            "io.debezium.time.ZonedTimestamp" | "io.debezium.time.IsoTimestamp" => {
                Self::TimestampText
            }
            "org.apache.kafka.connect.data.Decimal" => Self::Decimal,
            "io.debezium.data.VariableScaleDecimal" => Self::VariableDecimal,
            "io.debezium.data.geometry.Point"
            | "io.debezium.data.geometry.Geometry"
            | "io.debezium.data.geometry.Geography" => Self::Geometry,
            _ => return None,
        })
    }

    /// The type of a field that holds such values.
    pub fn field_type(self, parameters: &Map<String, Value>) -> Type {
        match self {
            Self::Date => Type::Date,
            Self::Timestamp { .. } | Self::TimestampText => Type::Timestamp,
            Self::Decimal => {
                let (precision, scale) = precision_and_scale(parameters).unwrap_or_default();
                Type::decimal(precision, scale).unwrap_or(Type::String)
            }
            // No one scale suits every value.
            Self::VariableDecimal => Type::Double,
            Self::Geometry => Type::Geometry,
        }
    }
}

/// Those of a decimal. Connect needs no precision, and the widest that a field can have is then taken.
pub(crate) fn precision_and_scale(parameters: &Map<String, Value>) -> Option<(u64, u64)> {
    let number = |key: &str| match parameters.get(key)? {
        Value::String(text) => text.parse().ok(),
        other => other.as_u64(),
    };
    let precision = number("connect.decimal.precision").unwrap_or(38);
    Some((precision, number("scale")?))
}

/// A type as Connect's JSON converter describes it.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ConnectSchema {
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
    /// The name that it has in its struct.
    pub field: String,
    pub parameters: Map<String, Value>,
    /// Those of a struct.
    pub fields: Vec<ConnectSchema>,
    /// Those of an array.
    pub items: Option<Box<ConnectSchema>>,
    /// Those of a map.
    keys: Option<Box<ConnectSchema>>,
    pub values: Option<Box<ConnectSchema>>,
}

impl ConnectSchema {
    /// Far more than a table of a thousand columns needs. Parsing takes many times the text's memory.
    const BYTES_MAX: usize = 1 << 20;

    /// Returns `None` for `null`, which Connect writes for data that has no schema.
    pub fn parse(text: &[u8]) -> Result<Option<Self>, String> {
        if text.len() > Self::BYTES_MAX {
            return Err(format!("the schema is over {} bytes long", Self::BYTES_MAX));
        }
        serde_json::from_slice(text)
            .map_err(|error| format!("the schema is not a valid Kafka Connect schema: {error}"))
    }

    pub fn meaning(&self) -> Option<Meaning> {
        Meaning::of_name(self.name.as_deref()?)
    }

    /// The members of a struct, as fields.
    pub fn members(&self, depth: usize) -> Vec<Field> {
        let field = |member: &Self| Field::new(&member.field, member.field_type(depth));
        self.fields.iter().map(field).collect()
    }

    /// What no column can hold, such as a map whose keys are no strings, is kept as JSON text.
    fn field_type(&self, depth: usize) -> Type {
        if let Some(meaning) = self.meaning() {
            return meaning.field_type(&self.parameters);
        }
        let has_string_keys = self.keys.as_ref().is_some_and(|keys| keys.kind == "string");
        match (self.kind.as_str(), &self.items, &self.values) {
            ("boolean", ..) => Type::Boolean,
            ("int8" | "int16", ..) => Type::Short,
            ("int32", ..) => Type::Integer,
            ("int64", ..) => Type::Long,
            ("float" | "float32", ..) => Type::Float,
            ("double" | "float64", ..) => Type::Double,
            ("bytes", ..) => Type::Binary,
            _ if depth + 1 >= TYPE_DEPTH_MAX => Type::String,
            ("struct", ..) if !self.fields.is_empty() => Type::Struct(self.members(depth + 1)),
            ("array", Some(items), _) => Type::List(Box::new(items.field_type(depth + 1))),
            ("map", _, Some(values)) if has_string_keys => {
                Type::Map(Box::new(values.field_type(depth + 1)))
            }
            _ => Type::String,
        }
    }
}
