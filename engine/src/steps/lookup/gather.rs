//! Builds one Arrow column from the records that a batch's keys have found, a group of keys at a time.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, StringArray, UInt32Array, make_array,
};
use arrow_buffer::{BooleanBuffer, MutableBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::DataType;

use super::index::GROUP_KEYS;
use super::layout::{Cell, CellKind};
use super::records::{NOWHERE, OVERREAD, Place, Records};
use crate::steps::expression::{Budget, TooLarge, value_bytes};

/// Which of the places are those of a row of the table.
pub fn found(places: &[Place]) -> Option<NullBuffer> {
    if places
        .iter()
        .fold(true, |all, &place| all & (place != NOWHERE))
    {
        return None;
    }
    let is_found = |index: usize| places[index] != NOWHERE;
    Some(BooleanBuffer::collect_bool(places.len(), is_found).into())
}

pub struct Gatherer<'a> {
    records: &'a Records,
    cell: Cell,
    /// The table's column if it is nested, and otherwise an empty one of its type.
    column: &'a ArrayRef,
    /// The cells so far, unless they are of text.
    cells: MutableBuffer,
    /// Where each text ends in `text`, after a zero.
    offsets: Vec<i32>,
    text: Vec<u8>,
    /// A byte for each row, if the column has nulls of its own.
    validity: MutableBuffer,
    row_count: usize,
}

impl<'a> Gatherer<'a> {
    pub fn new(records: &'a Records, cell: Cell, column: &'a ArrayRef, row_count: usize) -> Self {
        let mut gatherer = Self {
            records,
            cell,
            column,
            cells: MutableBuffer::new(0),
            offsets: Vec::new(),
            text: Vec::new(),
            validity: MutableBuffer::new(0),
            row_count,
        };
        match cell.kind {
            CellKind::Fixed(width) => gatherer.cells.reserve(row_count * width),
            CellKind::Boolean | CellKind::Nested => {}
            CellKind::Text(_) => {
                gatherer.offsets.reserve(row_count + 1);
                gatherer.offsets.push(0);
            }
        }
        gatherer
    }

    /// Adds the values of one group. Those of a fixed width are not taken from the budget.
    pub fn extend(&mut self, places: &[Place], budget: &mut Budget) -> Result<(), TooLarge> {
        if let Some(offset) = self.cell.validity {
            copy_cells::<1>(self.records, places, offset, &mut self.validity);
        }
        let copy = match self.cell.kind {
            CellKind::Text(..=16) => return self.extend_text::<16>(places, budget),
            CellKind::Text(_) => return self.extend_text::<OVERREAD>(places, budget),
            CellKind::Nested => {
                budget.spend(self.nested_bytes(places))?;
                copy_cells::<4>
            }
            CellKind::Boolean => copy_cells::<1>,
            CellKind::Fixed(2) => copy_cells::<2>,
            CellKind::Fixed(4) => copy_cells::<4>,
            CellKind::Fixed(8) => copy_cells::<8>,
            CellKind::Fixed(16) => copy_cells::<16>,
            CellKind::Fixed(width) => unreachable!("no decoded type has {width} bytes"),
        };
        copy(self.records, places, self.cell.offset, &mut self.cells);
        Ok(())
    }

    /// A text of up to `N` bytes is copied as `N` bytes, which needs no call. The next one overwrites the surplus.
    fn extend_text<const N: usize>(
        &mut self,
        places: &[Place],
        budget: &mut Budget,
    ) -> Result<(), TooLarge> {
        let spans = &mut [(0, 0); GROUP_KEYS][..places.len()];
        let mut total = 0;
        for (span, &place) in spans.iter_mut().zip(places) {
            let range = self.records.text_range(place, self.cell.offset);
            let len = range.end - range.start;
            *span = (range.start as u32, len as u32);
            total += len;
        }
        budget.spend(total)?;

        let mut end = self.text.len();
        if end == 0 {
            // The other groups are likely to need as much as this one.
            let expected = total * self.row_count.div_ceil(places.len());
            self.text
                .reserve((expected + expected / 8).min(budget.bytes_left()) + OVERREAD);
        }
        self.text.resize(end + total + N, 0);
        let first_offset = self.offsets.len();
        self.offsets.resize(first_offset + places.len(), 0);
        let source = self.records.bytes();
        let target = self.text.as_mut_slice();
        for (offset, &(from, len)) in self.offsets[first_offset..].iter_mut().zip(&*spans) {
            let from = from as usize;
            let len = len as usize;
            target[end..end + N].copy_from_slice(&source[from..from + N]);
            if len > N {
                target[end..end + len].copy_from_slice(&source[from..from + len]);
            }
            end += len;
            *offset = end as i32;
        }
        self.text.truncate(end);
        Ok(())
    }

    fn nested_bytes(&self, places: &[Place]) -> usize {
        let mut total = 0;
        for &place in places.iter().filter(|&&place| place != NOWHERE) {
            let row = self.records.number(place, self.cell.offset);
            total += value_bytes(self.column, row);
        }
        total
    }

    /// `found` says which rows had a record.
    pub fn finish(self, found: Option<&NullBuffer>) -> ArrayRef {
        let nulls = match self.cell.validity {
            Some(_) => Some(bits(&self.validity).into()),
            None => found.cloned(),
        };
        match self.cell.kind {
            CellKind::Boolean => Arc::new(BooleanArray::new(bits(&self.cells), nulls)),
            CellKind::Fixed(_) => {
                let builder = self.column.to_data().into_builder().len(self.row_count);
                let data = builder
                    .buffers(vec![self.cells.into()])
                    .nulls(nulls)
                    .build();
                make_array(data.expect("there is a cell for each row"))
            }
            CellKind::Text(_) => {
                let offsets = OffsetBuffer::new(self.offsets.into());
                if self.column.data_type() == &DataType::Utf8 {
                    Arc::new(StringArray::new(offsets, self.text.into(), nulls))
                } else {
                    Arc::new(BinaryArray::new(offsets, self.text.into(), nulls))
                }
            }
            CellKind::Nested if self.column.is_empty() => {
                arrow_array::new_null_array(self.column.data_type(), self.row_count)
            }
            CellKind::Nested => {
                let rows = UInt32Array::new(self.cells.into(), nulls);
                arrow_select::take::take(self.column, &rows, None)
                    .expect("the rows are in the table")
            }
        }
    }
}

fn copy_cells<const N: usize>(
    records: &Records,
    places: &[Place],
    offset: usize,
    out: &mut MutableBuffer,
) {
    let start = out.len();
    out.extend_zeros(places.len() * N);
    let (cells, _) = out.as_slice_mut()[start..].as_chunks_mut::<N>();
    for (cell, &place) in cells.iter_mut().zip(places) {
        *cell = records.read(place, offset);
    }
}

fn bits(bytes: &[u8]) -> BooleanBuffer {
    BooleanBuffer::collect_bool(bytes.len(), |index| bytes[index] != 0)
}
