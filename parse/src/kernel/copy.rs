//! Copies the text of cells into the buffers of a string array. It needs no particular
//! instructions, only the freedom to write where no value is yet.

use crate::slab::Cell;

/// Values up to this long are copied as one block, which is faster than copying their exact length.
const BLOCK: usize = 32;

/// Appends the text of each cell to `bytes`, and puts where it ends in `ends`. Null cells have no
/// text, and are declined.
pub fn append_text(
    text: &[u8],
    cells: &[Cell],
    bytes: &mut Vec<u8>,
    ends: &mut [i32],
    declined: &mut Vec<u32>,
) {
    bytes.reserve(room_for(cells) + BLOCK);
    let buffer = bytes.as_mut_ptr();
    let mut len = bytes.len();
    for (row, (&cell, end)) in cells.iter().zip(ends).enumerate() {
        let start = cell.start as usize;
        // SAFETY: there is room for the text of all cells and a block more, and `len` has grown
        // only by the text of those before this one.
        let append = |source: &[u8]| unsafe {
            buffer
                .add(len)
                .copy_from_nonoverlapping(source.as_ptr(), source.len());
        };
        if cell.len as usize <= BLOCK
            && let Some(block) = text.get(start..start.wrapping_add(BLOCK))
        {
            // The next value overwrites whatever this copies past the end of the cell.
            append(block);
            len += cell.len as usize;
        } else if cell.len == Cell::NULL.len {
            declined.push(row as u32);
        } else {
            append(&text[start..][..cell.len as usize]);
            len += cell.len as usize;
        }
        *end = len as i32;
    }
    // SAFETY: every byte up to `len` has been written.
    unsafe { bytes.set_len(len) };
}

/// At least the length of the cells' text. Adding 1 to each length makes that of a null cell 0
/// without a branch.
#[inline]
fn room_for(cells: &[Cell]) -> usize {
    let total: u64 = cells
        .iter()
        .map(|cell| u64::from(cell.len.wrapping_add(1)))
        .sum();
    usize::try_from(total).expect("the text fits in memory")
}
