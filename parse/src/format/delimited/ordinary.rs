//! Accepts many ordinary records of one message at once.
//!
//! A record is *ordinary* if it has the layout's number of fields, is valid UTF-8, and cannot be
//! blank or a header. Finding such records and listing them are two short loops, which is faster
//! than one that also minds the ends of messages and the records that need a closer look.

use super::layout::Layout;
use crate::column::table::Origin;
use crate::format::Cursor;

/// Ordinary records that follow each other in the index. There may be none.
pub(super) struct OrdinaryRun<'a> {
    bounds: &'a [u32],
    /// The record end before the run, and then that of each of its records.
    ends: &'a [u32],
}

impl<'a> OrdinaryRun<'a> {
    /// Finds the run after the record that ends at `ends[0]`, which must be ordinary. Its records
    /// end before the position `limit`.
    #[inline(never)]
    pub fn find(
        text: &[u8],
        bounds: &'a [u32],
        ends: &'a [u32],
        layout: &Layout,
        limit: usize,
    ) -> Self {
        let width = layout.ordinary_width;
        let mut first_bound = ends[0] as usize;
        let mut len = 0;
        for &last_bound in &ends[1..] {
            let is_ordinary = last_bound as usize == first_bound + width
                && (bounds[last_bound as usize] as usize) < limit
                && !layout.may_be_blank_or_header(text, &bounds[first_bound..]);
            if !is_ordinary {
                break;
            }
            first_bound += width;
            len += 1;
        }
        Self {
            bounds,
            ends: &ends[..=len],
        }
    }

    pub fn len(&self) -> usize {
        self.ends.len() - 1
    }

    /// Appends each record's first bound to `rows`, and its origin to `origins`. It takes the
    /// cursor at the run's start, and returns that at its end.
    #[inline(never)]
    pub fn accept(
        &self,
        mut cursor: Cursor,
        context: u32,
        rows: &mut Vec<u32>,
        origins: &mut Vec<Origin>,
    ) -> Cursor {
        rows.extend_from_slice(&self.ends[..self.len()]);
        let bounds = self.bounds;
        let mut next = cursor;
        origins.extend(self.ends[1..].iter().map(move |&last_bound| {
            let end = bounds[last_bound as usize] as usize;
            let origin = next.next_record(next.position, end, context);
            next.position = end + 1;
            origin
        }));
        cursor.record += self.len() as u64;
        cursor.position = bounds[self.ends[self.len()] as usize] as usize + 1;
        cursor
    }
}
