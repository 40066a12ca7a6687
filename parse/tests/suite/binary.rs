use crate::support::*;

fn avro(schema: &str) -> geosluice_parse::Settings {
    let mut settings = settings(
        &format!("[format]\ntype = 'avro'\nstrip_bytes = 1\nschema = '{schema}'"),
        "",
    );
    settings.definition.fields = geosluice_parse::infer::built_in_fields(&settings.format)
        .unwrap()
        .unwrap();
    settings
}

#[test]
fn a_cut_or_false_avro_record_is_one_reject_with_its_whole_message() {
    let settings = avro(
        r#"{"type":"record","name":"R","fields":[{"name":"s","type":"string"},{"name":"l","type":{"type":"array","items":"null"}},{"name":"b","type":"boolean"}]}"#,
    );
    let good = b"-\x02a\x02\0\x01";
    let huge = b"\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F";
    let bad = [
        b"-\x02a\x02".to_vec(),
        [b"-", &huge[..]].concat(),
        [b"-\0", &huge[..]].concat(),
        b"-\0\0\x07".into(),
        b"-\0\0\0more".into(),
        b"-\x02\xFF\0\0".into(),
    ];
    let outcome = decode(
        &settings,
        &bad.iter()
            .flat_map(|message| [&message[..], good])
            .collect::<Vec<_>>(),
    );
    assert_eq!(
        (outcome.rows, outcome.blank),
        (vec!["a|[null]|true".to_owned(); 6], 0)
    );
    assert_eq!(
        outcome
            .rejects
            .into_iter()
            .map(|reject| reject.raw)
            .collect::<Vec<_>>(),
        bad
    );
}

#[test]
fn a_record_that_holds_itself_ends_at_the_nesting_limit() {
    let settings = avro(r#"{"type":"record","name":"R","fields":[{"name":"r","type":"R"}]}"#);
    assert!(
        decode(&settings, &["-"])
            .reasons()
            .contains("limits.nesting")
    );
}

#[test]
fn messages_that_grow_keep_their_places() {
    let message = [&b"-\x80\x80\x10"[..], &[0]].concat();
    let outcome = decode(
        &avro(r#"{"type":"array","items":"null"}"#),
        &[&message[..], &message, b"-", &message, b"", b"-\0"],
    );
    assert_eq!(
        (
            outcome.rows.len(),
            outcome.rejects[0].message,
            outcome.blank
        ),
        (4, 2, 1)
    );
}

#[test]
fn a_writer_s_type_is_promoted_to_the_field_s() {
    let members = r#"{"name":"u","type":["null","string","int"]},{"name":"b","type":"bytes"},{"name":"r","type":[{"type":"record","name":"A","fields":[{"name":"x","type":"int"}]},"int"]}"#;
    let mut settings = avro(&format!(
        r#"{{"type":"record","name":"R","fields":[{members}]}}"#
    ));
    settings.definition.fields =
        geosluice_parse::ddl::fields("u STRING, b STRING, r STRUCT<x: BIGINT>").unwrap();
    assert_eq!(
        decode(&settings, &[b"-\x02\x02x\x04hi\0\x06"]).rows,
        ["x|hi|{3}"]
    );
}
