use std::sync::Arc;

use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::NullBuffer;

use super::sentinels::{Sentinels, without_sentinels};
use super::{Builder, grow, misread, take};
use crate::kernel::Kernel;
use crate::reject::Fault;
use crate::slab::Cell;
use crate::value::localized::NumberReader;
use crate::value::number::Number;
use crate::value::typed::Value;

/// A number type, and the typed values that it takes without a look at their digits.
pub trait FromValue: Number + PartialEq {
    fn from_value(value: &Value) -> Option<Self>;
}

/// As with text, a float or double is the nearest one.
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
                Some(number).filter(|number| number.is_finite())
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
                    // Past 2^53, a double's shortest digits are those of another integer.
                    Value::Double(number) if number.fract() == 0.0 => (number as i128).try_into().ok(),
                    Value::Float(number) if number.fract() == 0.0 => (number as i128).try_into().ok(),
                    _ => None,
                }
            }
        }
    )*};
}
integers!(i16, i32, i64);

pub struct Numbers<T: ArrowPrimitiveType> {
    values: Vec<T::Native>,
    sentinels: Vec<T::Native>,
    reader: NumberReader,
    kernel: Kernel,
}

impl<T: ArrowPrimitiveType<Native: FromValue>> Numbers<T> {
    pub(super) fn new(reader: NumberReader, sentinels: &Sentinels, kernel: Kernel) -> Self {
        Self {
            values: Vec::new(),
            sentinels: sentinels.numbers(Number::parse),
            reader,
            kernel,
        }
    }
}

impl<T: ArrowPrimitiveType<Native: FromValue>> Builder for Numbers<T> {
    fn extend(&mut self, text: &[u8], cells: &[Cell], declined: &mut Vec<u32>) {
        let values = grow(&mut self.values, cells.len());
        self.kernel.numbers(
            (text, cells),
            self.reader.marks(),
            (values, declined),
            (Number::from_short, Number::lanes),
        );
    }

    fn mend(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.values[row] = self
            .reader
            .read(text, Number::parse)
            .map_err(|misfit| misread(text, misfit))?;
        Ok(())
    }

    fn mend_bare(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.values[row] = Number::parse(text).map_err(|misfit| misread(text, misfit))?;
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
        let nulls = without_sentinels(&self.values, &self.sentinels, nulls);
        Arc::new(PrimitiveArray::<T>::new(
            take(&mut self.values).into(),
            nulls,
        ))
    }
}
