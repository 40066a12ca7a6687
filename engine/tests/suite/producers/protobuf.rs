//! Protobuf schemas in files, and a GTFS-realtime feed as the official bindings write it.

use serde_json::json;

use crate::support::*;

#[test]
fn the_example_reads_gtfs_realtime_and_so_does_a_feed_inferred_from_the_official_schema() {
    let site = Site::new();
    output(
        python("gtfs.py")
            .arg(site.path("feed.pb"))
            .arg(site.path("gtfs.desc")),
    );
    let topic = Topic::new(1);
    topic.send([std::fs::read(site.path("feed.pb")).unwrap()]);
    let example = repository().join("docs/examples/gtfs-realtime.toml");
    let run = format!(
        "run {} --state-dir . --set name={2} --set source.brokers={1} --set source.topics={2} --set source.end=latest",
        example.display(),
        brokers(),
        topic.name
    );
    let events = site
        .run(&run)
        .expect(0)
        .says("3 events, 0 rejects, 1 skipped")
        .events();
    let wanted = json!({
        "id": "e2", "vehicle_id": "bus2", "route": "7", "timestamp": "2024-03-05T10:00:02Z", "current_status": "IN_TRANSIT_TO",
        "position_latitude": 47.25, "position_longitude": 10.5, "position_speed": null,
        "geometry": { "type": "Point", "coordinates": [10.5, 47.25] },
    });
    assert_eq!(events[2], wanted);

    site.write(
        "feed.toml",
        "[format]\ntype = 'protobuf'\nschema = { file = 'gtfs.desc' }\nmessage = 'FeedMessage'",
    );
    let inferred = site
        .run("infer feed.pb --feed feed.toml")
        .expect(0)
        .says("3 of them located");
    site.write("feed.toml", &inferred.stdout);
    let events = site.run("run feed.toml").expect(0).events();
    let event = events.last().unwrap();
    assert_eq!(event["geometry"], wanted["geometry"], "{}", inferred.stdout);
    assert!(
        inferred.stdout.contains("tag = \"track_id\"") && inferred.stdout.contains("gtfs.desc")
    );
}

#[test]
fn imports_are_found_at_and_above_the_file_s_folder_and_a_mistake_has_its_place() {
    let site =
        Site::with_feed("[format]\ntype = 'protobuf'\nschema = { file = 'fleet/fix.proto' }");
    std::fs::create_dir(site.path("fleet")).unwrap();
    site.write(
        "fleet/place.proto",
        "syntax = 'proto3'; message Place { int32 x = 1; }",
    );
    site.write(
        "fleet/fix.proto",
        "\u{FEFF}\r\nsyntax = 'proto3';\r\nimport 'fleet/place.proto';\r\nmessage Fix { Place at = 1; }",
    );
    site.write("message", b"\x0A\x02\x08\x07");
    let events = site
        .run("parse --feed feed.toml message")
        .expect(0)
        .events();
    assert_eq!(events, [json!({ "at": { "x": 7 } })]);

    site.write(
        "fleet/place.proto",
        "syntax = 'proto3';\nmessage Place { int33 x = 1; }",
    );
    site.run("parse --feed feed.toml message")
        .expect(2)
        .says("fleet/place.proto:2:17");
}
