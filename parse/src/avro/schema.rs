//! A parsed schema. Nodes refer to each other by number, since a record may hold itself.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Logical {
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

#[derive(Debug)]
pub struct Member {
    pub name: String,

    pub node: usize,
    pub default: Option<Value>,
    pub aliases: Option<Vec<String>>,
}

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

/// What a record, an enum or a fixed has beyond its layout.
#[derive(Debug)]
pub(super) struct Named {
    pub full_name: String,
    pub aliases: Vec<String>,
    /// The symbol that an enum reads for one that it lacks.
    pub default: Option<String>,
    /// An enum's. Every field of its type shares them.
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
    pub(super) details: HashMap<usize, Named>,
    /// The record that a duration is laid out as, if the schema has any.
    duration: Option<usize>,
    named: HashMap<String, usize>,
    short_names: HashSet<String>,
    pub root: usize,
}

impl Schema {
    /// `references` define names that it uses, each after those that it uses itself.
    pub fn parse(text: &str, references: &[String]) -> Result<Self, String> {
        let mut schema = Self::default();
        for text in references.iter().map(String::as_str).chain([text]) {
            let text = text.trim_start_matches('\u{FEFF}').trim();
            let is_a_name = text.bytes().all(|byte| byte.is_ascii_alphabetic());
            let json = if is_a_name {
                text.into()
            } else {
                serde_json::from_str(text).map_err(|error| format!("it is no JSON: {error}"))?
            };
            schema.root = schema.add(&json, "")?;
        }
        let is_duration = |node: &Node| matches!(node, Node::Fixed(_, Logical::Duration));
        if schema.nodes.iter().any(is_duration) {
            schema.duration = Some(schema.add_duration());
        }
        Ok(schema)
    }

    fn add_duration(&mut self) -> usize {
        let node = self.push("fixed", Node::Fixed(4, Logical::DurationPart));
        let member = |name: &str| Member {
            name: name.to_owned(),
            node,
            default: None,
            aliases: None,
        };
        self.push(
            "duration",
            Node::Record(["months", "days", "millis"].map(member).into()),
        )
    }

    /// The node that describes a value's parts. That is the node itself, unless it is a duration.
    pub(crate) fn layout(&self, node: usize) -> usize {
        match (&self.nodes[node], self.duration) {
            (Node::Fixed(_, Logical::Duration), Some(record)) => record,
            _ => node,
        }
    }

    /// The names by which a union may know this type, the best first.
    pub(crate) fn names_of(&self, node: usize) -> Vec<&str> {
        let Some(named) = self.details.get(&node) else {
            return vec![&self.labels[node]];
        };
        let names = std::iter::once(&named.full_name).chain(&named.aliases);
        names
            .flat_map(|name| [name.as_str(), short_name(name)])
            .collect()
    }

    fn push(&mut self, label: &str, node: Node) -> usize {
        self.nodes.push(node);
        self.labels.push(label.to_owned());
        self.nodes.len() - 1
    }

    fn add(&mut self, json: &Value, namespace: &str) -> Result<usize, String> {
        if let Value::Array(branches) = json {
            let branches = branches
                .iter()
                .map(|branch| self.add(branch, namespace))
                .collect::<Result<Vec<_>, _>>()?;
            if branches
                .iter()
                .any(|&branch| matches!(self.nodes[branch], Node::Union(_)))
            {
                return Err("a union holds another".into());
            }
            return Ok(self.push("union", Node::Union(branches)));
        }
        let kind = match json.get("type").unwrap_or(json) {
            Value::String(kind) => kind.as_str(),
            inner if json.get("type").is_some() => return self.add(inner, namespace),
            _ => return Err("a type is missing".into()),
        };
        let node = match kind {
            "null" => Node::Null,
            "boolean" => Node::Boolean,
            "int" => Node::Int(logical(json, kind)),
            "long" => Node::Long(logical(json, kind)),
            "float" => Node::Float,
            "double" => Node::Double,
            "bytes" => Node::Bytes(logical(json, kind)),
            "string" => Node::String,
            "array" => Node::Array(self.add(&json["items"], namespace)?),
            "map" => Node::Map(self.add(&json["values"], namespace)?),
            "record" | "error" | "enum" | "fixed" => return self.add_named(json, kind, namespace),
            name => {
                let known = self
                    .named
                    .get(&format!("{namespace}.{name}"))
                    .or(self.named.get(name));
                return known
                    .copied()
                    .ok_or_else(|| format!("the type `{name:.100}` is not defined"));
            }
        };
        Ok(self.push(kind, node))
    }

    fn add_named(&mut self, json: &Value, kind: &str, outer: &str) -> Result<usize, String> {
        let lacks = |key: &str| format!("a {kind} lacks its {key}");
        let name = json["name"].as_str().ok_or_else(|| lacks("name"))?;
        let (namespace, name) = name
            .rsplit_once('.')
            .unwrap_or((json["namespace"].as_str().unwrap_or(outer), name));
        let full_name = if namespace.is_empty() {
            name.to_owned()
        } else {
            format!("{namespace}.{name}")
        };
        let is_taken = !self.short_names.insert(name.to_owned());
        let label = if is_taken {
            format!("{namespace}.{name}")
        } else {
            name.to_owned()
        };
        let at = self.push(&label, Node::Null);
        self.named.insert(full_name.clone(), at);
        let names = |list: &Value| serde_json::from_value::<Vec<String>>(list.clone()).ok();
        let mut aliases = names(&json["aliases"]).unwrap_or_default();
        for alias in &mut aliases {
            if !alias.contains('.') && !namespace.is_empty() {
                *alias = format!("{namespace}.{alias}");
            }
        }
        let named = Named {
            full_name,
            aliases,
            default: json["default"].as_str().map(str::to_owned),
            symbols: Arc::new(names(&json["symbols"]).into_iter().flatten().collect()),
        };
        self.details.insert(at, named);
        self.nodes[at] = match kind {
            "enum" => Node::Enum(names(&json["symbols"]).ok_or_else(|| lacks("symbols"))?),
            "fixed" => Node::Fixed(
                json["size"].as_u64().ok_or_else(|| lacks("size"))? as usize,
                logical(json, kind),
            ),
            _ => {
                let member = |field: &Value| {
                    let name = field["name"]
                        .as_str()
                        .ok_or("a field lacks its name")?
                        .to_owned();
                    let node = self.add(&field["type"], namespace)?;

                    Ok(Member {
                        name,
                        node,
                        default: field.get("default").cloned(),
                        aliases: names(&field["aliases"]),
                    })
                };
                Node::Record(
                    json["fields"]
                        .as_array()
                        .ok_or_else(|| lacks("fields"))?
                        .iter()
                        .map(member)
                        .collect::<Result<_, String>>()?,
                )
            }
        };
        Ok(at)
    }

    /// The branches of a union other than null.
    pub(super) fn filled(&self, branches: &[usize]) -> impl Iterator<Item = usize> {
        branches
            .iter()
            .copied()
            .filter(|&branch| !matches!(self.nodes[branch], Node::Null))
    }

    /// Whether a union's values need their branch's name to be told apart. Numbers of one kind do not.
    pub fn is_mixed(&self, branches: &[usize]) -> bool {
        let all = |fits: fn(&Node) -> bool| {
            self.filled(branches)
                .all(|branch| fits(&self.nodes[branch]))
        };
        self.filled(branches).nth(1).is_some()
            && !all(|node| matches!(node, Node::Int(Logical::Plain) | Node::Long(Logical::Plain)))
            && !all(|node| matches!(node, Node::Float | Node::Double))
    }
}

/// One that does not suit its type is ignored, as the specification says.
fn logical(json: &Value, kind: &str) -> Logical {
    let name = json["logicalType"].as_str().unwrap_or_default();
    let timestamp = |nanos_per_unit| Logical::Timestamp {
        nanos_per_unit,
        is_local: name.starts_with("local-"),
    };
    match (
        name.trim_start_matches("local-"),
        kind,
        json["size"].as_u64(),
    ) {
        ("date", "int", _) => Logical::Date,
        ("timestamp-millis", "long", _) => timestamp(1_000_000),
        ("timestamp-micros", "long", _) => timestamp(1000),
        ("timestamp-nanos", "long", _) => timestamp(1),
        ("uuid", "fixed", Some(16)) => Logical::Uuid,
        ("duration", "fixed", Some(12)) => Logical::Duration,
        ("decimal", "bytes" | "fixed", _) => match (
            json["precision"].as_u64(),
            json["scale"].as_u64().unwrap_or(0),
        ) {
            (Some(precision @ 1..=1000), scale) if scale <= precision => {
                Logical::Decimal { precision, scale }
            }
            _ => Logical::Plain,
        },
        _ => Logical::Plain,
    }
}
