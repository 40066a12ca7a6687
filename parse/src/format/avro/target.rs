//! The feed's fields, in the part of the reader's schema.
//!
//! A union of several types is a struct with a member for each branch, named as the branch's type. A definition that
//! comes from a schema says which structs those are. In one that is written out, only the members' names show it.

use std::sync::Arc;

use crate::avro::{Node, Schema, short_name};
use crate::definition::names::{Closeness, FieldNames, Match};
use crate::definition::{Field, ReaderType, Type};

const UNNAMED_TYPES: [&str; 9] = [
    "boolean", "int", "long", "float", "double", "bytes", "string", "array", "map",
];

/// The column that a value goes to.
pub(super) enum Target {
    Scalar(Type, Option<ReaderType>),
    Struct(Arc<Scope>),
    List(Box<Target>),
    Map(Box<Target>),
}

impl Target {
    fn new(kind: &Type, reader_type: Option<&ReaderType>) -> Self {
        match kind {
            Type::Struct(fields) => Self::Struct(Arc::new(Scope::new(fields, reader_type, false))),
            Type::List(item) => Self::List(Box::new(Self::new(item, reader_type))),
            Type::Map(value) => Self::Map(Box::new(Self::new(value, reader_type))),
            _ => Self::Scalar(kind.clone(), reader_type.cloned()),
        }
    }
}

/// The fields of the record, or the members of a struct.
pub(super) struct Scope {
    pub names: FieldNames,
    pub targets: Vec<Target>,
    pub reader_type: Option<ReaderType>,
    /// The members of a record that is no field count as this one's own.
    pub flattens: bool,
    /// Each member has the name and type of a possible branch. `struct<lat: double, long: double>` has not.
    pub may_be_union: bool,
    /// The members whose names have a namespace, by their short names.
    qualified: Vec<(String, usize)>,
    /// The members of a type that no record, enum or fixed is read as.
    plain_names: Vec<String>,
}

fn may_be_named_type(field: &Field) -> bool {
    matches!(
        field.kind,
        Type::Struct(_) | Type::String | Type::Binary | Type::Decimal(..)
    )
}

fn may_be_branch(field: &Field) -> bool {
    may_be_named_type(field) || UNNAMED_TYPES.contains(&&*field.name)
}

/// The types that the specification promotes a type to.
fn promotions(node: &Node) -> &'static [&'static str] {
    match node {
        Node::Int(_) => &["long", "double", "float"],
        Node::Long(_) => &["double", "float"],
        Node::Float => &["double"],
        Node::String => &["bytes"],
        Node::Bytes(_) => &["string"],
        _ => &[],
    }
}

impl Scope {
    pub fn new(fields: &[Field], reader_type: Option<&ReaderType>, flattens: bool) -> Self {
        let target = |field: &Field| Target::new(&field.kind, field.reader_type.as_ref());
        let qualified = (0..fields.len())
            .filter(|&field| fields[field].name.contains('.'))
            .map(|field| (short_name(&fields[field].name).to_owned(), field));
        let plain = fields.iter().filter(|field| !may_be_named_type(field));
        Self {
            plain_names: plain.map(|field| field.name.clone()).collect(),
            names: FieldNames::new(fields, None),
            targets: fields.iter().map(target).collect(),
            reader_type: reader_type.cloned(),
            flattens,
            may_be_union: fields.iter().all(may_be_branch),
            qualified: qualified.collect(),
        }
    }

    /// The member that takes a branch of this type: its namesake, or else one that it can be promoted to. Of those,
    /// the first counts, but `float` comes last since it loses digits. `prefix` stands before flattened names.
    pub fn branch(&self, schema: &Schema, node: usize, prefix: &str) -> Option<Match> {
        let find = |name: &str| self.names.find_as_spelt(&format!("{prefix}{name}"));
        let names = schema.names_of(node);
        let in_another_namespace = || {
            let short = short_name(names[0]);
            let (_, field) = self.qualified.iter().find(|(name, _)| name == short)?;
            Some(Match {
                field: *field,
                closeness: Closeness::Alias,
            })
        };
        let promoted = || {
            let found = promotions(&schema.nodes[node])
                .iter()
                .filter_map(|&name| Some((name == "float", find(name)?)));
            let (_, first) = found.min_by_key(|(is_float, found)| (*is_float, found.field))?;
            Some(first)
        };
        let namesake = names.iter().find_map(|name| find(name));
        namesake
            .or_else(|| in_another_namespace().filter(|_| prefix.is_empty()))
            .or_else(promoted)
    }

    /// Whether the flattened fields after `prefix` are the branches of a union.
    pub fn has_branches(&self, prefix: &str) -> bool {
        let is_field = |name: &&str| {
            self.names
                .find_as_spelt(&format!("{prefix}{name}"))
                .is_some()
        };
        UNNAMED_TYPES.into_iter().filter(is_field).count() >= 2
    }

    /// As `may_be_union`, for the flattened fields after `prefix`. One with a further `_` may be part of a record.
    pub fn may_have_branches(&self, prefix: &str) -> bool {
        self.plain_names
            .iter()
            .filter_map(|name| name.strip_prefix(prefix))
            .all(|rest| UNNAMED_TYPES.contains(&rest) || rest.contains('_'))
    }

    /// Whether a member with this name would fill any field.
    pub fn takes(&self, name: &str) -> bool {
        self.names.find(name).is_some()
            || self.flattens && self.names.has_prefix(&format!("{name}_"))
    }

    /// Whether the node is a record of which some member would.
    pub fn takes_members_of(&self, schema: &Schema, node: usize, prefix: &str) -> bool {
        let Node::Record(members) = &schema.nodes[schema.layout(node)] else {
            return false;
        };
        members
            .iter()
            .any(|member| self.takes(&format!("{prefix}{}", member.name)))
    }
}
