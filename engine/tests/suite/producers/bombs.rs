//! A small message that would take any amount of memory is one reject, and the feed goes on.

use super::gzip;
use crate::support::*;

/// The memory that a feed may take at its peak.
const MEBIBYTES_MAX: usize = 384;

const SCHEMA: &str =
    "syntax = 'proto3'; message M { int64 id = 1; repeated M more = 2; string note = 3; }";

/// `good` is a message of one record whose id is 1, or that has none.
#[track_caller]
fn assert_each_is_one_reject(format: &str, fields: &str, good: &[u8], bombs: &[Vec<u8>]) {
    let topic = Topic::new(1);
    let site = Site::with_feed(&topic.feed(&format!(
        "[format]\n{format}\n[definition]\nfields = [{{ name = 'id', type = 'long', default = 1 }}, {fields}]"
    )));
    topic.send(bombs.iter().map(Vec::as_slice).chain([good]));
    let running = site.start("run feed.toml");
    running.await_events(1);
    let peak = running.peak_mebibytes();
    assert_eq!(running.stop().expect(0).ids(), [1]);
    let rejects = topic.rejects(&site);
    let offsets: Vec<_> = rejects
        .iter()
        .filter_map(|reject| reject["offset"].as_u64())
        .collect();
    assert!(
        offsets.iter().copied().eq(0..bombs.len() as u64),
        "{offsets:?}"
    );
    assert!(peak < MEBIBYTES_MAX, "{peak} MiB");
}

/// `start`, and then `unit` over and over for 15 MiB, and `end`, gzipped.
fn repeated(start: &str, unit: &[u8], end: &str) -> Vec<u8> {
    let mebibyte = gzip(unit.repeat((1 << 20) / unit.len()));
    [gzip(start), mebibyte.repeat(15), gzip(end)].concat()
}

#[test]
fn compressed() {
    let mebibyte = vec![b' '; 1 << 20];
    let gzipped = gzip(&mebibyte).repeat(800);
    assert_each_is_one_reject(
        "type = 'json'\ncompression = 'gzip'",
        "",
        br#"{"id":1}"#,
        &[gzipped],
    );
    let frames = zstd::encode_all(&mebibyte[..], 1).unwrap().repeat(10_000);
    assert_each_is_one_reject("compression = 'zstd'", "", b"1", &[frames]);
}

#[test]
fn xml() {
    let mut laughs = "<!DOCTYPE r [<!ENTITY e0 'ha'>".to_owned();
    for level in 1..30 {
        laughs += &format!(
            "<!ENTITY e{level} '{}'>",
            format!("&e{};", level - 1).repeat(10)
        );
    }
    let bombs = [
        (laughs + "]><r><id>&e29;</id></r>").into_bytes(),
        repeated("", b"<a>", ""),
        repeated("<all>", b"<r/>", "</all>"),
        repeated("<r>", b"<a/>", "</r>"),
        repeated("<r", b" a=''", "/>"),
        repeated("<!--", b"\n<!--", ""),
    ];
    assert_each_is_one_reject(
        "type = 'xml'\nroot = 'r'\ncompression = 'gzip'",
        "",
        b"<r id='1'/>",
        &bombs,
    );
}

#[test]
fn protobuf() {
    let format = format!("type = 'protobuf'\nschema = \"{SCHEMA}\"\ncompression = 'gzip'");
    let wide = format!(
        "array<struct<{}>>",
        (0..100)
            .map(|n| format!("m{n}: long"))
            .collect::<Vec<_>>()
            .join(",")
    );
    let false_length = b"\x1A\xFF\xFF\xFF\xFF\x7F".to_vec();
    let bombs = [
        repeated("", b"\x12\0", ""),
        repeated("", b"\x23", ""),
        false_length,
    ];
    assert_each_is_one_reject(
        &format,
        &format!("{{ name = 'more', type = '{wide}' }}"),
        b"\x08\x01",
        &bombs,
    );
    assert_each_is_one_reject(
        &format!("{format}\nroot = 'more'"),
        "",
        b"\x12\x02\x08\x01",
        &bombs,
    );
    let out_of_order = repeated("", b"\x1A\0\x12\0", "");
    assert_each_is_one_reject(
        &format,
        "{ name = 'more', type = 'string' }",
        b"\x08\x01",
        &[out_of_order],
    );
}

#[test]
fn connect_json() {
    let decimal = r#"{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2000000000"},"field":"id"}"#;
    let bombs = [
        format!(r#"{{"schema":{{"fields":[{decimal}]}},"payload":{{"id":"AQ=="}}}}"#).into_bytes(),
        repeated(
            r#"{"payload":{"id":2},"schema":{"fields":["#,
            b"{},",
            "{}]}}",
        ),
        repeated(r#"{"schema":null,"payload":"#, b"[", ""),
    ];
    let good = br#"{"schema":null,"payload":{"id":1}}"#;
    assert_each_is_one_reject(
        "type = 'connect_json'\ncompression = 'gzip'",
        "",
        good,
        &bombs,
    );
}

#[test]
fn kura() {
    let bombs = [
        repeated("", b"\xC2\xB8\x02\0", ""),
        repeated(r#"{"metrics":{"#, br#""a":1,"#, r#""a":1}}"#),
    ];
    assert_each_is_one_reject("type = 'kura'", "", br#"{"sentOn":0}"#, &bombs);
}
