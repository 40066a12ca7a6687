//! Translates the properties of Kafka's Java client into those of librdkafka, so that users can
//! bring their existing settings.

use crate::oauth;
use crate::settings::foreign;
use crate::tls::Properties;

/// Java's names and librdkafka's aliases, each with the one name that is used here. If a name and
/// its alias were both set, librdkafka might take either.
const RENAMED: [(&str, &str); 16] = [
    ("metadata.broker.list", "bootstrap.servers"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("max.in.flight.requests.per.connection", "max.in.flight"),
    ("max.request.size", "message.max.bytes"),
    ("metadata.max.age.ms", "topic.metadata.refresh.interval.ms"),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes"),
    ("send.buffer.bytes", "socket.send.buffer.bytes"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("message.send.max.retries", "retries"),
    ("compression.codec", "compression.type"),
    ("request.required.acks", "acks"),
    ("message.timeout.ms", "delivery.timeout.ms"),
    ("auto.commit.enable", "enable.auto.commit"),
    ("ssl.ca.pem", "ssl.truststore.certificates"),
];

/// The least and the most that librdkafka takes for a property. Java takes any number, and its
/// users write a huge one or -1 for "no limit", so a value outside the range is clamped and not
/// refused.
const RANGES: [(&str, i64, i64); 14] = [
    ("max.poll.interval.ms", 1, 86_400_000),
    ("session.timeout.ms", 1, 3_600_000),
    ("fetch.max.bytes", 1000, 900_000_000),
    ("max.partition.fetch.bytes", 1, 1_000_000_000),
    ("message.max.bytes", 1000, 1_000_000_000),
    ("connections.max.idle.ms", 0, i32::MAX as i64),
    ("topic.metadata.refresh.interval.ms", 1, 3_600_000),
    ("request.timeout.ms", 1, 900_000),
    ("batch.size", 1, i32::MAX as i64),
    ("retry.backoff.ms", 1, 300_000),
    ("reconnect.backoff.ms", 0, 3_600_000),
    ("fetch.wait.max.ms", 0, 300_000),
    ("socket.receive.buffer.bytes", 0, 100_000_000),
    ("socket.send.buffer.bytes", 0, 100_000_000),
];

/// The ways to name the trusted certificates. One that is set later replaces all the others.
const TRUSTSTORE_PROPERTIES: [&str; 3] = [
    "ssl.ca.location",
    "ssl.truststore.location",
    "ssl.truststore.certificates",
];

const LOGIN_MODULES: [&str; 3] = ["PlainLoginModule", "ScramLoginModule", "Krb5LoginModule"];

/// The Java class of each partition assignor, and librdkafka's name for it.
const ASSIGNORS: [(&str, &str); 3] = [
    ("RangeAssignor", "range"),
    ("RoundRobinAssignor", "roundrobin"),
    ("CooperativeStickyAssignor", "cooperative-sticky"),
];

/// Translates one property and sets it, in place of any earlier value.
pub fn add(properties: &mut Properties, name: &str, value: &str) -> Result<(), String> {
    let name = canonical_name(name);
    if name == "sasl.jaas.config" {
        return add_login(properties, value);
    }
    if oauth::add_property(properties, name, value)? {
        return Ok(());
    }
    if TRUSTSTORE_PROPERTIES.contains(&name) {
        properties.retain(|other, _| !TRUSTSTORE_PROPERTIES.contains(&other.as_str()));
    }
    properties.insert(name.into(), translate_value(name, value));
    Ok(())
}

fn canonical_name(name: &str) -> &str {
    match RENAMED.iter().find(|(alias, _)| *alias == name) {
        Some((_, canonical)) => canonical,
        None => name,
    }
}

fn translate_value(name: &str, value: &str) -> String {
    match name {
        "ssl.endpoint.identification.algorithm" if value.is_empty() || value == "false" => {
            "none".into()
        }
        "acks" if value == "-1" => "all".into(),
        "partition.assignment.strategy" => assignors(value),
        "sasl.mechanism" => mechanism(value),
        "security.protocol" | "group.protocol" | "auto.offset.reset" | "enable.auto.commit" => {
            value.to_lowercase()
        }
        _ => clamp_to_range(name, value),
    }
}

fn clamp_to_range(name: &str, value: &str) -> String {
    if let Some(&(_, least, most)) = RANGES.iter().find(|(property, _, _)| *property == name)
        && let Ok(number) = value.parse::<i64>()
    {
        return number.clamp(least, most).to_string();
    }
    value.into()
}

/// The name of a SASL mechanism. It takes the spellings of ArcGIS Velocity and GeoEvent too, such
/// as `SASL/GSSAPI (Kerberos)`.
fn mechanism(text: &str) -> String {
    let name = text.trim().to_uppercase().replace('_', "-");
    let name = name
        .trim_start_matches("SASL/")
        .trim_start_matches("SASL-")
        .trim_start_matches("SASL ");
    if name.contains("KERBEROS") {
        "GSSAPI".into()
    } else {
        name.into()
    }
}

/// Translates a list of partition assignors, and drops those that librdkafka lacks. It cannot mix
/// eager and cooperative ones either, so only those of the first one's kind are kept.
fn assignors(list: &str) -> String {
    let mut names: Vec<_> = list.split(',').filter_map(assignor).collect();
    let is_cooperative = |name: &str| name == "cooperative-sticky";
    let first_is_cooperative = names.first().is_some_and(|name| is_cooperative(name));
    names.retain(|name| is_cooperative(name) == first_is_cooperative);
    names.join(",")
}

fn assignor(class_or_name: &str) -> Option<&'static str> {
    let unqualified = class_or_name.rsplit('.').next()?.trim();
    for (java_class, name) in ASSIGNORS {
        if unqualified == java_class || unqualified == name {
            return Some(name);
        }
    }
    None
}

/// Sets librdkafka's SASL properties from a `sasl.jaas.config`.
fn add_login(properties: &mut Properties, jaas: &str) -> Result<(), String> {
    let (module, options) = foreign::jaas(jaas)?;
    if module == "OAuthBearerLoginModule" {
        oauth::add_jaas_options(properties, &options);
        return Ok(());
    }
    let is_on = |name: &str| {
        options
            .iter()
            .any(|(key, value)| key == name && value.eq_ignore_ascii_case("true"))
    };
    let uses_delegation_token = is_on("tokenauth");
    if !LOGIN_MODULES.contains(&module.as_str()) || uses_delegation_token {
        return Err("sasl.jaas.config: only the login modules for PLAIN, SCRAM with a password, OAUTHBEARER and Kerberos are supported".into());
    }
    for (key, value) in &options {
        let name = match key.as_str() {
            "username" => "sasl.username",
            "password" => "sasl.password",
            "principal" => "sasl.kerberos.principal",
            "serviceName" => "sasl.kerberos.service.name",
            "keyTab" if is_on("useKeyTab") => "sasl.kerberos.keytab",
            "ticketCache" if is_on("useTicketCache") => "sasl.kerberos.ticket.cache",
            _ => continue,
        };
        properties.insert(name.into(), value.clone());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_java_property_is_renamed_and_clamped() {
        let mut properties = Properties::new();
        add(&mut properties, "receive.buffer.bytes", "-1").unwrap();
        assert_eq!(properties["socket.receive.buffer.bytes"], "0");
    }

    #[test]
    fn a_later_truststore_replaces_one_in_another_form() {
        let mut properties = Properties::new();
        add(&mut properties, "ssl.ca.location", "a.pem").unwrap();
        add(&mut properties, "ssl.truststore.location", "b.jks").unwrap();
        assert_eq!(
            Vec::from_iter(properties.keys()),
            ["ssl.truststore.location"]
        );
    }

    #[test]
    fn the_first_known_assignor_decides_between_eager_and_cooperative() {
        let list = "a.StickyAssignor, a.RangeAssignor, a.CooperativeStickyAssignor, roundrobin";
        assert_eq!(assignors(list), "range,roundrobin");
        assert_eq!(assignors("cooperative-sticky,range"), "cooperative-sticky");
    }
}
