use crate::support::{decode, read, refusal, settings};

fn shape(text: &str) -> Result<String, String> {
    read("", "geometry", text)
}

#[test]
fn every_notation_gives_the_same_shape() {
    let same: [&[&str]; 5] = [
        &[
            "1,2",
            "[1, 2]",
            "point(1 2)",
            r#"{"type":"Point","coordinates":[1,2]}"#,
            r#"{"x":1,"y":2,"z":null}"#,
        ],
        &[
            "1,2,3",
            "POINT Z (1 2 3)",
            "POINTZ(1 2 3)",
            r#"{"x":1,"y":2,"z":3}"#,
        ],
        &[
            "MULTIPOINT (1 2, 3 4)",
            "MULTIPOINT ((1 2), (3 4))",
            r#"{"points":[[1,2],[3,4]]}"#,
        ],
        &[
            "LINESTRING (1 2, 3 4)",
            r#"{"paths":[[[1,2],[3,4]]]}"#,
            r#"{"coordinates":[[1,2],[3,4]],"type":"LineString"}"#,
        ],
        &[
            "",
            "POINT EMPTY",
            r#"{"x":"NaN"}"#,
            r#"{"paths":[]}"#,
            r#"{"type":"Polygon","coordinates":[]}"#,
        ],
    ];
    for texts in same {
        texts
            .iter()
            .for_each(|text| assert_eq!(shape(text).unwrap(), shape(texts[0]).unwrap(), "{text}"));
    }
    assert_eq!(
        shape("LINESTRING (1 2, 3 4)").unwrap(),
        "EPSG:4326 LineString(1 2,3 4)"
    );
    assert_eq!(shape("POINT EMPTY").unwrap(), "null");
}

#[test]
fn esri_holes_find_their_polygon() {
    let rings = r#"{"rings":[[[1,1],[2,1],[1,2],[1,1]],[[20,0],[20,9],[29,0],[20,0]],[[0,0],[0,9],[9,0],[0,0]]]}"#;
    let wkt = "MULTIPOLYGON (((20 0,20 9,29 0,20 0)),((0 0,0 9,9 0,0 0),(1 1,2 1,1 2,1 1)))";
    assert_eq!(shape(rings).unwrap(), shape(wkt).unwrap());
}

#[test]
fn a_faulty_shape_is_a_reject_that_says_why() {
    let deep = format!(
        "{}POINT(1 2){}",
        "GEOMETRYCOLLECTION(".repeat(200),
        ")".repeat(200)
    );
    for (text, why) in [
        ("POINT (1 2) x", "is not a geometry"),
        ("POINT (1 NaN)", "is not a geometry"),
        ("POINT M (1 2 3)", "geometry.drop_m"),
        ("LINESTRING (1 2, 3 4 5)", "Z value"),
        ("POLYGON ((0 0, 1 0, 1 1, 0 1))", "not closed"),
        ("LINESTRING (1 2, 3 95)", "latitude"),
        (
            r#"{"x":1,"y":2,"spatialReference":{"wkid":1}}"#,
            "spatial reference",
        ),
        (&deep, "limits.nesting"),
    ] {
        assert!(
            shape(text).unwrap_err().contains(why),
            "{text}: {:?}",
            shape(text)
        );
    }
}

#[test]
fn its_own_reference_wins_then_the_field_then_the_default() {
    let settings = settings(
        "format.field_separator = '|'\ngeometry.spatial_reference = 'sr'",
        "g:geometry sr:string",
    );
    let rows = [
        r#"{"x":1,"y":2,"spatialReference":{"wkid":102100,"latestWkid":3857}}|2056"#,
        "1,2|102003",
        "1,2|",
    ];
    let references: Vec<_> = decode(&settings, &rows)
        .rows
        .iter()
        .map(|row| row.split(' ').next().unwrap().to_owned())
        .collect();
    assert_eq!(references, ["EPSG:3857", "ESRI:102003", "EPSG:4326"]);
}

#[test]
fn an_unknown_reference_or_a_missing_shift_stops_the_start() {
    let feed = |keys: &str| {
        settings(
            &format!("geometry = {{ x = 'x', y = 'y', {keys} }}"),
            "x:double y:double",
        )
    };
    assert!(refusal(&feed("spatial_reference = 99999")).contains("99999"));
    assert!(refusal(&feed("transform_to = 'mercator'")).contains("geometry.transform_to"));
    assert!(
        refusal(&feed("spatial_reference = 4490, transform_to = 4326"))
            .contains("skip_datum_shift")
    );
    let skipped = feed("spatial_reference = 4490, transform_to = 4326, skip_datum_shift = true");
    assert_eq!(
        decode(&skipped, &["116,40"]).rows,
        ["116|40|EPSG:4326 Point(116 40)"]
    );
    assert!(
        decode(&feed("transform_to = 3857"), &["0,90"])
            .reasons()
            .contains("lies outside")
    );
}

#[test]
fn every_parameter_of_a_wkt_counts_or_stops_the_start() {
    let feed = |easting: &str| {
        let degree = r#"ANGLEUNIT["degree",0.0174532925199433]"#;
        let wkt = format!(
            r#"PROJCRS["own",BASEGEOGCRS["WGS 84",DATUM["World Geodetic System 1984",ELLIPSOID["WGS 84",6378137,298.257223563]],{degree}],CONVERSION["c",METHOD["Lambert Conic Conformal (2SP)"],PARAMETER["Latitude of false origin",46,{degree}],PARAMETER["Longitude of false origin",3,{degree}],PARAMETER["Latitude of 1st standard parallel",49,{degree}],PARAMETER["Latitude of 2nd standard parallel",44,{degree}],PARAMETER["{easting}",700000,LENGTHUNIT["metre",1]]],CS[Cartesian,2],AXIS["x",east],AXIS["y",north],LENGTHUNIT["metre",1]]"#
        );
        settings(
            &format!("geometry = {{ x = 'x', y = 'y', transform_to = '{wkt}' }}"),
            "x:double y:double",
        )
    };
    assert!(decode(&feed("Easting at false origin"), &["3,46"]).rows[0].contains("Point(700000 "));
    assert!(refusal(&feed("Easting of something else")).contains("not supported"));
}
