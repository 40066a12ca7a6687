use std::fs::File;

use geosluice::plan::{Overrides, Plan};
use serde_json::{Value, json};

use crate::support::*;

/// A message such as the example's source would send, and the event that it must become.
fn message_and_event(example: &str) -> (&'static [u8], Value) {
    let point = |x: f64, y: f64| json!({ "type": "Point", "coordinates": [x, y] });
    match example {
        "connectplaza" => (
            b"caf\xE9",
            json!({ "key": null, "value": "café", "timestamp": null, "headers": [] }),
        ),
        "dataforge" => {
            let place = json!({ "lon": 8.5, "lat": 47.25 });
            let event = json!({
                "key": null, "value": { "sensor": "s1", "reading": 1.5, "place": place },
                "topic": "-", "partition": null, "offset": null, "timestamp": null, "headers": [],
                "sensor": "s1", "reading": 1.5, "place": place,
            });
            (br#"{"sensor":"s1","reading":1.5,"place":{"lon":8.5,"lat":47.25}}"#, event)
        }
        "everyware" => (b"hello", json!({ "value": "aGVsbG8=" })),
        "geoevent" => (
            b" v1 ;05.03.2024 11:20:30;500.000,0;5.316.300,25",
            json!({
                "id": "v1", "time": "2024-03-05T10:20:30Z",
                "easting": 500000.0, "northing": 5316300.25, "geometry": point(9.0, 48.0),
            }),
        ),
        "gtfs-realtime" => (
            b"\x12\x11\x0A\x01e\x22\x0C\x12\x0A\x0D\0\0\x80\x3F\x15\0\0\0\x40",
            json!({
                "id": "e", "vehicle_id": null, "route": null, "timestamp": null, "current_status": "IN_TRANSIT_TO",
                "position_latitude": 1.0, "position_longitude": 2.0, "position_speed": null, "geometry": point(2.0, 1.0),
            }),
        ),
        "velocity" => (
            br#"{"data":{"items":[{"mmsi":7,"seen":1709634030500,"position":{"lon":8.5,"lat":47.25}}]}}"#,
            json!({
                "mmsi": 7, "seen": "2024-03-05T10:20:30.500Z",
                "position_lon": 8.5, "position_lat": 47.25, "geometry": point(8.5, 47.25),
            }),
        ),
        _ => panic!("the example `{example}` needs a message here"),
    }
}

/// To about a metre, as a transformation's last digits are not the examples' concern.
fn round_point(event: &mut Value) {
    if let Some(Value::Array(axes)) = event.pointer_mut("/geometry/coordinates") {
        for axis in axes {
            *axis = json!((axis.as_f64().unwrap() * 1e5).round() / 1e5);
        }
    }
}

#[test]
fn every_example_feed_loads_and_has_its_columns() {
    let examples: Vec<_> = glob::glob(&format!("{}/docs/examples/*.toml", repository().display()))
        .unwrap()
        .flatten()
        .collect();
    assert_eq!(examples.len(), 6);
    for path in examples {
        let plan = Plan::load(Some(&path), &Overrides::default()).unwrap();
        plan.require_name().unwrap();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let (message, wanted) = message_and_event(name);
        let site = Site::new();
        site.write("message", message);
        let mut parse = site.command("parse --feed");
        parse
            .arg(&path)
            .env("REGISTRY_LOGIN", "{}")
            .stdin(File::open(site.path("message")).unwrap());
        let mut events = json_lines(&output(&mut parse));
        events.iter_mut().for_each(round_point);
        // As text, so that the order of the columns counts.
        assert_eq!(
            json!(events).to_string(),
            json!([wanted]).to_string(),
            "{name}"
        );
    }
}

#[test]
fn help_has_examples_and_shells_have_completions() {
    assert!(
        Site::new()
            .run("--help")
            .expect(0)
            .stdout
            .contains("geosluice infer --brokers")
    );
    assert!(
        Site::new()
            .run("completions bash")
            .expect(0)
            .stdout
            .contains("--from-start")
    );
}

#[test]
fn the_feed_in_the_readme_prints_what_it_shows() {
    const README: &str = include_str!("../../../README.md");
    let between = |start: &str, end: &str| {
        let (_, rest) = README.split_once(start).unwrap();
        rest.split_once(end).unwrap().0
    };
    let topic = Topic::new(1);
    topic.send([between("Kafka message `", "`")]);
    let site = Site::with_feed(between("```toml\n", "```"));
    let ran = site.run(&format!(
        "run feed.toml --set name={0} --set source.topics={0} --set source.brokers={1} --set source.end=latest",
        topic.name,
        brokers()
    ));
    let shown = between("```json\n", "```");
    assert_eq!(ran.expect(0).stdout, shown);
    site.write("record", between("`echo ", " |"));
    let ran = site.run("parse --feed feed.toml record");
    assert_eq!(ran.expect(0).stdout, shown);
}
