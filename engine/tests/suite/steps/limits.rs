//! Records that make a value, a batch or a search grow without bounds.

use serde_json::json;

use super::{column, compute, filter, json_format, parse};
use crate::support::*;

#[test]
fn no_function_grows_a_value_past_the_limit() {
    let input = format!("{{\"s\":\"a\"}}\n{{\"s\":\"{}\"}}", "a".repeat(600));
    for expression in [
        "s || s",
        "concat_ws(s, s, s)",
        "replace(s, 'a', 'bb')",
        "regexp_replace(s, '', 'x')",
        "lpad(s, length(s) * 2, 'x')",
        "rpad(s, if(length(s) = 1, 1, 9223372036854775807), 'x')",
        "array_join(split(s, ''), s)",
        "array(s, s)",
    ] {
        let feed = format!(
            "[limits]\nrecord_bytes = 1000\n{}{}",
            json_format("s STRING"),
            compute(&[("v", expression)])
        );
        let (ran, rejects) = parse(&feed, &input);
        assert_eq!(ran.expect(3).events().len(), 1, "{expression}");
        assert_eq!(column(&rejects, "cause"), json!(["limit"]), "{expression}");
    }
}

/// Together the values would take 3 GB, which is more than an Arrow column holds.
#[test]
fn a_batch_of_large_values_is_computed_in_pieces_with_little_memory() {
    let topic = Topic::new(1);
    topic.send([(0..3000).map(record).collect::<String>()]);
    let steps = compute(&[
        ("long", "lpad('', 1000000 + id, 'x')"),
        ("ratio", "1 / (id - 2000)"),
    ]) + &filter("length(long) = 1000000 + id AND id <> 1000");
    let site = topic.site(&format!(
        "{steps}[sink]\nselect = \"id, length(long || 'x') AS n\"\n"
    ));
    let running = site.start("run feed.toml");
    running.await_events(2998);
    assert!(
        running.peak_mebibytes() < 256,
        "{} MiB",
        running.peak_mebibytes()
    );

    let ran = running.stop().says("2998 events, 1 rejects, 1 filtered");
    let in_order: Vec<_> = (0..3000).filter(|id| ![1000, 2000].contains(id)).collect();
    assert_eq!(ids_in_order(&ran), in_order);
    assert_eq!(column(&topic.rejects(&site), "record"), json!([2001]));
}

/// The items are all empty, but together their offsets would take 800 MB.
#[test]
fn an_array_of_many_empty_items_is_not_copied_for_all_records_at_once() {
    let topic = Topic::new(1);
    topic.send([(0..1000).map(record).collect::<String>()]);
    let steps = compute(&[("parts", "split(lpad('', 200000, ','), ',')")]);
    let site = topic.site(&format!("{steps}[sink]\nselect = 'size(parts) AS n'\n"));
    let running = site.start("run feed.toml");
    running.await_events(1000);
    let peak = running.peak_mebibytes();
    assert!(peak < 256, "{peak} MiB");
    assert_eq!(running.stop().events()[999], json!({ "n": 200_001 }));
}

fn ids_in_order(ran: &Ran) -> Vec<i64> {
    ran.events()
        .iter()
        .map(|event| event["id"].as_i64().unwrap())
        .collect()
}

#[test]
fn a_long_key_is_not_copied_for_all_records_of_its_message_at_once() {
    use rdkafka::producer::{BaseRecord, Producer};

    let topic = Topic::new(1);
    let key = "k".repeat(800_000);
    let records: String = (0..4000).map(record).collect();
    let producer = topic.producer(&[]);
    producer
        .send(BaseRecord::to(&topic.name).key(&key).payload(&records))
        .unwrap();
    producer.flush(TIMEOUT).unwrap();
    let site = topic.site(&filter("startswith(key, 'k')"));
    let running = site.start("run feed.toml");
    running.await_events(4000);
    assert!(
        running.peak_mebibytes() < 256,
        "{} MiB",
        running.peak_mebibytes()
    );
}

/// The first pattern takes exponential time in Java. With the second, each search reads to the end of the text.
#[test]
fn regular_expressions_do_not_read_a_long_text_again_and_again() {
    let input = format!("{{\"s\":\"AA\"}}\n{{\"s\":\"{}\"}}", "A".repeat(200_000));
    let run = |expression| {
        parse(
            &(json_format("s STRING") + &compute(&[("s", expression)])),
            &input,
        )
    };

    let (ran, _) = run("s RLIKE '^(A+)+B$' OR s LIKE '%A%A%A%A%A%A%A%B'");
    assert_eq!(column(&ran.expect(0).events(), "s"), json!([false, false]));
    let (ran, _) = run("length(regexp_replace(s, 'A', 'bc'))");
    assert_eq!(column(&ran.expect(0).events(), "s"), json!([4, 400_000]));
    for expression in [
        "length(regexp_replace(s, '.*[^A]|A', 'x'))",
        "size(split(s, '.*[^A]|A')) - 1",
    ] {
        let (ran, _) = run(expression);
        let ran = ran.expect(3).says("rescans the text for each match");
        assert_eq!(column(&ran.events(), "s"), json!([2]));
    }
}

#[test]
fn long_lists_and_chains_of_conditions_are_not_deep() {
    let numbers: Vec<_> = (0..50_000)
        .map(|number| (-2 * number).to_string())
        .collect();
    let tests: Vec<_> = numbers[..2000]
        .iter()
        .map(|number| format!("n = {number}"))
        .collect();
    let deepest = format!("{}n{} IN (2, 0)", "abs(".repeat(95), ")".repeat(95));
    for condition in [
        format!("n IN ({})", numbers.join(", ")),
        tests.join(" OR "),
        deepest,
    ] {
        let (ran, _) = parse(
            &(json_format("n BIGINT") + &filter(&condition)),
            r#"[{"n":-2},{"n":-3}]"#,
        );
        assert_eq!(ran.expect(0).events(), [json!({ "n": -2 })]);
    }
}
