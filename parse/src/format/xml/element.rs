//! Reads one XML element into a tree, in which attributes and child elements are alike.

use std::borrow::Cow;

use quick_xml::events::attributes::Attribute;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::reject::{Cause, Fault, excerpt};

/// Each takes over twenty times the memory of the shortest element.
const NODES_MAX: usize = 500_000;

/// The name under which an element's own text is one of its members.
pub(crate) const TEXT: &str = "value";

/// An element or an attribute.
#[derive(Default)]
pub(crate) struct Node<'a> {
    /// Without its prefix.
    pub name: &'a str,
    /// Its own text, with references replaced.
    pub text: Cow<'a, str>,
    /// Its attributes, and then its child elements.
    pub members: Vec<Node<'a>>,
    /// All of its XML, if it has child elements.
    pub markup: Option<&'a str>,
    /// Whether it has `xsi:nil="true"`.
    pub is_nil: bool,
}

/// A reader that leaves a bare `&` in the text, so that it costs only its own record.
pub(super) fn reader(text: &str) -> Reader<&[u8]> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().allow_dangling_amp = true;
    reader
}

pub(super) fn local_name(name: &str) -> &str {
    name.rsplit_once(':').map_or(name, |(_, local)| local)
}

/// The attributes that are data, and not XML's own. The row builder finds one that stands twice.
pub(super) fn attributes<'a>(
    tag: &'a BytesStart,
) -> impl Iterator<Item = Result<Attribute<'a>, Fault>> {
    let mut attributes = tag.attributes();
    attributes.with_checks(false);
    let is_data = |attribute: &Attribute| attribute.key.as_namespace_binding().is_none();
    attributes
        .map(|attribute| attribute.map_err(malformed))
        .filter(move |attribute| attribute.as_ref().map_or(true, is_data))
}

pub(super) fn malformed(error: impl std::fmt::Display) -> Fault {
    let reason = format!("the XML is malformed: {:.200}", error.to_string());
    Fault::new(Cause::Framing, reason)
}

impl<'a> Node<'a> {
    /// `xml` must be one element whose tags are known to match, and not to nest too deeply.
    pub fn parse(xml: &'a str) -> Result<Self, Fault> {
        let mut reader = reader(xml);
        // Each open element, with the position of its start.
        let mut open: Vec<(Self, usize)> = Vec::new();
        let mut node_count = 0;
        loop {
            let start = reader.buffer_position() as usize;
            let event = reader.read_event().map_err(malformed)?;
            if let Event::Start(tag) | Event::Empty(tag) = &event {
                open.push((Self::of_tag(tag, xml, &mut node_count)?, start));
            }
            let Some((current, _)) = open.last_mut() else {
                return Err(malformed("expected an element"));
            };
            match event {
                Event::Text(text) if text.contains('&') => {
                    return Err(malformed(format_args!(
                        "`&` is not escaped in {}",
                        excerpt(text.as_bytes())
                    )));
                }
                Event::Text(text) => current.add_text(text.xml10_content()),
                Event::CData(text) => current.add_text(text.xml10_content()),
                Event::GeneralRef(reference) => current.add_text(resolve(&reference)?),
                Event::End(_) | Event::Empty(_) => {
                    let (mut node, start) = open.pop().expect("one is open");
                    if node.markup.is_some() {
                        node.markup = Some(&xml[start..reader.buffer_position() as usize]);
                    }
                    let Some((parent, _)) = open.last_mut() else {
                        return Ok(node);
                    };
                    parent.markup = Some("");
                    parent.members.push(node);
                }
                Event::Eof => return Err(malformed("an element is not closed")),
                _ => {}
            }
        }
    }

    fn of_tag(tag: &BytesStart, xml: &'a str, node_count: &mut usize) -> Result<Self, Fault> {
        // The tag lends its names only for its own life, though they stand in `xml`.
        let in_xml = |name: &str| &xml[name.as_ptr().addr() - xml.as_ptr().addr()..][..name.len()];
        let mut node = Self {
            name: local_name(in_xml(tag.name().0)),
            ..Self::default()
        };
        count_node(node_count)?;
        for attribute in attributes(tag) {
            let attribute = attribute?;
            let name = in_xml(attribute.key.0);
            let text = attribute
                .normalized_value(XmlVersion::Implicit1_0)
                .map_err(malformed)?;
            if name.ends_with(":nil") {
                node.is_nil = matches!(&*text, "true" | "1");
            } else if !name.starts_with("xsi:") {
                count_node(node_count)?;
                node.members.push(Self {
                    name: local_name(name),
                    text: text.into_owned().into(),
                    ..Self::default()
                });
            }
        }
        Ok(node)
    }

    fn add_text(&mut self, text: Cow<'a, str>) {
        if self.text.is_empty() {
            self.text = text;
        } else {
            self.text.to_mut().push_str(&text);
        }
    }

    /// Its own text as a member, unless that is only the space between child elements.
    pub fn text_member(&self) -> Option<Node<'_>> {
        if self.text.trim().is_empty() {
            return None;
        }
        Some(Node {
            name: TEXT,
            text: Cow::Borrowed(&self.text),
            ..Node::default()
        })
    }

    pub fn is_empty(&self) -> bool {
        self.is_nil || (self.members.is_empty() && self.text.trim().is_empty())
    }
}

fn count_node(count: &mut usize) -> Result<(), Fault> {
    *count += 1;
    if *count > NODES_MAX {
        let reason =
            format!("the record has over {NODES_MAX} elements and attributes; check format.root");
        return Err(Fault::new(Cause::Limit, reason));
    }
    Ok(())
}

/// Only characters and XML's five own entities are known.
fn resolve(reference: &BytesRef) -> Result<Cow<'static, str>, Fault> {
    if let Some(character) = reference.resolve_char_ref().map_err(malformed)? {
        return Ok(character.to_string().into());
    }
    match quick_xml::escape::resolve_xml_entity(reference) {
        Some(text) => Ok(text.into()),
        None => Err(malformed(format_args!(
            "the entity {} is not known",
            excerpt(reference.as_bytes())
        ))),
    }
}
