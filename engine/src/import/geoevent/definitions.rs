//! Reads a `geoEventDefinition` element, GeoEvent's list of an event's fields, as a definition.

use geosluice_parse::{Definition, Field, Tag, Type};
use roxmltree::Node;

use super::{label, listed};

/// A definition from the export. An input refers to one by its name or by its GUID.
pub struct ImportedDefinition {
    pub name: String,
    pub guid: String,
    /// The name of the file that is written for it.
    pub file: String,
    pub definition: Definition,
}

/// Adds to `notes` whatever it cannot carry over.
pub fn read(node: Node, notes: &mut Vec<String>) -> Definition {
    let mut note = |text: String| notes.push(format!("the definition `{}`: {text}", label(node)));
    let mut fields: Vec<Field> = Vec::new();
    for element in field_elements(node) {
        let mut field = Field::new(field_name(element), field_type(element, false, &mut note));
        for tag_name in tag_names(element) {
            match usable_tag(tag_name, &field, &fields) {
                Some(tag) => field.tag = Some(tag),
                None => note(format!(
                    "the tag {tag_name} of `{}` is not imported",
                    field.name
                )),
            }
        }
        fields.push(field);
    }
    if fields.is_empty() {
        note("it has no fields, so it is not imported".into());
    }
    Definition {
        fields,
        ..Definition::default()
    }
}

fn field_elements<'a, 'x>(node: Node<'a, 'x>) -> impl Iterator<Item = Node<'a, 'x>> {
    listed(node, "fieldDefinitions", "fieldDefinition")
}

fn field_name<'a>(element: Node<'a, '_>) -> &'a str {
    element.attribute("name").unwrap_or_default()
}

fn tag_names<'a>(element: Node<'a, '_>) -> impl Iterator<Item = &'a str> {
    listed(element, "fieldDefinitionTag", "name")
        .filter_map(|tag| tag.text())
        .map(str::trim)
}

/// The tag of this name, if `field` can take it. A field has one tag at most, and a tag one field.
fn usable_tag(name: &str, field: &Field, earlier_fields: &[Field]) -> Option<Tag> {
    let tag = Tag::ALL
        .into_iter()
        .find(|tag| tag.name().eq_ignore_ascii_case(name) && tag.suits(&field.kind))?;
    let is_taken = earlier_fields.iter().any(|other| other.tag == Some(tag));
    if is_taken || field.tag.is_some() {
        return None;
    }
    Some(tag)
}

/// A type that has no counterpart becomes a string, with a note.
fn field_type(element: Node, is_nested: bool, note: &mut dyn FnMut(String)) -> Type {
    let is_list = element.attribute("cardinality") == Some("Many");
    let counterpart = match element.attribute("type").unwrap_or_default() {
        "Date" => Some(Type::Timestamp),
        "Group" => group_type(element, note),
        "Geometry" if is_nested || is_list => None,
        other => Type::try_from(other.to_owned()).ok(),
    };
    if counterpart.is_none() {
        note(format!("`{}` is imported as a string", field_name(element)));
    }
    let kind = counterpart.unwrap_or(Type::String);
    if is_list {
        Type::List(Box::new(kind))
    } else {
        kind
    }
}

/// `None` for a group with no fields.
fn group_type(group: Node, note: &mut dyn FnMut(String)) -> Option<Type> {
    let mut fields = Vec::new();
    for element in field_elements(group) {
        fields.push(Field::new(
            field_name(element),
            field_type(element, true, note),
        ));
    }
    if fields.is_empty() {
        return None;
    }
    Some(Type::Struct(fields))
}
