//! Events as comma-separated values.

use super::{Column, Values, json};

pub fn header(
    names: impl Iterator<Item = impl AsRef<[u8]>>,
    guards_formulas: bool,
    out: &mut Vec<u8>,
) {
    for (index, name) in names.enumerate() {
        out.extend((index > 0).then_some(b','));
        let start = out.len();
        out.extend_from_slice(name.as_ref());
        protect(start, guards_formulas, out);
    }
}

/// A null is an empty field, and an empty string is `""`.
pub fn row(columns: &[Column], row: usize, guards_formulas: bool, out: &mut Vec<u8>) {
    for (index, column) in columns.iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        if !column.is_null(row) {
            let start = out.len();
            json::text(column, row, out);
            protect(
                start,
                guards_formulas && matches!(column.values, Values::String(_) | Values::Binary(_)),
                out,
            );
        }
    }
}

/// Quotes the field at `start` if it needs that. An apostrophe keeps a spreadsheet from running it as a formula.
fn protect(start: usize, guards_formulas: bool, out: &mut Vec<u8>) {
    let opens_formula = |text: &[u8]| {
        text.trim_ascii_start()
            .first()
            .is_some_and(|first| b"=+-@".contains(first))
    };
    if guards_formulas
        && (opens_formula(&out[start..]) || matches!(out.get(start), Some(b'\t' | b'\r')))
    {
        out.insert(start, b'\'');
    }
    if out.len() == start || out[start..].iter().any(|byte| b",\"\n\r;\t".contains(byte)) {
        let text = out.split_off(start);
        out.push(b'"');
        out.extend(
            text.into_iter()
                .flat_map(|byte| std::iter::repeat_n(byte, 1 + usize::from(byte == b'"'))),
        );
        out.push(b'"');
    }
}
