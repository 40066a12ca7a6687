//! Reads the attributes and child elements of an XML element into the columns of a row.
//!
//! The readers here form a tree that mirrors the types of the definition.

use std::collections::BTreeSet;

use super::element::{Node, TEXT};
use crate::column::Column;
use crate::column::row::{Row, RowBuilder, TooManyValues};
use crate::definition::names::FieldNames;
use crate::definition::{Field, Type};
use crate::reject::excerpt;

/// Reads one node into a column of a certain type.
enum ValueReader {
    Value {
        trims: bool,
    },
    Struct(Box<ElementReader>),
    /// Each node of the field's name is one item.
    List(Box<ValueReader>),
    Map(Box<ValueReader>),
}

impl ValueReader {
    fn new(kind: &Type, trims: bool) -> Self {
        match kind {
            Type::Struct(fields) => {
                Self::Struct(Box::new(ElementReader::new(fields, false, trims)))
            }
            Type::List(item) => Self::List(Box::new(Self::new(item, trims))),
            Type::Map(value) => Self::Map(Box::new(Self::new(value, trims))),
            _ => Self::Value { trims },
        }
    }

    /// Whether an element with nothing but text fits its nested type.
    fn takes_text(&self) -> bool {
        matches!(self, Self::Struct(reader) if reader.names.find(TEXT).is_some())
    }

    fn fill(
        &self,
        node: &Node,
        builder: &mut RowBuilder,
        column: &mut Column,
    ) -> Result<(), TooManyValues> {
        match self {
            _ if node.is_nil => builder.push_null(column),
            Self::Value { trims } => {
                let text = node.markup.unwrap_or(&node.text);
                push_text(if *trims { text.trim() } else { text }, builder, column);
            }
            _ if node.members.is_empty() && !node.is_empty() && !self.takes_text() => {
                builder.push_wrong_type(column, &excerpt(node.text.as_bytes()));
            }
            Self::Struct(reader) => {
                reader.fill(node, builder, &mut Row::of_struct(column))?;
                builder.end_struct(column)?;
            }
            // Within a list or a map, a name cannot repeat, so there the members are the items.
            Self::List(item) => {
                for member in &node.members {
                    builder.count_item()?;
                    item.fill(member, builder, &mut column.children()[0])?;
                }
                column.end_nested();
            }
            Self::Map(value) => {
                for member in &node.members {
                    builder.count_item()?;
                    push_text(member.name, builder, &mut column.children()[0]);
                    value.fill(member, builder, &mut column.children()[1])?;
                }
                builder.end_map(
                    column,
                    node.members.iter().map(|member| member.name).collect(),
                );
            }
        }
        Ok(())
    }
}

fn push_text(text: &str, builder: &mut RowBuilder, column: &mut Column) {
    column
        .pending
        .push(builder.scratch_cell(&[text.as_bytes()]));
}

/// Reads the members of an element into the fields of a record or a struct.
pub(super) struct ElementReader {
    names: FieldNames,
    readers: Vec<ValueReader>,
    /// Whether the members of a member are read as `outer_inner`.
    flattens: bool,
}

/// The filling of one row.
struct Filling<'a, 'row> {
    builder: &'a mut RowBuilder,
    row: &'a mut Row<'row>,
    /// The fields that have had an item. Elements of one name need not stand together.
    open_lists: BTreeSet<usize>,
}

impl ElementReader {
    pub fn new(fields: &[Field], flattens: bool, trims: bool) -> Self {
        Self {
            names: FieldNames::new(fields, None),
            readers: fields
                .iter()
                .map(|field| ValueReader::new(&field.kind, trims))
                .collect(),
            flattens,
        }
    }

    pub fn fill(
        &self,
        element: &Node,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Result<(), TooManyValues> {
        let text = element.text_member();
        self.fill_members(element.members.iter().chain(&text), builder, row)
    }

    pub fn fill_members<'a>(
        &self,
        members: impl Iterator<Item = &'a Node<'a>>,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Result<(), TooManyValues> {
        let mut filling = Filling {
            builder,
            row,
            open_lists: BTreeSet::new(),
        };
        for member in members {
            self.fill_member(member, member.name, &mut filling)?;
        }
        for field in filling.open_lists {
            row.columns[field].end_nested();
        }
        Ok(())
    }

    fn fill_member(
        &self,
        member: &Node,
        name: &str,
        filling: &mut Filling,
    ) -> Result<(), TooManyValues> {
        let found = self.names.find(name);
        if let Some(found) = found
            && filling.builder.claim(filling.row, found, name)
        {
            let column = &mut filling.row.columns[found.field];
            match &self.readers[found.field] {
                ValueReader::List(item) => {
                    filling.open_lists.insert(found.field);
                    filling.builder.count_item()?;
                    item.fill(member, filling.builder, &mut column.children()[0])?;
                }
                reader => reader.fill(member, filling.builder, column)?,
            }
        }

        // An element may have text for its own field, and attributes for flattened ones.
        let is_whole = found
            .is_some_and(|found| !matches!(self.readers[found.field], ValueReader::Value { .. }));
        if self.flattens
            && !is_whole
            && !member.members.is_empty()
            && self.names.has_prefix(&format!("{name}_"))
        {
            let text = member.text_member().filter(|_| found.is_none());
            for inner in member.members.iter().chain(&text) {
                self.fill_member(inner, &format!("{name}_{}", inner.name), filling)?;
            }
        } else if found.is_none() && !member.is_empty() {
            filling.builder.note_unknown_member(name);
        }
        Ok(())
    }
}
