//! `/metrics`, in Prometheus's text format.

use std::fmt::Write;

use geosluice_parse::Cause;

use super::Watched;
use crate::observe::metrics::{Metrics, Times};

const BUCKET_MICROS: [u64; 12] = [
    100, 250, 1000, 2500, 5000, 10_000, 25_000, 100_000, 250_000, 1_000_000, 5_000_000, 30_000_000,
];

/// What follows the family's name, the labels after the feed's, and the value.
type Samples = Vec<(&'static str, String, f64)>;
type Family = (
    &'static str,
    &'static str,
    &'static str,
    fn(&Metrics) -> Samples,
);

fn one(value: u64) -> Samples {
    vec![("", String::new(), value as f64)]
}

fn labelled<'a>(label: &str, values: impl IntoIterator<Item = (&'a str, u64)>) -> Samples {
    values
        .into_iter()
        .map(|(name, value)| ("", format!(",{label}=\"{name}\""), value as f64))
        .collect()
}

fn histogram(times: Times) -> Samples {
    let bucket = |micros| {
        (
            "_bucket",
            format!(",le=\"{}\"", micros as f64 / 1e6),
            times.micros.count_between(0, micros) as f64,
        )
    };
    let count = times.micros.len() as f64;
    let totals = [
        ("_bucket", ",le=\"+Inf\"".into(), count),
        ("_sum", String::new(), times.sum_seconds),
        ("_count", String::new(), count),
    ];
    BUCKET_MICROS
        .into_iter()
        .map(bucket)
        .chain(totals)
        .collect()
}

const FAMILIES: [Family; 12] = [
    (
        "events_total",
        "counter",
        "Events that the sink has committed.",
        |feed| one(feed.events.get()),
    ),
    (
        "uncommitted_events",
        "gauge",
        "Events that wait for their commit.",
        |feed| one(feed.uncommitted_events()),
    ),
    (
        "bytes_total",
        "counter",
        "Bytes of message values read.",
        |feed| one(feed.bytes.get()),
    ),
    (
        "rejects_total",
        "counter",
        "Records that became rejects.",
        |feed| {
            labelled(
                "cause",
                Cause::ALL.map(|cause| (cause.name(), feed.rejects[cause as usize].get())),
            )
        },
    ),
    (
        "skipped_records_total",
        "counter",
        "Records that are neither events nor rejects.",
        |feed| {
            labelled(
                "kind",
                [
                    ("blank", feed.blank_records.get()),
                    ("header", feed.header_records.get()),
                ],
            )
        },
    ),
    (
        "lag",
        "gauge",
        "Offsets not yet read, in the partitions that this process owns.",
        |feed| {
            let lags = feed.progress().into_iter();
            lags.map(|(at, progress)| {
                (
                    "",
                    format!(",topic=\"{}\",partition=\"{}\"", at.topic, at.index),
                    progress.lag() as f64,
                )
            })
            .collect()
        },
    ),
    (
        "commits_total",
        "counter",
        "Checkpoints that the sink has committed.",
        |feed| one(feed.commits.get()),
    ),
    (
        "rebalances_total",
        "counter",
        "Assignments received from the group.",
        |feed| one(feed.rebalances.get()),
    ),
    (
        "sink_retries_total",
        "counter",
        "Times that delivery failed and was tried again.",
        |feed| one(feed.sink_retries.get()),
    ),
    ("healthy", "gauge", "1 unless the feed is stuck.", |feed| {
        one(feed.health.trouble(super::STUCK_AFTER).is_none().into())
    }),
    (
        "latency_seconds",
        "histogram",
        "From reading an event to the sink's taking it.",
        |feed| histogram(feed.latency.get()),
    ),
    (
        "commit_duration_seconds",
        "histogram",
        "The time that a checkpoint takes.",
        |feed| histogram(feed.commit_time.get()),
    ),
];

/// The names of feeds and topics hold nothing that a label must escape.
pub fn render(feeds: &[Watched]) -> String {
    let mut text = String::new();
    for (name, kind, help, samples) in FAMILIES {
        let _ = writeln!(
            text,
            "# HELP geosluice_{name} {help}\n# TYPE geosluice_{name} {kind}"
        );
        for feed in feeds {
            for (suffix, labels, value) in samples(&feed.metrics) {
                let _ = writeln!(
                    text,
                    "geosluice_{name}{suffix}{{feed=\"{}\"{labels}}} {value}",
                    feed.name
                );
            }
        }
    }
    text
}
