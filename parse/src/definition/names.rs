//! Finds the field that a member of a record fills, by the member's name.
//!
//! A name matches a field exactly, through one of the field's aliases, or with a difference in
//! case.

use std::collections::HashMap;

use crate::definition::{Field, fold};

/// How well a member's name fits a field. Where two members fit one field, the closer one fills it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Closeness {
    /// The names differ in case.
    Loose,
    Alias,
    Exact,
    /// Nothing can take the field any more, since only inherited members are still to come.
    Settled,
}

/// The index of the field that a name matches, and how closely it does.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Match {
    pub field: usize,
    pub closeness: Closeness,
}

/// The names of the fields of one record or struct.
pub(crate) struct FieldNames {
    /// Names and aliases as they are written.
    exact: HashMap<String, Match>,
    /// Names in lower case. Aliases must match exactly, so they are not here.
    folded: HashMap<String, usize>,
    /// Every name and alias, in lower case and sorted, to search for prefixes.
    sorted: Vec<String>,
}

impl FieldNames {
    /// No name matches the field at the index `hidden`, which the caller fills by other means.
    pub fn new(fields: &[Field], hidden: Option<usize>) -> Self {
        let mut exact = HashMap::new();
        let mut folded = HashMap::new();
        let visible = || (0..fields.len()).filter(|&field| Some(field) != hidden);
        for field in visible() {
            let name = &fields[field].name;
            let closeness = Closeness::Exact;
            exact.insert(name.clone(), Match { field, closeness });
            folded.entry(fold(name)).or_insert(field);
        }
        for field in visible() {
            for alias in fields[field].aliases.iter().flatten() {
                let closeness = Closeness::Alias;
                exact
                    .entry(alias.clone())
                    .or_insert(Match { field, closeness });
            }
        }
        let mut sorted: Vec<_> = exact.keys().map(|name| fold(name)).collect();
        sorted.sort_unstable();
        Self {
            exact,
            folded,
            sorted,
        }
    }

    /// The field with exactly this name or alias.
    pub fn find_exact(&self, name: &str) -> Option<Match> {
        self.exact.get(name).copied()
    }

    pub fn find(&self, name: &str) -> Option<Match> {
        if let Some(found) = self.find_exact(name) {
            return Some(found);
        }
        let field = *self.folded.get(&fold(name))?;
        Some(Match {
            field,
            closeness: Closeness::Loose,
        })
    }

    /// Whether a member with this name would fill a field, or if `flattens`, one of its own would.
    pub fn takes(&self, name: &str, flattens: bool) -> bool {
        self.find(name).is_some() || (flattens && self.has_prefix(&format!("{name}_")))
    }

    /// Whether any name or alias starts with `prefix`, ignoring case.
    pub fn has_prefix(&self, prefix: &str) -> bool {
        let prefix = fold(prefix);
        let first = self.sorted.partition_point(|name| *name < prefix);
        self.sorted
            .get(first)
            .is_some_and(|name| name.starts_with(&prefix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definition::ddl;

    fn find(names: &FieldNames, name: &str) -> Option<(usize, Closeness)> {
        names.find(name).map(|found| (found.field, found.closeness))
    }

    #[test]
    fn a_name_beats_an_alias_and_an_alias_beats_another_case() {
        let fields = ddl::fields("a int aliases (b, C), b int, c int").unwrap();
        let names = FieldNames::new(&fields, None);
        assert_eq!(find(&names, "b"), Some((1, Closeness::Exact)));
        assert_eq!(find(&names, "C"), Some((0, Closeness::Alias)));
        assert_eq!(find(&names, "B"), Some((1, Closeness::Loose)));
        assert_eq!(find(&names, "d"), None);
    }

    #[test]
    fn a_hidden_field_has_no_name() {
        let fields = ddl::fields("id int, geometry geometry").unwrap();
        let names = FieldNames::new(&fields, Some(1));
        assert_eq!(find(&names, "geometry"), None);
        assert!(!names.has_prefix("geo"));
        assert!(names.has_prefix("I"));
    }
}
