//! Gets OAuth 2 access tokens for Kafka and the Schema Registry, by the client credentials grant (RFC 6749, 4.4).
//!
//! No type here has `Debug`, and no error quotes a token, a client secret or free text from the token endpoint.

mod cache;
mod properties;
mod request;
mod token;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::properties::{add_jaas_options, add_property, token_file};
use self::request::TokenRequest;
pub use self::token::{Token, redact};
use crate::error::Result;
use crate::settings::{Section, oauth_names as names};
use crate::support::text::short_digest;
use crate::tls::Properties;

/// Where tokens come from, and the SASL extensions that are sent with them.
#[derive(Clone)]
pub struct OAuth {
    source: TokenSource,
    pub extensions: BTreeMap<String, String>,
}

#[derive(Clone)]
enum TokenSource {
    Endpoint(TokenRequest),
    /// A token that something else obtains and renews.
    Given(Arc<Token>),
}

impl OAuth {
    /// Removes the OAuth properties that it understands. It sends nothing yet.
    pub fn take(properties: &mut Properties, section: &Section) -> Result<Self, String> {
        let extensions = take_prefixed(properties, names::EXTENSION_PREFIX);
        for (name, value) in &extensions {
            check_extension(name, value)?;
        }
        let given = properties::take_given_token(properties, section)?;
        let request = TokenRequest::take(properties, section);
        let source = match given {
            Some(token) => TokenSource::Given(Arc::new(Token::new(&token, None)?)),
            None => TokenSource::Endpoint(request?),
        };
        Ok(Self { source, extensions })
    }

    /// A token that has not expired. It blocks for a few seconds at most, while it requests a new one.
    pub fn token(&self) -> Result<Arc<Token>> {
        match &self.source {
            TokenSource::Endpoint(request) => cache::token_for(request),
            TokenSource::Given(token) => Ok(Arc::clone(token)),
        }
    }

    /// It is the same for the same credentials, and does not reveal them.
    pub fn digest(&self) -> String {
        match &self.source {
            TokenSource::Endpoint(request) => request.digest(),
            TokenSource::Given(token) => short_digest(token.value()),
        }
    }

    /// Whether a later token may differ from this one, even if the settings stay the same.
    pub fn is_refreshed(&self) -> bool {
        matches!(self.source, TokenSource::Endpoint(_))
    }
}

/// Removes the properties whose names start with `prefix`, and returns them without it.
fn take_prefixed(properties: &mut Properties, prefix: &str) -> Properties {
    let mut taken = Properties::new();
    properties.retain(|name, value| {
        let Some(rest) = name.strip_prefix(prefix) else {
            return true;
        };
        taken.insert(rest.into(), value.clone());
        false
    });
    taken
}

/// RFC 7628 has these rules. They also keep a value from adding fields to a SASL message or an HTTP request.
fn check_extension(name: &str, value: &str) -> Result<(), String> {
    let has_only_letters = name.bytes().all(|byte| byte.is_ascii_alphabetic());
    if name.is_empty() || name == "auth" || !has_only_letters {
        return Err(
            "the name of a SASL extension must consist of letters, and cannot be `auth`".into(),
        );
    }
    if value.is_empty() || !value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return Err(format!(
            "the value of the SASL extension `{name}` must be printable ASCII text"
        ));
    }
    Ok(())
}
