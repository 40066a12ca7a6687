//! JSON: finds the records among the arrays, roots and collections around them.

mod collection;
mod feature;
mod fill;
mod names;
mod recover;
pub(crate) mod scanner;

use std::sync::Arc;

use self::feature::{Features, Found};
use self::fill::Object;
use self::scanner::{Halt, Scanner, Step};
use super::{Cursor, Progress, Reader};
use crate::column::row::{Row, RowBuilder};
use crate::column::table::{Context, Table};
use crate::definition::{Tag, Type};
use crate::reject::{Cause, Fault, excerpt};
use crate::settings::{Limits, Settings};
use crate::slab::Slab;
use crate::transcode::BYTE_ORDER_MARK;

/// Cells are converted while their text is still in the cache.
const WINDOW_BYTES: usize = 32 << 10;

/// What is open around the next record.
#[derive(Clone, Copy, PartialEq)]
enum Frame {
    Array,
    /// An object on the way to the root, at the value of the member that leads there.
    RootValue,
    /// The same, after that value.
    RootRest,
    /// A collection, around its features.
    Collection,
}

pub(crate) struct Json {
    limits: Limits,
    root: Vec<String>,
    /// A record may itself have a member of the root's first name.
    has_root_s_name: bool,
    record: Object,
    features: Option<Features>,
    builder: RowBuilder,
    frames: Vec<Frame>,
    /// For each part of the root that has been entered, and for the collection that is open.
    contexts: Vec<Arc<Context>>,
    /// A faulty stretch too long to hold has been rejected, and its line's end is still to come.
    is_discarding: bool,
    /// How many bytes of this message were read in search of references.
    looked_ahead: usize,
}

impl Reader for Json {
    fn read(&mut self, slab: &mut Slab, at: &mut Cursor, table: &mut Table) -> Progress {
        let window_end = at.position + WINDOW_BYTES;
        self.builder.open(slab);
        let progress = loop {
            if at.message == slab.len() {
                break Progress::Done;
            } else if at.position >= window_end || table.is_full() {
                break Progress::More;
            } else if !self.advance(slab, at, table) {
                break Progress::Done;
            }
        };
        self.builder.flush(slab, table);
        progress
    }
}

impl Json {
    pub fn new(settings: &Settings) -> Self {
        let format = &settings.format;
        let fields = &settings.definition.fields;
        let root = format.root_path();
        let flattens = format.flatten == Some(true);
        let named = fields.iter().position(|field| {
            field.name == "geometry" && matches!(field.kind, Type::Geometry | Type::String)
        });
        let shape = named.or(fields
            .iter()
            .position(|field| field.tag == Some(Tag::Geometry)));
        let features = format
            .kind()
            .has_features()
            .then(|| Features::new(settings, shape));
        Self {
            limits: settings.limits,
            record: Object::new(fields, shape.filter(|_| features.is_some()), flattens),
            frames: Vec::new(),
            contexts: vec![Arc::default()],
            is_discarding: false,
            looked_ahead: 0,
            has_root_s_name: root
                .first()
                .is_some_and(|name| fields.iter().any(|field| field.name.starts_with(name))),
            root,
            features,
            builder: RowBuilder::new(settings),
        }
    }

    /// Takes one record or one step around it. Returns false if that needs bytes that have not come yet.
    fn advance(&mut self, slab: &Slab, at: &mut Cursor, table: &mut Table) -> bool {
        let range = slab.range(at.message);
        let is_unfinished = slab.is_unfinished(at.message);
        let text = &slab.bytes[..range.end];
        if !at.is_open {
            let content = &text[range.clone()];
            if content.trim_ascii().is_empty() || content == BYTE_ORDER_MARK {
                if is_unfinished {
                    return false;
                }
                table.skipped.blank += 1;
            }
            (at.is_open, self.is_discarding, self.looked_ahead) = (true, false, 0);
            self.close_all();
        }
        if self.is_discarding {
            let end = memchr::memchr(b'\n', &text[at.position..]);
            (at.position, self.is_discarding) = (
                end.map_or(text.len(), |end| at.position + end),
                end.is_none(),
            );
        }
        let mut start = at.position;
        while let [b' ' | b'\t' | b'\r' | b'\n' | b',', rest @ ..] | [0xEF, 0xBB, 0xBF, rest @ ..] =
            &text[start..]
        {
            start = text.len() - rest.len();
        }
        if start == text.len() && (is_unfinished || self.frames.is_empty()) {
            if !is_unfinished {
                at.next_message(slab);
            } else if start - at.position > WINDOW_BYTES {
                at.position = start;
            }
            return !is_unfinished;
        }
        let horizon = text.len().min(start + self.limits.record_bytes);
        let mut scanner = Scanner {
            text: &text[..horizon],
            at: start,
            depth: self.limits.nesting.saturating_sub(self.frames.len()),
        };
        match self.step(&mut scanner, (text, is_unfinished), at, table) {
            Ok(()) => at.position = scanner.at,
            Err(Halt::RanOut)
                if is_unfinished && (horizon == text.len() || scanner.text.is_empty()) =>
            {
                return false;
            }
            Err(Halt::Unclosed) => {
                self.refuse(
                    (start, start),
                    Fault::new(Cause::Framing, "the JSON before this is cut short"),
                    at,
                    table,
                );
                self.close_all();
            }
            Err(halt) => {
                let fault = self.fault_of(halt, &scanner, text);
                return self.fail(fault, text, is_unfinished, start, at, table);
            }
        }
        true
    }

    fn close_all(&mut self) {
        self.frames.clear();
        self.contexts.truncate(1);
        self.forget_collection();
    }

    fn enter(&mut self, frame: Frame, header: &[u8], trailer: &[u8]) {
        let outer = &self.contexts[self.contexts.len() - 1];
        self.contexts.push(Arc::new(Context {
            header: [&outer.header, header].concat().into(),
            trailer: [trailer, &outer.trailer].concat(),
        }));
        self.frames.push(frame);
    }

    fn leave(&mut self) {
        self.frames.pop();
        self.contexts.pop();
    }

    fn refuse(&self, range: (usize, usize), fault: Fault, at: &mut Cursor, table: &mut Table) {
        let context = table.context(&self.contexts[self.contexts.len() - 1]);
        table.refuse(at.origin(range.0, range.1, context), fault);
    }

    fn step(
        &mut self,
        scanner: &mut Scanner,
        whole: (&[u8], bool),
        at: &mut Cursor,
        table: &mut Table,
    ) -> Step {
        let start = scanner.at;
        let first = scanner.peek()?;
        let level = self.contexts.len() - 1;
        let frame = self.frames.last().copied();
        let depth = self.frames.len();
        match (frame, first) {
            (Some(Frame::RootRest | Frame::Collection), b'}') => {
                scanner.at += 1;
                self.forget_collection();
                self.leave();
            }
            (Some(Frame::RootRest), _) if scanner.name()? == self.root[level - 1] => {
                self.frames[depth - 1] = Frame::RootValue
            }
            (Some(Frame::RootRest), _) => _ = scanner.value()?,
            (Some(Frame::Collection), _) => self.after_features(scanner, at, table)?,
            (Some(Frame::Array), b']') => (scanner.at, _) = (start + 1, self.frames.pop()),
            (_, b'[') => {
                scanner.depth.checked_sub(1).ok_or(Halt::TooDeep)?;
                scanner.at += 1;
                self.frames.push(Frame::Array);
            }
            (Some(Frame::Array), b'{') if level > 0 && self.opens_another_root(*scanner) => {
                return Err(Halt::Unclosed);
            }
            (_, b'{') if level < self.root.len() => self.descend(scanner, at, table)?,
            (_, b'{') => self.record(scanner, whole, at, table)?,
            (None, _) => return Err(Halt::Malformed),
            (_, b'n') => table.skipped.blank += scanner.value().map(|_| 1)?,
            _ => {
                let reason = format!(
                    "{} is no JSON object",
                    excerpt(&scanner.text[scanner.value()?])
                );
                self.refuse(
                    (start, scanner.at),
                    Fault::new(Cause::Framing, reason),
                    at,
                    table,
                );
            }
        }
        if frame == Some(Frame::RootValue) {
            self.frames[depth - 1] = Frame::RootRest;
        }
        Ok(())
    }

    /// Whether a line starts here with an object that leads to the root, as the line after a cut one does.
    fn opens_another_root(&self, mut scanner: Scanner) -> bool {
        let Some(first) = self.root.first().filter(|_| !self.has_root_s_name) else {
            return false;
        };
        let leads_there = |scanner: &mut Scanner| match scanner.name()? == *first
            && matches!(scanner.peek()?, b'{' | b'[')
        {
            true => Err(Halt::Unclosed),
            false => scanner.value().map(drop),
        };
        scanner.text[..scanner.at].ends_with(b"\n")
            && scanner.each(b'}', leads_there) == Err(Halt::Unclosed)
    }

    /// Enters an object up to the member that leads to the root.
    fn descend(&mut self, scanner: &mut Scanner, at: &mut Cursor, table: &mut Table) -> Step {
        let start = scanner.at;
        let wanted = self.root[self.contexts.len() - 1].clone();
        let mut has_more = scanner.open(b'}')?;
        while has_more {
            if scanner.name()? == wanted {
                self.enter(
                    Frame::RootValue,
                    format!("{{{}:", serde_json::Value::from(wanted)).as_bytes(),
                    b"}",
                );
                return Ok(());
            }
            has_more = scanner.value().and_then(|_| scanner.more(b'}'))?;
        }
        let fault = Fault::new(
            Cause::Schema,
            format!("the object has no member `{wanted}`; check format.root"),
        );
        self.refuse((start, scanner.at), fault, at, table);
        Ok(())
    }

    #[inline]
    fn record(
        &mut self,
        scanner: &mut Scanner,
        whole: (&[u8], bool),
        at: &mut Cursor,
        table: &mut Table,
    ) -> Step {
        let start = scanner.at;
        let builder = &mut self.builder;
        let mut row = Row::of_table(table);
        let found = match &self.features {
            Some(features) => features.read(scanner, &mut self.record, builder, &mut row),
            None => self
                .record
                .fill(scanner, builder, &mut row)
                .map(|()| Found::Feature),
        };
        let found = found.and_then(|found| {
            builder.close_record(&mut row)?;
            Ok(found)
        });
        let bytes = &scanner.text[start..scanner.at];
        let is_text = bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok();
        if matches!(found, Ok(Found::Feature)) && !builder.has_fault() && is_text {
            let context = table.context(&self.contexts[self.contexts.len() - 1]);
            builder.commit(table, at.origin(start, scanner.at, context));
            return Ok(());
        }
        let fault = builder.roll_back(table);
        match found? {
            Found::Feature => self.refuse(
                (start, scanner.at),
                fault
                    .filter(|_| is_text)
                    .unwrap_or_else(Fault::invalid_text),
                at,
                table,
            ),
            Found::Collection(..) if self.frames.contains(&Frame::Collection) => {
                return Err(Halt::Unclosed);
            }
            Found::Collection(members) => {
                let (text, is_unfinished) = whole;
                self.enter_collection(scanner, text, is_unfinished, members)?
            }
        }
        Ok(())
    }
}
