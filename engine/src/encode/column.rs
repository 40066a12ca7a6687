//! A column with its type settled once, so that writing a row needs no downcast.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BinaryArray, RecordBatch, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, Field, Fields};
use geosluice_parse::geometry::Reference;
use geosluice_parse::schema;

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
    /// With the column's own reference.
    Geometry(&'a BinaryArray, Reference),
    Binary(&'a BinaryArray),
    /// With its scale.
    Decimal(&'a [i128], u8),
    Struct(Vec<Column<'a>>),
    List(Offsets<'a>, Box<Column<'a>>),
    Map(Offsets<'a>, &'a StringArray, Box<Column<'a>>),
}

#[derive(Clone, Copy)]
pub struct Offsets<'a>(&'a [i32]);

impl Offsets<'_> {
    /// The rows of the inner column that belong to `row`.
    pub fn of(self, row: usize) -> Range<usize> {
        self.0[row] as usize..self.0[row + 1] as usize
    }
}

pub struct Column<'a> {
    pub name: &'a str,
    /// `,"name":`, and a block of padding.
    pub(super) member: Vec<u8>,
    /// It holds strings, and none needs an escape in JSON.
    pub(super) is_plain: bool,
    pub values: Values<'a>,
    nulls: Option<&'a NullBuffer>,
}

impl<'a> Column<'a> {
    pub fn all(events: &'a RecordBatch) -> Vec<Self> {
        Self::each(events.schema_ref().fields(), events.columns())
    }

    /// All of them as one struct.
    pub fn record(events: &'a RecordBatch) -> Self {
        Self {
            name: "value",
            member: Vec::new(),
            is_plain: false,
            values: Values::Struct(Self::all(events)),
            nulls: None,
        }
    }

    fn each(fields: &'a Fields, arrays: &'a [ArrayRef]) -> Vec<Self> {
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
                Values::Struct(Self::each(fields, array.as_struct().columns()))
            }
            DataType::List(item) => {
                let list = array.as_list::<i32>();
                Values::List(
                    Offsets(list.value_offsets()),
                    Box::new(Self::new(item, list.values())),
                )
            }
            DataType::Map(..) => {
                let map = array.as_map();
                let values = Self::new(&map.entries().fields()[1], map.values());
                Values::Map(
                    Offsets(map.value_offsets()),
                    map.keys().as_string(),
                    Box::new(values),
                )
            }
            other => unreachable!("no decoder makes a column of {other}"),
        };
        let mut member = vec![b','];
        super::json::string(field.name(), &mut member);
        member.push(b':');
        member.extend([0; super::json::BLOCK]);
        let is_plain = matches!(values, Values::String(strings) if super::json::is_plain(strings.value_data()));
        Self {
            name: field.name(),
            member,
            is_plain,
            values,
            nulls: array.nulls(),
        }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }
}
