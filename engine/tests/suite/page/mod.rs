//! The status page, as an operator sees it in a browser.

mod browser;
mod faults;
mod map;
mod proxy;

use self::browser::Browser;
use crate::support::*;

const FRESH: [i64; 3] = [0x4F, 0xD1, 0xC5];
const STALE: [i64; 3] = [0x87, 0x93, 0xA0];
const CHOSEN: [i64; 3] = [0xFF, 0xE0, 0x66];
const FENCE: [i64; 3] = [0xB7, 0x94, 0xF4];

const VESSELS: &str = r#"
[definition]
fields = [
  { name = "id", type = "string", tag = "track_id" },
  { name = "time", type = "timestamp", tag = "time_start" },
  { name = "x", type = "double" },
  { name = "y", type = "double" },
  { name = "name", type = "string" },
]
[geometry]
x = "x"
y = "y"
"#;

/// A line of `VESSELS`.
fn fix(id: impl std::fmt::Display, minutes_ago: i64, x: f64, y: f64) -> String {
    let second = jiff::Timestamp::now().as_second() - 60 * minutes_ago;
    let time = jiff::Timestamp::from_second(second).unwrap();
    format!("{id},{time},{x},{y},Vessel Ö{id}\n")
}

#[test]
fn hostile_text_in_a_field_fence_alert_or_reject_stays_text() {
    const HOSTILE: &str = "<img/src=x><b>!</b>";
    let topic = Topic::new(1);
    let steps =
        "[[steps]]\ntype = 'geofence'\nname = 'zones'\nfile = 'zones.csv'\nalerts = ['enter']\n";
    let sinks = "[sinks.events]\n[sinks.alerts]\ntype = 'null'\nstream = 'alerts'\n";
    let definition = VESSELS.replace("\"name\", type", &format!("'{HOSTILE}name', type"));
    let site = Site::with_feed(&(topic.feed(steps) + sinks + &definition));
    let square = "\"POLYGON ((3 53, 4 53, 4 54, 3 54, 3 53))\"";
    site.write("zones.csv", format!("id,wkt\n{HOSTILE},{square}\n"));
    let padding = "long".repeat(1000);
    topic.send([
        fix(HOSTILE, 0, 3.2, 53.2),
        fix("outside", 0, 4.5, 54.5),
        format!("{padding},2020-01-01T00:00:00Z,{HOSTILE},1,{padding}"),
        "one,column too few".into(),
    ]);
    let running = site.start("run feed.toml --http 0");
    let mut browser = Browser::on(&site, &running);

    // The fences can be drawn before the first track has been read, and the map moves until all are there.
    browser.await_text("#count", "2 tracks");
    browser.await_colour(3.2, 53.2, FRESH);
    browser.await_colour(3.8, 53.8, FENCE);
    browser.await_text(".label .fence", HOSTILE);
    browser.click_at(&Browser::pixel(3.8, 53.8));
    browser.await_text(".leaflet-tooltip", &format!("zones: {HOSTILE}"));
    browser.click_at(&Browser::pixel(3.2, 53.2));
    browser.await_text("#track-id", HOSTILE);
    browser.await_text(
        "#track-fields",
        &format!("{HOSTILE}name\tVessel Ö{HOSTILE}"),
    );
    browser.await_text("#tracks", HOSTILE);
    browser.await_text("#alerts", &format!("Vessel Ö{HOSTILE} enter: {HOSTILE}"));

    // The newest cause is first, and the bad value shows although it is in the middle of a long record.
    browser.await_text(
        "#rejects details:first-child summary",
        "field_count: 1 reject",
    );
    browser.await_text("#rejects details:last-child summary mark", HOSTILE);
    browser.await_text("#rejects details:last-child summary code", "[…]");
    browser.await_text("#rejects time", " s ago");
    browser
        .await_true("$('#rejects details:last-child').getBoundingClientRect().top < innerHeight");
    browser.await_true(
        "[...document.querySelectorAll('img, b')].every((node) => node.tagName == 'B' && node.innerText != '!')",
    );
}
