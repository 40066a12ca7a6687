//! GeoEvent's definitions.

use geosluice_parse::{Definition, Field, Tag, Type};
use roxmltree::Node;

use super::{label, listed};

pub struct Known {
    pub name: String,
    pub guid: String,
    pub file: String,
    pub definition: Definition,
}

pub fn read(node: Node, notes: &mut Vec<String>) -> Definition {
    let mut note = |text: String| notes.push(format!("the definition `{}`: {text}", label(node)));
    let mut fields: Vec<Field> = Vec::new();
    for member in members(node) {
        let mut field = Field::new(name(member), kind(member, false, &mut note));
        for written in listed(member, "fieldDefinitionTag", "name")
            .filter_map(|tag| tag.text())
            .map(str::trim)
        {
            let tag = Tag::ALL
                .into_iter()
                .find(|tag| tag.name().eq_ignore_ascii_case(written) && tag.suits(&field.kind));
            match tag.filter(|_| field.tag.is_none() && fields.iter().all(|other| other.tag != tag))
            {
                Some(tag) => field.tag = Some(tag),
                None => note(format!(
                    "the tag {written} of `{}` is not carried over",
                    field.name
                )),
            }
        }
        fields.push(field);
    }
    if fields.is_empty() {
        note("it has no fields, and is left out".into());
    }
    Definition {
        fields,
        ..Definition::default()
    }
}

fn members<'a, 'x>(node: Node<'a, 'x>) -> impl Iterator<Item = Node<'a, 'x>> {
    listed(node, "fieldDefinitions", "fieldDefinition")
}

fn name<'a>(member: Node<'a, '_>) -> &'a str {
    member.attribute("name").unwrap_or_default()
}

fn kind(member: Node, is_nested: bool, note: &mut dyn FnMut(String)) -> Type {
    let is_many = member.attribute("cardinality") == Some("Many");
    let kind = match member.attribute("type").unwrap_or_default() {
        "Date" => Some(Type::Timestamp),
        "Group" => {
            let fields: Vec<_> = members(member)
                .map(|inner| Field::new(name(inner), kind(inner, true, note)))
                .collect();
            (!fields.is_empty()).then_some(Type::Struct(fields))
        }
        "Geometry" if is_nested || is_many => None,
        other => Type::try_from(other.to_owned()).ok(),
    };
    let kind = kind.unwrap_or_else(|| {
        note(format!("`{}` becomes a string", name(member)));
        Type::String
    });
    if is_many {
        Type::List(Box::new(kind))
    } else {
        kind
    }
}
