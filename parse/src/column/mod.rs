//! Turns values into Arrow arrays.
//!
//! Text formats hand over cells, which are converted many at a time. Binary formats push typed values, one at a
//! time. A column is fed in only one of these ways.

mod boolean;
mod bytes;
mod constant;
mod decimal;
mod nest;
mod number;
pub(crate) mod row;
mod sentinels;
mod string;
pub(crate) mod table;
mod time;
mod values;

use arrow_array::ArrayRef;
use arrow_array::types::Int16Type;
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};

pub(crate) use self::constant::Constant;
use self::decimal::Decimals;
use self::nest::Nest;
use self::number::Numbers;
use self::sentinels::Sentinels;
use self::values::Values;
use crate::definition::names::Closeness;
use crate::definition::{Field, Type};
use crate::kernel::Kernel;
use crate::reject::{Cause, Fault, excerpt};
use crate::settings::{SettingError, Settings};
use crate::slab::{Cell, PADDING};
use crate::value::locale::Locale;
use crate::value::localized::NumberReader;
use crate::value::time::TimeReader;
use crate::value::typed::Value;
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

    /// Appends a typed value, if it fits as it is.
    fn push(&mut self, value: &Value) -> bool;
    /// After a fault, nothing is appended.
    fn push_bytes(&mut self, _: &[u8]) -> Result<(), Fault> {
        Err(Fault::new(
            Cause::Value,
            "the value is bytes; give the field the type binary",
        ))
    }

    /// Takes values back, or adds placeholders.
    fn resize(&mut self, len: usize);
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
    Values(Values),
    Nested(Nest),
}

impl Store {
    fn new(
        field: &Field,
        key: &str,
        settings: &Settings,
        kernel: Kernel,
        sentinels: &Sentinels,
    ) -> Result<Self, SettingError> {
        let numbers = number_reader(field, key, settings)?;
        let times = || TimeReader::new(field, key, settings);
        Ok(Self::Values(match field.kind {
            Type::String => Values::Strings(Default::default()),
            Type::Boolean => Values::Booleans(Default::default()),
            Type::Short => Values::other(Numbers::<Int16Type>::new(numbers, sentinels, kernel)),
            Type::Integer => Values::Integers(Numbers::new(numbers, sentinels, kernel)),
            Type::Long => Values::Longs(Numbers::new(numbers, sentinels, kernel)),
            Type::Float => Values::Floats(Numbers::new(numbers, sentinels, kernel)),
            Type::Double => Values::Doubles(Numbers::new(numbers, sentinels, kernel)),
            Type::Decimal(precision, scale) => {
                Values::other(Decimals::new(numbers, sentinels, precision, scale))
            }
            Type::Timestamp => Values::Timestamps(time::Timestamps::new(times()?, kernel)),
            Type::Date => Values::other(time::Dates::new(times()?)),
            Type::Geometry => Values::other(bytes::geometries(field, settings)),
            Type::Binary => Values::other(bytes::binaries(settings)),
            Type::Struct(_) | Type::List(_) | Type::Map(_) => {
                if !settings.format.kind().has_members() {
                    return Err(SettingError::new(
                        key,
                        "structs, lists and maps are for JSON and Avro",
                    ));
                }
                return Nest::new(field, key, settings, kernel).map(Self::Nested);
            }
        }))
    }
}

fn number_reader(
    field: &Field,
    key: &str,
    settings: &Settings,
) -> Result<NumberReader, SettingError> {
    let reader = NumberReader::new(Locale::of(field, key, settings)?);
    Ok(reader.among_json(settings.format.kind().has_members()))
}

/// What a value must be, as a reason says it.
fn expectation(kind: &Type) -> &'static str {
    match kind {
        Type::Struct(_) | Type::Map(_) => "an object",
        Type::List(_) => "an array",
        _ => "a value of the field's type",
    }
}

pub(crate) struct Column {
    /// With those of the structs around it.
    pub name: String,
    pub expectation: &'static str,
    pub default: Option<Constant>,
    /// How well the name of the last member that filled it fitted. It is `None` until a record has had that member.
    pub claimed_by: Option<Closeness>,
    /// Whether its values come as cells.
    pub takes_cells: bool,
    /// Cells that the row builder has gathered for `flush`. A string's follows its quote.
    pub pending: Vec<Cell>,
    store: Store,
    has_members: bool,
    is_binary: bool,
    sentinels: Sentinels,
    /// How many values the store has.
    rows: usize,
    null_rows: Vec<u32>,
    declined: Vec<u32>,
    /// The text of a typed value that is being converted.
    text: Vec<u8>,
}

impl Column {
    /// `key` is the field's place in the feed file.
    pub fn new(
        field: &Field,
        key: &str,
        settings: &Settings,
        kernel: Kernel,
    ) -> Result<Self, SettingError> {
        let format = &settings.format;
        let null_values = field
            .null_values
            .as_deref()
            .or(format.null_values.as_deref());
        let null_values = null_values.unwrap_or_default();
        let sentinels = if field.kind.is_number() {
            Sentinels::of_numbers(null_values, number_reader(field, key, settings)?)
        } else if matches!(field.kind, Type::Timestamp | Type::Date) {
            Sentinels::of_times(null_values)
        } else {
            Sentinels::of_words(null_values)
        };
        Ok(Self {
            name: field.name.clone(),
            expectation: expectation(&field.kind),
            default: Constant::default_of(field),
            claimed_by: None,
            takes_cells: !format.kind().is_typed() && !field.kind.is_nested(),
            pending: Vec::new(),
            store: Store::new(field, key, settings, kernel, &sentinels)?,
            has_members: format.kind().has_members(),
            is_binary: field.kind == Type::Binary,
            sentinels,
            rows: 0,
            null_rows: Vec::new(),
            declined: Vec::new(),
            text: Vec::new(),
        })
    }

    /// Appends `cells`. A row whose value does not fit becomes null and is added to `faults`.
    pub fn extend(&mut self, text: &[u8], cells: &mut [Cell], faults: &mut Vec<(usize, Fault)>) {
        let Store::Values(values) = &mut self.store else {
            unreachable!("a nested column has no cells of its own")
        };
        let builder = values.builder();
        let first = self.rows;
        self.rows += cells.len();
        if self.sentinels.has_words() {
            for cell in cells.iter_mut() {
                if cell
                    .get(text)
                    .is_some_and(|value| self.sentinels.has_word(value))
                {
                    *cell = Cell::NULL;
                }
            }
        }
        if self.is_binary && self.has_members {
            // A number's digits, and `true`, could pass for Base64.
            for (row, cell) in (first..).zip(cells.iter_mut()) {
                if let Some(value) = cell.get(text).filter(|_| !cell.is_quoted(text)) {
                    faults.push((
                        row,
                        misread(value, "is no string of Base64").in_field(&self.name),
                    ));
                    *cell = Cell::NULL;
                }
            }
        }
        builder.extend(text, cells, &mut self.declined);
        for at in self.declined.drain(..) {
            let row = first + at as usize;
            let cell = cells[at as usize];
            if let Some(value) = cell.get(text).map(trim).filter(|value| !value.is_empty()) {
                let is_bare = self.has_members && !cell.is_quoted(text);
                let mended = if is_bare {
                    builder.mend_bare(row, value)
                } else {
                    builder.mend(row, value)
                };
                let Err(fault) = mended else { continue };
                if !self.sentinels.has_number(value, is_bare) {
                    faults.push((row, fault.in_field(&self.name)));
                }
            }
            self.null_rows.push(row as u32);
        }
    }

    /// Converts the pending cells, also those of the columns within it.
    pub fn flush(&mut self, text: &[u8], faults: &mut Vec<(usize, Fault)>) {
        if let Store::Nested(nest) = &mut self.store {
            return nest.flush(text, faults);
        }
        let mut cells = std::mem::take(&mut self.pending);
        self.extend(text, &mut cells, faults);
        cells.clear();
        self.pending = cells;
    }

    /// The quick form of `push`, which takes only a value of the column's own kind that cannot be a sentinel.
    #[inline(always)]
    pub fn push_alike(&mut self, value: &Value) -> bool {
        if let Store::Values(values) = &mut self.store
            && !self.sentinels.may_have(value)
            && values.push_alike(value)
        {
            self.rows += 1;
            return true;
        }
        false
    }

    /// Appends a typed value, if it fits as it is.
    pub fn push(&mut self, value: &Value) -> bool {
        let Store::Values(values) = &mut self.store else {
            return false;
        };
        if self.sentinels.has(value) {
            self.push_null();
            return true;
        }
        let fits = values.builder().push(value);
        self.rows += usize::from(fits);
        fits
    }

    /// Appends a value that `push` declined. It is read as its text would be, so all formats have one set of rules.
    /// After a fault, a null is in its place.
    pub fn push_converted(&mut self, value: &Value) -> Result<(), Fault> {
        let Value::Bytes(bytes) = value else {
            return self.push_as_text(value);
        };
        let Store::Values(values) = &mut self.store else {
            return self.push_as_text(value);
        };
        let converted = values.builder().push_bytes(bytes);
        if converted.is_ok() {
            self.rows += 1;
        } else {
            self.push_null();
        }
        converted.map_err(|fault| fault.in_field(&self.name))
    }

    fn push_as_text(&mut self, value: &Value) -> Result<(), Fault> {
        let mut text = std::mem::take(&mut self.text);
        text.clear();
        text.push(if value.is_bare() { b' ' } else { b'"' });
        value.write_text(&mut text);
        let cell = Cell::new(1, text.len());
        text.resize(text.len() + PADDING, 0);
        let mut faults = Vec::new();
        self.extend(&text, &mut [cell], &mut faults);
        self.text = text;
        faults.pop().map_or(Ok(()), |(_, fault)| Err(fault))
    }

    /// Returns how many cells that took within it.
    #[inline]
    pub fn push_null(&mut self) -> usize {
        if self.takes_cells {
            self.pending.push(Cell::NULL);
            return 0;
        }
        self.null_rows.push(self.rows as u32);
        self.rows += 1;
        match &mut self.store {
            Store::Values(values) => {
                values.builder().resize(self.rows);
                0
            }
            Store::Nested(nest) => nest.push_null(),
        }
    }

    pub fn is_nested(&self) -> bool {
        matches!(self.store, Store::Nested(_))
    }

    /// A struct's members, a list's items, or a map's keys and values.
    #[inline]
    pub fn inner(&mut self) -> &mut [Column] {
        match &mut self.store {
            Store::Nested(nest) => &mut nest.columns,
            Store::Values(_) => &mut [],
        }
    }

    /// The column within this one that has these places on each level.
    pub fn member(&self, path: &[usize]) -> &Column {
        match (&self.store, path) {
            (Store::Nested(nest), [place, rest @ ..]) => nest.columns[*place].member(rest),
            _ => self,
        }
    }

    /// Ends a struct, list or map whose inner values have been pushed.
    pub fn close_nested(&mut self) {
        if let Store::Nested(nest) = &mut self.store {
            nest.close_row();
            self.rows += 1;
        }
    }

    /// How many values it holds, pending ones too.
    #[inline]
    pub fn len(&self) -> usize {
        self.rows + self.pending.len()
    }

    /// Takes back all values but the first `len`, and whatever an unfinished one has put within it.
    pub fn truncate(&mut self, len: usize) {
        if self.takes_cells {
            return self.pending.truncate(len - self.rows);
        }
        self.rows = len;
        forget_from(len, &mut self.null_rows);
        match &mut self.store {
            Store::Values(values) => values.builder().resize(len),
            Store::Nested(nest) => nest.truncate(len),
        }
    }

    pub fn finish(&mut self) -> ArrayRef {
        let nulls = nulls(std::mem::take(&mut self.rows), &mut self.null_rows);
        match &mut self.store {
            Store::Values(values) => values.builder().finish(nulls),
            Store::Nested(nest) => nest.finish(nulls),
        }
    }
}

/// Drops `row` and those after it from a rising list.
fn forget_from(row: usize, rows: &mut Vec<u32>) {
    while rows.pop_if(|last| *last as usize >= row).is_some() {}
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
