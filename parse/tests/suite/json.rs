use fastrand::Rng;
use geosluice_parse::infer;
use geosluice_parse::{Settings, UnknownFields, ddl, twin};

use crate::support::*;

fn feed(format: &str, fields: &str) -> Settings {
    let mut settings = settings(
        &format!(
            "[format]\n{}{format}",
            if format.contains("type") {
                ""
            } else {
                "type = 'json'\n"
            }
        ),
        "",
    );
    settings.definition.fields = ddl::fields(fields).unwrap();
    settings
}

/// The rows, and the bytes of the rejects. A file must give the same, however it is cut.
#[track_caller]
fn read_json(settings: &Settings, text: &str) -> (String, Vec<String>) {
    let outcome = decode(settings, &[text]);
    [1, 7]
        .into_iter()
        .for_each(|piece| assert_eq!(stream(settings, text.as_bytes(), piece).rows, outcome.rows));
    (
        outcome.rows.join(" "),
        outcome
            .rejects
            .iter()
            .map(|reject| String::from_utf8_lossy(&reject.raw).into())
            .collect(),
    )
}

#[test]
fn a_faulty_record_shifts_no_nested_column() {
    let settings = feed(
        "",
        "a ARRAY<STRUCT<n: INT, s: STRING DEFAULT 'it''s'>>, m MAP<STRING, DECIMAL(4,1)>",
    );
    let bad = [
        r#"{"a":[{"n":1},{"n":"x"}]}"#,
        r#"{"m":{"k":1},"a":[{"n":2},{"n":"#,
        r#"{"a":5}"#,
        r#"{"m":{"k":1,"k":2}}"#,
        r#"{"m":{"k":1.25}}"#,
    ];
    let good = r#"{"a":[{"n":3},null,{"s":"\u00e9"}],"m":{"k":-1.5}}"#;
    let (rows, rejects) = read_json(
        &settings,
        &bad.map(|line| format!("{line}\n{good}\n")).concat(),
    );
    assert_eq!(
        (rows, rejects),
        (
            ["[{3|it's},null,{null|é}]|[{k|-1.5}]"; 5].join(" "),
            bad.map(str::to_owned).into()
        )
    );
}

#[test]
fn the_inside_of_a_broken_pretty_record_is_not_read_as_records() {
    let broken =
        "{\n    \"n\": oops,\n    \"inner\": [\n      {\n        \"n\": 9\n      }\n    ]\n  },";
    let text = format!(
        "\u{FEFF}[\r\n  {{\n    \"n\": 1\n  }},\n  {broken}\n  {{\n    \"n\": 2\n  }}\n]\n"
    );
    assert_eq!(
        read_json(&feed("", "n INT"), &text),
        ("1 2".into(), vec![broken.into()])
    );
    assert_eq!(
        read_json(&feed("root = 'o'", "n INT"), "{\"o\":[{\n[{\"n\":1}]\n").0,
        ""
    );
    assert_eq!(
        read_json(&feed("", "n INT"), r#"[{"n":1},"#),
        ("1".into(), vec![String::new()])
    );
    assert_eq!(
        read_json(&feed("", "n INT"), "1,2\nx\n{\"n\":NaN} {\"n\":3}").1,
        ["1,2", "x", "{\"n\":NaN}"]
    );
}

#[test]
fn a_record_past_a_limit_spares_its_neighbours() {
    let mut settings = feed("", "n INT");
    settings.limits.nesting = 4;
    settings.limits.record_bytes = 40;
    let outcome = decode(
        &settings,
        &[format!(
            r#"[{{"n":1}},{{"a":[[[[]]]]}},{{"a":"{}"}},{{"n":2}}]"#,
            "x".repeat(50)
        )],
    );
    assert_eq!(outcome.rows, ["1", "2"]);
    assert!(
        outcome.reasons().contains("limits.nesting")
            && outcome.reasons().contains("limits.record_bytes")
    );
    let wide = feed(
        "",
        &format!(
            "a ARRAY<STRUCT<{}>>",
            (0..1000)
                .map(|at| format!("f{at}: INT"))
                .collect::<Vec<_>>()
                .join(",")
        ),
    );
    assert!(
        decode(
            &wide,
            &[format!(r#"{{"a":[{}null]}}"#, "null,".repeat(100_000))]
        )
        .reasons()
        .contains("values")
    );
}

#[test]
fn a_locale_applies_to_strings_and_not_to_numbers() {
    let text = r#"{"d":1.500,"n":"1.500"} {"d":"1,5","n":1500} {"n":1.500}"#;
    assert_eq!(
        read_json(&feed("locale = 'de-DE'", "d DOUBLE, n INT"), text),
        ("1.5|1500 1.5|1500".into(), vec![r#"{"n":1.500}"#.into()])
    );
}

#[test]
fn names_match_exactly_first_and_drift_is_a_reject_where_asked() {
    let mut settings = feed("flatten = true", "e INT, p_q INT");
    assert_eq!(
        read_json(
            &settings,
            r#"{"E":1,"e":2} {"e":3,"E":4} {"E":5,"P":{"q":6}} {"e":7,"e":8}"#
        )
        .0,
        "2|null 3|null 5|6"
    );
    settings.definition.unknown_fields = UnknownFields::Reject;
    assert_eq!(
        read_json(&settings, r#"{"p":{"r":1}} {"e":1,"new":null}"#),
        ("1|null".into(), vec![r#"{"p":{"r":1}}"#.into()])
    );
}

#[test]
fn a_root_is_found_among_other_members() {
    let text = r#"{"x":[1],"a":{"b":[{"n":1},{"n":2}],"y":{}},"z":3} {"a":[{"b":{"n":3}}]} {"b":[]} {"a":{"b":null}}"#;
    assert_eq!(
        read_json(&feed("root = 'a.b'", "n INT"), text),
        ("1 2 3".into(), vec![r#"{"b":[]}"#.into()])
    );
}

#[test]
fn a_collection_s_reference_holds_for_its_features_alone() {
    let feature = r#"{"type":"Feature","id":7,"geometry":{"type":"Point","coordinates":[1,2]},"properties":{"t":-1000}}"#;
    let text = format!(
        r#"{{"features":[{feature}],"crs":{{"properties":{{"name":"EPSG:3857"}}}}}} {feature} {{"type":"Point"}}"#
    );
    let rows =
        "7|1969-12-31T23:59:59|EPSG:3857 Point(1 2) 7|1969-12-31T23:59:59|EPSG:4326 Point(1 2)";
    assert_eq!(
        read_json(&feed("type = 'esrijson'", "id INT, t TIMESTAMP"), &text),
        (rows.into(), vec![r#"{"type":"Point"}"#.into()])
    );
}

#[test]
fn inference_keeps_json_s_own_types() {
    let text = r#"{"zip":"1234","n":1,"x":1,"at":"2020-01-01T00:00:00Z","o":{"l":[true]},"g":{"type":"Point","coordinates":[1,2]},"any":1} {"x":1.5,"any":{}}"#;
    let sample = sample_of(text);
    let fields = infer::infer(&settings("format.type = 'json'", ""), &sample)
        .unwrap()
        .unwrap()
        .definition
        .fields;
    assert_eq!(
        fields,
        ddl::fields("zip STRING, n LONG, x DOUBLE, at TIMESTAMP, o STRUCT<l: ARRAY<BOOLEAN>>, g GEOMETRY, any STRING")
            .unwrap()
    );
    assert_eq!(
        infer::infer(&Settings::default(), &sample)
            .err()
            .unwrap()
            .key,
        "format.type"
    );
}

#[test]
fn damaged_records_read_as_serde_reads_them() {
    let whole = r#"{"s":"a\"\u00e9\ud83d\ude00 and some more text","n":-12.5e1,"o":{"l":[1,null,30000000000],"m":{"k":"v"}},"skip":[{"a":true},false]}"#;
    for seed in 0..20_000 {
        let mut rng = Rng::with_seed(seed);
        let mut text = whole.as_bytes().to_vec();
        for _ in 0..rng.usize(..3) {
            let at = rng.usize(..text.len());
            text.splice(
                at..at + rng.usize(..2),
                rng.choice(b"{}[]\",:\\01.e- \t\xFF")
                    .copied()
                    .filter(|_| rng.bool()),
            );
        }
        twin::assert_json_agreement(&text);
    }
}

#[test]
fn a_cut_line_does_not_swallow_the_envelopes_after_it() {
    let text =
        "{\"data\":[{\"a\":1},\n{\"data\":[{\"a\":2},{\"a\":3}]}\n{\"data\":[\n{\"a\":4}\n]}";
    assert_eq!(
        read_json(&feed("root = 'data'", "a INT"), text),
        ("1 2 3 4".into(), vec![String::new()])
    );
    let (rows, rejects) = read_json(
        &feed("type = 'geojson'", "a INT"),
        "{\"features\":[\n{\"features\":[{\"properties\":{\"a\":1}}]}",
    );
    assert_eq!((&*rows, rejects.len()), ("1|null", 1));
}

#[test]
fn a_feature_set_s_measures_are_no_heights() {
    let text = r#"{"hasM":true,"features":[{"attributes":{},"geometry":{"paths":[[[5,52,1000],[6,53,2000]]]}}]}"#;
    assert!(
        decode(&feed("type = 'esrijson'", "a INT"), &[text])
            .reasons()
            .contains("geometry.drop_m")
    );
}

#[test]
fn spark_s_ways_of_writing_a_schema_agree() {
    let json = r#"{"type":"struct","fields":[{"name":"a b","type":{"type":"array","elementType":"decimal(9,2)"}},{"name":"s","type":"string"}]}"#;
    let ddl = r#"`a b` ARRAY<DECIMAL(9, 2)> NOT NULL COMMENT 'it\'s', s STRING COLLATE UTF8_BINARY COMMENT "x""#;
    assert_eq!(ddl::fields(json).unwrap(), ddl::fields(ddl).unwrap());
    assert_eq!(
        ddl::fields("n INT DEFAULT -1").unwrap()[0]
            .default
            .as_deref(),
        Some("-1")
    );
}

#[test]
fn a_record_that_holds_none_of_the_fields_is_a_reject() {
    let mut settings = feed("", "id STRING, n INT DEFAULT 1");
    let text = r#"{"payload":{"id":"a"}} {} {"id":null} {"N":2}"#;
    let rejects = vec![r#"{"payload":{"id":"a"}}"#.to_owned(), "{}".to_owned()];
    assert_eq!(
        read_json(&settings, text),
        ("null|1 null|2".into(), rejects)
    );
    for unknown_fields in [UnknownFields::Ignore, UnknownFields::Reject] {
        settings.definition.unknown_fields = unknown_fields;
        for reject in decode(&settings, &[text]).rejects {
            assert!(reject.fault.reason.contains("format.root"));
        }
    }
    let features = r#"{"properties":{"x":1}} {"properties":{},"geometry":null}"#;
    let (rows, rejects) = read_json(&feed("type = 'geojson'", "id STRING"), features);
    assert_eq!((&*rows, rejects.len()), ("null|null", 1));
}

#[test]
fn a_nested_default_fills_what_it_leaves_out_with_the_members_own() {
    let fields =
        r#"id INT, s STRUCT<l: ARRAY<DOUBLE>, n: INT DEFAULT 2> DEFAULT '{"l":[1.5,"1,5"]}'"#;
    let settings = feed("locale = 'de-DE'", fields);
    assert_eq!(read_json(&settings, r#"{"id":1}"#).0, "1|{[1.5,1.5]|2}");
}

#[test]
fn a_number_or_a_boolean_is_no_base64() {
    let settings = feed("", "b BINARY");
    let outcome = decode(&settings, &[r#"{"b":1234} {"b":true} {"b":null}"#]);
    assert_eq!(
        (outcome.rows, outcome.rejects.len()),
        (vec!["null".into()], 2)
    );
}
