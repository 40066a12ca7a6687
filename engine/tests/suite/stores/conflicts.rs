//! What becomes of rows with the same key: `key`, `on_conflict` and `mode = "latest"`.

use rdkafka::producer::{BaseRecord, Producer};

use super::postgis::{assert_rejects, file_feed, own_table};
use crate::support::*;

const LATEST: &str = "mode = 'latest'
[definition]
fields = [
  { name = 'id', type = 'long', tag = 'track_id' }, { name = 'at', type = 'timestamp', tag = 'time_start' },
  { name = 'x', type = 'double' }, { name = 'y', type = 'double' }, { name = 'v', type = 'string' },
]
[geometry]
x = 'x'
y = 'y'";

#[test]
fn a_key_takes_duplicates_within_a_commit_and_across_commits() {
    let database = Database::shared();
    for (on_conflict, expected) in [
        ("ignore", ["1|1|a|kept", "1|2|c|kept", "2|1|e|null"]),
        ("update", ["1|1|d|kept", "1|2|c|kept", "2|1|f|null"]),
    ] {
        // The columns are named as the variables of the block that finds refused rows.
        let table = own_table(
            &database,
            "(low bigint, batch bigint, \"a'\\$$\" text CHECK (\"a'\\$$\" <> 'bad'), note text)",
        );
        let settings = format!(
            "key = ['batch', 'low']\non_conflict = '{on_conflict}'\n[format]\nschema = \"low BIGINT, batch BIGINT, `a'\\\\$$` STRING\""
        );
        let site = file_feed(&database, &table, &settings);
        site.write("data", "1,1,a\n1,1,b\n1,2,c\n");
        site.run("run feed.toml").expect(0);
        database.rows(&format!("UPDATE {table} SET note = 'kept'"));
        site.write(
            "data",
            site.read("data") + "1,1,d\n2,1,e\n2,1,f\n3,1,bad\n4,,g\n",
        );
        site.run("run feed.toml").expect(3);
        assert_eq!(
            database.rows(&format!("SELECT * FROM {table} ORDER BY 1, 2")),
            expected
        );
        assert_rejects(
            &site,
            &[
                ("3", "check constraint"),
                ("4", "batch the value is null, but each field"),
            ],
        );
        let indexes = format!("SELECT count(*) FROM pg_indexes WHERE tablename = '{table}'");
        assert_eq!(database.rows(&indexes), ["1"]);
    }
}

#[test]
fn a_key_that_cannot_work_is_refused() {
    let database = Database::with_postgis();
    let table = own_table(
        &database,
        "(id bigint); INSERT INTO {table} VALUES (1), (1)",
    );
    for (settings, message) in [
        ("on_conflict = 'ignore'", "on_conflict needs `key`"),
        ("key = 'di'", "no field `di`"),
        ("key = 'id'\nmode = 'latest'", "remove `key`"),
        ("key = 'id'", "Key (id)=(1) is duplicated"),
    ] {
        let site = file_feed(&database, &table, &format!("{settings}{DEFINITION}"));
        site.write("data", record(1));
        site.run("run feed.toml").expect(2).says(message);
    }
}

#[test]
fn latest_keeps_the_newest_row_of_each_track() {
    let database = Database::shared();
    let table = unique("latest");
    let fields = "fields = [{ name = 'id', type = 'long', tag = 'track_id' }, { name = 'at', type = 'date', tag = 'time_start' }, { name = 'v', type = 'string' }]";
    let site = file_feed(
        &database,
        &format!("public.{table}"),
        &format!("mode = 'latest'\n[definition]\n{fields}"),
    );
    site.write(
        "data",
        "1,2020-01-02,a\n1,2020-01-01,b\n2,2020-01-01,c\n2,2020-01-01,d\n3,2020-01-01,e\n",
    );
    site.run("run feed.toml").expect(0);
    site.write(
        "data",
        site.read("data") + "1,2020-01-01,f\n3,2020-01-02,g\n4,,h\n",
    );
    site.run("run feed.toml")
        .expect(3)
        .says("needs a track id and a time");
    assert_eq!(
        database.rows(&format!("SELECT v FROM \"{table}\" ORDER BY id")),
        ["a", "d", "g"]
    );
}

#[test]
fn a_report_with_no_position_keeps_the_last_known_one_however_the_commits_fall() {
    let database = Database::shared();
    let lines = [
        "1,2020-01-01T01:00:00Z,1,1,a\n",
        "1,2020-01-01T02:00:00Z,2,2,b\n",
        "1,2020-01-01T00:00:00Z,9,9,late\n",
        "1,2020-01-01T03:00:00Z,,,c\n",
        "2,2020-01-01T02:00:00Z,,,d\n",
        "2,2020-01-01T01:00:00Z,3,3,late\n",
        "3,2020-01-01T01:00:00Z,,,e\n",
        "3,2020-01-01T01:00:00Z,4,4,f\n",
        "4,2020-01-01T01:00:00Z,,,g\n",
    ];
    for lines_in_commit in [1, 2, 9] {
        let table = unique("latest");
        let site = file_feed(&database, &table, LATEST);
        for chunk in lines.chunks(lines_in_commit) {
            site.write("data", site.read("data") + &chunk.concat());
            site.run("run feed.toml").expect(0);
        }
        assert_eq!(
            database.select(
                "v, x, ST_AsText(geometry), extract(hour FROM at AT TIME ZONE 'UTC')",
                &table,
                "ORDER BY id"
            ),
            [
                "c|2|POINT(2 2)|3",
                "d|3|POINT(3 3)|2",
                "f|4|POINT(4 4)|1",
                "g|null|null|1"
            ]
        );
    }
}

#[test]
fn a_column_that_is_not_null_refuses_only_a_track_that_has_never_had_a_position() {
    let database = Database::with_postgis();
    let table = own_table(
        &database,
        "(id bigint PRIMARY KEY, x numeric NOT NULL, geometry geometry(Point, 4326) NOT NULL)",
    );
    let site = file_feed(&database, &table, LATEST);
    site.write(
        "data",
        "1,2020-01-01T01:00:00Z,1,2,a\n1,2020-01-01T02:00:00Z,,,b\n2,2020-01-01T02:00:00Z,,,c\n",
    );
    site.run("run feed.toml").expect(3);
    assert_eq!(
        database.select("v, x, ST_AsText(geometry)", &table, ""),
        ["b|1|POINT(1 2)"]
    );
    assert_rejects(&site, &[("2", "not-null constraint")]);
}

#[test]
fn a_time_in_the_future_cannot_freeze_a_track() {
    let topic = Topic::new(1);
    let database = Database::shared();
    let site = Site::with_feed(&topic.feed(&(database.sink(&topic.name) + LATEST)));
    let running = site.start("run feed.toml");
    let producer = topic.producer(&[]);
    let mut sent = 0;
    let mut send = |line: &str| {
        let new_year_2020 = 1_577_836_800_000;
        let record = BaseRecord::<(), _>::to(&topic.name)
            .payload(line)
            .timestamp(new_year_2020);
        producer.send(record).unwrap();
        producer.flush(None).unwrap();
        sent += 1;
        running.wait_until("it is committed", || topic.committed() == sent);
        database.select("v", &topic.name, "")
    };
    assert_eq!(send("1,2020-01-01T00:00:00Z,1,1,a"), ["a"]);
    assert_eq!(send("1,2020-01-02T00:00:01Z,1,1,future"), ["a"]);
    assert_eq!(send("1,2020-01-02T00:00:00Z,1,1,b"), ["b"]);
    database.rows(&format!("UPDATE \"{}\" SET at = '2999-01-01'", topic.name));
    assert_eq!(send("1,2020-01-01T00:00:00Z,1,1,c"), ["c"]);
    running.stop().expect(0).says("more than a day ahead");
    assert_eq!(topic.rejects(&site)[0]["field"], "at");
}
