//! The one property name under which each OAuth setting is kept, however the user has spelled it.
//!
//! They are librdkafka's names where it has one.

pub const PREFIX: &str = "sasl.oauthbearer.";
pub const TOKEN_ENDPOINT: &str = "sasl.oauthbearer.token.endpoint.url";
pub const CLIENT_ID: &str = "sasl.oauthbearer.client.id";
pub const CLIENT_SECRET: &str = "sasl.oauthbearer.client.secret";
pub const SCOPE: &str = "sasl.oauthbearer.scope";
pub const URL_ENCODE: &str = "sasl.oauthbearer.header.urlencode";
/// A token that is given, and not requested.
pub const TOKEN: &str = "sasl.oauthbearer.token";
/// The name of a SASL extension follows it.
pub const EXTENSION_PREFIX: &str = "sasl.oauthbearer.extension.";
/// It replaces the `ssl.` of a property that is meant for the token endpoint.
pub const TLS_PREFIX: &str = "sasl.oauthbearer.ssl.";
pub const CA: &str = "sasl.oauthbearer.ssl.truststore.location";
pub const CA_PEM: &str = "sasl.oauthbearer.ssl.truststore.certificates";
