//! Tables that a user has made, which the PostGIS sink takes as they are.

use super::postgis::{assert_rejects, file_feed, own_table};
use crate::support::*;

fn column_types(database: &Database, table: &str) -> Vec<String> {
    database.rows(&format!(
        "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '{table}'::regclass ORDER BY attnum"
    ))
}

#[test]
fn each_field_goes_into_any_column_that_can_hold_it() {
    let database = Database::with_postgis();
    let mood = unique("mood").replace('-', "_");
    database.rows(&format!(
        "CREATE TYPE {mood} AS ENUM ('calm'); CREATE DOMAIN {mood}_code AS varchar(3) NOT NULL"
    ));
    let code = format!("{mood}_code");
    let uuid = "123e4567-e89b-12d3-a456-426614174000";
    // Each is a field's type, its column's type, a value, and what is stored.
    let copied = [
        ("INT", "bigint", "-7", "-7"),
        ("BIGINT", "integer", "2147483647", "2147483647"),
        ("BIGINT", "numeric", "9007199254740993", "9007199254740993"),
        ("BIGINT", "double precision", "12", "12"),
        ("BIGINT", "varchar(9)", "244660000", "244660000"),
        (
            "DOUBLE",
            "numeric",
            "0.30000000000000004",
            "0.30000000000000004",
        ),
        ("DOUBLE", "numeric", "-1e-7", "-0.0000001"),
        ("DOUBLE", "numeric(9,6)", "52.1234567", "52.123457"),
        ("DOUBLE", "real", "12.3", "12.3"),
        ("DOUBLE", "smallint", "90.0", "90"),
        ("FLOAT", "double precision", "1.5", "1.5"),
        ("DECIMAL(5,2)", "numeric(12,4)", "-1.25", "-1.2500"),
        ("BOOLEAN", "text", "true", "true"),
        ("STRING", "varchar(2)", "éé", "éé"),
        ("STRING", "char(3)", "a", "a  "),
        ("STRING", &code, "abc", "abc"),
        (
            "TIMESTAMP",
            "timestamp",
            "2024-03-05T10:00:00+02:00",
            "2024-03-05 08:00:00",
        ),
        (
            "DATE",
            "timestamptz",
            "1999-12-31",
            "1999-12-30 19:00:00-05",
        ),
        (
            "GEOMETRY",
            "geography(Point)",
            "POINT (1 2)",
            "0101000020E6100000000000000000F03F0000000000000040",
        ),
    ];
    let parsed = [
        ("STRING", "uuid", uuid, uuid),
        ("STRING", &mood, "calm", "calm"),
        ("STRING", "jsonb", "[1]", "[1]"),
    ];
    // The second table cannot be filled by COPY.
    for cases in [copied.to_vec(), [&copied[..], &parsed].concat()] {
        let mut fields = Vec::new();
        let mut columns = vec!["serial serial".to_owned(), "note text".to_owned()];
        let mut values = Vec::new();
        let mut expected = vec!["1", "null"];
        for (index, (field_type, column_type, value, stored)) in cases.into_iter().enumerate() {
            fields.push(format!("Field{index} {field_type}"));
            columns.push(format!("Field{index} {column_type}"));
            values.push(value);
            expected.push(stored);
        }
        let table = own_table(&database, &format!("({})", columns.join(", ")));
        let before = column_types(&database, &table);
        let site = file_feed(
            &database,
            &table,
            &format!("[format]\nschema = '{}'", fields.join(", ")),
        );
        site.write("data", values.join(","));
        site.run("run feed.toml").expect(0);
        site.run("run feed.toml").expect(0);
        let stored = database.rows(&format!("SET timezone = 'America/New_York'; TABLE {table}"));
        assert_eq!(stored, [expected.join("|")]);
        assert_eq!(column_types(&database, &table), before);
    }
}

#[test]
fn a_value_that_its_column_cannot_take_is_a_reject_that_names_the_field() {
    let database = Database::with_postgis();
    let table = own_table(
        &database,
        "(id integer NOT NULL, name varchar(3), speed numeric(3,1), count integer, shape geometry(Point, 4326))",
    );
    let schema = "id BIGINT, name STRING, speed DOUBLE, count DOUBLE, shape GEOMETRY";
    let site = file_feed(&database, &table, &format!("[format]\nschema = '{schema}'"));
    let lines = [
        ",abc,1,1,POINT (1 2)",
        "1,abc,99.94,1,POINT (1 2)",
        "2,abcd,1,1,POINT (1 2)",
        "2147483648,abc,1,1,POINT (1 2)",
        "3,abc,100,1,POINT (1 2)",
        "4,abc,99.96,1,POINT (1 2)",
        "5,abc,1,1.5,POINT (1 2)",
        "6,abc,1,1,POINT Z (1 2 3)",
    ];
    site.write("data", lines.join("\n"));
    site.run("run feed.toml")
        .expect(3)
        .says("ALTER \"id\" TYPE bigint");
    assert_eq!(database.ids(&table), [1]);
    assert_rejects(
        &site,
        &[
            (
                ",",
                "id the value is null, but the table's column is NOT NULL",
            ),
            (
                "2,",
                "name the value is too long for the column's type, character varying(3)",
            ),
            (
                "2147483648",
                "id 2147483648 does not fit the column's type, integer",
            ),
            ("3", "speed 100 does not fit"),
            ("4", "numeric field overflow"),
            ("5", "count 1.5 does not fit"),
            (
                "6",
                "shape the table's column accepts only Point geometries",
            ),
        ],
    );
}

#[test]
fn a_table_that_could_take_no_row_is_refused_at_the_start() {
    let database = Database::with_postgis();
    for (columns, message) in [
        (
            "(id bigint, owner text NOT NULL)",
            "`owner` is NOT NULL and has no default",
        ),
        (
            "(owner text NOT NULL); CREATE TRIGGER t BEFORE UPDATE ON {table} FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
            "`owner` is NOT NULL",
        ),
        ("(id date)", "`id` is stored as date, but the feed has long"),
        ("(id bigint, geom geometry)", "`geometry AS geom`"),
        (
            "(geometry geometry(Point, 3857))",
            "but the feed has 2D points with SRID 4326",
        ),
        (
            "(id bigint GENERATED ALWAYS AS (1) STORED)",
            "`id` is a generated column",
        ),
    ] {
        let site = file_feed(&database, &own_table(&database, columns), DEFINITION);
        site.write("data", record(1));
        site.run("run feed.toml").expect(2).says(message);
    }
}

#[test]
fn a_table_may_be_altered_while_the_feed_runs() {
    let topic = Topic::new(1);
    let database = Database::shared();
    let site = topic.site(&database.sink(&topic.name));
    let running = site.start("run feed.toml");
    // A bigint and a double have the same length, so one would pass for the other in COPY.
    let changes = [
        "ADD note text",
        "ALTER id TYPE double precision",
        "ADD owner text NOT NULL DEFAULT 'a'",
    ];
    let mut sent = 0;
    for change in changes {
        topic.send_ids(sent..sent + 10);
        sent += 10;
        running.wait_until("the rows are there", || topic.committed() == sent);
        database.rows(&format!("ALTER TABLE \"{}\" {change}", topic.name));
    }
    assert_eq!(database.ids(&topic.name), sorted(0..30));

    database.rows(&format!(
        "ALTER TABLE \"{}\" ALTER owner DROP DEFAULT",
        topic.name
    ));
    topic.send_ids(30..40);
    running.wait().expect(1).says("`owner` is NOT NULL");
    assert!(topic.rejects(&site).is_empty());
    database.rows(&format!("ALTER TABLE \"{}\" DROP owner", topic.name));
    site.run("run feed.toml --set source.end=latest").expect(0);
    assert_eq!(database.ids(&topic.name), sorted(0..40));
}

#[test]
fn a_missing_partition_or_privilege_stops_the_feed_and_rejects_nothing() {
    let topic = Topic::new(1);
    let database = Database::with_postgis();
    let role = unique("writer").replace('-', "_");
    let table = format!("{role}.t");
    database.rows(&format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'geosluice'; CREATE SCHEMA {role} AUTHORIZATION {role}; \
         CREATE TABLE {table} (id bigint, x float8, y float8, geometry geometry(Point, 4326)) PARTITION BY RANGE (id); \
         CREATE TABLE {table}0 PARTITION OF {table} FOR VALUES FROM (0) TO (10); \
         ALTER TABLE {table} ENABLE ROW LEVEL SECURITY; CREATE POLICY any_row ON {table} USING (true); \
         GRANT INSERT ON {table} TO {role}"
    ));
    let site = topic.site(
        &database
            .sink(&table)
            .replace("//geosluice", &format!("//{role}")),
    );
    let faults = [
        (
            "SELECT".to_owned(),
            "no partition of relation",
            format!("CREATE TABLE {table}1 PARTITION OF {table} DEFAULT"),
        ),
        (
            format!("REVOKE INSERT ON {table} FROM {role}"),
            "permission denied",
            format!("GRANT INSERT ON {table} TO {role}"),
        ),
    ];
    let mut sent = 0;
    for (fault, message, remedy) in faults {
        let running = site.start("run feed.toml");
        topic.send_ids(sent..sent + 10);
        running.wait_until("the rows are there", || topic.committed() == sent + 10);
        database.rows(&fault);
        topic.send_ids(sent + 10..sent + 20);
        sent += 20;
        running.wait().expect(1).says(message);
        let checked = site.run("check feed.toml");
        assert_eq!(
            checked.stderr.contains("role INSERT ON") || checked.stdout.contains("role INSERT ON"),
            message == "permission denied"
        );
        database.rows(&remedy);
    }
    site.run("run feed.toml --set source.end=latest").expect(0);
    assert!(topic.rejects(&site).is_empty());
    let counts = database.rows(&format!("SELECT count(*), count(DISTINCT id) FROM {table}"));
    assert_eq!(counts, ["40|40"]);
}
