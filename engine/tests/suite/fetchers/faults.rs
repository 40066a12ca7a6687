//! Responses that are damaged, missing or from an older broker, while a feed runs.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{ApiKey, ApiVersionsResponse, FetchResponse};
use rdkafka::admin::{AdminOptions, NewTopic, TopicReplication};
use rdkafka::producer::{BaseRecord, Producer};

use super::proxy::{Exchange, site_behind_proxy};
use crate::support::*;

type Fault = fn(&mut Exchange);

const BOUNDED: &str = "end = 'latest'";
const FORMAT_AT: usize = 16;

/// Shows `edit` each partition of a fetch that has records.
fn edit_partitions(exchange: &mut Exchange, mut edit: impl FnMut(&mut PartitionData)) {
    if exchange.key != ApiKey::Fetch {
        return;
    }
    exchange.edit(|response: &mut FetchResponse| {
        for topic in &mut response.responses {
            for data in &mut topic.partitions {
                if data.records.as_ref().is_some_and(|bytes| !bytes.is_empty()) {
                    edit(data);
                }
            }
        }
    });
}

fn edit_records(exchange: &mut Exchange, mut edit: impl FnMut(&mut Vec<u8>)) {
    edit_partitions(exchange, |data| {
        let mut bytes = data.records.take().unwrap().to_vec();
        edit(&mut bytes);
        data.records = Some(bytes.into());
    });
}

fn has_records(exchange: &mut Exchange) -> bool {
    let mut has_any = false;
    edit_partitions(exchange, |_| has_any = true);
    has_any
}

fn refuse(exchange: &mut Exchange, error: ResponseError) {
    edit_partitions(exchange, |data| data.error_code = error.code());
}

const PASSING_FAULTS: [Fault; 14] = [
    |exchange| edit_records(exchange, |bytes| *bytes.last_mut().unwrap() ^= 1),
    // The base offset, the length, and the format.
    |exchange| edit_records(exchange, |bytes| bytes[3] ^= 1),
    |exchange| edit_records(exchange, |bytes| bytes[9] ^= 1),
    |exchange| edit_records(exchange, |bytes| bytes[FORMAT_AT] = 0),
    |exchange| edit_records(exchange, |bytes| bytes.truncate(30)),
    |exchange| refuse(exchange, ResponseError::CorruptMessage),
    |exchange| refuse(exchange, ResponseError::NotLeaderOrFollower),
    |exchange| refuse(exchange, ResponseError::KafkaStorageError),
    |exchange| exchange.edit(|response: &mut FetchResponse| response.responses.clear()),
    // The frame's length, and its correlation id.
    |exchange| exchange.frame[0] = 0x7f,
    |exchange| exchange.frame[7] ^= 1,
    |exchange| exchange.frame[8..].fill(0xff),
    // A frame that never ends, and a connection that ends within one.
    |exchange| exchange.frame.truncate(40),
    |exchange| {
        exchange.frame.truncate(40);
        exchange.is_last = true;
    },
];

#[test]
fn after_each_passing_fault_the_records_are_fetched_again_and_come_once() {
    let topic = Topic::new(1);
    let next_fault = Arc::new(Mutex::new(None::<Fault>));
    let pending = Arc::clone(&next_fault);
    let keys = "fetcher = 'direct'\nproperties.'socket.timeout.ms' = 3000";
    let site = site_behind_proxy(&topic, keys, move |exchange| {
        if has_records(exchange)
            && let Some(fault) = pending.lock().unwrap().take()
        {
            fault(exchange);
        }
    });
    let running = site.start("run feed.toml");
    let producer = topic.producer(&[]);
    let mut sent = 0;
    for fault in PASSING_FAULTS {
        *next_fault.lock().unwrap() = Some(fault);
        topic.send_with(&producer, (sent..sent + 10).map(record));
        sent += 10;
        running.await_events(sent as usize);
        assert!(next_fault.lock().unwrap().is_none());
    }
    let ran = running.stop().expect(0);
    assert_eq!(ran.ids(), sorted(0..sent));
    ran.says("its checksum is wrong; fetching it again")
        .says("exceeds the limit");
}

#[test]
fn a_batch_that_stays_damaged_stops_the_feed_just_before_it() {
    let topic = Topic::new(1);
    for id in 0..3 {
        topic.send_ids(id..id + 1);
    }
    let is_damaged = Arc::new(AtomicBool::new(true));
    let still_is = Arc::clone(&is_damaged);
    let site = site_behind_proxy(&topic, BOUNDED, move |exchange| {
        edit_records(exchange, |bytes| {
            if let Some(at) = memchr::memmem::find(bytes, record(1).as_bytes())
                && still_is.load(Ordering::Relaxed)
            {
                bytes[at] = b'7';
            }
        });
    });
    let ran = site.run("run feed.toml").expect(1);
    let ran = ran.says("partition 0: cannot read the batch at offset 1: its checksum is wrong\n");
    assert_eq!(ran.ids(), [0]);
    assert_eq!(topic.committed(), 1);

    is_damaged.store(false, Ordering::Relaxed);
    assert_eq!(site.run("run feed.toml").expect(0).ids(), [1, 2]);
}

/// Has the broker seem to know a request only up to `version`.
fn limit_version(exchange: &mut Exchange, request: ApiKey, version: i16) {
    if exchange.key != ApiKey::ApiVersions {
        return;
    }
    exchange.edit(|response: &mut ApiVersionsResponse| {
        for api in &mut response.api_keys {
            if api.api_key == request as i16 {
                api.max_version = version;
            }
        }
    });
}

#[test]
fn every_version_since_kafka_2_3_is_spoken() {
    let topic = Topic::new(2);
    topic.send_ids(0..10);
    for (version, metadata_version) in [
        (11, 7),
        (11, 8),
        (12, 9),
        (13, 10),
        (14, 11),
        (15, 12),
        (16, 12),
    ] {
        let fetches = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&fetches);
        let site = site_behind_proxy(&topic, BOUNDED, move |exchange| {
            limit_version(exchange, ApiKey::Fetch, version);
            limit_version(exchange, ApiKey::Metadata, metadata_version);
            if exchange.key == ApiKey::Fetch && exchange.version == version {
                counter.fetch_add(1, Ordering::Relaxed);
            }
        });
        let ran = site.run("run feed.toml --from-start").expect(0);
        assert_eq!(sorted(ran.ids()), sorted(0..10));
        assert!(fetches.load(Ordering::Relaxed) > 0);
    }
}

#[test]
fn an_old_broker_or_an_old_record_format_goes_to_librdkafka() {
    let causes: [(Fault, &str); 3] = [
        (
            |exchange| limit_version(exchange, ApiKey::Fetch, 10),
            "11..=16 of Fetch",
        ),
        (
            |exchange| refuse(exchange, ResponseError::UnsupportedCompressionType),
            "UnsupportedCompressionType",
        ),
        (
            |exchange| edit_records(exchange, |bytes| bytes[FORMAT_AT] = 1),
            "record format 1",
        ),
    ];
    for (meddle, cause) in causes {
        let topic = Topic::new(2);
        topic.send_ids(0..10);
        let site = site_behind_proxy(&topic, BOUNDED, meddle);
        site.run("run feed.toml --set source.fetcher=direct")
            .expect(1)
            .says(cause)
            .says("remove source.fetcher");
        site.run("check feed.toml").expect(0).says("10 events");
        let ran = site.run("run feed.toml").expect(0).says(cause);
        assert_eq!(
            sorted(ran.says("fetching with librdkafka").ids()),
            sorted(0..10)
        );
    }
}

#[test]
fn a_rack_goes_to_librdkafka() {
    let topic = Topic::new(1);
    topic.send_ids(0..3);
    let site = topic.site("end = 'latest'\nproperties.'client.rack' = 'north'");
    site.run("run feed.toml --set source.fetcher=direct")
        .expect(2)
        .says("does not support client.rack");
    let ran = site.run("run feed.toml").expect(0);
    assert_eq!(ran.says("fetching with librdkafka").ids(), [0, 1, 2]);
}

#[test]
fn no_request_is_sent_during_the_pause_that_a_quota_asks_for() {
    const THROTTLE: Duration = Duration::from_millis(1500);
    let topic = Topic::new(1);
    topic.send_ids(0..3);
    let times = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&times);
    let site = site_behind_proxy(&topic, BOUNDED, move |exchange| {
        let mut seen = seen.lock().unwrap();
        if exchange.key == ApiKey::Fetch && seen.is_empty() {
            exchange.edit(|response: &mut FetchResponse| {
                response.responses.clear();
                response.throttle_time_ms = THROTTLE.as_millis() as i32;
            });
        }
        if exchange.key == ApiKey::Fetch || !seen.is_empty() {
            seen.push(Instant::now());
        }
    });
    let ran = site.run("run feed.toml").expect(0).says("a quota");
    assert_eq!(ran.ids(), [0, 1, 2]);
    let times = times.lock().unwrap();
    assert!(times[1] - times[0] >= THROTTLE);
}

#[test]
fn a_fetch_that_a_quota_never_lets_through_is_made_smaller() {
    let topic = Topic::new(1);
    let message: String = (0..5000).map(record).collect();
    let producer = topic.producer(&[("batch.num.messages", "1")]);
    topic.send_with(&producer, std::iter::repeat_n(message, 40));
    let keys = "end = 'latest'\n[sink]\ntype = 'null'";
    let site = site_behind_proxy(&topic, keys, |exchange| {
        if exchange.key == ApiKey::Fetch && exchange.frame.len() > 500_000 {
            exchange.edit(|response: &mut FetchResponse| {
                response.responses.clear();
                response.throttle_time_ms = 10;
            });
        }
    });
    site.run("run feed.toml").expect(0).says("200000 events");
    let small_limit = r#"source.properties={"receive.message.max.bytes":"400000"}"#;
    let ran = site.run(&format!("run feed.toml --from-start --set {small_limit}"));
    let ran = ran.expect(0).says("200000 events");
    assert!(!ran.stderr.contains("exceeds the limit"), "{}", ran.stderr);
}

#[test]
fn a_partition_that_cannot_be_fetched_shows_in_the_log_and_in_health() {
    let topic = Topic::new(1);
    topic.send_ids(0..3);
    let is_refused = Arc::new(AtomicBool::new(true));
    let still_is = Arc::clone(&is_refused);
    let site = site_behind_proxy(&topic, "", move |exchange| {
        if still_is.load(Ordering::Relaxed) {
            refuse(exchange, ResponseError::NotLeaderOrFollower);
        }
    });
    let running = site.start("run feed.toml --http 0");
    let health = || http(running.http_port(), "GET /healthz", "");
    running.wait_until("it is unhealthy", || health().0 == 503);
    assert!(health().1.contains("a partition cannot be fetched"));
    is_refused.store(false, Ordering::Relaxed);
    running.await_events(3);
    running.wait_until("it is healthy", || health().0 == 200);
    running
        .stop()
        .expect(0)
        .says("partition 0: no fetch has succeeded");
}

#[test]
fn a_frozen_or_dead_leader_holds_up_only_its_own_partition() {
    let cluster = Cluster::of_three();
    let topic = Topic {
        name: unique("topic"),
        brokers: cluster.brokers.clone(),
        partitions: 3,
    };
    let replicas = TopicReplication::Variable(&[&[1], &[2], &[3]]);
    let new = NewTopic::new(&topic.name, 3, replicas).set("min.insync.replicas", "1");
    block_on(topic.admin().create_topics([&new], &AdminOptions::new())).unwrap();
    topic.await_leaders();
    // With no timeout in sight, only the other brokers' own connections can bring their records.
    let site = topic.site("fetcher = 'direct'\nproperties.'socket.timeout.ms' = 300000");
    let running = site.start("run feed.toml");
    topic.send_ids(0..3);
    running.wait_until("it has committed", || topic.committed() == 3);
    let coordinator = cluster.coordinator_of(&format!("geosluice-{}", topic.name));
    let victim = coordinator.unwrap() % 3 + 1;

    let producer = topic.producer(&[]);
    let mut sent = 3;
    let mut send_to = |node: i32| {
        let value = record(sent);
        let message = BaseRecord::<(), _>::to(&topic.name).partition(node - 1);
        producer.send(message.payload(&value)).unwrap();
        producer.flush(TIMEOUT).unwrap();
        sent += 1;
        running.await_events(sent as usize);
    };
    let others = || (1..=3).filter(move |&node| node != victim);
    (1..=3).for_each(&mut send_to);
    cluster.signal(victim, "STOP");
    others().for_each(&mut send_to);
    cluster.control(&format!("kill {victim}"));
    others().for_each(&mut send_to);
    cluster.control(&format!("start {victim}"));
    send_to(victim);
    assert_eq!(sorted(running.stop().expect(0).ids()), sorted(0..sent));
}
