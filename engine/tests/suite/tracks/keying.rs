//! A track must stay in one partition.

use super::*;

fn unkeyed_fixes(seconds: std::ops::Range<i64>) -> impl Iterator<Item = String> {
    seconds.flat_map(|second| {
        ["a", "b", "c"].map(|track| fix(track, second, if second < 5 { INSIDE } else { OUTSIDE }))
    })
}

#[test]
fn a_topic_that_is_not_keyed_by_track_stops_the_start_and_the_feed_that_is_shown_rekeys_it() {
    let topic = Topic::new(2);
    topic.send(unkeyed_fixes(0..10));
    let tail = format!("{GEOFENCE}{VISITS}{PRINT_ALERTS}");
    let site = site(&topic.feed(""), &tail);
    site.run("check feed.toml")
        .expect(1)
        .says("not keyed by track");
    let refused = site
        .run("run feed.toml")
        .expect(1)
        .says("not keyed by track");
    assert_eq!(refused.stdout, "");

    let keyed = Topic {
        name: format!("{}-by-track", topic.name),
        ..topic.clone()
    };
    keyed.create(&[]);
    let (_, shown) = refused.stderr.split_once("that it writes:").unwrap();
    site.write("rekey.toml", shown);
    site.run("run rekey.toml --set source.end=latest")
        .expect(0)
        .says("30 events");
    eventually("the copy is there", || keyed.messages().len() == 30);
    site.write("feed.toml", keyed.feed("") + FIXES + &tail);
    let alerts = site.run(RUN_TO_END).expect(0).events();
    assert!(alerts.len() >= 3, "{alerts:?}");
}

#[test]
fn a_track_that_begins_to_alternate_stops_the_running_feed() {
    let topic = Topic::new(2);
    let site = site(
        &topic.feed("consumers = 2"),
        &format!("{GEOFENCE}{VISITS}{PRINT_ALERTS}"),
    );
    let running = site.start("run feed.toml");
    send(&topic, 0, [fix("first", 0, INSIDE)]);
    running.await_events(1);
    topic.send(unkeyed_fixes(0..10));
    running.wait().expect(1).says("not keyed by track");
}

#[test]
fn a_track_that_moves_to_an_added_partition_starts_anew_there() {
    let mut topic = Topic::new(1);
    let site = site(
        &topic.feed(""),
        &format!("{GEOFENCE}{VISITS}{PRINT_ALERTS}"),
    );
    let running = site.start("run feed.toml");
    send(
        &topic,
        0,
        [
            fix("a", 0, INSIDE),
            fix("stays", 0, INSIDE),
            fix("a", 10, INSIDE),
        ],
    );
    running.await_events(2);
    topic.add_partition();
    send(&topic, 1, [fix("a", 20, INSIDE)]);
    running.await_events(3);
    send(&topic, 0, [fix("stays", 30, OUTSIDE)]);
    running.await_events(4);
    let expected = [
        "enter a 0 yard",
        "enter stays 0 yard",
        "enter a 20 yard",
        "exit stays 30 yard for 30",
    ];
    assert_eq!(brief(&running.stop().expect(0).events()), expected);
}
