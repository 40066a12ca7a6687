use std::io::Write;
use std::process::{Command, Stdio};

use geosluice::connectors::kafka::client::ClientSettings;
use geosluice::plan::{Overrides, Plan};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use crate::support::*;

#[test]
fn a_bounded_run_takes_what_is_new() {
    let topic = Topic::new(4);
    let site = topic.site("end = 'latest'");
    let mut kcat = Command::new("kcat")
        .args(["-P", "-b", brokers(), "-t", &topic.name])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    kcat.stdin
        .take()
        .unwrap()
        .write_all((0..500).map(record).collect::<String>().as_bytes())
        .unwrap();
    assert!(kcat.wait().unwrap().success());
    assert_eq!(
        sorted(
            site.run("run feed.toml")
                .expect(0)
                .says("500 events, 0 rejects")
                .says("p99")
                .ids()
        ),
        sorted(0..500)
    );
    assert!(site.run("run feed.toml").expect(0).stdout.is_empty());
    topic.send((5..10).map(|hundred| {
        (hundred * 100..hundred * 100 + 100)
            .map(record)
            .collect::<String>()
    }));
    assert_eq!(
        sorted(site.run("run feed.toml").expect(0).ids()),
        sorted(500..1000)
    );
}

#[test]
fn every_compression_is_read_in_order() {
    let topic = Topic::new(1);
    for (codec, first) in ["gzip", "snappy", "lz4", "zstd"]
        .into_iter()
        .zip((0..).step_by(2000))
    {
        topic.send_with(
            &topic.producer(&[("compression.type", codec)]),
            (first..first + 2000).map(record),
        );
    }
    assert_eq!(
        topic
            .site("end = 'latest'")
            .run("run feed.toml")
            .expect(0)
            .ids(),
        sorted(0..8000)
    );
}

#[test]
fn lanes_share_several_topics_and_repeat_nothing() {
    let first = Topic::new(3);
    let second = Topic::new(2);
    first.send_ids(0..20_000);
    second.send_ids(20_000..30_000);
    let ran = first.site("end = 'latest'\nconsumers = 6").run(&format!(
        "run feed.toml --set source.topics={};{}",
        first.name, second.name
    ));
    assert_eq!(
        sorted(ran.expect(0).says("6 consumers for 5 partitions").ids()),
        sorted(0..30_000)
    );
}

#[test]
fn a_signal_drains_and_commits() {
    let topic = Topic::new(2);
    let site = topic.site("[sink]\ncommit_interval = '1h'");
    for (signal, first) in [("TERM", 0), ("INT", 100)] {
        topic.send_ids(first..first + 100);
        let running = site.start("run feed.toml");
        running.await_events(100);
        running.signal(signal);
        assert_eq!(
            sorted(running.wait().expect(0).ids()),
            sorted(first..first + 100)
        );
        assert_eq!(topic.committed(), first + 100);
    }
}

#[test]
fn a_start_at_latest_is_saved_before_anything_is_read() {
    let topic = Topic::new(2);
    let site = topic.site("start = 'latest'\nend = 'latest'");
    topic.send_ids(0..10);
    assert!(site.run("run feed.toml").expect(0).stdout.is_empty());
    topic.send_ids(10..20);
    assert_eq!(
        sorted(site.run("run feed.toml").expect(0).ids()),
        sorted(10..20)
    );
}

#[test]
fn a_reject_keeps_its_envelope_and_the_partition_moves_on() {
    let topic = Topic::new(1);
    let producer = topic.producer(&[]);
    let headers = OwnedHeaders::new().insert(Header {
        key: "via",
        value: Some("radio"),
    });
    let message = BaseRecord::to(&topic.name)
        .key("k")
        .timestamp(1_700_000_000_000)
        .headers(headers)
        .payload("1,1,1\n2,east,1\n3,1,1");
    producer.send(message).unwrap();
    producer.flush(TIMEOUT).unwrap();
    let site = topic.site("end = 'latest'");
    assert_eq!(site.run("run feed.toml").expect(3).ids(), [1, 3]);
    site.run("run feed.toml").expect(0);
    let wanted = json!({
        "version": 2, "topic": topic.name, "partition": 0, "offset": 0, "record": 2, "field": "x", "cause": "value",
        "reason": "\"east\" is not a number; if it means null, add it to null_values", "raw": "2,east,1",
        "key": "k", "headers": [{ "key": "via", "value": "radio" }], "timestamp": 1_700_000_000_000i64,
        "pass": null, "source_id": null,
    });
    let mut rejects = topic.rejects(&site);
    assert!(rejects[0]["pass"].take().is_string());
    assert!(rejects[0]["source_id"].take().is_string());
    assert_eq!(rejects, [wanted]);
}

#[test]
fn auto_commit_is_overridden_and_named() {
    let topic = Topic::new(1);
    topic.send([record(0), record(1), "bad".into(), record(3), record(4)]);
    let site = topic.site(
        "end = 'latest'\n[source.properties]\nenable.auto.commit = true\nenable.auto.offset.store = true\n\
         [rejects]\nstop = true",
    );
    // A client that commits by itself would move the group past the record that stopped the feed.
    let ran = site
        .run("run feed.toml")
        .expect(1)
        .says("enable.auto.commit is overridden with false");
    assert_eq!(ran.ids(), [0, 1]);
    assert_eq!(topic.committed(), 2);

    // Either of the two alone prevents that, so each is also looked at.
    let plan = Plan::load(Some(&site.path("feed.toml")), &Overrides::default()).unwrap();
    let consumer = ClientSettings::for_source(plan.context())
        .unwrap()
        .consumer(1 << 20);
    assert_eq!(consumer.get("enable.auto.commit"), Some("false"));
    assert_eq!(consumer.get("enable.auto.offset.store"), Some("false"));
}

#[test]
fn a_missing_topic_or_broker_is_named() {
    let site = Topic::new(1).site("");
    site.run("run feed.toml --set source.topics=no-such-topic")
        .expect(1)
        .says("`no-such-topic` does not exist");
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    site.run(&format!("run feed.toml --set source.brokers={closed}"))
        .expect(1)
        .says(&format!("cannot reach Kafka at {closed}"));
}

#[test]
fn a_dry_run_checks_the_file_and_delivers_nothing() {
    let topic = Topic::new(1);
    topic.send_ids(0..5);
    let site = topic.site("");
    let dry_run = "run feed.toml --http 0 --from-start --dry-run";
    assert_eq!(site.run(dry_run).expect(0).stdout, "");
    assert_eq!(topic.committed(), 0);
    site.write("feed.toml", topic.feed("consumer = 2"));
    site.run(dry_run).expect(2).says("source.consumer");
}

/// The handlers crash a thread that is still logging in, but only if it is caught at the right moment.
/// So this asks the dynamic linker whether they have run.
#[test]
fn a_stop_does_not_tear_down_libraries_under_other_threads() {
    let topic = Topic::new(1);
    let site = topic.site("");
    let running = site.spawn(site.command("run feed.toml").env("LD_DEBUG", "files"), None);
    topic.send_ids(0..1);
    running.await_events(1);
    let ran = running.stop().expect(0).says("calling init");
    assert!(!ran.stderr.contains("calling fini"), "{}", ran.stderr);
}
