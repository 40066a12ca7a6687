//! Random tracks raise the same alerts whether they are read at once, or by runs that are killed on the way.

use fastrand::Rng;

use super::*;

const STEPS: &str = "alerts = ['enter', 'exit', 'dwell', 'cross']\ndwell = '2m'\nmargin = 9000\n\
    [[steps]]\ntype = 'motion'\n[[steps]]\ntype = 'gap'\nafter = '1h'\n\
    [[steps]]\ntype = 'incident'\nopen = 'motion_speed > 50'\nclose = 'motion_speed < 20'\nhold = '10s'\n\
    [alerts]\nfields = 'x, motion_heading'\n";

/// Each track wanders among the fences. Some fixes are late, have an equal time, or have no position.
fn wander(rng: &mut Rng, count: usize) -> Vec<String> {
    let mut tracks = vec![(0, 1.0); 3000];
    let mut next_fix = || {
        let number = rng.usize(..tracks.len());
        let (second, x) = &mut tracks[number];
        *second += [-300, 0, 30, 200, 900, 5000][rng.usize(..6)];
        *x = (*x + rng.f64() - 0.5_f64).clamp(-1.0, 4.0);
        let track = format!("{number:0width$}", width = number % 20);
        if rng.u8(..20) == 0 {
            return format!("{track},{},,\n", time(*second));
        }
        fix(&track, *second, *x)
    };
    (0..count).map(|_| next_fix()).collect()
}

/// Kills the feed a few times while it commits to a table, and compares the table with what `parse` prints.
fn check_killed_runs(
    site: &Site,
    fixes: &[String],
    database: &Database,
    table: &str,
    mut add: impl FnMut(&[String]),
) {
    site.write(
        "zones.json",
        zones(&[("a", 0.0, 1.0), ("b", 0.5, 2.0), ("thin", 2.5, 2.55)]),
    );
    let count = || database.select("id", table, "").len();
    for part in fixes.chunks(fixes.len() / 4) {
        add(part);
        let before = count();
        let running = site.start(RUN_TO_END);
        running.wait_until("more alerts are committed", || count() > before);
    }
    site.run(RUN_TO_END).expect(0);

    site.write("all", fixes.concat());
    let alerts = site
        .run("parse --feed feed.toml --stream alerts all")
        .expect(0)
        .events();
    let line = |alert: &Value| {
        let numbers = ["duration", "x", "motion_heading"]
            .map(|name| alert[name].as_f64().map(|value| value.to_string()));
        let numbers = numbers.map(|number| number.unwrap_or("null".into()));
        format!("{}|{}", alert["id"].as_str().unwrap(), numbers.join("|"))
    };
    let kinds = std::collections::BTreeSet::from_iter(
        alerts.iter().map(|alert| alert["alert"].to_string()),
    );
    assert_eq!(kinds.len(), 8);
    let round = |line: String| {
        let rounded = line.split('|').map(|part| {
            part.parse::<f64>()
                .map_or(part.into(), |value| format!("{value:.9}"))
        });
        rounded.collect::<Vec<String>>()
    };
    let stored = database.rows(&format!(
        "SELECT id, duration, x, motion_heading FROM \"{table}\""
    ));
    let stored = sorted(stored.into_iter().map(round));
    let expected = sorted(alerts.iter().map(line).map(round));
    assert!(
        stored == expected,
        "{} alerts, not {}",
        stored.len(),
        expected.len()
    );
}

fn steps_and_sinks(database: &Database, table: &str) -> String {
    let alerts = alert_sink("table", &database.sink(table));
    format!(
        "{GEOFENCE}{STEPS}{alerts}commit_interval = '10ms'\n[sinks.slow]\ntype = 'null'\ncommit_interval = '300ms'\n"
    )
}

#[test]
fn from_kafka() {
    let topic = Topic::new(1);
    let database = Database::shared();
    let table = unique("alerts");
    let site = site(
        &topic.feed(SHORT_SESSION),
        &steps_and_sinks(&database, &table),
    );
    let fixes = wander(&mut Rng::with_seed(1), 60_000);
    let add = |part: &[String]| send(&topic, 0, part.chunks(70).map(<[String]>::concat));
    check_killed_runs(&site, &fixes, &database, &table, add);
}

#[test]
fn from_files_whose_folder_is_renamed_after_each_kill() {
    let database = Database::shared();
    let table = unique("alerts");
    let source = "name = 'load'\n[source]\ntype = 'file'\npaths = '*/*.csv'\n";
    let site = site(source, &steps_and_sinks(&database, &table));
    let fixes = wander(&mut Rng::with_seed(3), 120_000);
    std::fs::create_dir(site.path("0")).unwrap();
    let mut files = 0;
    let add = |part: &[String]| {
        let folder = site.path(&files.to_string());
        files += 1;
        std::fs::rename(folder, site.path(&files.to_string())).unwrap();
        site.write(&format!("{files}/{files}.csv"), part.concat());
    };
    check_killed_runs(&site, &fixes, &database, &table, add);
}

#[test]
fn from_files() {
    let database = Database::shared();
    let table = unique("alerts");
    let source = "name = 'load'\n[source]\ntype = 'file'\npaths = '*.csv'\n";
    let site = site(source, &steps_and_sinks(&database, &table));
    let fixes = wander(&mut Rng::with_seed(2), 120_000);
    let mut files = 0;
    // The first file grows too, and must wait until the one that was cut short is finished.
    let add = |part: &[String]| {
        files += 1;
        site.write(&format!("{files}.csv"), part.concat());
        site.write("0.csv", fix("", 0, OUTSIDE).repeat(files));
    };
    check_killed_runs(&site, &fixes, &database, &table, add);
}
