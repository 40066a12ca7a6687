//! Describes one feed for `/status` and the status page.
//!
//! Beside the feed's metrics it keeps five minutes of history.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use geosluice_parse::geometry::Globe;
use geosluice_parse::{Cause, Tag, schema};
use serde::Serialize;
use serde_json::{Value, json};

use super::state::Activity;
use super::{alerts, tracks};
use crate::observe::drawing::NamedDrawing;
use crate::observe::metrics::{Metrics, Times};
use crate::runtime::sink::Stream;

const HISTORY_SECONDS: usize = 300;
/// Pages get the same tracks for this many times as long as it took to write them, within the bounds below. So many
/// pages cost no more than one, and many tracks little more than a few.
const TRACKS_REUSE_FACTOR: u32 = 300;
const TRACKS_REUSE_MIN: Duration = Duration::from_millis(800);
const TRACKS_REUSE_MAX: Duration = Duration::from_secs(5);
/// Of each step.
const FENCES_MAX: usize = 5000;
const FENCE_VERTICES_MAX: usize = 200_000;

pub struct FeedView {
    pub name: String,
    pub metrics: Arc<Metrics>,
    /// In Unix milliseconds. It tells a page that a reload has started the feed again.
    started: i64,
    history: Mutex<History>,
    activity: Mutex<Activity>,
    globe: Mutex<Globe>,
    /// The last answer, and until when it is used.
    tracks: Mutex<Option<(Instant, String)>>,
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
            started: jiff::Timestamp::now().as_millisecond(),
            history: Mutex::new(history),
            activity: Mutex::default(),
            globe: Mutex::default(),
            tracks: Mutex::default(),
        }
    }

    /// Call this once a second.
    pub fn sample(&self) {
        self.metrics.live_view.tick();
        self.activity.lock().unwrap().sample(&self.metrics);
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

    pub fn tracks(&self) -> String {
        let mut last = self.tracks.lock().unwrap();
        last.take_if(|(expiry, _)| *expiry <= Instant::now());
        let (_, json) = last.get_or_insert_with(|| {
            let began = Instant::now();
            let rows = self.metrics.live_view.tracks();
            let json = tracks::to_json(&rows, &mut self.globe.lock().unwrap());
            let reuse = TRACKS_REUSE_FACTOR * began.elapsed();
            (
                began + reuse.clamp(TRACKS_REUSE_MIN, TRACKS_REUSE_MAX),
                json,
            )
        });
        json.clone()
    }

    /// The fences of each `geofence` step, with the number that it has in all.
    pub fn fences(&self) -> String {
        #[derive(Serialize)]
        struct StepFences {
            step: String,
            count: usize,
            fences: Vec<NamedDrawing>,
        }
        let mut steps = Vec::new();
        for table in self.metrics.tables.all() {
            if let Some(fences) = table.fences() {
                steps.push(StepFences {
                    step: table.step.clone(),
                    count: table.rows(),
                    fences: fences.draw(FENCES_MAX, FENCE_VERTICES_MAX),
                });
            }
        }
        serde_json::to_string(&steps).expect("fences are JSON")
    }

    /// It changes whenever the fences do.
    fn fence_loads(&self) -> u64 {
        let tables = self.metrics.tables.all();
        let of_fences = tables.iter().filter(|table| table.has_fences());
        of_fences.map(|table| table.loads()).sum()
    }

    fn rejects_by_cause(&self) -> Value {
        let count = |cause: Cause| (cause.name(), self.metrics.rejects_by(cause));
        Value::from_iter(Cause::ALL.map(count))
    }

    fn sinks(&self) -> Vec<Value> {
        let activity = self.activity.lock().unwrap();
        let mut all = Vec::new();
        for (index, sink) in self.metrics.sinks.iter().enumerate() {
            all.push(json!({
                "name": sink.label.name,
                "stream": if sink.label.stream == Stream::Alerts { "alerts" } else { "events" },
                "state": activity.of_sink(&self.metrics, index),
                "trouble": self.metrics.trouble_of(index, super::UNREADY_AFTER),
                "events": sink.counts.events.get(),
                "uncommitted": sink.counts.uncommitted_events(),
                "rejects": sink.counts.refused(),
                "lag": sink.counts.lag(),
            }));
        }
        all
    }

    /// `shows_data` adds the definition, the rejects and the alerts.
    pub fn status(&self, shows_data: bool) -> Value {
        let metrics = &self.metrics;
        let latency = self.metrics.latency.get();
        let state = self.activity.lock().unwrap().of_feed(metrics);
        let mut status = json!({
            "name": self.name,
            "started": self.started,
            "state": state,
            "ready": metrics.health.is_ready(),
            "trouble": metrics.trouble(super::UNREADY_AFTER),
            "warnings": metrics.warnings(),
            "events": metrics.events(),
            "uncommitted": metrics.uncommitted_events(),
            "bytes": metrics.bytes.get(),
            "rejects": metrics.rejects(),
            "rejects_by_cause": self.rejects_by_cause(),
            "alerts": metrics.alerts(),
            "records_read": metrics.seen_records.get(),
            "events_read": metrics.delivered_events.get(),
            "filtered": metrics.filtered_records(),
            "skipped": metrics.skipped_records(),
            "lag": metrics.lag(),
            "lag_is_known": metrics.health.reaches_source(),
            "tracks_capped": metrics.live_view.is_capped(),
            "fence_loads": self.fence_loads(),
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
            let batches = metrics.live_view.alerts();
            status["latest_alerts"] =
                alerts::to_json(&batches, &mut self.globe.lock().unwrap()).into();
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
