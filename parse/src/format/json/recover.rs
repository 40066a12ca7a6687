//! Rejects JSON that cannot be read, and decides where reading resumes.
//!
//! Broken JSON does not show where it ends, so lines and their indentation are the guide. The aim
//! is to lose no good record after the broken one, and to read no part of the broken one as a
//! record of its own.

use super::scanner::{ScanError, Scanner};
use super::{Frame, JsonReader, MessageText};
use crate::column::row::RECORD_VALUES_MAX;
use crate::column::table::Table;
use crate::format::Cursor;
use crate::reject::{Cause, Extent, Fault, excerpt};

impl JsonReader {
    /// The fault for a scanner's error. `text` ends where the message does, and may be longer than
    /// the scanner's.
    #[cold]
    pub(super) fn fault_of(&self, error: ScanError, scanner: &Scanner, text: &[u8]) -> Fault {
        match error {
            ScanError::RanOut if scanner.text.len() < text.len() => self.limits.record_too_long(),
            ScanError::TooDeep => self.limits.nested_too_deeply(),
            ScanError::TooManyValues => Fault::new(
                Cause::Limit,
                format!("the record has too many member names, or over {RECORD_VALUES_MAX} values"),
            ),
            ScanError::RanOut | ScanError::Unclosed => {
                Fault::new(Cause::Framing, "the JSON is truncated")
            }
            ScanError::Malformed => Fault::new(
                Cause::Framing,
                format!(
                    "the JSON is malformed at {}; check format.type",
                    excerpt(&text[scanner.position..])
                ),
            ),
        }
    }

    /// Rejects the broken text at `start`, and moves the cursor past it. Returns false if its end
    /// has not come yet.
    #[cold]
    pub(super) fn recover(
        &mut self,
        fault: Fault,
        message: MessageText,
        start: usize,
        cursor: &mut Cursor,
        table: &mut Table,
    ) -> bool {
        let MessageText {
            text,
            is_unfinished,
            ..
        } = message;
        // A record that is only past a limit still has its closing brace, so others on its line can
        // be saved.
        if fault.cause == Cause::Limit
            && self.frames.last() != Some(&Frame::RootValue)
            && let Some(end) = end_of_object_on_line(text, start)
        {
            self.reject(start..end, fault, cursor, table);
            cursor.position = end;
            return true;
        }

        let starts_message = self.frames.is_empty() && cursor.record == 0;
        let indentation = indentation(text, start, starts_message);
        let end = end_of_broken_record(text, start, indentation.unwrap_or(0));
        let end_is_to_come = end.is_none() && is_unfinished;
        let is_past_limit = text.len() - start > self.limits.record_bytes;
        self.is_discarding = end_is_to_come && is_past_limit;
        if end_is_to_come && !is_past_limit {
            return false;
        }

        cursor.position = end.unwrap_or(text.len());
        let len = text[start..cursor.position].trim_ascii_end().len();
        let extent = if self.is_discarding {
            Extent::Truncated
        } else {
            Extent::Record
        };
        let origin = cursor.next_record(start, start + len, table.context_index(self.context()));
        table.reject(origin, fault, extent);

        // An array with each item on its own lines goes on after a broken item. Anything else
        // starts afresh.
        let is_used_up = text[cursor.position..].trim_ascii().is_empty() && !is_unfinished;
        let array_goes_on =
            indentation.is_some() && self.frames.last() == Some(&Frame::Array) && !is_used_up;
        if !array_goes_on {
            self.close_all_frames();
        }
        true
    }
}

/// The position after the object at `start`, if there is one and it closes on the same line.
fn end_of_object_on_line(text: &[u8], start: usize) -> Option<usize> {
    if text.get(start) != Some(&b'{') {
        return None;
    }
    let line_end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |len| start + len);
    let mut line = Scanner {
        text: &text[..line_end],
        padded: &[],
        position: start,
        depth_left: 0,
    };
    line.skip_by_brackets().ok()?;
    Some(line.position)
}

/// How far `position` is into its line, or `None` if anything but spaces and commas comes before it
/// there.
///
/// The text of a stream may start in the middle of a line, so its start counts as that of a line
/// only if `starts_message` is set.
fn indentation(text: &[u8], position: usize, starts_message: bool) -> Option<usize> {
    let width = text[..position]
        .iter()
        .rev()
        .take_while(|byte| matches!(byte, b' ' | b'\t' | b','))
        .count();
    let starts_line = match text[..position - width].last() {
        Some(&byte) => byte == b'\n',
        None => starts_message,
    };
    if starts_line { Some(width) } else { None }
}

/// The position of the line feed that ends the broken record at `start`, if the text shows it.
fn end_of_broken_record(text: &[u8], start: usize, indentation: usize) -> Option<usize> {
    let may_span_lines = matches!(text.get(start), Some(b'{' | b'[' | b'"'));
    memchr::memchr_iter(b'\n', &text[start..])
        .map(|distance| start + distance)
        .find(|&end| !may_span_lines || is_outside_record(&text[end + 1..], indentation))
}

/// Whether the line that `rest` starts with is clearly not part of a record that has this
/// indentation.
///
/// The inner lines of a record are indented further, or else start with a name or a closing
/// bracket.
fn is_outside_record(rest: &[u8], record_indentation: usize) -> bool {
    let indentation = rest
        .iter()
        .take_while(|byte| matches!(byte, b' ' | b'\t'))
        .count();
    // No name starts as a string of JSON does.
    let line = &rest[indentation..];
    if line.starts_with(br#""{\""#) || line.starts_with(br#""[{\""#) {
        return indentation <= record_indentation;
    }
    match line.first() {
        None | Some(b'\n' | b'\r') => false,
        Some(b'"' | b'}' | b']') => indentation < record_indentation,
        Some(_) => indentation <= record_indentation,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_record_keeps_its_inner_lines() {
        let broken = "{\n  \"a\": oops,\n  \"b\": [\n    {}\n  ]\n}";
        let text = format!("{broken}\n{{\"a\": 1}}\n");
        assert_eq!(
            end_of_broken_record(text.as_bytes(), 0, 0),
            Some(broken.len())
        );
        // Until another record starts, more of this one may follow.
        assert_eq!(end_of_broken_record(broken.as_bytes(), 0, 0), None);
    }

    #[test]
    fn text_that_is_not_json_ends_with_its_line() {
        assert_eq!(end_of_broken_record(b"oops\n  {}\n", 0, 0), Some(4));
    }
}
