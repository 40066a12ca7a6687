use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use crate::support::*;

#[test]
fn keys_and_kafka_s_columns_can_be_selected() {
    let topic = Topic::new(1);
    let value = r#"{"id":1,"at":{"x":2,"y":3}}"#;
    let producer = topic.producer(&[]);
    let headers = OwnedHeaders::new().insert(Header {
        key: "h",
        value: Some("v"),
    });
    producer
        .send(
            BaseRecord::to(&topic.name)
                .key(r#"{"k":7}"#)
                .payload(value)
                .timestamp(4_000_000_000)
                .headers(headers),
        )
        .unwrap();
    producer
        .send(BaseRecord::to(&topic.name).key("{").payload(value))
        .unwrap();
    producer
        .send(BaseRecord::<(), _>::to(&topic.name).payload(value))
        .unwrap();
    producer.flush(TIMEOUT).unwrap();
    let select = "select = 'key.k, value.*, at.x AS `the x`, struct(partition, offset) as place, timestamp, headers'\n";
    let formats = "[format]\ntype = 'json'\nschema = 'id BIGINT, at STRUCT<x: DOUBLE, y: DOUBLE>'\n[key]\ntype = 'json'\nschema = 'k INT'";
    let site = Site::with_feed(
        &(select.to_owned()
            + &topic.feed(&format!(
                "end = 'latest'\n{formats}\n[geometry]\nx = 'at.x'\ny = 'at.y'"
            ))),
    );
    let events = site
        .run("run feed.toml")
        .expect(3)
        .says("field `key`")
        .events();
    let first = json!({
        "k": 7, "id": 1, "at": { "x": 2.0, "y": 3.0 }, "geometry": { "type": "Point", "coordinates": [2.0, 3.0] }, "the x": 2.0,
        "place": { "partition": 0, "offset": 0 }, "timestamp": "1970-02-16T07:06:40Z", "headers": [{ "key": "h", "value": "dg==" }],
    });
    assert_eq!(
        (&events[0], &events[1]["k"], &events[1]["place"]["offset"]),
        (&first, &json!(null), &json!(2))
    );
    site.run("run feed.toml --set select=id,value.id")
        .expect(2)
        .says("two columns are named `id`");
    site.run("run feed.toml --set select=ix")
        .expect(2)
        .says("no column `ix`");
}

#[test]
fn a_rejected_json_record_is_replayed_within_its_root_and_collection() {
    let site = Site::with_feed(
        "name = 'n'\n[format]\ntype = 'esrijson'\nroot = 'a.b'\nschema = 'id BIGINT'",
    );
    site.write("data", r#"{"a":{"b":{"features":[{"attributes":{"id":"none"},"geometry":{"x":1000,"y":2}}],"spatialReference":{"wkid":3857}}}}"#);
    site.run("parse --feed feed.toml --rejects bad data")
        .expect(3);
    let events = site
        .run("replay feed.toml bad --set format.null_values=['none']")
        .expect(0)
        .events();
    let crs = json!({ "type": "name", "properties": { "name": "EPSG:3857" } });
    assert_eq!(
        events,
        [
            json!({ "id": null, "geometry": { "type": "Point", "coordinates": [1000.0, 2.0], "crs": crs } })
        ]
    );
}
