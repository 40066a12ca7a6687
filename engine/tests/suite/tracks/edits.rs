//! What an edit of the feed, a `seek`, a replay and `rejects.stop` mean for the tracks.

use super::*;

fn alerts_of_run(site: &Site) -> Vec<String> {
    brief(&site.run(RUN_TO_END).expect(0).events())
}

#[test]
fn editing_adding_or_removing_a_step_keeps_the_tracks_of_the_others() {
    let topic = Topic::new(1);
    let site = site("", "");
    let run_with = |steps: String, fixes: String| {
        site.write("feed.toml", topic.feed("") + FIXES + PRINT_ALERTS + &steps);
        send(&topic, 0, [fixes]);
        alerts_of_run(&site)
    };
    let visits = format!("{GEOFENCE}{VISITS}");
    let incident = "[[steps]]\ntype = 'incident'\nopen = 'x < 1'\n";
    let first = run_with(visits.clone() + incident, fix("a", 0, INSIDE));
    assert_eq!(first, ["enter a 0 yard", "incident_start a 0"]);
    let edited = format!("{}{visits}margin = 5\n[alerts]\nfields = 'x'", gap("1h"));
    assert_eq!(run_with(edited, fix("a", 10, INSIDE)), [""; 0]);
    let last = run_with(
        gap("1m") + &visits + incident + "[alerts]\nfields = 't, y'",
        fix("a", 100, OUTSIDE),
    );
    assert_eq!(
        last,
        [
            "gap_start a 70",
            "gap_end a 100 for 90",
            "exit a 100 yard for 100"
        ]
    );
}

#[test]
fn seek_starts_the_tracks_anew_and_says_so() {
    let topic = Topic::new(2);
    let site = site(
        &topic.feed(""),
        &format!("{GEOFENCE}{VISITS}{PRINT_ALERTS}"),
    );
    send(&topic, 1, [fix("a", 0, INSIDE)]);
    let first = site.run(RUN_TO_END).expect(0).events();
    site.run("seek feed.toml --to latest")
        .expect(0)
        .says("the track state is reset");
    send(&topic, 1, [fix("a", 10, INSIDE)]);
    assert_eq!(alerts_of_run(&site), ["enter a 10 yard"]);
    assert_eq!(
        site.run(&format!("{RUN_TO_END} --from-start"))
            .expect(0)
            .events(),
        first
    );
}

#[test]
fn a_replayed_record_gets_its_fences_and_raises_nothing() {
    let topic = Topic::new(1);
    let divide = "[[steps]]\ntype = 'filter'\nwhere = '1 / (x - 0.5) <> 0'\n";
    let sinks = "[sinks.events]\n[sinks.alerts]\nstream = 'alerts'\n";
    let site = site(
        &topic.feed(""),
        &format!("{divide}{GEOFENCE}{VISITS}{sinks}"),
    );
    send(&topic, 0, [fix("a", 0, OUTSIDE), fix("a", 10, INSIDE)]);
    site.run(RUN_TO_END).expect(3);
    site.write("feed.toml", site.read("feed.toml").replace(divide, ""));
    let replayed = site
        .run(&format!("replay feed.toml {}.rejects.jsonl", topic.name))
        .expect(0)
        .events();
    assert_eq!(replayed.len(), 1);
    assert_eq!(replayed[0]["zones"], json!(["yard"]));
}

#[test]
fn a_stop_at_a_reject_raises_each_alert_before_it_once_and_none_after_it() {
    let topic = Topic::new(1);
    let steps = format!(
        "{GEOFENCE}{VISITS}{}{PRINT_ALERTS}[rejects]\nstop = true",
        gap("1m")
    );
    let site = site(&topic.feed(""), &steps);
    let fixes = [
        fix("a", 0, INSIDE),
        fix("b", 0, INSIDE),
        "bad".into(),
        fix("a", 10, OUTSIDE),
        fix("c", 10, INSIDE),
    ];
    send(&topic, 0, fixes);
    let stopped = site.run(RUN_TO_END).expect(1);
    assert_eq!(
        brief(&stopped.events()),
        ["enter a 0 yard", "enter b 0 yard"]
    );
    let rest = site
        .run(&format!("{RUN_TO_END} --set rejects.stop=false"))
        .expect(3);
    assert_eq!(
        brief(&rest.events()),
        ["exit a 10 yard for 10", "enter c 10 yard"]
    );
}
