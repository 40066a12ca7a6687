//! Fences that are huge, many or all in one place. An index that is quadratic in any of that would not finish.

use std::f64::consts::TAU;

use super::*;

fn on_circle(index: usize, count: usize, radius: f64) -> [f64; 2] {
    let (sine, cosine) = (TAU * index as f64 / count as f64).sin_cos();
    [radius * cosine, radius * sine]
}

#[test]
fn a_polygon_with_no_area_or_a_million_vertices_spoils_no_other_fence() {
    let flat = json!([[0, 0], [1, 1], [2, 2], [0, 0]]);
    let site = site_with_fences("", collection(&[("yard", unit_square()), ("flat", flat)]));
    parse(&site, &["0.5,0.5"])
        .expect(2)
        .says("the fence `flat` is an invalid polygon: it has a ring with no area");

    const COUNT: usize = 1_000_000;
    let coast: Vec<_> = (0..=COUNT)
        .map(|index| on_circle(index % COUNT, COUNT, 1.2))
        .collect();
    let fences = collection(&[
        ("yard", unit_square()),
        ("coast", json!(coast)),
        (
            "sliver",
            json!([
                [-50, 0.25],
                [50, 0.25],
                [50, 0.250_000_000_001],
                [-50, 0.25]
            ]),
        ),
        (
            "speck",
            json!([[5, 5], [5.000_000_001, 5], [5, 5.000_000_001], [5, 5]]),
        ),
        (
            "world",
            json!([[-180, -90], [180, -90], [180, 90], [-180, 90], [-180, -90]]),
        ),
    ]);
    assert!(fences.len() > geosluice_parse::Limits::default().record_bytes);
    site.write("zones", fences);
    assert_eq!(
        zones(
            &site,
            &["0.5,0.5", "1,1", "1.2,0", "9,0.25", "9,0.2501", "5,5"]
        ),
        json!([
            ["coast", "world", "yard"],
            ["world", "yard"],
            ["coast", "world"],
            ["sliver", "world"],
            ["world"],
            ["speck", "world"],
        ])
    );
}

#[test]
fn ten_thousand_fences_may_be_nested_or_equal_or_meet_in_one_vertex() {
    const COUNT: usize = 10_000;
    let nested = |index: usize| {
        let half = (index + 1) as f64 / 1024.0;
        rectangle(-half, -half, half, half)
    };
    let equal = |_| rectangle(0.0, 0.0, 1.0, 1.0);
    let wedge = |index| {
        polygon(&[
            [0.0; 2],
            on_circle(index, COUNT, 9.0),
            on_circle(index + 1, COUNT, 9.0),
        ])
    };
    let cases: [(&dyn Fn(usize) -> Shape, usize); 3] =
        [(&nested, COUNT - 2047), (&equal, 0), (&wedge, 1)];
    for (shape, further_out) in cases {
        let features = (0..COUNT).map(|index| feature(index, shape(index), 0.0));
        let set = FenceSet::new(Reference::WGS84, features).unwrap();
        let found = holding(
            &mut Locator::new(false),
            &set,
            &[point(0.0, 0.0), point(2.0, 0.3)],
        );
        let counts = found.iter().map(|ids| ids.as_array().unwrap().len());
        assert_eq!(counts.collect::<Vec<_>>(), [COUNT, further_out]);
    }
}

#[test]
fn many_holes_may_meet_in_one_vertex() {
    const COUNT: usize = 40_000;
    let mut flower = rectangle(-2.0, -2.0, 2.0, 2.0);
    for index in (0..COUNT).step_by(2) {
        let petal = [
            [0.0; 2],
            on_circle(index, COUNT, 1.0),
            on_circle(index + 1, COUNT, 1.0),
        ];
        flower.parts.extend(polygon(&petal).parts);
    }
    let set = FenceSet::new(Reference::WGS84, [feature("a", flower, 0.0)]).unwrap();
    let events = [point(0.0, 0.0), point(0.5, 1e-6), point(0.5, -1e-6)];
    assert_eq!(
        holding(&mut Locator::new(false), &set, &events),
        [json!(["a"]), json!([]), json!(["a"])]
    );
}

#[test]
fn long_ids_for_many_events_are_added_a_few_events_at_a_time() {
    let id = "x".repeat(1 << 20);
    let site = site_with_fences("", collection(&[(&id, unit_square())]));
    let select = "select = 'length(zones[0]) AS id'\n";
    site.write("feed.toml", select.to_owned() + &site.read("feed.toml"));
    assert_eq!(parse(&site, &["1,1"; 100]).expect(0).ids(), [1 << 20; 100]);

    let set = FenceSet::new(
        Reference::WGS84,
        [feature(id, rectangle(0.0, 0.0, 1.0, 1.0), 0.0)],
    )
    .unwrap();
    let events = BinaryArray::from_iter_values(vec![point(1.0, 1.0); 100]);
    assert!(Locator::new(false).holdings(&set, &events).is_none());
}
