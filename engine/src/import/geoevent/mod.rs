//! Turns a GeoEvent configuration export into definition and feed files.

mod definitions;
mod inputs;

use std::collections::HashSet;

use roxmltree::{Document, Node};

use self::definitions::Known;
use crate::config::definition::definition_file;

#[derive(Default)]
pub struct Imported {
    /// Each file's name and text.
    pub files: Vec<(String, String)>,
    /// What could not be carried over.
    pub notes: Vec<String>,
    stems: HashSet<String>,
}

impl Imported {
    /// A name for files and feeds, which no earlier one of this `kind` has in any case.
    fn stem(&mut self, label: &str, kind: &str) -> String {
        let plain: String = label
            .chars()
            .take(50)
            .map(|c| {
                if c.is_alphanumeric() || c == '_' {
                    c
                } else {
                    '-'
                }
            })
            .collect();
        let plain = Some(plain.trim_matches('-'))
            .filter(|plain| !plain.is_empty())
            .unwrap_or(kind);
        let mut candidates = [plain.to_owned()]
            .into_iter()
            .chain((2..).map(|copy| format!("{plain}-{copy}")));
        candidates
            .find(|stem| self.stems.insert(format!("{kind}/{}", stem.to_lowercase())))
            .unwrap_or_default()
    }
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
    const NESTING_MAX: i32 = 128;
    // The XML library recurses.
    let step = |tag: &str| match tag.split('>').next().unwrap_or_default() {
        tag if tag.starts_with('/') => -1,
        tag => i32::from(!tag.starts_with(['?', '!']) && !tag.ends_with('/')),
    };
    if xml
        .split('<')
        .skip(1)
        .try_fold(0, |depth, tag| {
            Some(depth + step(tag)).filter(|&depth| depth < NESTING_MAX)
        })
        .is_none()
    {
        return Err(format!("it is nested over {NESTING_MAX} deep"));
    }
    let document = Document::parse(xml).map_err(|error| format!("it is no XML: {error}"))?;
    let root = document.root_element();
    let mut imported = Imported::default();
    let mut known = Vec::new();
    for node in root
        .descendants()
        .filter(|node| node.has_tag_name("geoEventDefinition") && node.has_attribute("name"))
    {
        let definition = definitions::read(node, &mut imported.notes);
        if !definition.fields.is_empty() {
            let file = format!(
                "{}.definition.toml",
                imported.stem(label(node), "definition")
            );
            imported.files.push((
                file.clone(),
                definition_file(&definition, &Default::default()),
            ));
            known.push(Known {
                name: label(node).into(),
                guid: node.attribute("guid").unwrap_or_default().into(),
                file,
                definition,
            });
        }
    }
    listed(root, "inputs", "input").for_each(|input| inputs::import(input, &known, &mut imported));
    for (list, item, what) in [
        ("outputs", "output", "the output"),
        ("geoEventServices", "geoEventService", "the service"),
    ] {
        imported.notes.extend(
            listed(root, list, item)
                .map(|node| format!("{what} `{}` is not carried over", label(node))),
        );
    }
    match imported.files.is_empty() && imported.notes.is_empty() {
        true => Err("it holds no GeoEvent definition or input".into()),
        false => Ok(imported),
    }
}
