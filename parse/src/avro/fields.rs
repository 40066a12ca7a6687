//! The definition that a schema stands for.

use super::{Logical, Member, Node, Purpose, Schema};
use crate::ddl::TYPE_DEPTH_MAX;
use crate::definition::{Field, Type, default_text};

/// Named types that each use the one before twice would otherwise make any number.
const COLUMNS_MAX: usize = 100_000;

struct Walk<'a> {
    schema: &'a Schema,
    open: Vec<usize>,
    columns: usize,
}

impl Schema {
    /// A record's members, or else one field named `value`.
    pub fn fields(&self) -> Vec<Field> {
        let mut walk = Walk {
            schema: self,
            open: Vec::new(),
            columns: 0,
        };
        match walk.kind(self.root) {
            Type::Struct(fields) if self.record(self.root).is_some() => fields,
            other => vec![Field::new("value", other)],
        }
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

    /// A default as the JSON that a record with that value is rewritten to.
    fn default_of(&self, member: &Member) -> Option<String> {
        let mut bytes = Vec::new();
        let mut json = Vec::new();
        self.write_default(member.node, member.default.as_ref()?, &mut bytes)?;
        self.read(
            member.node,
            &bytes,
            Purpose {
                limits: &Default::default(),
                fields: Some(&[]),
                has_binary: false,
            },
            &mut json,
        )
        .ok()?;
        default_text(&serde_json::from_slice(&json).ok()?).map(|text| match json.first() {
            // A number keeps all its digits.
            Some(b'-' | b'0'..=b'9') => String::from_utf8_lossy(&json).into_owned(),
            _ => text,
        })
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
        let mut fields: Vec<_> = schema
            .filled(branches)
            .map(|branch| Field::new(&schema.labels[branch], self.kind(branch)))
            .collect();
        if schema.is_mixed(branches) {
            return Type::Struct(fields);
        }
        fields.sort_by_key(|field| matches!(field.kind, Type::Long | Type::Double));
        fields.pop().map_or(Type::String, |widest| widest.kind)
    }
}
