//! The SIMD routines, and the choice among them at run time.
//!
//! They are only shortcuts. A routine may *decline* any input that it cannot handle exactly, and
//! the caller then gives that input to portable code. So every [`Kernel`] yields the same results,
//! including the portable one, which declines everything.
//!
//! Apart from the wrapper of PROJ, this is the only module of the crate that has `unsafe` code.
#![allow(unsafe_code)]

mod arrays;
mod copy;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod decimal;
#[cfg(target_arch = "x86_64")]
mod decimal_avx2;
#[cfg(target_arch = "x86_64")]
mod decimal_avx512;
#[cfg(target_arch = "x86_64")]
mod decimal_groups;
pub(crate) mod json;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod quoting;
mod row_filter;
#[cfg(target_arch = "x86_64")]
mod row_filter_x86;
mod row_runs;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod separators;
#[cfg(target_arch = "aarch64")]
mod separators_neon;
#[cfg(target_arch = "x86_64")]
mod separators_x86;
#[cfg(target_arch = "x86_64")]
mod stride;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod template;
#[cfg(target_arch = "x86_64")]
mod vector_avx2;
#[cfg(target_arch = "aarch64")]
mod vector_neon;

pub(crate) use self::arrays::{offsets, strings};
pub(crate) use self::copy::append_text;
pub use self::row_filter::RowFilter;
#[cfg(target_arch = "x86_64")]
use self::vector_avx2::Vector;
#[cfg(target_arch = "aarch64")]
use self::vector_neon::Vector;
use crate::slab::Cell;

/// The instruction sets that decoding may use.
///
/// Only `detect` can turn one on, so holding a `Kernel` proves that the CPU has what it names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kernel {
    avx2: bool,
    avx512: bool,
    neon: bool,
}

/// The field separator, record separator and quote of delimited text, where each is a single byte.
#[derive(Debug, Clone, Copy)]
pub(crate) struct StructuralBytes {
    pub field: u8,
    pub record: u8,
    pub quote: Option<u8>,
}

/// The positions of the separators in a window of delimited text, which begins with a record.
#[derive(Debug, Default)]
pub(crate) struct SeparatorIndex {
    /// The position before the first field, then that of each separator outside quotes.
    pub bounds: Vec<u32>,
    /// The indexes in `bounds` of the record separators. They stop before the first record with
    /// irregular quoting, such as `5" pipe`.
    pub record_ends: Vec<u32>,
    pub has_quotes: bool,
    pub has_doubled_quotes: bool,
    /// How many quotes come before the last of `record_ends`.
    pub quote_count: usize,
    masks: BlockMasks,
}

/// Reusable buffers with a mask for each 64 bytes of a window. The first entry of each stands for
/// the bytes before the window.
#[derive(Debug, Default)]
struct BlockMasks {
    /// Both field and record separators.
    separators: Vec<u64>,
    records: Vec<u64>,
    quotes: Vec<u64>,
    /// The carriage returns, if one may come before a record separator.
    returns: Vec<u64>,
    /// The bytes from an opening quote up to its closing one.
    inside: Vec<u64>,
}

impl SeparatorIndex {
    pub fn clear(&mut self) {
        self.bounds.clear();
        self.record_ends.clear();
        self.has_quotes = false;
        self.has_doubled_quotes = false;
        self.quote_count = 0;
    }
}

/// A number that was written in at most 16 characters, and so fits one vector. It is
/// `digits / 10^scale`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Short {
    pub negative: bool,
    pub digits: u64,
    pub scale: u8,
}

/// The output of a type that a kernel can convert several numbers to at once.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(crate) enum Lanes<'a> {
    Doubles(&'a mut [f64]),
    Longs(&'a mut [i64]),
    Integers(&'a mut [i32]),
}

/// A fixed-width layout of digits and literals, such as `0000-00-00 00:00`.
#[derive(Debug, Clone)]
pub(crate) struct Template {
    pub len: u32,
    /// Byte `n` of a value must lie in `least[n]..=least[n] + span[n]`.
    pub least: [u8; 32],
    pub span: [u8; 32],
    /// The position in the value of each of 24 digits, or 0x80 for a digit that is always zero. The
    /// kernel combines them into 12 two-digit numbers.
    pub digits: [u8; 24],
}

/// Four of a template's two-digit numbers, in 16 bits each.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct DigitPairs(u64);

impl DigitPairs {
    pub const fn new(pairs: [u64; 4]) -> Self {
        Self(pairs[0] | pairs[1] << 16 | pairs[2] << 32 | pairs[3] << 48)
    }

    #[inline]
    pub fn get(self, index: usize) -> u32 {
        u32::from((self.0 >> (16 * index)) as u16)
    }
}

/// The characters that a number may have among its digits.
#[derive(Debug, Clone, Copy)]
pub(crate) struct NumberMarks {
    pub decimal: u8,
    /// The thousands separator.
    pub group: Option<u8>,
}

/// The input and output of a routine that converts cells. `values` has one place for each cell.
pub(crate) struct Conversion<'a, T> {
    pub text: &'a [u8],
    pub cells: &'a [Cell],
    pub values: &'a mut [T],
    /// The routine appends the index of each cell that it did not convert.
    pub declined: &'a mut Vec<u32>,
}

impl<T> Conversion<'_, T> {
    #[inline]
    pub fn decline_all(self) {
        self.declined.extend(0..self.cells.len() as u32);
    }
}

impl Kernel {
    pub const PORTABLE: Self = Self {
        avx2: false,
        avx512: false,
        neon: false,
    };

    /// The fastest kernel that this CPU can run.
    #[cfg(target_arch = "x86_64")]
    pub fn detect() -> Self {
        let avx2 = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("pclmulqdq")
            && is_x86_feature_detected!("popcnt");
        let avx512 = avx2
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vbmi2");
        Self {
            avx2,
            avx512,
            ..Self::PORTABLE
        }
    }

    /// The fastest kernel that this CPU can run.
    #[cfg(target_arch = "aarch64")]
    pub fn detect() -> Self {
        let neon =
            cfg!(target_endian = "little") && std::arch::is_aarch64_feature_detected!("neon");
        Self {
            neon,
            ..Self::PORTABLE
        }
    }

    /// The fastest kernel that this CPU can run.
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    pub fn detect() -> Self {
        Self::PORTABLE
    }

    /// Every kernel that this CPU can run, from the slowest to the fastest.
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

    /// The kernel with this [`name`](Self::name), if this CPU can run it.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().into_iter().find(|kernel| kernel.name() == name)
    }

    /// `avx512`, `avx2`, `neon` or `portable`.
    pub fn name(self) -> &'static str {
        match self {
            Self { avx512: true, .. } => "avx512",
            Self { avx2: true, .. } => "avx2",
            Self { neon: true, .. } => "neon",
            _ => "portable",
        }
    }

    pub(crate) fn has_simd(self) -> bool {
        self.avx2 || self.neon
    }
}

/// Returns the result of the first call whose instruction set the kernel has. If it has none of
/// them, the macro evaluates to `$otherwise`.
macro_rules! dispatch {
    ($kernel:expr, $($level:ident => $call:expr,)+ ; $otherwise:expr) => {{
        $(
            on_architecture_of!($level, if $kernel.$level {
                // SAFETY: a level is set only by `detect`, which has seen every feature that its
                // routines enable.
                return unsafe { $call };
            });
        )+
        $otherwise
    }};
}

/// Compiles the statement only for the architecture that has the instruction set.
macro_rules! on_architecture_of {
    (neon, $statement:expr) => {
        #[cfg(target_arch = "aarch64")]
        $statement
    };
    ($level:ident, $statement:expr) => {
        #[cfg(target_arch = "x86_64")]
        $statement
    };
}

#[cfg_attr(not(target_arch = "x86_64"), allow(unused_mut, unused_variables))]
impl Kernel {
    /// Calls `work`, whose loops the compiler may then build from wider vectors. The results are the same.
    #[inline]
    pub fn vectorized<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        dispatch!(self, avx2 => with_avx2(work), ; work())
    }

    /// Finds the separators in `text[start..end]`. `text` must go on for 64 bytes after `end`.
    pub(crate) fn index(
        self,
        text: &[u8],
        start: usize,
        end: usize,
        marks: StructuralBytes,
        index: &mut SeparatorIndex,
    ) {
        index.clear();
        dispatch!(self,
            avx512 => separators_x86::index_avx512(text, start..end, marks, index),
            avx2 => separators_x86::index_avx2(text, start..end, marks, index),
            neon => separators_neon::index(text, start..end, marks, index),
            ; ()
        )
    }

    /// Fills `cells` with one column of records that follow each other in `bounds`, `width` entries
    /// apart.
    pub(crate) fn strided_cells(
        self,
        bounds: &[u32],
        width: usize,
        separator_len: u32,
        cells: &mut [Cell],
    ) {
        let mut fill_with_simd = || dispatch!(self, avx2 => stride::fill_cells(bounds, width, separator_len, cells), ; 0);
        let filled = fill_with_simd();
        for row in filled..cells.len() {
            cells[row] = Cell::between(&bounds[row * width..], separator_len);
        }
    }

    /// Converts the cells that are short numbers and that `convert` accepts, and declines the
    /// others.
    ///
    /// `as_lanes` returns `None` for a type that cannot be converted several at a time.
    #[inline]
    pub(crate) fn read_numbers<T>(
        self,
        conversion: Conversion<T>,
        marks: NumberMarks,
        convert: impl Fn(Short) -> Option<T>,
        as_lanes: impl Fn(&mut [T]) -> Option<Lanes>,
    ) {
        dispatch!(self,
            avx512 => decimal_avx512::read(conversion, marks, convert, as_lanes),
            avx2 => decimal_avx2::read(conversion, marks, convert, as_lanes),
            neon => decimal::read(conversion, marks, convert),
            ; conversion.decline_all()
        )
    }

    /// Converts the cells that fit `layout` and whose two-digit numbers `convert` accepts, and
    /// declines the others.
    #[inline]
    pub(crate) fn read_fixed_width<T>(
        self,
        conversion: Conversion<T>,
        layout: &Template,
        convert: impl FnMut([DigitPairs; 3]) -> Option<T>,
    ) {
        dispatch!(self,
            avx2 => template::read(conversion, layout, convert),
            neon => template::read(conversion, layout, convert),
            ; conversion.decline_all()
        )
    }
}
