//! Java's names and values for properties, as librdkafka has them.

use crate::config::foreign;
use crate::tls::Properties;

/// With a name and its alias both set, librdkafka would take either.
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

/// Java takes any number, and its users write the largest or -1 for "no limit". librdkafka's nearest means the same.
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

const ASSIGNORS: [(&str, &str); 3] = [
    ("RangeAssignor", "range"),
    ("RoundRobinAssignor", "roundrobin"),
    ("CooperativeStickyAssignor", "cooperative-sticky"),
];

/// Adds one property over those before it.
pub fn add(properties: &mut Properties, name: &str, value: &str) -> Result<(), String> {
    let name = RENAMED
        .iter()
        .find(|(old, _)| *old == name)
        .map_or(name, |(_, new)| new);
    let value = match name {
        "sasl.jaas.config" => return add_login(properties, value),

        "ssl.endpoint.identification.algorithm" if value.is_empty() || value == "false" => {
            "none".into()
        }
        "acks" if value == "-1" => "all".into(),
        "partition.assignment.strategy" => assignors(value),
        "sasl.mechanism" => mechanism(value),
        "security.protocol" | "group.protocol" | "auto.offset.reset" | "enable.auto.commit" => {
            value.to_lowercase()
        }
        _ => match (
            RANGES.iter().find(|range| range.0 == name),
            value.parse::<i64>(),
        ) {
            (Some(&(_, least, most)), Ok(number)) => number.clamp(least, most).to_string(),
            _ => value.into(),
        },
    };
    // A store that is named later replaces one in any other form.
    const AUTHORITIES: [&str; 3] = [
        "ssl.ca.location",
        "ssl.truststore.location",
        "ssl.truststore.certificates",
    ];
    if AUTHORITIES.contains(&name) {
        properties.retain(|other, _| !AUTHORITIES.contains(&&**other));
    }
    properties.insert(name.into(), value);
    Ok(())
}

/// Takes the spellings of Velocity and GeoEvent too, such as `SASL/GSSAPI (Kerberos)`.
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

/// librdkafka cannot mix eager and cooperative ones, so the first decides.
fn assignors(list: &str) -> String {
    let known = |class: &str| {
        let class = class.rsplit('.').next()?.trim();
        ASSIGNORS
            .iter()
            .find(|(java, ours)| [*java, *ours].contains(&class))
            .map(|(_, ours)| *ours)
    };
    let mut names: Vec<_> = list.split(',').filter_map(known).collect();
    let is_cooperative = names.first() == Some(&"cooperative-sticky");
    names.retain(|name| (*name == "cooperative-sticky") == is_cooperative);
    names.join(",")
}

fn add_login(properties: &mut Properties, jaas: &str) -> Result<(), String> {
    let (module, options) = foreign::jaas(jaas)?;
    let is_on = |name: &str| {
        options
            .iter()
            .any(|(key, value)| key == name && value.eq_ignore_ascii_case("true"))
    };
    if !["PlainLoginModule", "ScramLoginModule", "Krb5LoginModule"].contains(&&*module)
        || is_on("tokenauth")
    {
        return Err("sasl.jaas.config: only PLAIN, SCRAM with a password, and Kerberos logins are supported".into());
    }
    for (key, value) in &options {
        let name = match &**key {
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
