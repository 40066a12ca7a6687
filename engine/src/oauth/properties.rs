//! Translates the OAuth properties of Kafka's Java client and of librdkafka to [one name each](names).

use percent_encoding::percent_decode_str;

use crate::settings::{Section, foreign, oauth_names as names, read_text};
use crate::tls::Properties;

const JAVA_PACKAGE: &str = "org.apache.kafka.common.security.oauthbearer.";

const RENAMED: [(&str, &str); 4] = [
    (
        "sasl.oauthbearer.client.credentials.client.id",
        names::CLIENT_ID,
    ),
    (
        "sasl.oauthbearer.client.credentials.client.secret",
        names::CLIENT_SECRET,
    ),
    ("https.ca.location", names::CA),
    ("https.ca.pem", names::CA_PEM),
];

/// Each property that names a Java class, with the classes of Kafka's own whose work is done here.
const CLASSES: [(&str, &[&str]); 3] = [
    (
        "sasl.login.callback.handler.class",
        &["OAuthBearerLoginCallbackHandler"],
    ),
    (
        "sasl.oauthbearer.jwt.retriever.class",
        &[
            "DefaultJwtRetriever",
            "ClientCredentialsJwtRetriever",
            "FileJwtRetriever",
        ],
    ),
    (
        "sasl.oauthbearer.jwt.validator.class",
        &["DefaultJwtValidator", "ClientJwtValidator"],
    ),
];

/// These ask for what is done anyway.
const DEFAULTS: [(&str, &str); 5] = [
    ("sasl.oauthbearer.method", "oidc"),
    ("sasl.oauthbearer.method", "default"),
    ("sasl.oauthbearer.grant.type", "client_credentials"),
    ("sasl.oauthbearer.metadata.authentication.type", "none"),
    ("https.ca.location", "probe"),
];

/// Sets a Kafka property in place of any earlier value. Returns false if it is not about OAuth.
pub fn add_property(properties: &mut Properties, name: &str, value: &str) -> Result<bool, String> {
    if is_default(name, value) {
        return Ok(true);
    }
    let renamed = RENAMED.iter().find(|(alias, _)| *alias == name);
    let name = renamed.map_or(name, |(_, canonical)| canonical);
    if name == "sasl.oauthbearer.extensions" {
        for pair in value.split(',').filter(|pair| !pair.trim().is_empty()) {
            let (name, value) = pair
                .split_once('=')
                .ok_or("sasl.oauthbearer.extensions must have the form name=value,name=value")?;
            add_extension(properties, name.trim(), value.trim());
        }
        return Ok(true);
    }
    if !name.starts_with(names::PREFIX) {
        return Ok(false);
    }
    if name == names::TOKEN_ENDPOINT {
        properties.remove(names::TOKEN);
    }
    properties.insert(name.into(), value.into());
    Ok(true)
}

fn is_default(name: &str, value: &str) -> bool {
    if let Some((_, classes)) = CLASSES.iter().find(|(property, _)| *property == name) {
        // Spark and others move Kafka's classes into a package of their own.
        let class = value.rsplit('.').next().unwrap_or_default();
        return value.contains(JAVA_PACKAGE) && classes.contains(&class);
    }
    DEFAULTS
        .iter()
        .any(|(property, default)| *property == name && default.eq_ignore_ascii_case(value))
}

/// Sets the options of an `OAuthBearerLoginModule` in `sasl.jaas.config`.
pub fn add_jaas_options(properties: &mut Properties, options: &foreign::Pairs) {
    for (key, value) in options {
        if let Some(name) = key.strip_prefix("extension_") {
            add_extension(properties, name, value);
            continue;
        }
        let name = match (key.as_str(), key.strip_prefix("ssl.")) {
            ("clientId", _) => names::CLIENT_ID.into(),
            ("clientSecret", _) => names::CLIENT_SECRET.into(),
            ("scope", _) => names::SCOPE.into(),
            (_, Some(rest)) => format!("{}{rest}", names::TLS_PREFIX),
            _ => continue,
        };
        properties.insert(name, value.trim().into());
    }
}

fn add_extension(properties: &mut Properties, name: &str, value: &str) {
    properties.insert(format!("{}{name}", names::EXTENSION_PREFIX), value.into());
}

/// In Java, a `file:` URL as the token endpoint names a file that holds the token.
pub fn token_file(properties: &Properties) -> Option<String> {
    let path = properties
        .get(names::TOKEN_ENDPOINT)?
        .strip_prefix("file:")?;
    let path = path.strip_prefix("//").unwrap_or(path);
    Some(percent_decode_str(path).decode_utf8_lossy().into_owned())
}

/// Removes the token that is given as text or in a file, if there is one.
pub(super) fn take_given_token(
    properties: &mut Properties,
    section: &Section,
) -> Result<Option<String>, String> {
    if let Some(token) = properties.remove(names::TOKEN) {
        return Ok(Some(token));
    }
    let Some(path) = token_file(properties) else {
        return Ok(None);
    };
    let token = read_text(&section.resolve(path)).map_err(|error| error.to_string())?;
    Ok(Some(token))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_classes_of_kafka_itself_are_accepted() {
        let handler = "sasl.login.callback.handler.class";
        let class = "OAuthBearerLoginCallbackHandler";
        assert!(is_default(handler, &format!("{JAVA_PACKAGE}{class}")));
        assert!(is_default(
            handler,
            &format!("kafkashaded.{JAVA_PACKAGE}secured.{class}")
        ));
        assert!(!is_default(handler, &format!("com.example.{class}")));
    }
}
