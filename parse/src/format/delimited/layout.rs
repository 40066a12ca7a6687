//! Decides which column of delimited text holds which field of the definition.
//!
//! Without a header, the columns are the fields in order. With one, they are matched by name, so
//! each message may have a [`Layout`] of its own.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::dialect::Dialect;
use super::record::Record;
use crate::column::table::Context;
use crate::definition::{Definition, UnknownFields, fold};
use crate::reject::{Cause, Fault};
use crate::value::trim;

pub(super) struct Layout {
    /// The column of each field.
    pub columns: Vec<usize>,
    /// How many fields a record must have.
    pub width: usize,
    /// The number of fields with which a record can take the fast path. It is `width`, or 0 if
    /// there is a `fault`, since no record has 0 fields.
    pub ordinary_width: usize,
    /// A column whose first byte nearly always shows that a record is neither blank nor a header.
    pub probe_column: usize,
    /// The bytes with which that column may start in a blank record or a repeated header.
    pub suspect_first_bytes: [bool; 256],
    /// What is wrong with the header, and so with every record below it.
    pub fault: Option<Fault>,
    /// The header as it was written, which rejects carry.
    pub context: Arc<Context>,
    /// The name of each column, in lower case.
    pub folded_names: Vec<String>,
}

/// The name in a header cell. It drops a byte-order mark, which concatenated files have in
/// mid-text.
pub(crate) fn name(cell: &[u8]) -> String {
    String::from_utf8_lossy(cell)
        .trim_start_matches('\u{FEFF}')
        .trim_matches('"')
        .trim()
        .to_owned()
}

/// Whether `cell` has the name `folded`, in any case. It does not allocate for plain ASCII.
fn is_name(cell: &[u8], folded: &str) -> bool {
    if cell.is_ascii() && !cell.contains(&b'"') {
        let text = String::from_utf8_lossy(cell);
        text.trim().eq_ignore_ascii_case(folded)
    } else {
        fold(&name(cell)) == folded
    }
}

/// The header's names as a definition can hold them: a nameless column is `Field3`, a second `a` is
/// `a_2`.
pub(crate) fn distinct_names<'a>(cells: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
    let mut taken = HashSet::new();
    let mut copies = HashMap::new();
    let mut names = Vec::new();
    for (column, cell) in cells.enumerate() {
        let mut base = name(cell);
        if base.is_empty() {
            base = format!("Field{}", column + 1);
        }
        let mut candidate = base.clone();
        while !taken.insert(candidate.clone()) {
            let copy = copies.entry(base.clone()).or_insert(1);
            *copy += 1;
            candidate = format!("{base}_{copy}");
        }
        names.push(candidate);
    }
    names
}

impl Layout {
    /// A cheap test that most records fail. `bounds` begins with those of a record of this width.
    #[inline(always)]
    pub fn may_be_blank_or_header(&self, text: &[u8], bounds: &[u32]) -> bool {
        let probe_start = bounds[self.probe_column].wrapping_add(1);
        self.suspect_first_bytes[usize::from(text[probe_start as usize])]
    }

    /// Whether the record has the names of this layout's columns, as a repeated header does.
    pub fn is_header(&self, record: &Record) -> bool {
        let matches = |(column, name): (usize, &String)| is_name(&record.value(column), name);
        record.len() >= self.width
            && self.folded_names.iter().enumerate().all(matches)
            && record.is_empty_from(self.width)
    }
}

/// The definition's names, ready to be matched against headers.
pub(super) struct HeaderMatcher {
    definition: Definition,
    exact: HashMap<String, usize>,
    folded: HashMap<String, usize>,
    /// The bytes that a name may start with, which rule out most cells without a look-up.
    first_bytes: [bool; 256],
}

impl HeaderMatcher {
    pub fn new(definition: &Definition) -> Self {
        let mut exact = HashMap::new();
        let mut folded = HashMap::new();
        for (index, field) in definition.fields.iter().enumerate() {
            exact.entry(field.name.clone()).or_insert(index);
            folded.entry(fold(&field.name)).or_insert(index);
        }
        let names = definition.fields.iter().map(|field| field.name.trim());
        Self {
            definition: definition.clone(),
            exact,
            folded,
            first_bytes: first_bytes(names, &[]),
        }
    }

    /// Whether any cell is the name of a field. If none is, the record is data and not a header.
    pub fn has_any_name(&self, record: &Record) -> bool {
        record.values().any(|cell| {
            let may_be_name = cell
                .first()
                .is_some_and(|&first| self.first_bytes[usize::from(first)]);
            may_be_name && self.folded.contains_key(&fold(&name(&cell)))
        })
    }

    fn field_of(&self, name: &str) -> Option<usize> {
        self.exact
            .get(name)
            .or_else(|| self.folded.get(&fold(name)))
            .copied()
    }

    /// The layout of text with no header.
    pub fn declared_layout(&self, dialect: &Dialect) -> Layout {
        let fields = &self.definition.fields;
        let names = fields.iter().map(|field| fold(&field.name)).collect();
        self.layout(
            (0..fields.len()).collect(),
            names,
            None,
            Vec::new(),
            dialect,
        )
    }

    /// The layout under the header `record`, whose text with its record separator is `header`.
    pub fn header_layout(&self, record: &Record, header: &[u8]) -> Layout {
        let cells = record.values().collect::<Vec<_>>();
        let names = distinct_names(cells.iter().map(|cell| &cell[..]));
        // A column with no name counts only if the definition has its made-up name, such as
        // `Field3`.
        let is_used = |&column: &usize| {
            !trim(&cells[column]).is_empty() || self.field_of(&names[column]).is_some()
        };
        let width = (0..names.len()).rfind(is_used).map_or(0, |last| last + 1);

        let mut column_of_field = vec![None; self.definition.fields.len()];
        let mut fault = None;
        for column in (0..width).filter(is_used) {
            let written = name(&cells[column]);
            let field = self
                .field_of(&names[column])
                .or_else(|| self.field_of(&written));
            if let Some(field) = field {
                if column_of_field[field].is_some() {
                    let reason = format!("the header names `{written}` twice");
                    fault = Some(Fault::new(Cause::Header, reason).in_field(&written));
                }
                column_of_field[field] = Some(column);
            } else if self.definition.unknown_fields == UnknownFields::Reject {
                fault = Some(Fault::unknown_field(&written));
            }
        }
        if let Some(field) = column_of_field.iter().position(Option::is_none) {
            let missing = &self.definition.fields[field].name;
            fault = Some(missing_field_fault(missing, record, header));
        } else if record.has_bare_return() {
            let reason = format!(
                "the header contains a carriage return{}",
                record.likely_fix()
            );
            fault = Some(Fault::new(Cause::Header, reason));
        }

        let folded_names = cells[..width]
            .iter()
            .map(|cell| fold(&name(cell)))
            .collect();
        // With a missing field every record is rejected, so its column is never read.
        let columns = column_of_field
            .into_iter()
            .map(|column| column.unwrap_or(0))
            .collect();
        self.layout(
            columns,
            folded_names,
            fault,
            header.to_vec(),
            record.dialect,
        )
    }

    fn layout(
        &self,
        columns: Vec<usize>,
        names: Vec<String>,
        fault: Option<Fault>,
        header: Vec<u8>,
        dialect: &Dialect,
    ) -> Layout {
        let fields = &self.definition.fields;
        // A number rarely starts as a name does, so a column of numbers makes the best probe.
        let probe_column = fields
            .iter()
            .position(|field| field.kind.is_number())
            .map_or(0, |field| columns[field]);
        // A repeated header has either this layout's name there, or the definition's.
        let probed = [
            names.get(probe_column).map(String::as_str),
            fields.get(probe_column).map(|field| field.name.trim()),
        ];
        // An empty cell starts with the separator after it.
        let structure = [
            dialect.field[0],
            dialect.record[0],
            dialect.quote.unwrap_or(0),
        ];
        Layout {
            width: names.len(),
            ordinary_width: if fault.is_some() { 0 } else { names.len() },
            probe_column,
            suspect_first_bytes: first_bytes(probed.into_iter().flatten(), &structure),
            context: Arc::new(Context {
                header: header.into(),
                ..Context::default()
            }),
            folded_names: names,
            columns,
            fault,
        }
    }
}

fn missing_field_fault(missing: &str, record: &Record, header: &[u8]) -> Fault {
    // A wrong encoding is the more likely reason why a name does not match.
    if str::from_utf8(header).is_err() {
        return Fault::invalid_text();
    }
    let reason = format!(
        "the header has no column `{missing}`{}",
        record.likely_fix()
    );
    Fault::new(Cause::Header, reason).in_field(missing)
}

/// The bytes that a cell may start with if it is blank or one of `names`, and the bytes of
/// `others`.
fn first_bytes<'a>(names: impl Iterator<Item = &'a str>, others: &[u8]) -> [bool; 256] {
    // Whitespace, a byte-order mark or a quote may come before any name.
    let mut table = std::array::from_fn(|byte| {
        byte <= usize::from(b' ') || byte >= 0x80 || byte == usize::from(b'"')
    });
    let initials = names.filter_map(|name| name.bytes().next());
    for first in initials.chain(others.iter().copied()) {
        table[usize::from(first.to_ascii_lowercase())] = true;
        table[usize::from(first.to_ascii_uppercase())] = true;
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nameless_and_repeated_columns_get_names_of_their_own() {
        let cells = ["\u{FEFF}a", "a_2", " ", "a", "\"a\""].map(str::as_bytes);
        assert_eq!(
            distinct_names(cells.into_iter()),
            ["a", "a_2", "Field3", "a_3", "a_4"]
        );
    }
}
