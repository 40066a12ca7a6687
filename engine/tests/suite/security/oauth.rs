//! OAUTHBEARER on the real broker, which verifies each JWT and ends a session when its token expires.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::issuer::{Issuer, jwt};
use super::rotation::{Relays, registry_site, send_avro};
use super::*;

const JAVA: &str = "org.apache.kafka.common.security.oauthbearer";

#[test]
fn client_credentials_log_in_and_each_mistake_is_named() {
    let trial = Trial::new();
    let issuer = Issuer::start(3600);
    let client = format!(
        "[source.auth]\nca = 'KEYS/ca.pem'\ntoken_endpoint = '{}/token'\nclient_id = 'alice'\n",
        issuer.https
    );
    let trusting = format!("{client}issuer_ca = 'KEYS/ca.jks'\n");
    let right = format!("{trusting}client_secret = {{ env = 'PASSWORD' }}\n");
    trial.reads(SASL_TLS, &format!("properties.debug = 'security'\n{right}"));
    assert_eq!(
        issuer.state().tokens.len(),
        1,
        "all clients share one token"
    );

    for (keys, code, cause) in [
        (
            format!("{trusting}client_secret = 'hunter2'"),
            1,
            "401, invalid_client",
        ),
        (
            format!("{client}client_secret = 'hunter2'"),
            1,
            "set issuer_ca",
        ),
        (
            format!("{right}scope = 'other'"),
            1,
            "the broker rejected the OAuth token",
        ),
        (
            right.replace("/token", "/other"),
            1,
            "cannot get an OAuth token",
        ),
        (
            right.replace("https://", "https://alice:hunter2@"),
            2,
            "without a username",
        ),
        (format!("{right}extensions.auth = 'x'"), 2, "SASL extension"),
        (format!("{right}password = 'hunter2'"), 2, "not both"),
        (trusting, 2, "client_secret"),
    ] {
        trial.fails(SASL_TLS, &keys, code, cause);
    }
    // A token is a secret, so it is not sent in the clear by default.
    let unstated = format!(
        "[source.auth]\n{}client_secret = 'alice-secret'",
        issuer.client()
    );
    trial.fails(SASL, &unstated, 1, "TLS");
}

#[test]
fn the_oauth_properties_of_java_and_librdkafka_are_accepted() {
    let trial = Trial::new();
    let issuer = Issuer::start(3600);
    let endpoint = format!("{}/token", issuer.https);
    let keys = secure_folder();
    let common = format!(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url={endpoint}\n"
    );
    let java = format!(
        "{common}sasl.login.callback.handler.class={JAVA}.OAuthBearerLoginCallbackHandler\n\
         sasl.jaas.config={JAVA}.OAuthBearerLoginModule required ssl.truststore.location='{keys}/ca.jks'"
    );
    let kafka_3 = format!(
        "{java} clientId='alice' clientSecret='alice-secret' scope='kafka' extension_a='b';"
    );
    let kafka_4 = format!(
        "{java};\nsasl.oauthbearer.client.credentials.client.id=alice\n\
         sasl.oauthbearer.client.credentials.client.secret=alice-secret\nsasl.oauthbearer.header.urlencode=true\n\
         sasl.oauthbearer.jwt.retriever.class={JAVA}.ClientCredentialsJwtRetriever"
    );
    let librdkafka = format!(
        "{common}sasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=alice\n\
         sasl.oauthbearer.client.secret=alice-secret\nsasl.oauthbearer.extensions=a=b,c=d\nhttps.ca.location={keys}/ca.pem"
    );
    trial.1.write("token", jwt("kafka", 3600));
    let from_file = common.replace(
        &endpoint,
        &format!("file://{}", trial.1.path("token").display()),
    );
    let by_file = "properties_file = 'kafka.properties'";
    for properties in [&from_file, &librdkafka, &kafka_4, &kafka_3] {
        trial.1.write("kafka.properties", properties);
        trial.reads(SASL, by_file);
    }

    let mut console = script("kafka");
    console
        .args(["java", "-XX:TieredStopAtLevel=1"])
        .arg(format!(
            "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={endpoint}"
        ))
        .args([
            "org.apache.kafka.tools.TopicCommand",
            "--list",
            "--bootstrap-server",
        ])
        .args([&listener(SASL), "--command-config"])
        .arg(trial.1.path("kafka.properties"));
    assert!(output(&mut console).contains(&trial.0.name));

    for unsupported in [
        "sasl.login.callback.handler.class=com.example.Handler",
        "sasl.oauthbearer.assertion.file=assertion.jwt",
        "enable.sasl.oauthbearer.unsecure.jwt=true",
    ] {
        trial
            .1
            .write("kafka.properties", format!("{kafka_3}\n{unsupported}"));
        trial.fails(SASL, by_file, 2, unsupported.split('=').next().unwrap());
    }
}

/// Relays connections to the broker's SASL listener. Returns its address, and what clients have sent through it.
fn recording_proxy() -> (String, Arc<Mutex<Vec<u8>>>) {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = proxy.local_addr().unwrap().to_string();
    let sent = Arc::new(Mutex::new(Vec::new()));
    let recorded = Arc::clone(&sent);
    std::thread::spawn(move || {
        for client in proxy.incoming().flatten() {
            let broker = TcpStream::connect(listener(SASL)).unwrap();
            let mut from_broker = broker.try_clone().unwrap();
            let mut to_client = client.try_clone().unwrap();
            std::thread::spawn(move || std::io::copy(&mut from_broker, &mut to_client));
            let recorded = Arc::clone(&recorded);
            std::thread::spawn(move || {
                let mut bytes = [0; 4096];
                while let Ok(len @ 1..) = (&client).read(&mut bytes) {
                    recorded.lock().unwrap().extend(&bytes[..len]);
                    (&broker).write_all(&bytes[..len])?;
                }
                broker.shutdown(Shutdown::Both)
            });
        }
    });
    (address, sent)
}

#[test]
fn both_clients_send_the_sasl_extensions() {
    let issuer = Issuer::start(3600);
    let (address, sent) = recording_proxy();
    let has_sent_extensions = || {
        let bytes = std::mem::take(&mut *sent.lock().unwrap());
        String::from_utf8_lossy(&bytes)
            .contains("\x01identityPoolId=pool-1\x01logicalCluster=lkc-1\x01\x01")
    };
    let keys = format!(
        "[source.auth]\n{}client_secret = 'alice-secret'\ntls = false\n\
         extensions = {{ logicalCluster = 'lkc-1', identityPoolId = 'pool-1' }}\n",
        issuer.client()
    );
    assert_eq!(direct::refusal(&address, &keys), None);
    assert!(has_sent_extensions());
    // Only librdkafka uses the bootstrap address once the brokers are known.
    Trial::new()
        .run("check --set source.fetcher=librdkafka", &address, &keys)
        .expect(0);
    assert!(has_sent_extensions());

    let why = direct::refusal(&address, &format!("{keys}scope = 'other'")).unwrap();
    assert!(why.contains("invalid_token"), "{why}");
}

#[test]
fn feeds_outlive_their_tokens_an_outage_of_the_issuer_and_a_rotated_secret() {
    let issuer = Issuer::start(6);
    let auth = format!(
        "[source.auth]\n{}client_secret = {{ file = 'secret' }}\ntls = false\n",
        issuer.client()
    );
    let mut relays = Relays::start([&auth, &auth], |site| {
        site.write("secret", "alice-secret\n")
    });
    let issued = issuer.state().tokens.len();
    while issuer.state().tokens.len() < issued + 5 {
        relays.relay_one();
    }
    for running in relays.running() {
        let said = running.stderr();
        assert!(!said.contains("token"), "{said}");
    }

    issuer.state().is_down = true;
    relays.await_warning("using the previous token");
    relays.await_warning("503; retrying");
    relays.await_warning("SASL");
    relays.send_one();
    issuer.state().secret = "hunter2".into();
    issuer.state().is_down = false;
    relays.await_warning("invalid_client");
    relays.write_files(|site| site.write("secret", "hunter2\n"));
    relays.finish();
}

#[test]
fn the_registry_gets_a_token_by_its_own_keys_or_by_confluent_s() {
    let issuer = Issuer::start(3600);
    let topic = Topic::new(1);
    send_avro(&topic, 1);
    let token = format!("{}/token", issuer.http);
    let own = format!(
        "[registry.auth]\n{}client_secret = 'alice-secret'\n\
         extensions = {{ logicalCluster = 'lsrc-1', identityPoolId = 'pool-1' }}",
        issuer.client()
    );
    let confluent = format!(
        "properties = '''bearer.auth.credentials.source=OAUTHBEARER\nbearer.auth.issuer.endpoint.url={token}\n\
         bearer.auth.client.id=alice\nbearer.auth.client.secret=alice-secret\n\
         bearer.auth.logical.cluster=lsrc-1\nbearer.auth.identity.pool.id=pool-1'''"
    );
    let inherited = format!(
        "[source.properties]\n'security.protocol' = 'PLAINTEXT'\n'sasl.oauthbearer.token.endpoint.url' = '{token}'\n\
         'sasl.jaas.config' = '''{JAVA}.OAuthBearerLoginModule required clientId=alice clientSecret=\"alice-secret\" \
         extension_logicalCluster=\"lkc-1\" extension_identityPoolId=\"pool-1\";'''\n\
         'bearer.auth.credentials.source' = 'SASL_OAUTHBEARER_INHERIT'\n'bearer.auth.logical.cluster' = 'lsrc-1'"
    );
    for login in [&own, &confluent, &inherited] {
        registry_site(&topic, &issuer, login)
            .run("check feed.toml")
            .expect(0);
        let headers = std::mem::take(&mut issuer.state().registry_headers);
        assert_eq!(headers["target-sr-cluster"], "lsrc-1");
        assert_eq!(headers["confluent-identity-pool-id"], "pool-1");
    }
    let wrong = registry_site(&topic, &issuer, &own.replace("alice-secret", "hunter2"));
    let ran = wrong.run("run feed.toml").expect(1).says("invalid_client");
    assert!(!ran.stderr.contains("hunter2"));

    // A token that is revoked long before it expires is replaced.
    let site = registry_site(&topic, &issuer, &own);
    let running = site.start("run feed.toml");
    running.wait_until("it has committed", || topic.committed() == 1);
    issuer.state().tokens.clear();
    send_avro(&topic, 2);
    running.await_events(2);
    let ran = running.stop().expect(0).says("authentication failed");
    assert_eq!(ran.ids(), [1, 2]);
    assert!(!ran.stderr.contains("eyJ"));
}
