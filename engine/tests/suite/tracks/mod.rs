//! The steps that remember tracks, and their alerts, through the program.

mod edits;
mod keying;
mod manual;
mod mistakes;
mod restarts;
mod rules;
mod seeded;
mod silence;
mod sinks;
mod sources;
mod state_topic;

use std::time::{Duration, SystemTime};

use rdkafka::producer::{BaseRecord, Producer};
use serde_json::{Value, json};

use crate::support::*;

/// 2023-11-14T22:13:20Z, from which the tests count their seconds.
const EPOCH: i64 = 1_700_000_000;
const INSIDE: f64 = 0.5;
const OUTSIDE: f64 = 1.5;

const FIXES: &str = r#"
[definition]
fields = [
  { name = "id", type = "string", tag = "track_id" },
  { name = "t", type = "timestamp", tag = "time_start" },
  { name = "x", type = "double" },
  { name = "y", type = "double" },
]
[geometry]
x = "x"
y = "y"
"#;
const GEOFENCE: &str =
    "[[steps]]\ntype = 'geofence'\nname = 'zones'\nfile = 'zones.json'\nid = 'name'\n";
const VISITS: &str = "alerts = ['enter', 'exit']\n";
const PRINT_ALERTS: &str = "[sink]\nstream = 'alerts'\n";
/// A killed node's partitions move after this time, and not after 10 seconds.
const SHORT_SESSION: &str = "properties.'session.timeout.ms' = 3000";
const RUN_TO_END: &str = "run feed.toml --set source.end=latest";

fn gap(after: &str) -> String {
    format!("[[steps]]\ntype = 'gap'\nafter = '{after}'\n")
}

fn time(second: i64) -> String {
    jiff::Timestamp::from_second(EPOCH + second)
        .unwrap()
        .to_string()
}

/// A line of `FIXES`, at the latitude 0.5.
fn fix(track: &str, second: i64, x: f64) -> String {
    format!("{track},{},{x},0.5\n", time(second))
}

/// Fences from latitude 0 to 1, each with its name and its longitudes.
fn zones(fences: &[(&str, f64, f64)]) -> String {
    let feature = |&(name, west, east): &(&str, f64, f64)| {
        let ring = json!([[west, 0], [east, 0], [east, 1], [west, 1], [west, 0]]);
        let geometry = json!({ "type": "Polygon", "coordinates": [ring] });
        json!({ "type": "Feature", "properties": { "name": name }, "geometry": geometry })
    };
    let features: Vec<_> = fences.iter().map(feature).collect();
    json!({ "type": "FeatureCollection", "features": features }).to_string()
}

/// A folder with a feed of `FIXES` between `head` and `tail`, and the fence `yard` from longitude 0 to 1.
fn site(head: &str, tail: &str) -> Site {
    let site = Site::with_feed(&format!("{head}{FIXES}{tail}"));
    site.write("zones.json", zones(&[("yard", 0.0, 1.0)]));
    site
}

fn parse_alerts(steps: &str, input: &str) -> Ran {
    let site = site("", steps);
    site.write("data", input);
    site.run("parse --feed feed.toml --stream alerts data")
}

/// Each alert as its kind, its track, its second, and then any fence and duration.
fn brief(alerts: &[Value]) -> Vec<String> {
    let line = |alert: &Value| {
        let time: jiff::Timestamp = alert["time"].as_str().unwrap().parse().unwrap();
        let second = time.as_second() - EPOCH;
        let mut line = format!("{} {} {second}", alert["alert"], alert["track_id"]);
        if let Some(fence) = alert["fence"].as_str() {
            line += &format!(" {fence}");
        }
        if let Some(duration) = alert["duration"].as_f64() {
            line += &format!(" for {duration}");
        }
        line.replace('"', "")
    };
    alerts.iter().map(line).collect()
}

fn now_millis() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

/// Sends messages to one partition, each with its Kafka timestamp.
fn send_stamped(topic: &Topic, partition: i32, messages: impl IntoIterator<Item = (i64, String)>) {
    let producer = topic.producer(&[]);
    for (timestamp, value) in messages {
        let record = BaseRecord::<(), _>::to(&topic.name).partition(partition);
        producer
            .send(record.timestamp(timestamp).payload(&value))
            .unwrap();
    }
    producer.flush(Duration::from_secs(30)).unwrap();
}

fn send(topic: &Topic, partition: i32, messages: impl IntoIterator<Item = String>) {
    send_stamped(
        topic,
        partition,
        messages.into_iter().map(|value| (now_millis(), value)),
    );
}

/// `[sinks.NAME]` for alerts, from the text of a `[sink]`.
fn alert_sink(name: &str, sink: &str) -> String {
    sink.replace("[sink]", &format!("[sinks.{name}]")) + "stream = 'alerts'\n"
}

fn alerts_in(topic: &Topic) -> Vec<String> {
    brief(&json_lines(&topic.lines()))
}

/// Waits until the topic has so many alerts, and returns all that it has.
#[track_caller]
fn await_alerts(running: &Running, topic: &Topic, count: usize) -> Vec<String> {
    running.wait_until("the alerts have come", || alerts_in(topic).len() >= count);
    alerts_in(topic)
}

fn state_topic_of(topic: &Topic) -> Topic {
    Topic {
        name: format!("geosluice-{}-state", topic.name),
        ..topic.clone()
    }
}
