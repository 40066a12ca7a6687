//! Writes events as comma-separated values.
//!
//! With `guards_formulas`, text that a spreadsheet would run as a formula gets a leading
//! apostrophe.

use super::{Column, Values, json};

pub fn header(
    names: impl Iterator<Item = impl AsRef<[u8]>>,
    guards_formulas: bool,
    out: &mut Vec<u8>,
) {
    for (index, name) in names.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        let start = out.len();
        out.extend_from_slice(name.as_ref());
        escape_field(start, guards_formulas, out);
    }
}

/// A null is an empty field, and an empty string is `""`.
pub fn row(columns: &[Column], row: usize, guards_formulas: bool, out: &mut Vec<u8>) {
    for (index, column) in columns.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        if column.is_null(row) {
            continue;
        }
        let start = out.len();
        json::text(column, row, out);
        // A negative number starts like a formula, but must stay a number.
        let is_text = matches!(column.values, Values::String(_) | Values::Binary(_));
        escape_field(start, guards_formulas && is_text, out);
    }
}

/// Guards and quotes the field that runs from `start` to the end of `out`, if it needs either.
fn escape_field(start: usize, guards_formulas: bool, out: &mut Vec<u8>) {
    if guards_formulas && looks_like_formula(&out[start..]) {
        out.insert(start, b'\'');
    }
    if needs_quotes(&out[start..]) {
        let field = out.split_off(start);
        out.push(b'"');
        for byte in field {
            if byte == b'"' {
                out.push(b'"');
            }
            out.push(byte);
        }
        out.push(b'"');
    }
}

#[inline]
fn looks_like_formula(field: &[u8]) -> bool {
    let first_visible = field.trim_ascii_start().first();
    matches!(first_visible, Some(b'=' | b'+' | b'-' | b'@'))
        || matches!(field.first(), Some(b'\t' | b'\r'))
}

/// Semicolons and tabs count too, since a spreadsheet may split at them.
#[inline]
fn needs_quotes(field: &[u8]) -> bool {
    field.is_empty() || field.iter().any(|byte| b",\"\n\r;\t".contains(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(fields: &[&str], guards_formulas: bool) -> String {
        let mut out = Vec::new();
        header(fields.iter(), guards_formulas, &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn only_fields_that_need_quotes_get_them() {
        assert_eq!(
            line(&["a", "", "b;c", "5\" pipe"], false),
            r#"a,"","b;c","5"" pipe""#
        );
    }

    #[test]
    fn formulas_are_guarded_on_request() {
        assert_eq!(line(&["=1", " @x", "a-b"], true), "'=1,' @x,a-b");
        assert_eq!(line(&["=1"], false), "=1");
    }
}
