//! The builder of struct, list and map columns, whose values are stored in child columns.
//!
//! A struct has a child for each member, each with one value for every row. A list has one child
//! for its items, and a map has two, for its keys and values. Offsets say which of those belong to
//! each row.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field as ArrowField;

use super::Column;
use super::builder::take_and_reserve;
use crate::definition::{Field, Type};
use crate::kernel::Kernel;
use crate::reject::Fault;
use crate::settings::{SettingError, Settings};

pub(super) struct NestedBuilder {
    pub children: Vec<Column>,
    /// The name of each child's Arrow field.
    names: Vec<String>,
    /// The first item of each row, and then the end of the last row. It is `None` for a struct.
    offsets: Option<Vec<i32>>,
}

fn child_fields(kind: &Type) -> Vec<Field> {
    match kind {
        Type::Struct(members) => members.clone(),
        Type::List(item) => vec![Field::new("element", *item.clone())],
        Type::Map(value) => {
            // A key is never null, so it must not inherit any `null_values`.
            let key = Field {
                null_values: Some(Vec::new()),
                ..Field::new("key", Type::String)
            };
            vec![key, Field::new("value", *value.clone())]
        }
        _ => unreachable!("other types hold no columns"),
    }
}

/// The child with the settings that it inherits from its parent, and with the name by which a
/// reject is to call it.
fn inherit(child: &Field, parent: &Field) -> Field {
    let name = match parent.kind {
        Type::Struct(_) => format!("{}.{}", parent.name, child.name),
        _ => parent.name.clone(),
    };
    Field {
        null_values: child.null_values.clone().or(parent.null_values.clone()),
        default: child.default.clone(),
        date_format: parent.date_format.clone(),
        locale: parent.locale.clone(),
        ..Field::new(name, child.kind.clone())
    }
}

impl NestedBuilder {
    /// `key` is the field's path in the feed file, for errors.
    pub fn new(
        field: &Field,
        key: &str,
        settings: &Settings,
        kernel: Kernel,
    ) -> Result<Self, SettingError> {
        let mut children = Vec::new();
        let mut names = Vec::new();
        for child in child_fields(&field.kind) {
            if child.kind == Type::Geometry {
                return Err(SettingError::new(
                    key,
                    "a geometry cannot be nested; see format.flatten",
                ));
            }
            children.push(Column::new(&inherit(&child, field), key, settings, kernel)?);
            names.push(child.name);
        }
        let offsets = match field.kind {
            Type::Struct(_) => None,
            _ => Some(vec![0]),
        };
        Ok(Self {
            children,
            names,
            offsets,
        })
    }

    /// Ends a row whose contents have been pushed to the children.
    pub fn end_row(&mut self) {
        if let Some(offsets) = &mut self.offsets {
            offsets.push(self.children[0].len() as i32);
        }
    }

    /// Appends a null row. Returns how many values that added to the children and to theirs, since
    /// those count against the limit on a record's nested values.
    pub fn push_null(&mut self) -> usize {
        if self.offsets.is_some() {
            self.end_row();
            return 0;
        }
        let mut added = 0;
        for child in &mut self.children {
            added += 1 + child.push_null();
        }
        added
    }

    pub fn truncate(&mut self, rows: usize) {
        let mut child_rows = rows;
        if let Some(offsets) = &mut self.offsets {
            offsets.truncate(rows + 1);
            child_rows = offsets[rows] as usize;
        }
        for child in &mut self.children {
            child.truncate(child_rows);
        }
    }

    /// Has the children convert the pieces of `text` that they have queued. Each fault is listed
    /// under the row of this column, and not under the child's.
    pub fn flush(&mut self, text: &[u8], faults: &mut Vec<(usize, Fault)>) {
        let first_new = faults.len();
        for child in &mut self.children {
            child.flush(text, faults);
        }
        if let Some(offsets) = &self.offsets {
            for (row, _) in &mut faults[first_new..] {
                let item = *row;
                let rows_begun = offsets.partition_point(|&start| start as usize <= item);
                *row = rows_begun - 1;
            }
        }
    }

    pub fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        let mut arrays: Vec<_> = self.children.iter_mut().map(Column::finish).collect();
        let mut fields: Vec<_> = self
            .names
            .iter()
            .zip(&arrays)
            .map(|(name, array)| ArrowField::new(name, array.data_type().clone(), true))
            .collect();
        let Some(starts) = &mut self.offsets else {
            return Arc::new(StructArray::new(fields.into(), arrays, nulls));
        };
        let offsets = OffsetBuffer::new(take_and_reserve(starts).into());
        starts.push(0);

        let is_list = arrays.len() == 1;
        if is_list {
            let item = fields.remove(0).into();
            return Arc::new(ListArray::new(item, offsets, arrays.remove(0), nulls));
        }
        // Arrow requires that the keys of a map are not nullable.
        fields[0].set_nullable(false);
        let entries = StructArray::new(fields.into(), arrays, None);
        let entry = ArrowField::new("key_value", entries.data_type().clone(), false);
        let has_sorted_keys = false;
        let map = MapArray::new(entry.into(), offsets, entries, nulls, has_sorted_keys);
        Arc::new(map)
    }
}
