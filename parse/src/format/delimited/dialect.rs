//! The dialect of delimited text: its separators, quote, escape and comments.
//!
//! Quoting follows RFC 4180: a quote counts only at the start of a field, and inside a quoted field
//! two quotes stand for one.

use std::borrow::Cow;

use memchr::{memchr, memmem};

use super::escapes;
use crate::kernel::StructuralBytes;
use crate::settings::{Format, SettingError};

/// The `field_separator` that stands for any run of spaces and tabs.
pub(crate) const WHITESPACE: &str = "whitespace";

#[derive(Debug, Clone)]
pub(crate) struct Dialect {
    /// The field separator: one character, of any length in UTF-8.
    pub field: Vec<u8>,
    /// The record separator: one or more characters.
    pub record: Vec<u8>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    /// The start of a comment line. It is empty if there are none.
    pub comment: Vec<u8>,
    /// Any run of spaces and tabs separates fields. `field` is then one space.
    pub is_aligned: bool,
}

/// Replaces the escapes `\t`, `\n`, `\r`, `\\` and `\uXXXX` in a setting. Any other backslash stays
/// as it is.
pub fn unescape(text: &str) -> String {
    let mut out = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let (character, len) = leading_escape(rest).unwrap_or((first, first.len_utf8()));
        out.push(character);
        rest = &rest[len..];
    }
    out
}

/// If `text` starts with an escape, returns the character that it stands for and the escape's
/// length.
fn leading_escape(text: &str) -> Option<(char, usize)> {
    match text.get(..2)? {
        "\\t" => Some(('\t', 2)),
        "\\n" => Some(('\n', 2)),
        "\\r" => Some(('\r', 2)),
        "\\\\" => Some(('\\', 2)),
        "\\u" => {
            let code = u32::from_str_radix(text.get(2..6)?, 16).ok()?;
            Some((char::from_u32(code)?, 6))
        }
        _ => None,
    }
}

impl Dialect {
    pub fn new(format: &Format) -> Result<Self, SettingError> {
        let stated_field = format.field_separator.as_deref().unwrap_or(",");
        let is_aligned = stated_field.eq_ignore_ascii_case(WHITESPACE);
        let field = unescape(if is_aligned { " " } else { stated_field });
        let mut escape = unescape(format.escape.as_deref().unwrap_or_default());
        let comment = unescape(format.comment.as_deref().unwrap_or_default());
        let record = unescape(format.record_separator.as_deref().unwrap_or("\n"));
        let quote = unescape(format.quote.as_deref().unwrap_or("\""));
        let error =
            |key: &str, message: &str| Err(SettingError::new(format!("format.{key}"), message));
        if field.chars().count() != 1 {
            return error(
                "field_separator",
                "must be one character, an escape such as \\t or \\u007C, or \"whitespace\"",
            );
        }
        if record.is_empty() {
            return error("record_separator", "must be one or more characters");
        }
        if record.starts_with(&field) || (record == "\n" && field == "\r") {
            return error(
                "field_separator",
                "must differ from the start of record_separator",
            );
        }
        if quote.len() > 1 || quote.bytes().any(|byte| byte.is_ascii_whitespace()) {
            return error(
                "quote",
                "must be one ASCII character other than a space, or \"\" for none",
            );
        }
        if !quote.is_empty() && (field == quote || record.contains(&quote)) {
            return error("quote", "must differ from the separators");
        }
        // Spark's users say so to mean that quotes are doubled, which always holds here.
        if escape == quote {
            escape.clear();
        }
        if escape.len() > 1 || !escape.bytes().all(|byte| byte.is_ascii_punctuation()) {
            return error("escape", "must be one ASCII punctuation mark, such as '\\'");
        }
        if !escape.is_empty() && (field == escape || record.contains(&escape)) {
            return error("escape", "must differ from the separators");
        }
        if comment.contains(&record) {
            return error("comment", "must not contain the record separator");
        }
        Ok(Self {
            escape: escape.bytes().next(),
            comment: comment.into(),
            is_aligned,
            field: field.into(),
            record: record.into(),
            quote: quote.bytes().next(),
        })
    }

    /// The separators as single bytes, which the SIMD index needs. `None` if either is longer, or
    /// is the NUL that pads a slab.
    pub fn structural_bytes(&self) -> Option<StructuralBytes> {
        match (&self.field[..], &self.record[..]) {
            _ if self.is_aligned => None,
            (&[field], &[record]) if field != 0 && record != 0 => Some(StructuralBytes {
                field,
                record,
                quote: self.quote,
            }),
            _ => None,
        }
    }

    /// How much of `text`, which starts with a record, comes before any escape or comment. The SIMD
    /// index knows neither.
    pub fn plain_len(&self, text: &[u8]) -> usize {
        let escape = self.escape.and_then(|escape| memchr(escape, text));
        let text = &text[..escape.unwrap_or(text.len())];
        if self.comment.is_empty() {
            return text.len();
        }
        // The text may end within the comment's prefix, but then it ends no record there either.
        let starts_line = |&start: &usize| start == 0 || text[..start].ends_with(&self.record);
        let comment = memmem::find_iter(text, &self.comment[..1])
            .filter(starts_line)
            .find(|&start| self.starts_comment(&text[start..]));
        comment.unwrap_or(text.len())
    }

    pub fn starts_comment(&self, line: &[u8]) -> bool {
        !self.comment.is_empty() && line.starts_with(&self.comment)
    }

    /// The escape, if `text` holds it.
    pub fn escape_in(&self, text: &[u8]) -> Option<u8> {
        self.escape.filter(|&escape| memchr(escape, text).is_some())
    }

    /// Whether records end in a line feed. A carriage return before it is then not part of the
    /// record.
    pub fn ends_with_newline(&self) -> bool {
        self.record == b"\n"
    }

    pub fn is_quoted(&self, field: &[u8]) -> bool {
        self.quote.is_some() && field.first() == self.quote.as_ref()
    }

    /// The text between the outer quotes of a well-formed field, or `None` if it is not quoted.
    pub fn between_quotes<'a>(&self, field: &'a [u8]) -> Option<&'a [u8]> {
        if !self.is_quoted(field) {
            return None;
        }
        // Spaces may follow the closing quote.
        let closing = memchr::memrchr(self.quote?, field)?;
        field.get(1..closing)
    }

    /// The value of a well-formed field that holds `escape`, or `None` if it stands for null.
    pub fn unescape(&self, field: &[u8], escape: u8) -> Option<Vec<u8>> {
        match self.between_quotes(field) {
            Some(inner) => Some(escapes::unescape(inner, escape, self.quote)),
            None if field.trim_ascii() == [escape, b'N'] => None,
            None => Some(escapes::unescape(field, escape, None)),
        }
    }

    /// The value of a well-formed field: without its outer quotes and its escapes, and with each
    /// doubled quote as one.
    pub fn unquote<'a>(&self, field: &'a [u8]) -> Cow<'a, [u8]> {
        if let Some(escape) = self.escape_in(field) {
            return self.unescape(field, escape).unwrap_or_default().into();
        }
        let Some(inner) = self.between_quotes(field) else {
            return field.into();
        };
        let quote = field[0];
        if !inner.contains(&quote) {
            return inner.into();
        }
        let mut value = Vec::new();
        let mut is_first_of_pair = false;
        for &byte in inner {
            if byte == quote {
                is_first_of_pair = !is_first_of_pair;
                if is_first_of_pair {
                    continue;
                }
            }
            value.push(byte);
        }
        value.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_complete_escapes_are_replaced() {
        assert_eq!(unescape(r"\t\u007C\\n"), "\t|\\n");
        assert_eq!(unescape(r"\x\u12\uD800é\"), r"\x\u12\uD800é\");
    }

    #[test]
    fn a_quote_counts_only_at_the_start_of_a_field() {
        let dialect = Dialect::new(&Format::default()).unwrap();
        assert_eq!(*dialect.unquote(br#""say ""hi"""  "#), *br#"say "hi""#);
        assert_eq!(*dialect.unquote(br#"5"" pipe"#), *br#"5"" pipe"#);
    }
}
