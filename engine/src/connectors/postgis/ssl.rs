//! Decides how a connection to PostgreSQL is encrypted and verified.
//!
//! The URL's `ssl*` parameters mean what they do in libpq. The keys of `auth` override them.

use native_tls::Protocol;
use openssl::x509::{X509, X509VerifyResult};
use postgres::config::{SslMode, SslNegotiation};
use postgres_native_tls::{MakeTlsConnector, set_postgresql_alpn};

use super::conninfo::Conninfo;
use super::environment::home_file;
use crate::error::{Doing, Result};
use crate::settings::{Auth, Secret, Section};
use crate::tls::Tls;

/// The values of `sslmode`, from the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Protection {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Protection); 6] = [
    ("disable", Protection::Disable),
    ("allow", Protection::Allow),
    ("prefer", Protection::Prefer),
    ("require", Protection::Require),
    ("verify-ca", Protection::VerifyCa),
    ("verify-full", Protection::VerifyFull),
];

const NEGOTIATIONS: [(&str, SslNegotiation); 2] = [
    ("postgres", SslNegotiation::Postgres),
    ("direct", SslNegotiation::Direct),
];

#[derive(Clone)]
pub struct Ssl {
    mode: Protection,
    pub negotiation: SslNegotiation,
    pub connector: MakeTlsConnector,
}

impl Ssl {
    /// `is_local` says that every host is on this machine.
    pub fn new(info: &Conninfo, auth: &Auth, is_local: bool, section: &Section) -> Result<Self> {
        let refuse = |why: String| section.error("url", why);
        let mode = mode(info, auth, is_local).map_err(refuse)?;
        let negotiation = negotiation(info, mode).map_err(refuse)?;
        let (oldest, newest) = versions(info).map_err(refuse)?;
        let tls = certificates(info, auth, mode, section)?;
        // Anyone can get a certificate from the system's authorities, so they prove nothing without the host name.
        if mode == Protection::VerifyCa && tls.authorities.is_empty() {
            return Err(refuse(
                "sslmode=verify-ca needs a CA certificate; set sslrootcert or auth.ca, or use verify-full".into(),
            ));
        }
        let verifies_authority = mode >= Protection::VerifyCa
            || (mode == Protection::Require && !tls.authorities.is_empty());
        let mut builder = tls.connector()?;
        builder
            .danger_accept_invalid_certs(!verifies_authority)
            .danger_accept_invalid_hostnames(mode != Protection::VerifyFull)
            .use_sni(info.stated("sslsni").is_none_or(|on| on.starts_with('1')))
            .min_protocol_version(Some(oldest))
            .max_protocol_version(newest);
        if negotiation == SslNegotiation::Direct {
            set_postgresql_alpn(&mut builder);
        }
        Ok(Self {
            mode,
            negotiation,
            connector: MakeTlsConnector::new(builder.build().or_config("TLS")?),
        })
    }

    pub fn verifies_host_name(&self) -> bool {
        self.mode == Protection::VerifyFull
    }

    /// How to connect over TCP first, and how to try again if the server turns that down.
    pub fn attempts(&self) -> (SslMode, Option<SslMode>) {
        match self.mode {
            Protection::Disable => (SslMode::Disable, None),
            Protection::Allow => (SslMode::Disable, Some(SslMode::Prefer)),
            Protection::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            Protection::Require | Protection::VerifyCa | Protection::VerifyFull => {
                (SslMode::Require, None)
            }
        }
    }
}

fn trusts_system(info: &Conninfo) -> bool {
    info.get("sslrootcert") == Some("system")
}

fn mode(info: &Conninfo, auth: &Auth, is_local: bool) -> Result<Protection, String> {
    let stated = info.choice("sslmode", &MODES)?;
    if trusts_system(info) && stated.is_some_and(|mode| mode != Protection::VerifyFull) {
        return Err("sslrootcert=system needs sslmode=verify-full".into());
    }
    let names_certificates = auth.ca.is_some()
        || auth.keystore.is_some()
        || auth.key.is_some()
        || ["sslrootcert", "sslcert", "sslkey"]
            .iter()
            .any(|keyword| info.get(keyword).is_some());
    Ok(match (auth.tls, stated) {
        (Some(false), _) => Protection::Disable,
        (Some(true), Some(mode)) if mode >= Protection::Require => mode,
        (None, Some(mode)) => mode,
        (None, None) if is_local && !names_certificates => Protection::Prefer,
        _ => Protection::VerifyFull,
    })
}

fn negotiation(info: &Conninfo, mode: Protection) -> Result<SslNegotiation, String> {
    match info.choice("sslnegotiation", &NEGOTIATIONS)? {
        Some(SslNegotiation::Direct) if mode < Protection::Require => {
            Err("sslnegotiation=direct needs sslmode=require or stronger".into())
        }
        stated => Ok(stated.unwrap_or(SslNegotiation::Postgres)),
    }
}

/// The oldest and the newest version of TLS to offer. Versions before 1.2 are never offered.
fn versions(info: &Conninfo) -> Result<(Protocol, Option<Protocol>), String> {
    let version = |keyword| info.get(keyword).map(str::to_ascii_lowercase);
    let oldest = match version("ssl_min_protocol_version").as_deref() {
        None | Some("tlsv1" | "tlsv1.1" | "tlsv1.2") => Protocol::Tlsv12,
        Some("tlsv1.3") => Protocol::Tlsv13,
        Some(_) => return Err("ssl_min_protocol_version must be TLSv1.2 or TLSv1.3".into()),
    };
    let newest = match (version("ssl_max_protocol_version").as_deref(), oldest) {
        (None, _) => None,
        (Some("tlsv1.3"), _) => Some(Protocol::Tlsv13),
        (Some("tlsv1.2"), Protocol::Tlsv12) => Some(Protocol::Tlsv12),
        _ => {
            return Err(
                "ssl_max_protocol_version must be TLSv1.2 or TLSv1.3, and not below the minimum"
                    .into(),
            );
        }
    };
    Ok((oldest, newest))
}

/// Reads only the files that `mode` uses.
fn certificates(info: &Conninfo, auth: &Auth, mode: Protection, section: &Section) -> Result<Tls> {
    if mode == Protection::Disable {
        return Ok(Tls::default());
    }
    let own = with_client_certificate(info, auth).map_err(|why| section.error("url", why))?;
    let has_own_stores = auth.ca.is_some() || auth.keystore.is_some();
    // An error points to the key that named the files.
    let key = if has_own_stores { "auth" } else { "url" };
    let mut tls = Tls::of(&own, &section.table(key))?;
    if mode >= Protection::Require && tls.authorities.is_empty() {
        tls.authorities = root_certificates(info, section)?;
    }
    Ok(tls)
}

/// The path of a file that libpq uses without being told, if it exists.
fn default_file(name: &str) -> Option<String> {
    let path = home_file(&format!(".postgresql/{name}"))?;
    Some(path.to_string_lossy().into_owned())
}

/// `auth`, completed by `sslcert`, `sslkey` and `sslpassword`.
fn with_client_certificate(info: &Conninfo, auth: &Auth) -> Result<Auth, String> {
    let mut auth = auth.clone();
    let choices = [("disable", false), ("allow", true)];
    if info.choice("sslcertmode", &choices)? == Some(false) {
        return Ok(auth);
    }
    let stated = |keyword| info.get(keyword).map(str::to_owned);
    auth.key = auth.key.or(stated("sslkey"));
    auth.key_password = auth
        .key_password
        .or(stated("sslpassword").map(Secret::Text));
    if auth.keystore.is_none() {
        auth.keystore = stated("sslcert").or_else(|| default_file("postgresql.crt"));
        if auth.keystore.is_some() {
            auth.key = auth.key.or_else(|| default_file("postgresql.key"));
        }
    }
    Ok(auth)
}

/// The authorities in `sslrootcert` or its default. An empty list stands for the system's.
fn root_certificates(info: &Conninfo, section: &Section) -> Result<Vec<X509>> {
    let path = match info.get("sslrootcert") {
        Some("system") => None,
        Some(path) => Some(path.to_owned()),
        None if info.get("sslmode").is_some() => default_file("root.crt"),
        None => None,
    };
    let Some(path) = path else {
        return Ok(Vec::new());
    };
    let refuse = |why: &str| section.error("url", why);
    if default_file("root.crl").is_some() {
        return Err(refuse(
            "~/.postgresql/root.crl is not supported; to connect without it, set auth.ca to the CA certificate",
        ));
    }
    let file = Auth {
        ca: Some(path.clone()),
        ..Auth::default()
    };
    let authorities = chained_to_a_root(Tls::of(&file, &section.table("url"))?.authorities);
    if authorities.is_empty() {
        return Err(refuse(&format!(
            "{path} contains no root certificate, which sslrootcert requires; to trust it anyway, set it as auth.ca"
        )));
    }
    Ok(authorities)
}

/// The self-signed certificates, and those that descend from them. libpq trusts no others.
fn chained_to_a_root(certificates: Vec<X509>) -> Vec<X509> {
    let has_issued = |issuer: &X509, subject: &X509| issuer.issued(subject) == X509VerifyResult::OK;
    let is_root =
        |certificate: &X509| certificate.subject_name_hash() == certificate.issuer_name_hash();
    let (mut trusted, mut others): (Vec<_>, Vec<_>) = certificates.into_iter().partition(is_root);
    while let Some(index) = others
        .iter()
        .position(|other| trusted.iter().any(|issuer| has_issued(issuer, other)))
    {
        trusted.push(others.remove(index));
    }
    trusted
}
