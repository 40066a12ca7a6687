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
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, TimeUnit};

/// Values up to this long are copied as one block, which is faster than copying their exact length.
const BLOCK: usize = 32;

pub struct RowFilter {
    kept: BooleanBuffer,
    /// The set bits of `kept`, rising.
    rows: Vec<u32>,
}

impl RowFilter {
    pub fn new(kept: BooleanBuffer) -> Self {
        let mut rows = Vec::with_capacity(kept.count_set_bits());
        for (first_row, mut word) in (0..).step_by(64).zip(kept.bit_chunks().iter_padded()) {
            rows.extend((0..word.count_ones()).map(|_| {
                let row = first_row + word.trailing_zeros();
                word &= word - 1;
                row
            }));
        }
        Self { kept, rows }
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
            DataType::Int32 => self.numbers::<Int32Type>(column),
            DataType::Int64 => self.numbers::<Int64Type>(column),
            DataType::Float32 => self.numbers::<Float32Type>(column),
            DataType::Float64 => self.numbers::<Float64Type>(column),
            DataType::Date32 => self.numbers::<Date32Type>(column),
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                self.numbers::<TimestampMicrosecondType>(column)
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

    fn numbers<T: ArrowPrimitiveType>(&self, column: &dyn Array) -> ArrayRef {
        let values = self.values(column.as_primitive::<T>().values());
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
        if std::is_x86_feature_detected!("bmi2") {
            // SAFETY: the CPU has the instruction.
            return unsafe { self.bits_by_word(bits) };
        }
        BooleanBuffer::collect_bool(self.rows.len(), |index| {
            bits.value(self.rows[index] as usize)
        })
    }

    /// PEXT packs the bits that a mask chooses, 64 rows at a time.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "bmi2")]
    fn bits_by_word(&self, bits: &BooleanBuffer) -> BooleanBuffer {
        let mut words = vec![0u64; self.rows.len() / 64 + 2];
        let mut len = 0;
        let masks = self.kept.bit_chunks();
        for (word, mask) in bits.bit_chunks().iter_padded().zip(masks.iter_padded()) {
            let packed = u128::from(std::arch::x86_64::_pext_u64(word, mask)) << (len % 64);
            words[len / 64] |= packed as u64;
            words[len / 64 + 1] = (packed >> 64) as u64;
            len += mask.count_ones() as usize;
        }
        BooleanBuffer::new(words.into(), 0, len)
    }

    fn bytes<T: ByteArrayType<Offset = i32>>(&self, column: &GenericByteArray<T>) -> ArrayRef {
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
