use geosluice_parse::ddl;

use crate::support::*;

/// At 46.5 N 13.25 E, with the float t = 21.7 and the bytes b = "hi".
fn payload() -> Vec<u8> {
    [
        &b"\x12\x12\x09"[..],
        &46.5f64.to_le_bytes(),
        b"\x11",
        &13.25f64.to_le_bytes(),
        b"\xC2\xB8\x02\x0A\x0A\x01t\x10\x01\x25",
        &21.7f32.to_le_bytes(),
        b"\xC2\xB8\x02\x09\x0A\x01b\x10\x06\x4A\x02hi",
    ]
    .concat()
}

#[test]
fn metrics_are_a_map_a_struct_text_or_flattened() {
    for (fields, row) in [
        ("metrics MAP<STRING, STRING>", "[{t|21.7},{b|aGk=}]"),
        ("metrics STRUCT<T: DOUBLE, n: INT DEFAULT 4>", "{21.7|4}"),
        ("metrics STRING", r#"{"t":21.7,"b":"aGk="}"#),
        ("latitude FLOAT, metrics_t DOUBLE", "46.5|21.7"),
    ] {
        let mut settings = settings("[format]\ntype = 'kura'\nflatten = true", "");
        settings.definition.fields = ddl::fields(fields).unwrap();
        let row = format!("{row}|EPSG:4326 Point(13.25 46.5)");
        assert_eq!(decode(&settings, &[payload()]).rows, [row]);
    }
}

#[test]
fn a_metric_that_does_not_fit_rejects_its_payload() {
    let settings = settings("format.type = 'kura'", "metrics:struct<t:int>");
    let rejects = decode(&settings, &[payload()]).rejects;
    assert_eq!(rejects[0].fault.field.as_deref(), Some("metrics.t"));
    assert_eq!(rejects[0].raw, payload());
}

#[test]
fn a_payload_may_be_json_and_gzipped() {
    let fields = "timestamp:timestamp satellites:int metrics:string body:string";
    let settings = settings("format.type = 'kura'", fields);
    let json = r#" {"sentOn": 1709632800500, "position": {"latitude": 46.5, "longitude": 13, "satellites": 7},
        "metrics": {"t": 21.7, "n": 9007199254740993, "s": "x", "b": {"bytes": "aGk="}, "on": true, "none": null},
        "body": "aGk="}"#;
    let row = r#"2024-03-05T10:00:00.500|7|{"t":21.7,"n":9007199254740993,"s":"x","b":"aGk=","on":true,"none":null}|aGk=|EPSG:4326 Point(13 46.5)"#;
    assert_eq!(
        decode(&settings, &[json.as_bytes(), &gzip(json)]).rows,
        [row, row]
    );
    let in_seconds = decode(&settings, &[r#"{"sentOn": 1709632800}"#]);
    assert_eq!(in_seconds.rows, ["2024-03-05T10:00:00|null|{}|null|null"]);

    let others = [
        r#"{"lat": 1}"#,
        r#"{"position": {"latitude": 1}}"#,
        r#"{"metrics": {"a": [1]}}"#,
        &json[..50],
    ];
    assert_eq!(decode(&settings, &others).rejects.len(), 4);
}
