//! Copies the rows of a batch that a filter keeps.
//!
//! Arrow's own filter copies each text by its exact length, and each bit on its own. That takes more than half as long
//! as parsing the rows did.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    ByteArrayType, Date32Type, Float32Type, Float64Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, GenericByteArray, PrimitiveArray,
    RecordBatch,
};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, TimeUnit};

use super::Kernel;
use super::row_runs::Runs;

pub struct RowFilter {
    kernel: Kernel,
    kept: BooleanBuffer,
    /// The set bits of `kept`, rising.
    rows: Vec<u32>,
    runs: Runs,
}

impl RowFilter {
    pub fn new(kept: BooleanBuffer) -> Self {
        Self::with_kernel(kept, Kernel::detect())
    }

    /// Every kernel gives the same results.
    pub fn with_kernel(kept: BooleanBuffer, kernel: Kernel) -> Self {
        Self {
            kernel,
            rows: set_bits(&kept, kernel),
            runs: Runs::new(&kept, |bits| set_bits(bits, kernel)),
            kept,
        }
    }

    /// `N` has 4 or 8 bytes.
    fn numbers<N: ArrowNativeType>(&self, numbers: &[N]) -> Vec<N> {
        #[cfg(target_arch = "x86_64")]
        if self.kernel.avx512 {
            // SAFETY: the kernel proves that the CPU has the instructions.
            return unsafe { super::row_filter_x86::compress(numbers, &self.kept) };
        }
        self.values(numbers)
    }

    /// `values` has one for each row.
    pub fn values<T: Copy>(&self, values: &[T]) -> Vec<T> {
        assert_eq!(values.len(), self.kept.len());
        // SAFETY: each row is the index of a bit, and there is a value for each bit.
        let value = |&row: &u32| unsafe { *values.get_unchecked(row as usize) };
        self.rows.iter().map(value).collect()
    }

    pub fn batch(&self, batch: &RecordBatch) -> RecordBatch {
        let columns = batch.columns().iter().map(|column| self.column(column));
        RecordBatch::try_new(batch.schema(), columns.collect())
            .expect("the columns keep their types")
    }

    fn column(&self, column: &dyn Array) -> ArrayRef {
        match column.data_type() {
            DataType::Int32 => self.primitives::<Int32Type>(column),
            DataType::Int64 => self.primitives::<Int64Type>(column),
            DataType::Float32 => self.primitives::<Float32Type>(column),
            DataType::Float64 => self.primitives::<Float64Type>(column),
            DataType::Date32 => self.primitives::<Date32Type>(column),
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                self.primitives::<TimestampMicrosecondType>(column)
            }
            DataType::Utf8 => self.bytes(column.as_string::<i32>()),
            DataType::Binary => self.bytes(column.as_binary::<i32>()),
            DataType::Boolean => {
                let values = self.bits(column.as_boolean().values());
                Arc::new(BooleanArray::new(values, self.nulls(column)))
            }
            _ => arrow_select::filter::filter(column, &BooleanArray::new(self.kept.clone(), None))
                .expect("there is a bit for each row"),
        }
    }

    fn primitives<T: ArrowPrimitiveType>(&self, column: &dyn Array) -> ArrayRef {
        let values = self.numbers(column.as_primitive::<T>().values());
        let array = PrimitiveArray::<T>::new(values.into(), self.nulls(column));
        Arc::new(array.with_data_type(column.data_type().clone()))
    }

    fn nulls(&self, column: &dyn Array) -> Option<NullBuffer> {
        let nulls = NullBuffer::new(self.bits(column.nulls()?.inner()));
        Some(nulls).filter(|nulls| nulls.null_count() > 0)
    }

    fn bits(&self, bits: &BooleanBuffer) -> BooleanBuffer {
        assert_eq!(bits.len(), self.kept.len());
        #[cfg(target_arch = "x86_64")]
        if self.kernel.avx2 && std::is_x86_feature_detected!("bmi2") {
            // SAFETY: the CPU has the instructions.
            return unsafe { super::row_filter_x86::compress_bits(bits, &self.kept) };
        }
        BooleanBuffer::collect_bool(self.rows.len(), |index| {
            bits.value(self.rows[index] as usize)
        })
    }

    fn bytes<T: ByteArrayType<Offset = i32>>(&self, column: &GenericByteArray<T>) -> ArrayRef {
        let (offsets, bytes) = self
            .runs
            .copy(column.offsets(), column.value_data(), self.kernel);
        let nulls = self.nulls(column);
        // SAFETY: they are whole values of a valid column, with a bit of `nulls` for each.
        Arc::new(unsafe { GenericByteArray::<T>::new_unchecked(offsets, bytes.into(), nulls) })
    }
}

#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn set_bits(bits: &BooleanBuffer, kernel: Kernel) -> Vec<u32> {
    #[cfg(target_arch = "x86_64")]
    if kernel.avx512 {
        let all_rows = Vec::from_iter(0..bits.len() as u32);
        // SAFETY: the kernel proves that the CPU has the instructions.
        return unsafe { super::row_filter_x86::compress(&all_rows, bits) };
    }
    let mut rows = Vec::with_capacity(bits.count_set_bits());
    for (first_row, mut word) in (0..).step_by(64).zip(bits.bit_chunks().iter_padded()) {
        rows.extend((0..word.count_ones()).map(|_| {
            let row = first_row + word.trailing_zeros();
            word &= word - 1;
            row
        }));
    }
    rows
}
