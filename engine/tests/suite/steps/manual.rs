//! The manual's page on steps says what the program does.

use geosluice::steps::expression::function_names;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use super::{filter, json_format, parse};
use crate::support::*;

const PAGE: &str = include_str!("../../../../docs/steps.md");

/// The first block of code under a heading.
fn block(heading: &str) -> &'static str {
    let (_, section) = PAGE.split_once(heading).unwrap();
    let (_, code) = section
        .split("```")
        .nth(1)
        .unwrap()
        .split_once('\n')
        .unwrap();
    code
}

#[test]
fn the_table_has_every_function() {
    let (_, table) = PAGE.split_once("## Functions").unwrap();
    for name in function_names() {
        let is_listed =
            table.contains(&format!("`{name}(")) || table.contains(&format!("`{name}`"));
        assert!(is_listed, "{name}");
    }
}

#[test]
fn the_first_example_keeps_the_moving_vessels() {
    let feed = json_format("sog DOUBLE, status STRING") + block("# Steps and expressions");
    let input =
        r#"[{"sog":10,"status":"under way"},{"sog":1,"status":"moored"},{"status":"under way"}]"#;
    let (ran, _) = parse(&feed, input);
    assert_eq!(
        ran.expect(0).events(),
        [json!({ "sog": 10.0, "status": "under way", "kmh": 18.5 })]
    );
}

#[test]
fn a_mistake_looks_as_shown() {
    let (ran, _) = parse(&(json_format("sog DOUBLE") + &filter("sgo > 0.5")), "");
    let (_, shown) = block("## Faults").split_once("line 14").unwrap();
    ran.expect(2).says(&format!("feed.toml, line 6{shown}"));
}

#[test]
fn the_examples_compute_what_their_comments_say() {
    let ddl = "day STRING, clock STRING, lon_e7 INT, lat_e7 INT, port_lon STRING, port_lat STRING, gps_lon STRING, \
               ew STRING, gps_lat DOUBLE, ns STRING, device STRUCT<id: STRING>, fleet STRING, unit INT, driver STRING";
    let with_fix = json!({
        "day": "05.03.2024", "clock": "10:20:30", "lon_e7": 85_000_000, "lat_e7": -472_500_000,
        "port_lon": "70.5W", "port_lat": "33°15'S", "gps_lon": "00830.0", "ew": "E", "gps_lat": 4715.0, "ns": "N",
        "device": { "id": "d7" }, "fleet": "north", "unit": 12, "driver": "Ada",
    });
    let without_fix = json!({ "lon_e7": 0, "lat_e7": 0, "gps_lon": "", "ew": "" });
    let topic = Topic::new(1);
    let producer = topic.producer(&[]);
    let headers = OwnedHeaders::new().insert(Header {
        key: "trace-id",
        value: Some("größe"),
    });
    let payload = format!("{with_fix}\n{without_fix}");
    let message = BaseRecord::to(&topic.name)
        .key("k1")
        .payload(&payload)
        .headers(headers);
    producer.send(message).unwrap();
    producer.flush(TIMEOUT).unwrap();

    let steps = block("## Examples");
    let feed = topic.feed(&format!("end = 'latest'\n{}{steps}", json_format(ddl)));
    let site = Site::with_feed(&feed);
    site.write("hash.secret", "a secret of your own\n");
    let events = site.run("run feed.toml").expect(0).events();
    let point = |x: f64, y: f64| json!({ "type": "Point", "coordinates": [x, y] });
    let digest = openssl::sha::sha256(b"a secret of your ownAda");
    let digest: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    let wanted = json!({
        "time": "2024-03-05T10:20:30Z", "utc": "2024-03-05T09:20:30Z",
        "geometry": point(8.5, -47.25), "port": point(-70.5, -33.25), "fix": point(8.5, 47.25),
        "device_id": "d7", "unit_id": "north-12", "message_key": "k1", "trace": "größe", "driver": digest,
    });
    for (name, value) in wanted.as_object().unwrap() {
        assert_eq!(&events[0][name], value, "{name}");
    }
    for name in ["time", "geometry", "port", "fix", "device_id", "driver"] {
        assert_eq!(events[1][name], json!(null), "{name}");
    }
}
