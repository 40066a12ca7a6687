//! The page must not look healthy while anything is wrong, and must recover with the feed.

use super::*;

#[test]
fn a_suspended_process_is_greyed_with_its_age() {
    let topic = Topic::new(1);
    let site = topic.site("");
    let running = site.start("run feed.toml --http 0");
    let mut browser = Browser::on(&site, &running);
    browser.await_state("idle", "waiting for records");
    browser.await_text("#empty", "No record has arrived");
    topic.send_ids(0..10);
    browser.await_state("ok", "running");

    running.signal("STOP");
    browser.await_state("error", "no answer for ");
    browser.await_true("parseInt($('#state').innerText.split('for ')[1]) >= 6");
    browser.await_text("#rate", "unknown");
    browser.await_true("getComputedStyle($('main')).filter == 'grayscale(1)'");

    running.signal("CONT");
    topic.send_ids(10..20);
    browser.await_text("#count", "20 tracks");
    browser.await_state("ok", "running");
    browser.await_true("getComputedStyle($('main')).filter == 'none'");
}

#[test]
fn a_lost_broker_shows_and_its_lag_is_unknown() {
    let cluster = Cluster::single_with_id("");
    let topic = Topic::on(&cluster.brokers, 1, &[]);
    topic.send_ids(0..10);
    let site = topic.site("");
    let running = site.start("run feed.toml --http 0");
    let mut browser = Browser::on(&site, &running);
    browser.await_state("ok", "running");

    cluster.signal(1, "STOP");
    browser.await_state("error", "the broker does not answer");
    browser.await_text("#lag", "unknown");

    cluster.signal(1, "CONT");
    topic.send_ids(10..20);
    browser.await_text("#count", "20 tracks");
    browser.await_state("ok", "running");
}

#[test]
fn the_header_shows_a_second_feed_whose_sink_fails_or_that_rejects_everything() {
    let healthy = Topic::new(1);
    let troubled = Topic::new(1);
    let database = Database::own();
    let site = healthy.site("");
    let sinks = database
        .sink("history")
        .replace("[sink]", "[sinks.lines]\n[sinks.history]");
    site.write("other.toml", troubled.feed(&sinks) + DEFINITION);
    healthy.send_ids(0..10);
    let running = site.start("run feed.toml other.toml --http 0");
    let mut browser = Browser::on(&site, &running);

    troubled.send(["a", "b", "c"]);
    let rejects = format!("{}: rejected 3 of the last 3 records", troubled.name);
    browser.await_state("error", &rejects);
    browser.await_text("#count", "10 tracks");
    browser.choose_feed(1);
    browser.await_text("#empty", "rejected 3 of the last 3 records");
    browser.choose_feed(0);
    troubled.send_ids(0..100);
    browser.await_state("ok", "all 2 feeds are running");

    database.control("stop");
    troubled.send_ids(100..200);
    browser.await_state(
        "error",
        &format!("{}: delivery to the sink `history` fails", troubled.name),
    );
    browser.choose_feed(1);
    browser.await_text("#sinks [data-level=error]", "`history`");

    database.control("start");
    healthy.send_ids(10..20);
    browser.await_text("#sinks", "history\t200 events\tlag 0");
    browser.await_state("ok", "all 2 feeds are running");
}
