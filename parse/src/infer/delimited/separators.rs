//! Finds the separators of delimited text, by splitting the sample with each usual one.

use super::table::{SampledRow, SampledTable};
use crate::format::delimited::Dialect;
use crate::infer::classifier::Classifier;
use crate::infer::sample::Sample;
use crate::settings::{Format, SettingError, Settings};
use crate::transcode::Charset;

/// The earlier one wins a tie. The comma is last, since it is also common inside values.
const FIELD_SEPARATORS: [&str; 4] = ["\t", ";", "|", ","];

/// Splits the sample. A separator that the feed leaves unset is found, and set in `inferred`.
pub(super) fn split_sample(
    settings: &Settings,
    sample: &Sample,
    classifier: &mut Classifier,
    inferred: &mut Format,
) -> Result<SampledTable, SettingError> {
    let texts = sample.texts(Charset::new(&settings.format)?);
    if texts.first().is_some_and(|text| looks_like_utf16(text)) {
        return Err(SettingError::new(
            "format.encoding",
            "the text holds NUL bytes, as UTF-16 does; set this key",
        ));
    }
    let mut format = settings.format.clone();
    if format.record_separator.is_none() && has_only_carriage_returns(&texts) {
        inferred.record_separator = Some("\r".into());
        format.record_separator = Some("\r".into());
    }
    if format.field_separator.is_some() {
        return SampledTable::split(&texts, sample, &format, &settings.limits);
    }

    let mut best: Option<Candidate> = None;
    for separator in FIELD_SEPARATORS {
        format.field_separator = Some(separator.into());
        let is_comma = separator == ",";
        // The feed may use this character for something else, such as its quote.
        if !is_comma && Dialect::new(&format).is_err() {
            continue;
        }
        let table = SampledTable::split(&texts, sample, &format, &settings.limits)?;
        let mut score = TableScore::of(&table, classifier);
        // With no titles above the header, a character that does not divide it is part of the values.
        if format.header == Some(true) && format.skip_rows == Some(0) {
            let header = table.rows().find(|row| !row.is_blank());
            score.has_several_columns = header.is_some_and(|header| header.cells.len() > 1);
        }
        let is_best = match &best {
            None => true,
            // If no other separator divides the rows, the comma is the default.
            Some(best) if is_comma && !best.score.has_several_columns => true,
            Some(best) => score > best.score,
        };
        if is_best {
            best = Some(Candidate {
                separator,
                table,
                score,
            });
        }
    }
    let best = best.expect("the comma is always tried");
    inferred.field_separator = Some(best.separator.into());
    Ok(best.table)
}

/// Whether more than a third of the first bytes are NUL.
fn looks_like_utf16(text: &[u8]) -> bool {
    let start = &text[..text.len().min(64)];
    let nul_count = start.iter().filter(|&&byte| byte == 0).count();
    nul_count * 3 > start.len()
}

/// Whether lines end in CR alone. The end of a message is ignored, as a sender may add to it.
fn has_only_carriage_returns(texts: &[Vec<u8>]) -> bool {
    let has = |byte| {
        texts
            .iter()
            .any(|text| text.trim_ascii_end().contains(&byte))
    };
    has(b'\r') && !has(b'\n')
}

struct Candidate {
    separator: &'static str,
    table: SampledTable,
    score: TableScore,
}

/// How much a split looks like a table. Scores are compared field by field, in this order.
#[derive(PartialEq, PartialOrd)]
struct TableScore {
    has_several_columns: bool,
    /// The share of rows with the usual width, in fifths, so that a few odd rows do not decide.
    evenness: u32,
    /// How many cells in a thousand hold something other than text, such as a number.
    typed_per_mille: u32,
}

impl TableScore {
    fn of(table: &SampledTable, classifier: &mut Classifier) -> Self {
        let cells: Vec<_> = table
            .rows()
            .filter(|row| row.cells.len() == table.width)
            .take(50)
            .flat_map(SampledRow::filled_cells)
            .collect();
        let typed_count = cells
            .iter()
            .filter(|cell| !classifier.is_text(cell))
            .count();
        Self {
            has_several_columns: table.width > 1,
            evenness: (table.share_with_width * 5.0).round() as u32,
            typed_per_mille: (typed_count * 1000 / cells.len().max(1)) as u32,
        }
    }
}
