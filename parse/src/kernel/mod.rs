//! The vector code. Each routine may decline an input, which then takes the portable path.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod decimal;
#[cfg(target_arch = "x86_64")]
mod separators;
#[cfg(target_arch = "x86_64")]
mod template;

use crate::slab::Cell;

/// The instructions that decoding may use. A value with AVX2 exists only after the CPU was asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kernel {
    avx2: bool,
}

/// The bytes that structure delimited text.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Marks {
    pub field: u8,
    pub record: u8,
    pub quote: Option<u8>,
}

/// The separators of a stretch of text that begins with a record.
#[derive(Debug, Default)]
pub(crate) struct Index {
    /// The position before the first field, then that of each separator outside quotes.
    pub bounds: Vec<u32>,
    /// Which of `bounds` end a record. It stops before the first record with irregular quoting.
    pub record_ends: Vec<u32>,
    pub has_quotes: bool,
    pub has_doubled_quotes: bool,
}

impl Index {
    pub fn clear(&mut self) {
        self.bounds.clear();
        self.record_ends.clear();
        (self.has_quotes, self.has_doubled_quotes) = (false, false);
    }
}

/// A number of at most 16 characters: `digits / 10^scale`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Short {
    pub negative: bool,
    pub digits: u64,
    pub scale: u8,
}

/// A fixed-width layout of digits and literals, such as `0000-00-00 00:00`.
#[derive(Debug, Clone)]
pub(crate) struct Template {
    pub len: u32,
    /// Each byte must lie in `least..=least + span`.
    pub least: [u8; 32],
    pub span: [u8; 32],
    /// Where each of 24 digits stands, or 0x80 for a zero. They come out as 12 pairs.
    pub digits: [u8; 24],
}

impl Kernel {
    pub const PORTABLE: Self = Self { avx2: false };

    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        let avx2 = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("pclmulqdq")
            && is_x86_feature_detected!("popcnt");
        #[cfg(not(target_arch = "x86_64"))]
        let avx2 = false;
        Self { avx2 }
    }

    pub fn name(self) -> &'static str {
        if self.avx2 { "avx2" } else { "memchr" }
    }

    pub(crate) fn is_vector(self) -> bool {
        self.avx2
    }
}

/// Calls the AVX2 routine where there is one, and evaluates `$otherwise` elsewhere.
macro_rules! dispatch {
    ($kernel:expr, $call:expr, $otherwise:expr) => {{
        #[cfg(target_arch = "x86_64")]
        if $kernel.avx2 {
            // SAFETY: `avx2` is set only by `detect`, which has seen every feature that the routines enable.
            return unsafe { $call };
        }
        $otherwise
    }};
}

#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
impl Kernel {
    /// Indexes `text[start..end]`. `text` must go on for 64 bytes after `end`.
    pub(crate) fn index(self, text: &[u8], start: usize, end: usize, marks: Marks, index: &mut Index) {
        index.clear();
        dispatch!(self, separators::index(text, start, end, marks, index), ())
    }

    /// Fills `values` from the cells that are short numbers and that `convert` takes, and lists the others.
    #[inline]
    pub(crate) fn numbers<T>(
        self,
        (text, cells): (&[u8], &[Cell]),
        (mark, group): (u8, Option<u8>),
        (values, declined): (&mut [T], &mut Vec<u32>),
        convert: impl Fn(Short) -> Option<T>,
    ) {
        dispatch!(
            self,
            decimal::read((text, cells), (mark, group), (values, declined), convert),
            declined.extend(0..cells.len() as u32)
        )
    }

    /// Fills `values` from the cells that fit `template` and whose digit pairs `convert` takes, and lists the others.
    #[inline]
    pub(crate) fn templates<T>(
        self,
        (text, cells): (&[u8], &[Cell]),
        layout: &Template,
        (values, declined): (&mut [T], &mut Vec<u32>),
        convert: impl FnMut([u16; 12]) -> Option<T>,
    ) {
        dispatch!(
            self,
            template::read((text, cells), layout, (values, declined), convert),
            declined.extend(0..cells.len() as u32)
        )
    }
}
