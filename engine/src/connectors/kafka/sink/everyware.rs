//! Everyware Cloud's topic rules, and its JSON for a Kura payload.

use geosluice_parse::kura::{self, Payload};
use geosluice_parse::{Cause, Fault, Limits};
use regex::Regex;

use crate::encode::json::{joined, string};
use crate::encode::scalar;
use crate::runtime::envelope::Envelope;

const ACCOUNT: &str = "${ACCOUNT}";

/// The account, the client and the semantic parts. A control topic has one level before them.
fn levels(topic: &str) -> impl Iterator<Item = &str> {
    topic.split('/').skip(topic.starts_with('$').into())
}

/// Names that start with two underscores are Kafka's own.
pub fn is_legal_topic(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=249).contains(&name.len())
        && name.bytes().all(is_allowed)
        && name != "."
        && name != ".."
        && !name.starts_with("__")
}

pub struct Rules(Vec<(Regex, String)>);

impl Rules {
    /// Each text holds rows of `regex,topic`.
    pub fn new(texts: &[String]) -> Result<Self, String> {
        let rule = |row: &str| {
            let (pattern, topic) = row
                .rsplit_once(',')
                .ok_or_else(|| format!("`{row}` is not regex,topic"))?;
            if !is_legal_topic(&topic.trim().replace(ACCOUNT, "a")) {
                return Err(format!(
                    "`{}` is no topic name; the one variable is {ACCOUNT}",
                    topic.trim()
                ));
            }
            let regex = Regex::new(pattern.trim())
                .and_then(|_| Regex::new(&format!("^(?:{})$", pattern.trim())));
            Ok((
                regex.map_err(|error| error.to_string())?,
                topic.trim().to_owned(),
            ))
        };
        let rows: Vec<_> = texts
            .iter()
            .flat_map(|text| text.lines())
            .map(str::trim)
            .filter(|row| !row.is_empty())
            .collect();
        if rows.is_empty() {
            vec![".*,${ACCOUNT}"]
        } else {
            rows
        }
        .into_iter()
        .map(rule)
        .collect::<Result<_, _>>()
        .map(Self)
    }

    pub fn destination(&self, topic: &str) -> Result<String, Fault> {
        // The rules were written for JMS, in whose names the two marks change places.
        let seen: String = topic
            .chars()
            .map(|c| {
                if c == '/' {
                    '.'
                } else if c == '.' {
                    '/'
                } else {
                    c
                }
            })
            .collect();
        let rule = self.0.iter().find(|(regex, _)| regex.is_match(&seen));
        let unmatched = || {
            Fault::new(
                Cause::Sink,
                format!("no row of sink.topic_rules matches `{seen:.200}`"),
            )
        };
        let name = rule
            .ok_or_else(unmatched)?
            .1
            .replace(ACCOUNT, levels(topic).next().unwrap_or_default());
        match is_legal_topic(&name) {
            true => Ok(name),
            false => Err(Fault::new(
                Cause::Sink,
                format!("sink.topic_rules gives `{name:.200}`, which is no legal topic name"),
            )),
        }
    }
}

/// As in Everyware, a message that is no Kura payload is kept whole as the body, and times are in seconds.
pub fn write_json(
    message: &[u8],
    envelope: Envelope,
    limits: &Limits,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    fn unless_past_limit<T>(read: Result<T, Fault>) -> Result<Option<T>, Fault> {
        read.map(Some).or_else(|fault| {
            if fault.cause == Cause::Limit {
                Err(fault)
            } else {
                Ok(None)
            }
        })
    }
    let bytes = unless_past_limit(kura::inflate(message, limits))?.unwrap_or(message.into());
    let payload = unless_past_limit(Payload::read(&bytes, limits))?.unwrap_or(Payload {
        body: Some(message),
        ..Payload::default()
    });
    let text = |text: &str, out: &mut Vec<u8>| out.extend_from_slice(text.as_bytes());
    let received = envelope.timestamp().unwrap_or(0).div_euclid(1000);
    let mut levels = levels(envelope.topic()).skip(1);
    let sent = payload
        .timestamp
        .map_or(received, |millis| millis.div_euclid(1000));
    let id = crate::support::text::uuid(
        fastrand::u128(..) & !(0xF << 76 | 3 << 62) | (4 << 76 | 2 << 62),
    );
    text(&format!(r#"{{"id":"{id}","clientId":"#), out);
    string(levels.next().unwrap_or_default(), out);
    text(
        &format!(r#","receivedOn":{received},"sentOn":{sent},"capturedOn":{sent}"#),
        out,
    );
    if let Some(position) = &payload.position {
        text(r#","position":"#, out);
        let time = position
            .timestamp
            .map(|millis| ("timestamp", millis.div_euclid(1000) as f64));
        joined(
            b"{}",
            position.members().chain(time),
            out,
            |(name, number), out| {
                text(
                    &if number.is_finite() {
                        format!(r#""{name}":{number}"#)
                    } else {
                        format!(r#""{name}":null"#)
                    },
                    out,
                );
            },
        );
    }
    text(r#","channel":{"semanticParts":"#, out);
    joined(b"[]", levels, out, string);
    text(r#"},"payload":{"metrics":"#, out);
    joined(b"{}", &payload.metrics, out, |metric, out| {
        string(metric.name, out);
        let json = metric.json();
        let quote = if json.ends_with(b"NaN") || json.ends_with(b"Infinity") {
            "\""
        } else {
            ""
        };
        text(
            &format!(
                r#":{{"value":{quote}{}{quote},"valueType":"{}"}}"#,
                String::from_utf8_lossy(&json),
                metric.value_type
            ),
            out,
        );
    });
    if let Some(body) = payload.body {
        text(r#","body":""#, out);
        scalar::base64(body, out);
        out.push(b'"');
    }
    text("}}", out);
    Ok(())
}
