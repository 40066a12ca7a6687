//! Turns the values of a column of any type into bytes, and back. One value's bytes are a *cell*.
//!
//! Text and bytes are themselves, and a number is as Arrow holds it. A struct is its members' cells, a list its items',
//! and a map is a list of structs.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, FixedSizeBinaryArray, ListArray, MapArray,
    StringArray, StructArray, make_array, new_null_array,
};
use arrow_buffer::{Buffer, MutableBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, FieldRef, Fields};
use geosluice_parse::schema;

use super::wire::{Reader, Writer};

pub type Cell<'a> = Option<&'a [u8]>;

pub enum Cells {
    Fixed(FixedSizeBinaryArray),
    Varying(BinaryArray),
}

impl Cells {
    pub fn of(column: &dyn Array) -> Self {
        if let Some(width) = column.data_type().primitive_width() {
            let data = column.to_data();
            let values =
                data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width);
            let nulls = column.nulls().cloned();
            return Self::Fixed(FixedSizeBinaryArray::new(width as i32, values, nulls));
        }
        Self::Varying(match column.data_type() {
            DataType::Utf8 => column.as_string::<i32>().clone().into(),
            DataType::Binary => column.as_binary().clone(),
            DataType::Boolean => {
                let values = column.as_boolean().iter();
                values
                    .map(|value| value.map(|value| [u8::from(value)]))
                    .collect()
            }
            DataType::Struct(_) => {
                let members = column.as_struct().columns();
                let members: Vec<_> = members.iter().map(|member| Self::of(member)).collect();
                joined(column, |row, out| {
                    members.iter().for_each(|member| out.cell(member.get(row)));
                })
            }
            DataType::List(_) => {
                let list = column.as_list::<i32>();
                of_items(column, list.offsets(), list.values())
            }
            DataType::Map(..) => {
                let map = column.as_map();
                of_items(column, map.offsets(), map.entries())
            }
            other => unreachable!("no field has the type {other}"),
        })
    }

    #[inline]
    pub fn get(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Fixed(cells) if cells.is_valid(row) => Some(cells.value(row)),
            Self::Varying(cells) if cells.is_valid(row) => Some(cells.value(row)),
            _ => None,
        }
    }
}

fn of_items(column: &dyn Array, offsets: &OffsetBuffer<i32>, items: &dyn Array) -> BinaryArray {
    let items = Cells::of(items);
    joined(column, |row, out| {
        for item in offsets[row]..offsets[row + 1] {
            out.cell(items.get(item as usize));
        }
    })
}

fn joined(column: &dyn Array, write_parts: impl Fn(usize, &mut Writer)) -> BinaryArray {
    let mut cells = BinaryBuilder::new();
    let mut cell = Vec::new();
    for row in 0..column.len() {
        cell.clear();
        write_parts(row, &mut Writer(&mut cell));
        cells.append_option(Some(&cell).filter(|_| column.is_valid(row)));
    }
    cells.finish()
}

/// The names and types of fields. Stored cells can be read only as the fields that they were written as.
pub fn describe(fields: &[FieldRef]) -> String {
    let describe = |field: &FieldRef| format!("{} {};", field.name(), schema::kind(field));
    fields.iter().map(describe).collect()
}

/// The cells within the cell of a struct, a list or a map.
pub fn parts(cell: Cell<'_>) -> impl Iterator<Item = Cell<'_>> {
    let mut reader = Reader(cell.unwrap_or_default());
    std::iter::from_fn(move || reader.cell())
}

/// The cells must be of values of this type.
pub fn to_column(data_type: &DataType, cells: &[Cell]) -> ArrayRef {
    let nulls = NullBuffer::from_iter(cells.iter().map(Option::is_some));
    let nulls = Some(nulls).filter(|nulls| nulls.null_count() > 0);
    if let Some(width) = data_type.primitive_width() {
        let data = new_null_array(data_type, 0).into_data().into_builder();
        let data = data
            .len(cells.len())
            .nulls(nulls)
            .buffers(vec![fixed_values(cells, width)]);
        return make_array(data.build().expect("each value has its width"));
    }
    let cells_iter = cells.iter().copied();
    match data_type {
        DataType::Utf8 => {
            let texts = cells_iter.map(|cell| cell.map(String::from_utf8_lossy));
            Arc::new(StringArray::from_iter(texts))
        }
        DataType::Binary => Arc::new(BinaryArray::from_iter(cells_iter)),
        DataType::Boolean => {
            let values = cells_iter.map(|cell| cell.map(|bytes| bytes == [1]));
            Arc::new(BooleanArray::from_iter(values))
        }
        DataType::Struct(members) => {
            let columns = to_columns(members, cells);
            let array =
                StructArray::try_new_with_length(members.clone(), columns, nulls, cells.len());
            Arc::new(array.expect("each member has its type"))
        }
        DataType::List(item) => {
            let (offsets, items) = to_items(item, cells);
            Arc::new(ListArray::new(Arc::clone(item), offsets, items, nulls))
        }
        DataType::Map(entry, is_sorted) => {
            let (offsets, entries) = to_items(entry, cells);
            let entries = entries.as_struct().clone();
            Arc::new(MapArray::new(
                Arc::clone(entry),
                offsets,
                entries,
                nulls,
                *is_sorted,
            ))
        }
        other => unreachable!("no field has the type {other}"),
    }
}

/// Each of `rows` holds a cell for each of the fields. Those that it lacks at its end are null.
pub fn to_columns(fields: &Fields, rows: &[Cell]) -> Vec<ArrayRef> {
    let mut rows: Vec<_> = rows.iter().map(|&row| parts(row)).collect();
    let mut columns = Vec::new();
    for field in fields {
        let cells: Vec<_> = rows.iter_mut().map(|row| row.next().flatten()).collect();
        columns.push(to_column(field.data_type(), &cells));
    }
    columns
}

fn fixed_values(cells: &[Cell], width: usize) -> Buffer {
    let mut values = MutableBuffer::from_len_zeroed(cells.len() * width);
    for (value, cell) in values.chunks_exact_mut(width).zip(cells) {
        if let Some(bytes) = cell.filter(|bytes| bytes.len() == width) {
            value.copy_from_slice(bytes);
        }
    }
    values.into()
}

fn to_items(item: &FieldRef, cells: &[Cell]) -> (OffsetBuffer<i32>, ArrayRef) {
    let offsets = OffsetBuffer::from_lengths(cells.iter().map(|&cell| parts(cell).count()));
    let items: Vec<_> = cells.iter().flat_map(|&cell| parts(cell)).collect();
    (offsets, to_column(item.data_type(), &items))
}
