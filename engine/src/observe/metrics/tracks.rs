//! How many tracks a feed's steps remember, and how many events they could not use.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::Counter;
use crate::observe::log;

/// Why an event has changed no track.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Untracked {
    Late,
    Future,
    Incomplete,
}

impl Untracked {
    pub const ALL: [Self; 3] = [Self::Late, Self::Future, Self::Incomplete];

    pub fn name(self) -> &'static str {
        match self {
            Self::Late => "late",
            Self::Future => "future",
            Self::Incomplete => "incomplete",
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Late => "are late, being replayed or older than their track's latest",
            Self::Future => {
                "are dated more than a day after their message's timestamp, or after today"
            }
            Self::Incomplete => "have no track id or no time",
        }
    }
}

/// The steps of one feed that remember tracks. Clones share one list.
#[derive(Clone, Default)]
pub struct TrackSteps(Arc<Mutex<Vec<Arc<TrackCounts>>>>);

impl TrackSteps {
    pub fn of_step(&self, feed: &str, step: &str) -> Arc<TrackCounts> {
        let mut steps = self.0.lock().unwrap();
        if let Some(known) = steps.iter().find(|known| known.step == step) {
            return Arc::clone(known);
        }
        let counts = Arc::new(TrackCounts {
            feed: feed.to_owned(),
            step: step.to_owned(),
            ..TrackCounts::default()
        });
        steps.push(Arc::clone(&counts));
        counts
    }

    pub fn all(&self) -> Vec<Arc<TrackCounts>> {
        self.0.lock().unwrap().clone()
    }

    /// The most events that any one step could not use for this reason.
    pub fn untracked(&self, reason: Untracked) -> u64 {
        let steps = self.all();
        steps
            .iter()
            .map(|step| step.untracked(reason))
            .max()
            .unwrap_or(0)
    }
}

#[derive(Default)]
pub struct TrackCounts {
    feed: String,
    pub step: String,
    tracks: AtomicUsize,
    untracked: [Counter; Untracked::ALL.len()],
}

impl TrackCounts {
    /// One lane, which had `old` tracks, now has `new`.
    pub fn replace_tracks(&self, old: usize, new: usize) {
        self.tracks.fetch_add(new.wrapping_sub(old), Relaxed);
    }

    pub fn tracks(&self) -> usize {
        self.tracks.load(Relaxed)
    }

    pub fn add_untracked(&self, reason: Untracked, events: u64) {
        if events > 0 && self.untracked(reason) == 0 {
            let separator = if self.feed.is_empty() { "" } else { ": " };
            log::warn_once(format!(
                "{}{separator}some events {}; they pass on, but change no track and raise no alert",
                self.feed,
                reason.description()
            ));
        }
        self.untracked[reason as usize].add(events);
    }

    pub fn untracked(&self, reason: Untracked) -> u64 {
        self.untracked[reason as usize].get()
    }
}
