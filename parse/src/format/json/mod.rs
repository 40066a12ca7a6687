//! Reads JSON, GeoJSON, Esri JSON and Kafka Connect's JSON.
//!
//! A record is an object. A message may hold many: one after another, in arrays, under the path
//! `format.root`, or as the features of a collection. This module finds them, and [`fill`] and
//! [`feature`] read each one. Most members go through the shortcut in [`expected`].
//!
//! The reader must be able to pause between any two records, because a batch may fill up and a
//! stream arrives in pieces. So it does not recurse into what encloses the records, but keeps that
//! on a stack of [`Frame`]s.

mod above;
mod collection;
pub(crate) mod connect;
mod embedded;
mod escapes;
mod expected;
mod feature;
mod fill;
mod inherited;
mod member_cache;
mod plain;
mod recover;
mod root;
pub(crate) mod scanner;
mod step;

use std::ops::Range;
use std::sync::Arc;

use self::above::MembersAbove;
use self::embedded::Embedded;
use self::feature::FeatureReader;
use self::fill::ObjectReader;
use self::root::KnownEnd;
use self::scanner::{ScanError, Scanner};
use super::{Cursor, Progress, Reader};
use crate::column::row::RowBuilder;
use crate::column::table::{Context, Table};
use crate::definition::{Field, Tag, Type};
use crate::kernel::Kernel;
use crate::reject::{Cause, Fault};
use crate::settings::{FormatType, Limits, Settings};
use crate::slab::Slab;
use crate::transcode::BYTE_ORDER_MARK;

/// Cells are converted after this much text, while it is still in the CPU cache.
const WINDOW_BYTES: usize = 32 << 10;

/// Reading ahead stops once it has covered the text this many times. A message of many documents
/// that are cut short would otherwise take quadratic time.
const READ_AHEAD_PASSES_MAX: usize = 16;

/// An array or object that is open around the next record.
#[derive(Clone, Copy, PartialEq)]
enum Frame {
    Array,
    /// An object on the root path. Next comes the value of the member that the path names.
    RootValue,
    /// An object on the root path, after that value. Next come its other members.
    RootRest,
    /// A collection. While its features are read, their `Array` is above it on the stack.
    Collection,
}

/// The slab up to the end of the current message, or of the object in it that has been read ahead.
#[derive(Clone, Copy)]
struct MessageText<'a> {
    text: &'a [u8],
    /// All of the slab, where inherited members may stand after `text`.
    slab: &'a [u8],
    /// As `Scanner::padded`.
    padded: &'a [u8],
    /// Whether more bytes of the message are still to come.
    is_unfinished: bool,
}

/// Asks for more of a stream, even though what is there is longer than a record may be.
fn wait_for_more(scanner: &mut Scanner) -> ScanError {
    scanner.text = &[];
    ScanError::RanOut
}

pub(crate) struct JsonReader {
    settings: Settings,
    kernel: Kernel,
    limits: Limits,
    /// The shortcuts run on any CPU. A test turns them off by asking for the portable kernel where
    /// there is a faster one.
    takes_shortcuts: bool,
    /// The names of the members that lead to the records.
    root: Vec<String>,
    /// Whether a record may itself have a member with the first name of `root`.
    root_name_may_be_a_field: bool,
    above: MembersAbove,
    record: ObjectReader,
    /// It is `None` for plain JSON.
    features: Option<FeatureReader>,
    builder: RowBuilder,
    frames: Vec<Frame>,
    /// One for each open object on the root path, if those are read ahead.
    known_ends: Vec<KnownEnd>,
    /// An empty context, and then one for each frame that is not an array.
    contexts: Vec<Arc<Context>>,
    /// Broken text too long to hold has been rejected, and the end of its line is still to come.
    is_discarding: bool,
    /// How many bytes of this message have been read ahead for members that come after the records.
    read_ahead_bytes: usize,
    /// The window is valid UTF-8 up to here.
    valid_until: usize,
    /// What reads JSON within strings, once there has been any.
    embedded: Option<Box<Embedded>>,
    /// Whether `embedded` has records left.
    is_in_string: bool,
    /// How many more strings may open within each other.
    strings_left: usize,
}

impl Reader for JsonReader {
    fn read(&mut self, slab: &mut Slab, cursor: &mut Cursor, table: &mut Table) -> Progress {
        // A cursor that has not started is that of a new slab, after an error has ended the last.
        self.is_in_string &= cursor.is_started;
        if self.is_in_string {
            self.read_string(cursor, table);
            return Progress::More;
        }
        let window_end = cursor.position + WINDOW_BYTES;
        self.builder.start_window(slab);
        if self.takes_shortcuts {
            self.valid_until = end_of_utf8(&slab.bytes, cursor.position..window_end);
        }
        let progress = loop {
            if cursor.message == slab.len() {
                break Progress::Done;
            }
            if cursor.position >= window_end || table.is_full() || self.is_in_string {
                break Progress::More;
            }
            if !self.advance(slab, cursor, table) {
                break Progress::Done;
            }
        };
        self.builder.flush(slab, table);
        progress
    }
}

/// The field that takes a feature's geometry: the one named `geometry`, or else the one with that
/// tag.
fn geometry_field(fields: &[Field]) -> Option<usize> {
    let named = fields.iter().position(|field| {
        field.name == "geometry" && matches!(field.kind, Type::Geometry | Type::String)
    });
    named.or_else(|| {
        fields
            .iter()
            .position(|field| field.tag == Some(Tag::Geometry))
    })
}

/// How far the part of `text` in `window` is valid UTF-8.
fn end_of_utf8(text: &[u8], window: Range<usize>) -> usize {
    let end = window.end.min(text.len());
    let start = window.start.min(end);
    match simdutf8::compat::from_utf8(&text[start..end]) {
        Ok(_) => end,
        Err(error) => start + error.valid_up_to(),
    }
}

/// Skips what may come between records: whitespace, commas and byte-order marks.
#[inline]
fn skip_separators(text: &[u8], position: usize) -> usize {
    let mut rest = &text[position..];
    loop {
        match rest {
            [b' ' | b'\t' | b'\r' | b'\n' | b',', after @ ..] => rest = after,
            [0xEF, 0xBB, 0xBF, after @ ..] => rest = after,
            _ => return text.len() - rest.len(),
        }
    }
}

impl JsonReader {
    pub fn new(settings: &Settings, kernel: Kernel) -> Self {
        let format = &settings.format;
        let fields = &settings.definition.fields;
        let mut root = format.root_path();
        if format.kind() == FormatType::ConnectJson {
            root.insert(0, connect::PAYLOAD.into());
        }
        let mut features = None;
        // No property may fill the field that takes the feature's own geometry.
        let mut hidden_field = None;
        if format.kind().has_features() {
            hidden_field = geometry_field(fields);
            features = Some(FeatureReader::new(settings, hidden_field));
        }
        Self {
            settings: settings.clone(),
            kernel,
            above: MembersAbove::new(settings),
            embedded: None,
            is_in_string: false,
            strings_left: embedded::DEPTH_MAX,
            limits: settings.limits,
            takes_shortcuts: kernel != Kernel::PORTABLE || kernel == Kernel::detect(),
            root_name_may_be_a_field: root
                .first()
                .is_some_and(|name| fields.iter().any(|field| field.name.starts_with(name))),
            root,
            record: ObjectReader::new(fields, hidden_field, format.flatten == Some(true)),
            features,
            builder: RowBuilder::new(settings),
            frames: Vec::new(),
            known_ends: Vec::new(),
            contexts: vec![Arc::default()],
            is_discarding: false,
            read_ahead_bytes: 0,
            valid_until: 0,
        }
    }

    /// Takes one record, or one piece of what encloses the records. Returns false if that needs
    /// bytes that have not come yet.
    fn advance(&mut self, slab: &Slab, cursor: &mut Cursor, table: &mut Table) -> bool {
        let range = slab.range(cursor.message);
        let mut is_unfinished = slab.is_unfinished(cursor.message);
        let mut text = &slab.bytes[..range.end];
        if !cursor.is_started {
            let content = &text[range];
            if content.trim_ascii().is_empty() || content == BYTE_ORDER_MARK {
                if is_unfinished {
                    return false;
                }
                table.skipped.blank += 1;
            }
            cursor.is_started = true;
            self.is_discarding = false;
            self.read_ahead_bytes = 0;
            self.close_all_frames();
        }
        if self.is_discarding {
            self.discard_line(text, cursor);
        }

        if let Some(&end) = self.known_ends.last() {
            if self.close_if_passed(end, text, cursor) {
                return true;
            }
            text = &text[..end.position];
            is_unfinished = false;
        }

        let start = skip_separators(text, cursor.position);
        if start == text.len() && is_unfinished {
            // A little whitespace is kept, since `recover` looks at indentation. A lot must not
            // pile up.
            if start - cursor.position > WINDOW_BYTES {
                cursor.position = start;
            }
            return false;
        }
        if start == text.len() && self.frames.is_empty() {
            cursor.next_message(slab);
            return true;
        }
        let message = self.message_text(slab, text.len(), is_unfinished);
        self.step_or_recover(message, start, cursor, table)
    }

    #[inline]
    fn message_text<'a>(&self, slab: &'a Slab, end: usize, is_unfinished: bool) -> MessageText<'a> {
        MessageText {
            text: &slab.bytes[..end],
            slab: &slab.bytes,
            padded: if self.takes_shortcuts {
                &slab.bytes
            } else {
                &[]
            },
            is_unfinished,
        }
    }

    fn discard_line(&mut self, text: &[u8], cursor: &mut Cursor) {
        match memchr::memchr(b'\n', &text[cursor.position..]) {
            Some(distance) => {
                cursor.position += distance;
                self.is_discarding = false;
            }
            None => cursor.position = text.len(),
        }
    }

    /// Reads what is at `start`, or rejects it. Returns false if that needs bytes that have not
    /// come yet.
    #[inline]
    fn step_or_recover(
        &mut self,
        message: MessageText,
        start: usize,
        cursor: &mut Cursor,
        table: &mut Table,
    ) -> bool {
        // The scanner sees no more than one record may take, which enforces that limit.
        let scan_end = message.text.len().min(start + self.limits.record_bytes);
        let mut scanner = Scanner {
            text: &message.text[..scan_end],
            padded: message.padded,
            position: start,
            depth_left: self.limits.nesting.saturating_sub(self.frames.len()),
        };
        let Err(error) = self.step(&mut scanner, message, cursor, table) else {
            cursor.position = scanner.position;
            return true;
        };
        // An empty text is the sign of `wait_for_more`.
        let more_text_may_help = scan_end == message.text.len() || scanner.text.is_empty();
        match error {
            ScanError::RanOut if message.is_unfinished && more_text_may_help => false,
            ScanError::Unclosed => {
                // The cursor stays, so that the new document is read with no frames around it.
                let fault = Fault::new(Cause::Framing, "the preceding JSON document is truncated");
                self.reject(start..start, fault, cursor, table);
                self.close_all_frames();
                true
            }
            _ => {
                let fault = self.fault_of(error, &scanner, message.text);
                self.recover(fault, message, start, cursor, table)
            }
        }
    }

    /// A stream is read ahead from the scanner on as far as a message may be long.
    fn may_wait(&self, message: MessageText, scanner: &Scanner) -> bool {
        message.is_unfinished && message.text.len() - scanner.position < self.limits.message_bytes
    }

    /// The JSON that encloses the next record.
    #[inline]
    fn context(&self) -> &Arc<Context> {
        &self.contexts[self.contexts.len() - 1]
    }

    /// Opens the frame of an object. A reject inside it needs `header` before it and `trailer`
    /// after it.
    fn push_context(&mut self, frame: Frame, header: &[u8], trailer: &[u8]) {
        let outer = self.context();
        let context = Context {
            header: [&outer.header, header].concat().into(),
            trailer: [trailer, &outer.trailer].concat(),
            is_extract: false,
        };
        self.contexts.push(Arc::new(context));
        self.frames.push(frame);
    }

    fn close_all_frames(&mut self) {
        self.frames.clear();
        self.contexts.truncate(1);
        self.known_ends.clear();
        self.forget_collection();
    }

    fn reject(&self, range: Range<usize>, fault: Fault, cursor: &mut Cursor, table: &mut Table) {
        let context = table.context_index(self.context());
        table.reject_record(cursor.next_record(range.start, range.end, context), fault);
    }
}
