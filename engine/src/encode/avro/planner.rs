//! Matches columns to the types of a schema, once, before any row is written.

use std::collections::BTreeSet;

use geosluice_parse::Zone;
use geosluice_parse::avro::{Logical, Member, Node, Schema};

use super::plan::{Branch, Plan, Source};
use super::scalar::Scalar;
use super::schema::legal_name;
use crate::encode::{Column, Values};

pub(super) struct Planner<'a> {
    schema: &'a Schema,
    zone: &'a Zone,
}

/// A plan, and how close it comes to its column's type.
pub(super) struct Fit {
    pub plan: Plan,
    cost: Cost,
}

/// The lower the closer, compared in the order of the fields.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    distance: usize,
    /// The members of a struct that are not written.
    left_out: usize,
    /// The sum of the costs of its members or items.
    inner: usize,
}

impl Cost {
    fn total(self) -> usize {
        self.distance + self.left_out + self.inner
    }
}

impl Fit {
    fn exact(plan: Plan) -> Self {
        Self {
            plan,
            cost: Cost::default(),
        }
    }

    /// As the items of an array or a map.
    fn within(self, container: fn(Box<Plan>) -> Plan) -> Self {
        Self {
            plan: container(Box::new(self.plan)),
            cost: Cost {
                inner: self.cost.total(),
                ..Cost::default()
            },
        }
    }
}

fn misfit(column: &Column) -> String {
    format!("the type of `{}` does not fit the schema's", column.name)
}

impl<'a> Planner<'a> {
    pub fn new(schema: &'a Schema, zone: &'a Zone) -> Self {
        Self { schema, zone }
    }

    fn is_null(&self, node: usize) -> bool {
        matches!(self.schema.nodes[node], Node::Null)
    }

    /// The indexes of a union's branches other than null.
    fn filled(&self, nodes: &[usize]) -> Vec<usize> {
        (0..nodes.len())
            .filter(|&index| !self.is_null(nodes[index]))
            .collect()
    }

    pub fn fit(&self, node: usize, column: &Column) -> Result<Fit, String> {
        match (&self.schema.nodes[node], &column.values) {
            (Node::Union(nodes), _) => self.union(nodes, column),
            (Node::Record(members), Values::Struct(columns)) => self.record(members, columns),
            (Node::Array(item), Values::List(_, items)) => {
                Ok(self.fit(*item, items)?.within(Plan::Array))
            }
            (Node::Map(value), Values::Map(_, _, values)) => {
                Ok(self.fit(*value, values)?.within(Plan::Map))
            }
            (Node::Fixed(_, Logical::Duration), Values::Struct(columns)) => {
                duration(columns).ok_or_else(|| misfit(column))
            }
            (node, values) => self.scalar(node, values).ok_or_else(|| misfit(column)),
        }
    }

    fn scalar(&self, node: &Node, values: &Values) -> Option<Fit> {
        let scalar = Scalar::of(node, self.zone)?;
        let cost = Cost {
            distance: scalar.distance(values)?,
            ..Cost::default()
        };
        let plan = Plan::Scalar(scalar);
        Some(Fit { plan, cost })
    }

    fn record(&self, members: &[Member], columns: &[Column]) -> Result<Fit, String> {
        let mut sources = Vec::new();
        let mut written = BTreeSet::new();
        let mut inner = 0;
        for member in members {
            if let Some(at) = column_for(member, members, columns) {
                let fit = self.fit(member.node, &columns[at])?;
                inner += fit.cost.total();
                written.insert(at);
                sources.push(Source::Member(at, fit.plan));
            } else {
                sources.push(Source::Default(self.default_of(member)?));
            }
        }
        if let Some(first) = members.first()
            && written.is_empty()
        {
            return Err(format!(
                "no column is named like a field of the schema's record, such as `{}`",
                first.name
            ));
        }
        let cost = Cost {
            distance: 0,
            left_out: columns.len() - written.len(),
            inner,
        };
        let plan = Plan::Record(sources);
        Ok(Fit { plan, cost })
    }

    fn default_of(&self, member: &Member) -> Result<Vec<u8>, String> {
        let name = &member.name;
        let Some(default) = &member.default else {
            return Err(format!(
                "the schema's field `{name}` has no column and no default"
            ));
        };
        let mut bytes = Vec::new();
        if self
            .schema
            .write_default(member.node, default, &mut bytes)
            .is_none()
        {
            return Err(format!(
                "the schema's field `{name}` has no column, and a default of another type"
            ));
        }
        Ok(bytes)
    }

    fn union(&self, nodes: &[usize], column: &Column) -> Result<Fit, String> {
        let null = nodes.iter().position(|&node| self.is_null(node));
        let ranked = self.ranked(nodes, &self.filled(nodes), column);
        if let Values::Struct(columns) = &column.values {
            let is_named = |column: &Column| self.branch_named(nodes, column.name).is_some();
            let has_record = ranked.as_ref().is_ok_and(|(branches, _)| {
                branches
                    .iter()
                    .any(|branch| matches!(branch.plan, Plan::Record(_)))
            });
            if columns.iter().all(is_named) || columns.iter().any(is_named) && !has_record {
                let members = self.variants(nodes, columns)?;
                return Ok(Fit::exact(Plan::Variants { null, members }));
            }
        }
        let (branches, cost) = ranked?;
        let plan = Plan::Union { null, branches };
        Ok(Fit { plan, cost })
    }

    /// Those of the branches at `indexes` that the column fits, closest first, and the cost of the closest.
    fn ranked(
        &self,
        nodes: &[usize],
        indexes: &[usize],
        column: &Column,
    ) -> Result<(Vec<Branch>, Cost), String> {
        let mut fits = Vec::new();
        let mut first_error = None;
        for &index in indexes {
            match self.fit(nodes[index], column) {
                Ok(fit) => fits.push((index, fit)),
                Err(why) => first_error = first_error.or(Some(why)),
            }
        }
        if let Some(why) = first_error
            && fits.is_empty()
        {
            return Err(why);
        }
        fits.sort_by_key(|(_, fit)| fit.cost);
        let cost = fits.first().map(|(_, fit)| fit.cost).unwrap_or_default();
        let held: BTreeSet<_> = fits
            .iter()
            .filter_map(|(_, fit)| fit.plan.members())
            .flatten()
            .collect();
        let mut branches = Vec::new();
        for (index, Fit { plan, .. }) in fits {
            let lacking = match plan.members() {
                Some(own) => held
                    .iter()
                    .copied()
                    .filter(|at| !own.contains(at))
                    .collect(),
                None => Vec::new(),
            };
            branches.push(Branch {
                index,
                plan,
                lacking,
            });
        }
        Ok((branches, cost))
    }

    fn branch_named(&self, nodes: &[usize], name: &str) -> Option<usize> {
        if !self.schema.is_mixed(nodes) {
            return None;
        }
        let mut filled = self.filled(nodes).into_iter();
        filled.find(|&index| self.schema.labels[nodes[index]] == name)
    }

    /// A member takes the branch of its name. With none, it may take one that no other member does, or a number's.
    fn variants(&self, nodes: &[usize], columns: &[Column]) -> Result<Vec<Vec<Branch>>, String> {
        let named: Vec<_> = columns
            .iter()
            .map(|column| self.branch_named(nodes, column.name))
            .collect();
        let is_number = |index: usize| {
            Scalar::of(&self.schema.nodes[nodes[index]], self.zone)
                .is_some_and(|scalar| scalar.is_number())
        };
        let mut open = self.filled(nodes);
        open.retain(|&index| !named.contains(&Some(index)) || is_number(index));
        let mut members = Vec::new();
        for (column, own) in columns.iter().zip(&named) {
            let (branches, _) = match *own {
                Some(index) => self.ranked(nodes, &[index], column)?,
                // The schema may have dropped the branch on purpose, so only the rows that hold it are rejects.
                None => self.ranked(nodes, &open, column).unwrap_or_default(),
            };
            members.push(branches);
        }
        Ok(members)
    }
}

/// The column of the field's name. Or else, of those that are no other field's, one that is spelt like it or an alias.
fn column_for(member: &Member, members: &[Member], columns: &[Column]) -> Option<usize> {
    if let Some(at) = columns.iter().position(|column| column.name == member.name) {
        return Some(at);
    }
    let is_free = |column: &Column| members.iter().all(|other| other.name != column.name);
    let mut names = std::iter::once(&member.name).chain(member.aliases.iter().flatten());
    names.find_map(|name| {
        columns.iter().position(|column| {
            is_free(column) && legal_name(column.name).eq_ignore_ascii_case(name)
        })
    })
}

/// From the struct that a duration is read as.
fn duration(columns: &[Column]) -> Option<Fit> {
    let mut order = Vec::new();
    for name in ["months", "days", "millis"] {
        let at = columns.iter().position(|column| column.name == name)?;
        Scalar::Long.distance(&columns[at].values)?;
        order.push(at);
    }
    Some(Fit::exact(Plan::Duration(order)))
}
