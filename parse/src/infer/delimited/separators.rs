//! Finds the dialect of delimited text, by splitting the sample in each usual way.

use memchr::memmem;

use super::table::{SampledRow, SampledTable};
use crate::format::delimited::{Dialect, WHITESPACE};
use crate::infer::classifier::Classifier;
use crate::infer::recognise::looks_like_utf16;
use crate::infer::sample::Sample;
use crate::settings::{Format, Limits, SettingError, Settings};
use crate::transcode::Charset;

/// The earlier one wins a tie. The comma is last, since it is also common inside values.
const FIELD_SEPARATORS: [&str; 5] = ["\t", "\u{1}", ";", "|", ","];

const COMMENT: &str = "#";
const ESCAPE: &str = "\\";

/// Splits the sample. What the feed leaves unset of the dialect is found, and set in `inferred`.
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
            "the text contains NUL bytes, which suggests UTF-16; set this key to its encoding",
        ));
    }
    let mut format = settings.format.clone();
    if format.record_separator.is_none() && has_only_carriage_returns(&texts) {
        inferred.record_separator = Some("\r".into());
        format.record_separator = Some("\r".into());
    }
    let mut splitter = Splitter {
        texts: &texts,
        sample,
        limits: &settings.limits,
        classifier,
    };
    let mut best = splitter.best(&format)?;
    if format.comment.is_none()
        && let Some(better) = splitter.with_comments(&format)?
    {
        inferred.comment = Some(COMMENT.into());
        format.comment = Some(COMMENT.into());
        best = better;
    }
    if format.escape.is_none()
        && let Some(better) = splitter.with_escapes(&format, &best)
    {
        inferred.escape = Some(ESCAPE.into());
        best = better;
    }
    if format.field_separator.is_none() {
        inferred.field_separator = best.format.field_separator;
    }
    Ok(best.table)
}

struct Splitter<'a, 'settings> {
    texts: &'a [Vec<u8>],
    sample: &'a Sample,
    limits: &'a Limits,
    classifier: &'a mut Classifier<'settings>,
}

impl Splitter<'_, '_> {
    fn split(&mut self, format: Format) -> Result<Candidate, SettingError> {
        let table = SampledTable::split(self.texts, self.sample, &format, self.limits)?;
        let mut score = TableScore::of(&table, self.classifier);
        // With no titles above the header, a character that does not divide it is part of the values.
        if format.header == Some(true) && format.skip_rows == Some(0) {
            let header = table.rows().find(|row| !row.is_blank());
            score.has_several_columns = header.is_some_and(|header| header.cells.len() > 1);
        }
        Ok(Candidate {
            format,
            table,
            score,
        })
    }

    /// Splits at the format's field separator, or else at the one that does it best.
    fn best(&mut self, format: &Format) -> Result<Candidate, SettingError> {
        if format.field_separator.is_some() {
            return self.split(format.clone());
        }
        let with = |separator: &str| Format {
            field_separator: Some(separator.into()),
            ..format.clone()
        };
        let mut best: Option<Candidate> = None;
        for separator in FIELD_SEPARATORS {
            let is_comma = separator == ",";
            // The feed may use this character for something else, such as its quote.
            if !is_comma && Dialect::new(&with(separator)).is_err() {
                continue;
            }
            let candidate = self.split(with(separator))?;
            let is_best = match &best {
                None => true,
                // If no other separator divides the rows, the comma is the default.
                Some(best) if is_comma && !best.score.has_several_columns => true,
                Some(best) => candidate.score > best.score,
            };
            if is_best {
                best = Some(candidate);
            }
        }
        let best = best.expect("the comma is always tried");
        // Spaces divide any text, so they count only where they leave an even table with many numbers.
        if !best.score.has_several_columns
            && best.score.typed_per_mille < 500
            && let Ok(aligned) = self.split(with(WHITESPACE))
            && aligned.score.has_several_columns
            && aligned.score.evenness == 5
            && aligned.score.typed_per_mille >= 333
        {
            return Ok(aligned);
        }
        Ok(best)
    }

    /// The split without the lines that start with `#`, if there are any and none could be a header or a record.
    fn with_comments(&mut self, format: &Format) -> Result<Option<Candidate>, SettingError> {
        let has_mark =
            |text: &Vec<u8>| text.starts_with(b"#") || memmem::find(text, b"\n#").is_some();
        if !self.texts.iter().any(has_mark) {
            return Ok(None);
        }
        let candidate = self.best(&Format {
            comment: Some(COMMENT.into()),
            ..format.clone()
        })?;
        let with_those_lines = self.split(Format {
            comment: None,
            ..candidate.format.clone()
        })?;
        let is_marked = |row: &&SampledRow| {
            row.cells
                .first()
                .is_some_and(|cell| cell.starts_with(COMMENT))
        };
        let mut marked_rows = with_those_lines.table.rows().filter(is_marked).peekable();
        let are_comments = candidate.score.has_several_columns
            && marked_rows.peek().is_some()
            && marked_rows.all(|row| row.cells.len() != candidate.table.width);
        Ok(are_comments.then_some(candidate))
    }

    /// The split with backslashes as escapes, if that mends rows, or if the text is a database's dump that has some.
    fn with_escapes(&mut self, format: &Format, plain: &Candidate) -> Option<Candidate> {
        if !self.texts.iter().any(|text| text.contains(&b'\\')) {
            return None;
        }
        let with_escape = Format {
            escape: Some(ESCAPE.into()),
            ..format.clone()
        };
        let candidate = self.best(&with_escape).ok()?;
        let cells = || plain.table.rows().flat_map(SampledRow::filled_cells);
        let is_dump = cells().any(|cell| cell == "\\N")
            && cells().any(|cell| cell != "\\N" && cell.contains(ESCAPE));
        let is_more_even = candidate.table.share_with_width > plain.table.share_with_width;
        (candidate.score.has_several_columns && (is_dump || is_more_even)).then_some(candidate)
    }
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
    format: Format,
    table: SampledTable,
    score: TableScore,
}

/// How much a split looks like a table. Scores are compared field by field, in this order.
#[derive(PartialEq, PartialOrd)]
struct TableScore {
    has_several_columns: bool,
    /// The share of rows with the usual width, in fifths, so that a few odd rows do not decide.
    evenness: u32,
    /// Whether the first row has the usual number. A header does, unless the
    /// character is part of the values, as `;` is of `SRID=4326;POINT(1 2)`.
    starts_evenly: bool,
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
            starts_evenly: table
                .rows()
                .find(|row| !row.is_blank())
                .is_some_and(|row| row.cells.len() == table.width),
            typed_per_mille: (typed_count * 1000 / cells.len().max(1)) as u32,
        }
    }
}
