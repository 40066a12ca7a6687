//! The columns within a struct, a list or a map.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field as ArrowField;

use super::{Column, take};
use crate::definition::{Field, Type};
use crate::kernel::Kernel;
use crate::reject::Fault;
use crate::settings::{SettingError, Settings};

pub(super) struct Nest {
    /// A struct's members, a list's items, or a map's keys and values.
    pub columns: Vec<Column>,
    names: Vec<String>,
    /// Where the items of each row start, unless it is a struct.
    offsets: Option<Vec<i32>>,
}

impl Nest {
    pub fn new(
        outer: &Field,
        key: &str,
        settings: &Settings,
        kernel: Kernel,
    ) -> Result<Self, SettingError> {
        let (fields, offsets) = match &outer.kind {
            Type::Struct(fields) => (fields.clone(), None),
            Type::List(item) => (vec![Field::new("element", *item.clone())], Some(vec![0])),
            Type::Map(value) => {
                let keys = Field {
                    null_values: Some(Vec::new()),
                    ..Field::new("key", Type::String)
                };
                (
                    vec![keys, Field::new("value", *value.clone())],
                    Some(vec![0]),
                )
            }
            _ => unreachable!("other types hold no columns"),
        };
        let column = |field: &Field| {
            let name = if offsets.is_none() {
                format!("{}.{}", outer.name, field.name)
            } else {
                outer.name.clone()
            };
            let null_values = field.null_values.clone().or(outer.null_values.clone());
            match field.kind.clone() {
                Type::Geometry => Err(SettingError::new(
                    key,
                    "a geometry cannot be nested; see format.flatten",
                )),
                kind => Column::new(
                    &Field {
                        name,
                        kind,
                        null_values,
                        default: field.default.clone(),
                        date_format: outer.date_format.clone(),
                        locale: outer.locale.clone(),
                        ..Field::new("", Type::String)
                    },
                    key,
                    settings,
                    kernel,
                ),
            }
        };
        let columns = fields.iter().map(column).collect::<Result<_, _>>()?;
        Ok(Self {
            columns,
            names: fields.into_iter().map(|field| field.name).collect(),
            offsets,
        })
    }

    /// Ends a row of a list or a map.
    pub fn close_row(&mut self) {
        self.offsets
            .iter_mut()
            .for_each(|offsets| offsets.push(self.columns[0].len() as i32));
    }

    /// Returns how many cells that took.
    pub(super) fn push_null(&mut self) -> usize {
        if self.offsets.is_some() {
            self.close_row();
            return 0;
        }
        self.columns
            .iter_mut()
            .map(|column| 1 + column.push_null())
            .sum()
    }

    pub(super) fn truncate(&mut self, rows: usize) {
        let mut inner_rows = rows;
        if let Some(offsets) = &mut self.offsets {
            offsets.truncate(rows + 1);
            inner_rows = offsets[rows] as usize;
        }
        for column in &mut self.columns {
            column.truncate(inner_rows);
        }
    }

    pub(super) fn flush(&mut self, text: &[u8], faults: &mut Vec<(usize, Fault)>) {
        let first = faults.len();
        self.columns
            .iter_mut()
            .for_each(|column| column.flush(text, faults));
        if let Some(offsets) = &self.offsets {
            faults[first..].iter_mut().for_each(|(row, _)| {
                *row = offsets.partition_point(|&start| start as usize <= *row) - 1
            });
        }
    }

    pub(super) fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        let mut arrays: Vec<_> = self.columns.iter_mut().map(Column::finish).collect();
        let typed = |(name, array): (&String, &ArrayRef)| {
            ArrowField::new(name, array.data_type().clone(), true)
        };
        let mut fields: Vec<_> = self.names.iter().zip(&arrays).map(typed).collect();
        let Some(starts) = &mut self.offsets else {
            return Arc::new(StructArray::new(fields.into(), arrays, nulls));
        };
        let offsets = OffsetBuffer::new(take(starts).into());
        starts.push(0);
        if arrays.len() == 1 {
            return Arc::new(ListArray::new(
                fields.remove(0).into(),
                offsets,
                arrays.remove(0),
                nulls,
            ));
        }
        fields[0].set_nullable(false);
        let entries = StructArray::new(fields.into(), arrays, None);
        Arc::new(MapArray::new(
            ArrowField::new("key_value", entries.data_type().clone(), false).into(),
            offsets,
            entries,
            nulls,
            false,
        ))
    }
}
