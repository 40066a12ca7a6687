//! Turns a configuration export of ArcGIS GeoEvent Server into definition and feed files.
//!
//! Each GeoEvent definition becomes a definition file, and each input with the Text adapter becomes
//! a feed file. Outputs, services and settings with no counterpart are reported in notes.

mod definitions;
mod inputs;

use std::collections::HashSet;

use roxmltree::{Document, Node};

use self::definitions::ImportedDefinition;
use crate::plan::definition::definition_file;

/// The XML library recurses, so a deeper document could overflow the stack.
const NESTING_MAX: i32 = 128;
const NAME_CHARACTERS_MAX: usize = 50;

/// The result of an import. Nothing has been written to disk yet.
#[derive(Default)]
pub struct Imported {
    /// Each file's name and text.
    pub files: Vec<(String, String)>,
    /// What could not be carried over.
    pub notes: Vec<String>,
    /// The names given out so far, each as `kind/name` in lower case.
    used_names: HashSet<String>,
}

impl Imported {
    /// Makes a name for a file or a feed from a GeoEvent label.
    ///
    /// It differs from every earlier name of this `kind` by more than case, since some file systems
    /// ignore case.
    fn unique_name(&mut self, label: &str, kind: &str) -> String {
        let mut base = safe_file_name(label);
        if base.is_empty() {
            base = kind.to_owned();
        }
        let mut name = base.clone();
        let mut copy = 1;
        while !self
            .used_names
            .insert(format!("{kind}/{}", name.to_lowercase()))
        {
            copy += 1;
            name = format!("{base}-{copy}");
        }
        name
    }
}

fn safe_file_name(label: &str) -> String {
    let shortened: String = label.chars().take(NAME_CHARACTERS_MAX).collect();
    let safe = shortened.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
    safe.trim_matches('-').to_owned()
}

fn children<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children()
        .filter(move |child| child.has_tag_name(name))
}

/// The `item` elements in the node's `list` element.
fn listed<'a, 'x>(
    node: Node<'a, 'x>,
    list: &'static str,
    item: &'static str,
) -> impl Iterator<Item = Node<'a, 'x>> {
    children(node, list).flat_map(move |list| children(list, item))
}

fn label<'a>(node: Node<'a, '_>) -> &'a str {
    node.attribute("label")
        .or(node.attribute("name"))
        .unwrap_or_default()
}

pub fn import(xml: &str) -> Result<Imported, String> {
    if is_nested_too_deep(xml) {
        return Err(format!(
            "the XML is nested more than {NESTING_MAX} levels deep"
        ));
    }
    let document =
        Document::parse(xml).map_err(|error| format!("the file is not valid XML: {error}"))?;
    let root = document.root_element();
    let mut imported = Imported::default();
    let definitions = import_definitions(root, &mut imported);
    for input in listed(root, "inputs", "input") {
        inputs::import(input, &definitions, &mut imported);
    }
    for output in listed(root, "outputs", "output") {
        let note = format!("the output `{}` is not imported", label(output));
        imported.notes.push(note);
    }
    for service in listed(root, "geoEventServices", "geoEventService") {
        let note = format!("the service `{}` is not imported", label(service));
        imported.notes.push(note);
    }
    if imported.files.is_empty() && imported.notes.is_empty() {
        return Err("the file contains no GeoEvent definition or input".into());
    }
    Ok(imported)
}

/// Counts opening and closing tags, without parsing the document.
fn is_nested_too_deep(xml: &str) -> bool {
    let mut depth = 0;
    for after_bracket in xml.split('<').skip(1) {
        let tag = after_bracket.split('>').next().unwrap_or_default();
        let is_declaration_or_comment = tag.starts_with(['?', '!']);
        let is_self_closing = tag.ends_with('/');
        if tag.starts_with('/') {
            depth -= 1;
        } else if !is_declaration_or_comment && !is_self_closing {
            depth += 1;
        }
        if depth >= NESTING_MAX {
            return true;
        }
    }
    false
}

/// Adds a file for each definition that has fields, and returns them for the inputs to refer to.
fn import_definitions(root: Node, imported: &mut Imported) -> Vec<ImportedDefinition> {
    let mut definitions = Vec::new();
    for node in root.descendants() {
        let is_definition = node.has_tag_name("geoEventDefinition") && node.has_attribute("name");
        if !is_definition {
            continue;
        }
        let definition = definitions::read(node, &mut imported.notes);
        if definition.fields.is_empty() {
            continue;
        }
        let name = imported.unique_name(label(node), "definition");
        let file = format!("{name}.definition.toml");
        let text = definition_file(&definition, &Default::default());
        imported.files.push((file.clone(), text));
        definitions.push(ImportedDefinition {
            name: label(node).into(),
            guid: node.attribute("guid").unwrap_or_default().into(),
            file,
            definition,
        });
    }
    definitions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_safe_and_differ_by_more_than_case() {
        let mut imported = Imported::default();
        assert_eq!(imported.unique_name("../My Trucks", "feed"), "My-Trucks");
        assert_eq!(imported.unique_name("my trucks", "feed"), "my-trucks-2");
        assert_eq!(imported.unique_name("my trucks", "definition"), "my-trucks");
        assert_eq!(imported.unique_name("???", "feed"), "feed");
    }

    #[test]
    fn only_open_elements_count_as_nesting() {
        assert!(is_nested_too_deep(&"<a>".repeat(128)));
        assert!(!is_nested_too_deep(&"<a>".repeat(127)));
        assert!(!is_nested_too_deep(&"<a></a><b/><!-- c -->".repeat(200)));
    }
}
