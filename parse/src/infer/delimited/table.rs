//! Splits a sample into rows and cells with one pair of separators, and measures how even it is.

use std::collections::HashMap;

use regex::bytes::Regex;

use crate::format::delimited::record::Record;
use crate::format::delimited::{Dialect, RecordEnd};
use crate::infer::sample::{SAMPLE_RECORDS, Sample};
use crate::settings::{Format, Limits, SettingError};

/// Bounds the work on very wide records.
const CELLS_MAX: usize = 2_000_000;
/// A table with fewer records than this may have more title rows than rows of data.
const SHORT_TABLE_RECORDS: usize = 20;

/// A record that is malformed or past a limit has no cells.
#[derive(Clone, Default)]
pub(super) struct SampledRow {
    pub cells: Vec<String>,
    /// Its first bytes as they are written.
    pub line_start: String,
    pub is_valid_text: bool,
}

impl SampledRow {
    fn new(record: &Record) -> Self {
        let line = record.bytes();
        Self {
            line_start: String::from_utf8_lossy(&line[..line.len().min(100)]).into_owned(),
            cells: record
                .values()
                .map(|value| String::from_utf8_lossy(&value).into_owned())
                .collect(),
            is_valid_text: str::from_utf8(record.bytes()).is_ok(),
        }
    }

    /// The cells that are not blank, trimmed.
    pub fn filled_cells(&self) -> impl Iterator<Item = &str> {
        self.cells
            .iter()
            .map(|cell| cell.trim())
            .filter(|cell| !cell.is_empty())
    }

    pub fn is_blank(&self) -> bool {
        self.filled_cells().next().is_none()
    }
}

pub(super) struct SampledTable {
    /// The rows of each message of the sample, after `format.skip_rows`.
    pub messages: Vec<Vec<SampledRow>>,
    /// The usual number of cells in a row.
    pub width: usize,
    /// The share of the records that have that width, from 0 to 1.
    pub share_with_width: f64,
}

impl SampledTable {
    /// `texts` holds the sample's messages in UTF-8.
    pub fn split(
        texts: &[Vec<u8>],
        sample: &Sample,
        format: &Format,
        limits: &Limits,
    ) -> Result<Self, SettingError> {
        let mut splitter = RowSplitter {
            dialect: Dialect::new(format)?,
            skip_rows: format.skip_rows.unwrap_or(0),
            keep: format.keep_pattern()?,
            has_header: format.header == Some(true),
            limits,
            record_count: 0,
            cell_count: 0,
            records_by_width: HashMap::new(),
        };
        let mut messages = Vec::new();
        for (text, message) in texts.iter().zip(&sample.messages) {
            messages.push(splitter.split_message(text, message.is_truncated)?);
        }

        let (width, records_with_width) = splitter.commonest_width();
        let mut table = Self {
            messages,
            width,
            share_with_width: records_with_width as f64 / splitter.record_count.max(1) as f64,
        };
        if splitter.record_count < SHORT_TABLE_RECORDS
            && let Some(width) = table.width_below_titles()
        {
            table.width = width;
            table.share_with_width = 1.0;
        }
        Ok(table)
    }

    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &SampledRow> + Clone {
        self.messages.iter().flatten()
    }

    /// The indexes of the messages that have a row.
    pub fn messages_with_rows(&self) -> Vec<usize> {
        (0..self.messages.len())
            .filter(|&message| !self.messages[message].is_empty())
            .collect()
    }

    /// The width of the last row, if several rows follow the titles and all are that wide.
    fn width_below_titles(&self) -> Option<usize> {
        let last_row = self.rows().rfind(|row| !row.is_blank());
        let width = last_row.map_or(0, |row| row.cells.len());
        let is_title =
            |row: &&SampledRow| row.filled_cells().count() <= 1 && row.cells.len() < width;
        let rows: Vec<_> = self.rows().skip_while(is_title).collect();
        let is_even = rows
            .iter()
            .all(|row| row.is_blank() || row.cells.len() == width);
        if is_even && rows.len() > 1 {
            Some(width)
        } else {
            None
        }
    }
}

/// Splits one message after another, until the sample has enough records or cells.
struct RowSplitter<'a> {
    dialect: Dialect,
    skip_rows: u64,
    /// Records that it is not found in are left out, other than a header that the feed announces.
    keep: Option<Regex>,
    has_header: bool,
    limits: &'a Limits,
    /// Blank rows do not count as records, but malformed ones do.
    record_count: usize,
    cell_count: usize,
    records_by_width: HashMap<usize, usize>,
}

impl RowSplitter<'_> {
    fn split_message(
        &mut self,
        text: &[u8],
        is_truncated: bool,
    ) -> Result<Vec<SampledRow>, SettingError> {
        let mut rows = Vec::new();
        let mut bounds = Vec::new();
        let mut start = 0;
        let mut row_number = 0;
        while start < text.len() && !self.has_enough() {
            bounds.clear();
            let split = self
                .dialect
                .split(text, start, self.limits.record_bytes, &mut bounds);
            start = split.next;
            if split.ending == RecordEnd::Comment {
                continue;
            }
            row_number += 1;
            if split.ran_out && is_truncated {
                break;
            }
            if row_number <= self.skip_rows {
                continue;
            }
            let record = Record {
                dialect: &self.dialect,
                text,
                bounds: &bounds,
            };
            let is_header = self.has_header && rows.is_empty();
            let is_other_kind = |keep: &Regex| {
                split.ending != RecordEnd::Complete || !keep.is_match(record.bytes())
            };
            if !is_header && self.keep.as_ref().is_some_and(is_other_kind) {
                continue;
            }
            let row = self.row_of(&record, split.ending)?;
            self.count(&row, split.ending);
            rows.push(row);
        }
        Ok(rows)
    }

    fn has_enough(&self) -> bool {
        self.record_count > SAMPLE_RECORDS || self.cell_count >= CELLS_MAX
    }

    fn row_of(&self, record: &Record, end: RecordEnd) -> Result<SampledRow, SettingError> {
        let exceeded_limit = match end {
            RecordEnd::Complete if record.len() <= self.limits.fields => {
                return Ok(SampledRow::new(record));
            }
            RecordEnd::Comment | RecordEnd::OpenQuote | RecordEnd::TextAfterQuote => {
                return Ok(SampledRow::default());
            }
            RecordEnd::Complete => "limits.fields",
            RecordEnd::TooLong => "limits.record_bytes",
        };
        if self.record_count == 0 {
            let message = "the first record exceeds this limit";
            return Err(SettingError::new(exceeded_limit, message));
        }
        Ok(SampledRow::default())
    }

    fn count(&mut self, row: &SampledRow, end: RecordEnd) {
        if !row.is_blank() || end != RecordEnd::Complete {
            self.record_count += 1;
            *self.records_by_width.entry(row.cells.len()).or_default() += 1;
        }
        self.cell_count += row.cells.len().max(1);
    }

    /// The commonest width, and how many records have it. The wider wins a tie.
    fn commonest_width(&self) -> (usize, usize) {
        self.records_by_width
            .iter()
            .map(|(&width, &count)| (width, count))
            .filter(|&(width, _)| width > 0)
            .max_by_key(|&(width, count)| (count, width))
            .unwrap_or_default()
    }
}
