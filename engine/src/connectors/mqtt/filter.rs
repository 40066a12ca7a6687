//! Which topics a topic filter matches, by section 4.7 of MQTT 3.1.1.

/// The number of filters that match a topic doubles with each level.
const GUESSED_LEVELS_MAX: usize = 7;

/// The filter without the `$share/<group>/` of a shared subscription.
pub fn unshared(filter: &str) -> &str {
    filter
        .strip_prefix("$share/")
        .and_then(|rest| rest.split_once('/'))
        .map_or(filter, |(_group, rest)| rest)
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

/// rumqttc's function matches no topic that starts with `$`, and panics at one that starts with a
/// letter outside ASCII.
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
    let mut stems = vec![String::new()];
    for level in topic.split('/').take(GUESSED_LEVELS_MAX) {
        stems = stems
            .iter()
            .flat_map(|stem| [format!("{stem}{level}/"), format!("{stem}+/")])
            .collect();
        filters.extend(stems.iter().map(|stem| format!("{stem}#")));
    }
    let without_last_slash = stems.iter().filter_map(|stem| stem.strip_suffix('/'));
    filters.extend(without_last_slash.map(str::to_owned));
    filters.retain(|filter| rumqttc::valid_filter(filter) && matches(filter, topic));
    filters
}
