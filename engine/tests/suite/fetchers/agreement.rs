//! Both fetchers read the same topics on real Kafka, and must give what the `rdkafka` crate's own consumer gives.

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use rdkafka::Message;
use rdkafka::message::{Header, Headers, OwnedHeaders, OwnedMessage};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::{Value, json};

use crate::support::*;

const CODECS: [&str; 5] = ["none", "gzip", "snappy", "lz4", "zstd"];
const SEED: u64 = 15;
/// So small that most batches are larger than a fetch, and the others are often cut.
const SMALL_FETCHES: &str =
    "properties = { 'fetch.max.bytes' = 20000, 'max.partition.fetch.bytes' = 5000 }";

fn event(message: &OwnedMessage) -> Value {
    let mut headers = Vec::new();
    for header in message.headers().iter().flat_map(|all| all.iter()) {
        let value = header.value.map(|bytes| BASE64_STANDARD.encode(bytes));
        headers.push(json!({ "key": header.key, "value": value }));
    }
    json!([
        message.partition(),
        message.offset(),
        message.timestamp().to_millis(),
        message.key().map(String::from_utf8_lossy),
        headers,
        BASE64_STANDARD.encode(message.payload().unwrap()),
    ])
}

fn by_place(mut events: Vec<Value>) -> Vec<Value> {
    // The sort is stable, so each partition keeps the order in which it was read.
    events.sort_by_key(|event| event[0].as_i64());
    events
}

/// A new feed's events, in the form of `event`, and its positions.
fn read(topic: &Topic, keys: &str) -> (Vec<Value>, Vec<i64>) {
    let name = unique("feed");
    let select = "select = 'partition, offset, timestamp, key, headers, value.*'";
    let source = topic.feed(&format!(
        "end = 'latest'\n{keys}\n[format]\ntype = 'binary'"
    ));
    let site = Site::with_feed(&format!(
        "{select}\n{}",
        source.replacen(&topic.name, &name, 1)
    ));
    let mut events = Vec::new();
    for printed in site.run("run feed.toml").expect(0).events() {
        let time: jiff::Timestamp = printed["timestamp"].as_str().unwrap().parse().unwrap();
        let headers = printed["headers"].as_array().cloned().unwrap_or_default();
        events.push(json!([
            printed["partition"],
            printed["offset"],
            time.as_millisecond(),
            printed["key"],
            headers,
            printed["value"],
        ]));
    }
    let positions = topic.positions_of(&format!("geosluice-{name}"));
    (by_place(events), positions.unwrap())
}

/// Returns the number of messages.
#[track_caller]
fn assert_agreement(topic: &Topic) -> usize {
    let wanted = by_place(topic.messages().iter().map(event).collect());
    let (events, wanted_positions) = read(topic, "fetcher = 'librdkafka'");
    assert_eq!(events.first(), wanted.first());
    assert!(events == wanted, "librdkafka's fetcher differs");
    for size in ["", SMALL_FETCHES] {
        let (events, positions) = read(topic, &format!("fetcher = 'direct'\n{size}"));
        assert!(events == wanted, "the direct fetcher differs: {size}");
        assert_eq!(positions, wanted_positions);
    }
    wanted.len()
}

fn send_random(topic: &Topic, producer: &BaseProducer, count: usize, rng: &mut Rng) {
    for _ in 0..count {
        let repeats = if rng.u8(..100) == 0 {
            10_000
        } else {
            rng.usize(1..20)
        };
        let value = format!("{:x}", rng.u64(..)).repeat(repeats);
        let key = format!("key-{}", rng.u8(..50));
        let mut headers = OwnedHeaders::new();
        for _ in 0..rng.u8(..3) {
            let bytes = rng.u64(..).to_le_bytes();
            headers = headers.insert(Header {
                key: rng.choice(["a", "b", ""]).unwrap(),
                value: (rng.u8(..4) > 0).then_some(&bytes[rng.usize(..=8)..]),
            });
        }
        let message = BaseRecord::to(&topic.name)
            .timestamp(jiff::Timestamp::now().as_millisecond() - rng.i64(0..100_000))
            .key(&key)
            .payload(&value)
            .headers(headers);
        producer.send(message).unwrap();
    }
    producer.flush(TIMEOUT).unwrap();
}

#[test]
fn every_codec_is_read_as_java_and_librdkafka_write_it() {
    const COUNT: usize = 400;
    let topics = [
        Topic::new(3),
        Topic::on(brokers(), 1, &[("message.timestamp.type", "LogAppendTime")]),
    ];
    let mut java = script("kafka");
    java.arg("java")
        .arg(repository().join("engine/tests/java/Produce.java"))
        .args([brokers(), &SEED.to_string(), &COUNT.to_string()]);
    output(java.args(topics.iter().map(|topic| &topic.name)));
    let mut rng = Rng::with_seed(SEED);
    for topic in &topics {
        for codec in CODECS {
            let producer = topic.producer(&[("compression.type", codec)]);
            send_random(topic, &producer, COUNT, &mut rng);
        }
        assert_eq!(assert_agreement(topic), 2 * CODECS.len() * COUNT);
    }
}

#[test]
fn aborted_and_open_transactions_are_left_out() {
    const COUNT: usize = 10;
    let topic = Topic::new(2);
    let mut rng = Rng::with_seed(SEED);
    let producers = CODECS.map(|codec| {
        let id = unique("producer");
        let settings = [
            ("compression.type", codec),
            ("transactional.id", &id),
            ("transaction.timeout.ms", "600000"),
        ];
        let producer = topic.producer(&settings);
        producer.init_transactions(TIMEOUT).unwrap();
        producer
    });
    let plain = topic.producer(&[]);
    let mut committed = 0;
    for _ in 0..4 {
        for producer in &producers {
            producer.begin_transaction().unwrap();
        }
        for producer in producers.iter().chain([&plain]).chain(&producers) {
            send_random(&topic, producer, COUNT, &mut rng);
        }
        committed += COUNT;
        for producer in &producers {
            if rng.bool() {
                producer.commit_transaction(TIMEOUT).unwrap();
                committed += 2 * COUNT;
            } else {
                producer.abort_transaction(TIMEOUT).unwrap();
            }
        }
    }
    let [open, ..] = &producers;
    open.begin_transaction().unwrap();
    topic.send_with(open, ["open"; 2]);
    topic.send(["behind the open one"; 2]);
    eventually("the markers are written", || {
        topic.messages().len() == committed
    });
    assert_eq!(assert_agreement(&topic), committed);

    open.commit_transaction(TIMEOUT).unwrap();
    eventually("the marker is written", || {
        topic.messages().len() == committed + 4
    });
    assert_agreement(&topic);
}

#[test]
fn compaction_leaves_gaps_and_empty_batches() {
    let settings = [
        ("cleanup.policy", "compact"),
        ("segment.ms", "1"),
        ("min.cleanable.dirty.ratio", "0"),
    ];
    let topic = Topic::on(brokers(), 1, &settings);
    let mut rng = Rng::with_seed(SEED);
    for codec in CODECS {
        // The cleaner keeps each producer's last batch, even when it has emptied it.
        let producer = topic.producer(&[("compression.type", codec)]);
        send_random(&topic, &producer, 40, &mut rng);
    }
    let producer = topic.producer(&[]);
    let mut last_count = 0;
    // The newest segment is never cleaned, so a message that is newer than all others has to start one.
    let later = jiff::Timestamp::now().as_millisecond() + 1000;
    let last = BaseRecord::to(&topic.name).key("last").payload("last");
    producer.send(last.timestamp(later)).unwrap();
    producer.flush(TIMEOUT).unwrap();
    eventually("each key is left once", || {
        let messages = topic.messages();
        let mut keys = sorted(messages.iter().map(Message::key));
        keys.dedup();
        last_count = messages.len();
        keys.len() == last_count
    });
    assert_eq!(assert_agreement(&topic), last_count);
    assert!(last_count <= 51);
}
