//! Opens a connection: TCP, TLS, the broker's versions, and the SASL login.

use std::io;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    ApiVersionsRequest, SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest,
};
use kafka_protocol::protocol::StrBytes;

use super::connection::{Connection, OpenError};
use super::scram::Scram;
use super::settings::{Sasl, WireSettings};
use super::stream::Stream;
use crate::connectors::kafka::client::Credentials;
use crate::oauth;
use crate::tls::Properties;

/// The part of a login's lifetime after which its connection takes no more requests.
const LIFETIME_USED: f64 = 0.8;

/// `address` is `host:port`. This blocks.
pub fn open(address: &str, settings: &WireSettings) -> Result<Connection, OpenError> {
    let stream = Stream::connect(address, settings)?;
    let mut connection = Connection::new(stream, &settings.client_id);
    // Every broker takes the first version.
    let versions = connection.call(&ApiVersionsRequest::default(), 0)?;
    check(versions.error_code, None)?;
    connection.set_versions(&versions);

    let mut renew_at = None;
    if let Some(sasl) = &settings.sasl {
        let began = Instant::now();
        let lifetime = log_in(&mut connection, sasl)?;
        renew_at = lifetime.and_then(|lifetime| began.checked_add(lifetime.mul_f64(LIFETIME_USED)));
    }
    connection.finish_setup(settings.response_bytes_max, renew_at)?;
    Ok(connection)
}

/// Returns how long the login lasts, if the broker limits that.
fn log_in(connection: &mut Connection, sasl: &Sasl) -> Result<Option<Duration>, OpenError> {
    let version = connection.common_version::<SaslAuthenticateRequest>(0..=2)?;
    let mechanism = StrBytes::from_string(sasl.mechanism.clone());
    let handshake = SaslHandshakeRequest::default().with_mechanism(mechanism);
    check(connection.call(&handshake, 1)?.error_code, None)?;

    let mut exchange = |message: String| -> io::Result<SaslAuthenticateResponse> {
        let request = SaslAuthenticateRequest::default().with_auth_bytes(Bytes::from(message));
        let response = connection.call(&request, version)?;
        check(response.error_code, response.error_message.as_deref())?;
        Ok(response)
    };
    let credentials = sasl.login.credentials().map_err(io::Error::other)?;
    let last = match (credentials, sasl.scram_digest) {
        (Credentials::Password { username, password }, None) => {
            exchange(format!("\0{username}\0{password}"))?
        }
        (Credentials::Password { username, password }, Some(digest)) => {
            let scram = Scram::new(digest, &username)?;
            let challenge = exchange(scram.first_message())?;
            let proof = scram.prove(&password, &challenge.auth_bytes)?;
            let last = exchange(proof.message.clone())?;
            proof.check_server(&last.auth_bytes)?;
            last
        }
        (Credentials::Token { token, extensions }, _) => {
            exchange(bearer_message(token.value(), &extensions))
                .and_then(check_token_accepted)
                .inspect_err(|_| token.note_rejected())?
        }
    };
    match u64::try_from(last.session_lifetime_ms) {
        Ok(millis @ 1..) => Ok(Some(Duration::from_millis(millis))),
        _ => Ok(None),
    }
}

/// The client's message in RFC 7628.
fn bearer_message(token: &str, extensions: &Properties) -> String {
    let mut message = format!("n,,\x01auth=Bearer {token}\x01");
    for (name, value) in extensions {
        message += &format!("{name}={value}\x01");
    }
    message + "\x01"
}

/// A broker rejects a token with no error code, but with its reason as a challenge.
fn check_token_accepted(
    response: SaslAuthenticateResponse,
) -> io::Result<SaslAuthenticateResponse> {
    if matches!(response.auth_bytes[..], [] | [0, ..]) {
        return Ok(response);
    }
    let reason = oauth::redact(&String::from_utf8_lossy(&response.auth_bytes));
    Err(io::Error::other(format!(
        "the broker rejected the OAuth token: {reason:.300}"
    )))
}

fn check(error_code: i16, message: Option<&str>) -> io::Result<()> {
    match (ResponseError::try_from_code(error_code), message) {
        (None, _) => Ok(()),
        (Some(_), Some(message)) => Err(io::Error::other(oauth::redact(message))),
        (Some(error), None) => Err(io::Error::other(error)),
    }
}
