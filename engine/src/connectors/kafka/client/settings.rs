//! A client's properties: the user's, over our defaults and under what delivery needs.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use super::security::{self, Security};
use super::translate;
use crate::error::Result;
use crate::observe::log;
use crate::settings::{Connection, FeedContext};
use crate::tls::Properties;

/// A position may move only when the ledger says so, and a record of an aborted transaction is no record.
const CONSUMER_MUSTS: [(&str, &str); 6] = [
    ("isolation.level", "read_committed"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "error"),
    ("enable.partition.eof", "true"),
    ("allow.auto.create.topics", "false"),
];

/// A record that is reported as written must be there, once and in order.
const PRODUCER_MUSTS: [(&str, &str); 5] = [
    ("enable.idempotence", "true"),
    ("acks", "all"),
    ("max.in.flight", "5"),
    ("retries", "2147483647"),
    ("delivery.report.only.error", "false"),
];

/// With librdkafka's own, a client that has asked a frozen broker for the leaders would not ask another for a minute.
const TIMEOUTS: [(&str, &str); 2] = [
    ("socket.timeout.ms", "15000"),
    ("socket.connection.setup.timeout.ms", "10000"),
];

/// librdkafka knows these, but they would do nothing here, or harm.
const UNUSED: [&str; 4] = [
    "max.poll.records",
    "auto.commit.interval.ms",
    "transactional.id",
    "statistics.interval.ms",
];

#[derive(Clone)]
pub struct ClientSettings {
    properties: Properties,
    pub group_id: String,
    /// `auto.offset.reset` asks for that, which holds where the feed has no `start`.
    pub starts_at_latest: bool,
    pub security: Security,
    /// The brokers that the cluster last named. Clones share them.
    learned_brokers: Arc<Mutex<BTreeSet<String>>>,
}

impl ClientSettings {
    pub fn for_source(feed: &FeedContext) -> Result<Self> {
        Self::new(feed, &[&feed.source.connection], &CONSUMER_MUSTS)
    }

    /// For a sink or the rejects. With no brokers of its `own`, it takes those of a Kafka source, or else the
    /// `fallback`'s. A login follows only its brokers.
    pub fn for_output(
        feed: &FeedContext,
        own: &Connection,
        fallback: Option<&Connection>,
    ) -> Result<Self> {
        let base = if feed.source.is_kafka {
            Some(&feed.source.connection)
        } else {
            fallback
        };
        let names_brokers = |(name, _): &(String, String)| {
            ["bootstrap.servers", "metadata.broker.list"].contains(&&**name)
        };
        if let Some(base) = base
            && (own.brokers.is_empty() || own.brokers == base.brokers)
            && !own.read_properties()?.iter().any(names_brokers)
        {
            return Self::new(feed, &[base, own], &PRODUCER_MUSTS);
        }
        Self::new(feed, &[own], &PRODUCER_MUSTS)
    }

    /// Later `layers` win, and `musts` win over all.
    fn new(feed: &FeedContext, layers: &[&Connection], musts: &[(&str, &str)]) -> Result<Self> {
        let section = &layers[layers.len() - 1].section;
        let refuse = |why: String| section.error("", why);
        let mut properties = Properties::new();
        for layer in layers {
            let login = layer.auth.properties(&layer.section.table("auth"))?;
            let mut stated = layer.read_properties()?;
            stated.extend(login);
            if !layer.brokers.is_empty() {
                stated.push(("bootstrap.servers".into(), layer.brokers.join(",")));
            }
            for (name, value) in stated {
                translate::add(&mut properties, &name, &value).map_err(refuse)?;
            }
        }
        if !properties.contains_key("bootstrap.servers") {
            let message = "name a broker, such as brokers = [\"localhost:9092\"]";
            return Err(section.error("brokers", message));
        }
        let reset = properties.remove("auto.offset.reset").unwrap_or_default();
        for (name, value) in musts {
            if let Some(given) = properties.remove(*name)
                && !given.eq_ignore_ascii_case(value)
            {
                log::warn_once(format!(
                    "{}: {name} is overridden with {value}, which delivery needs",
                    feed.name
                ));
            }
        }
        let with_login = layers.iter().rfind(|layer| layer.auth.is_stated());
        let auth = &with_login.unwrap_or(&layers[0]).auth;
        let security = Security::settle(&mut properties, auth, section).map_err(refuse)?;
        let group_in_properties = properties.remove("group.id").filter(|id| !id.is_empty());
        let group_id = feed.source.group_id.clone().or(group_in_properties);
        Ok(Self {
            properties: known(properties, &feed.name)
                .map_err(|why| section.error("properties", why))?,
            group_id: group_id.unwrap_or_else(|| format!("geosluice-{}", feed.name)),
            starts_at_latest: ["latest", "largest", "end"].contains(&&*reset),
            security,
            learned_brokers: Arc::default(),
        })
    }

    pub fn brokers(&self) -> &str {
        self.get("bootstrap.servers").unwrap_or_default()
    }

    /// Lets later clients start while the configured brokers are down.
    pub fn learn_brokers(&self, addresses: BTreeSet<String>) {
        *self.learned_brokers.lock().unwrap() = addresses;
    }

    fn bootstrap_servers(&self) -> String {
        let learned = self.learned_brokers.lock().unwrap();
        let mut servers: Vec<_> = self.brokers().split(',').collect();
        for address in learned.iter() {
            if !servers.contains(&address.as_str()) {
                servers.push(address);
            }
        }
        servers.join(",")
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.parse().ok()
    }

    fn config<'a>(
        &'a self,
        defaults: &[(&'a str, &'a str)],
        musts: &[(&'a str, &'a str)],
    ) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set_log_level(if self.get("debug").is_some() {
            RDKafkaLogLevel::Debug
        } else {
            RDKafkaLogLevel::Warning
        });
        config.set("client.id", "geosluice").set(
            "reconnect.backoff.max.ms",
            self.number("reconnect.backoff.ms")
                .unwrap_or(0)
                .max(2000)
                .to_string(),
        );
        let own = self
            .properties
            .iter()
            .map(|(name, value)| (&**name, &**value));
        for (name, value) in TIMEOUTS
            .iter()
            .chain(defaults)
            .copied()
            .chain(own)
            .chain(musts.iter().copied())
        {
            config.set(name, value);
        }
        config.set("bootstrap.servers", self.bootstrap_servers());
        config
    }

    /// For topics that take from `least` to `most` bytes at once.
    pub fn producer(&self, (least, most): (usize, usize)) -> ClientConfig {
        let message = most.clamp(1000, 1_000_000_000).to_string();
        let batch = least.clamp(1, 1_000_000).to_string();
        let queue = (most / 1024 + 16 * 1024).to_string();
        let defaults = [
            ("partitioner", "murmur2_random"),
            ("message.max.bytes", &*message),
            ("batch.size", &batch),
            ("queue.buffering.max.kbytes", &queue),
            ("queue.buffering.max.messages", "50000"),
        ];
        self.config(&defaults, &PRODUCER_MUSTS)
    }

    /// A consumer that joins no group.
    pub fn observer(&self) -> ClientConfig {
        let mut config = self.consumer(16 << 20);
        // A static member's id would make this client's commits those of a member.
        config.remove("group.instance.id");
        config
    }

    /// A consumer whose queue and fetches fit in about `memory` bytes.
    pub fn consumer(&self, memory: usize) -> ClientConfig {
        // A fetch is decompressed whole, and each of its messages costs some 300 bytes more than its value.
        let fetch_bytes = (memory / 1024).clamp(64 << 10, 16 << 20);
        let sizes = [
            fetch_bytes,
            (memory / 32 / 1024).clamp(256, 1 << 20),
            (memory / 8192).clamp(1000, 1_000_000),
        ]
        .map(|size| size.to_string());
        let mut defaults = vec![
            ("check.crcs", "true"),
            ("fetch.queue.backoff.ms", "2"),
            ("fetch.max.bytes", &*sizes[0]),
            ("queued.max.messages.kbytes", &sizes[1]),
            ("queued.min.messages", &sizes[2]),
            ("receive.message.max.bytes", "1000000000"),
            ("topic.metadata.refresh.interval.ms", "5000"),
        ];
        let session = self
            .number("heartbeat.interval.ms")
            .map_or(0, |beat| 3 * beat)
            .max(10_000)
            .min(self.number("max.poll.interval.ms").unwrap_or(u64::MAX))
            .to_string();
        if self.get("group.protocol") != Some("consumer") {
            defaults.extend([
                ("heartbeat.interval.ms", "1000"),
                ("session.timeout.ms", &session),
            ]);
        }
        // The client would not fetch less at once than `message.max.bytes`.
        self.config(
            &defaults,
            &[
                &CONSUMER_MUSTS[..],
                &[("group.id", &self.group_id), ("message.max.bytes", "1000")],
            ]
            .concat(),
        )
    }
}

/// Names and drops the properties that mean nothing here.
fn known(properties: Properties, feed: &str) -> Result<Properties, String> {
    let is_classic = properties
        .get("group.protocol")
        .is_none_or(|protocol| protocol != "consumer");
    let is_open = properties
        .get("security.protocol")
        .is_some_and(|protocol| protocol == "plaintext");
    let classic_only = [
        "session.timeout.ms",
        "heartbeat.interval.ms",
        "partition.assignment.strategy",
    ];
    let mut known = Properties::new();
    let mut skipped = Vec::new();
    let is_registry_property =
        |name: &str| name.contains("schema.registry.") || name.starts_with("basic.auth.");
    for (name, value) in properties
        .into_iter()
        .filter(|(name, _)| !is_registry_property(name))
    {
        let is_unused = value.is_empty()
            || UNUSED.contains(&&*name)
            || security::is_without_effect(&name)
            || !is_classic && classic_only.contains(&&*name);
        // A stray line may be a secret.
        let is_dotted = name.contains('.')
            && name.bytes().all(|byte| {
                byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._-".contains(&byte)
            });
        let is_a_word = name.bytes().all(|byte| byte.is_ascii_alphabetic())
            && !value.trim_matches('=').is_empty();
        let shown = if is_dotted || is_a_word {
            name.clone()
        } else {
            "a stray line".into()
        };
        // Under a prefix that is not known here, it would leave the connection open without a word.
        let hides_security = is_open
            && ["security", "sasl", "ssl"]
                .iter()
                .any(|word| name.to_lowercase().contains(word));
        match ClientConfig::new()
            .set(&name, &value)
            .create_native_config()
        {
            _ if is_unused => skipped.push(shown),
            Ok(_) => _ = known.insert(name, value),
            Err(_) if security::is_about_security(&name) || hides_security => {
                return Err(format!("{shown} cannot be honoured; see docs/security.md"));
            }
            Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
                skipped.push(shown)
            }
            Err(_) => return Err(format!("the Kafka client refuses the value of {shown}")),
        }
    }
    if !skipped.is_empty() {
        log::warn_once(format!(
            "{feed}: skipped, as they mean nothing here: {}",
            skipped.join(", ")
        ));
    }
    let is_off = |name, off| {
        known
            .get(name)
            .is_some_and(|value: &String| value.eq_ignore_ascii_case(off))
    };
    if is_off("ssl.endpoint.identification.algorithm", "none")
        || is_off("enable.ssl.certificate.verification", "false")
    {
        log::warn_once(format!(
            "{feed}: as the properties ask, the broker's host name is not verified"
        ));
    }
    Ok(known)
}
