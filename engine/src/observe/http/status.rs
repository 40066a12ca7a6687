//! Describes one feed for `/status` and the status page.
//!
//! Beside the feed's metrics it keeps the latest position of each track, and five minutes of history.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use geosluice_parse::{Tag, schema};
use serde_json::{Value, json};

use super::tracks::Tracks;
use crate::observe::metrics::{Metrics, Times};

const HISTORY_SECONDS: usize = 300;

pub struct FeedView {
    pub name: String,
    pub metrics: Arc<Metrics>,
    pub tracks: Mutex<Tracks>,
    history: Mutex<History>,
}

struct History {
    points: VecDeque<Value>,
    sampled_at: Instant,
    /// All latencies up to `sampled_at`. The next point is made of those that have been added since.
    latency: Times,
}

impl FeedView {
    pub fn new(name: &str, metrics: &Arc<Metrics>) -> Self {
        metrics.live_view.turn_on();
        let history = History {
            points: VecDeque::new(),
            sampled_at: Instant::now(),
            latency: metrics.latency.get(),
        };
        Self {
            name: name.to_owned(),
            metrics: Arc::clone(metrics),
            tracks: Mutex::default(),
            history: Mutex::new(history),
        }
    }

    /// Call this once a second.
    pub fn sample(&self) {
        let mut tracks = self.tracks.lock().unwrap();
        for events in self.metrics.live_view.take_batches() {
            tracks.update(&events);
        }
        tracks.forget_oldest();
        let mut history = self.history.lock().unwrap();
        let all = self.metrics.latency.get();
        let mut recent = all.clone();
        recent
            .micros
            .subtract(&history.latency.micros)
            .expect("counts only grow");
        let rate =
            (recent.micros.len() as f64 / history.sampled_at.elapsed().as_secs_f64()).round();
        if history.points.len() == HISTORY_SECONDS {
            history.points.pop_front();
        }
        history.points.push_back(
            json!({ "rate": rate, "lag": self.metrics.lag(), "p99_ms": recent.millis_at(0.99) }),
        );
        history.sampled_at = Instant::now();
        history.latency = all;
    }

    pub fn why_unready(&self) -> Option<String> {
        let trouble = self.metrics.trouble(super::UNREADY_AFTER);
        if trouble.is_none() && !self.metrics.health.is_ready() {
            return Some("not reading".into());
        }
        trouble
    }

    fn sinks(&self) -> Vec<Value> {
        let mut all = Vec::new();
        for (index, sink) in self.metrics.sinks.iter().enumerate() {
            all.push(json!({
                "name": sink.label.name,
                "trouble": self.metrics.trouble_of(index, super::UNREADY_AFTER),
                "events": sink.counts.events.get(),
                "uncommitted": sink.counts.uncommitted_events(),
                "rejects": sink.counts.refused(),
                "lag": sink.counts.lag(),
            }));
        }
        all
    }

    /// `shows_data` adds the definition and the rejects.
    pub fn status(&self, shows_data: bool) -> Value {
        let metrics = &self.metrics;
        let latency = self.metrics.latency.get();
        let mut status = json!({
            "name": self.name,
            "ready": metrics.health.is_ready(),
            "trouble": metrics.trouble(super::UNREADY_AFTER),
            "warnings": metrics.tables.warnings(),
            "events": metrics.events(),
            "uncommitted": metrics.uncommitted_events(),
            "bytes": metrics.bytes.get(),
            "rejects": metrics.rejects(),
            "filtered": metrics.filtered_records(),
            "skipped": metrics.skipped_records(),
            "lag": metrics.lag(),
            "latency_ms": { "p50": latency.millis_at(0.5), "p99": latency.millis_at(0.99) },
            "sinks": self.sinks(),
            "history": self.history.lock().unwrap().points,
        });
        if shows_data {
            let fields = match metrics.schema.get() {
                Some(columns) => definition(columns),
                None => Vec::new(),
            };
            status["definition"] = fields.into();
            status["latest_rejects"] = metrics.live_view.rejects().into();
        }
        status
    }
}

fn definition(columns: &arrow_schema::Schema) -> Vec<Value> {
    let mut fields = Vec::new();
    for (index, field) in columns.fields().iter().enumerate() {
        let tag = Tag::ALL
            .into_iter()
            .find(|tag| schema::tagged(columns, *tag) == Some(index));
        fields.push(json!({
            "name": field.name(),
            "type": schema::kind(field).to_string(),
            "tag": tag.map(|tag| tag.name()),
        }));
    }
    fields
}
