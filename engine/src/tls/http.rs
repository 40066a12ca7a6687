//! Makes the HTTP client for a Schema Registry or a token endpoint.

use std::time::Duration;

use openssl::x509::X509;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig, TlsProvider};

use super::{Tls, key_to_pem};
use crate::error::{Doing, Result};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

impl Tls {
    /// The client uses no proxy, and returns a response of any status.
    pub fn http_agent(&self) -> Result<ureq::Agent> {
        let roots = if self.authorities.is_empty() {
            RootCerts::PlatformVerifier
        } else {
            RootCerts::new_with_certs(&to_ureq(&self.authorities))
        };
        let mut identity = None;
        if let Some((key, chain)) = &self.identity {
            let key = PrivateKey::from_pem(key_to_pem(key).as_bytes()).or_config("the keystore")?;
            identity = Some(ClientCert::new_with_certs(&to_ureq(chain), key));
        }
        let tls = TlsConfig::builder()
            .provider(TlsProvider::NativeTls)
            .root_certs(roots)
            .client_cert(identity);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(REQUEST_TIMEOUT));
        Ok(config.build().into())
    }
}

fn to_ureq(certificates: &[X509]) -> Vec<Certificate<'static>> {
    certificates
        .iter()
        .flat_map(|certificate| certificate.to_der())
        .map(|der| Certificate::from_der(&der).to_owned())
        .collect()
}
