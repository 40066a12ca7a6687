//! The builder of integer and floating-point columns.
//!
//! Its fast path is the SIMD kernel, which reads plain numbers of up to 16 characters. Longer ones,
//! exponents and most of what locales allow are declined, and read one by one.

use std::sync::Arc;

use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::NullBuffer;

use super::builder::{Builder, append_placeholders, invalid_value, take_and_reserve};
use super::sentinels::{Sentinels, nulls_with_sentinels};
use crate::kernel::{Conversion, Kernel, NumberMarks};
use crate::reject::Fault;
use crate::slab::Cell;
use crate::value::localized::NumberReader;
use crate::value::number::Number;
use crate::value::typed::Value;

/// A number type that some typed values convert to directly, without going through text.
pub trait FromValue: Number + PartialEq {
    fn from_value(value: &Value) -> Option<Self>;
}

/// A value is rounded to the nearest float or double, as its text would be.
macro_rules! floats {
    ($($type:ty),*) => {$(
        impl FromValue for $type {
            #[inline(always)]
            fn from_value(value: &Value) -> Option<Self> {
                let number = match *value {
                    Value::Double(number) => number as Self,
                    Value::Float(number) => number as Self,
                    Value::Integer(number) => number as Self,
                    _ => return None,
                };
                if number.is_finite() { Some(number) } else { None }
            }
        }
    )*};
}
floats!(f32, f64);

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl FromValue for $type {
            #[inline(always)]
            fn from_value(value: &Value) -> Option<Self> {
                match *value {
                    Value::Integer(number) => number.try_into().ok(),
                    // These must not go through text: past 2^53, the shortest digits of a double
                    // spell another integer.
                    Value::Double(number) if number.fract() == 0.0 => (number as i128).try_into().ok(),
                    Value::Float(number) if number.fract() == 0.0 => (number as i128).try_into().ok(),
                    _ => None,
                }
            }
        }
    )*};
}
integers!(i16, i32, i64);

pub struct NumberBuilder<T: ArrowPrimitiveType> {
    values: Vec<T::Native>,
    sentinels: Vec<T::Native>,
    reader: NumberReader,
    kernel: Kernel,
}

impl<T: ArrowPrimitiveType<Native: FromValue>> NumberBuilder<T> {
    pub(super) fn new(reader: NumberReader, sentinels: &Sentinels, kernel: Kernel) -> Self {
        Self {
            values: Vec::new(),
            sentinels: sentinels.numbers(Number::parse),
            reader,
            kernel,
        }
    }
}

impl<T: ArrowPrimitiveType<Native: FromValue>> Builder for NumberBuilder<T> {
    fn extend(&mut self, text: &[u8], cells: &[Cell], declined: &mut Vec<u32>) {
        let values = append_placeholders(&mut self.values, cells.len());
        let (decimal, group) = self.reader.marks();
        let conversion = Conversion {
            text,
            cells,
            values,
            declined,
        };
        let marks = NumberMarks { decimal, group };
        self.kernel
            .read_numbers(conversion, marks, Number::from_short, Number::lanes);
    }

    fn parse_declined(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.values[row] = self
            .reader
            .read(text, Number::parse)
            .map_err(|reason| invalid_value(text, reason))?;
        Ok(())
    }

    fn parse_declined_unquoted(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.values[row] = Number::parse(text).map_err(|reason| invalid_value(text, reason))?;
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, value: &Value) -> bool {
        let Some(number) = FromValue::from_value(value) else {
            return false;
        };
        self.values.push(number);
        true
    }

    fn resize(&mut self, len: usize) {
        self.values.resize(len, Default::default());
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        let nulls = nulls_with_sentinels(&self.values, &self.sentinels, nulls);
        Arc::new(PrimitiveArray::<T>::new(
            take_and_reserve(&mut self.values).into(),
            nulls,
        ))
    }
}
