//! Finds the separators of delimited text that are outside quotes, 64 bytes at a time.
//!
//! As in simdjson, each kind of byte in a block becomes a 64-bit mask, whose lowest bit is the
//! first byte. The masks of a whole window are made first. If it has quotes, [`super::quoting`]
//! then removes the separators inside them. Last, each bit that is left becomes a position.
//!
//! This is the part that all instruction sets share.

use std::ops::Range;

use super::{BlockMasks, SeparatorIndex, StructuralBytes};

pub const BLOCK: usize = 64;

/// Appends one value for each set bit. `value` gets the bits that remain, of which the lowest is
/// the current one.
///
/// The first `EAGER` values are written even if there are fewer bits, which saves branches. `out`
/// only moves past the real ones.
///
/// # Safety
/// `out` must have room for 64 values, and `EAGER` be at most 64.
#[inline(always)]
unsafe fn append_for_each_bit<const EAGER: usize>(
    out: &mut *mut u32,
    mut bits: u64,
    value: impl Fn(u64) -> u32,
) {
    let count = bits.count_ones() as usize;
    for slot in 0..EAGER {
        // A volatile write keeps the compiler from collecting the values in a vector, which is
        // slower.
        // SAFETY: `slot` is under 64.
        unsafe { out.add(slot).write_volatile(value(bits)) };
        bits &= bits.wrapping_sub(1);
    }
    let mut slot = EAGER;
    while bits != 0 {
        // SAFETY: there is one slot for each bit.
        unsafe { out.add(slot).write(value(bits)) };
        bits &= bits - 1;
        slot += 1;
    }
    // SAFETY: `count` is at most 64.
    *out = unsafe { out.add(count) };
}

/// Appends the position of each set bit in the block at `base`.
///
/// # Safety
/// `out` must have room for 64 values.
#[inline(always)]
pub unsafe fn append_positions(out: &mut *mut u32, bits: u64, base: u32) {
    // SAFETY: the caller has the room.
    unsafe { append_for_each_bit::<10>(out, bits, |bits| base + bits.trailing_zeros()) }
}

/// Fills two lists of masks, after their first entries, with what `find` gives for each block.
#[inline(always)]
fn fill_masks(
    blocks: &[[u8; BLOCK]],
    first: &mut Vec<u64>,
    second: &mut Vec<u64>,
    find: impl Fn(&[u8; BLOCK]) -> (u64, u64),
) {
    first.resize(blocks.len() + 1, 0);
    second.resize(blocks.len() + 1, 0);
    for ((block, first), second) in blocks.iter().zip(&mut first[1..]).zip(&mut second[1..]) {
        (*first, *second) = find(block);
    }
}

/// Indexes the window. `find` gives the mask of a byte in a block, and `append_bounds` does what
/// [`append_positions`] does.
///
/// # Safety
/// `append_bounds` writes at most 64 values, and moves its pointer past one for each set bit.
#[inline(always)]
pub unsafe fn scan(
    text: &[u8],
    window: Range<usize>,
    marks: StructuralBytes,
    index: &mut SeparatorIndex,
    find: impl Fn(&[u8; BLOCK], u8) -> u64,
    append_bounds: impl Fn(&mut *mut u32, u64, u32),
) {
    let (blocks, _) = text[window.start..].as_chunks::<BLOCK>();
    let blocks = &blocks[..window.len().div_ceil(BLOCK)];
    let masks = &mut index.masks;
    fill_masks(blocks, &mut masks.separators, &mut masks.records, |block| {
        let records = find(block, marks.record);
        (find(block, marks.field) | records, records)
    });
    // The window begins with a record, as if a separator came before it.
    masks.separators[0] = 1 << 63;

    if let Some(quote) = marks.quote
        && memchr::memchr(quote, &text[window.clone()]).is_some()
    {
        let may_have_returns = if marks.record == b'\n' { u64::MAX } else { 0 };
        fill_masks(blocks, &mut masks.quotes, &mut masks.returns, |block| {
            (find(block, quote), find(block, b'\r') & may_have_returns)
        });
        index.has_quotes = true;
        index.has_doubled_quotes = masks.drop_quoted_separators();
    }

    // SAFETY: the caller's promise passes through.
    unsafe { list_bounds(masks, window.start as u32, &mut index.bounds, append_bounds) };
    if has_two_records_in_a_block(masks) {
        list_record_ends::<2>(masks, &mut index.record_ends);
    } else {
        list_record_ends::<1>(masks, &mut index.record_ends);
    }
    // The last block may reach past the window.
    while let Some(&last) = index.record_ends.last()
        && index.bounds[last as usize] as usize >= window.end
    {
        index.record_ends.pop();
    }
    if index.has_quotes
        && let Some(&last) = index.record_ends.last()
    {
        let len = index.bounds[last as usize] as usize - window.start;
        index.quote_count = count_quotes(&index.masks, len);
    }
}

#[inline(always)]
fn has_two_records_in_a_block(masks: &BlockMasks) -> bool {
    let mut second_records = 0;
    for records in &masks.records {
        second_records |= records & records.wrapping_sub(1);
    }
    second_records != 0
}

/// How many quotes are in the first `len` bytes of the window, which has more bytes than that.
#[inline(always)]
fn count_quotes(masks: &BlockMasks, len: usize) -> usize {
    let quotes = &masks.quotes[1..];
    let mut count = (quotes[len / BLOCK] & ((1 << (len % BLOCK)) - 1)).count_ones() as usize;
    for block in &quotes[..len / BLOCK] {
        count += block.count_ones() as usize;
    }
    count
}

/// Lists the position before the window at `start`, and then that of each separator.
///
/// # Safety
/// As for [`scan`].
#[inline(always)]
unsafe fn list_bounds(
    masks: &BlockMasks,
    start: u32,
    bounds: &mut Vec<u32>,
    append_bounds: impl Fn(&mut *mut u32, u64, u32),
) {
    bounds.clear();
    bounds.reserve(masks.separators.len() * BLOCK);
    bounds.push(start.wrapping_sub(1));
    let first = bounds.as_mut_ptr();
    let mut next = first.wrapping_add(1);
    let mut block_start = start;
    for &separators in &masks.separators[1..] {
        append_bounds(&mut next, separators, block_start);
        block_start = block_start.wrapping_add(BLOCK as u32);
    }
    // SAFETY: everything before `next` was written, within the reserved room.
    unsafe { bounds.set_len(next.offset_from_unsigned(first)) };
}

/// Lists the index in the bounds of each record separator, which is the number of separators up to
/// it.
#[inline(always)]
fn list_record_ends<const EAGER: usize>(masks: &BlockMasks, ends: &mut Vec<u32>) {
    ends.clear();
    ends.reserve(masks.separators.len() * BLOCK);
    let first = ends.as_mut_ptr();
    let mut next = first;
    let mut separators_before = 0;
    for (&separators, &records) in masks.separators[1..].iter().zip(&masks.records[1..]) {
        let index_in_bounds = |bits: u64| {
            let up_to_lowest_bit = bits ^ bits.wrapping_sub(1);
            separators_before + (separators & up_to_lowest_bit).count_ones()
        };
        // SAFETY: there is room for 64 values a block.
        unsafe { append_for_each_bit::<EAGER>(&mut next, records, index_in_bounds) };
        separators_before += separators.count_ones();
    }
    // SAFETY: everything before `next` was written, within the reserved room.
    unsafe { ends.set_len(next.offset_from_unsigned(first)) };
}
