//! Plans which fields the members of a writer's record go to.
//!
//! It follows `format.root` to the record, and matches the members to fields by name. With
//! `format.flatten`, the nested member `a.b` goes to the field `a_b`, and the branch `long` of a
//! union `a` to the field `a_long`.

use std::collections::HashMap;
use std::sync::Arc;

use super::plan::{MemberPlan, Planner, WriterType, missing_branch_reason};
use super::target::{Target, TargetFields};
use crate::avro::{DecodeError, Node};
use crate::definition::names::{Closeness, Match};
use crate::reject::{Cause, Fault};

/// The field that takes a message which is not a record, such as a plain string.
const VALUE: &str = "value";

fn reject(written: WriterType, reason: String) -> Vec<MemberPlan> {
    let fault = Fault::new(Cause::Schema, reason);
    vec![MemberPlan::Reject(written, Box::new(fault))]
}

impl Planner<'_> {
    /// The plan of a whole message, whose record is at the path `root`.
    pub fn plan_message(
        &mut self,
        root: &[String],
        fields: &Arc<TargetFields>,
        nesting: usize,
    ) -> Vec<MemberPlan> {
        let written = WriterType {
            node: self.schema.root,
            depth_left: nesting,
            is_mixed_branch: false,
        };
        self.follow_root(written, root, fields)
    }

    fn follow_root(
        &mut self,
        written: WriterType,
        root: &[String],
        fields: &Arc<TargetFields>,
    ) -> Vec<MemberPlan> {
        if !self.take_step() {
            return vec![MemberPlan::Fail(DecodeError::TooManyValues)];
        }
        let schema = self.schema;
        if let Some(branches) = self.branches(written) {
            let null_is_a_value =
                root.is_empty() && schema.record(written.node).is_none() && fields.takes(VALUE);
            let mut branch_plans = Vec::new();
            for branch in branches {
                if matches!(schema.nodes[branch.node], Node::Null) && !null_is_a_value {
                    branch_plans.push(vec![MemberPlan::NullRecord]);
                } else {
                    branch_plans.push(self.follow_root(branch, root, fields));
                }
            }
            return vec![MemberPlan::Union(branch_plans)];
        }
        let Some((wanted, rest)) = root.split_first() else {
            return self.plan_record(written, fields);
        };
        let members = match &schema.nodes[written.node] {
            Node::Record(members) => &members[..],
            _ => &[],
        };
        let Some(wanted_index) = members.iter().position(|member| member.name == *wanted) else {
            let reason = format!("the record has no member `{wanted}`; check format.root");
            return reject(written, reason);
        };
        let mut plans = Vec::new();
        for (index, member) in members.iter().enumerate() {
            match written.child(member.node) {
                Some(child) if index == wanted_index => {
                    plans.extend(self.follow_root(child, rest, fields))
                }
                Some(child) => plans.push(MemberPlan::Skip(child, None)),
                None => plans.push(MemberPlan::Fail(DecodeError::TooDeep)),
            }
        }
        self.steps += members.len();
        plans
    }

    /// Plans what is at the end of the root path. Its members fill the fields, or else all of it
    /// fills `value`.
    fn plan_record(&mut self, written: WriterType, fields: &Arc<TargetFields>) -> Vec<MemberPlan> {
        let schema = self.schema;
        let is_value = match &schema.nodes[written.node] {
            Node::Record(_) => self.is_branch_of_value(written, fields),
            Node::Map(_) => fields.takes(VALUE),
            Node::Array(_) if !fields.takes(VALUE) => {
                let reason = "the message is an array, but each Avro message becomes one event; \
                              read the array as the field `value`, or check format.root";
                return reject(written, reason.to_owned());
            }
            _ => true,
        };
        if is_value {
            self.plan_member(VALUE, written, fields)
        } else {
            self.plan_members(written, "", fields)
        }
    }

    /// Whether a record goes into `value` as a whole, as it does when a topic has several kinds of
    /// record.
    fn is_branch_of_value(&self, written: WriterType, fields: &TargetFields) -> bool {
        let has_own_fields = fields.takes_members_of(self.schema, written.node, "");
        let value = fields.names.find(VALUE);
        if let Some(Target::Struct(union)) = value.map(|found| &fields.targets[found.field])
            && self.union_member_for(written, union).is_some()
        {
            return written.is_mixed_branch || !has_own_fields;
        }
        written.is_mixed_branch && !has_own_fields && fields.takes(VALUE)
    }

    /// Plans the members of a record or the entries of a map, with `prefix` before each name.
    pub fn plan_members(
        &mut self,
        written: WriterType,
        prefix: &str,
        fields: &Arc<TargetFields>,
    ) -> Vec<MemberPlan> {
        let schema = self.schema;
        let too_deep = || vec![MemberPlan::Fail(DecodeError::TooDeep)];
        match &schema.nodes[schema.layout(written.node)] {
            Node::Map(value) => {
                let Some(value) = written.child(*value) else {
                    return too_deep();
                };
                vec![MemberPlan::MapEntries {
                    value,
                    prefix: prefix.to_owned(),
                    fields: Arc::clone(fields),
                }]
            }
            Node::Record(members) => {
                let mut plans = Vec::new();
                for member in members {
                    let Some(child) = written.child(member.node) else {
                        return too_deep();
                    };
                    let name = format!("{prefix}{}", member.name);
                    plans.extend(self.plan_member(&name, child, fields));
                }
                skip_weaker_matches(plans)
            }
            _ => unreachable!("other types have no members"),
        }
    }

    pub fn plan_member(
        &mut self,
        name: &str,
        written: WriterType,
        fields: &Arc<TargetFields>,
    ) -> Vec<MemberPlan> {
        if !self.take_step() {
            vec![MemberPlan::Fail(DecodeError::TooManyValues)]
        } else if let Some(found) = fields.names.find(name) {
            vec![self.plan_fill(name, written, found, fields)]
        } else if fields.takes(name) {
            self.plan_flattened(name, written, fields)
        } else {
            vec![MemberPlan::Skip(written, Some(name.to_owned()))]
        }
    }

    /// Plans a member that is not a field itself, but whose name is the start of some fields'
    /// names.
    fn plan_flattened(
        &mut self,
        name: &str,
        written: WriterType,
        fields: &Arc<TargetFields>,
    ) -> Vec<MemberPlan> {
        let schema = self.schema;
        let prefix = format!("{name}_");
        let branches = self.branches(written).unwrap_or(vec![written]);
        let is_union = fields.has_branches(&prefix);
        let mut matched = Vec::new();
        for &branch in &branches {
            matched.push(self.plan_flattened_branch(&prefix, branch, is_union, fields));
        }

        // The prefix alone does not show that the definition wants this member: `speed_unit` may be
        // a member of its own beside `speed`. If it does want it, a branch with no field is a
        // fault.
        let is_wanted = is_union || matched.iter().any(Option::is_some);
        let mut branch_plans = Vec::new();
        for (plans, branch) in matched.into_iter().zip(branches) {
            let is_null = matches!(schema.nodes[branch.node], Node::Null);
            branch_plans.push(match plans {
                Some(plans) => plans,
                None if is_wanted && !is_null => {
                    let fault = Fault::new(Cause::Schema, missing_branch_reason(schema, branch));
                    vec![MemberPlan::Reject(branch, Box::new(fault.in_field(name)))]
                }
                None => vec![MemberPlan::Skip(branch, Some(name.to_owned()))],
            });
        }
        if matches!(schema.nodes[written.node], Node::Union(_)) {
            vec![MemberPlan::Union(branch_plans)]
        } else {
            branch_plans.pop().unwrap_or_default()
        }
    }

    /// Plans one type of a flattened member. Returns `None` if no field that starts with `prefix`
    /// takes it.
    fn plan_flattened_branch(
        &mut self,
        prefix: &str,
        written: WriterType,
        is_union: bool,
        fields: &Arc<TargetFields>,
    ) -> Option<Vec<MemberPlan>> {
        let schema = self.schema;
        let has_own_fields = fields.takes_members_of(schema, written.node, prefix);
        let node = &schema.nodes[schema.layout(written.node)];
        let may_be_branch = match node {
            Node::Null => return None,
            Node::Record(_) => written.is_mixed_branch || !has_own_fields,
            Node::Map(_) => written.is_mixed_branch || is_union,
            _ => written.is_mixed_branch || is_union || fields.may_have_branches(prefix),
        };
        if may_be_branch {
            if let Some(found) = fields.branch(schema, written.node, prefix) {
                // The match counts as loose, so that a member which really has this name wins.
                let closeness = Closeness::Loose;
                let name = format!("{prefix}{}", schema.labels[written.node]);
                let found = Match { closeness, ..found };
                return Some(vec![self.plan_fill(&name, written, found, fields)]);
            }
            let names = schema.names_of(written.node).into_iter();
            let mut prefixes = names.map(|name| format!("{prefix}{name}_"));
            if matches!(node, Node::Record(_) | Node::Map(_))
                && let Some(prefix) = prefixes.find(|prefix| fields.names.has_prefix(prefix))
            {
                return Some(self.plan_members(written, &prefix, fields));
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
        Some(self.plan_members(written, prefix, fields))
    }
}

/// Skips each member whose field another member matches more closely, so that its value cannot
/// cause a reject.
fn skip_weaker_matches(mut plans: Vec<MemberPlan>) -> Vec<MemberPlan> {
    let mut closest = HashMap::new();
    for plan in &plans {
        if let MemberPlan::Fill { found, .. } = plan {
            let closeness = closest.entry(found.field).or_insert(found.closeness);
            *closeness = found.closeness.max(*closeness);
        }
    }
    for plan in &mut plans {
        if let MemberPlan::Fill {
            found,
            name,
            written,
            ..
        } = plan
            && found.closeness < closest[&found.field]
        {
            *plan = MemberPlan::Skip(*written, Some(std::mem::take(name)));
        }
    }
    plans
}
