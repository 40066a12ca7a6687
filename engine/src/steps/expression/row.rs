//! Reads the operands of a function one row at a time.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, StringArray};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;

use super::arrays::numbers;

/// A column or a constant, ready for reading single values.
pub struct Operand<'a> {
    pub array: &'a ArrayRef,
    /// It makes 0 of any row if the operand is a constant, and leaves the row as it is otherwise.
    row_mask: usize,
    values: Values<'a>,
}

enum Values<'a> {
    Boolean(&'a BooleanArray),
    /// Integers, dates and months.
    Integers(ScalarBuffer<i32>),
    /// Longs, timestamps and microseconds.
    Longs(ScalarBuffer<i64>),
    Doubles(ScalarBuffer<f64>),
    Decimals(ScalarBuffer<i128>),
    Texts(&'a StringArray),
    Bytes(&'a BinaryArray),
    Other,
}

/// One value, in a form that can be compared with others of its type.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Scalar<'a> {
    Whole(i128),
    Double(f64),
    Bytes(&'a [u8]),
}

impl<'a> Operand<'a> {
    pub fn new(array: &'a ArrayRef) -> Self {
        let values = match array.data_type() {
            DataType::Boolean => Values::Boolean(array.as_boolean()),
            DataType::Int32 | DataType::Date32 | DataType::Interval(_) => {
                Values::Integers(numbers(array))
            }
            DataType::Int64 | DataType::Timestamp(..) | DataType::Duration(_) => {
                Values::Longs(numbers(array))
            }
            DataType::Float64 => Values::Doubles(numbers(array)),
            DataType::Decimal128(..) => Values::Decimals(numbers(array)),
            DataType::Utf8 => Values::Texts(array.as_string()),
            DataType::Binary => Values::Bytes(array.as_binary()),
            _ => Values::Other,
        };
        Self {
            array,
            row_mask: if array.len() == 1 { 0 } else { usize::MAX },
            values,
        }
    }

    /// Where a row's value is in `array`.
    #[inline]
    pub fn index(&self, row: usize) -> usize {
        row & self.row_mask
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.array.is_null(self.index(row))
    }

    #[inline]
    pub fn scalar(&self, row: usize) -> Scalar<'a> {
        let index = self.index(row);
        match &self.values {
            Values::Boolean(values) => Scalar::Whole(values.value(index).into()),
            Values::Integers(values) => Scalar::Whole(values[index].into()),
            Values::Longs(values) => Scalar::Whole(values[index].into()),
            Values::Decimals(values) => Scalar::Whole(values[index]),
            Values::Doubles(values) => Scalar::Double(values[index]),
            Values::Texts(values) => Scalar::Bytes(values.value(index).as_bytes()),
            Values::Bytes(values) => Scalar::Bytes(values.value(index)),
            Values::Other => unreachable!("such operands are refused or widened at the start"),
        }
    }
}

/// One row of a function's operands. Each method takes an operand's index, whose type was checked at the start.
pub struct Row<'a> {
    pub operands: &'a [Operand<'a>],
    pub number: usize,
}

impl<'a> Row<'a> {
    /// Whether the call has this operand.
    #[inline]
    pub fn has(&self, operand: usize) -> bool {
        operand < self.operands.len()
    }

    #[inline]
    pub fn scalar(&self, operand: usize) -> Scalar<'a> {
        self.operands[operand].scalar(self.number)
    }

    /// The digits of a decimal.
    #[inline]
    pub fn digits(&self, operand: usize) -> i128 {
        match self.scalar(operand) {
            Scalar::Whole(value) => value,
            _ => unreachable!("the operand is stored as a whole number"),
        }
    }

    /// A long, a boolean as 0 or 1, the days of a date, or the microseconds of a timestamp.
    #[inline]
    pub fn long(&self, operand: usize) -> i64 {
        let values = &self.operands[operand];
        match &values.values {
            Values::Longs(longs) => longs[values.index(self.number)],
            _ => self.digits(operand) as i64,
        }
    }

    #[inline]
    pub fn double(&self, operand: usize) -> f64 {
        let operand = &self.operands[operand];
        match &operand.values {
            Values::Doubles(values) => values[operand.index(self.number)],
            _ => unreachable!("the operand is a double"),
        }
    }

    #[inline]
    pub fn bytes(&self, operand: usize) -> &'a [u8] {
        match self.scalar(operand) {
            Scalar::Bytes(value) => value,
            _ => unreachable!("the operand is text or binary"),
        }
    }

    #[inline]
    pub fn text(&self, operand: usize) -> &'a str {
        let operand = &self.operands[operand];
        match operand.values {
            Values::Texts(values) => values.value(operand.index(self.number)),
            _ => unreachable!("the operand is text"),
        }
    }

    /// The items of an array of text.
    pub fn texts(&self, operand: usize) -> impl Iterator<Item = Option<&'a str>> + use<'a> {
        let operand = &self.operands[operand];
        let lists = operand.array.as_list::<i32>();
        let items = lists.values().as_string::<i32>();
        let range = item_range(lists.value_offsets(), operand.index(self.number));
        range.map(move |item| items.is_valid(item).then(|| items.value(item)))
    }
}

/// Where the items of one array or map are, among those of its whole column.
#[inline]
pub fn item_range(offsets: &[i32], index: usize) -> std::ops::Range<usize> {
    offsets[index] as usize..offsets[index + 1] as usize
}
