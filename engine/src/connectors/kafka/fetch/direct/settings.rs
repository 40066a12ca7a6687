//! The direct fetcher's settings. They are the consumer's properties, so they mean the same for both fetchers.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::ClientConfig;

use crate::connectors::kafka::client::{ClientSettings, ConsumerProperties, broker_address};
use crate::connectors::kafka::wire::WireSettings;
use crate::error::Result;

/// How many of a broker's responses may be in memory: one is read while the next arrives.
pub const RESPONSES_PER_BROKER: usize = 2;
/// Fetched bytes get one in this many of a lane's. The rest is for parcels, columns and clients.
const MEMORY_DIVISOR: usize = 4;
pub const FETCH_BYTES_MIN: usize = 64 << 10;
/// This is 400 MiB a second from each broker that is 20 ms away. More would only delay a fetch's first record.
const FETCH_BYTES_MAX: usize = 8 << 20;

pub struct DirectSettings {
    pub wire: Arc<WireSettings>,
    /// Each is `host:port`.
    pub bootstrap_servers: Vec<Arc<str>>,
    pub topics: Vec<String>,
    pub fetch_wait_max: Duration,
    pub fetch_bytes_min: usize,
    /// How long a broker may be silent, beyond `fetch_wait_max`, before its connection is given up.
    pub socket_timeout: Duration,
    pub reconnect_backoff: Duration,
    pub reconnect_backoff_max: Duration,
    pub metadata_interval: Duration,
    lane_memory: usize,
    stated_fetch_bytes: Option<usize>,
    stated_partition_bytes: Option<usize>,
}

/// The limits of one fetch. A broker goes past them if the first batch is larger.
#[derive(Debug, Clone, Copy)]
pub struct FetchSize {
    pub bytes: usize,
    pub partition_bytes: usize,
}

impl DirectSettings {
    pub fn new(
        settings: &ClientSettings,
        config: &ClientConfig,
        topics: &[String],
        lane_memory: usize,
    ) -> Result<Self> {
        let properties = ConsumerProperties::of(config)?;
        let stated = |name| settings.get(name).map(|_| properties.number(name));
        let servers = properties.text("bootstrap.servers");
        let servers = servers
            .split([',', ' '])
            .filter(|server| !server.is_empty());
        Ok(Self {
            wire: Arc::new(WireSettings::new(settings, &properties)?),
            bootstrap_servers: servers.map(host_and_port).collect(),
            topics: topics.to_vec(),
            fetch_wait_max: properties.millis("fetch.wait.max.ms"),
            fetch_bytes_min: properties.number("fetch.min.bytes"),
            socket_timeout: properties.millis("socket.timeout.ms"),
            reconnect_backoff: properties.millis("reconnect.backoff.ms"),
            reconnect_backoff_max: properties.millis("reconnect.backoff.max.ms"),
            metadata_interval: properties.millis("topic.metadata.refresh.interval.ms"),
            lane_memory,
            stated_fetch_bytes: stated("fetch.max.bytes"),
            stated_partition_bytes: stated("max.partition.fetch.bytes"),
        })
    }

    /// Each of the `leaders` has a share of its own, so that a dead or idle one holds up no other.
    pub fn fetch_size(&self, leaders: usize) -> FetchSize {
        let share = self.lane_memory / MEMORY_DIVISOR / RESPONSES_PER_BROKER / leaders.max(1);
        let by_memory = share.clamp(FETCH_BYTES_MIN, FETCH_BYTES_MAX);
        // A response has headers and a list of aborted transactions as well.
        let by_limit = self.wire.response_bytes_max / 2;
        let bytes = self.stated_fetch_bytes.unwrap_or(by_memory).min(by_limit);
        FetchSize {
            bytes,
            // Every partition's limit cuts a batch, whose bytes are sent for nothing. So one may fill the fetch.
            partition_bytes: self
                .stated_partition_bytes
                .unwrap_or(bytes.min(FETCH_BYTES_MAX)),
        }
    }
}

/// librdkafka takes a server with a protocol before it, or without a port.
fn host_and_port(server: &str) -> Arc<str> {
    let server = server.split_once("://").map_or(server, |(_, rest)| rest);
    let server = server.split_once('/').map_or(server, |(start, _)| start);
    let (host, port) = match server.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, port),
        _ => (server, "9092"),
    };
    let host = if host.is_empty() { "localhost" } else { host };
    broker_address(host, port).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bootstrap_server_is_read_as_librdkafka_reads_it() {
        let cases = [
            ("kafka:1", "kafka:1"),
            ("kafka", "kafka:9092"),
            ("SASL_SSL://kafka:1/", "kafka:1"),
            (":1", "localhost:1"),
            ("[::1]:1", "[::1]:1"),
            ("[::1]", "[::1]:9092"),
            ("::1", "[::1]:9092"),
        ];
        for (server, address) in cases {
            assert_eq!(&*host_and_port(server), address);
        }
    }
}
