//! The separators and the quote, as users type them.

use std::borrow::Cow;

use crate::kernel::Marks;
use crate::settings::{Format, SettingError};

#[derive(Debug, Clone)]
pub(crate) struct Dialect {
    pub field: Vec<u8>,
    pub record: Vec<u8>,
    pub quote: Option<u8>,
}

/// Reads `\t`, `\n`, `\r`, `\\` and `\uXXXX`. Any other backslash is itself.
pub fn unescape(text: &str) -> String {
    let mut out = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let code =
            || char::from_u32(u32::from_str_radix(rest.strip_prefix("\\u")?.get(..4)?, 16).ok()?);
        let (character, len) = match rest.get(..2) {
            Some("\\t") => ('\t', 2),
            Some("\\n") => ('\n', 2),
            Some("\\r") => ('\r', 2),
            Some("\\\\") => ('\\', 2),
            _ => code().map_or((first, first.len_utf8()), |character| (character, 6)),
        };
        out.push(character);
        rest = &rest[len..];
    }
    out
}

impl Dialect {
    pub fn new(format: &Format) -> Result<Self, SettingError> {
        let read =
            |setting: &Option<String>, default| unescape(setting.as_deref().unwrap_or(default));
        let field = read(&format.field_separator, ",");
        let record = read(&format.record_separator, "\n");
        let quote = read(&format.quote, "\"");
        let (key, message) = if field.chars().count() != 1 {
            (
                "field_separator",
                "must be one character, or an escape such as \\t or \\u007C",
            )
        } else if record.is_empty() {
            ("record_separator", "must be one or more characters")
        } else if record.starts_with(&field) || (record == "\n" && field == "\r") {
            (
                "field_separator",
                "must differ from the start of record_separator",
            )
        } else if quote.len() > 1 || quote.bytes().any(|byte| byte.is_ascii_whitespace()) {
            (
                "quote",
                "must be one ASCII character other than a space, or \"\" for none",
            )
        } else if !quote.is_empty() && (field == quote || record.contains(&quote)) {
            ("quote", "must differ from the separators")
        } else {
            return Ok(Self {
                field: field.into(),
                record: record.into(),
                quote: quote.bytes().next(),
            });
        };
        Err(SettingError::new(format!("format.{key}"), message))
    }

    /// The separators as single bytes, which is what the vector index needs.
    pub fn marks(&self) -> Option<Marks> {
        match (&self.field[..], &self.record[..]) {
            (&[field], &[record]) if field != 0 && record != 0 => Some(Marks {
                field,
                record,
                quote: self.quote,
            }),
            _ => None,
        }
    }

    pub fn ends_with_newline(&self) -> bool {
        self.record == b"\n"
    }

    pub fn is_quoted(&self, field: &[u8]) -> bool {
        self.quote.is_some() && field.first() == self.quote.as_ref()
    }

    /// What stands between the quotes of a well-formed field, if it has them.
    pub fn between_quotes<'a>(&self, field: &'a [u8]) -> Option<&'a [u8]> {
        field.get(1..memchr::memrchr(self.quote.filter(|_| self.is_quoted(field))?, field)?)
    }

    /// The text of a well-formed field.
    pub fn unquote<'a>(&self, field: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(inner) = self.between_quotes(field) else {
            return field.into();
        };
        let quote = field[0];
        let mut is_second = true;
        if !inner.contains(&quote) {
            return inner.into();
        }
        let keep = |&byte: &u8| {
            is_second ^= byte == quote;
            byte != quote || is_second
        };
        inner
            .iter()
            .copied()
            .filter(keep)
            .collect::<Vec<_>>()
            .into()
    }
}
