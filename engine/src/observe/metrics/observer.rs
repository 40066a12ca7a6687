//! Turns what a feed's [lanes](crate::runtime#glossary) report into counts, health and warnings.

use std::fmt::Display;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use geosluice_parse::Cause;

use super::Metrics;
use crate::observe::log;
use crate::runtime::observer::{Observer, Tally, Trouble};
use crate::runtime::position::{Partition, SinkId};
use crate::runtime::rejects::RejectRecord;
use crate::runtime::sink::SinkIndex;

/// The end of a shorter failure is not logged, since those can come many times a second.
const REPORTED_OUTAGE_MIN: Duration = Duration::from_secs(1);

impl Metrics {
    /// Warnings of one `kind` about one `sink` are throttled together.
    fn warn(&self, kind: &'static str, sink: Option<&SinkId>, message: impl Display) {
        let kind = (kind, sink.cloned());
        if self.feed_name.is_empty() {
            self.throttle.warn(kind, message);
        } else {
            self.throttle
                .warn(kind, format_args!("{}: {message}", self.feed_name));
        }
    }
}

impl Observer for Metrics {
    fn read(&self, bytes: usize) {
        self.bytes.add(bytes as u64);
    }

    fn decoded(&self, records: u64) {
        self.seen_records.add(records);
    }

    fn alerted(&self, alerts: &RecordBatch) {
        self.live_view.offer_alerts(alerts);
    }

    fn delivered(&self, events: &RecordBatch, taken: u64, read_at: Instant) {
        let now = Instant::now();
        self.delivered_events.add(taken);
        self.latency.record(now - read_at, taken);
        self.live_view.offer_events(events);
        self.busy.lock().unwrap().get_or_insert(read_at..now).end = now;
    }

    fn written(&self, sink: SinkIndex, events: u64) {
        self.sinks[sink].counts.written.add(events);
    }

    fn rejected(&self, reject: RejectRecord, cause: Cause, refused_by: Option<SinkIndex>) {
        match refused_by {
            Some(sink) => self.sinks[sink].counts.seen_refusals.add(1),
            None => self.seen_rejects.add(1),
        }
        match &reject.sink {
            Some(sink) => self.warn(
                cause.name(),
                reject.sink_id.as_ref(),
                format_args!("the sink `{sink}` rejected {reject}"),
            ),
            None => self.warn(
                cause.name(),
                reject.sink_id.as_ref(),
                format_args!("rejected {reject}"),
            ),
        }
        self.live_view.offer_reject(reject, cause);
    }

    fn committed(&self, sink: SinkIndex, tally: &Tally, took: Duration) {
        let counts = &self.sinks[sink].counts;
        counts.events.add(tally.events);
        counts.events_beside_alerts.add(tally.events_beside_alerts);
        for cause in 0..Cause::ALL.len() {
            counts.rejects[cause].add(tally.rejects[cause]);
            counts.refusals[cause].add(tally.refusals[cause]);
        }
        counts.filtered_by_feed.add(tally.filtered_by_feed);
        counts.filtered_by_sink.add(tally.filtered_by_sink);
        counts.blank_records.add(tally.blank_records);
        counts.header_records.add(tally.header_records);
        counts.other_records.add(tally.other_records);
        counts.commits.add(1);
        self.commit_time.record(took, 1);
    }

    fn dropped(&self, sink: SinkIndex, events: u64) {
        self.sinks[sink].counts.dropped.add(events);
    }

    fn retrying(&self, reason: &str, sink: Option<SinkIndex>) {
        self.retries.add(1);
        if let Some(sink) = sink {
            self.sinks[sink].counts.retries.add(1);
        }
        let sink_id = sink.map(|sink| &self.sinks[sink].label.id);
        self.warn("retry", sink_id, format_args!("{reason}; trying again"));
    }

    fn state_warning(&self, partition: &Partition, warning: &str) {
        log::warn_once(format!("{}: {partition}: {warning}", self.feed_name));
    }

    fn unacknowledged(&self, reason: &str) {
        self.warn(
            "acknowledgement",
            None,
            format_args!("{reason}; trying again"),
        );
    }

    fn set_trouble(&self, trouble: Trouble, sink: Option<SinkIndex>) {
        self.health.set(trouble, sink);
    }

    fn clear_trouble(&self, trouble: Trouble) {
        let is_long = self.health.clear(trouble) >= Some(REPORTED_OUTAGE_MIN);
        if is_long && matches!(trouble, Trouble::Failing(_)) && !self.health.is_failing() {
            log::info(format_args!("{}: delivery has resumed", self.feed_name));
        }
    }
}
