//! Measures how fast text becomes typed columns, from memory and on one core.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use arrow_array::{RecordBatch, StructArray};
use arrow_schema::{DataType, Schema, TimeUnit};
use geosluice_parse::{Decoded, Decoder, Kernel, Slab};
use serde_json::json;

use crate::Result;
use crate::checksum::Checksum;
use crate::fleet::Dialect;

pub const SLAB_BYTES: usize = 256 << 10;
pub const ARROW_BATCH_ROWS: usize = 2048;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Contender {
    Geosluice,
    Arrow,
}

pub fn measure(
    contender: Contender,
    dialect: Dialect,
    kernel: Kernel,
    text: &[u8],
) -> Result<serde_json::Value> {
    let mut decoder = Decoder::with_kernel(&toml::from_str(&dialect.feed())?, kernel)?;
    best_pass(|each| match contender {
        Contender::Geosluice => decode_all(&mut decoder, text, |decoded| take(decoded, each)),
        Contender::Arrow => arrow(decoder.schema(), dialect, text, each),
    })
}

/// One pass to check the result and warm up, then the best of four.
pub fn best_pass(
    mut pass: impl FnMut(&mut dyn FnMut(&RecordBatch)) -> Result,
) -> Result<serde_json::Value> {
    let mut checksum = Checksum::default();
    pass(&mut |batch| checksum.add(batch))?;
    let mut seconds = f64::MAX;
    for _ in 0..4 {
        let began = Instant::now();
        pass(&mut |batch| _ = black_box(batch))?;
        seconds = seconds.min(began.elapsed().as_secs_f64());
    }
    Ok(json!({ "seconds": seconds, "count": checksum.count, "checksum": checksum.sum }))
}

/// The copy into the slab is part of the cost.
pub fn decode_all(
    decoder: &mut Decoder,
    mut text: &[u8],
    mut each: impl FnMut(&Decoded) -> Result,
) -> Result {
    let mut slab = Slab::with_capacity(SLAB_BYTES);
    while !text.is_empty() {
        let window = &text[..text.len().min(SLAB_BYTES)];
        let len = memchr::memrchr(b'\n', window).ok_or("a line is too long")? + 1;
        slab.clear();
        slab.push(&text[..len]);
        text = &text[len..];
        decoder.decode(&mut slab, |decoded| each(&decoded))?;
    }
    Ok(())
}

/// Passes the events to `each`. A reject is an error, since the workload has no faulty record.
pub fn take(decoded: &Decoded, each: &mut dyn FnMut(&RecordBatch)) -> Result {
    each(&decoded.events);
    match decoded.rejects().next() {
        Some(reject) => Err(reject.fault.reason.into()),
        None => Ok(()),
    }
}

fn arrow(
    ours: &Schema,
    dialect: Dialect,
    text: &[u8],
    each: &mut dyn FnMut(&RecordBatch),
) -> Result {
    let without_time_zone = |field: &arrow_schema::FieldRef| match field.data_type() {
        DataType::Timestamp(..) => field
            .as_ref()
            .clone()
            .with_data_type(DataType::Timestamp(TimeUnit::Microsecond, None)),
        _ => field.as_ref().clone(),
    };
    let schema = Arc::new(Schema::new(
        ours.fields()
            .iter()
            .filter(|field| field.name() != "geometry")
            .map(without_time_zone)
            .collect::<Vec<_>>(),
    ));
    let batches: Box<dyn Iterator<Item = _>> = match dialect {
        Dialect::Json => Box::new(
            arrow_json::ReaderBuilder::new(schema)
                .with_batch_size(ARROW_BATCH_ROWS)
                .build(text)?,
        ),
        _ => Box::new(
            arrow_csv::ReaderBuilder::new(schema)
                .with_batch_size(ARROW_BATCH_ROWS)
                .build_buffered(text)?,
        ),
    };
    for batch in batches {
        let batch = batch?;
        add_point(&batch)?;
        each(&batch);
    }
    Ok(())
}

/// Arrow's point is a struct of the two columns, which costs nothing.
pub fn add_point(batch: &RecordBatch) -> Result {
    let axes = vec![
        ("x", Arc::clone(&batch["lon"])),
        ("y", Arc::clone(&batch["lat"])),
    ];
    black_box(StructArray::try_from(axes)?);
    Ok(())
}
