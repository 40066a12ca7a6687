//! Handles *strays*: messages that come through an old subscription of the persistent session,
//! whose filter the feed no longer has.
//!
//! MQTT cannot list a session's subscriptions, and a clean session would lose the messages that
//! wait for the filters that stay. So an unknown subscription is ended by a guess, which is to
//! unsubscribe from every filter that could have brought its message.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use super::filter;
use super::session::Session;
use super::settings::ClientOptions;
use crate::observe::log::Throttle;

/// The least time between guesses. Strays that come just after one were sent before the broker got
/// it.
const GUESS_INTERVAL: Duration = Duration::from_secs(1);
/// Guessing ends after this many topics, since some filters cannot be guessed, such as a shared
/// subscription of an unknown group.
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
        settings: &ClientOptions,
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
        suspected_filters(topic, &settings.filters)
    }

    fn may_guess(&self, topic: &str) -> bool {
        let is_too_soon = self
            .guessed_at
            .is_some_and(|time| time.elapsed() < GUESS_INTERVAL);
        let has_given_up = self.guessed_topics.len() >= GUESSED_TOPICS_MAX;
        !is_too_soon && !has_given_up && !self.guessed_topics.contains(topic)
    }
}

/// Each filter that matches `topic` and is not `wanted`. Each comes plain, and also as a shared
/// subscription of every group that a wanted filter has.
fn suspected_filters(topic: &str, wanted: &BTreeSet<String>) -> BTreeSet<String> {
    let mut share_prefixes = BTreeSet::from([""]);
    for filter in wanted {
        if let Some(prefix) = filter.strip_suffix(filter::unshared(filter)) {
            share_prefixes.insert(prefix);
        }
    }
    let mut suspected = BTreeSet::new();
    for candidate in filter::candidates(topic) {
        for prefix in &share_prefixes {
            suspected.insert(format!("{prefix}{candidate}"));
        }
    }
    &suspected - wanted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guess_covers_the_known_groups_and_spares_the_wanted_filters() {
        let wanted = BTreeSet::from(["$share/g/+".to_owned()]);
        let suspected = suspected_filters("a", &wanted);
        assert!(suspected.contains("+"));
        assert!(suspected.contains("$share/g/a"));
        assert!(!suspected.contains("$share/g/+"));
    }
}
