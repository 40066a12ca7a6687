//! The scalar splitter, which finds the fields of one record of delimited text with memchr.
//!
//! Most records are split faster by SIMD code that indexes their separators, and which must agree
//! with this. This takes whatever that cannot: irregular quoting such as `5" pipe`, separators of
//! several bytes, aligned columns, escapes, comments, and all text on a CPU without AVX2 or NEON.

use memchr::{memchr2, memchr3, memmem};

use super::dialect::Dialect;

/// How a record came to its end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum RecordEnd {
    Complete,
    /// It is a comment, and has no fields.
    Comment,
    /// A quoted field is not closed within the limit of a record's length.
    OpenQuote,
    /// Something other than spaces and a separator follows a closing quote, as in `"a"b`.
    TextAfterQuote,
    TooLong,
}

/// Where a record ends, and how.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RecordSplit {
    pub ending: RecordEnd,
    /// The position of the record separator, or the end of the text.
    pub end: usize,
    /// Where the next record starts.
    pub next: usize,
    /// Whether the splitter reached the end of the text, so that more text could change the result.
    pub ran_out: bool,
}

/// A quoted field that is not well-formed. The members are as in [`RecordSplit`].
struct BadQuoting {
    ending: RecordEnd,
    ran_out: bool,
}

impl Dialect {
    /// Splits the record at `start`, which may be up to `limit` bytes long. `text` must end where
    /// its message does.
    ///
    /// It appends the bounds of the fields as the SIMD index does: field `n` starts one separator's
    /// length after bound `n`, and ends at bound `n + 1`.
    pub fn split(
        &self,
        text: &[u8],
        start: usize,
        limit: usize,
        bounds: &mut Vec<u32>,
    ) -> RecordSplit {
        let search_end = text.len().min(start + limit);
        // The first field gets a bound as if a separator stood before it. At the start of the
        // text that wraps, and adding the separator's length wraps it back.
        let mut field_start = self.skip_alignment(text, start);
        let first_bound = (field_start as u32).wrapping_sub(self.field.len() as u32);
        bounds.push(first_bound);
        if self.starts_comment(&text[field_start..]) {
            return self.skip_line(text, field_start, RecordEnd::Comment);
        }
        loop {
            let mut position = field_start;
            if let Some(quote) = self.quote
                && text.get(field_start) == Some(&quote)
            {
                match self.skip_quoted(text, field_start, search_end, quote) {
                    Ok(after) => position = after,
                    Err(bad) => {
                        let mut split = self.skip_line(text, field_start, bad.ending);
                        split.ran_out |= bad.ran_out;
                        return split;
                    }
                }
            }
            let (end, ends_record) = if self.is_aligned {
                self.next_gap(text, position)
            } else {
                self.next_separator(text, position)
            };
            if end - start > limit {
                return self.skip_line(text, position, RecordEnd::TooLong);
            }
            bounds.push(end as u32);
            if ends_record {
                return self.end_record_at(text, end, RecordEnd::Complete);
            }
            field_start = end + self.field.len();
        }
    }

    /// Returns the position after the quoted field that opens at `open`, and after any spaces that
    /// follow it.
    fn skip_quoted(
        &self,
        text: &[u8],
        open: usize,
        search_end: usize,
        quote: u8,
    ) -> Result<usize, BadQuoting> {
        let mut position = open + 1;
        loop {
            let rest = text.get(position..search_end);
            let find = |rest| memchr2(quote, self.escape.unwrap_or(quote), rest);
            let Some(distance) = rest.and_then(find) else {
                return Err(BadQuoting {
                    ending: RecordEnd::OpenQuote,
                    ran_out: search_end == text.len(),
                });
            };
            position += distance + 1;
            let is_escape = text[position - 1] != quote;
            let is_doubled = text.get(position) == Some(&quote);
            if !is_escape && !is_doubled {
                break;
            }
            position += 1;
        }

        let is_separator = |rest: &[u8]| {
            rest.starts_with(&self.field)
                || rest.starts_with(&self.record)
                || (self.is_aligned && rest.starts_with(b"\t"))
        };
        while text.get(position) == Some(&b' ') && !is_separator(&text[position..]) {
            position += 1;
        }
        let rest = &text[position..];
        let is_line_end = self.ends_with_newline() && (rest == b"\r" || rest.starts_with(b"\r\n"));
        if rest.is_empty() || is_separator(rest) || is_line_end {
            return Ok(position);
        }
        Err(BadQuoting {
            ending: RecordEnd::TextAfterQuote,
            // The text may end in the middle of a separator of several bytes.
            ran_out: self.field.starts_with(rest) || self.record.starts_with(rest),
        })
    }

    /// Returns the position of the next separator or of the text's end, and whether it ends the
    /// record.
    fn next_separator(&self, text: &[u8], mut position: usize) -> (usize, bool) {
        while let Some(distance) = self.find_special(&text[position..]) {
            position += distance;
            if Some(text[position]) == self.escape {
                position = text.len().min(position + 2);
                continue;
            }
            // Most separators are one byte, for which `starts_with` would be a call to `memcmp`.
            let is_here = |separator: &[u8]| {
                let following = text[position + 1..].iter().take(separator.len() - 1);
                separator[0] == text[position] && separator[1..].iter().eq(following)
            };
            if is_here(&self.record) {
                return (position, true);
            }
            if is_here(&self.field) {
                return (position, false);
            }
            position += 1;
        }
        (text.len(), true)
    }

    /// The position of the first byte that may start a separator or an escape.
    #[inline]
    fn find_special(&self, text: &[u8]) -> Option<usize> {
        match self.escape {
            Some(escape) => memchr3(self.field[0], self.record[0], escape, text),
            None => memchr2(self.field[0], self.record[0], text),
        }
    }

    /// As `next_separator`, for aligned columns. The last blank of a gap counts as the separator, so
    /// the others end the field before it, and must be trimmed from that.
    fn next_gap(&self, text: &[u8], mut position: usize) -> (usize, bool) {
        loop {
            let next = self.skip_alignment(text, position);
            let rest = &text[next..];
            if rest.is_empty() || rest.starts_with(&self.record) {
                return (next, true);
            }
            let is_return = self.ends_with_newline() && matches!(rest, b"\r" | [b'\r', b'\n', ..]);
            if next > position && !is_return {
                return (next - 1, false);
            }
            let is_escape = Some(rest[0]) == self.escape;
            position = text.len().min(next + 1 + usize::from(is_escape));
        }
    }

    /// The position after any spaces and tabs that align the field at `position`.
    #[inline]
    fn skip_alignment(&self, text: &[u8], mut position: usize) -> usize {
        while self.is_aligned
            && matches!(text.get(position), Some(b' ' | b'\t'))
            && !text[position..].starts_with(&self.record)
        {
            position += 1;
        }
        position
    }

    /// Ends a comment or a bad record at the first record separator from `from` on, whether or not that is
    /// inside quotes.
    pub fn skip_line(&self, text: &[u8], from: usize, ending: RecordEnd) -> RecordSplit {
        let end = match memmem::find(&text[from..], &self.record) {
            Some(distance) => from + distance,
            None => text.len(),
        };
        self.end_record_at(text, end, ending)
    }

    fn end_record_at(&self, text: &[u8], end: usize, ending: RecordEnd) -> RecordSplit {
        RecordSplit {
            ending,
            end,
            next: text.len().min(end + self.record.len()),
            ran_out: end == text.len(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Format;

    fn split(text: &str) -> (RecordSplit, Vec<u32>) {
        let dialect = Dialect::new(&Format::default()).unwrap();
        let mut bounds = Vec::new();
        let split = dialect.split(text.as_bytes(), 0, 100, &mut bounds);
        (split, bounds)
    }

    #[test]
    fn the_first_bound_is_one_separator_before_the_record() {
        let (split, bounds) = split("a,\"b,\n\",c\nnext");
        assert_eq!(bounds, [u32::MAX, 1, 7, 9]);
        assert_eq!(split.ending, RecordEnd::Complete);
        assert_eq!(split.next, 10);
        assert!(!split.ran_out);
    }

    #[test]
    fn an_open_quote_costs_only_its_line_and_may_yet_be_closed() {
        let (split, _) = split("a,\"b\nnext");
        assert_eq!(split.ending, RecordEnd::OpenQuote);
        assert_eq!(split.next, 5);
        assert!(split.ran_out);
    }
}
