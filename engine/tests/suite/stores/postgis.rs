use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

pub fn file_feed(database: &Database, table: &str, rest: &str) -> Site {
    Site::with_feed(&format!(
        "name = 'n'\n[source]\ntype = 'file'\npaths = 'data'\n{}{rest}",
        database.sink(table)
    ))
}

#[test]
fn every_type_and_any_name_arrive_and_a_nul_costs_only_its_record() {
    let database = Database::shared();
    let table = unique("a\"; DROP TABLE b; --");
    let ddl = r#"id BIGINT, `t"; x` STRING, s SMALLINT, f FLOAT, d DECIMAL(20,5), at TIMESTAMP, day DATE, b BINARY, l ARRAY<STRING>, x DOUBLE, y DOUBLE, z DOUBLE"#;
    let site = file_feed(
        &database,
        &table,
        &format!(
            "[format]\ntype = 'json'\nschema = '{ddl}'\n[geometry]\nx = 'x'\ny = 'y'\nz = 'z'"
        ),
    );
    let full = r#"{"id":9007199254740993,"t\"; x":"é","s":-2,"f":1.1,"d":-12345.00067,"at":"1999-01-02T03:04:05.000006Z","day":"2024-02-29","b":"/wA=","l":["\\u0000"],"x":5,"y":52,"z":1}"#;
    site.write(
        "data",
        [
            full,
            r#"{"id":1,"t\"; x":"\u0000"}"#,
            r#"{"id":2,"l":["\u0000"]}"#,
            r#"{"id":3,"d":0,"x":6,"y":53}"#,
        ]
        .join("\n"),
    );
    site.run("run feed.toml")
        .expect(3)
        .says("NUL")
        .says("2 events, 2 rejects");
    let select = format!(
        r#"SET timezone = 'UTC'; SELECT id, "t""; x", s, f, d, at, day, b, l, ST_AsEWKT(geometry) FROM "{}""#,
        table.replace('"', "\"\"")
    );
    let first = r#"9007199254740993|é|-2|1.1|-12345.00067|1999-01-02 03:04:05.000006+00|2024-02-29|\xff00|["\\u0000"]|SRID=4326;POINT(5 52 1)"#;
    assert_eq!(
        database.rows(&select),
        [
            first,
            "3|null|null|null|0.00000|null|null|null|null|SRID=4326;POINT(6 53)"
        ]
    );
    assert_eq!(
        database.rows(&format!(
            "SELECT srid, type FROM geometry_columns WHERE f_table_name = '{table}'"
        )),
        ["4326|POINT"]
    );
    assert_eq!(
        database.rows(&format!(
            "SELECT count(*) FROM pg_indexes WHERE tablename = '{table}' AND indexdef LIKE '%gist%'"
        )),
        ["1"]
    );
    site.run("run feed.toml --set geometry.transform_to=3857")
        .expect(2)
        .says("SRID 4326");
}

/// Passes connections on to `server`. Of the first commits of rows, it cuts one off before it arrives and one after.
fn cutting_proxy(server: String, cuts: &'static AtomicUsize) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let relay = move |mut client: TcpStream, mut server: TcpStream| {
        let mut bytes = vec![0; 1 << 16];
        let mut has_rows = false;
        while let Ok(len @ 1..) = client.read(&mut bytes) {
            let holds = |word: &[u8]| {
                bytes[..len]
                    .windows(word.len())
                    .any(|window| window == word)
            };
            has_rows |= holds(b"PGCOPY");
            let cut = if has_rows && holds(b"COMMIT\0") {
                cuts.fetch_add(1, Ordering::SeqCst)
            } else {
                2
            };
            _ = (cut < 2).then(|| client.shutdown(Shutdown::Both));
            _ = (cut > 0).then(|| server.write_all(&bytes[..len]));
        }
        _ = server.shutdown(Shutdown::Write);
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&server).unwrap();
            let mut from = server.try_clone().unwrap();
            let mut to = client.try_clone().unwrap();
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::thread::spawn(move || relay(client, server));
        }
    });
    address
}

#[test]
fn a_connection_that_drops_during_a_commit_doubles_no_row() {
    static CUTS: AtomicUsize = AtomicUsize::new(0);
    let topic = Topic::new(2);
    let database = Database::shared();
    topic.send_ids(0..1000);
    let server = database.url.split(['@', '/']).nth(3).unwrap();
    let sink = database
        .sink(&topic.name)
        .replace(server, &cutting_proxy(server.into(), &CUTS));
    topic
        .site(&format!("end = 'latest'\n{sink}auth.tls = false"))
        .run("run feed.toml")
        .expect(0);
    assert_eq!(
        (CUTS.load(Ordering::SeqCst) >= 2, database.ids(&topic.name)),
        (true, sorted(0..1000))
    );
}

#[test]
fn a_restart_of_the_database_loses_no_row_and_tls_is_verified() {
    let topic = Topic::new(2);
    let database = Database::own();
    let site = topic.site(&format!(
        "{}auth.ca = '{}'",
        database.sink("t").replace("127.0.0.1", "localhost"),
        database.certificate()
    ));
    let running = site.start("run feed.toml");
    topic.send_ids(0..100);
    running.wait_until("the first rows are there", || {
        database.ids("t").len() == 100
    });
    topic.send_ids(100..20_000);
    database.control("restart");
    topic.send_ids(20_000..20_100);
    running.wait_until("all rows are there", || database.ids("t").len() >= 20_100);
    running.stop().expect(0);
    assert_eq!(database.ids("t"), sorted(0..20_100));
    site.run(&format!("check feed.toml --set sink.url={}", database.url))
        .expect(1)
        .says("certificate");
    let refused = site
        .run("check feed.toml --set sink.auth.password=hunter2")
        .expect(1)
        .says("password authentication failed");
    assert!(!refused.stderr.contains("hunter2"));
}

#[test]
fn a_dropped_table_stops_the_feed_until_seek_says_where_to_go_on() {
    let topic = Topic::new(2);
    let database = Database::shared();
    let table = format!("\"{}\"", topic.name);
    let site = topic.site(&database.sink(&topic.name));
    let bounded = "run feed.toml --set source.end=latest --state-dir elsewhere";
    let drop_table = format!("DROP TABLE {table}");
    let replace = format!(
        "CREATE TABLE copy_of (LIKE {table}); {drop_table}; ALTER TABLE copy_of RENAME TO {table}"
    );
    let mut sent = 0;
    for fault in [&drop_table, &replace] {
        let running = site.start("run feed.toml");
        topic.send_ids(sent..sent + 10);
        running.wait_until("the rows are there", || topic.committed() == sent + 10);
        database.rows(fault);
        topic.send_ids(sent + 10..sent + 20);
        sent += 20;
        running.wait().expect(1).says("dropped or replaced");
        let refused = site.run(bounded).expect(1).says("dropped or replaced");
        assert!(database.ids(&topic.name).is_empty());
        site.follow_advice(&refused, 0).expect(0);
        site.run(bounded).expect(0);
        assert_eq!(database.ids(&topic.name), sorted(0..sent));
    }

    database.rows(&drop_table);
    topic.send_ids(sent..sent + 10);
    site.follow_advice(&site.run(bounded).expect(1), 1)
        .expect(0);
    site.run(bounded).expect(0);
    assert_eq!(database.ids(&topic.name), sorted(sent..sent + 10));
}

#[test]
fn a_restored_backup_is_not_taken_for_a_dropped_table() {
    let topic = Topic::new(1);
    let database = Database::shared();
    let schema = unique("backup").replace('-', "_");
    database.rows(&format!(
        "SELECT pg_advisory_xact_lock(hashtext('geosluice')); CREATE EXTENSION IF NOT EXISTS postgis; CREATE SCHEMA {schema}"
    ));
    let site = topic.site(&format!(
        "end = 'latest'\n{}",
        database.sink(&format!("{schema}.t"))
    ));
    topic.send_ids(0..10);
    site.run("run feed.toml").expect(0);
    let dump = output(Command::new("pg_dump").args(["--schema", &schema, &database.url]));
    site.write("dump.sql", dump);
    database.rows(&format!(
        "DROP SCHEMA {schema} CASCADE; CREATE SCHEMA {schema}"
    ));
    site.run("run feed.toml")
        .expect(1)
        .says("dropped or replaced");

    output(
        Command::new("psql")
            .arg("--file")
            .arg(site.path("dump.sql"))
            .arg(&database.url),
    );
    topic.send_ids(10..20);
    site.run("run feed.toml").expect(0);
    assert_eq!(
        database.rows(&format!(
            "SELECT count(*), count(DISTINCT id) FROM {schema}.t"
        )),
        ["20|20"]
    );
}

#[test]
fn a_connection_that_hangs_is_abandoned() {
    let topic = Topic::new(1);
    let database = Database::shared();
    let sink = database.sink(&topic.name).replace(
        "/postgres'",
        &format!("/postgres?application_name={}'", topic.name),
    );
    let site = topic.site(&sink);
    let running = site.start("run feed.toml");
    topic.send_ids(0..10);
    running.wait_until("the rows are there", || topic.committed() == 10);
    let backends = database.rows(&format!(
        "SELECT pid FROM pg_stat_activity WHERE application_name = '{}'",
        topic.name
    ));
    let signal = |name: &str| {
        output(
            Command::new("bash")
                .args(["-c", "kill -s $0 $@", name])
                .args(&backends),
        )
    };
    signal("STOP");
    topic.send_ids(10..20);
    let waited =
        std::panic::catch_unwind(|| eventually("it has gone on", || topic.committed() == 20));
    signal("CONT");
    waited.unwrap();
    running.stop().expect(0).says("no answer within");
    assert_eq!(database.ids(&topic.name), sorted(0..20));
}

/// A new table with these columns. Its name needs no quotes.
pub fn own_table(database: &Database, columns: &str) -> String {
    let table = unique("own").replace('-', "_");
    database.rows(&format!("CREATE TABLE {table} {columns}").replace("{table}", &table));
    table
}

/// The `raw` and the `reason` of each reject of a [`file_feed`].
fn rejects(site: &Site) -> Vec<(String, String)> {
    let mut all = Vec::new();
    for reject in json_lines(&site.read("n.rejects.jsonl")) {
        let text = |key: &str| reject[key].as_str().unwrap_or_default().to_owned();
        all.push((text("raw"), format!("{} {}", text("field"), text("reason"))));
    }
    sorted(all)
}

#[track_caller]
pub fn assert_rejects(site: &Site, expected: &[(&str, &str)]) {
    let found = rejects(site);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for ((raw, reason), (start, words)) in found.iter().zip(expected) {
        assert!(
            raw.starts_with(start) && reason.contains(words),
            "{raw}: {reason}"
        );
    }
}
