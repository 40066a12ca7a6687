//! The second stage of reading delimited text: turns the bounds of the accepted records into cells,
//! and hands those to the table one column at a time.

use super::DelimitedReader;
use super::dialect::Dialect;
use crate::column::table::Table;
use crate::slab::{Cell, Slab};
use crate::value::trim;

impl DelimitedReader {
    /// Converts the records that have been accepted since the last call.
    pub(super) fn convert(&mut self, slab: &mut Slab, table: &mut Table) {
        if self.rows.is_empty() {
            return;
        }
        let text = &mut slab.bytes;
        let is_contiguous = self.rows_are_contiguous();
        for (field, column) in table.columns.iter_mut().enumerate() {
            let text_column = self.layout.columns[field];
            self.gather_cells(text_column, is_contiguous);
            if text_column + 1 == self.layout.width && self.dialect.ends_with_newline() {
                strip_carriage_returns(text, &mut self.cells);
            }
            let len_before_unquoting = text.len();
            self.unquote_cells(text);
            column.extend(text, &mut self.cells, &mut table.faults);
            text.truncate(len_before_unquoting);
        }
        self.rows.clear();
    }

    /// Whether each row's bounds directly follow those of the row before. It has no branch, so it
    /// vectorizes.
    #[inline]
    fn rows_are_contiguous(&self) -> bool {
        let width = self.layout.width as u32;
        let mut is_contiguous = true;
        for (&row, &next) in self.rows.iter().zip(&self.rows[1..]) {
            is_contiguous &= next == row + width;
        }
        is_contiguous
    }

    /// Fills `cells` with one column of the text.
    #[inline]
    fn gather_cells(&mut self, text_column: usize, is_contiguous: bool) {
        let separator_len = self.dialect.field.len() as u32;
        let bounds = &self.index.bounds[text_column..];
        self.cells.resize(self.rows.len(), Cell::NULL);
        if is_contiguous {
            let bounds = &bounds[self.rows[0] as usize..];
            self.kernel
                .strided_cells(bounds, self.layout.width, separator_len, &mut self.cells);
        } else {
            for (cell, &row) in self.cells.iter_mut().zip(&self.rows) {
                *cell = Cell::between(&bounds[row as usize..], separator_len);
            }
        }
    }

    #[inline]
    fn unquote_cells(&mut self, text: &mut Vec<u8>) {
        if self.trim || self.index.has_doubled_quotes {
            for cell in &mut self.cells {
                *cell = unquote_or_trim(text, *cell, &self.dialect, self.trim);
            }
        } else if self.index.has_quotes
            && let Some(quote) = self.dialect.quote
        {
            strip_quotes(text, &mut self.cells, quote);
        }
    }
}

/// Shortens the cells that end in the carriage return of a CRLF, without branching on which do.
fn strip_carriage_returns(text: &[u8], cells: &mut [Cell]) {
    for cell in cells {
        let last = ((cell.start + cell.len) as usize).wrapping_sub(1);
        let ends_in_return = text.get(last..).and_then(<[u8]>::first_chunk) == Some(b"\r\n");
        cell.len -= u32::from(ends_in_return & (cell.len > 0));
    }
}

/// The fast way to unquote, for a window in which the SIMD index found no doubled quotes. There, a
/// field that starts with a quote also ends with one, and has none in between.
fn strip_quotes(text: &[u8], cells: &mut [Cell], quote: u8) {
    for cell in cells {
        let quotes = u32::from(text[cell.start as usize] == quote);
        *cell = Cell {
            start: cell.start + quotes,
            len: cell.len - 2 * quotes,
        };
    }
}

/// Unquotes a field if it is quoted, and otherwise trims it if `trims` is set. A value with doubled
/// quotes is copied to the end of `text` without them.
fn unquote_or_trim(text: &mut Vec<u8>, cell: Cell, dialect: &Dialect, trims: bool) -> Cell {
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
