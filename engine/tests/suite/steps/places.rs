//! The functions of places, and the spatial reference that a step sees.

use serde_json::{Value, json};

use super::{column, compute, filter, json_format, parse};

/// The value of an expression for each text `s`, or "fault".
fn values_of(expression: &str, texts: &[&str]) -> Vec<Value> {
    let records: Vec<_> = texts
        .iter()
        .enumerate()
        .map(|(n, s)| json!({ "n": n, "s": s }))
        .collect();
    let feed = json_format("n INT, s STRING") + &compute(&[("v", expression)]);
    let (ran, _) = parse(&feed, &json!(records).to_string());
    assert!([0, 3].contains(&ran.code), "{}", ran.stderr);
    let mut values = vec![json!("fault"); texts.len()];
    for event in ran.events() {
        values[event["n"].as_u64().unwrap() as usize] = event["v"].clone();
    }
    values
}

#[track_caller]
fn assert_values(expression: &str, cases: &[(&str, Value)]) {
    let texts: Vec<_> = cases.iter().map(|(text, _)| *text).collect();
    let got: Vec<_> = texts
        .iter()
        .copied()
        .zip(values_of(expression, &texts))
        .collect();
    assert_eq!(got, cases);
}

#[test]
fn degrees_are_read_as_people_write_them() {
    let angles = [
        (
            70.5,
            &[
                "70.5",
                "+70.5",
                "70.5E",
                "e70.5",
                " 70.5 ° N ",
                "70,5E",
                "70°30'",
                "70 30",
                "70:30:00",
                "70º30′00″",
            ][..],
        ),
        (
            -8.5125,
            &[
                "8°30'45\"W",
                "8° 30' 45'' S",
                "W 8 30.75",
                "-8 30 45",
                "−8.5125",
                "S8°30’45”",
            ],
        ),
        (-0.25, &["-0 15", "0°15'W"]),
        (350.0, &["350E", "350"]),
    ];
    for (degrees, texts) in angles {
        let cases: Vec<_> = texts.iter().map(|&text| (text, json!(degrees))).collect();
        assert_values("round(parse_degrees(s), 9)", &cases);
    }
    let faulty = [
        "-8W", "N8E", "8,47", "91N", "181W", "8°60'", "8 30 60", "8.5 30", "8'", "8°30\"",
        "1 2 3 4", "1e1", "N", "é",
    ];
    assert_values(
        "parse_degrees(s)",
        &faulty.map(|text| (text, json!("fault"))),
    );
    assert_values("parse_degrees(s)", &[("", json!(null)), (" ", json!(null))]);
}

#[test]
fn nmea_degrees_are_read_from_text_and_from_numbers() {
    let cases = [
        ("00830.0,E", json!(8.5)),
        ("17945,w", json!(-179.75)),
        ("0015,S", json!(-0.25)),
        ("4760,N", json!("fault")),
        ("9001,N", json!("fault")),
        ("-4715,N", json!("fault")),
        ("4715,X", json!("fault")),
        (",", json!(null)),
    ];
    assert_values(
        "nmea_degrees(split_part(s, ',', 1), split_part(s, ',', 2))",
        &cases,
    );
    assert_values(
        "nmea_degrees(TRY_CAST(split_part(s, ',', 1) AS DOUBLE), split_part(s, ',', 2))",
        &cases,
    );
}

#[test]
fn distances_and_geohashes_are_those_of_postgis_in_any_reference() {
    let database = crate::support::Database::shared();
    for (point, in_postgis) in [
        ("ST_Point(4.05, 51.95)", "ST_Point(4.05, 51.95, 4326)"),
        ("ST_Point(-179.9, -16.5)", "ST_Point(-179.9, -16.5, 4326)"),
        ("ST_Point(180, 90)", "ST_Point(180, 90, 4326)"),
        ("ST_Point(0, 0)", "ST_Point(0, 0, 4326)"),
        (
            "ST_Point(500000, 5316300, 32632)",
            "ST_Transform(ST_Point(500000, 5316300, 32632), 4326)",
        ),
    ] {
        let distance = format!("round(ST_DistanceSpheroid({point}, ST_Point(179.5, -17)), 3)");
        let ours = values_of(
            &format!("CAST({distance} AS DECIMAL(12, 3)) || '|' || ST_GeoHash({point}, 9)"),
            &[""],
        );
        let distance =
            format!("ST_Distance({in_postgis}::geography, ST_Point(179.5, -17, 4326)::geography)");
        let theirs = database.rows(&format!(
            "SELECT round({distance}::numeric, 3), ST_GeoHash({in_postgis}, 9)"
        ));
        assert_eq!(json!(ours), json!(theirs));
    }
}

#[test]
fn only_a_point_has_coordinates() {
    let feed = json_format("g GEOMETRY") + &compute(&[("x", "ST_X(g)")]);
    let input =
        r#"[{"g":"POINT (1 2)"},{"g":"POINT EMPTY"},{"g":null},{"g":"LINESTRING (1 2, 3 4)"}]"#;
    let (ran, _) = parse(&feed, input);
    let events = ran.expect(3).says("a LineString, not a point").events();
    assert_eq!(column(&events, "x"), json!([1.0, null, null]));
}

#[test]
fn a_step_sees_the_feed_s_reference_whatever_the_sink_wants() {
    let steps = compute(&[
        ("seen", "round(ST_X(geometry))"),
        ("made", "ST_Point(9, 0)"),
    ]) + &filter("ST_X(made) = ST_X(geometry)");
    let select = "select = 'seen, round(ST_X(geometry)) AS x, round(ST_X(made)) AS made, round(ST_X(ST_Point(9, 0))) AS new'";
    let in_mercator = 1_001_875.0;
    for (geometry, sink, seen, delivered) in [
        ("", "", 9.0, 9.0),
        ("", "transform_to = 3857", 9.0, in_mercator),
        ("transform_to = 3857", "", in_mercator, in_mercator),
        (
            "transform_to = 3857",
            "transform_to = 4326",
            in_mercator,
            9.0,
        ),
    ] {
        let format = json_format("x DOUBLE, y DOUBLE");
        let feed = format!(
            "{format}[geometry]\nx = 'x'\ny = 'y'\n{geometry}\n[sink]\n{sink}\n{select}\n{steps}"
        );
        let (ran, _) = parse(&feed, r#"{"x":9,"y":0}"#);
        let event = json!({ "seen": seen, "x": delivered, "made": delivered, "new": delivered });
        assert_eq!(ran.expect(0).events(), [event], "{geometry}, {sink}");
    }
}

#[test]
fn a_point_is_in_the_feed_s_spatial_reference_only_if_no_geometry_is_decoded() {
    let run = |keys: &str, expression: &str| {
        let format = json_format("x DOUBLE, y DOUBLE");
        let feed = format!(
            "{format}[geometry]\nspatial_reference = 32632\n{keys}\n{}",
            compute(&[("v", expression)])
        );
        parse(&feed, r#"{"x":500000,"y":0}"#).0
    };
    let computed = run("transform_to = 4326", "round(ST_X(ST_Point(x, y)), 6)");
    assert_eq!(column(&computed.expect(0).events(), "v"), json!([9.0]));
    let decoded = "x = 'x'\ny = 'y'";
    let measured = run(
        decoded,
        "round(ST_DistanceSpheroid(geometry, ST_Point(9, 0)))",
    );
    assert_eq!(column(&measured.expect(0).events(), "v"), json!([0.0]));
    run(decoded, "ST_Point(x, y)")
        .expect(3)
        .says("the call is ST_Point(x, y[, srid])");
    run(decoded, "coalesce(geometry, ST_Point(9, 0))")
        .expect(2)
        .says("different spatial references");
}
