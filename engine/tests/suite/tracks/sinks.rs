//! Alerts in each kind of sink, beside the events.

use rdkafka::Message;

use super::*;

#[test]
fn each_sink_gets_its_own_stream_with_its_own_condition_columns_and_reference() {
    let topic = Topic::new(1);
    let out = Topic::new(1);
    let database = Database::shared();
    let table = unique("alerts");
    let sinks = format!(
        "[sinks.events]\n{}{}where = \"alert = 'exit'\"\nselect = 'fence, duration, geometry, offset'\ntransform_to = 3857\n",
        alert_sink("out", &out.sink()),
        alert_sink("table", &database.sink(&table)),
    );
    let site = site(
        &format!("select = 'id, zones'\n{}", topic.feed("")),
        &format!("{GEOFENCE}{VISITS}{sinks}"),
    );
    let port = free_port();
    let running = site.start(&format!("run feed.toml --http {port}"));
    send(
        &topic,
        0,
        [
            fix("a", 0, INSIDE),
            fix("a", 10, OUTSIDE),
            fix("a", 5, INSIDE),
        ],
    );
    running.wait_until("all is committed", || topic.committed() == 3);
    let (_, metrics) = http(port, "GET /metrics", "");
    let feed = &topic.name;
    for sample in [
        format!("geosluice_events_total{{feed=\"{feed}\"}} 3"),
        format!("geosluice_alerts_total{{feed=\"{feed}\"}} 2"),
        format!("geosluice_tracks{{feed=\"{feed}\",step=\"zones\"}} 1"),
        format!(
            "geosluice_untracked_events_total{{feed=\"{feed}\",step=\"zones\",reason=\"late\"}} 1"
        ),
    ] {
        assert!(metrics.contains(&sample), "{sample} in {metrics}");
    }
    assert_eq!(
        await_alerts(&running, &out, 2),
        ["enter a 0 yard", "exit a 10 yard for 10"]
    );
    assert_eq!(out.messages()[0].key(), Some(&b"a"[..]));
    let ran = running
        .stop()
        .expect(0)
        .says("3 events, 0 rejects, 2 alerts, 1 late");
    assert_eq!(ran.events()[0], json!({ "id": "a", "zones": ["yard"] }));
    let query =
        format!("SELECT fence, duration, \"offset\", round(ST_X(geometry)) FROM \"{table}\"");
    assert_eq!(database.rows(&query), ["yard|10|1|166979"]);
}

#[test]
fn an_alert_that_a_sink_refuses_is_a_reject_that_holds_it() {
    let topic = Topic::new(1);
    let sink = format!("{PRINT_ALERTS}where = '1 / duration > 0'");
    let site = site(&topic.feed(""), &format!("{GEOFENCE}{VISITS}{sink}"));
    site.write("zones.json", zones(&[("one", 0.0, 1.0), ("two", 0.0, 1.0)]));
    send(&topic, 0, [fix("a", 0, INSIDE), fix("a", 0, OUTSIDE)]);
    site.run(RUN_TO_END).expect(3);
    let raw = |reject: &Value| serde_json::from_str(reject["raw"].as_str().unwrap()).unwrap();
    let refused: Vec<Value> = topic.rejects(&site).iter().map(raw).collect();
    assert_eq!(
        brief(&refused),
        ["exit a 0 one for 0", "exit a 0 two for 0"]
    );
    let replay = site.run(&format!("replay feed.toml {}.rejects.jsonl", topic.name));
    replay.expect(3).says("cannot be replayed");
}
