//! Requests one token from a token endpoint, as Kafka's Java client does.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use sha2::{Digest, Sha256};
use ureq::http::Uri;

use super::take_prefixed;
use super::token::Token;
use crate::error::{Doing, Error, Result};
use crate::settings::{Section, oauth_names as names};
use crate::tls::{Properties, Tls};

const ANSWER_BYTES_MAX: u64 = 1 << 20;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'*');

/// The error codes of RFC 6749. Any other text in an answer may repeat the request, and so is never shown.
const ERROR_CODES: [&str; 7] = [
    "access_denied",
    "invalid_client",
    "invalid_grant",
    "invalid_request",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
];

#[derive(Clone)]
pub struct TokenRequest {
    endpoint: Uri,
    /// The value of the `Authorization` header.
    authorization: String,
    body: String,
    /// The `ssl.*` properties for the endpoint. Their files are read for each request.
    tls: Properties,
    section: Section,
}

impl TokenRequest {
    /// Removes its properties, even if it fails.
    pub fn take(properties: &mut Properties, section: &Section) -> Result<Self, String> {
        let tls = take_prefixed(properties, names::TLS_PREFIX);
        let mut take = |name| properties.remove(name).filter(|value| !value.is_empty());
        let endpoint = take(names::TOKEN_ENDPOINT);
        let client_id = take(names::CLIENT_ID);
        let client_secret = take(names::CLIENT_SECRET);
        let scope = take(names::SCOPE);
        let escapes_header =
            take(names::URL_ENCODE).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let (Some(endpoint), Some(id), Some(secret)) = (endpoint, client_id, client_secret) else {
            return Err("OAuth needs token_endpoint, client_id and client_secret; see docs/security.md#oauth".into());
        };

        let credentials = if escapes_header {
            format!("{}:{}", escape(&id), escape(&secret))
        } else {
            format!("{id}:{secret}")
        };
        let mut body = String::from("grant_type=client_credentials");
        if let Some(scope) = scope {
            body += &format!("&scope={}", escape(&scope));
        }
        Ok(Self {
            endpoint: parse_endpoint(&endpoint)
                .ok_or("the token endpoint must be an https:// or http:// URL without a username or password")?,
            authorization: format!("Basic {}", BASE64_STANDARD.encode(credentials)),
            body,
            tls: tls.into_iter().map(|(name, value)| (format!("ssl.{name}"), value)).collect(),
            section: section.clone(),
        })
    }

    /// It is the same for two requests that would get the same token.
    pub fn digest(&self) -> String {
        let Self {
            endpoint,
            authorization,
            body,
            tls,
            ..
        } = self;
        BASE64_STANDARD.encode(Sha256::digest(format!(
            "{endpoint} {authorization} {body} {tls:?}"
        )))
    }

    pub fn send(&self) -> Result<Token> {
        let tls = Tls::take(&mut self.tls.clone(), &self.section);
        let agent = tls
            .map_err(|why| self.section.error("", why))?
            .http_agent()?;
        let request = agent
            .post(&self.endpoint)
            .config()
            // The secret is for this server alone.
            .max_redirects(0)
            .build()
            .header("Authorization", &self.authorization)
            .header("Accept", "application/json")
            .content_type("application/x-www-form-urlencoded");
        let mut response = request
            .send(&self.body)
            .map_err(|error| self.connection_error(&error))?;
        let body = response.body_mut().with_config().limit(ANSWER_BYTES_MAX);
        let bytes = body.read_to_vec().or_retry(self.doing())?;
        let answer = serde_json::from_slice(&bytes).unwrap_or_default();
        read_answer(response.status().as_u16(), &answer)
            .map_err(|error| error.prefixed(self.doing()))
    }

    /// It leaves out the URL's query, which may hold a secret.
    fn doing(&self) -> String {
        let host = self.endpoint.authority().map_or("", |host| host.as_str());
        format!(
            "cannot get an OAuth token from {host}{}",
            self.endpoint.path()
        )
    }

    fn connection_error(&self, error: &ureq::Error) -> Error {
        let text = format!("{}: {error}", self.doing());
        if text.contains("certificate verify failed") {
            return Error::Failed(format!(
                "{text}; check the host name, and set issuer_ca to the token endpoint's CA certificate"
            ));
        }
        Error::Transient(text)
    }
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

fn parse_endpoint(text: &str) -> Option<Uri> {
    let endpoint: Uri = text.parse().ok()?;
    let is_http = matches!(endpoint.scheme_str()?, "http" | "https");
    if !is_http || endpoint.authority()?.as_str().contains('@') {
        return None;
    }
    Some(endpoint)
}

fn read_answer(status: u16, answer: &Value) -> Result<Token> {
    if let (200, Some(token)) = (status, answer["access_token"].as_str()) {
        return Token::new(token, expires_in(answer)).map_err(Error::Failed);
    }
    let mut text = format!("HTTP status {status}");
    if let Some(code) = answer["error"]
        .as_str()
        .filter(|code| ERROR_CODES.contains(code))
    {
        text += &format!(", {code}");
    }
    Err(match status {
        400 | 401 | 403 => Error::Failed(format!(
            "the request was rejected ({text}); check client_id, client_secret and scope"
        )),
        408 | 429 | 500.. => Error::Transient(text),
        _ => Error::Failed(format!(
            "the response contains no access token ({text}); check token_endpoint"
        )),
    })
}

/// Microsoft's older endpoints send the number as a string.
fn expires_in(answer: &Value) -> Option<Duration> {
    let stated = &answer["expires_in"];
    let seconds = stated.as_f64().or_else(|| stated.as_str()?.parse().ok())?;
    let duration = Duration::try_from_secs_f64(seconds).ok()?;
    Some(duration).filter(|duration| !duration.is_zero())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_overloaded_or_failing_endpoint_is_a_transient_error() {
        let error = |status, answer| read_answer(status, &answer).err().unwrap();
        assert!(matches!(error(429, Value::Null), Error::Transient(_)));
        assert!(matches!(error(503, Value::Null), Error::Transient(_)));
        assert!(matches!(error(302, Value::Null), Error::Failed(_)));
        assert!(matches!(
            error(200, json!({ "access_token": 1 })),
            Error::Failed(_)
        ));
        let echo = error(
            401,
            json!({ "error": "sesame", "error_description": "sesame" }),
        );
        assert!(!echo.to_string().contains("sesame"));
    }

    #[test]
    fn expires_in_is_a_positive_number_or_its_text() {
        let read = |stated| expires_in(&json!({ "expires_in": stated }));
        assert_eq!(read(json!("60")), Some(Duration::from_secs(60)));
        assert_eq!(read(json!(60)), Some(Duration::from_secs(60)));
        assert_eq!(read(json!(-1)), None);
        assert_eq!(read(json!(1e300)), None);
    }
}
