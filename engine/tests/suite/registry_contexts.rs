//! One id stands for another schema in each context of a registry.

use rdkafka::Message;
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::{Map, Value, json};

use crate::support::*;

/// The id 1, and then the longs 1 and 2.
const MESSAGE: &[u8] = b"\0\0\0\0\x01\x02\x04";

struct Registry {
    site: Site,
    url: String,
    subjects: Map<String, Value>,
    _server: Running,
}

impl Registry {
    fn start() -> Self {
        let site = Site::new();
        let port = free_port();
        let mut command = python("registry_contexts.py");
        command
            .arg(port.to_string())
            .arg(site.path("subjects.json"));
        Self {
            _server: site.serve(&mut command, port),
            site,
            url: format!("http://127.0.0.1:{port}"),
            subjects: Map::new(),
        }
    }

    fn add(&mut self, subject: &str, version: Value) {
        self.subjects.insert(subject.into(), version);
        self.site
            .write("subjects.json", json!(self.subjects).to_string());
    }

    /// A feed of the topic. `format` goes into `[format]`, and may open further tables.
    fn site_for(&self, topic: &Topic, format: &str) -> Site {
        Site::with_feed(&topic.feed(&format!(
            "end = 'latest'\n[registry]\nurl = '{}'\n[format]\ntype = 'avro_from_registry'\n{format}",
            self.url
        )))
    }
}

/// A record of two longs. With the names swapped it still reads `MESSAGE`, but wrongly.
fn pair(id: u32, first: &str, second: &str) -> Value {
    let fields = [first, second].map(|name| json!({ "name": name, "type": "long" }));
    json!({ "id": id, "schema": { "type": "record", "name": "Pair", "fields": fields } })
}

fn events(site: &Site, settings: &str) -> Vec<Value> {
    let command = format!("run feed.toml --from-start {settings}");
    site.run(command.trim_end()).expect(0).events()
}

#[test]
fn an_id_is_looked_up_in_the_context_of_the_subject_or_of_the_url() {
    let topic = Topic::new(1);
    topic.send([MESSAGE]);
    let mut registry = Registry::start();
    let subject = format!("{}-value", topic.name);
    registry.add(&subject, pair(1, "b", "a"));
    registry.add(&format!(":.eu:{subject}"), pair(1, "a", "b"));
    registry.add(":.us:a&subject=b #?/%", pair(1, "a", "b"));
    registry.add(":.asia:Pair", pair(1, "a", "b"));
    registry.add(":.asia:newer", pair(2, "b", "a"));
    let wanted = [json!({ "a": 1, "b": 2 })];

    for subject in [
        &format!(":.eu:{subject}"),
        ":.us:a&subject=b #?/%",
        ":.asia:newer",
    ] {
        let site = registry.site_for(&topic, &format!("subject = '{subject}'"));
        assert_eq!(events(&site, ""), wanted, "{subject}");
    }
    for context in [".eu", ".asia"] {
        let url = format!("--set registry.url={}/contexts/{context}", registry.url);
        assert_eq!(events(&registry.site_for(&topic, ""), &url), wanted);
    }
    let in_default = events(&registry.site_for(&topic, ""), "");
    assert_eq!(in_default, [json!({ "b": 1, "a": 2 })]);
}

#[test]
fn each_topic_s_ids_are_its_own_in_inference_in_a_run_and_in_a_replay() {
    let europe = Topic::new(1);
    let america = Topic::new(1);
    europe.send([MESSAGE]);
    america.send([MESSAGE]);
    let mut registry = Registry::start();
    registry.add("other", pair(1, "x", "y"));
    registry.add(&format!(":.eu:{}-value", europe.name), pair(1, "a", "b"));
    registry.add(&format!(":.us:{}-value", america.name), pair(1, "c", "a"));
    let site = registry.site_for(&europe, "");
    let both = format!("--set source.topics={},{}", europe.name, america.name);
    let mut read = events(&site, &both);
    read.sort_by_key(|event| event["a"].as_i64());
    let wanted = [
        json!({ "a": 1, "b": 2, "c": null }),
        json!({ "a": 2, "b": null, "c": 1 }),
    ];
    assert_eq!(read, wanted);

    america.send([b"\0\0\0\0\x02\x06\x08"]);
    site.run(&format!("run feed.toml {both}"))
        .expect(3)
        .says(&format!("for the subject `{}-value`", america.name));
    registry.add(&format!(":.eu:{}-value", europe.name), pair(2, "a", "b"));
    registry.add(&format!(":.us:{}-value", america.name), pair(2, "c", "a"));
    let replay = format!("replay feed.toml {}.rejects.jsonl {both}", europe.name);
    let replayed = site.run(&replay).expect(0).events();
    assert_eq!(replayed, [json!({ "a": 4, "b": null, "c": 3 })]);
}

#[test]
fn a_key_is_in_the_context_of_its_value() {
    let topic = Topic::new(1);
    let producer = topic.producer(&[]);
    let record = BaseRecord::to(&topic.name).key(MESSAGE).payload(MESSAGE);
    producer.send(record).unwrap();
    producer.flush(TIMEOUT).unwrap();
    let mut registry = Registry::start();
    registry.add(&format!("{}-key", topic.name), pair(1, "b", "a"));
    registry.add(&format!(":.eu:{}-key", topic.name), pair(1, "a", "b"));
    registry.add(":.eu:values", pair(1, "a", "b"));
    let format = "subject = ':.eu:values'\n[key]\ntype = 'avro_from_registry'";
    let site = registry.site_for(&topic, format);
    assert_eq!(
        events(&site, "--set select=key"),
        [json!({ "key": { "a": 1, "b": 2 } })]
    );
    let stated = format!("--set select=key --set key.subject={}-key", topic.name);
    assert_eq!(
        events(&site, &stated),
        [json!({ "key": { "b": 1, "a": 2 } })]
    );
}

#[test]
fn references_stay_in_their_context_for_the_source_and_the_sink() {
    let topic = Topic::new(1);
    let out = Topic::new(1);
    topic.send([MESSAGE]);
    let mut registry = Registry::start();
    let outer = json!({
        "id": 1,
        "schema": { "type": "record", "name": "Outer", "fields": [{ "name": "pair", "type": "Pair" }] },
        "references": [{ "name": "Pair", "subject": "pair", "version": 1 }],
    });
    let subject = format!(":.eu:{}-value", topic.name);
    registry.add(&subject, outer);
    registry.add("pair", pair(2, "b", "a"));
    registry.add(":.eu:pair", pair(2, "a", "b"));
    let wanted = [json!({ "pair": { "a": 1, "b": 2 } })];
    assert_eq!(events(&registry.site_for(&topic, ""), ""), wanted);

    let plain = Topic::new(1);
    plain.send([wanted[0].to_string()]);
    let feed = plain.feed(&format!(
        "end = 'latest'\n[format]\ntype = 'json'\nschema = 'pair STRUCT<a: BIGINT, b: BIGINT>'\n\
         [registry]\nurl = '{}'\n{}format = 'avro_from_registry'\nvalue = 'struct(pair)'\nsubject = '{subject}'",
        registry.url,
        out.sink()
    ));
    Site::with_feed(&feed).run("run feed.toml").expect(0);
    eventually("the message is in the topic", || !out.messages().is_empty());
    assert_eq!(out.messages()[0].payload(), Some(MESSAGE));
}
