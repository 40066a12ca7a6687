//! Which fields the members of a writer's record go to: by name, under `root`, and flattened.

use std::collections::HashMap;
use std::sync::Arc;

use super::plan::{Action, Planner, Source, no_branch};
use super::target::{Scope, Target};
use crate::avro::{Halt, Node};
use crate::definition::names::{Closeness, Match};
use crate::reject::{Cause, Fault};

/// The name under which a message that is no record is a member.
const VALUE: &str = "value";

fn refuse(source: Source, reason: String) -> Vec<Action> {
    let fault = Fault::new(Cause::Schema, reason);
    vec![Action::Refuse(source, Box::new(fault))]
}

impl Planner<'_> {
    /// The plan of a whole message, whose record stands at `root`.
    pub fn message(&mut self, root: &[String], scope: &Arc<Scope>, nesting: usize) -> Vec<Action> {
        let source = Source {
            node: self.schema.root,
            depth: nesting,
            is_branch: false,
        };
        self.descend(source, root, scope)
    }

    fn descend(&mut self, source: Source, root: &[String], scope: &Arc<Scope>) -> Vec<Action> {
        if !self.has_room() {
            return vec![Action::Halt(Halt::TooManyValues)];
        }
        let schema = self.schema;
        if let Some(branches) = self.branches(source) {
            let null_is_a_value =
                root.is_empty() && schema.record(source.node).is_none() && scope.takes(VALUE);
            let choice = branches.into_iter().map(|branch| {
                if matches!(schema.nodes[branch.node], Node::Null) && !null_is_a_value {
                    return vec![Action::Blank];
                }
                self.descend(branch, root, scope)
            });
            return vec![Action::Choice(choice.collect())];
        }
        let Some((wanted, rest)) = root.split_first() else {
            return self.record(source, scope);
        };
        let members = match &schema.nodes[source.node] {
            Node::Record(members) => &members[..],
            _ => &[],
        };
        let Some(place) = members.iter().position(|member| member.name == *wanted) else {
            let reason = format!("the record has no member `{wanted}`; check format.root");
            return refuse(source, reason);
        };
        let mut actions = Vec::new();
        for (at, member) in members.iter().enumerate() {
            match source.inner(member.node) {
                Some(inner) if at == place => actions.extend(self.descend(inner, rest, scope)),
                Some(inner) => actions.push(Action::Skip(inner, None)),
                None => actions.push(Action::Halt(Halt::TooDeep)),
            }
        }
        self.steps += members.len();
        actions
    }

    /// What stands at the root is the record if it has members, and otherwise the one field `value`.
    fn record(&mut self, source: Source, scope: &Arc<Scope>) -> Vec<Action> {
        let schema = self.schema;
        let is_value = match &schema.nodes[source.node] {
            Node::Record(_) => self.is_branch_of_value(source, scope),
            Node::Map(_) => scope.takes(VALUE),
            Node::Array(_) if !scope.takes(VALUE) => {
                let reason = "the message holds an array, but Avro gives one event a message; \
                              read it as the field `value`, or check format.root";
                return refuse(source, reason.to_owned());
            }
            _ => true,
        };
        if is_value {
            self.member(VALUE, source, scope)
        } else {
            self.members(source, "", scope)
        }
    }

    /// Whether a record belongs in `value`, as one of several kinds on a topic does.
    fn is_branch_of_value(&self, source: Source, scope: &Scope) -> bool {
        let has_own_fields = scope.takes_members_of(self.schema, source.node, "");
        let value = scope.names.find(VALUE);
        if let Some(Target::Struct(union)) = value.map(|found| &scope.targets[found.field])
            && self.branch_in(source, union).is_some()
        {
            return source.is_branch || !has_own_fields;
        }
        source.is_branch && !has_own_fields && scope.takes(VALUE)
    }

    /// The members of a record or the entries of a map, each named with `prefix` before it.
    pub fn members(&mut self, source: Source, prefix: &str, scope: &Arc<Scope>) -> Vec<Action> {
        let schema = self.schema;
        let actions = match &schema.nodes[schema.layout(source.node)] {
            Node::Map(value) => source
                .inner(*value)
                .map(|value| vec![Action::Entries(value, prefix.to_owned(), Arc::clone(scope))]),
            Node::Record(members) => {
                let each = members.iter().map(|member| {
                    let name = format!("{prefix}{}", member.name);
                    Some(self.member(&name, source.inner(member.node)?, scope))
                });
                let lists = each.collect::<Option<Vec<_>>>();
                lists.map(|lists| without_outranked(lists.into_iter().flatten().collect()))
            }
            _ => unreachable!("other types have no members"),
        };
        actions.unwrap_or_else(|| vec![Action::Halt(Halt::TooDeep)])
    }

    pub fn member(&mut self, name: &str, source: Source, scope: &Arc<Scope>) -> Vec<Action> {
        if !self.has_room() {
            vec![Action::Halt(Halt::TooManyValues)]
        } else if let Some(found) = scope.names.find(name) {
            vec![self.fill(name, source, found, scope)]
        } else if scope.takes(name) {
            self.flatten(name, source, scope)
        } else {
            vec![Action::Skip(source, Some(name.to_owned()))]
        }
    }

    /// A member that is no field, where some fields' names start with its own.
    fn flatten(&mut self, name: &str, source: Source, scope: &Arc<Scope>) -> Vec<Action> {
        let schema = self.schema;
        let prefix = format!("{name}_");
        let sources = self.branches(source).unwrap_or(vec![source]);
        let is_union = scope.has_branches(&prefix);
        let mut homes: Vec<_> = sources
            .iter()
            .map(|&branch| self.flatten_branch(&prefix, branch, is_union, scope))
            .collect();
        // Such fields may also be those of other members, as `speed_unit` is beside `speed`.
        let is_wanted = is_union || homes.iter().any(Option::is_some);
        for (home, &branch) in homes.iter_mut().zip(&sources) {
            let is_null = matches!(schema.nodes[branch.node], Node::Null);
            if home.is_none() && is_wanted && !is_null {
                let fault = Fault::new(Cause::Schema, no_branch(schema, branch)).in_field(name);
                *home = Some(vec![Action::Refuse(branch, Box::new(fault))]);
            }
        }
        let mut lists = homes.into_iter().zip(sources).map(|(home, branch)| {
            home.unwrap_or_else(|| vec![Action::Skip(branch, Some(name.to_owned()))])
        });
        if matches!(schema.nodes[source.node], Node::Union(_)) {
            vec![Action::Choice(lists.collect())]
        } else {
            lists.next().unwrap_or_default()
        }
    }

    /// `None` if no field after `prefix` is for a value of this type.
    fn flatten_branch(
        &mut self,
        prefix: &str,
        source: Source,
        is_union: bool,
        scope: &Arc<Scope>,
    ) -> Option<Vec<Action>> {
        let schema = self.schema;
        let has_own_fields = scope.takes_members_of(schema, source.node, prefix);
        let node = &schema.nodes[schema.layout(source.node)];
        let may_be_branch = match node {
            Node::Null => return None,
            Node::Record(_) => source.is_branch || !has_own_fields,
            Node::Map(_) => source.is_branch || is_union,
            _ => source.is_branch || is_union || scope.may_have_branches(prefix),
        };
        if may_be_branch {
            if let Some(found) = scope.branch(schema, source.node, prefix) {
                // A member that really has this name comes first.
                let closeness = Closeness::Loose;
                let name = format!("{prefix}{}", schema.labels[source.node]);
                return Some(vec![self.fill(
                    &name,
                    source,
                    Match { closeness, ..found },
                    scope,
                )]);
            }
            let names = schema.names_of(source.node).into_iter();
            let mut prefixes = names.map(|name| format!("{prefix}{name}_"));
            if matches!(node, Node::Record(_) | Node::Map(_))
                && let Some(prefix) = prefixes.find(|prefix| scope.names.has_prefix(prefix))
            {
                return Some(self.members(source, &prefix, scope));
            }
        }
        let has_members = match node {
            Node::Record(_) => has_own_fields,
            Node::Map(_) => !is_union,
            _ => false,
        };
        if !has_members {
            return None;
        }
        Some(self.members(source, prefix, scope))
    }
}

/// Passes over each member whose field another one fits better, so that its value cannot spoil the record.
fn without_outranked(mut actions: Vec<Action>) -> Vec<Action> {
    let mut closest = HashMap::new();
    for action in &actions {
        if let Action::Fill { found, .. } = action {
            let closeness = closest.entry(found.field).or_insert(found.closeness);
            *closeness = found.closeness.max(*closeness);
        }
    }
    for action in &mut actions {
        if let Action::Fill {
            found,
            name,
            source,
            ..
        } = action
            && found.closeness < closest[&found.field]
        {
            *action = Action::Skip(*source, Some(std::mem::take(name)));
        }
    }
    actions
}
