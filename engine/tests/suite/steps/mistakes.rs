//! Faulty steps and expressions stop the start, with a message that leads to the fix.

use super::{compute, filter, json_format, parse};
use crate::support::*;

const FIELDS: &str = "id STRING, sog DOUBLE, time TIMESTAMP, place STRUCT<lon: DOUBLE>, `a.b` INT";

#[track_caller]
fn refuses(tables: &str, words: &str) {
    let (ran, _) = parse(&(json_format(FIELDS) + tables), r#"{"id":"a"}"#);
    assert_eq!(ran.expect(2).says(words).stdout, "");
}

#[test]
fn the_message_marks_the_place_and_names_the_nearest_word() {
    // Each mistake is right after the `§`.
    for (marked, words) in [
        ("1 + §sgo > 1", "no column `sgo`; did you mean `sog`?"),
        (
            "id = 'größe' OR §rond(sog) > 1",
            "no function `rond`; did you mean `round`?",
        ),
        ("place.§long > 1", "no member `long`; did you mean `lon`?"),
        ("§a.b > 1", "goes in backticks: `a.b`"),
        ("id > §1", "text cannot be compared with a long; CAST"),
        ("id IN ('a', §1)", "CAST"),
        (
            "sog + §id > 1",
            "`+` cannot be applied to a double and text",
        ),
        ("§time + 5 > time", "add an interval"),
        ("id = §\"a\"", "write 'a' for text, or `a` for a field"),
        ("id = §‘a’", "straight quotes"),
        ("id = §'a", "never closed"),
        ("(sog > 1§", "expected ) at the end"),
        ("sog > 1 §id", "expected an operator or the end, not `id`"),
        ("sog > 1 AND §sog", "expected a condition, not a double"),
        ("time > §'yesterday'", "\"yesterday\" is not a time"),
        ("time > §now()", "must give the same result"),
        ("time > §current_timestamp", "must give the same result"),
        (
            "§substring(id) = 'a'",
            "substring(text, whole number[, whole number])",
        ),
        ("hour(§sog) = 1", "timestamp_seconds"),
        ("id RLIKE §'(?=a)'", "look-around"),
        ("regexp_extract(id, §'a') = 'a'", "no group 1"),
        ("to_timestamp(id, §'%Y-%m-%d') = time", "use Java's letters"),
        (
            "to_timestamp(id, §'HH:mm[:ss]') = time",
            "optional parts in [brackets] are not supported",
        ),
        ("date_trunc(§'hours', time) = time", "unknown unit `hours`"),
        (
            "from_utc_timestamp(time, §'Berlin') = time",
            "unknown time zone `Berlin`",
        ),
        (
            "time > time - §INTERVAL 1 MONTH 2 DAYS",
            "cannot be combined with other units",
        ),
        ("ST_X(ST_Point(1, 2, §999999)) > 1", "999999"),
    ] {
        let (before, after) = marked.split_once('§').unwrap();
        let indent = " ".repeat(before.chars().count());
        let (ran, _) = parse(
            &(json_format(FIELDS) + &filter(&format!("{before}{after}"))),
            "",
        );
        ran.expect(2)
            .says("feed.toml, line 6: steps.0.where: ")
            .says(words)
            .says(&format!("\n    {before}{after}\n    {indent}^\n"));
    }
}

#[test]
fn of_a_long_or_several_lines_only_the_place_is_shown() {
    refuses(
        &filter("sog > 1\n\tAND sgo < 9\nAND true"),
        "\n     AND sgo < 9\n         ^\n",
    );
    let long = format!("{}sgo > 1", "sog > 1 AND ".repeat(100));
    refuses(
        &filter(&long),
        &format!("\n    …{}sgo > 1\n", "sog > 1 AND ".repeat(5)),
    );
}

#[test]
fn every_way_of_nesting_too_deep_is_refused() {
    for (before, after) in [
        ("(", ")"),
        ("abs(", ")"),
        ("CAST(", " AS INT)"),
        ("CASE WHEN true THEN ", " END"),
        ("struct(", ")"),
        ("- ", ""),
        ("NOT ", ""),
        ("1 IN (", ")"),
        ("", " + 1"),
        ("", " DIV 1"),
        ("", " IS NULL"),
        ("", "::INT"),
        ("", "[0]"),
        ("", ".a"),
    ] {
        let nested = format!("{}sog{}", before.repeat(4000), after.repeat(4000));
        refuses(&compute(&[("v", &nested)]), "deep");
    }
    refuses(
        &filter(&format!("sog{}", " + 1".repeat(100_000))),
        "more than 4096 operators",
    );
    refuses(&filter(&"(".repeat(2 << 20)), "longer than 1 MiB");
    // A parser that tried each reading in turn would never finish these.
    refuses(
        &filter(&format!("{} +", "CAST(".repeat(90))),
        "expected a value at the end",
    );
    refuses(
        &filter(&format!("{} +", "a.f(".repeat(90))),
        "with no dot before it",
    );
}

#[test]
fn the_keys_of_a_step_are_checked() {
    refuses(
        "[[steps]]\nwhere = 'true'",
        "steps.0.type: give the step a type: filter, compute",
    );
    refuses("[[steps]]\ntype = 'filtre'", "did you mean `filter`?");
    refuses(
        "[[steps]]\ntype = 'filter'",
        "steps.0.where: say which events to keep",
    );
    refuses(
        "[[steps]]\ntype = 'filter'\nwere = 'true'",
        "did you mean `where`?",
    );
    refuses(
        "[[steps]]\ntype = 'compute'\nwhere = 'true'",
        "this key is for the filter step",
    );
    refuses("[[steps]]\ntype = 'compute'", "list what to compute");
    refuses("[steps]\ntype = 'filter'", "double brackets");
    refuses(
        &compute(&[("a", "1"), ("b", "c"), ("c", "1")]),
        "line 11: steps.0.fields.1.expression",
    );
    refuses(
        &(compute(&[("v", "id")]) + "tag = 'time_start'"),
        "string cannot have the tag time_start",
    );
    refuses(&compute(&[("v", "time - time")]), "cannot hold an interval");
    refuses(
        &compute(&[("v", "struct(ST_Point(1, 2))")]),
        "would not be reprojected",
    );
    refuses("[sink]\nwhere = 'sgo > 1'", "line 5: sink.where");
    refuses(
        "[sink]\nselect = 'sog * 2'",
        "give this column a name with AS",
    );
    refuses(
        "[sink]\nselect = 'id sog'",
        "expected a comma, AS or the end",
    );
}

#[test]
fn bad_syntax_is_found_before_there_is_a_record_to_infer_from() {
    let topic = Topic::new(1);
    let site = Site::with_feed(&topic.feed(&filter("sog >")));
    site.run("run feed.toml")
        .expect(2)
        .says("expected a value at the end");
}

#[test]
fn set_reaches_into_the_list_of_steps() {
    let site = Site::with_feed(&(json_format("id BIGINT") + &filter("false")));
    site.write("data", r#"[{"id":1},{"id":2}]"#);
    let run = |set: &str| site.run(&format!("parse --feed feed.toml data --set {set}"));
    assert_eq!(run("steps.0.where=id>1").expect(0).ids(), [2]);
    assert_eq!(run("steps.0.where=true").expect(0).ids(), [1, 2]);
    run("steps.0.where=ix>1")
        .expect(2)
        .says("--set: steps.0.where: there is no column `ix`");
    run("steps.1.where=true")
        .expect(2)
        .says("by its number from 0");
}

#[test]
fn the_feed_that_infer_prints_keeps_its_steps() {
    let site = Site::with_feed(&(compute(&[("next", "id + 1")]) + &filter("next > 2")));
    site.write("data", "id,speed\n1,2.5\n2,3.5\n");
    site.write(
        "inferred.toml",
        site.run("infer --feed feed.toml data").expect(0).stdout,
    );
    assert_eq!(
        site.run("parse --feed inferred.toml data").expect(0).ids(),
        [2]
    );
}

#[test]
fn a_hash_s_secret_must_be_there_and_is_never_printed() {
    let site_with = |secret: &str| {
        let step = compute(&[("s", "sha2_with_secret(s, 256)")]);
        let step = step.replace("'compute'", &format!("'compute'\n{secret}"));
        let site = Site::with_feed(&(json_format("s STRING") + &step));
        site.write("data", r#"{"s":"a"}"#);
        site
    };
    for (secret, words) in [
        ("", "needs a compute step with a secret"),
        ("secret = ''", "steps.0.secret: the secret is empty"),
        ("secret = { env = 'NO_SUCH_SECRET' }", "is not set"),
    ] {
        let ran = site_with(secret).run("parse --feed feed.toml data");
        ran.expect(2).says(words);
    }
    let ran = site_with("secret = 'sesame'").run("infer --feed feed.toml data");
    let ran = ran.expect(0).says("GEOSLUICE_STEPS_0_SECRET");
    assert!(!(ran.stdout + &ran.stderr).contains("sesame"));
}
