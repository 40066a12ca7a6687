//! Converts cells to Arrow arrays, a column at a time.

mod boolean;
mod bytes;
mod number;
mod string;
mod time;

use arrow_array::ArrayRef;
use arrow_array::types::{Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};

use crate::definition::{Field, Type};
use crate::kernel::Kernel;
use crate::reject::{Cause, Fault, excerpt};
use crate::settings::{SettingError, Settings};
use crate::slab::Cell;
use crate::value::locale::Locale;
use crate::value::localized::NumberReader;
use crate::value::time::TimeReader;
use crate::value::{Misfit, trim};

/// The values of one type.
trait Builder: Send {
    /// Appends one value for each cell, and lists the cells whose value is only a placeholder.
    fn extend(&mut self, text: &[u8], cells: &[Cell], declined: &mut Vec<u32>);
    /// Reads a declined cell's trimmed, non-empty text into `row`.
    fn mend(&mut self, row: usize, text: &[u8]) -> Result<(), Fault>;
    fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef;
}

fn misread(text: &[u8], misfit: Misfit) -> Fault {
    let misfit = if text.contains(&0) { "holds NUL bytes, as UTF-16 does; set format.encoding" } else { misfit };
    Fault::new(Cause::Value, format!("{} {misfit}", excerpt(text)))
}

/// Hands the values over, and leaves room for as many again.
fn take<T>(values: &mut Vec<T>) -> Vec<T> {
    std::mem::replace(values, Vec::with_capacity(values.len() + values.len() / 8))
}

pub(crate) struct Column {
    name: String,
    builder: Box<dyn Builder>,
    null_words: Vec<Vec<u8>>,
    rows: usize,
    null_rows: Vec<u32>,
    declined: Vec<u32>,
}

impl Column {
    /// `key` is the field's place in the feed file.
    pub fn new(field: &Field, key: &str, settings: &Settings, kernel: Kernel) -> Result<Self, SettingError> {
        let locale = Locale::of(field, key, settings)?;
        let numbers = || NumberReader::new(locale.clone());
        let times = || TimeReader::new(field, key, settings);
        let builder: Box<dyn Builder> = match field.kind {
            Type::String => Box::new(string::Strings::default()),
            Type::Boolean => Box::new(boolean::Booleans::default()),
            Type::Short => Box::new(number::Numbers::<Int16Type>::new(numbers(), kernel)),
            Type::Integer => Box::new(number::Numbers::<Int32Type>::new(numbers(), kernel)),
            Type::Long => Box::new(number::Numbers::<Int64Type>::new(numbers(), kernel)),
            Type::Float => Box::new(number::Numbers::<Float32Type>::new(numbers(), kernel)),
            Type::Double => Box::new(number::Numbers::<Float64Type>::new(numbers(), kernel)),
            Type::Timestamp => Box::new(time::Timestamps::new(times()?, kernel)),
            Type::Date => Box::new(time::Dates::new(times()?)),
            Type::Geometry => Box::new(bytes::geometries(field, settings)),
            Type::Binary => Box::new(bytes::binaries(settings)),
        };
        let null_words = field.null_values.as_ref().or(settings.format.null_values.as_ref());
        let null_words = null_words.into_iter().flatten().map(|word| word.trim().into()).collect();
        Ok(Self { name: field.name.clone(), builder, null_words, rows: 0, null_rows: Vec::new(), declined: Vec::new() })
    }

    /// Appends `cells`. A row whose value does not fit becomes null and is added to `faults`.
    pub fn extend(&mut self, text: &[u8], cells: &mut [Cell], faults: &mut Vec<(usize, Fault)>) {
        if !self.null_words.is_empty() {
            let is_null = |value: &[u8]| self.null_words.iter().any(|word| word == trim(value));
            cells.iter_mut().filter(|cell| cell.get(text).is_some_and(is_null)).for_each(|cell| *cell = Cell::NULL);
        }
        self.builder.extend(text, cells, &mut self.declined);
        for at in self.declined.drain(..) {
            let row = self.rows + at as usize;
            let value = cells[at as usize].get(text).map(trim).filter(|value| !value.is_empty());
            match value.map(|value| self.builder.mend(row, value)) {
                Some(Ok(())) => continue,
                Some(Err(fault)) => faults.push((row, fault.in_field(&self.name))),
                None => {}
            }
            self.null_rows.push(row as u32);
        }
        self.rows += cells.len();
    }

    pub fn finish(&mut self) -> ArrayRef {
        let nulls = nulls(std::mem::take(&mut self.rows), &mut self.null_rows);
        self.builder.finish(nulls)
    }
}

/// Empties `null_rows` into a validity bitmap.
pub(crate) fn nulls(rows: usize, null_rows: &mut Vec<u32>) -> Option<NullBuffer> {
    (!null_rows.is_empty()).then(|| {
        let mut valid = BooleanBufferBuilder::new(rows);
        valid.append_n(rows, true);
        null_rows.drain(..).for_each(|row| valid.set_bit(row as usize, false));
        NullBuffer::new(valid.finish())
    })
}

/// Grows `values` by `count` placeholders and returns them.
fn grow<T: Default + Clone>(values: &mut Vec<T>, count: usize) -> &mut [T] {
    let first = values.len();
    values.resize(first + count, T::default());
    &mut values[first..]
}
