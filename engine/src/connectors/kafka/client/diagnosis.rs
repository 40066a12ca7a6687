//! Explains why a client cannot connect to a cluster, and how to fix that.
//!
//! librdkafka gives many different causes the same error code, so most are told by words in its
//! text.

use rdkafka::error::RDKafkaErrorCode;

use super::ClientSettings;
use super::context::ClientError;

/// Whether trying again is of no use.
pub fn is_permanent(error: &ClientError) -> bool {
    matches!(
        error.code,
        RDKafkaErrorCode::Authentication | RDKafkaErrorCode::SSL
    )
}

/// The error that says most about the cause. Among equals, it is the latest.
fn most_informative(errors: &[ClientError]) -> Option<&ClientError> {
    let permanent = errors.iter().rfind(|error| is_permanent(error));
    // A host may refuse the TCP connection at one address, and show the real cause at another.
    let after_connecting = errors
        .iter()
        .rfind(|error| !error.reason.contains("Connect to"));
    permanent.or(after_connecting).or(errors.last())
}

/// `errors` are the client's latest, oldest first.
pub fn explain(errors: &[ClientError], settings: &ClientSettings) -> String {
    let Some(ClientError { code, reason }) = most_informative(errors) else {
        return "no response; check the address and any firewall".into();
    };
    let protocol = settings.get("security.protocol").unwrap_or_default();
    let says = |words| reason.contains(words);
    let rejects_client_certificate = says("alert bad certificate")
        || says("certificate required")
        || says("certificate unknown")
        || says("alert unknown ca");
    let cause = match code {
        RDKafkaErrorCode::Resolve => "the host name cannot be resolved; check the address",
        _ if says("Connect to") => "the connection failed; check the address and the port",
        _ if says("certificate verify failed") => return explain_certificate(reason, settings),
        _ if rejects_client_certificate => {
            "the broker requires a client certificate that it trusts; check keystore"
        }
        _ if says("alert protocol version") || says("alert handshake failure") => {
            "the broker accepts none of the allowed TLS versions and ciphers"
        }
        _ if says("SSL handshake failed") || says("state SSL_HANDSHAKE") => {
            "this port does not use TLS; use the broker's TLS port, or set tls = false"
        }
        _ if says("No worthy mechs") => {
            "the system has no Kerberos plug-in for SASL; install libsasl2-modules-gssapi-mit"
        }
        _ if says("not valid given the current SASL state") => {
            "this port does not accept SASL authentication; use the broker's SASL port"
        }
        _ if says("Unsupported SASL mechanism") => "the broker does not offer this SASL mechanism",
        RDKafkaErrorCode::Authentication if settings.security.ticket.is_some() => {
            "the Kerberos login failed; check the keytab or ticket cache, the principal and krb5.conf"
        }
        RDKafkaErrorCode::Authentication
            if settings.get("sasl.mechanism") == Some("OAUTHBEARER") =>
        {
            "the broker rejected the OAuth token; check the scope, the extensions, and the issuer and audience that the broker expects"
        }
        RDKafkaErrorCode::Authentication => {
            "authentication failed; check the username and the password"
        }
        _ if protocol == "plaintext" => {
            "the broker closed the connection, so this port may require TLS or authentication; see [source.auth]"
        }
        _ if protocol == "sasl_plaintext" => {
            "the broker closed the connection, so this port may require TLS; set tls = true"
        }
        _ => {
            "the broker closed the connection, so this port may require SASL authentication or a client certificate"
        }
    };
    format!("{cause} ({reason})")
}

/// librdkafka does not say what is wrong with a broker's certificate, so this asks OpenSSL in a
/// handshake of its own.
fn explain_certificate(reason: &str, settings: &ClientSettings) -> String {
    /// OpenSSL's `X509_V_ERR_HOSTNAME_MISMATCH` and `X509_V_ERR_IP_ADDRESS_MISMATCH`.
    const HOST_MISMATCH: [i32; 2] = [62, 64];
    /// OpenSSL's `X509_V_ERR_CERT_NOT_YET_VALID` and `X509_V_ERR_CERT_HAS_EXPIRED`.
    const OUT_OF_DATE: [i32; 2] = [9, 10];
    // The reason starts with the broker's name, as in `ssl://host:9093/bootstrap`.
    let address = reason
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next())
        .unwrap_or_default();
    match settings.security.tls.refusal_of(address) {
        Some(why) if HOST_MISMATCH.contains(&why.as_raw()) => {
            format!(
                "the broker's certificate is not valid for {address}; use a host name that the \
                 certificate lists ({why})"
            )
        }
        Some(why) if OUT_OF_DATE.contains(&why.as_raw()) => format!("the broker's {why}"),
        Some(why) => format!(
            "the broker's certificate is signed by an unknown authority; set ca to that authority's \
             certificate ({why})"
        ),
        None => reason.into(),
    }
}
