//! What GeoParquet, in a folder and in S3, and PostGIS all promise.

mod conflicts;
mod constraints;
mod geometry;
mod geoparquet;
mod lake;
mod objects;
mod own_tables;
mod pooler;
mod postgis;
mod widening;

use crate::support::*;

fn with_each_store(test: impl Fn(&Topic, &str, Stored)) {
    test(&Topic::new(2), LAKE, &|site| {
        parquet_ids(&site.path("lake"))
    });
    let s3 = S3::start();
    test(&Topic::new(2), &s3.sink(), &|_| s3.ids(""));
    let topic = Topic::new(2);
    let database = Database::shared();
    test(&topic, &database.sink(&topic.name), &|_| {
        database.ids(&topic.name)
    });
}

fn await_reading(running: &Running, events: usize) {
    running.wait_until("it has read", || {
        http(running.http_port(), "GET /status", "")
            .1
            .contains(&format!("\"uncommitted\":{events},"))
    });
}

#[test]
fn a_writer_that_wakes_after_its_successor_adds_nothing() {
    with_each_store(|topic, sink, stored| {
        topic.send_ids(0..10);
        let site = topic.site(&format!(
            "properties.'session.timeout.ms' = 3000\n{sink}commit_interval = '1h'"
        ));
        // The second is in another group, so only the sink can fence it.
        let late = ["", " --set source.group_id=late"].map(|group| {
            let running = site.start(&format!(
                "run feed.toml --http 0{}",
                group.replace("late", &unique("late"))
            ));
            await_reading(&running, 10);
            running.signal("STOP");
            running
        });
        topic.send_ids(10..30);
        site.run("run feed.toml --set source.end=latest").expect(0);
        for running in late {
            running.signal("TERM");
            running.signal("CONT");
            running.wait();
        }
        assert_eq!(stored(&site), sorted(0..30));
    });
}

#[test]
fn the_sink_s_position_wins_and_seek_and_replay_reach_it() {
    with_each_store(|topic, sink, stored| {
        topic.send(["0,1,1", "1,1,1", "2,none,1"]);
        let site = topic.site(&format!("end = 'latest'\nconsumers = 2\n{sink}"));
        site.run("run feed.toml").expect(3);
        site.run(&format!(
            "run feed.toml --set source.group_id={}",
            unique("other")
        ))
        .expect(0);
        let replay = format!(
            "replay feed.toml {}.rejects.jsonl --set format.null_values=['none']",
            topic.name
        );
        site.run(&replay).expect(0);
        site.run(&replay).expect(0);
        assert_eq!(stored(&site), [0, 1, 2]);
        site.run("seek feed.toml --to earliest")
            .expect(0)
            .says("written again");
        site.run("run feed.toml").expect(3);
        assert_eq!(stored(&site), [0, 0, 1, 1, 2]);
    });
}

#[test]
fn a_column_can_be_added_and_cannot_change_its_kind_or_reference() {
    with_each_store(|topic, sink, stored| {
        let site = topic.site(&format!("end = 'latest'\n{sink}"));
        for (id, arguments) in [
            (0, "run feed.toml"),
            (1, "run feed.toml --set select=value.*,offset"),
        ] {
            topic.send_ids(id..id + 1);
            site.run(arguments).expect(0);
        }
        site.write(
            "feed.toml",
            format!(
                "select = 'value.*, topic AS offset'\n{}",
                site.read("feed.toml")
            ),
        );
        site.run("run feed.toml --set geometry.transform_to=3857")
            .expect(2)
            .says("`offset` is stored as")
            .says("3857");
        assert_eq!(stored(&site), [0, 1]);
    });
}

#[test]
fn a_renamed_feed_waits_for_seek_wherever_it_runs() {
    with_each_store(|topic, sink, stored| {
        let second = Topic::new(1);
        topic.send_ids(0..5);
        second.send_ids(5..10);
        let site = topic.site(&format!("end = 'latest'\n{sink}"));
        let both = format!("topics = '{},", second.name);
        site.write(
            "feed.toml",
            site.read("feed.toml").replace("topics = '", &both),
        );
        site.run("run feed.toml").expect(0);
        topic.send_ids(10..20);
        site.rename_feed(&topic.name, &unique("renamed"));
        site.run("check feed.toml")
            .expect(1)
            .says("has already sent");
        let refused = site
            .run("run feed.toml --state-dir elsewhere")
            .expect(1)
            .says(&format!("the feed `{}`", topic.name));
        assert_eq!(stored(&site), sorted(0..10));
        site.follow_advice(&refused, 0).expect(0);
        site.run("run feed.toml").expect(0);

        // Another topic may go to the same place.
        let other = Topic::new(1);
        other.send_ids(20..30);
        site.run(&format!(
            "run feed.toml --set name={0} --set source.topics={0}",
            other.name
        ))
        .expect(0);
        assert_eq!(stored(&site), sorted(0..30));
    });
}
