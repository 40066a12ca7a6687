//! What the Avro sink writes, beside what fastavro writes.

use geosluice::encode::Column;
use geosluice::encode::avro::Encoder;
use geosluice_parse::avro::Schema;
use geosluice_parse::{Decoder, Field, FormatType, Settings, Slab, Zone};
use rdkafka::Message;
use serde_json::Value;

use crate::support::*;

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The bytes of the case's value in hexadecimal, or else `reject` or `refused`.
fn outcome(case: &Value) -> String {
    let kind = case["type"].as_str().unwrap().to_owned();
    let mut settings = Settings::default();
    settings.format.kind = Some(FormatType::Json);
    settings.format.time_zone = Some("Europe/Berlin".into());
    settings.definition.fields = vec![Field::new("v", kind.try_into().unwrap())];
    let mut slab = Slab::default();
    slab.push(format!(r#"{{"v":{}}}"#, case["json"].as_str().unwrap()).as_bytes());
    let mut batches = Vec::new();
    let mut decoder = Decoder::new(&settings).unwrap();
    let decoding = decoder.decode(&mut slab, |decoded| {
        batches.push(decoded.events);
        Ok::<_, ()>(())
    });
    decoding.unwrap();
    assert_eq!(batches[0].num_rows(), 1, "{case}");

    let column = Column::all(&batches[0]).remove(0);
    let schema = Schema::parse(&case["schema"].to_string(), &[]).unwrap();
    let Ok(encoder) = Encoder::new(&schema, &column, &Zone::of(&settings.format).unwrap()) else {
        return "refused".into();
    };
    let mut bytes = Vec::new();
    match encoder.write(&column, 0, &mut bytes) {
        Ok(()) => hex(&bytes),
        Err(_) => "reject".into(),
    }
}

fn payloads(topic: &Topic, count: usize) -> Vec<String> {
    let mut messages = Vec::new();
    eventually("the messages are in the topic", || {
        messages = topic.messages();
        messages.len() >= count
    });
    messages
        .iter()
        .map(|message| hex(message.payload().unwrap()))
        .collect()
}

#[test]
fn each_value_takes_its_closest_branch_unchanged_or_is_a_reject() {
    let cases = json_lines(&output(python("avro_cases.py").arg("values")));
    assert!(cases.len() > 2500);
    let mut differences = Vec::new();
    for case in &cases {
        let ours = outcome(case);
        if ours != case["outcome"] {
            differences.push(format!("{case}: got {ours}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn what_is_read_from_avro_goes_back_out_as_the_same_bytes() {
    let out = Topic::new(1);
    let site = Site::with_feed(&format!(
        "name = 'copy'\n[source]\ntype = 'file'\npaths = 'all.avro'\n\
         [format]\ntype = 'avro'\ntime_zone = 'Europe/Berlin'\n\
         {}brokers = '{}'\nformat = 'avro'\nschema = {{ file = 'all.avsc' }}",
        out.sink(),
        brokers()
    ));
    let written = output(
        python("avro_cases.py")
            .arg("file")
            .arg(site.path("all.avro")),
    );
    let written = json_lines(&written).remove(0);
    site.write("all.avsc", written["schema"].to_string());
    site.run("run feed.toml").expect(0);
    let wanted = written["records"].as_array().unwrap();
    assert_eq!(payloads(&out, wanted.len()), *wanted);
}

#[test]
fn a_message_that_is_a_union_goes_back_out_in_its_branch() {
    let topic = Topic::new(1);
    let out = Topic::new(1);
    let messages: [&[u8]; 3] = [b"\x00\x0A", b"\x02\x025", b"\x04\x0E"];
    topic.send(messages);
    let schema =
        r#"["int","string",{"type":"record","name":"R","fields":[{"name":"id","type":"long"}]}]"#;
    let feed = topic.feed(&format!(
        "end = 'latest'\n[format]\ntype = 'avro'\nschema = '{schema}'\n{}format = 'avro'\nschema = '{schema}'",
        out.sink()
    ));
    Site::with_feed(&feed).run("run feed.toml").expect(0);
    assert_eq!(payloads(&out, 3), messages.map(hex));
}

#[test]
fn a_value_that_would_change_is_a_reject_that_names_its_field() {
    let topic = Topic::new(1);
    let out = Topic::new(1);
    topic.send(["1,8.5,0", "2,47.123456789,0", "3,-2,0"]);
    let schema = r#"{"type":"record","name":"R","fields":[{"name":"x","type":"float"}]}"#;
    let site = topic.site(&format!(
        "end = 'latest'\n{}format = 'avro'\nschema = '{schema}'",
        out.sink()
    ));
    site.run("run feed.toml")
        .expect(3)
        .says("cannot be stored exactly");
    let wanted = [8.5f32, -2.0].map(|value| hex(&value.to_le_bytes()));
    assert_eq!(payloads(&out, 2), wanted);
    let rejects = topic.rejects(&site);
    assert_eq!(rejects.len(), 1);
    assert_eq!(rejects[0]["field"], "x");
    assert_eq!(rejects[0]["offset"], 1);
}
