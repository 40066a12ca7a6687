//! Replaces the SASL credentials of a running client. The crate cannot do that for passwords or SASL extensions.

use std::ffi::{CString, c_char};
use std::ptr;

use rdkafka::bindings::*;

use crate::connectors::kafka::client::credentials::{Credentials, KafkaClient};

/// librdkafka uses a token's lifetime only to schedule its own refresh callback, which is not used here.
const TOKEN_LIFETIME_MS: i64 = 24 * 3600 * 1000;

/// The settings have been checked, so librdkafka has no reason to refuse these.
pub fn set_credentials(client: &dyn KafkaClient, credentials: &Credentials) {
    match credentials {
        Credentials::Password { username, password } => set_password(client, username, password),
        Credentials::Token { token, extensions } => {
            let mut texts = Vec::new();
            for (name, value) in extensions {
                texts.extend([c_string(name), c_string(value)]);
            }
            set_token(client, token.value(), &texts);
        }
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

fn set_password(client: &dyn KafkaClient, username: &str, password: &str) {
    let username = c_string(username);
    let password = c_string(password);
    // SAFETY: the client is live, both strings are copied, and an error is ours to destroy.
    unsafe {
        let error = rd_kafka_sasl_set_credentials(
            client.native_ptr(),
            username.as_ptr(),
            password.as_ptr(),
        );
        if !error.is_null() {
            rd_kafka_error_destroy(error);
        }
    }
}

/// `extensions` are names and values in turn.
fn set_token(client: &dyn KafkaClient, token: &str, extensions: &[CString]) {
    let token = c_string(token);
    let mut pointers: Vec<*const c_char> = extensions.iter().map(|text| text.as_ptr()).collect();
    let expires_at = jiff::Timestamp::now().as_millisecond() + TOKEN_LIFETIME_MS;
    // SAFETY: the client is live, and all strings are copied. The error's buffer has no room, so nothing is written.
    unsafe {
        rd_kafka_oauthbearer_set_token(
            client.native_ptr(),
            token.as_ptr(),
            expires_at,
            c"geosluice".as_ptr(),
            pointers.as_mut_ptr(),
            pointers.len(),
            ptr::null_mut(),
            0,
        );
    }
}
