//! Messages that come through a filter which the feed no longer has.
//!
//! MQTT cannot list a session's subscriptions, and a clean session would lose the messages that
//! wait for the filters that stay. So an unknown filter is ended by unsubscribing from every filter
//! that could have brought its message.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use super::filter;
use super::session::Session;
use super::settings::Settings;
use crate::observe::log::Throttle;

/// The strays that follow the first at once were sent before the broker heard of the guess.
const GUESS_INTERVAL: Duration = Duration::from_secs(1);
/// Some filters cannot be guessed, such as those of an unknown group.
const GUESSED_TOPICS_MAX: usize = 64;

#[derive(Default)]
pub struct Strays {
    guessed_topics: HashSet<String>,
    guessed_at: Option<Instant>,
    warnings: Throttle<()>,
}

impl Strays {
    /// Reports a dropped message, and returns the filters to unsubscribe from.
    pub fn handle(
        &mut self,
        topic: &str,
        settings: &Settings,
        session: &Session,
    ) -> BTreeSet<String> {
        self.warnings.warn(
            (),
            format_args!(
                "{}: dropped a message on `{topic}`, which source.topics no longer matches",
                settings.feed_name
            ),
        );
        if session.explains(topic) || !self.may_guess(topic) {
            return BTreeSet::new();
        }
        self.guessed_topics.insert(topic.to_owned());
        self.guessed_at = Some(Instant::now());
        suspects(topic, &settings.filters)
    }

    fn may_guess(&self, topic: &str) -> bool {
        self.guessed_at
            .is_none_or(|at| at.elapsed() >= GUESS_INTERVAL)
            && self.guessed_topics.len() < GUESSED_TOPICS_MAX
            && !self.guessed_topics.contains(topic)
    }
}

/// Each filter that matches `topic`, plain and in the groups of the `wanted` filters.
fn suspects(topic: &str, wanted: &BTreeSet<String>) -> BTreeSet<String> {
    let mut prefixes = BTreeSet::from([""]);
    for filter in wanted {
        prefixes.extend(filter.strip_suffix(filter::unshared(filter)));
    }
    let mut suspects = BTreeSet::new();
    for candidate in filter::candidates(topic) {
        suspects.extend(prefixes.iter().map(|prefix| format!("{prefix}{candidate}")));
    }
    &suspects - wanted
}
