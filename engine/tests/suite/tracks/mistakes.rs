//! A feed file that cannot work is refused, with the key at fault.

use super::*;

#[test]
fn each_mistake_stops_the_start_and_says_what_to_do() {
    let incident = "[[steps]]\ntype = 'incident'\n";
    let mistakes = [
        (format!("{GEOFENCE}alerts = ['entry']"), "enter"),
        (format!("{GEOFENCE}alerts = ['gap_start']"), "gap_start"),
        (format!("{GEOFENCE}alerts = ['dwell']"), "dwell = \"10m\""),
        (
            format!("{GEOFENCE}{VISITS}dwell = '1m'"),
            "add \"dwell\" to alerts",
        ),
        (format!("{GEOFENCE}{VISITS}margin = -1"), "expected metres"),
        (format!("{GEOFENCE}{VISITS}margin = '30m'"), "margin = 30"),
        (format!("{GEOFENCE}{VISITS}radius = '500m'"), "radius = 500"),
        (
            gap("1m") + PRINT_ALERTS + "where = 'x > 1'",
            "alerts.fields",
        ),
        (format!("{GEOFENCE}margin = 5"), "this key is for alerts"),
        ("[[steps]]\ntype = 'gap'".into(), "after = \"10m\""),
        (gap("8d"), "tracks.forget"),
        (gap("1m") + &gap("2m"), "give each step its own name"),
        (gap("1m") + "[tracks]\nforget = 7", "\"7d\""),
        (
            gap("1m") + "[alerts]\nfields = ['speed']",
            "has a field `speed` in its input",
        ),
        (
            gap("1m") + "[alerts]\nfields = ['id']",
            "already have a built-in column `id`",
        ),
        (
            gap("1m") + PRINT_ALERTS + "format = 'original'",
            "no original message",
        ),
        (incident.into(), "open = "),
        (format!("{incident}open = 'x + 1'"), "expected a condition"),
        (
            format!("{incident}open = 'x > 1'\nclose = 'z < 1'"),
            "close",
        ),
        (PRINT_ALERTS.into(), "no step raises alerts"),
        (GEOFENCE.into(), "--stream: no step raises alerts"),
    ];
    for (steps, advice) in mistakes {
        parse_alerts(&steps, &fix("a", 0, 0.5))
            .expect(2)
            .says(advice);
    }
}

#[test]
fn a_missing_tag_or_geometry_is_named() {
    let motion = "[[steps]]\ntype = 'motion'\n";
    for (removed, advice) in [
        (", tag = \"time_start\"", "needs the tag time_start"),
        ("[geometry]\nx = \"x\"\ny = \"y\"", "no geometry"),
    ] {
        let site = Site::with_feed(&(FIXES.replace(removed, "") + motion));
        site.run("parse --feed feed.toml").expect(2).says(advice);
    }
}

#[test]
fn a_feed_whose_alerts_no_sink_takes_does_not_run() {
    let site = site(
        "name = 'a'\n[source]\ntype = 'file'\npaths = 'data'\n",
        &gap("1m"),
    );
    site.write("data", fix("a", 0, 0.5));
    for command in ["run", "check"] {
        site.run(&format!("{command} feed.toml"))
            .expect(2)
            .says("stream = \"alerts\"");
    }
}
