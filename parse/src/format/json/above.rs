//! The members above `format.root` that records take over, as `format.inherit` lists them, and
//! the schema in Kafka Connect's envelope.
//!
//! Only their positions are kept. That is enough even for a stream, since their object is entered
//! only once all of it is in the slab.

use std::ops::Range;

use super::connect::{Converter, SCHEMA};
use super::fill::ObjectReader;
use super::scanner::{ScanError, ScanResult, Scanner};
use crate::column::row::{Row, RowBuilder};
use crate::reject::{Cause, Fault};
use crate::settings::{Format, FormatType, Limits, Settings};

struct Member {
    /// How many objects are around the one that has it.
    level: usize,
    /// From the start of its name to the end of its value.
    range: Range<usize>,
    /// Where the value starts, if this is an envelope's schema, which fills no field.
    schema_start: Option<usize>,
}

pub(super) struct MembersAbove {
    format: Format,
    /// Those of the objects that are open, from the outermost in.
    members: Vec<Member>,
    /// Only `connect_json` has one.
    converter: Option<Converter>,
}

impl MembersAbove {
    pub fn new(settings: &Settings) -> Self {
        let is_connect = settings.format.kind() == FormatType::ConnectJson;
        Self {
            format: settings.format.clone(),
            members: Vec::new(),
            converter: is_connect.then(|| Converter::new(settings)),
        }
    }

    #[inline]
    pub fn is_unused(&self) -> bool {
        self.format.inherit.is_none() && self.converter.is_none()
    }

    fn is_envelope(&self, level: usize) -> bool {
        level == 0 && self.converter.is_some()
    }

    /// Skips the object at the scanner, and notes its members in place of any at this level or
    /// deeper. The syntax of the member `unchecked` is not looked at.
    pub fn note(
        &mut self,
        scanner: &mut Scanner,
        level: usize,
        unchecked: Option<&str>,
    ) -> ScanResult {
        self.members.retain(|member| member.level < level);
        let first_own = self.members.len();
        scanner.each(b'}', |scanner| {
            scanner.peek()?;
            let start = scanner.position;
            let name = scanner.name()?;
            if unchecked == Some(&name) && matches!(scanner.peek()?, b'{' | b'[') {
                return scanner.skip_by_brackets();
            }
            let value = scanner.value()?;
            let is_schema = name == SCHEMA && self.is_envelope(level);
            if is_schema || self.format.inherits(&name) {
                // There can be more only if a member is repeated, which must not fill the memory.
                if self.members.len() - first_own > self.format.inherited().len() {
                    return Err(ScanError::TooManyValues);
                }
                self.members.push(Member {
                    level,
                    range: start..value.end,
                    schema_start: is_schema.then_some(value.start),
                });
            }
            Ok(())
        })
    }

    /// Prepares for the records in `object`, which was noted last, unless they cannot be read.
    pub fn enter(
        &mut self,
        text: &[u8],
        object: Range<usize>,
        level: usize,
        limits: &Limits,
    ) -> Result<(), Fault> {
        if level == 0
            && let Some(converter) = &mut self.converter
        {
            let schema = |member: &Member| Some(&text[member.schema_start?..member.range.end]);
            let Some(schema) = self.members.iter().find_map(schema) else {
                let reason = "the object has no `schema`, so it is not a Kafka Connect \
                              envelope; for plain JSON, set format.type = \"json\"";
                return Err(Fault::new(Cause::Schema, reason));
            };
            converter.start_envelope(schema)?;
        }
        self.check(text, object, limits)
    }

    fn check(&self, text: &[u8], object: Range<usize>, limits: &Limits) -> Result<(), Fault> {
        let mut bytes = 0;
        for member in &self.members {
            let is_own = object.contains(&member.range.start);
            if is_own && simdutf8::basic::from_utf8(&text[member.range.clone()]).is_err() {
                return Err(Fault::invalid_text());
            }
            bytes += member.range.len();
        }
        if limits.check_inherited(bytes, object.len()).is_ok() {
            return Ok(());
        }
        // Within a string, the bracket of a record may be an escape.
        let records_max = memchr::memchr3_iter(b'{', b'[', b'\\', &text[object]).count();
        limits.check_inherited(bytes, records_max)
    }

    /// Appends the members of one level, each with a comma after it.
    pub fn write_members(&self, level: usize, text: &[u8], out: &mut Vec<u8>) {
        for member in self.members.iter().filter(|member| member.level == level) {
            out.extend_from_slice(&text[member.range.clone()]);
            out.push(b',');
        }
    }

    #[inline(never)]
    pub fn start_record(&mut self, row: &mut Row) {
        if let Some(converter) = &mut self.converter {
            converter.start_record(row);
        }
    }

    /// Fills the fields that the record has left open. The nearest member wins.
    #[inline(never)]
    pub fn end_record(
        &self,
        message: Scanner,
        record: &mut ObjectReader,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> ScanResult {
        builder.check_any_is_filled(row);
        for level in self
            .members
            .chunk_by(|one, other| one.level == other.level)
            .rev()
        {
            row.settle();
            for member in level.iter().filter(|member| member.schema_start.is_none()) {
                let mut scanner = Scanner {
                    position: member.range.start,
                    ..message
                };
                record.fill_lone_member(&mut scanner, builder, row)?;
            }
        }
        if let Some(converter) = &self.converter {
            converter.end_record(message.text, builder, row);
        }
        Ok(())
    }
}
