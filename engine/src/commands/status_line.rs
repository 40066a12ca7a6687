//! The live line of rate, lag and rejects on a terminal, with a progress bar for a bounded run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::config::Feed;
use crate::observe::log;
use crate::observe::metrics::Metrics;
use crate::support::stop::Stop;

const INTERVAL: Duration = Duration::from_millis(500);
const BAR_WIDTH: usize = 20;

pub fn show(feeds: &[(Feed, Arc<Metrics>)], page: Option<&str>, ended: &Stop) {
    let mut events_before = 0;
    let mut shown_at = Instant::now();
    while log::has_status_line() && !ended.is_requested() {
        let sum = |count: fn(&Metrics) -> u64| {
            feeds.iter().map(|(_, metrics)| count(metrics)).sum::<u64>()
        };
        let events = sum(|metrics| metrics.written_events.get());
        let rejects = sum(Metrics::rejected);
        let rate = (events - events_before) as f64 / shown_at.elapsed().as_secs_f64().max(0.001);
        let partitions: Vec<_> = feeds
            .iter()
            .flat_map(|(_, metrics)| metrics.progress().into_values())
            .collect();
        let lag: i64 = partitions.iter().map(|progress| progress.lag()).sum();
        let done: i64 = partitions
            .iter()
            .map(|progress| progress.next - progress.first)
            .sum();
        let bar = feeds
            .iter()
            .all(|(feed, _)| feed.source.end.is_some())
            .then(|| {
                let share = (done as f64 / (done + lag).max(1) as f64).clamp(0.0, 1.0);
                format!(
                    "[{:BAR_WIDTH$}] {:3.0}%  ",
                    "#".repeat((share * BAR_WIDTH as f64) as usize),
                    share * 100.0
                )
            });
        log::status_line(&format!(
            "{}{rate:.0} events/s, lag {lag}, {rejects} rejects  {}",
            bar.unwrap_or_default(),
            page.unwrap_or_default()
        ));
        (events_before, shown_at) = (events, Instant::now());
        ended.sleep(INTERVAL);
    }
    log::status_line("");
}
