//! Headers, tombstones and aborted transactions.

use rdkafka::Message;
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};

use crate::support::*;

#[test]
fn a_header_name_that_is_not_utf8_stops_nothing() {
    let topic = Topic::new(1);
    let site = topic.site("end = 'latest'");
    let send = r#"printf '1,2.5,3.5\n' | kcat -P -b "$0" -t "$1" -H "$(printf 'caf\351=x')""#;
    output(std::process::Command::new("bash").args(["-c", send, brokers(), &topic.name]));
    site.run("check feed.toml").expect(0).says("1 events");
    site.run(&format!(
        "infer --brokers {} --topic {}",
        brokers(),
        topic.name
    ))
    .expect(0);
    let events = site
        .run("run feed.toml --set select=headers")
        .expect(0)
        .events();
    assert_eq!(events[0]["headers"][0]["key"], "caf\u{FFFD}");
}

#[test]
fn a_route_tells_a_tombstone_from_an_empty_value_and_keeps_their_headers() {
    let topic = Topic::new(1);
    let producer = topic.producer(&[]);
    let values = [Some(&b""[..]), None, Some(b"text")];
    for value in values {
        let headers = OwnedHeaders::new().insert(Header {
            key: "via",
            value: Some("radio"),
        });
        let mut message = BaseRecord::<_, [u8]>::to(&topic.name)
            .key("k")
            .headers(headers);
        message.payload = value;
        producer.send(message).unwrap();
    }
    producer.flush(TIMEOUT).unwrap();
    for keys in [
        "converter = 'none'",
        "format = 'original'\n[format]\ntype = 'binary'",
    ] {
        let out = Topic::new(1);
        let site = Site::with_feed(&topic.feed(&format!("end = 'latest'\n{}{keys}", out.sink())));
        site.run("run feed.toml --from-start").expect(0);
        eventually("the messages show", || !out.messages().is_empty());
        let messages = out.messages();
        assert_eq!(
            Vec::from_iter(messages.iter().map(Message::payload)),
            values
        );
        for message in &messages {
            assert_eq!(message.headers().unwrap().get(0).value, Some(&b"radio"[..]));
        }
    }
}

#[test]
fn aborted_records_are_not_read_whatever_the_properties_say() {
    let topic = Topic::new(1);
    let out = Topic::new(1);
    let producer = topic.producer(&[("transactional.id", &topic.name)]);
    producer.init_transactions(TIMEOUT).unwrap();
    producer.begin_transaction().unwrap();
    topic.send_with(&producer, (0..5).map(record));
    producer.abort_transaction(TIMEOUT).unwrap();
    topic.send_ids(5..8);
    eventually("the marker is written", || topic.end() == 9);
    let site = topic.site(&format!(
        "end = 'latest'\nproperties_file = 'kafka.properties'\n{}",
        out.sink()
    ));
    site.write("kafka.properties", "isolation.level=read_uncommitted\n");
    site.run("run feed.toml")
        .expect(0)
        .says("isolation.level is overridden");
    out.await_ids([5, 6, 7]);
}
