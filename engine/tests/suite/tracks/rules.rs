//! Which alerts a sequence of fixes raises.

use super::*;

fn visits(keys: &str, input: &[String]) -> Vec<String> {
    brief(
        &parse_alerts(&format!("{GEOFENCE}{keys}"), &input.concat())
            .expect(0)
            .events(),
    )
}

#[test]
fn a_parked_vehicle_that_jitters_across_a_border_enters_once_and_never_exits() {
    // A ten-thousandth of a degree is 11 metres.
    let jitter = |second| fix("a", second, if second % 2 == 0 { 0.9999 } else { 1.0001 });
    let input: Vec<_> = (0..100).map(jitter).collect();
    assert_eq!(
        visits(&format!("{VISITS}margin = 20"), &input),
        ["enter a 0 yard"]
    );
    assert_eq!(visits(VISITS, &input).len(), 100);
}

#[test]
fn an_upload_of_old_fixes_raises_nothing_and_is_counted() {
    let mut input = fix("a", 3600, INSIDE);
    input.extend((0..60).map(|minute| fix("a", minute * 60, (minute % 2) as f64 + 0.5)));
    input += &fix("a", 3660, OUTSIDE);
    let ran = parse_alerts(&format!("{GEOFENCE}{VISITS}{}", gap("10m")), &input).expect(0);
    assert_eq!(
        brief(&ran.events()),
        ["enter a 3600 yard", "exit a 3660 yard for 60"]
    );
    ran.says("some events are late");
}

#[test]
fn a_fix_from_the_future_or_with_no_track_or_time_passes_on_and_changes_nothing() {
    let odd = format!(
        "a,2099-01-01T00:00:00Z,1.5,0.5\n,{},0.5,0.5\na,,1.5,0.5\n",
        time(5)
    );
    let input = [fix("a", 0, INSIDE), odd, fix("a", 10, OUTSIDE)];
    assert_eq!(
        visits(VISITS, &input),
        ["enter a 0 yard", "exit a 10 yard for 10"]
    );

    let site = site("", &format!("{GEOFENCE}{VISITS}"));
    site.write("data", input.concat());
    let events = site.run("parse --feed feed.toml data").expect(0).events();
    let zones: Value = events.iter().map(|event| event["zones"].clone()).collect();
    assert_eq!(zones, json!([["yard"], [], ["yard"], [], []]));
}

#[test]
fn one_event_raises_exits_crosses_enters_and_dwells_each_by_fence_and_step_by_step() {
    let keys = "alerts = ['dwell', 'enter', 'cross', 'exit']\ndwell = '1m'\n";
    let site = site("", &format!("{}{GEOFENCE}{keys}", gap("30s")));
    let fences = [
        ("wide", 0.0, 9.0),
        ("e2", 4.0, 5.0),
        ("e1", 4.0, 6.0),
        ("c", 2.0, 3.0),
        ("x", 0.0, 1.0),
    ];
    site.write("zones.json", zones(&fences));
    site.write(
        "data",
        fix("a", 0, 0.5) + &fix("a", 60, 4.5) + &fix("b", 61, 8.0),
    );
    let alerts = site
        .run("parse --feed feed.toml --stream alerts data")
        .expect(0)
        .events();
    let expected = [
        "enter a 0 wide",
        "enter a 0 x",
        "gap_start a 30",
        "gap_end a 60 for 60",
        "exit a 60 x for 60",
        "cross a 60 c",
        "enter a 60 e1",
        "enter a 60 e2",
        "dwell a 60 wide for 60",
        "enter b 61 wide",
    ];
    assert_eq!(brief(&alerts), expected);
}

#[test]
fn alerts_of_one_time_have_ids_of_their_own_and_the_same_in_every_run() {
    let input: String = [INSIDE, OUTSIDE, INSIDE, OUTSIDE]
        .map(|x| fix("a", 0, x))
        .concat();
    let ids = || {
        let alerts = parse_alerts(&format!("{GEOFENCE}{VISITS}"), &input)
            .expect(0)
            .events();
        Vec::from_iter(
            alerts
                .iter()
                .map(|alert| alert["id"].as_str().unwrap().to_owned()),
        )
    };
    assert_eq!(std::collections::BTreeSet::from_iter(ids()).len(), 4);
    assert_eq!(ids(), ids());
}

#[test]
fn a_null_neither_breaks_a_hold_nor_ends_an_incident_and_a_fault_is_a_reject() {
    let step = "[[steps]]\ntype = 'incident'\nopen = '10 / nullif(x, 7) < 2'\nhold = '20s'\n";
    let xs = [6.0, 7.0, 6.0, 7.0, 0.0, 6.0, 1.0, 6.0];
    let input: String = (0..)
        .zip(xs)
        .map(|(index, x)| fix("a", 10 * index, x))
        .collect();
    let ran = parse_alerts(step, &input).expect(3);
    assert_eq!(
        brief(&ran.events()),
        ["incident_start a 20", "incident_end a 60 for 40"]
    );
    ran.says("7 events, 1 rejects, 2 alerts");
}

#[test]
fn motion_and_an_incident_find_speeding_and_each_alert_has_the_fields_that_its_step_sees() {
    let steps = format!(
        "{GEOFENCE}{VISITS}[[steps]]\ntype = 'motion'\n[[steps]]\ntype = 'incident'\nopen = 'motion_speed > 30'\n\
         [[steps]]\ntype = 'filter'\nwhere = 'false'\n[alerts]\nfields = ['motion_seconds', 'ZONES']\n"
    );
    let input = fix("a", 0, 0.5) + &fix("a", 10, 0.51) + &fix("a", 100, 0.511);
    let alerts = parse_alerts(&steps, &input).expect(0).events();
    assert_eq!(
        brief(&alerts),
        [
            "enter a 0 yard",
            "incident_start a 10",
            "incident_end a 100 for 90"
        ]
    );
    let seconds: Value = alerts
        .iter()
        .map(|alert| alert["motion_seconds"].clone())
        .collect();
    assert_eq!(seconds, json!([null, 10.0, 90.0]));
    assert!(alerts.iter().all(|alert| alert["zones"] == json!(["yard"])));
}

#[test]
fn a_gap_starts_with_the_fields_of_the_last_event_whatever_their_types() {
    let ddl = "n BIGINT, t TIMESTAMP, b BOOLEAN, d DATE, m DECIMAL(9,2), f FLOAT, \
               s STRUCT<a: ARRAY<INT>, c: STRING>, k MAP<STRING, DOUBLE>";
    let tags = "[[steps]]\ntype = 'compute'\nfields = [{ name = 'n', expression = 'n', tag = 'track_id' }, \
                { name = 't', expression = 't', tag = 'time_start' }]\n";
    let feed = format!(
        "[format]\ntype = 'json'\nschema = '{ddl}'\n{tags}{}[alerts]\nfields = 'b, d, m, f, s, k'",
        gap("1m")
    );
    let first = json!({
        "n": 7, "t": time(0), "b": true, "d": "2024-02-29", "m": 1.25, "f": 0.5,
        "s": { "a": [1, null, 3], "c": "é" }, "k": { "one": 1.5, "none": null },
    });
    let site = Site::with_feed(&feed);
    site.write(
        "data",
        json!([first, { "n": 7, "t": time(100) }]).to_string(),
    );
    let alerts = site
        .run("parse --feed feed.toml --stream alerts data")
        .expect(0)
        .events();
    assert_eq!(alerts[0]["track_id"], 7);
    for name in ["b", "d", "m", "f", "s", "k"] {
        assert_eq!(alerts[0][name], first[name], "{name}");
        assert_eq!(alerts[1][name], Value::Null, "{name}");
    }
}

#[test]
fn a_feed_with_too_many_tracks_stops_and_says_so() {
    let input: String = (0..11)
        .map(|track| fix(&track.to_string(), 0, 0.5))
        .collect();
    parse_alerts(&(gap("1m") + "[tracks]\nlimit = 11"), &input).expect(0);
    let ran = parse_alerts(&(gap("1m") + "[tracks]\nlimit = 10"), &input);
    ran.expect(1)
        .says("the step `gap` has more than 10 tracks")
        .says("tracks.limit");
}
