//! Finds the structure of delimited text, and splits a sample into named columns of values.
//!
//! The separators are found first, then the title rows, the header, and the rows that are no records. Each is inferred only
//! if the feed leaves its key unset.

mod header;
mod odd_rows;
mod separators;
mod table;

use std::collections::HashMap;

use self::header::{count_titles, is_header};
use self::odd_rows::{count_unit_rows, start_of_totals};
use self::table::{SampledRow, SampledTable};
use super::Inferred;
use super::classifier::Classifier;
use super::sample::{Sample, SampledColumn};
use crate::definition::fold;
use crate::format::delimited::layout::distinct_names;
use crate::format::delimited::{WHITESPACE, unescape};
use crate::reject::Fault;
use crate::settings::{SettingError, Settings};

pub(super) fn split_columns(
    settings: &Settings,
    sample: &Sample,
    classifier: &mut Classifier,
    inferred: &mut Inferred,
) -> Result<Vec<SampledColumn>, SettingError> {
    let mut table = separators::split_sample(settings, sample, classifier, &mut inferred.format)?;
    if settings.format.skip_rows.is_none() {
        remove_titles(&mut table, classifier, inferred);
    }
    for rows in &mut table.messages {
        rows.retain(|row| !row.is_blank());
    }

    let header = find_header(&table, sample, settings.format.header, classifier).cloned();
    let header = header.as_ref();
    if header.is_some_and(|header| !header.is_valid_text) {
        let message = Fault::invalid_text().reason;
        return Err(SettingError::new("format.encoding", message));
    }
    if settings.format.header.is_none() {
        inferred.format.header = Some(header.is_some());
        if header.is_none() && starts_with_text(&table, classifier) {
            let note = "assuming that the first record is data; if it names the columns, set \
                        format.header = true";
            inferred.notes.push(note.into());
        }
    }
    if table
        .rows()
        .any(|row| !row.is_blank() && !row.is_valid_text)
    {
        let note = "some records are not valid in this encoding; set format.encoding, for \
                    example to \"windows-1252\"";
        inferred.notes.push(note.into());
    }
    if inferred.format.escape.is_some() {
        let note =
            "assuming that backslashes are escapes; to read them as text, set format.escape = \"\"";
        inferred.notes.push(note.into());
    }
    if let Some(header) = header {
        remove_units(&mut table, header, classifier, inferred);
    }
    if settings.format.comment.is_none() && !sample.is_stream {
        remove_totals(&mut table, settings, inferred);
    }
    let is_aligned = inferred.format.field_separator.as_deref() == Some(WHITESPACE);
    if settings.format.trim.is_none() && !is_aligned && has_padded_column(&table, header) {
        inferred.format.trim = Some(true);
    }
    Ok(collect_columns(&table, header))
}

fn remove_units(
    table: &mut SampledTable,
    header: &SampledRow,
    classifier: &mut Classifier,
    inferred: &mut Inferred,
) {
    let stated = classifier.settings.format.skip_after_header;
    let count = stated.map_or_else(
        || count_unit_rows(table, header, classifier),
        |count| count as usize,
    );
    if stated.is_none() && count > 0 {
        inferred.format.skip_after_header = Some(count as u64);
        inferred.notes.push(format!(
            "skipping {count} rows below the header, which look like units; to change that, set \
             format.skip_after_header"
        ));
    }
    for rows in &mut table.messages {
        if rows.first().is_some_and(|row| row.cells == header.cells) {
            let mut unit_rows = rows.drain(1..rows.len().min(count.saturating_add(1)));
            inferred.units = unit_rows.next().unwrap_or_default().cells;
        }
    }
}

/// A row of totals is skipped as a comment, if that key is free and the row starts as it seems to.
fn remove_totals(table: &mut SampledTable, settings: &Settings, inferred: &mut Inferred) {
    let Some(cells) = table.messages.iter().find_map(|rows| start_of_totals(rows)) else {
        return;
    };
    let cells = cells.to_vec();
    let separator = settings
        .format
        .field_separator
        .as_ref()
        .or(inferred.format.field_separator.as_ref());
    let separator = unescape(separator.map_or(",", String::as_str));
    let start = cells.join(&separator) + &separator;
    let is_totals = |row: &SampledRow| row.line_start.starts_with(&start);
    if inferred.format.comment.is_some() || !table.rows().any(is_totals) {
        let note = "the last row looks like totals; to skip it, set format.comment to the text \
                    that it starts with";
        inferred.notes.push(note.into());
        return;
    }
    for rows in &mut table.messages {
        rows.retain(|row| !is_totals(row));
    }
    inferred.notes.push(format!(
        "skipping rows that start with {start:?}, which look like totals; to change that, set \
         format.comment"
    ));
    inferred.format.comment = Some(start);
}

/// Whether some column has a space before every value, or after every one.
fn has_padded_column(table: &SampledTable, header: Option<&SampledRow>) -> bool {
    let is_data = |row: &&SampledRow| header.is_none_or(|header| header.cells != row.cells);
    (0..table.width).any(|column| {
        let cells = table
            .rows()
            .filter(is_data)
            .filter_map(|row| row.cells.get(column));
        let values = cells.filter(|cell| !cell.trim().is_empty());
        let are_all = |is_padded: fn(&String) -> bool| values.clone().all(is_padded);
        values.clone().next().is_some()
            && (are_all(|cell| cell.starts_with(' ')) || are_all(|cell| cell.ends_with(' ')))
    })
}

/// `format.skip_rows` applies to every message, so only the titles that all of them have count.
fn remove_titles(table: &mut SampledTable, classifier: &mut Classifier, inferred: &mut Inferred) {
    let titles = table
        .messages_with_rows()
        .into_iter()
        .map(|message| count_titles(table, message, classifier))
        .min()
        .unwrap_or(0);
    if titles == 0 {
        return;
    }
    inferred.format.skip_rows = Some(titles as u64);
    inferred.notes.push(format!(
        "skipping the first {titles} rows, which look like titles; to change that, set \
         format.skip_rows"
    ));
    for rows in &mut table.messages {
        rows.drain(..titles.min(rows.len()));
    }
}

/// `has_header` is the feed's `format.header`.
fn find_header<'a>(
    table: &'a SampledTable,
    sample: &Sample,
    has_header: Option<bool>,
    classifier: &mut Classifier,
) -> Option<&'a SampledRow> {
    if has_header == Some(false) {
        return None;
    }
    let messages = table.messages_with_rows();
    for &message in &messages {
        let may_have_header = sample.messages[message].is_first || message == messages[0];
        if may_have_header && is_header(table, message, 0, classifier) {
            return Some(&table.messages[message][0]);
        }
    }
    if has_header == Some(true) {
        return table.rows().next();
    }
    None
}

/// Whether the first row is all text, and so could be the header of columns that are text too.
fn starts_with_text(table: &SampledTable, classifier: &mut Classifier) -> bool {
    let Some(first_row) = table.rows().next() else {
        return false;
    };
    first_row
        .filled_cells()
        .all(|cell| classifier.is_text(cell))
}

fn collect_columns(table: &SampledTable, header: Option<&SampledRow>) -> Vec<SampledColumn> {
    let mut columns = Vec::new();
    let mut columns_by_name = HashMap::new();
    for (column, name) in column_names(table, header).into_iter().enumerate() {
        columns_by_name.entry(fold(&name)).or_insert(column);
        columns.push(SampledColumn {
            name,
            values: Vec::new(),
        });
    }
    let column_named = |name: &str| columns_by_name.get(&fold(name)).copied();

    for rows in &table.messages {
        // The column of each cell. A message may start with a header of its own, in another order.
        let mut cell_columns: Vec<_> = (0..columns.len()).map(Some).collect();
        for (index, row) in rows.iter().enumerate() {
            let repeats_header = header.is_some_and(|header| header.cells == row.cells);
            if !row.is_valid_text || repeats_header {
                continue;
            }
            let is_own_header = index == 0
                && header.is_some()
                && row.filled_cells().any(|cell| column_named(cell).is_some());
            if is_own_header {
                cell_columns = row.cells.iter().map(|cell| column_named(cell)).collect();
            } else {
                add_row(row, &cell_columns, &mut columns);
            }
        }
    }
    columns
}

/// A row is left out if it has too few cells, or more values than there are columns.
fn add_row(row: &SampledRow, cell_columns: &[Option<usize>], columns: &mut [SampledColumn]) {
    let Some(extra_cells) = row.cells.get(cell_columns.len()..) else {
        return;
    };
    if extra_cells.iter().any(|cell| !cell.trim().is_empty()) {
        return;
    }
    for (cell, &column) in row.cells.iter().zip(cell_columns) {
        if let Some(column) = column {
            columns[column].values.push(cell.trim().to_owned());
        }
    }
}

/// A column that the header does not name gets a name that is made up.
fn column_names(table: &SampledTable, header: Option<&SampledRow>) -> Vec<String> {
    let Some(header) = header else {
        return distinct_names((0..table.width).map(|_| "".as_bytes()));
    };
    let is_blank_column = |column: usize| {
        table
            .rows()
            .filter_map(|row| row.cells.get(column))
            .all(|cell| cell.trim().is_empty())
    };
    // A separator that ends every record makes no column.
    let mut width = header.cells.len();
    while width > 1 && is_blank_column(width - 1) {
        width -= 1;
    }
    distinct_names(header.cells[..width].iter().map(String::as_bytes))
}
