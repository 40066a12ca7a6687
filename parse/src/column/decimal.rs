use std::sync::Arc;

use arrow_array::{ArrayRef, Decimal128Array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use super::{Builder, grow, misread, take};
use crate::reject::Fault;
use crate::slab::Cell;
use crate::value::Misfit;
use crate::value::localized::NumberReader;
use crate::value::number::{TOO_LARGE, scaled};

pub struct Decimals {
    values: Vec<i128>,
    reader: NumberReader,
    precision: u8,
    scale: u8,
}

impl Decimals {
    pub fn new(reader: NumberReader, precision: u8, scale: u8) -> Self {
        Self {
            values: Vec::new(),
            reader,
            precision,
            scale,
        }
    }

    fn parser(&self) -> impl Fn(&[u8]) -> Result<i128, Misfit> + use<> {
        let limit = 10u128.pow(self.precision.into());
        let scale = self.scale.into();
        move |text| {
            Some(scaled(text, scale)?)
                .filter(|value| value.unsigned_abs() < limit)
                .ok_or(TOO_LARGE)
        }
    }
}

impl Builder for Decimals {
    fn extend(&mut self, _: &[u8], cells: &[Cell], declined: &mut Vec<u32>) {
        grow(&mut self.values, cells.len());
        declined.extend(0..cells.len() as u32);
    }

    fn mend(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.values[row] = self
            .reader
            .read(text, self.parser())
            .map_err(|misfit| misread(text, misfit))?;
        Ok(())
    }

    fn mend_bare(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.values[row] = self.parser()(text).map_err(|misfit| misread(text, misfit))?;
        Ok(())
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        let kind = DataType::Decimal128(self.precision, self.scale as i8);
        Arc::new(Decimal128Array::new(take(&mut self.values).into(), nulls).with_data_type(kind))
    }
}
