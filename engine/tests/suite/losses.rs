//! Records and positions that Kafka loses, while a feed is stopped, paused or running.

use std::io::Read;
use std::process::Stdio;

use rdkafka::admin::{AdminOptions, NewTopic, TopicReplication};
use rdkafka::producer::Producer;
use rdkafka::{Offset, TopicPartitionList};

use crate::support::*;

const TOLERANT: &str = "--set source.fail_on_data_loss=false";
const SHORT_SESSION: &str = "properties.'session.timeout.ms' = 3000";

/// Its one partition is on the nodes 1 and 2, and the second may lead without being in sync.
fn fragile_topic(cluster: &Cluster) -> Topic {
    let topic = Topic {
        name: unique("topic"),
        brokers: cluster.brokers.clone(),
        partitions: 1,
    };
    let new = NewTopic::new(&topic.name, 1, TopicReplication::Variable(&[&[1, 2]]))
        .set("min.insync.replicas", "1")
        .set("unclean.leader.election.enable", "true");
    block_on(topic.admin().create_topics([&new], &AdminOptions::new())).unwrap();
    topic.await_leaders();
    topic
}

#[test]
fn an_unclean_election_is_named_and_the_feed_resumes_at_the_cut() {
    let cluster = Cluster::of_three();
    let topic = fragile_topic(&cluster);
    let out = Topic::on(&cluster.brokers, 1, &[]);
    let database = Database::shared();
    let site = Site::new();
    let feeds = [
        ("kafka", out.sink()),
        ("lake", LAKE.into()),
        ("table", database.sink(&topic.name)),
        ("paused", String::new()),
        ("running", String::new()),
        ("queued", "fetcher = 'librdkafka'".into()),
        ("tolerant", "fail_on_data_loss = false".into()),
    ];
    for (name, rest) in &feeds {
        let feed = topic.feed(rest).replacen(&topic.name, name, 1);
        site.write(&format!("{name}.toml"), feed + DEFINITION);
    }
    let bounded = |name: &str| site.run(&format!("run {name}.toml --set source.end=latest"));

    topic.send_ids(0..100);
    cluster.control("stop 2");
    topic.send_ids(100..200);
    let unbounded = ["paused", "running", "queued", "tolerant"];
    let [paused, running, queued, tolerant] =
        unbounded.map(|name| site.start(&format!("run {name}.toml")));
    for name in ["kafka", "lake", "table"] {
        bounded(name).expect(0);
    }
    for name in unbounded {
        eventually("it has committed", || {
            topic.committed_by(&format!("geosluice-{name}")) == Some(200)
        });
    }
    paused.signal("STOP");
    cluster.control("kill 1");
    cluster.control("start 2");
    eventually("the other node leads", || {
        cluster.leader_of(&topic.name, 0) == Some(2)
    });
    topic.send_ids(200..500);
    assert_eq!(topic.end(), 400);
    paused.signal("CONT");

    let cut = "truncated at offset 100";
    for (name, node) in [("paused", paused), ("running", running), ("queued", queued)] {
        let ran = node.wait().expect(1).says(cut);
        assert_eq!(ran.ids(), sorted(0..200));
        site.follow_advice(&ran, 0).expect(0);
        assert_eq!(bounded(name).expect(0).ids(), sorted(200..500));
    }
    tolerant.await_events(500);
    assert_eq!(tolerant.stop().expect(0).says(cut).ids(), sorted(0..500));
    for name in ["kafka", "lake"] {
        site.follow_advice(&bounded(name).expect(1).says(cut), 0)
            .expect(0);
        bounded(name).expect(0);
    }
    site.run(&format!(
        "run table.toml --set source.end=latest {TOLERANT}"
    ))
    .expect(0)
    .says(cut);
    out.await_ids(sorted(0..500));
    assert_eq!(parquet_ids(&site.path("lake")), sorted(0..500));
    assert_eq!(database.ids(&topic.name), sorted(0..500));
}

#[test]
fn a_clean_change_of_leader_is_no_loss_even_between_a_record_and_its_marker() {
    let cluster = Cluster::of_three();
    let topic = fragile_topic(&cluster);
    let site = topic.site("");
    let running = site.start("run feed.toml");
    let producer = topic.producer(&[("transactional.id", &topic.name)]);
    producer.init_transactions(TIMEOUT).unwrap();
    producer.begin_transaction().unwrap();
    topic.send_with(&producer, (0..10).map(record));
    cluster.control("stop 1");
    producer.commit_transaction(TIMEOUT).unwrap();
    running.wait_until("it has passed the marker", || topic.committed() == 11);
    assert_eq!(running.stop().expect(0).ids(), sorted(0..10));

    cluster.control("start 1");
    eventually("the first node leads again", || {
        cluster.leader_of(&topic.name, 0) == Some(1)
    });
    topic.send_ids(10..20);
    assert_eq!(
        site.run("run feed.toml --set source.end=latest")
            .expect(0)
            .ids(),
        sorted(10..20)
    );
}

#[test]
fn retention_that_overtakes_a_running_feed_is_named_and_can_be_passed() {
    const MESSAGES: i64 = 40_000;
    for is_tolerant in [true, false] {
        let topic = Topic::new(1);
        let padding = " ".repeat(500);
        topic.send((0..MESSAGES).map(|id| format!("{id},1,1{padding}")));
        let site = topic.site(&format!("fail_on_data_loss = {}", !is_tolerant));
        // The pipe holds the feed up, with most of the topic unfetched.
        let mut running = site.spawn(
            &mut site.command("run feed.toml --memory 16MiB"),
            Some(Stdio::piped()),
        );
        let mut pipe = running.child.stdout.take().unwrap();
        let mut first = [0];
        pipe.read_exact(&mut first).unwrap();
        let mut before = TopicPartitionList::new();
        before
            .add_partition_offset(&topic.name, 0, Offset::Offset(MESSAGES - 100))
            .unwrap();
        block_on(topic.admin().delete_records(&before, &AdminOptions::new())).unwrap();
        let reader =
            std::thread::spawn(move || std::io::read_to_string(first.chain(pipe)).unwrap());

        let ran = if is_tolerant {
            running.wait_until("it has caught up", || topic.committed() == MESSAGES);
            running.stop().expect(0)
        } else {
            running.wait().expect(1)
        };
        let printed = ids(&reader.join().unwrap());
        let read = printed.iter().filter(|&&id| id < MESSAGES - 100).count() as i64;
        ran.says(&format!(
            "offsets {read} to {} were deleted",
            MESSAGES - 101
        ));
        let rest = if is_tolerant {
            MESSAGES - 100..MESSAGES
        } else {
            0..0
        };
        assert_eq!(printed, sorted((0..read).chain(rest)));
    }
}

#[test]
fn a_feed_whose_group_was_deleted_neither_skips_nor_repeats() {
    for start in ["latest", "earliest"] {
        let topic = Topic::new(2);
        let out = Topic::new(1);
        let site = topic.site(&format!(
            "start = '{start}'\nend = 'latest'\n{}",
            out.sink()
        ));
        site.run("run feed.toml").expect(0);
        topic.send_ids(0..10);
        site.run("run feed.toml").expect(0);

        topic.send_ids(10..20);
        topic.delete_group();
        site.run("check feed.toml")
            .expect(1)
            .says("expired or were deleted");
        let refused = site
            .run("run feed.toml")
            .expect(1)
            .says("expired or were deleted");
        site.follow_advice(&refused, 0).expect(0);
        site.run("run feed.toml").expect(0);

        topic.send_ids(20..30);
        topic.delete_group();
        site.run(&format!("run feed.toml {TOLERANT}"))
            .expect(0)
            .says("expired or were deleted");
        out.await_ids(sorted(0..30));
    }
}

#[test]
fn a_paused_feed_notices_that_its_group_was_deleted_with_no_state_folder() {
    let topic = Topic::new(1);
    topic.send_ids(0..10);
    let site = topic.site(&format!(
        "fail_on_data_loss = false\n{SHORT_SESSION}\n[rejects]\npath = '/dev/null'"
    ));
    let running = site.start("run feed.toml --state-dir /dev/null/none");
    running.wait_until("it has committed", || topic.committed() == 10);
    std::thread::sleep(std::time::Duration::from_millis(500));
    running.signal("STOP");
    topic.delete_group();
    topic.send_ids(10..20);
    running.signal("CONT");
    running.wait_until("it has committed again", || topic.committed() == 20);
    let ran = running.stop().expect(0).says("expired or were deleted");
    assert_eq!(ran.ids().iter().filter(|&&id| id < 10).count(), 10);
}

#[test]
fn nothing_is_committed_from_a_topic_that_was_recreated_under_a_paused_feed() {
    let database = Database::shared();
    let topic = Topic::new(1);
    topic.send_ids(0..100);
    let sink = database.sink(&topic.name);
    // The swap is quick, and so is the client to follow it, so that a check once a second comes too late.
    let properties = "'topic.metadata.refresh.interval.ms' = 100\n'fetch.error.backoff.ms' = 10\n'fetch.wait.max.ms' = 10";
    let site = topic.site(&format!(
        "[source.properties]\n{properties}\n{sink}commit_interval = '50ms'"
    ));
    let admin = topic.admin();
    admin.inner().fetch_metadata(None, TIMEOUT).unwrap();
    let running = site.start("run feed.toml");
    running.wait_until("the old rows are there", || {
        database.ids(&topic.name).len() == 100
    });
    running.signal("STOP");
    block_on(admin.delete_topics(&[&topic.name], &AdminOptions::new())).unwrap();
    let new = NewTopic::new(&topic.name, 1, TopicReplication::Fixed(1));
    block_on(admin.create_topics([&new], &AdminOptions::new())).unwrap()[0]
        .as_ref()
        .unwrap();
    let mut hasty = topic.client();
    hasty
        .set("retry.backoff.ms", "10")
        .set("allow.auto.create.topics", "false");
    topic.send_with(&hasty.create().unwrap(), (100..400).map(record));
    running.signal("CONT");
    let stopped = running.wait().expect(1).says("deleted and recreated");
    assert_eq!(database.ids(&topic.name), sorted(0..100));
    site.follow_advice(&stopped, 0).expect(0);
    site.run("run feed.toml --set source.end=latest").expect(0);
    assert_eq!(database.ids(&topic.name), sorted(0..400));
}

#[test]
fn a_partition_that_only_an_earlier_topic_had_can_be_added_again() {
    let mut topic = Topic::new(2);
    let site = topic.site(&format!("end = 'latest'\n{LAKE}"));
    topic.send_ids(0..10);
    site.run("run feed.toml").expect(0);
    topic.partitions = 1;
    topic.make_anew();
    site.follow_advice(&site.run("run feed.toml").expect(1), 0)
        .expect(0);
    topic.add_partition();
    topic.send_ids(10..30);
    site.run("run feed.toml").expect(0);
    assert_eq!(parquet_ids(&site.path("lake")), sorted(0..30));
}
