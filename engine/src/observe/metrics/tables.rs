//! How the tables that a feed's steps consult are doing.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use crate::observe::drawing::Drawable;

/// The tables of one feed. Clones share one list, since tables are loaded before the feed has its metrics.
#[derive(Clone, Default)]
pub struct Tables(Arc<Mutex<Vec<Weak<TableStatus>>>>);

impl Tables {
    /// The table stays in the list while its status is kept.
    pub fn add(&self, step: &str) -> Arc<TableStatus> {
        let others = self.all();
        let mut name = step.to_owned();
        // Steps that go by their type have one name, and two series must not have the same labels.
        for number in 2.. {
            if others.iter().all(|other| other.step != name) {
                break;
            }
            name = format!("{step}_{number}");
        }
        let status = Arc::new(TableStatus {
            step: name,
            ..TableStatus::default()
        });
        self.0.lock().unwrap().push(Arc::downgrade(&status));
        status
    }

    pub fn all(&self) -> Vec<Arc<TableStatus>> {
        let tables = self.0.lock().unwrap();
        tables.iter().filter_map(Weak::upgrade).collect()
    }

    /// A sentence for each table whose last load has failed. It quotes none of the table's data.
    pub fn warnings(&self) -> Vec<String> {
        let describe = |table: Arc<TableStatus>| {
            format!(
                "the table of step `{}` fails to load, so an older one is in use",
                table.step
            )
        };
        let stale = self.all().into_iter().filter(|table| table.is_stale());
        stale.map(describe).collect()
    }
}

#[derive(Default)]
pub struct TableStatus {
    pub step: String,
    rows: AtomicUsize,
    loads: AtomicU64,
    failures: AtomicU64,
    is_stale: AtomicBool,
    /// Only a table of fences has them.
    fences: OnceLock<Weak<dyn Drawable>>,
    /// Only fences count these: the events that were tested, and those that were in any fence.
    tested: AtomicU64,
    matched: AtomicU64,
}

impl TableStatus {
    pub fn note_loaded(&self, rows: usize) {
        self.rows.store(rows, Relaxed);
        self.loads.fetch_add(1, Relaxed);
        self.is_stale.store(false, Relaxed);
    }

    pub fn note_unchanged(&self) {
        self.is_stale.store(false, Relaxed);
    }

    pub fn note_failure(&self) {
        self.failures.fetch_add(1, Relaxed);
        self.is_stale.store(true, Relaxed);
    }

    pub fn note_fences(&self, fences: Weak<dyn Drawable>) {
        self.fences.get_or_init(|| fences);
    }

    pub fn fences(&self) -> Option<Arc<dyn Drawable>> {
        self.fences.get()?.upgrade()
    }

    pub fn note_matches(&self, tested: usize, matched: usize) {
        self.tested.fetch_add(tested as u64, Relaxed);
        self.matched.fetch_add(matched as u64, Relaxed);
    }

    pub fn clear_matches(&self) {
        self.tested.store(0, Relaxed);
        self.matched.store(0, Relaxed);
    }

    pub fn has_fences(&self) -> bool {
        self.fences.get().is_some()
    }

    pub fn tested(&self) -> u64 {
        self.tested.load(Relaxed)
    }

    pub fn matched(&self) -> u64 {
        self.matched.load(Relaxed)
    }

    pub fn rows(&self) -> usize {
        self.rows.load(Relaxed)
    }

    /// The first load, and each refresh that has found a change.
    pub fn loads(&self) -> u64 {
        self.loads.load(Relaxed)
    }

    pub fn failures(&self) -> u64 {
        self.failures.load(Relaxed)
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale.load(Relaxed)
    }
}
