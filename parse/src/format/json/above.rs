//! The members above `format.root` that records take over, as `format.inherit` lists them.
//!
//! Only their positions are kept. That is enough even for a stream, since their object is entered
//! only once all of it is in the slab.

use std::ops::Range;

use super::fill::ObjectReader;
use super::scanner::{ScanError, ScanResult, Scanner};
use crate::column::row::{Row, RowBuilder};
use crate::reject::Fault;
use crate::settings::Limits;

struct Member {
    /// How many objects are around the one that has it.
    level: usize,
    /// From the start of its name to the end of its value.
    range: Range<usize>,
}

pub(super) struct MembersAbove {
    names: Vec<String>,
    /// Those of the objects that are open, from the outermost in.
    members: Vec<Member>,
}

impl MembersAbove {
    pub fn new(names: &[String]) -> Self {
        Self {
            names: names.to_vec(),
            members: Vec::new(),
        }
    }

    #[inline]
    pub fn is_unused(&self) -> bool {
        self.names.is_empty()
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
            scanner.value()?;
            if self.names.contains(&name) {
                // There are more only if one stands twice, and neither could then be trusted.
                if self.members.len() - first_own == self.names.len() {
                    return Err(ScanError::TooManyValues);
                }
                let range = start..scanner.position;
                self.members.push(Member { level, range });
            }
            Ok(())
        })
    }

    /// Whether the records in `object`, which was noted last, can inherit the members.
    pub fn check(&self, text: &[u8], object: Range<usize>, limits: &Limits) -> Result<(), Fault> {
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
        let records_max = memchr::memchr2_iter(b'{', b'[', &text[object]).count();
        limits.check_inherited(bytes, records_max)
    }

    /// Appends the members of one level, each with a comma after it.
    pub fn write_members(&self, level: usize, text: &[u8], out: &mut Vec<u8>) {
        for member in self.members.iter().filter(|member| member.level == level) {
            out.extend_from_slice(&text[member.range.clone()]);
            out.push(b',');
        }
    }

    /// Fills the fields that the record has left open. The nearest member wins.
    #[inline(never)]
    pub fn fill(
        &self,
        message: Scanner,
        record: &mut ObjectReader,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> ScanResult {
        builder.check_any_is_filled(row);
        for member in self.members.iter().rev() {
            let mut scanner = Scanner {
                position: member.range.start,
                ..message
            };
            record.fill_inherited(&mut scanner, builder, row)?;
        }
        Ok(())
    }
}
