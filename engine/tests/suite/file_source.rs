//! Files that grow, change, move or come to a renamed feed.

use crate::support::*;

fn site(rest: &str) -> Site {
    let site = Site::with_feed(&format!(
        "name = 'files'\n[source]\ntype = 'file'\npaths = '**/*.txt'\n{rest}\n{DEFINITION}"
    ));
    for folder in ["a", "b"] {
        std::fs::create_dir(site.path(folder)).unwrap();
    }
    site
}

#[test]
fn a_file_that_has_grown_goes_on_where_it_ended() {
    let json = |id| format!("{{\"id\":{id},\"x\":1,\"y\":1}}\n");
    for (format, start, rest) in [
        ("", "0,1,1\n1,1,1\n".to_owned(), "2,1,1\n".to_owned()),
        ("", "0,1,1\r\n1,1,1".into(), "\r\n2,1,1".into()),
        ("", "0,1,1\n\n1,1,1\n\n\n".into(), "\n2,1,1\n".into()),
        (
            "header = true",
            "\u{FEFF}y,x,id\n1,1,0\n1,1,1\n".into(),
            "1,1,2\n".into(),
        ),
        ("type = 'json'", json(0) + &json(1), json(2)),
    ] {
        let site = site(&format!("[format]\n{format}"));
        site.write("a/data.txt", &start);
        assert_eq!(site.run("run feed.toml").expect(0).ids(), [0, 1]);
        site.write("a/data.txt", format!("{start}{rest}"));
        assert_eq!(site.run("run feed.toml").expect(0).ids(), [2], "{start:?}");
        assert!(
            site.run("run feed.toml")
                .expect(0)
                .says("was loaded before")
                .stdout
                .is_empty()
        );
    }
}

#[test]
fn a_store_gets_each_row_of_a_large_growing_file_once() {
    let database = Database::shared();
    let table = unique("table");
    let lake = site(LAKE);
    let postgis = site(&database.sink(&table));
    for end in [0, 40_000, 40_001, 90_000] {
        for site in [&lake, &postgis] {
            site.write("a/data.txt", (0..end).map(record).collect::<String>());
            site.run("run feed.toml").expect(0);
        }
    }
    assert_eq!(parquet_ids(&lake.path("lake")), sorted(0..90_000));
    assert_eq!(database.ids(&table), sorted(0..90_000));
}

#[test]
fn any_other_change_stops_the_feed_until_seek_says_what_to_do() {
    for changed in [
        "0,1,1\n",
        "0,1,1\n7,1,1",
        "7,1,1\n1,1,1\n2,1,1\n",
        "0,1,1\n1,1,15\n",
    ] {
        for (advice, wanted) in [(0, changed.lines().count()), (1, 0)] {
            let site = site("");
            site.write("a/it's.txt", "0,1,1\n1,1,1");
            site.write("b/other.txt", "9,1,1\n");
            site.run("run feed.toml").expect(0);
            site.write("a/it's.txt", changed);
            let refused = site.run("run feed.toml").expect(1).says("it's.txt has ");
            assert!(refused.stdout.is_empty());
            site.follow_advice(&refused, advice).expect(0);
            assert_eq!(
                site.run("run feed.toml").expect(0).ids().len(),
                wanted,
                "{changed:?}"
            );
        }
    }
}

#[test]
fn a_last_record_that_was_rejected_as_half_written_is_read_once_it_is_whole() {
    let site = site("");
    site.write("a/data.txt", "0,1,1\n1,1");
    assert_eq!(site.run("run feed.toml").expect(3).ids(), [0]);
    site.write("a/data.txt", "0,1,1\n1,1,1\n");
    assert_eq!(site.run("run feed.toml").expect(0).ids(), [1]);
    site.run("replay feed.toml files.rejects.jsonl")
        .expect(0)
        .says("1 read again");
}

#[test]
fn a_moved_file_is_known_and_another_of_its_name_is_not_taken_for_it() {
    let site = site("");
    site.write("a/data.txt", "0,1,1\n");
    site.run("run feed.toml").expect(0);
    std::fs::remove_file(site.path("a/data.txt")).unwrap();
    site.write("b/data.txt", "0,1,1\n1,1,1\n");
    assert_eq!(site.run("run feed.toml").expect(0).ids(), [1]);
    site.write("data.txt", "5,1,1\n");
    let from_elsewhere = format!("run {}", site.path("feed.toml").display());
    assert_eq!(Site::new().run(&from_elsewhere).expect(0).ids(), [5]);
}

#[test]
fn a_file_that_moves_on_and_back_keeps_its_position_and_its_rejects() {
    let site = site(&format!("{LAKE}[rejects]\npath = 'rejects'"));
    let mut path = "a/data.txt";
    site.write(path, "0,none,1\n");
    site.run("run feed.toml").expect(3);
    for (id, next_path) in (1..).zip(["b/data.txt", "data.txt", "a/data.txt", "b/data.txt"]) {
        std::fs::rename(site.path(path), site.path(next_path)).unwrap();
        path = next_path;
        site.write(path, site.read(path) + &record(id));
        site.run("run feed.toml").expect(0);
    }
    // Another file may take a place that this one has left.
    site.write("a/data.txt", record(5));
    site.run("run feed.toml").expect(0);
    site.run("replay feed.toml rejects --set format.null_values=['none']")
        .expect(0);
    assert_eq!(parquet_ids(&site.path("lake")), sorted(0..6));
}

#[test]
fn a_renamed_feed_does_not_load_its_files_again() {
    let site = site(LAKE);
    site.write("a/data.txt", "0,1,1\n");
    site.run("run feed.toml").expect(0);
    site.rename_feed("files", "renamed");
    site.run("run feed.toml").expect(1).says("the feed `files`");
    site.run("seek feed.toml --to latest").expect(0);
    site.write("a/data.txt", "0,1,1\n1,1,1\n");
    site.run("run feed.toml").expect(0);
    assert_eq!(parquet_ids(&site.path("lake")), [0, 1]);
}

#[test]
fn stop_commits_the_records_before_the_bad_one() {
    let site = site(&format!("{LAKE}[rejects]\nstop = true"));
    site.write("a/data.txt", "0,1,1\n1,1,1\n2,none,1\n3,1,1\n");
    site.run("run feed.toml").expect(1).says("record 3");
    assert_eq!(parquet_ids(&site.path("lake")), [0, 1]);
    site.run("run feed.toml --set format.null_values=['none']")
        .expect(0);
    assert_eq!(parquet_ids(&site.path("lake")), [0, 1, 2, 3]);
}
