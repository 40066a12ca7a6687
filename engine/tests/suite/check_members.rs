use crate::support::*;

fn site(fields: &str, tables: &str, data: &str) -> Site {
    let source = "name = 'n'\n[source]\ntype = 'file'\npaths = ['data']";
    let feed =
        format!("{source}\n[format]\ntype = 'json'\n[definition]\nfields = [{fields}]\n{tables}");
    let site = Site::with_feed(&feed);
    site.write("data", data);
    site
}

const PLACE: &str = "{ name = 'id', type = 'string' }, { name = 'lon', type = 'double' }, { name = 'lat', type = 'double' }";
const POINT: &str = "[geometry]\nx = 'lon'\ny = 'lat'";

#[test]
fn check_names_the_members_nearest_to_a_field_that_no_record_has() {
    let data = r#"{"id":"a","speed":1,"kind":"x","longitude":8.5,"at":{"lat":47}}"#;
    site(PLACE, POINT, data)
        .run("check feed.toml")
        .expect(2)
        .says(
            "no sampled record has `lon`, which geometry.x needs (the nearest members: `longitude`",
        )
        .says("no sampled record has `lat`, which geometry.y needs (the nearest members: `at.lat`");

    let tagged = "{ name = 'vessel', type = 'string', tag = 'track_id' }";
    site(tagged, "", r#"{"payload":{"vessel_id":"a"}}"#)
        .run("check feed.toml")
        .expect(2)
        .says("which the tag track_id needs (the nearest members: `payload.vessel_id`");

    let nested = "{ name = 'at', type = 'struct<lon: double, lat: double>' }";
    site(
        nested,
        "[geometry]\nx = 'at.lon'\ny = 'at.lat'",
        r#"{"at":{"lng":1,"lat":2}}"#,
    )
    .run("check feed.toml")
    .expect(2)
    .says("no sampled record has `at.lon`")
    .says("`at.lng`");
}

#[test]
fn one_record_with_the_member_is_enough_even_if_it_is_null() {
    let data = r#"{"id":"a"} {"id":"b","LON":null,"lat":null}"#;
    site(PLACE, POINT, data).run("check feed.toml").expect(0);
}

#[test]
fn a_member_of_the_avro_schema_is_enough_even_within_a_null() {
    let place = r#"{"type":"record","name":"P","fields":[{"name":"lon","type":"double"},{"name":"lat","type":"double"}]}"#;
    let schema = format!(
        r#"{{"type":"record","name":"R","fields":[{{"name":"at","type":["null",{place}]}}]}}"#
    );
    let site = Site::with_feed(&format!(
        "name = 'n'
        source = {{ type = 'file', paths = 'data' }}
        format = {{ type = 'avro', schema = '{schema}' }}
        geometry = {{ x = 'at.lon', y = 'at.lat' }}"
    ));
    site.write("data", [0]);
    site.run("check feed.toml").expect(0);
}

#[test]
fn any_other_field_that_no_record_has_gets_a_warning() {
    let fields = "{ name = 'speed_kmh', type = 'double' }, { name = 'at', type = 'struct<alt: int, fix: int>' }, \
                  { name = 'kind', type = 'string', default = 'bus' }, { name = 'id', type = 'string', aliases = ['key'] }, \
                  { name = 'stops', type = 'array<int>' }";
    let data = r#"{"speedKmh":1,"at":{"altitude":2,"FIX":3},"key":"a","stops":[]}"#;
    let ran = site(fields, "", data)
        .run("check feed.toml")
        .expect(0)
        .says("no sampled record has `speed_kmh`, so it is null (the nearest members: `speedKmh`")
        .says("no sampled record has `at.alt`, so it is null (the nearest members: `at.altitude`");
    assert_eq!(ran.stderr.matches("warning").count(), 2, "{}", ran.stderr);
}

#[test]
fn axes_whose_names_look_swapped_get_a_warning() {
    let data = r#"{"id":"a","lon":4.28,"lat":51.9}"#;
    for command in ["check feed.toml", "run feed.toml"] {
        site(PLACE, "[geometry]\nx = 'lat'\ny = 'lon'", data)
            .run(command)
            .expect(0)
            .says("geometry.x is `lat` and geometry.y is `lon`, which looks swapped");
        let ran = site(PLACE, POINT, data).run(command).expect(0);
        assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    }
}

#[test]
fn a_misspelt_axis_within_a_struct_lists_the_fields_of_that_struct() {
    let fields = "{ name = 'at', type = 'struct<lng: double, lat: double>' }";
    site(fields, "[geometry]\nx = 'at.lon'\ny = 'at.lat'", "")
        .run("check feed.toml")
        .expect(2)
        .says("no field `at.lon`; it has at.lng, at.lat");
}
