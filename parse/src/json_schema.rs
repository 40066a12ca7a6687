//! Derives the fields of a definition from a JSON Schema.
//!
//! The schema only says which fields there are. Messages are read as any JSON is, and not validated
//! against it. A value that may have several types, or that no column can hold, is kept as text.

use std::collections::HashMap;

use serde_json::Value;

use crate::connect::Meaning;
use crate::definition::{Field, Type};
use crate::derive::{SchemaDepth, fields_at};
use crate::settings::Format;

/// How many references and combinations are followed for one value.
const STEPS_MAX: usize = 200;

/// The name under which the schema itself stands among its references.
const OWN: &str = "";

pub struct JsonSchema {
    /// Each by the name that a `$ref` gives it.
    documents: HashMap<String, Value>,
}

/// One schema within a document.
#[derive(Clone, Copy)]
struct Node<'a> {
    document: &'a Value,
    json: &'a Value,
}

/// The address of a node's JSON.
type Depth = SchemaDepth<*const Value>;

impl<'a> Node<'a> {
    fn at(self, json: &'a Value) -> Self {
        Self { json, ..self }
    }

    /// Its types other than null.
    fn types(self) -> Vec<&'a str> {
        let mut types = match &self.json["type"] {
            Value::String(name) => vec![name.as_str()],
            Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
            _ if self.json["properties"].is_object() => vec!["object"],
            _ => Vec::new(),
        };
        types.retain(|&name| name != "null");
        types
    }
}

impl JsonSchema {
    /// `references` has the text of each schema that this one refers to.
    pub fn parse(text: &str, references: &HashMap<String, String>) -> Result<Self, String> {
        let mut documents = HashMap::new();
        let named = references
            .iter()
            .map(|(name, text)| (name.as_str(), text.as_str()));
        for (name, text) in named.chain([(OWN, text)]) {
            let json = serde_json::from_str(text)
                .map_err(|error| format!("the schema is not valid JSON: {error}"))?;
            documents.insert(name.to_owned(), json);
        }
        Ok(Self { documents })
    }

    /// The properties of the object that `format.root` leads to, and those that it inherits.
    pub fn fields(&self, format: &Format) -> Result<Vec<Field>, String> {
        let document = &self.documents[OWN];
        let node = Node {
            document,
            json: document,
        };
        let mut kind = self.field("", node, &mut Depth::default(), true).kind;
        while let Type::List(item) = kind {
            kind = *item;
        }
        let Type::Struct(fields) = kind else {
            return Err(
                "the JSON Schema names no properties; list the fields in [definition]".into(),
            );
        };
        let mut fields = fields_at(fields, format)?;
        for field in &mut fields {
            forget_nested_date_formats(&mut field.kind);
        }
        Ok(fields)
    }

    /// The schemas with a type that a value may have to match, with all references followed.
    fn alternatives<'a>(&'a self, node: Node<'a>) -> Vec<Node<'a>> {
        let mut found = Vec::new();
        let mut open = vec![node];
        for _ in 0..STEPS_MAX {
            let Some(node) = open.pop() else { break };
            if !node.types().is_empty() {
                found.push(node);
            }
            for key in ["oneOf", "anyOf", "allOf"] {
                let parts = node.json[key].as_array().into_iter().flatten();
                open.extend(parts.rev().map(|json| node.at(json)));
            }
            open.extend(self.referred_to(node));
        }
        found
    }

    fn referred_to<'a>(&'a self, node: Node<'a>) -> Option<Node<'a>> {
        let reference = node.json["$ref"].as_str()?;
        let (name, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let is_same_file = |other: &&String| other.rsplit('/').next() == name.rsplit('/').next();
        let document = match self.documents.get(name) {
            _ if name.is_empty() => node.document,
            Some(document) => document,
            // A reference may be relative to the schema's own address.
            None => &self.documents[self.documents.keys().filter(is_same_file).min()?],
        };
        let json = document.pointer(pointer)?;
        Some(Node { document, json })
    }

    fn field(&self, name: &str, node: Node, depth: &mut Depth, may_be_array: bool) -> Field {
        let alternatives = self.alternatives(node);
        let mut types: Vec<_> = alternatives.iter().flat_map(|node| node.types()).collect();
        types.sort_unstable();
        types.dedup();
        let mut field = Field::new(name, Type::String);
        let Some(&first) = alternatives.first() else {
            return field;
        };
        let meaning = first.json["title"].as_str().and_then(Meaning::of_name);
        field.kind = match (&types[..], first.json["format"].as_str()) {
            (["boolean"], _) => Type::Boolean,
            (["integer"], _) => return integer_field(name, meaning),
            (["number"] | ["integer", "number"], _) => Type::Double,
            (["string"], Some("date-time")) => Type::Timestamp,
            (["string"], Some("date")) => Type::Date,
            (["string"], _) if meaning == Some(Meaning::TimestampText) => Type::Timestamp,
            // An array that refers to itself must end somewhere, and so one of arrays holds text.
            (["array"], _) if may_be_array => {
                let mut item = self.field("", first.at(&first.json["items"]), depth, false);
                forget_date_format(&mut item);
                Type::List(Box::new(item.kind))
            }
            (["object"], _) => self.object_type(&alternatives, depth),
            _ => Type::String,
        };
        field
    }

    /// The struct of all properties that any of the alternatives has.
    fn object_type(&self, alternatives: &[Node], depth: &mut Depth) -> Type {
        let has = |name| {
            alternatives
                .iter()
                .any(|node| node.json["properties"].get(name).is_some())
        };
        if (has("type") && has("coordinates")) || (has("wkb") && has("srid")) {
            return Type::Geometry;
        }
        depth.struct_within(alternatives[0].json, |depth| {
            let mut fields: Vec<Field> = Vec::new();
            for node in alternatives {
                let earlier_count = fields.len();
                for (name, json) in node.json["properties"].as_object().into_iter().flatten() {
                    if !fields[..earlier_count]
                        .iter()
                        .any(|field| field.name == *name)
                    {
                        fields.push(self.field(name, node.at(json), depth, true));
                    }
                }
            }
            fields
        })
    }
}

/// Kafka Connect names its types in the title.
fn integer_field(name: &str, meaning: Option<Meaning>) -> Field {
    let (kind, unit) = match meaning {
        Some(Meaning::Date) => (Type::Date, "days"),
        Some(Meaning::Timestamp { nanos_per_unit, .. }) => match nanos_per_unit {
            1 => (Type::Timestamp, "nanos"),
            1000 => (Type::Timestamp, "micros"),
            _ => (Type::Timestamp, "millis"),
        },
        _ => return Field::new(name, Type::Long),
    };
    Field {
        date_format: Some(format!("epoch_{unit}")),
        ..Field::new(name, kind)
    }
}

/// A definition cannot give a nested field a unit of its own, so that keeps its count.
fn forget_date_format(field: &mut Field) {
    if field.date_format.take().is_some() {
        field.kind = Type::Long;
    }
}

fn forget_nested_date_formats(kind: &mut Type) {
    match kind {
        Type::List(item) => forget_nested_date_formats(item),
        Type::Struct(members) => {
            for member in members {
                forget_date_format(member);
                forget_nested_date_formats(&mut member.kind);
            }
        }
        _ => {}
    }
}
