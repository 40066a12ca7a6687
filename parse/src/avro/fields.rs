//! Derives the fields of a definition from an Avro schema.
//!
//! A record becomes a struct. A union of null and one type becomes that type, and a union of
//! several types becomes a struct with one member for each. What no column can hold, such as a
//! record inside itself, becomes JSON text.

use std::sync::Arc;

use serde_json::Map;

use super::{Input, JsonStyle, Logical, Member, Node, Schema, short_name};
use crate::connect::Meaning;
use crate::definition::ddl::TYPE_DEPTH_MAX;
use crate::definition::{Field, ReaderType, Type};
use crate::derive::COLUMNS_MAX;
use crate::settings::Limits;

struct TypeMapper<'a> {
    schema: &'a Schema,
    /// The nodes around the one that is being mapped.
    ancestors: Vec<usize>,
    /// How many nodes have been mapped.
    columns: usize,
}

impl Schema {
    /// The members of the record that `root` leads to, or else one field named `value`.
    pub fn fields(&self, root: &[String]) -> Result<Vec<Field>, String> {
        let mut node = self.root;
        for name in root {
            let members = match self.record(node).map(|record| &self.nodes[record]) {
                Some(Node::Record(members)) => &members[..],
                _ => &[],
            };
            let member = members.iter().find(|member| member.name == *name);
            let Some(member) = member else {
                return Err(format!(
                    "the schema has no member `{name}`; check format.root"
                ));
            };
            node = member.node;
        }
        let mut mapper = TypeMapper {
            schema: self,
            ancestors: Vec::new(),
            columns: 0,
        };
        Ok(match mapper.type_of(node) {
            Type::Struct(fields) if self.record(node).is_some() => fields,
            kind => vec![Field {
                reader_type: self.reader_type(node),
                ..Field::new("value", kind)
            }],
        })
    }

    /// The node itself if it is a record, or the record in a union of it and null.
    pub fn record(&self, node: usize) -> Option<usize> {
        match &self.nodes[node] {
            Node::Record(_) => Some(node),
            Node::Union(branches) if !self.is_mixed(branches) => {
                self.record(self.non_null_branches(branches).next()?)
            }
            _ => None,
        }
    }

    /// What schema resolution needs to know of this type, or of its items if it is an array or a
    /// map.
    fn reader_type(&self, node: usize) -> Option<ReaderType> {
        Some(match &self.nodes[node] {
            Node::Array(inner) | Node::Map(inner) => return self.reader_type(*inner),
            Node::Union(branches) if self.is_mixed(branches) => ReaderType::Union,
            Node::Union(branches) => {
                return self.reader_type(self.non_null_branches(branches).next()?);
            }
            Node::Record(_) => {
                let names = self.names_of(node).into_iter();
                ReaderType::Record(names.map(|name| short_name(name).to_owned()).collect())
            }
            Node::Enum(_) => ReaderType::Enum {
                default: self.named_types[&node].default.clone()?,
                symbols: Arc::clone(&self.named_types[&node].symbols),
            },
            Node::Int(Logical::Date) => ReaderType::Date,
            &Node::Long(Logical::Timestamp {
                nanos_per_unit,
                is_local,
            }) => ReaderType::Timestamp {
                nanos_per_unit,
                is_local,
            },
            Node::Bytes(Logical::Decimal { .. }) | Node::Fixed(_, Logical::Decimal { .. }) => {
                ReaderType::Decimal
            }
            _ => return None,
        })
    }

    /// A member's default as a definition writes it. Encoding and decoding it applies its logical
    /// type.
    fn default_of(&self, member: &Member) -> Option<String> {
        let mut bytes = Vec::new();
        let mut json = Vec::new();
        self.write_default(member.node, member.default.as_ref()?, &mut bytes)?;
        let limits = Limits::default();
        let mut input = Input::new(&bytes, &limits);
        input
            .json(
                self,
                member.node,
                limits.nesting,
                JsonStyle::Default,
                &mut json,
            )
            .ok()?;
        // Only a string is parsed. The rest stays as text, so that each number keeps all its
        // digits.
        match &json[..] {
            b"null" => None,
            [b'"', ..] => serde_json::from_slice(&json).ok(),
            _ => String::from_utf8(json).ok(),
        }
    }
}

impl TypeMapper<'_> {
    fn type_of(&mut self, node: usize) -> Type {
        self.columns += 1;
        let is_recursive = self.ancestors.contains(&node);
        if is_recursive || self.ancestors.len() == TYPE_DEPTH_MAX || self.columns > COLUMNS_MAX {
            return Type::String;
        }
        if let Some(kind) = self.connect_type(node) {
            return kind;
        }
        self.ancestors.push(node);
        let schema = self.schema;
        let kind = match &schema.nodes[node] {
            Node::Boolean => Type::Boolean,
            Node::Int(Logical::Date) => Type::Date,
            Node::Int(_) => Type::Integer,
            Node::Long(Logical::Plain) => Type::Long,
            Node::Long(_) => Type::Timestamp,
            Node::Float => Type::Float,
            Node::Double => Type::Double,
            Node::Bytes(logical) | Node::Fixed(_, logical) => match *logical {
                Logical::Decimal { precision, scale } => {
                    Type::decimal(precision, scale).unwrap_or(Type::String)
                }
                Logical::Uuid => Type::String,
                Logical::Duration => Type::Struct(
                    ["months", "days", "millis"]
                        .map(|name| Field::new(name, Type::Long))
                        .into(),
                ),
                _ => Type::Binary,
            },
            Node::Array(item) => Type::List(Box::new(self.type_of(*item))),
            Node::Map(value) => Type::Map(Box::new(self.type_of(*value))),
            Node::Union(branches) => self.type_of_union(branches),
            Node::Record(members) if !members.is_empty() => {
                let field = |member: &Member| Field {
                    default: schema.default_of(member),
                    aliases: member.aliases.clone(),
                    reader_type: schema.reader_type(member.node),
                    ..Field::new(&member.name, self.type_of(member.node))
                };
                Type::Struct(members.iter().map(field).collect())
            }
            _ => Type::String,
        };
        self.ancestors.pop();
        kind
    }

    /// The type that Kafka Connect's name gives a node. Only a field itself can be a geometry.
    fn connect_type(&self, node: usize) -> Option<Type> {
        let meaning = *self.schema.meanings.get(&node)?;
        let is_level = |&&ancestor: &&usize| match &self.schema.nodes[ancestor] {
            Node::Union(branches) => self.schema.is_mixed(branches),
            _ => true,
        };
        let depth = self.ancestors.iter().filter(is_level).count();
        if meaning == Meaning::Geometry && depth > 1 {
            return None;
        }
        Some(meaning.field_type(&Map::new()))
    }

    fn type_of_union(&mut self, branches: &[usize]) -> Type {
        let schema = self.schema;
        let mut fields = Vec::new();
        for branch in schema.non_null_branches(branches) {
            fields.push(Field {
                aliases: branch_aliases(schema, branch),
                reader_type: schema.reader_type(branch),
                ..Field::new(&schema.labels[branch], self.type_of(branch))
            });
        }
        if schema.is_mixed(branches) {
            return Type::Struct(fields);
        }
        // There is one type left, or numbers of one kind, which the widest of them can all hold.
        fields.sort_by_key(|field| matches!(field.kind, Type::Long | Type::Double));
        fields.pop().map_or(Type::String, |widest| widest.kind)
    }
}

/// The aliases of a named type, each with and without its namespace. The full name tells two
/// branches apart whose short names are the same.
fn branch_aliases(schema: &Schema, branch: usize) -> Option<Vec<String>> {
    let mut aliases = Vec::new();
    for alias in &schema.named_types.get(&branch)?.aliases {
        aliases.push(alias.clone());
        aliases.push(short_name(alias).to_owned());
    }
    aliases.dedup();
    if aliases.is_empty() {
        None
    } else {
        Some(aliases)
    }
}
