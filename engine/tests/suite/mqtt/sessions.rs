//! The session at the broker: its loss, its subscriptions, and their retained messages.

use std::path::PathBuf;

use super::Broker;
use super::proxy::{Passes, Proxy};
use crate::support::*;

const LOST: &str = "has lost the session of the client `geosluice-route`";

fn broker_with_feed() -> Broker {
    let broker = Broker::new();
    broker.feed(DEFINITION);
    broker
}

#[track_caller]
fn await_id(running: &Running, id: i64) {
    running.wait_until("the event has come", || {
        ids(&running.stdout()).contains(&id)
    });
}

/// Publishes `id`, stops the feed once that has come, and returns the ids of the whole run.
#[track_caller]
fn finish(broker: &Broker, running: Running, topic: &str, id: i64) -> Vec<i64> {
    broker.send(topic, 1, id..id + 1);
    await_id(&running, id);
    sorted(running.stop().expect(0).ids())
}

/// Ends the feed's connection, and waits until the broker has answered the next.
fn reconnect(broker: &Broker, proxy: &Proxy, running: &Running, passes: Passes) {
    let answers = || broker.logged("Sending CONNACK to geosluice-route");
    let before = answers();
    proxy.cut(passes);
    running.wait_until("it connects again", || answers() > before);
}

fn records(broker: &Broker) -> Vec<PathBuf> {
    let pattern = broker.site.path("route.mqtt-*.json");
    let paths = glob::glob(pattern.to_str().unwrap()).unwrap();
    paths.flatten().collect()
}

#[test]
fn a_session_lost_during_a_run_stops_every_run_until_it_is_accepted() {
    let mut broker = broker_with_feed();
    let running = broker.start("run feed.toml");
    broker.restart();
    let ran = running.wait().expect(1).says(LOST);
    ran.says("geosluice seek FEED.toml --to latest");

    broker.send("t", 1, 0..3);
    broker.site.run("run feed.toml").expect(1).says(LOST);
    broker.site.run("seek feed.toml --to earliest").expect(2);
    broker.site.run("seek feed.toml --to latest").expect(0);
    let running = broker.start("run feed.toml");
    assert_eq!(finish(&broker, running, "t", 3), [0, 1, 2, 3]);

    broker.restart();
    broker.site.run("run feed.toml").expect(1).says(LOST);
}

#[test]
fn a_lost_session_can_be_a_warning() {
    let mut broker = broker_with_feed();
    let running = broker.start("run feed.toml --set source.fail_on_data_loss=false");
    broker.restart();
    running.wait_until("it has subscribed", || broker.logged("Sending SUBACK") > 0);
    assert!(running.stderr().contains(LOST));
    assert_eq!(finish(&broker, running, "t", 0), [0]);
}

#[test]
fn a_loss_behind_an_unanswered_connect_is_not_silent() {
    let mut broker = Broker::new();
    let proxy = Proxy::to(broker.ports[0]);
    broker.feed_at(proxy.port, DEFINITION);
    broker.start("run feed.toml").stop().expect(0);
    broker.restart();
    proxy.cut(Passes::Connect);
    let killed = broker.site.start("run feed.toml");
    killed.wait_until("it has a session", || broker.logged("Sending CONNACK") > 0);
    drop(killed);

    proxy.cut(Passes::All);
    let running = broker.start("run feed.toml");
    assert!(running.stderr().contains("may have been lost"));
    assert_eq!(finish(&broker, running, "t", 0), [0]);
}

#[test]
fn a_kill_before_the_subscription_leaves_none_out() {
    let broker = Broker::new();
    let proxy = Proxy::to(broker.ports[0]);
    broker.feed_at(proxy.port, DEFINITION);
    broker.retain("t", 0, 0);
    proxy.cut(Passes::ConnectAndAnswer);
    let killed = broker.site.start("run feed.toml");
    killed.wait_until("it has a session", || {
        broker.logged("Sending CONNACK to geosluice-route") > 0
    });
    std::thread::sleep(std::time::Duration::from_millis(500));
    drop(killed);

    proxy.cut(Passes::All);
    let running = broker.start("run feed.toml");
    assert_eq!(finish(&broker, running, "t", 1), [0, 1]);
}

#[test]
fn retained_messages_come_once_for_each_filter() {
    let broker = Broker::new();
    let proxy = Proxy::to(broker.ports[0]);
    broker.feed_at(proxy.port, DEFINITION);
    broker.retain("a/0", 0, 0);
    broker.retain("a/1", 1, 1);
    broker.retain("b/2", 1, 2);
    let running = broker.start("run feed.toml --set source.topics=a/#");
    running.await_events(2);
    assert_eq!(finish(&broker, running, "a/x", 10), [0, 1, 10]);

    let running = broker.start("run feed.toml --set source.topics=a/#,b/#");
    await_id(&running, 2);
    // Time for the acknowledgement to pass the proxy.
    std::thread::sleep(std::time::Duration::from_secs(1));
    reconnect(&broker, &proxy, &running, Passes::All);
    std::thread::sleep(std::time::Duration::from_secs(1));
    reconnect(&broker, &proxy, &running, Passes::Connect);
    reconnect(&broker, &proxy, &running, Passes::All);
    // After the unanswered CONNECT, it subscribes again to be sure.
    running.wait_until("it has subscribed", || broker.logged("Sending SUBACK") >= 3);
    assert_eq!(finish(&broker, running, "a/x", 11), [2, 11]);

    let running = broker
        .site
        .start("run feed.toml --set source.topics=a/#,b/#");
    assert_eq!(finish(&broker, running, "a/x", 12), [12]);
}

#[test]
fn retained_messages_survive_a_kill_before_their_commit() {
    let broker = broker_with_feed();
    broker.retain("a", 0, 0);
    broker.retain("b", 1, 1);
    let killed = broker.start_stalled("run feed.toml");
    killed.wait_until("they have come", || broker.logged("Sending PINGRESP") > 1);
    drop(killed);

    let running = broker.site.start("run feed.toml");
    await_id(&running, 0);
    await_id(&running, 1);
}

/// Goes from `old` and `kept` to `kept` and `new`, with messages waiting for the first two.
fn change_topics(forgets_state: bool) {
    let broker = broker_with_feed();
    let before = "run feed.toml --set source.topics=old/+/x/#,kept/#";
    broker.start(before).stop().expect(0);
    broker.send("old/1/x/y", 1, 100..130);
    broker.send("kept/é", 1, 0..2);
    if forgets_state {
        for path in records(&broker) {
            std::fs::remove_file(path).unwrap();
        }
    }

    let running = broker.start("run feed.toml --set source.topics=kept/#,été/+");
    await_id(&running, 1);
    assert_eq!(finish(&broker, running, "été/1", 2), [0, 1, 2]);
    let sent = broker.logged("Sending PUBLISH");
    broker.send("old/2/x", 1, 200..201);
    let running = broker
        .site
        .start("run feed.toml --set source.topics=kept/#,été/+");
    assert_eq!(finish(&broker, running, "kept", 3), [3]);
    assert_eq!(broker.logged("Sending PUBLISH"), sent + 1);
}

#[test]
fn a_change_of_topics_ends_the_old_subscriptions() {
    change_topics(false);
}

#[test]
fn old_subscriptions_end_though_the_state_folder_does_not_know_them() {
    change_topics(true);
}

#[test]
fn a_filter_that_comes_back_is_subscribed_again() {
    let broker = broker_with_feed();
    let run = |topics| broker.start(&format!("run feed.toml --set source.topics={topics}"));
    run("a").stop().expect(0);
    run("b").stop().expect(0);
    broker.send("a", 1, 0..1);
    assert_eq!(finish(&broker, run("a"), "a", 1), [1]);
}

#[test]
fn a_change_of_group_ends_the_old_subscription() {
    let broker = broker_with_feed();
    let run = |group| broker.start(&format!("run feed.toml --set source.group_id={group}"));
    run("first").stop().expect(0);
    broker.send("t", 1, 0..1);
    let running = run("second");
    await_id(&running, 0);
    assert_eq!(finish(&broker, running, "t", 1), [0, 1]);

    // A member that had stayed in the group would get half of these.
    let other = run("first --set source.client_id=other");
    broker.send("t", 1, 2..5);
    assert_eq!(finish(&broker, other, "t", 5), [2, 3, 4, 5]);
}

#[test]
fn a_first_group_does_not_silently_leave_the_session_behind() {
    let broker = broker_with_feed();
    broker.start("run feed.toml").stop().expect(0);
    broker.send("t", 1, 0..1);
    let shared = "feed.toml --set source.group_id=g";
    let refused = broker.site.run(&format!("run {shared}")).expect(1);
    refused.says("source.client_id = \"geosluice-route\"");
    let running = broker.start(&format!(
        "run {shared} --set source.client_id=geosluice-route"
    ));
    await_id(&running, 0);
    assert_eq!(finish(&broker, running, "t", 1), [0, 1]);
}

#[test]
fn a_node_that_leaves_its_group_gives_up_its_share() {
    let broker = broker_with_feed();
    let shared = "run feed.toml --set source.group_id=g";
    broker.start(shared).stop().expect(0);
    broker.site.run("run feed.toml").expect(1).says("unread");
    broker.site.run("seek feed.toml --to latest").expect(0);
    broker.start("run feed.toml").stop().expect(0);

    let other = broker.start(&format!("{shared} --set source.client_id=other"));
    broker.send("t", 1, 0..3);
    assert_eq!(finish(&broker, other, "t", 3), [0, 1, 2, 3]);
}

#[test]
fn a_state_folder_that_cannot_be_written_gives_one_warning() {
    let mut broker = Broker::new();
    broker.feed(&format!("[rejects]\npath = 'rejects.jsonl'\n{DEFINITION}"));
    let running = broker.start("run feed.toml --state-dir feed.toml/state");
    broker.send("t", 1, 0..1);
    await_id(&running, 0);
    broker.restart();
    let ran = running.wait().expect(1).says(LOST);
    assert_eq!(ran.stderr.matches("cannot write").count(), 1);
}

#[test]
fn check_and_infer_leave_the_session_alone() {
    let broker = Broker::new();
    broker.feed("");
    broker.retain("a", 1, 0);
    broker
        .site
        .run("check feed.toml")
        .expect(0)
        .says("1 events");
    broker.site.run("infer feed.toml").expect(0);
    assert_eq!(records(&broker).len(), 0);
    assert_eq!(broker.logged("as geosluice-route"), 0);

    let running = broker.start("run feed.toml");
    running.await_events(1);
    assert_eq!(running.stop().expect(0).events().len(), 1);
}

#[test]
fn a_record_of_a_later_release_is_refused() {
    let broker = broker_with_feed();
    broker.start("run feed.toml").stop().expect(0);
    std::fs::write(&records(&broker)[0], r#"{"version":2,"session":[]}"#).unwrap();
    broker
        .site
        .run("run feed.toml")
        .expect(2)
        .says("a later release");
}
