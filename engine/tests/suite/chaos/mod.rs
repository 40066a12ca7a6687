//! Three processes on three brokers and under faults. Each has a feed for every kind of sink, one feed with several
//! sinks, and one with tracks and alerts. `scripts/chaos` runs it for longer.

mod tracks;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::tracks::{check_alerts, write_feed_with_tracks};
use crate::support::*;

const SINKS: [&str; 5] = ["stdout", "kafka", "geoparquet", "s3", "postgis"];
const FEEDS: [&str; 7] = [
    "stdout",
    "kafka",
    "geoparquet",
    "s3",
    "postgis",
    "several",
    "tracks",
];
const RUN: &str =
    "run stdout.toml kafka.toml geoparquet.toml s3.toml postgis.toml several.toml tracks.toml";
/// Longer than the session.
const FREEZE: Duration = Duration::from_secs(5);
/// Longer than a call to the store may take.
const STORE_FREEZE: Duration = Duration::from_secs(22);
const RECOVERY_MAX: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillNode,
    FreezeNode,
    StopNode,
    JoinNode,
    RestartDatabase,
    KillStore,
    FreezeStore,
    StopBroker,
    KillLeader,
    KillGroupCoordinator,
    KillTransactionCoordinator,
    FreezeBroker,
}

/// Each with its share of a long run, and its name in the report.
const FAULTS: [(Fault, usize, &str); 12] = [
    (Fault::KillNode, 12, "SIGKILL of a node"),
    (Fault::FreezeNode, 8, "SIGSTOP of a node, past its session"),
    (Fault::StopNode, 8, "SIGTERM of a node"),
    (Fault::JoinNode, 4, "A node joins and leaves"),
    (Fault::RestartDatabase, 6, "PostgreSQL crashes and restarts"),
    (Fault::KillStore, 4, "SIGKILL of the S3 server"),
    (Fault::FreezeStore, 2, "SIGSTOP of the S3 server"),
    (Fault::StopBroker, 1, "SIGTERM of a broker"),
    (Fault::KillLeader, 2, "SIGKILL of a partition's leader"),
    (
        Fault::KillGroupCoordinator,
        2,
        "SIGKILL of a group's coordinator",
    ),
    (
        Fault::KillTransactionCoordinator,
        2,
        "SIGKILL of a transaction coordinator",
    ),
    (Fault::FreezeBroker, 1, "SIGSTOP of a broker"),
];

fn is_bad(id: i64) -> bool {
    id % 1000 == 999
}

/// Three records a message. Returns how many it sent.
fn produce(topic: &Topic, is_over: &AtomicBool) -> i64 {
    // A frozen broker must not hold the records up for longer than it does the feeds.
    let producer = topic.producer(&[
        ("socket.timeout.ms", "5000"),
        ("topic.metadata.refresh.interval.ms", "1000"),
    ]);
    let line = |id: i64| {
        if is_bad(id) {
            format!("{id},bad,1\n")
        } else {
            record(id)
        }
    };
    let message = |first: i64| (first..first + 3).map(line).collect::<String>();
    let mut sent = 0;
    while !is_over.load(Ordering::Relaxed) {
        topic.send_with(&producer, (sent..sent + 90).step_by(3).map(message));
        sent += 90;
        std::thread::sleep(Duration::from_millis(100));
    }
    sent
}

struct Chaos<'a> {
    cluster: &'a Cluster,
    database: &'a Database,
    s3: &'a mut S3,
    topic: &'a Topic,
    site: &'a Site,
    rng: Rng,
    nodes: Vec<Running>,
    /// The ids on the standard output of the nodes that have ended.
    printed: Vec<i64>,
}

impl Chaos<'_> {
    /// Returns how long the feeds took to recover. A broker stays away until they have.
    fn inflict(&mut self, fault: Fault) -> Duration {
        let node = self.rng.usize(..self.nodes.len());
        let broker = self.victim(fault);
        let began = Instant::now();
        match fault {
            Fault::KillNode | Fault::StopNode => {
                let old = std::mem::replace(&mut self.nodes[node], self.site.start(RUN));
                old.signal(if fault == Fault::KillNode {
                    "KILL"
                } else {
                    "TERM"
                });
                self.printed.extend(old.wait().ids());
            }
            Fault::FreezeNode => {
                self.nodes[node].signal("STOP");
                std::thread::sleep(FREEZE);
                self.nodes[node].signal("CONT");
            }
            Fault::JoinNode => {
                let joiner = self.site.start(RUN);
                std::thread::sleep(Duration::from_secs(3));
                self.printed.extend(joiner.stop().ids());
            }
            Fault::RestartDatabase => drop(self.database.control("restart")),
            Fault::KillStore => {
                self.s3.kill();
                std::thread::sleep(FREEZE);
                self.s3.restart();
            }
            Fault::FreezeStore => {
                self.s3.server.signal("STOP");
                std::thread::sleep(STORE_FREEZE);
                self.s3.server.signal("CONT");
            }
            Fault::StopBroker => self.cluster.control(&format!("stop {broker}")),
            Fault::FreezeBroker => self.cluster.signal(broker, "STOP"),
            Fault::KillLeader | Fault::KillGroupCoordinator | Fault::KillTransactionCoordinator => {
                self.cluster.control(&format!("kill {broker}"));
            }
        }
        self.demand_commits(fault, began);
        let recovery = began.elapsed();
        if fault >= Fault::StopBroker {
            if fault == Fault::FreezeBroker {
                self.cluster.signal(broker, "CONT");
            }
            self.cluster.control("start");
            self.cluster.await_replicas();
        }
        recovery
    }

    /// The broker that a fault is for, if it is for one.
    fn victim(&mut self, fault: Fault) -> i32 {
        let mut victim = None;
        eventually("the broker is known", || {
            victim = match fault {
                Fault::KillLeader => self
                    .cluster
                    .leader_of(&self.topic.name, self.rng.i32(0..self.topic.partitions)),
                Fault::KillGroupCoordinator => self.cluster.coordinator_of("geosluice-kafka"),
                Fault::KillTransactionCoordinator => self
                    .cluster
                    .leader_of("__transaction_state", self.rng.i32(0..4)),
                _ => Some(self.rng.i32(1..=3)),
            };
            victim.is_some()
        });
        victim.unwrap()
    }

    /// Every feed must commit, in every partition, a record that was sent after the fault.
    fn demand_commits(&mut self, fault: Fault, since: Instant) {
        let ends = self.topic.ends();
        for name in FEEDS {
            let group = format!("geosluice-{name}");
            loop {
                for node in &mut self.nodes {
                    assert!(
                        node.child.try_wait().unwrap().is_none(),
                        "a node ended after {fault:?}"
                    );
                }
                let positions = self.topic.positions_of(&group);
                if positions.as_ref().is_some_and(|positions| {
                    positions.iter().zip(&ends).all(|(next, end)| next > end)
                }) {
                    break;
                }
                assert!(
                    since.elapsed() < RECOVERY_MAX,
                    "{name} is at {positions:?}, not past {ends:?}, after {fault:?}"
                );
                std::thread::sleep(Duration::from_millis(200));
            }
        }
    }

    fn stop_nodes(&mut self) {
        for node in &self.nodes {
            node.signal("TERM");
        }
        for node in self.nodes.drain(..) {
            self.printed.extend(node.wait().ids());
        }
    }

    /// Gives the feed with several sinks one more, and has that backfilled. The next fault need not wait for it.
    fn add_sink(&mut self, sink: &str) {
        self.stop_nodes();
        let feed = self.site.read("several.toml");
        self.site.write(
            "several.toml",
            feed + &sink.replace("[sink]", "[sinks.added]"),
        );
        eventually("the group lets the sink be moved", || {
            self.site
                .run("seek several.toml --sink added --to earliest")
                .code
                == 0
        });
        self.nodes = (0..3).map(|_| self.site.start(RUN)).collect();
    }

    fn finish(mut self) -> Vec<i64> {
        self.stop_nodes();
        let last = self.site.run(&format!("{RUN} --set source.end=latest"));
        assert!([0, 3].contains(&last.code), "{}", last.stderr);
        self.printed.extend(last.ids());
        self.printed
    }
}

fn write_feeds(site: &Site, topic: &Topic, sinks: [String; 5]) {
    let assignors = ["range", "cooperative-sticky"].into_iter().cycle();
    for ((name, sink), assignor) in SINKS.iter().zip(sinks).zip(assignors) {
        let properties =
            format!("'session.timeout.ms' = 3000\n'partition.assignment.strategy' = '{assignor}'");
        let feed = topic.feed(&format!(
            "fetcher = 'direct'\n[source.properties]\n{properties}\n{sink}commit_interval = '500ms'"
        ));
        site.write(
            &format!("{name}.toml"),
            feed.replacen(&topic.name, name, 1) + DEFINITION,
        );
    }
}

/// One feed with a Kafka, a GeoParquet and a PostGIS sink, each of which commits at its own interval.
fn write_feed_with_several_sinks(site: &Site, topic: &Topic, out: &Topic, database: &Database) {
    let sinks = [
        ("live", out.sink(), "100ms"),
        ("archive", LAKE.replace("'lake'", "'archive'"), "3s"),
        ("history", database.sink("history"), "700ms"),
    ];
    let mut feed =
        topic.feed("fetcher = 'direct'\nproperties.'session.timeout.ms' = 3000") + DEFINITION;
    for (name, sink, interval) in sinks {
        feed += &sink.replace("[sink]", &format!("[sinks.{name}]"));
        feed += &format!("commit_interval = '{interval}'\n");
    }
    site.write("several.toml", feed.replacen(&topic.name, "several", 1));
}

/// Every kind once, and then by their shares.
fn schedule(count: usize, rng: &mut Rng) -> Vec<Fault> {
    let by_share: Vec<_> = FAULTS
        .iter()
        .flat_map(|&(fault, share, _)| vec![fault; share])
        .collect();
    let by_chance = std::iter::repeat_with(|| by_share[rng.usize(..by_share.len())]);
    FAULTS
        .iter()
        .map(|&(fault, ..)| fault)
        .chain(by_chance)
        .take(count)
        .collect()
}

fn distinct(ids: impl IntoIterator<Item = i64>) -> Vec<i64> {
    BTreeSet::from_iter(ids).into_iter().collect()
}

fn rejected_ids(site: &Site, name: &str) -> Vec<i64> {
    let id_of = |reject: &serde_json::Value| {
        let (id, _) = reject["raw"].as_str().unwrap().split_once(',').unwrap();
        id.parse::<i64>().unwrap()
    };
    distinct(
        json_lines(&site.read(&format!("{name}.rejects.jsonl")))
            .iter()
            .map(id_of),
    )
}

#[test]
fn every_record_is_accounted_for_and_no_feed_stalls_under_faults() {
    let count = std::env::var("GEOSLUICE_CHAOS_FAULTS")
        .map_or(FAULTS.len(), |count| count.parse().unwrap());
    let cluster = Cluster::of_three();
    let database = Database::own();
    let mut s3 = S3::start();
    let site = Site::new();
    let topic = Topic::on(&cluster.brokers, 6, &[]);
    let out = Topic::on(&cluster.brokers, 3, &[]);
    write_feeds(
        &site,
        &topic,
        [
            "[sink]\n".into(),
            out.sink(),
            LAKE.into(),
            s3.sink() + "partition_by = 'day'\n",
            database.sink("events"),
        ],
    );
    site.write("s3.toml", site.read("s3.toml") + TIME_BY_ID);
    let live = Topic::on(&cluster.brokers, 3, &[]);
    let added = Topic::on(&cluster.brokers, 3, &[]);
    write_feed_with_several_sinks(&site, &topic, &live, &database);
    let alerts = Topic::on(&cluster.brokers, 3, &[]);
    write_feed_with_tracks(&site, &topic, &alerts, &database);
    for file in ["geoparquet.toml", "several.toml"] {
        site.write(file, cluster.over_tls(&site.read(file)));
    }
    let mut chaos = Chaos {
        cluster: &cluster,
        database: &database,
        s3: &mut s3,
        topic: &topic,
        site: &site,
        rng: Rng::with_seed(1),
        nodes: (0..3).map(|_| site.start(RUN)).collect(),
        printed: Vec::new(),
    };

    let is_over = AtomicBool::new(false);
    let mut recoveries = BTreeMap::<Fault, Vec<Duration>>::new();
    let sent = std::thread::scope(|scope| {
        let producer = scope.spawn(|| produce(&topic, &is_over));
        let ending = SetOnDrop(&is_over);
        chaos.demand_commits(Fault::JoinNode, Instant::now());
        for (index, fault) in schedule(count, &mut chaos.rng).into_iter().enumerate() {
            if index == count / 2 {
                chaos.add_sink(&added.sink());
            }
            std::thread::sleep(Duration::from_millis(chaos.rng.u64(..1000)));
            let recovery = chaos.inflict(fault);
            eprintln!(
                "fault {}: {fault:?}, recovered in {recovery:.1?}",
                index + 1
            );
            recoveries.entry(fault).or_default().push(recovery);
        }
        drop(ending);
        producer.join().unwrap()
    });
    let printed = chaos.finish();

    let (bad, good): (Vec<_>, Vec<_>) = (0..sent).partition(|&id| is_bad(id));
    out.await_ids(&good);
    live.await_ids(&good);
    added.await_ids(&good);
    let stored = [
        ("stdout", distinct(printed.clone())),
        ("geoparquet", parquet_ids(&site.path("lake"))),
        ("s3", s3.ids("")),
        ("postgis", database.ids("events")),
        ("archive", parquet_ids(&site.path("archive"))),
        ("history", database.ids("history")),
        ("tracked", parquet_ids(&site.path("tracked"))),
    ];
    for (name, ids) in stored {
        assert!(
            ids == good,
            "{name} has {} records, not {}",
            ids.len(),
            good.len()
        );
    }
    let second_day = (2880..5760).filter(|&id| !is_bad(id));
    assert_eq!(s3.ids("date=1970-01-02"), sorted(second_day));
    for name in FEEDS {
        assert!(rejected_ids(&site, name) == bad, "{name} has other rejects");
    }
    let alert_count = check_alerts(&site, &alerts, &database);

    println!(
        "result: | Fault | Count | Median recovery, s | Longest, s |\nresult: |---|---|---|---|"
    );
    for (fault, _, name) in FAULTS {
        let times = sorted(recoveries.remove(&fault).unwrap_or_default());
        if let Some(longest) = times.last() {
            let median = times[times.len() / 2].as_secs_f64();
            println!(
                "result: | {name} | {} | {median:.1} | {:.1} |",
                times.len(),
                longest.as_secs_f64()
            );
        }
    }
    println!(
        "result: \nresult: {count} faults. Of {sent} records, {} were unreadable, and each of those is among each \
         feed's rejects.\nresult: Kafka, GeoParquet in a folder and in S3, and PostGIS hold each of the other {} once, as the sinks of one \
         feed too, and so does the added sink.\nresult: Standard output has them all, with {} repeats.\n\
         result: Kafka and PostGIS each hold the {alert_count} alerts of an undisturbed run, id for id.",
        bad.len(),
        good.len(),
        printed.len() - good.len()
    );
}
