//! What may stand before a message's data: a byte-order mark, title records and a header.

use std::sync::Arc;

use super::Delimited;
use super::layout::Layout;
use super::record::Record;
use super::split::{End, Split};
use crate::column::table::{Skipped, Table};
use crate::format::Cursor;
use crate::reject::{Cause, Extent, Fault};
use crate::slab::Slab;
use crate::transcode::BYTE_ORDER_MARK;

/// The decision needs bytes that have not come yet.
struct Wait;

/// A look at a message's first records, which changes nothing until it is accepted.
struct Preview<'a> {
    text: &'a [u8],
    start: usize,
    is_unfinished: bool,
    at: Cursor,
    skipped: Skipped,
}

impl Delimited {
    /// Moves `at` to the message's first data record. Returns false if that needs bytes that have not come yet.
    #[inline]
    pub(super) fn open(&mut self, slab: &mut Slab, at: &mut Cursor, table: &mut Table) -> bool {
        let range = slab.range(at.message);
        let is_unfinished = slab.is_unfinished(at.message);
        let message = &slab.bytes[range.clone()];
        if is_unfinished && BYTE_ORDER_MARK.starts_with(message) {
            return false;
        }
        let start = range.start
            + if message.starts_with(BYTE_ORDER_MARK) {
                BYTE_ORDER_MARK.len()
            } else {
                0
            };
        let data = Cursor {
            position: start,
            is_open: true,
            ..*at
        };
        if start == range.end {
            table.skipped.blank += 1;
        } else if self.has_header || self.skip_rows > 0 {
            return self
                .open_with_preamble(slab, data, table)
                .map(|data| *at = data)
                .is_ok();
        }
        *at = data;
        true
    }

    fn open_with_preamble(
        &mut self,
        slab: &mut Slab,
        at: Cursor,
        table: &mut Table,
    ) -> Result<Cursor, Wait> {
        let range = slab.range(at.message);
        let text = &slab.bytes[..range.end];
        let is_unfinished = slab.is_unfinished(at.message);
        let mut preview = Preview {
            text,
            start: at.position,
            is_unfinished,
            at,
            skipped: Skipped::default(),
        };
        let whole = |extent| {
            let mut at = at;
            (at.origin(at.position, range.end, u32::MAX), extent)
        };
        self.skip_titles(&mut preview)?;
        let mut refusal = None;
        let mut layout = Arc::clone(&self.declared);
        if preview.skipped.header > 0 && !self.has_more(&preview)? {
            let reason =
                "format.skip_rows would use up the whole message; lower it, or leave it out";
            refusal = Some((whole(Extent::Message), Fault::new(Cause::Header, reason)));
        } else if let Some(header) = self.header(&mut preview)? {
            if let Some(fault) = header.fault.as_ref()
                && !self.has_more(&preview)?
            {
                refusal = Some((whole(Extent::Message), fault.clone()));
            }
            layout = header;
        }
        if let Some(((origin, extent), fault)) = refusal {
            table.refusals.push((origin, fault, extent));
            return Ok(Cursor {
                position: range.end,
                ..at
            });
        }
        table.skipped.blank += preview.skipped.blank;
        table.skipped.header += preview.skipped.header;
        let data = preview.at;
        if !Arc::ptr_eq(&layout, &self.layout) {
            self.convert(slab, table);
            self.layout = layout;
        }
        Ok(data)
    }

    /// Splits the record at `position` and shows it to `look`; a broken one is shown as `None`.
    fn peek<T>(
        &mut self,
        preview: &Preview,
        position: usize,
        look: impl FnOnce(&Self, Option<Record>, Split) -> T,
    ) -> Result<T, Wait> {
        let first = self.index.bounds.len();
        let split = self.dialect.split(
            preview.text,
            position,
            self.limits.record_bytes,
            &mut self.index.bounds,
        );
        let is_cut = split.ran_out && preview.is_unfinished;
        let record = Record {
            dialect: &self.dialect,
            text: preview.text,
            bounds: &self.index.bounds[first..],
        };
        let seen = match is_cut && !self.is_past_limit(preview.text, preview.start) {
            true => Err(Wait),
            false => Ok(look(
                self,
                (split.how == End::Whole && !is_cut).then_some(record),
                split,
            )),
        };
        self.index.bounds.truncate(first);
        seen
    }

    /// The position after the record at `position`, and whether that record is blank.
    fn step(&mut self, preview: &Preview, position: usize) -> Result<(usize, bool), Wait> {
        self.peek(preview, position, |_, record, split| {
            (split.next, record.is_some_and(|record| record.is_blank()))
        })
    }

    fn is_at_record(preview: &Preview, position: usize) -> bool {
        position < preview.text.len() || preview.is_unfinished
    }

    fn skip_titles(&mut self, preview: &mut Preview) -> Result<(), Wait> {
        while preview.at.record < self.skip_rows && Self::is_at_record(preview, preview.at.position)
        {
            let (next, is_blank) = self.step(preview, preview.at.position)?;
            if next == preview.at.position {
                break;
            }
            *(if is_blank {
                &mut preview.skipped.blank
            } else {
                &mut preview.skipped.header
            }) += 1;
            preview.at.record += 1;
            preview.at.position = next;
        }
        Ok(())
    }

    /// Whether any record that is not blank follows.
    fn has_more(&mut self, preview: &Preview) -> Result<bool, Wait> {
        let mut position = preview.at.position;
        while Self::is_at_record(preview, position) {
            match self.step(preview, position)? {
                (next, true) => position = next,
                (_, false) => return Ok(true),
            }
        }
        Ok(false)
    }

    /// Takes the first record that is not blank, if it is a header.
    fn header(&mut self, preview: &mut Preview) -> Result<Option<Arc<Layout>>, Wait> {
        while self.has_header && Self::is_at_record(preview, preview.at.position) {
            let text = preview.text;
            let position = preview.at.position;
            let (next, is_blank, layout) =
                self.peek(preview, position, |this, record, split| {
                    let is_blank = record.as_ref().is_some_and(Record::is_blank);
                    (
                        split.next,
                        is_blank,
                        record.and_then(|record| {
                            this.layout_of(&record, &text[position..split.next])
                        }),
                    )
                })?;
            if !is_blank && layout.is_none() {
                break;
            }
            preview.at.record += 1;
            preview.at.position = next;
            if let Some(layout) = layout {
                preview.skipped.header += 1;
                self.last_header = Arc::clone(&layout);
                return Ok(Some(layout));
            }
            preview.skipped.blank += 1;
        }
        Ok(None)
    }

    fn layout_of(&self, record: &Record, header: &[u8]) -> Option<Arc<Layout>> {
        if *self.last_header.context.header == *header {
            return Some(Arc::clone(&self.last_header));
        }
        if !self.names.any_in(record) {
            return None;
        }
        Some(Arc::new(match record.len() > self.limits.fields {
            true => Layout {
                fault: Some(Fault::past_limit(
                    "the header's number of fields",
                    "fields",
                    self.limits.fields,
                )),
                ordinary_width: 0,
                ..self.names.declared_layout(&self.dialect)
            },
            false => self.names.header_layout(record, header),
        }))
    }
}
