//! The definition that a schema stands for.

use std::sync::Arc;

use super::{Input, JsonStyle, Logical, Member, Node, Schema, short_name};
use crate::definition::ddl::TYPE_DEPTH_MAX;
use crate::definition::{Field, ReaderType, Type};
use crate::settings::Limits;

/// Named types that each use the one before twice would otherwise make any number.
const COLUMNS_MAX: usize = 100_000;

struct Walk<'a> {
    schema: &'a Schema,
    open: Vec<usize>,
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
            node = member
                .ok_or_else(|| format!("the schema has no member `{name}`; check format.root"))?
                .node;
        }
        let mut walk = Walk {
            schema: self,
            open: Vec::new(),
            columns: 0,
        };
        Ok(match walk.kind(node) {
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
                self.record(self.filled(branches).next()?)
            }
            _ => None,
        }
    }

    /// That of the values, where the node is an array or a map.
    fn reader_type(&self, node: usize) -> Option<ReaderType> {
        Some(match &self.nodes[node] {
            Node::Array(inner) | Node::Map(inner) => return self.reader_type(*inner),
            Node::Union(branches) if self.is_mixed(branches) => ReaderType::Union,
            Node::Union(branches) => return self.reader_type(self.filled(branches).next()?),
            Node::Record(_) => {
                let names = self.names_of(node).into_iter();
                ReaderType::Record(names.map(|name| short_name(name).to_owned()).collect())
            }
            Node::Enum(_) => ReaderType::Enum {
                default: self.details[&node].default.clone()?,
                symbols: Arc::clone(&self.details[&node].symbols),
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

    /// A default as a definition writes it.
    fn default_of(&self, member: &Member) -> Option<String> {
        let mut bytes = Vec::new();
        let mut json = Vec::new();
        self.write_default(member.node, member.default.as_ref()?, &mut bytes)?;
        let limits = Limits::default();
        Input::new(&bytes, &limits)
            .json(
                self,
                member.node,
                limits.nesting,
                JsonStyle::Default,
                &mut json,
            )
            .ok()?;
        // All but a string stays as it is, so that each number keeps all its digits.
        match &json[..] {
            b"null" => None,
            [b'"', ..] => serde_json::from_slice(&json).ok(),
            _ => String::from_utf8(json).ok(),
        }
    }
}

impl Walk<'_> {
    /// What no column can hold, such as a record within itself, is JSON text.
    fn kind(&mut self, node: usize) -> Type {
        self.columns += 1;
        if self.open.contains(&node)
            || self.open.len() == TYPE_DEPTH_MAX
            || self.columns > COLUMNS_MAX
        {
            return Type::String;
        }
        self.open.push(node);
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
            Node::Array(item) => Type::List(Box::new(self.kind(*item))),
            Node::Map(value) => Type::Map(Box::new(self.kind(*value))),
            Node::Union(branches) => self.union(branches),
            Node::Record(members) if !members.is_empty() => {
                let field = |member: &Member| Field {
                    default: schema.default_of(member),
                    aliases: member.aliases.clone(),
                    reader_type: schema.reader_type(member.node),
                    ..Field::new(&member.name, self.kind(member.node))
                };
                Type::Struct(members.iter().map(field).collect())
            }
            _ => Type::String,
        };
        self.open.pop();
        kind
    }

    fn union(&mut self, branches: &[usize]) -> Type {
        let schema = self.schema;
        let field = |branch: usize| {
            let named = schema.details.get(&branch);
            let aliases = named.iter().flat_map(|named| &named.aliases);
            // The full name tells two branches apart whose short names are the same.
            let mut aliases: Vec<_> = aliases
                .flat_map(|alias| [alias.clone(), short_name(alias).to_owned()])
                .collect();
            aliases.dedup();
            Field {
                aliases: Some(aliases).filter(|aliases| !aliases.is_empty()),
                reader_type: schema.reader_type(branch),
                ..Field::new(&schema.labels[branch], self.kind(branch))
            }
        };
        let mut fields: Vec<_> = schema.filled(branches).map(field).collect();
        if schema.is_mixed(branches) {
            return Type::Struct(fields);
        }
        fields.sort_by_key(|field| matches!(field.kind, Type::Long | Type::Double));
        fields.pop().map_or(Type::String, |widest| widest.kind)
    }
}
