//! Protobuf, against what prost-reflect encodes and decodes.

use std::collections::HashMap;

use geosluice_parse::infer::{Sample, built_in_fields, infer};
use geosluice_parse::protobuf::ProtoFile;
use geosluice_parse::{Cause, Decoder, Extent, Settings, WriterSchema, Writers, ddl};
use prost::Message;
use prost::encoding::encode_varint;
use prost_reflect::{DescriptorPool, DynamicMessage, Kind, MessageDescriptor};

use crate::support::*;

const ALL_TYPES: &str = r#"
syntax = "proto3";
package test;
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "google/protobuf/struct.proto";
import "google/type/date.proto";
import "confluent/type/decimal.proto";
enum State { IDLE = 0; BUSY = 1; }
message Scalars {
  double a = 1; float b = 2; int32 c = 3; int64 d = 4; uint32 e = 5; uint64 f = 6; sint32 g = 7; sint64 h = 8;
  fixed32 i = 9; fixed64 j = 10; sfixed32 k = 11; sfixed64 l = 12; bool m = 13; string n = 14; State o = 20;
  optional int32 p = 2000;
}
message Known {
  google.protobuf.Timestamp at = 1; google.protobuf.DoubleValue speed = 2; google.type.Date day = 3;
  confluent.type.Decimal price = 4; google.protobuf.Struct extra = 5;
}
message Place { sint32 x = 1; sint32 y = 3; Place next = 4; }
message Mixed {
  string id = 2; Place place = 3; repeated sint64 counts = 5; repeated Place route = 6; map<string, State> doors = 7;
  oneof reading { float heat = 8; Place target = 9; string note = 17; }
  optional bool flag = 12; State state = 13;
}
message Trip { string driver = 3; repeated Place fixes = 2; Place home = 4; }
message Fleet { string name = 1; repeated Trip trips = 2; Trip best = 3; }
"#;

fn protobuf(schema: &str, message: &str, keys: &str, fields: &str) -> Settings {
    let mut settings = settings(
        &format!("[format]\ntype = 'protobuf'\nmessage = '{message}'\n{keys}"),
        "",
    );
    settings.format.schema = Some(schema.into());
    settings.definition.fields = match fields {
        "" => built_in_fields(&settings.format).unwrap().unwrap(),
        _ => ddl::fields(fields).unwrap(),
    };
    settings
}

fn descriptor(schema: &str, name: &str) -> MessageDescriptor {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let set = BASE64_STANDARD.decode(ProtoFile::from_setting(schema).unwrap().to_setting());
    let pool = DescriptorPool::decode(&set.unwrap()[..]).unwrap();
    pool.all_messages()
        .find(|message| message.name() == name)
        .unwrap()
}

/// Encodes a message that is given in Protobuf's text format.
fn encode(schema: &str, name: &str, text: &str) -> Vec<u8> {
    DynamicMessage::parse_text_format(descriptor(schema, name), text)
        .unwrap()
        .encode_to_vec()
}

/// The row of one message, which must be the same in a run.
#[track_caller]
fn row(name: &str, keys: &str, fields: &str, text: &str) -> String {
    let settings = protobuf(ALL_TYPES, name, keys, fields);
    let message = encode(ALL_TYPES, name, text);
    let mut alone = decode(&settings, &[&message]);
    assert_eq!(alone.reasons(), "");
    assert_eq!(decode(&settings, &[&message; 3]).rows, [&*alone.rows[0]; 3]);
    alone.rows.remove(0)
}

#[test]
fn every_scalar_keeps_its_extremes_and_a_missing_one_is_zero_unless_it_is_optional() {
    let extremes = "a: -1.5 b: 1.1 c: -2147483648 d: -9223372036854775808 e: 4294967295 f: 9223372036854775807 \
                    g: -2147483648 h: -9223372036854775808 i: 4294967295 j: 1 k: -1 l: -2 m: true n: 'é' o: BUSY p: 0";
    assert_eq!(
        row("Scalars", "", "", extremes),
        "-1.5|1.1|-2147483648|-9223372036854775808|4294967295|9223372036854775807|\
         -2147483648|-9223372036854775808|4294967295|1|-1|-2|true|é|BUSY|0"
    );
    assert_eq!(
        row("Scalars", "", "", "c: 1"),
        "0|0|1|0|0|0|0|0|0|0|0|0|false||IDLE|null"
    );
}

#[test]
fn a_value_converts_as_in_any_format() {
    let text = "a: 60 d: 1709632800 f: 18446744073709551615 n: '8.5' o: 7 c: 511";
    let fields = "a INT, d TIMESTAMP, f DECIMAL(20,0), n DOUBLE, o STRING, c INT, p INT DEFAULT 4, z INT DEFAULT 5";
    assert_eq!(
        row("Scalars", "null_values = [511]", fields, text),
        "60|2024-03-05T10:00:00|18446744073709551615|8.5|7|null|4|5"
    );
    let too_large = decode(
        &protobuf(ALL_TYPES, "Scalars", "", ""),
        &[encode(ALL_TYPES, "Scalars", text)],
    );
    assert_eq!(too_large.rejects[0].fault.field.as_deref(), Some("f"));
}

#[test]
fn well_known_types_are_single_values() {
    let text = r#"at { seconds: -1 nanos: 500000999 } speed {} day { year: 1969 month: 12 day: 31 }
        price { value: "\xFF\x6A" scale: 2 }
        extra { fields { key: "a" value { list_value { values { number_value: 1.5 } values { null_value: NULL_VALUE } } } } }"#;
    assert_eq!(
        row("Known", "", "", text),
        r#"1969-12-31T23:59:59.500|0|1969-12-31|-1.5|{"a":[1.5,null]}"#
    );
    assert_eq!(row("Known", "", "", "extra {}"), "null|null|null|null|{}");
}

#[test]
fn nested_members_become_structs_text_or_flattened_fields() {
    let text =
        "place { x: 1 next { y: -2 } } counts: [1, -1] route {} doors { key: 'a' } note: 'n'";
    assert_eq!(
        row("Mixed", "", "", text),
        r#"|{1|0|{"y":-2}}|[1,-1]|[{0|0|null}]|[{a|IDLE}]|null|null|n|null|IDLE"#
    );
    assert_eq!(
        row(
            "Mixed",
            "",
            "counts STRING, doors STRING, route STRING",
            text
        ),
        r#"[1,-1]|{"a":"IDLE"}|[{}]"#
    );
    let flattened = "place_x INT, place_next_y INT, target_x INT";
    assert_eq!(row("Mixed", "flatten = true", flattened, text), "1|-2|null");
}

#[test]
fn proto2_has_nulls_declared_defaults_and_groups() {
    let schema = "syntax = 'proto2'; message M { optional int32 a = 1; optional sint32 b = 2 [default = -4]; \
                  repeated group G = 3 { optional string s = 4; } optional bool c = 5; }";
    let message = encode(schema, "M", "G { s: 'x' } G {} c: true");
    let rows = |keys, fields| decode(&protobuf(schema, "M", keys, fields), &[&message]).rows;
    assert_eq!(rows("", ""), ["null|-4|[{x},{null}]|true"]);
    assert_eq!(rows("", "c BOOLEAN"), ["true"]);
    assert_eq!(
        rows("root = 'g'\ninherit = ['c']", ""),
        ["x|true", "null|true"]
    );
}

#[test]
fn bytes_that_are_no_such_message_are_rejected_and_spare_their_neighbours() {
    let settings = protobuf(ALL_TYPES, "Mixed", "", "id STRING, place STRUCT<x: INT>");
    let good = encode(ALL_TYPES, "Mixed", "id: 'a' place { x: 1 }");
    let framed = [&[0, 0, 0, 0, 1, 0], &good[..]].concat();
    let only_unknown = b"\x08\x01";
    let wrong_wire_type = b"\x10\x01";
    let not_utf8 = b"\x12\x01\xFF";
    for bad in [
        &good[..good.len() - 1],
        &framed,
        only_unknown,
        wrong_wire_type,
        not_utf8,
        br#"{"id":"a"}"#,
    ] {
        let outcome = decode(&settings, &[&good, bad, &good]);
        assert_eq!(outcome.rows, ["a|{1}"; 2]);
        assert_eq!(outcome.rejects[0].raw, bad);
        assert!(
            outcome
                .reasons()
                .contains("not a Protobuf message of the type `test.Mixed`")
        );
    }
}

#[test]
fn each_repeated_record_inherits_and_is_replayed_alone() {
    let keys = "root = 'trips.fixes'\ninherit = ['name', 'driver']\ncompression = 'gzip'";
    let text = "name: 'f' trips { driver: 'A' fixes { x: 1 } fixes { x: 40000 } } trips {} trips { fixes { x: 3 } }";
    let message = gzip(encode(ALL_TYPES, "Fleet", text));
    let narrow = protobuf(
        ALL_TYPES,
        "Fleet",
        keys,
        "name STRING, driver STRING, x SMALLINT",
    );
    let outcome = decode(&narrow, &[&message]);
    assert_eq!(outcome.rows, ["f|A|1", "f||3"]);
    assert_eq!(
        (outcome.rejects[0].record, outcome.rejects[0].extent),
        (2, Extent::Record)
    );
    assert_eq!(stream(&narrow, &message, 3), outcome);
    let wide = protobuf(ALL_TYPES, "Fleet", keys, "");
    assert_eq!(
        replay(&wide, &outcome.rejects[0]).rows,
        ["40000|0|null|A|f"]
    );
}

#[test]
fn a_missing_root_is_blank_and_a_message_may_fill_many_batches() {
    let homes = protobuf(ALL_TYPES, "Fleet", "root = 'trips.home'", "x INT");
    let outcome = decode(
        &homes,
        &[encode(
            ALL_TYPES,
            "Fleet",
            "trips {} trips { home { x: 2 } }",
        )],
    );
    assert_eq!((outcome.rows.join(""), outcome.blank), ("2".into(), 1));

    let of_another_type = b"\x12\x04\x22\x02\x38\x01";
    assert_eq!(decode(&homes, &[of_another_type]).rejects.len(), 1);

    let fixes: String = (0..20_000).map(|x| format!("fixes {{ x: {x} }}")).collect();
    let message = encode(ALL_TYPES, "Fleet", &format!("best {{ {fixes} }}"));
    let rows = decode(
        &protobuf(ALL_TYPES, "Fleet", "root = 'best.fixes'", "x INT"),
        &[message],
    )
    .rows;
    assert!(
        rows.iter()
            .map(|row| row.parse::<i32>().unwrap())
            .eq(0..20_000)
    );
}

#[test]
fn depth_and_growth_have_limits() {
    let mut deep = Vec::new();
    for _ in 0..200 {
        let mut outer = vec![0x22];
        encode_varint(deep.len() as u64, &mut outer);
        deep = [outer, deep].concat();
    }
    assert!(
        decode(&protobuf(ALL_TYPES, "Place", "", ""), &[deep])
            .reasons()
            .contains("limits.nesting")
    );

    let inheriting = protobuf(
        ALL_TYPES,
        "Trip",
        "root = 'fixes'\ninherit = ['driver']",
        "",
    );
    let message = [
        encode(
            ALL_TYPES,
            "Trip",
            &format!("driver: '{}'", "x".repeat(100_000)),
        ),
        b"\x12\0".repeat(1000),
    ];
    let outcome = decode(&inheriting, &[message.concat()]);
    assert_eq!((outcome.rows.len(), outcome.rejects.len()), (0, 1));
    assert_eq!(outcome.rejects[0].fault.cause, Cause::Limit);
}

#[test]
fn mistakes_in_the_settings_name_their_key() {
    let refused = |schema, message, keys| refusal(&protobuf(schema, message, keys, "x INT"));
    assert!(refused("message {", "M", "").starts_with("format.schema: schema.proto:1:9"));
    assert!(
        refused(ALL_TYPES, "Fix", "")
            .contains("format.message: name one of the schema's message types: test.Scalars")
    );
    assert!(
        refused(ALL_TYPES, "Fleet", "root = 'trips'")
            .contains("`test.Trip` contains none of the fields")
    );
    assert!(refused(ALL_TYPES, "Fleet", "root = 'name'").starts_with("format.root"));
}

#[test]
fn a_renamed_member_is_known_by_its_number_and_other_types_can_be_skipped() {
    let version = |members: &str| {
        let text = format!(
            "syntax = 'proto3'; message Fix {{ {members} }} message Ping {{ int32 n = 1; }}"
        );
        ProtoFile::from_registry(&text, HashMap::new()).unwrap()
    };
    let old = version("int32 sog = 1;");
    let new = version("int64 speed = 1; int32 n = 2;");
    let schemas = [
        old.message_at(&[0]),
        new.message_at(&[0]),
        new.message_at(&[1]),
    ]
    .map(Option::unwrap);
    let mut settings = settings(
        "[format]\ntype = 'protobuf_from_registry'\nmessage = 'Fix'",
        "",
    );
    let read = |settings: &Settings| {
        let mut writers = Writers::default();
        for schema in &schemas {
            writers.push(Ok((WriterSchema::Protobuf(schema.clone()), 1)));
        }
        let mut outcome = Outcome::default();
        let mut slab = slab_of(&[b"-\x08\x01", b"-\x08\x02", b"-\x08\x03"]);
        let mut decoder = Decoder::new(settings).unwrap();
        decoder
            .decode_with(&mut slab, &writers, |decoded| outcome.add(&decoded))
            .unwrap();
        (outcome.rows.join(" "), outcome.others)
    };
    settings.definition.fields = schemas[1].fields(&settings.format).unwrap();
    assert_eq!(read(&settings), ("1|null 2|0".into(), 1));

    let sample = Sample {
        schemas: schemas[..2]
            .iter()
            .cloned()
            .map(WriterSchema::Protobuf)
            .collect(),
        ..Sample::default()
    };
    settings.definition = infer(&settings, &sample).unwrap().unwrap().definition;
    assert_eq!(
        settings.definition.fields[0].aliases,
        Some(vec!["sog".into()])
    );
    assert_eq!(read(&settings), ("1|null 2|0".into(), 1));
}

/// The wire format allows fields in any order, twice, packed or not, and unknown ones among them.
#[test]
fn any_encoding_reads_as_the_one_that_the_library_makes_of_it() {
    let descriptor = descriptor(ALL_TYPES, "Mixed");
    let as_text = "id STRING, place STRING, counts STRING, route STRING, target STRING, heat FLOAT";
    let flattened = "place_x INT, place_next_y INT, target_y INT, note STRING, state INT";
    let mut rng = fastrand::Rng::with_seed(18);
    let mut scrambled = Vec::new();
    let mut canonical = Vec::new();
    while scrambled.len() < 3000 {
        let message = random_message(&descriptor, 2, &mut rng);
        let mut decoded = DynamicMessage::decode(descriptor.clone(), &message[..]).unwrap();
        decoded.take_unknown_fields().for_each(drop);
        if decoded.encoded_len() > 0 {
            scrambled.push(message);
            canonical.push(decoded.encode_to_vec());
        }
    }
    for fields in ["", as_text, flattened] {
        let settings = protobuf(ALL_TYPES, "Mixed", "flatten = true", fields);
        let wanted = decode(&settings, &canonical);
        assert_eq!(wanted.rows.len(), 3000, "{}", wanted.reasons());
        let got = decode(&settings, &scrambled).rows;
        for (index, row) in wanted.rows.iter().enumerate() {
            assert_eq!(got[index], *row, "{:02X?}", scrambled[index]);
        }
    }
}

fn random_message(
    descriptor: &MessageDescriptor,
    depth: usize,
    rng: &mut fastrand::Rng,
) -> Vec<u8> {
    let mut out = Vec::new();
    for _ in 0..rng.usize(..7) {
        let number = rng.u32(1..20);
        // No value is zero, since JSON text shows a zero only where it was written.
        let small = rng.u8(1..100);
        let member = descriptor.get_field(number);
        let sized = |content: &[u8]| {
            let mut value = Vec::new();
            encode_varint(content.len() as u64, &mut value);
            (2, [&value, content].concat())
        };
        let (wire_type, value) = match member.as_ref().map(|member| (member.kind(), member)) {
            // A key that stands twice is a reject here.
            Some((_, member)) if member.is_map() => continue,
            Some((Kind::Message(_), _)) if depth == 0 => continue,
            Some((Kind::Message(inner), _)) => sized(&random_message(&inner, depth - 1, rng)),
            Some((Kind::String, _)) => sized(&[b'a' + small % 26]),
            Some((Kind::Float, _)) => (5, f32::from(small).to_le_bytes().to_vec()),
            Some((_, member)) if member.is_list() && rng.bool() => sized(&[small, 1]),
            None if rng.bool() => sized(b"unknown"),
            _ => (0, vec![small]),
        };
        encode_varint(u64::from(number) << 3 | wire_type, &mut out);
        out.extend(value);
    }
    out
}
