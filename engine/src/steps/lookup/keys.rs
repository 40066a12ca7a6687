//! Turns keys of every type into *codes*: numbers that are equal when the keys are.
//!
//! A number or a time is its own code, and so is text of up to 15 bytes, with its length in the lowest byte. The code
//! of longer text is a hash, so a match of two such codes must be confirmed by the text.

use std::hash::BuildHasher;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_schema::DataType;
use foldhash::quality::RandomState;
use geosluice_parse::Type;

/// The code of a null or of empty text. It has more digits than any decimal.
pub const NO_KEY: u128 = i128::MAX as u128;

const INLINE_BYTES_MAX: usize = 15;
/// The lowest byte of the code of longer text.
const HASHED: u8 = 16;

/// The mask that keeps so many of the lowest bytes.
pub const LOW_BYTES: [u128; 17] = {
    let mut masks = [0; 17];
    let mut count = 1;
    while count < masks.len() {
        masks[count] = masks[count - 1] << 8 | 0xFF;
        count += 1;
    }
    masks
};

/// The type in which a table's keys are read for events' keys of this type, if they can be looked up.
pub fn type_in_table(of_events: &Type) -> Option<Type> {
    match of_events {
        // A key too large for the events' type is then only a row that never matches.
        Type::Short | Type::Integer => Some(Type::Long),
        Type::Geometry | Type::Struct(_) | Type::List(_) | Type::Map(_) => None,
        other => Some(other.clone()),
    }
}

/// A column of text or of bytes.
#[derive(Clone, Copy)]
pub struct Texts<'a> {
    offsets: &'a [i32],
    bytes: &'a [u8],
    is_string: bool,
}

impl<'a> Texts<'a> {
    pub fn of(column: &'a dyn Array) -> Option<Self> {
        if let Some(strings) = column.as_string_opt::<i32>() {
            return Some(Self {
                offsets: strings.value_offsets(),
                bytes: strings.value_data(),
                is_string: true,
            });
        }
        let binary = column.as_binary_opt::<i32>()?;
        Some(Self {
            offsets: binary.value_offsets(),
            bytes: binary.value_data(),
            is_string: false,
        })
    }

    #[inline]
    pub fn value(&self, row: usize) -> &'a [u8] {
        &self.bytes[self.offsets[row] as usize..self.offsets[row + 1] as usize]
    }

    /// The value as a key, for which the spaces around text do not count.
    #[inline]
    pub fn key(&self, row: usize) -> &'a [u8] {
        if self.is_string {
            self.value(row).trim_ascii()
        } else {
            self.value(row)
        }
    }

    /// The code of a key that is short and has no spaces around it, from one load of 16 bytes.
    #[inline]
    fn plain_code(&self, start: usize, len: usize) -> Option<u128> {
        let window: &[u8; 16] = self.bytes.get(start..)?.first_chunk()?;
        if !(1..=INLINE_BYTES_MAX).contains(&len) || window[0] <= b' ' || window[len - 1] <= b' ' {
            return None;
        }
        Some((u128::from_le_bytes(*window) & LOW_BYTES[len]) << 8 | len as u128)
    }
}

/// Whether the code of a text is only its hash.
pub fn is_hashed(code: u128) -> bool {
    code as u8 == HASHED
}

/// Its seed is random, so that no table or feed can be made of keys that collide.
#[derive(Default)]
pub struct KeyCoder(RandomState);

impl KeyCoder {
    #[inline]
    pub fn hash(&self, code: u128) -> u64 {
        self.0.hash_one(code)
    }

    /// Fills `codes` with those of the keys from the row `first` on.
    pub fn encode(&self, keys: &dyn Array, first: usize, codes: &mut [u128]) {
        let rows = first..first + codes.len();
        if let Some(texts) = Texts::of(keys) {
            self.encode_texts(texts, first, codes);
        } else {
            encode_scalars(keys, rows.clone(), codes);
        }
        if let Some(nulls) = keys.nulls().filter(|nulls| nulls.null_count() > 0) {
            for (code, row) in codes.iter_mut().zip(rows) {
                if nulls.is_null(row) {
                    *code = NO_KEY;
                }
            }
        }
    }

    fn encode_texts(&self, texts: Texts, first: usize, codes: &mut [u128]) {
        let bounds = texts.offsets[first..].windows(2);
        for (index, (code, bounds)) in codes.iter_mut().zip(bounds).enumerate() {
            let len = (bounds[1] - bounds[0]) as usize;
            *code = match texts.plain_code(bounds[0] as usize, len) {
                Some(code) => code,
                None => self.code_of(texts.key(first + index)),
            };
        }
    }

    fn code_of(&self, key: &[u8]) -> u128 {
        if key.is_empty() {
            return NO_KEY;
        }
        if key.len() > INLINE_BYTES_MAX {
            return u128::from(self.0.hash_one(key) << 8 | u64::from(HASHED));
        }
        let mut bytes = [0; 16];
        bytes[0] = key.len() as u8;
        bytes[1..=key.len()].copy_from_slice(key);
        u128::from_le_bytes(bytes)
    }
}

fn encode_scalars(keys: &dyn Array, rows: Range<usize>, codes: &mut [u128]) {
    match keys.data_type() {
        DataType::Int16 => encode_each::<Int16Type>(keys, rows, codes, whole),
        DataType::Int32 => encode_each::<Int32Type>(keys, rows, codes, whole),
        DataType::Int64 => encode_each::<Int64Type>(keys, rows, codes, whole),
        DataType::Date32 => encode_each::<Date32Type>(keys, rows, codes, whole),
        DataType::Timestamp(..) => {
            encode_each::<TimestampMicrosecondType>(keys, rows, codes, whole)
        }
        DataType::Float32 => encode_each::<Float32Type>(keys, rows, codes, fractional),
        DataType::Float64 => encode_each::<Float64Type>(keys, rows, codes, fractional),
        DataType::Decimal128(..) => {
            encode_each::<Decimal128Type>(keys, rows, codes, i128::cast_unsigned)
        }
        DataType::Boolean => {
            for (code, row) in codes.iter_mut().zip(rows) {
                *code = keys.as_boolean().value(row).into();
            }
        }
        other => unreachable!("a key of the type {other} is refused at the start"),
    }
}

fn encode_each<T: ArrowPrimitiveType>(
    keys: &dyn Array,
    rows: Range<usize>,
    codes: &mut [u128],
    code_of: impl Fn(T::Native) -> u128,
) {
    let values = &keys.as_primitive::<T>().values()[rows];
    for (code, &value) in codes.iter_mut().zip(values) {
        *code = code_of(value);
    }
}

fn whole(number: impl Into<i64>) -> u128 {
    number.into().cast_unsigned().into()
}

fn fractional(number: impl Into<f64>) -> u128 {
    // The addition turns -0 into 0.
    (number.into() + 0.0).to_bits().into()
}
