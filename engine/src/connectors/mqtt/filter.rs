//! Matches MQTT topics against topic filters, by section 4.7 of MQTT 3.1.1.
//!
//! In a filter, `+` stands for one level and a final `#` for any number of them.

/// How many levels `candidates` looks at. The number of filters that match a topic doubles with
/// each.
const GUESSED_LEVELS_MAX: usize = 7;

/// The filter without the `$share/<group>/` of a shared subscription.
pub fn unshared(filter: &str) -> &str {
    if let Some(after_share) = filter.strip_prefix("$share/")
        && let Some((_group, plain_filter)) = after_share.split_once('/')
    {
        return plain_filter;
    }
    filter
}

/// Whether a subscription to `filter` can be the reason for a message on `topic`.
pub fn selects(filter: &str, topic: &str) -> bool {
    let filter = unshared(filter);
    if matches(filter, topic) {
        return true;
    }
    // Brokers have prefixes of their own, such as `$queue/`, which are no part of the topic.
    match filter.split_once('/') {
        Some((prefix, rest)) if prefix.starts_with('$') && prefix != "$SYS" => matches(rest, topic),
        _ => false,
    }
}

/// rumqttc has such a function too, but that matches no topic that starts with `$`, and panics at
/// one that starts with a letter outside ASCII.
fn matches(filter: &str, topic: &str) -> bool {
    if topic.starts_with('$') && filter.starts_with(['#', '+']) {
        return false;
    }
    let mut levels = topic.split('/');
    for wanted in filter.split('/') {
        if wanted == "#" {
            return true;
        }
        match levels.next() {
            Some(level) if wanted == "+" || wanted == level => {}
            _ => return false,
        }
    }
    levels.next().is_none()
}

/// The filters that could have brought a message on `topic`, up to `GUESSED_LEVELS_MAX` levels.
pub fn candidates(topic: &str) -> Vec<String> {
    let mut filters = vec!["#".to_owned()];
    // Every way to match the levels so far. After `a/b`, they are `a/b/`, `a/+/`, `+/b/` and
    // `+/+/`.
    let mut prefixes = vec![String::new()];
    for level in topic.split('/').take(GUESSED_LEVELS_MAX) {
        prefixes = prefixes
            .iter()
            .flat_map(|prefix| [format!("{prefix}{level}/"), format!("{prefix}+/")])
            .collect();
        filters.extend(prefixes.iter().map(|prefix| format!("{prefix}#")));
    }
    let without_last_slash = prefixes
        .iter()
        .filter_map(|prefix| prefix.strip_suffix('/'));
    filters.extend(without_last_slash.map(str::to_owned));
    filters.retain(|filter| rumqttc::valid_filter(filter) && matches(filter, topic));
    filters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_whole_levels() {
        assert!(selects("a/+/c", "a/b/c"));
        assert!(!selects("a/+", "a/b/c"));
        assert!(selects("a/#", "a"));
    }

    #[test]
    fn a_leading_wildcard_does_not_match_a_dollar_topic() {
        assert!(!selects("#", "$EDC/a"));
        assert!(selects("$EDC/#", "$EDC/a"));
    }

    #[test]
    fn the_prefix_of_a_shared_subscription_is_no_part_of_the_topic() {
        assert!(selects("$share/group/a/+", "a/b"));
        assert!(selects("$queue/a/+", "a/b"));
        assert!(!selects("$SYS/#", "a/b"));
    }

    #[test]
    fn the_candidates_are_all_filters_that_match() {
        assert_eq!(candidates("a"), ["#", "a/#", "+/#", "a", "+"]);
    }
}
