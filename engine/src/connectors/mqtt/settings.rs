//! Checks the keys of an `mqtt` source, and turns them into the client's options.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use native_tls::TlsConnector;
use rumqttc::Login;
use serde::Deserialize;

use super::filter;
use crate::error::{Doing, Result};
use crate::settings::{Auth, FeedContext, Rotating, Section, values};
use crate::tls::Tls;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct MqttSourceSettings {
    #[serde(deserialize_with = "values::list")]
    brokers: Vec<String>,
    #[serde(deserialize_with = "values::list")]
    pub topics: Vec<String>,
    /// Makes the subscription a shared one.
    group_id: Option<String>,
    client_id: Option<String>,
    fail_on_data_loss: Option<bool>,
    auth: Auth,
}

pub struct Broker {
    pub host: String,
    pub port: u16,
    pub tls: Option<TlsConnector>,
}

/// The keys, checked and with their defaults.
pub struct ClientOptions {
    pub feed_name: String,
    /// There is at least one.
    pub brokers: Vec<Broker>,
    pub login: Rotating<Option<Login>>,
    pub client_id: String,
    /// The default client id differs with and without `group_id`. If a default is in use, this is the other one.
    pub other_default_id: Option<String>,
    /// As they are subscribed to, so with the prefix of a shared subscription.
    pub filters: BTreeSet<String>,
    /// Whether the session ends with the connection.
    pub is_temporary: bool,
    pub fails_on_data_loss: bool,
    pub drain_timeout: Duration,
}

impl ClientOptions {
    pub fn new(stated: &MqttSourceSettings, feed: &FeedContext) -> Result<Self> {
        let section = &feed.file.table("source");
        let filters = filters(stated, section)?;
        let is_shared = filters
            .iter()
            .any(|filter| filter::unshared(filter) != filter);
        let ids = client_ids(stated, feed, is_shared);
        Ok(Self {
            feed_name: feed.name.clone(),
            brokers: brokers(stated, section)?,
            login: rotating_login(&stated.auth, section)?,
            client_id: ids.current,
            other_default_id: ids.other_default,
            filters,
            is_temporary: false,
            fails_on_data_loss: stated.fail_on_data_loss.unwrap_or(true),
            drain_timeout: feed.drain_timeout,
        })
    }

    /// The options for sampling, with a session of its own.
    ///
    /// A shared subscription would take messages away from the feed, so this one is not shared.
    pub fn into_temporary(self) -> Self {
        let filters = self.filters.iter().map(|filter| filter::unshared(filter));
        Self {
            client_id: format!("geosluice-{:08x}", fastrand::u32(..)),
            other_default_id: None,
            filters: filters.map(str::to_owned).collect(),
            is_temporary: true,
            ..self
        }
    }
}

impl fmt::Display for Broker {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "MQTT at {}:{}", self.host, self.port)
    }
}

fn filters(stated: &MqttSourceSettings, section: &Section) -> Result<BTreeSet<String>> {
    let prefix = match &stated.group_id {
        Some(group) => format!("$share/{group}/"),
        None => String::new(),
    };
    let topics = stated.topics.iter();
    let filters: BTreeSet<_> = topics.map(|topic| format!("{prefix}{topic}")).collect();
    if filters.is_empty() || !filters.iter().all(|filter| rumqttc::valid_filter(filter)) {
        return Err(section.error(
            "topics",
            "set a valid MQTT topic filter, such as topics = [\"acme/#\"]",
        ));
    }
    Ok(filters)
}

struct ClientIds {
    current: String,
    other_default: Option<String>,
}

fn client_ids(stated: &MqttSourceSettings, feed: &FeedContext, is_shared: bool) -> ClientIds {
    let id = stated.client_id.as_deref().unwrap_or_default().trim();
    if !id.is_empty() {
        return ClientIds {
            current: id.to_owned(),
            other_default: None,
        };
    }
    // The nodes that share a subscription each need a session of their own.
    let system = rustix::system::uname();
    let host = system.nodename().to_string_lossy();
    let with_host = format!("geosluice-{}-{host}", feed.name);
    let plain = format!("geosluice-{}", feed.name.trim_end());
    if is_shared {
        ClientIds {
            current: with_host,
            other_default: Some(plain),
        }
    } else {
        ClientIds {
            current: plain,
            other_default: Some(with_host),
        }
    }
}

fn rotating_login(auth: &Auth, section: &Section) -> Result<Rotating<Option<Login>>> {
    auth.check_no_oauth(section)?;
    let auth = auth.clone();
    let section = section.clone();
    Rotating::new(auth.has_login_file(), move || login(&auth, &section))
}

fn login(auth: &Auth, section: &Section) -> Result<Option<Login>> {
    let Some(username) = &auth.username else {
        return Ok(None);
    };
    let username = username.reveal(section, "auth")?;
    let password = match &auth.password {
        Some(password) => password.reveal(section, "auth")?,
        None => String::new(),
    };
    Ok(Some(Login::new(username, password)))
}

fn brokers(stated: &MqttSourceSettings, section: &Section) -> Result<Vec<Broker>> {
    if stated.brokers.is_empty() {
        return Err(section.error(
            "brokers",
            "set at least one broker, such as brokers = [\"localhost:1883\"]",
        ));
    }
    let tls = Tls::of(&stated.auth, &section.table("auth"))?;
    let urls = stated.brokers.iter();
    urls.map(|url| broker(&stated.auth, section, url, &tls))
        .collect()
}

fn broker(auth: &Auth, section: &Section, url: &str, tls: &Tls) -> Result<Broker> {
    let (scheme, address) = url.split_once("://").unwrap_or(("", url));
    let is_tls_implied =
        ["ssl", "mqtts", "tls"].contains(&scheme) || auth.password.is_some() || tls.is_stated();
    let has_tls = auth.tls.unwrap_or(is_tls_implied);

    let default_port = if has_tls { "8883" } else { "1883" };
    let address = address.trim_end_matches('/');
    let (host, port) = address.rsplit_once(':').unwrap_or((address, default_port));
    let is_supported = !host.contains('@') && !scheme.starts_with("ws");
    let port = match port.parse() {
        Ok(port) if is_supported => port,
        _ => {
            let message = "use the form host:port, and put the credentials in [source.auth]";
            return Err(section.error("brokers", message));
        }
    };

    let tls = if has_tls {
        Some(tls.connector()?.build().or_config("TLS")?)
    } else {
        None
    };
    Ok(Broker {
        host: host.to_owned(),
        port,
        tls,
    })
}
