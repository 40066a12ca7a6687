use std::collections::BTreeMap;
use std::process::Stdio;

use rdkafka::Message;

use crate::support::*;

fn sink(out: &Topic, keys: &str) -> String {
    format!(
        "end = 'latest'\n[sink]\ntype = 'kafka'\ntopic = '{}'\n{keys}",
        out.name
    )
}

#[test]
fn each_format_writes_its_key_and_value() {
    for (keys, key, value) in [
        (
            "",
            Some("7"),
            r#"{"id":7,"x":7.5,"y":-7.25,"geometry":{"type":"Point","coordinates":[7.5,-7.25]}}"#,
        ),
        (
            "format = 'geojson'\nvalue = 'id, geometry'\nkey = ''",
            None,
            r#"{"type":"Feature","properties":{"id":7},"geometry":{"type":"Point","coordinates":[7.5,-7.25]}}"#,
        ),
        (
            "format = 'csv'\nkey = 'struct(id AS k)'",
            Some(r#"{"k":7}"#),
            "7,7.5,-7.25,POINT (7.5 -7.25)",
        ),
        (
            "value = 'geometry'\ntransactions = false",
            Some("7"),
            "POINT (7.5 -7.25)",
        ),
        (
            "schema = 'y DOUBLE, ID BIGINT'",
            Some("7"),
            r#"{"y":-7.25,"ID":7}"#,
        ),
        (
            "format = 'original'\nkey_format = 'original'",
            None,
            "7,7.5,-7.25",
        ),
        (
            "format = 'avro'\nvalue = 'id'\nschema = 'long'",
            Some("7"),
            "\u{E}",
        ),
    ] {
        let topic = Topic::new(1);
        let out = Topic::new(1);
        topic.send_ids(7..8);
        topic.site(&sink(&out, keys)).run("run feed.toml").expect(0);
        let messages = out.messages();
        assert_eq!(
            (
                messages[0].key_view::<str>().transpose().unwrap(),
                messages[0].payload_view().unwrap().unwrap()
            ),
            (key, value)
        );
        assert_eq!((messages.len(), topic.committed()), (1, 1));
    }
}

#[test]
fn keys_land_where_java_puts_them() {
    let topic = Topic::new(1);
    let ours = Topic::new(7);
    let java = Topic::new(7);
    topic.send_ids(0..100);
    let site = topic.site(&sink(&ours, ""));
    site.run("run feed.toml").expect(0);
    site.write(
        "lines",
        (0..100)
            .map(|id| format!("{id}\tvalue\n"))
            .collect::<String>(),
    );
    let mut producer = script("kafka");
    producer.args([
        "java",
        "org.apache.kafka.tools.ConsoleProducer",
        "--property",
        "parse.key=true",
        "--bootstrap-server",
        brokers(),
    ]);
    output(producer.args(["--topic", &java.name]).stdin(Stdio::from(
        std::fs::File::open(site.path("lines")).unwrap(),
    )));
    let places = |topic: &Topic| {
        topic
            .messages()
            .iter()
            .map(|message| (message.key().unwrap().to_vec(), message.partition()))
            .collect::<BTreeMap<_, _>>()
    };
    assert_eq!((places(&ours).len(), places(&ours)), (100, places(&java)));
}

#[test]
fn a_record_too_large_for_the_topic_is_a_reject() {
    let topic = Topic::new(1);
    let out = Topic::on(brokers(), 1, &[("max.message.bytes", "2000")]);
    topic.send((0..200).map(|id| "x".repeat(if id == 50 { 3000 } else { 1500 })));
    let site =
        Site::with_feed(&topic.feed(&sink(&out, "format = 'string'\n[format]\ntype = 'text'")));
    site.run("run feed.toml")
        .expect(3)
        .says("offset 50")
        .says("max.message.bytes");
    assert_eq!(out.messages().len(), 199);
    site.run(&format!("run feed.toml --set sink.topic={}", topic.name))
        .expect(2)
        .says("never end");
}

#[test]
fn a_record_with_no_key_for_a_compacted_topic_is_a_reject() {
    let topic = Topic::new(1);
    let out = Topic::on(brokers(), 1, &[("cleanup.policy", "compact")]);
    topic.send([",1,1", "2,1,1"]);
    topic
        .site(&sink(&out, ""))
        .run("run feed.toml")
        .expect(3)
        .says("is compacted");
    assert_eq!(ids(&out.lines()), [2]);
}
