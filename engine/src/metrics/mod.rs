//! What a feed has done so far.

mod health;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use geosluice_parse::Cause;
use hdrhistogram::Histogram;

pub use self::health::{Health, Trouble};
use crate::position::Partition;

#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, count: u64) {
        self.0.fetch_add(count, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// How far a partition has been read, from where this run found it to where it ends for now.
#[derive(Debug, Clone, Copy)]
pub struct Progress {
    pub first: i64,
    pub next: i64,
    pub end: i64,
}

impl Progress {
    pub fn lag(self) -> i64 {
        (self.end - self.next).max(0)
    }
}

#[derive(Debug, Default)]
pub struct Metrics {
    pub events: Counter,
    pub bytes: Counter,
    pub rejects: [Counter; Cause::ALL.len()],
    pub blank_records: Counter,
    pub header_records: Counter,
    pub commits: Counter,
    pub rebalances: Counter,
    pub sink_retries: Counter,
    pub health: Health,
    progress: Mutex<BTreeMap<Partition, Progress>>,
    latency: Mutex<Latency>,
}

#[derive(Debug)]
struct Latency {
    /// From the moment a message left its client until the sink had taken it, in microseconds.
    micros: Histogram<u64>,
    /// From the first read to the last write, so that the rate leaves out joining and leaving the group.
    busy: Option<(Instant, Instant)>,
}

impl Default for Latency {
    fn default() -> Self {
        const HOUR_MICROS: u64 = 3_600_000_000;
        Self { micros: Histogram::new_with_max(HOUR_MICROS, 2).expect("the bounds are valid"), busy: None }
    }
}

impl Metrics {
    pub fn delivered(&self, events: u64, read_at: Instant) {
        self.events.add(events);
        let (now, mut latency) = (Instant::now(), self.latency.lock().unwrap());
        latency.micros.saturating_record_n((now - read_at).as_micros() as u64, events);
        latency.busy = Some((latency.busy.map_or(read_at, |(first, _)| first), now));
    }

    /// Replaces the partitions that this process owns.
    pub fn set_progress(&self, mut owned: BTreeMap<Partition, Progress>) {
        let mut known = self.progress.lock().unwrap();
        owned.iter_mut().for_each(|(at, progress)| progress.first = known.get(at).unwrap_or(progress).first);
        *known = owned;
    }

    pub fn progress(&self) -> BTreeMap<Partition, Progress> {
        self.progress.lock().unwrap().clone()
    }

    pub fn rejected(&self) -> u64 {
        self.rejects.iter().map(Counter::get).sum()
    }

    pub fn summary(&self) -> String {
        let latency = self.latency.lock().unwrap();
        let busy = latency.busy.map_or(Duration::MAX, |(first, last)| last - first);
        let millis = |quantile| latency.micros.value_at_quantile(quantile) as f64 / 1000.0;
        format!(
            "{} events, {} rejects, {} skipped; {:.0} events/s; latency p50 {:.2} ms, p99 {:.2} ms",
            self.events.get(),
            self.rejected(),
            self.blank_records.get() + self.header_records.get(),
            self.events.get() as f64 / busy.as_secs_f64().max(1e-6),
            millis(0.5),
            millis(0.99),
        )
    }
}
