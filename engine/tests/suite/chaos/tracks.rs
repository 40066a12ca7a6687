//! The feed with tracks, whose alerts must be those of an undisturbed run.

use crate::support::*;

/// Each partition has seven tracks, whose events are hours apart. So no fault is long enough to be a gap.
const TRACK_STEPS: &str = r#"
[[steps]]
type = "compute"
fields = [
  { name = "track", expression = "concat(CAST(partition AS STRING), '-', CAST(id % 7 AS STRING))", tag = "track_id" },
  { name = "at", expression = "timestamp_seconds(id * 600)", tag = "time_start" },
]
[[steps]]
type = "geofence"
file = "zones.csv"
id = "name"
alerts = ["enter", "exit", "dwell"]
dwell = "3h"
[[steps]]
type = "gap"
after = "10h"
[[steps]]
type = "incident"
open = "y < -45"
hold = "1h"
"#;

/// A feed whose alerts go to Kafka and PostGIS. Its archive commits seldom, so new owners must read much again.
pub fn write_feed_with_tracks(site: &Site, topic: &Topic, out: &Topic, database: &Database) {
    let zones = "name,shape\nwest,\"POLYGON ((0 0, 99 0, 99 -90, 0 -90, 0 0))\"\n\
                 east,\"POLYGON ((60 0, 170 0, 170 -90, 60 -90, 60 0))\"\n";
    site.write("zones.csv", zones);
    let feed = topic.feed("properties.'session.timeout.ms' = 3000") + DEFINITION + TRACK_STEPS;
    let undisturbed = feed.replacen(&topic.name, "undisturbed", 1);
    site.write(
        "undisturbed.toml",
        undisturbed + "[sink]\nstream = 'alerts'",
    );
    let sinks = [
        out.sink().replace("[sink]", "[sinks.live]") + "stream = 'alerts'\n",
        database.sink("alerts").replace("[sink]", "[sinks.table]") + "stream = 'alerts'\n",
        "[sinks.archive]\ntype = 'geoparquet'\npath = 'tracked'\ncommit_interval = '3s'\n".into(),
    ];
    site.write(
        "tracks.toml",
        feed.replacen(&topic.name, "tracks", 1) + &sinks.concat(),
    );
}

/// Both sinks must have the alerts of one undisturbed run. Returns how many those are.
pub fn check_alerts(site: &Site, out: &Topic, database: &Database) -> usize {
    let undisturbed = site
        .run("run undisturbed.toml --set source.end=latest")
        .expect(3);
    let expected = sorted(undisturbed.stdout.lines());
    assert!(expected.len() > 1000, "only {} alerts", expected.len());
    let line = |alert: &serde_json::Value| {
        let duration = alert["duration"].as_f64().unwrap_or(-1.0);
        format!("{}|{duration}", alert["id"].as_str().unwrap())
    };
    let in_table = sorted(database.select("id, coalesce(duration, -1)", "alerts", ""));
    let is_same = in_table == sorted(undisturbed.events().iter().map(line));
    assert!(
        is_same,
        "the table has {} alerts, not {}",
        in_table.len(),
        expected.len()
    );
    eventually("the topic has just those alerts", || {
        sorted(out.lines().lines()) == expected
    });
    expected.len()
}
