//! Where reading goes on after malformed JSON.

use super::scanner::{Halt, Scanner};
use super::{Frame, Json};
use crate::column::row::CELLS_MAX;
use crate::column::table::Table;
use crate::format::Cursor;
use crate::reject::{Cause, Extent, Fault, excerpt};

impl Json {
    /// Why the scanner halted. `text` is all of the message that has come.
    #[cold]
    pub(super) fn fault_of(&self, halt: Halt, scanner: &Scanner, text: &[u8]) -> Fault {
        match halt {
            Halt::RanOut if scanner.text.len() < text.len() => Fault::past_limit(
                "the record's length",
                "record_bytes",
                self.limits.record_bytes,
            ),
            Halt::TooDeep => {
                Fault::past_limit("the depth of nesting", "nesting", self.limits.nesting)
            }
            Halt::TooManyValues => Fault::new(
                Cause::Limit,
                format!("the record has too many names, or over {CELLS_MAX} values"),
            ),
            Halt::RanOut | Halt::Unclosed => Fault::new(Cause::Framing, "the JSON is cut short"),
            Halt::Malformed => Fault::new(
                Cause::Framing,
                format!(
                    "the JSON is malformed at {}; check format.type",
                    excerpt(&text[scanner.at..])
                ),
            ),
        }
    }

    /// Rejects what starts at `start` and cannot be read. Returns false if its end has not come yet.
    #[cold]
    pub(super) fn fail(
        &mut self,
        fault: Fault,
        text: &[u8],
        is_unfinished: bool,
        start: usize,
        at: &mut Cursor,
        table: &mut Table,
    ) -> bool {
        // A record that is only past a limit has its end, so its neighbours on the line are spared.
        let line_end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |end| start + end);
        let mut line = Scanner {
            text: &text[..line_end],
            at: start,
            depth: 0,
        };
        if fault.cause == Cause::Limit
            && text.get(start) == Some(&b'{')
            && self.frames.last() != Some(&Frame::RootValue)
            && line.brackets().is_ok()
        {
            self.refuse((start, line.at), fault, at, table);
            at.position = line.at;
            return true;
        }
        let indentation = indentation(text, start, self.frames.is_empty() && at.record == 0);
        let end = end_of_fault(text, start, indentation.unwrap_or(0));
        self.is_discarding = end.is_none() && is_unfinished;
        if self.is_discarding && text.len() - start <= self.limits.record_bytes {
            self.is_discarding = false;
            return false;
        }
        at.position = end.unwrap_or(text.len());
        let len = text[start..at.position].trim_ascii_end().len();
        self.refuse((start, start + len), fault, at, table);
        if self.is_discarding
            && let Some((.., extent)) = table.refusals.last_mut()
        {
            *extent = Extent::Truncated;
        }
        let is_used_up = text[at.position..].trim_ascii().is_empty() && !is_unfinished;
        if indentation.is_none() || self.frames.last() != Some(&Frame::Array) || is_used_up {
            self.close_all();
        }
        true
    }
}

/// How far `at` stands into its line, if only spaces and commas come before it.
/// Unless it `opens_message`, the text of a file starts in the middle of a line.
fn indentation(text: &[u8], at: usize, opens_message: bool) -> Option<usize> {
    let width = text[..at]
        .iter()
        .rev()
        .take_while(|byte| matches!(byte, b' ' | b'\t' | b','))
        .count();
    text[..at - width]
        .last()
        .map_or(opens_message, |&byte| byte == b'\n')
        .then_some(width)
}

/// The line end that closes the faulty record at `start`, if the text shows it.
///
/// A record that is spread over lines has its inside indented, or starts those lines as no record starts. They must
/// not be read as records of their own.
fn end_of_fault(text: &[u8], start: usize, indentation: usize) -> Option<usize> {
    let is_spread = matches!(text.get(start), Some(b'{' | b'[' | b'"'));
    memchr::memchr_iter(b'\n', &text[start..])
        .map(|found| start + found)
        .find(|&end| {
            let depth = text[end + 1..]
                .iter()
                .take_while(|byte| matches!(byte, b' ' | b'\t'))
                .count();
            match text.get(end + 1 + depth) {
                _ if !is_spread => true,
                None | Some(b'\n' | b'\r') => false,
                Some(b'"' | b'}' | b']') => depth < indentation,
                Some(_) => depth <= indentation,
            }
        })
}
