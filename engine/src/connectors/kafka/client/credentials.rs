//! The SASL credentials of a Kafka client, and what a client must offer to receive new ones while it runs.

use std::sync::Arc;

use rdkafka::types::RDKafka;

use crate::oauth::Token;
use crate::tls::Properties;

/// A consumer or a producer.
pub trait KafkaClient: Send + Sync + 'static {
    /// It is valid for as long as `self` is.
    fn native_ptr(&self) -> *mut RDKafka;

    /// Whether a broker has rejected the credentials since the last call.
    fn take_failed_login(&self) -> bool;
}

/// What a client presents to a broker.
#[derive(Clone)]
pub enum Credentials {
    Password {
        username: String,
        password: String,
    },
    Token {
        token: Arc<Token>,
        extensions: Properties,
    },
}

impl PartialEq for Credentials {
    fn eq(&self, other: &Self) -> bool {
        self.parts() == other.parts()
    }
}

impl Credentials {
    fn parts(&self) -> (&str, &str, Option<&Properties>) {
        match self {
            Self::Password { username, password } => (username, password, None),
            Self::Token { token, extensions } => ("", token.value(), Some(extensions)),
        }
    }
}
