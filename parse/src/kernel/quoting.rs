//! Finds the bytes of delimited text that are inside quotes, from masks of 64 bytes each.
//!
//! A byte is inside quotes if an odd number of quotes comes before it. That rule fails for
//! *irregular* quoting, so everything from the first such place on is left to the scalar splitter.
//!
//! ```text
//! text       a,"b,""c",5" pipe
//! inside     ..111.11...111111
//! irregular  ...........1.....   a quote opens only after a separator or a closing quote
//! ```
//!
//! No loop over the blocks waits for the result of the block before, other than for one bit of
//! parity. So the compiler vectorizes them, with the instructions of the kernel that inlines them.

use super::BlockMasks;

/// One block's entries of [`BlockMasks`].
#[derive(Clone, Copy)]
struct Block {
    separators: u64,
    records: u64,
    quotes: u64,
    returns: u64,
    inside: u64,
}

/// The mask of the bytes that follow those of `bits`. `before` is the mask of the block before.
#[inline(always)]
fn following(before: u64, bits: u64) -> u64 {
    bits << 1 | before >> 63
}

impl Block {
    #[inline(always)]
    fn opens(self) -> u64 {
        self.quotes & self.inside
    }

    #[inline(always)]
    fn closes(self) -> u64 {
        self.quotes & !self.inside
    }

    /// The second quote of each doubled one.
    #[inline(always)]
    fn doubled(self, before: Self) -> u64 {
        self.opens() & following(before.closes(), self.closes())
    }

    #[inline(always)]
    fn irregular(self, before: Self) -> u64 {
        let after_close = following(before.closes(), self.closes());
        let after_separator = following(before.separators, self.separators);
        let after_closing_return = following(
            before.closes() << 1 & before.returns,
            after_close & self.returns,
        );
        let opens_mid_field = self.opens() & !(after_separator | after_close);
        let text_after_close = after_close & !(self.separators | self.quotes | self.returns);
        let return_without_newline = after_closing_return & !self.records;
        opens_mid_field | text_after_close | return_without_newline
    }
}

/// Each bit of the result is the parity of that bit and all below it.
#[inline(always)]
fn running_parity(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}

impl BlockMasks {
    /// Removes the separators that are inside quotes, and those from the first irregular quoting
    /// on. Returns whether there are doubled quotes.
    #[inline(always)]
    pub fn drop_quoted_separators(&mut self) -> bool {
        self.find_inside();
        let mut irregular = 0;
        let mut doubled = 0;
        for (before, block) in self.neighbours() {
            irregular |= block.irregular(before);
            doubled |= block.doubled(before);
        }
        if irregular != 0 {
            self.cut_at_irregular_quoting();
        }
        let masks = self.separators.iter_mut().zip(&mut self.records);
        for ((separators, records), inside) in masks.zip(&self.inside) {
            *separators &= !inside;
            *records &= *separators;
        }
        doubled != 0
    }

    #[inline(always)]
    fn find_inside(&mut self) {
        self.inside.resize(self.quotes.len(), 0);
        let mut quotes_before = 0;
        for (inside, quotes) in self.inside.iter_mut().zip(&self.quotes) {
            *inside = quotes ^ (quotes_before & 1);
            quotes_before += u64::from(quotes.count_ones());
        }
        for inside in &mut self.inside {
            *inside = running_parity(*inside);
        }
    }

    /// Each block of the text, after the one before it.
    #[inline(always)]
    fn neighbours(&self) -> impl Iterator<Item = (Block, Block)> {
        let len = self.separators.len();
        let separators = &self.separators[..len];
        let records = &self.records[..len];
        let quotes = &self.quotes[..len];
        let returns = &self.returns[..len];
        let inside = &self.inside[..len];
        let block = move |index: usize| Block {
            separators: separators[index],
            records: records[index],
            quotes: quotes[index],
            returns: returns[index],
            inside: inside[index],
        };
        (1..len).map(move |index| (block(index - 1), block(index)))
    }

    #[cold]
    fn cut_at_irregular_quoting(&mut self) {
        let masks = self
            .neighbours()
            .map(|(before, block)| block.irregular(before));
        let first = (1..).zip(masks).find(|&(_, irregular)| irregular != 0);
        if let Some((index, irregular)) = first {
            self.separators.truncate(index + 1);
            self.separators[index] &= (1 << irregular.trailing_zeros()) - 1;
        }
    }
}
