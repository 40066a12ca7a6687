//! A lake over time: its folders and row groups, its memory, and the size of its log.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::support::*;

fn file_feed(paths: &str, rest: &str) -> Site {
    Site::with_feed(&format!(
        "name = 'n'\n[source]\ntype = 'file'\npaths = '{paths}'\n{LAKE}{rest}"
    ))
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap();
    sorted(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()))
}

fn bytes_in(folder: &Path) -> u64 {
    let entries = folder.read_dir().unwrap();
    entries
        .map(|entry| entry.unwrap().metadata().unwrap().len())
        .sum()
}

#[test]
fn duckdb_reads_the_folders_of_each_hour_in_utc_as_columns() {
    let fields = "fields = [{ name = 'id', type = 'long' }, { name = 'at', type = 'timestamp', tag = 'time_start' }]";
    let site = file_feed(
        "data",
        &format!("partition_by = 'hour'\n[definition]\n{fields}"),
    );
    site.write(
        "data",
        "1,2024-03-05T07:59:59Z\n2,2024-03-06T00:30:00+02:00\n3,\n4,2024-03-05T07:00:00Z\n",
    );
    site.run("run feed.toml").expect(0);
    assert_eq!(
        parquet_ids(&site.path("lake/date=2024-03-05/hour=07")),
        [1, 4]
    );
    let query = "SELECT id, date::text, hour::int FROM 'lake/**/*.parquet' ORDER BY id";
    let program = format!("import duckdb; print(duckdb.sql({query:?}).fetchall())");
    assert_eq!(
        output(
            script("python")
                .args(["-c", &program])
                .current_dir(site.path(""))
        )
        .trim(),
        "[(1, '2024-03-05', 7), (2, '2024-03-05', 22), (3, None, None), (4, '2024-03-05', 7)]"
    );

    for (select, message) in [
        ("id", "needs a field with the tag time_start"),
        ("at, id AS Hour", "replace the field `Hour`"),
    ] {
        let mut command = site.command("run feed.toml --set sink.path=other --set");
        site.spawn(command.arg(format!("select={select}")), None)
            .wait()
            .expect(2)
            .says(message);
    }
}

#[test]
fn old_days_can_be_deleted_while_the_feed_runs() {
    let topic = Topic::new(2);
    let site = topic.site(&format!(
        "{LAKE}partition_by = 'day'\ncommit_interval = '100ms'\n{TIME_BY_ID}"
    ));
    let running = site.start("run feed.toml");
    topic.send_ids(0..6000);
    running.wait_until("the rows are there", || topic.committed() == 6000);
    for day in ["01", "03"] {
        fs::remove_dir_all(site.path(&format!("lake/date=1970-01-{day}"))).unwrap();
    }
    topic.send_ids(6000..6010);
    running.wait_until("it has gone on", || topic.committed() == 6010);
    running.stop().expect(0);
    assert_eq!(
        parquet_ids(&site.path("lake")),
        sorted((2880..5760).chain(6000..6010))
    );

    for day in ["02", "03"] {
        fs::remove_dir_all(site.path(&format!("lake/date=1970-01-{day}"))).unwrap();
    }
    site.run("run feed.toml --set source.end=latest")
        .expect(0)
        .says("0 events");
    assert_eq!(names_in(&site.path("lake")), ["_geosluice"]);
}

#[test]
fn a_reader_can_skip_most_row_groups_by_place_and_by_time() {
    const ROWS: i64 = 500_000;
    let site = file_feed("data", &format!("{TIME_BY_ID}{DEFINITION}"));
    let mut rng = fastrand::Rng::with_seed(1);
    let lines = (0..ROWS).map(|id| format!("{id},{},{}\n", rng.i32(-180..180), rng.i32(-90..90)));
    site.write("data", lines.collect::<String>());
    site.run("run feed.toml").expect(0);
    assert_eq!(parquet_ids(&site.path("lake")), sorted(0..ROWS));

    let groups = json_lines(&output(
        python("lake.py").arg("groups").arg(site.path("lake")),
    ));
    let end = |group: &Value, column: &str, end: usize| group[column][end].as_f64().unwrap();
    let share = |is_read: &dyn Fn(&Value) -> bool| {
        let read = groups.iter().filter(|group| is_read(group));
        read.map(|group| group["rows"].as_f64().unwrap())
            .sum::<f64>()
            / ROWS as f64
    };
    let has_place = |group: &Value| {
        let across = end(group, "bbox.xmin", 0)..end(group, "bbox.xmax", 1);
        let along = end(group, "bbox.ymin", 0)..end(group, "bbox.ymax", 1);
        across.contains(&40.0) && along.contains(&52.0)
    };
    let has_time = |group: &Value| (end(group, "at", 0)..end(group, "at", 1)).contains(&3e12);
    assert!(
        (0.01..0.25).contains(&share(&has_place)),
        "{}",
        share(&has_place)
    );
    assert!(
        (0.01..0.6).contains(&share(&has_time)),
        "{}",
        share(&has_time)
    );
}

#[test]
fn a_shuffled_backlog_of_more_days_than_open_files_keeps_to_the_memory_target() {
    const ROWS: i64 = 1100 * 2880;
    let topic = Topic::new(1);
    // Each message has a row of nearly every third day.
    let messages = 8 * 1100;
    topic.send((0..messages).map(|first| {
        (first..ROWS)
            .step_by(messages as usize)
            .map(record)
            .collect::<String>()
    }));
    let site = topic.site(&format!(
        "{LAKE}partition_by = 'day'\ncommit_interval = '10s'\n{TIME_BY_ID}"
    ));
    let running = site.start("run feed.toml");
    output(std::process::Command::new("prlimit").args([
        "--nofile=256",
        "--pid",
        &running.child.id().to_string(),
    ]));
    running.wait_until("the rows are there", || topic.committed() == messages);
    assert!(
        running.peak_mebibytes() <= 256,
        "{}",
        running.peak_mebibytes()
    );
    running.stop().expect(0);
    assert!(parquet_ids(&site.path("lake")) == sorted(0..ROWS));
    assert_eq!(
        parquet_ids(&site.path("lake/date=1970-01-02")),
        sorted(2880..5760)
    );
}

#[test]
fn two_thousand_fields_fit_in_384_mebibytes() {
    const ROWS: i64 = 10_000;
    let topic = Topic::new(1);
    let types = ["BIGINT", "STRING", "DOUBLE"].iter().cycle();
    let fields: Vec<_> = (1..2000)
        .zip(types)
        .map(|(index, kind)| format!("f{index} {kind}"))
        .collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let line = |id: i64| {
        (1..2000).fold(id.to_string(), |line, _| {
            line + &format!(",{}", rng.u16(..))
        })
    };
    topic.send((0..ROWS).map(line));
    let feed = format!(
        "{LAKE}commit_interval = '10s'\n[format]\nschema = 'id BIGINT, {}'",
        fields.join(", ")
    );
    let site = Site::with_feed(&topic.feed(&feed));
    let running = site.start("run feed.toml");
    running.wait_until("the rows are there", || topic.committed() == ROWS);
    assert!(
        running.peak_mebibytes() <= 384,
        "{}",
        running.peak_mebibytes()
    );
    running.stop().expect(0);
    assert_eq!(parquet_ids(&site.path("lake")), sorted(0..ROWS));
}

#[test]
fn two_thousand_small_files_become_one_with_a_small_log() {
    let site = file_feed("*/*.csv", DEFINITION);
    for id in 0..2000 {
        fs::create_dir(site.path(&id.to_string())).unwrap();
        site.write(&format!("{id}/data.csv"), record(id));
    }
    for _ in 0..2 {
        site.run("run feed.toml").expect(0);
        assert_eq!(parquet_files(&site.path("lake")).len(), 1);
    }
    assert_eq!(parquet_ids(&site.path("lake")), sorted(0..2000));
    assert!(bytes_in(&site.path("lake/_geosluice/log")) < 1 << 20);
}

#[test]
fn the_log_stays_small_and_keeps_the_positions_and_the_journal_of_an_idle_feed() {
    let topic = Topic::new(1);
    let site = topic.site(&format!("end = 'latest'\n{LAKE}"));
    topic.send(["0,1,1", "1,none,1"]);
    site.run("run feed.toml").expect(3);
    let replay = format!(
        "replay feed.toml {}.rejects.jsonl --set format.null_values=['none']",
        topic.name
    );
    site.run(&replay).expect(0).says("1 events");

    site.write(
        "other.toml",
        format!("[source]\ntype = 'file'\npaths = 'data'\n{LAKE}{DEFINITION}"),
    );
    for id in 2..60 {
        site.write("data", site.read("data") + &record(id));
        site.run("run other.toml --set name=other").expect(0);
    }
    let entries = names_in(&site.path("lake/_geosluice/log"));
    assert!(
        entries.len() <= 65 && entries[1].as_str() > "000000000064.json",
        "{entries:?}"
    );

    topic.delete_group();
    site.run("run feed.toml --state-dir elsewhere")
        .expect(0)
        .says("0 events");
    site.run(&replay).expect(0).says("1 seen before");
    assert_eq!(parquet_ids(&site.path("lake")), sorted(0..60));
}

#[test]
fn an_abandoned_file_costs_no_node_a_commit() {
    let topics = [Topic::new(1), Topic::new(1)];
    let site = Site::new();
    fs::create_dir_all(site.path("lake/_geosluice/staged")).unwrap();
    let abandoned = site.path("lake/_geosluice/staged/0-0123456789abcdef");
    File::create(&abandoned)
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    for topic in &topics {
        site.write(
            &format!("{}.toml", topic.name),
            topic.feed(&format!("{LAKE}commit_interval = '100ms'{DEFINITION}")),
        );
    }
    let running = site.start(&format!(
        "run {}.toml {}.toml",
        topics[0].name, topics[1].name
    ));
    for (id, topic) in (0..).zip(&topics) {
        topic.send_ids(id..id + 1);
        running.wait_until("the row is there", || topic.committed() == 1);
    }
    let stderr = running.stop().expect(0).stderr;
    assert!(
        !stderr.contains("warning") && !abandoned.exists(),
        "{stderr}"
    );
}

#[test]
fn a_log_that_has_lost_its_end_is_refused_whatever_days_its_last_commit_had() {
    let site = file_feed(
        "data",
        &format!("partition_by = 'day'\n{TIME_BY_ID}{DEFINITION}"),
    );
    for ids in [vec![3000], vec![1, 6000, 6001, 6002], vec![9000]] {
        site.write(
            "data",
            site.read("data") + &ids.into_iter().map(record).collect::<String>(),
        );
        site.run("run feed.toml").expect(0);
    }
    let log = site.path("lake/_geosluice/log");
    fs::remove_file(log.join(names_in(&log).pop().unwrap())).unwrap();
    site.run("run feed.toml")
        .expect(2)
        .says("commit log is damaged");
}

#[test]
fn what_a_killed_writer_has_left_is_deleted_once_it_is_old() {
    let site = file_feed("data", DEFINITION);
    site.write("data", record(0));
    site.run("run feed.toml").expect(0);
    let leftovers = [
        "staged/0-0123456789abcdef",
        "drafts/0123456789abcdef.0",
        "drafts/0123456789abcdef.lock",
    ];
    let leftovers = leftovers.map(|name| site.path(&format!("lake/_geosluice/{name}")));
    for (id, hours) in [(1, 0), (2, 2)] {
        for path in &leftovers {
            let modified_at = SystemTime::now() - Duration::from_secs(hours * 3600);
            File::create(path)
                .unwrap()
                .set_modified(modified_at)
                .unwrap();
        }
        site.write("data", site.read("data") + &record(id));
        site.run("run feed.toml").expect(0);
        assert_eq!(
            leftovers.each_ref().map(|path| path.exists()),
            [hours == 0; 3]
        );
    }
    assert_eq!(parquet_ids(&site.path("lake")), [0, 1, 2]);
}
