//! Decides which of a table's columns a lookup reads, and under which names it adds them to the events.

use std::collections::HashSet;

use arrow_schema::Schema;
use geosluice_parse::{Field, Type};

use crate::error::Result;
use crate::settings::Section;
use crate::steps::table::Draft;

/// A field that the lookup adds.
#[derive(Clone)]
pub struct Added {
    /// The index of its column among those that are read.
    pub column: usize,
    pub name: String,
    /// The setting that asks for it.
    setting: String,
}

pub struct Choice {
    /// The key is the first. Each column stands once.
    pub read: Vec<Field>,
    pub added: Vec<Added>,
}

impl Choice {
    /// `listed` is the setting `fields`.
    pub fn new(
        draft: &Draft,
        key: &str,
        key_type: Type,
        listed: Option<&[String]>,
        section: &Section,
    ) -> Result<Self> {
        let key = as_key(draft.column("key", key)?, key_type);
        let mut choice = Self {
            read: vec![key],
            added: Vec::new(),
        };
        match listed {
            Some(entries) => choice.add_listed(draft, entries)?,
            None => choice.add_all_others(draft),
        }
        if choice.added.is_empty() {
            let message = "the table has only its key column, so there is nothing to add; to \
                           test whether a key is in the table, add that column under another \
                           name, as in fields = [\"id AS known_id\"]";
            return Err(section.error("key", message));
        }
        Ok(choice)
    }

    fn add_listed(&mut self, draft: &Draft, entries: &[String]) -> Result<()> {
        for (index, entry) in entries.iter().enumerate() {
            let setting = format!("fields.{index}");
            // A column's own name may have the word `as` in it.
            let whole = draft.column(&setting, unquoted(entry));
            match (whole, split_at_as(entry)) {
                (Err(_), Some((column, name))) => {
                    self.add(draft.column(&setting, column)?, Some(name), setting);
                }
                (whole, _) => self.add(whole?, None, setting),
            }
        }
        Ok(())
    }

    fn add_all_others(&mut self, draft: &Draft) {
        for field in draft.columns() {
            if field.name != self.read[0].name {
                self.add(field.clone(), None, "fields".into());
            }
        }
    }

    fn add(&mut self, field: Field, name: Option<&str>, setting: String) {
        let name = name.unwrap_or(&field.name).to_owned();
        let known = self.read.iter().position(|other| other.name == field.name);
        let column = known.unwrap_or(self.read.len());
        if known.is_none() {
            self.read.push(field);
        }
        self.added.push(Added {
            column,
            name,
            setting,
        });
    }
}

fn as_key(mut field: Field, kind: Type) -> Field {
    // `NA` and `NULL` are keys like any other.
    if kind == Type::String {
        field.null_values = Some(Vec::new());
    }
    field.kind = kind;
    field
}

/// The two sides of `column AS name`.
fn split_at_as(entry: &str) -> Option<(&str, &str)> {
    const AS: &str = " as ";
    let start = entry.to_ascii_lowercase().rfind(AS)?;
    let name = unquoted(&entry[start + AS.len()..]);
    if name.trim().is_empty() {
        return None;
    }
    Some((unquoted(&entry[..start]), name))
}

/// A name may stand in backticks, as in an expression.
fn unquoted(name: &str) -> &str {
    let name = name.trim();
    let inner = name
        .strip_prefix('`')
        .and_then(|rest| rest.strip_suffix('`'));
    inner.unwrap_or(name)
}

/// Fails if a field would have the name of another. Expressions find a field in any case, so case does not count.
pub fn check_names_are_new(added: &[Added], events: &Schema, section: &Section) -> Result<()> {
    let fold = |name: &String| name.to_lowercase();
    let of_events: HashSet<_> = events
        .fields()
        .iter()
        .map(|field| fold(field.name()))
        .collect();
    let mut of_table = HashSet::new();
    for Added { name, setting, .. } in added {
        let clash = if of_events.contains(&fold(name)) {
            format!("the events already have a field `{name}`")
        } else if !of_table.insert(fold(name)) {
            format!("two of the added fields would be named `{name}`")
        } else {
            continue;
        };
        let advice = format!(
            "list the columns to add, and leave this one out or rename it, as in fields = [\"{name} AS other_{name}\"]"
        );
        return Err(section.error(setting, format_args!("{clash}; {advice}")));
    }
    Ok(())
}
