//! The properties that a connection needs, with the meaning that librdkafka gives them.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::ssl::{SslContext, SslContextBuilder, SslMethod, SslMode, SslVerifyMode};

use crate::connectors::kafka::client::{ClientSettings, ConsumerProperties, Login};
use crate::error::{Doing, Result};

/// The TLS properties that are honoured here. The stores among them have been read already.
const TLS_PROPERTIES: [&str; 8] = [
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.pem",
    "ssl.cipher.suites",
    "ssl.curves.list",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.pem",
    "ssl.sigalgs.list",
];

pub struct WireSettings {
    pub client_id: String,
    pub setup_timeout: Duration,
    pub response_bytes_max: usize,
    /// 0 leaves it to the system.
    pub receive_buffer_bytes: usize,
    pub allows_ipv4: bool,
    pub allows_ipv6: bool,
    pub tls: Option<TlsSettings>,
    pub sasl: Option<Sasl>,
}

pub struct TlsSettings {
    pub context: SslContext,
    pub verifies_host: bool,
}

pub struct Sasl {
    pub mechanism: String,
    /// `None` for any mechanism but SCRAM.
    pub scram_digest: Option<MessageDigest>,
    pub login: Arc<Login>,
}

impl WireSettings {
    /// A setting that only librdkafka honours, if there is one.
    pub fn find_unsupported(settings: &ClientSettings) -> Option<String> {
        if settings.security.ticket.is_some() {
            return Some("Kerberos".into());
        }
        let is_unsupported =
            |name: &&str| name.starts_with("ssl.") && !TLS_PROPERTIES.contains(name);
        settings.names().find(is_unsupported).map(String::from)
    }

    pub fn new(settings: &ClientSettings, properties: &ConsumerProperties) -> Result<Self> {
        let protocol = properties.text("security.protocol");
        let family = properties.text("broker.address.family");
        let mut tls = None;
        if protocol.ends_with("ssl") {
            tls = Some(TlsSettings {
                context: tls_context(settings, properties).or_config("TLS")?,
                verifies_host: properties.text("ssl.endpoint.identification.algorithm") != "none",
            });
        }
        Ok(Self {
            client_id: properties.text("client.id"),
            setup_timeout: properties.millis("socket.connection.setup.timeout.ms"),
            response_bytes_max: properties.number("receive.message.max.bytes"),
            receive_buffer_bytes: properties.number("socket.receive.buffer.bytes"),
            allows_ipv4: family != "v6",
            allows_ipv6: family != "v4",
            tls,
            sasl: Sasl::new(settings),
        })
    }
}

impl Sasl {
    fn new(settings: &ClientSettings) -> Option<Self> {
        let mechanism = settings.get("sasl.mechanism")?.to_owned();
        let scram_digest = match mechanism.as_str() {
            "SCRAM-SHA-256" => Some(MessageDigest::sha256()),
            "SCRAM-SHA-512" => Some(MessageDigest::sha512()),
            _ => None,
        };
        Some(Self {
            mechanism,
            scram_digest,
            login: settings.login.clone()?,
        })
    }
}

fn tls_context(
    settings: &ClientSettings,
    properties: &ConsumerProperties,
) -> Result<SslContext, ErrorStack> {
    let mut builder = SslContext::builder(SslMethod::tls_client())?;
    // A write that the socket has no room for is repeated later, from wherever the bytes are then.
    builder.set_mode(SslMode::ENABLE_PARTIAL_WRITE | SslMode::ACCEPT_MOVING_WRITE_BUFFER);
    // It saves one of the two reads for each TLS record.
    builder.set_read_ahead(true);
    if properties.text("enable.ssl.certificate.verification") != "false" {
        builder.set_verify(SslVerifyMode::PEER);
    }
    if let Some(suites) = settings.get("ssl.cipher.suites") {
        builder.set_cipher_list(suites)?;
    }
    if let Some(curves) = settings.get("ssl.curves.list") {
        builder.set_groups_list(curves)?;
    }
    if let Some(algorithms) = settings.get("ssl.sigalgs.list") {
        builder.set_sigalgs_list(algorithms)?;
    }
    set_certificates(&mut builder, settings)?;
    Ok(builder.build())
}

fn set_certificates(
    builder: &mut SslContextBuilder,
    settings: &ClientSettings,
) -> Result<(), ErrorStack> {
    let stores = &settings.security.tls;
    for authority in &stores.authorities {
        builder.cert_store_mut().add_cert(authority.clone())?;
    }
    if let Some(folder) = settings.get("ssl.ca.location") {
        builder.load_verify_locations(None, Some(Path::new(folder)))?;
    } else if stores.authorities.is_empty() {
        builder.set_default_verify_paths()?;
    }
    if let Some((key, chain)) = &stores.identity
        && let Some((own, issuers)) = chain.split_first()
    {
        builder.set_certificate(own)?;
        builder.set_private_key(key)?;
        for issuer in issuers {
            builder.add_extra_chain_cert(issuer.clone())?;
        }
    }
    Ok(())
}
