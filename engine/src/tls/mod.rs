//! Reads the certificates of TLS clients: the authorities that they trust, and their own key and certificate.
//!
//! Every connector states these as Kafka's `ssl.*` properties, and a store may be PEM, PKCS #12 or JKS.

mod anchors;
mod http;
mod jks;
mod store;

use std::collections::BTreeMap;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use openssl::error::ErrorStack;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{HandshakeError, SslConnector, SslMethod};
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::{X509, X509VerifyResult};

use self::store::KeyStore;
use crate::error::{Doing, Result};
use crate::settings::{Auth, Section};

const TRUSTSTORE_PROPERTIES: [&str; 2] = ["ssl.truststore.location", "ssl.truststore.certificates"];
/// Java's names, and then librdkafka's.
const KEYSTORE_PROPERTIES: [&str; 7] = [
    "ssl.keystore.location",
    "ssl.keystore.certificate.chain",
    "ssl.keystore.key",
    "ssl.key.location",
    "ssl.certificate.location",
    "ssl.key.pem",
    "ssl.certificate.pem",
];

const WRONG_PASSWORD: &str = "its password is wrong or missing";

pub type Properties = BTreeMap<String, String>;
/// A client's key, and its certificate before those of its issuers.
pub type Identity = (PKey<Private>, Vec<X509>);

#[derive(Clone, Default)]
pub struct Tls {
    /// Each is a trust anchor, be it a root or not. With none, the system's are trusted.
    pub authorities: Vec<X509>,
    pub identity: Option<Identity>,
}

pub fn to_pem(certificates: &[X509]) -> String {
    let mut pem = Vec::new();
    for certificate in certificates {
        pem.extend(certificate.to_pem().unwrap_or_default());
    }
    String::from_utf8_lossy(&pem).into_owned()
}

pub fn key_to_pem(key: &PKey<Private>) -> String {
    String::from_utf8_lossy(&key.private_key_to_pem_pkcs8().unwrap_or_default()).into_owned()
}

impl Tls {
    /// Takes the stores out of Kafka's properties.
    pub fn take(properties: &mut Properties, section: &Section) -> Result<Self, String> {
        // The settings of every TLS client pass through here before it connects.
        anchors::allow_partial_chains()?;
        let keystore_password = take_value(properties, "ssl.keystore.password");
        let key_password = take_value(properties, "ssl.key.password");
        let truststore_password = take_value(properties, "ssl.truststore.password");
        // A store's type is told from its contents.
        properties.remove("ssl.truststore.type");
        properties.remove("ssl.keystore.type");

        let authorities = take_stores(
            properties,
            &TRUSTSTORE_PROPERTIES,
            section,
            truststore_password.as_ref(),
            None,
        )?;
        // Each of the two passwords defaults to the other.
        let store_password = keystore_password.or(key_password.clone());
        let key_password = key_password.or(store_password.clone()).unwrap_or_default();
        let own = take_stores(
            properties,
            &KEYSTORE_PROPERTIES,
            section,
            store_password.as_ref(),
            Some(&key_password),
        )?;
        Ok(Self {
            authorities: authorities.certificates,
            identity: own.into_identity()?,
        })
    }

    /// For a server other than Kafka. `section` is where `auth` stands.
    pub fn of(auth: &Auth, section: &Section) -> Result<Self> {
        let mut properties = auth.properties(section)?.into_iter().collect();
        Self::take(&mut properties, section).map_err(|why| section.error("", why))
    }

    pub fn is_stated(&self) -> bool {
        !self.authorities.is_empty() || self.identity.is_some()
    }

    pub fn connector(&self) -> Result<native_tls::TlsConnectorBuilder> {
        let mut builder = native_tls::TlsConnector::builder();
        builder
            .disable_built_in_roots(!self.authorities.is_empty())
            .min_protocol_version(Some(native_tls::Protocol::Tlsv12));
        for authority in &self.authorities {
            let pem = authority.to_pem().unwrap_or_default();
            builder.add_root_certificate(native_tls::Certificate::from_pem(&pem).or_config("TLS")?);
        }
        if let Some((key, chain)) = &self.identity {
            let identity = native_tls::Identity::from_pkcs8(
                to_pem(chain).as_bytes(),
                key_to_pem(key).as_bytes(),
            );
            builder.identity(identity.or_config("TLS")?);
        }
        Ok(builder)
    }

    /// Connects to `host:port` to find out why its certificate is refused. librdkafka says only that it is.
    pub fn refusal_of(&self, address: &str) -> Option<X509VerifyResult> {
        const TIMEOUT: Duration = Duration::from_secs(3);
        let mut resolved = address.to_socket_addrs().ok()?;
        let stream =
            resolved.find_map(|address| TcpStream::connect_timeout(&address, TIMEOUT).ok())?;
        stream.set_read_timeout(Some(TIMEOUT)).ok()?;
        let connector = self.openssl_connector().ok()?;
        let (host, _port) = address.rsplit_once(':')?;
        let handshake = connector.connect(host.trim_matches(['[', ']']), stream);
        let Err(HandshakeError::Failure(failed)) = handshake else {
            return None;
        };
        match failed.ssl().verify_result() {
            X509VerifyResult::OK => None,
            refusal => Some(refusal),
        }
    }

    fn openssl_connector(&self) -> Result<SslConnector, ErrorStack> {
        let mut builder = SslConnector::builder(SslMethod::tls_client())?;
        let mut store = X509StoreBuilder::new()?;
        for authority in &self.authorities {
            store.add_cert(authority.clone())?;
        }
        if !self.authorities.is_empty() {
            builder.set_cert_store(store.build());
        }
        Ok(builder.build())
    }
}

/// An empty value counts as none.
fn take_value(properties: &mut Properties, name: &str) -> Option<String> {
    properties.remove(name).filter(|value| !value.is_empty())
}

/// Merges the stores in the properties with these `names`. A `.location` is a path, and any other is the store itself.
fn take_stores(
    properties: &mut Properties,
    names: &[&str],
    section: &Section,
    password: Option<&String>,
    key_password: Option<&String>,
) -> Result<KeyStore, String> {
    let mut merged = KeyStore::default();
    for &name in names {
        let Some(value) = take_value(properties, name) else {
            continue;
        };
        let store = if name.ends_with(".location") {
            let cannot_read = |why: String| format!("cannot read {value}: {why}");
            let bytes = std::fs::read(section.resolve(&value))
                .map_err(|error| cannot_read(error.to_string()))?;
            KeyStore::read(&bytes, password, key_password).map_err(cannot_read)?
        } else {
            // The value may be a private key, so the error names only the property.
            KeyStore::read(value.as_bytes(), password, key_password)
                .map_err(|why| format!("cannot read {name}: {why}"))?
        };
        merged.certificates.extend(store.certificates);
        merged.key = merged.key.or(store.key);
    }
    Ok(merged)
}
