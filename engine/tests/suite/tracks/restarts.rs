//! Tracks outlast a stop, a kill, a move to another node, and a change of the fences.

use std::collections::BTreeMap;

use super::*;

#[test]
fn a_visit_outlasts_a_stop_a_kill_and_a_move_to_a_node_with_an_empty_disk() {
    let topic = Topic::new(2);
    let out = Topic::new(1);
    let tail = format!("{GEOFENCE}{VISITS}{}", alert_sink("out", &out.sink()));
    let new_node = || site(&topic.feed(SHORT_SESSION), &tail);
    let mut expected = Vec::new();
    for (second, signal) in [(0, "TERM"), (10, "KILL"), (20, "KILL")] {
        let node = new_node();
        let running = node.start("run feed.toml");
        let track = format!("from{second}");
        send(
            &topic,
            1,
            [fix("a", second, INSIDE), fix(&track, second, INSIDE)],
        );
        if second == 0 {
            expected.push("enter a 0 yard".to_owned());
        }
        expected.push(format!("enter {track} {second} yard"));
        assert_eq!(await_alerts(&running, &out, expected.len()), expected);
        running.signal(signal);
        running.wait();
    }
    let node = new_node();
    let running = node.start("run feed.toml");
    send(
        &topic,
        1,
        [fix("a", 500, OUTSIDE), fix("from20", 500, OUTSIDE)],
    );
    expected.extend([
        "exit a 500 yard for 500".into(),
        "exit from20 500 yard for 480".into(),
    ]);
    assert_eq!(await_alerts(&running, &out, expected.len()), expected);
    assert!(!running.stop().expect(0).stderr.contains("state is reset"));
}

#[test]
fn every_enter_has_one_exit_though_nodes_are_killed_as_the_fences_change() {
    const TRACKS: usize = 6;
    let topic = Topic::new(1);
    let out = Topic::new(1);
    let database = Database::shared();
    let table = unique("alerts");
    // The archive stays behind, so each new node reads all again, under the fences of that time.
    let sinks = alert_sink("out", &out.sink())
        + &alert_sink("table", &database.sink(&table))
        + &LAKE.replace("[sink]", "[sinks.archive]")
        + "commit_interval = '1h'\n";
    let incident = "[[steps]]\ntype = 'incident'\nopen = 'size(tags) > 1'\n";
    let tagging = GEOFENCE.replace("'zones'", "'tags'") + "refresh = '100ms'\n" + incident;
    let site = site(
        &topic.feed(SHORT_SESSION),
        &format!("{GEOFENCE}{VISITS}refresh = '100ms'\n{tagging}{sinks}"),
    );
    let mut second = 0;
    let mut send_round = || {
        second += 1;
        let fixes =
            (0..TRACKS).map(|track| fix(&track.to_string(), second, track as f64 / 2.0 + 0.25));
        send(&topic, 0, fixes);
    };
    let changes: [&[_]; 3] = [
        &[("yard", 0.0, 1.0), ("added", 0.5, 2.0)],
        &[("yard", 1.0, 3.0), ("added", 0.5, 2.0)],
        &[("other", 0.0, 9.0)],
    ];
    for fences in changes {
        let running = site.start("run feed.toml");
        send_round();
        let end = topic.end().to_string();
        running.wait_until("the round is committed", || {
            database.select(
                "next",
                "geosluice_positions",
                &format!("WHERE target = '{table}'"),
            ) == [end.as_str()]
        });
        let count = alerts_in(&out).len();
        site.write("next.json", zones(fences));
        std::fs::rename(site.path("next.json"), site.path("zones.json")).unwrap();
        running.wait_until("the change has raised an alert", || {
            send_round();
            alerts_in(&out).len() > count
        });
        running.signal("KILL");
        running.wait();
    }
    site.write("zones.json", zones(&[("far", 50.0, 51.0)]));
    send_round();
    site.run(RUN_TO_END).expect(0);

    let in_table = sorted(database.rows(&format!("SELECT id FROM \"{table}\"")));
    eventually("the topic has the table's alerts", || {
        let alerts = json_lines(&out.lines());
        sorted(
            alerts
                .iter()
                .map(|alert| alert["id"].as_str().unwrap().to_owned()),
        ) == in_table
    });
    let mut is_open = BTreeMap::new();
    for alert in json_lines(&out.lines()) {
        let opens = alert["alert"] == "enter" || alert["alert"] == "incident_start";
        let was_open = is_open.insert(format!("{} {}", alert["track_id"], alert["fence"]), opens);
        assert_eq!(was_open == Some(true), !opens, "{alert}");
    }
    assert!(
        is_open.len() > 2 * TRACKS && !is_open.values().any(|&open| open),
        "{is_open:?}"
    );
}

#[test]
fn records_that_are_read_again_meet_the_lookup_table_of_their_time() {
    let topic = Topic::new(1);
    let out = Topic::new(1);
    let steps = "[[steps]]\ntype = 'lookup'\nfile = 'limits.csv'\nkey = 'id'\n\
                 [[steps]]\ntype = 'incident'\nopen = 'x > most'\n";
    let sinks =
        alert_sink("out", &out.sink()) + "[sinks.slow]\ntype = 'null'\ncommit_interval = '1h'";
    let site = site(&topic.feed(SHORT_SESSION), &format!("{steps}{sinks}"));
    let expected = ["incident_start a 0", "incident_end a 10 for 10"];
    for (turn, most, x) in [(0, 30, 50.0), (1, 60, 1.0)] {
        site.write("limits.csv", format!("id,most\na,{most}\n"));
        send(&topic, 0, [fix("a", 10 * turn as i64, x)]);
        let running = site.start("run feed.toml");
        assert_eq!(await_alerts(&running, &out, turn + 1), expected[..=turn]);
    }
}

#[test]
fn a_frozen_owner_that_wakes_adds_nothing() {
    let topic = Topic::new(1);
    let database = Database::shared();
    let table = unique("alerts");
    let tail = format!(
        "{GEOFENCE}{VISITS}{}commit_interval = '2s'",
        alert_sink("table", &database.sink(&table))
    );
    let rows = || database.select("alert, track_id, duration", &table, "ORDER BY time");
    let first = site(&topic.feed(SHORT_SESSION), &tail);
    let frozen = first.start("run feed.toml");
    send(&topic, 0, [fix("a", 0, INSIDE)]);
    frozen.wait_until("the enter is there", || rows().len() == 1);
    send(&topic, 0, [fix("a", 10, OUTSIDE)]);
    std::thread::sleep(Duration::from_millis(500));
    frozen.signal("STOP");

    let second = site(&topic.feed(SHORT_SESSION), &tail);
    let successor = second.start("run feed.toml");
    send(&topic, 0, [fix("a", 20, INSIDE)]);
    successor.wait_until("the successor has gone on", || rows().len() == 3);
    frozen.signal("CONT");
    successor.stop().expect(0);
    send(&topic, 0, [fix("a", 50, OUTSIDE)]);
    frozen.wait_until("the first node has gone on", || rows().len() >= 4);
    assert_eq!(
        rows(),
        ["enter|a|null", "exit|a|10", "enter|a|null", "exit|a|30"]
    );
}

#[test]
fn tracks_go_on_when_retention_has_deleted_records_and_the_feed_accepts_that() {
    let topic = Topic::new(1);
    let site = site(
        &topic.feed("fail_on_data_loss = false"),
        &format!("{GEOFENCE}{VISITS}{PRINT_ALERTS}"),
    );
    send(&topic, 0, [fix("a", 0, INSIDE)]);
    site.run(RUN_TO_END).expect(0);
    send(&topic, 0, [fix("a", 10, INSIDE), fix("a", 20, OUTSIDE)]);
    let mut before = rdkafka::TopicPartitionList::new();
    before
        .add_partition_offset(&topic.name, 0, rdkafka::Offset::Offset(2))
        .unwrap();
    block_on(topic.admin().delete_records(&before, &Default::default())).unwrap();
    let ran = site
        .run(RUN_TO_END)
        .expect(0)
        .says("are missing from the track state");
    assert_eq!(brief(&ran.events()), ["exit a 20 yard for 20"]);
}
