use crate::support::*;

#[test]
fn two_commands_go_from_a_topic_to_located_events() {
    let topic = Topic::new(3);
    let site = Site::new();
    let records = (0..300).map(|id| format!("{id};31.01.2020 10:00;8,{id};50,5"));
    topic.send(["id;seen;lon;lat".to_owned()].into_iter().chain(records));
    site.write(
        "feed.toml",
        site.run(&format!(
            "infer --brokers {} --topic {}",
            brokers(),
            topic.name
        ))
        .expect(0)
        .stdout,
    );
    assert_eq!(topic.committed(), 0);
    let ran = site.run("run feed.toml --set source.end=latest").expect(0);
    assert_eq!(sorted(ran.ids()), sorted(0..300));
    let event = ran
        .events()
        .into_iter()
        .find(|event| event["id"] == 25)
        .unwrap();
    assert_eq!(
        (&event["seen"], &event["geometry"]["coordinates"]),
        (&"2020-01-31T10:00:00Z".into(), &vec![8.25, 50.5].into())
    );
}

#[test]
fn a_run_waits_for_its_sample_and_keeps_the_definition() {
    let topic = Topic::new(1);
    let site = Site::with_feed(&topic.feed("start = 'latest'"));
    let running = site.start("run feed.toml");
    running.wait_until("it waits", || {
        running.stderr().contains("waiting for records")
    });
    topic.send(["id;v\n1000001;2,5"]);
    running.await_events(1);
    assert_eq!(running.stop().expect(0).ids(), [1_000_001]);
    let saved = site.read(&format!("{}.definition.toml", topic.name));
    assert!(
        saved.starts_with("version = 2\n") && saved.contains("locale = \"de-DE\""),
        "{saved}"
    );
    topic.send(["id;v\n2;3", "id;v;new\n3;4;5"]);
    assert_eq!(
        site.run("run feed.toml --set source.end=latest")
            .expect(3)
            .says("no field `new`")
            .ids(),
        [2]
    );
    assert_eq!(site.read(&format!("{}.definition.toml", topic.name)), saved);
}

#[test]
fn a_shared_definition_names_its_own_faults() {
    let site = Site::with_feed("definition.file = 'shared.toml'");
    site.write("data", "7");
    site.write("shared.toml", "fields = [{ name = 'id', type = 'long' }]");
    assert_eq!(site.run("parse --feed feed.toml data").expect(0).ids(), [7]);
    site.write(
        "shared.toml",
        "\nfields = [{ name = 'id', type = 'long', tag = 'time_start' }]",
    );
    site.run("parse --feed feed.toml data")
        .expect(2)
        .says("shared.toml, line 2");
    site.write("shared.toml", "version = 3\nnew = 1");
    site.run("parse --feed feed.toml data")
        .expect(2)
        .says("later release");
}

#[test]
fn a_file_of_projected_coordinates_gets_a_feed_that_runs() {
    let site = Site::new();
    site.write("points.csv", "id,x,y\n1,155000.5,463000\n");
    site.write(
        "feed.toml",
        site.run("infer points.csv")
            .expect(0)
            .says("has no geometry yet")
            .stdout,
    );
    assert_eq!(site.run("run feed.toml").expect(0).ids(), [1]);
}

#[test]
fn infer_locates_json_by_a_nested_position() {
    let site = Site::new();
    site.write("data", r#"{"id":"a","position":{"lat":40,"lon":-74.5}}"#);
    site.write("feed.toml", site.run("infer data").expect(0).stdout);
    assert_eq!(
        site.run("run feed.toml").expect(0).events()[0]["geometry"]["coordinates"],
        serde_json::json!([-74.5, 40.0])
    );
}
