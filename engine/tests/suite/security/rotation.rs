//! Secrets that change while a feed runs. The server always gets the new one first, so logins fail for a while.

use super::issuer::Issuer;
use super::*;

const GAP: &str = "[[steps]]\ntype = 'gap'\nafter = '1h'\n[sinks.alerts]\nstream = 'alerts'\n";

/// A feed with tracks that copies one topic to another, and so has every kind of Kafka client.
struct Relay {
    input: Topic,
    output: Topic,
    rejects: Topic,
    running: Running,
    site: Site,
}

/// One relay for each fetcher.
pub struct Relays {
    relays: Vec<Relay>,
    sent: i64,
}

impl Relays {
    /// Each of the `logins` starts within `[source]`.
    pub fn start(logins: [&str; 2], write_files: impl Fn(&Site)) -> Self {
        let mut relays = Vec::new();
        for (fetcher, login) in ["direct", "librdkafka"].into_iter().zip(logins) {
            let input = Topic::new(1);
            let output = Topic::new(1);
            let rejects = Topic::new(1);
            let source = input.feed(&format!("fetcher = '{fetcher}'\n{login}"));
            let site = Site::with_feed(&format!(
                "{}\n{}[rejects]\ntopic = '{}'\n{TIME_BY_ID}{GAP}{DEFINITION}",
                source.replace(brokers(), &listener(SASL)),
                output.sink().replace("[sink]", "[sinks.copy]"),
                rejects.name
            ));
            write_files(&site);
            let running = site.start("run feed.toml --http 0");
            relays.push(Relay {
                input,
                output,
                rejects,
                running,
                site,
            });
        }
        let mut started = Self { relays, sent: 0 };
        started.relay_one();
        started
    }

    pub fn running(&self) -> impl Iterator<Item = &Running> {
        self.relays.iter().map(|relay| &relay.running)
    }

    pub fn write_files(&self, write: impl Fn(&Site)) {
        for relay in &self.relays {
            write(&relay.site);
        }
    }

    pub fn send_one(&mut self) {
        for relay in &self.relays {
            relay.input.send([record(self.sent)]);
        }
        self.sent += 1;
    }

    pub fn relay_one(&mut self) {
        self.send_one();
        for Relay { input, running, .. } in &self.relays {
            running.wait_until("it has committed", || input.committed() == input.end());
        }
    }

    #[track_caller]
    pub fn await_warning(&self, words: &str) {
        for running in self.running() {
            running.wait_until(words, || running.stderr().contains(words));
        }
    }

    #[track_caller]
    fn await_health(&self, status: u16) {
        for running in self.running() {
            let port = running.http_port();
            running.wait_until("its health has changed", || {
                http(port, "GET /healthz", "").0 == status
            });
        }
    }

    /// Demands progress of every client, each record once, and no secret in the log.
    pub fn finish(mut self) {
        for relay in &self.relays {
            relay.input.send(["bad"]);
        }
        self.relay_one();
        self.await_health(200);
        for relay in self.relays {
            relay.output.await_ids(sorted(0..self.sent));
            assert!(!relay.rejects.messages().is_empty());
            let said = relay.running.stop().stderr;
            for secret in ["alice-secret", "hunter", "eyJ"] {
                assert!(!said.contains(secret), "{said}");
            }
        }
    }
}

fn set_scram_password(user: &str, password: &str) {
    let mut command = script("kafka");
    command
        .args([
            "java",
            "-XX:TieredStopAtLevel=1",
            "kafka.admin.ConfigCommand",
            "--alter",
        ])
        .args([
            "--bootstrap-server",
            brokers(),
            "--entity-type",
            "users",
            "--entity-name",
            user,
        ])
        .args([
            "--add-config",
            &format!("SCRAM-SHA-512=[password={password}]"),
        ]);
    output(&mut command);
}

#[test]
fn kafka_clients_get_a_new_password_from_its_file_or_from_the_properties_file() {
    let user = unique("user");
    set_scram_password(&user, "hunter1");
    let write_password = |site: &Site, password: &str| {
        site.write("password", format!("{password}\n"));
        site.write(
            "kafka.properties",
            format!(
                "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\n\
                 sasl.jaas.config={SCRAM} required username='{user}' password='{password}';"
            ),
        );
    };
    // The broker has this mechanism log in again every three seconds.
    let by_auth = format!(
        "auth = {{ mechanism = 'SCRAM-SHA-512', username = '{user}', password = {{ file = 'password' }}, tls = false }}"
    );
    let logins = [&by_auth, "properties_file = 'kafka.properties'"];
    let mut relays = Relays::start(logins, |site| write_password(site, "hunter1"));

    set_scram_password(&user, "hunter2");
    relays.await_warning("Authentication failed");
    relays.send_one();
    relays.write_files(|site| write_password(site, ""));
    relays.await_warning("the previous credentials stay in use");
    relays.await_health(503);
    relays.write_files(|site| write_password(site, "hunter2"));
    relays.finish();
}

#[test]
fn a_postgis_sink_and_a_lookup_get_a_new_password() {
    let database = Database::with_postgis();
    let user = unique("user");
    let table = unique("table");
    database.rows(&format!(
        "CREATE USER \"{user}\" SUPERUSER PASSWORD 'hunter1'"
    ));
    let (_, server) = database.url.rsplit_once('@').unwrap();
    let topic = Topic::new(1);
    let site = topic.site(&format!(
        "[sink]\ntype = 'postgis'\nurl = 'postgresql://{user}@{server}'\ntable = '{table}'\n\
         auth.password = {{ file = 'password' }}\n\
         [[steps]]\ntype = 'lookup'\nurl = {{ file = 'url' }}\nquery = 'SELECT 1::int8 AS id, 2 AS n'\n\
         key = 'id'\nrefresh = '1s'"
    ));
    let write_password = |password: &str| {
        site.write("password", password);
        site.write("url", format!("postgresql://{user}:{password}@{server}"));
    };
    // A password that has never worked is not retried.
    write_password("hunter0");
    site.run("run feed.toml")
        .expect(1)
        .says("password authentication failed");

    write_password("hunter1");
    let running = site.start("run feed.toml --http 0");
    topic.send_ids(0..3);
    running.wait_until("the rows are stored", || database.ids(&table).len() == 3);
    database.rows(&format!("ALTER USER \"{user}\" PASSWORD 'hunter2'"));
    database.rows(&format!(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{user}'"
    ));
    topic.send_ids(3..6);
    let port = running.http_port();
    running.wait_until("it is unhealthy", || {
        http(port, "GET /healthz", "").0 == 503
    });

    write_password("hunter2");
    running.wait_until("the rows are stored", || database.ids(&table).len() >= 6);
    running.wait_until("the lookup loads", || {
        running.stderr().contains("succeeded again")
    });
    let ran = running.stop().expect(0);
    assert_eq!(database.ids(&table), sorted(0..6));
    assert!(!ran.stderr.contains("hunter"), "{}", ran.stderr);
}

/// `login` starts within `[registry]`.
pub fn registry_site(topic: &Topic, issuer: &Issuer, login: &str) -> Site {
    Site::with_feed(&topic.feed(&format!(
        "[format]\ntype = 'avro_from_registry'\n[definition]\nfields = [{{ name = 'id', type = 'long' }}]\n\
         [registry]\nurl = '{}'\n{login}",
        issuer.http
    )))
}

/// Sends a record whose schema has the same id as the record, so that each needs a request to the registry.
pub fn send_avro(topic: &Topic, id: u8) {
    topic.send([[0, 0, 0, 0, id, 2 * id]]);
}

#[test]
fn the_registry_gets_a_new_password() {
    let issuer = Issuer::start(3600);
    let topic = Topic::new(1);
    let site = registry_site(
        &topic,
        &issuer,
        "auth = { username = 'alice', password = { file = 'password' } }",
    );
    send_avro(&topic, 1);
    site.write("password", "hunter2");
    site.run("run feed.toml")
        .expect(1)
        .says("authentication failed");

    site.write("password", "alice-secret");
    let running = site.start("run feed.toml");
    running.wait_until("it has committed", || topic.committed() == 1);
    issuer.state().secret = "hunter2".into();
    send_avro(&topic, 2);
    running.wait_until("it retries", || {
        running.stderr().contains("authentication failed")
    });
    site.write("password", "hunter2");
    running.await_events(2);
    assert_eq!(running.stop().expect(0).ids(), [1, 2]);
}

#[test]
fn an_mqtt_source_gets_a_new_password() {
    let site = Site::new();
    let port = free_port();
    let secure_port = free_port();
    let broker = site.mosquitto(port, secure_port);
    site.write(
        "feed.toml",
        format!(
            "name = 'n'\n[source]\ntype = 'mqtt'\nbrokers = 'localhost:{secure_port}'\ntopics = 'a'\n\
             auth = {{ username = 'alice', password = {{ file = 'password' }}, ca = '{}/ca.pem' }}\n{DEFINITION}",
            secure_folder()
        ),
    );
    site.write("password", "secret");
    let running = site.start("run feed.toml");
    running.wait_until("it has subscribed", || {
        broker.stderr().contains("Sending SUBACK")
    });

    // Mosquitto disconnects the clients whose password is no longer valid.
    output(
        Command::new("mosquitto_passwd")
            .arg("-b")
            .arg(site.path("logins"))
            .args(["alice", "hunter2"]),
    );
    broker.signal("HUP");
    running.wait_until("it retries", || {
        broker.stderr().matches("not authorised").count() >= 2
    });
    let mut publish = Command::new("mosquitto_pub");
    output(publish.args([
        "-h",
        "127.0.0.1",
        "-p",
        &port.to_string(),
        "-q",
        "1",
        "-t",
        "a",
        "-m",
        &record(7),
    ]));
    site.write("password", "hunter2");
    running.await_events(1);
    assert_eq!(running.stop().expect(0).ids(), [7]);
}

#[test]
fn a_lake_in_s3_uses_the_keys_that_its_profile_has_now() {
    let s3 = S3::start();
    let topic = Topic::new(1);
    let site = topic.site(&format!("{}commit_interval = '1s'", s3.sink()));
    let write_key = |key: &str| {
        let profile = format!(
            "[default]\naws_access_key_id = {key}\naws_secret_access_key = geosluice-secret\n"
        );
        site.write("credentials", profile);
    };
    write_key("geosluice");
    let mut command = site.command("run feed.toml");
    for (variable, _) in S3_LOGIN {
        command.env_remove(variable);
    }
    command.envs([
        ("AWS_PROFILE", "default"),
        ("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
    ]);
    let running = site.spawn(&mut command, None);
    topic.send_ids(0..3);
    running.wait_until("it has committed", || topic.committed() == 3);

    write_key("stranger");
    topic.send_ids(3..6);
    running.wait_until("it retries", || running.stderr().contains("403"));
    write_key("geosluice");
    running.wait_until("it has committed", || topic.committed() == 6);
    running.stop().expect(0);
    assert_eq!(s3.ids(""), sorted(0..6));
}
