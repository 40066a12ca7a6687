//! The second stage of reading delimited text: turns the bounds of the accepted records into cells,
//! and hands those to the table one column at a time.

use super::DelimitedReader;
use super::dialect::Dialect;
use crate::column::table::Table;
use crate::slab::{Cell, Slab};
use crate::value::trim;

/// Which of a column's fields are quoted, in the rows of one window.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quoted {
    None,
    All,
    /// Each field must be looked at.
    Unknown,
}

impl DelimitedReader {
    /// Converts the records that have been accepted since the last call.
    pub(super) fn convert(&mut self, slab: &mut Slab, table: &mut Table) {
        if self.rows.is_empty() {
            return;
        }
        let text = &mut slab.bytes;
        let is_contiguous = self.rows_are_contiguous();
        self.find_quoted_columns(text);
        for (field, column) in table.columns.iter_mut().enumerate() {
            let text_column = self.layout.columns[field];
            self.gather_cells(text_column, is_contiguous);
            if text_column + 1 == self.layout.width && self.may_have_crlf(text) {
                strip_carriage_returns(text, &mut self.cells);
            }
            let len_before_unquoting = text.len();
            self.unquote_cells(text, self.quoted_columns[text_column]);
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

    fn may_have_crlf(&self, text: &[u8]) -> bool {
        let first_row = self.rows[0] as usize;
        let last_row = self.rows[self.rows.len() - 1] as usize;
        let separator_len = self.dialect.field.len() as u32;
        let start = self.index.bounds[first_row].wrapping_add(separator_len);
        let end = self.index.bounds[last_row + self.layout.width];
        self.dialect.ends_with_newline()
            && memchr::memchr(b'\r', &text[start as usize..end as usize]).is_some()
    }

    /// Most writers quote the same columns in every record. So this counts the quoted fields in the
    /// columns that the first row quotes. If those have all of the window's quotes, the other
    /// columns have none.
    fn find_quoted_columns(&mut self, text: &[u8]) {
        self.quoted_columns.clear();
        self.quoted_columns.resize(self.layout.width, Quoted::None);
        let Some(quote) = self.dialect.quote.filter(|_| self.index.has_quotes) else {
            return;
        };
        if self.index.has_doubled_quotes {
            return self.quoted_columns.fill(Quoted::Unknown);
        }
        let mut quoted_fields = 0;
        for (column, quoted) in self.quoted_columns.iter_mut().enumerate() {
            let bounds = &self.index.bounds[column..];
            let is_quoted =
                |row: &&u32| text[bounds[**row as usize].wrapping_add(1) as usize] == quote;
            if is_quoted(&&self.rows[0]) {
                let count = self.rows.iter().filter(is_quoted).count();
                *quoted = if count == self.rows.len() {
                    Quoted::All
                } else {
                    Quoted::Unknown
                };
                quoted_fields += count;
            }
        }
        if 2 * quoted_fields != self.index.quote_count {
            self.quoted_columns.fill(Quoted::Unknown);
        }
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
    fn unquote_cells(&mut self, text: &mut Vec<u8>, quoted: Quoted) {
        if self.trim || self.index.has_doubled_quotes || self.has_escapes {
            for cell in &mut self.cells {
                *cell = unquote_or_trim(text, *cell, &self.dialect, self.trim);
            }
        } else if quoted == Quoted::All {
            for cell in &mut self.cells {
                cell.start += 1;
                cell.len -= 2;
            }
        } else if quoted == Quoted::Unknown
            && let Some(quote) = self.dialect.quote
        {
            strip_quotes(text, &mut self.cells, quote);
        }
    }
}

/// Shortens the cells that end in the carriage return of a CRLF, without branching on which do.
fn strip_carriage_returns(text: &[u8], cells: &mut [Cell]) {
    for cell in cells {
        let last = (cell.start + cell.len).wrapping_sub(1) as usize;
        if let Some(pair) = text.get(last..last.wrapping_add(2)) {
            cell.len = cell.len.saturating_sub(u32::from(pair == b"\r\n"));
        }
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
/// quotes or escapes is copied to the end of `text` without them.
fn unquote_or_trim(text: &mut Vec<u8>, cell: Cell, dialect: &Dialect, trims: bool) -> Cell {
    let field = &text[cell.start as usize..][..cell.len as usize];
    if let Some(escape) = dialect.escape_in(field) {
        let field = if trims && !dialect.is_quoted(field) {
            trim_unescaped(field, escape)
        } else {
            field
        };
        let Some(value) = dialect.unescape(field, escape) else {
            return Cell::NULL;
        };
        let start = text.len();
        text.extend_from_slice(&value);
        return Cell::new(start, text.len());
    }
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

/// Trims a field, but for a space that is escaped.
fn trim_unescaped(field: &[u8], escape: u8) -> &[u8] {
    let field = field.trim_ascii_start();
    let trimmed = field.trim_ascii_end();
    let escape_count = trimmed
        .iter()
        .rev()
        .take_while(|&&byte| byte == escape)
        .count();
    &field[..field.len().min(trimmed.len() + escape_count % 2)]
}
