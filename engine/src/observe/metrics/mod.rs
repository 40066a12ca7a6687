//! What a feed has done so far.

mod health;
mod showcase;
mod timing;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use arrow_schema::SchemaRef;
use geosluice_parse::Cause;

pub use self::health::{Health, Trouble};
pub use self::showcase::Showcase;
pub use self::timing::{Times, Timing};
use crate::runtime::position::Partition;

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

/// What a lane has made of its records since its last commit.
#[derive(Debug, Default)]
pub struct Tally {
    pub events: u64,
    pub rejects: [u64; Cause::ALL.len()],
    pub blank_records: u64,
    pub header_records: u64,
}

/// Events, rejects and skipped records count once they are committed.
#[derive(Debug, Default)]
pub struct Metrics {
    pub events: Counter,
    /// What was handed to the sink, whatever became of it. It gives a steady rate between commits.
    pub written_events: Counter,
    aborted_events: Counter,
    pub bytes: Counter,
    pub rejects: [Counter; Cause::ALL.len()],
    pub blank_records: Counter,
    pub header_records: Counter,
    pub commits: Counter,
    pub rebalances: Counter,
    pub sink_retries: Counter,
    pub health: Health,
    /// From the moment a message left its client until the sink had taken it.
    pub latency: Timing,
    pub commit_time: Timing,
    pub showcase: Showcase,
    /// The sink's columns, once they are known.
    pub schema: OnceLock<SchemaRef>,
    progress: Mutex<BTreeMap<Partition, Progress>>,
    /// From the first read to the last write, so that the rate leaves out joining and leaving the group.
    busy: Mutex<Option<(Instant, Instant)>>,
}

impl Metrics {
    pub fn committed(&self, tally: &Tally) {
        self.events.add(tally.events);
        for (counter, &count) in self.rejects.iter().zip(&tally.rejects) {
            counter.add(count);
        }
        self.blank_records.add(tally.blank_records);
        self.header_records.add(tally.header_records);
        self.commits.add(1);
    }

    pub fn aborted(&self, tally: &Tally) {
        self.aborted_events.add(tally.events);
    }

    /// The events that wait for their commit.
    pub fn uncommitted_events(&self) -> u64 {
        let settled = self.events.get() + self.aborted_events.get();
        self.written_events.get().saturating_sub(settled)
    }

    pub fn written(&self, events: u64, read_at: Instant) {
        self.written_events.add(events);
        let now = Instant::now();
        let mut busy = self.busy.lock().unwrap();
        *busy = Some((busy.map_or(read_at, |(first, _)| first), now));
        self.latency.record(now - read_at, events);
    }

    pub fn lag(&self) -> i64 {
        self.progress
            .lock()
            .unwrap()
            .values()
            .map(|progress| progress.lag())
            .sum()
    }

    /// Replaces the partitions that this process owns.
    pub fn set_progress(&self, mut owned: BTreeMap<Partition, Progress>) {
        let mut known = self.progress.lock().unwrap();
        owned
            .iter_mut()
            .for_each(|(at, progress)| progress.first = known.get(at).unwrap_or(progress).first);
        *known = owned;
    }

    pub fn progress(&self) -> BTreeMap<Partition, Progress> {
        self.progress.lock().unwrap().clone()
    }

    pub fn rejected(&self) -> u64 {
        self.rejects.iter().map(Counter::get).sum()
    }

    pub fn summary(&self) -> String {
        let latency = self.latency.get();
        let busy = self
            .busy
            .lock()
            .unwrap()
            .map_or(Duration::MAX, |(first, last)| last - first);
        format!(
            "{} events, {} rejects, {} skipped; {:.0} events/s; latency p50 {:.2} ms, p99 {:.2} ms",
            self.events.get(),
            self.rejected(),
            self.blank_records.get() + self.header_records.get(),
            self.events.get() as f64 / busy.as_secs_f64().max(1e-6),
            latency.millis_at(0.5),
            latency.millis_at(0.99),
        )
    }
}
