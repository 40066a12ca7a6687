use std::fs::File;

use serde_json::json;

use crate::support::{DEFINITION, Ran, Site, ids, record};

fn parse(to: &str, text: &str) -> Ran {
    let site = Site::with_feed(
        "format.field_separator = '|'
         definition.fields = [{ name = '=s', type = 'string' }, { name = 't', type = 'timestamp' }, { name = 'g', type = 'geometry' }]",
    );
    site.write("data", text);
    site.run(&format!("parse --feed feed.toml --to {to} data"))
}

const CLOCKWISE: &str = "a|1970-01-01T00:00:01|POLYGON ((0 0, 0 1, 1 0, 0 0))";

#[test]
fn geojson_is_in_wgs_84_with_its_rings_turned() {
    let features = parse(
        "geojson",
        &format!("{CLOCKWISE}\nb||SRID=3857;POINT (0 0)\nc||"),
    )
    .expect(0)
    .events();
    let ring = json!([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 0.0]]);
    let properties = json!({ "=s": "a", "t": "1970-01-01T00:00:01Z" });
    assert_eq!(
        features[0],
        json!({ "type": "Feature", "properties": properties, "geometry": { "type": "Polygon", "coordinates": [ring] } })
    );
    assert_eq!(
        features[1]["geometry"],
        json!({ "type": "Point", "coordinates": [0.0, 0.0] })
    );
    assert!(features[2]["geometry"].is_null());
}

#[test]
fn esri_json_has_epoch_times_and_no_collections() {
    let ran = parse(
        "esrijson",
        &format!("{CLOCKWISE}\nb||GEOMETRYCOLLECTION (POINT (1 2))\nc||1,2,3"),
    )
    .expect(3)
    .says("collections");
    let features = ran.events();
    let reference = json!({ "wkid": 4326 });
    let rings = json!({ "rings": [[[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [0.0, 0.0]]], "spatialReference": reference });
    assert_eq!(
        features[0],
        json!({ "attributes": { "=s": "a", "t": 1000 }, "geometry": rings })
    );
    assert_eq!(
        features[1]["geometry"],
        json!({ "x": 1.0, "y": 2.0, "z": 3.0, "spatialReference": reference })
    );
}

#[test]
fn csv_text_stays_text_in_a_spreadsheet() {
    let ran = parse(
        "csv",
        "=1+1||-1,2\n @a\"b||\n||SRID=3857;LINESTRING (1 2, 3 4)",
    )
    .expect(0);
    assert_eq!(
        ran.stdout,
        "'=s,t,g\n'=1+1,,POINT (-1.0 2.0)\n\"' @a\"\"b\",,\n\"\",,\"SRID=3857;LINESTRING (1.0 2.0,3.0 4.0)\"\n"
    );
}

#[test]
fn text_and_binary_take_a_whole_message() {
    let site = Site::new();
    site.write("data", "\u{FEFF}a,b\nc");
    assert_eq!(
        site.run("parse --set format.type=text data")
            .expect(0)
            .events(),
        [json!({ "value": "a,b\nc" })]
    );
    assert_eq!(
        site.run("parse --set format.type=binary data")
            .expect(0)
            .events(),
        [json!({ "value": "77u/YSxiCmM=" })]
    );
}

#[test]
fn half_a_line_from_a_killed_run_does_not_spoil_the_next() {
    let site = Site::with_feed(DEFINITION);
    site.write("data", record(1));
    site.write("events", "{\"id\":");
    for _ in 0..2 {
        let events = File::options().append(true).open(site.path("events"));
        let mut command = site.command("parse --feed feed.toml data");
        site.spawn(&mut command, Some(events.unwrap().into()))
            .wait()
            .expect(0);
    }
    let events = site.read("events");
    assert_eq!(ids(events.strip_prefix("{\"id\":\n").unwrap()), [1, 1]);
}

#[test]
fn short_numbers_are_written_as_the_library_writes_them() {
    use geosluice::encode::scalar;
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300_000 {
        let most = 10i64.pow(rng.u32(..17));
        let whole = rng.i64(-most..=most);
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        let double = (whole as f64 / 10f64.powi(rng.i32(0..10))).copysign(rng.f64() - 0.5);
        scalar::whole(whole, &mut ours);
        scalar::double(double, &mut ours);
        scalar::number(whole, &mut theirs);
        scalar::number(double, &mut theirs);
        assert_eq!(String::from_utf8(ours), String::from_utf8(theirs));
    }
}
