//! Puts the workload on a topic, at once or at a steady rate, and measures how late it comes out.

use std::io::BufRead;
use std::ops::Range;
use std::time::{Duration, Instant, SystemTime};

use hdrhistogram::Histogram;
use rdkafka::ClientConfig;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::{Value, json};

use crate::fleet::{Dialect, Fleet, Report};
use crate::{PARTITIONS, Result};

const SEQ_COLUMN: usize = 7;

fn producer(brokers: &str, linger_ms: &str, codec: &str) -> Result<BaseProducer> {
    Ok(ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("linger.ms", linger_ms)
        .set("compression.type", codec)
        .set("enable.idempotence", "true")
        .create()?)
}

fn send(producer: &BaseProducer, topic: &str, partition: usize, value: &str) {
    let partition = partition as i32 % PARTITIONS;
    let record = || {
        BaseRecord::<(), _>::to(topic)
            .partition(partition)
            .payload(value)
    };
    // A send fails while the producer's queue is full.
    while producer.send(record()).is_err() {
        producer.poll(Duration::from_millis(5));
    }
}

fn now_micros() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |since| since.as_micros() as u64)
}

/// Returns the bytes that it sent.
pub fn fill(
    brokers: &str,
    topic: &str,
    messages: usize,
    records_each: usize,
    codec: &str,
) -> Result<usize> {
    let producer = producer(brokers, "5", codec)?;
    let mut fleet = Fleet::reference();
    let mut bytes = 0;
    for message in 0..messages {
        let value: String = (0..records_each)
            .map(|_| Dialect::Plain.line(&fleet.next_report()))
            .collect();
        send(&producer, topic, message, &value);
        bytes += value.len();
    }
    producer.flush(Duration::from_secs(600))?;
    Ok(bytes)
}

/// Sends some of a fleet's reports, each to the partition of its vehicle.
pub fn fill_tracks(
    brokers: &str,
    topic: &str,
    tracks: usize,
    records: Range<usize>,
    records_each: usize,
) -> Result {
    let producer = producer(brokers, "5", "none")?;
    let mut fleet = Fleet::in_united_states(tracks);
    let reports = std::iter::repeat_with(|| fleet.next_report());
    let mut messages = vec![Vec::new(); PARTITIONS as usize];
    for report in reports.take(records.end).skip(records.start) {
        let partition = report.vehicle % messages.len();
        let lines = &mut messages[partition];
        lines.push(Dialect::Plain.line(&report));
        if lines.len() == records_each {
            send(&producer, topic, partition, &lines.concat());
            lines.clear();
        }
    }
    for (partition, lines) in messages.iter().enumerate() {
        if !lines.is_empty() {
            send(&producer, topic, partition, &lines.concat());
        }
    }
    Ok(producer.flush(Duration::from_secs(600))?)
}

/// Each message is one record of 0.9 MB, nearly all of it one letter.
pub fn fill_compressible(brokers: &str, topic: &str, messages: usize) -> Result {
    let producer = producer(brokers, "5", "zstd")?;
    let line = Dialect::Plain.line(&Fleet::reference().next_report());
    // The first field is text.
    let value = "a".repeat(900_000) + &line;
    for message in 0..messages {
        send(&producer, topic, message, &value);
    }
    Ok(producer.flush(Duration::from_secs(600))?)
}

/// Sends one record a message, whose `seq` is the time at which it should have been sent.
pub fn stream(brokers: &str, topic: &str, rate: u64, seconds: u64) -> Result {
    let producer = producer(brokers, "1", "none")?;
    let mut fleet = Fleet::reference();
    // Writing numbers as text would take much of a core. So the lines are made beforehand, and split at a
    // placeholder for `seq`.
    let lines: Vec<_> = (0..50_000)
        .map(|_| {
            Dialect::Plain.line(&Report {
                seq: u64::MAX,
                ..fleet.next_report()
            })
        })
        .collect();
    let parts: Vec<_> = lines
        .iter()
        .filter_map(|line| line.split_once(&u64::MAX.to_string()))
        .collect();
    let began = Instant::now();
    let first = now_micros();
    for (message, (head, tail)) in (0..rate * seconds).zip(parts.iter().cycle()) {
        let due = Duration::from_micros(message * 1_000_000 / rate);
        while due > began.elapsed() {
            std::thread::sleep(Duration::from_micros(500));
            producer.poll(Duration::ZERO);
        }
        send(
            &producer,
            topic,
            due.as_millis() as usize,
            &format!("{head}{}{tail}", first + due.as_micros() as u64),
        );
    }
    Ok(producer.flush(Duration::from_secs(60))?)
}

/// Reads `count` such records from standard input, as CSV or JSON. The first fifth warms up.
pub fn lateness(count: usize) -> Result<Value> {
    let mut micros = Histogram::<u64>::new(3)?;
    let mut line = Vec::new();
    let mut input = std::io::stdin().lock();
    for seen in 0..count {
        line.clear();
        input.read_until(b'\n', &mut line)?;
        let seq = line
            .split(|&byte| byte == b',')
            .nth(SEQ_COLUMN)
            .ok_or("the input has ended")?;
        let due = seq
            .iter()
            .filter(|byte| byte.is_ascii_digit())
            .fold(0, |due, digit| due * 10 + u64::from(digit - b'0'));
        let is_warm = seen >= count / 5;
        micros.record_n(now_micros().saturating_sub(due), u64::from(is_warm))?;
    }
    let millis = |quantile| micros.value_at_quantile(quantile) as f64 / 1000.0;
    Ok(json!({ "count": count, "p50": millis(0.5), "p99": millis(0.99) }))
}
