//! Groups, crashes and stalled sinks.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;
use std::time::Duration;

use crate::support::*;

fn nodes_come_and_go(properties: &str) {
    for fetcher in ["direct", "librdkafka"] {
        nodes_come_and_go_with(fetcher, properties);
    }
}

fn nodes_come_and_go_with(fetcher: &str, properties: &str) {
    let topic = Topic::new(6);
    let site = topic.site(&format!(
        "fetcher = '{fetcher}'\n[source.properties]\n{properties}\n[sink]\ncommit_interval = '1h'"
    ));
    let producer = topic.producer(&[]);
    let mut sent = 0;
    let mut keep_sending_until = |node: &Running| {
        let before = node.stdout().len();
        node.wait_until("the node has events", || {
            topic.send_with(&producer, (sent..sent + 600).map(record));
            sent += 600;
            node.stdout().len() > before
        });
    };
    let first = site.start("run feed.toml");
    keep_sending_until(&first);
    let second = site.start("run feed.toml");
    keep_sending_until(&second);
    let mut all = first.stop().expect(0).ids();
    keep_sending_until(&second);
    second.await_events(sent as usize - all.len());
    all.extend(second.stop().expect(0).ids());
    assert_eq!(sorted(all), sorted(0..sent));
}

#[test]
fn an_eager_rebalance_repeats_nothing() {
    nodes_come_and_go("'partition.assignment.strategy' = 'range'");
}

#[test]
fn a_cooperative_rebalance_repeats_nothing() {
    nodes_come_and_go("'partition.assignment.strategy' = 'cooperative-sticky'");
}

#[test]
fn a_rebalance_by_the_consumer_protocol_repeats_nothing() {
    nodes_come_and_go("'group.protocol' = 'consumer'");
}

#[test]
fn a_node_that_was_frozen_moves_no_position() {
    let topic = Topic::new(1);
    let site = topic
        .site("[source.properties]\n'session.timeout.ms' = 3000\n[sink]\ncommit_interval = '1h'");
    topic.send_ids(0..10);
    let frozen = site.start("run feed.toml");
    frozen.await_events(10);
    frozen.signal("STOP");
    topic.send_ids(10..30);
    site.run("run feed.toml --set source.end=latest").expect(0);
    frozen.signal("TERM");
    frozen.signal("CONT");
    frozen.wait();
    assert_eq!(topic.committed(), 30);
}

#[test]
fn a_node_that_joins_during_a_slow_checkpoint_loses_nothing() {
    let topic = Topic::new(4);
    topic.send_ids(0..50_000);
    let site = topic.site("end = 'latest'");
    let mut slow = site.spawn(&mut site.command("run feed.toml"), Some(Stdio::piped()));
    let mut pipe = BufReader::new(slow.child.stdout.take().unwrap());
    let mut text = String::new();
    pipe.read_line(&mut text).unwrap();
    let second = site.start("run feed.toml");
    std::thread::sleep(Duration::from_secs(3));
    pipe.read_to_string(&mut text).unwrap();
    slow.wait().expect(0);
    assert_eq!(
        sorted(ids(&text).into_iter().chain(second.wait().expect(0).ids())),
        sorted(0..50_000)
    );
}

#[test]
fn a_reader_that_goes_within_a_message_loses_none_of_it() {
    let topic = Topic::new(1);
    topic.send([(0..3).map(record).collect::<String>()]);
    let site = topic.site("[sink]\ncommit_interval = '0s'");
    let mut first = site.spawn(&mut site.command("run feed.toml"), Some(Stdio::piped()));
    let pipe = first.child.stdout.take().unwrap();
    assert_eq!(BufReader::with_capacity(1, pipe).lines().take(2).count(), 2);
    first.wait().expect(1).says("standard output");
    assert_eq!(
        site.run("run feed.toml --set source.end=latest")
            .expect(0)
            .ids(),
        [0, 1, 2]
    );
}

#[test]
fn a_full_disk_moves_no_position() {
    let topic = Topic::new(1);
    topic.send_ids(0..10);
    let site = topic.site("");
    site.spawn(
        &mut site.command("run feed.toml"),
        Some(std::fs::File::create("/dev/full").unwrap().into()),
    )
    .wait()
    .expect(1);
    assert_eq!(topic.committed(), 0);
}

#[test]
fn a_blocked_sink_costs_neither_the_membership_nor_memory() {
    const MESSAGES: usize = 640_000;
    let topic = Topic::new(64);
    let message = format!("1,1,1{}", " ".repeat(1000));
    topic.send_with(
        &topic.producer(&[("compression.type", "zstd"), ("linger.ms", "100")]),
        std::iter::repeat_n(&message, MESSAGES),
    );
    let site =
        topic.site("end = 'latest'\n[source.properties]\n'session.timeout.ms' = 3000\n'max.poll.interval.ms' = 3000");
    let mut running = site.spawn(&mut site.command("run feed.toml"), Some(Stdio::piped()));
    let mut lines = BufReader::new(running.child.stdout.take().unwrap()).lines();
    lines.next().unwrap().unwrap();
    std::thread::sleep(Duration::from_secs(7));
    assert_eq!(lines.by_ref().take(MESSAGES / 2).count(), MESSAGES / 2);
    let peak = running.peak_mebibytes();
    assert_eq!(
        1 + MESSAGES / 2 + lines.count(),
        MESSAGES,
        "a lost membership repeats records"
    );
    assert!(peak <= 256, "{peak} MiB");
    running.wait().expect(0);
}

#[test]
fn when_one_feed_fails_all_drain() {
    let good = Topic::new(1);
    let bad = Topic::new(1);
    good.send_ids(0..10);
    let site = good.site("[sink]\ncommit_interval = '1h'");
    site.write("bad.toml", bad.feed("[rejects]\nstop = true") + DEFINITION);
    let running = site.start("run feed.toml bad.toml");
    running.await_events(10);
    bad.send(["nonsense"]);
    running.wait().expect(1).says(&bad.name);
    assert_eq!(good.committed(), 10);
}

#[test]
fn files_are_loaded_once_and_a_stopped_load_goes_on() {
    let site = Site::with_feed(&format!(
        "name = 'history'\n[source]\ntype = 'file'\npaths = ['*.csv']\n{DEFINITION}"
    ));
    site.write("a.csv", (0..100_000).map(record).collect::<String>());
    let mut first = site.spawn(&mut site.command("run feed.toml"), Some(Stdio::piped()));
    let mut pipe = BufReader::new(first.child.stdout.take().unwrap());
    let mut text = String::new();
    pipe.read_line(&mut text).unwrap();
    first.signal("TERM");
    pipe.read_to_string(&mut text).unwrap();
    first.wait().expect(1).says("stopped before the end");
    site.write("b.csv", record(100_000));
    assert_eq!(
        [ids(&text), site.run("run feed.toml").expect(0).ids()].concat(),
        sorted(0..=100_000)
    );
    assert!(
        site.run("run feed.toml")
            .expect(0)
            .says("was loaded before")
            .stdout
            .is_empty()
    );
    assert_eq!(
        site.run("run feed.toml --from-start --set source.paths=b.csv")
            .expect(0)
            .ids(),
        [100_000]
    );
}

#[test]
fn a_message_past_the_limit_is_one_reject() {
    let topic = Topic::new(1);
    topic.send([(0..100).map(record).collect(), record(100)]);
    let site = topic.site("end = 'latest'\n[limits]\nmessage_bytes = 500");
    assert_eq!(
        site.run("run feed.toml")
            .expect(3)
            .says("limits.message_bytes")
            .ids(),
        [100]
    );
    let replay = format!(
        "replay feed.toml {}.rejects.jsonl --set limits.message_bytes=5000",
        topic.name
    );
    assert_eq!(site.run(&replay).expect(0).ids(), sorted(0..100));
}

#[test]
fn lines_that_lie_unread_in_a_pipe_are_not_committed() {
    for end in ["", "end = 'latest'"] {
        let topic = Topic::new(1);
        topic.send_ids(0..300);
        let site = topic.site(&format!("drain_timeout = '4s'\n{end}"));
        let mut running = site.spawn(&mut site.command("run feed.toml"), Some(Stdio::piped()));
        let mut lines = BufReader::with_capacity(1, running.child.stdout.take().unwrap()).lines();
        assert_eq!(lines.by_ref().take(10).count(), 10);
        // A bounded run must not take its own end as a reason to stop waiting.
        std::thread::sleep(Duration::from_secs(3));
        running.stop().expect(1).says("source.drain_timeout");
        assert!(topic.committed() <= 10);
        let rest = site
            .run("run feed.toml --set source.end=latest")
            .expect(0)
            .ids();
        assert!((10..300).all(|id| rest.contains(&id)));
    }
}

#[test]
fn lines_that_lie_unread_in_a_socket_are_not_committed() {
    let topic = Topic::new(1);
    topic.send_ids(0..300);
    let site = topic.site("end = 'latest'\n[sink]\ncommit_interval = '0s'");
    for (lines_read, code, committed) in [(10, 1, 0), (300, 0, 300)] {
        let (reader, writer) = std::os::unix::net::UnixStream::pair().unwrap();
        let running = site.spawn(
            &mut site.command("run feed.toml"),
            Some(std::os::fd::OwnedFd::from(writer).into()),
        );
        assert_eq!(
            BufReader::with_capacity(1, reader)
                .lines()
                .take(lines_read)
                .count(),
            lines_read
        );
        running.wait().expect(code);
        assert!((committed..=lines_read as i64).contains(&topic.committed()));
    }
}
