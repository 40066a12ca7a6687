//! The plan for reading a writer's schema into columns.
//!
//! A plan is a tree with two kinds of node. A [`ValuePlan`] reads one value into one given column.
//! A [`MemberPlan`] reads one member of a record, and decides which columns of the row it goes to,
//! if any.
//!
//! Planning never fails. A mismatch becomes a node that rejects the records which reach it, because
//! other records of the same schema may take another branch of a union and be fine.

use std::sync::Arc;

use super::target::TargetFields;
use crate::avro::{DecodeError, JsonStyle, Node, Scalar, Schema};
use crate::definition::ReaderType;
use crate::definition::names::Match;
use crate::reject::Fault;

/// Unions of records that hold unions of records multiply, so a short schema could make a plan of
/// any size.
const STEPS_MAX: usize = 1 << 18;

/// A type at one place in the writer's schema.
#[derive(Debug, Clone, Copy)]
pub(super) struct WriterType {
    pub node: usize,
    /// How many more levels of nesting may open.
    pub depth_left: usize,
    /// Whether it is a branch of a union of several types; see `Schema::is_mixed`.
    pub is_mixed_branch: bool,
}

impl WriterType {
    /// The type of a member or an item of this one, or `None` if that is nested too deeply.
    pub fn child(self, node: usize) -> Option<Self> {
        Some(Self {
            node,
            depth_left: self.depth_left.checked_sub(1)?,
            is_mixed_branch: false,
        })
    }
}

/// How to read one value into one column.
///
/// `repr(u8)` gives it a tag of its own, which is faster to match on than one packed into a field.
#[repr(u8)]
pub(super) enum ValuePlan {
    Null,
    Scalar(Scalar),
    /// Bytes of this size, or of any, that must be UTF-8.
    BytesAsText(Option<usize>),
    /// The node of the writer's enum, and the reader's enum if that has a default.
    Enum(usize, Option<Box<ReaderType>>),
    /// One for each of the writer's branches.
    Union(Vec<ValuePlan>),
    Struct(Vec<MemberPlan>),
    List(Box<ValuePlan>),
    Map(Box<ValuePlan>),
    /// A record that goes into a map column, with each member's name as its key.
    RecordAsMap(Vec<(String, ValuePlan)>),
    /// A nested value that goes into a string or geometry column as JSON text.
    Json(WriterType, JsonStyle),
    /// A value that the column cannot hold.
    WrongType(WriterType),
    /// A branch that the reader's union lacks.
    MissingBranch(WriterType),
    /// Planning went too deep or took too many steps. A record that gets here is rejected.
    Fail(DecodeError),
}

/// How to read one member of a record into a row.
#[repr(u8)]
pub(super) enum MemberPlan {
    /// Reads the member into the field that its name matches.
    Fill {
        plan: ValuePlan,
        found: Match,
        name: String,
        written: WriterType,
    },
    /// Skips the member. It has a name if it is to be reported as an unknown field.
    Skip(WriterType, Option<String>),
    /// One list of plans for each of the writer's branches.
    Union(Vec<Vec<MemberPlan>>),
    /// A map whose entries are read as members, each named by `prefix` and its key.
    MapEntries {
        value: WriterType,
        prefix: String,
        fields: Arc<TargetFields>,
    },
    /// Skips the member, and rejects the record with this fault.
    Reject(WriterType, Box<Fault>),
    /// The whole record is null, and counts as blank.
    NullRecord,
    /// Planning went too deep or took too many steps. A record that gets here is rejected.
    Fail(DecodeError),
}

pub(super) struct Planner<'a> {
    pub schema: &'a Schema,
    /// How many nodes have been planned.
    pub steps: usize,
}

impl<'a> Planner<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self { schema, steps: 0 }
    }

    /// Counts a step, and says whether there is room for it.
    pub fn take_step(&mut self) -> bool {
        self.steps += 1;
        self.steps <= STEPS_MAX
    }

    /// The branches of a union, or `None` for any other type.
    pub fn branches(&self, written: WriterType) -> Option<Vec<WriterType>> {
        let Node::Union(branches) = &self.schema.nodes[written.node] else {
            return None;
        };
        let is_mixed_branch = self.schema.is_mixed(branches);
        let branch = |&node: &usize| WriterType {
            node,
            depth_left: written.depth_left,
            is_mixed_branch,
        };
        Some(branches.iter().map(branch).collect())
    }
}

/// Says that the reader's union has no place for the writer's branch.
pub(super) fn missing_branch_reason(schema: &Schema, written: WriterType) -> String {
    let label = &schema.labels[written.node];
    format!(
        "the field has no member for the Avro union branch `{label:.200}`; add a member or an \
         alias for it"
    )
}
