//! The kinds of files that a table can be, and the faults that they can have.

use serde_json::{Value, json};

use super::{parse, site_with_table, values};
use crate::support::*;

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_table_is_read_in_any_format_and_dialect() {
    let properties = r#"{"id":"a","name":"Åsa","length":12.5}"#;
    let point = r#"{"type":"Point","coordinates":[1,2]}"#;
    let tables: [Vec<u8>; _] = [
        "id,name,length\na,Åsa,12.5".into(),
        "\u{FEFF}ID;name;length\r\na;\"Åsa\";12,5\r\n;;\r\n".into(),
        "\u{FEFF}sep=;\r\nid;name;length\r\na;Åsa;12,5\r\n".into(),
        "\rid | name | length\ra | Åsa | 12.5\r".into(),
        utf16("\u{FEFF}id\tname\tlength\r\na\tÅsa\t12.5\r\n"),
        format!("{{\"id\":null}}\n{{}}\n{properties}\n").into(),
        utf16(&format!("\u{FEFF}[\r\n  {properties}\r\n]")),
        format!(r#"{{"type":"FeatureCollection","features":[{{"type":"Feature","properties":{properties},"geometry":{point}}}]}}"#).into(),
        r#"{"type":"Feature","id":"a","properties":{"name":"Åsa","length":12.5},"geometry":{"type":"Unknown"}}"#.into(),
        format!(r#"{{"features":[{{"attributes":{properties},"geometry":{{"x":1,"y":2}}}}]}}"#).into(),
    ];
    for table in tables {
        let site = site_with_table("string", "fields = ['name', 'length']", &table);
        assert_eq!(
            parse(&site, "a\n").expect(0).events(),
            [json!({"id": "a", "name": "Åsa", "length": 12.5})],
            "{}",
            String::from_utf8_lossy(&table)
        );
    }
}

#[test]
fn the_first_row_is_the_header_and_decides_the_separator() {
    let site = site_with_table("string", "", "id,name\na,Alba;1\nb,Bea;2\n");
    assert_eq!(
        values(&parse(&site, "a\nb\n").expect(0), "name"),
        json!(["Alba;1", "Bea;2"])
    );
}

/// Checks the first and the last value of a column whose last row, far past any sample, is the only one that differs.
fn check_late_value(header: &str, row: impl Fn(usize, &str) -> String, case: (&str, &str, Value)) {
    let (usual, late, expected) = case;
    let mut table = header.to_owned();
    for id in 1..5000 {
        table += &row(id, usual);
    }
    table += &row(5000, late);
    let site = site_with_table("long", "", table);
    assert_eq!(
        values(&parse(&site, "1\n5000\n").expect(0), "value"),
        expected
    );
}

#[test]
fn the_types_of_delimited_text_fit_its_last_row_too() {
    for case in [
        ("12", "12.5", json!([12.0, 12.5])),
        ("12", "12,5", json!([12.0, 12.5])),
        ("1.000", "12,5", json!([1000.0, 12.5])),
        ("12", "twelve", json!(["12", "twelve"])),
        ("123", "007", json!(["123", "007"])),
        ("12", "+31612345678", json!(["12", "+31612345678"])),
        ("12", "+3", json!([12, 3])),
        ("484066", "4840E6", json!(["484066", "4840E6"])),
        ("12", "1E+02", json!([12.0, 100.0])),
        ("950", "12.500", json!(["950", "12.500"])),
        ("9.5", "12.500", json!([9.5, 12.5])),
        ("12", "N/A", json!([12, null])),
        (
            "0.5",
            "9007199254740993",
            json!(["0.5", "9007199254740993"]),
        ),
        ("", "12", json!([null, 12])),
        ("true", "maybe", json!(["true", "maybe"])),
        (
            "2020-02-20",
            "2020-02-30",
            json!(["2020-02-20", "2020-02-30"]),
        ),
        (
            "10/11/2020",
            "13/11/2020",
            json!(["2020-11-10", "2020-11-13"]),
        ),
        (
            "2020-01-01",
            "2020-01-01T12:00:00Z",
            json!(["2020-01-01T00:00:00Z", "2020-01-01T12:00:00Z"]),
        ),
    ] {
        check_late_value("id;value\n", |id, value| format!("{id};{value}\n"), case);
    }
}

#[test]
fn the_types_of_json_fit_its_last_record_too() {
    let record = |id, value: &str| match value {
        "" => format!("{{\"id\":{id}}}\n"),
        _ => format!("{{\"id\":{id},\"value\":{value}}}\n"),
    };
    for case in [
        ("12", "12.5", json!([12.0, 12.5])),
        ("12", "\"twelve\"", json!(["12", "twelve"])),
        ("12", "\"007\"", json!(["12", "007"])),
        ("12", "\"+31612345678\"", json!(["12", "+31612345678"])),
        ("\"1\"", "\"4840E6\"", json!(["1", "4840E6"])),
        ("", "true", json!([null, true])),
        ("[1]", "[1.5,2]", json!([[1.0], [1.5, 2.0]])),
        ("[1]", "3", json!(["[1]", "3"])),
        (
            r#"{"a":1}"#,
            r#"{"b":"x"}"#,
            json!([{"a": 1, "b": null}, {"a": null, "b": "x"}]),
        ),
        (
            r#"{"a":1}"#,
            r#"{"a":"x"}"#,
            json!([r#"{"a":1}"#, r#"{"a":"x"}"#]),
        ),
    ] {
        check_late_value("", record, case);
    }
}

#[test]
fn a_stated_type_replaces_the_inferred_one() {
    let table = "id;zip;draught;built\n1;1011;12.500;\n2;NA;N/A;\n3;;;\n";
    let types = "types = { ZIP = 'string', draught = 'double', built = 'date' }";
    let ran = parse(&site_with_table("long", types, table), "1\n2\n3\n").expect(0);
    assert_eq!(values(&ran, "zip"), json!(["1011", "NA", null]));
    assert_eq!(values(&ran, "draught"), json!([12.5, null, null]));
    for (types, words) in [
        ("types = { zap = 'string' }", "did you mean `zip`?"),
        ("types = { zip = 'strnig' }", "strnig"),
        ("types = { draught = 'long' }", "record 2, field `draught`"),
    ] {
        let site = site_with_table("long", types, table);
        parse(&site, "1\n").expect(2).says(words);
    }
}

#[test]
fn a_faulty_table_stops_the_start_and_says_where() {
    let points: String = (1..=200).map(|id| format!("{id},POINT(1 2)\n")).collect();
    let broken_shape = format!("id,place\n{points}201,POINT(1\n");
    let tables: [(&[u8], &str); _] = [
        (b"id,name\n7,A\n007,B\n", "the key `7` appears twice"),
        (
            b"id,name\n1,A\nTotal,B\n",
            "record 3, field `id`: \"Total\"",
        ),
        (
            b"id,name\n1,A\n2\n",
            "record 3: the record has 1 field, not 2\n",
        ),
        (
            b"id,name\n1,\"A\n",
            "record 2: a quoted field is never closed\n",
        ),
        (
            b"id,name\n1,\xC5sa\n",
            "record 2: it is not valid text; save the file as UTF-8",
        ),
        (b"id,n\xE5me\n1,A\n", "save the file as UTF-8"),
        (b"[{\"id\":1,\"name\":\"A\"},{\"id\":2,\"na", "record 2"),
        (b"[{\"id\":1,\"name\":\"A\"},", "record 2"),
        (broken_shape.as_bytes(), "record 202, field `place`"),
        (
            b"id,place\n1,POINT(155000 463000)\n",
            "record 2, field `place`",
        ),
        (b"", "it is empty"),
        (b"[]\n", "it is empty"),
    ];
    for (table, words) in tables {
        let site = site_with_table("long", "", table);
        parse(&site, "1\n")
            .expect(2)
            .says("feed.toml, line 5")
            .says("ships: ")
            .says(words);
    }
    let long_key = "a key of more than fifteen bytes";
    let site = site_with_table(
        "string",
        "",
        format!("id,name\n{long_key},A\n\" {long_key}\",B\n"),
    );
    parse(&site, "a\n")
        .expect(2)
        .says(&format!("the key `{long_key}` appears twice"));
    parse(&site_with_table("long", "", "id\n1\n"), "1\n")
        .expect(2)
        .says("nothing to add");
    let titled = site_with_table("long", "", "Our ships,\nid,name\n1,A\n");
    parse(&titled, "1\n").expect(2).says("remove any title");
}

#[test]
fn a_header_alone_gives_nulls_and_a_warning() {
    let site = site_with_table("long", "", "id;name\n");
    let ran = parse(&site, "0\n").expect(0).says("ships has no rows");
    assert_eq!(values(&ran, "name"), json!([null]));
}

#[test]
fn geometry_comes_in_the_feed_s_reference_and_does_not_locate_the_event() {
    let table = "id,berth\n1,POINT(180 0)\n2,SRID=3857;POINT(5 6)\n3,010100000000000000008066400000000000000000\n";
    let site = site_with_table("long", "[geometry]\ntransform_to = 3857", table);
    let ran = parse(&site, "1\n2\n3\n").expect(0);
    let x_of = |event: &Value| event["berth"]["coordinates"][0].as_f64().unwrap().round();
    assert_eq!(
        ran.events().iter().map(x_of).collect::<Vec<_>>(),
        [20_037_508.0, 5.0, 20_037_508.0]
    );

    let step = "file = 'ships'\nkey = 'id'\nfields = ['geometry AS berth']";
    let site = Site::with_feed(&format!("{DEFINITION}[[steps]]\ntype = 'lookup'\n{step}"));
    site.write(
        "ships",
        r#"{"spatialReference":{"wkid":3857},"features":[{"attributes":{"id":1},"geometry":{"x":20037508.34,"y":0}}]}"#,
    );
    site.write("input", "1,4,52\n");
    let ran = site
        .run("parse --feed feed.toml --to geojson input")
        .expect(0);
    let feature = &ran.events()[0];
    assert_eq!(feature["geometry"]["coordinates"][1].as_f64(), Some(52.0));
    assert_eq!(x_of(&feature["properties"]), 180.0);
}
