//! Builds a table a record at a time, for every format whose records have named members.
//!
//! For each member, a reader claims the column of the matching field and pushes the value into it.
//! The record then ends in `commit`, or in `roll_back`, which leaves every column as it was.
//! Between records, each column has one value for each of the table's origins.
//!
//! An invalid value does not end the record. Its fault is noted and a null takes its place, so that
//! the reader can go on to find where the record ends.

mod scratch;

use super::Column;
use super::default::DefaultValue;
use super::table::{Origin, Table};
use crate::definition::UnknownFields;
use crate::definition::names::{Closeness, Match};
use crate::reject::{Cause, Fault, excerpt};
use crate::settings::Settings;
use crate::slab::Cell;
use crate::value::typed::Value;

/// The most nested values that one record may have. Its length does not bound them: in a list of
/// wide structs, the two bytes `{}` add a null to the column of every member.
pub(crate) const RECORD_VALUES_MAX: usize = 1 << 23;

/// An estimate of the memory that one nested value takes.
const BYTES_PER_VALUE: usize = 8;

/// The record has over `RECORD_VALUES_MAX` values.
pub(crate) struct TooManyValues;

impl From<TooManyValues> for Fault {
    fn from(_: TooManyValues) -> Self {
        Self::new(
            Cause::Limit,
            format!("the record has over {RECORD_VALUES_MAX} values"),
        )
    }
}

/// The columns of one record or struct, as its members fill them.
pub(crate) struct Row<'a> {
    pub columns: &'a mut [Column],
    /// The row's index, which is how many values each column had before it.
    pub index: usize,
}

impl<'a> Row<'a> {
    /// The table's next record.
    #[inline]
    pub fn of_table(table: &'a mut Table) -> Self {
        Self {
            index: table.origins.len(),
            columns: &mut table.columns,
        }
    }

    /// The next value of a column of structs.
    #[inline]
    pub fn of_struct(column: &'a mut Column) -> Self {
        Self {
            index: column.len(),
            columns: column.children(),
        }
    }

    /// The next entry of a column of maps: its key and its value.
    pub fn of_entry(column: &'a mut Column) -> Self {
        let columns = column.children();
        Self {
            index: columns[0].len(),
            columns,
        }
    }

    #[inline]
    pub fn is_filled(&self, field: usize) -> bool {
        self.columns[field].len() != self.index
    }

    /// Has the members that come now give way to those that have filled a field.
    pub fn settle(&mut self) {
        for column in self
            .columns
            .iter_mut()
            .filter(|column| column.len() != self.index)
        {
            column.claimed_by = Some(Closeness::Settled);
        }
    }

    /// Follows `path`, which has a field's index and then that of a child for each level of nesting.
    pub fn descendant(&mut self, path: &[usize]) -> &mut Column {
        let mut column = &mut self.columns[path[0]];
        for &child in &path[1..] {
            column = &mut column.children()[child];
        }
        column
    }

    /// Claims a field and pushes its cell, in the usual case that the field is neither nested nor
    /// filled. Returns whether it did.
    #[inline(always)]
    pub fn try_fill(&mut self, found: Match, cell: Cell) -> bool {
        let column = &mut self.columns[found.field];
        // Growing the vector is left to the caller's other way, which keeps calls out of its loop.
        let has_room = column.pending.len() != column.pending.capacity();
        if column.len() != self.index || !column.takes_cells || !has_room {
            return false;
        }
        column.pending.push(cell);
        column.claimed_by = Some(found.closeness);
        true
    }
}

pub(crate) struct RowBuilder {
    rejects_unknown: bool,
    /// Whether a record that holds none of the fields is still an event.
    takes_any_record: bool,
    /// The text of values that are not in the slab as they are, such as unescaped strings and
    /// defaults. `flush` appends it to the slab, so that their cells are like any other.
    scratch: Vec<u8>,
    /// The position in the slab at which `scratch` will start.
    scratch_start: usize,
    /// How much of `scratch` belongs to committed records.
    scratch_committed: usize,
    /// The first thing wrong with this record.
    fault: Option<Fault>,
    /// How many values this record has put within structs, lists and maps.
    nested_values: usize,
}

impl RowBuilder {
    pub fn new(settings: &Settings) -> Self {
        Self {
            rejects_unknown: settings.definition.unknown_fields == UnknownFields::Reject,
            takes_any_record: settings.takes_any_record,
            scratch: Vec::new(),
            scratch_start: 0,
            scratch_committed: 0,
            fault: None,
            nested_values: 0,
        }
    }

    /// Marks the record as faulty. Only its first fault is kept.
    #[cold]
    pub fn note_fault(&mut self, fault: impl FnOnce() -> Fault) {
        self.fault.get_or_insert_with(fault);
    }

    /// Returns whether the member `name` may fill the field that it matches. If not, the reader
    /// must skip its value.
    #[inline]
    pub fn claim(&mut self, row: &mut Row, found: Match, name: &str) -> bool {
        let column = &mut row.columns[found.field];
        if column.len() == row.index {
            column.claimed_by = Some(found.closeness);
            return true;
        }
        self.claim_again(column, row.index, found.closeness, name)
    }

    /// Decides between two members of one record that match the same field. The closer match wins,
    /// and an equally close one is a fault.
    #[cold]
    fn claim_again(
        &mut self,
        column: &mut Column,
        index: usize,
        closeness: Closeness,
        name: &str,
    ) -> bool {
        if column.claimed_by == Some(Closeness::Settled) {
            return false;
        }
        if Some(closeness) == column.claimed_by || self.rejects_unknown {
            self.note_fault(|| duplicate_member(name).in_field(&column.name));
        }
        if Some(closeness) <= column.claimed_by {
            return false;
        }
        column.truncate(index);
        column.claimed_by = Some(closeness);
        true
    }

    #[inline]
    pub fn rejects_unknown(&self) -> bool {
        self.rejects_unknown
    }

    /// Reports a member that has a value but no field. That is a fault if unknown fields are
    /// rejected.
    #[inline]
    pub fn note_unknown_member(&mut self, name: &str) {
        if self.rejects_unknown {
            self.note_fault(|| Fault::unknown_field(name));
        }
    }

    /// Appends a typed value, and converts it if it is not of the column's type.
    #[inline(always)]
    pub fn push(&mut self, column: &mut Column, value: &Value) {
        if !column.push_same_type(value) {
            self.convert(column, value);
        }
    }

    #[cold]
    #[inline(never)]
    fn convert(&mut self, column: &mut Column, value: &Value) {
        if column.push(value) {
            return;
        }
        if column.is_nested() {
            let mut text = Vec::new();
            value.write_text(&mut text);
            self.push_wrong_type(column, &excerpt(&text));
        } else if let Err(fault) = column.push_converted(value) {
            self.note_fault(|| fault);
        }
    }

    #[inline]
    pub fn push_null(&mut self, column: &mut Column) {
        self.nested_values += column.push_null();
    }

    /// Notes that the column cannot hold the value that `what` describes, and appends a null
    /// instead.
    #[cold]
    pub fn push_wrong_type(&mut self, column: &mut Column, what: &str) {
        let reason = format!("{what} is not {}", column.expectation);
        self.note_fault(|| Fault::new(Cause::Value, reason).in_field(&column.name));
        self.push_null(column);
    }

    /// Counts an item of a list, or an entry of a map.
    #[inline]
    pub fn count_item(&mut self) -> Result<(), TooManyValues> {
        self.nested_values += 1;
        self.check_size()
    }

    #[inline]
    fn check_size(&self) -> Result<(), TooManyValues> {
        if self.nested_values > RECORD_VALUES_MAX {
            return Err(TooManyValues);
        }
        Ok(())
    }

    /// Ends a struct whose members have been pushed.
    pub fn end_struct(&mut self, column: &mut Column) -> Result<(), TooManyValues> {
        let mut row = Row::of_struct(column);
        self.nested_values += row.columns.len();
        self.fill_defaults(&mut row)?;
        column.end_nested();
        self.check_size()
    }

    /// Ends a map whose entries have been pushed.
    pub fn end_map<Key: AsRef<[u8]> + Ord>(&mut self, column: &mut Column, mut keys: Vec<Key>) {
        keys.sort_unstable();
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            let key = String::from_utf8_lossy(pair[0].as_ref());
            self.note_fault(|| duplicate_member(&key).in_field(&column.name));
        }
        column.end_nested();
    }

    /// Ends a record whose members have been pushed.
    #[inline]
    pub fn end_record(&mut self, row: &mut Row) -> Result<(), TooManyValues> {
        let missing = self.fill_defaults(row)?;
        if missing == row.columns.len() && !self.takes_any_record {
            self.note_no_field();
        }
        Ok(())
    }

    /// Ends `count` records, whose members have been pushed one column at a time.
    pub fn end_run(&mut self, row: &mut Row, count: usize) -> Result<(), TooManyValues> {
        if (0..row.columns.len()).all(|field| row.is_filled(field)) {
            return Ok(());
        }
        // Some fields have no member, so every row needs their defaults.
        for _ in 0..count {
            self.end_record(row)?;
            row.index += 1;
        }
        Ok(())
    }

    /// Call it before a record inherits members, since those do not show that it is one.
    pub fn check_any_is_filled(&mut self, row: &Row) {
        let has_field = (0..row.columns.len()).any(|field| row.is_filled(field));
        if !has_field && !self.takes_any_record {
            self.note_no_field();
        }
    }

    #[cold]
    fn note_no_field(&mut self) {
        let reason =
            "the record contains none of the fields; if they are nested deeper, set format.root";
        match &mut self.fault {
            // Under `unknown_fields = "reject"`, the unknown member is probably the missing root.
            Some(fault) if fault.reason.starts_with(reason) => {}
            Some(fault) if fault.cause == Cause::Schema && fault.field.is_some() => {
                fault.reason = format!("{reason}, or else {}", fault.reason);
            }
            Some(_) => {}
            None => self.fault = Some(Fault::new(Cause::Schema, reason)),
        }
    }

    /// Gives each field that no member filled its default, and returns how many those were.
    #[inline]
    pub fn fill_defaults(&mut self, row: &mut Row) -> Result<usize, TooManyValues> {
        let mut missing = 0;
        for column in row.columns.iter_mut() {
            if column.len() == row.index {
                missing += 1;
                self.push_default(column)?;
            }
        }
        Ok(missing)
    }

    /// Appends the field's default, or else a null.
    #[inline(never)]
    pub fn push_default(&mut self, column: &mut Column) -> Result<(), TooManyValues> {
        // The default is taken out for a moment, because pushing borrows the whole column.
        let Some(default) = column.default.take() else {
            self.push_null(column);
            return self.check_size();
        };
        let pushed = self.push_default_value(column, &default);
        column.default = Some(default);
        pushed
    }

    fn push_default_value(
        &mut self,
        column: &mut Column,
        default: &DefaultValue,
    ) -> Result<(), TooManyValues> {
        match default {
            DefaultValue::Null => self.push_null(column),
            DefaultValue::Text(text) => self.push_text(column, text.as_bytes(), false),
            DefaultValue::Unquoted(text) => self.push_text(column, text.as_bytes(), true),
            DefaultValue::Struct(members) => {
                for (child, member) in column.children().iter_mut().zip(members) {
                    if let Some(member) = member {
                        self.push_default_value(child, member)?;
                    }
                }
                self.end_struct(column)?;
            }
            DefaultValue::List(items) => {
                for item in items {
                    self.push_default_value(&mut column.children()[0], item)?;
                }
                column.end_nested();
            }
            DefaultValue::Map(entries) => {
                for (key, value) in entries {
                    self.push_text(&mut column.children()[0], key.as_bytes(), false);
                    self.push_default_value(&mut column.children()[1], value)?;
                }
                column.end_nested();
            }
        }
        self.count_item()
    }

    fn push_text(&mut self, column: &mut Column, text: &[u8], is_unquoted: bool) {
        // A long default counts as several values, since each use copies it.
        self.nested_values += text.len() / BYTES_PER_VALUE;
        if column.takes_cells {
            let byte_before = if is_unquoted { b' ' } else { b'"' };
            let cell = self.scratch_cell_after(byte_before, &[text]);
            column.pending.push(cell);
        } else if is_unquoted {
            self.push(column, &Value::Digits(text));
        } else {
            self.push(column, &Value::Text(text));
        }
    }

    #[inline]
    pub fn has_fault(&self) -> bool {
        self.fault.is_some()
    }

    /// Makes the record, which has no fault, a row of the table.
    #[inline]
    pub fn commit(&mut self, table: &mut Table, origin: Origin) {
        table.origins.push(origin);
        table.extra_bytes +=
            BYTES_PER_VALUE * self.nested_values + self.scratch.len() - self.scratch_committed;
        self.scratch_committed = self.scratch.len();
        self.nested_values = 0;
    }

    /// Removes all of the record's values, and returns its first fault.
    pub fn roll_back(&mut self, table: &mut Table) -> Option<Fault> {
        self.roll_back_row(&mut Row::of_table(table))
    }

    /// As `roll_back`, for a reader that is about to try the record again.
    pub fn roll_back_row(&mut self, row: &mut Row) -> Option<Fault> {
        for column in row.columns.iter_mut() {
            column.truncate(row.index);
        }
        self.scratch.truncate(self.scratch_committed);
        self.nested_values = 0;
        self.fault.take()
    }
}

fn duplicate_member(name: &str) -> Fault {
    Fault::new(
        Cause::Schema,
        format!("the member `{name:.200}` appears twice in the same object"),
    )
}
