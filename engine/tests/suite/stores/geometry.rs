//! Geometry as PostGIS and GeoParquet readers take it, and as PostGIS writes it.

use serde_json::{Value, json};

use crate::support::*;

const FIELDS: &str = "[format]\nfield_separator = '|'\nquote = ''\n[definition]\n\
                      fields = [{ name = 'id', type = 'long' }, { name = 'shape', type = 'geometry' }]\n";

fn numbered(shapes: &[impl AsRef<str>]) -> String {
    let row = |(id, shape): (usize, &str)| format!("{id}|{shape}\n");
    shapes
        .iter()
        .map(AsRef::as_ref)
        .enumerate()
        .map(row)
        .collect()
}

/// The shapes as `json` output has them.
fn as_json(shapes: &[impl AsRef<str>]) -> Vec<Value> {
    let site = Site::with_feed(FIELDS);
    site.write("data", numbered(shapes));
    let events = site.run("parse --feed feed.toml data").expect(0).events();
    events.iter().map(|event| event["shape"].clone()).collect()
}

fn postgis() -> Database {
    let database = Database::shared();
    // The sink makes the extension, under a lock that keeps other tests from doing so at once.
    stored(&database.sink(&unique("extension")), &["1,2"]);
    database
}

fn stored(sink: &str, shapes: &[&str]) -> Site {
    let site = Site::with_feed(&format!(
        "name = 'n'\n[source]\ntype = 'file'\npaths = 'data'\n{sink}{FIELDS}"
    ));
    site.write("data", numbered(shapes));
    site.run("run feed.toml").expect(0);
    site
}

#[test]
fn postgis_takes_the_reference_of_json_output() {
    let database = postgis();
    let shapes = [
        "POINT(5 52)",
        "SRID=28992;POINT(155000 463000)",
        "SRID=102003;LINESTRING(1 2,3 4)",
        "SRID=3857;GEOMETRYCOLLECTION(POINT(1 2))",
    ];
    let written = as_json(&shapes);
    for (shape, json) in shapes.iter().zip(&written) {
        let taken = database.rows(&format!("SELECT ST_AsEWKT(ST_GeomFromGeoJSON('{json}'))"));
        assert_eq!(taken[0].trim_start_matches("SRID=4326;"), *shape);
    }
    let texts: Vec<_> = written.iter().map(Value::to_string).collect();
    assert_eq!(as_json(&texts), written);
    let bare_name = r#"{"type":"Point","coordinates":[155000,463000],"crs":"EPSG:28992"}"#;
    assert_eq!(as_json(&[bare_name])[0], written[1]);
}

#[test]
fn wkb_from_postgis_reads_as_its_wkt_does() {
    let database = postgis();
    for wkt in [
        "POINT EMPTY",
        "POLYGON EMPTY",
        "POINT Z (1 2 3)",
        "MULTIPOINT (1 2, 3 4)",
        "MULTILINESTRING Z ((1 2 3, 4 5 6))",
        "GEOMETRYCOLLECTION (POINT (1 2), MULTIPOLYGON (((0 0, 9 0, 0 9, 0 0), (1 1, 1 2, 2 1, 1 1))))",
    ] {
        let label = "'SRID=28992;' ||";
        let row = database.rows(&format!(
            "SELECT g, ST_AsEWKB(g, 'XDR'), {label} ST_AsBinary(g)::text, {label} ST_AsBinary(g, 'XDR')::text \
             FROM ST_GeomFromText('{wkt}', 28992) g"
        ));
        let forms: Vec<_> = row[0].split('|').collect();
        let expected = as_json(&[format!("SRID=28992;{wkt}")]).remove(0);
        assert_eq!(as_json(&forms), vec![expected; 4], "{wkt}");
    }
}

#[test]
fn postgis_finds_cut_polygons_valid_and_as_large_as_before() {
    let database = Database::shared();
    let table = unique("cut");
    let shapes = [
        "POLYGON ((170 0, 190 0, 190 9, 170 9, 170 0), (175 2, 185 2, 185 4, 175 2))",
        "POLYGON ((170 0, 190 0, 190 9, 170 9, 170 0), (175 2, 180 3, 175 4, 175 2))",
        "POLYGON ((170 0, 190 0, 190 9, 170 9, 170 0), (170 0, 185 2, 185 4, 170 0))",
        "POLYGON ((170 0, 190 0, 190 9, 170 9, 180 4, 170 0))",
        "POLYGON ((0 -90, 360 -90, 360 90, 0 90, 0 -90))",
    ];
    stored(&database.sink(&table), &shapes);
    let found = database.rows(&format!(
        "SELECT ST_IsValid(shape), ST_NumGeometries(shape), round(ST_Area(shape)) FROM \"{table}\" ORDER BY id"
    ));
    assert_eq!(
        found,
        ["t|2|170", "t|2|175", "t|3|165", "t|3|135", "t|1|64800"]
    );
}

#[test]
fn geoparquet_describes_the_shapes_as_they_were_stored() {
    let described = |shapes: &[&str]| {
        let site = stored(LAKE, shapes);
        let file = &parquet_files(&site.path("lake"))[0];
        let found = json_lines(&output(python("geoparquet.py").arg(file))).remove(0);
        let column = &found["geo"]["columns"]["shape"];
        json!([column["geometry_types"], column["bbox"]])
    };
    assert_eq!(
        described(&["LINESTRING (170 1, 190 2)", "1,3"]),
        json!([["MultiLineString", "Point"], [-180.0, 1.0, 180.0, 3.0]])
    );
    assert_eq!(
        described(&["LINESTRING Z (1 2 -3, 4 5 6)", "2,3,9"]),
        json!([["LineString Z", "Point Z"], [1.0, 2.0, -3.0, 4.0, 5.0, 9.0]])
    );
}
