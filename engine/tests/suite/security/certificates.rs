//! Truststores and client certificates.

use super::*;

#[test]
fn truststores_of_each_form_verify_the_authority_and_the_name() {
    let trial = Trial::new();
    for ca in [
        "ca.pem'",
        "ca.jks'",
        "ca.jks'\nca_password = 'changeit'",
        "ca.p12'\nca_password = 'changeit'",
    ] {
        trial.reads(TLS12, &format!("[source.auth]\nca = 'KEYS/{ca}"));
    }
    trial.fails(
        TLS12,
        "auth.ca = 'KEYS/other-ca.pem'",
        1,
        "unknown authority",
    );
    trial.fails(TLS12, "auth.tls = true", 1, "unknown authority");
    trial
        .run(
            "check",
            &listener(TLS12).replace("localhost", "127.0.0.1"),
            "auth.ca = 'KEYS/ca.pem'",
        )
        .expect(1)
        .says("is not valid for");
    trial.fails(
        TLS12,
        "auth = { ca = 'KEYS/ca.jks', ca_password = 'hunter2' }",
        2,
        "password is wrong",
    );
    trial.fails(
        TLS12,
        "auth.ca = 'KEYS/ca.pem'\nproperties = 'ssl.enabled.protocols=TLSv1.3'",
        1,
        "TLS versions",
    );
    trial.fails(0, "auth.ca = 'KEYS/ca.pem'", 1, "does not use TLS");
}

#[test]
fn an_intermediate_authority_or_the_broker_s_own_certificate_is_a_trust_anchor() {
    let trial = Trial::new();
    let by_address = listener(TLS12).replace("localhost", "127.0.0.1");
    for anchor in ["intermediate.jks", "server-alone.pem"] {
        let ca = format!("auth.ca = 'KEYS/{anchor}'");
        trial.reads(TLS12, &ca);
        trial
            .run("check", &by_address, &ca)
            .expect(1)
            .says("is not valid for");
    }
    // Both have the broker's root, but neither is in the broker's chain.
    for stranger in ["sibling.pem", "client.pem"] {
        let ca = format!("auth.ca = 'KEYS/{stranger}'");
        trial.fails(TLS12, &ca, 1, "unknown authority");
    }
}

#[test]
fn a_java_truststore_with_only_an_intermediate_serves_source_sink_and_rejects() {
    let trial = Trial::new();
    let out = Topic::new(1);
    let rejects = Topic::new(1);
    trial.0.send(["bad"]);
    let truststore = format!("{}/intermediate.jks", secure_folder());
    trial.1.write(
        "kafka.properties",
        format!("security.protocol=SSL\nssl.truststore.location={truststore}\n"),
    );
    let keys = format!(
        "properties_file = 'kafka.properties'\n\
         [sink]\ntype = 'kafka'\ntopic = '{}'\n\
         [rejects]\ntopic = '{}'",
        out.name, rejects.name
    );
    trial.run("run", &listener(TLS12), &keys).expect(3);
    assert_eq!(ids(&out.lines()), [0, 1, 2]);
    assert_eq!(rejects.messages().len(), 1);
}

#[test]
fn an_intermediate_authority_is_a_trust_anchor_for_mqtt() {
    let site = Site::new();
    let port = free_port();
    let _broker = site.mosquitto(free_port(), port);
    let check = |host: &str, ca: &str| {
        let feed = format!(
            "name = 'n'\n[source]\ntype = 'mqtt'\nbrokers = '{host}:{port}'\ntopics = 't'\n\
             auth = {{ username = 'alice', password = 'secret', ca = '{}/{ca}' }}\n{DEFINITION}",
            secure_folder()
        );
        site.write("feed.toml", feed);
        site.run("check feed.toml")
    };
    check("localhost", "intermediate.jks").expect(0);
    check("127.0.0.1", "intermediate.jks")
        .expect(1)
        .says("mismatch");
    check("localhost", "sibling.pem")
        .expect(1)
        .says("certificate");
}

#[test]
fn an_intermediate_authority_is_a_trust_anchor_for_the_registry() {
    let topic = Topic::new(1);
    topic.send([b"\0\0\0\0\x01\x02"]);
    let port = free_port();
    let site = topic.site("");
    site.write("fault", "");
    let mut registry = python("registry.py");
    registry
        .args([&port.to_string(), secure_folder()])
        .arg(site.path("fault"));
    let _registry = site.serve(&mut registry, port);
    let write_feed = |ca: &str| {
        let feed = topic.feed(&format!(
            "end = 'latest'\n[format]\ntype = 'avro_from_registry'\n\
             [registry]\nurl = 'https://alice:secret@localhost:{port}'\nauth.ca = '{}/{ca}'\n\
             [definition]\nfields = [{{ name = 'id', type = 'long' }}]",
            secure_folder()
        ));
        site.write("feed.toml", feed);
    };
    write_feed("sibling.pem");
    site.run("check feed.toml").expect(1).says("certificate");
    write_feed("intermediate.jks");
    site.run("check feed.toml").expect(0);
    assert_eq!(site.run("run feed.toml").expect(0).ids(), [1]);
}

#[test]
fn client_certificates_of_each_form_log_in() {
    let trial = Trial::new();
    for keystore in [
        "client.pem'\nkey = 'KEYS/client.key'",
        "client.pem'\nkey = 'KEYS/client-locked.key'\nkey_password = 'changeit'",
        "client.p12'\nkeystore_password = 'changeit'",
        "client-old.p12'\nkeystore_password = 'changeit'",
        "client.jks'\nkeystore_password = 'changeit'\nkey_password = 'keysecret'",
    ] {
        trial.reads(MUTUAL, &format!("properties = 'ssl.enabled.protocols=TLSv1.3'\n[source.auth]\nca = 'KEYS/ca.pem'\nkeystore = 'KEYS/{keystore}"));
    }
    trial.fails(MUTUAL, "auth.ca = 'KEYS/ca.pem'", 1, "client certificate");
    trial.fails(
        MUTUAL,
        "auth = { keystore = 'KEYS/client.p12', keystore_password = 'hunter2' }",
        2,
        "password is wrong",
    );
    trial.fails(
        MUTUAL,
        "auth = { keystore = 'KEYS/client.jks', keystore_password = 'changeit' }",
        2,
        "password of its key",
    );
}
