//! The builder of decimal columns. It has no fast path, so it declines every cell and reads them
//! one by one.

use std::sync::Arc;

use arrow_array::{ArrayRef, Decimal128Array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use super::builder::{Builder, append_placeholders, invalid_value, take_and_reserve};
use super::sentinels::{Sentinels, nulls_with_sentinels};
use crate::reject::Fault;
use crate::slab::Cell;
use crate::value::ValueError;
use crate::value::localized::NumberReader;
use crate::value::number::{TOO_LARGE, scaled};
use crate::value::typed::Value;

pub struct DecimalBuilder {
    values: Vec<i128>,
    sentinels: Vec<i128>,
    reader: NumberReader,
    precision: u8,
    scale: u8,
}

impl DecimalBuilder {
    pub(super) fn new(
        reader: NumberReader,
        sentinels: &Sentinels,
        precision: u8,
        scale: u8,
    ) -> Self {
        let mut decimals = Self {
            values: Vec::new(),
            sentinels: Vec::new(),
            reader,
            precision,
            scale,
        };
        decimals.sentinels = sentinels.numbers(decimals.parser());
        decimals
    }

    /// Returns a function that reads a number as an unscaled value of this precision and scale.
    fn parser(&self) -> impl Fn(&[u8]) -> Result<i128, ValueError> + use<> {
        let limit = 10u128.pow(self.precision.into());
        let scale = self.scale.into();
        move |text| {
            let unscaled = scaled(text, scale)?;
            if unscaled.unsigned_abs() >= limit {
                return Err(TOO_LARGE);
            }
            Ok(unscaled)
        }
    }
}

impl Builder for DecimalBuilder {
    fn extend(&mut self, _: &[u8], cells: &[Cell], declined: &mut Vec<u32>) {
        append_placeholders(&mut self.values, cells.len());
        declined.extend(0..cells.len() as u32);
    }

    fn parse_declined(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.values[row] = self
            .reader
            .read(text, self.parser())
            .map_err(|reason| invalid_value(text, reason))?;
        Ok(())
    }

    fn parse_declined_unquoted(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.values[row] = self.parser()(text).map_err(|reason| invalid_value(text, reason))?;
        Ok(())
    }

    fn push(&mut self, value: &Value) -> bool {
        let Value::Decimal { unscaled, scale } = *value else {
            return false;
        };
        let fits = scale == u16::from(self.scale)
            && unscaled.unsigned_abs() < 10u128.pow(self.precision.into());
        if fits {
            self.values.push(unscaled);
        }
        fits
    }

    fn resize(&mut self, len: usize) {
        self.values.resize(len, 0);
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        let nulls = nulls_with_sentinels(&self.values, &self.sentinels, nulls);
        let kind = DataType::Decimal128(self.precision, self.scale as i8);
        Arc::new(
            Decimal128Array::new(take_and_reserve(&mut self.values).into(), nulls)
                .with_data_type(kind),
        )
    }
}
