//! One feed with several sinks: what each gets, and how each keeps its own position.

use rdkafka::Message;
use serde_json::{Value, json};

use crate::support::*;

const BOUNDED: &str = "run feed.toml --set source.end=latest";

/// Turns the text of a `[sink]` into a `[sinks.NAME]`, with further keys.
fn named(name: &str, sink: &str, keys: &str) -> String {
    format!(
        "{}{keys}\n",
        sink.replace("[sink]", &format!("[sinks.{name}]"))
    )
}

fn range(end: i64) -> Vec<i64> {
    (0..end).collect()
}

/// A topic, and a Kafka topic, a folder and a table to deliver it to.
struct Setup {
    topic: Topic,
    out: Topic,
    database: Database,
    site: Site,
}

impl Setup {
    fn new(partitions: i32) -> Self {
        Self {
            topic: Topic::new(partitions),
            out: Topic::new(1),
            database: Database::shared(),
            site: Site::new(),
        }
    }

    fn write_feed(&self, sinks: &[String]) {
        // A second lane would cause a rebalance, at which every sink commits.
        let source = "consumers = 1\nproperties.'session.timeout.ms' = 3000\n";
        let feed = self.topic.feed(&format!("{source}{}", sinks.concat()));
        self.site.write("feed.toml", feed + DEFINITION);
    }

    fn table(&self, name: &str, keys: &str) -> String {
        named(name, &self.database.sink(&self.topic.name), keys)
    }

    fn table_ids(&self) -> Vec<i64> {
        self.database.ids(&self.topic.name)
    }

    fn lake_ids(&self) -> Vec<i64> {
        parquet_ids(&self.site.path("lake"))
    }

    fn replay(&self) -> Ran {
        self.site.run(&format!(
            "replay feed.toml {}.rejects.jsonl",
            self.topic.name
        ))
    }
}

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
    ran.says("the sink `added` is new, and starts where the feed stands");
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
        .says("later offsets than the group has now");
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
fn each_sink_gets_what_it_would_get_alone() {
    let topic = Topic::new(1);
    topic.send([
        "1,POINT (5.25 52.5)",
        "2,\"LINESTRING (179 10, 181 12)\"",
        "3,POINT (0 90)",
        "4,",
    ]);
    let keys = [
        "format = 'geojson'",
        "format = 'json'",
        "format = 'json'\ntransform_to = 3832",
        "format = 'esrijson'\ntransform_to = 4326",
        "format = 'csv'\nselect = 'shape AS place, value.id, offset'",
    ];
    let run = |sinks: &str| {
        let definition =
            "fields = [{ name = 'id', type = 'long' }, { name = 'shape', type = 'geometry' }]";
        let feed = topic.feed(&format!(
            "{sinks}\n[geometry]\ntransform_to = 3857\n[definition]\n{definition}"
        ));
        let feed = format!(
            "select = 'id, shape'\n{}",
            feed.replacen(&topic.name, &unique("feed"), 1)
        );
        Site::with_feed(&feed).run(BOUNDED)
    };
    let together = keys.map(|_| Topic::new(1));
    let sinks = (0..).zip(&together).zip(keys);
    let sinks: String = sinks
        .map(|((index, out), keys)| named(&format!("s{index}"), &out.sink(), keys))
        .collect();
    run(&sinks).expect(3).says("3 rejects");

    // No Mercator projection has a pole. That of the Pacific has no edge at longitude 180.
    for ((out, keys), count) in together.iter().zip(keys).zip([4, 3, 3, 4, 3]) {
        let alone = Topic::new(1);
        run(&format!("{}{keys}", alone.sink()));
        eventually("both have their messages", || {
            alone.messages().len() == count && out.messages().len() == count
        });
        assert_eq!(out.lines(), alone.lines(), "{keys}");
    }
    let point = |out: &Topic| json_lines(&out.lines())[0].clone();
    assert_eq!(
        point(&together[0])["geometry"]["coordinates"],
        json!([5.25, 52.5])
    );
    assert_eq!(
        point(&together[1])["shape"]["crs"]["properties"]["name"],
        "EPSG:3857"
    );
}

#[test]
fn a_sink_with_no_transform_still_gets_shapes_cut_at_longitude_180() {
    let sinks = "[sinks.plain]\n[sinks.pacific]\ntype = 'null'\ntransform_to = 3832";
    let definition = "[definition]\nfields = [{ name = 'shape', type = 'geometry' }]";
    let site = Site::with_feed(&format!(
        "name = 'f'\n[source]\ntype = 'file'\npaths = 'data'\n{sinks}\n{definition}"
    ));
    site.write(
        "data",
        "\"LINESTRING (179 10, 181 10)\"\n\"LINESTRING (0 0, 0 91)\"",
    );
    let events = site
        .run("run feed.toml")
        .expect(3)
        .says("1 rejects")
        .events();
    let halves = json!([
        [[179.0, 10.0], [180.0, 10.0]],
        [[-180.0, 10.0], [-179.0, 10.0]]
    ]);
    assert_eq!(events[0]["shape"]["coordinates"], halves);
}

#[test]
fn a_sink_that_passes_empty_messages_on_gives_the_others_none() {
    let topic = Topic::new(1);
    let out = Topic::new(1);
    topic.send(["a", "", "b"]);
    let sinks = named("copy", &out.sink(), "format = 'original'") + "[sinks.printed]\n";
    let site = Site::with_feed(&topic.feed(&format!("{sinks}[format]\ntype = 'text'")));
    let events = site.run(BOUNDED).expect(0).events();
    assert_eq!(json!(events), json!([{ "value": "a" }, { "value": "b" }]));
    eventually("the copies have come", || out.messages().len() == 3);
    assert_eq!(out.messages()[1].payload(), Some(&b""[..]));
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

#[test]
fn a_sink_that_is_down_is_named_holds_up_the_others_and_costs_no_record() {
    let topic = Topic::new(2);
    let out = Topic::new(1);
    let database = Database::own();
    let sinks = named("out", &out.sink(), "") + &named("history", &database.sink("events"), "");
    let site = topic.site(&sinks);
    site.run("check feed.toml")
        .expect(0)
        .says("ok: the sink `out`")
        .says("ok: the sink `history`");
    let running = site.start("run feed.toml --http 0");
    let port = running.http_port();
    let has_metric = |name: &str, sink: &str, value: u64| {
        let line = format!(
            "\ngeosluice_sink_{name}{{feed=\"{}\",sink=\"{sink}\"}} {value}\n",
            topic.name
        );
        http(port, "GET /metrics", "").1.contains(&line)
    };
    topic.send_ids(0..100);
    running.wait_until("both have committed", || {
        has_metric("events_total", "out", 100) && has_metric("events_total", "history", 100)
    });

    database.control("stop");
    topic.send_ids(100..200);
    running.wait_until("it is unhealthy", || {
        http(port, "GET /healthz", "")
            .1
            .contains("delivery to the sink `history` fails")
    });
    assert!(has_metric("healthy", "history", 0) && has_metric("healthy", "out", 1));
    assert!(
        has_metric("lag", "history", 100),
        "{}",
        http(port, "GET /metrics", "").1
    );
    assert!(has_metric("failures_total", "out", 0));
    let status: Value = serde_json::from_str(&http(port, "GET /status", "").1).unwrap();
    let sinks = &status["feeds"][0]["sinks"];
    assert!(
        sinks[0]["trouble"].is_null() && sinks[1]["trouble"].is_string(),
        "{sinks}"
    );

    database.control("start");
    running.wait_until("it has recovered", || {
        has_metric("events_total", "history", 200) && http(port, "GET /readyz", "").0 == 200
    });
    running
        .stop()
        .expect(0)
        .says("200 events")
        .says("the sink `history`: PostgreSQL");
    assert_eq!(database.ids("events"), range(200));
    out.await_ids(range(200));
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
fn parse_shows_what_one_sink_would_get() {
    let sinks = "[sinks.all]\n[sinks.slim]\ntype = 'null'\nselect = 'id'\n";
    let site = Site::with_feed(&format!("{sinks}{DEFINITION}"));
    site.write("data", "7,1,2");
    let columns = |arguments| {
        site.run(arguments).expect(0).events()[0]
            .as_object()
            .unwrap()
            .len()
    };
    assert_eq!(columns("parse --feed feed.toml data"), 4);
    assert_eq!(columns("parse --feed feed.toml --sink slim data"), 1);
}

#[test]
fn faulty_sinks_are_refused_with_their_keys() {
    let lake = |name| named(name, LAKE, "");
    let many: String = (0..33).map(|index| format!("[sinks.s{index}]\n")).collect();
    let cases = [
        (
            "[sink]\n[sinks.a]".into(),
            "use either [sink] or [sinks.NAME]",
        ),
        ("[sinks]".into(), "name from 1 to 32 sinks"),
        (many, "name from 1 to 32 sinks"),
        (
            "[sinks]\ntype = 'null'".into(),
            "line 6: sinks.type: put the keys of each sink in a table",
        ),
        ("[sinks.'a\"b']".into(), "give the sink a name of"),
        (
            "[sinks.a]\ntype = 'postgis'\ntabel = 't'".into(),
            "line 7: sinks.a.tabel: unknown key `tabel`; did you mean `table`",
        ),
        (
            "[sinks.a]\ntable = 't'".into(),
            "sinks.a.table: this key is for the postgis sink; set sinks.a.type",
        ),
        (
            "[sinks.a]\n[sinks.b]\nselect = 'idd'".into(),
            "line 7: sinks.b.select",
        ),
        (
            "[sinks.a]\n[sinks.b]\ntransform_to = 99".into(),
            "line 7: sinks.b.transform_to",
        ),
        (
            "[sinks.a]\ntransform_to = 99".into(),
            "line 6: sinks.a.transform_to",
        ),
        (
            "[sinks.a]\nformat = 'geojson'\ntransform_to = 3857".into(),
            "GeoJSON is always in WGS 84",
        ),
        (
            "[sinks.a]\ntype = 'kafka'\ntopic = 't'\n[sinks.b]\ntype = 'kafka'\ntopic = 't'".into(),
            "another sink has the same `brokers`",
        ),
        (
            lake("a") + &lake("b"),
            "sinks.b: the sink `a` writes to the same place",
        ),
        (
            "[sinks.a]\n[sinks.b]\ntype = 'kafka'\nconverter = 'none'".into(),
            "say which with format.type",
        ),
    ];
    for (sinks, said) in cases {
        let site = Site::with_feed(&format!(
            "name = 'f'\n[source]\ntype = 'file'\npaths = 'data'\n{sinks}{DEFINITION}"
        ));
        site.write("data", "7,1,2");
        site.run("check feed.toml").expect(2).says(said);
    }
    let site = Site::with_feed("name = 'f'\n[sinks.a]\n[sinks.b]");
    site.run("seek feed.toml --sink c --to earliest")
        .expect(2)
        .says("the feed has no sink `c`; it has a, b");
}
