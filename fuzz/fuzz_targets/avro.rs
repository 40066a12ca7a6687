//! A schema on the first line, and a message below it.
#![no_main]

use arrow_array::cast::AsArray;
use geosluice_fuzz::*;
use geosluice_parse::avro::{ContainerHeader, Node, Schema};
use geosluice_parse::{Field, Format, FormatType, Type, infer};

fn avro(schema: &str) -> Format {
    Format {
        kind: Some(FormatType::Avro),
        schema: Some(schema.to_owned()),
        ..Format::default()
    }
}

/// A value must fill its columns as its JSON text does through the JSON reader.
fn compare_with_json(schema: &str, message: &[u8]) {
    let inner =
        format!(r#"{{"type":"record","name":"-","fields":[{{"name":"v","type":{schema}}}]}}"#);
    let outer =
        format!(r#"{{"type":"record","name":"+","fields":[{{"name":"r","type":{inner}}}]}}"#);
    let Ok(parsed) = Schema::parse(&outer, &[]) else {
        return;
    };
    // JSON does not show which of several branches a value is of.
    if parsed
        .nodes
        .iter()
        .any(|node| has_several_branches(&parsed, node))
    {
        return;
    }
    let Ok(fields) = parsed.fields(&[]) else {
        return;
    };
    let read =
        |format, fields, message| events(decode_one(&with_fields(format, fields), message)?).pop();
    let as_text = vec![Field::new("r", Type::String)];
    let Some(typed) = read(avro(&outer), fields.clone(), message) else {
        return;
    };
    let Some(text) = read(avro(&outer), as_text, message) else {
        return;
    };
    let json = format!(r#"{{"r":{}}}"#, text["r"].as_string::<i32>().value(0));
    let format = Format {
        kind: Some(FormatType::Json),
        ..Format::default()
    };
    assert_eq!(read(format, fields, json.as_bytes()), Some(typed), "{json}");
}

fn has_several_branches(schema: &Schema, node: &Node) -> bool {
    let Node::Union(branches) = node else {
        return false;
    };
    let is_filled = |branch: &&usize| !matches!(schema.nodes[**branch], Node::Null);
    branches.iter().filter(is_filled).count() > 1
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = ContainerHeader::read(data);
    let (schema, message) = first_line(data);
    let Ok(Some(fields)) = infer::built_in_fields(&avro(&schema)) else {
        return;
    };
    let own = with_fields(avro(&schema), fields);
    let outcomes = assert_alike_alone_and_repeated(&own, message);
    assert!(outcomes.is_none_or(|outcomes| outcomes.len() <= 1));
    compare_with_json(&schema, message);

    // Any schema must also resolve against fields that are not its own.
    let format = Format {
        flatten: Some(true),
        ..avro(&schema)
    };
    let foreign = "a STRUCT<k: STRING, R: STRUCT<d: DOUBLE>, long: BIGINT>, d STRING, \
                   r_a_long INT, r_d GEOMETRY, value MAP<STRING, DATE>";
    assert_alike_alone_and_repeated(&settings(format, foreign), message);
});
