//! Shows that the contenders decode the same values, by a count and a sum over one column of each type.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{ArrayRef, RecordBatch};

#[derive(Debug, Default)]
pub struct Checksum {
    pub count: usize,
    /// Over all records: `seq`, `time` in seconds, `lon` in millionths, and the length of `status`.
    /// The fields that steps add come after `geometry`, and count too.
    pub sum: i64,
}

impl Checksum {
    pub fn add(&mut self, batch: &RecordBatch) {
        let seq = batch["seq"]
            .as_primitive::<Int64Type>()
            .values()
            .iter()
            .copied();
        let time = batch["time"]
            .as_primitive::<TimestampMicrosecondType>()
            .values()
            .iter()
            .map(|micros| micros / 1_000_000);
        let lon = batch["lon"]
            .as_primitive::<Float64Type>()
            .values()
            .iter()
            .map(|lon| (lon * 1e6).round() as i64);
        let status = batch["status"]
            .as_string::<i32>()
            .iter()
            .flatten()
            .map(|status| status.len() as i64);
        self.sum += seq.chain(time).chain(lon).chain(status).sum::<i64>();
        let geometry = batch.schema().index_of("geometry");
        for added in &batch.columns()[geometry.map_or(batch.num_columns(), |index| index + 1)..] {
            self.sum += sum_of(added);
        }
        self.count += batch.num_rows();
    }
}

/// Longs count as they are, doubles in thousandths, and text by its length.
fn sum_of(column: &ArrayRef) -> i64 {
    if let Some(longs) = column.as_primitive_opt::<Int64Type>() {
        return longs.iter().flatten().sum();
    }
    if let Some(doubles) = column.as_primitive_opt::<Float64Type>() {
        return doubles
            .iter()
            .flatten()
            .map(|value| (value * 1e3).round() as i64)
            .sum();
    }
    column
        .as_string::<i32>()
        .iter()
        .flatten()
        .map(|text| text.len() as i64)
        .sum()
}
