//! Which column of the text holds which field of the definition.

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
    /// The field count that needs no closer look. With a fault, none is.
    pub ordinary_width: usize,
    /// A column whose first byte nearly always shows that a record is neither blank nor a header.
    pub probe: usize,
    pub may_open_a_name: [bool; 256],
    /// What is wrong with the header, and so with every record below it.
    pub fault: Option<Fault>,
    pub context: Arc<Context>,
    pub folded_names: Vec<String>,
}

/// A header cell as a name. Files that were joined together keep their byte-order marks.
pub(crate) fn name(cell: &[u8]) -> String {
    String::from_utf8_lossy(cell)
        .trim_start_matches('\u{FEFF}')
        .trim_matches('"')
        .trim()
        .to_owned()
}

/// Whether `cell` is the name, without allocating in the usual case.
fn is_name(cell: &[u8], folded: &str) -> bool {
    match cell.is_ascii() && !cell.contains(&b'"') {
        true => trim(cell).eq_ignore_ascii_case(folded.as_bytes()),
        false => fold(&name(cell)) == folded,
    }
}

/// The header's names as a definition can hold them: a nameless column is `Field3`, a second `a` is `a_2`.
pub(crate) fn distinct_names<'a>(cells: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
    let mut taken = HashSet::new();
    let mut copies = HashMap::new();
    let distinct = |(column, cell)| {
        let base = Some(name(cell))
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| format!("Field{}", column + 1));
        let mut candidate = base.clone();
        while !taken.insert(candidate.clone()) {
            let copy = copies.entry(base.clone()).or_insert(1);
            *copy += 1;
            candidate = format!("{base}_{copy}");
        }
        candidate
    };
    cells.enumerate().map(distinct).collect()
}

impl Layout {
    pub fn is_repeated_by(&self, record: &Record) -> bool {
        let matches = |(column, name): (usize, &String)| is_name(&record.value(column), name);
        record.len() >= self.width
            && self.folded_names.iter().enumerate().all(matches)
            && record.is_empty_from(self.width)
    }
}

/// The definition's names, ready to be matched against headers.
pub(super) struct Names {
    definition: Definition,
    exact: HashMap<String, usize>,
    folded: HashMap<String, usize>,
    first_bytes: [bool; 256],
}

impl Names {
    pub fn new(definition: &Definition) -> Self {
        let names = || {
            definition
                .fields
                .iter()
                .map(|field| &field.name)
                .enumerate()
                .rev()
        };
        Self {
            definition: definition.clone(),
            exact: names().map(|(field, name)| (name.clone(), field)).collect(),
            folded: names().map(|(field, name)| (fold(name), field)).collect(),
            first_bytes: first_bytes(names().map(|(_, name)| name.trim()), &[]),
        }
    }

    /// A record that holds none of the names is data.
    pub fn any_in(&self, record: &Record) -> bool {
        let is_known = |cell: &[u8]| {
            cell.first()
                .is_some_and(|&first| self.first_bytes[usize::from(first)])
                && self.folded.contains_key(&fold(&name(cell)))
        };
        record.values().any(|cell| is_known(&cell))
    }

    pub fn declared_layout(&self, dialect: &Dialect) -> Layout {
        let names = self
            .definition
            .fields
            .iter()
            .map(|field| fold(&field.name))
            .collect::<Vec<_>>();
        self.layout((0..names.len()).collect(), names, None, Vec::new(), dialect)
    }

    /// `header` is the record's text with its separator.
    pub fn header_layout(&self, record: &Record, header: &[u8]) -> Layout {
        let cells = record.values().collect::<Vec<_>>();
        let names = distinct_names(cells.iter().map(|cell| &cell[..]));
        let field_of = |name: &String| {
            self.exact
                .get(name)
                .or_else(|| self.folded.get(&fold(name)))
                .copied()
        };
        let is_named = |column: &usize| !trim(&cells[*column]).is_empty();
        let is_used = |column: &usize| is_named(column) || field_of(&names[*column]).is_some();
        let width = (0..names.len()).rfind(is_used).map_or(0, |last| last + 1);
        let mut columns = vec![None; self.definition.fields.len()];
        let mut fault = None;
        for column in (0..width).filter(is_used) {
            let written = name(&cells[column]);
            match field_of(&names[column]).or_else(|| field_of(&written)) {
                Some(field) if columns[field].replace(column).is_some() => {
                    fault = Some(
                        header_fault(format!("the header names `{written}` twice"))
                            .in_field(&written),
                    );
                }
                None if self.definition.unknown_fields == UnknownFields::Reject => {
                    fault = Some(Fault::unknown_field(&written));
                }
                _ => {}
            }
        }
        if let Some(field) = columns.iter().position(Option::is_none) {
            let missing = &self.definition.fields[field].name;
            fault = Some(
                header_fault(format!(
                    "the header lacks `{missing}`{}",
                    record.likely_mend()
                ))
                .in_field(missing),
            );
            fault = fault.map(|fault| {
                if str::from_utf8(header).is_ok() {
                    fault
                } else {
                    Fault::invalid_text()
                }
            });
        } else if record.has_bare_return() {
            fault = Some(header_fault(format!(
                "the header holds a carriage return{}",
                record.likely_mend()
            )));
        }
        let folded = cells[..width]
            .iter()
            .map(|cell| fold(&name(cell)))
            .collect();
        let columns = columns
            .into_iter()
            .map(|column| column.unwrap_or(0))
            .collect();
        self.layout(columns, folded, fault, header.to_vec(), record.dialect)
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
        let probe = fields
            .iter()
            .position(|field| field.kind.is_number())
            .map_or(0, |field| columns[field]);
        let probed = [
            names.get(probe).map(String::as_str),
            fields.get(probe).map(|field| field.name.trim()),
        ];
        let structure = [
            dialect.field[0],
            dialect.record[0],
            dialect.quote.unwrap_or(0),
        ];
        Layout {
            width: names.len(),
            ordinary_width: if fault.is_some() { 0 } else { names.len() },
            probe,
            may_open_a_name: first_bytes(probed.into_iter().flatten(), &structure),
            context: Arc::new(Context {
                header: header.into(),
                trailer: Vec::new(),
            }),
            folded_names: names,
            columns,
            fault,
        }
    }
}

fn header_fault(reason: String) -> Fault {
    Fault::new(Cause::Header, reason)
}

/// The bytes that a cell may start with if it is blank or one of `names`.
fn first_bytes<'a>(names: impl Iterator<Item = &'a str>, others: &[u8]) -> [bool; 256] {
    let mut table = std::array::from_fn(|byte| {
        byte <= usize::from(b' ') || byte >= 0x80 || byte == usize::from(b'"')
    });
    for first in names
        .filter_map(|name| name.bytes().next())
        .chain(others.iter().copied())
    {
        table[usize::from(first.to_ascii_lowercase())] = true;
        table[usize::from(first.to_ascii_uppercase())] = true;
    }
    table
}
