//! The dialect of delimited text: its field separator, record separator and quote.
//!
//! Quoting follows RFC 4180: a quote counts only at the start of a field, and inside a quoted field
//! two quotes stand for one.

use std::borrow::Cow;

use crate::kernel::StructuralBytes;
use crate::settings::{Format, SettingError};

#[derive(Debug, Clone)]
pub(crate) struct Dialect {
    /// The field separator: one character, of any length in UTF-8.
    pub field: Vec<u8>,
    /// The record separator: one or more characters.
    pub record: Vec<u8>,
    pub quote: Option<u8>,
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
        let field = unescape(format.field_separator.as_deref().unwrap_or(","));
        let record = unescape(format.record_separator.as_deref().unwrap_or("\n"));
        let quote = unescape(format.quote.as_deref().unwrap_or("\""));
        let error =
            |key: &str, message: &str| Err(SettingError::new(format!("format.{key}"), message));
        if field.chars().count() != 1 {
            return error(
                "field_separator",
                "must be one character, or an escape such as \\t or \\u007C",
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
        Ok(Self {
            field: field.into(),
            record: record.into(),
            quote: quote.bytes().next(),
        })
    }

    /// The separators as single bytes, which the SIMD index needs. `None` if either is longer, or
    /// is the NUL that pads a slab.
    pub fn structural_bytes(&self) -> Option<StructuralBytes> {
        match (&self.field[..], &self.record[..]) {
            (&[field], &[record]) if field != 0 && record != 0 => Some(StructuralBytes {
                field,
                record,
                quote: self.quote,
            }),
            _ => None,
        }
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

    /// The value of a well-formed field: without its outer quotes, and with each doubled quote as
    /// one.
    pub fn unquote<'a>(&self, field: &'a [u8]) -> Cow<'a, [u8]> {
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
