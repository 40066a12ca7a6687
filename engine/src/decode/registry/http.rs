//! Requests to a Schema Registry, tried at each of its addresses.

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
    /// Each without its login, and with the `Authorization` for it.
    addresses: Vec<(String, Option<String>)>,
    /// The one that answered last.
    preferred: AtomicUsize,
}

/// The name of a registry's property, without the prefixes that Confluent and DataForge put before it.
fn short_name(name: &str) -> Option<&str> {
    let name = name.strip_prefix("confluent.").unwrap_or(name);
    name.strip_prefix("schema.registry.")
        .or(name.starts_with("basic.auth.").then_some(name))
}

impl Http {
    pub fn new(section: &Section, own: &RegistrySettings, kafka: &Connection) -> Result<Self> {
        let mut properties = Properties::new();
        let shared = kafka.read_properties()?;
        properties.extend(
            shared
                .iter()
                .filter_map(|(name, value)| Some((short_name(name)?.into(), value.clone()))),
        );
        let stated = own.properties.read(section)?;
        properties.extend(
            stated.iter().map(|(name, value)| {
                (short_name(name).unwrap_or(name).into(), value.trim().into())
            }),
        );
        properties.extend(own.auth.properties(&section.table("auth"))?);
        let urls = own
            .url
            .iter()
            .map(|url| url.reveal(section, "url"))
            .collect::<Result<Vec<_>>>()?;
        let urls = Some(urls.join(","))
            .filter(|urls| !urls.is_empty())
            .or(properties.remove("url"))
            .unwrap_or_default();
        if let Some(path) = properties.remove("ssl.ca.location") {
            properties
                .entry("ssl.truststore.location".into())
                .or_insert(path);
        }
        let tls = Tls::take(&mut properties, section).map_err(|why| section.error("", why))?;
        let source = properties
            .get("basic.auth.credentials.source")
            .map_or("URL".into(), |source| source.to_uppercase());
        if !["URL", "USER_INFO"].contains(&&*source)
            || properties.keys().any(|name| name.starts_with("bearer."))
        {
            return Err(section.error(
                "",
                "the registry's login must be a name and a password, as USER_INFO or in its URL",
            ));
        }
        let own_login = properties.get("sasl.username").map(|name| {
            format!(
                "{name}:{}",
                properties.get("sasl.password").map_or("", |text| text)
            )
        });
        let login = own_login.or(properties.remove("basic.auth.user.info"));
        let address = |url: &str| {
            let (scheme, rest) = url
                .trim()
                .trim_end_matches('/')
                .split_once("://")
                .filter(|(scheme, _)| ["http", "https"].contains(scheme))?;
            let (in_url, host) = rest.rsplit_once('@').map_or((None, rest), |(login, host)| {
                (Some(percent_decode_str(login).collect()), host)
            });
            let login: Option<Vec<u8>> = login.clone().map(String::into_bytes).or(in_url);
            Some((
                format!("{scheme}://{host}"),
                login.map(|login| format!("Basic {}", BASE64_STANDARD.encode(login))),
            ))
        };
        let addresses = urls.split(',').map(address).collect::<Option<_>>();
        let unnamed = || {
            section.error(
                "url",
                "name the Schema Registry, such as url = \"https://registry:8081\"",
            )
        };
        Ok(Self {
            agent: agent(&tls)?,
            addresses: addresses.ok_or_else(unnamed)?,
            preferred: AtomicUsize::new(0),
        })
    }

    /// With a `body` it is a POST. `None` is the registry's own word that there is no such subject or schema.
    pub fn ask(&self, path: &str, body: Option<&Value>) -> Result<Option<Value>> {
        let first = self.preferred.load(Relaxed);
        let count = self.addresses.len();
        let mut failures = Vec::new();
        for at in (first..first + count).map(|at| at % count) {
            match self.ask_at(&self.addresses[at], path, body) {
                Err(Error::Transient(why)) => failures.push(why),
                answer => return answer.inspect(|_| self.preferred.store(at, Relaxed)),
            }
        }
        Err(Error::Transient(failures.join("; ")))
    }

    fn ask_at(
        &self,
        (base, login): &(String, Option<String>),
        path: &str,
        body: Option<&Value>,
    ) -> Result<Option<Value>> {
        let request = ureq::http::Request::builder()
            .uri(format!("{base}{path}"))
            .header("Accept", CONTENT_TYPE);
        let request = login.iter().fold(request, |request, login| {
            request.header("Authorization", login)
        });
        let doing = format!("the registry at {base}");
        let response = match body {
            Some(body) => self.agent.run(
                request
                    .method("POST")
                    .header("Content-Type", CONTENT_TYPE)
                    .body(body.to_string())
                    .or_config(&doing)?,
            ),
            None => self.agent.run(request.body(()).or_config(&doing)?),
        };
        let mut response = response.or_retry(&doing)?;
        let json: Value =
            serde_json::from_slice(&response.body_mut().read_to_vec().or_retry(&doing)?)
                .unwrap_or_default();
        let said = json["message"]
            .as_str()
            .map_or(String::new(), |message| format!(": {message:.300}"));
        match (response.status().as_u16(), json["error_code"].as_u64()) {
            (200, None) if json["id"].is_u64() || json["schema"].is_string() || json.is_array() => {
                Ok(Some(json))
            }
            (404, Some(40401..=40403)) => Ok(None),
            // A registry from before GUIDs has no such path, and so no such schema.
            (404, Some(404)) if path.starts_with("/schemas/guids/") => Ok(None),
            (401 | 403, Some(_)) | (401, _) => Err(Error::Failed(format!(
                "{doing} refuses the login; check registry.auth"
            ))),
            (409 | 422, Some(_)) => Err(Error::Failed(format!("{doing} refuses the schema{said}"))),
            (200, _) => Err(Error::Transient(format!(
                "{doing} answers with something other than a registry's JSON"
            ))),
            (status, _) => Err(Error::Transient(format!(
                "{doing} answers with status {status}{said}"
            ))),
        }
    }
}

fn agent(tls: &Tls) -> Result<ureq::Agent> {
    let convert = |all: &[openssl::x509::X509]| {
        all.iter()
            .flat_map(|one| one.to_der())
            .map(|der| Certificate::from_der(&der).to_owned())
            .collect::<Vec<_>>()
    };
    let roots = if tls.authorities.is_empty() {
        RootCerts::PlatformVerifier
    } else {
        RootCerts::new_with_certs(&convert(&tls.authorities))
    };
    let identity = tls.identity.as_ref().map(|(key, chain)| {
        PrivateKey::from_pem(tls::key_to_pem(key).as_bytes())
            .map(|key| ClientCert::new_with_certs(&convert(chain), key))
    });
    let tls = TlsConfig::builder()
        .provider(TlsProvider::NativeTls)
        .root_certs(roots)
        .client_cert(identity.transpose().or_config("the keystore")?);
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .proxy(None);
    Ok(config
        .timeout_global(Some(Duration::from_secs(5)))
        .build()
        .into())
}
