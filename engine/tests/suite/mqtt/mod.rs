//! The MQTT source, against Mosquitto.

mod broker;
mod outages;
mod proxy;
mod sessions;

use std::collections::BTreeSet;
use std::io::Write;

use rdkafka::Message;
use serde_json::{Value, json};

pub use self::broker::Broker;
pub use self::proxy::{Passes, Proxy};
use crate::support::*;

/// At 1543486113000 ms and 46.5 N 13.25 E, with the metric t = -7 and the body "hi".
fn kura() -> Vec<u8> {
    let position = [
        &[0x09][..],
        &46.5f64.to_le_bytes(),
        &[0x11],
        &13.25f64.to_le_bytes(),
        &[0x40, 2],
    ]
    .concat();
    let metric = b"\x0A\x01t\x10\x03\x30\xF9\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01";
    let mut time = vec![0x08];
    let mut millis = 1_543_486_113_000u64;
    while millis > 0 {
        time.push(millis as u8 & 0x7F | if millis >= 0x80 { 0x80 } else { 0 });
        millis >>= 7;
    }
    [
        &time[..],
        &[0x12, position.len() as u8],
        &position,
        &[0xC2, 0xB8, 0x02, metric.len() as u8],
        metric,
        b"\xCA\xB8\x02\x02hi",
    ]
    .concat()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn the_route_follows_its_rules_and_converts_as_everyware_does() {
    let broker = Broker::new();
    let account = Topic::new(1);
    let special = Topic::new(1);
    let rules = format!(
        "(.*\\.){{2,2}}one\\.two,{}\n.*\\.data,${{ACCOUNT}}",
        special.name
    );
    broker.feed(&format!(
        "[sink]\ntype = 'kafka'\nbrokers = '{}'\nconverter = 'json'\ntopic_rules = '''{rules}'''",
        brokers()
    ));
    let running = broker.start("run feed.toml");
    broker.publish("acme/box-1/one/two", "-s", &gzip(&kura()));
    broker.publish("acme/box-1/other", "-s", &kura());
    broker.publish("no good/box-1/data", "-s", &kura());
    broker.publish("acme/box-1/one/two", "-s", &gzip(&vec![0; 20 << 20]));
    broker.publish(&format!("{}/box-1/data", account.name), "-s", b"plain");
    running.wait_until("the last has come", || !account.messages().is_empty());
    running.stop().expect(0).says("2 events, 3 rejects");
    let messages = special.messages();
    let mut json = json_lines(&special.lines()).remove(0);
    assert_eq!(messages[0].key(), Some(&b"acme/box-1/one/two"[..]));
    assert!(json["id"].take().as_str().unwrap().len() == 36 && json["receivedOn"].take().is_u64());
    let expected = json!({
        "id": null, "clientId": "box-1", "receivedOn": null, "sentOn": 1543486113, "capturedOn": 1543486113,
        "position": { "latitude": 46.5, "longitude": 13.25, "satellites": 2 }, "channel": { "semanticParts": ["one", "two"] },
        "payload": { "metrics": { "t": { "value": -7, "valueType": "integer" } }, "body": "aGk=" },
    });
    assert_eq!(
        (json, &json_lines(&account.lines())[0]["payload"]["body"]),
        (expected, &Value::from("cGxhaW4="))
    );
}

#[test]
fn kura_payloads_on_kafka_are_located_events() {
    let topic = Topic::new(1);
    topic.send([kura(), kura()[..20].to_vec(), gzip(&kura())]);
    let events = Site::with_feed(&topic.feed("end = 'latest'\n[format]\ntype = 'kura'"))
        .run("run feed.toml")
        .expect(3)
        .says("offset 1")
        .events();
    assert_eq!(
        (&events[0], &events[0]["geometry"]["coordinates"]),
        (&events[1], &json!([13.25, 46.5]))
    );
    assert_eq!(
        (&events[0]["timestamp"], &events[0]["metrics"]),
        (&json!("2018-11-29T10:08:33Z"), &json!({ "t": "-7" }))
    );
}

#[test]
fn killing_the_route_loses_no_message() {
    const MESSAGES: usize = 6000;
    let broker = Broker::new();
    let out = Topic::new(2);
    broker.feed(&format!(
        "[sink]\ntype = 'kafka'\nbrokers = '{}'",
        brokers()
    ));
    broker.start("run feed.toml").stop().expect(0);
    broker.publish(
        &format!("{}/box/data", out.name),
        "-l",
        (0..MESSAGES)
            .map(|id| format!("{id}\n"))
            .collect::<String>()
            .as_bytes(),
    );
    let arrived = || {
        out.lines()
            .lines()
            .map(str::to_owned)
            .collect::<BTreeSet<_>>()
            .len()
    };
    let acknowledged = || broker.logged("Received PUBACK");
    // This one dies with messages that it has read and Kafka has not.
    let holding = broker
        .site
        .start("run feed.toml --set sink.properties.linger.ms=200000");
    holding.wait_until("it has been sent some", || {
        broker.logged("Sending PUBLISH") > 0
    });
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!((acknowledged(), arrived()), (0, 0));
    drop(holding);
    let running = broker.site.start("run feed.toml");
    running.wait_until("some are through", || acknowledged() > 0);
    drop(running);
    let running = broker.site.start("run feed.toml");
    running.wait_until("all have arrived", || arrived() == MESSAGES);
}

#[test]
fn nodes_share_a_subscription_over_tls() {
    let broker = Broker::new();
    broker.feed(&format!(
        "group_id = 'g'\n[source.auth]\nusername = 'alice'\npassword = 'secret'\nca = '{}/ca.pem'\n{DEFINITION}",
        secure_folder()
    ));
    let secure = format!(
        "feed.toml --set source.brokers=localhost:{}",
        broker.ports[1]
    );
    let nodes =
        ["a", "b"].map(|id| broker.start(&format!("run {secure} --set source.client_id={id}")));
    broker.publish(
        "t",
        "-l",
        (0..100).map(record).collect::<String>().as_bytes(),
    );
    eventually("all have come", || {
        nodes
            .iter()
            .map(|node| ids(&node.stdout()).len())
            .sum::<usize>()
            == 100
    });
    let shares = nodes.map(|node| node.stop().expect(0).ids());
    assert_eq!(
        (sorted(shares.concat()), shares.iter().any(Vec::is_empty)),
        (sorted(0..100), false)
    );
    broker
        .site
        .run(&format!("check {secure} --set source.auth.password=wrong"))
        .expect(1)
        .says("authentication failed");
}
