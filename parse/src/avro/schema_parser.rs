//! Parses an Avro schema from its JSON form.
//!
//! Every error is the end of a message for the user, who has been told which schema it is about.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::scalar::DECIMAL_DIGITS_MAX;
use super::schema::{Logical, Member, NamedType, Node, Schema};
use crate::connect::{Meaning, precision_and_scale};

impl Schema {
    /// `references` are other schemas, which define names that this one uses. Each must come after
    /// those whose names it uses itself.
    pub fn parse(text: &str, references: &[String]) -> Result<Self, String> {
        let mut parser = SchemaParser::default();
        for reference in references {
            parser.add_document(reference)?;
        }
        parser.schema.root = parser.add_document(text)?;

        let is_duration = |node: &Node| matches!(node, Node::Fixed(_, Logical::Duration));
        if parser.schema.nodes.iter().any(is_duration) {
            parser.schema.duration = Some(parser.add_duration_record());
        }
        Ok(parser.schema)
    }
}

/// Each `add` method appends the nodes of one type to the schema, and returns the index of the
/// outermost.
#[derive(Default)]
struct SchemaParser {
    schema: Schema,
    node_by_full_name: HashMap<String, usize>,
    short_names: HashSet<String>,
}

impl SchemaParser {
    fn push(&mut self, label: &str, node: Node) -> usize {
        self.schema.nodes.push(node);
        self.schema.labels.push(label.to_owned());
        self.schema.nodes.len() - 1
    }

    /// The text is JSON, or the name of a type without its quotes.
    fn add_document(&mut self, text: &str) -> Result<usize, String> {
        let text = text.trim_start_matches('\u{FEFF}').trim();
        let is_a_name = text.bytes().all(|byte| byte.is_ascii_alphabetic());
        let json = if is_a_name {
            text.into()
        } else {
            serde_json::from_str(text)
                .map_err(|error| format!("the schema is not valid JSON: {error}"))?
        };
        self.add(&json, "")
    }

    /// `namespace` is that of the enclosing named type.
    fn add(&mut self, json: &Value, namespace: &str) -> Result<usize, String> {
        let kind = match (json, json.get("type")) {
            (Value::Array(branches), _) => return self.add_union(branches, namespace),
            (Value::String(kind), _) | (_, Some(Value::String(kind))) => kind.as_str(),
            (_, Some(inner)) => return self.add(inner, namespace),
            (_, None) => return Err("a type is missing".into()),
        };
        let node = match kind {
            "null" => Node::Null,
            "boolean" => Node::Boolean,
            "int" => Node::Int(logical_type(json, kind)),
            "long" => Node::Long(logical_type(json, kind)),
            "float" => Node::Float,
            "double" => Node::Double,
            "bytes" => Node::Bytes(logical_type(json, kind)),
            "string" => Node::String,
            "array" => Node::Array(self.add(&json["items"], namespace)?),
            "map" => Node::Map(self.add(&json["values"], namespace)?),
            "record" | "error" | "enum" | "fixed" => return self.add_named(json, kind, namespace),
            name => return self.look_up(name, namespace),
        };
        let index = self.push(kind, node);
        self.note_meaning(index, json["connect.name"].as_str());
        Ok(index)
    }

    /// Keeps what Connect's name for a type says, where no logical type can.
    fn note_meaning(&mut self, index: usize, name: Option<&str>) {
        let Some(meaning) = name.and_then(Meaning::of_name) else {
            return;
        };
        let nodes = &self.schema.nodes;
        let suits = match (meaning, &nodes[index]) {
            (Meaning::TimestampText, Node::String) | (Meaning::Geometry, Node::Record(_)) => true,
            (Meaning::VariableDecimal, Node::Record(members)) => matches!(
                &members[..],
                [scale, value] if matches!(nodes[scale.node], Node::Int(_)) && matches!(nodes[value.node], Node::Bytes(_))
            ),
            _ => false,
        };
        if suits {
            self.schema.meanings.insert(index, meaning);
        }
    }

    fn look_up(&self, name: &str, namespace: &str) -> Result<usize, String> {
        let in_namespace = self.node_by_full_name.get(&format!("{namespace}.{name}"));
        match in_namespace.or(self.node_by_full_name.get(name)) {
            Some(&node) => Ok(node),
            None => Err(format!("the type `{name:.100}` is not defined")),
        }
    }

    fn add_union(&mut self, branches: &[Value], namespace: &str) -> Result<usize, String> {
        let mut nodes = Vec::new();
        for branch in branches {
            nodes.push(self.add(branch, namespace)?);
        }
        if nodes
            .iter()
            .any(|&node| matches!(self.schema.nodes[node], Node::Union(_)))
        {
            return Err("a union cannot directly contain another union".into());
        }
        Ok(self.push("union", Node::Union(nodes)))
    }

    fn add_named(
        &mut self,
        json: &Value,
        kind: &str,
        outer_namespace: &str,
    ) -> Result<usize, String> {
        let lacks = |key: &str| format!("the {kind} type has no `{key}`");
        let name = json["name"].as_str().ok_or_else(|| lacks("name"))?;
        let stated_namespace = json["namespace"].as_str().unwrap_or(outer_namespace);
        let (namespace, name) = name.rsplit_once('.').unwrap_or((stated_namespace, name));

        // The name is declared before the members are read, since they may refer to it.
        let index = self.declare(json, namespace, name);
        self.schema.nodes[index] = match kind {
            "enum" => Node::Enum(strings(&json["symbols"]).ok_or_else(|| lacks("symbols"))?),
            "fixed" => {
                let size = json["size"].as_u64().ok_or_else(|| lacks("size"))?;
                Node::Fixed(size as usize, logical_type(json, kind))
            }
            _ => {
                let fields = json["fields"].as_array().ok_or_else(|| lacks("fields"))?;
                Node::Record(self.members(fields, namespace)?)
            }
        };
        self.note_meaning(index, Some(&full_name(namespace, name)));
        Ok(index)
    }

    /// Records the names of a named type, and returns the index of a placeholder for its node.
    fn declare(&mut self, json: &Value, namespace: &str, name: &str) -> usize {
        let is_first_of_its_name = self.short_names.insert(name.to_owned());
        let index = if is_first_of_its_name {
            self.push(name, Node::Null)
        } else {
            self.push(&format!("{namespace}.{name}"), Node::Null)
        };
        let aliases = strings(&json["aliases"]).unwrap_or_default();
        let symbols = strings(&json["symbols"]).unwrap_or_default();
        let named = NamedType {
            full_name: full_name(namespace, name),
            aliases: aliases
                .iter()
                .map(|alias| full_name(namespace, alias))
                .collect(),
            default: json["default"].as_str().map(str::to_owned),
            symbols: Arc::new(symbols.into_iter().collect()),
        };
        self.node_by_full_name
            .insert(named.full_name.clone(), index);
        self.schema.named_types.insert(index, named);
        index
    }

    fn members(&mut self, fields: &[Value], namespace: &str) -> Result<Vec<Member>, String> {
        let mut members = Vec::new();
        for field in fields {
            let name = field["name"].as_str().ok_or("a field has no `name`")?;
            members.push(Member {
                name: name.to_owned(),
                node: self.add(&field["type"], namespace)?,
                default: field.get("default").cloned(),
                aliases: strings(&field["aliases"]),
            });
        }
        Ok(members)
    }

    /// Adds the record that a duration is read as. It has the same encoding: three numbers of four
    /// bytes.
    fn add_duration_record(&mut self) -> usize {
        let node = self.push("fixed", Node::Fixed(4, Logical::DurationPart));
        let members = ["months", "days", "millis"].map(|name| Member {
            name: name.to_owned(),
            node,
            default: None,
            aliases: None,
        });
        self.push("duration", Node::Record(members.into()))
    }
}

/// Puts `name` into `namespace`, unless it has its own.
fn full_name(namespace: &str, name: &str) -> String {
    if namespace.is_empty() || name.contains('.') {
        name.to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

/// Returns `None` unless the JSON is an array of strings.
fn strings(json: &Value) -> Option<Vec<String>> {
    serde_json::from_value(json.clone()).ok()
}

/// A logical type that does not suit the type `kind` is ignored, as the specification says.
fn logical_type(json: &Value, kind: &str) -> Logical {
    if let Some(logical) = connect_type(json, kind) {
        return logical;
    }
    let name = json["logicalType"].as_str().unwrap_or_default();
    let size = json["size"].as_u64();
    let timestamp = |nanos_per_unit| Logical::Timestamp {
        nanos_per_unit,
        is_local: name.starts_with("local-"),
    };
    match (name.trim_start_matches("local-"), kind) {
        ("date", "int") => Logical::Date,
        ("timestamp-millis", "long") => timestamp(1_000_000),
        ("timestamp-micros", "long") => timestamp(1000),
        ("timestamp-nanos", "long") => timestamp(1),
        ("uuid", "fixed") if size == Some(16) => Logical::Uuid,
        ("duration", "fixed") if size == Some(12) => Logical::Duration,
        ("decimal", "bytes" | "fixed") => decimal_type(json),
        _ => Logical::Plain,
    }
}

/// Debezium states no logical type for its times, and Connect a precision that it has made up.
fn connect_type(json: &Value, kind: &str) -> Option<Logical> {
    let meaning = Meaning::of_name(json["connect.name"].as_str()?)?;
    match (meaning, kind) {
        (Meaning::Date, "int") => Some(Logical::Date),
        (
            Meaning::Timestamp {
                nanos_per_unit,
                is_local,
            },
            "long",
        ) => Some(Logical::Timestamp {
            nanos_per_unit,
            is_local,
        }),
        (Meaning::Decimal, "bytes") => {
            let (precision, scale) = precision_and_scale(json["connect.parameters"].as_object()?)?;
            let precision = json["precision"]
                .as_u64()
                .unwrap_or(precision)
                .min(precision);
            checked_decimal(precision, scale)
        }
        _ => None,
    }
}

fn checked_decimal(precision: u64, scale: u64) -> Option<Logical> {
    let is_valid = (1..=u64::from(DECIMAL_DIGITS_MAX)).contains(&precision) && scale <= precision;
    is_valid.then_some(Logical::Decimal { precision, scale })
}

fn decimal_type(json: &Value) -> Logical {
    let scale = json["scale"].as_u64().unwrap_or(0);
    let precision = json["precision"].as_u64().unwrap_or(0);
    checked_decimal(precision, scale).unwrap_or(Logical::Plain)
}
