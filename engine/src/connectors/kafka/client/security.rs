//! Settles how a Kafka client logs in, and refuses what cannot be honoured.

use super::kerberos::Ticket;
use crate::settings::{Auth, Section};
use crate::tls::{self, Properties, Tls};

/// A list that no server takes in TLS 1.2, which leaves 1.3. librdkafka has no property for the version.
const NO_OLDER_CIPHER: &str = "PSK-AES256-GCM-SHA384";

/// These tune Java's own machinery, and leave the connection as safe without them.
const WITHOUT_EFFECT: [&str; 11] = [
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

impl Security {
    /// `properties` hold those of `auth` already. Afterwards they are librdkafka's.
    pub fn settle(
        properties: &mut Properties,
        auth: &Auth,
        section: &Section,
    ) -> Result<Self, String> {
        let runs_code = [
            "plugin.library.paths",
            "ssl.engine.location",
            "ssl.providers",
        ];
        if let Some(name) = runs_code
            .iter()
            .find(|name| properties.contains_key(**name))
        {
            return Err(format!(
                "{name} would load other code into this program; leave it out"
            ));
        }
        let (has_tls, has_sasl) = protocol(properties, auth)?;
        let name = [["plaintext", "ssl"], ["sasl_plaintext", "sasl_ssl"]][usize::from(has_sasl)]
            [usize::from(has_tls)];
        properties.insert("security.protocol".into(), name.into());
        properties.retain(|name, _| {
            (has_tls || !name.starts_with("ssl.")) && (has_sasl || !name.starts_with("sasl."))
        });
        let ticket = if has_sasl {
            login(properties, section)?
        } else {
            None
        };
        limit_ciphers(properties)?;
        if let Some(path) = properties
            .remove("ssl.ca.location")
            .filter(|path| path != "probe")
        {
            let name = if section.resolve(&path).is_dir() {
                "ssl.ca.location"
            } else {
                "ssl.truststore.location"
            };
            properties.insert(
                name.into(),
                std::path::absolute(section.resolve(path))
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into(),
            );
        }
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

/// Whether to use TLS, and whether SASL.
fn protocol(properties: &Properties, auth: &Auth) -> Result<(bool, bool), String> {
    let stated = properties.get("security.protocol").map(String::as_str);
    if stated
        .is_some_and(|name| !["plaintext", "ssl", "sasl_plaintext", "sasl_ssl"].contains(&name))
    {
        return Err("security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL".into());
    }
    let has_login = auth.mechanism.is_some()
        || auth.username.is_some()
        || auth.password.is_some()
        || auth.principal.is_some()
        || auth.keytab.is_some();
    let has_sasl = (has_login || stated.is_some_and(|name| name.starts_with("sasl")))
        && properties
            .get("sasl.mechanism")
            .is_none_or(|name| name != "NONE");
    let has_stores = auth.ca.is_some() || auth.keystore.is_some();
    let guards_password = has_sasl && auth.password.is_some() && stated != Some("sasl_plaintext");
    let has_tls = auth.tls.unwrap_or(
        has_stores || guards_password || stated.is_some_and(|name| name.ends_with("ssl")),
    );
    let has = |names: &[&str]| names.iter().any(|name| properties.contains_key(*name));
    let is_open = stated.is_none() && auth.tls.is_none();
    if has_stores && !has_tls {
        Err("ca and keystore need TLS; leave out either them or tls = false".into())
    } else if is_open
        && !has_tls
        && has(&[
            "sasl.password",
            "ssl.truststore.location",
            "ssl.truststore.certificates",
            "ssl.ca.location",
            "ssl.keystore.location",
        ])
        || is_open && !has_login && has(&["sasl.password", "sasl.kerberos.keytab"])
    {
        Err("the properties hold a login or a store, but no security.protocol; set it, such as SASL_SSL".into())
    } else {
        Ok((has_tls, has_sasl))
    }
}

fn login(properties: &mut Properties, section: &Section) -> Result<Option<Ticket>, String> {
    let has = |name| properties.get(name).is_some_and(|value| !value.is_empty());
    let has_name = has("sasl.username");
    let has_password = has("sasl.password");
    let usual = if has_name || has_password {
        "PLAIN"
    } else {
        "GSSAPI"
    };
    match &**properties
        .entry("sasl.mechanism".into())
        .or_insert(usual.into())
    {
        "PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512" if has_name && has_password => Ok(None),
        "PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512" => {
            Err("this mechanism needs a username and a password".into())
        }
        "GSSAPI" => Ticket::take(properties, section).map(Some),
        _ => Err("the SASL mechanism must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or GSSAPI".into()),
    }
}

fn limit_ciphers(properties: &mut Properties) -> Result<(), String> {
    if let Some(list) = properties
        .get_mut("ssl.cipher.suites")
        .filter(|list| list.starts_with("TLS_") && !list.contains('\0'))
    {
        let (older, newer): (Vec<_>, Vec<_>) = list
            .split(',')
            .map(str::trim)
            .partition(|name| name.contains("_WITH_"));
        if (1..3).contains(&newer.len()) {
            return Err("ssl.cipher.suites cannot choose among the three suites of TLS 1.3; name all or none".into());
        }
        let older = older
            .into_iter()
            .map(openssl::ssl::cipher_name)
            .filter(|name| *name != "(NONE)");
        *list = older.chain([NO_OLDER_CIPHER]).collect::<Vec<_>>().join(":");
    }
    let newest = properties.remove("ssl.protocol").unwrap_or_default();
    let enabled = properties
        .remove("ssl.enabled.protocols")
        .unwrap_or("TLSv1.2".into());
    if !["", "TLS", "SSL", "TLSv1.2", "TLSv1.3"].contains(&&*newest)
        || !enabled.contains("TLSv1.2") && !enabled.contains("TLSv1.3")
    {
        return Err("ssl.protocol and ssl.enabled.protocols must allow TLSv1.2 or TLSv1.3".into());
    } else if !enabled.contains("TLSv1.2") {
        properties.insert("ssl.cipher.suites".into(), NO_OLDER_CIPHER.into());
    }
    Ok(())
}
