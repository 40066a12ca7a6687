//! Converts cells to Arrow arrays, a column at a time.

mod boolean;
mod bytes;
mod decimal;
mod nest;
mod number;
mod string;
mod time;

use arrow_array::ArrayRef;
use arrow_array::types::{Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};

pub(crate) use self::nest::Nest;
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
    /// The same for a JSON number, to which no locale applies.
    fn mend_bare(&mut self, row: usize, text: &[u8]) -> Result<(), Fault> {
        self.mend(row, text)
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef;
}

fn misread(text: &[u8], misfit: Misfit) -> Fault {
    let misfit = if text.contains(&0) {
        "holds NUL bytes, as UTF-16 does; set format.encoding"
    } else {
        misfit
    };
    Fault::new(Cause::Value, format!("{} {misfit}", excerpt(text)))
}

/// Hands the values over, and leaves room for as many again.
fn take<T>(values: &mut Vec<T>) -> Vec<T> {
    std::mem::replace(values, Vec::with_capacity(values.len() + values.len() / 8))
}

enum Store {
    Values(Box<dyn Builder>),
    Nested(Nest),
}

pub(crate) struct Column {
    /// With those of the structs around it.
    pub name: String,
    store: Store,
    /// Cells that a reader of members has gathered for `flush`. A string's follows its quote.
    pub pending: Vec<Cell>,
    has_members: bool,
    null_words: Vec<Vec<u8>>,
    rows: usize,
    null_rows: Vec<u32>,
    declined: Vec<u32>,
}

impl Column {
    /// `key` is the field's place in the feed file.
    pub fn new(
        field: &Field,
        key: &str,
        settings: &Settings,
        kernel: Kernel,
    ) -> Result<Self, SettingError> {
        let locale = Locale::of(field, key, settings)?;
        let has_members = settings.format.kind().has_members();
        let numbers = || NumberReader::new(locale.clone()).among_json(has_members);
        let times = || TimeReader::new(field, key, settings);
        let values = |builder: Box<dyn Builder>| Store::Values(builder);
        let store = match field.kind {
            Type::String => values(Box::<string::Strings>::default()),
            Type::Boolean => values(Box::<boolean::Booleans>::default()),
            Type::Short => values(Box::new(number::Numbers::<Int16Type>::new(
                numbers(),
                kernel,
            ))),
            Type::Integer => values(Box::new(number::Numbers::<Int32Type>::new(
                numbers(),
                kernel,
            ))),
            Type::Long => values(Box::new(number::Numbers::<Int64Type>::new(
                numbers(),
                kernel,
            ))),
            Type::Float => values(Box::new(number::Numbers::<Float32Type>::new(
                numbers(),
                kernel,
            ))),
            Type::Double => values(Box::new(number::Numbers::<Float64Type>::new(
                numbers(),
                kernel,
            ))),
            Type::Decimal(precision, scale) => values(Box::new(decimal::Decimals::new(
                numbers(),
                precision,
                scale,
            ))),
            Type::Timestamp => values(Box::new(time::Timestamps::new(times()?, kernel))),
            Type::Date => values(Box::new(time::Dates::new(times()?))),
            Type::Geometry => values(Box::new(bytes::geometries(field, settings))),
            Type::Binary => values(Box::new(bytes::binaries(settings))),
            _ if !has_members => {
                return Err(SettingError::new(
                    key,
                    "structs, lists and maps are for JSON and Avro",
                ));
            }
            _ => Store::Nested(Nest::new(field, key, settings, kernel)?),
        };
        let null_words = field
            .null_values
            .as_ref()
            .or(settings.format.null_values.as_ref());
        let null_words = null_words
            .into_iter()
            .flatten()
            .map(|word| word.trim().into())
            .collect();
        let (pending, null_rows, declined) = Default::default();
        Ok(Self {
            name: field.name.clone(),
            store,
            pending,
            has_members,
            null_words,
            rows: 0,
            null_rows,
            declined,
        })
    }

    /// Appends `cells`. A row whose value does not fit becomes null and is added to `faults`.
    pub fn extend(&mut self, text: &[u8], cells: &mut [Cell], faults: &mut Vec<(usize, Fault)>) {
        let first = self.rows;
        self.rows += cells.len();
        let builder = match &mut self.store {
            Store::Values(builder) => builder,
            Store::Nested(nest) => {
                self.null_rows.extend(
                    (first as u32..)
                        .zip(cells)
                        .filter(|(_, cell)| **cell == Cell::NULL)
                        .map(|(row, _)| row),
                );
                return nest.flush(text, faults);
            }
        };
        if !self.null_words.is_empty() {
            let is_null = |value: &[u8]| self.null_words.iter().any(|word| word == trim(value));
            cells
                .iter_mut()
                .filter(|cell| cell.get(text).is_some_and(is_null))
                .for_each(|cell| *cell = Cell::NULL);
        }
        builder.extend(text, cells, &mut self.declined);
        for at in self.declined.drain(..) {
            let row = first + at as usize;
            let cell = cells[at as usize];
            let mend = |value| match self.has_members
                && text[..cell.start as usize].last() != Some(&b'"')
            {
                true => builder.mend_bare(row, value),
                false => builder.mend(row, value),
            };
            match cell
                .get(text)
                .map(trim)
                .filter(|value| !value.is_empty())
                .map(mend)
            {
                Some(Ok(())) => continue,
                Some(Err(fault)) => faults.push((row, fault.in_field(&self.name))),
                None => {}
            }
            self.null_rows.push(row as u32);
        }
    }

    pub fn flush(&mut self, text: &[u8], faults: &mut Vec<(usize, Fault)>) {
        let mut cells = std::mem::take(&mut self.pending);
        self.extend(text, &mut cells, faults);
        cells.clear();
        self.pending = cells;
    }

    pub fn nest(&mut self) -> &mut Nest {
        let Store::Nested(nest) = &mut self.store else {
            unreachable!("readers follow the definition")
        };
        nest
    }

    /// How many rows it holds, pending ones too.
    fn len(&self) -> usize {
        self.rows + self.pending.len()
    }

    /// Takes back all pending cells but the first `count`.
    pub fn truncate(&mut self, count: usize) {
        self.pending.truncate(count);
        if let Store::Nested(nest) = &mut self.store {
            nest.truncate(self.rows + count);
        }
    }

    /// Returns how many cells that took.
    pub fn push_null(&mut self) -> usize {
        self.pending.push(Cell::NULL);
        if let Store::Nested(nest) = &mut self.store {
            1 + nest.push_null()
        } else {
            1
        }
    }

    pub fn finish(&mut self) -> ArrayRef {
        let nulls = nulls(std::mem::take(&mut self.rows), &mut self.null_rows);
        match &mut self.store {
            Store::Values(builder) => builder.finish(nulls),
            Store::Nested(nest) => nest.finish(nulls),
        }
    }
}

/// Empties `null_rows` into a validity bitmap.
pub(crate) fn nulls(rows: usize, null_rows: &mut Vec<u32>) -> Option<NullBuffer> {
    (!null_rows.is_empty()).then(|| {
        let mut valid = BooleanBufferBuilder::new(rows);
        valid.append_n(rows, true);
        null_rows
            .drain(..)
            .for_each(|row| valid.set_bit(row as usize, false));
        NullBuffer::new(valid.finish())
    })
}

/// Grows `values` by `count` placeholders and returns them.
fn grow<T: Default + Clone>(values: &mut Vec<T>, count: usize) -> &mut [T] {
    let first = values.len();
    values.resize(first + count, T::default());
    &mut values[first..]
}
