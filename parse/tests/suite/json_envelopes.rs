//! JSON whose records stand within something else: a string, or an object whose members they inherit.

use geosluice_parse::{Cause, Settings};

use crate::support::*;

fn json(keys: &str, fields: &str) -> Settings {
    settings(&format!("[format]\ntype = 'json'\n{keys}"), fields)
}

fn quoted(text: &str) -> String {
    serde_json::to_string(text).unwrap()
}

/// The outcome of `text`, which must be the same however it arrives.
#[track_caller]
fn read(settings: &Settings, text: &str) -> Outcome {
    let outcome = decode(settings, &[text]);
    for piece_bytes in [1, 5, 100_000] {
        let streamed = stream(settings, text.as_bytes(), piece_bytes);
        assert_eq!(streamed.rows, outcome.rows);
        assert_eq!(streamed.rejects.len(), outcome.rejects.len());
    }
    outcome
}

#[test]
fn records_may_stand_in_strings_among_others() {
    let lines = [
        quoted(r#"{"id":"a\"b"}"#),
        r#"{"id":"c"}"#.into(),
        quoted("[{\"id\":\"d\"}]\n{\"id\":\"e\"}"),
        format!("[{}]", quoted(&quoted(r#"{"id":"f"}"#))),
    ];
    let outcome = read(&json("", "id:string"), &lines.join("\n"));
    assert_eq!(outcome.rows, ["a\"b", "c", "d", "e", "f"]);
    assert_eq!(outcome.reasons(), "");
}

#[test]
fn a_string_that_holds_no_json_is_one_reject() {
    let mut deep = r#"{"id":"a"}"#.to_owned();
    for _ in 0..6 {
        deep = quoted(&deep);
    }
    for string in [quoted("ping"), quoted(r#"{"id":"a""#), quoted("{} x"), deep] {
        let outcome = read(
            &json("root = 'm'", "id:string"),
            &format!(r#"{{"m":{string}}}"#),
        );
        assert_eq!(
            (outcome.rows.len(), outcome.rejects.len()),
            (0, 1),
            "{string}"
        );
    }
}

#[test]
fn the_root_path_leads_through_a_string_and_a_reject_there_is_replayed_alone() {
    let keys = "root = 'Message.fixes'\ninherit = ['Topic', 'fleet']\nencoding = 'latin1'";
    let inner = quoted(r#"{"fixes":[{"n":1},{"n":2.5},{"n":3}],"fleet":"f"}"#)
        .replace("\\\"f\\\"", "\\\"\\u00e9\\\"");
    let message = format!(r#"{{"Message":{inner},"Topic":"t"}}"#);
    let outcome = decode(
        &json(keys, "Topic:string fleet:string n:long"),
        &["", &message],
    );
    assert_eq!(outcome.rows, ["t|é|1", "t|é|3"]);
    assert_eq!(
        (outcome.rejects[0].message, outcome.rejects[0].record),
        (1, 2)
    );
    let fixed = json(keys, "Topic:string fleet:string n:double");
    assert_eq!(replay(&fixed, &outcome.rejects[0]).rows, ["t|é|2.5"]);
}

#[test]
fn a_string_may_hold_more_records_than_a_batch() {
    let records: String = (0..20_000).map(|n| format!("{{\"n\":{n}}}")).collect();
    let outcome = decode(&json("", "n:long"), &[quoted(&records) + r#"{"n":"x"}"#]);
    assert!(
        outcome
            .rows
            .iter()
            .map(|row| row.parse::<i32>().unwrap())
            .eq(0..20_000)
    );
    assert_eq!(outcome.rejects[0].record, 20_001);
}

#[test]
fn a_nested_field_takes_json_from_a_string() {
    let settings = json("", "id:string at:struct<name:string,pair:array<double>>");
    let at = quoted(&format!(
        r#"{{"name":"a\tb","pair":{}}}"#,
        quoted("[1, \"2\"]")
    ));
    let text = format!(
        r#"{{"id":"x","at":{at}}} {{"at":"north"}} {{"at":"{{}} {{}}"}} {{"at":{at},"id":"y"}}"#
    );
    let outcome = read(&settings, &text);
    assert_eq!(outcome.rows, ["x|{a\tb|[1,2]}", "y|{a\tb|[1,2]}"]);
    assert_eq!(outcome.rejects.len(), 2);
}

#[test]
fn the_nearest_member_is_inherited_wherever_it_stands() {
    let settings = json(
        "root = 'trips.fixes'\ninherit = ['driver', 'truck']\nflatten = true",
        "truck_id:long driver:string n:long",
    );
    let text = r#"
{"driver":"A","trips":[{"fixes":[{"n":1},{"n":2,"driver":"C"}],"driver":"B"},{"fixes":{"n":3}}],"truck":{"id":7}}
{"trips":[{"fixes":[{"n":4}]}]}"#;
    assert_eq!(
        read(&settings, text).rows,
        ["7|B|1", "7|C|2", "7|A|3", "null|null|4"]
    );
}

#[test]
fn a_broken_record_or_document_costs_no_other_what_it_inherits() {
    let settings = json("root = 'p'\ninherit = ['v']", "v:string n:long");
    let text = r#"{"p":[
  {"n":1},
  {"n":oops},
  {"other":1},
  {"n":3}
],"v":"a"}
{"p":[{"n":4},
{"p":[{"n":5}],"v":"b"}
{"v":"c","p":[
{"n":oops}]}
{"n":6}"#;
    let outcome = read(&settings, text);
    assert_eq!(outcome.rows, ["a|1", "a|3", "b|5"]);
    assert_eq!(outcome.rejects.len(), 5);
    assert!(outcome.reasons().contains("none of the fields"));
}

#[test]
fn a_short_message_cannot_be_inherited_into_a_huge_one() {
    let settings = json("root = 'p'\ninherit = ['v']", "v:string n:long");
    let records = vec![r#"{"n":1}"#; 20_000].join(",");
    let outcome = decode(
        &settings,
        &[format!(
            r#"{{"v":"{}","p":[{records}]}}"#,
            "x".repeat(100_000)
        )],
    );
    assert_eq!((outcome.rows.len(), outcome.rejects.len()), (0, 1));
    assert_eq!(outcome.rejects[0].fault.cause, Cause::Limit);
}

#[test]
fn an_inherited_member_needs_a_root_and_a_field() {
    assert!(refusal(&json("inherit = ['v']", "v:string")).contains("format.root"));
    assert!(refusal(&json("root = 'p'\ninherit = ['a.v']", "v:string")).contains("no field `a.v`"));
}

#[test]
fn a_broken_string_costs_only_its_line() {
    let lines = [
        r#""{\"n\":1""#,
        r#""{\"n\":2}""#,
        r#""{\"n"#,
        r#""{\"n\":4}""#,
    ];
    let outcome = read(&json("", "n:long"), &lines.join("\n"));
    assert_eq!(
        (outcome.rows.join(" "), outcome.rejects.len()),
        ("2 4".into(), 2)
    );
}

#[test]
fn inherited_members_match_and_clash_as_a_record_s_own_do() {
    let settings = json(
        "root = 'p'\ninherit = ['device']\nflatten = true",
        "device_id:string n:long",
    );
    let text = r#"{"DEVICE":{"id":"A"},"p":[{"n":1},{"device_id":"B"},{"device":{"id":"C"}}]}
{"device":{"id":"A"},"p":[{"n":4}],"device":{"id":"B"}}"#;
    let outcome = read(&settings, text);
    assert_eq!(outcome.rows, ["A|1", "B|null", "C|null"]);
    assert!(outcome.reasons().contains("appears twice"));
}
