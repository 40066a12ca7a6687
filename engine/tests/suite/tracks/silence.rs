//! The partition's clock: gaps and forgotten tracks, in a backlog and on a silent topic.

use super::*;

const MINUTE: i64 = 60;

/// A fix whose Kafka timestamp is its own time, `ago` seconds before `now`.
fn stamped(track: &str, now: i64, ago: i64) -> (i64, String) {
    ((EPOCH + now - ago) * 1000, fix(track, now - ago, INSIDE))
}

#[test]
fn a_backlog_of_a_day_raises_only_the_gaps_that_happened() {
    let topic = Topic::on(
        brokers(),
        1,
        &[("message.timestamp.after.max.ms", "9000000000000")],
    );
    let now = now_millis() / 1000 - EPOCH;
    let mut messages = Vec::new();
    for minute in (0..24 * 60).rev() {
        messages.push(stamped("steady", now, minute * MINUTE));
        if !(600..660).contains(&minute) {
            messages.push(stamped("pauses", now, minute * MINUTE));
        }
        if minute >= 300 {
            messages.push(stamped("ends", now, minute * MINUTE));
        }
        // A producer with a wrong clock must not move the partition's.
        if minute == 900 {
            messages.push(stamped("steady", now, -70 * 365 * 24 * 60 * MINUTE));
        }
    }
    send_stamped(&topic, 0, messages);
    let site = site(&topic.feed(""), &(gap("10m") + PRINT_ALERTS));
    let running = site.start("run feed.toml");
    running.wait_until("the backlog is read", || topic.committed() == topic.end());
    // By then the wall clock has had its say.
    std::thread::sleep(Duration::from_secs(3));
    let expected = [
        format!("gap_start pauses {}", now - 650 * MINUTE),
        format!("gap_end pauses {} for 3660", now - 599 * MINUTE),
        format!("gap_start ends {}", now - 290 * MINUTE),
    ];
    assert_eq!(
        brief(&running.stop().expect(0).says("1 future").events()),
        expected
    );
}

#[test]
fn on_a_silent_topic_each_gap_starts_once_in_every_sink_also_across_kills() {
    let topic = Topic::new(1);
    let out = Topic::new(1);
    let database = Database::shared();
    let table = unique("gaps");
    // The lake commits only at the end, so each new node goes through all earlier ticks again.
    let sinks = alert_sink("out", &out.sink())
        + &alert_sink("table", &database.sink(&table))
        + &alert_sink("lake", LAKE)
        + "commit_interval = '1h'\n";
    let site = site(&topic.feed(SHORT_SESSION), &(gap("60s") + &sinks));
    let running = site.start("run feed.toml");
    let now = now_millis() / 1000 - EPOCH;
    let tracks = [("first", 57), ("second", 45), ("third", 35)];
    running.wait_until("the state topic is there", || {
        let metadata = topic
            .admin()
            .inner()
            .fetch_metadata(None, Duration::from_secs(5))
            .unwrap();
        metadata
            .topics()
            .iter()
            .any(|found| found.name() == state_topic_of(&topic).name)
    });
    drop(running);
    send_stamped(
        &topic,
        0,
        tracks.map(|(track, ago)| stamped(track, now, ago)),
    );

    let mut expected = Vec::new();
    for (track, ago) in tracks {
        let running = site.start("run feed.toml");
        let due = now - ago + 60;
        expected.push(format!("gap_start {track} {due}"));
        let alerts = await_alerts(&running, &out, expected.len());
        assert!(now_millis() / 1000 - EPOCH >= due, "it came too soon");
        assert_eq!(alerts[..expected.len()], expected);
        running.signal("KILL");
    }
    let running = site.start("run feed.toml");
    send(&topic, 0, [fix("first", now + 100, INSIDE)]);
    expected.push(format!("gap_end first {} for 157", now + 100));
    assert_eq!(await_alerts(&running, &out, 4), expected);
    running.stop().expect(0).says("`lake` took 4");
    let rows = database.rows(&format!(
        "SELECT alert, track_id FROM \"{table}\" ORDER BY time"
    ));
    assert_eq!(
        rows,
        [
            "gap_start|first",
            "gap_start|second",
            "gap_start|third",
            "gap_end|first"
        ]
    );
}

#[test]
fn messages_with_old_timestamps_that_keep_coming_raise_no_gap() {
    let topic = Topic::new(1);
    let site = site(&topic.feed(""), &(gap("1m") + PRINT_ALERTS));
    let running = site.start("run feed.toml");
    send_stamped(&topic, 0, [stamped("old", 0, 0)]);
    running.await_events(1);
    for second in 0..4 {
        send_stamped(&topic, 0, [stamped("live", second, 0)]);
        std::thread::sleep(Duration::from_secs(1));
    }
    assert_eq!(
        brief(&running.stop().expect(0).events()),
        ["gap_start old 60"]
    );
}

#[test]
fn records_that_wait_behind_an_open_transaction_are_no_silence() {
    let topic = Topic::new(1);
    let site = site(&topic.feed(""), &(gap("5s") + PRINT_ALERTS));
    let running = site.start("run feed.toml");
    let now = || now_millis() / 1000 - EPOCH;
    let other = topic.producer(&[("transactional.id", &topic.name)]);
    other.init_transactions(Duration::from_secs(30)).unwrap();
    send(&topic, 0, [fix("a", now(), INSIDE)]);
    other.begin_transaction().unwrap();
    topic.send_with(&other, [""]);
    let mut last = 0;
    for _ in 0..12 {
        std::thread::sleep(Duration::from_secs(1));
        last = now();
        send(&topic, 0, [fix("a", last, INSIDE)]);
    }
    other.abort_transaction(Duration::from_secs(30)).unwrap();
    running.await_events(1);
    assert_eq!(
        brief(&running.stop().expect(0).events()),
        [format!("gap_start a {}", last + 5)]
    );
}

#[test]
fn the_backfill_of_another_sink_does_not_start_an_open_gap_again() {
    let topic = Topic::new(1);
    let sinks = "[sinks.alerts]\nstream = 'alerts'\n[sinks.events]\ntype = 'null'\n";
    let site = site(&topic.feed(""), &(gap("1m") + sinks));
    send_stamped(&topic, 0, [(now_millis() - 90_000, fix("a", 0, INSIDE))]);
    let running = site.start("run feed.toml");
    running.await_events(1);
    running.stop().expect(0);
    site.run("seek feed.toml --sink events --to earliest")
        .expect(0);
    send(&topic, 0, [fix("a", 30, INSIDE)]);
    assert_eq!(
        brief(&site.run(RUN_TO_END).expect(0).events()),
        ["gap_end a 30 for 30"]
    );
}

#[test]
fn a_forgotten_track_ends_its_visit_and_its_incident_and_starts_anew() {
    let topic = Topic::new(1);
    let incident = "[[steps]]\ntype = 'incident'\nopen = 'x < 1'\n";
    let tail = format!(
        "{GEOFENCE}{VISITS}{incident}{PRINT_ALERTS}[tracks]\nforget = '1h'\nlimit = 1\n[alerts]\nfields = 'x'"
    );
    let site = site(&topic.feed(""), &tail);
    send_stamped(&topic, 0, [stamped("a", 0, 0), stamped("a", 10, 0)]);
    site.run(RUN_TO_END).expect(0);
    send_stamped(
        &topic,
        0,
        [((EPOCH + 4000) * 1000, fix("b", 4000, OUTSIDE))],
    );
    let ended = site.run(RUN_TO_END).expect(0).events();
    assert_eq!(
        brief(&ended),
        ["exit a 10 yard for 10", "incident_end a 10 for 10"]
    );
    assert!(
        ended
            .iter()
            .all(|alert| alert["x"] == INSIDE
                && alert["geometry"]["coordinates"] == json!([0.5, 0.5]))
    );
    send_stamped(&topic, 0, [stamped("a", 8000, 0)]);
    let anew = site.run(RUN_TO_END).expect(0).events();
    assert_eq!(brief(&anew), ["enter a 8000 yard", "incident_start a 8000"]);
}
