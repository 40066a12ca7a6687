//! Tables that change, and fail to load, while a feed runs.

use std::fs;

use serde_json::{Value, json};

use super::feed;
use crate::support::*;

/// A feed that looks up a vessel's name, on two lanes.
struct Watched {
    running: Running,
    topic: Topic,
    port: u16,
}

impl Watched {
    fn start(site: &Site, step: &str) -> Self {
        let topic = Topic::new(2);
        let step = format!("name = 'ships'\nkey = 'id'\nrefresh = '100ms'\n{step}");
        site.write(
            "feed.toml",
            topic.feed("consumers = 2") + &feed("long", &step),
        );
        let running = site.start("run feed.toml --http 0");
        let port = running.http_port();
        Self {
            running,
            topic,
            port,
        }
    }

    /// The event of one more record.
    fn event(&self) -> Value {
        let count = json_lines(&self.running.stdout()).len();
        self.topic.send(["1"]);
        self.running.await_events(count + 1);
        json_lines(&self.running.stdout()).remove(count)
    }

    fn has_metric(&self, name: &str, value: u64) -> bool {
        let line = format!(
            "\ngeosluice_table_{name}{{feed=\"{}\",step=\"ships\"}} {value}\n",
            self.topic.name
        );
        http(self.port, "GET /metrics", "").1.contains(&line)
    }

    fn await_metric(&self, name: &str, value: u64) {
        self.running
            .wait_until(name, || self.has_metric(name, value));
    }

    /// Waits for a refresh to fail with these words, and checks that the old table still has this name.
    fn await_failure(&self, words: &str, name: &str) {
        self.running
            .wait_until(words, || self.running.stderr().contains(words));
        assert!(self.has_metric("healthy", 0));
        assert!(!self.has_metric("failures_total", 0));
        let (status, body) = http(self.port, "GET /healthz", "");
        assert_eq!(status, 200);
        assert!(
            body.contains("the table of step `ships` fails to load"),
            "{body}"
        );
        assert!(
            http(self.port, "GET /status", "")
                .1
                .contains("fails to load")
        );
        assert_eq!(self.event()["name"], name);
    }

    fn await_health(&self) {
        self.await_metric("healthy", 1);
        assert_eq!(http(self.port, "GET /healthz", ""), (200, "ok\n".into()));
    }
}

fn replace(site: &Site, table: &str) {
    site.write("new", table);
    fs::rename(site.path("new"), site.path("ships.csv")).unwrap();
}

#[test]
fn a_changed_file_is_swapped_in_and_a_faulty_one_is_not() {
    let site = Site::new();
    site.write("ships.csv", "id,name,crew\n1,Alba,3\n");
    let watched = Watched::start(&site, "file = 'ships.csv'");
    assert_eq!(watched.event()["name"], "Alba");
    assert!(watched.has_metric("loads_total", 1));

    let second = "crew,flag,name,id\nN/A,NL,42,1\n5,BE,43,2\n";
    replace(&site, second);
    watched.await_metric("rows", 2);
    assert_eq!(
        watched.event(),
        json!({"id": 1, "name": "42", "crew": null})
    );

    for (table, words) in [
        (
            "id,name,crew\n1,Bea,3\n1,Cora,4\n",
            "the key `1` appears twice",
        ),
        ("id,name,crew\n", "has no rows any more"),
        ("id,name,crew\n1,Bea,3.5\n", "record 2, field `crew`"),
        ("id,name\n1,Bea\n", "the header has no column `crew`"),
        ("1,Bea,3\n", "does not start with the header"),
    ] {
        replace(&site, table);
        watched.await_failure(words, "42");
    }
    replace(&site, second);
    watched.await_health();
    fs::remove_file(site.path("ships.csv")).unwrap();
    watched.await_failure("cannot read ships.csv", "42");

    replace(&site, "id,name,crew\n1,Dora,3\n");
    watched.await_health();
    assert_eq!(watched.event()["name"], "Dora");
    assert!(watched.has_metric("loads_total", 3));
    watched.running.stop().expect(0);
}

#[test]
fn a_query_is_run_again_and_outlasts_its_database() {
    let database = Database::own();
    database.rows("CREATE TABLE ships AS SELECT 1 AS id, 'Alba' AS name");
    let site = Site::new();
    let step = format!("url = '{}'\nquery = 'SELECT * FROM ships'", database.url);
    let watched = Watched::start(&site, &step);
    assert_eq!(watched.event()["name"], "Alba");

    database.rows("UPDATE ships SET name = 'Bea'");
    watched.await_metric("loads_total", 2);
    assert_eq!(watched.event()["name"], "Bea");

    database.rows("ALTER TABLE ships RENAME name TO title");
    watched.await_failure("no longer has the column `name`", "Bea");
    database.rows("ALTER TABLE ships RENAME title TO name; DELETE FROM ships");
    watched.await_failure("has no rows any more", "Bea");
    database.rows("INSERT INTO ships VALUES (1, 'Cora')");
    watched.await_health();
    assert_eq!(watched.event()["name"], "Cora");

    database.control("stop");
    watched.await_failure("refused", "Cora");
    database.control("start");
    database.rows("UPDATE ships SET name = 'Dora'");
    watched.await_metric("loads_total", 4);
    watched.await_health();
    assert_eq!(watched.event()["name"], "Dora");
    watched.running.stop().expect(0);
}
