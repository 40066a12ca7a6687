//! The direct fetcher's own connections. A feed's other clients connect first, and would hide a check that it lacks.

use std::time::{Duration, Instant};

use geosluice::connectors::kafka::client::{ClientSettings, ConsumerProperties};
use geosluice::connectors::kafka::wire::{self, WireSettings};
use geosluice::plan::{Overrides, Plan};

use super::*;

/// Why a connection is refused, if it is.
pub fn refusal(address: &str, keys: &str) -> Option<String> {
    let keys = keys.replace("KEYS", secure_folder());
    let site = Site::with_feed(&format!(
        "name = 'feed'\n[source]\nbrokers = '{address}'\ntopics = 'any'\n{keys}"
    ));
    let plan = Plan::load(Some(&site.path("feed.toml")), &Overrides::default()).unwrap();
    let settings = ClientSettings::for_source(plan.context()).unwrap();
    let properties = ConsumerProperties::of(&settings.standalone_consumer()).unwrap();
    let opened = wire::open(address, &WireSettings::new(&settings, &properties).unwrap());
    opened.err().map(|error| error.to_string())
}

#[track_caller]
fn assert_refused(address: &str, keys: &str, cause: &str) {
    let why = refusal(address, keys).expect("it is refused");
    assert!(why.contains(cause) && !why.contains("hunter2"), "{why}");
}

#[test]
fn the_authority_the_host_name_and_the_version_are_verified() {
    let by_name = &listener(TLS12);
    let by_address = &by_name.replace("localhost", "127.0.0.1");
    let trusting = "auth.ca = 'KEYS/ca.pem'";
    assert_eq!(refusal(by_name, trusting), None);
    assert_refused(by_address, trusting, "IP address mismatch");
    assert_refused(by_name, "auth.ca = 'KEYS/other-ca.pem'", "verify failed");
    assert_refused(by_name, "auth.tls = true", "verify failed");
    let only_new = format!("{trusting}\nproperties = 'ssl.enabled.protocols=TLSv1.3'");
    assert_refused(by_name, &only_new, "handshake fail");
    assert!(refusal(&listener(MUTUAL), trusting).is_some());

    let any_name = "properties.'ssl.endpoint.identification.algorithm' = ''";
    assert_eq!(
        refusal(by_address, &format!("{trusting}\n{any_name}")),
        None
    );
    assert_refused(
        by_address,
        &format!("auth.tls = true\n{any_name}"),
        "verify failed",
    );
    let anyone = "auth.tls = true\nproperties.'enable.ssl.certificate.verification' = false";
    assert_eq!(refusal(by_address, anyone), None);
}

#[test]
fn a_wrong_password_is_refused() {
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
        let keys = format!(
            "auth = {{ mechanism = '{mechanism}', username = 'alice', password = 'hunter2', tls = false }}"
        );
        assert_refused(&listener(SASL), &keys, "Authentication failed");
    }
}

#[test]
fn a_folder_of_authorities_and_a_choice_of_curves_are_honoured() {
    let trial = Trial::new();
    let folder = trial.1.path("authorities");
    std::fs::create_dir(&folder).unwrap();
    std::fs::copy(format!("{}/ca.pem", secure_folder()), folder.join("ca.pem")).unwrap();
    output(Command::new("openssl").arg("rehash").arg(&folder));
    trial.reads(
        TLS12,
        "[source.properties]\n'security.protocol' = 'SSL'\n'ssl.ca.location' = 'authorities'\n\
         'ssl.curves.list' = 'P-384'\n'ssl.sigalgs.list' = 'RSA-PSS+SHA256:RSA+SHA256'",
    );
}

#[test]
fn a_feed_logs_in_again_before_the_broker_ends_its_session() {
    // `scripts/kafka` gives this mechanism, without TLS, a session of three seconds.
    const SESSIONS: Duration = Duration::from_secs(10);
    let topic = Topic::new(1);
    let auth = format!(
        "fetcher = 'direct'\n[source.auth]\n{ALICE}\nmechanism = 'SCRAM-SHA-512'\ntls = false"
    );
    let site =
        Site::with_feed(&(topic.feed(&auth).replace(brokers(), &listener(SASL)) + DEFINITION));
    let running = site.start("run feed.toml");
    let producer = topic.producer(&[]);
    let mut sent = 0;
    let mut first_at = None;
    while first_at.is_none_or(|first_at: Instant| first_at.elapsed() < SESSIONS) {
        topic.send_with(&producer, [record(sent)]);
        sent += 1;
        running.await_events(sent as usize);
        first_at.get_or_insert_with(Instant::now);
    }
    let ran = running.stop().expect(0);
    assert_eq!(ran.ids(), sorted(0..sent));
    assert!(!ran.stderr.contains("cannot fetch"), "{}", ran.stderr);
}

#[test]
fn a_permission_that_is_taken_away_stops_the_feed() {
    let topic = Topic::new(1);
    let auth = format!("fetcher = 'direct'\n[source.auth]\n{ALICE}\ntls = false");
    let site =
        Site::with_feed(&(topic.feed(&auth).replace(brokers(), &listener(SASL)) + DEFINITION));
    let running = site.start("run feed.toml");
    topic.send_ids(0..3);
    // A commit needs the permission too.
    running.wait_until("it has committed", || topic.committed() == 3);
    topic.allow_alice("Describe");
    let ran = running.wait().expect(1).says("grant the user Read");
    assert_eq!(ran.ids(), [0, 1, 2]);
}
