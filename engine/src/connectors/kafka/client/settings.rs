//! Builds the librdkafka configuration of a consumer or a producer.
//!
//! It has three layers. Our defaults are the lowest, the user's properties override those, and the few
//! properties that the delivery guarantee depends on override everything.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;

use super::login::{Login, LoginSettings};
use super::security::{self, Security};
use super::{translate, unknown_properties};
use crate::error::Result;
use crate::oauth;
use crate::observe::log;
use crate::settings::{Connection, FeedContext, Rotating};
use crate::tls::Properties;

/// The client must never commit or reset an offset by itself, nor deliver the records of aborted transactions.
const CONSUMER_OVERRIDES: [(&str, &str); 6] = [
    ("isolation.level", "read_committed"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "error"),
    ("enable.partition.eof", "true"),
    ("allow.auto.create.topics", "false"),
];

/// A record that is reported as written must be there, once and in order.
const PRODUCER_OVERRIDES: [(&str, &str); 5] = [
    ("enable.idempotence", "true"),
    ("acks", "all"),
    ("max.in.flight", "5"),
    ("retries", "2147483647"),
    ("delivery.report.only.error", "false"),
];

/// These are shorter than librdkafka's defaults, with which a client that has asked an unresponsive broker for the
/// partitions' leaders would not ask another for a minute.
const TIMEOUTS: [(&str, &str); 2] = [
    ("socket.timeout.ms", "15000"),
    ("socket.connection.setup.timeout.ms", "10000"),
];

/// The smallest and the largest `max.message.bytes` among the topics that a producer writes to.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct MessageSizeLimits {
    pub smallest: usize,
    pub largest: usize,
}

/// The user's settings for one cluster, checked and under librdkafka's names.
#[derive(Clone)]
pub struct ClientSettings {
    properties: Properties,
    pub group_id: String,
    /// Whether `auto.offset.reset` asks for the latest offsets. It applies if the feed has no `start`.
    pub starts_at_latest: bool,
    pub security: Security,
    /// The password or token. There is none with Kerberos, or without SASL.
    pub login: Option<Arc<Login>>,
    /// The brokers that the cluster's metadata last listed. Clones of these settings share them.
    learned_brokers: Arc<Mutex<BTreeSet<String>>>,
}

impl ClientSettings {
    pub fn for_source(feed: &FeedContext) -> Result<Self> {
        Self::new(feed, &[&feed.source.connection], &CONSUMER_OVERRIDES)
    }

    /// The settings for a sink or a rejects topic.
    ///
    /// `own` is what its table in the feed file says. Unless that names other brokers, it inherits the connection of
    /// the source if that is Kafka, and otherwise the `fallback`. So credentials are never sent to brokers other than
    /// those they were given for.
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
            name == "bootstrap.servers" || name == "metadata.broker.list"
        };
        if let Some(base) = base
            && (own.brokers.is_empty() || own.brokers == base.brokers)
            && !own.read_properties()?.iter().any(names_brokers)
        {
            return Self::new(feed, &[base, own], &PRODUCER_OVERRIDES);
        }
        Self::new(feed, &[own], &PRODUCER_OVERRIDES)
    }

    /// Later `connections` win, and `overrides` win over all.
    fn new(
        feed: &FeedContext,
        connections: &[&Connection],
        overrides: &[(&str, &str)],
    ) -> Result<Self> {
        let section = &connections[connections.len() - 1].section;
        let config_error = |why: String| section.error("", why);
        let stated = merge_properties(connections.iter().copied())?;
        let mut properties = stated.clone();
        if !properties.contains_key("bootstrap.servers") {
            let message = "set at least one broker, such as brokers = [\"localhost:9092\"]";
            return Err(section.error("brokers", message));
        }
        let offset_reset = properties.remove("auto.offset.reset").unwrap_or_default();
        for (name, value) in overrides {
            if let Some(given) = properties.remove(*name)
                && !given.eq_ignore_ascii_case(value)
            {
                log::warn_once(format!(
                    "{}: {name} is overridden with {value}, because the delivery guarantees depend on it",
                    feed.name
                ));
            }
        }
        let last_with_auth = connections
            .iter()
            .rfind(|connection| connection.auth.is_stated());
        let auth = &last_with_auth.unwrap_or(&connections[0]).auth;
        let security = Security::configure(&mut properties, auth, section).map_err(config_error)?;
        let group_in_properties = properties.remove("group.id").filter(|id| !id.is_empty());
        let group_id = feed.source.group_id.clone().or(group_in_properties);
        let properties = unknown_properties::remove(properties, &feed.name)
            .map_err(|why| section.error("properties", why))?;
        warn_if_unverified(&properties, &feed.name);
        let mut login = None;
        if properties.contains_key("sasl.mechanism") && security.ticket.is_none() {
            login = Some(Login::new(&feed.name, rotating_login(connections, stated)?));
        }
        Ok(Self {
            properties,
            group_id: group_id.unwrap_or_else(|| format!("geosluice-{}", feed.name)),
            starts_at_latest: ["latest", "largest", "end"].contains(&offset_reset.as_str()),
            security,
            login,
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

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.properties.keys().map(String::as_str)
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.parse().ok()
    }

    fn config(&self, defaults: &[(&str, &str)], overrides: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        let log_level = if self.get("debug").is_some() {
            RDKafkaLogLevel::Debug
        } else {
            RDKafkaLogLevel::Warning
        };
        config.set_log_level(log_level);
        config.set("client.id", "geosluice");
        let backoff_ms = self.number("reconnect.backoff.ms").unwrap_or(0);
        config.set("reconnect.backoff.max.ms", backoff_ms.max(2000).to_string());
        for &(name, value) in TIMEOUTS.iter().chain(defaults) {
            config.set(name, value);
        }
        for (name, value) in &self.properties {
            config.set(name, value);
        }
        for &(name, value) in overrides {
            config.set(name, value);
        }
        config.set("bootstrap.servers", self.bootstrap_servers());
        config
    }

    /// A producer whose messages may reach the largest of the limits, and whose batches fit the smallest.
    pub fn producer(&self, limits: MessageSizeLimits) -> ClientConfig {
        let message_bytes = limits.largest.clamp(1000, 1_000_000_000).to_string();
        let batch_bytes = limits.smallest.clamp(1, 1_000_000).to_string();
        let queue_kbytes = (limits.largest / 1024 + 16 * 1024).to_string();
        let defaults = [
            // A key goes to the same partition as with the Java client.
            ("partitioner", "murmur2_random"),
            ("message.max.bytes", &*message_bytes),
            ("batch.size", &batch_bytes),
            ("queue.buffering.max.kbytes", &queue_kbytes),
            ("queue.buffering.max.messages", "50000"),
        ];
        self.config(&defaults, &PRODUCER_OVERRIDES)
    }

    /// A consumer that joins no group, for questions to the cluster and for reading outside the feed's lanes.
    pub fn standalone_consumer(&self) -> ClientConfig {
        let mut config = self.consumer(16 << 20);
        // A static member's id would make this client's commits those of a member.
        config.remove("group.instance.id");
        config
    }

    /// A consumer whose queue and fetches, if librdkafka does the fetching, fit in about `memory` bytes.
    pub fn consumer(&self, memory: usize) -> ClientConfig {
        // It decompresses a fetch whole, so there is room for one that grows a thousandfold.
        let fetch_bytes = (memory / 1024).clamp(64 << 10, 16 << 20).to_string();
        // The queue's limit counts only values. Each message costs some 300 bytes more, so their number has one too.
        let queue_kbytes = (memory / 32 / 1024).clamp(256, 1 << 20).to_string();
        let queue_messages = (memory / 8192).clamp(1000, 1_000_000).to_string();
        let mut defaults = vec![
            ("check.crcs", "true"),
            ("fetch.queue.backoff.ms", "2"),
            ("fetch.max.bytes", &*fetch_bytes),
            ("queued.max.messages.kbytes", &queue_kbytes),
            ("queued.min.messages", &queue_messages),
            ("receive.message.max.bytes", "1000000000"),
            ("topic.metadata.refresh.interval.ms", "5000"),
        ];
        let session_timeout = self.default_session_timeout_ms().to_string();
        // Under the `consumer` group protocol, the broker sets these two.
        if self.get("group.protocol") != Some("consumer") {
            defaults.extend([
                ("heartbeat.interval.ms", "1000"),
                ("session.timeout.ms", &session_timeout),
            ]);
        }
        let mut overrides: Vec<(&str, &str)> = CONSUMER_OVERRIDES.to_vec();
        overrides.push(("group.id", &self.group_id));
        // librdkafka refuses a `fetch.max.bytes` below `message.max.bytes`, so the latter is as low as it can be.
        overrides.push(("message.max.bytes", "1000"));
        self.config(&defaults, &overrides)
    }

    /// Three heartbeats and at least 10 seconds, but no more than `max.poll.interval.ms`.
    fn default_session_timeout_ms(&self) -> u64 {
        let heartbeat = self.number("heartbeat.interval.ms").unwrap_or(0);
        let poll_interval = self.number("max.poll.interval.ms").unwrap_or(u64::MAX);
        (3 * heartbeat).max(10_000).min(poll_interval)
    }
}

/// Reads the connections' properties, under librdkafka's names. Later connections win.
fn merge_properties<'a>(connections: impl Iterator<Item = &'a Connection>) -> Result<Properties> {
    let mut properties = Properties::new();
    for connection in connections {
        for (name, value) in stated_properties(connection)? {
            translate::add(&mut properties, &name, &value)
                .map_err(|why| connection.section.error("", why))?;
        }
        // The keys of `auth` decide between a password and OAuth, whichever an earlier layer has.
        let auth = &connection.auth;
        if auth.mechanism.is_some() {
            continue;
        }
        if auth.has_oauth() {
            properties.insert("sasl.mechanism".into(), "OAUTHBEARER".into());
        } else if auth.password.is_some() && security::mechanism(&properties) == "OAUTHBEARER" {
            properties.remove("sasl.mechanism");
        }
    }
    Ok(properties)
}

/// Reads the login again and again, for the brokers and the mechanism of the `first` properties alone.
fn rotating_login(
    connections: &[&Connection],
    first: Properties,
) -> Result<Rotating<LoginSettings>> {
    let connections: Vec<Connection> = connections.iter().copied().cloned().collect();
    let is_from_file =
        connections.iter().any(Connection::has_login_file) || oauth::token_file(&first).is_some();
    Rotating::new(is_from_file, move || {
        let section = &connections[connections.len() - 1].section;
        let mut properties = merge_properties(connections.iter())?;
        let is_for_same_cluster = properties.get("bootstrap.servers")
            == first.get("bootstrap.servers")
            && security::mechanism(&properties) == security::mechanism(&first);
        match security::take_login(&mut properties, section) {
            Ok(Some(login)) if is_for_same_cluster => Ok(login),
            Ok(_) => Err(section.error(
                "",
                "the brokers or the SASL mechanism have changed, which needs a reload",
            )),
            Err(why) => Err(section.error("", why)),
        }
    })
}

/// A connection's `properties`, and after them those that its `auth` and `brokers` stand for.
fn stated_properties(connection: &Connection) -> Result<Vec<(String, String)>> {
    let login = connection
        .auth
        .properties(&connection.section.table("auth"))?;
    let mut stated = connection.read_properties()?;
    stated.extend(login);
    if !connection.brokers.is_empty() {
        stated.push(("bootstrap.servers".into(), connection.brokers.join(",")));
    }
    Ok(stated)
}

fn warn_if_unverified(properties: &Properties, feed: &str) {
    let has_value = |name: &str, wanted: &str| {
        properties
            .get(name)
            .is_some_and(|value| value.eq_ignore_ascii_case(wanted))
    };
    if has_value("ssl.endpoint.identification.algorithm", "none")
        || has_value("enable.ssl.certificate.verification", "false")
    {
        log::warn_once(format!(
            "{feed}: the broker's host name is not verified, because the properties turn that check off"
        ));
    }
}
