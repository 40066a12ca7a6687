//! Each sink gets what it would get alone, whatever the others want.

use rdkafka::Message;
use serde_json::json;

use super::{BOUNDED, named};
use crate::support::*;

#[test]
fn each_sink_gets_what_it_would_get_alone() {
    let topic = Topic::new(1);
    topic.send([
        "1,POINT (5.25 52.5)",
        "2,\"LINESTRING (179 10, 181 12)\"",
        "3,POINT (0 90)",
        "4,",
    ]);
    let keys = [
        "format = 'geojson'",
        "format = 'json'",
        "format = 'json'\ntransform_to = 3832",
        "format = 'esrijson'\ntransform_to = 4326",
        "format = 'csv'\nselect = 'shape AS place, value.id, offset'",
    ];
    let run = |sinks: &str| {
        let definition =
            "fields = [{ name = 'id', type = 'long' }, { name = 'shape', type = 'geometry' }]";
        let feed = topic.feed(&format!(
            "{sinks}\n[geometry]\ntransform_to = 3857\n[definition]\n{definition}"
        ));
        let feed = format!(
            "select = 'id, shape'\n{}",
            feed.replacen(&topic.name, &unique("feed"), 1)
        );
        Site::with_feed(&feed).run(BOUNDED)
    };
    let together = keys.map(|_| Topic::new(1));
    let sinks = (0..).zip(&together).zip(keys);
    let sinks: String = sinks
        .map(|((index, out), keys)| named(&format!("s{index}"), &out.sink(), keys))
        .collect();
    run(&sinks).expect(3).says("3 rejects");

    // No Mercator projection has a pole. That of the Pacific has no edge at longitude 180.
    for ((out, keys), count) in together.iter().zip(keys).zip([4, 3, 3, 4, 3]) {
        let alone = Topic::new(1);
        run(&format!("{}{keys}", alone.sink()));
        eventually("both have their messages", || {
            alone.messages().len() == count && out.messages().len() == count
        });
        assert_eq!(out.lines(), alone.lines(), "{keys}");
    }
    let point = |out: &Topic| json_lines(&out.lines())[0].clone();
    assert_eq!(
        point(&together[0])["geometry"]["coordinates"],
        json!([5.25, 52.5])
    );
    assert_eq!(
        point(&together[1])["shape"]["crs"]["properties"]["name"],
        "EPSG:3857"
    );
}

#[test]
fn a_sink_with_no_transform_still_gets_shapes_cut_at_longitude_180() {
    let sinks = "[sinks.plain]\n[sinks.pacific]\ntype = 'null'\ntransform_to = 3832";
    let definition = "[definition]\nfields = [{ name = 'shape', type = 'geometry' }]";
    let site = Site::with_feed(&format!(
        "name = 'f'\n[source]\ntype = 'file'\npaths = 'data'\n{sinks}\n{definition}"
    ));
    site.write(
        "data",
        "\"LINESTRING (179 10, 181 10)\"\n\"LINESTRING (0 0, 0 91)\"",
    );
    let events = site
        .run("run feed.toml")
        .expect(3)
        .says("1 rejects")
        .events();
    let halves = json!([
        [[179.0, 10.0], [180.0, 10.0]],
        [[-180.0, 10.0], [-179.0, 10.0]]
    ]);
    assert_eq!(events[0]["shape"]["coordinates"], halves);
}

#[test]
fn a_sink_that_passes_empty_messages_on_gives_the_others_none() {
    let topic = Topic::new(1);
    let out = Topic::new(1);
    topic.send(["a", "", "b"]);
    let sinks = named("copy", &out.sink(), "format = 'original'") + "[sinks.printed]\n";
    let site = Site::with_feed(&topic.feed(&format!("{sinks}[format]\ntype = 'text'")));
    let events = site.run(BOUNDED).expect(0).events();
    assert_eq!(json!(events), json!([{ "value": "a" }, { "value": "b" }]));
    eventually("the copies have come", || out.messages().len() == 3);
    assert_eq!(out.messages()[1].payload(), Some(&b""[..]));
}

#[test]
fn parse_shows_what_one_sink_would_get() {
    let sinks = "[sinks.all]\n[sinks.slim]\ntype = 'null'\nselect = 'id'\n";
    let site = Site::with_feed(&format!("{sinks}{DEFINITION}"));
    site.write("data", "7,1,2");
    let columns = |arguments| {
        site.run(arguments).expect(0).events()[0]
            .as_object()
            .unwrap()
            .len()
    };
    assert_eq!(columns("parse --feed feed.toml data"), 4);
    assert_eq!(columns("parse --feed feed.toml --sink slim data"), 1);
}
