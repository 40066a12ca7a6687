//! Which sinks a reject is for, and where a replay sends it.

use serde_json::json;

use super::{BOUNDED, Setup, named, range};
use crate::support::*;

#[test]
fn a_reject_is_replayed_to_the_sinks_that_lack_it_and_to_no_other() {
    let setup = Setup::new(1);
    let definition = "[definition]\nfields = [{ name = 'id', type = 'long' }, { name = 'speed', type = 'double' }]\n";
    let write_feed = |format: &str, sinks: &[String]| {
        let rest = format!("{}[format]\n{format}\n{definition}", sinks.concat());
        setup.site.write("feed.toml", setup.topic.feed(&rest));
    };
    let others = [
        named("archive", LAKE, ""),
        named("out", &setup.out.sink(), ""),
        named("printed", "[sink]\n", ""),
    ];
    write_feed("", &[setup.table("history", ""), others.concat()]);
    setup.site.run(BOUNDED).expect(0);
    let table = &setup.topic.name;
    setup
        .database
        .rows(&format!("ALTER TABLE \"{table}\" ALTER speed SET NOT NULL"));
    setup.topic.send(["0,5", "1,", "2;5"]);
    let ran = setup
        .site
        .run(BOUNDED)
        .expect(3)
        .says("2 rejects")
        .says("the sink `history` rejected");
    assert_eq!(ran.ids(), [0, 1]);
    let rejects = setup.topic.rejects(&setup.site);
    let sinks: Vec<_> = rejects
        .iter()
        .map(|reject| json!([reject["raw"], reject["sink"]]))
        .collect();
    assert_eq!(json!(sinks), json!([["2;5", null], ["1,", "history"]]));

    // With its sink gone, a reject goes nowhere.
    write_feed("", &others);
    let ran = setup
        .replay()
        .expect(3)
        .says("are for the sink `history`, which the feed does not have");
    assert_eq!(ran.ids(), [0; 0]);

    setup.database.rows(&format!(
        "ALTER TABLE \"{table}\" ALTER speed DROP NOT NULL"
    ));
    write_feed("", &[setup.table("renamed", ""), others.concat()]);
    let ran = setup
        .replay()
        .expect(3)
        .says("the sink `renamed`: 1 events, 1 still rejected");
    assert_eq!(ran.ids(), [0; 0]);
    assert_eq!(setup.table_ids(), [0, 1]);

    write_feed(
        "field_separator = ';'",
        &[setup.table("renamed", ""), others.concat()],
    );
    assert_eq!(setup.replay().expect(0).ids(), [2]);
    assert_eq!(setup.replay().expect(0).ids(), [0; 0]);
    assert_eq!(setup.table_ids(), [0, 1, 2]);
    assert_eq!(setup.lake_ids(), [0, 1, 2]);
    setup.out.await_ids([0, 1, 2]);
}

#[test]
fn a_record_that_is_rejected_again_in_a_backfill_is_replayed_to_each_sink_once() {
    let setup = Setup::new(1);
    setup.write_feed(&[named("out", &setup.out.sink(), "")]);
    setup.topic.send(["0,1,2", "1;1;2"]);
    setup.site.run(BOUNDED).expect(3);
    setup.write_feed(&[
        named("out", &setup.out.sink(), ""),
        setup.table("history", ""),
    ]);
    setup
        .site
        .run("seek feed.toml --sink history --to earliest")
        .expect(0);
    setup.site.run(BOUNDED).expect(3);
    assert_eq!(setup.topic.rejects(&setup.site).len(), 2);

    let replay = format!(
        "replay feed.toml {}.rejects.jsonl --set format.field_separator=;",
        setup.topic.name
    );
    let ran = setup.site.run(&replay).expect(0);
    ran.says("`out`: 1 events, 0 still rejected, 0 seen before, 0 read again")
        .says("`history`: 1 events, 0 still rejected, 0 seen before, 1 read again");
    assert_eq!(setup.table_ids(), [0, 1]);
    setup.out.await_ids([0, 1]);
}

#[test]
fn a_record_that_only_a_backfill_rejects_is_not_replayed_to_the_sink_that_has_it() {
    let setup = Setup::new(1);
    setup.write_feed(&[
        named("out", &setup.out.sink(), ""),
        setup.table("history", ""),
    ]);
    setup.topic.send_ids(0..2);
    setup.site.run(BOUNDED).expect(0);
    setup
        .database
        .rows(&format!("TRUNCATE \"{}\"", setup.topic.name));
    setup
        .site
        .run("seek feed.toml --sink history --to earliest")
        .expect(0);
    setup.topic.send_ids(2..4);
    setup
        .site
        .run(&format!("{BOUNDED} --set format.field_separator=;"))
        .expect(3);

    setup
        .replay()
        .expect(0)
        .says("`out`: 2 events")
        .says("`history`: 4 events");
    assert_eq!(setup.table_ids(), range(4));
    setup.out.await_ids(range(4));
}

#[test]
fn a_stop_at_one_sink_s_refusal_holds_every_sink_before_it() {
    let setup = Setup::new(1);
    let mercator = named("printed", "[sink]\n", "transform_to = 3857");
    setup.write_feed(&[
        setup.table("history", ""),
        mercator,
        "[rejects]\nstop = true\n".into(),
    ]);
    setup.topic.send(["0,1,2", "1,0,90", "2,1,2"]);
    for wanted in [vec![0], vec![]] {
        let ran = setup
            .site
            .run(BOUNDED)
            .expect(1)
            .says("the sink `printed`: stopped, as rejects.stop asks");
        assert_eq!(ran.ids(), wanted);
        assert_eq!(setup.table_ids(), [0]);
    }
}
