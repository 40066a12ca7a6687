//! Generated fences and events, with GEOS's answers.

use super::*;

#[test]
fn a_polygon_is_refused_just_if_geos_finds_it_invalid() {
    let cases = oracle("fence_shapes.py", &["validity"]);
    let valid_count = cases.iter().filter(|case| case["is_valid"] == true).count();
    assert!((1000..cases.len() - 1000).contains(&valid_count));
    for case in cases {
        let (shape, reference) = wkb::read(&unhex(&case["shape"]));
        let fault = FenceSet::new(reference, [feature("a", shape, 0.0)]).err();
        assert_eq!(
            fault.is_none(),
            case["is_valid"],
            "{}: {fault:?}",
            case["text"]
        );
    }
}

#[test]
fn points_lines_polygons_and_crossings_agree_with_geos() {
    // One locator serves all sets, whose references differ.
    let mut locator = Locator::new(false);
    for scene in oracle("fence_shapes.py", &["scenes"]) {
        let list = |name: &str| scene[name].as_array().unwrap();
        let read = |pair: &Value| {
            let (shape, _) = wkb::read(&unhex(&pair[1]));
            feature(pair[0].as_str().unwrap(), shape, 0.0)
        };
        let reference = wkb::reference(&unhex(&scene["features"][0][1]));
        let built = FenceSet::new(reference, list("features").iter().map(read)).unwrap();
        let restored = FenceSet::from_bytes(&built.to_bytes()).unwrap();
        let events = list("events").iter().map(|event| unhex(&event["shape"]));
        let events: Vec<_> = events.collect();
        for set in [built, restored] {
            let found = holding(&mut locator, &set, &events);
            for (event, found) in list("events").iter().zip(found) {
                assert_eq!(found, event["fences"], "{}", event["text"]);
            }
            for way in list("ways") {
                let found = crossed(&mut locator, &set, &unhex(&way["from"]), &unhex(&way["to"]));
                assert_eq!(found, way["fences"], "{way}");
            }
        }
    }
}
