//! Hands the members of one object to the row builder, as cells.

use std::borrow::Cow;

use super::names::Names;
use super::scanner::{Halt, Quoted, Scanner, Step};
use crate::column::Column;
use crate::column::row::{Row, RowBuilder, TooManyValues};
use crate::definition::{Field, Type};
use crate::reject::{Cause, Fault, excerpt};
use crate::slab::Cell;

impl From<TooManyValues> for Halt {
    fn from(_: TooManyValues) -> Self {
        Self::TooManyValues
    }
}

/// What a column expects.
enum Node {
    Value,
    Struct(Box<Object>),
    List(Box<Node>),
    Map(Box<Node>),
}

impl Node {
    fn new(kind: &Type) -> Self {
        match kind {
            Type::Struct(fields) => Self::Struct(Box::new(Object::new(fields, None, false))),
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
    ) -> Step {
        let Self::Value = self else {
            return self.fill_nested(scanner, builder, column);
        };
        // An object or an array in a column of values stands for its own text.
        let cell = match scanner.peek()? {
            b'"' => {
                let quoted = scanner.string()?;
                string_cell(scanner, &quoted, builder, column)
            }
            b'n' => scanner.value().map(|_| Cell::NULL)?,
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
    ) -> Step {
        match (self, scanner.peek()?) {
            (Self::Struct(object), b'{') => {
                object.fill(scanner, builder, &mut Row::of_struct(column))?;
                builder.close_struct(column)?;
            }
            (Self::List(item), b'[') => {
                scanner.each(b']', |scanner| {
                    builder.count_item()?;
                    item.fill(scanner, builder, &mut column.inner()[0])
                })?;
                column.close_nested();
            }
            (Self::Map(value), b'{') => value.fill_entries(scanner, builder, column)?,
            _ => match &scanner.text[scanner.value()?] {
                b"null" => builder.push_null(column),
                text => builder.push_misfit(column, &excerpt(text)),
            },
        }
        Ok(())
    }

    /// This is the node of the map's values.
    fn fill_entries(
        &mut self,
        scanner: &mut Scanner,
        builder: &mut RowBuilder,
        column: &mut Column,
    ) -> Step {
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
            column.inner()[0].pending.push(key);
            scanner.expect(b':')?;
            self.fill(scanner, builder, &mut column.inner()[1])
        })?;
        builder.close_map(column, keys);
        Ok(())
    }
}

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
    let text = scanner.text_of(quoted);
    if text.is_none() {
        let reason = "the string holds half a character";
        builder.note(|| Fault::new(Cause::Encoding, reason).in_field(&column.name));
    }
    builder.keep(&[text.unwrap_or_default().as_bytes()])
}

/// The fields of a record or a struct.
pub(super) struct Object {
    pub names: Names,
    nodes: Vec<Node>,
    /// The members of an object that is no field count as this one's own.
    flattens: bool,
}

impl Object {
    /// No member fills the field `hidden`.
    pub fn new(fields: &[Field], hidden: Option<usize>, flattens: bool) -> Self {
        Self {
            names: Names::new(fields, hidden),
            nodes: fields.iter().map(|field| Node::new(&field.kind)).collect(),
            flattens,
        }
    }

    /// Reads the object at the scanner into the row.
    #[inline]
    pub fn fill(&mut self, scanner: &mut Scanner, builder: &mut RowBuilder, row: &mut Row) -> Step {
        self.names.forget_if_many();
        self.fill_members(0, scanner, builder, row).map(drop)
    }

    /// Reads the value at the scanner into a field that has been claimed for it.
    #[inline]
    pub fn fill_field(
        &mut self,
        field: usize,
        scanner: &mut Scanner,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Step {
        self.nodes[field].fill(scanner, builder, &mut row.columns[field])
    }

    /// Returns the last member that it read.
    fn fill_members(
        &mut self,
        parent: usize,
        scanner: &mut Scanner,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Step<usize> {
        let mut last = parent;
        let mut has_more = scanner.open(b'}')?;
        while has_more {
            last = self.names.next(scanner, parent, last)?;
            let member = self.names.get(last);
            match member.found {
                Some(found) if builder.claim(row, found, &member.name) => {
                    self.fill_field(found.field, scanner, builder, row)?
                }
                _ if self.names.is_swamped() => return Err(Halt::TooManyValues),
                None if self.flattens && scanner.peek()? == b'{' => {
                    last = self.fill_members(last, scanner, builder, row)?
                }
                found => {
                    // A null holds nothing that could be lost.
                    if found.is_none() && scanner.peek()? != b'n' {
                        builder.pass_over(&member.name);
                    }
                    scanner.value()?;
                }
            }
            has_more = scanner.more(b'}')?;
        }
        Ok(last)
    }
}
