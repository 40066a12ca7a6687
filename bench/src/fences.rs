//! Measures a feed's one `geofence` step, with the column that it adds, on points that have just been parsed.

use std::path::Path;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use geosluice::plan::{Overrides, Plan};
use geosluice::runtime::events::Events;
use geosluice::runtime::parcel::Manifest;
use geosluice::runtime::step::{Passage, Step};
use geosluice_parse::Decoder;
use serde_json::json;

use crate::Result;
use crate::parse::decode_all;

/// One pass to check the result and warm up, then the best of four.
pub fn measure(feed: &Path, text: &[u8]) -> Result<serde_json::Value> {
    let began = Instant::now();
    let plan = Plan::load(Some(feed), &Overrides::default())?;
    let mut steps = plan.build_steps()?.shared.steps;
    let load_time = began.elapsed();

    let mut decoder = plan.decoding.decoder()?;
    let mut pairs = Pairs::default();
    time_steps(&mut decoder, &mut steps, text, |batch| pairs.add(batch))?;
    let mut best = Duration::MAX;
    for _ in 0..4 {
        best = best.min(time_steps(&mut decoder, &mut steps, text, |_| {})?);
    }
    Ok(json!({
        "seconds": best.as_secs_f64(),
        "load_seconds": load_time.as_secs_f64(),
        "count": pairs.count,
        "checksum": pairs.checksum,
    }))
}

/// Parsing is left out, since the peers get their points ready too.
fn time_steps(
    decoder: &mut Decoder,
    steps: &mut [Box<dyn Step>],
    text: &[u8],
    mut each: impl FnMut(&RecordBatch),
) -> Result<Duration> {
    let manifest = Manifest::default();
    let mut spent = Duration::ZERO;
    decode_all(decoder, text, |decoded| {
        let began = Instant::now();
        let mut passage = Passage::new(Events::new(decoded, &manifest));
        while let Some(events) = passage.next_piece(steps)? {
            each(events.columns());
        }
        spent += began.elapsed();
        Ok(())
    })?;
    Ok(spent)
}

/// The pairs of a point and a fence that holds it.
#[derive(Default)]
struct Pairs {
    line: u64,
    count: u64,
    /// The sum of each pair's line number times its id plus one.
    checksum: u64,
}

impl Pairs {
    fn add(&mut self, batch: &RecordBatch) {
        for ids in batch["geofence"].as_list::<i32>().iter().flatten() {
            self.line += 1;
            for id in ids.as_string::<i32>().iter().flatten() {
                let id: u64 = id.parse().expect("the ids are numbers");
                self.count += 1;
                self.checksum += self.line * (id + 1);
            }
        }
    }
}
