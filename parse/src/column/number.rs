use std::sync::Arc;

use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::NullBuffer;

use super::{Builder, grow, misread, take};
use crate::kernel::Kernel;
use crate::reject::Fault;
use crate::slab::Cell;
use crate::value::localized::NumberReader;
use crate::value::number::Number;

pub struct Numbers<T: ArrowPrimitiveType> {
    values: Vec<T::Native>,
    reader: NumberReader,
    kernel: Kernel,
}

impl<T: ArrowPrimitiveType> Numbers<T> {
    pub fn new(reader: NumberReader, kernel: Kernel) -> Self {
        Self {
            values: Vec::new(),
            reader,
            kernel,
        }
    }
}

impl<T: ArrowPrimitiveType<Native: Number>> Builder for Numbers<T> {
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

    fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(
            take(&mut self.values).into(),
            nulls,
        ))
    }
}
