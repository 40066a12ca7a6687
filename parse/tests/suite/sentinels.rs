//! `null_values`

use crate::support::*;

#[track_caller]
fn assert_read(format: &str, kind: &str, nulls: &[&str], others: &[&str]) {
    for text in nulls {
        assert_eq!(
            read(format, kind, text).as_deref(),
            Ok("null"),
            "{text} as {kind}"
        );
    }
    for text in others {
        assert_ne!(
            read(format, kind, text).as_deref(),
            Ok("null"),
            "{text} as {kind}"
        );
    }
}

#[test]
fn a_number_is_null_however_either_side_writes_it() {
    for kind in [
        "short",
        "integer",
        "long",
        "float",
        "double",
        "decimal(9,2)",
    ] {
        for value in ["511", "511.0", "'511'", "' 5.11e2 '"] {
            let format = format!("null_values = [{value}]");
            let nulls = ["511", "511.0", "+0511", " 511.000 ", "5.11E2"];
            assert_read(&format, kind, &nulls, &["51", "-511", "511.5", "511x"]);
        }
    }
}

#[test]
fn a_sentinel_need_not_fit_the_type() {
    let format = "null_values = [99999, -999.9, nan]";
    assert_read(
        format,
        "short",
        &["99999.0", "-999.90", "NaN"],
        &["99998", "-999"],
    );
    assert_read(format, "float", &["-999.90"], &["-999.91"]);
}

#[test]
fn long_sentinels_are_exact() {
    let format = "null_values = [9007199254740993]";
    assert_read(
        format,
        "long",
        &["9007199254740993.0"],
        &["9007199254740992"],
    );
}

#[test]
fn a_word_is_in_the_locale_and_a_number_is_not() {
    let format = "locale = 'de-DE'\nnull_values = [1.234, '9.999', '-1,5']";
    assert_read(
        format,
        "double",
        &["1,2340", "9999", "-1,50"],
        &["1.234", "9,999"],
    );
}

#[test]
fn other_types_compare_the_text() {
    assert_read(
        "null_values = [511]",
        "string",
        &["511"],
        &["511.0", "0511"],
    );
    assert_read("null_values = [0]", "timestamp", &["0"], &["1577836799"]);
}

#[test]
fn json_and_avro_have_the_same_sentinels() {
    let format = "[format]\nnull_values = [-999.9, 0, 'NaN']";
    let json = settings(
        &format!("{format}\ntype = 'json'"),
        "a:double b:array<long>",
    );
    let outcome = decode(&json, &[r#"{"a":-999.90,"b":[1,0.0,"-999.9"]}"#]);
    assert_eq!(outcome.rows, ["null|[1,null,null]"]);

    let time = r#"{"type":"long","logicalType":"timestamp-millis"}"#;
    let members = format!(r#"{{"name":"a","type":"float"}},{{"name":"t","type":{time}}}"#);
    let schema = format!(r#"{{"type":"record","name":"R","fields":[{members}]}}"#);
    let toml = format!("{format}\ntype = 'avro'\nschema = '{schema}'");
    let message = |a: f32, t: u8| [&a.to_le_bytes()[..], &[t]].concat();
    let messages = [message(-999.9, 0), message(f32::NAN, 0), message(1.5, 2)];
    let outcome = decode(&settings(&toml, "a:double t:timestamp"), &messages);
    assert_eq!(
        outcome.rows,
        ["null|null", "null|null", "1.5|1970-01-01T00:00:00.001"]
    );
}

#[test]
fn an_epoch_count_is_null_with_a_fraction_too() {
    let format = "date_format = 'epoch_seconds'\nnull_values = [0]";
    assert_read(format, "timestamp", &["0", "0.0", "0.000"], &["0.50", "10"]);
}

#[test]
fn a_word_in_a_locale_is_not_the_json_number_that_looks_like_it() {
    let format = "[format]\ntype = 'json'\nlocale = 'de-DE'\nnull_values = ['1.000']";
    let messages = [r#"{"v":1.000}"#, r#"{"v":"1.000"}"#, r#"{"v":1000}"#];
    let outcome = decode(&settings(format, "v:double"), &messages);
    assert_eq!(outcome.rows, ["1", "null", "null"]);
}
