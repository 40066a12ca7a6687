//! Says why a cluster gave no answer, and how to mend that.

use rdkafka::error::RDKafkaErrorCode;

use super::ClientSettings;

pub type Faults = [(RDKafkaErrorCode, String)];

/// Whether trying again is of no use.
pub fn is_certain(faults: &Faults) -> bool {
    faults.iter().any(|(code, _)| {
        matches!(
            code,
            RDKafkaErrorCode::Authentication | RDKafkaErrorCode::SSL
        )
    })
}

pub fn explain(faults: &Faults, settings: &ClientSettings) -> String {
    let telling = faults
        .iter()
        .rfind(|fault| is_certain(std::slice::from_ref(fault)));
    let telling = telling
        .or(faults
            .iter()
            .rfind(|(_, reason)| !reason.contains("Connect to")))
        .or(faults.last());
    let Some((code, reason)) = telling else {
        return "no answer; check the address, and any firewall".into();
    };
    let protocol = settings.get("security.protocol").unwrap_or_default();
    let says = |words| reason.contains(words);
    let cause = match code {
        RDKafkaErrorCode::Resolve => "the host name is not known; check the address",
        _ if says("Connect to") => "nothing answers there; check the address and the port",
        _ if says("certificate verify failed") => return certificate(reason, settings),
        _ if says("alert bad certificate")
            || says("certificate required")
            || says("certificate unknown")
            || says("alert unknown ca") =>
        {
            "the broker wants a client certificate that it trusts; check keystore"
        }
        _ if says("alert protocol version") || says("alert handshake failure") => {
            "the broker takes none of the TLS versions and ciphers that are allowed"
        }
        _ if says("SSL handshake failed") || says("state SSL_HANDSHAKE") => {
            "this port does not speak TLS; use the broker's TLS port, or set tls = false"
        }
        _ if says("No worthy mechs") => {
            "the system has no Kerberos plug-in for SASL; install libsasl2-modules-gssapi-mit"
        }
        _ if says("not valid given the current SASL state") => {
            "this port takes no SASL login; use the broker's SASL port"
        }
        _ if says("Unsupported SASL mechanism") => "the broker does not offer this SASL mechanism",
        RDKafkaErrorCode::Authentication if settings.security.ticket.is_some() => {
            "the Kerberos login failed; check the keytab or ticket cache, the principal and krb5.conf"
        }
        RDKafkaErrorCode::Authentication => {
            "the login was refused; check the username and the password"
        }
        _ if protocol == "plaintext" => {
            "the broker hung up, so this port may want TLS or a login; see [source.auth]"
        }
        _ if protocol == "sasl_plaintext" => {
            "the broker hung up, so this port may want TLS; set tls = true"
        }
        _ => "the broker hung up, so this port may want a login or a client certificate",
    };
    format!("{cause} ({reason})")
}

fn certificate(reason: &str, settings: &ClientSettings) -> String {
    const HOST_MISMATCH: [i32; 2] = [62, 64];
    const OUT_OF_DATE: [i32; 2] = [9, 10];
    let address = reason
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next())
        .unwrap_or_default();
    match settings.security.tls.refusal_of(address) {
        Some(why) if HOST_MISMATCH.contains(&why.as_raw()) => {
            format!(
                "the certificate is for another host name than {address}; use a name that it holds ({why})"
            )
        }
        Some(why) if OUT_OF_DATE.contains(&why.as_raw()) => format!("the broker's {why}"),
        Some(why) => format!(
            "the certificate is from an unknown authority; name that authority's as ca ({why})"
        ),
        None => reason.into(),
    }
}
