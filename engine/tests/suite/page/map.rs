//! What the map shows, and how a user gets around on it.

use serde_json::{Value, json};

use super::*;

#[test]
fn after_a_backlog_each_vessel_is_at_its_latest_position_and_can_be_found() {
    const COUNT: usize = 189;
    const ROUNDS: usize = 400;
    let topic = Topic::new(3);
    let place = |vessel: usize| {
        (
            3.0 + (vessel % 20) as f64 / 10.0,
            52.0 + (vessel / 20) as f64 / 10.0,
        )
    };
    let mut lines = Vec::new();
    for round in (0..ROUNDS).rev() {
        for vessel in 0..COUNT {
            let (x, y) = place(vessel);
            lines.push(match (vessel, round) {
                // This one fell silent hours ago, and so each of its fixes is stale.
                (7, ..300) => fix(vessel, 300, x, y),
                (8, 200) => fix(vessel, -100_000, 0.0, 0.0),
                (_, 0) => fix(vessel, 0, x, y),
                _ => fix(vessel, round as i64, 1.0, 50.0),
            });
        }
    }
    // A fix that arrives late is not the latest.
    lines.push(fix(0, 5, 0.0, 0.0));
    topic.send(&lines);
    let site = Site::with_feed(&(topic.feed("[sink]\ntype = 'null'") + VESSELS));
    let running = site.start("run feed.toml --http 0");
    let mut browser = Browser::on(&site, &running);
    browser.await_text("#totals", "75,601 events");
    browser.await_text("#count", "189 tracks, 1 older than 10 min");

    let is_at_its_place = |track: &Value| {
        let (x, y) = place(track["id"].as_str().unwrap().parse().unwrap());
        track["position"] == json!([x, y])
    };
    running.wait_until("each vessel is at its last position", || {
        let (_, answer) = http(running.http_port(), "GET /tracks/0", "");
        let tracks: Vec<Value> = serde_json::from_str(&answer).unwrap();
        tracks.len() == COUNT && tracks.iter().all(is_at_its_place)
    });
    browser.click("#fit");
    browser.await_colour(3.7, 52.0, STALE);
    browser.await_colour(3.8, 52.0, FRESH);
    browser.await_text("#tracks .stale", "5 h ago");
    browser.await_text(".leaflet-labels-pane", "Amsterdam");
    browser.await_text(".leaflet-control-scale", "km");

    browser.enter("#search", "vessel o142");
    browser.await_text("#count", "1 of 189 tracks");
    browser.await_text("#track-fields", "Vessel Ö142");
    browser.await_colour(3.2, 52.7, CHOSEN);
    let topmost = format!(
        "(({{ x, y }}) => document.elementFromPoint(x, y).tagName)({})",
        Browser::pixel(3.2, 52.7)
    );
    assert_eq!(browser.evaluate(&topmost), "CANVAS");
    browser.await_text("#coordinates", "° N, 3.");

    topic.send([(0..6000)
        .map(|vessel| fix(vessel + 1000, 0, 4.0, 53.0))
        .collect::<String>()]);
    browser.await_text("#notices", "only 5,000 of the feed's tracks are shown");
}

#[test]
fn shapes_are_drawn_and_fit_works_across_180_and_after_a_switch_of_feeds() {
    let pacific = Topic::new(1);
    let baltic = Topic::new(1);
    let shapes = "[definition]\nfields = [{ name = 'id', type = 'long', tag = 'track_id' }, { name = 'shape', type = 'geometry' }]";
    let site = Site::with_feed(&pacific.feed(shapes));
    site.write(
        "other.toml",
        baltic.feed(DEFINITION) + "spatial_reference = 3857",
    );
    pacific.send([
        "1,POINT (178 -20)",
        "2,\"LINESTRING (179 -21, -179 -21)\"",
        "3,\"POLYGON ((-178 -23, -177 -23, -177 -22, -178 -22, -178 -23))\"",
    ]);
    baltic.send(["1,2226390,7967318"]);
    let running = site.start("run feed.toml other.toml --http 0");
    let mut browser = Browser::on(&site, &running);

    browser.await_text("#count", "3 tracks");
    browser.await_true("map.getBounds().getEast() - map.getBounds().getWest() < 12");
    for (longitude, latitude) in [(178.0, -20.0), (180.0, -21.0), (-177.5, -22.5)] {
        browser.await_colour(longitude, latitude, FRESH);
    }

    browser.evaluate(
        "[$('#map').focus(), window.before = map.getCenter().lng, window.zoom = map.getZoom()]",
    );
    browser.press("ArrowRight", 39, "");
    browser.await_true("map.getCenter().lng > before + 0.5");
    browser.call(
        "Emulation.setTouchEmulationEnabled",
        json!({ "enabled": true }),
    );
    for (kind, spread) in [("touchStart", 30), ("touchMove", 60), ("touchMove", 150)] {
        let fingers = [-spread, spread].map(|offset| json!({ "x": 600 + offset, "y": 300 }));
        browser.call(
            "Input.dispatchTouchEvent",
            json!({ "type": kind, "touchPoints": fingers }),
        );
    }
    browser.call(
        "Input.dispatchTouchEvent",
        json!({ "type": "touchEnd", "touchPoints": [] }),
    );
    browser.await_true("map.getZoom() > zoom + 1");

    browser.choose_feed(1);
    browser.await_true("map.getZoom() > 10 && map.getBounds().contains([58, 20])");
    browser.await_colour(20.0, 58.0, FRESH);
}
