//! SIGHUP, while the feeds run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::mqtt::Broker;
use crate::support::*;

const RESTARTED: &str = "restarted with the new settings";
const KEPT: &str = "the old settings stay in use";
const UNCHANGED: &str = "no feed has changed";

/// Sends the signal, and waits until the log says `outcome` once more.
#[track_caller]
fn reload(running: &Running, outcome: &str) {
    let count = || running.stderr().matches(outcome).count();
    let before = count();
    running.signal("HUP");
    running.wait_until(outcome, || count() > before);
}

fn computing(round: usize) -> String {
    format!(
        "[[steps]]\ntype = 'compute'\nfields = [{{ name = 'round', expression = '{round}' }}]\n"
    )
}

fn open_files(running: &Running) -> usize {
    let folder = format!("/proc/{}/fd", running.child.id());
    std::fs::read_dir(folder).unwrap().count()
}

#[test]
fn twenty_reloads_under_load_lose_and_double_nothing() {
    let topic = Topic::new(4);
    let out = Topic::new(1);
    let database = Database::shared();
    let sinks = [
        database
            .sink(&topic.name)
            .replace("[sink]", "[sinks.table]"),
        out.sink().replace("[sink]", "[sinks.topic]"),
        LAKE.replace("[sink]", "[sinks.lake]"),
        "[sinks.lines]\n".into(),
    ];
    let feed =
        |round| topic.feed("consumers = 2") + &sinks.concat() + &computing(round) + DEFINITION;
    let site = Site::with_feed(&feed(0));
    let running = site.start("run feed.toml --http 0");
    let port = running.http_port();

    let is_done = AtomicBool::new(false);
    let mut files_by_round = Vec::new();
    let sent = std::thread::scope(|scope| {
        let _stops_sender = SetOnDrop(&is_done);
        let sender = scope.spawn(|| {
            let producer = topic.producer(&[]);
            let mut sent = 0;
            while !is_done.load(Ordering::Relaxed) {
                topic.send_with(&producer, (sent..sent + 100).map(record));
                sent += 100;
                std::thread::sleep(Duration::from_millis(10));
            }
            sent
        });
        for round in 0..=20 {
            if round > 0 {
                site.write("feed.toml", feed(round));
                reload(&running, RESTARTED);
            }
            // Every fourth reload meets a feed that is still starting.
            if round % 4 != 3 {
                let mark = format!("\"round\":{round}");
                running.wait_until("the new step runs", || running.stdout().contains(&mark));
                files_by_round.push(open_files(&running));
            }
        }
        is_done.store(true, Ordering::Relaxed);
        sender.join().unwrap()
    });
    running.await_events(sent as usize);
    assert_eq!(http(port, "GET /healthz", ""), (200, "ok\n".into()));
    let ran = running.stop().expect(0);

    let all: Vec<_> = (0..sent).collect();
    assert!(sorted(ran.ids()) == all, "standard output");
    assert!(database.ids(&topic.name) == all, "the table");
    assert!(parquet_ids(&site.path("lake")) == all, "the lake");
    out.await_ids(&all);
    let first = files_by_round[0];
    let last = files_by_round[files_by_round.len() - 1];
    assert!(last < 2 * first, "open files grow: {files_by_round:?}");
}

#[test]
fn faulty_settings_leave_the_old_ones_running() {
    let topic = Topic::new(1);
    let good = topic.feed("") + DEFINITION;
    let site = Site::with_feed(&good);
    let running = site.start("run feed.toml --http 0");
    let port = running.http_port();
    let topics = format!("topics = '{}'", topic.name);
    let faults = [
        (good.replace("[source]", "[source"), "feed.toml, line 2"),
        (
            good.clone() + "[[steps]]\ntype = 'filter'\nwhere = 'speed > 1'",
            "speed",
        ),
        (
            good.replace(&topics, "topics = 'no-such-topic'"),
            "no-such-topic",
        ),
        // This one passes every check, and fails at its first record.
        (
            good.replace("\"long\"", "\"boolean\"") + "[rejects]\nstop = true",
            "rejects.stop",
        ),
    ];
    let mut sent = 2;
    topic.send_ids(0..sent);
    running.await_events(sent as usize);
    for (feed, cause) in faults {
        site.write("feed.toml", &feed);
        if cause == "rejects.stop" {
            reload(&running, RESTARTED);
        } else {
            reload(&running, KEPT);
        }
        sent += 1;
        topic.send_ids(sent - 1..sent);
        running.await_events(sent as usize);
        let log = running.stderr();
        assert!(log.rsplit(KEPT).next().unwrap().contains(cause), "{cause}");
        let (code, health) = http(port, "GET /healthz", "");
        assert!(
            code == 200 && health.contains("the last reload failed"),
            "{health}"
        );
        let gauge = format!("geosluice_reload_failed{{feed=\"{}\"}} 1", topic.name);
        assert!(http(port, "GET /metrics", "").1.contains(&gauge));
    }
    site.write("feed.toml", good);
    reload(&running, UNCHANGED);
    assert_eq!(http(port, "GET /healthz", "").1, "ok\n");
    assert_eq!(running.stop().expect(0).ids(), Vec::from_iter(0..sent));
}

#[test]
fn only_a_feed_whose_files_have_changed_is_restarted() {
    let named = Topic::new(1);
    let inferred = Topic::new(1);
    let lookup = "[[steps]]\ntype = 'lookup'\nfile = 'names.csv'\nkey = 'id'\n";
    let site = Site::with_feed(&(named.feed(lookup) + DEFINITION));
    site.write("names.csv", "id,name\n1,Aurora\n");
    site.write(
        "other.toml",
        inferred.feed("[format]\ntype = 'json'\n[rejects]\npath = 'bad.jsonl'"),
    );
    named.send_ids(1..2);
    inferred.send([r#"{"id": 7}"#]);
    let running = site.start("run feed.toml other.toml");
    running.await_events(2);

    // The second feed has written its own definition and rejects, which are no change.
    inferred.send(["{"]);
    running.wait_until("it has rejected", || !site.read("bad.jsonl").is_empty());
    site.write("feed.toml", site.read("feed.toml"));
    reload(&running, UNCHANGED);

    site.write("names.csv", "id,name\n1,Borealis\n");
    reload(&running, RESTARTED);
    named.send_ids(1..2);
    running.wait_until("the new name is used", || {
        running.stdout().contains("Borealis")
    });
    assert!(
        !running
            .stderr()
            .contains(&format!("{} has changed", inferred.name))
    );

    let definition = format!("{}.definition.toml", inferred.name);
    site.write(&definition, "fields = [{ name = 'id', type = 'string' }]");
    reload(&running, RESTARTED);
    inferred.send([r#"{"id": 8}"#]);
    running.wait_until("the new type is used", || {
        running.stdout().contains(r#""id":"8""#)
    });
    assert_eq!(running.stop().expect(0).events().len(), 4);
}

#[test]
fn csv_gets_another_header_only_if_its_columns_change() {
    let topic = Topic::new(1);
    let feed = |select: &str| {
        format!("select = '{select}'\n") + &topic.feed("[sink]\nformat = 'csv'") + DEFINITION
    };
    let site = Site::with_feed(&feed("id"));
    let running = site.start("run feed.toml");
    topic.send_ids(0..1);
    running.await_events(2);
    for (id, select, lines) in [(1, "id * 10 AS id", 3), (2, "id, x", 5)] {
        site.write("feed.toml", feed(select));
        reload(&running, RESTARTED);
        topic.send_ids(id..id + 1);
        running.await_events(lines);
    }
    assert_eq!(running.stop().expect(0).stdout, "id\n0\n10\nid,x\n2,2.5\n");
}

#[test]
fn an_mqtt_feed_with_tracks_keeps_its_session_through_good_and_faulty_reloads() {
    let broker = Broker::new();
    let time = "{ name = 'time', expression = 'timestamp_seconds(id)', tag = 'time_start' }";
    let steps =
        format!("[[steps]]\ntype = 'compute'\nfields = [{time}]\n[[steps]]\ntype = 'motion'\n");
    broker.feed(&format!("{steps}{DEFINITION}"));
    let running = broker.start("run feed.toml");
    broker.send("ships", 1, 0..100);
    running.await_events(100);

    broker.feed_at(free_port(), &format!("{steps}{DEFINITION}"));
    reload(&running, KEPT);
    assert!(!running.stderr().contains("draining"));

    broker.feed(&format!("{steps}{}{DEFINITION}", computing(1)));
    running.signal("HUP");
    broker.send("ships", 1, 100..200);
    running.wait_until("it has restarted", || running.stderr().contains(RESTARTED));
    broker.send("ships", 1, 200..300);
    running.await_events(300);
    let ran = running.stop().expect(0);
    assert_eq!(ran.ids(), Vec::from_iter(0..300));
    assert_eq!(ran.events()[299]["round"], 1);
}
