use rdkafka::producer::{BaseRecord, Producer};

use crate::support::*;

#[test]
fn unreadable_messages_and_tombstones_still_move_the_position() {
    let topic = Topic::new(1);
    topic.send((0..500).map(|_| "nonsense"));
    let producer = topic.producer(&[]);
    (0..3).for_each(|_| {
        producer
            .send(BaseRecord::<_, ()>::to(&topic.name).key("k"))
            .unwrap()
    });
    producer.flush(TIMEOUT).unwrap();
    let site = topic.site("end = 'latest'");
    let ran = site
        .run("run feed.toml")
        .expect(3)
        .says("0 events, 500 rejects, 3 skipped");
    assert_eq!(ran.stderr.matches("rejected record").count(), 1);
    site.run("run feed.toml").expect(0);
    assert_eq!((topic.committed(), topic.rejects(&site).len()), (503, 500));
}

#[test]
fn stop_delivers_up_to_the_bad_message_and_stays_there() {
    let topic = Topic::new(1);
    topic.send(["0,1,1", "1,1,1", "2,1,1\n3,1,91", "4,1,1"]);
    let site = topic.site("[rejects]\nstop = true");
    assert_eq!(
        site.run("run feed.toml")
            .expect(1)
            .says("offset 2, field `y`")
            .ids(),
        [0, 1]
    );
    assert!(site.run("run feed.toml").expect(1).stdout.is_empty());
    assert_eq!(
        site.run("run feed.toml --set source.end=latest --set geometry.spatial_reference=3857")
            .expect(0)
            .ids(),
        [2, 3, 4]
    );
}

#[test]
fn rejects_that_cannot_be_written_move_no_position() {
    let topic = Topic::new(1);
    topic.send(["0,1,1", "bad"]);
    topic
        .site("[rejects]\npath = '/dev/full'")
        .run("run feed.toml")
        .expect(1)
        .says("cannot write rejects");
    assert!(topic.committed() <= 1);
}

#[test]
fn replay_sends_each_mended_record_once() {
    let topic = Topic::new(1);
    topic.send([
        &b"Title\nY,x,ID\n1,1,0\nnone,1,1\n1,east,2"[..],
        b"Title\nid,x,y,note\n3,1,1,\xE9",
    ]);
    let site = topic.site("end = 'latest'\n[format]\nheader = true\nskip_rows = 1");
    assert_eq!(site.run("run feed.toml").expect(3).ids(), [0]);
    let file = format!("{}.rejects.jsonl", topic.name);
    site.write(&file, site.read(&file).repeat(2));
    let replay =
        format!("replay feed.toml {file} --set format.encoding=latin1 --set format.null_values=");
    let ran = site
        .run(&format!("{replay}['none']"))
        .expect(3)
        .says("1 still rejected");
    assert_eq!(
        (ran.ids(), &ran.events()[0]["x"]),
        (vec![1, 3], &1.0.into())
    );
    assert_eq!(
        site.run(&format!("{replay}['none','east']"))
            .expect(0)
            .ids(),
        [2]
    );
    assert_eq!((topic.committed(), topic.rejects(&site).len()), (2, 6));
}

#[test]
fn replay_uses_a_header_that_was_rejected_as_data() {
    let site = Site::with_feed(&format!("name = 'n'\n{DEFINITION}"));
    site.write("data", "y,note,x,id\n1,a,2,3\n");
    site.run("parse --feed feed.toml --rejects bad data")
        .expect(3);
    assert_eq!(
        site.run("replay feed.toml bad --set format.header=true")
            .expect(0)
            .ids(),
        [3]
    );
}

#[test]
fn rejects_go_to_a_topic_and_come_back_from_it() {
    let topic = Topic::new(1);
    let rejects = Topic::on(brokers(), 2, &[("max.message.bytes", "20000")]);
    topic.send(["1,1,91".to_owned(), "x".repeat(50_000)]);
    let site = topic.site(&format!(
        "end = 'latest'\n[rejects]\ntopic = '{}'",
        rejects.name
    ));
    site.run("run feed.toml --state-dir /dev/null/none")
        .expect(3);
    let kept = sorted(
        json_lines(&rejects.lines())
            .iter()
            .map(|reject| (reject["offset"].as_i64(), reject["extent"] == "truncated")),
    );
    assert_eq!(kept, [(Some(0), false), (Some(1), true)]);
    let replay = format!(
        "replay feed.toml {} --set geometry.spatial_reference=3857",
        rejects.name
    );
    assert_eq!(
        site.run(&replay)
            .expect(3)
            .says("only the start was stored")
            .ids(),
        [1]
    );
}

#[test]
fn stop_at_a_sink_s_refusal_commits_the_good_messages_before_it() {
    let database = Database::shared();
    let table = unique("table");
    let out = Topic::on(brokers(), 1, &[("max.message.bytes", "2000")]);
    for sink in [database.sink(&table), out.sink()] {
        let topic = Topic::new(1);
        let good = |id| format!("{id},text\n");
        // The second record has a NUL, which PostGIS refuses, and is too long for the topic.
        let bad = format!("50,text\n51,\0{}\n", "x".repeat(3000));
        topic.send((0..50).map(good).chain([bad]).chain((52..60).map(good)));
        let rest =
            format!("{sink}[rejects]\nstop = true\n[format]\nschema = 'id BIGINT, note STRING'");
        let site = Site::with_feed(&topic.feed(&rest));
        site.run("run feed.toml")
            .expect(1)
            .says("offset 50")
            .says(": 50 events");
        site.run("run feed.toml")
            .expect(1)
            .says("offset 50")
            .says(": 0 events");
        assert_eq!(topic.committed(), 50);
    }
    assert_eq!(database.ids(&table), sorted(0..50));
    out.await_ids(sorted(0..50));
}

#[test]
fn stop_within_a_message_of_many_batches_delivers_none_of_that_message() {
    let topic = Topic::new(1);
    topic.send([
        record(0),
        (1..20_000).map(record).collect::<String>() + "bad",
    ]);
    let site = topic.site("[rejects]\nstop = true");
    assert_eq!(site.run("run feed.toml").expect(1).ids(), [0]);
    assert_eq!(topic.committed(), 1);
}

#[test]
fn a_long_key_and_header_row_are_not_repeated_in_every_reject_and_replay_has_them() {
    const RECORDS: i64 = 2000;
    let topic = Topic::new(1);
    let key = "k".repeat(10_000);
    let header_row = format!("y,x,id,{}\n", "n".repeat(10_000));
    let value = header_row
        + &(0..RECORDS)
            .map(|id| format!("1,none,{id},\n"))
            .collect::<String>();
    let producer = topic.producer(&[]);
    producer
        .send(BaseRecord::to(&topic.name).key(&key).payload(&value))
        .unwrap();
    producer.flush(TIMEOUT).unwrap();
    let site = topic.site("end = 'latest'\n[format]\nheader = true\n[rejects]\npath = 'rejects'");
    site.run("run feed.toml").expect(3).says("2000 rejects");
    let stored = site.read("rejects");
    assert!(stored.len() < 1 << 20, "{} bytes", stored.len());

    let fix = "--set format.null_values=['none'] --set select=id,key";
    site.write("last", stored.lines().last().unwrap());
    site.run(&format!("replay feed.toml last {fix}"))
        .expect(3)
        .says("header_row_id together");
    // A topic of several partitions does not keep their order.
    site.write("reversed", Vec::from_iter(stored.lines().rev()).join("\n"));
    let ran = site
        .run(&format!("replay feed.toml reversed {fix}"))
        .expect(0);
    assert_eq!(sorted(ran.ids()), sorted(0..RECORDS));
    assert!(ran.events().iter().all(|event| event["key"] == key));
}

#[test]
fn counters_and_the_summary_count_only_what_is_committed() {
    let topic = Topic::new(1);
    let database = Database::shared();
    let site = topic.site(&database.sink(&topic.name));
    let running = site.start("run feed.toml --http 0");
    topic.send_ids(0..10);
    running.wait_until("the rows are there", || topic.committed() == 10);
    // The next commit fails, and its messages are read again.
    let table = format!("\"{}\"", topic.name);
    let once = unique("once").replace('-', "_");
    database.rows(&format!(
        "CREATE SEQUENCE {once}; CREATE FUNCTION {once}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN \
         IF nextval('{once}') = 1 THEN RAISE serialization_failure; END IF; RETURN NULL; END $$; \
         CREATE TRIGGER fail BEFORE INSERT ON {table} EXECUTE FUNCTION {once}()"
    ));
    topic.send([(10..20).map(record).collect::<String>() + "bad"]);
    running.wait_until("the rows are there", || topic.committed() == 11);
    let (_, metrics) = http(running.http_port(), "GET /metrics", "");
    assert!(
        metrics.contains(&format!("events_total{{feed=\"{}\"}} 20\n", topic.name)),
        "{metrics}"
    );

    database.rows(&format!("ALTER TABLE {table} DROP x"));
    topic.send_ids(20..30);
    running
        .wait()
        .expect(1)
        .says("trying again")
        .says(": 20 events, 1 rejects");
}
