//! Checks the user's client properties against those that librdkafka knows.
//!
//! Properties are often copied from a Java client, so an unknown one is dropped with a warning. But one
//! that may be about security is an error, since the connection could be less safe without it.

use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use super::security;
use crate::observe::log;
use crate::tls::Properties;

/// librdkafka knows these, but they would do nothing here, or harm.
const UNUSED: [&str; 4] = [
    "max.poll.records",
    "auto.commit.interval.ms",
    "transactional.id",
    "statistics.interval.ms",
];

/// With `group.protocol = consumer`, the broker decides these.
const CLASSIC_PROTOCOL_ONLY: [&str; 3] = [
    "session.timeout.ms",
    "heartbeat.interval.ms",
    "partition.assignment.strategy",
];

/// Returns the properties that have an effect, and warns of the others.
pub fn remove(properties: Properties, feed: &str) -> Result<Properties, String> {
    let has_value =
        |name: &str, wanted: &str| properties.get(name).is_some_and(|value| value == wanted);
    let has_consumer_protocol = has_value("group.protocol", "consumer");
    let is_plaintext = has_value("security.protocol", "plaintext");
    let mut known = Properties::new();
    let mut skipped = Vec::new();
    for (name, value) in properties {
        if is_registry_property(&name) {
            continue;
        }
        let shown = name_to_show(&name, &value);
        let is_decided_by_broker =
            has_consumer_protocol && CLASSIC_PROTOCOL_ONLY.contains(&name.as_str());
        let has_no_effect = UNUSED.contains(&name.as_str()) || security::is_without_effect(&name);
        if value.is_empty() || has_no_effect || is_decided_by_broker {
            skipped.push(shown);
            continue;
        }
        let Err(error) = ClientConfig::new()
            .set(&name, &value)
            .create_native_config()
        else {
            known.insert(name, value);
            continue;
        };
        // Dropping a security setting that has an unknown prefix would leave the connection unencrypted.
        let may_ask_for_security = is_plaintext && mentions_security(&name);
        if security::is_about_security(&name) || may_ask_for_security {
            return Err(format!("{shown} is not supported; see docs/security.md"));
        }
        match error {
            KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..) => {
                skipped.push(shown)
            }
            _ => return Err(format!("invalid value for the Kafka property {shown}")),
        }
    }
    if !skipped.is_empty() {
        let names = skipped.join(", ");
        log::warn_once(format!(
            "{feed}: ignoring properties that do not apply: {names}"
        ));
    }
    Ok(known)
}

fn is_registry_property(name: &str) -> bool {
    name.contains("schema.registry.")
        || name.starts_with("basic.auth.")
        || name.starts_with("bearer.auth.")
}

fn mentions_security(name: &str) -> bool {
    let name = name.to_lowercase();
    ["security", "sasl", "ssl"]
        .iter()
        .any(|word| name.contains(word))
}

/// A line that does not look like a property may be part of a secret, so it is never shown.
fn name_to_show(name: &str, value: &str) -> String {
    let is_name_byte = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_' | b'-');
    let is_dotted = name.contains('.') && name.bytes().all(is_name_byte);
    let is_a_word = name.bytes().all(|byte| byte.is_ascii_alphabetic());
    // A line of Base64 reads as a name whose value is nothing but padding.
    let has_value = !value.trim_matches('=').is_empty();
    if is_dotted || (is_a_word && has_value) {
        name.to_owned()
    } else {
        "a stray line".into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_may_be_a_secret_is_not_shown() {
        assert_eq!(name_to_show("key.deserializer", ""), "key.deserializer");
        assert_eq!(name_to_show("acks", "all"), "acks");
        assert_eq!(name_to_show("cGFzcw", "="), "a stray line");
        assert_eq!(name_to_show("Pass.w0rd", "x"), "a stray line");
    }
}
