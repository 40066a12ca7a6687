//! Each rejected record reaches an exactly-once sink once, however it gets there.

use geosluice::runtime::passes::{Pass, Passes, Verdict};

use crate::support::*;

const FIX: &str = "--set format.null_values=['none']";

/// A feed of one partition, for each exactly-once sink in turn.
struct Trial<'a> {
    topic: Topic,
    site: Site,
    stored: Stored<'a>,
}

fn with_each_sink(test: impl Fn(&Trial)) {
    let database = Database::shared();
    let table = unique("table");
    let out = Topic::new(1);
    let in_topic = |_: &Site| {
        // The marker of the last transaction may not be written yet.
        std::thread::sleep(std::time::Duration::from_millis(500));
        sorted(ids(&out.lines()))
    };
    let sinks: [(String, Stored); 3] = [
        (LAKE.into(), &|site| parquet_ids(&site.path("lake"))),
        (database.sink(&table), &|_| database.ids(&table)),
        (out.sink(), &in_topic),
    ];
    for (sink, stored) in sinks {
        let topic = Topic::new(1);
        let site = topic.site(&format!(
            "properties.'session.timeout.ms' = 3000\n{sink}[rejects]\npath = 'rejects'"
        ));
        test(&Trial {
            topic,
            site,
            stored,
        });
    }
}

impl Trial<'_> {
    fn run(&self, more: &str) -> Ran {
        self.site
            .run(format!("run feed.toml --set source.end=latest {more}").trim())
    }

    fn replay(&self, more: &str) -> Ran {
        self.site
            .run(format!("replay feed.toml rejects {more}").trim())
    }

    #[track_caller]
    fn holds(&self, ids: &[i64]) {
        // A killed transaction hides what follows it in a topic, until it has timed out.
        eventually("the records show", || {
            (self.stored)(&self.site).len() >= ids.len()
        });
        assert_eq!((self.stored)(&self.site), ids);
    }
}

#[test]
fn a_reject_that_a_kill_left_uncommitted_is_not_sent_on_top_of_its_event() {
    with_each_sink(|trial| {
        trial.topic.send(["0,none,1"]);
        trial.run("").expect(3);
        let running = trial
            .site
            .start("run feed.toml --set sink.commit_interval=1h");
        trial.topic.send(["1,1,1\n2,none,1"]);
        running.wait_until("the reject is written", || {
            trial.site.read("rejects").lines().count() == 2
        });
        drop(running);

        trial
            .replay(FIX)
            .expect(3)
            .says("1 events")
            .says("1 rejects are left");
        trial.run(FIX).expect(0);
        trial
            .replay(FIX)
            .expect(0)
            .says("0 events")
            .says("1 read again");
        trial.holds(&[0, 1, 2]);
    });
}

#[test]
fn reading_again_supersedes_the_earlier_rejects() {
    with_each_sink(|trial| {
        trial.topic.send(["0,none,1", "1,east,1"]);
        trial.run("").expect(3);
        trial.run(&format!("--from-start {FIX}")).expect(3);
        let both = "--set format.null_values=['none','east']";
        trial
            .replay(both)
            .expect(0)
            .says("1 events")
            .says("2 read again");
        trial.replay(both).expect(0).says("0 events");
        trial.holds(&[0, 1]);
    });
}

#[test]
fn replays_from_several_state_folders_send_a_record_once() {
    with_each_sink(|trial| {
        trial.topic.send((0..200).map(|id| format!("{id},none,1")));
        trial.run("").expect(3);
        let start = |folder| {
            trial.site.start(&format!(
                "replay feed.toml rejects {FIX} --state-dir {folder}"
            ))
        };
        let codes = ["a", "b"].map(start).map(|replay| replay.wait().code);
        assert!(codes.contains(&0), "{codes:?}");
        trial
            .replay(&format!("{FIX} --state-dir c"))
            .expect(0)
            .says("200 seen before");
        trial.holds(&sorted(0..200));
    });
}

#[test]
fn the_rejects_of_a_topic_that_was_recreated_still_stand() {
    with_each_sink(|trial| {
        trial.topic.send(["0,none,1"]);
        trial.run("").expect(3);
        trial.topic.make_anew();
        trial.topic.send_ids(1..3);
        trial.run("--set source.fail_on_data_loss=false").expect(0);
        trial.replay(FIX).expect(0);
        trial.holds(&[0, 1, 2]);
    });
}

#[test]
fn a_table_that_is_filled_again_gets_its_replayed_records_again() {
    let topic = Topic::new(1);
    let database = Database::shared();
    topic.send(["0,none,1", "1,1,1"]);
    let site = topic.site(&format!(
        "end = 'latest'\n{}[rejects]\npath = 'rejects'",
        database.sink(&topic.name)
    ));
    for _ in 0..2 {
        site.run("run feed.toml --from-start").expect(3);
        site.run(&format!("replay feed.toml rejects {FIX}"))
            .expect(0);
        assert_eq!(database.ids(&topic.name), [0, 1]);
        database.rows(&format!("TRUNCATE \"{}\"", topic.name));
    }
}

#[test]
fn the_parts_of_a_message_are_sent_once_after_a_replay_that_failed() {
    let topic = Topic::new(1);
    let database = Database::shared();
    let table = format!("\"{}\"", topic.name);
    topic.send(["0,1,1\n1,none,1"]);
    let site = topic.site(&format!(
        "end = 'latest'\n{}[rejects]\npath = 'rejects'",
        database.sink(&topic.name)
    ));
    site.run("run feed.toml --set limits.message_bytes=10")
        .expect(3);
    // An exhausted sequence fails the commit.
    database.rows(&format!(
        "ALTER TABLE {table} ADD never smallserial; SELECT setval(pg_get_serial_sequence('{table}', 'never'), 32767)"
    ));
    site.run("replay feed.toml rejects").expect(1);
    assert_eq!(site.read("rejects").lines().count(), 2);
    database.rows(&format!("ALTER TABLE {table} DROP never"));
    site.run(&format!("replay feed.toml rejects {FIX}"))
        .expect(0);
    assert_eq!(database.ids(&topic.name), [0, 1]);
}

#[test]
fn loading_a_file_again_supersedes_its_rejects() {
    let site = Site::with_feed(&format!(
        "name = 'n'\n[source]\ntype = 'file'\npaths = 'data'\n{LAKE}[rejects]\npath = 'rejects'\n{DEFINITION}"
    ));
    site.write("data", "0,none,1\n1,east,1\n");
    site.run("run feed.toml").expect(3);
    site.run(&format!("run feed.toml --from-start {FIX}"))
        .expect(3);
    site.run("replay feed.toml rejects --set format.null_values=['none','east']")
        .expect(0);
    assert_eq!(parquet_ids(&site.path("lake")), [0, 1]);
}

#[test]
fn a_renamed_feed_replays_nothing_twice() {
    with_each_sink(|trial| {
        trial.topic.send(["0,none,1", "1,east,1"]);
        trial.run("").expect(3);
        trial.run(&format!("--from-start {FIX}")).expect(3);
        let both = "--set format.null_values=['none','east']";
        trial
            .site
            .write("newest", trial.site.read("rejects").lines().last().unwrap());
        trial
            .site
            .run(&format!("replay feed.toml newest {both}"))
            .expect(0);

        trial
            .site
            .rename_feed(&trial.topic.name, &unique("renamed"));
        trial
            .site
            .follow_advice(&trial.run("").expect(1), 0)
            .expect(0);
        trial.replay(both).expect(0).says("0 events");
        trial.holds(&[0, 1]);
    });
}

#[test]
fn the_rejects_of_one_record_have_their_own_keys_in_a_topic_that_may_be_compacted() {
    let topic = Topic::new(1);
    let rejects = Topic::new(1);
    topic.send(["bad"]);
    let site = topic.site(&format!(
        "end = 'latest'\n[rejects]\ntopic = '{}'",
        rejects.name
    ));
    for _ in 0..2 {
        site.run("run feed.toml --from-start").expect(3);
    }
    let messages = rejects.messages();
    assert_ne!(
        rdkafka::Message::key(&messages[0]),
        rdkafka::Message::key(&messages[1])
    );
}

#[test]
fn a_full_list_of_passes_keeps_the_one_that_reads_from_the_start_again() {
    let mut passes = Passes::default();
    for day in 0..40 {
        passes.record(100 * day..100 * (day + 1), Pass::random(), true);
    }
    passes.record(0..10, Pass::random(), false);
    assert_eq!(
        passes.judge(5, Some(Pass::random()), 10),
        Verdict::Superseded
    );
}

/// Against a list that has the last pass of every single offset.
#[test]
fn passes_never_hide_a_reject_that_stands_and_survive_as_text() {
    const END: i64 = 200;
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut passes = Passes::default();
        let mut last_pass = [None; END as usize];
        let mut rejects = Vec::new();
        let mut next = 0;
        let pass_count = rng.usize(1..60);
        for _ in 0..pass_count {
            let pass = Pass::try_from(format!("{:x}", rng.u32(..))).unwrap();
            if rng.u8(..8) == 0 {
                next = rng.i64(0..END);
            }
            let commits = rng.usize(..4);
            // The last batch of each pass is never committed.
            for batch in 0..=commits {
                let offsets = next..(next + rng.i64(0..4)).min(END);
                let rejected: Vec<_> = offsets.clone().filter(|_| rng.u8(..3) == 0).collect();
                rejects.extend(rejected.iter().map(|&offset| (offset, pass)));
                if batch < commits {
                    passes.record(offsets.clone(), pass, !rejected.is_empty());
                    last_pass[offsets.start as usize..offsets.end as usize].fill(Some(pass));
                    next = offsets.end;
                }
            }
        }
        assert_eq!(Passes::from(passes.to_string()), passes, "seed {seed}");
        for (offset, pass) in rejects {
            let exact = match last_pass[offset as usize] {
                _ if offset >= next => Verdict::Pending,
                Some(last) if last == pass => Verdict::Stands,
                Some(_) => Verdict::Superseded,
                None => Verdict::Unknown,
            };
            let verdict = passes.judge(offset, Some(pass), next);
            let is_forgotten = verdict == Verdict::Unknown && pass_count > 16;
            assert!(
                verdict == exact || is_forgotten,
                "seed {seed}: {verdict:?} at {offset}, not {exact:?}"
            );
        }
    }
}

#[test]
fn a_reject_from_the_part_of_a_log_that_was_cut_is_never_superseded() {
    let [before, after] = [Pass::random(), Pass::random()];
    let mut passes = Passes::default();
    passes.record(0..200, before, true);
    passes.reuse(100..200);
    assert_eq!(passes.judge(150, Some(before), 100), Verdict::Unknown);
    passes.record(100..400, after, true);
    let passes = Passes::from(passes.to_string());
    assert_eq!(passes.judge(50, Some(before), 400), Verdict::Stands);
    assert_eq!(passes.judge(150, Some(before), 400), Verdict::Unknown);
    assert_eq!(passes.judge(150, Some(after), 400), Verdict::Stands);
}
