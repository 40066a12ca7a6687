//! Decides where each column's value stands in a record. All records of a table have the same length.
//!
//! ```text
//! | the key's code | the text of a hashed key | a cell for each column |
//! ```
//!
//! A text's cell is its length in one byte, and then its bytes. One that is too long for the cell stands after the
//! records, and the cell has `SPILLED`, and then where it starts and its length, in four bytes each.

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use super::keys::{NO_KEY, Texts, is_hashed};

pub const SPILLED: u8 = u8::MAX;

/// A cell needs this much room to say where a spilled text is.
const SPILL_BYTES: usize = 8;
/// So many bytes of memory are worth spending to save one text from being spilled, and so from a second cache miss.
const SPILL_PENALTY: usize = 256;

#[derive(Clone, Copy)]
pub enum CellKind {
    /// A number or a time of this many bytes.
    Fixed(usize),
    Boolean,
    /// It has room for a text of this many bytes.
    Text(usize),
    /// The number of the row, whose struct or list stays in its Arrow array.
    Nested,
}

impl CellKind {
    fn of(column: &dyn Array) -> Self {
        if let Some(texts) = Texts::of(column) {
            return Self::Text(best_room(
                (0..column.len()).map(|row| texts.value(row).len()),
            ));
        }
        match column.data_type() {
            DataType::Boolean => Self::Boolean,
            other => other.primitive_width().map_or(Self::Nested, Self::Fixed),
        }
    }

    fn len(self) -> usize {
        match self {
            Self::Fixed(width) => width,
            Self::Boolean => 1,
            Self::Text(room) => 1 + room,
            Self::Nested => 4,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Cell {
    pub kind: CellKind,
    pub offset: usize,
    /// The offset of a byte that is 1 for a value. A column with no nulls has none.
    pub validity: Option<usize>,
}

pub struct Layout {
    /// A record has only as many of its code's bytes as the table's largest code needs.
    pub code_bytes: usize,
    /// It is `None` unless some key's code is a hash.
    pub key_text: Option<Cell>,
    pub cells: Vec<Cell>,
    pub len: usize,
}

impl Layout {
    pub fn new(keys: &dyn Array, codes: &[u128], columns: &[ArrayRef]) -> Self {
        let of_keys = codes.iter().filter(|&&code| code != NO_KEY);
        let code_bits = u128::BITS - of_keys.fold(1, |all, code| all | code).leading_zeros();
        let code_bytes = code_bits.div_ceil(8) as usize;
        let mut layout = Self {
            code_bytes,
            key_text: None,
            cells: Vec::new(),
            len: code_bytes,
        };
        if Texts::of(keys).is_some() && codes.iter().any(|&code| is_hashed(code)) {
            layout.key_text = Some(layout.add_cell(CellKind::of(keys), false));
        }
        for column in columns {
            let cell = layout.add_cell(CellKind::of(column), column.null_count() > 0);
            layout.cells.push(cell);
        }
        layout
    }

    fn add_cell(&mut self, kind: CellKind, has_nulls: bool) -> Cell {
        let cell = Cell {
            kind,
            offset: self.len,
            validity: has_nulls.then_some(self.len + kind.len()),
        };
        self.len += kind.len() + usize::from(has_nulls);
        cell
    }
}

/// The room that costs least for texts of these lengths, so that a few long ones do not widen every record.
fn best_room(lengths: impl ExactSizeIterator<Item = usize>) -> usize {
    let text_count = lengths.len();
    let mut spill_costs = [0; SPILLED as usize + 1];
    let mut longest = 0;
    for len in lengths {
        spill_costs[len.min(SPILLED.into())] += len + SPILL_PENALTY;
        longest = longest.max(len);
    }
    let cost = |&room: &usize| room * text_count + spill_costs[room + 1..].iter().sum::<usize>();
    let rooms = longest.min(SPILL_BYTES)..usize::from(SPILLED);
    rooms.min_by_key(cost).expect("the range is not empty")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_long_text_is_spilled_and_a_short_column_gets_a_short_cell() {
        let mut lengths = vec![12; 1000];
        lengths[0] = 200;
        assert_eq!(best_room(lengths.into_iter()), 12);
        assert_eq!(best_room([2, 3].into_iter()), 3);
        assert_eq!(best_room([2, 5000].into_iter()), SPILL_BYTES);
    }
}
