//! Builds a table a record at a time, for every format whose records have named members.
//!
//! A reader claims a column for each member and pushes the value into it. The record then ends in `commit`, or in
//! `roll_back`, which leaves every column as it was. Between records, each column has one value for each origin.
//!
//! A value that does not fit does not end the record: its fault is noted and a null takes its place, so that the
//! reader can go on to the record's end.

use crate::column::table::{Origin, Table};
use crate::column::{Column, Constant};
use crate::definition::UnknownFields;
use crate::definition::names::{Closeness, Match};
use crate::reject::{Cause, Fault, excerpt};
use crate::settings::Settings;
use crate::slab::{Cell, Slab};
use crate::value::typed::Value;

/// Each `{}` in a list of wide structs makes many cells of two bytes.
pub(crate) const CELLS_MAX: usize = 1 << 23;

/// The record has over `CELLS_MAX` values.
pub(crate) struct TooManyValues;

/// The columns of one record or struct, as its members fill them.
pub(crate) struct Row<'a> {
    pub columns: &'a mut [Column],
    /// How many values each column had before.
    pub number: usize,
}

impl<'a> Row<'a> {
    /// The table's next record.
    #[inline]
    pub fn of_table(table: &'a mut Table) -> Self {
        Self {
            number: table.origins.len(),
            columns: &mut table.columns,
        }
    }

    /// The next value of a column of structs.
    #[inline]
    pub fn of_struct(column: &'a mut Column) -> Self {
        Self {
            number: column.len(),
            columns: column.inner(),
        }
    }

    #[inline]
    pub fn is_filled(&self, field: usize) -> bool {
        self.columns[field].len() != self.number
    }
}

pub(crate) struct RowBuilder {
    rejects_unknown: bool,
    /// A record that holds none of the fields is an event all the same.
    takes_any_record: bool,
    /// The text of cells that do not stand in the slab. It follows the slab when they are converted.
    scratch: Vec<u8>,
    scratch_start: usize,
    scratch_committed: usize,
    /// The first thing wrong with this record.
    fault: Option<Fault>,
    /// How many values this record has put within structs, lists and maps.
    cells: usize,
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
            cells: 0,
        }
    }

    /// Starts a run of records whose cells stand in `slab`.
    pub fn open(&mut self, slab: &Slab) {
        self.scratch_start = slab.bytes.len();
    }

    /// Converts the cells of that run.
    pub fn flush(&mut self, slab: &mut Slab, table: &mut Table) {
        slab.bytes.append(&mut self.scratch);
        for column in &mut table.columns {
            column.flush(&slab.bytes, &mut table.faults);
        }
        slab.bytes.truncate(self.scratch_start);
        self.scratch_committed = 0;
    }

    /// A cell for a string that does not stand in the slab as it is.
    pub fn keep(&mut self, parts: &[&[u8]]) -> Cell {
        self.keep_after(b'"', parts)
    }

    fn keep_after(&mut self, lead: u8, parts: &[&[u8]]) -> Cell {
        self.scratch.push(lead);
        let start = self.scratch_start + self.scratch.len();
        for part in parts {
            self.scratch.extend_from_slice(part);
        }
        Cell::new(start, self.scratch_start + self.scratch.len())
    }

    #[cold]
    pub fn note(&mut self, fault: impl FnOnce() -> Fault) {
        self.fault.get_or_insert_with(fault);
    }

    /// Whether the member `name` is to fill the field that it matches. If not, the reader passes over its value.
    #[inline]
    pub fn claim(&mut self, row: &mut Row, found: Match, name: &str) -> bool {
        let column = &mut row.columns[found.field];
        if column.len() == row.number {
            column.claimed_by = Some(found.closeness);
            return true;
        }
        self.claim_again(column, row.number, found.closeness, name)
    }

    #[cold]
    fn claim_again(
        &mut self,
        column: &mut Column,
        number: usize,
        closeness: Closeness,
        name: &str,
    ) -> bool {
        if Some(closeness) == column.claimed_by || self.rejects_unknown {
            self.note(|| stands_twice(name).in_field(&column.name));
        }
        if Some(closeness) <= column.claimed_by {
            return false;
        }
        column.truncate(number);
        column.claimed_by = Some(closeness);
        true
    }

    /// Notes a member that has a value and no field.
    #[inline]
    pub fn pass_over(&mut self, name: &str) {
        if self.rejects_unknown {
            self.note(|| Fault::unknown_field(name));
        }
    }

    /// Appends a value that has a type of its own.
    #[inline(always)]
    pub fn push(&mut self, column: &mut Column, value: &Value) {
        if !column.push_alike(value) {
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
            self.push_misfit(column, &excerpt(&text));
        } else if let Err(fault) = column.push_converted(value) {
            self.note(|| fault);
        }
    }

    #[inline]
    pub fn push_null(&mut self, column: &mut Column) {
        self.cells += column.push_null();
    }

    /// Puts a null in the place of `what`, which a column of this type cannot hold.
    #[cold]
    pub fn push_misfit(&mut self, column: &mut Column, what: &str) {
        let reason = format!("{what} is not {}", column.expectation);
        self.note(|| Fault::new(Cause::Value, reason).in_field(&column.name));
        self.push_null(column);
    }

    /// Counts an item of a list, or an entry of a map.
    #[inline]
    pub fn count_item(&mut self) -> Result<(), TooManyValues> {
        self.cells += 1;
        self.check_size()
    }

    #[inline]
    fn check_size(&self) -> Result<(), TooManyValues> {
        if self.cells > CELLS_MAX {
            return Err(TooManyValues);
        }
        Ok(())
    }

    /// Ends a struct whose members have been pushed.
    pub fn close_struct(&mut self, column: &mut Column) -> Result<(), TooManyValues> {
        let mut row = Row::of_struct(column);
        self.cells += row.columns.len();
        self.fill_in(&mut row)?;
        column.close_nested();
        self.check_size()
    }

    /// Ends a map whose entries have been pushed.
    pub fn close_map<Key: AsRef<[u8]> + Ord>(&mut self, column: &mut Column, mut keys: Vec<Key>) {
        keys.sort_unstable();
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            let key = String::from_utf8_lossy(pair[0].as_ref());
            self.note(|| stands_twice(&key).in_field(&column.name));
        }
        column.close_nested();
    }

    /// Ends the members of a record.
    #[inline]
    pub fn close_record(&mut self, row: &mut Row) -> Result<(), TooManyValues> {
        let missing = self.fill_in(row)?;
        if missing == row.columns.len() && !self.takes_any_record {
            self.note_no_field();
        }
        Ok(())
    }

    #[cold]
    fn note_no_field(&mut self) {
        let reason =
            "the record holds none of the fields; if they stand deeper in it, set format.root";
        match &mut self.fault {
            // Under `unknown_fields = "reject"`, the member to be named is likely the root.
            Some(fault) if fault.cause == Cause::Schema && fault.field.is_some() => {
                fault.reason = format!("{reason}, or else {}", fault.reason);
            }
            Some(_) => {}
            None => self.fault = Some(Fault::new(Cause::Schema, reason)),
        }
    }

    /// Gives each field that no member filled its default, and returns how many those were.
    #[inline]
    pub fn fill_in(&mut self, row: &mut Row) -> Result<usize, TooManyValues> {
        let mut missing = 0;
        for column in row.columns.iter_mut() {
            if column.len() == row.number {
                missing += 1;
                self.push_default(column)?;
            }
        }
        Ok(missing)
    }

    #[inline(never)]
    fn push_default(&mut self, column: &mut Column) -> Result<(), TooManyValues> {
        let Some(default) = column.default.take() else {
            self.push_null(column);
            return self.check_size();
        };
        let pushed = self.push_constant(column, &default);
        column.default = Some(default);
        pushed
    }

    fn push_constant(
        &mut self,
        column: &mut Column,
        constant: &Constant,
    ) -> Result<(), TooManyValues> {
        match constant {
            Constant::Null => self.push_null(column),
            Constant::Text(text) => self.push_text(column, text.as_bytes(), false),
            Constant::Bare(text) => self.push_text(column, text.as_bytes(), true),
            Constant::Struct(members) => {
                for (inner, member) in column.inner().iter_mut().zip(members) {
                    if let Some(member) = member {
                        self.push_constant(inner, member)?;
                    }
                }
                self.close_struct(column)?;
            }
            Constant::List(items) => {
                for item in items {
                    self.push_constant(&mut column.inner()[0], item)?;
                }
                column.close_nested();
            }
            Constant::Map(entries) => {
                for (key, value) in entries {
                    self.push_text(&mut column.inner()[0], key.as_bytes(), false);
                    self.push_constant(&mut column.inner()[1], value)?;
                }
                column.close_nested();
            }
        }
        self.count_item()
    }

    fn push_text(&mut self, column: &mut Column, text: &[u8], is_bare: bool) {
        self.cells += text.len() / 8;
        if column.takes_cells {
            let lead = if is_bare { b' ' } else { b'"' };
            let cell = self.keep_after(lead, &[text]);
            column.pending.push(cell);
        } else if is_bare {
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
        table.extra_bytes += 8 * self.cells + self.scratch.len() - self.scratch_committed;
        self.scratch_committed = self.scratch.len();
        self.cells = 0;
    }

    /// Takes all of the record's values back, and returns its first fault.
    pub fn roll_back(&mut self, table: &mut Table) -> Option<Fault> {
        for column in &mut table.columns {
            column.truncate(table.origins.len());
        }
        self.scratch.truncate(self.scratch_committed);
        self.cells = 0;
        self.fault.take()
    }
}

fn stands_twice(name: &str) -> Fault {
    Fault::new(
        Cause::Schema,
        format!("the member `{name:.200}` stands twice in its object"),
    )
}
