//! What a feed, and each of its sinks, has done so far.
//!
//! Events, rejects, and filtered and skipped records count once they are committed. Each sink commits them in its own time, so the
//! feed's figure is that of the sink which has come furthest.

mod health;
mod live_view;
mod observer;
mod tables;
mod timing;
mod tracks;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use arrow_schema::SchemaRef;
use geosluice_parse::Cause;

pub use self::health::Health;
pub use self::live_view::{LiveView, ShownRows};
pub use self::tables::{TableStatus, Tables};
pub use self::timing::{Times, Timing};
pub use self::tracks::{TrackCounts, TrackSteps, Untracked};
use super::log::Throttle;
use crate::runtime::observer::Trouble;
use crate::runtime::position::{Partition, SinkId};
use crate::runtime::sink::{SinkIndex, SinkLabel, Stream};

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
pub struct PartitionLag {
    pub first: i64,
    pub next: i64,
    pub end: i64,
}

impl PartitionLag {
    pub fn new(next: i64, end: i64) -> Self {
        Self {
            first: next,
            next,
            end,
        }
    }

    pub fn lag(self) -> i64 {
        (self.end - self.next).max(0)
    }
}

pub struct SinkMetrics {
    pub label: SinkLabel,
    pub counts: SinkCounts,
}

#[derive(Default)]
pub struct SinkCounts {
    /// The rows that it has committed: events or alerts.
    pub events: Counter,
    /// For a sink of alerts, the events that its position has passed.
    events_beside_alerts: Counter,
    /// What the sink has taken, whatever became of it.
    pub written: Counter,
    /// What it has refused, committed or not.
    pub seen_refusals: Counter,
    /// What it has taken and will not commit.
    dropped: Counter,
    /// Records that were rejected before they reached any sink, by cause.
    rejects: [Counter; Cause::ALL.len()],
    /// Records that this sink has refused, by cause.
    refusals: [Counter; Cause::ALL.len()],
    filtered_by_feed: Counter,
    /// Events that its `where` has dropped.
    pub filtered_by_sink: Counter,
    blank_records: Counter,
    header_records: Counter,
    other_records: Counter,
    pub commits: Counter,
    pub retries: Counter,
    lag: AtomicI64,
}

impl SinkCounts {
    /// The events that wait for their commit.
    pub fn uncommitted_events(&self) -> u64 {
        let settled = self.events.get() + self.dropped.get();
        self.written.get().saturating_sub(settled)
    }

    pub fn filtered(&self) -> u64 {
        self.filtered_by_feed.get() + self.filtered_by_sink.get()
    }

    pub fn refused(&self) -> u64 {
        self.refusals.iter().map(Counter::get).sum()
    }

    /// The records that it lacks, whether it has refused them or they never reached it.
    pub fn rejected(&self) -> u64 {
        self.rejects.iter().map(Counter::get).sum::<u64>() + self.refused()
    }

    /// The offsets that it has yet to commit, in the partitions that this process owns.
    pub fn lag(&self) -> i64 {
        self.lag.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Metrics {
    /// It is empty for `parse`.
    feed_name: String,
    pub sinks: Vec<SinkMetrics>,
    /// Events that have been offered to the sinks. It gives a steady rate between commits.
    pub delivered_events: Counter,
    /// The records that have been decoded, and those that have been rejected for all sinks, committed or not.
    pub seen_records: Counter,
    pub seen_rejects: Counter,
    pub bytes: Counter,
    pub rebalances: Counter,
    pub retries: Counter,
    pub health: Health,
    pub tables: Tables,
    pub tracks: TrackSteps,
    /// From the moment a message left its client until the sinks had taken it.
    pub latency: Timing,
    pub commit_time: Timing,
    pub live_view: LiveView,
    /// The columns of the feed's events, once they are known.
    pub schema: OnceLock<SchemaRef>,
    partitions: Mutex<BTreeMap<Partition, PartitionLag>>,
    /// From the first read to the last write, so that the rate leaves out joining and leaving the group.
    busy: Mutex<Option<Range<Instant>>>,
    throttle: Throttle<(&'static str, Option<SinkId>)>,
}

impl Metrics {
    pub fn new(feed_name: &str, sinks: impl IntoIterator<Item = SinkLabel>) -> Self {
        let of_sink = |label| SinkMetrics {
            label,
            counts: SinkCounts::default(),
        };
        Self {
            feed_name: feed_name.to_owned(),
            sinks: sinks.into_iter().map(of_sink).collect(),
            ..Self::default()
        }
    }

    fn of_each_sink(&self, count: impl Fn(&SinkCounts) -> u64) -> impl Iterator<Item = u64> {
        self.sinks.iter().map(move |sink| count(&sink.counts))
    }

    fn most(&self, count: impl Fn(&SinkCounts) -> u64) -> u64 {
        self.of_each_sink(count).max().unwrap_or(0)
    }

    fn sinks_of(&self, stream: Stream) -> impl Iterator<Item = &SinkCounts> {
        let sinks = self
            .sinks
            .iter()
            .filter(move |sink| sink.label.stream == stream);
        sinks.map(|sink| &sink.counts)
    }

    fn most_in(&self, stream: Stream, count: impl Fn(&SinkCounts) -> u64) -> u64 {
        self.sinks_of(stream).map(count).max().unwrap_or(0)
    }

    pub fn events(&self) -> u64 {
        let beside_alerts = self.most(|sink| sink.events_beside_alerts.get());
        self.most_in(Stream::Events, |sink| sink.events.get())
            .max(beside_alerts)
    }

    pub fn alerts(&self) -> u64 {
        self.most_in(Stream::Alerts, |sink| sink.events.get())
    }

    pub fn uncommitted_events(&self) -> u64 {
        self.most_in(Stream::Events, SinkCounts::uncommitted_events)
    }

    /// The records that the feed's steps have dropped, and the `where` of the sink that drops the fewest.
    pub fn filtered_records(&self) -> u64 {
        let by_sink = self
            .sinks_of(Stream::Events)
            .map(|sink| sink.filtered_by_sink.get())
            .min();
        self.most(|sink| sink.filtered_by_feed.get()) + by_sink.unwrap_or(0)
    }

    /// Such as "5 events, 1 rejects", and then what else has happened to any.
    pub fn outcomes(&self) -> String {
        let mut text = format!("{} events, {} rejects", self.events(), self.rejects());
        if self.filtered_records() > 0 {
            text += &format!(", {} filtered", self.filtered_records());
        }
        if self.sinks_of(Stream::Alerts).next().is_some() {
            text += &format!(", {} alerts", self.alerts());
        }
        for reason in Untracked::ALL {
            let count = self.tracks.untracked(reason);
            if count > 0 {
                text += &format!(", {count} {}", reason.name());
            }
        }
        text
    }

    pub fn blank_records(&self) -> u64 {
        self.most(|sink| sink.blank_records.get())
    }

    pub fn header_records(&self) -> u64 {
        self.most(|sink| sink.header_records.get())
    }

    /// Those of another kind than the feed keeps.
    pub fn other_records(&self) -> u64 {
        self.most(|sink| sink.other_records.get())
    }

    pub fn skipped_records(&self) -> u64 {
        self.blank_records() + self.header_records() + self.other_records()
    }

    pub fn commits(&self) -> u64 {
        self.of_each_sink(|sink| sink.commits.get()).sum()
    }

    /// A record that two sinks have refused is two rejects.
    pub fn rejects_by(&self, cause: Cause) -> u64 {
        let refusals = self.of_each_sink(|sink| sink.refusals[cause as usize].get());
        self.most(|sink| sink.rejects[cause as usize].get()) + refusals.sum::<u64>()
    }

    pub fn rejects(&self) -> u64 {
        Cause::ALL
            .into_iter()
            .map(|cause| self.rejects_by(cause))
            .sum()
    }

    /// The offsets that have yet to be read.
    pub fn lag(&self) -> i64 {
        self.partitions().into_values().map(PartitionLag::lag).sum()
    }

    pub fn partitions(&self) -> BTreeMap<Partition, PartitionLag> {
        self.partitions.lock().unwrap().clone()
    }

    /// Replaces the partitions that this process owns, and each sink's lag in them.
    pub fn set_lag(&self, mut owned: BTreeMap<Partition, PartitionLag>, by_sink: &[i64]) {
        let mut known = self.partitions.lock().unwrap();
        for (partition, lag) in &mut owned {
            if let Some(earlier) = known.get(partition) {
                lag.first = earlier.first;
            }
        }
        *known = owned;
        for (sink, &lag) in self.sinks.iter().zip(by_sink) {
            sink.counts.lag.store(lag, Relaxed);
        }
    }

    /// What needs attention, though a restart would not help. The texts quote none of the feed's data.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.tables.warnings();
        if self.health.has_reload_failed() {
            warnings
                .push("the last reload failed, so the old settings are in use; see the log".into());
        }
        warnings
    }

    /// Describes a trouble that has lasted this long. The text quotes none of the feed's data.
    pub fn trouble(&self, lasted: Duration) -> Option<String> {
        let (trouble, sink) = self.health.lasting(lasted).into_iter().next()?;
        Some(self.describe(trouble, sink))
    }

    /// Describes a trouble that has lasted this long, and for which this sink is at fault.
    pub fn trouble_of(&self, sink: SinkIndex, lasted: Duration) -> Option<String> {
        let mut troubles = self.health.lasting(lasted).into_iter();
        let (trouble, _) = troubles.find(|&(_, at_fault)| at_fault == Some(sink))?;
        Some(self.describe(trouble, Some(sink)))
    }

    fn describe(&self, trouble: Trouble, sink: Option<SinkIndex>) -> String {
        let label = sink.map(|sink| &self.sinks[sink].label);
        let one_of_several = label.filter(|label| !label.is_only);
        match (trouble, one_of_several) {
            (Trouble::SourceUnreachable, _) => "the broker does not answer".into(),
            (Trouble::Unfetched(_), _) => "a partition cannot be fetched".into(),
            (Trouble::TopicDeleted, _) => "a topic has been deleted".into(),
            (Trouble::Unacknowledged(_), _) => {
                "the source does not accept the offset commits".into()
            }
            (Trouble::Stalled(_), None) => "the sink does not answer".into(),
            (Trouble::Stalled(_), Some(sink)) => format!("{sink} does not answer"),
            (Trouble::Failing(_), None) => "delivery fails; see the log for the cause".into(),
            (Trouble::Failing(_), Some(sink)) => {
                format!("delivery to {sink} fails; see the log for the cause")
            }
        }
    }

    /// One line for the end of a run.
    pub fn summary(&self) -> String {
        let latency = self.latency.get();
        let busy = self.busy.lock().unwrap().clone();
        let busy = busy.map_or(Duration::MAX, |span| span.end - span.start);
        let mut summary = format!(
            "{}, {} skipped; {:.0} events/s; latency p50 {:.2} ms, p99 {:.2} ms",
            self.outcomes(),
            self.skipped_records(),
            self.events() as f64 / busy.as_secs_f64().max(1e-6),
            latency.millis_at(0.5),
            latency.millis_at(0.99),
        );
        for sink in self.sinks.iter().filter(|sink| !sink.label.is_only) {
            summary += &format!("; `{}` took {}", sink.label.name, sink.counts.events.get());
            if sink.counts.refused() > 0 {
                summary += &format!(" and refused {}", sink.counts.refused());
            }
        }
        summary
    }
}
