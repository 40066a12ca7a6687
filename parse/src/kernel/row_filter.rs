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
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, TimeUnit};

use super::Kernel;

pub struct RowFilter {
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    kernel: Kernel,
    kept: BooleanBuffer,
    /// The set bits of `kept`, rising.
    rows: Vec<u32>,
}

impl RowFilter {
    pub fn new(kept: BooleanBuffer) -> Self {
        Self::with_kernel(kept, Kernel::detect())
    }

    /// Every kernel gives the same results.
    pub fn with_kernel(kept: BooleanBuffer, kernel: Kernel) -> Self {
        let mut filter = Self {
            kernel,
            kept,
            rows: Vec::new(),
        };
        filter.rows = filter.set_bits();
        filter
    }

    fn set_bits(&self) -> Vec<u32> {
        #[cfg(target_arch = "x86_64")]
        if self.kernel.avx512 {
            return self.numbers(&Vec::from_iter(0..self.kept.len() as u32));
        }
        let mut rows = Vec::with_capacity(self.kept.count_set_bits());
        for (first_row, mut word) in (0..).step_by(64).zip(self.kept.bit_chunks().iter_padded()) {
            rows.extend((0..word.count_ones()).map(|_| {
                let row = first_row + word.trailing_zeros();
                word &= word - 1;
                row
            }));
        }
        rows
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
        let offsets = column.value_offsets();
        let mut are_short = true;
        for (start, end) in offsets.iter().zip(&offsets[1..]) {
            are_short &= end - start <= 16;
        }
        if are_short {
            self.bytes_in_blocks::<T, 16>(column)
        } else {
            self.bytes_in_blocks::<T, 32>(column)
        }
    }

    /// A value of up to `BLOCK` bytes is copied as one block, which is faster than copying its exact length.
    fn bytes_in_blocks<T: ByteArrayType<Offset = i32>, const BLOCK: usize>(
        &self,
        column: &GenericByteArray<T>,
    ) -> ArrayRef {
        assert_eq!(column.len(), self.kept.len());
        let offsets = column.value_offsets();
        let source = column.value_data();
        let all_bytes = (offsets[column.len()] - offsets[0]) as usize;
        let mut bytes = Vec::<u8>::with_capacity(all_bytes + BLOCK);
        let buffer = bytes.as_mut_ptr();
        let mut len = 0;
        let mut ends = Vec::with_capacity(self.rows.len() + 1);
        ends.push(0);
        ends.extend(self.rows.iter().map(move |&row| {
            // SAFETY: each row has two offsets, which rise and lie within `source`. No row comes twice, so the values
            // before this one leave room for it and a block more. The next value overwrites what is past its end.
            unsafe {
                let start = *offsets.get_unchecked(row as usize) as usize;
                let value_len = *offsets.get_unchecked(row as usize + 1) as usize - start;
                let value = source.as_ptr().add(start);
                if value_len <= BLOCK && start + BLOCK <= source.len() {
                    buffer
                        .add(len)
                        .cast::<[u8; BLOCK]>()
                        .write(value.cast::<[u8; BLOCK]>().read());
                } else {
                    buffer.add(len).copy_from_nonoverlapping(value, value_len);
                }
                len += value_len;
            }
            len as i32
        }));
        // SAFETY: every byte up to the last end has been written. The ends rise from 0, and lie between whole values
        // of a valid column.
        unsafe {
            bytes.set_len(ends[self.rows.len()] as usize);
            let ends = OffsetBuffer::new_unchecked(ends.into());
            Arc::new(GenericByteArray::<T>::new_unchecked(
                ends,
                bytes.into(),
                self.nulls(column),
            ))
        }
    }
}
