//! Reads a registry's URLs and credentials: a username and a password, or OAuth.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;

use crate::error::Result;
use crate::oauth::{self, OAuth};
use crate::settings::{Connection, RegistrySettings, Section, foreign, oauth_names};
use crate::tls::Properties;

/// The names in Confluent's clients, after `bearer.auth.`.
const BEARER_PROPERTIES: [(&str, &str); 7] = [
    ("issuer.endpoint.url", oauth_names::TOKEN_ENDPOINT),
    ("client.id", oauth_names::CLIENT_ID),
    ("client.secret", oauth_names::CLIENT_SECRET),
    ("scope", oauth_names::SCOPE),
    ("token", oauth_names::TOKEN),
    (
        "logical.cluster",
        "sasl.oauthbearer.extension.logicalCluster",
    ),
    (
        "identity.pool.id",
        "sasl.oauthbearer.extension.identityPoolId",
    ),
];

/// Confluent Cloud's SASL extensions, each with the HTTP header that stands for it.
const EXTENSION_HEADERS: [(&str, &str); 2] = [
    ("logicalCluster", "target-sr-cluster"),
    ("identityPoolId", "Confluent-Identity-Pool-Id"),
];

/// The settings that reach one registry.
#[derive(Clone)]
pub struct LoginSource {
    pub section: Section,
    pub own: RegistrySettings,
    /// The registry's properties may also be among Kafka's.
    pub kafka: Connection,
}

#[derive(Clone)]
pub struct RegistryLogin {
    pub urls: Vec<RegistryUrl>,
    pub oauth: Option<OAuth>,
}

#[derive(Clone)]
pub struct RegistryUrl {
    /// It holds no credentials, so that errors can show it.
    pub base: String,
    /// The value of the `Authorization` header, for a username and a password.
    pub basic: Option<String>,
}

impl LoginSource {
    pub fn has_file(&self) -> bool {
        self.own.url.iter().any(|url| url.is_file())
            || self.own.properties.has_file()
            || self.own.auth.has_login_file()
            || self.kafka.has_login_file()
            || self
                .properties()
                .is_ok_and(|properties| names_token_file(&properties))
    }

    /// The registry's properties among Kafka's, overridden by its own properties and then by its `auth`.
    pub fn properties(&self) -> Result<Properties> {
        let mut properties = Properties::new();
        for (name, value) in self.kafka.read_properties()? {
            if let Some(name) = short_name(&name) {
                properties.insert(name.into(), value);
            }
        }
        for (name, value) in self.own.properties.read(&self.section)? {
            let name = short_name(&name).unwrap_or(&name);
            properties.insert(name.into(), value.trim().into());
        }
        properties.extend(self.own.auth.properties(&self.section.table("auth"))?);
        Ok(properties)
    }

    pub fn read(&self) -> Result<RegistryLogin> {
        let section = &self.section;
        let properties = self.properties()?;
        let mut stated_urls = Vec::new();
        for url in &self.own.url {
            stated_urls.push(url.reveal(section, "url")?);
        }
        let mut url_list = stated_urls.join(",");
        if url_list.is_empty() {
            url_list = properties.get("url").cloned().unwrap_or_default();
        }
        let basic = basic_login(&properties).map_err(|why| section.error("", why))?;
        let mut urls = Vec::new();
        for url in url_list.split(',') {
            let Some(url) = RegistryUrl::parse(url, basic.as_deref()) else {
                let message =
                    "set the URL of the Schema Registry, such as url = \"https://registry:8081\"";
                return Err(section.error("url", message));
            };
            urls.push(url);
        }
        let oauth = self.oauth(&properties)?;
        Ok(RegistryLogin { urls, oauth })
    }

    fn oauth(&self, properties: &Properties) -> Result<Option<OAuth>> {
        let config_error = |why: &str| self.section.error("", why);
        let bearer = |name: &str| {
            properties
                .get(&format!("bearer.auth.{name}"))
                .filter(|value| !value.is_empty())
        };
        let source = bearer("credentials.source").map(|source| source.to_uppercase());
        let has_bearer_login = source.is_some()
            || bearer("token").is_some()
            || bearer("issuer.endpoint.url").is_some();
        if self.own.auth.username.is_some() || !(has_bearer_login || self.own.auth.has_oauth()) {
            return Ok(None);
        }
        let mut merged = match source.as_deref() {
            None | Some("OAUTHBEARER" | "STATIC_TOKEN") => Properties::new(),
            Some("SASL_OAUTHBEARER_INHERIT") => self.inherited_from_kafka()?,
            Some(_) => {
                return Err(config_error(
                    "bearer.auth.credentials.source must be OAUTHBEARER, SASL_OAUTHBEARER_INHERIT or STATIC_TOKEN",
                ));
            }
        };
        let mut pairs = Vec::new();
        for (name, canonical) in BEARER_PROPERTIES {
            pairs.extend(bearer(name).map(|value| (canonical.to_owned(), value.clone())));
        }
        pairs.extend(self.own.auth.properties(&self.section.table("auth"))?);
        for (name, value) in pairs {
            oauth::add_property(&mut merged, &name, &value).map_err(|why| config_error(&why))?;
        }
        let oauth = OAuth::take(&mut merged, &self.section).map_err(|why| config_error(&why))?;
        if oauth
            .extensions
            .keys()
            .any(|name| header_for(name).is_none())
        {
            return Err(config_error(
                "a registry supports only the extensions logicalCluster and identityPoolId",
            ));
        }
        Ok(Some(oauth))
    }

    /// Of Kafka's extensions, only the identity pool also applies to a registry.
    fn inherited_from_kafka(&self) -> Result<Properties> {
        let kafka = &self.kafka;
        let config_error = |why: String| kafka.section.error("", why);
        let mut pairs = kafka.read_properties()?;
        pairs.extend(kafka.auth.properties(&kafka.section.table("auth"))?);
        let mut inherited = Properties::new();
        for (name, value) in pairs {
            if name == "sasl.jaas.config" {
                let (_module, options) = foreign::jaas(&value).map_err(config_error)?;
                oauth::add_jaas_options(&mut inherited, &options);
            }
            oauth::add_property(&mut inherited, &name, &value).map_err(config_error)?;
        }
        inherited.retain(|name, _| {
            let extension = name.strip_prefix(oauth_names::EXTENSION_PREFIX);
            matches!(extension, None | Some("identityPoolId"))
        });
        Ok(inherited)
    }
}

fn names_token_file(properties: &Properties) -> bool {
    properties.values().any(|value| value.starts_with("file:"))
}

/// The HTTP header for a SASL extension.
pub fn header_for(extension: &str) -> Option<&'static str> {
    let found = EXTENSION_HEADERS
        .iter()
        .find(|(name, _)| *name == extension);
    found.map(|(_, header)| *header)
}

impl RegistryUrl {
    /// `login` is `name:password`, and overrides one in the URL.
    fn parse(url: &str, login: Option<&str>) -> Option<Self> {
        let (scheme, mut host) = url.trim().trim_end_matches('/').split_once("://")?;
        if !["http", "https"].contains(&scheme) {
            return None;
        }
        let mut credentials: Option<Vec<u8>> = None;
        if let Some((user_info, rest)) = host.rsplit_once('@') {
            credentials = Some(percent_decode_str(user_info).collect());
            host = rest;
        }
        if let Some(login) = login {
            credentials = Some(login.into());
        }
        Some(Self {
            base: format!("{scheme}://{host}"),
            basic: credentials.map(|bytes| format!("Basic {}", BASE64_STANDARD.encode(bytes))),
        })
    }
}

/// The name of a registry's property, without the prefixes that Confluent and DataForge put before it.
/// It is `None` for any other property.
fn short_name(name: &str) -> Option<&str> {
    let name = name.strip_prefix("confluent.").unwrap_or(name);
    if name.starts_with("basic.auth.") || name.starts_with("bearer.auth.") {
        return Some(name);
    }
    name.strip_prefix("schema.registry.")
}

/// The `name:password` in the properties, if any.
fn basic_login(properties: &Properties) -> Result<Option<String>, &'static str> {
    let source = properties.get("basic.auth.credentials.source");
    if source.is_some_and(|source| !matches!(source.to_uppercase().as_str(), "URL" | "USER_INFO")) {
        return Err("basic.auth.credentials.source must be USER_INFO or URL");
    }
    // The keys of `auth` arrive under the names that they have for Kafka.
    if let Some(name) = properties.get("sasl.username") {
        let password = properties.get("sasl.password").map_or("", String::as_str);
        return Ok(Some(format!("{name}:{password}")));
    }
    Ok(properties.get("basic.auth.user.info").cloned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_move_from_the_url_to_the_header() {
        let url = RegistryUrl::parse(" https://a:b%40@registry:8081/", None).unwrap();
        assert_eq!(url.base, "https://registry:8081");
        assert_eq!(url.basic.unwrap(), "Basic YTpiQA==");

        let overridden = RegistryUrl::parse("http://a:b@registry", Some("c:d")).unwrap();
        assert_eq!(overridden.basic.unwrap(), "Basic Yzpk");
        assert!(RegistryUrl::parse("registry:8081", None).is_none());
    }
}
