//! Sends requests to a Schema Registry.
//!
//! A registry may have several URLs. After a transient failure the next is tried, and the one that answers
//! is tried first from then on.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig, TlsProvider};

use crate::error::{Doing, Error, Result};
use crate::settings::{Connection, RegistrySettings, Section};
use crate::tls::{self, Properties, Tls};

const CONTENT_TYPE: &str = "application/vnd.schemaregistry.v1+json";

pub struct Http {
    agent: ureq::Agent,
    endpoints: Vec<RegistryUrl>,
    /// The index of the endpoint that answered last.
    preferred: AtomicUsize,
}

struct RegistryUrl {
    /// It holds no credentials, so that errors can show it.
    base: String,
    /// The value of the `Authorization` header.
    authorization: Option<String>,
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
            authorization: credentials
                .map(|bytes| format!("Basic {}", BASE64_STANDARD.encode(bytes))),
        })
    }
}

impl Http {
    pub fn new(section: &Section, own: &RegistrySettings, kafka: &Connection) -> Result<Self> {
        let mut properties = registry_properties(section, own, kafka)?;
        let mut stated_urls = Vec::new();
        for url in own.url.iter() {
            stated_urls.push(url.reveal(section, "url")?);
        }
        let mut urls = stated_urls.join(",");
        let url_property = properties.remove("url");
        if urls.is_empty() {
            urls = url_property.unwrap_or_default();
        }
        if let Some(path) = properties.remove("ssl.ca.location") {
            properties
                .entry("ssl.truststore.location".into())
                .or_insert(path);
        }
        let tls = Tls::take(&mut properties, section).map_err(|why| section.error("", why))?;
        let login = basic_login(&properties, section)?;
        let agent = agent(&tls)?;
        let mut endpoints = Vec::new();
        for url in urls.split(',') {
            let Some(endpoint) = RegistryUrl::parse(url, login.as_deref()) else {
                let message = "name the Schema Registry, such as url = \"https://registry:8081\"";
                return Err(section.error("url", message));
            };
            endpoints.push(endpoint);
        }
        Ok(Self {
            agent,
            endpoints,
            preferred: AtomicUsize::new(0),
        })
    }

    /// Sends a GET, or a POST if there is a `body`. Returns `None` if the registry says that it has no such
    /// subject or schema.
    pub fn request(&self, path: &str, body: Option<&Value>) -> Result<Option<Value>> {
        let first = self.preferred.load(Relaxed);
        let count = self.endpoints.len();
        let mut failures = Vec::new();
        for attempt in 0..count {
            let index = (first + attempt) % count;
            match self.request_from(&self.endpoints[index], path, body) {
                Ok(answer) => {
                    self.preferred.store(index, Relaxed);
                    return Ok(answer);
                }
                Err(Error::Transient(why)) => failures.push(why),
                Err(error) => return Err(error),
            }
        }
        Err(Error::Transient(failures.join("; ")))
    }

    fn request_from(
        &self,
        endpoint: &RegistryUrl,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Option<Value>> {
        let registry = format!("the registry at {}", endpoint.base);
        let mut request = ureq::http::Request::builder()
            .uri(format!("{}{path}", endpoint.base))
            .header("Accept", CONTENT_TYPE);
        if let Some(authorization) = &endpoint.authorization {
            request = request.header("Authorization", authorization);
        }
        let response = match body {
            Some(body) => {
                let post = request.method("POST").header("Content-Type", CONTENT_TYPE);
                self.agent
                    .run(post.body(body.to_string()).or_config(&registry)?)
            }
            None => self.agent.run(request.body(()).or_config(&registry)?),
        };
        let mut response = response.or_retry(&registry)?;
        let bytes = response.body_mut().read_to_vec().or_retry(&registry)?;
        let json = serde_json::from_slice(&bytes).unwrap_or_default();
        interpret(response.status().as_u16(), json, path, &registry)
    }
}

/// A proxy in between may answer with any status, so most count only with the registry's own `error_code`.
fn interpret(status: u16, json: Value, path: &str, registry: &str) -> Result<Option<Value>> {
    let detail = match json["message"].as_str() {
        Some(message) => format!(": {message:.300}"),
        None => String::new(),
    };
    let is_registry_json = json["id"].is_u64() || json["schema"].is_string() || json.is_array();
    match (status, json["error_code"].as_u64()) {
        (200, None) if is_registry_json => Ok(Some(json)),
        // The subject, the version or the schema was not found.
        (404, Some(40401..=40403)) => Ok(None),
        // A registry from before GUIDs has no such path, and so no such schema.
        (404, Some(404)) if path.starts_with("/schemas/guids/") => Ok(None),
        (401, _) | (403, Some(_)) => Err(Error::Failed(format!(
            "{registry} refuses the login; check registry.auth"
        ))),
        (409 | 422, Some(_)) => Err(Error::Failed(format!(
            "{registry} refuses the schema{detail}"
        ))),
        (200, _) => Err(Error::Transient(format!(
            "{registry} answers with something other than a registry's JSON"
        ))),
        _ => Err(Error::Transient(format!(
            "{registry} answers with status {status}{detail}"
        ))),
    }
}

/// The registry's properties among Kafka's, overridden by its `own` properties and then by its `auth`.
fn registry_properties(
    section: &Section,
    own: &RegistrySettings,
    kafka: &Connection,
) -> Result<Properties> {
    let mut properties = Properties::new();
    for (name, value) in kafka.read_properties()? {
        if let Some(name) = short_name(&name) {
            properties.insert(name.into(), value);
        }
    }
    for (name, value) in own.properties.read(section)? {
        let name = short_name(&name).unwrap_or(&name);
        properties.insert(name.into(), value.trim().into());
    }
    properties.extend(own.auth.properties(&section.table("auth"))?);
    Ok(properties)
}

/// The name of a registry's property, without the prefixes that Confluent and DataForge put before it.
/// It is `None` for any other property.
fn short_name(name: &str) -> Option<&str> {
    let name = name.strip_prefix("confluent.").unwrap_or(name);
    if name.starts_with("basic.auth.") {
        return Some(name);
    }
    name.strip_prefix("schema.registry.")
}

/// The `name:password` in the properties, if any. Only basic authentication is supported.
fn basic_login(properties: &Properties, section: &Section) -> Result<Option<String>> {
    let source = properties.get("basic.auth.credentials.source");
    let is_source_supported =
        source.is_none_or(|source| matches!(source.to_uppercase().as_str(), "URL" | "USER_INFO"));
    let has_bearer_token = properties.keys().any(|name| name.starts_with("bearer."));
    if !is_source_supported || has_bearer_token {
        let message =
            "the registry's login must be a name and a password, as USER_INFO or in its URL";
        return Err(section.error("", message));
    }
    // The keys of `auth` arrive under the names that they have for Kafka.
    if let Some(name) = properties.get("sasl.username") {
        let password = properties.get("sasl.password").map_or("", String::as_str);
        return Ok(Some(format!("{name}:{password}")));
    }
    Ok(properties.get("basic.auth.user.info").cloned())
}

fn to_ureq(certificates: &[openssl::x509::X509]) -> Vec<Certificate<'static>> {
    certificates
        .iter()
        .flat_map(|certificate| certificate.to_der())
        .map(|der| Certificate::from_der(&der).to_owned())
        .collect()
}

fn agent(tls: &Tls) -> Result<ureq::Agent> {
    let roots = if tls.authorities.is_empty() {
        RootCerts::PlatformVerifier
    } else {
        RootCerts::new_with_certs(&to_ureq(&tls.authorities))
    };
    let mut identity = None;
    if let Some((key, chain)) = &tls.identity {
        let key =
            PrivateKey::from_pem(tls::key_to_pem(key).as_bytes()).or_config("the keystore")?;
        identity = Some(ClientCert::new_with_certs(&to_ureq(chain), key));
    }
    let tls = TlsConfig::builder()
        .provider(TlsProvider::NativeTls)
        .root_certs(roots)
        .client_cert(identity);
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .proxy(None);
    Ok(config
        .timeout_global(Some(Duration::from_secs(5)))
        .build()
        .into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_move_from_the_url_to_the_header() {
        let url = RegistryUrl::parse(" https://a:b%40@registry:8081/", None).unwrap();
        assert_eq!(url.base, "https://registry:8081");
        assert_eq!(url.authorization.unwrap(), "Basic YTpiQA==");

        let overridden = RegistryUrl::parse("http://a:b@registry", Some("c:d")).unwrap();
        assert_eq!(overridden.authorization.unwrap(), "Basic Yzpk");
        assert!(RegistryUrl::parse("registry:8081", None).is_none());
    }
}
