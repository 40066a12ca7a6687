//! Builds the Arrow array of each field.
//!
//! A [`Column`] wraps the builder of its field's type, and adds what all types share: nulls, the
//! user's `null_values`, defaults and rollback. It is fed in one of two ways, and never in both:
//!
//! - Text formats hand over [`Cell`]s, which are converted many at a time.
//! - Avro, Protobuf and Kura push typed [`Value`]s, one at a time.
//!
//! [`table`] holds the columns of one batch, and [`row`] fills them a record at a time.

mod any_builder;
mod binary;
mod boolean;
mod builder;
mod decimal;
mod default;
mod nested;
mod number;
pub(crate) mod row;
mod sentinels;
mod string;
pub(crate) mod table;
mod time;

use arrow_array::ArrayRef;
use arrow_array::types::Int16Type;

use self::any_builder::AnyBuilder;
use self::builder::{NullRows, invalid_value};
use self::decimal::DecimalBuilder;
use self::default::DefaultValue;
use self::nested::NestedBuilder;
use self::number::NumberBuilder;
use self::sentinels::Sentinels;
use self::time::{DateBuilder, TimestampBuilder};
use crate::definition::names::Closeness;
use crate::definition::{Field, Type};
use crate::kernel::Kernel;
use crate::reject::Fault;
use crate::settings::{SettingError, Settings};
use crate::slab::{Cell, PADDING};
use crate::value::locale::Locale;
use crate::value::localized::NumberReader;
use crate::value::time::TimeReader;
use crate::value::trim;
use crate::value::typed::Value;

/// Where a column keeps its values.
enum Storage {
    Flat(AnyBuilder),
    Nested(NestedBuilder),
}

impl Storage {
    fn new(
        field: &Field,
        key: &str,
        settings: &Settings,
        kernel: Kernel,
        sentinels: &Sentinels,
    ) -> Result<Self, SettingError> {
        let numbers = number_reader(field, key, settings)?;
        let times = || TimeReader::new(field, key, settings);
        let builder = match field.kind {
            Type::String => AnyBuilder::String(Default::default()),
            Type::Boolean => AnyBuilder::Boolean(Default::default()),
            Type::Short => {
                AnyBuilder::other(NumberBuilder::<Int16Type>::new(numbers, sentinels, kernel))
            }
            Type::Integer => AnyBuilder::Integer(NumberBuilder::new(numbers, sentinels, kernel)),
            Type::Long => AnyBuilder::Long(NumberBuilder::new(numbers, sentinels, kernel)),
            Type::Float => AnyBuilder::Float(NumberBuilder::new(numbers, sentinels, kernel)),
            Type::Double => AnyBuilder::Double(NumberBuilder::new(numbers, sentinels, kernel)),
            Type::Decimal(precision, scale) => {
                AnyBuilder::other(DecimalBuilder::new(numbers, sentinels, precision, scale))
            }
            Type::Timestamp => AnyBuilder::Timestamp(TimestampBuilder::new(times()?, kernel)),
            Type::Date => AnyBuilder::other(DateBuilder::new(times()?)),
            Type::Geometry => AnyBuilder::other(binary::geometry_builder(field, settings)),
            Type::Binary => AnyBuilder::other(binary::binary_builder(settings)),
            Type::Struct(_) | Type::List(_) | Type::Map(_) => {
                if !settings.format.kind().has_members() {
                    return Err(SettingError::new(
                        key,
                        "structs, lists and maps need a format with nested values, such as JSON",
                    ));
                }
                return NestedBuilder::new(field, key, settings, kernel).map(Self::Nested);
            }
        };
        Ok(Self::Flat(builder))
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

/// The field's own `null_values`, or else those of the format.
fn sentinels(field: &Field, key: &str, settings: &Settings) -> Result<Sentinels, SettingError> {
    let of_format = settings.format.null_values.as_deref();
    let values = field
        .null_values
        .as_deref()
        .or(of_format)
        .unwrap_or_default();
    Ok(match &field.kind {
        kind if kind.is_number() => {
            Sentinels::of_numbers(values, number_reader(field, key, settings)?)
        }
        Type::Timestamp | Type::Date => Sentinels::of_times(values),
        _ => Sentinels::of_words(values),
    })
}

/// What a value of this type must be, in the words of a fault's reason.
fn expectation(kind: &Type) -> &'static str {
    match kind {
        Type::Struct(_) | Type::Map(_) => "an object",
        Type::List(_) => "an array",
        _ => "a value of the field's type",
    }
}

pub(crate) struct Column {
    /// The name that faults give. For a member of a struct, it is a dotted path.
    pub name: String,
    /// How closely the name of the last member that filled this column matched. It is `None` until
    /// a record has had such a member.
    pub claimed_by: Option<Closeness>,
    /// Cells that have been gathered a record at a time, and that `flush` will convert.
    pub pending: Vec<Cell>,
    expectation: &'static str,
    default: Option<DefaultValue>,
    /// Whether values come as cells, and not as typed values or through child columns.
    takes_cells: bool,
    /// Whether a quote before a cell tells a string from other values, as in JSON.
    strings_are_quoted: bool,
    is_binary: bool,
    storage: Storage,
    sentinels: Sentinels,
    /// How many values `storage` holds.
    rows: usize,
    null_rows: NullRows,
    /// A reusable list of the cells that the builder's fast path declined.
    declined: Vec<u32>,
    /// A reusable buffer for the text of a typed value that is being converted.
    text: Vec<u8>,
}

impl Column {
    /// `key` is the field's path in the feed file, for errors.
    pub fn new(
        field: &Field,
        key: &str,
        settings: &Settings,
        kernel: Kernel,
    ) -> Result<Self, SettingError> {
        let format = settings.format.kind();
        let sentinels = sentinels(field, key, settings)?;
        Ok(Self {
            name: field.name.clone(),
            claimed_by: None,
            pending: Vec::new(),
            expectation: expectation(&field.kind),
            default: DefaultValue::of_field(field),
            takes_cells: !format.is_typed() && !field.kind.is_nested(),
            strings_are_quoted: format.has_members(),
            is_binary: field.kind == Type::Binary,
            storage: Storage::new(field, key, settings, kernel, &sentinels)?,
            sentinels,
            rows: 0,
            null_rows: NullRows::default(),
            declined: Vec::new(),
            text: Vec::new(),
        })
    }

    /// Converts and appends `cells`. A row whose value is invalid becomes null and is added to
    /// `faults`.
    pub fn extend(&mut self, text: &[u8], cells: &mut [Cell], faults: &mut Vec<(usize, Fault)>) {
        if self.sentinels.has_words() {
            self.replace_null_words(text, cells);
        }
        if self.is_binary && self.strings_are_quoted {
            self.reject_unquoted(text, cells, faults);
        }
        let Storage::Flat(builder) = &mut self.storage else {
            unreachable!("a nested column has no cells of its own")
        };
        let builder = builder.as_dyn();
        let first_row = self.rows;
        self.rows += cells.len();
        builder.extend(text, cells, &mut self.declined);

        for index in self.declined.drain(..) {
            let row = first_row + index as usize;
            let cell = cells[index as usize];
            if let Some(value) = cell.get(text).map(trim)
                && !value.is_empty()
            {
                let is_unquoted = self.strings_are_quoted && !cell.is_quoted(text);
                let parsed = if is_unquoted {
                    builder.parse_declined_unquoted(row, value)
                } else {
                    builder.parse_declined(row, value)
                };
                let Err(fault) = parsed else { continue };
                if !self.sentinels.matches_number(value, is_unquoted) {
                    faults.push((row, fault.in_field(&self.name)));
                }
            }
            self.null_rows.push(row);
        }
    }

    #[inline]
    fn replace_null_words(&self, text: &[u8], cells: &mut [Cell]) {
        for cell in cells {
            if let Some(value) = cell.get(text)
                && self.sentinels.matches_word(value)
            {
                *cell = Cell::NULL;
            }
        }
    }

    /// Only a string can be Base64, though `true` or the digits of a number would decode as such.
    fn reject_unquoted(&self, text: &[u8], cells: &mut [Cell], faults: &mut Vec<(usize, Fault)>) {
        for (row, cell) in (self.rows..).zip(cells) {
            if let Some(value) = cell.get(text)
                && !cell.is_quoted(text)
            {
                let fault = invalid_value(value, "is not a Base64 string");
                faults.push((row, fault.in_field(&self.name)));
                *cell = Cell::NULL;
            }
        }
    }

    /// Converts the pending cells of this column or of its children.
    fn flush(&mut self, text: &[u8], faults: &mut Vec<(usize, Fault)>) {
        if let Storage::Nested(nested) = &mut self.storage {
            nested.flush(text, faults);
            return;
        }
        let mut cells = std::mem::take(&mut self.pending);
        self.extend(text, &mut cells, faults);
        cells.clear();
        self.pending = cells;
    }

    /// The fast path of `push`. It takes only a value of the column's own type that cannot be a
    /// sentinel.
    #[inline(always)]
    fn push_same_type(&mut self, value: &Value) -> bool {
        if let Storage::Flat(builder) = &mut self.storage
            && !self.sentinels.may_match(value)
            && builder.push_same_type(value)
        {
            self.rows += 1;
            return true;
        }
        false
    }

    /// Appends a typed value if that needs no conversion through text, and returns whether it did.
    fn push(&mut self, value: &Value) -> bool {
        let Storage::Flat(builder) = &mut self.storage else {
            return false;
        };
        if self.sentinels.matches(value) {
            self.push_null();
            return true;
        }
        let is_pushed = builder.as_dyn().push(value);
        self.rows += usize::from(is_pushed);
        is_pushed
    }

    /// Appends a value that `push` did not take. On an error, a null is appended in its place.
    fn push_converted(&mut self, value: &Value) -> Result<(), Fault> {
        let Value::Bytes(bytes) = value else {
            return self.push_as_text(value);
        };
        let Storage::Flat(builder) = &mut self.storage else {
            return self.push_as_text(value);
        };
        if let Err(fault) = builder.as_dyn().push_bytes(bytes) {
            self.push_null();
            return Err(fault.in_field(&self.name));
        }
        self.rows += 1;
        Ok(())
    }

    /// Writes the value as JSON would have it and reads that, so that all formats convert by the
    /// same rules.
    fn push_as_text(&mut self, value: &Value) -> Result<(), Fault> {
        let mut text = std::mem::take(&mut self.text);
        text.clear();
        // `Cell::is_quoted` looks at the byte before the cell.
        text.push(if value.is_bare() { b' ' } else { b'"' });
        value.write_text(&mut text);
        let cell = Cell::new(1, text.len());
        text.resize(text.len() + PADDING, 0);
        let mut faults = Vec::new();
        self.extend(&text, &mut [cell], &mut faults);
        self.text = text;
        match faults.pop() {
            Some((_, fault)) => Err(fault),
            None => Ok(()),
        }
    }

    /// Appends a null, and returns how many values that added to the columns nested in this one.
    #[inline]
    fn push_null(&mut self) -> usize {
        if self.takes_cells {
            self.pending.push(Cell::NULL);
            return 0;
        }
        self.null_rows.push(self.rows);
        self.rows += 1;
        match &mut self.storage {
            Storage::Flat(builder) => {
                builder.as_dyn().resize(self.rows);
                0
            }
            Storage::Nested(nested) => nested.push_null(),
        }
    }

    fn is_nested(&self) -> bool {
        matches!(self.storage, Storage::Nested(_))
    }

    /// The columns of a struct's members, of a list's items, or of a map's keys and values.
    #[inline]
    pub fn children(&mut self) -> &mut [Column] {
        match &mut self.storage {
            Storage::Nested(nested) => &mut nested.children,
            Storage::Flat(_) => &mut [],
        }
    }

    /// Visits the pending cells of each column at or below this one, always in the same order.
    fn for_each_pending(&mut self, visit: &mut impl FnMut(&mut [Cell])) {
        visit(&mut self.pending);
        for child in self.children() {
            child.for_each_pending(visit);
        }
    }

    /// Follows `path`, which has the index of a child for each level of nesting.
    pub fn descendant(&self, path: &[usize]) -> &Column {
        match (&self.storage, path) {
            (Storage::Nested(nested), [child, rest @ ..]) => {
                nested.children[*child].descendant(rest)
            }
            _ => self,
        }
    }

    /// Ends a struct, list or map whose contents have been pushed to the children.
    pub fn end_nested(&mut self) {
        if let Storage::Nested(nested) = &mut self.storage {
            nested.end_row();
            self.rows += 1;
        }
    }

    /// How many values it holds, including pending ones.
    #[inline]
    fn len(&self) -> usize {
        self.rows + self.pending.len()
    }

    /// Keeps only the first `len` values. What an unfinished value has pushed to the children is
    /// removed too.
    fn truncate(&mut self, len: usize) {
        if self.takes_cells {
            self.pending.truncate(len - self.rows);
            return;
        }
        self.rows = len;
        self.null_rows.truncate(len);
        match &mut self.storage {
            Storage::Flat(builder) => builder.as_dyn().resize(len),
            Storage::Nested(nested) => nested.truncate(len),
        }
    }

    /// Returns the values as an array, and leaves the column empty.
    pub fn finish(&mut self) -> ArrayRef {
        let nulls = self.null_rows.finish(self.rows);
        self.rows = 0;
        match &mut self.storage {
            Storage::Flat(builder) => builder.as_dyn().finish(nulls),
            Storage::Nested(nested) => nested.finish(nulls),
        }
    }
}
