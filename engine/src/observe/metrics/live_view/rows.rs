//! Keeps the batches that hold the latest events of tracks.
//!
//! A batch goes as soon as none of its rows is the latest. If too many stay for the sake of a few rows each, those
//! rows are *packed*: copied into one new batch.

use arrow_array::RecordBatch;

const UNPACKED_BYTES_MAX: usize = 8 << 20;
const BATCHES_MAX: usize = 256;
/// A smaller batch is packed again, so that the number of batches stays low.
const SETTLED_ROWS_MIN: usize = 256;

#[derive(Clone, Copy, Default)]
pub struct RowRef {
    pub batch: u32,
    pub row: u32,
}

struct Held {
    columns: RecordBatch,
    bytes: usize,
    is_packed: bool,
}

#[derive(Default)]
pub struct RowStore {
    batches: Vec<Option<Held>>,
    /// For each batch, the number of references to its rows.
    references: Vec<u32>,
}

/// Rows of a batch that is being added may be released before they are counted, so a count may wrap meanwhile.
pub struct References<'a>(&'a mut [u32]);

impl References<'_> {
    pub fn add(&mut self, batch: u32, rows: u32) {
        let count = &mut self.0[batch as usize];
        *count = count.wrapping_add(rows);
    }

    #[inline]
    pub fn release(&mut self, row: RowRef) {
        let count = &mut self.0[row.batch as usize];
        *count = count.wrapping_sub(1);
    }
}

impl RowStore {
    /// Returns its number. It stays until the next [`Self::sweep`], and then while it has references.
    pub fn hold(&mut self, columns: &RecordBatch) -> u32 {
        self.insert(columns.clone(), false)
    }

    fn insert(&mut self, columns: RecordBatch, is_packed: bool) -> u32 {
        let free = self.batches.iter().position(Option::is_none);
        let number = free.unwrap_or(self.batches.len());
        if free.is_none() {
            self.batches.push(None);
            self.references.push(0);
        }
        self.batches[number] = Some(Held {
            bytes: columns.get_array_memory_size(),
            columns,
            is_packed,
        });
        number as u32
    }

    pub fn references(&mut self) -> References<'_> {
        References(&mut self.references)
    }

    pub fn sweep(&mut self) {
        for (batch, &references) in self.batches.iter_mut().zip(&self.references) {
            if references == 0 {
                *batch = None;
            }
        }
    }

    pub fn batches(&self) -> impl Iterator<Item = Option<&RecordBatch>> {
        let batches = self.batches.iter();
        batches.map(|held| held.as_ref().map(|held| &held.columns))
    }

    pub fn bytes(&self) -> usize {
        self.batches.iter().flatten().map(|held| held.bytes).sum()
    }

    pub fn needs_packing(&self) -> bool {
        let held = || self.batches.iter().flatten();
        let unpacked = held().filter(|held| !held.is_packed);
        unpacked.map(|held| held.bytes).sum::<usize>() > UNPACKED_BYTES_MAX
            || held().count() > BATCHES_MAX
    }

    /// `rows` are all references that there are. Unless `is_thorough`, packed batches that are half full stay.
    pub fn pack<'a>(&mut self, rows: impl Iterator<Item = &'a mut RowRef>, is_thorough: bool) {
        let mut sources = Vec::new();
        let mut source_of = vec![None; self.batches.len()];
        for (number, held) in self.batches.iter().enumerate() {
            let Some(held) = held else { continue };
            let enough = SETTLED_ROWS_MIN.max(held.columns.num_rows() / 2);
            if is_thorough || !held.is_packed || (self.references[number] as usize) < enough {
                source_of[number] = Some(sources.len());
                sources.push(&held.columns);
            }
        }
        let mut moved = Vec::new();
        let mut places = Vec::new();
        for row in rows {
            if let Some(source) = source_of[row.batch as usize] {
                places.push((source, row.row as usize));
                moved.push(row);
            }
        }
        if !moved.is_empty() {
            let packed = arrow_select::interleave::interleave_record_batch(&sources, &places);
            let batch = self.insert(
                packed.expect("a few batches of one schema fit in one"),
                true,
            );
            self.references().add(batch, moved.len() as u32);
            for (row, reference) in (0..).zip(moved) {
                self.references().release(*reference);
                *reference = RowRef { batch, row };
            }
        }
        self.sweep();
    }
}
