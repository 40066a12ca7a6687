//! A sink, a network or a broker that stalls or fails. QoS 0 shows each loss, as it never repeats.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::Broker;
use super::proxy::{Passes, Proxy};
use crate::support::*;

const PADDED: &str = "[definition]
fields = [{ name = 'id', type = 'long' }, { name = 'padding', type = 'string' }]";

/// Publishes messages of 16 kB with QoS 0.
fn send_padded(broker: &Broker, ids: Range<i64>) {
    let padding = "x".repeat(16_000);
    let lines: String = ids.map(|id| format!("{id},{padding}\n")).collect();
    broker.publish("t", "-l -q 0", lines.as_bytes());
}

/// Ends the stall. The thread gives the ids of all events once the feed has ended.
fn resume(running: &mut Running) -> JoinHandle<Vec<i64>> {
    let lines = BufReader::new(running.child.stdout.take().unwrap()).lines();
    std::thread::spawn(|| {
        lines
            .flat_map(|line| ids(&(line.unwrap() + "\n")))
            .collect()
    })
}

#[track_caller]
fn assert_ids(found: &[i64], count: i64) {
    let is_all = found.iter().copied().eq(0..count);
    assert!(is_all, "{} events for {count} messages", found.len());
}

#[test]
fn a_stall_past_the_keep_alive_loses_nothing_and_takes_bounded_memory() {
    let broker = Broker::new();
    broker.feed(PADDED);
    let plain = broker.start_stalled("run feed.toml");
    let login = "client_id = 'tls'\n[source.auth]\nusername = 'alice'\npassword = 'secret'";
    let ca = format!("ca = '{}/ca.pem'", secure_folder());
    broker.feed_at(broker.ports[1], &format!("{login}\n{ca}\n{PADDED}"));
    let secure = broker.start_stalled("run feed.toml");
    let memory_before = secure.peak_mebibytes();

    send_padded(&broker, 0..7000);
    // Mosquitto drops a client that is silent for 22.5 seconds, and looks only every 6.
    std::thread::sleep(Duration::from_secs(30));
    assert_eq!(broker.logged("exceeded timeout"), 0);
    send_padded(&broker, 7000..7100);

    for mut running in [plain, secure] {
        assert!(running.peak_mebibytes() < memory_before + 64);
        let reader = resume(&mut running);
        running.stop().expect(0);
        assert_ids(&reader.join().unwrap(), 7100);
    }
}

#[test]
fn a_connection_that_drops_during_a_stall_comes_back_during_it() {
    let broker = Broker::new();
    let proxy = Proxy::to(broker.ports[0]);
    broker.feed_at(proxy.port, PADDED);
    let mut running = broker.start_stalled("run feed.toml");
    send_padded(&broker, 0..100);
    // By the next ping, the messages are through the proxy.
    let pings = broker.logged("Sending PINGRESP");
    running.wait_until("all has come", || broker.logged("Sending PINGRESP") > pings);

    proxy.cut(Passes::All);
    running.wait_until("it is back", || {
        broker.logged("Sending CONNACK to geosluice-route") == 2
    });
    send_padded(&broker, 100..200);
    let reader = resume(&mut running);
    running.stop().expect(0);
    assert_ids(&reader.join().unwrap(), 200);
}

#[test]
fn a_stop_delivers_what_has_been_sent() {
    let broker = Broker::new();
    broker.feed(PADDED);
    let mut running = broker.start_stalled("run feed.toml");
    send_padded(&broker, 0..600);
    running.wait_until("all are sent", || broker.logged("Sending PUBLISH") == 600);
    running.signal("TERM");
    let reader = resume(&mut running);
    running.wait().expect(0);
    assert_ids(&reader.join().unwrap(), 600);
}

#[test]
fn a_failing_sink_loses_nothing_or_says_how_much() {
    let broker = Broker::new();
    let database = Database::own();
    broker.feed(&format!("{}{DEFINITION}", database.sink("events")));
    let fail = |running: &Running, ids: Range<i64>| {
        let sent = ids.end as usize;
        database.control("stop");
        broker.send("t", 0, ids);
        running.wait_until("the sink fails", || {
            running.stderr().contains("trying again") && broker.logged("Sending PUBLISH") == sent
        });
    };

    let running = broker.start("run feed.toml");
    fail(&running, 0..50);
    database.control("start");
    broker.send("t", 0, 50..60);
    running.wait_until("it goes on", || database.ids("events").contains(&59));
    assert_ids(&database.ids("events"), 60);

    fail(&running, 60..100);
    running.signal("TERM");
    database.control("start");
    running.wait().expect(0);
    assert_ids(&database.ids("events"), 100);

    let running = broker
        .site
        .start("run feed.toml --set source.drain_timeout=1s");
    running.wait_until("it is back", || {
        broker.logged("Sending CONNACK to geosluice-route") == 2
    });
    fail(&running, 100..107);
    running
        .stop()
        .expect(1)
        .says("7 QoS 0 messages were not committed");
}

#[test]
fn a_message_is_acknowledged_once_every_sink_has_it_and_no_sink_gets_it_twice() {
    let broker = Broker::new();
    let database = Database::own();
    let table = database.sink("events").replace("[sink]", "[sinks.table]");
    broker.feed(&format!("[sinks.printed]\n{table}{DEFINITION}"));
    let running = broker.start("run feed.toml");
    broker.send("t", 1, 0..10);
    running.wait_until("they are acknowledged", || {
        broker.logged("Received PUBACK") == 10
    });

    database.control("stop");
    broker.send("t", 1, 10..11);
    running.wait_until("the table fails", || {
        running.stderr().contains("the sink `table`")
    });
    assert_eq!(broker.logged("Received PUBACK"), 10);

    database.control("start");
    broker.send("t", 0, 11..20);
    running.wait_until("it goes on", || database.ids("events").len() == 20);
    assert_ids(&running.stop().expect(0).ids(), 20);
    assert_ids(&database.ids("events"), 20);
    assert_eq!(broker.logged("Received PUBACK"), 11);
}

#[test]
fn a_silent_connection_is_replaced_and_holds_up_no_stop() {
    let broker = Broker::new();
    let proxy = Proxy::to(broker.ports[0]);
    broker.feed_at(proxy.port, DEFINITION);
    let running = broker.start("run feed.toml");
    broker.send("t", 0, 0..1);
    running.await_events(1);

    proxy.silence();
    broker.send("t", 1, 1..10);
    running.await_events(10);

    proxy.silence();
    let began = Instant::now();
    let ran = running.stop().expect(0).says("does not respond");
    assert!(began.elapsed() < Duration::from_secs(10));
    assert_ids(&ran.ids(), 10);
}

#[test]
fn a_stop_at_a_reject_acknowledges_the_messages_before_it() {
    let broker = Broker::new();
    broker.feed(&format!("[rejects]\nstop = true\n{DEFINITION}"));
    broker.start("run feed.toml").stop().expect(0);
    broker.publish("t", "-l", (record(0) + "bad\n" + &record(1)).as_bytes());
    let run = || broker.site.run("run feed.toml").expect(1).ids();
    assert_eq!(run(), [0]);
    assert_eq!(run(), [0; 0]);
}
