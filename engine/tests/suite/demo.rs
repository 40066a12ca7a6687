//! The demo, as a new user starts it.

use std::collections::BTreeSet;
use std::fs;

use jiff::Timestamp;
use serde_json::Value;

use crate::support::{Site, json_lines};

fn text<'a>(row: &'a Value, field: &str) -> &'a str {
    row[field].as_str().unwrap()
}

#[test]
fn it_prints_current_positions_in_the_bay_and_leaves_nothing_behind() {
    let site = Site::new();
    let folder = site.path("empty");
    fs::create_dir(&folder).unwrap();
    let mut command = site.command("demo");
    command
        .current_dir(&folder)
        .env("HOME", &folder)
        .env("TMPDIR", &folder);
    let began = Timestamp::now().as_second();
    let demo = site.spawn(&mut command, None);
    demo.await_events(200);
    let ran = demo.stop().expect(0).says("http://127.0.0.1:");

    let events = ran.events();
    for event in &events {
        let time: Timestamp = text(event, "time").parse().unwrap();
        assert!((began..=Timestamp::now().as_second()).contains(&time.as_second()));
        let point = &event["geometry"]["coordinates"];
        assert!((-5.52..-5.25).contains(&point[0].as_f64().unwrap()));
        assert!((35.9..36.18).contains(&point[1].as_f64().unwrap()));
    }
    let is_at_berth = |event: &Value| event["moorings"][0] == "Container berth";
    assert!(events.iter().any(is_at_berth));
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
}

#[test]
fn it_raises_each_kind_of_alert_and_rejects_bad_records() {
    let site = Site::new();
    let demo = site.start("demo --stream alerts --set rejects.path=rejects.jsonl");
    let wanted = [
        "enter",
        "exit",
        "dwell",
        "incident_start",
        "gap_start",
        "gap_end",
    ];
    demo.wait_until("each kind of alert has come", || {
        let alerts = json_lines(&demo.stdout());
        let kinds: BTreeSet<_> = alerts.iter().map(|alert| text(alert, "alert")).collect();
        wanted.iter().all(|kind| kinds.contains(kind))
    });
    demo.wait_until("four kinds of bad record have come", || {
        let rejects = json_lines(&site.read("rejects.jsonl"));
        let fields: BTreeSet<_> = rejects
            .iter()
            .map(|reject| reject["field"].as_str())
            .collect();
        fields == BTreeSet::from([None, Some("knots"), Some("lat"), Some("time")])
    });
    demo.stop().expect(0);
}

#[test]
fn its_sink_can_be_set_as_that_of_any_feed() {
    let site = Site::new();
    let demo = site.start("demo --rate 20 --set sink.format=csv");
    demo.await_events(2);
    let ran = demo.stop().expect(0);
    assert!(ran.stdout.starts_with("vessel,time,lon,lat,"));
}

#[test]
fn it_stops_by_itself_after_the_given_seconds() {
    Site::new().run("demo --seconds 1").expect(0);
}
