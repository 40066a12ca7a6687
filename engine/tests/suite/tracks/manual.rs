//! The guide from an AIS topic to harbour alerts works as it is written.

use super::*;

const GUIDE: &str = include_str!("../../../../docs/harbour-alerts.md");

/// The blocks of code in one language.
fn blocks(language: &str) -> Vec<&'static str> {
    let code = GUIDE.split("```").skip(1).step_by(2);
    code.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[test]
fn the_sample_raises_the_alerts_that_are_shown_and_the_whole_feed_delivers_them() {
    let [messages, berths, shown] = blocks("json")[..] else {
        panic!("the guide has a sample, fences and alerts");
    };
    let site = Site::new();
    site.write("sample.jsonl", messages);
    site.write("berths.geojson", berths);
    let parts = blocks("toml");
    site.write("harbour.toml", parts[..parts.len() - 1].concat());
    let alerts = site
        .run("parse --feed harbour.toml --stream alerts sample.jsonl")
        .expect(0)
        .events();
    assert_eq!(alerts[0], json_lines(shown)[0]);
    for alert in &alerts {
        let row = format!(
            "| {} | `{}` |",
            &alert["time"].as_str().unwrap()[11..16],
            alert["alert"].as_str().unwrap()
        );
        assert!(GUIDE.contains(&row), "{row}");
    }

    let topic = Topic::new(1);
    let out = Topic::new(1);
    let database = Database::shared();
    send(&topic, 0, messages.lines().map(String::from));
    let feed = parts
        .concat()
        .replace("localhost:9092", brokers())
        .replace("harbour-alerts", &out.name);
    let feed = feed.replace("\"ais\"", &format!("'{}'", topic.name));
    site.write(
        "harbour.toml",
        feed.replace("\"harbour\"", &format!("'{}'", topic.name))
            .replace("table = \"", &format!("table = \"{}", topic.name)),
    );
    for command in [
        "check harbour.toml",
        "run harbour.toml --set source.end=latest",
    ] {
        site.spawn(
            site.command(command).env("DATABASE_URL", &database.url),
            None,
        )
        .wait()
        .expect(0);
    }
    eventually("the alerts are in the topic", || {
        json_lines(&out.lines()) == alerts
    });
}
