//! Three processes, each with a feed for every sink, under faults. `scripts/chaos` runs it for longer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::support::*;

const SINKS: [&str; 4] = ["stdout", "kafka", "geoparquet", "postgis"];
/// Longer than the session.
const FREEZE: Duration = Duration::from_secs(5);

/// A broker that no other test uses.
struct Broker(Site);

impl Broker {
    fn control(&self, action: &str) -> String {
        output(
            script("kafka")
                .arg(action)
                .env("GEOSLUICE_KAFKA_DIR", self.0.path("kafka")),
        )
        .trim()
        .to_owned()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.control("stop");
    }
}

fn is_bad(id: i64) -> bool {
    id % 1000 == 999
}

/// Three records a message. Returns how many it sent.
fn produce(topic: &Topic, is_over: &AtomicBool) -> i64 {
    let (producer, mut sent) = (topic.producer(&[]), 0);
    let line = |id: i64| {
        if is_bad(id) {
            format!("{id},bad,1\n")
        } else {
            record(id)
        }
    };
    while !is_over.load(Ordering::Relaxed) {
        topic.send_with(
            &producer,
            (sent..sent + 180)
                .step_by(3)
                .map(|first| (first..first + 3).map(line).collect::<String>()),
        );
        sent += 180;
        std::thread::sleep(Duration::from_millis(50));
    }
    sent
}

#[test]
fn every_record_is_accounted_for_under_faults() {
    let faults = std::env::var("GEOSLUICE_CHAOS_FAULTS").map_or(6, |count| count.parse().unwrap());
    let (broker, database, site) = (Broker(Site::new()), Database::shared(), Site::new());
    let address = broker.control("start");
    let (topic, out) = (Topic::on(&address, 6, &[]), Topic::on(&address, 3, &[]));
    let sinks = [
        "[sink]\n".into(),
        format!("[sink]\ntype = 'kafka'\ntopic = '{}'\n", out.name),
        LAKE.into(),
        database.sink(&topic.name),
    ];
    let groups = [
        "'partition.assignment.strategy' = 'range'",
        "'partition.assignment.strategy' = 'cooperative-sticky'",
    ];
    for (at, (name, sink)) in SINKS.iter().zip(sinks).enumerate() {
        let feed = topic.feed(&format!(
            "[source.properties]\n'session.timeout.ms' = 3000\n{}\n{sink}commit_interval = '500ms'",
            groups[at % 2]
        ));
        site.write(
            &format!("{name}.toml"),
            feed.replacen(&topic.name, name, 1) + DEFINITION,
        );
    }
    let run = format!("run {}.toml", SINKS.join(".toml "));
    let (mut nodes, mut printed, is_over) = (
        Vec::from([(); 3].map(|()| site.start(&run))),
        Vec::new(),
        AtomicBool::new(false),
    );
    let (mut rng, mut counts) = (fastrand::Rng::with_seed(1), [0; 5]);
    let sent = std::thread::scope(|scope| {
        let producer = scope.spawn(|| produce(&topic, &is_over));
        for fault in 0..faults {
            std::thread::sleep(Duration::from_millis(rng.u64(1500..4500)));
            let (node, kind) = (
                rng.usize(..3),
                if fault < 5 {
                    fault
                } else {
                    [0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 4][rng.usize(..11)]
                },
            );
            counts[kind] += 1;
            match kind {
                0 | 2 => {
                    let old = std::mem::replace(&mut nodes[node], site.start(&run));
                    old.signal(if kind == 0 { "KILL" } else { "TERM" });
                    printed.extend(old.wait().ids());
                }
                1 => {
                    nodes[node].signal("STOP");
                    std::thread::sleep(FREEZE);
                    nodes[node].signal("CONT");
                }
                3 => {
                    let joiner = site.start(&run);
                    std::thread::sleep(Duration::from_secs(3));
                    printed.extend(joiner.stop().ids());
                }
                _ => drop((broker.control("stop"), broker.control("start"))),
            }
        }
        is_over.store(true, Ordering::Relaxed);
        producer.join().unwrap()
    });
    nodes.iter().for_each(|node| node.signal("TERM"));
    printed.extend(nodes.into_iter().flat_map(|node| node.wait().ids()));
    let last = site.run(&format!("{run} --set source.end=latest"));
    assert!([0, 3].contains(&last.code), "{}", last.stderr);
    printed.extend(last.ids());

    let (bad, good): (Vec<_>, Vec<_>) = (0..sent).partition(|&id| is_bad(id));
    let distinct = |ids: Vec<i64>| Vec::from_iter(std::collections::BTreeSet::from_iter(ids));
    let stored = [
        distinct(printed.clone()),
        sorted(ids(&out.lines())),
        parquet_ids(&site.path("lake")),
        database.ids(&topic.name),
    ];
    for (name, ids) in SINKS.iter().zip(stored) {
        assert!(
            ids == good,
            "{name} has {} records, not {}",
            ids.len(),
            good.len()
        );
        let rejects = json_lines(&site.read(&format!("{name}.rejects.jsonl")));
        assert!(
            distinct(
                rejects
                    .iter()
                    .map(|reject| reject["raw"]
                        .as_str()
                        .unwrap()
                        .split(',')
                        .next()
                        .unwrap()
                        .parse()
                        .unwrap())
                    .collect()
            ) == bad,
            "{name}"
        );
    }
    let [kills, freezes, stops, joins, restarts] = counts;
    println!(
        "result: {faults} faults: {kills} SIGKILL, {freezes} SIGSTOP past the session, {stops} SIGTERM, {joins} joins and {restarts} broker restarts. \
         Of {sent} records, {} were unreadable, and each of those is among each feed's rejects. Kafka, GeoParquet and PostGIS hold each of the \
         other {} once. Standard output has them all, with {} repeats.",
        bad.len(),
        good.len(),
        printed.len() - good.len()
    );
}
