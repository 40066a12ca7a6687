//! Radii, margins and crossings, in metres and across longitude 180.

use geosluice_parse::geometry::ValueReprojector;

use super::*;

/// A distance is true to 0.5% if a fence reaches at the first of these factors, and not at the second.
const FACTORS: [(f64, bool); 2] = [(1.005, true), (0.995, false)];

fn with_radius(case: &Value, radius: f64) -> FenceSet {
    let (shape, reference) = wkb::read(&unhex(&case["fence"]));
    FenceSet::new(reference, [feature("a", shape, radius)]).unwrap()
}

#[test]
fn radii_margins_and_crossings_agree_with_pyproj() {
    let mut locator = Locator::new(false);
    let mut crossing_count = 0;
    for case in oracle("fence_distances.py", &[]) {
        let event = unhex(&case["event"]);
        let is_polygon = wkb::kind(&unhex(&case["fence"])).0 == GeometryType::Polygon;
        for (factor, reaches) in FACTORS {
            let metres = case["metres"].as_f64().unwrap() * factor;
            let expected = if reaches { json!(["a"]) } else { json!([]) };
            let set = with_radius(&case, metres);
            let found = holding(&mut locator, &set, std::slice::from_ref(&event));
            assert_eq!(found[0], expected, "{}: {metres}", case["text"]);

            let ends = case["ends"].as_array().unwrap();
            if ends
                .iter()
                .all(|end| end["metres"].as_f64().unwrap() > metres * 1.02)
            {
                let from = unhex(&ends[0]["shape"]);
                let to = unhex(&ends[ends.len() - 1]["shape"]);
                assert_eq!(
                    crossed(&mut locator, &set, &from, &to),
                    expected,
                    "{}",
                    case["text"]
                );
                crossing_count += usize::from(reaches);
            }

            let radius = if is_polygon { 0.0 } else { metres / 3.0 };
            let is_near = locator.is_near(&with_radius(&case, radius), 0, &event, metres - radius);
            assert_eq!(is_near, reaches, "{}: {metres}", case["text"]);
        }
    }
    assert!(crossing_count > 5);
}

#[test]
fn a_narrow_corridor_follows_its_long_edge_on_the_map() {
    let parallel = path(GeometryType::LineString, &[[-80.0, 60.0], [80.0, 60.0]]);
    let set = FenceSet::new(Reference::WGS84, [feature("a", parallel, 1.0)]).unwrap();
    // A degree of latitude is 111,412 metres long there.
    let north = |metres: f64| point(13.37, 60.0 + metres / 111_412.0);
    let events = [north(0.995), north(-0.995), north(1.005), north(-1.005)];
    assert_eq!(
        holding(&mut Locator::new(false), &set, &events),
        [json!(["a"]), json!(["a"]), json!([]), json!([])]
    );
}

#[test]
fn one_fence_may_have_many_points_that_lie_far_apart() {
    let places: Vec<_> = (0..150)
        .map(|index| [f64::from(index) * 2.0 - 150.0, f64::from(index % 7)])
        .collect();
    let shops = places
        .iter()
        .map(|&place| feature("shops", path(GeometryType::Point, &[place]), 200.0));
    let set = FenceSet::new(Reference::WGS84, shops).unwrap();
    for (east, expected) in [(0.001, json!(["shops"])), (0.002, json!([]))] {
        let events: Vec<_> = places.iter().map(|&[x, y]| point(x + east, y)).collect();
        assert_eq!(
            holding(&mut Locator::new(false), &set, &events),
            vec![expected; 150]
        );
    }
}

#[test]
fn an_event_deep_inside_is_near_and_one_in_a_hole_is_measured_to_its_rim() {
    let mut ring = rectangle(-9.0, -9.0, 9.0, 9.0);
    ring.parts.extend(rectangle(-1.0, -1.0, 1.0, 1.0).parts);
    let set = FenceSet::new(Reference::WGS84, [feature("ring", ring, 0.0)]).unwrap();
    let mut locator = Locator::new(false);
    assert!(locator.is_near(&set, 0, &point(5.0, 5.0), 0.0));
    assert!(locator.is_near(&set, 0, &point(0.0, 0.0), 111_000.0));
    assert!(!locator.is_near(&set, 0, &point(0.0, 0.0), 110_000.0));
}

#[test]
fn a_polygon_event_holds_a_circle_that_lies_within_it() {
    let mast = path(GeometryType::Point, &[[181.0, 5.0]]);
    let set = FenceSet::new(Reference::WGS84, [feature("mast", mast, 10.0)]).unwrap();
    let events = [
        rectangle(178.0, 0.0, 182.0, 9.0),
        rectangle(178.0, 6.0, 182.0, 9.0),
    ];
    let events = events.map(|shape| encoded(&shape, Reference::WGS84));
    assert_eq!(
        holding(&mut Locator::new(false), &set, &events),
        [json!(["mast"]), json!([])]
    );
}

#[test]
fn the_short_way_goes_across_180_in_degrees_and_in_web_mercator() {
    let mut locator = Locator::new(false);
    for reference in [Reference::WGS84, Reference::parse("3857").unwrap()] {
        let mut reprojector = ValueReprojector::new(reference, false);
        let mut moved = |shape| {
            reprojector
                .shape(&encoded(&shape, Reference::WGS84))
                .unwrap()
        };
        let features = [
            feature("east", moved(rectangle(179.3, 9.0, 179.4, 11.0)), 0.0),
            feature("greenwich", moved(rectangle(-1.0, 9.0, 1.0, 11.0)), 0.0),
            feature(
                "mast",
                moved(path(GeometryType::Point, &[[-179.9, 10.0]])),
                500.0,
            ),
            feature("start", moved(rectangle(178.0, 9.0, 179.1, 11.0)), 0.0),
            feature("west", moved(rectangle(-179.4, 9.0, -179.3, 11.0)), 0.0),
        ];
        let set = FenceSet::new(reference, features).unwrap();
        let mut way = |from, to| crossed(&mut locator, &set, &point(from, 10.0), &point(to, 10.0));
        assert_eq!(way(179.0, -179.0), json!(["east", "mast", "west"]));
        assert_eq!(way(-179.0, 179.0), json!(["east", "mast", "west"]));
        assert_eq!(way(-80.0, 80.0), json!(["greenwich"]));
        assert_eq!(way(50.0, 50.0), json!([]));

        let line = path(GeometryType::LineString, &[[5.0, 10.0], [6.0, 10.0]]);
        let line = encoded(&line, Reference::WGS84);
        assert_eq!(
            crossed(&mut locator, &set, &point(-5.0, 10.0), &line),
            json!([])
        );
    }
}
