//! Finds the rows among a table's data that are no records: units below the header, and totals.

use super::table::{SampledRow, SampledTable};
use crate::infer::classifier::Classifier;

/// Campbell's loggers have two: one of units, and one that says how each value was aggregated.
pub(super) const UNIT_ROWS_MAX: usize = 3;

/// What a device writes for a value that it lacks.
const NO_UNITS: [&str; 6] = [
    "unknown",
    "missing",
    "invalid",
    "error",
    "undefined",
    "nofix",
];

const TOTAL_WORDS: [&str; 9] = [
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "totaal",
    "totale",
];

/// How many rows of units stand below `header`, in every message that has it.
pub(super) fn count_unit_rows(
    table: &SampledTable,
    header: &SampledRow,
    classifier: &mut Classifier,
) -> usize {
    let has_header =
        |rows: &&Vec<SampledRow>| rows.first().is_some_and(|row| row.cells == header.cells);
    let mut count_in = |rows: &Vec<SampledRow>| {
        let below_header = &rows[1..];
        // The last row, at least, is data.
        let doubtful_count = UNIT_ROWS_MAX.min(below_header.len().saturating_sub(1));
        let (doubtful, data) = below_header.split_at(doubtful_count);
        let typed_columns = typed_columns(data, table.width, classifier);
        doubtful
            .iter()
            .take_while(|row| is_units(row, &typed_columns, classifier))
            .count()
    };
    table
        .messages
        .iter()
        .filter(has_header)
        .map(&mut count_in)
        .min()
        .unwrap_or(0)
}

/// The columns in which the first rows have values, and none that is text.
fn typed_columns(rows: &[SampledRow], width: usize, classifier: &mut Classifier) -> Vec<usize> {
    let mut is_typed = |&column: &usize| {
        let cells = rows.iter().take(50).filter_map(|row| row.cells.get(column));
        let values: Vec<_> = cells
            .map(|cell| cell.trim())
            .filter(|cell| classifier.is_value(cell))
            .collect();
        !values.is_empty() && !values.iter().any(|value| classifier.is_text(value))
    };
    (0..width).filter(&mut is_typed).collect()
}

/// A bad record has text in one such column, but units fill most of them, and leave no real value.
fn is_units(row: &SampledRow, typed_columns: &[usize], classifier: &mut Classifier) -> bool {
    // Nothing but dashes says that no column has a unit.
    if row.filled_cells().all(|cell| cell == "-") {
        return true;
    }
    let mut unit_count = 0;
    for cell in typed_columns
        .iter()
        .filter_map(|&column| row.cells.get(column))
    {
        // The unit of a ratio is 1.
        if !classifier.is_value(cell.trim()) || cell.trim() == "1" {
            continue;
        }
        if !classifier.is_text(cell.trim()) || NO_UNITS.contains(&&*cell.trim().to_lowercase()) {
            return false;
        }
        unit_count += 1;
    }
    2 * unit_count >= typed_columns.len() && unit_count >= typed_columns.len().clamp(1, 2)
}

/// The cells up to the word "Total" in a last row that has it, and that lacks values which every other row has.
pub(super) fn start_of_totals(rows: &[SampledRow]) -> Option<&[String]> {
    let (last, others) = rows.split_last()?;
    let column = last.cells.iter().position(|cell| !cell.trim().is_empty())?;
    let word = last.cells[column]
        .trim()
        .trim_end_matches(':')
        .to_lowercase();
    if !TOTAL_WORDS.contains(&word.as_str()) {
        return None;
    }
    let has_value = |row: &SampledRow, column: usize| {
        row.cells
            .get(column)
            .is_some_and(|cell| !cell.trim().is_empty())
    };
    let is_missing =
        |column| !has_value(last, column) && others.iter().all(|row| has_value(row, column));
    let has_gaps = (0..others.last()?.cells.len()).any(is_missing);
    has_gaps.then_some(&last.cells[..=column])
}
