//! The latest events and rejects, kept for the status page. A lane only hands over a reference, and never waits.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use arrow_array::RecordBatch;

const ROWS_MAX: usize = 5000;
const BATCHES_MAX: usize = 1000;
const BYTES_MAX: usize = 8 << 20;
const REJECTS_MAX: usize = 20;
/// In a flood of rejects, only so many are described between two looks of the page.
const DESCRIBED_REJECTS_MAX: usize = 5 * REJECTS_MAX;

#[derive(Debug, Default)]
pub struct LiveView {
    /// Nothing is kept unless the page is served.
    is_on: AtomicBool,
    batches: Mutex<RecentBatches>,
    rejects: Mutex<VecDeque<serde_json::Value>>,
    rejects_since_look: AtomicUsize,
}

#[derive(Debug, Default)]
struct RecentBatches {
    /// Oldest first, each with its size in bytes.
    queue: VecDeque<(RecordBatch, usize)>,
    rows: usize,
    bytes: usize,
}

impl RecentBatches {
    fn push(&mut self, events: &RecordBatch) {
        let bytes = events.get_array_memory_size();
        self.rows += events.num_rows();
        self.bytes += bytes;
        self.queue.push_back((events.clone(), bytes));
        while self.queue.len() > 1 && self.can_spare_oldest() {
            let (oldest, bytes) = self.queue.pop_front().expect("there are several");
            self.rows -= oldest.num_rows();
            self.bytes -= bytes;
        }
    }

    fn can_spare_oldest(&self) -> bool {
        let (oldest, _) = &self.queue[0];
        self.rows - oldest.num_rows() >= ROWS_MAX
            || self.bytes > BYTES_MAX
            || self.queue.len() > BATCHES_MAX
    }
}

impl LiveView {
    pub fn turn_on(&self) {
        self.is_on.store(true, Relaxed);
    }

    /// The batch is passed over if another thread has the lock.
    pub fn offer_events(&self, events: &RecordBatch) {
        if self.is_on.load(Relaxed)
            && let Ok(mut batches) = self.batches.try_lock()
        {
            batches.push(events);
        }
    }

    pub fn offer_reject(&self, describe: impl FnOnce() -> serde_json::Value) {
        if !self.is_on.load(Relaxed) {
            return;
        }
        if self.rejects_since_look.fetch_add(1, Relaxed) < DESCRIBED_REJECTS_MAX {
            let mut rejects = self.rejects.lock().unwrap();
            rejects.push_front(describe());
            rejects.truncate(REJECTS_MAX);
        }
    }

    /// The batches since the last call, oldest first.
    pub fn take_batches(&self) -> Vec<RecordBatch> {
        self.rejects_since_look.store(0, Relaxed);
        let batches = std::mem::take(&mut *self.batches.lock().unwrap());
        batches
            .queue
            .into_iter()
            .map(|(events, _)| events)
            .collect()
    }

    /// The newest first.
    pub fn rejects(&self) -> Vec<serde_json::Value> {
        self.rejects.lock().unwrap().iter().cloned().collect()
    }
}
