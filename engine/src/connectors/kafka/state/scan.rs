//! Reads one partition of the state topic to its end.

use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, Offset};

use crate::connectors::kafka::client::native::Message;
use crate::connectors::kafka::client::{
    Client, ClientCallbacks, ClientSettings, is_lasting, lasting_reason, partition_list,
};
use crate::error::{Doing, Error, Result};
use crate::runtime::position::Partition;

const POLL_TIMEOUT: Duration = Duration::from_millis(50);
const SILENCE_MAX: Duration = Duration::from_secs(10);

/// Every sink waits for the state topic's clients, so they must soon turn from a broker that has frozen.
pub fn shorten_timeouts(config: &mut ClientConfig, settings: &ClientSettings) {
    let timeouts = [
        ("socket.timeout.ms", "5000"),
        ("socket.connection.setup.timeout.ms", "5000"),
        ("topic.metadata.refresh.interval.ms", "2000"),
    ];
    for (name, millis) in timeouts {
        config.set(name, settings.get(name).unwrap_or(millis));
    }
}

pub struct Scanner(Client);

impl Scanner {
    pub fn new(settings: &ClientSettings, feed_name: &str) -> Result<Self> {
        let mut config = settings.standalone_consumer();
        shorten_timeouts(&mut config, settings);
        config.set("auto.offset.reset", "earliest");
        config.set("fetch.max.bytes", "4194304");
        config.set("max.partition.fetch.bytes", "4194304");
        config.set("queued.max.messages.kbytes", "8192");
        config.set("queued.min.messages", "50000");
        // A scan's first fetch waits behind the last one of the scan before.
        config.set("fetch.wait.max.ms", "10");
        config.set("fetch.min.bytes", "1");
        Ok(Self(Client::new(
            settings,
            &config,
            ClientCallbacks::logging_as(feed_name),
        )?))
    }

    /// Shows `visit` the messages from the offset `from` on, and returns the offset after the last.
    ///
    /// There is one at `known` or later, so an earlier end is that of a replica which lags.
    pub fn scan(
        &self,
        partition: &Partition,
        from: i64,
        known: i64,
        visit: impl FnMut(&Message),
    ) -> Result<i64> {
        let list = partition_list([(partition, Offset::Offset(from))]);
        self.0.assign(&list).or_retry("cannot read it")?;
        let outcome = self.poll_to_end(known, visit);
        self.0.unassign().or_retry("cannot stop reading it")?;
        outcome
    }

    fn poll_to_end(&self, known: i64, mut visit: impl FnMut(&Message)) -> Result<i64> {
        let mut end = 0;
        let mut heard_at = Instant::now();
        loop {
            match self.0.poll(POLL_TIMEOUT) {
                Some(Ok(polled)) => {
                    let message = Message::from(&polled);
                    end = message.offset() + 1;
                    heard_at = Instant::now();
                    visit(&message);
                }
                Some(Err(KafkaError::PartitionEOF(_))) if end > known => return Ok(end),
                Some(Err(KafkaError::MessageConsumption(code))) if is_lasting(code) => {
                    return Err(Error::Failed(lasting_reason(code)));
                }
                _ if heard_at.elapsed() < SILENCE_MAX => {}
                _ => return Err(Error::Transient("cannot read it: no response".into())),
            }
        }
    }
}
