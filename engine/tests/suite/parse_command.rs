use serde_json::json;

use crate::support::{DEFINITION, Site, json_lines};

#[test]
fn events_are_json_lines_in_definition_order() {
    let fields = [
        ("s", "string"),
        ("t", "timestamp"),
        ("d", "date"),
        ("f", "float"),
        ("ok", "boolean"),
        ("x", "long"),
        ("y", "double"),
    ];
    let fields = fields
        .map(|(name, kind)| format!("{{ name = '{name}', type = '{kind}' }}"))
        .join(",");
    let site = Site::with_feed(&format!(
        "definition.fields = [{fields}]\ngeometry = {{ x = 'x', y = 'y', spatial_reference = 28992 }}"
    ));
    site.write(
        "data",
        "\"a\"\"\t\",1969-12-31T23:59:59.5,2020-02-29,0.1,yes,155000,463000.5\n,,,,,,1",
    );
    let wanted = concat!(
        r#"{"s":"a\"\t","t":"1969-12-31T23:59:59.500Z","d":"2020-02-29","f":0.1,"ok":true,"x":155000,"y":463000.5,"#,
        r#""geometry":{"type":"Point","coordinates":[155000.0,463000.5],"#,
        r#""crs":{"type":"name","properties":{"name":"EPSG:28992"}}}}"#,
        "\n",
        r#"{"s":"","t":null,"d":null,"f":null,"ok":null,"x":null,"y":1.0,"geometry":null}"#,
        "\n"
    );
    assert_eq!(
        site.run("parse --feed feed.toml data").expect(0).stdout,
        wanted
    );
}

#[test]
fn rejects_name_their_file_and_keep_their_bytes() {
    let site = Site::with_feed(DEFINITION);
    site.write("data", b"1,2,3\n2,\xE9,3\n3,2,91\n4,2,3");
    assert_eq!(
        site.run("parse --feed feed.toml --rejects bad.jsonl data")
            .expect(3)
            .ids(),
        [1, 4]
    );
    let rejects = json_lines(&site.read("bad.jsonl"));
    assert_eq!(
        [
            &rejects[0]["file"],
            &rejects[0]["record"],
            &rejects[0]["raw_base64"]
        ],
        [&json!("data"), &json!(2), &json!("MizpLDM=")]
    );
    assert_eq!([&rejects[1]["field"], &rejects[1]["raw"]], ["y", "3,2,91"]);
}
