//! An Avro schema, as a list of types.
//!
//! Types are [`Node`]s that refer to each other by their index in the list, because a record may
//! contain itself. `super::schema_parser` builds the list from JSON.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use crate::connect::Meaning;

/// The logical type that annotates an int, a long, bytes or a fixed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Logical {
    /// There is none, or one that is not known.
    Plain,
    Date,
    Timestamp {
        nanos_per_unit: i64,
        is_local: bool,
    },
    Decimal {
        precision: u64,
        scale: u64,
    },
    Uuid,
    Duration,
    /// One of the three numbers in a duration. No schema names it.
    DurationPart,
}

/// A field of a record. It is called a member to tell it from a field of the definition.
#[derive(Debug)]
pub struct Member {
    pub name: String,
    pub node: usize,
    pub default: Option<Value>,
    pub aliases: Option<Vec<String>>,
}

/// One type. Each `usize` is the index of another node, except for the size of `Fixed`.
#[derive(Debug)]
pub enum Node {
    Null,
    Boolean,
    Int(Logical),
    Long(Logical),
    Float,
    Double,
    Bytes(Logical),
    String,
    Fixed(usize, Logical),
    Enum(Vec<String>),
    Array(usize),
    Map(usize),
    Union(Vec<usize>),
    Record(Vec<Member>),
}

/// What a record, an enum or a fixed has beyond its encoding.
#[derive(Debug)]
pub(super) struct NamedType {
    pub full_name: String,
    pub aliases: Vec<String>,
    /// An enum's default, which replaces any symbol that it lacks.
    pub default: Option<String>,
    /// An enum's symbols, shared by every field of its type.
    pub symbols: Arc<HashSet<String>>,
}

/// A name without its namespace.
pub(crate) fn short_name(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, short)| short)
}

#[derive(Debug, Default)]
pub struct Schema {
    pub nodes: Vec<Node>,
    /// Each node's type name. It has its namespace only where an earlier one has the same name.
    pub labels: Vec<String>,
    /// The details of each named type, by its node.
    pub(super) named_types: HashMap<usize, NamedType>,
    /// What Kafka Connect's names say of strings and records, by their nodes.
    pub(crate) meanings: HashMap<usize, Meaning>,
    /// The node of a made-up record with the three parts of a duration, if the schema has any
    /// duration.
    pub(super) duration: Option<usize>,
    /// The node of the top-level type.
    pub root: usize,
}

impl Schema {
    /// The node that describes a value's parts. That is the node itself, unless it is a duration.
    pub(crate) fn layout(&self, node: usize) -> usize {
        match (&self.nodes[node], self.duration) {
            (Node::Fixed(_, Logical::Duration), Some(record)) => record,
            _ => node,
        }
    }

    /// The names by which a union may know this type, the best first.
    pub(crate) fn names_of(&self, node: usize) -> Vec<&str> {
        let Some(named) = self.named_types.get(&node) else {
            return vec![&self.labels[node]];
        };
        let names = std::iter::once(&named.full_name).chain(&named.aliases);
        names
            .flat_map(|name| [name.as_str(), short_name(name)])
            .collect()
    }

    /// The branches of a union other than null.
    pub(super) fn non_null_branches(&self, branches: &[usize]) -> impl Iterator<Item = usize> {
        branches
            .iter()
            .copied()
            .filter(|&branch| !matches!(self.nodes[branch], Node::Null))
    }

    /// Whether a union has several types, whose values need their branch's name to be told apart.
    /// Null does not count, and neither does int beside long, or float beside double.
    pub fn is_mixed(&self, branches: &[usize]) -> bool {
        let nodes = || {
            self.non_null_branches(branches)
                .map(|branch| &self.nodes[branch])
        };
        let is_integer =
            |node: &Node| matches!(node, Node::Int(Logical::Plain) | Node::Long(Logical::Plain));
        let is_float = |node: &Node| matches!(node, Node::Float | Node::Double);
        let has_several = nodes().nth(1).is_some();
        has_several && !nodes().all(is_integer) && !nodes().all(is_float)
    }
}
