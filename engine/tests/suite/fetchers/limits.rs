//! What the direct fetcher keeps within: `--memory`, a fair turn for each partition, and few round trips.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use kafka_protocol::messages::ApiKey;
use rdkafka::producer::{BaseRecord, Producer};

use super::proxy::site_behind_proxy;
use crate::support::*;

const MEBIBYTES_MAX: usize = 384;

#[test]
fn batches_that_compress_very_well_are_decompressed_as_there_is_room() {
    const MESSAGES: usize = 1000;
    let topic = Topic::new(1);
    let settings = [
        ("compression.type", "zstd"),
        ("message.max.bytes", "500000000"),
        ("batch.size", "500000000"),
        ("linger.ms", "3000"),
    ];
    let message = format!("1,{}\n", "a".repeat(900_000));
    topic.send_with(
        &topic.producer(&settings),
        std::iter::repeat_n(message, MESSAGES),
    );
    // With no definition, the sample is fetched too.
    let site = Site::with_feed(&topic.feed("[sink]\ntype = 'null'"));
    let running = site.start("run feed.toml");
    running.wait_until("it has committed", || topic.committed() == MESSAGES as i64);
    let peak = running.peak_mebibytes();
    assert!(peak <= MEBIBYTES_MAX, "{peak} MiB");
    running.stop().expect(0).says("1000 events");
}

#[test]
fn twenty_feeds_with_backlogs_share_the_memory() {
    const MESSAGES: i64 = 4000;
    let topic = Topic::new(4);
    let message: String = (0..500).map(record).collect();
    topic.send(std::iter::repeat_n(message, MESSAGES as usize));
    let site = Site::new();
    let names = [(); 20].map(|()| unique("feed"));
    for name in &names {
        let feed = topic
            .feed("[sink]\ntype = 'null'")
            .replacen(&topic.name, name, 1);
        site.write(name, feed + DEFINITION);
    }
    let running = site.start(&format!("run {}", names.join(" ")));
    for name in &names {
        running.wait_until("it has committed", || {
            topic.committed_by(&format!("geosluice-{name}")) == Some(MESSAGES)
        });
    }
    let peak = running.peak_mebibytes();
    assert!(peak <= MEBIBYTES_MAX, "{peak} MiB");
    running.stop().expect(0);
}

#[test]
fn a_batch_larger_than_a_fetch_does_not_wait_for_other_partitions_backlogs() {
    let topic = Topic::new(3);
    let producer = topic.producer(&[("batch.num.messages", "10")]);
    let send = |partition, value: String| {
        let message = BaseRecord::<(), _>::to(&topic.name).partition(partition);
        producer.send(message.payload(&value)).unwrap();
    };
    for id in 0..2000 {
        send(id as i32 % 2, record(id));
    }
    send(2, (2000..3000).map(record).collect());
    producer.flush(TIMEOUT).unwrap();
    let site = topic.site("end = 'latest'\nconsumers = 1\nproperties.'fetch.max.bytes' = 1000");
    let ids = site.run("run feed.toml").expect(0).ids();
    assert_eq!(sorted(ids.clone()), sorted(0..3000));
    // Each of the two other partitions has had one fetch of a few batches by then.
    assert!(ids[..200].contains(&2000));
}

#[test]
fn a_backlog_takes_few_round_trips() {
    let topic = Topic::new(4);
    let message = format!("1,2.5,3.5{}\n", "0".repeat(100_000));
    topic.send(std::iter::repeat_n(message, 400));
    let fetches = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&fetches);
    let keys = "end = 'latest'\nconsumers = 1\n[sink]\ntype = 'null'";
    let site = site_behind_proxy(&topic, keys, move |exchange| {
        counter.fetch_add((exchange.key == ApiKey::Fetch).into(), Ordering::Relaxed);
    });
    site.run("run feed.toml").expect(0).says("400 events");
    // Of the 40 MB, a fetch brings 8, less a batch that it cuts.
    assert!((5..=7).contains(&fetches.load(Ordering::Relaxed)));
}
