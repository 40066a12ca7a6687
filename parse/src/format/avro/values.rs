//! Plans how one value of the writer's schema is read into one column.

use std::sync::Arc;

use super::plan::{MemberPlan, Planner, ValuePlan, WriterType};
use super::target::{Target, TargetFields};
use crate::avro::{DecodeError, JsonStyle, Member, Node, Scalar, short_name};
use crate::connect::Meaning;
use crate::definition::names::Match;
use crate::definition::{ReaderType, Type};

impl Planner<'_> {
    pub fn plan_value(&mut self, written: WriterType, target: &Target) -> ValuePlan {
        if !self.take_step() {
            return ValuePlan::Fail(DecodeError::TooManyValues);
        }
        if let Some(branches) = self.branches(written) {
            let plans = branches
                .into_iter()
                .map(|branch| self.plan_value(branch, target));
            return ValuePlan::Union(plans.collect());
        }
        let schema = self.schema;
        match (&schema.nodes[schema.layout(written.node)], target) {
            (Node::Null, _) => ValuePlan::Null,
            (_, Target::Struct(fields)) => self.plan_struct(written, fields),
            (_, Target::Scalar(kind, reader_type)) => {
                self.plan_scalar(written, kind, reader_type.as_ref())
            }
            (Node::Array(item), Target::List(target)) => match written.child(*item) {
                Some(item) => ValuePlan::List(Box::new(self.plan_value(item, target))),
                None => ValuePlan::Fail(DecodeError::TooDeep),
            },
            (Node::Map(value), Target::Map(target)) => match written.child(*value) {
                Some(value) => ValuePlan::Map(Box::new(self.plan_value(value, target))),
                None => ValuePlan::Fail(DecodeError::TooDeep),
            },
            (Node::Record(members), Target::Map(target)) => {
                self.plan_record_as_map(written, members, target)
            }
            _ => ValuePlan::WrongType(written),
        }
    }

    fn plan_record_as_map(
        &mut self,
        record: WriterType,
        members: &[Member],
        target: &Target,
    ) -> ValuePlan {
        let mut entries = Vec::new();
        for member in members {
            let Some(written) = record.child(member.node) else {
                return ValuePlan::Fail(DecodeError::TooDeep);
            };
            entries.push((member.name.clone(), self.plan_value(written, target)));
        }
        ValuePlan::RecordAsMap(entries)
    }

    fn plan_scalar(
        &self,
        written: WriterType,
        kind: &Type,
        reader_type: Option<&ReaderType>,
    ) -> ValuePlan {
        let schema = self.schema;
        let node = &schema.nodes[written.node];
        match (node, kind) {
            (Node::String | Node::Bytes(_), Type::Binary) => {
                return ValuePlan::Scalar(Scalar::Bytes { size: None });
            }
            (Node::Fixed(size, _), Type::Binary) => {
                return ValuePlan::Scalar(Scalar::Bytes { size: Some(*size) });
            }
            (_, Type::Binary) => return ValuePlan::WrongType(written),
            (Node::Enum(_), _) => {
                return ValuePlan::Enum(written.node, reader_type.cloned().map(Box::new));
            }
            _ if schema.meanings.get(&written.node) == Some(&Meaning::VariableDecimal) => {
                return ValuePlan::Scalar(Scalar::VariableDecimal);
            }
            _ => {}
        }
        let Some(scalar) = Scalar::of(&schema.nodes[schema.layout(written.node)]) else {
            return match kind {
                Type::String => ValuePlan::Json(written, JsonStyle::Text),
                Type::Geometry => ValuePlan::Json(written, JsonStyle::Geometry),
                _ => ValuePlan::WrongType(written),
            };
        };
        if let Scalar::Bytes { size } = scalar
            && *kind == Type::String
        {
            return ValuePlan::BytesAsText(size);
        }
        ValuePlan::Scalar(with_reader_logical_type(scalar, kind, reader_type))
    }

    /// Plans a value for a struct column, which stands either for a record or for a union.
    fn plan_struct(&mut self, written: WriterType, fields: &Arc<TargetFields>) -> ValuePlan {
        let schema = self.schema;
        if let Some(found) = self.union_member_for(written, fields) {
            let label = &schema.labels[written.node];
            let written = WriterType {
                is_mixed_branch: false,
                ..written
            };
            return ValuePlan::Struct(vec![self.plan_fill(label, written, found, fields)]);
        }
        let node = &schema.nodes[schema.layout(written.node)];
        // A branch of a union goes into the struct only if its name or its members show that it
        // belongs there.
        let is_read_as_members = match (node, &fields.reader_type) {
            (_, Some(ReaderType::Union)) => return ValuePlan::MissingBranch(written),
            (Node::Record(_), Some(ReaderType::Record(names))) if written.is_mixed_branch => {
                let is_named = |name: &&str| names.iter().any(|known| known == short_name(name));
                schema.names_of(written.node).iter().any(is_named)
            }
            (Node::Record(_), _) if written.is_mixed_branch => {
                fields.takes_members_of(schema, written.node, "")
            }
            (Node::Map(_), _) => !(written.is_mixed_branch && fields.has_branches("")),
            (Node::Record(_), _) => true,
            _ => false,
        };
        if is_read_as_members {
            ValuePlan::Struct(self.plan_members(written, "", fields))
        } else if written.is_mixed_branch {
            ValuePlan::MissingBranch(written)
        } else {
            ValuePlan::WrongType(written)
        }
    }

    /// The struct's member for this type, if the struct stands for a union and has one.
    pub fn union_member_for(&self, written: WriterType, fields: &TargetFields) -> Option<Match> {
        let schema = self.schema;
        let found = fields.branch(schema, written.node, "")?;
        let is_union = match (&fields.reader_type, &schema.nodes[written.node]) {
            (Some(reader_type), _) => *reader_type == ReaderType::Union,
            _ if written.is_mixed_branch => true,
            // The name alone proves nothing: a map may have the key `map`, and a record may have a
            // member with the record's own name.
            (_, Node::Map(_)) => {
                fields.may_be_union && !matches!(fields.targets[found.field], Target::Scalar(..))
            }
            _ => fields.may_be_union && !fields.takes_members_of(schema, written.node, ""),
        };
        if is_union { Some(found) } else { None }
    }

    pub fn plan_fill(
        &mut self,
        name: &str,
        written: WriterType,
        found: Match,
        fields: &TargetFields,
    ) -> MemberPlan {
        MemberPlan::Fill {
            plan: self.plan_value(written, &fields.targets[found.field]),
            found,
            name: name.to_owned(),
            written,
        }
    }
}

/// A logical type is only an annotation, so the reader may add one that the writer lacks, or drop
/// one.
fn with_reader_logical_type(
    scalar: Scalar,
    kind: &Type,
    reader_type: Option<&ReaderType>,
) -> Scalar {
    match (scalar, kind, reader_type) {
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
    }
}
