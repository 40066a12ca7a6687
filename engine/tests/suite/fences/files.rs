//! Files of fences as people save them, good and bad.

use super::*;

const SQUARE: &str = "POLYGON((0 0,1 0,1 1,0 1,0 0))";

#[test]
fn each_format_loads_with_a_byte_order_mark_and_any_line_ends() {
    let geometry = json!({ "type": "Polygon", "coordinates": [unit_square()] });
    let with_own_id =
        json!({ "type": "Feature", "id": 7, "properties": null, "geometry": geometry });
    let esri = json!({
        "hasM": true,
        "spatialReference": { "wkid": 102100 },
        "features": [{
            "attributes": { "ID": 7 },
            "geometry": { "rings": [[[0, 0, 1], [0, 1e5, 2], [1e5, 1e5, 3], [1e5, 0, 4], [0, 0, 1]]] },
        }],
    });
    for text in [
        format!(
            "{:#}",
            json!({ "type": "FeatureCollection", "features": [with_own_id] })
        ),
        with_own_id.to_string(),
        format!("{with_own_id}\n{with_own_id}\n"),
        format!("{esri:#}"),
        json!([{ "id": 7, "area": SQUARE }]).to_string(),
        format!("WKT,id\n\"{SQUARE}\",7\n"),
        format!("id;note;area\n7;x;{SQUARE}\n"),
        "id\tgeom\n7\tPOLYGON Z((0 0 5,1 0 5,1 1 5,0 1 5,0 0 5))\n".into(),
    ] {
        for saved in [format!("\u{FEFF}{}", text.replace('\n', "\r\n")), text] {
            let site = site_with_fences("", &saved);
            assert_eq!(
                zones(&site, &["0.5,0.5", "2,2", ","]),
                json!([["7"], [], null]),
                "{saved}"
            );
        }
    }
}

#[test]
fn sorted_keys_may_put_a_long_geometry_before_all_that_shows_the_format() {
    let mut ring: Vec<_> = (0..2000).map(|x| [x * 50, 0]).collect();
    ring.extend([[100_000, 100_000], [0, 100_000], [0, 0]]);
    let geojson = json!({
        "crs": { "properties": { "name": "EPSG:3857" }, "type": "name" },
        "features": [{
            "geometry": { "coordinates": [ring], "type": "Polygon" },
            "properties": { "id": "a" },
            "type": "Feature",
        }],
        "type": "FeatureCollection",
    });
    let esri = json!({
        "features": [{ "geometry": { "rings": [ring] }, "attributes": { "id": "a" } }],
        "spatialReference": { "wkid": 3857 },
    });
    for fences in [geojson, esri] {
        let site = site_with_fences("", fences.to_string());
        assert_eq!(zones(&site, &["0.5,0.5", "2,2"]), json!([["a"], []]));
    }
}

#[test]
fn shapes_that_state_no_reference_take_that_of_the_step() {
    let ring = json!([[0, 0], [1e5, 0], [1e5, 1e5], [0, 1e5], [0, 0]]);
    let csv = "WKT,id\n\"POLYGON((0 0,1e5 0,1e5 1e5,0 1e5,0 0))\",a\n";
    for fences in [csv.to_owned(), collection(&[("a", ring)])] {
        parse(&site_with_fences("", &fences), &[])
            .expect(2)
            .says("set the step's spatial_reference");
        let site = site_with_fences("spatial_reference = 3857", &fences);
        assert_eq!(zones(&site, &["0.5,0.5", "2,2"]), json!([["a"], []]));
    }
}

#[test]
fn a_geodatabase_and_a_workbook_each_get_their_own_advice() {
    let site = Site::with_feed(&feed("file = 'zones.gdb'"));
    std::fs::create_dir(site.path("zones.gdb")).unwrap();
    parse(&site, &[]).expect(2).says("ogr2ogr");
    site.write("feed.toml", feed("file = 'zones.xlsx'"));
    site.write("zones.xlsx", b"PK\x03\x04");
    parse(&site, &[]).expect(2).says("save it as CSV");
}

#[test]
fn features_with_one_id_form_one_fence_and_ids_keep_their_text() {
    let fences = format!(
        "code;shape\n007;{SQUARE}\n10;{SQUARE}\n007;MULTIPOLYGON(((0 0,3 0,3 3,0 0)),((0 0,2 0,2 2,0 0)))\n9;{SQUARE}\n"
    );
    let site = site_with_fences("id = 'code'", fences);
    assert_eq!(
        zones(&site, &["0.6,0.5", "2.5,1"]),
        json!([["007", "10", "9"], ["007"]])
    );
}

#[test]
fn a_radius_is_a_number_or_a_property() {
    let fences = format!(
        "id;metres;wkt\nmast;200;POINT(5 0)\nroad;50;LINESTRING(5 -1,5 1)\nyard;;{SQUARE}\n"
    );
    // A thousandth of a degree is 111 metres there.
    let places = ["5.0004,0", "5.001,0", "5.002,0", "1.001,0.5"];
    let site = site_with_fences("radius = 'metres'", &fences);
    assert_eq!(
        zones(&site, &places),
        json!([["mast", "road"], ["mast"], [], []])
    );
    let site = site_with_fences("radius = 120", &fences);
    assert_eq!(
        zones(&site, &places),
        json!([["mast", "road"], ["mast", "road"], [], ["yard"]])
    );
}

#[test]
fn a_fence_crosses_180_cut_or_written_past_it() {
    let fences = "id;wkt\n\
        cut;MULTIPOLYGON(((179 0,180 0,180 1,179 1,179 0)),((-180 0,-179 0,-179 1,-180 1,-180 0)))\n\
        east;POLYGON((179 0,180 0,180 1,179 1,179 0))\n\
        past;POLYGON((179 0,181 0,181 1,179 1,179 0))\n\
        pole;POLYGON((-180 80,180 80,180 90,-180 90,-180 80))\n";
    let places = [
        "179.5,0.5",
        "-180,0.5",
        "-179,1",
        "180.5,0",
        "-178.9,0.5",
        "0,0.5",
        "33,90",
    ];
    let all = json!(["cut", "east", "past"]);
    assert_eq!(
        zones(&site_with_fences("", fences), &places),
        json!([all, all, ["cut", "past"], ["cut", "past"], [], [], ["pole"]])
    );
}

#[test]
fn a_faulty_fence_is_refused_by_its_id() {
    for (shape, radius, words) in [
        ("POLYGON((0 0,1 1,1 0,0 1,0 0))", "", "edges that cross"),
        (
            "POLYGON((0 0,2 0,1 1,2 2,0 2,1 1,0 0))",
            "",
            "a ring that touches itself near 1.0, 1.0",
        ),
        (
            "POLYGON((0 0,1 0,1 1,0 0),(5 5,6 5,6 6,5 5))",
            "",
            "a hole outside its shell",
        ),
        (
            "POLYGON((0 0,4 0,4 4,0 4,0 0),(0 2,4 2,2 3,0 2))",
            "",
            "holes that cut it in two",
        ),
        ("POLYGON((1 1,1 1,1 1,1 1))", "", "no area"),
        (
            "POLYGON((0 0,1 0,1 1,0 1))",
            "",
            "a ring that is not closed",
        ),
        ("POLYGON((0 0,1 0,1 91,0 0))", "", "the latitude 91.0"),
        (
            "POLYGON((179 0,-179 0,-179 1,179 0))",
            "",
            "write it as 179 to 181",
        ),
        ("POLYGON((0 0,1 0", "", "record 3"),
        ("POLYGON EMPTY", "", "has no geometry"),
        ("", "", "has no geometry"),
        ("POINT(1 1)", "", "set `radius`"),
        ("LINESTRING(1 1,2 2)", "0", "set `radius`"),
        ("POINT(1 1)", "-5", "the radius -5.0"),
        ("POINT(1 1)", "wide", "field `metres`"),
    ] {
        let fences = format!("id;metres;wkt\nyard;1;{SQUARE}\nbad;{radius};{shape}\n");
        parse(&site_with_fences("radius = 'metres'", fences), &["0,0"])
            .expect(2)
            .says("the fence `bad`")
            .says(words);
    }
    let open = json!([[0, 0], [1, 0], [1, 1], [0, 1]]);
    let fences = collection(&[("yard", unit_square()), ("open", open)]);
    parse(&site_with_fences("", fences), &["0,0"])
        .expect(2)
        .says("the fence `open`")
        .says("not closed");
}

#[test]
fn a_file_that_holds_no_fences_stops_the_start() {
    let whole = collection(&[("a", unit_square()), ("b", unit_square())]);
    for (fences, words) in [
        ("", "it is empty"),
        ("[]", "it is empty"),
        (&collection(&[]), "it is empty"),
        (
            r#"{"spatialReference":{"wkid":4326},"features":[]}"#,
            "it is empty",
        ),
        ("id,wkt\n", "it is empty"),
        ("id,lon,lat\na,1,2\n", "no column contains geometries"),
        (
            &format!("name;wkt\na;{SQUARE}\n"),
            "set `id` to the column that identifies them, one of: name, wkt",
        ),
        (
            &format!("id;wkt\na;{SQUARE}\n;{SQUARE}\n"),
            "fence number 2 has no `id`",
        ),
        (&whole[..whole.len() - 30], "record 2"),
    ] {
        parse(&site_with_fences("", fences), &["0,0"])
            .expect(2)
            .says("feed.toml, line")
            .says(words);
    }
}

#[test]
fn another_gis_format_gets_the_command_that_converts_it() {
    for (name, start, words) in [
        (
            "my zones.shp",
            &b"\0\0\x27\x0A\0\0\xFF"[..],
            "'my zones.geojson' 'my zones.shp'",
        ),
        (
            "zones.gpkg",
            b"SQLite format 3\0\x10",
            "zones.geojson zones.gpkg",
        ),
        (
            "zones.zip",
            b"PK\x03\x04\x14\0",
            "zones.geojson /vsizip/zones.zip",
        ),
    ] {
        let site = Site::with_feed(&feed(&format!("file = '{name}'")));
        site.write(name, start);
        parse(&site, &["0,0"])
            .expect(2)
            .says(&format!("ogr2ogr -f GeoJSON -t_srs EPSG:4326 {words}"));
    }
}
