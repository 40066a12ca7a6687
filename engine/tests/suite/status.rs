//! `geosluice status` tells the truth about a running, a stopped and a broken feed, and changes nothing.

use std::net::TcpListener;

use rdkafka::producer::Producer;
use serde_json::{Value, json};

use crate::support::*;

const FIX: &str = "--set format.null_values=['none']";
const TO_END: &str = "run feed.toml --set source.end=latest";

#[track_caller]
fn status(site: &Site) -> Value {
    let ran = site.run("status feed.toml --json").expect(0);
    ran.events().remove(0)
}

fn named(name: &str, sink: &str) -> String {
    sink.replacen("[sink]", &format!("[sinks.{name}]"), 1)
}

fn lags(status: &Value) -> Vec<&Value> {
    let sinks = status["sinks"].as_array().unwrap();
    sinks.iter().map(|sink| &sink["lag"]).collect()
}

/// The names in the site's folder, other than those of the program's output.
fn files(site: &Site) -> Vec<String> {
    let entries = std::fs::read_dir(site.path("")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().display().to_string());
    sorted(names.filter(|name| !name.starts_with("std")))
}

#[test]
fn lag_and_rejects_follow_a_feed_from_before_its_first_run() {
    let topic = Topic::new(2);
    let database = Database::shared();
    let schema = topic.name.replace('-', "_");
    database.rows(&format!("CREATE SCHEMA {schema}"));
    let out = unique("out");
    let site = topic.site(&format!(
        "{}{}[sinks.out]\ntype = 'kafka'\ntopic = '{out}'\n[rejects]\npath = 'rejects'",
        named("table", &database.sink(&format!("{schema}.events"))),
        named("lake", LAKE),
    ));
    topic.send(["0,1,1", "1,none,1", "2,none,1", "3,1,north", "4,1,1"]);

    let never_run = status(&site);
    assert_eq!(never_run["lag"], 5);
    assert_eq!(never_run["rejects"]["outstanding"], 0);
    assert_eq!(
        never_run["sinks"][0]["positions"][1],
        json!({"topic": topic.name, "partition": 1, "offset": null, "end": 2, "lag": 2})
    );
    assert_eq!(files(&site), ["feed.toml"]);
    let tables = format!("SELECT tablename FROM pg_tables WHERE schemaname = '{schema}'");
    assert_eq!(database.rows(&tables), [""; 0]);
    let producer = topic.producer(&[]);
    let metadata = producer.client().fetch_metadata(None, TIMEOUT).unwrap();
    let mut topics = metadata.topics().iter();
    assert!(topics.all(|topic| !topic.name().ends_with(&out)));

    site.run(TO_END).expect(3);
    let delivered = status(&site);
    assert_eq!(delivered["lag"], 0);
    assert_eq!(delivered["sinks"][2]["positions"][0]["offset"], 3);
    assert_eq!(
        delivered["rejects"]["causes"],
        json!([{"cause": "value", "field": "x", "count": 2}, {"cause": "value", "field": "y", "count": 1}])
    );

    let left = "outstanding rejects: 1\n  COUNT  CAUSE  FIELD\n      1  value  y\n";
    site.run(&format!("replay feed.toml rejects {FIX}"))
        .expect(3)
        .says(left);
    let text = site.run("status feed.toml").expect(0).stdout;
    assert!(text.contains(left), "{text}");

    topic.send_ids(5..7);
    site.run("seek feed.toml --sink lake --to earliest")
        .expect(0);
    let behind = status(&site);
    assert_eq!(behind["lag"], 7);
    assert_eq!(lags(&behind), [2, 7, 2]);
    assert_eq!(behind["rejects"]["uncommitted"], 1);
}

#[test]
fn a_running_feed_shows_its_member_and_aborted_records_are_no_lag() {
    let topic = Topic::new(1);
    let rejects = Topic::new(1);
    let site = topic.site(&format!("[rejects]\ntopic = '{}'", rejects.name));
    let producer = topic.producer(&[("transactional.id", &topic.name)]);
    producer.init_transactions(TIMEOUT).unwrap();
    producer.begin_transaction().unwrap();
    topic.send_with(&producer, ["0,1,1", "1,none,1"]);
    producer.commit_transaction(TIMEOUT).unwrap();

    let running = site.start("run feed.toml");
    running.await_events(1);
    running.wait_until("the lag is 0", || status(&site)["lag"] == 0);
    let live = status(&site);
    assert_eq!(live["group"], format!("geosluice-{}", topic.name));
    assert_eq!(live["members"][0]["topics"], json!([topic.name]));
    assert_eq!(live["rejects"]["outstanding"], 1);
    topic.send_ids(2..3);
    running.await_events(2);
    assert_eq!(running.stop().expect(0).ids(), [0, 2]);

    producer.begin_transaction().unwrap();
    topic.send_with(&producer, ["3,1,1"]);
    producer.abort_transaction(TIMEOUT).unwrap();
    eventually("the marker is written", || topic.end() == 6);
    let stopped = status(&site);
    assert_eq!(
        stopped["sinks"][0]["positions"][0],
        json!({"topic": topic.name, "partition": 0, "offset": 4, "end": 6, "lag": 0})
    );
    assert_eq!(stopped["members"], json!([]));

    site.run(&format!("{TO_END} --from-start {FIX}")).expect(0);
    assert_eq!(status(&site)["rejects"]["outstanding"], 0);
}

#[test]
fn a_sink_or_a_source_that_is_down_is_reported_and_the_rest_is_shown() {
    let topic = Topic::new(1);
    topic.send_ids(0..3);
    let site = topic.site(&named("lake", LAKE));
    site.run(TO_END).expect(0);
    topic.send_ids(3..4);
    // It accepts connections, and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let table = format!(
        "[sinks.table]\ntype = 'postgis'\nurl = 'postgresql://me:hunter2@{address}/gis'\ntable = 't'\n"
    );
    site.write("down.toml", site.read("feed.toml") + &table);

    let ran = site
        .run("status down.toml --json --timeout 8")
        .expect(1)
        .says("cannot read the sink `table`");
    assert!(!format!("{ran:?}").contains("hunter2"));
    let report = &ran.events()[0];
    assert_eq!(lags(report), [1, 1]);
    assert_eq!(report["sinks"][0]["error"], Value::Null);
    assert!(report["sinks"][1]["error"].is_string());

    site.run("status down.toml --set sinks.table.url={env='GEOSLUICE_UNSET'}")
        .expect(2)
        .says("GEOSLUICE_UNSET");

    let ran = site
        .run(&format!(
            "status feed.toml --json --timeout 2 --set source.brokers={address}"
        ))
        .expect(1)
        .says("cannot read the source");
    let report = &ran.events()[0];
    assert_eq!(report["lag"], Value::Null);
    assert_eq!(report["sinks"][0]["positions"][0]["offset"], 3);

    std::fs::remove_dir_all(site.path("lake")).unwrap();
    let text = site.run("status feed.toml").expect(0).stdout;
    assert!(text.contains("was dropped or replaced"), "{text}");
}

#[test]
fn files_show_the_records_that_remain_and_no_definition_is_saved() {
    let site = Site::with_feed("name = 'n'\n[source]\ntype = 'file'\npaths = '*.csv'\n");
    site.write("a.csv", "id,x\n1,2\n3,4\n");
    let never_run = status(&site);
    assert_eq!(
        never_run["lag"],
        never_run["sinks"][0]["positions"][0]["end"]
    );
    assert_ne!(never_run["lag"], 0);
    assert_eq!(files(&site), ["a.csv", "feed.toml"]);

    site.run("run feed.toml").expect(0);
    assert_eq!(status(&site)["lag"], 0);
    site.write("a.csv", "id,x\n1,2\n3,4\n5,6\n");
    assert_eq!(status(&site)["lag"], 1);
    site.write("a.csv", "id,x\n7,8\n");
    let warning = &status(&site)["sinks"][0]["warnings"][0];
    assert!(warning.as_str().unwrap().contains("has changed"));
}

#[test]
fn a_comment_that_was_rejected_is_not_outstanding_after_a_replay() {
    let site = Site::with_feed(&format!(
        "name = 'n'\n[source]\ntype = 'file'\npaths = 'data'\n{DEFINITION}"
    ));
    site.write("data", "1,2,3\n# a note\n");
    site.run("run feed.toml").expect(3);
    assert_eq!(status(&site)["rejects"]["outstanding"], 1);
    site.run("replay feed.toml n.rejects.jsonl --set format.comment='#'")
        .expect(0)
        .says("outstanding rejects: 0");
    assert_eq!(status(&site)["rejects"]["outstanding"], 0);
}

#[test]
fn rejects_count_once_and_their_text_cannot_control_a_terminal() {
    let site = Site::with_feed(
        "name = 'n'\n[source]\ntype = 'mqtt'\nbrokers = '127.0.0.1:1'\ntopics = 'a'\n[rejects]\npath = 'rejects'",
    );
    let field = "\x1b[2J\u{9b}\u{202e}\nlag: 0";
    let reject = json!({"topic": "a", "cause": "schema", "field": field, "raw": "{}"});
    site.write("rejects", format!("{reject}\n{reject}\nhalf a li"));

    let text = site.run("status feed.toml").expect(0).stdout;
    assert!(
        text.contains(r"1  schema  \u{1b}[2J\u{9b}\u{202e}\nlag: 0"),
        "{text}"
    );
    let ran = site.run("status feed.toml --json").expect(0);
    assert!(ran.stdout.is_ascii());
    let report = &ran.events()[0];
    assert_eq!(report["lag"], Value::Null);
    assert_eq!(report["rejects"]["causes"][0]["field"], field);
    assert_eq!(report["rejects"]["unreadable"], 1);
}
