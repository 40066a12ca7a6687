//! A typed view of an Arrow column.
//!
//! The array is downcast once for each batch, so that writing a row is a `match` and an index.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BinaryArray, RecordBatch, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, Field, Fields};
use geosluice_parse::geometry::Reference;
use geosluice_parse::schema;

use super::json_syntax;

/// The values of a column, by type. The slot of a null holds an arbitrary value, so ask
/// [`Column::is_null`] first.
pub enum Values<'a> {
    String(&'a StringArray),
    Boolean(&'a BooleanBuffer),
    Short(&'a [i16]),
    Integer(&'a [i32]),
    Long(&'a [i64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    /// Microseconds since the Unix epoch.
    Timestamp(&'a [i64]),
    /// Days since the Unix epoch.
    Date(&'a [i32]),
    /// Extended WKB, and the spatial reference that the column declares. A value may have another.
    Geometry(&'a BinaryArray, Reference),
    Binary(&'a BinaryArray),
    /// The unscaled values, and the number of digits after the point.
    Decimal(&'a [i128], u8),
    Struct(Vec<Column<'a>>),
    /// Where each row's items lie, and the items of all rows.
    List(ItemOffsets<'a>, Box<Column<'a>>),
    /// Where each row's entries lie, and the keys and the values of all rows.
    Map(ItemOffsets<'a>, &'a StringArray, Box<Column<'a>>),
}

/// Arrow's offsets of a list or a map, which say where each row starts in the inner column.
#[derive(Clone, Copy)]
pub struct ItemOffsets<'a>(&'a [i32]);

impl ItemOffsets<'_> {
    /// The rows of the inner column that belong to `row`.
    pub fn of(self, row: usize) -> Range<usize> {
        self.0[row] as usize..self.0[row + 1] as usize
    }
}

pub struct Column<'a> {
    pub name: &'a str,
    /// The text `,"name":`, padded so that a short key can be copied as one block.
    pub(super) json_key: Vec<u8>,
    /// Whether this is a string column in which no value needs an escape in JSON.
    pub(super) is_escape_free: bool,
    pub values: Values<'a>,
    nulls: Option<&'a NullBuffer>,
}

impl<'a> Column<'a> {
    pub fn all(events: &'a RecordBatch) -> Vec<Self> {
        Self::from_arrays(events.schema_ref().fields(), events.columns())
    }

    /// The whole batch as one struct column, whose members are the batch's columns.
    pub fn record(events: &'a RecordBatch) -> Self {
        Self {
            name: "value",
            json_key: Vec::new(),
            is_escape_free: false,
            values: Values::Struct(Self::all(events)),
            nulls: None,
        }
    }

    fn from_arrays(fields: &'a Fields, arrays: &'a [ArrayRef]) -> Vec<Self> {
        fields
            .iter()
            .zip(arrays)
            .map(|(field, array)| Self::new(field, array))
            .collect()
    }

    pub fn new(field: &'a Field, array: &'a dyn Array) -> Self {
        let values = match field.data_type() {
            DataType::Utf8 => Values::String(array.as_string()),
            DataType::Boolean => Values::Boolean(array.as_boolean().values()),
            DataType::Int16 => Values::Short(array.as_primitive::<Int16Type>().values()),
            DataType::Int32 => Values::Integer(array.as_primitive::<Int32Type>().values()),
            DataType::Int64 => Values::Long(array.as_primitive::<Int64Type>().values()),
            DataType::Float32 => Values::Float(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Values::Double(array.as_primitive::<Float64Type>().values()),
            DataType::Timestamp(..) => {
                Values::Timestamp(array.as_primitive::<TimestampMicrosecondType>().values())
            }
            DataType::Date32 => Values::Date(array.as_primitive::<Date32Type>().values()),
            DataType::Binary => match schema::reference(field) {
                Some(reference) => Values::Geometry(array.as_binary(), reference),
                None => Values::Binary(array.as_binary()),
            },
            DataType::Decimal128(_, scale) => Values::Decimal(
                array.as_primitive::<Decimal128Type>().values(),
                *scale as u8,
            ),
            DataType::Struct(fields) => {
                Values::Struct(Self::from_arrays(fields, array.as_struct().columns()))
            }
            DataType::List(item) => {
                let list = array.as_list::<i32>();
                Values::List(
                    ItemOffsets(list.value_offsets()),
                    Box::new(Self::new(item, list.values())),
                )
            }
            DataType::Map(..) => {
                let map = array.as_map();
                let values = Self::new(&map.entries().fields()[1], map.values());
                Values::Map(
                    ItemOffsets(map.value_offsets()),
                    map.keys().as_string(),
                    Box::new(values),
                )
            }
            other => unreachable!("no decoder makes a column of {other}"),
        };
        let is_escape_free = match &values {
            Values::String(strings) => json_syntax::is_escape_free(strings.value_data()),
            _ => false,
        };
        Self {
            name: field.name(),
            json_key: json_syntax::padded_key(field.name()),
            is_escape_free,
            values,
            nulls: array.nulls(),
        }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }
}
