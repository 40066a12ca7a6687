//! Which field a member of a record is, by its name.

use std::collections::HashMap;

use crate::definition::{Field, fold};

/// How well a member's name fits a field. Where two members fit one field, the closer takes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Closeness {
    /// The names differ in case.
    Loose,
    Alias,
    Exact,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Match {
    pub field: usize,
    pub closeness: Closeness,
}

/// The names of the fields of one record or struct.
pub(crate) struct FieldNames {
    spelt: HashMap<String, Match>,
    folded: HashMap<String, usize>,
    /// Every name and alias, folded and in order.
    sorted: Vec<String>,
}

impl FieldNames {
    /// No member fills the field `hidden`.
    pub fn new(fields: &[Field], hidden: Option<usize>) -> Self {
        let mut spelt = HashMap::new();
        let mut folded = HashMap::new();
        let shown = || (0..fields.len()).filter(|&field| Some(field) != hidden);
        for field in shown() {
            let name = &fields[field].name;
            let closeness = Closeness::Exact;
            spelt.insert(name.clone(), Match { field, closeness });
            folded.entry(fold(name)).or_insert(field);
        }
        for field in shown() {
            for alias in fields[field].aliases.iter().flatten() {
                let closeness = Closeness::Alias;
                spelt
                    .entry(alias.clone())
                    .or_insert(Match { field, closeness });
            }
        }
        let mut sorted: Vec<_> = spelt.keys().map(|name| fold(name)).collect();
        sorted.sort_unstable();
        Self {
            spelt,
            folded,
            sorted,
        }
    }

    /// The field with this very name or alias.
    pub fn find_as_spelt(&self, name: &str) -> Option<Match> {
        self.spelt.get(name).copied()
    }

    pub fn find(&self, name: &str) -> Option<Match> {
        self.find_as_spelt(name).or_else(|| {
            let field = *self.folded.get(&fold(name))?;
            let closeness = Closeness::Loose;
            Some(Match { field, closeness })
        })
    }

    /// Whether any name or alias starts so, in any case.
    pub fn has_prefix(&self, prefix: &str) -> bool {
        let prefix = fold(prefix);
        let first = self.sorted.partition_point(|name| *name < prefix);
        self.sorted
            .get(first)
            .is_some_and(|name| name.starts_with(&prefix))
    }
}
