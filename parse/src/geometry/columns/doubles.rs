//! Converts a numeric column of any type to doubles, so that it can serve as a coordinate.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
};
use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_schema::DataType;

/// Panics if the column is not numeric.
pub(super) fn to_doubles(column: &ArrayRef) -> Float64Array {
    match *column.data_type() {
        DataType::Int16 => column.as_primitive::<Int16Type>().unary(f64::from),
        DataType::Int32 => column.as_primitive::<Int32Type>().unary(f64::from),
        DataType::Int64 => column
            .as_primitive::<Int64Type>()
            .unary(|value| value as f64),
        DataType::Float32 => column.as_primitive::<Float32Type>().unary(from_float),
        DataType::Decimal128(_, scale) => column
            .as_primitive::<Decimal128Type>()
            .unary(|unscaled| from_decimal(unscaled, scale)),
        _ => column.as_primitive::<Float64Type>().clone(),
    }
}

/// It goes through the float's shortest text, since a cast would turn 5.1 into 5.099999904632568.
fn from_float(value: f32) -> f64 {
    let mut buffer = [0; lexical_core::BUFFER_SIZE];
    let text = lexical_core::write(value, &mut buffer);
    lexical_core::parse(text).unwrap_or(f64::NAN)
}

/// It goes through text, so that the value is rounded only once.
fn from_decimal(unscaled: i128, scale: i8) -> f64 {
    format!("{unscaled}e-{scale}").parse().unwrap_or(f64::NAN)
}
