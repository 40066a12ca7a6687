//! A column with its type settled once, so that writing a row needs no downcast.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, BinaryArray, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, Field};

pub enum Values<'a> {
    String(&'a StringArray),
    Boolean(&'a BooleanBuffer),
    Short(&'a [i16]),
    Integer(&'a [i32]),
    Long(&'a [i64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Timestamp(&'a [i64]),
    Date(&'a [i32]),
    Geometry(&'a BinaryArray),
}

pub struct Column<'a> {
    pub name: &'a str,
    pub values: Values<'a>,
    nulls: Option<&'a NullBuffer>,
}

impl<'a> Column<'a> {
    pub fn new(field: &'a Field, array: &'a dyn Array) -> Self {
        let values = match field.data_type() {
            DataType::Utf8 => Values::String(array.as_string()),
            DataType::Boolean => Values::Boolean(array.as_boolean().values()),
            DataType::Int16 => Values::Short(array.as_primitive::<Int16Type>().values()),
            DataType::Int32 => Values::Integer(array.as_primitive::<Int32Type>().values()),
            DataType::Int64 => Values::Long(array.as_primitive::<Int64Type>().values()),
            DataType::Float32 => Values::Float(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Values::Double(array.as_primitive::<Float64Type>().values()),
            DataType::Timestamp(..) => Values::Timestamp(array.as_primitive::<TimestampMicrosecondType>().values()),
            DataType::Date32 => Values::Date(array.as_primitive::<Date32Type>().values()),
            DataType::Binary => Values::Geometry(array.as_binary()),
            other => unreachable!("no decoder makes a column of {other}"),
        };
        Self { name: field.name(), values, nulls: array.nulls() }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }
}
