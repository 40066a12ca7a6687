//! Sends requests to a Schema Registry.
//!
//! A registry may have several URLs. After a transient failure the next is tried, and the one that answers
//! is tried first from then on.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::Value;
use ureq::http::Request;

use super::login::{LoginSource, RegistryLogin, RegistryUrl, header_for};
use crate::error::{Doing, Error, Result};
use crate::oauth::{self, OAuth};
use crate::settings::Rotating;
use crate::support::text::short_digest;
use crate::tls::Tls;

const CONTENT_TYPE: &str = "application/vnd.schemaregistry.v1+json";

/// The digests of the settings with which a registry has answered. It is shared, since each lane has a client of its
/// own, whose first request may come days after the start.
static ACCEPTED_LOGINS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub struct Http {
    agent: ureq::Agent,
    login: Rotating<RegistryLogin>,
    /// It identifies the settings that this client started with.
    login_digest: String,
    /// The index of the URL that answered last.
    preferred: AtomicUsize,
}

impl Http {
    pub fn new(source: LoginSource) -> Result<Self> {
        let mut properties = source.properties()?;
        if let Some(path) = properties.remove("ssl.ca.location") {
            properties
                .entry("ssl.truststore.location".into())
                .or_insert(path);
        }
        let tls = Tls::take(&mut properties, &source.section)
            .map_err(|why| source.section.error("", why))?;
        let first = source.read()?;
        let login_digest = digest(&first);
        let login = Rotating::new(source.has_file(), move || {
            let login = source.read()?;
            if !bases(&login).eq(bases(&first)) {
                return Err(source
                    .section
                    .error("url", "the URL has changed, which needs a reload"));
            }
            Ok(login)
        })?;
        Ok(Self {
            agent: tls.http_agent()?,
            login,
            login_digest,
            preferred: AtomicUsize::new(0),
        })
    }

    /// Sends a GET, or a POST if there is a `body`. Returns `None` if the registry says that it has no such
    /// subject or schema.
    pub fn request(&self, path: &str, body: Option<&Value>) -> Result<Option<Value>> {
        let login = self.login.current();
        let first = self.preferred.load(Relaxed);
        let count = login.urls.len();
        let mut failures = Vec::new();
        for attempt in 0..count {
            let index = (first + attempt) % count;
            match self.request_from(&login.urls[index], login.oauth.as_ref(), path, body) {
                Ok(answer) => {
                    self.preferred.store(index, Relaxed);
                    ACCEPTED_LOGINS
                        .lock()
                        .unwrap()
                        .insert(self.login_digest.clone());
                    return Ok(answer);
                }
                Err(Error::Transient(why)) => failures.push(why),
                Err(error) => return Err(error),
            }
        }
        failures.dedup();
        Err(Error::Transient(failures.join("; ")))
    }

    fn request_from(
        &self,
        url: &RegistryUrl,
        oauth: Option<&OAuth>,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Option<Value>> {
        let registry = format!("the registry at {}", url.base);
        let mut request = Request::builder()
            .uri(format!("{}{path}", url.base))
            .header("Accept", CONTENT_TYPE);
        let mut sent_token = None;
        if let Some(oauth) = oauth {
            let token = oauth
                .token()
                .map_err(|error| self.retry_if_rotating(error, Some(oauth)))?;
            request = request.header("Authorization", format!("Bearer {}", token.value()));
            for (name, value) in &oauth.extensions {
                request = request.header(header_for(name).expect("it has been checked"), value);
            }
            sent_token = Some(token);
        } else if let Some(basic) = &url.basic {
            request = request.header("Authorization", basic);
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
        let json: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let status = response.status().as_u16();
        if status != 401 {
            return interpret(status, json, path, &registry);
        }
        if let Some(token) = sent_token {
            token.note_rejected();
        }
        let error = Error::Failed(format!(
            "authentication failed at {registry}; check registry.auth"
        ));
        Err(self.retry_if_rotating(error, oauth))
    }

    /// Credentials that have worked and can change are probably being rotated. Any others are wrong for good.
    fn retry_if_rotating(&self, error: Error, oauth: Option<&OAuth>) -> Error {
        let can_change = self.login.is_from_file() || oauth.is_some_and(OAuth::is_refreshed);
        if can_change && ACCEPTED_LOGINS.lock().unwrap().contains(&self.login_digest) {
            return Error::Transient(error.to_string());
        }
        error
    }
}

fn bases(login: &RegistryLogin) -> impl Iterator<Item = &str> {
    login.urls.iter().map(|url| url.base.as_str())
}

fn digest(login: &RegistryLogin) -> String {
    let mut text = login.oauth.as_ref().map(OAuth::digest).unwrap_or_default();
    for url in &login.urls {
        text += &format!(" {} {}", url.base, url.basic.as_deref().unwrap_or_default());
    }
    short_digest(&text)
}

/// A proxy in between may answer with any status, so most count only with the registry's own `error_code`.
fn interpret(status: u16, json: Value, path: &str, registry: &str) -> Result<Option<Value>> {
    let detail = match json["message"].as_str() {
        Some(message) => format!(": {:.300}", oauth::redact(message)),
        None => String::new(),
    };
    let is_registry_json = json["id"].is_u64() || json["schema"].is_string() || json.is_array();
    match (status, json["error_code"].as_u64()) {
        (200, None) if is_registry_json => Ok(Some(json)),
        // The subject, the version or the schema was not found.
        (404, Some(40401..=40403)) => Ok(None),
        // A registry from before GUIDs has no such path, and so no such schema.
        (404, Some(404)) if path.starts_with("/schemas/guids/") => Ok(None),
        (403, Some(_)) => Err(Error::Failed(format!(
            "{registry} denied access; check registry.auth and the user's permissions"
        ))),
        (409 | 422, Some(_)) => Err(Error::Failed(format!(
            "{registry} rejected the schema{detail}"
        ))),
        (200, _) => Err(Error::Transient(format!(
            "{registry} sent a response that is not a Schema Registry's JSON"
        ))),
        _ => Err(Error::Transient(format!(
            "{registry} responded with HTTP status {status}{detail}"
        ))),
    }
}
