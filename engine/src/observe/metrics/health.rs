//! Whether a feed is reading, and which troubles it has had since when.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::runtime::observer::Trouble;
use crate::runtime::sink::SinkIndex;

#[derive(Debug, Default)]
pub struct Health {
    is_ready: AtomicBool,
    has_ended: AtomicBool,
    has_reload_failed: AtomicBool,
    troubles: Mutex<BTreeMap<Trouble, Ongoing>>,
}

#[derive(Debug)]
struct Ongoing {
    since: Instant,
    /// The sink that was last found at fault.
    sink: Option<SinkIndex>,
}

impl Health {
    /// A feed is ready while it has joined its source.
    pub fn set_ready(&self, is_ready: bool) {
        self.is_ready.store(is_ready, Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Relaxed)
    }

    pub fn set_ended(&self) {
        self.has_ended.store(true, Relaxed);
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Relaxed)
    }

    pub fn set_reload_failed(&self, has_failed: bool) {
        self.has_reload_failed.store(has_failed, Relaxed);
    }

    /// Whether the feed runs with older settings than its files hold.
    pub fn has_reload_failed(&self) -> bool {
        self.has_reload_failed.load(Relaxed)
    }

    /// A trouble that goes on keeps the time at which it began.
    pub fn set(&self, trouble: Trouble, sink: Option<SinkIndex>) {
        let mut troubles = self.troubles.lock().unwrap();
        let since = Instant::now();
        let ongoing = troubles.entry(trouble).or_insert(Ongoing { since, sink });
        ongoing.sink = sink;
    }

    /// Returns how long the trouble has lasted, if it was present.
    pub fn clear(&self, trouble: Trouble) -> Option<Duration> {
        let ongoing = self.troubles.lock().unwrap().remove(&trouble)?;
        Some(ongoing.since.elapsed())
    }

    /// Sets or clears a trouble for which no sink is at fault.
    pub fn note(&self, trouble: Trouble, is_present: bool) {
        if is_present {
            self.set(trouble, None);
        } else {
            self.clear(trouble);
        }
    }

    /// Whether any lane is retrying a delivery.
    pub fn is_failing(&self) -> bool {
        let troubles = self.troubles.lock().unwrap();
        troubles
            .keys()
            .any(|trouble| matches!(trouble, Trouble::Failing(_)))
    }

    /// While it does not, the lag is that of the last time that it did.
    pub fn reaches_source(&self) -> bool {
        let troubles = self.troubles.lock().unwrap();
        !troubles.contains_key(&Trouble::SourceUnreachable)
    }

    /// The troubles that have lasted this long, each with the sink at fault. The likeliest root cause is first.
    pub fn lasting(&self, duration: Duration) -> Vec<(Trouble, Option<SinkIndex>)> {
        let troubles = self.troubles.lock().unwrap();
        troubles
            .iter()
            .filter(|(_, ongoing)| ongoing.since.elapsed() >= duration)
            .map(|(&trouble, ongoing)| (trouble, ongoing.sink))
            .collect()
    }
}
