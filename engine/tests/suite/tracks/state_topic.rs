//! The topic that holds the tracks: its settings, its permissions, its size and its compaction.

use rdkafka::Message;

use super::*;

fn visits_site(feed: &str) -> Site {
    site(feed, &format!("{GEOFENCE}{VISITS}{PRINT_ALERTS}"))
}

#[test]
fn check_tries_the_topic_and_does_not_make_it_and_one_that_deletes_is_refused() {
    let topic = Topic::new(2);
    topic.send([fix("a", 0, INSIDE), fix("b", 0, OUTSIDE)]);
    let site = visits_site(&topic.feed(""));
    site.run("check feed.toml")
        .expect(0)
        .says("-state` can be created")
        .says("1 of 2 sampled events fall in one")
        .says("it raises 1 alerts");
    state_topic_of(&topic).create(&[]);
    for command in ["check", "run"] {
        site.run(&format!("{command} feed.toml"))
            .expect(1)
            .says("cleanup.policy=delete");
    }
}

#[test]
fn a_missing_permission_is_named_by_check_and_by_run() {
    let topic = Topic::new(1);
    send(&topic, 0, [fix("a", 0, INSIDE)]);
    let state = state_topic_of(&topic);
    state.create(&[("cleanup.policy", "compact")]);
    let login = "properties = { 'security.protocol' = 'SASL_PLAINTEXT', 'sasl.mechanism' = 'PLAIN', \
                 'sasl.username' = 'alice', 'sasl.password' = 'alice-secret' }";
    let site = visits_site(&topic.feed(login).replace(brokers(), &listener(SASL)));
    site.run("check feed.toml")
        .expect(0)
        .says("can be written and read");
    for (operation, advice) in [
        ("Describe", "grant the user Write"),
        ("Write", "grant the user Read"),
    ] {
        state.allow_alice(operation);
        eventually("the rule holds", || {
            site.run("check feed.toml").stderr.contains(advice)
        });
        site.run("run feed.toml")
            .expect(1)
            .says(&state.name)
            .says(advice);
    }
}

#[test]
fn a_checkpoint_writes_the_tracks_that_have_changed_and_an_idle_feed_writes_nothing() {
    const TRACKS: i64 = 20_000;
    let topic = Topic::new(1);
    let state = state_topic_of(&topic);
    let site = visits_site(&topic.feed(""));
    let written = || {
        let messages = state.messages();
        messages
            .iter()
            .filter_map(Message::payload)
            .map(<[u8]>::len)
            .sum::<usize>()
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let mut run_with = |tracks: i64, second: i64| {
        let fixes = (0..tracks).map(|track| fix(&track.to_string(), second, rng.f64()));
        send(&topic, 0, fixes);
        site.run(RUN_TO_END).expect(0);
        written()
    };
    let at_first = run_with(TRACKS, 0);
    let mut sizes = vec![at_first];
    sizes.extend((1..4).map(|second| run_with(100, second)));
    let growths = sorted(sizes.windows(2).map(|pair| pair[1] - pair[0]));
    assert!(growths[1] < at_first / 20, "{sizes:?}");

    let running = site.start("run feed.toml");
    send(&topic, 0, [fix("7", 10, OUTSIDE)]);
    running.await_events(1);
    running.wait_until("the topic has been still for seconds", || {
        let end = state.end();
        std::thread::sleep(Duration::from_secs(4));
        state.end() == end
    });
}

#[test]
fn two_topics_share_a_partition_of_it_and_their_tracks_outlast_its_compaction() {
    const TRACKS: usize = 30_000;
    const ROUNDS: i64 = 7;
    let topics = [Topic::new(1), Topic::new(1)];
    let state = state_topic_of(&topics[0]);
    let eager = [
        ("segment.ms", "100"),
        ("min.cleanable.dirty.ratio", "0"),
        ("delete.retention.ms", "0"),
    ];
    state.create(&[&eager[..], &[("cleanup.policy", "compact")]].concat());
    let feed = topics[0]
        .feed("consumers = 2")
        .replace("topics = '", &format!("topics = '{},", topics[1].name));
    let site = visits_site(&feed);
    let mut rng = fastrand::Rng::with_seed(1);
    // Long random ids make a snapshot larger than a message.
    let ids: Vec<_> = (0..TRACKS)
        .map(|_| format!("{:032x}{:032x}", rng.u128(..), rng.u128(..)))
        .collect();
    for round in 0..ROUNDS {
        let x = if round + 1 < ROUNDS { INSIDE } else { OUTSIDE };
        for (topic, ids) in topics.iter().zip([&ids[1..], &ids[..1]]) {
            let message = |ids: &[String]| ids.iter().map(|id| fix(id, round, x)).collect();
            send(topic, 0, ids.chunks(1000).map(message));
        }
        let alerts = site.run(RUN_TO_END).expect(0).events();
        let has_alerts = round == 0 || round + 1 == ROUNDS;
        assert_eq!(
            alerts.len(),
            if has_alerts { TRACKS } else { 0 },
            "round {round}"
        );
        assert!(round == 0 || alerts.iter().all(|alert| alert["duration"] == round as f64));
    }
    let mut live = std::collections::BTreeMap::new();
    for message in state.messages() {
        live.insert(
            message.key().unwrap().to_vec(),
            message.payload().map_or(0, <[u8]>::len),
        );
    }
    let bytes: usize = live.values().sum();
    assert!(bytes < 5 * 40 * TRACKS, "{bytes} bytes are not deleted");
    assert!(
        (state.messages().len() as i64) < state.end(),
        "it has not been compacted"
    );
}

#[test]
fn damaged_tracks_stop_the_feed_until_seek_starts_them_anew() {
    let topic = Topic::new(1);
    let state = state_topic_of(&topic);
    let site = visits_site(&topic.feed(""));
    send(&topic, 0, [fix("a", 0, INSIDE)]);
    assert!(!site.run(RUN_TO_END).expect(0).stderr.contains("warning"));
    let producer = state.producer(&[]);
    let key = format!("{}/0/2", topic.name);
    producer
        .send(BaseRecord::<_, ()>::to(&state.name).key(&key))
        .unwrap();
    producer.flush(Duration::from_secs(30)).unwrap();
    site.run("run feed.toml")
        .expect(1)
        .says("the saved track state is corrupt");
    let anew = site.run(&format!("{RUN_TO_END} --from-start")).expect(0);
    assert_eq!(brief(&anew.events()), ["enter a 0 yard"]);
}

#[test]
fn a_deleted_topic_is_made_again_and_the_feed_says_that_its_tracks_start_anew() {
    let topic = Topic::new(1);
    let site = visits_site(&topic.feed(""));
    let running = site.start("run feed.toml");
    send(&topic, 0, [fix("a", 0, INSIDE)]);
    running.wait_until("the enter is committed", || topic.committed() == 1);
    state_topic_of(&topic).delete();
    send(&topic, 0, [fix("b", 10, INSIDE)]);
    running.wait_until("the feed has gone on", || topic.committed() == 2);
    running
        .stop()
        .expect(0)
        .says("no track state is saved for the current offset");
}
