//! Longitudes past 180, and the lines and polygons that cross there.

use std::f64::consts::TAU;

use arrow_array::cast::AsArray;
use fastrand::Rng;
use geosluice_parse::geometry::{GeometryType, Shape, wkb};
use geosluice_parse::{Decoder, Slab, twin};

use crate::planar::{area, assert_valid, covers, length, polygons};
use crate::support::{decode, settings, show_shape};

/// Half the width of a Mercator map of the world.
const HALF: f64 = 20037508.342789244;

fn placed(geometry_keys: &str, text: &str) -> Result<Shape, String> {
    let toml = format!("format.type = 'text'\n[geometry]\n{geometry_keys}");
    let mut decoder = Decoder::new(&settings(&toml, "g:geometry")).unwrap();
    let mut slab = Slab::default();
    slab.push(text.as_bytes());
    let mut shapes = Vec::new();
    decoder.decode(&mut slab, |decoded| {
        let values = decoded.events.column(0).as_binary::<i32>().iter();
        shapes.extend(values.flatten().map(|value| wkb::read(value).0));
        match decoded.rejects().next() {
            Some(reject) => Err(reject.fault.reason),
            None => Ok(()),
        }
    })?;
    Ok(shapes.remove(0))
}

fn cut(text: &str) -> Shape {
    placed("", text).unwrap()
}

fn in_wgs_84(srid: u32, text: &str) -> Shape {
    placed("transform_to = 4326", &format!("SRID={srid};{text}")).unwrap()
}

/// As short text, with whole degrees.
fn rounded(mut shape: Shape) -> String {
    let Ok(()) = shape.try_each::<std::convert::Infallible>(&mut |position| {
        *position = position.map(|number| number.round() + 0.0);
        Ok(())
    });
    show_shape(&shape).replace("LineString(", "(")
}

#[test]
fn a_point_is_wrapped_and_its_fields_are_not() {
    let feed = settings("geometry = { x = 'x', y = 'y' }", "x:double y:double");
    assert_eq!(
        decode(&feed, &["200.5,1\n360,1\n180,1\n-180,1"]).rows,
        [
            "200.5|1|EPSG:4326 Point(-159.5 1)",
            "360|1|EPSG:4326 Point(0 1)",
            "180|1|EPSG:4326 Point(180 1)",
            "-180|1|EPSG:4326 Point(-180 1)"
        ]
    );
    assert_eq!(rounded(cut("200,1")), "Point(-160 1)");
    assert_eq!(rounded(cut("SRID=3857;POINT (200 1)")), "Point(200 1)");
}

#[test]
fn a_line_is_cut_where_it_crosses_and_nowhere_else() {
    for (text, expected) in [
        (
            "LINESTRING (170 0 0, 190 10 100)",
            "Multi((170 0 0,180 5 50),(-180 5 50,-170 10 100))",
        ),
        (
            "LINESTRING (190 0, 180 1, 170 2)",
            "Multi((-170 0,-180 1),(180 1,170 2))",
        ),
        (
            "LINESTRING (170 0, 180 0, 180 5, 190 5)",
            "Multi((170 0,180 0,180 5),(-180 5,-170 5))",
        ),
        (
            "LINESTRING (180 0, 180 1, 190 1, 180 2)",
            "(-180 0,-180 1,-170 1,-180 2)",
        ),
        (
            "LINESTRING (100 0, 300 0)",
            "Multi((100 0,180 0),(-180 0,-60 0))",
        ),
        ("LINESTRING (0 0, 360 0)", "Multi((0 0,180 0),(-180 0,0 0))"),
        ("LINESTRING (359 0, 1 0, 358 1)", "(-1 0,1 0,-2 1)"),
        ("LINESTRING (179 0, -179 0)", "(179 0,-179 0)"),
        ("MULTILINESTRING ((200 0, 210 0))", "Multi((-160 0,-150 0))"),
        (
            "GEOMETRYCOLLECTION (MULTIPOINT (181 0), MULTILINESTRING ((1 1, 2 2), (179 0, 181 0)))",
            "GeometryCollection(MultiPoint(Point(-179 0)),Multi((1 1,2 2),(179 0,180 0),(-180 0,-179 0)))",
        ),
    ] {
        assert_eq!(rounded(cut(text)), expected, "{text}");
    }
}

#[test]
fn a_polygon_that_only_touches_180_or_spans_the_world_stays_whole() {
    for (text, expected) in [
        (
            "((180 0, 190 0, 180 9, 180 0))",
            "(-180 0,-170 0,-180 9,-180 0)",
        ),
        (
            "((170 0, 180.00000000000006 0, 170 9, 170 0))",
            "(170 0,180 0,170 9,170 0)",
        ),
        ("((350 0, 10 0, 10 9, 350 0))", "(-10 0,10 0,10 9,-10 0)"),
        (
            "((-180 0, 180 0, 180 9, -180 9, -180 0))",
            "(-180 0,180 0,180 9,-180 9,-180 0)",
        ),
        (
            "((0 0, 360 0, 360 9, 0 9, 0 0))",
            "(0 0,180 0,180 9,0 9,-180 9,-180 0,0 0)",
        ),
        (
            "((-0.05 0, 359.95 0, 359.95 9, -0.05 9, -0.05 0))",
            "(0 0,180 0,180 9,0 9,-180 9,-180 0,0 0)",
        ),
    ] {
        let shape = cut(&format!("POLYGON {text}"));
        assert_eq!(rounded(shape), format!("Polygon({expected})"), "{text}");
    }
    let halves = cut("MULTIPOLYGON (((0 0, 9 0, 0 9, 0 0)), ((360 0, 360 9, 351 0, 360 0)))");
    assert_eq!((halves.parts.len(), area(&halves)), (1, 81.0));
}

#[test]
fn holes_open_at_the_cut_or_stay_with_their_piece() {
    for (holes, rings, expected_area) in [
        (
            "(175 2, 185 2, 185 4, 175 4, 175 2)",
            [1, 1].as_slice(),
            180.0,
        ),
        (
            "(172 2, 174 2, 174 4, 172 2), (182 2, 184 4, 184 2, 182 2)",
            &[2, 2],
            196.0,
        ),
        ("(176 2, 180 3, 176 4, 176 2)", &[2, 1], 196.0),
        ("(176 2, 180 2, 180 4, 176 2)", &[1, 1], 196.0),
        ("(170 0, 185 2, 185 4, 170 0)", &[1, 1, 1], 185.0),
        ("(175 0, 185 2, 185 4, 175 0)", &[1, 1, 1], 190.0),
    ] {
        let shape = cut(&format!(
            "POLYGON ((170 0, 190 0, 190 10, 170 10, 170 0), {holes})"
        ));
        assert_valid(&shape);
        let found: Vec<_> = shape.parts.iter().map(|part| part.parts.len()).collect();
        assert_eq!(found, rings, "{holes}");
        assert!((area(&shape) - expected_area).abs() < 1e-9, "{holes}");
    }
}

#[test]
fn a_hole_may_touch_its_outer_ring_where_that_is_cut() {
    for east in 181..260 {
        for slope in [-0.25, -0.125, 0.125, 0.375] {
            let south = |x: i32| format!("{x} {}", 3.0 + slope * f64::from(x - 180));
            let outer = format!(
                "({0}, {1}, {east} 50, 150 50, {0})",
                south(150),
                south(east)
            );
            let shape = cut(&format!("POLYGON ({outer}, (180 3, 179 9, 175 9, 180 3))"));
            assert_valid(&shape);
            let rings: Vec<_> = shape.parts.iter().map(|part| part.parts.len()).collect();
            assert_eq!(rings, [2, 1], "{outer}");
        }
    }
}

#[test]
fn a_polygon_that_cannot_be_cut_is_a_reject() {
    let twice_round = "POLYGON ((170 0, 190 0, 190 9, 170 9, 171 1, 189 1, 189 8, 171 8, 170 0))";
    assert!(
        placed("", twice_round)
            .unwrap_err()
            .contains("overlaps itself")
    );
    let flat = "POLYGON ((170 0, 190 0, 175 0, 170 0))";
    assert!(placed("", flat).unwrap_err().contains("no area"));
}

#[test]
fn a_transformed_edge_goes_the_way_it_went_in_its_projection() {
    let line = |srid, from: f64, to: f64| {
        let meters = |degrees: f64| degrees / 180.0 * HALF;
        rounded(in_wgs_84(
            srid,
            &format!("LINESTRING ({} 0, {} 0)", meters(from), meters(to)),
        ))
    };
    assert_eq!(line(3857, -170.0, 170.0), "(-170 0,170 0)");
    assert_eq!(line(3857, -180.0, 180.0), "(-180 0,180 0)");
    assert_eq!(
        line(3857, 170.0, 190.0),
        "Multi((170 0,180 0),(-180 0,-170 0))"
    );
    // Its central meridian is 150.
    assert_eq!(
        line(3832, 29.0, 31.0),
        "Multi((179 0,180 0),(-180 0,-179 0))"
    );
    assert_eq!(line(3832, 30.0, 31.0), "(-180 0,-179 0)");
    assert_eq!(
        line(3832, 170.0, -170.0),
        "Multi((-40 0,-180 0),(180 0,-20 0))"
    );
    assert_eq!(
        rounded(in_wgs_84(4269, "LINESTRING (179 0, -179 0)")),
        "(179 0,-179 0)"
    );
}

fn boxed(west: f64, south: f64, east: f64, north: f64) -> String {
    format!("({west} {south},{east} {south},{east} {north},{west} {north},{west} {south})")
}

#[test]
fn a_transformed_map_of_the_world_stays_whole() {
    for (srid, half) in [
        (3857, HALF),
        (3857, 20037508.343),
        (3832, HALF),
        (4269, 180.0),
    ] {
        let shape = in_wgs_84(
            srid,
            &format!("POLYGON ({})", boxed(-half, 0.0, half, half / 4.0)),
        );
        assert_eq!(shape.kind, GeometryType::Polygon, "{srid} {shape:?}");
        assert_valid(&shape);
        for x in [-179.0, -30.0, 0.0, 179.0] {
            assert_eq!(covers(&shape, x, 10.0), 1, "{srid}");
        }
    }
}

#[test]
fn a_ring_round_a_pole_is_closed_along_it() {
    for (srid, north) in [(3995, 1.0), (3413, 1.0), (3031, -1.0)] {
        for size in [1e6, -1e6] {
            let outer = boxed(-size, -1e6, size, 1e6);
            let cap = in_wgs_84(srid, &format!("POLYGON ({outer})"));
            let hole = boxed(-2e5, -2e5, 2e5, 2e5);
            let band = in_wgs_84(srid, &format!("POLYGON ({outer},{hole})"));
            for (shape, expected) in [(cap, [0, 1, 1]), (band, [0, 1, 0])] {
                assert_eq!((shape.kind, shape.parts.len()), (GeometryType::Polygon, 1));
                assert_valid(&shape);
                for x in [-179.0, 1.0, 179.0] {
                    assert_eq!(
                        [70.0, 82.0, 89.0].map(|y| covers(&shape, x, north * y)),
                        expected
                    );
                }
            }
        }
    }
}

#[test]
fn an_edge_to_a_pole_or_over_it_follows_its_meridians() {
    // In this projection 180 points up, and 90 to the right.
    let sector = in_wgs_84(3995, "POLYGON ((0 0, 1e6 1e6, -1e6 1e6, 0 0))");
    let half = in_wgs_84(3995, "POLYGON ((-1e6 0, 2e6 0, 0 1e6, -1e6 0))");
    let rest = in_wgs_84(
        3995,
        "POLYGON ((1e6 1e6, 0 0, -1e6 1e6, -1e6 -1e6, 1e6 -1e6, 1e6 1e6))",
    );
    for (shape, expected) in [
        (sector, [1, 0, 0, 0, 1]),
        (half, [1, 1, 0, 1, 1]),
        (rest, [0, 1, 1, 1, 0]),
    ] {
        assert_valid(&shape);
        let found = [-140.0, -100.0, 0.0, 100.0, 140.0].map(|x| covers(&shape, x, 89.9));
        assert_eq!(found, expected, "{shape:?}");
    }
}

#[test]
fn a_projection_whose_map_ends_at_180_gets_the_pieces() {
    let kind = |target: u32| {
        let keys = format!("transform_to = {target}");
        placed(&keys, "LINESTRING (170 0, 190 0)").unwrap().kind
    };
    assert_eq!(kind(3857), GeometryType::MultiLineString);
    assert_eq!(kind(3832), GeometryType::LineString);
}

/// A concave ring round `center` on the equator. Vertices near 180 are moved onto it.
fn star(rng: &mut Rng, center: f64, radius_min: f64, radius_max: f64) -> Shape {
    let count = rng.usize(8..25);
    let mut vertex = |index: usize| {
        let angle = (index as f64 + rng.f64() / 2.0) / count as f64 * TAU;
        // Every other vertex is the tip of a spike.
        let share = 0.8 * (index % 2) as f64 + 0.2 * rng.f64();
        let radius = radius_min + share * (radius_max - radius_min);
        let x = center + radius * angle.cos();
        let is_near = (x - 180.0).abs() < 0.04 * radius;
        [
            if is_near { 180.0 } else { x },
            radius * angle.sin(),
            f64::NAN,
        ]
    };
    let mut positions: Vec<_> = (0..count).map(&mut vertex).collect();
    positions.push(positions[0]);
    if rng.bool() {
        positions.reverse();
    }
    Shape::of_positions(GeometryType::LineString, positions)
}

#[test]
fn cutting_keeps_the_area_the_length_and_every_place() {
    let mut pieces_max = 0;
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let center = 160.0 + 40.0 * rng.f64();
        let outer = star(&mut rng, center, 10.0, 60.0);
        let lines = cut(&show_shape(&outer));
        assert!(
            (length(&lines) - length(&outer)).abs() < 1e-9,
            "seed {seed}"
        );

        let polygon = Shape::of_parts(
            GeometryType::Polygon,
            vec![outer, star(&mut rng, center, 1.0, 7.0)],
        );
        let shape = cut(&show_shape(&polygon).replace("LineString", ""));
        assert_valid(&shape);
        assert!((area(&shape) - area(&polygon)).abs() < 1e-8, "seed {seed}");
        for _ in 0..100 {
            let reach = 60.0 * rng.f64();
            let x = center + reach * (2.0 * rng.f64() - 1.0);
            let y = reach * (2.0 * rng.f64() - 1.0);
            let wrapped = if x > 180.0 { x - 360.0 } else { x };
            assert_eq!(
                covers(&shape, wrapped, y),
                covers(&polygon, x, y),
                "seed {seed}"
            );
        }
        pieces_max = pieces_max.max(polygons(&shape).len());
    }
    assert!(pieces_max >= 5, "{pieces_max}");
}

#[test]
fn a_comb_falls_into_all_its_teeth() {
    const TEETH: usize = 50_000;
    let tooth = |index: usize| format!("179 {0}e-3, 181 {0}.5e-3,", index);
    let teeth: String = (0..TEETH).map(tooth).collect();
    let shape = cut(&format!("POLYGON ((170 0, {teeth} 179 50, 170 50, 170 0))"));
    assert_eq!(shape.parts.len(), TEETH + 1);
    assert!((area(&shape) - 500.0).abs() < 1e-6);
}

#[test]
fn tangled_rings_come_out_in_range_or_are_rejects() {
    let degrees = [-180.0, 0.0, 1.0, 170.0, 180.0, 190.0, 359.0, 360.0];
    let meters = [-3e7, -HALF, -1e6, 0.0, 0.0, 1e6, HALF, 1e9];
    let mut geometries = 0;
    for seed in 0..4000 {
        let mut rng = Rng::with_seed(seed);
        let (srid, xs, y_step) = rng
            .choice([
                (4326, degrees, 45.0),
                (4269, degrees, 1.0),
                (3832, meters, 1e6),
                (3031, meters, 1e6),
            ])
            .unwrap();
        let mut ring = || {
            let count = rng.usize(3..8);
            let mut vertex = || {
                format!(
                    "{} {} {}",
                    xs[rng.usize(..8)],
                    y_step * f64::from(rng.i8(-2..=2)),
                    rng.u8(..)
                )
            };
            let vertices: Vec<_> = (0..count).map(|_| vertex()).collect();
            format!("({},{})", vertices.join(","), vertices[0])
        };
        let text = match seed % 4 {
            0 => format!("LINESTRING {}", ring()),
            1 => format!("POLYGON ({})", ring()),
            2 => format!("POLYGON ({},{})", ring(), ring()),
            _ => format!("MULTIPOLYGON (({}),({}))", ring(), ring()),
        };
        let message = format!("SRID={srid};{text}");
        geometries += usize::from(twin::assert_geometry_agreement(message.as_bytes()));
    }
    assert!(geometries > 3000, "{geometries}");
}

#[test]
fn a_shape_from_any_system_is_cut_at_the_edge_of_web_mercator() {
    for (srid, outline) in [
        // Fiji's datum shift moves this one's edge 17 m past 180.
        (4720, boxed(179.0, -17.0, 180.0, -16.0)),
        (
            3460,
            boxed(1_900_000.0, 3_900_000.0, 2_200_000.0, 4_000_000.0),
        ),
    ] {
        let text = format!("SRID={srid};POLYGON ({outline})");
        let shape = placed("transform_to = 3857", &text).unwrap();
        assert_eq!(shape.parts.len(), 2, "{srid}");
        assert!(area(&shape) < 4e10, "{srid}: {}", area(&shape));
    }
}

#[test]
fn parts_that_were_split_at_180_join_where_a_datum_shift_moves_them() {
    let west = boxed(170.0, 65.0, 180.0, 68.0);
    let east = boxed(-180.0, 65.0, -175.0, 68.0);
    let shape = in_wgs_84(4284, &format!("MULTIPOLYGON (({west}), ({east}))"));
    assert_eq!(shape.parts.len(), 2);
    assert!((area(&shape) - 45.0).abs() < 0.01);
}
