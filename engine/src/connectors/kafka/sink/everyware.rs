//! Writes to Kafka as Eurotech's Everyware Cloud does, so that its consumers work unchanged.
//!
//! [`TopicRules`] choose the Kafka topic from a message's MQTT topic, which has the form
//! `account/client/semantic/parts`. [`write_json`] turns a Kura payload into Everyware's JSON.

use geosluice_parse::kura::{self, Payload};
use geosluice_parse::{Cause, Fault, Limits};
use regex::Regex;

use crate::encode::json_syntax::{joined, string};
use crate::encode::scalar;
use crate::runtime::envelope::Envelope;

/// In a rule's Kafka topic, this stands for the account of the MQTT topic.
const ACCOUNT: &str = "${ACCOUNT}";
const DEFAULT_RULE: &str = ".*,${ACCOUNT}";

/// The levels of an MQTT topic: the account, the client id, and then the semantic parts. The prefix
/// of a control topic, such as `$EDC`, is skipped.
fn topic_levels(topic: &str) -> impl Iterator<Item = &str> {
    let prefix_levels = if topic.starts_with('$') { 1 } else { 0 };
    topic.split('/').skip(prefix_levels)
}

/// Whether Kafka allows this name for a topic. Names that start with two underscores are Kafka's
/// own.
pub fn is_legal_topic(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=249).contains(&name.len())
        && name.bytes().all(is_allowed)
        && name != "."
        && name != ".."
        && !name.starts_with("__")
}

/// An ordered list of rules, of which the first that matches an MQTT topic names its Kafka topic.
pub struct TopicRules(Vec<TopicRule>);

struct TopicRule {
    /// It must match the whole MQTT topic, in its JMS form.
    pattern: Regex,
    kafka_topic: String,
}

impl TopicRule {
    fn parse(row: &str) -> Result<Self, String> {
        let Some((pattern, topic)) = row.rsplit_once(',') else {
            return Err(format!("`{row}` must have the form regex,topic"));
        };
        let pattern = pattern.trim();
        let topic = topic.trim();
        if !is_legal_topic(&topic.replace(ACCOUNT, "a")) {
            return Err(format!(
                "`{topic}` is not a valid topic name; the only variable is {ACCOUNT}"
            ));
        }
        let compile = |pattern: &str| Regex::new(pattern).map_err(|error| error.to_string());
        // The pattern is first compiled alone, so that an error shows it as the user wrote it.
        compile(pattern)?;
        Ok(Self {
            pattern: compile(&format!("^(?:{pattern})$"))?,
            kafka_topic: topic.to_owned(),
        })
    }
}

impl TopicRules {
    /// Each text holds rows of `regex,topic`. With no rows, each account gets a topic of its name.
    pub fn new(texts: &[String]) -> Result<Self, String> {
        let mut rules = Vec::new();
        for row in texts.iter().flat_map(|text| text.lines()) {
            let row = row.trim();
            if !row.is_empty() {
                rules.push(TopicRule::parse(row)?);
            }
        }
        if rules.is_empty() {
            rules.push(TopicRule::parse(DEFAULT_RULE)?);
        }
        Ok(Self(rules))
    }

    /// The Kafka topic for a message that came on `mqtt_topic`.
    pub fn destination(&self, mqtt_topic: &str) -> Result<String, Fault> {
        let jms_name = to_jms_name(mqtt_topic);
        let Some(rule) = self.0.iter().find(|rule| rule.pattern.is_match(&jms_name)) else {
            let reason = format!("no row of sink.topic_rules matches `{jms_name:.200}`");
            return Err(Fault::new(Cause::Sink, reason));
        };
        let account = topic_levels(mqtt_topic).next().unwrap_or_default();
        let name = rule.kafka_topic.replace(ACCOUNT, account);
        if !is_legal_topic(&name) {
            let reason =
                format!("sink.topic_rules gives `{name:.200}`, which is not a valid topic name");
            return Err(Fault::new(Cause::Sink, reason));
        }
        Ok(name)
    }
}

/// Everyware's rules are written for JMS destinations, in whose names `/` and `.` change places.
fn to_jms_name(mqtt_topic: &str) -> String {
    let swap = |character| match character {
        '/' => '.',
        '.' => '/',
        other => other,
    };
    mqtt_topic.chars().map(swap).collect()
}

/// Writes a message as Everyware's JSON. As there, times are in seconds, and a message that is no
/// Kura payload is kept whole as the body.
pub fn write_json(
    message: &[u8],
    envelope: Envelope,
    limits: &Limits,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    let payload = match kura::read_payload(message, limits) {
        Ok(payload) => payload,
        Err(fault) if fault.cause == Cause::Limit => return Err(fault),
        // Any other fault means that the bytes are of another format.
        Err(_) => Payload::of_body(message),
    };
    let received = envelope.timestamp().unwrap_or(0).div_euclid(1000);
    let sent = match payload.timestamp {
        Some(millis) => millis.div_euclid(1000),
        None => received,
    };
    let mut after_account = topic_levels(envelope.topic()).skip(1);
    let client_id = after_account.next().unwrap_or_default();
    let semantic_parts = after_account;

    let id = random_uuid();
    append(&format!(r#"{{"id":"{id}","clientId":"#), out);
    string(client_id, out);
    append(
        &format!(r#","receivedOn":{received},"sentOn":{sent},"capturedOn":{sent}"#),
        out,
    );
    if let Some(position) = &payload.position {
        append(r#","position":"#, out);
        write_position(position, out);
    }
    append(r#","channel":{"semanticParts":"#, out);
    joined(b"[]", semantic_parts, out, string);
    append(r#"},"payload":{"metrics":"#, out);
    joined(b"{}", &payload.metrics, out, write_metric);
    if let Some(body) = &payload.body {
        append(r#","body":""#, out);
        scalar::base64(body, out);
        out.push(b'"');
    }
    append("}}", out);
    Ok(())
}

/// A UUID of version 4, which is random but for the bits of its version and its variant.
fn random_uuid() -> String {
    const FIXED_MASK: u128 = (0xF << 76) | (0b11 << 62);
    const FIXED_BITS: u128 = (4 << 76) | (0b10 << 62);
    crate::support::text::uuid((fastrand::u128(..) & !FIXED_MASK) | FIXED_BITS)
}

fn append(text: &str, out: &mut Vec<u8>) {
    out.extend_from_slice(text.as_bytes());
}

fn write_position(position: &kura::GpsPosition, out: &mut Vec<u8>) {
    let timestamp = position
        .timestamp
        .map(|millis| ("timestamp", millis.div_euclid(1000) as f64));
    let members = position.members().chain(timestamp);
    joined(b"{}", members, out, |(name, number), out| {
        if number.is_finite() {
            append(&format!(r#""{name}":{number}"#), out);
        } else {
            append(&format!(r#""{name}":null"#), out);
        }
    });
}

fn write_metric(metric: &kura::Metric, out: &mut Vec<u8>) {
    let json = metric.json();
    let value = String::from_utf8_lossy(&json);
    // JSON has no such numbers, so they become strings.
    let is_not_finite = value.ends_with("NaN") || value.ends_with("Infinity");
    let quote = if is_not_finite { "\"" } else { "" };
    let value_type = metric.value_type();
    string(&metric.name, out);
    append(
        &format!(r#":{{"value":{quote}{value}{quote},"valueType":"{value_type}"}}"#),
        out,
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_rule_names_the_account_even_of_a_control_topic() {
        let rules = TopicRules::new(&[]).unwrap();
        assert_eq!(rules.destination("acme/box/data").unwrap(), "acme");
        assert_eq!(rules.destination("$EDC/acme/box/BIRTH").unwrap(), "acme");
    }

    #[test]
    fn the_first_rule_that_matches_the_whole_jms_name_wins() {
        let rows = "box,never\n.*\\.alarm,${ACCOUNT}-alarms\nacme.*,rest";
        let rules = TopicRules::new(&[rows.to_owned()]).unwrap();
        assert_eq!(rules.destination("acme/box/alarm").unwrap(), "acme-alarms");
        assert_eq!(rules.destination("acme/box.alarm").unwrap(), "rest");
        assert!(rules.destination("other/box/data").is_err());
    }
}
