//! Recognises the rows above a table's data: its titles, and the header that names its columns.

use super::odd_rows::UNIT_ROWS_MAX;
use super::table::{SampledRow, SampledTable};
use crate::infer::classifier::Classifier;

/// How many other rows a row is compared with, to see whether it is a header.
const COMPARED_ROWS_MAX: usize = 200;

/// Whether row `index` of a message is all text, above a column that is not.
pub(super) fn is_header(
    table: &SampledTable,
    message: usize,
    index: usize,
    classifier: &mut Classifier,
) -> bool {
    let row = &table.messages[message][index];
    let is_mostly_blank = row.filled_cells().count() * 2 < table.width;
    if is_mostly_blank || !row.filled_cells().all(|cell| classifier.is_text(cell)) {
        return false;
    }
    let mut data_rows = data_rows_for(table, message, index);
    // Rows of units below it are text too.
    let doubtful = data_rows
        .iter()
        .take(UNIT_ROWS_MAX.min(data_rows.len().saturating_sub(1)));
    let is_all_text = |row: &&&SampledRow| row.filled_cells().all(|cell| classifier.is_text(cell));
    let text_row_count = doubtful.take_while(is_all_text).count();
    data_rows.drain(..text_row_count);
    for (column, name) in row.cells.iter().enumerate() {
        if name.trim().is_empty() {
            continue;
        }
        if classifier.is_coordinate_field(name) || classifier.is_geometry_field(name) {
            return true;
        }
        if !classifier.is_null_word(name.trim()) && is_typed(&data_rows, column, classifier) {
            return true;
        }
    }
    false
}

/// The rows that would be data if row `index` of a message were the header.
fn data_rows_for(table: &SampledTable, message: usize, index: usize) -> Vec<&SampledRow> {
    let header = &table.messages[message][index];
    let width_min = header.cells.len().min(table.width);
    let rows_below = &table.messages[message][index..];
    let earlier_messages = table.messages[..message].iter().flatten();
    let later_messages = table.messages[message + 1..].iter().flatten();
    rows_below
        .iter()
        .chain(earlier_messages)
        .chain(later_messages)
        .filter(|row| row.cells.len() >= width_min && row.cells != header.cells)
        .take(COMPARED_ROWS_MAX)
        .collect()
}

/// Whether more than 70% of a column's values are something other than text.
fn is_typed(rows: &[&SampledRow], column: usize, classifier: &mut Classifier) -> bool {
    let mut value_count = 0;
    let mut typed_count = 0;
    for row in rows {
        let value = row.cells.get(column).map_or("", |cell| cell.trim());
        if !classifier.is_value(value) {
            continue;
        }
        value_count += 1;
        if !classifier.is_text(value) {
            typed_count += 1;
        }
    }
    typed_count * 10 > value_count * 7
}

/// How many of a message's first rows are titles, or blank rows among them.
///
/// A title has one filled cell. So has a record whose other fields happen to be empty, which is
/// why something else must also set a title apart.
pub(super) fn count_titles(
    table: &SampledTable,
    message: usize,
    classifier: &mut Classifier,
) -> usize {
    let rows = &table.messages[message];
    let Some(table_start) = rows.iter().position(|row| row.filled_cells().count() > 1) else {
        return 0;
    };
    let has_header = is_header(table, message, table_start, classifier);
    // A logger's title may have many cells, and so may a spreadsheet's row of group names.
    let first = &rows[table_start];
    let is_irregular =
        first.cells.len() != table.width || 2 * first.filled_cells().count() < table.width;
    let is_above_header =
        table_start + 2 < rows.len() && rows[table_start + 1].cells.len() == table.width;
    if !has_header
        && is_irregular
        && is_above_header
        && is_header(table, message, table_start + 1, classifier)
    {
        return table_start + 1;
    }
    let first_column_has_spaces = rows[table_start..]
        .iter()
        .filter_map(|row| row.cells.first())
        .any(|cell| cell.contains(' '));

    for index in (0..table_start).rev() {
        let Some(text) = rows[index].filled_cells().next() else {
            continue;
        };
        let is_narrow = rows[index].cells.len() < table.width;
        let is_above_blank_row = rows[index + 1].is_blank();
        let is_unlike_data = text.contains(' ') && !first_column_has_spaces;
        if has_header || is_narrow || is_above_blank_row || is_unlike_data {
            return index + 1;
        }
    }
    0
}
