//! The fences that hold each event of a batch.

use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, FieldRef};

use super::{FenceIndex, FenceSet};

pub struct Holdings {
    /// Where each row's fences start, and where the last row's end.
    pub(super) offsets: OffsetBuffer<i32>,
    pub(super) fences: Vec<FenceIndex>,
    /// Those of the geometries.
    pub(super) nulls: Option<NullBuffer>,
}

impl Holdings {
    /// The field of the column that [`Self::to_column`] makes.
    pub fn field(name: &str) -> Field {
        Field::new(name, DataType::List(item_field()), true)
    }

    /// They are sorted, and none stands twice. An event with no geometry has none.
    #[inline]
    pub fn of(&self, row: usize) -> &[FenceIndex] {
        &self.fences[self.offsets[row] as usize..self.offsets[row + 1] as usize]
    }

    /// The fences' ids as an `array<string>`, which is null for an event with no geometry.
    pub fn to_column(&self, fences: &FenceSet) -> ArrayRef {
        let ids = Arc::new(fences.id_texts.gather(&self.fences));
        let offsets = self.offsets.clone();
        Arc::new(ListArray::new(
            item_field(),
            offsets,
            ids,
            self.nulls.clone(),
        ))
    }

    /// How many events are in any fence.
    pub(super) fn held_count(&self) -> usize {
        self.offsets.lengths().filter(|&len| len > 0).count()
    }
}

fn item_field() -> FieldRef {
    Arc::new(Field::new("element", DataType::Utf8, true))
}
