//! Reads XML.
//!
//! A message holds one or more documents. Each is first gone through to its end ([`document`]), since
//! tags that do not match leave no record of it to be trusted. Then each record is read into a tree
//! ([`element`]), and that into a row ([`fill`]).

mod document;
pub(crate) mod element;
mod fill;

use std::ops::Range;
use std::sync::Arc;

use self::document::{Document, Search};
use self::element::Node;
use self::fill::ElementReader;
use super::{Cursor, Progress, Reader};
use crate::column::row::{Row, RowBuilder};
use crate::column::table::{Context, NO_CONTEXT, Origin, Table};
use crate::reject::{Extent, Fault};
use crate::settings::{Limits, Settings};
use crate::slab::Slab;

/// Once broken documents have been read for this many times the message's length, the rest of it is
/// one reject. Many that never end would otherwise take quadratic time.
const PASSES_MAX: usize = 16;

pub(super) struct XmlReader {
    search: Search,
    record: ElementReader,
    builder: RowBuilder,
    limits: Limits,
    /// A reject must keep its record in UTF-8 if only the document's declaration names the encoding.
    makes_extracts: bool,
    /// Where the message at the cursor is in the slab.
    text_start: usize,
    /// That message. The positions below are in it.
    text: String,
    /// Where the next document starts.
    position: usize,
    /// How many bytes of it have been read in vain.
    wasted_bytes: usize,
    document: Document,
    /// The index of that document's next record.
    next_record: usize,
}

impl Reader for XmlReader {
    fn read(&mut self, slab: &mut Slab, cursor: &mut Cursor, table: &mut Table) -> Progress {
        self.builder.start_window(slab);
        while cursor.message < slab.len() && !table.is_full() {
            if !cursor.is_started {
                self.start_message(slab, cursor, table);
            } else if self.next_record < self.document.records.len() {
                self.read_siblings(cursor, table);
            } else if !self.text[self.position..].trim_start().is_empty() {
                self.read_document(slab, cursor, table);
            } else {
                table.skipped.blank += u64::from(cursor.record == 0);
                cursor.next_message(slab);
            }
        }
        self.builder.flush(slab, table);
        if cursor.message < slab.len() {
            return Progress::More;
        }
        self.text = String::new();
        self.document = Document::default();
        Progress::Done
    }
}

/// The elements around a record, with what it inherits from them and without the record.
pub(crate) struct Surroundings {
    xml: String,
    depth: usize,
}

impl Surroundings {
    pub fn of(context: &Context) -> Self {
        let xml = [&context.header, &context.trailer[..]].concat();
        Self {
            xml: String::from_utf8_lossy(&xml).into_owned(),
            depth: memchr::memmem::find_iter(&context.trailer, b"</").count(),
        }
    }

    /// What each element gives, the nearest first.
    pub fn members(&self) -> Result<Vec<Vec<Node<'_>>>, Fault> {
        let mut levels = Vec::new();
        if self.depth == 0 {
            return Ok(levels);
        }
        let mut element = Node::parse(&self.xml)?;
        // The next element on the way to the record is each one's last member.
        for _ in 1..self.depth {
            let inner = element.members.pop().unwrap_or_default();
            levels.push(std::mem::replace(&mut element, inner).members);
        }
        levels.push(element.members);
        levels.reverse();
        Ok(levels)
    }
}

impl XmlReader {
    pub fn new(settings: &Settings) -> Self {
        let format = &settings.format;
        let flattens = format.flatten == Some(true);
        Self {
            search: Search::new(format, settings.limits),
            record: ElementReader::new(
                &settings.definition.fields,
                flattens,
                format.trim == Some(true),
            ),
            builder: RowBuilder::new(settings),
            limits: settings.limits,
            makes_extracts: format.encoding.is_none(),
            text_start: 0,
            text: String::new(),
            position: 0,
            wasted_bytes: 0,
            document: Document::default(),
            next_record: 0,
        }
    }

    fn start_message(&mut self, slab: &Slab, cursor: &mut Cursor, table: &mut Table) {
        cursor.is_started = true;
        self.text_start = slab.range(cursor.message).start;
        self.text.clear();
        self.position = 0;
        self.wasted_bytes = 0;
        self.document.records.clear();
        match simdutf8::basic::from_utf8(slab.message(cursor.message)) {
            Ok(text) => self.text.push_str(text),
            Err(_) => reject_message(Fault::invalid_text(), slab, cursor, table),
        }
    }

    fn read_document(&mut self, slab: &Slab, cursor: &mut Cursor, table: &mut Table) {
        let rest = &self.text[self.position..];
        let is_gap = |character: char| character.is_whitespace() || character == '\u{FEFF}';
        let start = self.text.len() - rest.trim_start_matches(is_gap).len();
        let is_first = self.position == 0;
        self.next_record = 0;
        let outcome = self.search.read(&self.text, start, &mut self.document);
        self.position = self.document.range.end;
        let Err(fault) = outcome else {
            return;
        };

        let reject_start = self.document.range.start;
        if !self.document.is_whole {
            self.skip_broken_documents();
        }
        self.document.records.clear();
        if is_first && self.text[self.position..].trim_start().is_empty() {
            return reject_message(fault, slab, cursor, table);
        }
        let text = self.text[reject_start..self.position].trim_end();
        let range = reject_start + text.len() - text.trim_start().len()..reject_start + text.len();
        let origin = self.next_origin(range, &self.context(None), cursor, table);
        table.reject_record(origin, fault);
    }

    /// Moves on from the broken document to the next that is whole. What looks like the start of one
    /// in between may as well be part of it.
    fn skip_broken_documents(&mut self) {
        loop {
            self.wasted_bytes += self.document.range.len();
            let Some(start) = self.next_document() else {
                self.position = self.text.len();
                return;
            };
            let outcome = self.search.read(&self.text, start, &mut self.document);
            if outcome.is_ok() || self.document.is_whole {
                self.position = start;
                return;
            }
        }
    }

    /// Where the document after a broken one starts: at a declaration, or at a line that opens an
    /// element of the same name.
    fn next_document(&self) -> Option<usize> {
        if self.wasted_bytes > PASSES_MAX * self.text.len() {
            return None;
        }
        let name = &self.text[self.document.name.clone()];
        let from = self.document.unread_from;
        let is_start = |&start: &usize| {
            let tag = &self.text[start + 1..];
            let after_name = tag.strip_prefix(name).and_then(|rest| rest.bytes().next());
            let has_name =
                after_name.is_some_and(|byte| name.is_empty() || b" \t\r\n/>".contains(&byte));
            tag.starts_with("?xml ") || (has_name && self.text[..start].ends_with('\n'))
        };
        let tags = memchr::memchr_iter(b'<', self.text.as_bytes().get(from..)?);
        tags.map(|distance| from + distance).find(is_start)
    }

    fn context(&self, parent: Option<usize>) -> Arc<Context> {
        Arc::new(Context {
            is_extract: self.makes_extracts,
            ..self.document.context(parent, &self.text)
        })
    }

    /// Counts the record at `range` of the text.
    fn next_origin(
        &self,
        range: Range<usize>,
        context: &Arc<Context>,
        cursor: &mut Cursor,
        table: &mut Table,
    ) -> Origin {
        let context = table.context_index(context);
        let range = if self.makes_extracts {
            table.add_extract(self.text[range].as_bytes())
        } else {
            self.text_start + range.start..self.text_start + range.end
        };
        cursor.next_record(range.start, range.end, context)
    }

    /// Reads the next records that stand in one element, and so inherit the same.
    fn read_siblings(&mut self, cursor: &mut Cursor, table: &mut Table) {
        let parent = self.document.records[self.next_record].parent;
        let context = self.context(parent);
        let surroundings = Surroundings::of(&context);
        let inherited = surroundings.members();
        while let Some(found) = self.document.records.get(self.next_record)
            && found.parent == parent
            && !table.is_full()
        {
            let record = found.range.clone();
            self.next_record += 1;
            let origin = self.next_origin(record.clone(), &context, cursor, table);
            let filled = self.fill(record, &inherited, &mut Row::of_table(table));
            if filled.is_ok() && !self.builder.has_fault() {
                self.builder.commit(table, origin);
            } else if let Some(fault) = self.builder.roll_back(table).or(filled.err()) {
                table.reject_record(origin, fault);
            }
        }
    }

    fn fill(
        &mut self,
        record: Range<usize>,
        inherited: &Result<Vec<Vec<Node>>, Fault>,
        row: &mut Row,
    ) -> Result<(), Fault> {
        if record.len() > self.limits.record_bytes {
            return Err(self.limits.record_too_long());
        }
        let element = Node::parse(&self.text[record])?;
        self.record.fill(&element, &mut self.builder, row)?;
        self.builder.check_any_is_filled(row);
        for members in inherited.as_ref().map_err(Fault::clone)? {
            row.settle();
            self.record
                .fill_members(members.iter(), &mut self.builder, row)?;
        }
        Ok(self.builder.end_record(row)?)
    }
}

fn reject_message(fault: Fault, slab: &Slab, cursor: &mut Cursor, table: &mut Table) {
    let range = slab.range(cursor.message);
    let origin = cursor.next_record(range.start, range.end, NO_CONTEXT);
    table.reject(origin, fault, Extent::Message);
}
