//! The vector code. Each routine may decline an input, which then takes the portable path.
#![allow(unsafe_code)]

mod arrays;
#[cfg(target_arch = "x86_64")]
mod decimal;
#[cfg(target_arch = "x86_64")]
mod separators;
#[cfg(target_arch = "x86_64")]
mod stride;
#[cfg(target_arch = "x86_64")]
mod template;
#[cfg(target_arch = "x86_64")]
mod wide_decimal;

pub(crate) use self::arrays::{offsets, strings};
use crate::slab::Cell;

/// The instructions that decoding may use. A value with any exists only after the CPU was asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kernel {
    avx2: bool,
    avx512: bool,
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

/// Values that a kernel can convert eight at a time, as their type's `from_short` would.
pub(crate) enum Lanes<'a> {
    Doubles(&'a mut [f64]),
    Longs(&'a mut [i64]),
    Integers(&'a mut [i32]),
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
    pub const PORTABLE: Self = Self {
        avx2: false,
        avx512: false,
    };

    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        let avx2 = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("pclmulqdq")
            && is_x86_feature_detected!("popcnt");
        #[cfg(target_arch = "x86_64")]
        let avx512 = avx2
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vbmi2");
        #[cfg(not(target_arch = "x86_64"))]
        let avx2 = false;
        #[cfg(not(target_arch = "x86_64"))]
        let avx512 = false;
        Self { avx2, avx512 }
    }

    /// All that this CPU can run.
    pub fn all() -> Vec<Self> {
        let mut all = vec![
            Self::PORTABLE,
            Self {
                avx512: false,
                ..Self::detect()
            },
            Self::detect(),
        ];
        all.dedup();
        all
    }

    pub(crate) fn is_vector(self) -> bool {
        self.avx2
    }
}

/// Makes the first call whose instructions the kernel has, and evaluates `$otherwise` if it has none.
macro_rules! dispatch {
    ($kernel:expr, $($level:ident => $call:expr,)+ ; $otherwise:expr) => {{
        $(
            #[cfg(target_arch = "x86_64")]
            if $kernel.$level {
                // SAFETY: a level is set only by `detect`, which has seen every feature that its routines enable.
                return unsafe { $call };
            }
        )+
        $otherwise
    }};
}

#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
impl Kernel {
    /// Indexes `text[start..end]`. `text` must go on for 64 bytes after `end`.
    pub(crate) fn index(
        self,
        text: &[u8],
        start: usize,
        end: usize,
        marks: Marks,
        index: &mut Index,
    ) {
        index.clear();
        dispatch!(self,
            avx512 => separators::wide_index(text, start, end, marks, index),
            avx2 => separators::index(text, start, end, marks, index),
            ; ()
        )
    }

    /// Fills `cells` from every `width`th of `bounds`.
    pub(crate) fn strided_cells(
        self,
        bounds: &[u32],
        (width, step): (usize, u32),
        cells: &mut [Cell],
    ) {
        let mut by_fours =
            || dispatch!(self, avx2 => stride::cells(bounds, (width, step), cells), ; 0);
        for row in by_fours()..cells.len() {
            cells[row] = Cell::between(&bounds[row * width..], step);
        }
    }

    /// Fills `values` from the cells that are short numbers and that `convert` takes, and lists the others.
    #[inline]
    pub(crate) fn numbers<T>(
        self,
        (text, cells): (&[u8], &[Cell]),
        (mark, group): (u8, Option<u8>),
        (values, declined): (&mut [T], &mut Vec<u32>),
        (convert, lanes): (
            impl Fn(Short) -> Option<T>,
            impl Fn(&mut [T]) -> Option<Lanes>,
        ),
    ) {
        dispatch!(self,
            avx512 => wide_decimal::read((text, cells), (mark, group), (values, declined), (convert, lanes)),
            avx2 => decimal::read((text, cells), (mark, group), (values, declined), convert),
            ; declined.extend(0..cells.len() as u32)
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
        dispatch!(self,
            avx2 => template::read((text, cells), layout, (values, declined), convert),
            ; declined.extend(0..cells.len() as u32)
        )
    }
}
