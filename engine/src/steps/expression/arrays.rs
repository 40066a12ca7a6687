//! Small operations on Arrow arrays that several parts of an expression need.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, PrimitiveArray, UInt32Array, downcast_primitive,
    downcast_primitive_array,
};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow_schema::DataType;
use geosluice_parse::Kernel;

use super::evaluation::{Budget, Evaluated, TooLarge};

/// Where a row's value is, in a column or a constant.
#[inline]
pub fn index_of(len: usize, row: usize) -> usize {
    if len == 1 { 0 } else { row }
}

/// The numbers that an array stores, whatever they mean.
pub fn numbers<N: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<N> {
    buffer_of(array).into()
}

fn buffer_of(array: &dyn Array) -> Buffer {
    downcast_primitive_array!(
        array => array.values().inner().clone(),
        other => unreachable!("{other} is not stored as numbers"),
    )
}

pub fn of_numbers<N: ArrowNativeType>(
    data_type: &DataType,
    values: Vec<N>,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    of_buffer(data_type, Buffer::from_vec(values), nulls)
}

fn of_buffer(data_type: &DataType, values: Buffer, nulls: Option<NullBuffer>) -> ArrayRef {
    macro_rules! array_of {
        ($type:ty) => {{
            let array = PrimitiveArray::<$type>::new(values.into(), nulls);
            Arc::new(array.with_data_type(data_type.clone()))
        }};
    }
    downcast_primitive!(
        data_type => (array_of),
        other => unreachable!("{other} is not stored as numbers"),
    )
}

/// Collects a result for every row, in a loop without branches. Also returns whether any row has none.
#[inline]
pub fn collect_all<R: Default + Clone>(
    results: impl ExactSizeIterator<Item = Option<R>>,
) -> (Vec<R>, bool) {
    // With `collect`, the flag would stay in memory, and the loop could not use vectors.
    let mut values = vec![R::default(); results.len()];
    let has_failed = Kernel::detect().vectorized(|| {
        let mut has_failed = false;
        for (value, result) in values.iter_mut().zip(results) {
            has_failed |= result.is_none();
            *value = result.unwrap_or_default();
        }
        has_failed
    });
    (values, has_failed)
}

/// Makes bits of booleans, eight with each multiplication.
pub fn pack(booleans: &[bool]) -> BooleanBuffer {
    // It moves the lowest bit of each byte into the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let byte_of = |eight: [bool; 8]| {
        (u64::from_le_bytes(eight.map(u8::from)).wrapping_mul(GATHER) >> 56) as u8
    };
    let (whole, rest) = booleans.as_chunks();
    let last = std::array::from_fn(|index| rest.get(index) == Some(&true));
    let bytes: Vec<_> = whole.iter().copied().chain([last]).map(byte_of).collect();
    BooleanBuffer::new(bytes.into(), 0, booleans.len())
}

pub fn of_bits(values: BooleanBuffer, valid: &BooleanBuffer) -> ArrayRef {
    Arc::new(BooleanArray::new(values, nulls_unless(valid)))
}

/// Nulls in the rows that are not `valid`.
pub fn nulls_unless(valid: &BooleanBuffer) -> Option<NullBuffer> {
    Some(NullBuffer::new(valid.clone())).filter(|nulls| nulls.null_count() > 0)
}

/// A bit for each of the batch's rows, from the bits of a column or a constant.
fn for_each_row(bits: BooleanBuffer, rows: usize) -> BooleanBuffer {
    if bits.len() == rows {
        bits
    } else if bits.value(0) {
        BooleanBuffer::new_set(rows)
    } else {
        BooleanBuffer::new_unset(rows)
    }
}

/// Those of `rows` that are not null.
pub fn present(array: &dyn Array, rows: &BooleanBuffer) -> BooleanBuffer {
    match array.logical_nulls() {
        Some(nulls) => rows & &for_each_row(nulls.into_inner(), rows.len()),
        None => rows.clone(),
    }
}

/// Those of `rows` in which a boolean has this value.
pub fn rows_with(value: bool, array: &dyn Array, rows: &BooleanBuffer) -> BooleanBuffer {
    let bits = for_each_row(array.as_boolean().values().clone(), rows.len());
    let bits = if value { bits } else { !&bits };
    &present(array, rows) & &bits
}

pub fn without(rows: &BooleanBuffer, others: &BooleanBuffer) -> BooleanBuffer {
    rows & &!others
}

/// A member of a struct, which is null wherever the struct is.
pub fn member(parent: &dyn Array, index: usize) -> ArrayRef {
    let child = parent.as_struct().column(index);
    match parent.nulls() {
        Some(nulls) => null_unless(child, nulls.inner()),
        None => Arc::clone(child),
    }
}

/// The same values, but null in the rows that are not `kept`.
pub fn null_unless(array: &ArrayRef, kept: &BooleanBuffer) -> ArrayRef {
    if kept.count_set_bits() == kept.len() {
        return Arc::clone(array);
    }
    let is_null = BooleanArray::new(!kept, None);
    arrow_select::nullif::nullif(array, &is_null).expect("there is a bit for each row")
}

/// A value for each row, also of a constant.
pub fn column(array: ArrayRef, rows: usize, budget: &mut Budget) -> Evaluated {
    if array.len() == rows {
        return Ok(array);
    }
    budget.spend(value_bytes(&array, 0).saturating_mul(rows))?;
    let first_row = UInt32Array::from(vec![0; rows]);
    arrow_select::take::take(&array, &first_row, None).map_err(|_| TooLarge)
}

/// Takes each row from one of `sources`, which are columns and constants. `picks` has an index for each row.
pub fn pick(sources: &[ArrayRef], picks: &[usize], budget: &mut Budget) -> Evaluated {
    let lens: Vec<_> = sources.iter().map(|source| source.len()).collect();
    let mut counts = vec![0; sources.len()];
    let mut indices = Vec::with_capacity(picks.len());
    for (row, &source) in picks.iter().enumerate() {
        counts[source] += 1;
        indices.push((source, index_of(lens[source], row)));
    }
    for (source, count) in sources.iter().zip(counts) {
        if source.len() == 1 {
            budget.spend(value_bytes(source, 0).saturating_mul(count))?;
        }
    }
    let sources: Vec<_> = sources.iter().map(AsRef::as_ref).collect();
    arrow_select::interleave::interleave(&sources, &indices).map_err(|_| TooLarge)
}

/// About how much memory one value takes, with the offsets of its parts. So even an empty text counts.
pub fn value_bytes(array: &dyn Array, index: usize) -> usize {
    bytes_of_rows(array, index..index + 1)
}

fn bytes_of_rows(array: &dyn Array, rows: Range<usize>) -> usize {
    let span = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    let of_parts = match array.data_type() {
        DataType::Utf8 => span(array.as_string::<i32>().offsets()).len(),
        DataType::Binary => span(array.as_binary::<i32>().offsets()).len(),
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            bytes_of_rows(lists.values(), span(lists.offsets()))
        }
        DataType::Map(..) => {
            let maps = array.as_map();
            bytes_of_rows(maps.entries(), span(maps.offsets()))
        }
        DataType::Struct(_) => {
            let members = array.as_struct().columns().iter();
            members
                .map(|member| bytes_of_rows(member, rows.clone()))
                .sum()
        }
        other => return rows.len() * other.primitive_width().unwrap_or(1),
    };
    of_parts + rows.len() * size_of::<i32>()
}
