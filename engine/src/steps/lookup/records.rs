//! Packs each row of a table into one run of bytes, so that reading its key brings its values into the cache too.
//!
//! There is a record for each slot, and it is known by its *place*: where it starts. That of the first slot is all
//! zeros, which reads as null in every column, and stands for a key that the table lacks.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, Buffer};

use super::keys::{LOW_BYTES, NO_KEY, Texts};
use super::layout::{Cell, CellKind, Layout, SPILLED};
use crate::support::huge_pages::back_with_huge_pages;
use crate::support::prefetch::prefetch;

pub type Place = u32;

/// The place of the record of nulls.
pub const NOWHERE: Place = 0;
/// A read of this many bytes may start anywhere in a record or a text.
pub const OVERREAD: usize = 32;
pub const BYTES_MAX: usize = 2 << 30;

const CACHE_LINE: usize = 64;

/// The records would take more than `BYTES_MAX`.
pub struct TooLong;

pub struct Records {
    bytes: Vec<u8>,
    layout: Layout,
}

impl Records {
    /// `slot_of` gives each key's code a slot of its own. A row with no key gets no record.
    pub fn pack(
        keys: &dyn Array,
        codes: &[u128],
        columns: &[ArrayRef],
        slot_count: usize,
        slot_of: impl Fn(u128) -> usize,
    ) -> Result<Self, TooLong> {
        let layout = Layout::new(keys, codes, columns);
        let mut writer = Writer::new(slot_count * layout.len)?;
        let mut rows = (0..codes.len())
            .filter(|&row| codes[row] != NO_KEY)
            .peekable();
        if let Some(&row) = rows.peek() {
            // A spare slot must match no key that leads to it, and this key leads to a slot of its own.
            for slot in 1..slot_count {
                writer.set(
                    slot * layout.len,
                    &codes[row].to_le_bytes()[..layout.code_bytes],
                );
            }
        }

        let key_texts = Texts::of(keys);
        let mut values = Vec::new();
        for (column, cell) in columns.iter().zip(&layout.cells) {
            values.push(Values::of(column, cell.kind));
        }
        for row in rows {
            let place = slot_of(codes[row]) * layout.len;
            writer.set(place, &codes[row].to_le_bytes()[..layout.code_bytes]);
            if let (Some(texts), Some(cell)) = (key_texts, &layout.key_text) {
                writer.put_text(place, cell, texts.key(row))?;
            }
            for (index, cell) in layout.cells.iter().enumerate() {
                if columns[index].is_valid(row) {
                    writer.put(place, cell, &values[index], row)?;
                }
            }
        }
        let bytes = writer.finish();
        back_with_huge_pages(&bytes);
        Ok(Self { bytes, layout })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Starts to bring a record into the cache, or the first two lines of a long one.
    #[inline]
    pub fn prefetch(&self, place: Place) {
        let last = (self.layout.len - 1).min(CACHE_LINE);
        prefetch(&self.bytes[place as usize]);
        prefetch(&self.bytes[place as usize + last]);
    }

    /// Turns each place whose record has another code into `NOWHERE`. No branch depends on what is loaded.
    pub fn keep_matches(&self, codes: &[u128], places: &mut [Place]) {
        let mask = LOW_BYTES[self.layout.code_bytes];
        for (place, &code) in places.iter_mut().zip(codes) {
            let stored = u128::from_le_bytes(self.read(*place, 0)) & mask;
            *place = std::hint::select_unpredictable(stored == code, *place, NOWHERE);
        }
    }

    #[inline]
    pub fn read<const N: usize>(&self, place: Place, offset: usize) -> [u8; N] {
        let start = place as usize + offset;
        self.bytes[start..start + N]
            .try_into()
            .expect("the slice has that length")
    }

    #[inline]
    pub fn number(&self, place: Place, offset: usize) -> usize {
        u32::from_le_bytes(self.read(place, offset)) as usize
    }

    /// Where the text of the cell at `offset` stands in the bytes.
    #[inline]
    pub fn text_range(&self, place: Place, offset: usize) -> Range<usize> {
        let cell = place as usize + offset;
        let len = self.bytes[cell];
        if len != SPILLED {
            return cell + 1..cell + 1 + usize::from(len);
        }
        let start = self.number(place, offset + 1);
        start..start + self.number(place, offset + 5)
    }
}

/// One column's values, in the form in which they are copied.
enum Values<'a> {
    Fixed(Buffer, usize),
    Boolean(&'a BooleanBuffer),
    Text(Texts<'a>),
    Nested,
}

impl<'a> Values<'a> {
    fn of(column: &'a ArrayRef, kind: CellKind) -> Self {
        match kind {
            CellKind::Fixed(width) => {
                let data = column.to_data();
                Self::Fixed(data.buffers()[0].slice(data.offset() * width), width)
            }
            CellKind::Boolean => Self::Boolean(column.as_boolean().values()),
            CellKind::Text(_) => Self::Text(Texts::of(column).expect("the cell is for text")),
            CellKind::Nested => Self::Nested,
        }
    }
}

struct Writer {
    records: Vec<u8>,
    spilled: Vec<u8>,
}

impl Writer {
    fn new(record_bytes: usize) -> Result<Self, TooLong> {
        if record_bytes > BYTES_MAX {
            return Err(TooLong);
        }
        Ok(Self {
            records: vec![0; record_bytes + OVERREAD],
            spilled: Vec::new(),
        })
    }

    /// Writes a value that is not null.
    fn put(
        &mut self,
        place: usize,
        cell: &Cell,
        values: &Values,
        row: usize,
    ) -> Result<(), TooLong> {
        if let Some(offset) = cell.validity {
            self.records[place + offset] = 1;
        }
        let start = place + cell.offset;
        match values {
            Values::Fixed(buffer, width) => self.set(start, &buffer[row * width..][..*width]),
            Values::Boolean(bits) => self.records[start] = bits.value(row).into(),
            Values::Text(texts) => self.put_text(place, cell, texts.value(row))?,
            Values::Nested => self.set(start, &(row as u32).to_le_bytes()),
        }
        Ok(())
    }

    fn put_text(&mut self, place: usize, cell: &Cell, text: &[u8]) -> Result<(), TooLong> {
        let start = place + cell.offset;
        if matches!(cell.kind, CellKind::Text(room) if text.len() <= room) {
            self.records[start] = text.len() as u8;
            self.set(start + 1, text);
            return Ok(());
        }
        let text_start = self.records.len() + self.spilled.len();
        if text_start + text.len() > BYTES_MAX {
            return Err(TooLong);
        }
        self.records[start] = SPILLED;
        self.set(start + 1, &(text_start as u32).to_le_bytes());
        self.set(start + 5, &(text.len() as u32).to_le_bytes());
        self.spilled.extend_from_slice(text);
        Ok(())
    }

    fn set(&mut self, start: usize, bytes: &[u8]) {
        self.records[start..start + bytes.len()].copy_from_slice(bytes);
    }

    fn finish(mut self) -> Vec<u8> {
        if !self.spilled.is_empty() {
            self.spilled.extend([0; OVERREAD]);
            self.records.reserve_exact(self.spilled.len());
            self.records.append(&mut self.spilled);
        }
        self.records
    }
}
