//! Whether a feed is getting on with its work.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Those of a lane have its number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    Unreachable,
    TopicGone,
    Stalled(usize),
    Failing(usize),
    Uncommitted(usize),
}

#[derive(Debug, Default)]
pub struct Health {
    is_ready: AtomicBool,
    /// Since when each has lasted.
    troubles: Mutex<BTreeMap<Trouble, Instant>>,
}

impl Health {
    pub fn set_ready(&self, is_ready: bool) {
        self.is_ready.store(is_ready, Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Relaxed)
    }

    pub fn note(&self, trouble: Trouble, is_present: bool) {
        let mut troubles = self.troubles.lock().unwrap();
        match is_present {
            true => _ = troubles.entry(trouble).or_insert_with(Instant::now),
            false => _ = troubles.remove(&trouble),
        }
    }

    /// Counts it from now, until the next sign of life.
    pub fn restart(&self, trouble: Trouble) {
        self.troubles
            .lock()
            .unwrap()
            .insert(trouble, Instant::now());
    }

    /// A trouble that has lasted this long, in words that hold no data.
    pub fn trouble(&self, lasted: Duration) -> Option<&'static str> {
        let troubles = self.troubles.lock().unwrap();
        troubles
            .iter()
            .find(|(_, since)| since.elapsed() >= lasted)
            .map(|(trouble, _)| match trouble {
                Trouble::Unreachable => "the broker does not answer",
                Trouble::TopicGone => "a topic has been deleted",
                Trouble::Stalled(_) => "the sink does not answer",
                Trouble::Uncommitted(_) => "the group does not take the positions",
                Trouble::Failing(_) => "delivery fails, and is being tried again",
            })
    }
}
