//! PostGIS behind PgBouncer, which gives each transaction to any of its connections.

use std::process::Command;

use super::postgis::own_table;
use crate::support::*;

/// Starts PgBouncer with two connections, and returns its URL.
fn start_pooler(site: &Site, database: &Database, port: u16) -> (Running, String) {
    let server = database.url.split(['@', '/']).nth(3).unwrap();
    let (host, server_port) = server.split_once(':').unwrap();
    // PgBouncer does not run as root.
    let user = if rustix::process::geteuid().is_root() {
        "user = nobody"
    } else {
        ""
    };
    site.write("users", "\"geosluice\" \"geosluice\"");
    site.write(
        "pgbouncer.ini",
        format!(
            "[databases]\npostgres = host={host} port={server_port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = {}\npool_mode = transaction\ndefault_pool_size = 2\n\
             server_round_robin = 1\n{user}\n",
            site.path("users").display()
        ),
    );
    let pooler = site.serve(
        Command::new("/usr/sbin/pgbouncer").arg(site.path("pgbouncer.ini")),
        port,
    );
    (
        pooler,
        database.url.replace(server, &format!("127.0.0.1:{port}")),
    )
}

#[test]
fn every_kind_of_sink_and_a_lookup_share_a_pool_and_outlast_its_restart() {
    let topic = Topic::new(2);
    let database = Database::with_postgis();
    let site = Site::new();
    let port = free_port();
    let (pooler, url) = start_pooler(&site, &database, port);
    let checked = own_table(&database, "(id bigint CHECK (id % 100 <> 0))");
    let latest = unique("latest");
    let narrow = unique("narrow");
    let keyed = unique("keyed");
    let mut feed = topic.feed("consumers = 2") + DEFINITION;
    feed += &format!(
        "[[steps]]\ntype = 'lookup'\nurl = '{url}'\nquery = 'SELECT 1::bigint AS id, ST_Point(1, 2, 4326) AS home'\nkey = 'id'\nrefresh = '1s'\n\
         [[steps]]\ntype = 'compute'\nfields = [{{ name = 'at', expression = 'timestamp', tag = 'time_start' }}]\n"
    );
    for (table, settings) in [
        (&checked, "select = 'id'"),
        (&latest, "mode = 'latest'"),
        (&narrow, "mode = 'latest'\nselect = 'at, id'"),
        (&keyed, "key = 'id'\non_conflict = 'update'"),
    ] {
        feed += &format!(
            "[sinks.{table}]\ntype = 'postgis'\nurl = '{url}'\ntable = '{table}'\ncommit_interval = '50ms'\n{settings}\n"
        );
    }
    site.write("feed.toml", feed);

    let running = site.start("run feed.toml");
    for first in (0..1000).step_by(200) {
        topic.send_ids(first..first + 200);
        running.wait_until("the rows are there", || topic.committed() == first + 200);
    }
    assert!(!running.stderr().contains("prepared statement"));
    // One that stayed would collide with that of the next process, which numbers its own from 0 again.
    let mut through_pool = Database::shared();
    through_pool.url = url;
    for _ in 0..2 {
        assert_eq!(
            through_pool.rows("SELECT name FROM pg_prepared_statements"),
            [""; 0]
        );
    }

    topic.send_ids(1000..3000);
    drop(pooler);
    let _pooler = start_pooler(&site, &database, port);
    running.wait_until("it has gone on", || topic.committed() == 3000);
    running.stop().expect(0);
    for table in [&latest, &narrow, &keyed] {
        assert_eq!(database.ids(table), sorted(0..3000));
    }
    assert_eq!(
        database.ids(&checked),
        sorted((0..3000).filter(|id| id % 100 != 0))
    );
}
