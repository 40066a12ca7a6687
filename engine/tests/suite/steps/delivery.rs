//! Steps in a running feed: what is filtered, rejected, replayed and counted.

use rdkafka::Message;
use serde_json::json;

use super::{column, compute, filter};
use crate::support::*;

const BOUNDED: &str = "run feed.toml --set source.end=latest";

#[test]
fn each_sink_gets_the_events_that_its_where_keeps_exactly_once_across_a_kill() {
    let topic = Topic::new(2);
    let out = Topic::new(1);
    let database = Database::shared();
    let table = unique("steps");
    let named = |name: &str, sink: String| sink.replace("[sink]", &format!("[sinks.{name}]"));
    let site = topic.site(&format!(
        "properties.'session.timeout.ms' = 3000\n{}{}{}where = 'half % 2 = 0'\n{}where = 'half % 2 = 1'\nselect = 'id'\n",
        filter("id % 2 = 0"),
        compute(&[("half", "id DIV 2")]),
        named("table", database.sink(&table)),
        named("topic", out.sink()),
    ));
    let every_fourth = |first: i64, end: i64| -> Vec<_> { (first..end).step_by(4).collect() };

    let running = site.start("run feed.toml");
    topic.send_ids(0..400);
    running.wait_until("the table has its rows", || {
        database.ids(&table) == every_fourth(0, 400)
    });
    topic.send_ids(400..800);
    running.signal("KILL");
    drop(running);

    let running = site.start("run feed.toml");
    topic.send_ids(800..1200);
    // The position must also move past records that no sink takes.
    topic.send_ids(1201..1202);
    running.wait_until("all is committed", || topic.committed() == 1201);
    running.stop().expect(0);
    assert_eq!(database.ids(&table), every_fourth(0, 1200));
    out.await_ids(every_fourth(2, 1200));
}

#[test]
fn every_record_is_counted_as_an_event_a_reject_or_filtered() {
    let topic = Topic::new(1);
    topic.send_ids(0..100);
    let site = topic.site(&format!(
        "{}[sink]\nwhere = 'id < 90'\n",
        filter("100 / id <= 2")
    ));
    let running = site.start("run feed.toml --http 0");
    let port = running.http_port();
    let feed = format!("feed=\"{}\"", topic.name);
    let lines = [
        format!("geosluice_events_total{{{feed}}} 40\n"),
        format!("geosluice_rejects_total{{{feed},cause=\"value\"}} 1\n"),
        format!("geosluice_filtered_records_total{{{feed}}} 59\n"),
        format!("geosluice_sink_filtered_records_total{{{feed},sink=\"stdout\"}} 10\n"),
    ];
    running.wait_until("all is counted", || {
        let (_, metrics) = http(port, "GET /metrics", "");
        lines.iter().all(|line| metrics.contains(line))
    });
    running.stop().says("40 events, 1 rejects, 59 filtered");
    assert_eq!(column(&topic.rejects(&site), "field"), json!(["filter"]));
}

#[test]
fn a_fault_is_a_reject_that_a_replay_delivers_or_filters_once() {
    let topic = Topic::new(1);
    topic.send(["1,1,1\n2,0,1\n3,0,2\n4,0,3\n5,2,1"]);
    let write =
        |site: &Site, steps: String| site.write("feed.toml", topic.feed(&steps) + DEFINITION);
    let site = Site::new();
    write(&site, compute(&[("slope", "y / x")]));
    assert_eq!(site.run(BOUNDED).expect(3).ids(), [1, 5]);
    let rejects = topic.rejects(&site);
    assert_eq!(column(&rejects, "raw"), json!(["2,0,1", "3,0,2", "4,0,3"]));
    assert_eq!(
        column(&rejects, "field"),
        json!(["slope", "slope", "slope"])
    );

    // A record that is filtered now must not be taken for the header row of those after it.
    write(
        &site,
        compute(&[("slope", "y / nullif(x, 0)")]) + &filter("id > 2"),
    );
    let replay = format!("replay feed.toml {}.rejects.jsonl", topic.name);
    let replayed = site
        .run(&replay)
        .expect(0)
        .says("2 events, 1 filtered, 0 still rejected");
    assert_eq!(replayed.ids(), [3, 4]);
    site.run(&replay)
        .expect(0)
        .says("0 events, 0 still rejected, 3 seen before");
}

#[test]
fn a_fault_in_one_sink_s_where_leaves_the_others_their_event() {
    let topic = Topic::new(1);
    topic.send(["1,1,1", "2,0,1"]);
    let site = topic.site("[sinks.all]\n[sinks.steep]\ntype = 'null'\nwhere = 'y / x >= 1'\n");
    assert_eq!(site.run(BOUNDED).expect(3).ids(), [1, 2]);
    let rejects = topic.rejects(&site);
    assert_eq!(column(&rejects, "sink"), json!(["steep"]));
    assert_eq!(column(&rejects, "field"), json!(["where"]));
}

#[test]
fn with_rejects_stop_a_fault_stops_the_feed_before_its_message() {
    let topic = Topic::new(1);
    topic.send(["1,1,1", "2,0,1", "3,1,1"]);
    let site = topic.site(&format!(
        "[rejects]\nstop = true\n{}",
        compute(&[("slope", "y / x")])
    ));
    assert_eq!(
        site.run(BOUNDED).expect(1).says("division by zero").ids(),
        [1]
    );
    assert_eq!(topic.committed(), 1);
}

#[test]
fn check_tells_a_sample_that_is_filtered_from_one_that_is_rejected() {
    let topic = Topic::new(1);
    topic.send_ids(0..10);
    let check = |condition| topic.site(&filter(condition)).run("check feed.toml");
    check("id < 3")
        .expect(0)
        .says("3 events and 0 rejects; 7 records are filtered");
    check("id < 0")
        .expect(0)
        .says("no sampled record becomes an event: 10 are filtered");
    check("id / 0 > 1")
        .expect(2)
        .says("all 10 sampled records are rejected");
}

#[test]
fn a_computed_track_id_keys_kafka_and_the_table_of_latest_positions() {
    let topic = Topic::new(1);
    topic.send(["1,1,1", "2,1,1", "3,1,1"]);
    let out = Topic::new(1);
    let database = Database::shared();
    let table = unique("latest");
    let steps = "[[steps]]\ntype = 'compute'\nfields = [\n\
                 { name = 'unit', tag = 'track_id', expression = \"'u' || id % 2\" },\n\
                 { name = 'time', tag = 'time_start', expression = 'timestamp_seconds(id)' },\n\
                 { name = 'geometry', expression = 'ST_Point(id, 0)' }]\n";
    let to_table = database.sink(&table).replace("[sink]", "[sinks.table]");
    let to_topic = out.sink().replace("[sink]", "[sinks.topic]");
    topic
        .site(&format!("{steps}{to_table}mode = 'latest'\n{to_topic}"))
        .run(BOUNDED)
        .expect(0);

    let rows = database.rows(&format!(
        "SELECT unit, ST_AsEWKT(geometry) FROM \"{table}\" ORDER BY unit"
    ));
    assert_eq!(rows, ["u0|SRID=4326;POINT(2 0)", "u1|SRID=4326;POINT(3 0)"]);
    out.await_ids([1, 2, 3]);
    let messages = out.messages();
    let keys: Vec<_> = messages
        .iter()
        .map(|message| message.key().unwrap())
        .collect();
    assert_eq!(keys, [b"u1", b"u0", b"u1"]);
}
