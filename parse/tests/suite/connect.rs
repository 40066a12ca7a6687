//! Kafka Connect's and Debezium's types, in Connect's JSON and in Avro.

use geosluice_parse::avro::{write_bytes, write_long};
use geosluice_parse::infer::{built_in_fields, infer};
use geosluice_parse::{Settings, ddl};
use serde_json::{Value, json};

use crate::support::*;

const DECIMAL: &str = "org.apache.kafka.connect.data.Decimal";

fn connect(keys: &str, fields: &str) -> Settings {
    settings(&format!("[format]\ntype = 'connect_json'\n{keys}"), fields)
}

fn named(field: &str, kind: &str, name: &str) -> Value {
    json!({ "field": field, "type": kind, "name": name, "parameters": { "scale": "2" } })
}

fn structure(field: &str, fields: Value) -> Value {
    json!({ "field": field, "type": "struct", "fields": fields })
}

/// A change event whose row has one member of each kind.
fn change_event() -> Value {
    let row = json!([
        named("price", "bytes", DECIMAL),
        named("ratio", "struct", "io.debezium.data.VariableScaleDecimal"),
        named("day", "int32", "io.debezium.time.Date"),
        named("local", "int64", "io.debezium.time.MicroTimestamp"),
        named("at", "int64", "org.apache.kafka.connect.data.Timestamp"),
        named("zoned", "string", "io.debezium.time.ZonedTimestamp"),
        named("place", "struct", "io.debezium.data.geometry.Point"),
        { "field": "tolls", "type": "array", "items": named("", "bytes", DECIMAL) },
    ]);
    let after = json!({
        "price": "/2o=",
        "ratio": { "scale": 3, "value": "BOI=" },
        "day": 19787,
        "local": 1_709_632_800_000_001_i64,
        "at": 86_400_000,
        "zoned": "2024-03-05T10:00:00+02:00",
        "place": { "x": 1, "y": 2, "wkb": "AQEAAAAAAAAAAADwPwAAAAAAAABA", "srid": 4326 },
        "tolls": ["AQ==", null, 2.5],
    });
    let members = json!([structure("before", row.clone()), structure("after", row), { "field": "op", "type": "string" }]);
    json!({ "payload": { "before": null, "after": after, "op": "c" }, "schema": structure("", members) })
}

#[test]
fn the_schema_gives_the_fields_and_the_meaning_of_their_values() {
    let mut settings = connect(
        "root = 'after'\ninherit = ['op']\ntime_zone = 'Europe/Berlin'",
        "",
    );
    // Some writers escape every slash.
    let message = change_event().to_string().replace('/', "\\/");
    settings.definition = infer(&settings, &sample_of(&*message))
        .unwrap()
        .unwrap()
        .definition;
    let types = type_names(&settings);
    assert_eq!(
        types.join(" "),
        "decimal(38,2) double date timestamp timestamp timestamp geometry array<decimal(38,2)> string"
    );
    let row = "-1.50|1.25|2024-03-05|2024-03-05T09:00:00.000001|1970-01-02T00:00:00|2024-03-05T08:00:00|\
               EPSG:4326 Point(1 2)|[0.01,null,2.50]|c";
    assert_eq!(decode(&settings, &[&message, &message]).rows, [row, row]);
    assert_eq!(
        stream(&settings, message.repeat(2).as_bytes(), 50).rows,
        [row, row]
    );
}

#[test]
fn a_field_of_another_type_takes_the_value_that_was_meant() {
    let message = [change_event().to_string()];
    let plain = connect(
        "root = 'after'",
        "PRICE:string ratio:string day:string at:long",
    );
    assert_eq!(
        decode(&plain, &message).rows,
        ["-1.50|1.250|2024-03-05|86400000"]
    );
    let flattened = connect(
        "flatten = true\ndate_format = 'dd.MM.yyyy'",
        "after_price:double after_day:date",
    );
    assert_eq!(decode(&flattened, &message).rows, ["-1.5|2024-03-05"]);
    let nested = connect("", "after:struct<price:float>");
    assert_eq!(decode(&nested, &message).rows, ["{-1.5}"]);
}

#[test]
fn each_envelope_is_read_by_its_own_schema_and_a_reject_keeps_that() {
    let envelope = |member: Value, value: Value| {
        json!({ "schema": structure("", json!([member])), "payload": { "n": value } }).to_string()
    };
    let messages = [
        envelope(named("n", "bytes", DECIMAL), json!("AAAA")),
        envelope(json!({ "field": "n", "type": "string" }), json!("1234")),
        envelope(named("n", "bytes", DECIMAL), json!("AJY=")),
        envelope(named("n", "bytes", DECIMAL), json!("not Base64")),
        r#"{"schema":null,"payload":{"n":7}}"#.into(),
        r#"{"schema":null,"payload":null}"#.into(),
        r#"{"schema":{"type":"string"},"payload":"{\"n\":8}"}"#.into(),
        r#"{"n":9}"#.into(),
        r#"{"schema":5,"payload":{"n":10}}"#.into(),
    ];
    let outcome = decode(&connect("", "n:long"), &messages);
    assert_eq!(outcome.rows, ["0", "1234", "7", "8"]);
    assert_eq!((outcome.rejects.len(), outcome.blank), (4, 1));
    assert!(outcome.reasons().contains("format.type = \"json\""));
    assert_eq!(
        replay(&connect("", "n:double"), &outcome.rejects[0]).rows,
        ["1.5"]
    );
}

#[test]
fn avro_honours_the_names() {
    let member = |name: &str, kind: Value| json!({ "name": name, "type": kind });
    let named = |kind: &str, name: &str| json!({ "type": kind, "connect.name": name });
    let record =
        |name: &str, members: Value| json!({ "type": "record", "name": name, "fields": members });
    let price = json!({
        "type": "bytes", "logicalType": "decimal", "precision": 64, "scale": 2,
        "connect.name": DECIMAL, "connect.parameters": { "scale": "2" },
    });
    let ratio = json!([
        member("scale", json!("int")),
        member("value", json!("bytes"))
    ]);
    let place = json!([member("wkb", json!("bytes")), member("srid", json!("int"))]);
    let schema = record(
        "Row",
        json!([
            member("day", named("int", "io.debezium.time.Date")),
            member("local", named("long", "io.debezium.time.NanoTimestamp")),
            member("zoned", named("string", "io.debezium.time.ZonedTimestamp")),
            member("price", price),
            member(
                "ratio",
                record("io.debezium.data.VariableScaleDecimal", ratio)
            ),
            member("place", record("io.debezium.data.geometry.Geometry", place)),
        ]),
    );
    let mut message = Vec::new();
    write_long(19787, &mut message);
    write_long(1_000_000_000, &mut message);
    write_bytes(b"2024-03-05T10:00:00+02:00", &mut message);
    write_bytes(b"\xFF\x6A", &mut message);
    write_long(3, &mut message);
    write_bytes(b"\x04\xE2", &mut message);
    write_bytes(
        &[
            &b"\x01\x01\0\0\0"[..],
            &1f64.to_le_bytes(),
            &2f64.to_le_bytes(),
        ]
        .concat(),
        &mut message,
    );
    write_long(4326, &mut message);

    let mut settings = settings("format.type = 'avro'", "");
    settings.format.schema = Some(schema.to_string());
    settings.definition.fields = built_in_fields(&settings.format).unwrap().unwrap();
    assert_eq!(
        settings.definition.fields[3].kind.to_string(),
        "decimal(38,2)"
    );
    let row = "2024-03-05|1970-01-01T00:00:01|2024-03-05T08:00:00|-1.50|1.25|EPSG:4326 Point(1 2)";
    assert_eq!(decode(&settings, &[&message]).rows, [row]);

    // A definition that was saved when the names meant nothing gets what it always did.
    let saved = "day INT, local BIGINT, ratio STRUCT<scale: INT>, place STRUCT<srid: INT>";
    settings.definition.fields = ddl::fields(saved).unwrap();
    assert_eq!(
        decode(&settings, &[&message]).rows,
        ["19787|1000000000|{3}|{4326}"]
    );
}
