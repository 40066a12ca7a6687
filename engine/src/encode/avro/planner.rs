//! Matches columns to the types of an Avro schema, once, before any row is written.
//!
//! A type is named by its index in `Schema::nodes`, and a union is a slice of such indexes. Where a
//! column fits several branches of a union, they are ordered by their [`Cost`].

use std::collections::BTreeSet;

use geosluice_parse::Zone;
use geosluice_parse::avro::{Logical, Member, Node, Schema};

use super::plan::{Branch, FieldSource, WritePlan};
use super::scalar::ScalarType;
use super::schema::legal_name;
use crate::encode::{Column, Values};

pub(super) struct WritePlanner<'a> {
    schema: &'a Schema,
    zone: &'a Zone,
}

/// A plan, and how close it comes to its column's type.
pub(super) struct Candidate {
    pub plan: WritePlan,
    cost: Cost,
}

/// How far a type is from a column's own. Lower is closer, and the fields are compared in
/// their order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    /// See [`ScalarType::distance`].
    distance: usize,
    /// How many members of a struct are not written.
    left_out: usize,
    /// The sum of the costs of its members or items.
    inner: usize,
}

impl Cost {
    fn total(self) -> usize {
        self.distance + self.left_out + self.inner
    }
}

impl Candidate {
    fn exact(plan: WritePlan) -> Self {
        Self {
            plan,
            cost: Cost::default(),
        }
    }

    /// Turns the plan for the items into that for their array or map.
    fn wrapped_in(self, container: fn(Box<WritePlan>) -> WritePlan) -> Self {
        Self {
            plan: container(Box::new(self.plan)),
            cost: Cost {
                inner: self.cost.total(),
                ..Cost::default()
            },
        }
    }
}

fn type_mismatch(column: &Column) -> String {
    format!(
        "the type of `{}` does not match its type in the schema",
        column.name
    )
}

impl<'a> WritePlanner<'a> {
    pub fn new(schema: &'a Schema, zone: &'a Zone) -> Self {
        Self { schema, zone }
    }

    fn is_null(&self, node: usize) -> bool {
        matches!(self.schema.nodes[node], Node::Null)
    }

    /// The indexes of a union's branches other than null.
    fn non_null_branches(&self, nodes: &[usize]) -> Vec<usize> {
        (0..nodes.len())
            .filter(|&index| !self.is_null(nodes[index]))
            .collect()
    }

    pub fn plan(&self, node: usize, column: &Column) -> Result<Candidate, String> {
        match (&self.schema.nodes[node], &column.values) {
            (Node::Union(nodes), _) => self.union(nodes, column),
            (Node::Record(members), Values::Struct(columns)) => self.record(members, columns),
            (Node::Array(item), Values::List(_, items)) => {
                Ok(self.plan(*item, items)?.wrapped_in(WritePlan::Array))
            }
            (Node::Map(value), Values::Map(_, _, values)) => {
                Ok(self.plan(*value, values)?.wrapped_in(WritePlan::Map))
            }
            (Node::Fixed(_, Logical::Duration), Values::Struct(columns)) => {
                duration(columns).ok_or_else(|| type_mismatch(column))
            }
            (node, values) => self
                .scalar(node, values)
                .ok_or_else(|| type_mismatch(column)),
        }
    }

    fn scalar(&self, node: &Node, values: &Values) -> Option<Candidate> {
        let scalar = ScalarType::from_node(node, self.zone)?;
        let cost = Cost {
            distance: scalar.distance(values)?,
            ..Cost::default()
        };
        let plan = WritePlan::Scalar(scalar);
        Some(Candidate { plan, cost })
    }

    fn record(&self, members: &[Member], columns: &[Column]) -> Result<Candidate, String> {
        let mut sources = Vec::new();
        let mut written = BTreeSet::new();
        let mut inner = 0;
        for member in members {
            if let Some(index) = column_for(member, members, columns) {
                let candidate = self.plan(member.node, &columns[index])?;
                inner += candidate.cost.total();
                written.insert(index);
                sources.push(FieldSource::Member(index, candidate.plan));
            } else {
                sources.push(FieldSource::Default(self.default_of(member)?));
            }
        }
        if let Some(first) = members.first()
            && written.is_empty()
        {
            return Err(format!(
                "no column has the name of a field of the schema's record, such as `{}`",
                first.name
            ));
        }
        let cost = Cost {
            distance: 0,
            left_out: columns.len() - written.len(),
            inner,
        };
        let plan = WritePlan::Record(sources);
        Ok(Candidate { plan, cost })
    }

    fn default_of(&self, member: &Member) -> Result<Vec<u8>, String> {
        let name = &member.name;
        let Some(default) = &member.default else {
            return Err(format!(
                "the schema's field `{name}` has no matching column and no default"
            ));
        };
        let mut bytes = Vec::new();
        let written = self.schema.write_default(member.node, default, &mut bytes);
        if written.is_none() {
            return Err(format!(
                "the schema's field `{name}` has no matching column, and its default does not \
                 match its type"
            ));
        }
        Ok(bytes)
    }

    fn union(&self, nodes: &[usize], column: &Column) -> Result<Candidate, String> {
        let null = nodes.iter().position(|&node| self.is_null(node));
        let ranked = self.ranked_branches(nodes, &self.non_null_branches(nodes), column);
        // A struct stands either for a record of the union, or for the union itself, with a member
        // for each branch. The names of its members tell which.
        if let Values::Struct(columns) = &column.values {
            let names_a_branch = |column: &Column| self.branch_named(nodes, column.name).is_some();
            let is_record = |branch: &Branch| matches!(branch.plan, WritePlan::Record(_));
            let fits_a_record = match &ranked {
                Ok((branches, _)) => branches.iter().any(is_record),
                Err(_) => false,
            };
            let all_name_branches = columns.iter().all(names_a_branch);
            let some_name_branches = columns.iter().any(names_a_branch);
            if all_name_branches || (some_name_branches && !fits_a_record) {
                let members = self.variants(nodes, columns)?;
                return Ok(Candidate::exact(WritePlan::Variants { null, members }));
            }
        }
        let (branches, cost) = ranked?;
        let plan = WritePlan::Union { null, branches };
        Ok(Candidate { plan, cost })
    }

    /// Those of the branches at `indexes` that the column fits, closest first, and the cost of the
    /// closest. If it fits none, the error is that of the first branch.
    fn ranked_branches(
        &self,
        nodes: &[usize],
        indexes: &[usize],
        column: &Column,
    ) -> Result<(Vec<Branch>, Cost), String> {
        let mut candidates = Vec::new();
        let mut first_error = None;
        for &index in indexes {
            match self.plan(nodes[index], column) {
                Ok(candidate) => candidates.push((index, candidate)),
                Err(why) => first_error = first_error.or(Some(why)),
            }
        }
        if let Some(why) = first_error
            && candidates.is_empty()
        {
            return Err(why);
        }
        candidates.sort_by_key(|(_, candidate)| candidate.cost);
        let lowest_cost = match candidates.first() {
            Some((_, closest)) => closest.cost,
            None => Cost::default(),
        };
        let mut branches = Vec::new();
        for (index, candidate) in candidates {
            branches.push(Branch {
                index,
                plan: candidate.plan,
                omitted_members: Vec::new(),
            });
        }
        set_omitted_members(&mut branches);
        Ok((branches, lowest_cost))
    }

    /// The branch that the decoder would read into a struct member of this name.
    fn branch_named(&self, nodes: &[usize], name: &str) -> Option<usize> {
        if !self.schema.is_mixed(nodes) {
            return None;
        }
        let mut branches = self.non_null_branches(nodes).into_iter();
        branches.find(|&index| self.schema.labels[nodes[index]] == name)
    }

    /// The branches that each member of a struct may take.
    ///
    /// A member that is named after a branch takes only that one. Any other member may take a
    /// branch that no member is named after, or any numeric branch.
    fn variants(&self, nodes: &[usize], columns: &[Column]) -> Result<Vec<Vec<Branch>>, String> {
        let named: Vec<_> = columns
            .iter()
            .map(|column| self.branch_named(nodes, column.name))
            .collect();
        let is_number = |index: usize| {
            ScalarType::from_node(&self.schema.nodes[nodes[index]], self.zone)
                .is_some_and(|scalar| scalar.is_number())
        };
        let mut available = self.non_null_branches(nodes);
        available.retain(|&index| !named.contains(&Some(index)) || is_number(index));
        let mut members = Vec::new();
        for (column, own_branch) in columns.iter().zip(&named) {
            let (branches, _) = match *own_branch {
                Some(index) => self.ranked_branches(nodes, &[index], column)?,
                // The schema may have dropped the branch on purpose, so only the rows that hold it
                // are rejects.
                None => self
                    .ranked_branches(nodes, &available, column)
                    .unwrap_or_default(),
            };
            members.push(branches);
        }
        Ok(members)
    }
}

/// Tells each record among `branches` which members it leaves out that another one writes.
fn set_omitted_members(branches: &mut [Branch]) {
    let written_by_any: BTreeSet<usize> = branches
        .iter()
        .filter_map(|branch| branch.plan.written_members())
        .flatten()
        .collect();
    for branch in branches {
        let Some(written) = branch.plan.written_members() else {
            continue;
        };
        for &member in &written_by_any {
            if !written.contains(&member) {
                branch.omitted_members.push(member);
            }
        }
    }
}

/// The index of the column that fills the record's field `member`.
///
/// A column of exactly the field's name comes first. Otherwise, a column matches if its name, made
/// legal for Avro, is the field's name or an alias in any case, and is not exactly another field's.
fn column_for(member: &Member, members: &[Member], columns: &[Column]) -> Option<usize> {
    if let Some(index) = columns.iter().position(|column| column.name == member.name) {
        return Some(index);
    }
    let is_unclaimed = |column: &Column| members.iter().all(|other| other.name != column.name);
    let mut names = std::iter::once(&member.name).chain(member.aliases.iter().flatten());
    names.find_map(|name| {
        columns.iter().position(|column| {
            is_unclaimed(column) && legal_name(column.name).eq_ignore_ascii_case(name)
        })
    })
}

/// Plans an Avro `duration` from a struct with the three numeric members that one is read into.
fn duration(columns: &[Column]) -> Option<Candidate> {
    let mut order = Vec::new();
    for name in ["months", "days", "millis"] {
        let index = columns.iter().position(|column| column.name == name)?;
        let is_numeric = ScalarType::Long.distance(&columns[index].values).is_some();
        if !is_numeric {
            return None;
        }
        order.push(index);
    }
    Some(Candidate::exact(WritePlan::Duration(order)))
}
