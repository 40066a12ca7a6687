//! Settings as the replaced systems have them.

use crate::support::*;

#[test]
fn a_name_a_properties_file_and_a_start_are_taken_as_they_were() {
    let topic = Topic::new(1);
    let name = format!("Flights In (Kafka) {}", topic.name);
    let site = Site::with_feed(&format!(
        "name = '{name}'\n[source]\ntopics = '{}'\nproperties_file = 'prod.eu'\nstart = 'deltas'\nend = 'latest'\n{DEFINITION}",
        topic.name
    ));
    site.write(
        "prod.eu.properties",
        format!("bootstrap.servers={}", brokers()),
    );
    topic.send([record(0), "bad".into()]);
    assert_eq!(site.run("run feed.toml").expect(3).ids(), [0]);
    assert_eq!(
        json_lines(&site.read(&format!("{name}.rejects.jsonl"))).len(),
        1
    );

    topic.send_ids(1..2);
    assert_eq!(site.run("run feed.toml").expect(0).ids(), [1]);
    site.run("seek feed.toml --to deltas").expect(2);
}

#[test]
fn a_name_never_leads_out_of_the_state_folder() {
    let site = Site::with_feed(&format!(
        "name = '../AIS 50%/\"b\"'\n[source]\ntype = 'file'\npaths = 'data'\n{DEFINITION}"
    ));
    site.write("data", "bad");
    site.run("run feed.toml").expect(3);
    assert_eq!(
        json_lines(&site.read("%2E.%2FAIS 50%25%2F\"b\".rejects.jsonl")).len(),
        1
    );
    site.run("run feed.toml --set name=a\nb")
        .expect(2)
        .says("one line");
}
