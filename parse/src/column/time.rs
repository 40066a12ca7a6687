use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, TimestampMicrosecondArray};
use arrow_buffer::NullBuffer;

use super::{Builder, grow, misread, take};
use crate::kernel::Kernel;
use crate::reject::Fault;
use crate::slab::Cell;
use crate::value::civil::{self, SECOND};
use crate::value::fixed::WallClock;
use crate::value::number::Number;
use crate::value::time::TimeReader;
use crate::value::typed::{Value, midnight};

pub struct Timestamps {
    values: Vec<i64>,
    reader: TimeReader,
    kernel: Kernel,
}

impl Timestamps {
    pub fn new(reader: TimeReader, kernel: Kernel) -> Self {
        Self {
            values: Vec::new(),
            reader,
            kernel,
        }
    }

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
            .filter(|at| civil::RANGE.contains(at))
    }
}

impl Builder for Timestamps {
    fn extend(&mut self, text: &[u8], cells: &[Cell], declined: &mut Vec<u32>) {
        // Finding the layout costs about as much as reading this many values without it.
        const WORTH_A_LAYOUT: usize = 8;
        let values = grow(&mut self.values, cells.len());
        if let Some(unit) = self.reader.epoch_unit() {
            let instant = |short| {
                i64::from_short(short)?
                    .checked_mul(unit)
                    .filter(|at| civil::RANGE.contains(at))
            };
            return self.kernel.numbers(
                (text, cells),
                (b'.', None),
                (values, declined),
                (instant, |_| None),
            );
        }
        let sample = cells
            .iter()
            .find_map(|cell| cell.get(text).filter(|value| !value.is_empty()));
        let sample = sample.filter(|_| cells.len() >= WORTH_A_LAYOUT);
        let Some(fixed) = sample.and_then(|sample| self.reader.fixed(sample)) else {
            return declined.extend(0..cells.len() as u32);
        };
        let mut clock = WallClock::new();
        let zone = &mut self.reader.zone;
        self.kernel.templates(
            (text, cells),
            &fixed.template,
            (values, declined),
            |pairs| {
                let local = clock.read(pairs)?;
                let instant = fixed.offset.map_or_else(
                    || zone.instant(local),
                    |east| Some(local - i64::from(east) * SECOND),
                );
                instant.filter(|at| civil::RANGE.contains(at))
            },
        );
    }

    fn mend(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.values[row] = self
            .reader
            .timestamp(text)
            .map_err(|misfit| misread(text, misfit))?;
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
            TimestampMicrosecondArray::new(take(&mut self.values).into(), nulls)
                .with_timezone("UTC"),
        )
    }
}

pub struct Dates {
    values: Vec<i32>,
    reader: TimeReader,
}

impl Dates {
    pub fn new(reader: TimeReader) -> Self {
        Self {
            values: Vec::new(),
            reader,
        }
    }
}

impl Builder for Dates {
    fn extend(&mut self, _: &[u8], cells: &[Cell], declined: &mut Vec<u32>) {
        grow(&mut self.values, cells.len());
        declined.extend(0..cells.len() as u32);
    }

    fn mend(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.values[row] = self
            .reader
            .date(text)
            .map_err(|misfit| misread(text, misfit))?;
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
        Arc::new(Date32Array::new(take(&mut self.values).into(), nulls))
    }
}
