//! The structure of delimited text: its separators, title rows and header.

use std::collections::HashMap;

use super::kinds::Judge;
use super::{Inferred, SAMPLE_RECORDS, Sample, Texts};
use crate::definition::fold;
use crate::format::delimited::layout::distinct_names;
use crate::format::delimited::record::Record;
use crate::format::delimited::{Dialect, RecordEnd};
use crate::reject::Fault;
use crate::settings::{Format, SettingError, Settings};
use crate::transcode::Charset;

/// Bounds the work on very wide records.
const CELLS_MAX: usize = 2_000_000;

#[derive(Default)]
struct Row {
    cells: Vec<String>,
    is_valid_text: bool,
}

impl Row {
    fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells
            .iter()
            .map(|cell| cell.trim())
            .filter(|cell| !cell.is_empty())
    }

    fn is_blank(&self) -> bool {
        self.filled().next().is_none()
    }
}

/// The rows of each message.
struct Grid {
    messages: Vec<Vec<Row>>,
    /// The most common number of cells, and the share of rows that have it.
    width: usize,
    share: f64,
}

impl Grid {
    fn split(
        texts: &[Vec<u8>],
        sample: &Sample,
        format: &Format,
        settings: &Settings,
    ) -> Result<Self, SettingError> {
        let dialect = Dialect::new(format)?;
        let skipped = format.skip_rows.unwrap_or(0);
        let (mut messages, mut bounds, mut widths) =
            (Vec::new(), Vec::new(), HashMap::<usize, usize>::new());
        let mut records = 0;
        let mut cells = 0;
        for (text, sampled) in texts.iter().zip(&sample.messages) {
            let mut rows = Vec::new();
            let mut at = 0;
            let mut number = 0;
            while at < text.len() && records <= SAMPLE_RECORDS && cells < CELLS_MAX {
                bounds.clear();
                let split = dialect.split(text, at, settings.limits.record_bytes, &mut bounds);
                (at, number) = (split.next, number + 1);
                if split.ran_out && sampled.is_cut {
                    break;
                }
                let record = Record {
                    dialect: &dialect,
                    text,
                    bounds: &bounds,
                };
                let mut row = Row::default();
                if number <= skipped {
                    continue;
                } else if split.ending == RecordEnd::Complete
                    && record.len() <= settings.limits.fields
                {
                    row.cells = record
                        .values()
                        .map(|value| String::from_utf8_lossy(&value).into_owned())
                        .collect();
                    row.is_valid_text = str::from_utf8(record.bytes()).is_ok();
                } else if records == 0
                    && split.ending != RecordEnd::OpenQuote
                    && split.ending != RecordEnd::TextAfterQuote
                {
                    let key = if split.ending == RecordEnd::Complete {
                        "limits.fields"
                    } else {
                        "limits.record_bytes"
                    };
                    return Err(SettingError::new(
                        key,
                        "the first record is past this limit",
                    ));
                }
                if !row.is_blank() || split.ending != RecordEnd::Complete {
                    records += 1;
                    *widths.entry(row.cells.len()).or_default() += 1;
                }
                cells += row.cells.len().max(1);
                rows.push(row);
            }
            messages.push(rows);
        }
        let commonest = widths
            .into_iter()
            .filter(|(width, _)| *width > 0)
            .max_by_key(|&(width, count)| (count, width));
        let (mut width, count) = commonest.unwrap_or_default();
        // A short table may have more title rows than rows.
        let last = messages
            .iter()
            .flatten()
            .rfind(|row| !row.is_blank())
            .map_or(0, |row| row.cells.len());
        let below_titles = || {
            messages
                .iter()
                .flatten()
                .skip_while(|row| row.filled().count() <= 1 && row.cells.len() < last)
        };
        let mut share = count as f64 / records.max(1) as f64;
        if records < 20
            && below_titles()
                .filter(|row| !row.is_blank())
                .all(|row| row.cells.len() == last)
            && below_titles().count() > 1
        {
            (width, share) = (last, 1.0);
        }
        Ok(Self {
            messages,
            width,
            share,
        })
    }

    /// Tables with even rows win, and among those the one whose cells look most like values.
    fn merit(&self, judge: &mut Judge) -> (bool, u32, u32) {
        let cells = || {
            self.messages
                .iter()
                .flatten()
                .filter(|row| row.cells.len() == self.width)
                .take(50)
                .flat_map(Row::filled)
        };
        let typed = cells().filter(|cell| !judge.is_text(cell)).count();
        (
            self.width > 1,
            (self.share * 5.0).round() as u32,
            (typed * 1000 / cells().count().max(1)) as u32,
        )
    }

    /// Whether the row is all text, above a column that is not.
    fn is_header(&self, message: usize, index: usize, judge: &mut Judge) -> bool {
        let row = &self.messages[message][index];
        if row.filled().count() * 2 < self.width || !row.filled().all(|cell| judge.is_text(cell)) {
            return false;
        }
        let is_data = |other: &&Row| {
            other.cells.len() >= row.cells.len().min(self.width) && other.cells != row.cells
        };
        let own = self.messages[message][index..].iter();
        let others = self
            .messages
            .iter()
            .enumerate()
            .filter(|(at, _)| *at != message)
            .flat_map(|(_, rows)| rows);
        let below: Vec<_> = own.chain(others).filter(is_data).take(200).collect();
        row.cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| !cell.trim().is_empty())
            .any(|(column, cell)| {
                let values = below
                    .iter()
                    .filter_map(|row| row.cells.get(column))
                    .map(|value| value.trim());
                let values: Vec<_> = values
                    .filter(|value| !value.is_empty() && !judge.is_null_word(value))
                    .collect();
                let typed = values.iter().filter(|value| !judge.is_text(value)).count();
                judge.is_named_by_geometry(cell)
                    || !judge.is_null_word(cell.trim()) && typed * 10 > values.len() * 7
            })
    }

    /// How many of a message's first rows are titles, or blank rows among them.
    fn titles(&self, message: usize, judge: &mut Judge) -> usize {
        let rows = &self.messages[message];
        let Some(table) = rows.iter().position(|row| row.filled().count() > 1) else {
            return 0;
        };
        let has_header = self.is_header(message, table, judge);
        // A record whose other fields happen to be empty must not pass for one.
        let is_title = |index: &usize| {
            let Some(text) = rows[*index].filled().next() else {
                return false;
            };
            let is_unlike_data = text.contains(' ')
                && !rows[table..]
                    .iter()
                    .any(|row| row.cells.first().is_some_and(|cell| cell.contains(' ')));
            has_header
                || rows[*index].cells.len() < self.width
                || rows[index + 1].is_blank()
                || is_unlike_data
        };
        (0..table).rfind(is_title).map_or(0, |last| last + 1)
    }
}

fn best_grid(
    settings: &Settings,
    sample: &Sample,
    judge: &mut Judge,
    found: &mut Format,
) -> Result<Grid, SettingError> {
    let mut format = settings.format.clone();
    let charset = Charset::new(&settings.format)?;
    let texts: Vec<_> = sample
        .messages
        .iter()
        .map(|message| message.text(charset))
        .collect();
    if texts.first().is_some_and(|text| {
        text.iter().take(64).filter(|&&byte| byte == 0).count() * 3 > text.len().min(64)
    }) {
        return Err(SettingError::new(
            "format.encoding",
            "the text holds NUL bytes, as UTF-16 does; set this key",
        ));
    }
    let has = |byte| {
        texts
            .iter()
            .any(|text| text.trim_ascii_end().contains(&byte))
    };
    if format.record_separator.is_none() && has(b'\r') && !has(b'\n') {
        found.record_separator = Some("\r".into());
        format.record_separator = Some("\r".into());
    }
    if format.field_separator.is_some() {
        return Grid::split(&texts, sample, &format, settings);
    }
    let mut best: Option<(_, &str, Grid)> = None;
    for separator in ["\t", ";", "|", ","] {
        format.field_separator = Some(separator.into());
        if separator != "," && Dialect::new(&format).is_err() {
            continue;
        }
        let grid = Grid::split(&texts, sample, &format, settings)?;
        let merit = grid.merit(judge);
        if best
            .as_ref()
            .is_none_or(|(highest, ..)| merit > *highest || separator == "," && !highest.0)
        {
            best = Some((merit, separator, grid));
        }
    }
    let (_, separator, grid) = best.expect("the comma is always tried");
    found.field_separator = Some(separator.into());
    Ok(grid)
}

pub(super) fn columns(
    settings: &Settings,
    sample: &Sample,
    judge: &mut Judge,
    found: &mut Inferred,
) -> Result<Vec<Texts>, SettingError> {
    let mut grid = best_grid(settings, sample, judge, &mut found.format)?;
    if settings.format.skip_rows.is_none() {
        let filled = (0..grid.messages.len()).filter(|&message| !grid.messages[message].is_empty());
        let titles = filled
            .map(|message| grid.titles(message, judge))
            .min()
            .unwrap_or(0);
        if titles > 0 {
            found.format.skip_rows = Some(titles as u64);
            found.notes.push(format!(
                "the first {titles} rows are taken for titles; format.skip_rows changes that"
            ));
            grid.messages
                .iter_mut()
                .for_each(|rows| drop(rows.drain(..titles.min(rows.len()))));
        }
    }
    grid.messages
        .iter_mut()
        .for_each(|rows| rows.retain(|row| !row.is_blank()));
    let openers: Vec<_> = (0..grid.messages.len())
        .filter(|&at| !grid.messages[at].is_empty())
        .collect();
    let candidates = openers
        .iter()
        .copied()
        .filter(|&at| sample.messages[at].is_first || at == openers[0]);
    let header = match settings.format.header {
        Some(false) => None,
        Some(true) => candidates
            .clone()
            .find(|&at| grid.is_header(at, 0, judge))
            .or(openers.first().copied()),
        None => candidates.clone().find(|&at| grid.is_header(at, 0, judge)),
    };
    let header = header.map(|message| &grid.messages[message][0]);
    if header.is_some_and(|header| !header.is_valid_text) {
        return Err(SettingError::new(
            "format.encoding",
            Fault::invalid_text().reason,
        ));
    }
    if settings.format.header.is_none() {
        found.format.header = Some(header.is_some());
        let first = openers.first().map(|&message| &grid.messages[message][0]);
        if header.is_none() && first.is_some_and(|row| row.filled().all(|cell| judge.is_text(cell)))
        {
            found
                .notes
                .push("the first record is taken for data; if it names the columns, set format.header = true".into());
        }
    }
    Ok(gather(&grid, header))
}

fn gather(grid: &Grid, header: Option<&Row>) -> Vec<Texts> {
    let rows = || grid.messages.iter().flatten();
    let mut width = header.map_or(grid.width, |header| header.cells.len());
    // A separator that ends every record makes no column.
    while width > 1
        && header.is_some()
        && rows().all(|row| {
            row.cells
                .get(width - 1)
                .is_none_or(|cell| cell.trim().is_empty())
        })
    {
        width -= 1;
    }
    let cell = |column: usize| header.map_or("", |header| &header.cells[column]).as_bytes();
    let names = distinct_names((0..width).map(cell));
    let places: HashMap<_, _> = names
        .iter()
        .enumerate()
        .rev()
        .map(|(column, name)| (fold(name), column))
        .collect();
    let mut columns: Vec<_> = names
        .into_iter()
        .map(|name| Texts {
            name,
            values: Vec::new(),
        })
        .collect();
    for rows in &grid.messages {
        let mut order: Vec<_> = (0..width).map(Some).collect();
        for (index, row) in rows.iter().enumerate().filter(|(_, row)| row.is_valid_text) {
            if header.is_some_and(|header| header.cells == row.cells) {
                continue;
            } else if index == 0
                && header.is_some()
                && row.filled().any(|cell| places.contains_key(&fold(cell)))
            {
                order = row
                    .cells
                    .iter()
                    .map(|cell| places.get(&fold(cell)).copied())
                    .collect();
            } else if row.cells.len() >= order.len()
                && row.cells[order.len()..]
                    .iter()
                    .all(|cell| cell.trim().is_empty())
            {
                for (column, value) in order
                    .iter()
                    .zip(&row.cells)
                    .filter_map(|(column, value)| Some(((*column)?, value)))
                {
                    columns[column].values.push(value.trim().to_owned());
                }
            }
        }
    }
    columns
}
