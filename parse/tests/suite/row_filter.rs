//! The filter of rows gives what Arrow's own gives.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Float64Array, Int16Array, Int32Array, RecordBatch,
    StringArray, TimestampMicrosecondArray,
};
use arrow_buffer::BooleanBuffer;
use fastrand::Rng;
use geosluice_parse::{Kernel, RowFilter};

fn random_batch(rng: &mut Rng, rows: usize) -> RecordBatch {
    let has_nulls = rng.bool();
    let numbers: Vec<_> = (0..rows)
        .map(|_| Some(rng.i32(0..80)).filter(|number| !has_nulls || number % 7 != 0))
        .collect();
    let numbers = || numbers.iter().copied();
    let step = [4, 12][rng.usize(..2)];
    let text = |number: i32| "é".repeat(number as usize / step) + &number.to_string();
    let columns: [ArrayRef; 7] = [
        Arc::new(Int32Array::from_iter(numbers())),
        Arc::new(Int16Array::from_iter(
            numbers().map(|number| Some(number? as i16)),
        )),
        Arc::new(Float64Array::from_iter(
            numbers().map(|number| number.map(f64::from)),
        )),
        Arc::new(
            TimestampMicrosecondArray::from_iter(numbers().map(|number| number.map(i64::from)))
                .with_timezone("UTC"),
        ),
        Arc::new(BooleanArray::from_iter(
            numbers().map(|number| Some(number? % 2 == 0)),
        )),
        Arc::new(StringArray::from_iter(
            numbers().map(|number| number.map(text)),
        )),
        Arc::new(BinaryArray::from_iter(
            numbers().map(|number| Some(vec![number? as u8; number? as usize])),
        )),
    ];
    RecordBatch::try_from_iter(columns.map(|column| ("", column))).unwrap()
}

#[test]
fn any_rows_of_any_slice_are_kept_as_arrow_keeps_them() {
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let rows = rng.usize(..200);
        let skipped = rng.usize(..70);
        let batch = random_batch(&mut rng, skipped + rows).slice(skipped, rows);
        let eighths = rng.u8(..=8);
        let bits: BooleanBuffer = (0..rows + 3).map(|_| rng.u8(..8) < eighths).collect();
        let kept = bits.slice(rng.usize(..=3), rows);

        let predicate = BooleanArray::new(kept.clone(), None);
        let theirs = arrow_select::filter::filter_record_batch(&batch, &predicate).unwrap();
        for kernel in Kernel::all() {
            let ours = RowFilter::with_kernel(kept.clone(), kernel).batch(&batch);
            for column in ours.columns() {
                column.to_data().validate_full().unwrap();
            }
            assert_eq!(ours, theirs, "seed {seed}, {kernel:?}");
        }
    }
}
