//! Compressed messages and files, records of other kinds, and empty messages.

use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use super::gzip;
use crate::support::*;

fn records(ids: std::ops::Range<i64>) -> String {
    ids.map(record).collect()
}

fn file_site() -> Site {
    Site::with_feed(&format!(
        "name = 'files'\n[source]\ntype = 'file'\npaths = 'data.*'\n[limits]\nmessage_bytes = 100000\n{DEFINITION}"
    ))
}

#[test]
fn a_bad_record_in_a_wrapped_message_is_replayed_once() {
    let topic = Topic::new(1);
    let site = topic
        .site("end = 'latest'\n[format]\nstrip_bytes = 2\ncompression = 'gzip'\nkeep = '^[0-9]'");
    let wrap = |text: &str| [b"v1", &gzip(text)[..]].concat();
    topic.send([wrap("0,1,1\nPING\n1,none,1\n2,1,1"), b"v13,none,1".to_vec()]);
    let ran = site.run("run feed.toml").expect(3).says("1 skipped");
    assert_eq!(ran.ids(), [0, 2]);

    let replay = format!(
        "replay feed.toml {}.rejects.jsonl --set format.null_values=['none']",
        topic.name
    );
    assert_eq!(site.run(&replay).expect(0).ids(), [1, 3]);
    assert_eq!(site.run(&replay).expect(0).ids(), [0; 0]);
}

#[test]
fn a_compressed_file_may_be_of_any_length_and_may_grow() {
    let site = file_site();
    let first = gzip(records(0..50_000));
    site.write("data.csv.gz", &first);
    assert_eq!(site.run("run feed.toml").expect(0).ids().len(), 50_000);

    site.write("data.csv.gz", [first, gzip(record(7))].concat());
    site.write(
        "data.zst",
        zstd::encode_all(record(8).as_bytes(), 1).unwrap(),
    );
    assert_eq!(site.run("run feed.toml").expect(0).ids(), [7, 8]);
    assert_eq!(
        site.run("parse data.csv.gz").expect(0).events().len(),
        50_001
    );
}

#[test]
fn a_compressed_file_gives_nothing_until_it_is_whole() {
    let site = file_site();
    let whole = gzip(records(0..50_000));
    site.write("data.csv.gz", &whole[..whole.len() - 1]);
    let ran = site.run("run feed.toml").expect(3).says("truncated");
    assert_eq!(ran.stdout, "");
    assert_eq!(json_lines(&site.read("files.rejects.jsonl")).len(), 1);

    site.write("data.csv.gz", whole);
    assert_eq!(site.run("run feed.toml").expect(0).ids().len(), 50_000);
}

#[test]
fn a_file_that_is_a_bomb_is_one_reject() {
    let site = file_site();
    let bomb = gzip("\n".repeat(10 << 20)).repeat(400);
    site.write("data.csv.gz", bomb);
    site.write("data.txt", record(1));
    let ran = site
        .run("run feed.toml")
        .expect(3)
        .says("1 events, 1 rejects");
    assert_eq!(ran.says("expands over 800 times").ids(), [1]);
}

#[test]
fn keyed_empty_messages_and_tombstones_can_be_kept() {
    let topic = Topic::new(1);
    let producer = topic.producer(&[]);
    for (key, value) in [("a", Some(r#"{"n":1}"#)), ("b", Some("")), ("c", None)] {
        let mut record = BaseRecord::<_, str>::to(&topic.name).key(key);
        record.payload = value;
        producer.send(record).unwrap();
    }
    producer.flush(std::time::Duration::from_secs(60)).unwrap();
    let values = |format: &str, select: &str| {
        let feed = topic.feed(&format!("end = 'latest'\n[format]\n{format}"));
        let site = Site::with_feed(&format!("select = 'key, {select} AS v'\n{feed}"));
        json!(site.run("run feed.toml --from-start").expect(0).events())
    };
    assert_eq!(
        values("type = 'text'\nkeep_empty = true", "value"),
        json!([{"key": "a", "v": r#"{"n":1}"#}, {"key": "b", "v": ""}, {"key": "c", "v": null}])
    );
    assert_eq!(
        values("type = 'json'\nschema = 'n INT'\nkeep_empty = true", "n"),
        json!([{"key": "a", "v": 1}, {"key": "b", "v": null}, {"key": "c", "v": null}])
    );
    assert_eq!(
        values("type = 'json'\nschema = 'n INT'", "n"),
        json!([{"key": "a", "v": 1}])
    );
}

#[test]
fn a_table_may_be_compressed() {
    let site = Site::with_feed(&format!(
        "[[steps]]\ntype = 'lookup'\nfile = 'names.csv.gz'\nkey = 'id'\n{DEFINITION}"
    ));
    site.write("names.csv.gz", gzip("id,name\n1,Ada\n"));
    site.write("data", record(1));
    assert_eq!(
        site.run("parse --feed feed.toml data").expect(0).events()[0]["name"],
        "Ada"
    );
}

#[test]
fn a_prefix_that_was_forgotten_is_stripped_from_the_first_record_alone() {
    let site = Site::with_feed(&format!("name = 'n'\n{DEFINITION}"));
    site.write("data", "v1100,1,1\n12345,none,1\n");
    site.run("parse --feed feed.toml --rejects bad data")
        .expect(3);
    let replay =
        "replay feed.toml bad --set format.strip_bytes=2 --set format.null_values=['none']";
    assert_eq!(site.run(replay).expect(0).ids(), [100, 12345]);
}
