//! Judges how a feed and its sinks are doing, for the header of the status page.
//!
//! The health checks ask only whether a restart might help. A person also wants to know that a feed rejects all that
//! it reads, is far behind, or gets nothing.

use std::collections::VecDeque;

use serde::Serialize;

use super::UNREADY_AFTER;
use crate::observe::metrics::Metrics;
use crate::runtime::sink::SinkIndex;

/// Shares are judged by the last so many seconds in which anything was read.
const SHARE_SECONDS: usize = 10;
const STUCK_SECONDS: u64 = 15;
const IDLE_SECONDS: u64 = 60;
/// A feed is behind if its lag is more than it has read in this time.
const BEHIND_SECONDS: usize = 10;
const LAGGING_SECONDS: u64 = 3;

/// From the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Idle,
    Warning,
    Error,
}

/// Its text quotes none of the feed's data.
#[derive(Debug, PartialEq, Serialize)]
pub struct State {
    level: Level,
    text: String,
}

impl State {
    fn new(level: Level, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { level, text }
    }
}

/// The share of rejects among the latest records. A pause does not clear it.
#[derive(Default, Clone)]
struct RejectShare {
    /// Counts since the start, of all records and of rejects, at the ends of seconds. The first is the base.
    counts: VecDeque<(u64, u64)>,
}

impl RejectShare {
    fn sample(&mut self, records: u64, rejects: u64) {
        if self.counts.is_empty() {
            self.counts.push_back((0, 0));
        }
        if self.counts.back() != Some(&(records, rejects)) {
            self.counts.push_back((records, rejects));
        }
        if self.counts.len() > SHARE_SECONDS + 1 {
            self.counts.pop_front();
        }
    }

    fn state(&self) -> Option<State> {
        let (first, last) = self.counts.front().zip(self.counts.back())?;
        let rejects = last.1 - first.1;
        let records = (last.0 - first.0).max(rejects);
        let level = match (100 * rejects).checked_div(records)? {
            50.. => Level::Error,
            5.. => Level::Warning,
            _ => return None,
        };
        let text = format!("rejected {rejects} of the last {records} records");
        Some(State::new(level, text))
    }
}

/// What a feed has done lately. Time is counted in samples, so a suspended process does not look stuck afterwards.
#[derive(Default)]
pub struct Activity {
    rejects: RejectShare,
    refusals: Vec<RejectShare>,
    /// The offsets that this run has read, at the end of each of the last seconds.
    offsets_read: VecDeque<i64>,
    bytes: u64,
    idle_seconds: u64,
    lagging_seconds: u64,
}

impl Activity {
    /// Call this once a second.
    pub fn sample(&mut self, metrics: &Metrics) {
        self.rejects
            .sample(metrics.seen_records.get(), metrics.seen_rejects.get());
        self.refusals
            .resize(metrics.sinks.len(), RejectShare::default());
        for (share, sink) in self.refusals.iter_mut().zip(&metrics.sinks) {
            let refusals = sink.counts.seen_refusals.get();
            share.sample(sink.counts.written.get() + refusals, refusals);
        }

        let partitions = metrics.partitions().into_values();
        let offsets_read = partitions
            .map(|partition| partition.next - partition.first)
            .sum();
        let has_moved = self
            .offsets_read
            .back()
            .is_some_and(|&before| before != offsets_read);
        self.offsets_read.push_back(offsets_read);
        if self.offsets_read.len() > BEHIND_SECONDS + 1 {
            self.offsets_read.pop_front();
        }
        let bytes = metrics.bytes.get();
        self.idle_seconds += 1;
        if has_moved || bytes != self.bytes {
            self.idle_seconds = 0;
        }
        self.lagging_seconds += 1;
        if metrics.lag() == 0 {
            self.lagging_seconds = 0;
        }
        self.bytes = bytes;
    }

    pub fn of_sink(&self, metrics: &Metrics, sink: SinkIndex) -> Option<State> {
        match metrics.trouble_of(sink, UNREADY_AFTER) {
            Some(trouble) => Some(State::new(Level::Error, trouble)),
            None => self.refusals.get(sink)?.state(),
        }
    }

    /// The worst that can be said of the feed or of any of its sinks.
    pub fn of_feed(&self, metrics: &Metrics) -> State {
        let mut states = Vec::new();
        if metrics.health.has_ended() {
            states.push(State::new(Level::Idle, "ended"));
        } else {
            states.push(self.reading(metrics));
        }
        states.extend(self.rejects.state());
        for (share, sink) in self.refusals.iter().zip(&metrics.sinks) {
            let blame =
                |state: State| State::new(state.level, format!("{} {}", sink.label, state.text));
            states.extend(share.state().map(blame));
        }
        let warnings = metrics.warnings().into_iter();
        states.extend(warnings.map(|text| State::new(Level::Warning, text)));
        // Of equals, the first is the likeliest cause.
        let worst = states.into_iter().rev().max_by_key(|state| state.level);
        worst.expect("there is at least one")
    }

    fn reading(&self, metrics: &Metrics) -> State {
        let lag = metrics.lag();
        if let Some(trouble) = metrics.trouble(UNREADY_AFTER) {
            State::new(Level::Error, trouble)
        } else if !metrics.health.is_ready() {
            State::new(Level::Warning, "not connected to its source")
        } else if self.idle_seconds.min(self.lagging_seconds) >= STUCK_SECONDS {
            State::new(Level::Error, format!("reads nothing, with a lag of {lag}"))
        } else if self.is_behind(lag) {
            State::new(Level::Warning, format!("behind, with a lag of {lag}"))
        } else if metrics.bytes.get() == 0 {
            State::new(Level::Idle, "waiting for records")
        } else if self.idle_seconds >= IDLE_SECONDS {
            let minutes = self.idle_seconds / 60;
            State::new(Level::Idle, format!("no records for {minutes} min"))
        } else {
            State::new(Level::Ok, "running")
        }
    }

    /// A burst on a quiet topic is read at once, and is no backlog. So the lag must have lasted.
    fn is_behind(&self, lag: i64) -> bool {
        let (Some(first), Some(last)) = (self.offsets_read.front(), self.offsets_read.back())
        else {
            return false;
        };
        self.lagging_seconds >= LAGGING_SECONDS && lag > last - first
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::observe::metrics::PartitionLag;
    use crate::runtime::position::Partition;

    struct Feed {
        metrics: Metrics,
        activity: Activity,
        next: i64,
    }

    impl Feed {
        fn new() -> Self {
            let metrics = Metrics::default();
            metrics.health.set_ready(true);
            Self {
                metrics,
                activity: Activity::default(),
                next: 0,
            }
        }

        /// The state after some seconds that are all alike.
        fn after(&mut self, seconds: u64, records: u64, rejects: u64, lag: i64) -> (Level, String) {
            for _ in 0..seconds {
                self.metrics.bytes.add(records);
                self.metrics.seen_records.add(records);
                self.metrics.seen_rejects.add(rejects);
                self.next += records as i64;
                let partition = (
                    Partition::new("topic", 0),
                    PartitionLag::new(self.next, self.next + lag),
                );
                self.metrics.set_lag([partition].into(), &[]);
                self.activity.sample(&self.metrics);
            }
            let State { level, text } = self.activity.of_feed(&self.metrics);
            (level, text)
        }
    }

    #[test]
    fn rejects_count_until_good_records_follow() {
        let mut feed = Feed::new();
        assert_eq!(feed.after(20, 100, 1, 0), (Level::Ok, "running".into()));
        assert_eq!(feed.after(1, 100, 100, 0).0, Level::Warning);
        let all = (
            Level::Error,
            "rejected 1000 of the last 1000 records".to_owned(),
        );
        assert_eq!(feed.after(10, 100, 100, 0), all);
        assert_eq!(feed.after(100, 0, 0, 0), all);
        assert_eq!(feed.after(10, 100, 0, 0).0, Level::Ok);
    }

    #[test]
    fn silence_is_idle_unless_there_is_something_to_read() {
        let mut feed = Feed::new();
        assert_eq!(
            feed.after(5, 0, 0, 0),
            (Level::Idle, "waiting for records".into())
        );
        assert_eq!(feed.after(1, 10, 0, 500).0, Level::Ok);
        assert_eq!(feed.after(20, 100, 0, 500).0, Level::Ok);
        assert_eq!(
            feed.after(20, 10, 0, 500),
            (Level::Warning, "behind, with a lag of 500".into())
        );
        assert_eq!(feed.after(15, 0, 0, 500).0, Level::Error);
        assert_eq!(
            feed.after(110, 0, 0, 0),
            (Level::Idle, "no records for 2 min".into())
        );
    }
}
