//! The latest events and rejects, kept for the status page. A lane only hands over a reference, and never waits.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::RecordBatch;

const ROWS_MAX: usize = 5000;
const BATCHES_MAX: usize = 1000;
const BYTES_MAX: usize = 8 << 20;
const REJECTS_MAX: usize = 20;

#[derive(Debug, Default)]
struct Batches {
    each: VecDeque<(RecordBatch, usize)>,
    rows: usize,
    bytes: usize,
}

#[derive(Debug, Default)]
pub struct Showcase {
    is_on: AtomicBool,
    batches: Mutex<Batches>,
    rejects: Mutex<VecDeque<serde_json::Value>>,
    /// Rejects since the page's last look.
    new_rejects: super::Counter,
}

impl Showcase {
    pub fn turn_on(&self) {
        self.is_on.store(true, Relaxed);
    }

    pub fn offer(&self, events: &RecordBatch) {
        let Some(mut kept) = self
            .is_on
            .load(Relaxed)
            .then(|| self.batches.try_lock().ok())
            .flatten()
        else {
            return;
        };
        let bytes = events.get_array_memory_size();
        (kept.rows, kept.bytes) = (kept.rows + events.num_rows(), kept.bytes + bytes);
        kept.each.push_back((events.clone(), bytes));
        while kept.each.len() > 1
            && (kept.rows - kept.each[0].0.num_rows() >= ROWS_MAX
                || kept.bytes > BYTES_MAX
                || kept.each.len() > BATCHES_MAX)
        {
            let (oldest, bytes) = kept.each.pop_front().expect("there are several");
            (kept.rows, kept.bytes) = (kept.rows - oldest.num_rows(), kept.bytes - bytes);
        }
    }

    /// In a flood, only the first of each second are described.
    pub fn offer_reject(&self, describe: impl FnOnce() -> serde_json::Value) {
        if self.is_on.load(Relaxed)
            && self.new_rejects.0.fetch_add(1, Relaxed) < 5 * REJECTS_MAX as u64
        {
            let mut rejects = self.rejects.lock().unwrap();
            rejects.push_front(describe());
            rejects.truncate(REJECTS_MAX);
        }
    }

    pub fn take_batches(&self) -> impl Iterator<Item = RecordBatch> + use<> {
        self.new_rejects.0.store(0, Relaxed);
        std::mem::take(&mut *self.batches.lock().unwrap())
            .each
            .into_iter()
            .map(|(events, _)| events)
    }

    /// The newest first.
    pub fn rejects(&self) -> Vec<serde_json::Value> {
        self.rejects.lock().unwrap().iter().cloned().collect()
    }
}
