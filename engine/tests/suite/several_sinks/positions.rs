//! How each sink keeps its own position, as sinks are added, renamed, moved back and removed.

use serde_json::json;

use super::{BOUNDED, Setup, named, range};
use crate::support::*;

#[test]
fn after_a_kill_each_sink_goes_on_from_its_own_position() {
    let setup = Setup::new(3);
    let second = Topic::new(1);
    setup.write_feed(&[
        named("quick", &setup.out.sink(), ""),
        named("also", &second.sink(), "commit_interval = '1s'"),
        named("archive", LAKE, "commit_interval = '1h'"),
        setup.table("history", "commit_interval = '200ms'"),
    ]);
    let running = setup.site.start("run feed.toml");
    setup.topic.send_ids(0..500);
    setup.out.await_ids(range(500));
    second.await_ids(range(500));
    running.wait_until("the table has them", || setup.table_ids().len() == 500);
    running.signal("KILL");
    running.wait();
    assert_eq!(setup.lake_ids(), [0; 0]);
    assert_eq!(
        setup.topic.committed(),
        0,
        "the group shows the lowest sink"
    );

    setup.topic.send_ids(500..600);
    let ran = setup.site.run(BOUNDED).expect(0);
    ran.says("`archive` took 600")
        .says("`history` took 100")
        .says("`quick` took 100");
    setup.out.await_ids(range(600));
    second.await_ids(range(600));
    assert_eq!(setup.table_ids(), range(600));
    assert_eq!(setup.lake_ids(), range(600));
    assert_eq!(setup.topic.committed(), 600);
}

#[test]
fn a_bounded_run_ends_when_a_new_sink_has_nothing_to_read_in_some_partitions() {
    let setup = Setup::new(4);
    setup.write_feed(&[]);
    setup.topic.send_ids(0..8);
    setup.site.run(BOUNDED).expect(0).says("8 events");

    let lake = named("lake", LAKE, "");
    setup.write_feed(std::slice::from_ref(&lake));
    setup.site.run(BOUNDED).expect(0).says(" 0 events");

    setup.topic.send_ids(8..9);
    setup.write_feed(&[lake, setup.table("table", "")]);
    setup.site.run(BOUNDED).expect(0);
    assert_eq!(setup.lake_ids(), [8]);
    assert_eq!(setup.table_ids(), [8]);

    let other_lake = named("other", &LAKE.replace("lake", "other"), "");
    setup.write_feed(&[other_lake, named("out", &setup.out.sink(), "")]);
    setup.site.run(BOUNDED).expect(0).says(" 0 events");
}

#[test]
fn a_sink_keeps_its_position_when_it_is_moved_renamed_or_joined_by_others() {
    let setup = Setup::new(2);
    setup.write_feed(&[setup.out.sink()]);
    setup.topic.send_ids(0..100);
    setup.site.run(BOUNDED).expect(0);

    setup.write_feed(&[
        named("first", &setup.out.sink(), ""),
        setup.table("added", ""),
        named("printed", "[sink]\n", ""),
    ]);
    setup.topic.send_ids(100..150);
    let ran = setup.site.run(BOUNDED).expect(0);
    assert_eq!(sorted(ran.ids()), Vec::from_iter(100..150));
    ran.says("the sink `added` is new, and starts at the feed's current position");
    assert_eq!(setup.table_ids(), Vec::from_iter(100..150));

    // While one sink is moved back, the others are renamed and put in another order.
    let seek = setup
        .site
        .run("seek feed.toml --sink printed --to earliest")
        .expect(0);
    seek.says("the sink `printed`: the rows of up to 150 messages will be written again");
    setup.write_feed(&[
        named("c", "[sink]\n", ""),
        setup.table("b", ""),
        named("a", &setup.out.sink(), ""),
    ]);
    setup.topic.send_ids(150..160);
    assert_eq!(sorted(setup.site.run(BOUNDED).expect(0).ids()), range(160));
    assert_eq!(setup.table_ids(), Vec::from_iter(100..160));
    setup.out.await_ids(range(160));

    setup.write_feed(&[setup.out.sink()]);
    setup.topic.send_ids(160..170);
    setup.site.run(BOUNDED).expect(0);
    setup.out.await_ids(range(170));
}

#[test]
fn a_sink_never_takes_over_the_position_of_one_like_it() {
    let setup = Setup::new(1);
    let printer = |name| named(name, "[sink]\n", &format!("select = 'id AS {name}'"));
    setup.write_feed(&[
        printer("ahead"),
        printer("behind"),
        named("other", LAKE, ""),
    ]);
    setup.topic.send_ids(0..3);
    setup.site.run(BOUNDED).expect(0);
    setup
        .site
        .run("seek feed.toml --sink behind --to earliest")
        .expect(0);

    setup.write_feed(&[printer("behind"), named("other", LAKE, "")]);
    let events = setup.site.run(BOUNDED).expect(0).events();
    assert_eq!(
        json!(events),
        json!([{ "behind": 0 }, { "behind": 1 }, { "behind": 2 }])
    );
}

#[test]
fn a_sink_that_returns_catches_up_or_is_told_what_it_has_missed() {
    let mut setup = Setup::new(1);
    let all = [
        named("archive", LAKE, ""),
        setup.table("history", ""),
        named("out", &setup.out.sink(), ""),
    ];
    setup.write_feed(&all);
    setup.topic.send_ids(0..10);
    setup.site.run(BOUNDED).expect(0);
    setup.write_feed(&all[..1]);
    setup.topic.add_partition();
    setup.topic.send_ids(10..20);
    setup.site.run(BOUNDED).expect(0);

    setup.write_feed(&all);
    let refused = setup
        .site
        .run(BOUNDED)
        .expect(1)
        .says("the sink `out`: since this sink was last written");
    setup.site.follow_advice(&refused, 0).expect(0);
    setup.site.run(BOUNDED).expect(0);
    setup.out.await_ids(range(20));
    assert_eq!(setup.table_ids(), range(20));
    assert_eq!(setup.lake_ids(), range(20));
}

#[test]
fn a_sink_that_returns_to_a_feed_which_has_gone_back_is_told_what_it_would_repeat() {
    let setup = Setup::new(1);
    let all = [
        named("printed", "[sink]\n", ""),
        named("out", &setup.out.sink(), ""),
    ];
    setup.write_feed(&all);
    setup.topic.send_ids(0..10);
    setup.site.run(BOUNDED).expect(0);
    setup.write_feed(&all[..1]);
    setup.site.run("seek feed.toml --to earliest").expect(0);

    setup.write_feed(&all);
    let refused = setup
        .site
        .run(BOUNDED)
        .expect(1)
        .says("later offsets than the group has committed");
    setup.site.follow_advice(&refused, 0).expect(0);
    assert_eq!(setup.site.run(BOUNDED).expect(0).ids(), range(10));
    setup.out.await_ids(range(10));
}

#[test]
fn a_first_start_that_only_one_sink_has_committed_is_no_loss() {
    let setup = Setup::new(1);
    setup.write_feed(&[setup.table("history", "")]);
    setup.site.run(BOUNDED).expect(0);
    // This is all that a kill leaves, just after the table has stored its start.
    setup.topic.delete_group();
    std::fs::remove_file(setup.site.path(&format!("{}.state.json", setup.topic.name))).unwrap();

    setup.write_feed(&[
        setup.table("history", ""),
        named("out", &setup.out.sink(), ""),
    ]);
    setup.topic.send_ids(0..10);
    setup.site.run(BOUNDED).expect(0);
    assert_eq!(setup.table_ids(), range(10));
    setup.out.await_ids(range(10));
}

#[test]
fn a_dropped_table_and_expired_offsets_are_put_right_sink_by_sink() {
    let setup = Setup::new(1);
    setup.write_feed(&[
        named("out", &setup.out.sink(), ""),
        setup.table("history", ""),
    ]);
    setup.topic.send_ids(0..10);
    setup.site.run(BOUNDED).expect(0);

    setup
        .database
        .rows(&format!("DROP TABLE \"{}\"", setup.topic.name));
    let refused = setup
        .site
        .run(BOUNDED)
        .expect(1)
        .says("the sink `history`: the table");
    setup.site.follow_advice(&refused, 0).expect(0);

    // The two sinks stand at different offsets now, which only the state file still knows of the first.
    setup.topic.delete_group();
    let refused = setup
        .site
        .run(BOUNDED)
        .expect(1)
        .says("have expired or were deleted");
    setup.site.follow_advice(&refused, 0).expect(0);
    setup.site.run(BOUNDED).expect(0);
    assert_eq!(setup.table_ids(), range(10));
    setup.out.await_ids(range(10));
}

#[test]
fn files_reach_each_sink_once_and_one_can_be_backfilled() {
    let database = Database::shared();
    let name = unique("files");
    let site = Site::new();
    let write_feed = |sinks: &str| {
        let source = "[source]\ntype = 'file'\npaths = '*.csv'";
        site.write(
            "feed.toml",
            format!("name = '{name}'\n{source}\n{sinks}{DEFINITION}"),
        );
    };
    let lines = |ids: std::ops::Range<i64>| ids.map(record).collect::<String>();
    site.write("a.csv", lines(0..10));
    write_feed(LAKE);
    site.run("run feed.toml").expect(0);

    write_feed(
        &(named("archive", LAKE, "")
            + &named("history", &database.sink(&name), "")
            + "[sinks.printed]\n"),
    );
    site.write("a.csv", lines(0..15));
    site.write("b.csv", lines(15..20));
    let ran = site
        .run("run feed.toml")
        .expect(0)
        .says("the sink `history` is new");
    assert_eq!(ran.ids(), Vec::from_iter(10..20));
    assert_eq!(database.ids(&name), Vec::from_iter(10..20));

    site.run("seek feed.toml --sink printed --to earliest")
        .expect(0);
    site.write("b.csv", lines(15..25));
    assert_eq!(site.run("run feed.toml").expect(0).ids(), range(25));
    assert_eq!(site.run("run feed.toml").expect(0).ids(), [0; 0]);
    assert_eq!(database.ids(&name), Vec::from_iter(10..25));
    assert_eq!(parquet_ids(&site.path("lake")), range(25));

    // The table is away while a file is loaded. It returns after another has moved, and one sink is backfilled.
    let all_sinks = site.read("feed.toml");
    write_feed(LAKE);
    site.write("c.csv", lines(25..30));
    site.run("run feed.toml").expect(0);
    site.write("feed.toml", all_sinks.replace("'*.csv'", "'**/*.csv'"));
    std::fs::create_dir(site.path("done")).unwrap();
    std::fs::rename(site.path("b.csv"), site.path("done/b.csv")).unwrap();
    site.run("seek feed.toml --sink printed --to earliest")
        .expect(0);
    assert_eq!(sorted(site.run("run feed.toml").expect(0).ids()), range(30));
    assert_eq!(database.ids(&name), Vec::from_iter(10..30));
    assert_eq!(parquet_ids(&site.path("lake")), range(30));
}

#[test]
fn the_advice_for_filling_one_sink_leaves_the_others_alone() {
    let setup = Setup::new(1);
    setup.write_feed(&[setup.table("history", ""), named("archive", LAKE, "")]);
    setup.topic.send_ids(0..10);
    setup.site.run(BOUNDED).expect(0);

    let mut sinks = vec![
        setup.table("history", ""),
        named("archive", LAKE, "transform_to = 3857"),
    ];
    setup.write_feed(&sinks);
    let refused = setup.site.run(BOUNDED).expect(2).says("Name a new folder");
    sinks[1] = sinks[1].replace("'lake'", "'mercator'");
    setup.write_feed(&sinks);
    setup.site.follow_advice(&refused, 0).expect(0);

    setup.site.run(BOUNDED).expect(0);
    assert_eq!(parquet_ids(&setup.site.path("mercator")), range(10));
    assert_eq!(setup.table_ids(), range(10));

    sinks.push(named("late", &setup.out.sink(), ""));
    setup.write_feed(&sinks);
    setup
        .site
        .run("check feed.toml")
        .expect(0)
        .says("the sink `late` is new");
    let seek = setup
        .site
        .run("seek feed.toml --sink late --to earliest")
        .expect(0);
    assert!(!seek.stderr.contains("written again"), "{}", seek.stderr);
    setup.site.run(BOUNDED).expect(0);
    setup.out.await_ids(range(10));
}
