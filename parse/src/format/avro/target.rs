//! The definition's fields, arranged to play the part of the reader's schema.
//!
//! A union of several types is read as a struct with one member for each branch, named after the
//! branch's type. A definition that was derived from a schema says which structs are such unions.
//! In one that the user wrote, only the names and types of the members can show it.

use std::sync::Arc;

use crate::avro::{Node, Schema, short_name};
use crate::definition::names::{Closeness, FieldNames, Match};
use crate::definition::{Field, ReaderType, Type};

/// Avro's types that have no name of their own, so that their branch is named after the type.
const UNNAMED_TYPES: [&str; 9] = [
    "boolean", "int", "long", "float", "double", "bytes", "string", "array", "map",
];

/// The column that a value goes to.
pub(super) enum Target {
    Scalar(Type, Option<ReaderType>),
    Struct(Arc<TargetFields>),
    List(Box<Target>),
    Map(Box<Target>),
}

impl Target {
    fn new(kind: &Type, reader_type: Option<&ReaderType>) -> Self {
        match kind {
            Type::Struct(fields) => {
                Self::Struct(Arc::new(TargetFields::new(fields, reader_type, false)))
            }
            Type::List(item) => Self::List(Box::new(Self::new(item, reader_type))),
            Type::Map(value) => Self::Map(Box::new(Self::new(value, reader_type))),
            _ => Self::Scalar(kind.clone(), reader_type.cloned()),
        }
    }
}

/// The fields of the record, or the members of a struct.
pub(super) struct TargetFields {
    pub names: FieldNames,
    pub targets: Vec<Target>,
    pub reader_type: Option<ReaderType>,
    /// Whether a nested record that is not a field has its members read as `outer_inner`.
    pub flattens: bool,
    /// Whether every member has the name and type of a possible branch. In
    /// `struct<lat: double, long: double>`, `long` has, but `lat` has not.
    pub may_be_union: bool,
    /// The short name and index of each member whose name has a namespace.
    namespaced: Vec<(String, usize)>,
    /// The names of the members whose type cannot stand for a record, an enum or a fixed.
    primitive_names: Vec<String>,
}

/// Whether a record, an enum or a fixed could be read as this field.
fn may_be_named_type(field: &Field) -> bool {
    matches!(
        field.kind,
        Type::Struct(_) | Type::String | Type::Binary | Type::Decimal(..)
    )
}

fn may_be_branch(field: &Field) -> bool {
    may_be_named_type(field) || UNNAMED_TYPES.contains(&field.name.as_str())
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

impl TargetFields {
    pub fn new(fields: &[Field], reader_type: Option<&ReaderType>, flattens: bool) -> Self {
        let mut targets = Vec::new();
        let mut namespaced = Vec::new();
        let mut primitive_names = Vec::new();
        for (index, field) in fields.iter().enumerate() {
            targets.push(Target::new(&field.kind, field.reader_type.as_ref()));
            if field.name.contains('.') {
                namespaced.push((short_name(&field.name).to_owned(), index));
            }
            if !may_be_named_type(field) {
                primitive_names.push(field.name.clone());
            }
        }
        Self {
            names: FieldNames::new(fields, None),
            targets,
            reader_type: reader_type.cloned(),
            flattens,
            may_be_union: fields.iter().all(may_be_branch),
            namespaced,
            primitive_names,
        }
    }

    /// The member that takes a branch of the type `node`: one with the type's name, or else one of
    /// a type that it can be promoted to. `prefix` comes before the names of flattened fields.
    pub fn branch(&self, schema: &Schema, node: usize, prefix: &str) -> Option<Match> {
        let names = schema.names_of(node);
        if let Some(found) = names.iter().find_map(|name| self.find(prefix, name)) {
            return Some(found);
        }
        if prefix.is_empty()
            && let Some(found) = self.find_in_any_namespace(short_name(names[0]))
        {
            return Some(found);
        }
        self.find_promotion(&schema.nodes[node], prefix)
    }

    fn find(&self, prefix: &str, name: &str) -> Option<Match> {
        self.names.find_exact(&format!("{prefix}{name}"))
    }

    fn find_in_any_namespace(&self, short: &str) -> Option<Match> {
        let &(_, field) = self.namespaced.iter().find(|(name, _)| name == short)?;
        Some(Match {
            field,
            closeness: Closeness::Alias,
        })
    }

    /// The first member that the type can be promoted to. `float` is the last resort, since it
    /// loses digits.
    fn find_promotion(&self, node: &Node, prefix: &str) -> Option<Match> {
        let names = promotions(node);
        let first_but_float = names
            .iter()
            .filter(|&&name| name != "float")
            .filter_map(|name| self.find(prefix, name))
            .min_by_key(|found| found.field);
        if first_but_float.is_none() && names.contains(&"float") {
            return self.find(prefix, "float");
        }
        first_but_float
    }

    /// Whether the flattened fields that start with `prefix` are clearly the branches of a union,
    /// because at least two are named after types.
    pub fn has_branches(&self, prefix: &str) -> bool {
        let is_field = |name: &&str| self.find(prefix, name).is_some();
        UNNAMED_TYPES.into_iter().filter(is_field).count() >= 2
    }

    /// As `may_be_union`, for the flattened fields that start with `prefix`. A field with a further
    /// `_` may be part of a branch that is a record.
    pub fn may_have_branches(&self, prefix: &str) -> bool {
        self.primitive_names
            .iter()
            .filter_map(|name| name.strip_prefix(prefix))
            .all(|rest| UNNAMED_TYPES.contains(&rest) || rest.contains('_'))
    }

    /// Whether a member with this name would fill any field.
    pub fn takes(&self, name: &str) -> bool {
        self.names.takes(name, self.flattens)
    }

    /// Whether the node is a record with a member that would fill a field, given `prefix` before
    /// its name.
    pub fn takes_members_of(&self, schema: &Schema, node: usize, prefix: &str) -> bool {
        let Node::Record(members) = &schema.nodes[schema.layout(node)] else {
            return false;
        };
        members
            .iter()
            .any(|member| self.takes(&format!("{prefix}{}", member.name)))
    }
}
