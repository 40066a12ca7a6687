//! Schema resolution. The engine's tests hold generated schemas to fastavro.

use std::sync::Arc;

use geosluice_parse::avro::Schema;
use geosluice_parse::{Decoder, Settings, Slab, Type, UnknownFields, ddl};
use geosluice_parse::{Writer, WriterSchema, Writers};

use crate::support::*;

const POINT: &str = r#"{"type":"record","name":"geo.Point","fields":[{"name":"x","type":"int"}]}"#;
const STOP: &str = r#"{"type":"record","name":"Stop","fields":[{"name":"at","type":"string"}]}"#;

/// A record of `name: type` pairs.
pub fn record(members: &[(&str, &str)]) -> String {
    let member = |(name, kind): &(&str, &str)| format!(r#"{{"name":"{name}","type":{kind}}}"#);
    let members: Vec<_> = members.iter().map(member).collect();
    let members = members.join(",");
    format!(r#"{{"type":"record","name":"R","fields":[{members}]}}"#)
}

/// `reader` is DDL or a schema.
pub fn feed(format: &str, writer: &str, reader: &str) -> Settings {
    let toml = format!("[format]\ntype = 'avro'\nschema = '{writer}'\n{format}");
    let mut settings = settings(&toml, "");
    settings.definition.fields = if reader.starts_with('{') {
        Schema::parse(reader, &[]).unwrap().fields(&[]).unwrap()
    } else {
        ddl::fields(reader).unwrap()
    };
    settings
}

/// The one row, or the reason of the one reject.
#[track_caller]
pub fn read_one(settings: &Settings, message: &[u8]) -> Result<String, String> {
    let mut outcome = decode(settings, &[message]);
    assert_eq!(outcome.rows.len() + outcome.rejects.len(), 1);
    outcome.rows.pop().ok_or_else(|| outcome.reasons())
}

/// Reads a record whose one member `v` has the writer's type.
#[track_caller]
pub fn resolve(writer: &str, reader: &str, message: &[u8]) -> Result<String, String> {
    read_one(&feed("", &record(&[("v", writer)]), reader), message)
}

#[track_caller]
pub fn assert_refused(result: Result<String, String>, words: &str) {
    let reason = result.unwrap_err();
    assert!(reason.contains(words), "{reason}");
}

#[test]
fn a_value_finds_its_branch_however_the_union_has_changed() {
    let either = "v STRUCT<string: STRING, float: FLOAT, double: DOUBLE, Point: STRUCT<x: INT>>";
    let renamed = "v STRUCT<int: INT, Place: STRUCT<x: INT> ALIASES (Point)>";
    let moved = "v STRUCT<int: INT, `other.Point`: STRUCT<x: INT>>";
    let point_or_int = format!(r#"["int",{POINT}]"#);
    for (writer, reader, message, row) in [
        (r#""string""#, either, &b"\x02a"[..], "{a|null|null|null}"),
        (
            r#"["null","bytes"]"#,
            either,
            b"\x02\x02a",
            "{a|null|null|null}",
        ),
        (
            r#"["int","long"]"#,
            either,
            b"\x02\x82\x80\x80\x10",
            "{null|null|16777217|null}",
        ),
        (POINT, either, b"\x06", "{null|null|null|{3}}"),
        (POINT, renamed, b"\x06", "{null|{3}}"),
        (&point_or_int, moved, b"\x02\x06", "{null|{3}}"),
        (&point_or_int, "v STRUCT<x: INT>", b"\x02\x06", "{3}"),
        (&point_or_int, "v DOUBLE", b"\0\x06", "3"),
    ] {
        assert_eq!(
            resolve(writer, reader, message).as_deref(),
            Ok(row),
            "{writer} as {reader}"
        );
    }
}

#[test]
fn a_branch_with_no_place_is_a_reject_and_not_a_null() {
    let union = format!(r#"["boolean",{POINT},{STOP}]"#);
    let known = "v STRUCT<Point: STRUCT<x: INT>, string: STRING>";
    assert_refused(resolve(&union, known, b"\0\x01"), "branch `boolean`");
    assert_refused(resolve(&union, known, b"\x04\x02a"), "branch `Stop`");
    assert_refused(
        resolve(&union, "v STRUCT<x: INT>", b"\x04\x02a"),
        "branch `Stop`",
    );

    // By its schema, the reader knows a record from another with the same members.
    let twin = POINT.replace("geo.Point", "Size");
    let union = format!("[{POINT},{twin}]");
    let reader = record(&[("v", POINT)]);
    assert_eq!(resolve(&union, &reader, b"\0\x06").unwrap(), "{3}");
    assert_refused(resolve(&union, &reader, b"\x02\x06"), "branch `Size`");
}

#[test]
fn a_longitude_named_long_is_no_branch() {
    let position = "v STRUCT<lat: DOUBLE, long: DOUBLE>";
    assert_refused(resolve(r#""long""#, position, b"\x06"), "is not an object");
}

#[test]
fn flattened_members_are_resolved_too() {
    let inner = record(&[("b", r#""bytes""#)]).replace("\"R\"", "\"Inner\"");
    let union = format!(r#"["int","boolean",{POINT}]"#);
    let map = r#"{"type":"map","values":"bytes"}"#;
    let writer = record(&[("r", &inner), ("u", &union), ("m", map)]);
    let fields = "r_b STRING, u_long LONG, u_Point_x INT, m_k STRING";
    let settings = feed("flatten = true", &writer, fields);
    let read = |branch: &[u8]| {
        read_one(
            &settings,
            &[b"\x0Ahello", branch, b"\x02\x02k\x04hi\0"].concat(),
        )
    };
    assert_eq!(read(b"\0\x06").unwrap(), "hello|3|null|hi");
    assert_eq!(read(b"\x04\x06").unwrap(), "hello|null|3|hi");
    assert_refused(read(b"\x02\x01"), "branch `boolean`");
}

#[test]
fn a_value_that_is_no_union_finds_its_flattened_branch() {
    let read = |writer: &str, fields: &str, message: &[u8]| {
        let writer = record(&[("k", r#""int""#), ("v", writer)]);
        read_one(&feed("flatten = true", &writer, fields), message).unwrap()
    };
    let branches = "k INT, v_long LONG, v_Point_x INT";
    assert_eq!(read(r#""int""#, branches, b"\x02\x06"), "1|3|null");
    assert_eq!(
        read(r#"["null","int"]"#, branches, b"\x02\x02\x06"),
        "1|3|null"
    );
    let position = "k INT, v_lat DOUBLE, v_long DOUBLE";
    assert_eq!(read(r#""long""#, position, b"\x02\x06"), "1|null|null");
}

#[test]
fn aliases_that_differ_only_in_their_namespace_name_different_branches() {
    let named = |name: &str, alias: &str, member: &str| {
        format!(
            r#"{{"type":"record","name":"{name}","aliases":[{alias}],"fields":[{{"name":"{member}","type":"int"}}]}}"#
        )
    };
    let writer = format!("[{},{}]", named("a.P", "", "x"), named("b.P", "", "y"));
    let reader = format!(
        "[{},{}]",
        named("A", r#""a.P""#, "x"),
        named("b.B", r#""P""#, "y")
    );
    let reader = record(&[("v", &reader)]);
    assert_eq!(resolve(&writer, &reader, b"\0\x04").unwrap(), "{{2}|null}");
    assert_eq!(
        resolve(&writer, &reader, b"\x02\x04").unwrap(),
        "{null|{2}}"
    );
}

#[test]
fn a_nested_default_keeps_its_digits_and_its_members_own_defaults() {
    let with_default = |kind: &str, default: &str| {
        let added = format!(r#"{kind},"default":{default}"#);
        let reader = record(&[("v", r#""int""#), ("added", &added)]);
        resolve(r#""int""#, &reader, b"\x02").unwrap()
    };
    let decimals = r#"{"type":"array","items":{"type":"bytes","logicalType":"decimal","precision":20,"scale":2}}"#;
    assert_eq!(
        with_default(decimals, r#"["\u0011\"\u0010\u00f4}\u00e9\u0081\u0015"]"#),
        "1|[12345678901234567.89]"
    );
    let nested = r#"{"type":"record","name":"N","fields":[{"name":"a","type":{"type":"array","items":"int"},"default":[7]}]}"#;
    assert_eq!(with_default(nested, "{}"), "1|{[7]}");
    let endless =
        r#"{"type":"record","name":"N","fields":[{"name":"next","type":"N","default":{}}]}"#;
    assert_eq!(with_default(endless, "{}"), "1|null");
}

#[test]
fn bytes_are_text_only_if_they_are_utf8_and_never_a_number() {
    let fixed = r#"{"type":"fixed","name":"F","size":2}"#;
    assert_eq!(resolve(fixed, "v STRING", b"hi").unwrap(), "hi");
    assert_refused(resolve(fixed, "v STRING", b"\xFF\0"), "not UTF-8");
    // In Base64, these three bytes are 1234.
    assert_refused(
        resolve(r#""bytes""#, "v INT", b"\x06\xD7\x6D\xF8"),
        "is binary data",
    );
    assert_refused(
        resolve(r#""int""#, "v BINARY", b"\xA4\x13"),
        "the Avro type `int`",
    );
}

#[test]
fn numbers_keep_their_value_or_are_rejected() {
    let float = 1.1f32.to_le_bytes();
    assert_eq!(
        resolve(r#""float""#, "v DOUBLE", &float).unwrap(),
        "1.100000023841858"
    );
    assert_eq!(resolve(r#""float""#, "v STRING", &float).unwrap(), "1.1");
    assert_refused(resolve(r#""float""#, "v INT", &float), "fraction");
    assert_refused(
        resolve(r#""long""#, "v INT", b"\x80\x80\x80\x80\x10"),
        "too large",
    );
    assert_refused(
        resolve(r#""double""#, "v DOUBLE", &f64::NAN.to_le_bytes()),
        "NaN",
    );
    let large = 2f64.powi(62).to_le_bytes();
    assert_eq!(
        resolve(r#""double""#, "v LONG", &large).unwrap(),
        "4611686018427387904"
    );

    let decimal = r#"{"type":"bytes","logicalType":"decimal","precision":50,"scale":2}"#;
    assert_eq!(
        resolve(decimal, "v DECIMAL(9,3)", b"\x02\xFB").unwrap(),
        "-0.050"
    );
    assert_refused(resolve(decimal, "v DECIMAL(9,1)", b"\x02\xFB"), "fraction");
    let wide = [&b"\x22\xFF"[..], &[0; 16]].concat();
    let digits = "-3402823669209384634633746074317682114.56";
    assert_eq!(resolve(decimal, "v STRING", &wide).unwrap(), digits);
}

#[test]
fn either_side_may_lack_the_other_s_logical_type() {
    let millis = r#"{"type":"long","logicalType":"timestamp-millis"}"#;
    let date = r#"{"type":"int","logicalType":"date"}"#;
    let reader = record(&[("v", millis)]);
    // By its length alone, this count would be taken for seconds.
    let billion = b"\x80\xA8\xD6\xB9\x07";
    assert_eq!(
        resolve(r#""long""#, &reader, billion).unwrap(),
        "1970-01-12T13:46:40"
    );
    assert_eq!(resolve(millis, "v LONG", billion).unwrap(), "1000000000");
    assert_eq!(
        resolve(r#""int""#, &record(&[("v", date)]), b"\x01").unwrap(),
        "1969-12-31"
    );
    assert_eq!(resolve(date, "v STRING", b"\x01").unwrap(), "1969-12-31");
    assert_refused(resolve(date, "v DATE", billion), "1000000000 days");

    let local = record(&[("v", &millis.replace("timestamp", "local-timestamp"))]);
    let in_berlin = feed("time_zone = 'Europe/Berlin'", &local, "v TIMESTAMP");
    assert_eq!(read_one(&in_berlin, b"\0").unwrap(), "1969-12-31T23:00:00");
}

#[test]
fn a_symbol_that_the_reader_lacks_is_its_default_or_else_itself() {
    let writer = r#"{"type":"enum","name":"E","symbols":["A","B"]}"#;
    let fewer = r#"{"type":"enum","name":"E","symbols":["X","A"]}"#;
    let with_default = fewer.replace('}', r#","default":"X"}"#);
    assert_eq!(
        resolve(writer, &record(&[("v", &with_default)]), b"\0").unwrap(),
        "A"
    );
    assert_eq!(
        resolve(writer, &record(&[("v", &with_default)]), b"\x02").unwrap(),
        "X"
    );
    assert_eq!(
        resolve(writer, &record(&[("v", fewer)]), b"\x02").unwrap(),
        "B"
    );
}

#[test]
fn a_name_goes_before_an_alias() {
    let writer = record(&[("old", r#""string""#), ("new", r#""int""#)]);
    let settings = feed("", &writer, "new INT ALIASES (old)");
    assert_eq!(read_one(&settings, b"\x02x\x06").unwrap(), "3");
}

#[test]
fn a_saved_type_keeps_its_aliases_and_defaults() {
    let text = "struct<a: long default '1' aliases (b, `c d`), e: string>";
    assert_eq!(Type::try_from(text.to_owned()).unwrap().to_string(), text);
}

#[test]
fn a_map_and_a_record_fill_each_other_s_columns() {
    let map = r#"{"type":"map","values":["int","string"]}"#;
    let entries = b"\x04\x02b\0\x06\x02z\x02\x02x\0";
    assert_eq!(
        resolve(map, "v STRUCT<a: INT DEFAULT 7, b: LONG>", entries).unwrap(),
        "{7|3}"
    );
    assert_eq!(
        resolve(POINT, "v MAP<STRING, LONG>", b"\x06").unwrap(),
        "[{x|3}]"
    );
    let twice = b"\x04\x02b\0\x06\x02b\0\x06\0";
    assert_refused(resolve(map, "v MAP<STRING, STRING>", twice), "twice");
}

#[test]
fn a_record_is_a_geometry_as_debezium_writes_it() {
    let shape =
        record(&[("wkb", r#""bytes""#), ("srid", r#"["null","int"]"#)]).replace("\"R\"", "\"G\"");
    let point = [
        &b"\x01\x01\0\0\0"[..],
        &1f64.to_le_bytes(),
        &2f64.to_le_bytes(),
    ]
    .concat();
    let message = [&b"\x2A"[..], &point, b"\x02\xA2\x3C"].concat();
    assert_eq!(
        resolve(&shape, "v GEOMETRY", &message).unwrap(),
        "EPSG:3857 Point(1 2)"
    );
}

#[test]
fn a_record_with_none_of_the_fields_is_read_once_root_leads_to_them() {
    let after = format!(r#"["null",{POINT}]"#);
    let writer = record(&[("op", r#""string""#), ("after", &after), ("n", r#""int""#)]);
    let update = b"\x02u\x02\x06\x02";
    let delete = b"\x02d\0\x02";
    assert_refused(
        read_one(&feed("", &writer, "x INT DEFAULT 1"), update),
        "format.root",
    );
    assert_refused(
        read_one(&feed("root = 'later'", &writer, "x INT"), update),
        "no member `later`",
    );

    let mut settings = feed("root = 'after'", &writer, "x INT");
    settings.definition.unknown_fields = UnknownFields::Reject;
    let outcome = decode(&settings, &[&update[..], delete, update]);
    assert_eq!((outcome.rows.join(" "), outcome.blank), ("3 3".into(), 1));
    let fields = geosluice_parse::infer::built_in_fields(&settings.format);
    assert_eq!(fields.unwrap().unwrap(), settings.definition.fields);
}

#[test]
fn one_of_several_kinds_of_record_fills_its_fields_or_its_branch() {
    let kinds = format!("[{STOP},{POINT}]");
    let own = feed("", &kinds, "x INT");
    assert_eq!(read_one(&own, b"\x02\x06").unwrap(), "3");
    assert_refused(read_one(&own, b"\0\x02a"), "none of the fields");
    let both = "value STRUCT<Stop: STRUCT<at: STRING>, Point: STRUCT<x: INT>>";
    assert_eq!(
        read_one(&feed("", &kinds, both), b"\x02\x06").unwrap(),
        "{null|{3}}"
    );
    assert_eq!(
        read_one(&feed("", POINT, both), b"\x06").unwrap(),
        "{null|{3}}"
    );
}

#[test]
fn a_rejected_record_leaves_nothing_in_any_column() {
    let list = format!(r#"{{"type":"array","items":["null",{STOP}]}}"#);
    let writer = record(&[("l", &list), ("g", r#""string""#), ("n", r#""string""#)]);
    let settings = feed(
        "",
        &writer,
        "l ARRAY<STRUCT<at: STRING>>, g GEOMETRY, n INT",
    );
    let good = b"\x04\x02\x02a\0\0\x061,2\x027";
    let misfit = b"\x06\0\0\x02\x04bb\0\0\x02x";
    let outcome = decode(&settings, &[&misfit[..], good, &misfit[..5], good]);
    assert_eq!(outcome.rows, ["[{a},null]|EPSG:4326 Point(1 2)|7"; 2]);
    assert_eq!(outcome.rejects[0].fault.field.as_deref(), Some("n"));
    assert_eq!(outcome.rejects[1].raw, &misfit[..5]);
}

#[test]
fn each_message_from_the_registry_has_its_own_schema_and_plain_bytes_no_length() {
    let mut settings = settings("format.type = 'avro_from_registry'", "value:string");
    settings.limits.record_bytes = 100;
    let writer = |text: &str| -> Writer {
        Ok((
            WriterSchema::Avro(Arc::new(Schema::parse(text, &[]).unwrap())),
            1,
        ))
    };
    let mut writers = Writers::default();
    for schema in ["bytes", "string", "bytes"] {
        writers.push(writer(schema));
    }
    writers.repeat_last();
    let mut slab = Slab::default();
    for message in [&b"-\x02a"[..], b"-\x02a", b"-", &[b'x'; 101]] {
        slab.push(message);
    }
    let mut outcome = Outcome::default();
    Decoder::new(&settings)
        .unwrap()
        .decode_with(&mut slab, &writers, |decoded| outcome.add(&decoded))
        .unwrap();
    assert_eq!(outcome.rows, ["\x02a", "a", ""]);
    assert!(outcome.reasons().contains("limits.record_bytes"));
}

#[test]
fn a_schema_whose_branches_multiply_is_refused() {
    let mut kind = r#""int""#.to_owned();
    let mut fields = "INT".to_owned();
    for level in 0..24 {
        let named = |name: &str, kind: &str| {
            record(&[("v", kind)]).replace("\"R\"", &format!("\"{name}{level}\""))
        };
        let again = if level == 0 {
            kind.clone()
        } else {
            format!(r#"["A{0}","B{0}"]"#, level - 1)
        };
        kind = format!("[{},{}]", named("A", &kind), named("B", &again));
        fields = format!("STRUCT<v: {fields}>");
    }
    assert_refused(
        resolve(&kind, &format!("v {fields}"), &[2; 25]),
        "too many branches",
    );
}
