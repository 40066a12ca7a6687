//! What a feed has done so far.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use geosluice_parse::Cause;
use hdrhistogram::Histogram;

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

#[derive(Debug)]
pub struct Metrics {
    pub events: Counter,
    pub bytes: Counter,
    pub rejects: [Counter; Cause::ALL.len()],
    pub blank_records: Counter,
    pub header_records: Counter,
    pub commits: Counter,
    pub rebalances: Counter,
    pub sink_retries: Counter,
    latency: Mutex<Latency>,
}

#[derive(Debug)]
struct Latency {
    /// From the moment a message left its client until the sink had taken it, in microseconds.
    micros: Histogram<u64>,
    /// From the first read to the last write, so that the rate leaves out joining and leaving the group.
    busy: Option<(Instant, Instant)>,
}

impl Default for Metrics {
    fn default() -> Self {
        const HOUR_MICROS: u64 = 3_600_000_000;
        let micros = Histogram::new_with_max(HOUR_MICROS, 2).expect("the bounds are valid");
        let (events, bytes, rejects, blank_records, header_records, commits, rebalances, sink_retries) =
            Default::default();
        let latency = Mutex::new(Latency { micros, busy: None });
        Self { events, bytes, rejects, blank_records, header_records, commits, rebalances, sink_retries, latency }
    }
}

impl Metrics {
    pub fn delivered(&self, events: u64, read_at: Instant) {
        self.events.add(events);
        let (now, mut latency) = (Instant::now(), self.latency.lock().unwrap());
        latency.micros.saturating_record_n((now - read_at).as_micros() as u64, events);
        latency.busy = Some((latency.busy.map_or(read_at, |(first, _)| first), now));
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
