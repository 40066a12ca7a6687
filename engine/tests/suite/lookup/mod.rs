//! The `lookup` step, through the real program.

mod files;
mod queries;
mod refresh;

use rdkafka::producer::{BaseRecord, Producer};
use serde_json::{Value, json};

use crate::support::*;

/// A feed whose events have only the field `id`, of this type. `step` has the keys of its lookup.
fn feed(id_type: &str, step: &str) -> String {
    format!(
        "[definition]\nfields = [{{ name = 'id', type = '{id_type}' }}]\n[[steps]]\ntype = 'lookup'\n{step}\n"
    )
}

/// A site whose feed looks `id` up in the file `ships`. `step` has further keys.
fn site_with_table(id_type: &str, step: &str, table: impl AsRef<[u8]>) -> Site {
    let site = Site::with_feed(&feed(
        id_type,
        &format!("file = 'ships'\nkey = 'id'\n{step}"),
    ));
    site.write("ships", table);
    site
}

fn parse(site: &Site, records: &str) -> Ran {
    site.write("input", records);
    site.run("parse --feed feed.toml input")
}

/// One field of each event.
fn values(ran: &Ran, field: &str) -> Value {
    let value = |event: &Value| event.get(field).expect(field).clone();
    ran.events().iter().map(value).collect()
}

#[test]
fn each_event_gets_its_row_or_nulls() {
    let table = "id,name,length\na,Alba,12.5\nc,Cora,\nNA, Nara ,N/A\n e ,,3\n,Nobody,1\n,,\n,,\n";
    let site = site_with_table("string", "", table);
    let ran = parse(&site, "a\nb\nc\nNA\ne\n a \n\"\"\nA\n").expect(0);
    assert_eq!(
        ran.events()[0],
        json!({"id": "a", "name": "Alba", "length": 12.5})
    );
    assert_eq!(
        values(&ran, "name"),
        json!(["Alba", null, "Cora", "Nara", null, "Alba", null, null])
    );
    assert_eq!(
        values(&ran, "length"),
        json!([12.5, null, null, null, 3.0, 12.5, null, null])
    );
}

#[test]
fn the_key_is_read_as_the_type_of_the_events_key() {
    for (id_type, in_table, same, other) in [
        ("string", "007", "007", "7"),
        ("string", "1.50", "1.50", "1.5"),
        ("long", "007", "7", "0"),
        ("integer", "-7.0", "-7", "7"),
        ("short", "0", "0", "1"),
        ("double", "-0", "0.0", "0.1"),
        ("float", "0.1", "0.10", "0.2"),
        ("decimal(6,2)", "-1.5", "-1.50", "1.5"),
        ("boolean", "no", "false", "true"),
        ("date", "31.12.2020", "2020-12-31", "2020-12-30"),
        (
            "timestamp",
            "2020-01-01T01:00:00+01:00",
            "2020-01-01T00:00:00Z",
            "2020-01-01T01:00:00Z",
        ),
        ("binary", "IAE=", "IAE=", "AQ=="),
    ] {
        let site = site_with_table(id_type, "", format!("id,name\n{in_table},Alba\n"));
        let ran = parse(&site, &format!("{same}\n{other}\n")).expect(0);
        assert_eq!(values(&ran, "name"), json!(["Alba", null]), "{id_type}");
    }
    let site = site_with_table("geometry", "", "id,name\n1,Alba\n");
    parse(&site, "")
        .expect(2)
        .says("the type geometry cannot be looked up");
}

#[test]
fn on_is_an_expression_whose_fault_rejects_its_record() {
    let site = site_with_table(
        "string",
        "on = \"CAST(nullif(id, 'none') AS BIGINT) + 1\"",
        "id,name\n2,Alba\n0,Zero\n",
    );
    let ran = parse(&site, "1\nx\nnone\n01\n")
        .says("1 rejects")
        .says("lookup");
    assert_eq!(values(&ran, "name"), json!(["Alba", null, "Alba"]));
}

#[test]
fn fields_are_chosen_and_renamed_and_never_replace_one_of_the_events() {
    let table = "mmsi,ID,Name,known as\n7,x,Alba,A\n";
    let with = |keys: &str| {
        let site = Site::with_feed(&feed(
            "long",
            &format!("file = 'ships'\nkey = 'mmsi'\non = 'id'\n{keys}"),
        ));
        site.write("ships", table);
        parse(&site, "7\n")
    };
    with("")
        .expect(2)
        .says("the events already have a field `ID`; list the columns")
        .says("fields");
    with("fields = ['name', 'mmsi as NAME']")
        .expect(2)
        .says("two of the added fields");
    with("fields = ['name', 'nmae AS x']")
        .expect(2)
        .says("line 8")
        .says("did you mean `Name`?");
    with("fields = []")
        .expect(2)
        .says("list at least one column");
    let ran = with("fields = ['known as', 'id AS `its id`', 'name', 'mmsi as found']").expect(0);
    assert_eq!(
        ran.events(),
        [json!({"id": 7, "known as": "A", "its id": "x", "Name": "Alba", "found": 7})]
    );
}

#[test]
fn faulty_keys_of_the_step_stop_the_start() {
    for (step, words) in [
        ("key = 'id'", "say where the table comes from"),
        ("file = 'ships'", "name the table's column"),
        (
            "file = 'ships'\nkey = 'id'\nquery = 'SELECT 1'",
            "set either file",
        ),
        ("key = 'id'\nquery = 'SELECT 1'", "a query needs a database"),
        ("key = 'id'\nurl = 'postgresql://localhost'", "add a query"),
        (
            "file = 'ships'\nkey = 'id'\nrefresh = '0s'",
            "longer than zero",
        ),
        (
            "file = 'ships'\nkey = 'shipid'\non = 'id'",
            "did you mean `ship_id`?",
        ),
        ("file = 'ships'\nkey = 'ship_id'", "set `on`"),
        ("file = 'boats'\nkey = 'id'", "cannot read boats"),
        ("file = '.'\nkey = 'id'", "not a regular file"),
    ] {
        let site = Site::with_feed(&feed("long", step));
        site.write("ships", "ship_id,name\n1,Alba\n");
        parse(&site, "1\n")
            .expect(2)
            .says("feed.toml, line")
            .says(words);
    }
}

#[test]
fn a_large_value_for_many_events_is_added_a_few_events_at_a_time() {
    let table = format!("id,note\n1,{}\n", "x".repeat(1 << 20));
    let site = site_with_table("long", "", table);
    site.write(
        "feed.toml",
        format!("select = 'length(note) AS len'\n{}", site.read("feed.toml")),
    );
    let ran = parse(&site, &"1\n".repeat(100)).expect(0);
    assert_eq!(values(&ran, "len"), json!(vec![1 << 20; 100]));
}

#[test]
fn the_message_key_can_be_looked_up_and_a_filter_sees_the_result() {
    let topic = Topic::new(1);
    let producer = topic.producer(&[]);
    for (key, id) in [("a", "1"), ("b", "2"), ("c", "3")] {
        let record = BaseRecord::to(&topic.name).key(key).payload(id);
        producer.send(record).unwrap();
    }
    producer.flush(TIMEOUT).unwrap();
    let steps = "file = 'ships'\nkey = 'code'\non = 'CAST(key AS STRING)'\nfields = ['code AS known']\n\
                 [[steps]]\ntype = 'filter'\nwhere = 'known IS NOT NULL'";
    let site = Site::with_feed(&(topic.feed("end = 'latest'") + &feed("long", steps)));
    site.write("ships", "code\nc\na\n");
    assert_eq!(site.run("run feed.toml").expect(0).ids(), [1, 3]);
}
