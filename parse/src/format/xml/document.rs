//! Goes through one XML document, checks that its tags match, and lists its records.
//!
//! No entity is ever expanded and no DTD is read, so nothing outside the message is.

use std::ops::Range;

use quick_xml::events::{BytesStart, Event};

use super::element::{attributes, local_name, malformed, reader};
use crate::column::table::Context;
use crate::reject::{Cause, Fault};
use crate::settings::{Format, Limits};

/// How many records, and elements around them, a document may have. It bounds the memory of their list.
const ELEMENTS_MAX: usize = 1 << 20;

const PATH_BYTES_MAX: usize = 1024;

/// Inherited elements are gone through for each record, which takes this many times as long as a copy.
const ELEMENT_WEIGHT: usize = 16;

/// What is looked for in documents.
pub(super) struct Search {
    /// The last names on the path to a record. If there are none, the document's own element is one.
    root: Vec<String>,
    format: Format,
    limits: Limits,
}

/// An element that may hold records.
struct Ancestor {
    parent: Option<usize>,
    name: Range<usize>,
    /// The attributes that are inherited, as they are written in a tag.
    attributes: String,
    /// The child elements that are inherited.
    children: Vec<Range<usize>>,
    holds_records: bool,
}

pub(super) struct FoundRecord {
    pub range: Range<usize>,
    /// The index of the element that it stands in.
    pub parent: Option<usize>,
}

#[derive(Default)]
pub(super) struct Document {
    /// From its first tag after any declaration, up to where it has been read.
    pub range: Range<usize>,
    /// That of its outermost element, with the prefix.
    pub name: Range<usize>,
    /// Whether it has been read to its end.
    pub is_whole: bool,
    /// If it is broken, the next document does not start before this.
    pub unread_from: usize,
    pub records: Vec<FoundRecord>,
    ancestors: Vec<Ancestor>,
    /// How many child elements of those are inherited.
    inherited_count: usize,
    /// Whether its outermost element has text or others in it.
    has_content: bool,
    /// Whether it has the element that the root path says records stand in.
    has_holder: bool,
}

/// Where the pass through a document stands.
#[derive(Default)]
struct Walk {
    /// The index of each open element outside any record, and the position of its start.
    open: Vec<(usize, usize)>,
    /// The start of the record that is open.
    record_start: usize,
    /// How many elements of that are open.
    record_depth: usize,
    /// The first line that opens an element of the document's own name. If the document turns out to be cut short,
    /// the next starts there.
    namesake: Option<usize>,
}

impl Search {
    pub fn new(format: &Format, limits: Limits) -> Self {
        let path = format.root_path();
        let names = path
            .iter()
            .flat_map(|part| part.split('/'))
            .filter(|name| !name.is_empty());
        Self {
            root: names.map(|name| local_name(name).to_owned()).collect(),
            format: format.clone(),
            limits,
        }
    }

    /// Reads the document at `start` of `text` into `document`. Even after a fault, that has its range and name.
    pub fn read(&self, text: &str, start: usize, document: &mut Document) -> Result<(), Fault> {
        *document = Document {
            range: start..start,
            ..Document::default()
        };
        let mut reader = reader(&text[start..]);
        let mut walk = Walk::default();
        let mut declares_entities = false;
        loop {
            let event_start = document.range.end;
            let event = reader.read_event();
            document.range.end = start + reader.buffer_position() as usize;
            document.unread_from = event_start + 1;
            let is_outside = walk.open.is_empty() && walk.record_depth == 0;
            match event.map_err(malformed)? {
                Event::Start(tag) => self.open(&tag, event_start, text, &mut walk, document)?,
                Event::Empty(tag) => {
                    self.open(&tag, event_start, text, &mut walk, document)?;
                    self.close(text, &mut walk, document)?;
                }
                Event::End(_) => self.close(text, &mut walk, document)?,
                Event::DocType(declarations) => {
                    declares_entities |= declarations.contains("<!ENTITY")
                }
                Event::Decl(_) if is_outside => document.range.start = document.range.end,
                Event::Eof if is_outside && !declares_entities => return Ok(()),
                Event::Decl(_) | Event::Eof => {
                    document.unread_from = walk.namesake.unwrap_or(event_start);
                    return Err(Fault::new(Cause::Framing, "the XML is truncated"));
                }
                Event::Text(text) if text.trim().is_empty() => {}
                Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) => {
                    if is_outside {
                        return Err(malformed(
                            "there is text outside the root element; check format.type",
                        ));
                    }
                    document.has_content = true;
                }
                _ => {}
            }
            if !document.name.is_empty() && walk.open.is_empty() && walk.record_depth == 0 {
                break;
            }
        }
        document.is_whole = true;
        if declares_entities {
            let reason = "the document declares entities, which are not supported";
            return Err(Fault::new(Cause::Framing, reason));
        }
        self.check(document)
    }

    fn open(
        &self,
        tag: &BytesStart,
        start: usize,
        text: &str,
        walk: &mut Walk,
        document: &mut Document,
    ) -> Result<(), Fault> {
        let name = start + 1..start + 1 + tag.name().0.len();
        if name.is_empty() {
            return Err(malformed("a tag has no name"));
        }
        if text[..start].ends_with('\n') && text[name.clone()] == text[document.name.clone()] {
            walk.namesake.get_or_insert(start);
        }
        if walk.open.len() + walk.record_depth >= self.limits.nesting {
            document.unread_from = walk.namesake.unwrap_or(document.unread_from);
            return Err(self.limits.nested_too_deeply());
        }
        if walk.record_depth > 0 {
            walk.record_depth += 1;
            return Ok(());
        }
        if document.name.is_empty() {
            document.name = name.clone();
        }
        let own_name = local_name(&text[name.clone()]);
        let ends_with = |names: &[String]| {
            let outer = walk.open.iter().rev();
            let outer =
                outer.map(|&(index, _)| local_name(&text[document.ancestors[index].name.clone()]));
            [own_name]
                .into_iter()
                .chain(outer)
                .take(names.len())
                .eq(names.iter().rev())
        };
        if ends_with(&self.root) {
            walk.record_start = start;
            walk.record_depth = 1;
            return Ok(());
        }

        // With a path for a root, an empty list is told from a document of another kind.
        let holder = &self.root[..self.root.len() - 1];
        document.has_holder |= !holder.is_empty() && ends_with(holder);
        document.has_content |= !walk.open.is_empty();
        document.ancestors.push(Ancestor {
            parent: walk.open.last().map(|&(index, _)| index),
            name,
            attributes: self.inherited_attributes(tag)?,
            children: Vec::new(),
            holds_records: false,
        });
        walk.open.push((document.ancestors.len() - 1, start));
        Ok(())
    }

    fn inherited_attributes(&self, tag: &BytesStart) -> Result<String, Fault> {
        let mut written = String::new();
        for attribute in attributes(tag).take_while(|_| self.format.inherit.is_some()) {
            let attribute = attribute?;
            let name = local_name(attribute.key.0);
            if self.format.inherits(name) {
                written += &format!(" {name}=\"{}\"", attribute.value.replace('"', "&quot;"));
            }
        }
        Ok(written)
    }

    fn close(&self, text: &str, walk: &mut Walk, document: &mut Document) -> Result<(), Fault> {
        let end = document.range.end;
        if walk.record_depth > 1 {
            walk.record_depth -= 1;
            return Ok(());
        }
        let mut holds_records = true;
        let mut inherited = None;
        if walk.record_depth == 1 {
            walk.record_depth = 0;
            document.records.push(FoundRecord {
                range: walk.record_start..end,
                parent: walk.open.last().map(|&(index, _)| index),
            });
        } else if let Some((index, start)) = walk.open.pop()
            && !document.ancestors[index].holds_records
        {
            holds_records = false;
            if self
                .format
                .inherits(local_name(&text[document.ancestors[index].name.clone()]))
            {
                inherited = Some(start..end);
            }
            document.ancestors.truncate(index);
        }
        if let Some(&(index, _)) = walk.open.last() {
            let parent = &mut document.ancestors[index];
            parent.holds_records |= holds_records;
            document.inherited_count += usize::from(inherited.is_some());
            parent.children.extend(inherited);
        }
        if document
            .records
            .len()
            .max(document.ancestors.len() + document.inherited_count)
            > ELEMENTS_MAX
        {
            let reason =
                format!("the document has over {ELEMENTS_MAX} records or enclosing elements");
            return Err(Fault::new(Cause::Limit, reason));
        }
        Ok(())
    }

    fn check(&self, document: &Document) -> Result<(), Fault> {
        if document.records.is_empty() && document.has_content && !document.has_holder {
            let reason = format!(
                "the document has no element `{}`; check format.root",
                self.root.join(".")
            );
            return Err(Fault::new(Cause::Schema, reason));
        }
        // For each ancestor, the length of the names down to it, and the weight of what is inherited there.
        let mut sums: Vec<(usize, usize)> = Vec::new();
        for ancestor in &document.ancestors {
            let (outer_names, outer_weight) = ancestor.parent.map_or((0, 0), |parent| sums[parent]);
            let children: usize = ancestor.children.iter().map(Range::len).sum();
            let weight = outer_weight + ancestor.attributes.len() + ELEMENT_WEIGHT * children;
            sums.push((outer_names + ancestor.name.len(), weight));
        }
        // Each reject has a copy of their closing tags.
        if sums.iter().any(|&(names, _)| names > PATH_BYTES_MAX) {
            let reason = format!(
                "the names of the elements that enclose a record are over {PATH_BYTES_MAX} \
                 bytes long in total"
            );
            return Err(Fault::new(Cause::Limit, reason));
        }
        let most = sums.iter().map(|&(_, weight)| weight).max().unwrap_or(0);
        self.limits.check_inherited(most, document.records.len())
    }
}

impl Document {
    /// The elements from the outermost to `parent`, with only what a record inherits from them.
    pub fn context(&self, mut parent: Option<usize>, text: &str) -> Context {
        let mut openings = Vec::new();
        let mut trailer = String::new();
        while let Some(index) = parent {
            let ancestor = &self.ancestors[index];
            let name = &text[ancestor.name.clone()];
            let mut opening = format!("<{name}{}>", ancestor.attributes);
            opening.extend(ancestor.children.iter().map(|child| &text[child.clone()]));
            openings.push(opening);
            trailer += &format!("</{name}>");
            parent = ancestor.parent;
        }
        openings.reverse();
        Context {
            header: openings.concat().into_bytes().into(),
            trailer: trailer.into_bytes(),
            is_extract: false,
        }
    }
}
