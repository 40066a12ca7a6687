//! Shows that the contenders decode the same values, by a count and a sum over one column of each type.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMicrosecondType};

#[derive(Debug, Default)]
pub struct Checksum {
    pub count: usize,
    /// Over all records: `seq`, `time` in seconds, `lon` in millionths, and the length of `status`.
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
        self.count += batch.num_rows();
    }
}
