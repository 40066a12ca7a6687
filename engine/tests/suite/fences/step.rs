//! The `geofence` step's keys, references, queries and refreshes, and what `check` says of it.

use super::*;

#[test]
fn faulty_keys_stop_the_start() {
    for (step, words) in [
        ("", "say where the fences come from"),
        ("file = 'missing.json'", "cannot read missing.json"),
        ("file = 'zones'\nid = 'ident'", "ident"),
        ("file = 'zones'\nradius = 'metres'", "metres"),
        ("file = 'zones'\nradius = -1", "must be 0 to"),
        ("file = 'zones'\nradius = nan", "must be 0 to"),
        (
            "file = 'zones'\nradius = true",
            "a number of metres, or the name of a property",
        ),
    ] {
        let site = Site::with_feed(&feed(step));
        site.write("zones", collection(&[("yard", unit_square())]));
        parse(&site, &["0,0"]).expect(2).says(words);
    }
    let site = site_with_fences("", collection(&[("yard", unit_square())]));
    let feed = site.read("feed.toml");
    site.write("feed.toml", feed.replace("name = 'zones'", "name = 'X'"));
    parse(&site, &["0,0"])
        .expect(2)
        .says("already have a field");
    site.write(
        "feed.toml",
        feed.replace("[geometry]\nx = \"x\"\ny = \"y\"\n", ""),
    );
    parse(&site, &["0,0"])
        .expect(2)
        .says("the events have no geometry");
}

#[test]
fn events_are_tested_in_the_fences_reference_whatever_they_are_transformed_to() {
    // In UTM the long northern edge bends towards the pole, by a quarter of a degree.
    let fences = "id\twkt\nplot\tSRID=32631;POLYGON((0 5e6,1e6 5e6,1e6 6e6,0 6e6,0 5e6))\n";
    let site = site_with_fences("", fences);
    let places = ["3,54.1", "3,54.2", "93,0", "-177,-50"];
    let expected = json!([["plot"], [], [], []]);
    assert_eq!(zones(&site, &places), expected);
    let feed = site.read("feed.toml");
    site.write(
        "feed.toml",
        feed.replace("[geometry]", "[geometry]\ntransform_to = 3857"),
    );
    assert_eq!(zones(&site, &places), expected);
}

#[test]
fn a_missing_datum_shift_stops_the_start_unless_it_is_skipped() {
    let site = site_with_fences("", "id\twkt\nyard\tSRID=4035;POLYGON((0 0,1 0,1 1,0 0))\n");
    parse(&site, &["0.6,0.3"])
        .expect(2)
        .says("geometry.skip_datum_shift");
    let feed = site.read("feed.toml");
    site.write(
        "feed.toml",
        feed.replace("[geometry]", "[geometry]\nskip_datum_shift = true"),
    );
    assert_eq!(zones(&site, &["0.6,0.3"]), json!([["yard"]]));
}

#[test]
fn a_record_whose_own_reference_has_no_datum_shift_is_in_no_fence_with_a_warning() {
    let definition = "[format]\nfield_separator = '|'\n[definition]\nfields = [{ name = 'place', type = 'geometry' }]\n";
    let site = site_with_fences("", collection(&[("yard", unit_square())]));
    site.write(
        "feed.toml",
        site.read("feed.toml").replace(DEFINITION, definition),
    );
    site.write(
        "input",
        "SRID=4035;POINT(0.5 0.5)\nLINESTRING(-1 0.5,2 0.5)\n",
    );
    let ran = site.run("parse --feed feed.toml input").expect(0);
    let events = ran
        .says("some events cannot be tested against the fences")
        .events();
    assert_eq!(
        [&events[0]["zones"], &events[1]["zones"]],
        [&json!([]), &json!(["yard"])]
    );
}

#[test]
fn check_counts_the_fences_and_the_sampled_events_in_them() {
    let site = site_with_fences(
        "",
        collection(&[("a", unit_square()), ("b", unit_square())]),
    );
    let source = "name = 'ships'\n[source]\ntype = 'file'\npaths = ['input']\n";
    site.write("feed.toml", source.to_owned() + &site.read("feed.toml"));
    site.write("input", "1,0.5,0.5\n2,5,5\n3,,\n");
    let ran = site.run("check feed.toml").expect(0);
    let ran = ran.says("step `zones` has 2 fences; 1 of 3 sampled events fall in one");
    assert!(!ran.stderr.contains("no sampled event"));
    site.write("input", "2,5,5\n");
    site.run("check feed.toml")
        .expect(0)
        .says("no sampled event falls in a fence of step `zones`");
}

#[test]
fn fences_come_from_a_postgis_query() {
    let database = Database::shared();
    // Sinks in other tests take this lock to create the extension.
    database.rows("SELECT pg_advisory_xact_lock(hashtext('geosluice')); CREATE EXTENSION IF NOT EXISTS postgis");
    let site_with_query = |rows: &str| {
        let query = format!("SELECT * FROM (VALUES {rows}) AS zones (gid, metres, area)");
        let keys = "id = 'gid'\nradius = 'metres'";
        Site::with_feed(&feed(&format!(
            "url = '{}'\nquery = \"{query}\"\n{keys}",
            database.url
        )))
    };
    let site = site_with_query(
        "(1, NULL, ST_MakeEnvelope(155000, 463000, 156000, 464000, 28992)), \
         (2, 1000, ST_SetSRID(ST_Point(155000, 463000), 28992))",
    );
    let places = ["5.3945,52.1597", "5.3857,52.1597", "5,52"];
    assert_eq!(zones(&site, &places), json!([["1", "2"], ["2"], []]));

    let site = site_with_query("(3, 0, 'POLYGON((0 0,1 1,1 0,0 1,0 0))'::geometry)");
    parse(&site, &places)
        .expect(2)
        .says("the fence `3` is an invalid polygon");
}

#[test]
fn changed_fences_are_swapped_in_and_faulty_ones_are_not() {
    let topic = Topic::new(1);
    let site = Site::with_feed(&(topic.feed("") + &feed("file = 'zones'\nrefresh = '100ms'")));
    site.write("zones", "id\twkt\nold\tPOLYGON((0 0,1 0,1 1,0 0))\n");
    let running = site.start("run feed.toml");
    let next_zones = || {
        let count = json_lines(&running.stdout()).len();
        topic.send(["1,0.6,0.3"]);
        running.await_events(count + 1);
        json_lines(&running.stdout())[count]["zones"].clone()
    };
    assert_eq!(next_zones(), json!(["old"]));
    for (rows, words) in [
        (
            "new\tSRID=3857;POLYGON((0 0,1e5 0,1e5 1e5,0 0))\n",
            "loaded the changed table",
        ),
        ("bow\tPOLYGON((0 0,1 1,1 0,0 1,0 0))\n", "the fence `bow`"),
        ("", "it has no fences"),
    ] {
        site.write("next", format!("id\twkt\n{rows}"));
        std::fs::rename(site.path("next"), site.path("zones")).unwrap();
        running.wait_until(words, || running.stderr().contains(words));
        assert_eq!(next_zones(), json!(["new"]));
    }
    running.stop().expect(0);
}
