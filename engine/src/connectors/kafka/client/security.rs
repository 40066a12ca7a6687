//! Decides whether a Kafka client uses TLS and SASL, and translates those settings for librdkafka.
//!
//! A setting that cannot be honoured is an error, so a connection is never less safe than was asked for.

use super::kerberos::Ticket;
use super::login::LoginSettings;
use crate::oauth::OAuth;
use crate::settings::{Auth, Section, oauth_names};
use crate::tls::{self, Properties, Tls};

/// librdkafka has no property for the TLS version. No broker accepts this cipher, so offering only it for
/// TLS 1.2 forces TLS 1.3.
const UNUSABLE_TLS_1_2_CIPHER: &str = "PSK-AES256-GCM-SHA384";

/// These tune Java's own machinery or a broker's checks, and leave the connection as safe without them.
const WITHOUT_EFFECT: [&str; 16] = [
    "ssl.client.auth",
    "security.inter.broker.protocol",
    "ssl.keymanager.algorithm",
    "ssl.trustmanager.algorithm",
    "ssl.secure.random.implementation",
    "sasl.kerberos.kinit.cmd",
    "sasl.kerberos.ticket.renew.",
    "sasl.login.refresh.",
    "sasl.login.retry.",
    "sasl.login.connect.timeout.ms",
    "sasl.login.read.timeout.ms",
    "sasl.oauthbearer.clock.skew.seconds",
    "sasl.oauthbearer.expected.",
    "sasl.oauthbearer.jwks.",
    "sasl.oauthbearer.scope.claim.name",
    "sasl.oauthbearer.sub.claim.name",
];

pub fn is_without_effect(name: &str) -> bool {
    WITHOUT_EFFECT.iter().any(|start| name.starts_with(start))
}

pub fn is_about_security(name: &str) -> bool {
    [
        "ssl.",
        "sasl.",
        "security.",
        "enable.ssl",
        "config.providers",
    ]
    .iter()
    .any(|start| name.starts_with(start))
}

#[derive(Clone, Default)]
pub struct Security {
    pub tls: Tls,
    pub ticket: Option<Ticket>,
}

/// The two halves of `security.protocol`.
#[derive(Clone, Copy)]
struct SecurityProtocol {
    has_tls: bool,
    has_sasl: bool,
}

impl SecurityProtocol {
    fn name(self) -> &'static str {
        match (self.has_sasl, self.has_tls) {
            (false, false) => "plaintext",
            (false, true) => "ssl",
            (true, false) => "sasl_plaintext",
            (true, true) => "sasl_ssl",
        }
    }
}

impl Security {
    /// Rewrites the security `properties` as librdkafka takes them. They must already include those of `auth`.
    pub fn configure(
        properties: &mut Properties,
        auth: &Auth,
        section: &Section,
    ) -> Result<Self, String> {
        for name in [
            "plugin.library.paths",
            "ssl.engine.location",
            "ssl.providers",
        ] {
            if properties.contains_key(name) {
                return Err(format!(
                    "{name} would load other code into this program; remove this property"
                ));
            }
        }
        let protocol = choose_protocol(properties, auth)?;
        properties.insert("security.protocol".into(), protocol.name().into());
        if !protocol.has_tls {
            properties.retain(|name, _| !name.starts_with("ssl."));
        }
        let ticket = if protocol.has_sasl {
            configure_sasl(properties, section)?
        } else {
            properties.retain(|name, _| !name.starts_with("sasl."));
            None
        };
        translate_cipher_suites(properties)?;
        translate_tls_versions(properties)?;
        resolve_ca_location(properties, section);
        let tls = Tls::take(properties, section)?;
        if !tls.authorities.is_empty() {
            properties.insert("ssl.ca.pem".into(), tls::to_pem(&tls.authorities));
        }
        if let Some((key, chain)) = &tls.identity {
            properties.insert("ssl.key.pem".into(), tls::key_to_pem(key));
            properties.insert("ssl.certificate.pem".into(), tls::to_pem(chain));
        }
        Ok(Self { tls, ticket })
    }
}

/// librdkafka reads a folder of certificates itself. A file is read here, as a truststore of any format.
fn resolve_ca_location(properties: &mut Properties, section: &Section) {
    let Some(location) = properties.remove("ssl.ca.location") else {
        return;
    };
    // This asks for the system's authorities, which are the default.
    if location == "probe" {
        return;
    }
    let path = section.resolve(location);
    let name = if path.is_dir() {
        "ssl.ca.location"
    } else {
        "ssl.truststore.location"
    };
    let absolute = std::path::absolute(path).unwrap_or_default();
    properties.insert(name.into(), absolute.to_string_lossy().into());
}

fn choose_protocol(properties: &Properties, auth: &Auth) -> Result<SecurityProtocol, String> {
    let stated = properties.get("security.protocol").map(String::as_str);
    if !matches!(
        stated,
        None | Some("plaintext" | "ssl" | "sasl_plaintext" | "sasl_ssl")
    ) {
        return Err("security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL".into());
    }
    let states_sasl = matches!(stated, Some("sasl_plaintext" | "sasl_ssl"));
    let states_tls = matches!(stated, Some("ssl" | "sasl_ssl"));

    let has_login = auth.mechanism.is_some()
        || auth.username.is_some()
        || auth.password.is_some()
        || auth.principal.is_some()
        || auth.keytab.is_some()
        || auth.has_oauth();
    let is_sasl_off = properties
        .get("sasl.mechanism")
        .is_some_and(|name| name == "NONE");
    let has_sasl = (has_login || states_sasl) && !is_sasl_off;

    let has_stores = auth.ca.is_some() || auth.keystore.is_some();
    let has_secret = auth.password.is_some() || auth.has_oauth();
    let must_protect_secret = has_sasl && has_secret && stated != Some("sasl_plaintext");
    let has_tls = auth
        .tls
        .unwrap_or(has_stores || must_protect_secret || states_tls);
    if has_stores && !has_tls {
        return Err("ca and keystore require TLS; remove them, or remove tls = false".into());
    }

    // Where the protocol is only inferred, it must not leave credentials or stores without effect.
    let is_inferred = stated.is_none() && auth.tls.is_none();
    let has_any = |names: &[&str]| names.iter().any(|name| properties.contains_key(*name));
    let lacks_tls = !has_tls
        && has_any(&[
            "sasl.password",
            oauth_names::TOKEN_ENDPOINT,
            "ssl.truststore.location",
            "ssl.truststore.certificates",
            "ssl.ca.location",
            "ssl.keystore.location",
        ]);
    let lacks_sasl = !has_login
        && has_any(&[
            "sasl.password",
            "sasl.kerberos.keytab",
            oauth_names::TOKEN_ENDPOINT,
        ]);
    if is_inferred && (lacks_tls || lacks_sasl) {
        return Err("the properties contain credentials or certificates, but no security.protocol; set it, for \
             example to SASL_SSL".into());
    }
    Ok(SecurityProtocol { has_tls, has_sasl })
}

/// Checks the SASL mechanism, or chooses one. For Kerberos it returns where tickets come from.
fn configure_sasl(
    properties: &mut Properties,
    section: &Section,
) -> Result<Option<Ticket>, String> {
    let mechanism = mechanism(properties);
    let login = take_login(properties, section)?;
    properties.insert("sasl.mechanism".into(), mechanism);
    match login {
        Some(_) => Ok(None),
        None => Ticket::take(properties, section).map(Some),
    }
}

/// The stated mechanism, or else the one that the credentials suggest.
pub fn mechanism(properties: &Properties) -> String {
    if let Some(stated) = properties.get("sasl.mechanism") {
        return stated.clone();
    }
    let has = |name| properties.get(name).is_some_and(|value| !value.is_empty());
    let suggested = if has("sasl.username") || has("sasl.password") {
        "PLAIN"
    } else if has(oauth_names::TOKEN_ENDPOINT) {
        "OAUTHBEARER"
    } else {
        "GSSAPI"
    };
    suggested.into()
}

/// Reads the credentials, and removes the OAuth properties, which librdkafka must not see. `None` is for Kerberos.
pub fn take_login(
    properties: &mut Properties,
    section: &Section,
) -> Result<Option<LoginSettings>, String> {
    let mechanism = mechanism(properties);
    if mechanism == "OAUTHBEARER" {
        let oauth = OAuth::take(properties, section)?;
        check_oauth_is_supported(properties)?;
        return Ok(Some(LoginSettings::OAuth(Box::new(oauth))));
    }
    // A sink with a password of its own still inherits those of the source.
    properties.retain(|name, _| !name.starts_with(oauth_names::PREFIX));
    let get = |name| {
        properties
            .get(name)
            .filter(|value| !value.is_empty())
            .cloned()
    };
    match (
        mechanism.as_str(),
        get("sasl.username"),
        get("sasl.password"),
    ) {
        ("PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512", Some(username), Some(password)) => {
            Ok(Some(LoginSettings::Password { username, password }))
        }
        ("PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512", ..) => Err(format!(
            "the SASL mechanism {mechanism} needs a username and a password"
        )),
        ("GSSAPI", ..) => Ok(None),
        _ => Err(
            "the SASL mechanism must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or GSSAPI"
                .into(),
        ),
    }
}

/// The OAuth properties that are left ask for another way to get a token.
fn check_oauth_is_supported(properties: &Properties) -> Result<(), String> {
    for (name, value) in properties {
        let is_unsecured = name == "enable.sasl.oauthbearer.unsecure.jwt" && value != "false";
        let is_other_grant = name.starts_with(oauth_names::PREFIX) && !is_without_effect(name);
        if is_unsecured || (is_other_grant && !value.is_empty()) {
            return Err(format!(
                "{name} is not supported; OAuth works with a client ID and secret, or with a token in a file"
            ));
        }
    }
    Ok(())
}

/// Java names cipher suites as IANA does, `TLS_...`, and librdkafka as OpenSSL does.
fn translate_cipher_suites(properties: &mut Properties) -> Result<(), String> {
    let Some(list) = properties.get_mut("ssl.cipher.suites") else {
        return Ok(());
    };
    if !list.starts_with("TLS_") || list.contains('\0') {
        return Ok(());
    }
    let mut tls_1_2_suites = Vec::new();
    let mut tls_1_3_count = 0;
    for name in list.split(',').map(str::trim) {
        if !name.contains("_WITH_") {
            tls_1_3_count += 1;
            continue;
        }
        let openssl_name = openssl::ssl::cipher_name(name);
        if openssl_name != "(NONE)" {
            tls_1_2_suites.push(openssl_name);
        }
    }
    if (1..3).contains(&tls_1_3_count) {
        return Err(
            "ssl.cipher.suites cannot choose among the three suites of TLS 1.3; list all three or none"
                .into(),
        );
    }
    // The list must not be empty.
    tls_1_2_suites.push(UNUSABLE_TLS_1_2_CIPHER);
    *list = tls_1_2_suites.join(":");
    Ok(())
}

fn translate_tls_versions(properties: &mut Properties) -> Result<(), String> {
    let newest = properties.remove("ssl.protocol").unwrap_or_default();
    let enabled = properties
        .remove("ssl.enabled.protocols")
        .unwrap_or("TLSv1.2".into());
    let is_newest_supported = ["", "TLS", "SSL", "TLSv1.2", "TLSv1.3"].contains(&newest.as_str());
    let enables_1_2 = enabled.contains("TLSv1.2");
    let enables_a_supported_version = enables_1_2 || enabled.contains("TLSv1.3");
    if !is_newest_supported || !enables_a_supported_version {
        return Err("ssl.protocol and ssl.enabled.protocols must allow TLSv1.2 or TLSv1.3".into());
    }
    if !enables_1_2 {
        properties.insert("ssl.cipher.suites".into(), UNUSABLE_TLS_1_2_CIPHER.into());
    }
    Ok(())
}
