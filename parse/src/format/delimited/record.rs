//! A view of one record that has been split into fields.
//!
//! Ordinary records never need it. It serves the slower checks of those that may be blank, a header
//! or faulty.

use std::borrow::Cow;

use super::dialect::Dialect;
use crate::reject::{Cause, Fault};
use crate::value::trim;

pub(crate) struct Record<'a> {
    pub dialect: &'a Dialect,
    pub text: &'a [u8],
    /// The bounds of its fields in `text`, as `Dialect::split` gives them.
    pub bounds: &'a [u32],
}

impl<'a> Record<'a> {
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The text of the fields `from..to`, without the carriage return of a CRLF line end.
    fn between(&self, from: usize, to: usize) -> &'a [u8] {
        let start = self.bounds[from].wrapping_add(self.dialect.field.len() as u32);
        let bytes = &self.text[start as usize..self.bounds[to] as usize];
        if to == self.len() && self.dialect.ends_with_newline() {
            return bytes.strip_suffix(b"\r").unwrap_or(bytes);
        }
        bytes
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.between(0, self.len())
    }

    pub fn value(&self, field: usize) -> Cow<'a, [u8]> {
        self.dialect.unquote(self.between(field, field + 1))
    }

    pub fn values(&self) -> impl Iterator<Item = Cow<'a, [u8]>> {
        (0..self.len()).map(|field| self.value(field))
    }

    /// Whether every field from the index `first` on is empty or whitespace.
    pub fn is_empty_from(&self, first: usize) -> bool {
        (first..self.len()).all(|field| trim(&self.value(field)).is_empty())
    }

    /// Whether all fields are empty. A lone `""` is not blank, because that is how CSV writers mark
    /// a record of one empty string. Nor is a record of escaped nulls.
    pub fn is_blank(&self) -> bool {
        let is_empty_string = self.len() == 1 && self.dialect.is_quoted(self.bytes());
        self.is_empty_from(0) && !is_empty_string && self.dialect.escape_in(self.bytes()).is_none()
    }

    /// Whether an unquoted field has a carriage return inside it, which suggests that lines end in
    /// that alone.
    pub fn has_bare_return(&self) -> bool {
        let is_bare =
            |field: &[u8]| !self.dialect.is_quoted(field) && field.trim_ascii().contains(&b'\r');
        (0..self.len()).any(|field| is_bare(self.between(field, field + 1)))
    }

    /// Checks that the record has `width` fields. It may have more if those are empty.
    pub fn count_fault(&self, width: usize) -> Option<Fault> {
        if self.len() >= width && self.is_empty_from(width) {
            return None;
        }
        let fields = if self.len() == 1 { "field" } else { "fields" };
        let reason = format!(
            "the record has {} {fields}, not {width}{}",
            self.len(),
            self.likely_fix()
        );
        Some(Fault::new(Cause::FieldCount, reason))
    }

    /// The advice to append to the reason why this record does not fit the definition.
    pub fn likely_fix(&self) -> &'static str {
        let has_other_separator = self
            .bytes()
            .iter()
            .any(|byte| b",;\t|".contains(byte) && [*byte] != *self.dialect.field);
        if self.bytes().contains(&0) {
            "; it contains NUL bytes, which suggests UTF-16: set format.encoding"
        } else if self.has_bare_return() {
            "; if lines end in a carriage return alone, set format.record_separator = \"\\r\""
        } else if has_other_separator {
            "; check format.field_separator"
        } else {
            "; check the definition, or set format.skip_rows if this row is a title"
        }
    }
}
