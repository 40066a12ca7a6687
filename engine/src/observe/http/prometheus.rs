//! `/metrics`, in Prometheus's text format.
//!
//! The names of feeds, sinks and topics hold nothing that a label must escape, but that of a step may.

use std::fmt::{Display, Write};
use std::sync::Arc;

use geosluice_parse::Cause;

use super::{FeedView, STUCK_AFTER};
use crate::observe::metrics::{Metrics, SinkCounts, TableStatus, Times, Untracked};

const BUCKET_MICROS: [u64; 12] = [
    100, 250, 1000, 2500, 5000, 10_000, 25_000, 100_000, 250_000, 1_000_000, 5_000_000, 30_000_000,
];

pub fn render(feeds: &[Arc<FeedView>]) -> String {
    let mut page = MetricsPage {
        feeds,
        text: String::new(),
    };
    page.add_feed_families();
    page.add_sink_families();
    page.add_table_families();
    page.add_track_families();
    page.text
}

struct MetricsPage<'a> {
    feeds: &'a [Arc<FeedView>],
    text: String,
}

/// Writes the samples of one family and one feed.
struct Samples<'a> {
    text: &'a mut String,
    family: &'a str,
    feed: &'a str,
}

impl MetricsPage<'_> {
    fn add_feed_families(&mut self) {
        self.counter(
            "events_total",
            "Events that the sink has committed.",
            Metrics::events,
        );
        self.family(
            "uncommitted_events",
            "gauge",
            "Events that wait for their commit.",
            |feed, samples| {
                samples.add("", feed.uncommitted_events());
            },
        );
        self.counter("bytes_total", "Bytes of message values read.", |feed| {
            feed.bytes.get()
        });
        self.family(
            "rejects_total",
            "counter",
            "Records that became rejects.",
            |feed, samples| {
                for cause in Cause::ALL {
                    samples.add(&label("cause", cause.name()), feed.rejects_by(cause));
                }
            },
        );
        let help = "Records that a filter has dropped.";
        self.counter("filtered_records_total", help, Metrics::filtered_records);
        let help = "Blank records, headers and comments, and records of other kinds.";
        self.family("skipped_records_total", "counter", help, |feed, samples| {
            samples.add(&label("kind", "blank"), feed.blank_records());
            samples.add(&label("kind", "header"), feed.header_records());
            samples.add(&label("kind", "other"), feed.other_records());
        });
        let help = "Offsets not yet read, in the partitions that this process owns.";
        self.family("lag", "gauge", help, |feed, samples| {
            for (partition, lag) in feed.partitions() {
                let labels = label("topic", partition.topic) + &label("partition", partition.index);
                samples.add(&labels, lag.lag());
            }
        });
        self.counter(
            "commits_total",
            "Checkpoints that the sinks have committed.",
            Metrics::commits,
        );
        self.counter(
            "rebalances_total",
            "Assignments received from the group.",
            |feed| feed.rebalances.get(),
        );
        let help = "Times that delivery failed and was tried again.";
        self.counter("sink_retries_total", help, |feed| feed.retries.get());
        self.family(
            "healthy",
            "gauge",
            "1 unless the feed is stuck.",
            |feed, samples| {
                samples.add("", u8::from(feed.trouble(STUCK_AFTER).is_none()));
            },
        );
        let help = "1 while the last reload has failed, and the old settings are in use.";
        self.family("reload_failed", "gauge", help, |feed, samples| {
            samples.add("", u8::from(feed.health.has_reload_failed()));
        });
        let help = "From reading an event to the sinks' taking it.";
        self.family("latency_seconds", "histogram", help, |feed, samples| {
            samples.add_histogram(&feed.latency.get());
        });
        let help = "The time that a checkpoint takes.";
        self.family(
            "commit_duration_seconds",
            "histogram",
            help,
            |feed, samples| {
                samples.add_histogram(&feed.commit_time.get());
            },
        );
    }

    fn add_sink_families(&mut self) {
        let help = "Events that one sink has committed.";
        self.by_sink("sink_events_total", "counter", help, |sink| {
            sink.events.get()
        });
        let help = "Events that wait for one sink's commit.";
        self.by_sink(
            "sink_uncommitted_events",
            "gauge",
            help,
            SinkCounts::uncommitted_events,
        );
        let help = "Records that one sink has refused.";
        self.by_sink("sink_rejects_total", "counter", help, SinkCounts::refused);
        let help = "Events that one sink's where has dropped.";
        self.by_sink("sink_filtered_records_total", "counter", help, |sink| {
            sink.filtered_by_sink.get()
        });
        let help = "Checkpoints that one sink has committed.";
        self.by_sink("sink_commits_total", "counter", help, |sink| {
            sink.commits.get()
        });
        let help = "Times that one sink failed and was tried again.";
        self.by_sink("sink_failures_total", "counter", help, |sink| {
            sink.retries.get()
        });
        let help =
            "Offsets that one sink has yet to commit, in the partitions that this process owns.";
        self.by_sink("sink_lag", "gauge", help, SinkCounts::lag);
        self.family(
            "sink_healthy",
            "gauge",
            "1 unless one sink keeps its feed stuck.",
            |feed, samples| {
                for (index, sink) in feed.sinks.iter().enumerate() {
                    let is_healthy = feed.trouble_of(index, STUCK_AFTER).is_none();
                    samples.add(&label("sink", &sink.label.name), u8::from(is_healthy));
                }
            },
        );
    }

    fn add_table_families(&mut self) {
        let help = "Rows of the table that one step consults.";
        self.by_table("table_rows", "gauge", help, TableStatus::rows);
        let help = "Times that one step's table was loaded or replaced.";
        self.by_table("table_loads_total", "counter", help, TableStatus::loads);
        let help = "Refreshes of one step's table that failed.";
        self.by_table(
            "table_failures_total",
            "counter",
            help,
            TableStatus::failures,
        );
        let help = "1 unless the last refresh of one step's table failed.";
        self.by_table("table_healthy", "gauge", help, |table| {
            u8::from(!table.is_stale())
        });
    }

    fn add_track_families(&mut self) {
        let help = "Alerts that the sink has committed.";
        self.counter("alerts_total", help, Metrics::alerts);
        let help = "Tracks that one step remembers, in the partitions that this process owns.";
        self.family("tracks", "gauge", help, |feed, samples| {
            for step in feed.tracks.all() {
                samples.add(&label("step", escaped(&step.step)), step.tracks());
            }
        });
        let help = "Events that have passed one step, and changed no track.";
        self.family(
            "untracked_events_total",
            "counter",
            help,
            |feed, samples| {
                for step in feed.tracks.all() {
                    for reason in Untracked::ALL {
                        let labels =
                            label("step", escaped(&step.step)) + &label("reason", reason.name());
                        samples.add(&labels, step.untracked(reason));
                    }
                }
            },
        );
    }

    /// `add_samples` is called for each feed.
    fn family(
        &mut self,
        name: &str,
        kind: &str,
        help: &str,
        add_samples: impl Fn(&Metrics, &mut Samples),
    ) {
        let _ = writeln!(self.text, "# HELP geosluice_{name} {help}");
        let _ = writeln!(self.text, "# TYPE geosluice_{name} {kind}");
        for feed in self.feeds {
            let mut samples = Samples {
                text: &mut self.text,
                family: name,
                feed: &feed.name,
            };
            add_samples(&feed.metrics, &mut samples);
        }
    }

    fn counter(&mut self, name: &str, help: &str, value: impl Fn(&Metrics) -> u64) {
        self.family(name, "counter", help, |feed, samples| {
            samples.add("", value(feed))
        });
    }

    fn by_sink<T: Display>(
        &mut self,
        name: &str,
        kind: &str,
        help: &str,
        value: impl Fn(&SinkCounts) -> T,
    ) {
        self.family(name, kind, help, |feed, samples| {
            for sink in &feed.sinks {
                samples.add(&label("sink", &sink.label.name), value(&sink.counts));
            }
        });
    }

    fn by_table<T: Display>(
        &mut self,
        name: &str,
        kind: &str,
        help: &str,
        value: impl Fn(&TableStatus) -> T,
    ) {
        self.family(name, kind, help, |feed, samples| {
            for table in feed.tables.all() {
                samples.add(&label("step", escaped(&table.step)), value(&table));
            }
        });
    }
}

fn escaped(value: &str) -> String {
    value
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n")
}

/// A label that follows the feed's.
fn label(name: &str, value: impl Display) -> String {
    format!(",{name}=\"{value}\"")
}

impl Samples<'_> {
    fn add(&mut self, labels: &str, value: impl Display) {
        self.add_with_suffix("", labels, value);
    }

    fn add_with_suffix(&mut self, suffix: &str, labels: &str, value: impl Display) {
        let Self { text, family, feed } = self;
        let _ = writeln!(
            text,
            "geosluice_{family}{suffix}{{feed=\"{feed}\"{labels}}} {value}"
        );
    }

    fn add_histogram(&mut self, times: &Times) {
        for micros in BUCKET_MICROS {
            let count = times.micros.count_between(0, micros);
            self.add_with_suffix("_bucket", &label("le", micros as f64 / 1e6), count);
        }
        let count = times.micros.len();
        self.add_with_suffix("_bucket", &label("le", "+Inf"), count);
        self.add_with_suffix("_sum", "", times.sum_seconds);
        self.add_with_suffix("_count", "", count);
    }
}
