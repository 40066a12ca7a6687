//! Rows that break a constraint of the table, which only PostgreSQL can find.

use super::postgis::{assert_rejects, file_feed, own_table};
use crate::support::*;

const FORMAT: &str = "[format]\nschema = 'id BIGINT, kind STRING, speed DOUBLE'";

/// A table whose `kind` must be in the table `<name>_kinds`.
fn constrained_table(database: &Database) -> String {
    own_table(
        database,
        "(id bigint CONSTRAINT {table}_once UNIQUE DEFERRABLE INITIALLY DEFERRED, kind text, speed float8 CONSTRAINT sane CHECK (speed < 100)); \
         CREATE TABLE {table}_kinds (kind text PRIMARY KEY); INSERT INTO {table}_kinds VALUES ('tug'); \
         ALTER TABLE {table} ADD CONSTRAINT known FOREIGN KEY (kind) REFERENCES {table}_kinds",
    )
}

#[test]
fn each_broken_constraint_is_named_and_a_replay_delivers_what_then_fits() {
    let database = Database::shared();
    let table = constrained_table(&database);
    database.rows(&format!(
        "CREATE FUNCTION {table}_check() RETURNS trigger LANGUAGE plpgsql AS \
         $$ BEGIN IF NEW.speed < 0 THEN RAISE 'no going astern'; END IF; RETURN NEW; END $$; \
         CREATE TRIGGER checked BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION {table}_check()"
    ));
    let site = file_feed(&database, &table, FORMAT);
    site.write(
        "data",
        "1,tug,1\n1,tug,2\n2,tug,100\n3,ferry,1\n4,tug,-1\n5,tug,1\n",
    );
    site.run("run feed.toml")
        .expect(3)
        .says("2 events, 4 rejects");
    assert_eq!(database.ids(&table), [1, 5]);
    let expected = [
        ("1,tug,2", "_once\""),
        ("2,", "check constraint \"sane\""),
        ("3,", "foreign key constraint \"known\""),
        ("4,", "no going astern"),
    ];
    assert_rejects(&site, &expected);

    let replay = "replay feed.toml n.rejects.jsonl";
    site.run(replay)
        .expect(3)
        .says("0 events, 4 still rejected");
    database.rows(&format!("INSERT INTO {table}_kinds VALUES ('ferry')"));
    site.run(replay)
        .expect(3)
        .says("1 events, 3 still rejected");
    database.rows(&format!("ALTER TABLE {table} DROP CONSTRAINT sane"));
    site.run(replay)
        .expect(3)
        .says("1 events, 2 still rejected, 1 seen before");
    assert_eq!(database.ids(&table), [1, 2, 3, 5]);
    assert_rejects(&site, &expected);
}

#[test]
fn a_refused_record_of_a_replayed_message_can_be_replayed_itself() {
    let topic = Topic::new(1);
    let database = Database::shared();
    let table = constrained_table(&database);
    topic.send(["1,tug,1|2,ferry,1|3,tug,1"]);
    let site = Site::with_feed(
        &(topic.feed(&format!("end = 'latest'\n{}", database.sink(&table))) + FORMAT),
    );
    site.run("run feed.toml").expect(3);
    let replay = format!(
        "replay feed.toml {}.rejects.jsonl --set format.record_separator=|",
        topic.name
    );
    site.run(&replay)
        .expect(3)
        .says("2 events, 1 still rejected");
    database.rows(&format!("INSERT INTO {table}_kinds VALUES ('ferry')"));
    site.run(&replay)
        .expect(0)
        .says("1 events, 0 still rejected");
    assert_eq!(database.ids(&table), [1, 2, 3]);
}

#[test]
fn bad_rows_of_any_density_cost_only_themselves_while_the_feed_runs() {
    let topic = Topic::new(2);
    let database = Database::shared();
    let table = constrained_table(&database);
    let site = Site::with_feed(&(topic.feed(&database.sink(&table)) + FORMAT));
    let running = site.start("run feed.toml");
    let mut rng = fastrand::Rng::with_seed(19);
    let mut good = Vec::new();
    let mut bad = Vec::new();
    let mut sent = 0;
    for bad_in_thousand in [1, 300, 1000, 0] {
        let mut lines = Vec::new();
        for id in sent..sent + 4000 {
            if rng.u32(..1000) < bad_in_thousand {
                let line = format!("{id},{}", ["ferry,1", "tug,100"][rng.usize(..2)]);
                bad.push(line.clone());
                lines.push(line);
            } else {
                good.push(id);
                lines.push(format!("{id},tug,1"));
            }
        }
        topic.send(lines);
        sent += 4000;
        running.wait_until("the rows are there", || topic.committed() == sent);
    }
    running.stop().expect(0);
    assert_eq!(database.ids(&table), good);
    let rejects = topic.rejects(&site);
    let rejected = rejects
        .iter()
        .map(|reject| reject["raw"].as_str().unwrap().to_owned());
    assert_eq!(sorted(rejected), sorted(bad));
}

#[test]
fn rejects_stop_commits_the_rows_before_a_broken_constraint() {
    let database = Database::shared();
    let table = constrained_table(&database);
    let site = file_feed(
        &database,
        &table,
        &format!("[rejects]\nstop = true\n{FORMAT}"),
    );
    // The duplicate is of a row in an earlier batch, which is not committed yet.
    let ids = (0..40_000).chain([7, 40_000]);
    site.write(
        "data",
        ids.map(|id| format!("{id},tug,1\n")).collect::<String>(),
    );
    for _ in 0..2 {
        site.run("run feed.toml").expect(1).says("_once");
        assert_eq!(database.ids(&table), sorted(0..40_000));
    }
}

#[test]
fn a_fenced_writer_does_not_reject_the_rows_of_its_successor() {
    let topic = Topic::new(1);
    let database = Database::shared();
    let sink = format!(
        "{}key = 'id'\ncommit_interval = '1h'",
        database.sink(&topic.name)
    );
    topic.send_ids(0..10);
    let site = topic.site(&sink);
    let late = site.start(&format!(
        "run feed.toml --http 0 --set source.group_id={}",
        unique("late")
    ));
    super::await_reading(&late, 10);
    site.run("run feed.toml --set source.end=latest").expect(0);
    late.stop()
        .says("another consumer has moved the stored position");
    assert_eq!(database.ids(&topic.name), sorted(0..10));
    assert!(topic.rejects(&site).is_empty());
}

#[test]
fn a_trigger_may_satisfy_a_deferred_constraint_and_an_error_of_postgis_is_a_reject() {
    let database = Database::with_postgis();
    let table = own_table(
        &database,
        "(id bigint, shape geography); CREATE INDEX ON {table} USING gist (shape); CREATE TABLE {table}_ids (id bigint PRIMARY KEY); \
         ALTER TABLE {table} ADD FOREIGN KEY (id) REFERENCES {table}_ids DEFERRABLE INITIALLY DEFERRED; \
         CREATE FUNCTION {table}_add() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO {table}_ids VALUES (NEW.id); RETURN NEW; END $$; \
         CREATE TRIGGER added AFTER INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION {table}_add()",
    );
    let site = file_feed(
        &database,
        &table,
        "[format]\nschema = 'id BIGINT, shape GEOMETRY'",
    );
    site.write("data", "1,POINT (1 2)\n");
    site.run("run feed.toml").expect(0);
    site.write(
        "data",
        site.read("data") + "2,POINT (1 2)\n3,\"LINESTRING (0 0, 180 0)\"\n4,POINT (1 2)\n",
    );
    site.run("run feed.toml").expect(3);
    assert_eq!(database.ids(&table), [1, 2, 4]);
    assert_rejects(&site, &[("3", "Antipodal")]);
}
