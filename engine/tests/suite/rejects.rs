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
    let (topic, rejects) = (
        Topic::new(1),
        Topic::on(brokers(), 2, &[("max.message.bytes", "20000")]),
    );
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
            .says("only the start is kept")
            .ids(),
        [1]
    );
}
