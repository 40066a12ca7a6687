//! The live line of rate, lag and rejects on a terminal, with a progress bar for a bounded run.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::observe::log;
use crate::observe::metrics::Metrics;
use crate::support::stop::Stop;

const INTERVAL: Duration = Duration::from_millis(500);
const BAR_WIDTH: usize = 20;

/// The sums over all feeds.
#[derive(Default)]
struct Totals {
    events: u64,
    rejects: u64,
    /// Offsets that this run has read.
    read: i64,
    lag: i64,
}

impl Totals {
    fn of(feeds: &[Arc<Metrics>]) -> Self {
        let mut totals = Self::default();
        for metrics in feeds {
            totals.events += metrics.delivered_events.get();
            totals.rejects += metrics.rejects();
            for partition in metrics.partitions().into_values() {
                totals.read += partition.next - partition.first;
                totals.lag += partition.lag();
            }
        }
        totals
    }

    fn progress_bar(&self) -> String {
        let all = (self.read + self.lag).max(1);
        let share = (self.read as f64 / all as f64).clamp(0.0, 1.0);
        let filled = "#".repeat((share * BAR_WIDTH as f64) as usize);
        format!("[{filled:BAR_WIDTH$}] {:3.0}%  ", share * 100.0)
    }
}

/// A reload may replace any of the `feeds`, whose counts then start again.
pub fn show(feeds: &Mutex<Vec<Arc<Metrics>>>, has_bar: bool, page_url: Option<&str>, ended: &Stop) {
    let mut events_before = 0;
    let mut shown_at = Instant::now();
    while log::has_status_line() && !ended.is_requested() {
        let totals = Totals::of(&feeds.lock().unwrap());
        let seconds = shown_at.elapsed().as_secs_f64().max(0.001);
        let rate = totals.events.saturating_sub(events_before) as f64 / seconds;
        let bar = if has_bar {
            totals.progress_bar()
        } else {
            String::new()
        };
        log::status_line(&format!(
            "{bar}{rate:.0} events/s, lag {}, {} rejects  {}",
            totals.lag,
            totals.rejects,
            page_url.unwrap_or_default()
        ));
        events_before = totals.events;
        shown_at = Instant::now();
        ended.sleep(INTERVAL);
    }
    log::status_line("");
}
