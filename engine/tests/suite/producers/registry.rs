//! Protobuf and JSON Schema, as Confluent's own serializers write them through a real registry.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn confluent_s_serializers_are_read_across_a_schema_change_while_the_feed_runs() {
    let home = Site::new();
    let port = free_port();
    let _registry = home.serve(script("registry").arg(port.to_string()), port);
    eventually("the registry is ready", || {
        http(port, "GET /apis/ccompat/v7/subjects", "").0 == 200
    });
    let url = format!("http://127.0.0.1:{port}/apis/ccompat/v7");
    follow_change("protobuf", "message = 'Fix'", &url);
    follow_change("json", "", &url);
}

fn follow_change(kind: &str, keys: &str, url: &str) {
    let topic = Topic::new(1);
    let site = Site::with_feed(&topic.feed(&format!(
        "[registry]\nurl = '{url}'\n[format]\ntype = '{kind}_from_registry'\n{keys}"
    )));
    let produce = |version: &str| {
        let folder = Site::new();
        let arguments = [kind, version, brokers(), url, &topic.name];
        output(
            python("confluent_formats.py")
                .args(arguments)
                .current_dir(folder.path("")),
        );
    };
    let event = |id: &str, speed: i64, state: Value| json!({ "id": id, "at": "2024-03-05T10:00:00Z", "place": { "lon": 8.5, "lat": 47.25 }, "speed": speed, "state": state });
    let both = [event("old", 7, Value::Null), event("new", 9, "busy".into())];

    // A definition that was inferred before the change rejects what it would lose.
    produce("old");
    let running = site.start("run feed.toml");
    running.await_events(1);
    produce("new");
    running.wait_until("the new record is rejected", || {
        topic.rejects(&site).len() == 1
    });
    produce("old");
    running.await_events(2);
    running.stop().expect(0).says("the definition has no field");

    // Inferred anew, it has the members of both versions, and the reject can be replayed.
    std::fs::remove_file(site.path(&format!("{}.definition.toml", topic.name))).unwrap();
    let again = "run feed.toml --from-start --set source.end=latest --set source.group_id=";
    assert_eq!(
        site.run(&format!("{again}{}", unique("g")))
            .expect(0)
            .events()[..2],
        both
    );
    let replay = format!("replay feed.toml {}.rejects.jsonl", topic.name);
    assert_eq!(site.run(&replay).expect(0).events(), both[1..]);
    let by_subject = format!(
        "{again}{} --set format.subject={}-value",
        unique("g"),
        topic.name
    );
    assert_eq!(site.run(&by_subject).expect(0).events()[..2], both);

    let infer = format!("infer --brokers {} --topic {}", brokers(), topic.name);
    let inferred = site
        .run(&format!("{infer} --set registry.url={url}"))
        .expect(0);
    assert!(
        inferred
            .stdout
            .contains(&format!("type = \"{kind}_from_registry\""))
    );
    inferred.says("3 of them located, and 0 rejects");
    site.run(&format!(
        "{again}{} --set name=wrong --set format={{type='avro_from_registry'}}",
        unique("g")
    ))
    .expect(2)
    .says(&format!("{kind}_from_registry"));
}
