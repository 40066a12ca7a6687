//! Whom a connection trusts and how it proves itself, from stores in any form.

mod anchors;
mod jks;
mod store;

use std::collections::BTreeMap;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use openssl::error::ErrorStack;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{HandshakeError, SslConnector, SslMethod};
use openssl::x509::X509;
use openssl::x509::store::X509StoreBuilder;

use self::store::Store;
use crate::error::{Doing, Result};
use crate::settings::{Auth, Section};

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
    String::from_utf8_lossy(
        &certificates
            .iter()
            .flat_map(|one| one.to_pem())
            .flatten()
            .collect::<Vec<_>>(),
    )
    .into_owned()
}

pub fn key_to_pem(key: &PKey<Private>) -> String {
    String::from_utf8_lossy(&key.private_key_to_pem_pkcs8().unwrap_or_default()).into_owned()
}

impl Tls {
    /// Takes the stores out of Kafka's properties.
    pub fn take(properties: &mut Properties, section: &Section) -> Result<Self, String> {
        // The settings of every TLS client pass through here before it connects.
        anchors::allow_partial_chains()?;
        let mut take = |name: &str| properties.remove(name).filter(|value| !value.is_empty());
        let passwords = [take("ssl.keystore.password"), take("ssl.key.password")];
        let ca_password = take("ssl.truststore.password");
        let _types = [take("ssl.truststore.type"), take("ssl.keystore.type")];
        let mut read =
            |names: &[&str], password: Option<&String>, key_password: Option<&String>| {
                let mut all = Store::default();
                for (name, value) in names.iter().filter_map(|name| Some((*name, take(name)?))) {
                    let is_file = name.ends_with(".location");
                    let bytes = if is_file {
                        std::fs::read(section.resolve(&value))
                    } else {
                        Ok(value.clone().into())
                    };
                    let store = bytes
                        .map_err(|error| error.to_string())
                        .and_then(|bytes| Store::read(&bytes, password, key_password));
                    let store = store.map_err(|why| {
                        format!("cannot read {}: {why}", if is_file { &value } else { name })
                    })?;
                    all.certificates.extend(store.certificates);
                    all.key = all.key.or(store.key);
                }
                Ok::<_, String>(all)
            };
        let authorities = read(
            &["ssl.truststore.location", "ssl.truststore.certificates"],
            ca_password.as_ref(),
            None,
        )?;
        let names = [
            "ssl.keystore.location",
            "ssl.keystore.certificate.chain",
            "ssl.keystore.key",
            "ssl.key.location",
            "ssl.certificate.location",
            "ssl.key.pem",
            "ssl.certificate.pem",
        ];
        let [of_store, of_key] = passwords.each_ref().map(Option::as_ref);
        let none = String::new();
        let own = read(
            &names,
            of_store.or(of_key),
            of_key.or(of_store).or(Some(&none)),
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
        for authority in self.authorities.chunks(1) {
            builder.add_root_certificate(
                native_tls::Certificate::from_pem(to_pem(authority).as_bytes()).or_config("TLS")?,
            );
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

    /// Why the certificate at `host:port` is refused. librdkafka says only that it is.
    pub fn refusal_of(&self, address: &str) -> Option<openssl::x509::X509VerifyResult> {
        const TIMEOUT: Duration = Duration::from_secs(3);
        let connector = || {
            let mut builder = SslConnector::builder(SslMethod::tls_client())?;
            let mut store = X509StoreBuilder::new()?;
            self.authorities
                .iter()
                .try_for_each(|authority| store.add_cert(authority.clone()))?;
            if !self.authorities.is_empty() {
                builder.set_cert_store(store.build());
            }
            Ok::<_, ErrorStack>(builder.build())
        };
        let stream = address
            .to_socket_addrs()
            .ok()?
            .find_map(|address| TcpStream::connect_timeout(&address, TIMEOUT).ok())?;
        stream.set_read_timeout(Some(TIMEOUT)).ok()?;
        match connector()
            .ok()?
            .connect(address.rsplit_once(':')?.0.trim_matches(['[', ']']), stream)
        {
            Err(HandshakeError::Failure(failed)) => {
                Some(failed.ssl().verify_result()).filter(|result| result.as_raw() != 0)
            }
            _ => None,
        }
    }
}
