//! What a name means, where fields, Kafka's columns and SQL's keywords meet.

use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use super::{column, compute, filter, json_format, parse};
use crate::support::*;

#[test]
fn a_field_keeps_its_name_and_kafka_s_column_gets_a_prefix() {
    let topic = Topic::new(1);
    let producer = topic.producer(&[]);
    let message = BaseRecord::to(&topic.name).key("k").timestamp(5000);
    producer
        .send(message.payload(r#"{"timestamp":7,"value":1.5}"#))
        .unwrap();
    producer.flush(TIMEOUT).unwrap();
    let run = |select: &str, steps: &str| {
        let tables = format!(
            "end = 'latest'\n{}{steps}",
            json_format("timestamp BIGINT, value DOUBLE")
        );
        let feed = format!("select = '{select}'\n{}", topic.feed(&tables));
        let site = Site::with_feed(&feed.replacen(&topic.name, &unique("feed"), 1));
        site.run("run feed.toml").expect(0).events().remove(0)
    };
    let sent = "1970-01-01T00:00:05Z";

    let all = json!({
        "key": "k", "kafka_value": { "timestamp": 7, "value": 1.5 }, "topic": topic.name, "partition": 0, "offset": 0,
        "kafka_timestamp": sent, "headers": [], "timestamp": 7, "value": 1.5,
    });
    assert_eq!(run("*, value.*", ""), all);

    let steps = filter("value > 1 AND value.value > 1 AND key = 'k' AND offset = 0")
        + &compute(&[("own", "timestamp"), ("sent", "kafka_timestamp")]);
    let named = run(
        "own, sent, timestamp, value.timestamp AS field, timestamp + 1 AS next",
        &steps,
    );
    assert_eq!(
        named,
        json!({ "own": 7, "sent": sent, "timestamp": sent, "field": 7, "next": 8 })
    );
}

#[test]
fn fields_may_be_named_as_keywords_in_any_script_and_with_digits_first() {
    let names = [
        "position", "user", "order", "end", "from", "interval", "date", "all", "div", "select",
        "größe", "速度", "1st", "r", "x",
    ];
    let only_alone = ["case", "not", "null", "true", "2020"];
    let all = [&names[..], &only_alone].concat();
    let ddl: Vec<_> = all.iter().map(|name| format!("{name} INT")).collect();
    let record: serde_json::Value = all.iter().map(|&name| (name, 2)).collect();
    let conditions: Vec<_> = names
        .iter()
        .map(|name| format!("{name} - 1 = 3 - {name}"))
        .collect();
    let feed = format!(
        "select = '{}'\n{}{}",
        all.join(", "),
        json_format(&ddl.join(", ")),
        filter(&conditions.join(" AND "))
    );
    let (ran, _) = parse(&feed, &record.to_string());
    assert_eq!(ran.expect(0).events(), [record]);
}

#[test]
fn a_select_list_computes_excepts_and_names_its_columns() {
    let select = "value.* EXCEPT (secret, n), CAST(n AS STRING), n * 2 twice, struct(n, n + 1, 1 / n AS r) AS s";
    let feed = format!(
        "select = '{select}'\n{}",
        json_format("id STRING, secret STRING, n INT")
    );
    let (ran, rejects) = parse(&feed, r#"[{"id":"a","secret":"s","n":2},{"n":0}]"#);
    let event = json!({ "id": "a", "n": "2", "twice": 4, "s": { "n": 2, "col2": 3, "r": 0.5 } });
    assert_eq!(ran.expect(3).events(), [event]);
    assert_eq!(column(&rejects, "field"), json!(["s"]));
}

#[test]
fn a_replaced_field_keeps_its_place_and_leaves_no_copy_in_another_case() {
    let steps = compute(&[
        ("driver", "length(DRIVER)"),
        ("n", "NULL"),
        ("next", "n + 1"),
    ]);
    let (ran, _) = parse(
        &(json_format("Driver STRING, n INT") + &steps),
        r#"{"Driver":"Ada","n":1}"#,
    );
    assert_eq!(
        ran.expect(0).stdout,
        "{\"driver\":3,\"n\":null,\"next\":null}\n"
    );
}

#[test]
fn a_reject_names_the_first_faulty_field_or_the_filter() {
    let steps = compute(&[("a", "1 / n"), ("b", "1 / n + 1 / (n - 1)")])
        + &filter("1 / (n - 2) > 0")
        + "name = 'third'";
    let (ran, rejects) = parse(
        &(json_format("n INT") + &steps),
        r#"[{"n":0},{"n":1},{"n":2},{"n":3}]"#,
    );
    assert_eq!(column(&ran.expect(3).events(), "n"), json!([3]));
    assert_eq!(column(&rejects, "field"), json!(["a", "b", "third"]));
}

#[test]
fn a_key_that_cannot_be_read_rejects_only_the_records_that_need_it() {
    let topic = Topic::new(1);
    let producer = topic.producer(&[]);
    let message = BaseRecord::to(&topic.name).key(b"\xFF");
    producer
        .send(message.payload(r#"[{"n":0},{"n":1},{"n":2}]"#))
        .unwrap();
    producer.flush(TIMEOUT).unwrap();
    let steps = compute(&[("id", "if(2 / n = 2, 'one', key)")]);
    let tables = format!("end = 'latest'\n{}{steps}", json_format("n INT"));
    let site = Site::with_feed(&topic.feed(&tables));
    let ran = site.run("run feed.toml");
    assert_eq!(ran.events(), [json!({ "n": 1, "id": "one" })]);
    assert_eq!(column(&topic.rejects(&site), "field"), json!(["id", "key"]));
}

#[test]
fn an_item_that_passes_over_a_field_is_warned_of() {
    let run = |select: &str| {
        let fields = json_format("timestamp INT, value INT");
        let (ran, _) = parse(
            &format!("select = '{select}'\n{fields}"),
            r#"{"timestamp":7}"#,
        );
        ran.expect(0)
    };
    run("timestamp")
        .says("select: `timestamp` refers to Kafka's metadata here")
        .says("write value.timestamp");
    for select in ["*, value.*", "value.timestamp, kafka_timestamp, offset"] {
        assert!(!run(select).stderr.contains("Kafka's"), "{select}");
    }
}

#[test]
fn the_value_of_text_stays_text_beside_a_computed_field() {
    for select in ["value, n", "value.*"] {
        let steps = compute(&[("n", "length(value)")]);
        let feed = format!("select = '{select}'\n[format]\ntype = 'text'\n{steps}");
        let (ran, _) = parse(&feed, "abc");
        assert_eq!(ran.expect(0).events(), [json!({ "value": "abc", "n": 3 })]);
    }
}
