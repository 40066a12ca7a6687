//! A field's type is widened, so that the rejects which led to that can be replayed.

use super::postgis::file_feed;
use crate::support::*;

const FORMAT: &str = "[format]\nschema = 'id INT, n BIGINT'";
const DATA: &str = "1,-9007199254740992\n3000000000,2\n2,0.5\n";

fn widen(site: &Site) {
    let feed = site
        .read("feed.toml")
        .replace("id INT, n BIGINT", "id BIGINT, n DOUBLE");
    site.write(
        "feed.toml",
        format!("select = 'value.*, 1 AS added'\n{feed}"),
    );
}

fn run_widen_and_replay(site: &Site) {
    site.write("data", DATA);
    site.run("run feed.toml").expect(3).says("2 rejects");
    widen(site);
    site.run("replay feed.toml n.rejects.jsonl")
        .expect(0)
        .says("2 events");
}

fn lake_feed(sink: &str) -> Site {
    Site::with_feed(&format!(
        "name = 'n'\n[source]\ntype = 'file'\npaths = 'data'\n{sink}{FORMAT}"
    ))
}

#[test]
fn postgis_widens_the_columns_of_a_table_that_it_has_made() {
    let database = Database::shared();
    let table = unique("widened");
    run_widen_and_replay(&file_feed(&database, &table, FORMAT));
    assert_eq!(
        database.select("id, n, pg_typeof(n)", &table, "ORDER BY id"),
        [
            "1|-9.007199254740992e+15|double precision",
            "2|0.5|double precision",
            "3000000000|2|double precision"
        ]
    );
}

#[test]
fn a_view_that_keeps_a_column_from_being_widened_is_named() {
    let database = Database::shared();
    let table = unique("viewed");
    let site = file_feed(&database, &table, FORMAT);
    site.write("data", "1,1\n");
    site.run("run feed.toml")
        .expect(0)
        .says("creating the table");
    database.rows(&format!(
        "CREATE VIEW \"{table}-view\" AS TABLE \"{table}\""
    ));
    widen(&site);
    site.run("run feed.toml")
        .expect(2)
        .says("-view")
        .says("drop the view first");
}

#[test]
fn the_manual_s_readers_get_the_added_and_widened_fields_of_a_lake() {
    let step = "[[steps]]\ntype = 'compute'\nfields = [{ name = 'geometry', expression = 'ST_Point(1, 2)' }]\n";
    let site = lake_feed(&format!("{LAKE}{step}"));
    run_widen_and_replay(&site);

    let manual = std::fs::read_to_string(repository().join("docs/geoparquet.md")).unwrap();
    let mut examples = 0;
    for block in manual.split("```python\n").skip(1) {
        let (code, _) = block.split_once("```").unwrap();
        let program = format!(
            "{code}\nprint(sorted(zip(frame['id'].tolist(), frame['n'].tolist())), 'added' in frame)"
        );
        let printed = output(
            script("python")
                .args(["-c", &program])
                .current_dir(site.path("")),
        );
        assert_eq!(
            printed.trim(),
            "[(1, -9007199254740992.0), (2, 0.5), (3000000000, 2.0)] True"
        );
        examples += 1;
    }
    assert_eq!(examples, 2);

    site.write(
        "feed.toml",
        site.read("feed.toml").replace("id BIGINT", "id INT"),
    );
    site.run("run feed.toml")
        .expect(2)
        .says("`id` is stored as long, but the feed has integer");
}

#[test]
fn no_sink_widens_a_long_that_a_double_would_change() {
    let database = Database::shared();
    let s3 = S3::start();
    for sink in [LAKE.to_owned(), s3.sink(), database.sink(&unique("exact"))] {
        let site = lake_feed(&sink);
        site.write("data", "1,1\n2,9007199254740993\n");
        site.run("run feed.toml").expect(0);
        widen(&site);
        site.run("run feed.toml")
            .expect(2)
            .says("`n` cannot be widened to double")
            .says("9007199254740993");
    }
}

#[test]
fn a_lake_is_not_widened_over_a_long_that_another_node_has_added_meanwhile() {
    let topic = Topic::new(1);
    let site = lake_feed(LAKE);
    site.write("data", "1,1\n");
    site.run("run feed.toml").expect(0);
    site.write(
        "wide.toml",
        topic.feed(&format!(
            "{LAKE}commit_interval = '100ms'\n{}",
            FORMAT.replace("BIGINT", "DOUBLE")
        )),
    );
    let wide = site.start("run wide.toml");
    wide.wait_until("it has started", || {
        topic.positions_of(&format!("geosluice-{}", topic.name)) == Some(vec![0])
    });

    site.write("data", "1,1\n2,9007199254740993\n");
    site.run("run feed.toml").expect(0);
    topic.send(["3,0.5"]);
    wide.wait()
        .expect(1)
        .says("`n` cannot be widened to double");
}
