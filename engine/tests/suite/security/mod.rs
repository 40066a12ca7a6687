//! Logins to the real broker, their wrong twins, and other systems' settings.

mod certificates;
mod direct;
mod issuer;
mod oauth;
mod rotation;

use std::process::Command;

use crate::support::*;

const TLS12: u16 = 2;
const MUTUAL: u16 = 3;
const SASL_TLS: u16 = 5;
const ALICE: &str = "username = 'alice'\npassword = 'alice-secret'";
const SCRAM: &str = "org.apache.kafka.common.security.scram.ScramLoginModule";

/// A topic of three records. In a feed's text, `KEYS` is the folder of the broker's keys.
struct Trial(Topic, Site);

impl Trial {
    fn new() -> Self {
        let topic = Topic::new(1);
        topic.send_ids(0..3);
        Self(topic, Site::new())
    }

    fn command(&self, action: &str, address: &str, keys: &str) -> Command {
        let source = format!(
            "brokers = '{address}'\ntopics = '{}'\nend = 'latest'\n{keys}",
            self.0.name
        )
        .replace("KEYS", secure_folder());
        self.1.write(
            "feed.toml",
            format!(
                "name = '{}'\n[source]\n{source}\n{DEFINITION}",
                unique("feed")
            ),
        );
        let mut command = self.1.command(action);
        command
            .arg("feed.toml")
            .env("KRB5_CONFIG", format!("{}/krb5.conf", secure_folder()))
            .env("KRB5CCNAME", self.1.path("tickets"));
        command.env("PASSWORD", "alice-secret");
        command
    }

    fn run(&self, action: &str, address: &str, keys: &str) -> Ran {
        let ran = self
            .1
            .spawn(&mut self.command(action, address, keys), None)
            .wait();
        assert!(
            ["alice-secret", "changeit", "hunter2", "eyJ"]
                .iter()
                .all(|secret| !(ran.stdout.clone() + &ran.stderr).contains(secret)),
            "{ran:?}"
        );
        ran
    }

    #[track_caller]
    fn reads(&self, offset: u16, keys: &str) -> Ran {
        let ran = self.run("run", &listener(offset), keys);
        assert_eq!(
            (ran.code, ran.ids()),
            (0, vec![0, 1, 2]),
            "{keys}: {}",
            ran.stderr
        );
        // Every login but Kerberos is read by the direct fetcher.
        let has_fallen_back = ran.stderr.contains("fetching with librdkafka");
        assert_eq!(
            has_fallen_back,
            ran.stderr.contains("does not support Kerberos")
        );
        assert!(!ran.stderr.contains("cannot fetch"), "{}", ran.stderr);
        ran
    }

    #[track_caller]
    fn fails(&self, offset: u16, keys: &str, code: i32, cause: &str) {
        self.run("check", &listener(offset), keys)
            .expect(code)
            .says(cause);
    }
}

#[test]
fn passwords_log_in_with_and_without_tls() {
    let trial = Trial::new();
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "SASL/SCRAM-SHA-512"] {
        let auth =
            format!("[source.auth]\nmechanism = '{mechanism}'\nusername = 'alice'\npassword =");
        trial.reads(SASL, &format!("{auth} {{ env = 'PASSWORD' }}\ntls = false"));
        trial.1.write("password", "alice-secret\r\n");
        trial.reads(
            SASL_TLS,
            &format!("{auth} {{ file = 'password' }}\nca = 'KEYS/ca.pem'"),
        );
        trial.fails(
            SASL_TLS,
            &format!("{auth} 'hunter2'\nca = 'KEYS/ca.pem'"),
            1,
            "check the username and the password",
        );
    }
    trial.fails(
        SASL,
        &format!("[source.auth]\n{ALICE}"),
        1,
        "does not use TLS",
    );
    assert!(
        trial
            .run(
                "infer --feed",
                &listener(SASL),
                &format!("[source.auth]\n{ALICE}\ntls = false")
            )
            .expect(0)
            .stdout
            .contains("GEOSLUICE_SOURCE_AUTH_PASSWORD")
    );
}

#[test]
fn kerberos_logs_in_by_keytab_or_ticket_cache() {
    let trial = Trial::new();
    let keytab = "a\"; touch owned; $(touch owned).keytab";
    std::fs::copy(
        format!("{}/client.keytab", secure_folder()),
        trial.1.path(keytab),
    )
    .unwrap();
    let by_keytab = format!(
        "[source.auth]\nmechanism = 'GSSAPI'\nprincipal = 'alice@GEOSLUICE.TEST'\nkeytab = '{keytab}'"
    );
    trial.reads(SASL, &by_keytab);
    trial.reads(SASL_TLS, &format!("{by_keytab}\nca = 'KEYS/ca.pem'"));
    assert!(!trial.1.path("owned").exists());
    trial.fails(
        SASL,
        "auth = { principal = 'alice', keytab = 'KEYS/stale.keytab' }",
        1,
        "Kerberos login failed",
    );
    trial.fails(
        SASL,
        "auth = { principal = 'carol', keytab = 'KEYS/client.keytab' }",
        2,
        "no key for carol",
    );
    trial.fails(
        SASL,
        "auth.mechanism = 'GSSAPI'",
        1,
        "Kerberos login failed",
    );
    let mut kinit = Command::new("kinit");
    kinit
        .env("KRB5_CONFIG", format!("{}/krb5.conf", secure_folder()))
        .arg("-c")
        .arg(trial.1.path("tickets"));
    output(kinit.arg("-kt").arg(trial.1.path(keytab)).arg("alice"));
    trial.reads(
        SASL,
        "properties = '&securityProtocol=SASL_PLAINTEXT&saslMechanism=GSSAPI&saslKerberosServiceName=kafka'",
    );
    trial.reads(
        SASL_TLS,
        "auth = { mechanism = 'GSSAPI', ca = 'KEYS/ca.pem' }",
    );
}

#[test]
fn one_properties_file_serves_java_and_geosluice() {
    let trial = Trial::new();
    let file = format!(
        "# for the fleet\r\nsecurity.protocol=SASL_SSL\r\nsasl.mechanism : SCRAM-SHA-512 \r\nsasl.jaas.config={SCRAM} required \\\r\n    username=\"alice\" password=\"alice-secret\";\r\n\
         ssl.truststore.location={}/ca.jks\r\nssl.truststore.password=changeit\r\nenable.auto.commit=true\r\nmax.poll.records=5\r\nfetch.max.wait.ms=100\r\n\
         partition.assignment.strategy=org.apache.kafka.clients.consumer.CooperativeStickyAssignor\r\nssl.protocol=TLSv1.3\r\n",
        secure_folder()
    );
    trial.1.write("kafka.properties", file);
    trial
        .reads(SASL_TLS, "properties_file = 'kafka.properties'")
        .says("do not apply: max.poll.records")
        .says("enable.auto.commit is overridden");
    let mut java = script("kafka");
    java.args([
        "java",
        "org.apache.kafka.tools.consumer.ConsoleConsumer",
        "--from-beginning",
        "--max-messages",
        "3",
        "--topic",
        &trial.0.name,
    ]);
    let printed = output(
        java.args([
            "--bootstrap-server",
            &listener(SASL_TLS),
            "--consumer.config",
        ])
        .arg(trial.1.path("kafka.properties")),
    );
    assert_eq!(printed.split_whitespace().count(), 3);
}

#[test]
fn the_settings_of_dataforge_and_camel_are_taken_as_they_are() {
    let trial = Trial::new();
    let open = r#"{"kafka.sasl.mechanism":"PLAIN","kafka.security.protocol":"SASL_SSL","kafka.ssl.truststore.location":"KEYS/ca.jks"}"#;
    let login = "kafkashaded.org.apache.kafka.common.security.plain.PlainLoginModule required username=\\\"alice\\\" password=\\\"alice-secret\\\";";
    trial.1.write(
        "sensitive.json",
        format!(r#"{{"kafka.sasl.jaas.config":"{login}"}}"#),
    );
    trial.reads(
        SASL_TLS,
        &format!("properties = ['{open}', {{ file = 'sensitive.json' }}]"),
    );
    let jaas = format!("RAW({SCRAM} required username=\"alice\" password=\"alice-secret\";)");
    trial.reads(
        SASL,
        &format!("properties = '&securityProtocol=SASL_PLAINTEXT&saslJaasConfig={jaas}&saslMechanism=SCRAM-SHA-256'"),
    );
}

#[test]
fn a_security_setting_that_cannot_be_honoured_stops_the_start() {
    let trial = Trial::new();
    for (properties, cause) in [
        (
            "security.protocol=SASL_SSL\nsasl.mechanism=AWS_MSK_IAM",
            "mechanism must be",
        ),
        (
            "security.protocol=SSL\nssl.engine.factory.class=a.B",
            "is not supported",
        ),
        ("consumer.security.protocol=SSL", "is not supported"),
        ("plugin.library.paths=/tmp/a.so", "other code"),
        (
            "sasl.username=a\nsasl.password=hunter2",
            "no security.protocol",
        ),
        (
            "security.protocol=SASL_SSL\nsasl.jaas.config=a.PlainLoginModule required\n password=\"hunter2\";",
            "backslash",
        ),
    ] {
        trial.fails(0, &format!("properties = '''{properties}'''"), 2, cause);
    }
}

#[test]
fn java_s_extremes_are_taken_and_no_slip_shows_a_secret() {
    let trial = Trial::new();
    let extremes = "max.poll.interval.ms=2147483647\nfetch.max.bytes=2147483647\nreconnect.backoff.ms=5000\nconnections.max.idle.ms=-1";
    trial
        .reads(
            0,
            &format!("properties = '''{extremes}\nhunter2==\nSG.hunter2'''"),
        )
        .says("a stray line");
    trial.fails(0, "auth = 'alice:hunter2'", 2, "expected a table");
    trial
        .run(
            "infer --feed",
            brokers(),
            "[registry]\nurls = ['https://alice:hunter2@localhost']",
        )
        .expect(0);
}

#[test]
fn sinks_and_rejects_log_in_too() {
    let trial = Trial::new();
    let out = Topic::new(1);
    let rejects = Topic::new(1);
    trial.0.send(["bad"]);
    let sink = format!(
        "[sink]\ntype = 'kafka'\ntopic = '{}'\nbrokers = '{}'\n[sink.auth]\nca = 'KEYS/ca.pem'\nkeystore = 'KEYS/client.p12'\nkeystore_password = 'changeit'",
        out.name,
        listener(MUTUAL)
    );
    trial
        .run(
            "run",
            &listener(SASL),
            &format!(
                "[source.auth]\n{ALICE}\ntls = false\n{sink}\n[rejects]\ntopic = '{}'",
                rejects.name
            ),
        )
        .expect(3);
    assert_eq!(
        (ids(&out.lines()), rejects.messages().len()),
        (vec![0, 1, 2], 1)
    );
}

#[test]
fn check_tells_the_other_faults_apart_and_changes_nothing() {
    let trial = Trial::new();
    trial
        .run("check", brokers(), "consumers = 3")
        .expect(0)
        .says("2 will be idle")
        .says("3 events");
    assert_eq!(
        std::fs::read_dir(trial.1.path(""))
            .unwrap()
            .flatten()
            .filter(|file| file.path().extension().is_some())
            .count(),
        1
    );
    trial
        .run("check --set source.topics=absent", brokers(), "")
        .expect(1)
        .says("does not exist");
    trial
        .run("check --set format.field_separator=;", brokers(), "")
        .expect(2)
        .says("all 3 sampled records");
    trial
        .run("check", &format!("127.0.0.1:{}", free_port()), "")
        .expect(1)
        .says("the connection failed");
    trial.0.allow_alice("Describe");
    trial.fails(
        SASL,
        &format!("[source.auth]\n{ALICE}\ntls = false"),
        1,
        "no permission",
    );
}
