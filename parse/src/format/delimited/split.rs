//! Splits one record exactly, with memchr. It is the whole scanner on CPUs without AVX2.

use memchr::{memchr, memchr2, memmem};

use super::dialect::Dialect;

/// How a record came to its end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum End {
    Whole,
    OpenQuote,
    TextAfterQuote,
    TooLong,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Split {
    pub how: End,
    /// Where the record separator stands, or the text ends.
    pub end: usize,
    /// Where the next record starts.
    pub next: usize,
    /// The text's end decided this, so more text could change it.
    pub ran_out: bool,
}

impl Dialect {
    /// Splits the record at `start` in a `text` that ends with its message. Appends the bounds of its fields as the
    /// vector index has them: field `n` starts one separator's width after bound `n` and ends at bound `n + 1`.
    pub fn split(&self, text: &[u8], start: usize, limit: usize, bounds: &mut Vec<u32>) -> Split {
        let horizon = text.len().min(start + limit);
        bounds.push((start as u32).wrapping_sub(self.field.len() as u32));
        let mut field = start;
        loop {
            let mut at = field;
            if let Some(quote) = self.quote.filter(|quote| text.get(field) == Some(quote)) {
                match self.after_quoted(text, field, horizon, quote) {
                    Ok(after) => at = after,
                    Err((how, ran_out)) => {
                        let split = self.fail(text, field, how);
                        return Split {
                            ran_out: split.ran_out || ran_out,
                            ..split
                        };
                    }
                }
            }
            let (end, is_last) = self.next_separator(text, at);
            if end - start > limit {
                return self.fail(text, at, End::TooLong);
            }
            bounds.push(end as u32);
            if is_last {
                return self.ending(text, end, End::Whole);
            }
            field = end + self.field.len();
        }
    }

    /// Where the field that opens at `open` ends; or its fault, and whether more text could mend that.
    fn after_quoted(
        &self,
        text: &[u8],
        open: usize,
        horizon: usize,
        quote: u8,
    ) -> Result<usize, (End, bool)> {
        let mut at = open + 1;
        loop {
            let found = text.get(at..horizon).and_then(|rest| memchr(quote, rest));
            at += found.ok_or((End::OpenQuote, horizon == text.len()))? + 1;
            if text.get(at) != Some(&quote) {
                break;
            }
            at += 1;
        }
        let is_separator =
            |rest: &[u8]| rest.starts_with(&self.field) || rest.starts_with(&self.record);
        while text.get(at) == Some(&b' ') && !is_separator(&text[at..]) {
            at += 1;
        }
        let rest = &text[at..];
        let is_line_end = self.ends_with_newline() && (rest == b"\r" || rest.starts_with(b"\r\n"));
        if rest.is_empty() || is_separator(rest) || is_line_end {
            return Ok(at);
        }
        Err((
            End::TextAfterQuote,
            self.field.starts_with(rest) || self.record.starts_with(rest),
        ))
    }

    /// The next separator, and whether it ends the record.
    fn next_separator(&self, text: &[u8], mut at: usize) -> (usize, bool) {
        while let Some(found) = memchr2(self.field[0], self.record[0], &text[at..]) {
            at += found;
            let is = |separator: &[u8]| {
                separator[0] == text[at]
                    && separator[1..]
                        .iter()
                        .eq(text[at + 1..].iter().take(separator.len() - 1))
            };
            if is(&self.record) {
                return (at, true);
            } else if is(&self.field) {
                return (at, false);
            }
            at += 1;
        }
        (text.len(), true)
    }

    /// A failed record runs to the first record separator from `from`.
    pub fn fail(&self, text: &[u8], from: usize, how: End) -> Split {
        self.ending(
            text,
            memmem::find(&text[from..], &self.record).map_or(text.len(), |found| from + found),
            how,
        )
    }

    fn ending(&self, text: &[u8], end: usize, how: End) -> Split {
        Split {
            how,
            end,
            next: text.len().min(end + self.record.len()),
            ran_out: end == text.len(),
        }
    }
}
