//! Puts one record's values into the pending cells of its columns.

use super::names::Names;
use super::scanner::{Halt, Quoted, Scanner, Step};
use crate::column::Column;
use crate::definition::{Field, Type};
use crate::reject::{Cause, Fault, excerpt};
use crate::slab::Cell;

/// Each `{}` in a list of wide structs makes many cells of two bytes.
pub(super) const CELLS_MAX: usize = 1 << 23;
/// The cell of a struct, list or map that is not null.
const PRESENT: Cell = Cell { start: 0, len: 0 };

enum Node {
    Value,
    Struct(Object),
    List(Box<Node>),
    Map(Box<Node>),
}

impl Node {
    fn new(kind: &Type) -> Self {
        match kind {
            Type::Struct(fields) => Self::Struct(Object::new(fields, None)),
            Type::List(item) => Self::List(Box::new(Self::new(item))),
            Type::Map(value) => Self::Map(Box::new(Self::new(value))),
            _ => Self::Value,
        }
    }
}

struct Slot {
    node: Node,
    /// As JSON, with a space after it.
    default: Option<Vec<u8>>,
    is_loose: bool,
}

/// The fields of a record or a struct.
pub(super) struct Object {
    pub names: Names,
    slots: Vec<Slot>,
}

impl Object {
    pub fn new(fields: &[Field], hidden: Option<usize>) -> Self {
        let slot = |Field { kind, default, .. }: &Field| {
            let json = |text: &String| match serde_json::from_str::<serde::de::IgnoredAny>(text) {
                Ok(_) if kind.is_nested() || kind.is_number() => format!("{text} "),
                _ => format!("{} ", serde_json::Value::from(&**text)),
            };
            Slot {
                node: Node::new(kind),
                default: default.as_ref().map(|text| json(text).into()),
                is_loose: false,
            }
        };
        Self {
            names: Names::new(fields, hidden),
            slots: fields.iter().map(slot).collect(),
        }
    }
}

/// The row that an object fills.
pub(super) struct Row<'a> {
    pub object: &'a mut Object,
    pub columns: &'a mut [Column],
    /// How many pending cells each column had before.
    pub number: usize,
}

#[derive(Default)]
pub(super) struct Filler {
    pub rejects_unknown: bool,
    /// Text that does not stand in the slab as it is. It will follow the slab, at `scratch_start`.
    pub scratch: Vec<u8>,
    pub scratch_start: usize,
    /// What to add to a scanner's position to get a cell's.
    shift: usize,
    /// The first thing wrong with the record, other than its syntax.
    pub fault: Option<Fault>,
    /// The cells made within the record's columns.
    pub cells: usize,
}

impl Filler {
    pub fn keep(&mut self, parts: &[&[u8]]) -> Cell {
        self.scratch.push(b'"');
        let start = self.scratch_start + self.scratch.len();
        parts
            .iter()
            .for_each(|part| self.scratch.extend_from_slice(part));
        Cell::new(start, self.scratch_start + self.scratch.len())
    }

    #[cold]
    pub fn note(&mut self, fault: impl FnOnce() -> Fault) {
        self.fault.get_or_insert_with(fault);
    }

    #[inline]
    fn string(&mut self, scanner: &Scanner, quoted: Quoted, column: &Column) -> Cell {
        if !quoted.has_escapes {
            return Cell::new(
                quoted.range.start + self.shift,
                quoted.range.end + self.shift,
            );
        }
        let text = scanner.text_of(&quoted).unwrap_or_else(|| {
            self.note(|| {
                Fault::new(Cause::Encoding, "the string holds half a character")
                    .in_field(&column.name)
            });
            String::new()
        });
        self.keep(&[text.as_bytes()])
    }

    /// An object or an array in a column of values stands for its own text.
    #[inline]
    fn cell(&mut self, scanner: &mut Scanner, column: &Column) -> Step<Cell> {
        Ok(match scanner.peek()? {
            b'"' => scanner
                .string()
                .map(|quoted| self.string(scanner, quoted, column))?,
            b'n' => scanner.value().map(|_| Cell::NULL)?,
            _ => scanner
                .value()
                .map(|range| Cell::new(range.start + self.shift, range.end + self.shift))?,
        })
    }

    #[inline]
    fn value(&mut self, scanner: &mut Scanner, node: &mut Node, column: &mut Column) -> Step {
        let Node::Value = node else {
            return self.nested(scanner, node, column);
        };
        self.cell(scanner, column)
            .map(|cell| column.pending.push(cell))
    }

    pub fn field(&mut self, scanner: &mut Scanner, row: &mut Row, field: usize) -> Step {
        self.value(
            scanner,
            &mut row.object.slots[field].node,
            &mut row.columns[field],
        )
    }

    #[inline(never)]
    fn nested(&mut self, scanner: &mut Scanner, node: &mut Node, column: &mut Column) -> Step {
        let number = column.pending.len();
        let wanted = if matches!(node, Node::List(_)) {
            "an array"
        } else {
            "an object"
        };
        let nest = column.nest();
        match (node, scanner.peek()?) {
            (Node::Struct(object), b'{') => {
                let mut row = Row {
                    object,
                    columns: &mut nest.columns,
                    number,
                };
                self.members(scanner, &mut row, false)?;
                self.complete(&mut row)?;
                self.cells += row.columns.len();
            }
            (Node::List(item), b'[') => scanner.each(b']', |scanner| {
                self.cells += 1;
                self.value(scanner, item, &mut nest.columns[0])
            })?,
            (Node::Map(value), b'{') => self.entries(scanner, value, &mut nest.columns)?,
            _ => {
                let text = &scanner.text[scanner.value()?];
                if text != b"null" {
                    self.note(|| {
                        Fault::new(Cause::Value, format!("{} is not {wanted}", excerpt(text)))
                            .in_field(&column.name)
                    });
                }
                self.cells += column.push_null();
                return self.check_size();
            }
        }
        nest.close_row();
        column.pending.push(PRESENT);
        self.check_size()
    }

    fn check_size(&self) -> Step {
        if self.cells > CELLS_MAX {
            Err(Halt::TooManyValues)
        } else {
            Ok(())
        }
    }

    fn entries(&mut self, scanner: &mut Scanner, value: &mut Node, columns: &mut [Column]) -> Step {
        let mut keys = Vec::new();
        scanner.each(b'}', |scanner| {
            let quoted = scanner.string()?;
            keys.push(match quoted.has_escapes {
                true => scanner
                    .text_of(&quoted)
                    .unwrap_or_default()
                    .into_bytes()
                    .into(),
                false => std::borrow::Cow::from(&scanner.text[quoted.range.clone()]),
            });
            let key = self.string(scanner, quoted, &columns[0]);
            columns[0].pending.push(key);
            self.cells += 2;
            scanner
                .expect(b':')
                .and_then(|()| self.value(scanner, value, &mut columns[1]))
        })?;
        keys.sort_unstable();
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            self.note(|| twice(&String::from_utf8_lossy(&pair[0])).in_field(&columns[0].name));
        }
        Ok(())
    }

    /// With `flattens`, the members of an object that is no field count as the row's own.
    #[inline]
    pub fn members(&mut self, scanner: &mut Scanner, row: &mut Row, flattens: bool) -> Step {
        row.object.names.forget_if_many();
        self.members_of(0, scanner, row, flattens).map(drop)
    }

    /// Returns the last member that it read.
    fn members_of(
        &mut self,
        parent: usize,
        scanner: &mut Scanner,
        row: &mut Row,
        flattens: bool,
    ) -> Step<usize> {
        let mut last = parent;
        let mut has_more = scanner.open(b'}')?;
        while has_more {
            last = row.object.names.next(scanner, parent, last)?;
            let member = row.object.names.get(last);
            match member.field {
                Some(field) if row.columns[field].pending.len() == row.number => {
                    let slot = &mut row.object.slots[field];
                    slot.is_loose = member.is_loose;
                    self.value(scanner, &mut slot.node, &mut row.columns[field])?;
                }
                _ if row.object.names.is_swamped() => return Err(Halt::TooManyValues),
                None if flattens && scanner.peek()? == b'{' => {
                    last = self.members_of(last, scanner, row, true)?
                }
                _ => self.spare_member(last, scanner, row)?,
            }
            has_more = scanner.more(b'}')?;
        }
        Ok(last)
    }

    /// A member that has no field, or whose field has a value already.
    fn spare_member(&mut self, member: usize, scanner: &mut Scanner, row: &mut Row) -> Step {
        let member = row.object.names.get(member);
        match member
            .field
            .map(|field| (&mut row.object.slots[field], &mut row.columns[field]))
        {
            Some((slot, column)) if slot.is_loose && !member.is_loose => {
                if self.rejects_unknown {
                    self.note(|| twice(&member.name).in_field(&column.name));
                }
                column.truncate(row.number);
                slot.is_loose = false;
                return self.value(scanner, &mut slot.node, column);
            }
            Some((slot, column)) if slot.is_loose == member.is_loose => {
                self.note(|| twice(&member.name).in_field(&column.name))
            }
            // A null holds nothing that could be lost.
            _ if self.rejects_unknown && scanner.peek()? != b'n' => {
                self.note(|| Fault::unknown_field(&member.name))
            }
            _ => {}
        }
        scanner.value().map(drop)
    }

    /// Gives each field that had no member its default.
    #[inline]
    pub fn complete(&mut self, row: &mut Row) -> Step {
        for (column, slot) in row
            .columns
            .iter_mut()
            .zip(&mut row.object.slots)
            .filter(|(column, _)| column.pending.len() == row.number)
        {
            let Some(json) = &slot.default else {
                self.cells += column.push_null() - 1;
                continue;
            };
            self.cells += json.len() / 8;
            self.check_size()?;
            self.scratch.push(b' ');
            let outer_shift =
                std::mem::replace(&mut self.shift, self.scratch_start + self.scratch.len());
            self.scratch.extend_from_slice(json);
            let filled = self.value(
                &mut Scanner {
                    text: json,
                    at: 0,
                    depth: 128,
                },
                &mut slot.node,
                column,
            );
            self.shift = outer_shift;
            filled?;
        }
        Ok(())
    }
}

fn twice(name: &str) -> Fault {
    Fault::new(
        Cause::Schema,
        format!("the member `{name:.200}` stands twice in its object"),
    )
}
