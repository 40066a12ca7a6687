//! Brokers that die under running feeds, and clusters that look alike.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;

use crate::support::*;

/// Sends ids from 0 up until it is told to stop, and returns how many.
fn keep_sending(topic: &Topic, is_over: &AtomicBool) -> i64 {
    let producer = topic.producer(&[]);
    let mut sent = 0;
    while !is_over.load(Ordering::Relaxed) {
        topic.send_with(&producer, (sent..sent + 30).map(record));
        sent += 30;
        std::thread::sleep(Duration::from_millis(20));
    }
    sent
}

#[test]
fn transactional_feeds_go_on_after_their_coordinator_is_killed() {
    const FEEDS: usize = 6;
    let cluster = Cluster::of_three();
    let topic = Topic::on(&cluster.brokers, 3, &[]);
    let outs = [(); FEEDS].map(|()| Topic::on(&cluster.brokers, 1, &[]));
    let groups = outs.each_ref().map(|out| format!("geosluice-{}", out.name));
    let mut coordinator = None;
    // The first question about a group makes the topic that holds the groups.
    topic.committed();
    eventually("the group has a coordinator", || {
        coordinator = cluster.coordinator_of(&groups[0]);
        coordinator.is_some()
    });
    let victim = coordinator.unwrap();
    let site = Site::new();
    for out in &outs {
        let feed = topic.feed(&out.sink()).replacen(&topic.name, &out.name, 1);
        // The one broker that the feeds know of is the one that dies.
        let feed = feed.replace(&cluster.brokers, cluster.address_of(victim));
        site.write(&format!("{}.toml", out.name), feed + DEFINITION);
    }
    let files = outs.each_ref().map(|out| format!("{}.toml", out.name));
    let running = site.start(&format!("run {}", files.join(" ")));
    let await_commits = |past: i64| {
        let all_are_past = || {
            groups
                .iter()
                .all(|group| topic.committed_by(group).is_some_and(|sum| sum > past))
        };
        running.wait_until("every feed has committed", all_are_past);
    };

    let is_over = AtomicBool::new(false);
    let sent = std::thread::scope(|scope| {
        let producer = scope.spawn(|| keep_sending(&topic, &is_over));
        let ending = SetOnDrop(&is_over);
        await_commits(0);
        let before = topic.end();
        cluster.control(&format!("kill {victim}"));
        let killed_at = Instant::now();
        await_commits(before + 3000);
        assert!(killed_at.elapsed() < Duration::from_secs(60));
        drop(ending);
        producer.join().unwrap()
    });
    await_commits(sent - 1);
    running.stop().expect(0);
    for out in &outs {
        out.await_ids(sorted(0..sent));
    }
}

#[test]
fn a_feed_takes_over_partitions_after_its_coordinator_has_moved_to_a_living_broker() {
    let cluster = Cluster::of_three();
    let topic = Topic::on(&cluster.brokers, 2, &[]);
    let group = format!("geosluice-{}", topic.name);
    topic.committed();
    let mut preferred = None;
    eventually("the group has a coordinator", || {
        preferred = cluster.coordinator_of(&group);
        preferred.is_some()
    });
    cluster.control(&format!("stop {}", preferred.unwrap()));
    let site = topic.site("");
    let running = site.start("run feed.toml");
    topic.send_ids(0..10);
    running.wait_until("it has committed", || topic.committed() == 10);
    cluster.control("start");
    eventually("the coordinator has moved back", || {
        cluster.coordinator_of(&group) == preferred
    });

    // The other node's coming and going makes the first claim its partitions again.
    let other = site.start("run feed.toml --http 0");
    other.wait_until("it has joined", || {
        http(other.http_port(), "GET /readyz", "").0 == 200
    });
    other.stop().expect(0);
    topic.send_ids(10..20);
    running.wait_until("it has committed again", || topic.committed() == 20);
}

#[test]
fn another_cluster_with_the_same_id_gets_the_records() {
    let topic = Topic::new(1);
    let id = topic.group().client().fetch_cluster_id(TIMEOUT).unwrap();
    let twin = Cluster::single_with_id(&id);
    let out = Topic::on(&twin.brokers, 1, &[]);
    // Even a topic of the same name does not make it the same cluster.
    let namesake = Topic {
        name: topic.name.clone(),
        brokers: twin.brokers.clone(),
        partitions: 1,
    };
    namesake.create(&[]);
    topic.send_ids(0..10);
    let site = topic.site(&format!(
        "end = 'latest'\n{}brokers = '{}'",
        out.sink(),
        twin.brokers
    ));
    site.run("run feed.toml").expect(0).says("another cluster");
    assert_eq!(ids(&out.lines()), sorted(0..10));
    assert_eq!(topic.committed(), 10);
}
