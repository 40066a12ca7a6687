//! Reads the members of a JSON object into the columns of a row.
//!
//! The readers here form a tree that mirrors the types of the definition. A plain value is not
//! converted yet: its position is pushed to its column as a pending cell.

use std::borrow::Cow;

use super::escapes::unescape;
use super::expected::{Stop, fill_run};
use super::member_cache::{MemberCache, ROOT};
use super::scanner::{Quoted, ScanError, ScanResult, Scanner};
use crate::column::Column;
use crate::column::row::{Row, RowBuilder, TooManyValues};
use crate::definition::{Field, Type};
use crate::reject::{Cause, Fault, excerpt};
use crate::slab::Cell;

impl From<TooManyValues> for ScanError {
    fn from(_: TooManyValues) -> Self {
        Self::TooManyValues
    }
}

/// Reads one JSON value into a column of a certain type.
enum ValueReader {
    Value,
    Struct(Box<ObjectReader>),
    List(Box<ValueReader>),
    Map(Box<ValueReader>),
}

impl ValueReader {
    fn new(kind: &Type) -> Self {
        match kind {
            Type::Struct(fields) => Self::Struct(Box::new(ObjectReader::new(fields, None, false))),
            Type::List(item) => Self::List(Box::new(Self::new(item))),
            Type::Map(value) => Self::Map(Box::new(Self::new(value))),
            _ => Self::Value,
        }
    }

    #[inline]
    fn fill(
        &mut self,
        scanner: &mut Scanner,
        builder: &mut RowBuilder,
        column: &mut Column,
    ) -> ScanResult {
        let Self::Value = self else {
            return self.fill_nested(scanner, builder, column);
        };
        if let Some(cell) = scanner.plain_value() {
            column.pending.push(cell);
            return Ok(());
        }
        // An object or an array in a column that is not nested is taken as its JSON text.
        let cell = match scanner.peek()? {
            b'"' => {
                let quoted = scanner.string()?;
                string_cell(scanner, &quoted, builder, column)
            }
            b'n' => {
                scanner.value()?;
                Cell::NULL
            }
            _ => {
                let range = scanner.value()?;
                Cell::new(range.start, range.end)
            }
        };
        column.pending.push(cell);
        Ok(())
    }

    #[inline(never)]
    fn fill_nested(
        &mut self,
        scanner: &mut Scanner,
        builder: &mut RowBuilder,
        column: &mut Column,
    ) -> ScanResult {
        match (self, scanner.peek()?) {
            (Self::Struct(object), b'{') => {
                object.fill(scanner, builder, &mut Row::of_struct(column))?;
                builder.end_struct(column)?;
            }
            (Self::List(item), b'[') => {
                scanner.each(b']', |scanner| {
                    builder.count_item()?;
                    item.fill(scanner, builder, &mut column.children()[0])
                })?;
                column.end_nested();
            }
            (Self::Map(value), b'{') => value.fill_entries(scanner, builder, column)?,
            (reader, b'"') => reader.fill_from_string(scanner, builder, column)?,
            _ => match &scanner.text[scanner.value()?] {
                b"null" => builder.push_null(column),
                text => builder.push_wrong_type(column, &excerpt(text)),
            },
        }
        Ok(())
    }

    /// Reads the object or array that a string holds into a nested column.
    #[cold]
    fn fill_from_string(
        &mut self,
        scanner: &mut Scanner,
        builder: &mut RowBuilder,
        column: &mut Column,
    ) -> ScanResult {
        let start = scanner.position;
        let text = scanner.embedded_json()?.unwrap_or_default();
        let mut inner = Scanner::new(text.trim_ascii(), scanner.depth_left);
        let mut ahead = inner;
        let is_one_value = ahead
            .value()
            .is_ok_and(|range| range.end == inner.text.len());
        if !is_one_value || inner.text.starts_with(b"\"") {
            builder.push_wrong_type(column, &excerpt(&scanner.text[start..scanner.position]));
            return Ok(());
        }
        builder.fill_from_text(inner.text, column, |builder, column| {
            self.fill_nested(&mut inner, builder, column)
        })
    }

    /// Reads an object into a map column. `self` is the reader of the map's values.
    fn fill_entries(
        &mut self,
        scanner: &mut Scanner,
        builder: &mut RowBuilder,
        column: &mut Column,
    ) -> ScanResult {
        let mut keys = Vec::new();
        scanner.each(b'}', |scanner| {
            builder.count_item()?;
            let quoted = scanner.string()?;
            if quoted.has_escapes {
                keys.push(Cow::from(
                    scanner.text_of(&quoted).unwrap_or_default().into_bytes(),
                ));
            } else {
                keys.push(Cow::from(&scanner.text[quoted.range.clone()]));
            }
            let key = string_cell(scanner, &quoted, builder, column);
            column.children()[0].pending.push(key);
            scanner.expect(b':')?;
            self.fill(scanner, builder, &mut column.children()[1])
        })?;
        builder.end_map(column, keys);
        Ok(())
    }
}

/// The cell of a string. One with escapes is unescaped into the scratch buffer of the builder.
#[inline]
fn string_cell(
    scanner: &Scanner,
    quoted: &Quoted,
    builder: &mut RowBuilder,
    column: &Column,
) -> Cell {
    if !quoted.has_escapes {
        return Cell::new(quoted.range.start, quoted.range.end);
    }
    let text = &scanner.text[quoted.range.clone()];
    let cell = builder.write_scratch_cell(|scratch| unescape(text, scratch));
    if cell.is_none() {
        let reason = "the string contains an unpaired Unicode surrogate";
        builder.note_fault(|| Fault::new(Cause::Encoding, reason).in_field(&column.name));
    }
    cell.unwrap_or(Cell::NULL)
}

/// Reads a JSON object into the fields of a record or a struct.
pub(super) struct ObjectReader {
    pub members: MemberCache,
    readers: Vec<ValueReader>,
    /// Whether a nested object that is not a field has its members read as `outer_inner`.
    flattens: bool,
}

impl ObjectReader {
    /// No member fills the field at the index `hidden`.
    pub fn new(fields: &[Field], hidden: Option<usize>, flattens: bool) -> Self {
        Self {
            members: MemberCache::new(fields, hidden),
            readers: fields
                .iter()
                .map(|field| ValueReader::new(&field.kind))
                .collect(),
            flattens,
        }
    }

    /// Reads the object at the scanner into the row.
    #[inline]
    pub fn fill(
        &mut self,
        scanner: &mut Scanner,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> ScanResult {
        self.members.forget_if_many();
        self.fill_members(ROOT, scanner, builder, row)?;
        Ok(())
    }

    /// Reads the member at the scanner, from its name on.
    pub fn fill_lone_member(
        &mut self,
        scanner: &mut Scanner,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> ScanResult {
        let index = self.members.next(scanner, ROOT, ROOT)?;
        self.fill_member(index, scanner, builder, row)?;
        Ok(())
    }

    /// Reads the value at the scanner into a field that has been claimed for it.
    #[inline]
    pub fn fill_field(
        &mut self,
        field: usize,
        scanner: &mut Scanner,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> ScanResult {
        self.readers[field].fill(scanner, builder, &mut row.columns[field])
    }

    /// Reads the object that is the value of the member `parent`. Returns the last member that it
    /// read, from which the name after the object is guessed.
    fn fill_members(
        &mut self,
        parent: usize,
        scanner: &mut Scanner,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> ScanResult<usize> {
        let mut last = parent;
        let mut has_next = scanner.enter(b'}')?;
        while has_next {
            let skips_unknown = !builder.rejects_unknown() && !self.members.is_overfull();
            match fill_run(
                &self.members,
                parent,
                &mut last,
                scanner,
                row,
                skips_unknown,
            ) {
                Stop::BeforeName => {
                    let member = self.members.next(scanner, parent, last)?;
                    last = self.fill_member(member, scanner, builder, row)?;
                }
                Stop::BeforeValue => last = self.fill_member(last, scanner, builder, row)?,
                Stop::AfterValue => {}
            }
            has_next = scanner.has_next(b'}')?;
        }
        Ok(last)
    }

    /// Reads the value of the member `index`. Returns the last member that it read, which is
    /// another one if the value is flattened.
    fn fill_member(
        &mut self,
        index: usize,
        scanner: &mut Scanner,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> ScanResult<usize> {
        let member = self.members.get(index);
        match member.found {
            Some(found) if builder.claim(row, found, &member.name) => {
                self.fill_field(found.field, scanner, builder, row)?
            }
            _ if self.members.is_overfull() => return Err(ScanError::TooManyValues),
            None if self.flattens && scanner.peek()? == b'{' => {
                return self.fill_members(index, scanner, builder, row);
            }
            found => {
                // An unknown member that is null is no fault, since no data is lost with it.
                if found.is_none() && scanner.peek()? != b'n' {
                    builder.note_unknown_member(&member.name);
                }
                scanner.value()?;
            }
        }
        Ok(index)
    }
}
