//! An `auth` table: the credentials and certificates by which a feed logs in to a server.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Secret, Section, oauth_names};
use crate::error::Result;

/// A client's properties as names and values, in order. Later ones win.
pub(super) type PropertyPairs = Vec<(String, String)>;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Auth {
    pub mechanism: Option<String>,
    pub username: Option<Secret>,
    pub password: Option<Secret>,
    pub tls: Option<bool>,
    pub ca: Option<String>,
    pub ca_password: Option<Secret>,
    pub keystore: Option<String>,
    pub keystore_password: Option<Secret>,
    /// A PEM key, where `keystore` holds the certificate alone.
    pub key: Option<String>,
    pub key_password: Option<Secret>,
    pub principal: Option<String>,
    pub keytab: Option<String>,
    pub service_name: Option<String>,
    pub token_endpoint: Option<Secret>,
    pub client_id: Option<Secret>,
    pub client_secret: Option<Secret>,
    pub scope: Option<String>,
    /// The authorities to trust for `token_endpoint`.
    pub issuer_ca: Option<String>,
    /// An access token that something else obtains.
    pub token: Option<Secret>,
    pub extensions: BTreeMap<String, String>,
}

impl Auth {
    pub fn is_stated(&self) -> bool {
        let names = [
            &self.mechanism,
            &self.ca,
            &self.keystore,
            &self.principal,
            &self.keytab,
        ];
        self.tls.is_some()
            || self.username.is_some()
            || self.password.is_some()
            || names.iter().any(|name| name.is_some())
            || self.has_oauth()
    }

    /// Whether it has credentials for OAuth.
    pub fn has_oauth(&self) -> bool {
        self.oauth_secrets().iter().any(|secret| secret.is_some())
    }

    fn oauth_secrets(&self) -> [&Option<Secret>; 4] {
        [
            &self.token_endpoint,
            &self.client_id,
            &self.client_secret,
            &self.token,
        ]
    }

    /// For a server that has no OAuth. `section` is the table that has this one as its key `auth`.
    pub fn check_no_oauth(&self, section: &Section) -> Result<()> {
        if self.has_oauth() {
            let message = "OAuth is supported only for Kafka and the Schema Registry; use username and password";
            return Err(section.error("auth", message));
        }
        Ok(())
    }

    /// Whether a part of the login is in a file, and so can change while the feed runs.
    pub fn has_login_file(&self) -> bool {
        let secrets = [&self.username, &self.password]
            .into_iter()
            .chain(self.oauth_secrets());
        secrets.flatten().any(Secret::is_file)
    }

    /// Its keys as Kafka's properties. `section` is the table itself.
    pub fn properties(&self, section: &Section) -> Result<PropertyPairs> {
        if self.has_oauth() && self.password.is_some() {
            return Err(section.error(
                "password",
                "set either a password or the OAuth keys, not both",
            ));
        }
        let mut pairs = PropertyPairs::new();
        let texts = [
            ("sasl.mechanism", &self.mechanism),
            ("ssl.truststore.location", &self.ca),
            ("ssl.keystore.location", &self.keystore),
            ("ssl.key.location", &self.key),
            ("sasl.kerberos.principal", &self.principal),
            ("sasl.kerberos.keytab", &self.keytab),
            ("sasl.kerberos.service.name", &self.service_name),
            (oauth_names::SCOPE, &self.scope),
            (oauth_names::CA, &self.issuer_ca),
        ];
        for (property, text) in texts {
            if let Some(text) = text {
                pairs.push((property.into(), text.clone()));
            }
        }
        let secrets = [
            ("sasl.username", "username", &self.username),
            ("sasl.password", "password", &self.password),
            ("ssl.truststore.password", "ca_password", &self.ca_password),
            (
                "ssl.keystore.password",
                "keystore_password",
                &self.keystore_password,
            ),
            ("ssl.key.password", "key_password", &self.key_password),
            (
                oauth_names::TOKEN_ENDPOINT,
                "token_endpoint",
                &self.token_endpoint,
            ),
            (oauth_names::CLIENT_ID, "client_id", &self.client_id),
            (
                oauth_names::CLIENT_SECRET,
                "client_secret",
                &self.client_secret,
            ),
            (oauth_names::TOKEN, "token", &self.token),
        ];
        for (property, key, secret) in secrets {
            if let Some(secret) = secret {
                pairs.push((property.into(), secret.reveal(section, key)?));
            }
        }
        for (name, value) in &self.extensions {
            pairs.push((
                format!("{}{name}", oauth_names::EXTENSION_PREFIX),
                value.clone(),
            ));
        }
        Ok(pairs)
    }
}
