use rdkafka::message::{Header, Message, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use crate::support::*;

#[test]
fn a_file_of_every_type_reads_as_fastavro_wrote_it() {
    let site = Site::new();
    let event = r#"{"flag":true,"long":-9223372036854775808,"float":1.1,"bytes":"/wA=","text":"é\"\n","kind":"B","day":"1969-12-31","at":"2020-01-02T03:04:05.000006Z","sum":-0.256,"uuid":"00000000-0000-0000-0000-000000000001","lists":{"a":[1,null],"b":[]},"either":{"string":null,"int":5},"link":{"next":"{\"next\":null}"}}"#;
    for codec in ["null", "deflate"] {
        output(python("avro_file.py").arg(site.path("all.avro")).arg(codec));
        let printed = site
            .run("parse --set format.type=avro all.avro")
            .expect(0)
            .stdout;
        assert_eq!(
            (printed.lines().count(), printed.lines().next_back()),
            (1000, Some(event))
        );
    }
    site.write(
        "feed.toml",
        "name = 'n'\n[format]\ntype = 'avro'\n[definition]\nfields = [{ name = 'kind', type = 'long' }]",
    );
    site.run("parse --feed feed.toml --rejects bad all.avro")
        .expect(3);
    assert_eq!(
        site.run("replay feed.toml bad --set format.null_values=['B']")
            .expect(0)
            .events()
            .len(),
        1000
    );
}

#[test]
fn evolved_schemas_give_every_value_as_fastavro_resolves_it() {
    let site = Site::new();
    let mut compare = python("avro_evolution.py");
    compare.arg(site.command("").get_program());
    compare.arg(site.path("")).args(["0", "150"]);
    let counts = &json_lines(&output(&mut compare))[0];
    assert!(counts["values"].as_u64() > Some(50_000), "{counts}");
    assert!(counts["refused"].as_u64() > Some(50), "{counts}");
}

#[test]
fn confluent_s_serializers_and_a_real_registry_work_both_ways_across_a_schema_change() {
    let topic = Topic::new(1);
    let out = Topic::new(1);
    let site = Site::new();
    let port = free_port();
    let _registry = site.serve(script("registry").arg(port.to_string()), port);
    eventually("the registry is ready", || {
        http(port, "GET /apis/ccompat/v7/subjects", "").0 == 200
    });
    let url = format!("http://127.0.0.1:{port}/apis/ccompat/v7");
    output(python("confluent.py").args(["write", brokers(), &url, &topic.name]));
    let format = format!(
        "[format]\ntype = 'avro_from_registry'\n[key]\ntype = 'avro_from_registry'\n[registry]\nurl = '{url}'"
    );
    site.write(
        "feed.toml",
        topic.feed(&format!("end = 'latest'\n{format}")),
    );
    let common = |id: i64, state: &str| json!({ "at": "2020-01-02T00:00:00Z", "price": -1.5, "place": { "x": 1.5, "y": 2.5 }, "id": id, "state": state });
    let by_subject = format!(
        "run feed.toml --from-start --set format.subject={}-value",
        topic.name
    );
    assert_eq!(
        site.run(&by_subject).expect(0).events(),
        [common(0, "idle"), common(1, "busy")]
    );
    assert_eq!(
        site.run("run feed.toml --from-start").expect(0).events()[0]["gone"],
        "soon"
    );

    let sink = format!(
        "--set sink.type=kafka --set sink.topic={} --set sink.format=avro_from_registry --set sink.key=key --set sink.key_format=avro_from_registry",
        out.name
    );
    site.run(&format!(
        "{by_subject} {sink} --set select=key,value.* --set sink.value=id,at"
    ))
    .expect(0);
    site.run(&format!(
        "{by_subject} {sink} --set select=key,value.* --set sink.value=id,at,price,place"
    ))
    .expect(0);
    let read = json_lines(&output(python("confluent.py").args([
        "read",
        brokers(),
        &url,
        &out.name,
    ])));
    let at = "2020-01-02 00:00:00+00:00";
    assert_eq!(read[0], json!(["k0", { "id": 0, "at": at }]));
    assert_eq!(
        read[3],
        json!(["k1", { "id": 1, "at": at, "price": "-1.50", "place": { "x": 1.5, "y": 2.5 } }])
    );
    assert_bytes_are_written_as_confluent_writes_them(&url);
}

/// With no length before them. This shares the test above's registry, which is slow to start.
fn assert_bytes_are_written_as_confluent_writes_them(url: &str) {
    let topic = Topic::new(1);
    let out = Topic::new(1);
    topic.send(["hello"]);
    let confluent = |action| {
        let arguments = [action, brokers(), url, &out.name];
        json_lines(&output(python("confluent.py").args(arguments)))
    };
    let theirs = confluent("bytes").remove(0);
    let feed = topic.feed(&format!(
        "end = 'latest'\n[format]\ntype = 'binary'\n[registry]\nurl = '{url}'\n\
         {}format = 'avro_from_registry'\nsubject = '{}-value'",
        out.sink(),
        out.name
    ));
    Site::with_feed(&feed).run("run feed.toml").expect(0);
    eventually("the message is in the topic", || !out.messages().is_empty());
    assert_eq!(json!(out.messages()[0].payload()), theirs);
    assert_eq!(confluent("read"), [json!([null, "b'hello'"])]);
}

#[test]
fn only_the_registry_s_own_no_makes_a_reject() {
    let topic = Topic::new(1);
    let site = Site::new();
    let port = free_port();
    site.write("fault", "503");
    let _registry = site.serve(
        python("registry.py")
            .args([&port.to_string(), secure_folder()])
            .arg(site.path("fault")),
        port,
    );
    topic.send([
        &b"\0\0\0\0\x01\x02"[..],
        b"\0\0\0\0\x09\x04",
        b"\x01aaaaaaaaaaaaaaaa\x06",
        b"\0\0\0\0\x01\x80",
    ]);
    let producer = topic.producer(&[]);
    let headers = OwnedHeaders::new().insert(Header {
        key: "__value_schema_id",
        value: Some(b"\0\0\0\0\x01"),
    });
    producer
        .send(
            BaseRecord::<(), _>::to(&topic.name)
                .payload(b"\x0A")
                .headers(headers),
        )
        .unwrap();
    producer.flush(TIMEOUT).unwrap();
    let login = r#"{"confluent.schema.registry.basic.auth.credentials.source":"USER_INFO","confluent.schema.registry.basic.auth.user.info":"alice:secret"}"#;
    let registry = format!(
        "[registry]\nurl = 'https://localhost:{},https://localhost:{port}'\nproperties = '{login}'\nauth.ca = '{}/ca.jks'",
        free_port(),
        secure_folder()
    );
    site.write("feed.toml", topic.feed(&format!("end = 'latest'\n[format]\ntype = 'avro_from_registry'\n{registry}\n[definition]\nfields = [{{ name = 'id', type = 'long' }}]")));
    let running = site.start("run feed.toml --http 0");
    let retries = || {
        http(running.http_port(), "GET /metrics", "")
            .1
            .lines()
            .find(|line| line.starts_with("geosluice_sink_retries"))
            .unwrap()
            .to_owned()
    };
    for fault in ["html", "404", ""] {
        let before = retries();
        running.wait_until("it has tried again", || retries() != before);
        assert_eq!((topic.committed(), topic.rejects(&site).len()), (0, 0));
        site.write("fault", fault);
    }
    assert_eq!(
        running
            .wait()
            .expect(3)
            .says("no schema at /schemas/ids/9")
            .says("truncated")
            .ids(),
        [1, 3, 5]
    );
    site.run("check feed.toml --set registry.auth.username=eve")
        .expect(1)
        .says("authentication failed");
}
