//! Tables that come from PostGIS.

use serde_json::json;

use super::{feed, parse, values};
use crate::support::*;

fn site_with_query(url: &str, id_type: &str, query: &str) -> Site {
    let step = format!("url = '{url}'\nquery = \"\"\"{query}\"\"\"\nkey = 'id'");
    Site::with_feed(&feed(id_type, &step))
}

#[test]
fn each_of_postgresql_s_types_becomes_a_field() {
    let uuid = "123e4567-e89b-12d3-a456-426614174000";
    let columns = [
        ("'a\"' || chr(10) || 'é'", json!("a\"\né")),
        ("''::varchar(9)", json!("")),
        ("'007'::char(5)", json!("007")),
        ("NULL::int", json!(null)),
        ("-2::int2", json!(-2)),
        ("9007199254740993", json!(9_007_199_254_740_993_i64)),
        ("0.5::float4", json!(0.5)),
        ("0.1::float8 + 0.2", json!(0.1 + 0.2)),
        ("'NaN'::float8", json!(null)),
        ("12.5::numeric(5, 2)", json!(12.5)),
        ("1 / 8.0", json!(0.125)),
        ("true", json!(true)),
        ("date '2020-02-29'", json!("2020-02-29")),
        ("date 'infinity'", json!(null)),
        (
            "timestamp '2020-01-01 12:00:00'",
            json!("2020-01-01T12:00:00Z"),
        ),
        (
            "timestamptz '1900-01-01 12:00:00+01'",
            json!("1900-01-01T11:00:00Z"),
        ),
        (&format!("'{uuid}'::uuid"), json!(uuid)),
        ("repeat('a', 60)::bytea", json!("YWFh".repeat(20))),
        ("ARRAY[1, 2]", json!("{1,2}")),
        (
            "ST_Point(4.5, 52.5)::geography",
            json!({"type": "Point", "coordinates": [4.5, 52.5]}),
        ),
    ];
    let mut query = "SELECT '007' AS id".to_owned();
    for (index, (sql, _)) in columns.iter().enumerate() {
        query += &format!(", {sql} AS c{index}");
    }
    let options = "options=-cDateStyle%3DGerman%20-cTimeZone%3DEurope/Amsterdam";
    let url = format!("{}?{options}", Database::with_postgis().url);
    let site = site_with_query(&url, "long", &format!("{query};\n"));
    let ran = parse(&site, "7\n8\n").expect(0);
    for (index, (sql, expected)) in columns.iter().enumerate() {
        assert_eq!(
            values(&ran, &format!("c{index}")),
            json!([expected, null]),
            "{sql}"
        );
    }
}

#[test]
fn a_geometry_is_transformed_from_its_srid() {
    let query =
        "SELECT 1 AS id, ST_SetSRID(ST_Point(155000, 463000), 28992) AS berth -- Amersfoort";
    let site = site_with_query(&Database::with_postgis().url, "string", query);
    site.write(
        "feed.toml",
        site.read("feed.toml") + "[geometry]\ntransform_to = 4326",
    );
    let berths = values(&parse(&site, "1\n").expect(0), "berth");
    let longitude = berths[0]["coordinates"][0].as_f64().unwrap();
    assert!((longitude - 5.387).abs() < 0.001, "{longitude}");
}

#[test]
fn a_faulty_query_stops_the_start_and_none_can_write() {
    let database = Database::shared();
    let counter = format!("\"{}\"", unique("counter"));
    database.rows(&format!("CREATE SEQUENCE {counter}"));
    for (query, words) in [
        ("SELEC 1", "syntax error"),
        (
            "SELECT * FROM no_such_table",
            "\"no_such_table\" does not exist",
        ),
        ("SELECT 1 AS id, 2 AS id", "two columns are named `id`"),
        ("SELECT $1::int AS id", "no parameters"),
        (
            "SELECT 1 AS id, generate_series(1, 2) AS n",
            "the key `1` appears twice",
        ),
        ("SELECT 'x' AS id, 1 AS n", "record 1, field `id`"),
        (&format!("DROP SEQUENCE {counter} "), "one SELECT"),
        (
            &format!("SELECT 1 AS id, nextval('{counter}')"),
            "read-only",
        ),
    ] {
        let site = site_with_query(&database.url, "long", query);
        parse(&site, "1\n")
            .expect(2)
            .says("feed.toml, line 6")
            .says(words);
    }
    assert_eq!(
        database.rows(&format!("SELECT is_called FROM {counter}")),
        ["f"]
    );
}

#[test]
fn the_login_may_stand_in_auth_and_a_wrong_password_is_not_shown() {
    let url = Database::shared().url.replace(":geosluice@", ":hunter2@");
    let site = site_with_query(&url, "long", "SELECT 1 AS id, 'Alba' AS name");
    let ran = parse(&site, "1\n")
        .expect(1)
        .says("password authentication failed");
    assert!(!ran.stderr.contains("hunter2"));

    site.write("password", "geosluice\n");
    site.write(
        "feed.toml",
        site.read("feed.toml") + "auth = { password = { file = 'password' } }",
    );
    assert_eq!(
        values(&parse(&site, "1\n").expect(0), "name"),
        json!(["Alba"])
    );
}

#[test]
fn with_no_transformation_a_sink_gets_a_geometry_in_the_table_s_reference() {
    let database = Database::with_postgis();
    let table = unique("berths");
    let query = "SELECT 1 AS id, ST_SetSRID(ST_Point(155000, 463000), 28992) AS berth";
    let site = site_with_query(&database.url, "long", query);
    let source = "name = 'berths'\n[source]\ntype = 'file'\npaths = 'input'\n";
    site.write(
        "feed.toml",
        source.to_owned() + &site.read("feed.toml") + &database.sink(&table),
    );
    site.write("input", "1\n2\n");
    site.run("run feed.toml").expect(0);
    let stored = database.rows(&format!(
        "SELECT ST_AsEWKT(berth) FROM \"{table}\" ORDER BY id"
    ));
    assert_eq!(stored, ["SRID=28992;POINT(155000 463000)", "null"]);
}
