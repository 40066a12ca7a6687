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
use super::settings::{Login, WireSettings};
use super::stream::Stream;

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
    if let Some(login) = &settings.login {
        let began = Instant::now();
        let lifetime = log_in(&mut connection, login)?;
        renew_at = lifetime.and_then(|lifetime| began.checked_add(lifetime.mul_f64(LIFETIME_USED)));
    }
    connection.finish_setup(settings.response_bytes_max, renew_at)?;
    Ok(connection)
}

/// Returns how long the login lasts, if the broker limits that.
fn log_in(connection: &mut Connection, login: &Login) -> Result<Option<Duration>, OpenError> {
    let version = connection.common_version::<SaslAuthenticateRequest>(0..=2)?;
    let mechanism = StrBytes::from_string(login.mechanism.clone());
    let handshake = SaslHandshakeRequest::default().with_mechanism(mechanism);
    check(connection.call(&handshake, 1)?.error_code, None)?;

    let mut exchange = |message: String| -> io::Result<SaslAuthenticateResponse> {
        let request = SaslAuthenticateRequest::default().with_auth_bytes(Bytes::from(message));
        let response = connection.call(&request, version)?;
        check(response.error_code, response.error_message.as_deref())?;
        Ok(response)
    };
    let last = match login.scram_digest {
        None => exchange(format!("\0{}\0{}", login.username, login.password))?,
        Some(digest) => {
            let scram = Scram::new(digest, &login.username)?;
            let challenge = exchange(scram.first_message())?;
            let proof = scram.prove(&login.password, &challenge.auth_bytes)?;
            let last = exchange(proof.message.clone())?;
            proof.check_server(&last.auth_bytes)?;
            last
        }
    };
    match u64::try_from(last.session_lifetime_ms) {
        Ok(millis @ 1..) => Ok(Some(Duration::from_millis(millis))),
        _ => Ok(None),
    }
}

fn check(error_code: i16, message: Option<&str>) -> io::Result<()> {
    match (ResponseError::try_from_code(error_code), message) {
        (None, _) => Ok(()),
        (Some(_), Some(message)) => Err(io::Error::other(message)),
        (Some(error), None) => Err(io::Error::other(error)),
    }
}
