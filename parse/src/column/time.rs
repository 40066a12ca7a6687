//! The builders of timestamp columns, in microseconds since 1970 in UTC, and of date columns, in
//! days.
//!
//! Timestamps have two fast paths: one for counts since the epoch, and one for text of a fixed
//! width, whose layout is taken from the first value of each run of cells. Dates are read one by
//! one.

use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, TimestampMicrosecondArray};
use arrow_buffer::NullBuffer;

use super::builder::{Builder, append_placeholders, invalid_value, take_and_reserve};
use crate::kernel::{Conversion, Kernel, NumberMarks};
use crate::reject::Fault;
use crate::slab::Cell;
use crate::value::civil::{self, SECOND};
use crate::value::fixed::WallClock;
use crate::value::number::Number;
use crate::value::time::TimeReader;
use crate::value::typed::{Value, midnight};

/// Finding the layout of a time costs about as much as reading this many values without it.
const CELLS_WORTH_A_LAYOUT: usize = 8;

pub struct TimestampBuilder {
    values: Vec<i64>,
    reader: TimeReader,
    kernel: Kernel,
}

impl TimestampBuilder {
    pub fn new(reader: TimeReader, kernel: Kernel) -> Self {
        Self {
            values: Vec::new(),
            reader,
            kernel,
        }
    }

    /// Converts a typed time or date. Returns `None` for any other value, and for one that is
    /// invalid.
    #[inline(always)]
    fn instant(&mut self, value: &Value) -> Option<i64> {
        let local = match *value {
            Value::Time(time) => {
                let (micros, nanos) = time.micros()?;
                if nanos != 0 && !self.reader.truncate_nanos {
                    return None;
                }
                if !time.is_local {
                    return Some(micros);
                }
                micros
            }
            Value::Date(days) => midnight(days)?,
            _ => return None,
        };
        self.reader
            .zone
            .instant(local)
            .filter(|micros| civil::RANGE.contains(micros))
    }
}

#[inline]
fn read_epoch_counts(kernel: Kernel, micros_per_unit: i64, conversion: Conversion<i64>) {
    let to_instant = |count| {
        i64::from_short(count)?
            .checked_mul(micros_per_unit)
            .filter(|micros| civil::RANGE.contains(micros))
    };
    let marks = NumberMarks {
        decimal: b'.',
        group: None,
    };
    kernel.read_numbers(conversion, marks, to_instant, |_| None);
}

#[inline]
fn read_fixed_width(kernel: Kernel, reader: &mut TimeReader, conversion: Conversion<i64>) {
    if conversion.cells.len() < CELLS_WORTH_A_LAYOUT {
        return conversion.decline_all();
    }
    let sample = conversion
        .cells
        .iter()
        .filter_map(|cell| cell.get(conversion.text))
        .find(|value| !value.is_empty());
    let Some(layout) = sample.and_then(|sample| reader.fixed(sample)) else {
        return conversion.decline_all();
    };
    let mut clock = WallClock::new();
    let zone = &mut reader.zone;
    let offset = layout.offset;
    kernel.read_fixed_width(
        conversion,
        &layout.template,
        #[inline(always)]
        move |digit_pairs| {
            let local = clock.read(digit_pairs)?;
            let instant = match offset {
                Some(seconds_east) => Some(local - i64::from(seconds_east) * SECOND),
                None => zone.instant(local),
            };
            instant.filter(|micros| civil::RANGE.contains(micros))
        },
    );
}

impl Builder for TimestampBuilder {
    fn extend(&mut self, text: &[u8], cells: &[Cell], declined: &mut Vec<u32>) {
        let values = append_placeholders(&mut self.values, cells.len());
        let conversion = Conversion {
            text,
            cells,
            values,
            declined,
        };
        match self.reader.epoch_unit() {
            Some(micros_per_unit) => read_epoch_counts(self.kernel, micros_per_unit, conversion),
            None => read_fixed_width(self.kernel, &mut self.reader, conversion),
        }
    }

    fn parse_declined(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.values[row] = self
            .reader
            .timestamp(text)
            .map_err(|reason| invalid_value(text, reason))?;
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, value: &Value) -> bool {
        let Some(instant) = self.instant(value) else {
            return false;
        };
        self.values.push(instant);
        true
    }

    fn resize(&mut self, len: usize) {
        self.values.resize(len, 0);
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        Arc::new(
            TimestampMicrosecondArray::new(take_and_reserve(&mut self.values).into(), nulls)
                .with_timezone("UTC"),
        )
    }
}

pub struct DateBuilder {
    values: Vec<i32>,
    reader: TimeReader,
}

impl DateBuilder {
    pub fn new(reader: TimeReader) -> Self {
        Self {
            values: Vec::new(),
            reader,
        }
    }
}

impl Builder for DateBuilder {
    fn extend(&mut self, _: &[u8], cells: &[Cell], declined: &mut Vec<u32>) {
        append_placeholders(&mut self.values, cells.len());
        declined.extend(0..cells.len() as u32);
    }

    fn parse_declined(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.values[row] = self
            .reader
            .date(text)
            .map_err(|reason| invalid_value(text, reason))?;
        Ok(())
    }

    fn push(&mut self, value: &Value) -> bool {
        match *value {
            Value::Date(days) if midnight(days).is_some() => {
                self.values.push(days);
                true
            }
            _ => false,
        }
    }

    fn resize(&mut self, len: usize) {
        self.values.resize(len, 0);
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        Arc::new(Date32Array::new(
            take_and_reserve(&mut self.values).into(),
            nulls,
        ))
    }
}
