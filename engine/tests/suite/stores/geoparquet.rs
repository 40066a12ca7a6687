use std::process::Command;

use serde_json::json;

use crate::support::*;

#[test]
fn geopandas_reads_the_shapes_the_reference_and_exact_ids() {
    let fields = "[definition]\nfields = [{ name = 'id', type = 'long' }, { name = 'shape', type = 'geometry' }]\n[geometry]\nspatial_reference = 28992";
    let site = Site::with_feed(&format!(
        "name = 'n'\n[source]\ntype = 'file'\npaths = 'data'\n{LAKE}{fields}"
    ));
    site.write("data", "9007199254740993,POINT Z (155000 463000 3)\n2,\"LINESTRING (100 200, 300 400)\"\n3,\n4,SRID=4326;POINT (5 52)\n");
    site.run("run feed.toml")
        .expect(3)
        .says("geometry.transform_to");
    let mut found = json_lines(&output(
        python("geoparquet.py").arg(&parquet_files(&site.path("lake"))[0]),
    ))
    .remove(0);
    assert_eq!(
        found["geo"]["columns"]["shape"]["crs"].take()["id"]["code"],
        28992
    );
    let covering = json!({ "bbox": { "xmin": ["bbox", "xmin"], "ymin": ["bbox", "ymin"], "xmax": ["bbox", "xmax"], "ymax": ["bbox", "ymax"] } });
    let column = json!({ "encoding": "WKB", "geometry_types": ["LineString", "Point Z"], "crs": null, "bbox": [100.0, 200.0, 3.0, 155000.0, 463000.0, 3.0], "covering": covering });
    let expected = json!({
        "epsg": 28992, "shapes": ["POINT Z (155000 463000 3)", "LINESTRING (100 200, 300 400)", "null"], "ids": [9007199254740993i64, 2, 3],
        "geo": { "version": "1.1.0", "primary_column": "shape", "columns": { "shape": column } }, "west": 100, "compression": "ZSTD", "near": 1,
    });
    assert_eq!(found, expected);
}

#[test]
fn a_disk_that_fills_within_the_footer_loses_nothing() {
    let topic = Topic::new(1);
    let mut rng = fastrand::Rng::with_seed(1);
    topic.send((0..5000).map(|id| format!("{id},{},{}", rng.f64(), rng.f64())));
    let site = topic.site(&format!("end = 'latest'\n{LAKE}"));
    site.run(&format!(
        "run feed.toml --set sink.path=trial --set source.group_id={}",
        unique("trial")
    ))
    .expect(0);
    let limit = parquet_files(&site.path("trial"))[0]
        .metadata()
        .unwrap()
        .len()
        - 500;
    let mut limited = Command::new("prlimit");
    limited
        .arg(format!("--fsize={limit}:"))
        .args([env!("CARGO_BIN_EXE_geosluice"), "run"])
        .arg(site.path("feed.toml"));
    let running = site.spawn(&mut limited, None);
    running.wait_until("the write has failed", || {
        running.stderr().contains("File too large")
    });
    assert_eq!(
        (topic.committed(), parquet_files(&site.path("lake")).len()),
        (0, 0)
    );
    output(Command::new("prlimit").args([
        "--fsize=unlimited:",
        "--pid",
        &running.child.id().to_string(),
    ]));
    running.wait().expect(0);
    assert_eq!(parquet_ids(&site.path("lake")), sorted(0..5000));
    assert_eq!(
        site.path("lake/_geosluice/drafts")
            .read_dir()
            .unwrap()
            .count(),
        0
    );
}

#[test]
fn files_are_cut_by_size_and_an_interrupted_rename_is_finished() {
    let topic = Topic::new(1);
    topic.send_ids(0..300_000);
    let site = topic.site(&format!("end = 'latest'\n{LAKE}file_size = '100KiB'"));
    site.run("run feed.toml").expect(0);
    let files = parquet_files(&site.path("lake"));
    let (last, name) = files
        .last()
        .map(|path| (path, path.file_stem().unwrap().to_str().unwrap()))
        .unwrap();
    std::fs::rename(
        last,
        site.path("lake/_geosluice/staged")
            .join(format!("0-{}", name.rsplit('-').next().unwrap())),
    )
    .unwrap();
    site.run("run feed.toml").expect(0);
    assert!(files.len() > 1);
    assert_eq!(parquet_ids(&site.path("lake")), sorted(0..300_000));
}

#[test]
fn a_damaged_log_stops_the_start() {
    let topic = Topic::new(1);
    let site = topic.site(&format!("end = 'latest'\n{LAKE}"));
    for id in 0..3 {
        topic.send_ids(id..id + 1);
        site.run("run feed.toml").expect(0);
    }
    let entry = |number: u32| format!("lake/_geosluice/log/{number:012}.json");
    let entries: Vec<_> = (1..=4)
        .map(|number| (entry(number), site.read(&entry(number))))
        .collect();
    assert!(!site.path(&entry(5)).exists());
    let assert_refused_and_restore = || {
        site.run("run feed.toml --state-dir elsewhere")
            .expect(2)
            .says("commit log is damaged");
        for (name, text) in &entries {
            site.write(name, text);
        }
    };
    topic.send_ids(3..4);
    for deleted in [1..=2, 2..=2, 4..=4, 1..=4] {
        for number in deleted {
            std::fs::remove_file(site.path(&entry(number))).unwrap();
        }
        assert_refused_and_restore();
    }
    for text in ["", "{}"] {
        site.write(&entry(4), text);
        assert_refused_and_restore();
    }
    site.run("run feed.toml").expect(0);
    assert_eq!(parquet_ids(&site.path("lake")), sorted(0..4));
}

#[test]
fn a_log_or_a_folder_that_is_deleted_under_the_feed_stops_it() {
    let topic = Topic::new(1);
    let site = topic.site(&format!("{LAKE}commit_interval = '100ms'"));
    let running = site.start("run feed.toml");
    topic.send_ids(0..10);
    running.wait_until("the rows are there", || topic.committed() == 10);
    for entry in site.path("lake/_geosluice/log").read_dir().unwrap() {
        std::fs::remove_file(entry.unwrap().path()).unwrap();
    }
    topic.send_ids(10..20);
    running.wait().expect(1).says("commit log is damaged");

    std::fs::remove_dir_all(site.path("lake")).unwrap();
    let refused = site
        .run("run feed.toml")
        .expect(1)
        .says("dropped or replaced");
    site.follow_advice(&refused, 0).expect(0);
    site.run("run feed.toml --set source.end=latest").expect(0);
    assert_eq!(parquet_ids(&site.path("lake")), sorted(0..20));
}
