//! Feeds that share a name, a group or a sink without being replicas.

use crate::support::*;

#[test]
fn a_second_feed_in_the_group_with_another_sink_is_refused_and_a_replica_is_not() {
    let database = Database::shared();
    let topic = Topic::new(4);
    let site = topic.site(&format!(
        "properties.'client.id' = 'fleet'\n{}",
        database.sink(&topic.name)
    ));
    let first = site.start("run feed.toml");
    topic.send_ids(0..100);
    first.wait_until("the rows are there", || {
        database.ids(&topic.name).len() == 100
    });

    let other_table = unique("other");
    let same_name = site.start(&format!("run feed.toml --set sink.table={other_table}"));
    let same_group = site.start(&format!(
        "run feed.toml --set name=other --set source.group_id=geosluice-{} --set sink.type=stdout",
        topic.name
    ));
    // A replica may reach the database by another name.
    let replica = site.start(&format!(
        "run feed.toml --set sink.url={}",
        database.url.replace("127.0.0.1", "localhost")
    ));
    topic.send_ids(100..400);
    for rival in [same_name, same_group] {
        assert!(
            rival
                .wait()
                .expect(2)
                .says("another sink")
                .stdout
                .is_empty()
        );
    }
    topic.send_ids(400..500);
    first.wait_until("all rows are there", || topic.committed() == 500);
    assert!(!replica.stop().expect(0).stderr.contains(": 0 events"));
    first.stop().expect(0);
    assert_eq!(database.ids(&topic.name), sorted(0..500));
    assert!(database.ids(&other_table).is_empty());
}

#[test]
fn of_two_feeds_that_start_at_once_one_gets_every_record() {
    let topic = Topic::new(4);
    topic.send_ids(0..400);
    let site = topic.site(&format!("{LAKE}commit_interval = '200ms'"));
    let folders = ["a", "b"];
    let mut nodes =
        folders.map(|folder| site.start(&format!("run feed.toml --set sink.path={folder}")));
    let mut refused = None;
    eventually("one has ended", || {
        refused = nodes
            .iter_mut()
            .position(|node| node.child.try_wait().unwrap().is_some());
        refused.is_some()
    });
    let refused = refused.unwrap();
    eventually("the other has committed", || topic.committed() == 400);
    assert!(nodes[refused].stderr().contains("another sink"));
    assert_eq!(
        parquet_ids(&site.path(folders[1 - refused])),
        sorted(0..400)
    );
}

#[test]
fn feeds_of_one_process_may_share_a_group_only_for_different_topics() {
    let first = Topic::new(2);
    let second = Topic::new(2);
    first.send_ids(0..10);
    second.send_ids(10..20);
    let keys = format!("group_id = '{}'\nend = 'latest'", unique("group"));
    let site = first.site(&keys);
    site.write(
        "lake.toml",
        second.feed(&format!("{keys}\n{LAKE}")) + DEFINITION,
    );
    site.run(&format!(
        "run feed.toml lake.toml --set source.topics={}",
        first.name
    ))
    .expect(2)
    .says("split the partitions");
    assert_eq!(
        sorted(site.run("run feed.toml lake.toml").expect(0).ids()),
        sorted(0..10)
    );
    assert_eq!(parquet_ids(&site.path("lake")), sorted(10..20));
}

#[test]
fn a_renamed_feed_does_not_write_to_its_topic_again() {
    let topic = Topic::new(2);
    let out = Topic::new(1);
    topic.send_ids(0..10);
    let site = topic.site(&format!("end = 'latest'\n{}", out.sink()));
    site.run("run feed.toml").expect(0);
    topic.send_ids(10..20);
    site.rename_feed(&topic.name, &unique("renamed"));
    let refused = site
        .run("run feed.toml")
        .expect(1)
        .says(&format!("the feed `{}`", topic.name));
    site.follow_advice(&refused, 0).expect(0);
    site.run("run feed.toml").expect(0);
    out.await_ids(sorted(0..20));
}

#[test]
fn two_feeds_of_one_name_cannot_take_turns() {
    let topic = Topic::new(2);
    let first = Topic::new(1);
    let second = Topic::new(1);
    let site = topic.site(&format!("end = 'latest'\n{}", second.sink()));
    let to_first = format!("run feed.toml --set sink.topic={}", first.name);
    topic.send_ids(0..10);
    site.run(&to_first).expect(0);
    // A feed may change its sink, and the new one starts where the group stands.
    topic.send_ids(10..20);
    site.run("run feed.toml").expect(0);
    second.await_ids(sorted(10..20));

    topic.send_ids(20..30);
    let refused = site
        .run(&to_first)
        .expect(1)
        .says("later offsets for another sink");
    site.follow_advice(&refused, 0).expect(0);
    site.run(&to_first).expect(0);
    first.await_ids(sorted(0..30));
}
