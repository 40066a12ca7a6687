//! Carries on from what release 0.1.0 stored. `engine/tests/released/record` made those files with that release.
//!
//! Each of its Kafka feeds read the ids 0 to 3, rejected 1 and 2, and then replayed 1.

use std::process::Command;

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use crate::support::*;

const FIX: &str = "--set format.null_values=['none','east']";

fn released_files() -> Site {
    let site = Site::new();
    let folder = repository().join("engine/tests/released/0.1.0/.");
    output(Command::new("cp").arg("-r").arg(folder).arg(site.path("")));
    site
}

/// One of the released feeds, with its topic made again and two more records in it.
struct Released {
    name: &'static str,
    site: Site,
    topic: Topic,
}

impl Released {
    /// `positions` are the files that hold the topic's id. Kafka chooses that and the cluster's, so both are replaced.
    fn new(name: &'static str, positions: &[&str]) -> Self {
        let site = released_files();
        let topic = Topic {
            name: format!("released-{name}"),
            brokers: brokers().into(),
            partitions: 4,
        };
        topic.make_anew();
        Topic {
            partitions: 1,
            ..topic.clone()
        }
        .send(["0,1", "1,none", "2,east", "3,1", "4,1", "5,1"]);

        let state_file = format!("{name}.state.json");
        let state: serde_json::Value = serde_json::from_str(&site.read(&state_file)).unwrap();
        let (old_key, old_id) = state["topics"].as_object().unwrap().iter().next().unwrap();
        let (old_cluster, _) = old_key.split_once('/').unwrap();
        let cluster =
            geosluice::connectors::kafka::client::Cluster::connect(&source_settings(&topic))
                .unwrap();
        let id = cluster
            .topic_ids(std::slice::from_ref(&topic.name))
            .unwrap()
            .pop_first()
            .unwrap()
            .1;
        for file in positions.iter().chain([&&*state_file]) {
            let text = site.read(file).replace(old_id.as_str().unwrap(), &id);
            site.write(file, text.replace(old_cluster, &cluster.id));
        }
        Self { name, site, topic }
    }

    fn run(&self, action: &str, more: &str) -> Ran {
        let arguments = format!(
            "{action} {}.toml --set source.brokers={} {more}",
            self.name,
            brokers()
        );
        self.site.run(arguments.trim())
    }

    /// As if 0.1.0 was killed between the sink's commit and the journal's.
    fn unconfirm_journal(&self) {
        let journal = format!("{}.replayed", self.name);
        self.site
            .write(&journal, self.site.read(&journal).trim_end_matches('!'));
    }

    fn run_and_replay(&self, more: &str) {
        self.run("check", more).expect(0);
        self.run("run", more).expect(0).says(": 2 events");
        let replay = format!("{}.rejects.jsonl {FIX} {more}", self.name);
        self.run("replay", &replay)
            .expect(0)
            .says(": 1 events")
            .says("1 seen before");
        // The old journal is in the sink now.
        self.run("replay", &format!("--state-dir elsewhere {replay}"))
            .expect(0)
            .says("2 seen before");
    }
}

fn source_settings(topic: &Topic) -> geosluice::connectors::kafka::client::ClientSettings {
    let document = geosluice::plan::Document::parse(topic.feed(""), None).unwrap();
    let plan = geosluice::plan::Plan::new(document, &Default::default()).unwrap();
    geosluice::connectors::kafka::client::ClientSettings::for_source(plan.context()).unwrap()
}

#[test]
fn a_geoparquet_folder_and_its_journal_are_carried_on() {
    let feed = Released::new("lake", &["lake/_geosluice/log/000000000003.json"]);
    feed.unconfirm_journal();
    feed.run_and_replay("");
    assert_eq!(parquet_ids(&feed.site.path("lake")), sorted(0..6));
}

#[test]
fn a_folder_is_carried_on_with_a_file_that_was_still_staged_and_then_its_log_is_pruned() {
    let site = released_files();
    let to_lake = "run files.toml --set sink.type=geoparquet --set sink.path=files-lake";
    // As if 0.1.0 had made many commits, and was killed before it published the file of the last.
    let first = site.read("files-lake/_geosluice/log/000000000001.json");
    for number in 1..=100 {
        site.write(
            &format!("files-lake/_geosluice/log/{number:012}.json"),
            &first,
        );
    }
    std::fs::create_dir(site.path("files-lake/_geosluice/staged")).unwrap();
    let staged = site.path("files-lake/_geosluice/staged/cd5fcbd129a7e452");
    std::fs::rename(&parquet_files(&site.path("files-lake"))[0], staged).unwrap();

    site.write("data.csv", site.read("data.csv") + "2,3.5\n");
    for _ in 0..2 {
        site.run(to_lake).expect(0);
        assert_eq!(parquet_ids(&site.path("files-lake")), [0, 1, 2]);
    }
    let entries = site.path("files-lake/_geosluice/log").read_dir().unwrap();
    assert!(entries.count() <= 65);
}

#[test]
fn a_postgis_table_and_its_journal_are_carried_on() {
    let feed = Released::new("table", &["table.sql"]);
    let database = Database::shared();
    let url = format!("--set sink.url={}", database.url);
    let restore = || {
        database.rows("DROP SCHEMA IF EXISTS released CASCADE");
        output(
            Command::new("psql")
                .arg("--file")
                .arg(feed.site.path("table.sql"))
                .arg(&database.url),
        );
    };
    restore();
    database.rows("DROP TABLE released.events");
    feed.run("run", &url).expect(1).says("dropped or replaced");
    restore();
    feed.unconfirm_journal();
    feed.run_and_replay(&url);
    // Partitions that have had no record since get their leader epoch too.
    let upgraded = "SELECT count(leader_epoch) FROM released.geosluice_positions WHERE version = 2";
    assert_eq!(database.rows(upgraded), ["4"]);
    assert_eq!(
        database.rows("SELECT id FROM released.events ORDER BY id"),
        ["0", "1", "2", "3", "4", "5"]
    );

    // Its columns can be widened, as those of a table that this release has made.
    feed.site.write(
        "table.toml",
        feed.site.read("table.toml").replace("BIGINT", "DOUBLE"),
    );
    feed.run("run", &url).expect(0);
    assert_eq!(
        database.rows("SELECT DISTINCT pg_typeof(id) FROM released.events"),
        ["double precision"]
    );
}

#[test]
fn a_group_s_offsets_and_the_state_file_are_carried_on() {
    let feed = Released::new("topic", &["topic.metadata.txt"]);
    let out = Topic::new(1);
    let sink = format!("--set sink.topic={}", out.name);
    // The state file alone says that the feed has run.
    feed.run("run", &sink)
        .expect(1)
        .says("expired or were deleted");

    let mut offsets = TopicPartitionList::new();
    let mut first = offsets.add_partition(&feed.topic.name, 0);
    first.set_offset(Offset::Offset(4)).unwrap();
    first.set_metadata(feed.site.read("topic.metadata.txt").trim());
    let group: rdkafka::consumer::BaseConsumer = feed
        .topic
        .client()
        .set("group.id", "geosluice-topic")
        .create()
        .unwrap();
    group.commit(&offsets, CommitMode::Sync).unwrap();
    feed.run_and_replay(&sink);
    out.await_ids([2, 4, 5]);
}

#[test]
fn a_journal_in_the_state_folder_is_carried_on() {
    let site = released_files();
    site.write(
        "lake.toml",
        "name = 'lake'\n[format]\nschema = 'id BIGINT, x DOUBLE'",
    );
    let replay = format!("replay lake.toml lake.rejects.jsonl {FIX}");
    assert_eq!(site.run(&replay).expect(0).ids(), [2]);
    assert!(
        site.run(&replay)
            .expect(0)
            .says("2 seen before")
            .stdout
            .is_empty()
    );
}

#[test]
fn loaded_files_and_their_definition_are_carried_on_whether_or_not_they_have_grown() {
    let to_lake = "run files.toml --set sink.type=geoparquet --set sink.path=files-lake";
    for runs_before_growth in [true, false] {
        let site = released_files();
        if runs_before_growth {
            assert!(
                site.run("run files.toml")
                    .expect(0)
                    .says("was loaded before")
                    .stdout
                    .is_empty()
            );
            site.run(to_lake).expect(0).says("was loaded before");
        }
        site.write("data.csv", site.read("data.csv") + "2,3.5\n");
        assert_eq!(site.run("run files.toml").expect(0).ids(), [2]);
        site.run(to_lake).expect(0);
        assert_eq!(parquet_ids(&site.path("files-lake")), [0, 1, 2]);
    }
}
