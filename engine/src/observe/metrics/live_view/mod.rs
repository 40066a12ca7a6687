//! What the status page shows of a feed's data: the latest event of each track, and the latest alerts and rejects.
//!
//! Lanes hand over references to their batches. Text is made only when a page asks for it, and outside these locks.

mod index;
mod keys;
mod latest;
mod rejects;
mod rows;
mod table;

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::RecordBatch;
use geosluice_parse::Cause;

pub use self::index::ShownRows;
use self::keys::Keyer;
use self::latest::LatestEvents;
use self::rejects::LatestRejects;
use crate::runtime::rejects::RejectRecord;

const TRACKS_MAX: usize = 5000;
/// The page shows fewer, since an alert comes once for each sink that takes it.
const ALERT_ROWS_MAX: usize = 200;
const ALERT_BYTES_MAX: usize = 2 << 20;

#[derive(Default)]
pub struct LiveView {
    /// Nothing is kept unless the page is served.
    is_on: AtomicBool,
    keyer: Keyer,
    events: Mutex<LatestEvents>,
    alerts: Mutex<RecentBatches>,
    rejects: Mutex<LatestRejects>,
}

/// The last batches of a stream, oldest first, each with its size in bytes.
#[derive(Default)]
struct RecentBatches {
    queue: VecDeque<(RecordBatch, usize)>,
    rows: usize,
    bytes: usize,
}

impl RecentBatches {
    /// Returns whether older batches had to go.
    fn push(&mut self, batch: &RecordBatch, rows_max: usize, bytes_max: usize) -> bool {
        let bytes = batch.get_array_memory_size();
        self.rows += batch.num_rows();
        self.bytes += bytes;
        self.queue.push_back((batch.clone(), bytes));
        let len_before = self.queue.len();
        while self.queue.len() > 1 {
            let oldest_rows = self.queue[0].0.num_rows();
            if self.rows - oldest_rows < rows_max && self.bytes <= bytes_max {
                break;
            }
            let (_, oldest_bytes) = self.queue.pop_front().expect("there are several");
            self.rows -= oldest_rows;
            self.bytes -= oldest_bytes;
        }
        self.queue.len() < len_before
    }

    fn batches(&self) -> impl DoubleEndedIterator<Item = &RecordBatch> {
        self.queue.iter().map(|(batch, _)| batch)
    }
}

fn now_micros() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

impl LiveView {
    pub fn turn_on(&self) {
        self.is_on.store(true, Relaxed);
    }

    pub fn offer_events(&self, events: &RecordBatch) {
        if !self.is_on.load(Relaxed) || self.events.lock().unwrap().defer(events) {
            return;
        }
        // Half of the work needs no lock, so lanes seldom meet at it.
        if let Some(keyed) = self.keyer.key(events) {
            self.events.lock().unwrap().add(&keyed, now_micros());
        }
    }

    pub fn offer_alerts(&self, alerts: &RecordBatch) {
        if self.is_on.load(Relaxed) {
            let mut recent = self.alerts.lock().unwrap();
            recent.push(alerts, ALERT_ROWS_MAX, ALERT_BYTES_MAX);
        }
    }

    pub fn offer_reject(&self, reject: RejectRecord, cause: Cause) {
        if self.is_on.load(Relaxed) {
            self.rejects.lock().unwrap().push(reject, cause);
        }
    }

    /// Call this once a second.
    pub fn tick(&self) {
        self.events.lock().unwrap().tick(&self.keyer, now_micros());
    }

    /// The latest event of each track that is kept.
    pub fn tracks(&self) -> Vec<ShownRows> {
        self.events.lock().unwrap().index.rows()
    }

    /// Whether the feed has had more tracks than are kept.
    pub fn is_capped(&self) -> bool {
        self.events.lock().unwrap().index.is_capped()
    }

    /// The newest batch first.
    pub fn alerts(&self) -> Vec<RecordBatch> {
        let recent = self.alerts.lock().unwrap();
        recent.batches().rev().cloned().collect()
    }

    /// The newest first.
    pub fn rejects(&self) -> Vec<serde_json::Value> {
        let kept = self.rejects.lock().unwrap().newest_first();
        kept.iter().map(rejects::KeptReject::to_json).collect()
    }
}
