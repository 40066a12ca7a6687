use geosluice::config::{Feed, Overrides};

use crate::support::*;

#[test]
fn every_example_feed_loads_and_has_its_columns() {
    let examples: Vec<_> = glob::glob(&format!("{}/docs/examples/*.toml", repository().display()))
        .unwrap()
        .flatten()
        .collect();
    assert_eq!(examples.len(), 5);
    for path in examples {
        let feed = Feed::load(Some(&path), &Overrides::default()).unwrap();
        feed.require_name().unwrap();
        let mut parse = Site::new().command("parse --feed");
        output(
            parse
                .current_dir(repository())
                .arg(&path)
                .env("REGISTRY_LOGIN", "{}"),
        );
    }
}

#[test]
fn help_has_examples_and_shells_have_completions() {
    assert!(
        Site::new()
            .run("--help")
            .expect(0)
            .stdout
            .contains("geosluice infer --brokers")
    );
    assert!(
        Site::new()
            .run("completions bash")
            .expect(0)
            .stdout
            .contains("--from-start")
    );
}
