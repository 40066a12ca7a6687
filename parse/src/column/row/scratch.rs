//! Cells for text that is not in the slab as it is, and the conversion of a window's cells.

use super::RowBuilder;
use crate::column::Column;
use crate::column::table::Table;
use crate::slab::{Cell, Slab};
use crate::value::typed::Value;

impl RowBuilder {
    /// Starts a window: a run of records in `slab` whose cells are converted together.
    pub fn start_window(&mut self, slab: &Slab) {
        self.scratch_start = slab.bytes.len();
    }

    /// Ends the window, and converts its cells.
    pub fn flush(&mut self, slab: &mut Slab, table: &mut Table) {
        slab.bytes.append(&mut self.scratch);
        for column in &mut table.columns {
            column.flush(&slab.bytes, &mut table.faults);
        }
        slab.bytes.truncate(self.scratch_start);
        self.scratch_committed = 0;
    }

    /// Joins `parts` into a string in the scratch buffer, and returns its cell.
    pub fn scratch_cell(&mut self, parts: &[&[u8]]) -> Cell {
        self.scratch_cell_after(b'"', parts)
    }

    /// Returns the cell of the string that `write` appends to the scratch buffer, unless that fails.
    pub fn write_scratch_cell(
        &mut self,
        write: impl FnOnce(&mut Vec<u8>) -> Option<()>,
    ) -> Option<Cell> {
        self.scratch.push(b'"');
        let start = self.scratch_start + self.scratch.len();
        write(&mut self.scratch)?;
        Some(Cell::new(start, self.scratch_start + self.scratch.len()))
    }

    /// The cell of a typed value, as JSON would have it.
    pub fn value_cell(&mut self, value: &Value) -> Cell {
        self.scratch.push(if value.is_bare() { b' ' } else { b'"' });
        let start = self.scratch_start + self.scratch.len();
        value.write_text(&mut self.scratch);
        Cell::new(start, self.scratch_start + self.scratch.len())
    }

    /// The text of a pending cell, which is in `slab` or the scratch buffer, and whether it is a string.
    pub fn cell_text<'t>(&'t self, cell: Cell, slab: &'t [u8]) -> Option<(&'t [u8], bool)> {
        let Some(start) = (cell.start as usize).checked_sub(self.scratch_start) else {
            return Some((cell.get(slab)?, cell.is_quoted(slab)));
        };
        let cell = Cell {
            start: start as u32,
            ..cell
        };
        Some((cell.get(&self.scratch)?, cell.is_quoted(&self.scratch)))
    }

    /// `byte_before` is what `Cell::is_quoted` will see.
    pub(super) fn scratch_cell_after(&mut self, byte_before: u8, parts: &[&[u8]]) -> Cell {
        self.scratch.push(byte_before);
        let start = self.scratch_start + self.scratch.len();
        for part in parts {
            self.scratch.extend_from_slice(part);
        }
        Cell::new(start, self.scratch_start + self.scratch.len())
    }

    /// Lets `fill` push cells of `text`, which is not in the slab, to a nested column. `text` must be
    /// shorter than the slab.
    pub fn fill_from_text<T>(
        &mut self,
        text: &[u8],
        column: &mut Column,
        fill: impl FnOnce(&mut Self, &mut Column) -> T,
    ) -> T {
        let start = self.scratch_cell(&[text]).start;
        let mut counts = Vec::new();
        column.for_each_pending(&mut |cells| counts.push(cells.len()));
        let result = fill(self, column);
        let mut counts = counts.into_iter();
        column.for_each_pending(&mut |cells| {
            for cell in &mut cells[counts.next().unwrap_or(0)..] {
                let is_in_text = (cell.start as usize) < self.scratch_start && *cell != Cell::NULL;
                if is_in_text {
                    cell.start += start;
                }
            }
        });
        result
    }
}
