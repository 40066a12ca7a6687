//! Turns the accepted records' bounds into cells, a column at a time.

use super::Delimited;
use super::dialect::Dialect;
use crate::column::table::Table;
use crate::slab::{Cell, Slab};
use crate::value::trim;

impl Delimited {
    pub(super) fn convert(&mut self, slab: &mut Slab, table: &mut Table) {
        if self.rows.is_empty() {
            return;
        }
        let text = &mut slab.bytes;
        let step = self.dialect.field.len() as u32;
        let width = self.layout.width;
        let is_even = self
            .rows
            .iter()
            .zip(&self.rows[1..])
            .fold(true, |is_even, (&row, &next)| {
                is_even & (next == row + width as u32)
            });
        for (target, &column) in table.columns.iter_mut().zip(&self.layout.columns) {
            let bounds = &self.index.bounds[column..];
            let first = self.rows[0] as usize;

            self.cells.resize(self.rows.len(), Cell::NULL);
            if is_even {
                self.kernel
                    .strided_cells(&bounds[first..], (width, step), &mut self.cells);
            } else {
                self.cells
                    .iter_mut()
                    .zip(&self.rows)
                    .for_each(|(target, &row)| {
                        *target = Cell::between(&bounds[row as usize..], step)
                    });
            }
            if column + 1 == self.layout.width && self.dialect.ends_with_newline() {
                drop_returns(text, &mut self.cells);
            }
            let len = text.len();
            if self.trim || self.index.has_doubled_quotes {
                self.cells
                    .iter_mut()
                    .for_each(|cell| *cell = unwrap(text, *cell, &self.dialect, self.trim));
            } else if let (true, Some(quote)) = (self.index.has_quotes, self.dialect.quote) {
                drop_quotes(text, &mut self.cells, quote);
            }
            target.extend(text, &mut self.cells, &mut table.faults);
            text.truncate(len);
        }

        self.rows.clear();
    }
}

fn drop_returns(text: &[u8], cells: &mut [Cell]) {
    for cell in cells {
        let last = ((cell.start + cell.len) as usize).wrapping_sub(1);
        cell.len -= u32::from(
            (text.get(last..).and_then(<[u8]>::first_chunk) == Some(b"\r\n")) & (cell.len > 0),
        );
    }
}

/// For fields that the index has vouched for: a quote at the start means one at the end, and none between.
fn drop_quotes(text: &[u8], cells: &mut [Cell], quote: u8) {
    for cell in cells {
        let quotes = u32::from(text[cell.start as usize] == quote);
        *cell = Cell {
            start: cell.start + quotes,
            len: cell.len - 2 * quotes,
        };
    }
}

/// Unquotes or trims any field. A value with doubled quotes is rewritten at the end of `text`.
fn unwrap(text: &mut Vec<u8>, cell: Cell, dialect: &Dialect, trims: bool) -> Cell {
    let field = &text[cell.start as usize..][..cell.len as usize];
    let Some(inner) = dialect.between_quotes(field) else {
        return if trims {
            Cell::within(text, trim(field))
        } else {
            cell
        };
    };
    let inner = Cell::within(text, inner);
    let quote = field[0];
    let start = text.len();
    let mut from = inner.start as usize;
    let end = (inner.start + inner.len) as usize;
    while let Some(found) = memchr::memchr(quote, &text[from..end]) {
        text.extend_from_within(from..=from + found);
        from += found + 2;
    }
    if text.len() == start {
        return inner;
    }
    text.extend_from_within(from..end);
    Cell::new(start, text.len())
}
