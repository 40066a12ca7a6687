//! One feed with several sinks.

mod outputs;
mod positions;
mod rejects;

use serde_json::Value;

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
    running.wait_until("it says so", || {
        running.stderr().contains("delivery has resumed")
    });
    running
        .stop()
        .expect(0)
        .says("200 events")
        .says("the sink `history`: PostgreSQL");
    assert_eq!(database.ids("events"), range(200));
    out.await_ids(range(200));

    // A stop during an outage is reported, and the next run delivers what was left.
    let running = site.start("run feed.toml --http 0");
    let port = running.http_port();
    running.wait_until("it is ready", || http(port, "GET /readyz", "").0 == 200);
    database.control("stop");
    topic.send_ids(200..201);
    running.wait_until("it fails again", || {
        http(port, "GET /readyz", "").1.contains("fails")
    });
    running
        .stop()
        .expect(0)
        .says("the sink `history`: PostgreSQL")
        .says("stopped while delivery was failing");
    database.control("start");
    site.run(BOUNDED).expect(0);
    assert_eq!(database.ids("events"), range(201));
    out.await_ids(range(201));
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
        ("[sinks]".into(), "expected 1 to 32 sinks"),
        ("[sink.a]\ntype = 'null'".into(), "write [sinks.a]"),
        ("[[sinks]]\ntype = 'null'".into(), "with single brackets"),
        (many, "expected 1 to 32 sinks"),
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
            "set format.type to say how",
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

#[test]
fn two_sinks_in_one_place_are_refused_however_they_name_it() {
    let setup = Setup::new(1);
    setup.topic.send_ids(0..1);
    let table = &setup.topic.name;
    let other_address = setup.topic.brokers.replace("127.0.0.1", "localhost");
    let lake_at = |path: &str| named("b", &LAKE.replace("'lake'", &format!("'{path}'")), "");
    let pairs = [
        [
            setup.table("a", ""),
            named("b", &setup.database.sink(&format!("public.{table}")), ""),
        ],
        [
            named("a", &setup.out.sink(), ""),
            named(
                "b",
                &setup.out.sink(),
                &format!("brokers = '{other_address}'"),
            ),
        ],
        [named("a", LAKE, ""), lake_at("./lake/")],
        [named("a", LAKE, ""), lake_at("lake/inner")],
    ];
    for sinks in pairs {
        setup.write_feed(&sinks);
        for command in ["check feed.toml", BOUNDED] {
            setup
                .site
                .run(command)
                .expect(2)
                .says("sinks.b: the sink `a` writes to the same place");
        }
    }
    setup.write_feed(&[named("a", LAKE, ""), lake_at("lake2")]);
    setup.site.run("check feed.toml").expect(0);
}
