//! Measures the most that any consumer could do: it only fetches messages in batches, and copies each value.

use std::io::Write;
use std::time::Duration;

use geosluice::connectors::kafka::client::native::FetchQueue;
use geosluice::runtime::position::Partition;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::{PARTITIONS, Result};

const BATCH: usize = 256;

/// Reads that many `messages`, and returns their total size. With `None` it prints all messages, for ever.
pub fn consume(
    brokers: &str,
    topic: &str,
    messages: Option<usize>,
    properties: &[String],
) -> Result<usize> {
    let mut config = ClientConfig::new();
    for property in properties {
        if let Some((name, value)) = property.split_once('=') {
            config.set(name, value);
        }
    }
    let consumer: BaseConsumer = config
        .set("bootstrap.servers", brokers)
        .set("group.id", "bare")
        .set("enable.auto.commit", "false")
        .create()?;
    let mut fetch_queue = FetchQueue::unparking(&consumer);
    let mut list = TopicPartitionList::new();
    for index in 0..PARTITIONS {
        fetch_queue.receive_from(&Partition::new(topic, index));
        list.add_partition_offset(topic, index, Offset::Beginning)?;
    }
    consumer.assign(&list)?;
    let mut seen = 0;
    let mut bytes = 0;
    let mut slab = Vec::new();
    while messages.is_none_or(|messages| seen < messages) {
        slab.clear();
        let count = fetch_queue.read(BATCH, |message| slab.extend_from_slice(message.value()));
        seen += count;
        bytes += slab.len();
        if messages.is_none() {
            std::io::stdout().write_all(&slab)?;
        }
        if count < BATCH {
            std::thread::park_timeout(Duration::from_millis(100));
        }
    }
    Ok(bytes)
}
