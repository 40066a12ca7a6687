//! Where a feed starts and ends, `seek`, and offsets that are gone.

use rdkafka::admin::AdminOptions;
use rdkafka::producer::{BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};

use crate::support::*;

#[test]
fn offsets_json_bounds_the_partitions_that_it_names() {
    let topic = Topic::new(3);
    topic.send_ids(0..30);
    let site = topic.site(&format!(
        r#"start = '{{"{0}":{{"0":8,"1":-1}}}}'{1}end = '{{"{0}":{{"2":2}}}}'"#,
        topic.name, '\n'
    ));
    assert_eq!(
        sorted(site.run("run feed.toml").expect(0).ids()),
        [2, 5, 24, 27]
    );
    site.run(r#"run feed.toml --set source.start={"other":{"0":1}}"#)
        .expect(2)
        .says("other partition 0");
}

#[test]
fn times_bound_a_run() {
    let topic = Topic::on(brokers(), 2, &[("retention.ms", "-1")]);
    let producer = topic.producer(&[]);
    for id in 0..10 {
        let text = record(id);
        producer
            .send(
                BaseRecord::<(), _>::to(&topic.name)
                    .partition(0)
                    .timestamp(1_700_000_000_000 + 1000 * id)
                    .payload(&text),
            )
            .unwrap();
    }
    producer.flush(TIMEOUT).unwrap();
    let site = topic.site("start = 2023-11-14T22:13:23Z\nend = '2023-11-14T23:13:26+01:00'");
    assert_eq!(site.run("run feed.toml").expect(0).ids(), [3, 4, 5]);
}

#[test]
fn a_bounded_run_ends_on_markers_and_aborted_records() {
    let topic = Topic::new(2);
    let producer = topic.producer(&[("transactional.id", &topic.name)]);
    producer.init_transactions(TIMEOUT).unwrap();
    for (ids, is_kept) in [(0..4, true), (4..8, false)] {
        producer.begin_transaction().unwrap();
        topic.send_with(&producer, ids.map(record));
        if is_kept {
            producer.commit_transaction(TIMEOUT)
        } else {
            producer.abort_transaction(TIMEOUT)
        }
        .unwrap();
    }
    eventually("the markers are written", || {
        (0..2).all(|at| {
            producer
                .client()
                .fetch_watermarks(&topic.name, at, TIMEOUT)
                .unwrap()
                .1
                == 6
        })
    });
    assert_eq!(
        sorted(
            topic
                .site("end = 'latest'")
                .run("run feed.toml")
                .expect(0)
                .ids()
        ),
        sorted(0..4)
    );
    assert_eq!(topic.committed(), 12);
}

#[test]
fn a_bounded_run_ends_where_offsets_are_compacted_away() {
    let topic = Topic::on(
        brokers(),
        1,
        &[
            ("cleanup.policy", "compact"),
            ("segment.ms", "1"),
            ("min.cleanable.dirty.ratio", "0"),
        ],
    );
    let producer = topic.producer(&[]);
    let send = |key: &str, id| {
        producer
            .send(BaseRecord::to(&topic.name).key(key).payload(&record(id)))
            .unwrap();
        producer.flush(TIMEOUT).unwrap();
    };
    send("kept", 0);
    (1..5).for_each(|id| send("replaced", id));
    let site = topic.site(&format!(r#"end = '{{"{}":{{"0":4}}}}'"#, topic.name));
    eventually("only the first record is left before the end", || {
        send("replaced", 9);
        site.run("run feed.toml --from-start").expect(0).ids() == [0]
    });
    assert_eq!(topic.committed(), 4);
}

#[test]
fn a_bounded_run_ends_on_a_busy_topic() {
    let topic = Topic::new(2);
    topic.send_ids(0..100);
    let site = topic.site("end = 'latest'");
    let producer = topic.producer(&[]);
    let mut sent = 100;
    let mut running = site.start("run feed.toml");
    while running.child.try_wait().unwrap().is_none() {
        topic.send_with(&producer, (sent..sent + 10).map(record));
        sent += 10;
    }
    let first = running.wait().expect(0).ids();
    assert_eq!(
        sorted(
            first
                .into_iter()
                .chain(site.run("run feed.toml").expect(0).ids())
        ),
        sorted(0..sent)
    );
}

#[test]
fn seek_moves_the_position_once_and_only_while_the_feed_is_stopped() {
    let topic = Topic::new(1);
    topic.send_ids(0..10);
    let site = topic.site("");
    let running = site.start("run feed.toml");
    running.await_events(10);
    site.run("seek feed.toml --to earliest")
        .expect(1)
        .says("the feed is running");
    running.stop().expect(0);
    site.run(&format!(
        r#"seek feed.toml --to {{"{}":{{"0":11}}}}"#,
        topic.name
    ))
    .expect(2)
    .says("no offset 11");
    site.run(&format!(
        r#"seek feed.toml --to {{"{}":{{"0":7}}}}"#,
        topic.name
    ))
    .expect(0)
    .says("3 messages will be written again");
    assert_eq!(
        site.run("run feed.toml --set source.end=latest")
            .expect(0)
            .ids(),
        [7, 8, 9]
    );
    assert_eq!(
        site.run("run feed.toml --set source.end=latest --from-start")
            .expect(0)
            .ids(),
        sorted(0..10)
    );
}

#[test]
fn deleted_offsets_are_named_and_never_skipped_to_the_end() {
    let topic = Topic::new(2);
    let site = topic.site("end = 'latest'");
    topic.send_ids(0..6);
    site.run("run feed.toml").expect(0);
    topic.send_ids(6..20);
    let mut before = TopicPartitionList::new();
    before
        .add_partition_offset(&topic.name, 0, Offset::Offset(8))
        .unwrap();
    block_on(topic.admin().delete_records(&before, &AdminOptions::new())).unwrap();
    let seek = format!(
        r#"geosluice seek feed.toml --to '{{"{}":{{"1":3}}}}'"#,
        topic.name
    );
    assert!(
        site.run("run feed.toml")
            .expect(1)
            .says("offsets 3 to 7")
            .says(&seek)
            .stdout
            .is_empty()
    );
    let ran = site
        .run("run feed.toml --set source.fail_on_data_loss=false")
        .expect(0)
        .says("offsets 3 to 7");
    assert_eq!(sorted(ran.ids()), [7, 9, 11, 13, 15, 16, 17, 18, 19]);
}

#[test]
fn a_topic_made_anew_stops_the_feed() {
    let topic = Topic::new(1);
    let site = topic.site("");
    topic.send_ids(0..5);
    let running = site.start("run feed.toml");
    running.await_events(5);
    topic.make_anew();
    topic.send_ids(100..120);
    running.wait().expect(1).says("deleted and recreated");
    site.run("run feed.toml")
        .expect(1)
        .says("deleted and recreated")
        .says("--to earliest");
    site.run("seek feed.toml --to earliest").expect(0);
    assert_eq!(
        site.run("run feed.toml --set source.end=latest")
            .expect(0)
            .ids(),
        sorted(100..120)
    );
}

#[test]
fn a_feed_that_tolerates_loss_reads_a_new_topic_from_its_beginning() {
    let topic = Topic::new(1);
    let site = topic.site("fail_on_data_loss = false");
    topic.send_ids(0..5);
    let running = site.start("run feed.toml");
    running.await_events(5);
    topic.make_anew();
    topic.send_ids(100..120);
    running.wait_until("all have come", || {
        (100..120).all(|id| ids(&running.stdout()).contains(&id))
    });
    running.stop().expect(0).says("deleted and recreated");
}

#[test]
fn an_added_partition_is_read_from_its_beginning() {
    let mut topic = Topic::new(1);
    let site = topic.site("start = 'latest'");
    let running = site.start("run feed.toml");
    running.wait_until("the feed reads", || {
        topic.send_ids(100..101);
        !running.stdout().is_empty()
    });
    topic.add_partition();
    topic.send_ids(0..10);
    running.wait_until("all have come", || {
        ids(&running.stdout()).iter().filter(|&&id| id < 10).count() == 10
    });
}

#[test]
fn a_bounded_run_shows_a_bar_on_a_terminal() {
    let topic = Topic::new(1);
    let site = topic.site("end = 'latest'");
    let run = format!("{} run feed.toml", env!("CARGO_BIN_EXE_geosluice"));
    let shown = output(
        std::process::Command::new("script")
            .current_dir(site.path("."))
            .args(["-qec", &run, "/dev/null"]),
    );
    assert!(
        shown.contains("]   0%") && shown.contains("0 rejects"),
        "{shown}"
    );
}
