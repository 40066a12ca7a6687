//! Esri JSON: what a feature set says about its geometries, and the sorting of rings.

use geosluice_parse::{Settings, reassemble};

use crate::support::{Outcome, decode, read, settings, stream};

const GRID: &str =
    r#""transform":{"originPosition":"upperLeft","scale":[0.5,0.25],"translate":[8,48]}"#;

fn feed(geometry_keys: &str) -> Settings {
    let toml = format!("format.type = 'esrijson'\n[geometry]\n{geometry_keys}");
    settings(&toml, "n:integer")
}

fn features(geometry: &str) -> String {
    format!(r#""features":[{{"attributes":{{"n":1}},"geometry":{geometry}}}]"#)
}

/// The one geometry of a set, or the reason of its reject.
fn in_set(members: &str, geometry: &str) -> String {
    let set = format!("{{{members},{}}}", features(geometry));
    let outcome = decode(&feed("drop_m = true"), &[set]);
    match outcome.rows.first() {
        Some(row) => row.replace("1|EPSG:4326 ", ""),
        None => outcome.reasons(),
    }
}

fn shape(text: &str) -> String {
    read("", "geometry", text).unwrap()
}

fn orders(items: &[&str]) -> Vec<String> {
    if let [item] = items {
        return vec![item.to_string()];
    }
    let starting_with = |first: usize| {
        let others = [&items[..first], &items[first + 1..]].concat();
        let rests = orders(&others).into_iter();
        rests.map(move |rest| format!("{},{rest}", items[first]))
    };
    (0..items.len()).flat_map(starting_with).collect()
}

#[test]
fn a_transform_applies_to_every_kind_and_each_path_counts_anew() {
    for (geometry, expected) in [
        (r#"{"x":1,"y":4}"#, "Point(8.5 47)"),
        (r#"{"x":1,"y":4,"transform":null}"#, "Point(8.5 47)"),
        (r#"{"x":null}"#, "1|null"),
        (
            r#"{"points":[[2,4],[2,-4]]}"#,
            "MultiPoint(Point(9 47),Point(10 48))",
        ),
        (
            r#"{"paths":[[[2,4],[2,0],[0,4]],[[0,0],[-2,0]]]}"#,
            "MultiLineString(LineString(9 47,10 47,10 46),LineString(8 48,7 48))",
        ),
        (
            r#"{"rings":[[[0,0],[8,0],[-8,16],[0,-16]],[[1,2],[0,2],[1,-2],[-1,0]]]}"#,
            "Polygon(LineString(8 48,12 48,8 44,8 48),LineString(8.5 47.5,8.5 47,9 47.5,8.5 47.5))",
        ),
        (
            r#"{"xmin":2,"ymin":8,"xmax":4,"ymax":4}"#,
            "Polygon(LineString(9 46,10 46,10 47,9 47,9 46))",
        ),
        (r#"{"type":"Point","coordinates":[1,4]}"#, "Point(1 4)"),
        (
            r#"{"x":1,"y":4,"transform":{"scale":[2,2],"translate":[0,0]}}"#,
            "Point(2 -8)",
        ),
    ] {
        assert_eq!(in_set(GRID, geometry), expected, "{geometry}");
    }
}

#[test]
fn a_transform_may_count_upwards_and_scale_heights() {
    let line = r#"{"paths":[[[1,1,10],[1,1,20]]]}"#;
    let grid = |scale: &str| {
        format!(
            r#""transform":{{"originPosition":"lowerLeft","scale":[1,2{scale}],"translate":[5,6,100,0]}}"#
        )
    };
    assert_eq!(
        in_set(&grid(",0.5,1"), line),
        "LineString(6 8 105,7 10 110)"
    );
    assert_eq!(in_set(&grid(",0,0"), line), "LineString(6 8 10,7 10 20)");
    assert_eq!(in_set(&grid(""), line), "LineString(6 8 10,7 10 20)");
    let measured = format!(r#""hasM":true,{}"#, grid(",0.5,1"));
    assert_eq!(in_set(&measured, line), "LineString(6 8,7 10)");
}

#[test]
fn a_faulty_transform_rejects_the_features() {
    for transform in [
        "{}",
        "7",
        r#"{"scale":[1],"translate":[0,0]}"#,
        r#"{"scale":[0,0],"translate":[0,0]}"#,
        r#"{"scale":[1,1],"translate":[0,0],"originPosition":"center"}"#,
        r#"{"scale":[1e308,1],"translate":[0,0]}"#,
    ] {
        let reason = in_set(&format!(r#""transform":{transform}"#), r#"{"x":9,"y":2}"#);
        assert!(
            reason.contains("transform that") || reason.contains("its transform"),
            "{reason}"
        );
    }
}

#[test]
fn members_count_in_any_order_in_messages_files_and_replays() {
    let features = features(r#"{"paths":[[[2,4,900],[2,0,901]]]}"#);
    let reference = r#""spatialReference":{"wkid":102100}"#;
    let sets = [
        (r#""hasZ":false"#, "1|EPSG:3857 LineString(9 47,10 47)"),
        (
            r#""hasZ":true"#,
            "1|EPSG:3857 LineString(9 47 900,10 47 901)",
        ),
    ];
    let dropping = feed("drop_m = true");
    let mut faulty = dropping.clone();
    faulty.definition.fields[0].kind = geosluice_parse::Type::Date;
    for (has_z, expected) in sets {
        for members in orders(&[&features, GRID, reference, r#""hasM":true"#, has_z]) {
            let set = format!("{{{members}}}");
            let expected = Outcome {
                rows: vec![expected.into()],
                ..Outcome::default()
            };
            assert_eq!(decode(&dropping, &[&set]), expected, "{set}");
            assert_eq!(stream(&dropping, set.as_bytes(), 7), expected, "{set}");

            let reject = decode(&faulty, &[&set]).rejects.remove(0);
            let again = reassemble(&faulty.format, &reject.header, &reject.raw, &reject.trailer);
            assert_eq!(decode(&dropping, &[again.unwrap()]), expected, "{set}");
        }
    }
}

#[test]
fn measures_are_no_heights_whoever_says_so() {
    let path = r#""paths":[[[1,2,900],[3,4,901]]]"#;
    for text in [
        format!(r#"{{{},"hasM":true}}"#, features(&format!("{{{path}}}"))),
        format!(r#"{{"geometry":{{{path}}},"hasM":true}}"#),
        format!(r#"{{"geometry":{{{path},"hasM":true}}}}"#),
        // The header of a reject as 0.1.0 stored it.
        format!(
            r#"{{"hasM":true,"crs":null,{}}}"#,
            features(&format!("{{{path}}}"))
        ),
    ] {
        let reasons = decode(&feed(""), &[&text]).reasons();
        assert!(reasons.contains("geometry.drop_m"), "{text}");
    }
    let heights = in_set(r#""hasZ":true"#, &format!(r#"{{{path},"hasM":true}}"#));
    assert_eq!(heights, "LineString(1 2 900,3 4 901)");
}

#[test]
fn a_set_s_members_end_with_it() {
    let features = features(r#"{"x":1,"y":4}"#);
    let text = format!("{{{features},{GRID}}}\n{{{features}}}");
    assert_eq!(
        decode(&feed(""), &[text]).rows,
        ["1|EPSG:4326 Point(8.5 47)", "1|EPSG:4326 Point(1 4)"]
    );
}

#[test]
fn a_member_too_far_into_a_file_is_a_reject() {
    let features = [r#"{"geometry":{"x":1,"y":4}}"#; 100].join(",");
    let reasons = |geometry_keys: &str, member: &str| {
        let mut settings = feed(geometry_keys);
        settings.limits.message_bytes = 500;
        let file = format!(r#"{{"features":[{features}],{member}}}"#);
        stream(&settings, file.as_bytes(), 100).reasons()
    };
    assert!(reasons("", GRID).contains("`transform` comes after the first limits.message_bytes"));
    assert!(reasons("", r#""hasM":true"#).contains("`hasM` comes after"));
    assert!(reasons("", r#""crs":3857"#).contains("geometry.spatial_reference"));
    assert!(reasons("spatial_reference = 3857", r#""crs":4326"#).contains("`crs` comes after"));
    assert_eq!(reasons("spatial_reference = 3857", r#""crs":3857"#), "");
    assert_eq!(reasons("", r#""hasM":false"#), "");
}

/// A square as Esri JSON and as WKT.
fn square(low: usize, high: usize, is_clockwise: bool) -> (String, String) {
    let mut corners = [
        [low, low],
        [high, low],
        [high, high],
        [low, high],
        [low, low],
    ];
    if is_clockwise {
        corners.reverse();
    }
    let wkt = corners.map(|[x, y]| format!("{x} {y}")).join(",");
    (format!("{corners:?}"), format!("({wkt})"))
}

#[test]
fn rings_are_sorted_by_their_place_whichever_way_they_run() {
    for directions in 0..32 {
        let extents = [(3, 4), (0, 9), (1, 8), (2, 7), (20, 30)];
        let rings: Vec<_> = (0..5)
            .map(|at| square(extents[at].0, extents[at].1, directions >> at & 1 == 1))
            .collect();
        let (esri, wkt): (Vec<_>, Vec<_>) = rings.into_iter().unzip();
        let [pond, land, lake, island, other] = &wkt[..] else {
            unreachable!()
        };
        assert_eq!(
            shape(&format!(r#"{{"rings":[{}]}}"#, esri.join(","))),
            shape(&format!(
                "MULTIPOLYGON (({land},{lake}),({island},{pond}),({other}))"
            ))
        );
    }
}

#[test]
fn rings_that_touch_stay_what_they_are() {
    let notched = "[[0,0],[0,8],[8,8],[8,0],[6,0],[4,4],[2,0],[0,0]]";
    let in_the_notch = format!(r#"{{"rings":[{notched},[[2,0],[4,4],[6,0],[2,0]]]}}"#);
    assert!(shape(&in_the_notch).contains("MultiPolygon"));
    let on_the_tip = format!(r#"{{"rings":[{notched},[[3,4],[5,4],[4,6],[3,4]]]}}"#);
    assert!(shape(&on_the_tip).starts_with("EPSG:4326 Polygon"));
}

#[test]
fn many_rings_are_sorted_unless_they_nest_absurdly() {
    let rings = |extents: &mut dyn Iterator<Item = (usize, usize)>| {
        let squares: Vec<_> = extents
            .map(|(low, high)| square(low, high, true).0)
            .collect();
        let geometry = format!(r#"{{"rings":[{}]}}"#, squares.join(","));
        in_set(r#""crs":3857"#, &geometry)
    };
    let islands = rings(&mut (0..30_000).map(|at| (2 * at, 2 * at + 1)));
    assert_eq!(islands.matches("Polygon(LineString").count(), 30_000);
    let onion = rings(&mut (0..30_000).map(|at| (at, 60_000 - at)));
    assert!(onion.contains("too many nested rings"));
}
