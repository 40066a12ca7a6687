//! The plan for reading a message type into columns, and how it is made.
//!
//! A [`MessagePlan`] has one [`MemberPlan`] for each member of the type, in the order of their numbers.
//! Planning never fails. A mismatch becomes a node that rejects the records which have that member.

use std::collections::{HashMap, HashSet};

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use crate::definition::names::{Closeness, FieldNames, Match};
use crate::definition::{Field, ReaderType, Type};
use crate::protobuf::{Scalar, WellKnown, WireType, absent_value};
use crate::settings::Format;

pub(super) struct MessagePlan {
    pub descriptor: MessageDescriptor,
    pub members: Vec<MemberPlan>,
}

pub(super) struct MemberPlan {
    pub member: FieldDescriptor,
    pub number: u32,
    /// That of the member before it, or 0.
    pub previous_number: u32,
    /// That of one of its values.
    pub wire_type: WireType,
    pub is_repeated: bool,
    /// A bit for the `oneof` that it shares with other members, or none. Several may have the same.
    pub oneof_bit: u64,
    /// The encoded value that stands in for a missing one.
    pub absent: Option<Vec<u8>>,
    /// With the prefix that flattening gives it.
    pub name: String,
    pub action: Action,
}

pub(super) enum Action {
    Fill(Match, ColumnPlan),
    /// Its members fill fields of the same row.
    Flatten(MessagePlan),
    /// It leads to the record.
    Root(MessagePlan),
    /// It is a member of the record, and has no field.
    Unknown,
    Skip,
}

/// How all the values of a member go into one column.
pub(super) enum ColumnPlan {
    Single(ValuePlan),
    List(ValuePlan),
    /// The plan of an entry, whose key and value fill the map's two columns.
    Map(MessagePlan),
    /// A list or a map that is kept as JSON text.
    Json,
    WrongType,
}

/// How one value goes into one column.
pub(super) enum ValuePlan {
    Scalar(Scalar),
    /// The names of an enum's numbers.
    Symbol(HashMap<i32, String>),
    WellKnown(WellKnown),
    Struct(MessagePlan),
    Json(MessageDescriptor),
    WrongType,
}

/// The fields of a record or of a struct, as members are matched to them.
struct Targets<'a> {
    fields: &'a [Field],
    names: FieldNames,
    by_number: HashMap<(&'a str, u32), usize>,
    flattens: bool,
    /// The fields that a member fills already.
    taken: HashSet<usize>,
}

impl<'a> Targets<'a> {
    fn new(fields: &'a [Field], flattens: bool) -> Self {
        let mut by_number = HashMap::new();
        for (index, field) in fields.iter().enumerate() {
            if let Some(ReaderType::Numbered { message, number }) = &field.reader_type {
                by_number.insert((message.as_str(), *number), index);
            }
        }
        Self {
            fields,
            names: FieldNames::new(fields, None),
            by_number,
            flattens,
            taken: HashSet::new(),
        }
    }

    /// A member has the field of its number if the definition comes from its own type, whose members
    /// may have been renamed since.
    fn find(&self, member: &FieldDescriptor, prefix: &str) -> Option<Match> {
        let key = (member.parent_message().full_name(), member.number());
        if let Some(&field) = self.by_number.get(&key) {
            let closeness = Closeness::Exact;
            return Some(Match { field, closeness });
        }
        let by_name = self.names.find(&format!("{prefix}{}", member.name()));
        let mut found =
            by_name.or_else(|| self.names.find(&format!("{prefix}{}", member.json_name())))?;
        if self.fields[found.field].reader_type.is_some() {
            found.closeness = Closeness::Loose;
        }
        Some(found)
    }

    /// Plans the members that `is_wanted` accepts, and skips the others.
    fn plan(
        &mut self,
        descriptor: &MessageDescriptor,
        prefix: &str,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> MessagePlan {
        let mut plan = MessagePlan::skipping(descriptor);
        let mut matches = Vec::new();
        for (index, member) in plan.members.iter_mut().enumerate() {
            if is_wanted(member.member.name()) {
                member.name.insert_str(0, prefix);
                matches.push((self.find(&member.member, prefix), index));
            }
        }
        // The closest member gets a field. Those with no field come last, and may be flattened.
        matches.sort_by_key(|(found, _)| std::cmp::Reverse(found.map(|found| found.closeness)));
        for (found, index) in matches {
            let member = &mut plan.members[index];
            member.action = match (found, member.member.kind()) {
                (Some(found), _) if self.taken.insert(found.field) => Action::Fill(
                    found,
                    plan_column(&member.member, &self.fields[found.field].kind),
                ),
                (None, Kind::Message(inner))
                    if !member.is_repeated && self.names.takes(&member.name, self.flattens) =>
                {
                    Action::Flatten(self.plan(&inner, &format!("{}_", member.name), &|_| true))
                }
                _ => Action::Unknown,
            };
        }
        plan
    }

    fn follow_root(
        &mut self,
        descriptor: &MessageDescriptor,
        root: &[String],
        format: &Format,
    ) -> Result<MessagePlan, String> {
        let Some((name, rest)) = root.split_first() else {
            return Ok(self.plan(descriptor, "", &|_| true));
        };
        let member = descriptor.get_field_by_name(name);
        let Some(Kind::Message(inner)) = member.as_ref().map(FieldDescriptor::kind) else {
            let type_name = descriptor.full_name();
            return Err(format!(
                "`{type_name}` has no member `{name}` of a message type"
            ));
        };
        // The record is planned first, so that the nearest member gets a field.
        let inner_plan = self.follow_root(&inner, rest, format)?;
        if self.taken.is_empty() {
            return Err(format!(
                "`{}` contains none of the fields",
                inner.full_name()
            ));
        }
        let is_inherited = |own: &str| own != name && format.inherits(own);
        let mut plan = self.plan(descriptor, "", &is_inherited);
        for member in &mut plan.members {
            if matches!(member.action, Action::Unknown) {
                member.action = Action::Skip;
            }
        }
        let index = plan.members.iter().position(|member| member.name == *name);
        let leading = &mut plan.members[index.expect("it was found above")];
        leading.action = Action::Root(inner_plan);
        Ok(plan)
    }
}

impl MessagePlan {
    /// The plan of a whole message. The error says why `format.root` leads nowhere.
    pub fn new(
        descriptor: &MessageDescriptor,
        fields: &[Field],
        format: &Format,
    ) -> Result<Self, String> {
        let mut targets = Targets::new(fields, format.flatten == Some(true));
        targets.follow_root(descriptor, &format.root_path(), format)
    }

    fn skipping(descriptor: &MessageDescriptor) -> Self {
        let mut members: Vec<MemberPlan> = Vec::new();
        for member in descriptor.fields() {
            let is_shared = member
                .containing_oneof()
                .is_some_and(|oneof| oneof.fields().len() > 1);
            let oneof_index = member.field_descriptor_proto().oneof_index() % 64;
            let is_repeated = member.is_list() || member.is_map();
            members.push(MemberPlan {
                number: member.number(),
                previous_number: members.last().map_or(0, |previous| previous.number),
                wire_type: WireType::of(&member),
                is_repeated,
                oneof_bit: u64::from(is_shared) << oneof_index,
                absent: if is_repeated {
                    None
                } else {
                    absent_value(&member)
                },
                name: member.name().to_owned(),
                action: Action::Skip,
                member,
            });
        }
        Self {
            descriptor: descriptor.clone(),
            members,
        }
    }

    /// The member that leads to the record, with the plan of its type.
    pub fn root(&self) -> Option<(&MemberPlan, &Self)> {
        self.members.iter().find_map(|member| match &member.action {
            Action::Root(inner) => Some((member, inner)),
            _ => None,
        })
    }

    /// Whether the root path leads through a repeated member.
    pub fn has_many_records(&self) -> bool {
        self.root()
            .is_some_and(|(member, inner)| member.is_repeated || inner.has_many_records())
    }

    #[inline]
    pub fn member(&self, number: u64) -> Option<&MemberPlan> {
        let found = self
            .members
            .binary_search_by_key(&number, |member| member.number.into());
        found.ok().map(|index| &self.members[index])
    }
}

fn plan_column(member: &FieldDescriptor, kind: &Type) -> ColumnPlan {
    match (member.kind(), kind) {
        (Kind::Message(entry), Type::Map(value)) if member.is_map() => {
            // A key is never null, and whatever its type, it is read as text.
            let fields = [
                Field::new("key", Type::String),
                Field::new("value", *value.clone()),
            ];
            ColumnPlan::Map(Targets::new(&fields, false).plan(&entry, "", &|_| true))
        }
        (written, Type::List(item)) if member.is_list() || member.is_map() => {
            ColumnPlan::List(plan_value(&written, item))
        }
        (_, Type::String | Type::Geometry) if member.is_list() || member.is_map() => {
            ColumnPlan::Json
        }
        _ if member.is_list() || member.is_map() => ColumnPlan::WrongType,
        (written, _) => ColumnPlan::Single(plan_value(&written, kind)),
    }
}

fn plan_value(written: &Kind, kind: &Type) -> ValuePlan {
    match (written, kind) {
        (Kind::Message(message), Type::Struct(fields)) => {
            ValuePlan::Struct(Targets::new(fields, false).plan(message, "", &|_| true))
        }
        (_, Type::Struct(_) | Type::List(_) | Type::Map(_)) => ValuePlan::WrongType,
        (Kind::Message(message), _) => match WellKnown::of(message) {
            Some(WellKnown::Wrapper(Scalar::String)) if *kind == Type::Binary => {
                ValuePlan::WellKnown(WellKnown::Wrapper(Scalar::Bytes))
            }
            Some(known) => ValuePlan::WellKnown(known),
            None if matches!(kind, Type::String | Type::Geometry) => {
                ValuePlan::Json(message.clone())
            }
            None => ValuePlan::WrongType,
        },
        (Kind::String | Kind::Bytes, Type::Binary) => ValuePlan::Scalar(Scalar::Bytes),
        (_, Type::Binary) => ValuePlan::WrongType,
        (Kind::Enum(symbols), Type::String) => {
            let mut names = HashMap::new();
            for symbol in symbols.values() {
                names
                    .entry(symbol.number())
                    .or_insert_with(|| symbol.name().to_owned());
            }
            ValuePlan::Symbol(names)
        }
        _ => Scalar::of(written).map_or(ValuePlan::WrongType, ValuePlan::Scalar),
    }
}
