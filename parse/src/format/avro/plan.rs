//! How the values of a writer's schema go into columns.

use std::sync::Arc;

use super::target::{Scope, Target};
use crate::avro::{Halt, JsonStyle, Node, Scalar, Schema, short_name};
use crate::definition::names::Match;
use crate::definition::{ReaderType, Type};
use crate::reject::Fault;

/// Unions of records that hold unions of records multiply, so a short schema could make a plan of any size.
const STEPS_MAX: usize = 1 << 18;

/// A place in the writer's schema.
#[derive(Debug, Clone, Copy)]
pub(super) struct Source {
    pub node: usize,
    /// How many more levels may open.
    pub depth: usize,
    /// It is a branch of a union whose values need their branch's name to be told apart.
    pub is_branch: bool,
}

impl Source {
    /// A member or an item of this one, unless that is too deep.
    pub fn inner(self, node: usize) -> Option<Self> {
        Some(Self {
            node,
            depth: self.depth.checked_sub(1)?,
            is_branch: false,
        })
    }
}

/// Puts one value into one column. A tag of its own is quicker to tell than one that is packed into a field.
#[repr(u8)]
pub(super) enum Step {
    Null,
    Scalar(Scalar),
    /// Bytes of this size, or of any, that must be UTF-8.
    BytesAsText(Option<usize>),
    Enum(usize, Option<Box<ReaderType>>),
    /// One for each of the writer's branches.
    Union(Vec<Step>),
    Struct(Vec<Action>),
    List(Box<Step>),
    Map(Box<Step>),
    RecordAsMap(Vec<(String, Step)>),
    Json(Source, JsonStyle),
    /// A value that the column cannot hold.
    Misfit(Source),
    /// A branch that the reader's union lacks.
    NoBranch(Source),
    Halt(Halt),
}

/// Deals with one member of a record, given all the columns that it could go to.
#[repr(u8)]
pub(super) enum Action {
    Fill {
        step: Step,
        found: Match,
        name: String,
        source: Source,
    },
    /// With its name, if the definition was expected to have it.
    Skip(Source, Option<String>),
    /// One list for each of the writer's branches.
    Choice(Vec<Vec<Action>>),
    /// A map whose keys are the names of members, each after the prefix. Its source is that of the values.
    Entries(Source, String, Arc<Scope>),
    Refuse(Source, Box<Fault>),
    /// The record is null.
    Blank,
    Halt(Halt),
}

pub(super) struct Planner<'a> {
    pub schema: &'a Schema,
    pub steps: usize,
}

impl<'a> Planner<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self { schema, steps: 0 }
    }

    /// Counts a step, and says whether there is room for it.
    pub fn has_room(&mut self) -> bool {
        self.steps += 1;
        self.steps <= STEPS_MAX
    }

    /// The branches of the union at `source`, or `None` for any other type.
    pub fn branches(&self, source: Source) -> Option<Vec<Source>> {
        let Node::Union(branches) = &self.schema.nodes[source.node] else {
            return None;
        };
        let is_branch = self.schema.is_mixed(branches);
        let branch = |&node: &usize| Source {
            node,
            depth: source.depth,
            is_branch,
        };
        Some(branches.iter().map(branch).collect())
    }

    pub fn step(&mut self, source: Source, target: &Target) -> Step {
        if !self.has_room() {
            return Step::Halt(Halt::TooManyValues);
        }
        if let Some(branches) = self.branches(source) {
            let steps = branches.into_iter().map(|branch| self.step(branch, target));
            return Step::Union(steps.collect());
        }
        let schema = self.schema;
        let step = match (&schema.nodes[schema.layout(source.node)], target) {
            (Node::Null, _) => Some(Step::Null),
            (_, Target::Struct(scope)) => Some(self.struct_step(source, scope)),
            (_, Target::Scalar(kind, reader_type)) => {
                Some(self.scalar_step(source, kind, reader_type.as_ref()))
            }
            (Node::Array(item), Target::List(target)) => source
                .inner(*item)
                .map(|item| Step::List(Box::new(self.step(item, target)))),
            (Node::Map(value), Target::Map(target)) => source
                .inner(*value)
                .map(|value| Step::Map(Box::new(self.step(value, target)))),
            (Node::Record(members), Target::Map(target)) => {
                let entries = members.iter().map(|member| {
                    let step = self.step(source.inner(member.node)?, target);
                    Some((member.name.clone(), step))
                });
                entries.collect::<Option<_>>().map(Step::RecordAsMap)
            }
            _ => Some(Step::Misfit(source)),
        };
        step.unwrap_or(Step::Halt(Halt::TooDeep))
    }

    fn scalar_step(&self, source: Source, kind: &Type, reader_type: Option<&ReaderType>) -> Step {
        let schema = self.schema;
        let node = &schema.nodes[source.node];
        match (node, kind) {
            (Node::String | Node::Bytes(_), Type::Binary) => {
                return Step::Scalar(Scalar::Bytes { size: None });
            }
            (Node::Fixed(size, _), Type::Binary) => {
                return Step::Scalar(Scalar::Bytes { size: Some(*size) });
            }
            (_, Type::Binary) => return Step::Misfit(source),
            (Node::Enum(_), _) => {
                return Step::Enum(source.node, reader_type.cloned().map(Box::new));
            }
            _ => {}
        }
        let Some(scalar) = Scalar::of(&schema.nodes[schema.layout(source.node)]) else {
            return match kind {
                Type::String => Step::Json(source, JsonStyle::Text),
                Type::Geometry => Step::Json(source, JsonStyle::Geometry),
                _ => Step::Misfit(source),
            };
        };
        // A logical type only annotates, so either side may lack the other's.
        Step::Scalar(match (scalar, kind, reader_type) {
            (Scalar::Bytes { size }, Type::String, _) => return Step::BytesAsText(size),
            (Scalar::Bytes { size }, Type::Decimal(_, scale), Some(ReaderType::Decimal)) => {
                Scalar::Decimal {
                    size,
                    scale: u16::from(*scale),
                }
            }
            (Scalar::Int, _, Some(ReaderType::Date)) => Scalar::Date,
            (
                Scalar::Int | Scalar::Long,
                _,
                Some(&ReaderType::Timestamp {
                    nanos_per_unit,
                    is_local,
                }),
            ) => Scalar::Timestamp {
                nanos_per_unit,
                is_local,
            },
            (Scalar::Date, ..) if kind.is_number() => Scalar::Int,
            (Scalar::Timestamp { .. }, ..) if kind.is_number() => Scalar::Long,
            _ => scalar,
        })
    }

    /// The struct stands either for a record or for a union.
    fn struct_step(&mut self, source: Source, scope: &Arc<Scope>) -> Step {
        let schema = self.schema;
        if let Some(found) = self.branch_in(source, scope) {
            let label = &schema.labels[source.node];
            let source = Source {
                is_branch: false,
                ..source
            };
            return Step::Struct(vec![self.fill(label, source, found, scope)]);
        }
        let is_the_record = match (
            &schema.nodes[schema.layout(source.node)],
            &scope.reader_type,
        ) {
            (_, Some(ReaderType::Union)) => return Step::NoBranch(source),
            (Node::Record(_), Some(ReaderType::Record(names))) if source.is_branch => {
                let is_named = |name: &&str| names.iter().any(|known| known == short_name(name));
                schema.names_of(source.node).iter().any(is_named)
            }
            (Node::Record(_), _) if source.is_branch => {
                scope.takes_members_of(schema, source.node, "")
            }
            (Node::Map(_), _) => !(source.is_branch && scope.has_branches("")),
            (Node::Record(_), _) => true,
            _ => false,
        };
        if is_the_record {
            Step::Struct(self.members(source, "", scope))
        } else if source.is_branch {
            Step::NoBranch(source)
        } else {
            Step::Misfit(source)
        }
    }

    /// The member for this type, if the struct stands for a union that has one.
    pub fn branch_in(&self, source: Source, scope: &Scope) -> Option<Match> {
        let schema = self.schema;
        let found = scope.branch(schema, source.node, "")?;
        let is_union = match (&scope.reader_type, &schema.nodes[source.node]) {
            (Some(reader_type), _) => *reader_type == ReaderType::Union,
            _ if source.is_branch => true,
            // A map may have the key `map`, and a record a member of its own name.
            (_, Node::Map(_)) => {
                scope.may_be_union && !matches!(scope.targets[found.field], Target::Scalar(..))
            }
            _ => scope.may_be_union && !scope.takes_members_of(schema, source.node, ""),
        };
        Some(found).filter(|_| is_union)
    }

    pub fn fill(&mut self, name: &str, source: Source, found: Match, scope: &Scope) -> Action {
        Action::Fill {
            step: self.step(source, &scope.targets[found.field]),
            found,
            name: name.to_owned(),
            source,
        }
    }
}

/// Says that the reader's union has no place for the writer's branch.
pub(super) fn no_branch(schema: &Schema, source: Source) -> String {
    let label = &schema.labels[source.node];
    format!("the field has no member for the Avro branch `{label:.200}`; add one, or an alias")
}
