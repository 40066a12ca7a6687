//! One split record, for the checks that only unusual records need.

use std::borrow::Cow;

use super::dialect::Dialect;
use crate::reject::{Cause, Fault};
use crate::value::trim;

pub(crate) struct Record<'a> {
    pub dialect: &'a Dialect,
    pub text: &'a [u8],
    pub bounds: &'a [u32],
}

impl<'a> Record<'a> {
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    fn between(&self, from: usize, to: usize) -> &'a [u8] {
        let start = self.bounds[from].wrapping_add(self.dialect.field.len() as u32);
        let bytes = &self.text[start as usize..self.bounds[to] as usize];
        bytes
            .strip_suffix(b"\r")
            .filter(|_| to == self.len() && self.dialect.ends_with_newline())
            .unwrap_or(bytes)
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

    pub fn is_empty_from(&self, first: usize) -> bool {
        (first..self.len()).all(|field| trim(&self.value(field)).is_empty())
    }

    /// `""` alone is how writers keep an empty string from being a blank line.
    pub fn is_blank(&self) -> bool {
        self.is_empty_from(0) && !(self.len() == 1 && self.dialect.is_quoted(self.bytes()))
    }

    /// A carriage return outside quotes, which in a header or a misfit record is a line end that was not declared.
    pub fn has_bare_return(&self) -> bool {
        let is_bare =
            |field: &[u8]| !self.dialect.is_quoted(field) && field.trim_ascii().contains(&b'\r');
        (0..self.len()).any(|field| is_bare(self.between(field, field + 1)))
    }

    pub fn count_fault(&self, width: usize) -> Option<Fault> {
        if self.len() >= width && self.is_empty_from(width) {
            return None;
        }
        let fields = if self.len() == 1 { "field" } else { "fields" };
        let reason = format!(
            "the record has {} {fields}, not {width}{}",
            self.len(),
            self.likely_mend()
        );
        Some(Fault::new(Cause::FieldCount, reason))
    }

    pub fn likely_mend(&self) -> &'static str {
        let has_other_separator = self
            .bytes()
            .iter()
            .any(|byte| b",;\t|".contains(byte) && [*byte] != *self.dialect.field);
        if self.bytes().contains(&0) {
            "; it holds NUL bytes, as UTF-16 does: set format.encoding"
        } else if self.has_bare_return() {
            "; if lines end in a carriage return alone, set format.record_separator = \"\\r\""
        } else if has_other_separator {
            "; check format.field_separator"
        } else {
            "; check the definition, and format.skip_rows if this is a title"
        }
    }
}
