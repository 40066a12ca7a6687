//! The values that each field of a sample has, also within structs.

use arrow_array::RecordBatch;
use geosluice_parse::{Field, Type};

use super::words::Words;
use crate::encode::{Column, Values, json};

/// A field, or a member of a struct, that is no struct itself.
pub struct Leaf {
    /// The names from the field down.
    pub path: Vec<String>,
    pub kind: Type,
    /// What a row below the header says of it. It is empty if there is none.
    pub unit: String,
    /// One for each sampled event: its trimmed text or else its JSON, unless that is empty or null.
    pub values: Vec<Option<String>>,
}

/// The leaves of `fields`, whose columns `events` has.
pub fn leaves(fields: &[Field], events: &RecordBatch) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    // A point that the decoder builds comes after the fields.
    for (field, column) in fields.iter().zip(&Column::all(events)) {
        add_leaves(field, column, &[], events.num_rows(), &mut leaves);
    }
    leaves
}

fn add_leaves(
    field: &Field,
    column: &Column,
    outer: &[String],
    rows: usize,
    leaves: &mut Vec<Leaf>,
) {
    let path = [outer, std::slice::from_ref(&field.name)].concat();
    if let (Type::Struct(members), Values::Struct(children)) = (&field.kind, &column.values) {
        for (member, child) in members.iter().zip(children) {
            add_leaves(member, child, &path, rows, leaves);
        }
        return;
    }
    leaves.push(Leaf {
        path,
        kind: field.kind.clone(),
        unit: String::new(),
        values: (0..rows).map(|row| text_of(column, row)).collect(),
    });
}

fn text_of(column: &Column, row: usize) -> Option<String> {
    let mut text = Vec::new();
    match &column.values {
        _ if column.is_null(row) => return None,
        Values::String(strings) => text.extend(strings.value(row).trim().bytes()),
        _ => json::value_out_of_line(column, row, &mut text),
    }
    String::from_utf8(text).ok().filter(|text| !text.is_empty())
}

impl Leaf {
    /// Its name as messages and `[geometry]` have it.
    pub fn dotted(&self) -> String {
        self.path.join(".")
    }

    /// Its name in an expression.
    pub fn sql(&self) -> String {
        let quoted = |name: &String| format!("`{}`", name.replace('`', "``"));
        self.path.iter().map(quoted).collect::<Vec<_>>().join(".")
    }

    /// The expression of its value as a number.
    pub fn sql_number(&self) -> String {
        if self.kind == Type::String {
            return format!("CAST(nullif(trim({}), '') AS DOUBLE)", self.sql());
        }
        self.sql()
    }

    pub fn is_nested(&self) -> bool {
        self.path.len() > 1
    }

    /// The names of the structs that it is in.
    pub fn parent(&self) -> &[String] {
        &self.path[..self.path.len() - 1]
    }

    /// The words of its own name.
    pub fn own_words(&self) -> Words {
        Words::of(&self.path[self.path.len() - 1..])
    }

    /// Whether its own name or its unit has one of the words.
    pub fn states(&self, list: &str) -> bool {
        self.own_words().has_any(list) || Words::of(std::slice::from_ref(&self.unit)).has_any(list)
    }

    pub fn words(&self) -> Words {
        Words::of(&self.path)
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> + Clone {
        self.values.iter().flatten().map(String::as_str)
    }

    /// Whether it has values, and nine in ten of them fit. Devices send a few bad ones.
    pub fn mostly(&self, fits: impl Fn(&str) -> bool) -> bool {
        let fitting = self.texts().filter(|text| fits(text)).count();
        fitting > 0 && 10 * fitting >= 9 * self.texts().count()
    }

    /// Its values, if it has numbers or strings of them.
    pub fn numbers(&self) -> Option<Vec<f64>> {
        let may_hold = self.kind.is_number() || self.kind == Type::String;
        if !may_hold || !self.mostly(|text| number(text).is_some()) {
            return None;
        }
        Some(self.texts().filter_map(number).collect())
    }

    /// Its field within the definition's `fields`.
    pub fn field<'a>(&self, fields: &'a mut [Field]) -> &'a mut Field {
        let mut field = named(fields, &self.path[0]);
        for name in &self.path[1..] {
            let Type::Struct(members) = &mut field.kind else {
                unreachable!("the path leads through structs")
            };
            field = named(members, name);
        }
        field
    }
}

fn named<'a>(fields: &'a mut [Field], name: &str) -> &'a mut Field {
    let field = fields.iter_mut().find(|field| field.name == name);
    field.expect("a leaf is of the definition")
}

pub fn number(text: &str) -> Option<f64> {
    text.trim()
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}
