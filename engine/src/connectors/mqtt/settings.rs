//! The `[source]` table of an MQTT feed, checked and with its defaults.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use native_tls::TlsConnector;
use rumqttc::Login;

use super::filter;
use crate::config::Feed;
use crate::error::{Doing, Result};
use crate::tls::Tls;

pub struct Broker {
    pub host: String,
    pub port: u16,
    pub tls: Option<TlsConnector>,
}

pub struct Settings {
    pub feed_name: String,
    /// There is at least one.
    pub brokers: Vec<Broker>,
    pub login: Option<Login>,
    pub client_id: String,
    /// Where the client id is the default: the one that the feed has with `group_id` switched on or
    /// off.
    pub other_default_id: Option<String>,
    /// As they are subscribed to, so with the prefix of a shared subscription.
    pub filters: BTreeSet<String>,
    /// Whether the session ends with the connection.
    pub is_temporary: bool,
    pub fails_on_data_loss: bool,
    pub drain_timeout: Duration,
}

impl Settings {
    pub fn new(feed: &Feed) -> Result<Self> {
        let filters = filters(feed)?;
        let is_shared = filters
            .iter()
            .any(|filter| filter::unshared(filter) != filter);
        let (client_id, other_default_id) = client_ids(feed, is_shared);
        Ok(Self {
            feed_name: feed.name.clone(),
            brokers: brokers(feed)?,
            login: login(feed)?,
            client_id,
            other_default_id,
            filters,
            is_temporary: false,
            fails_on_data_loss: feed.source.fail_on_data_loss.unwrap_or(true),
            drain_timeout: feed.source.drain_timeout(),
        })
    }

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

fn filters(feed: &Feed) -> Result<BTreeSet<String>> {
    let prefix = match &feed.source.group_id {
        Some(group) => format!("$share/{group}/"),
        None => String::new(),
    };
    let topics = feed.source.topics.iter();
    let filters: BTreeSet<_> = topics.map(|topic| format!("{prefix}{topic}")).collect();
    if filters.is_empty() || !filters.iter().all(|filter| rumqttc::valid_filter(filter)) {
        return Err(feed.document.error(
            "source.topics",
            "name an MQTT topic filter, such as topics = [\"acme/#\"]",
        ));
    }
    Ok(filters)
}

/// Returns `client_id` and `other_default_id`.
fn client_ids(feed: &Feed, is_shared: bool) -> (String, Option<String>) {
    let stated = feed.source.client_id.as_deref().unwrap_or_default().trim();
    if !stated.is_empty() {
        return (stated.to_owned(), None);
    }
    // The nodes that share a subscription each need a session of their own.
    let system = rustix::system::uname();
    let host = system.nodename().to_string_lossy();
    let with_host = format!("geosluice-{}-{host}", feed.name);
    let plain = format!("geosluice-{}", feed.name.trim_end());
    if is_shared {
        (with_host, Some(plain))
    } else {
        (plain, Some(with_host))
    }
}

fn login(feed: &Feed) -> Result<Option<Login>> {
    let auth = &feed.source.auth;
    let Some(username) = &auth.username else {
        return Ok(None);
    };
    let username = username.reveal(&feed.document, "source.auth")?;
    let password = match &auth.password {
        Some(password) => password.reveal(&feed.document, "source.auth")?,
        None => String::new(),
    };
    Ok(Some(Login::new(username, password)))
}

fn brokers(feed: &Feed) -> Result<Vec<Broker>> {
    if feed.source.brokers.is_empty() {
        return Err(feed.document.error(
            "source.brokers",
            "name a broker, such as brokers = [\"localhost:1883\"]",
        ));
    }
    let tls = Tls::of(&feed.source.auth, &feed.document, "source.auth")?;
    let urls = feed.source.brokers.iter();
    urls.map(|url| broker(feed, url, &tls)).collect()
}

fn broker(feed: &Feed, url: &str, tls: &Tls) -> Result<Broker> {
    let auth = &feed.source.auth;
    let (scheme, address) = url.split_once("://").unwrap_or(("", url));
    let is_tls_implied =
        ["ssl", "mqtts", "tls"].contains(&scheme) || auth.password.is_some() || tls.is_stated();
    let has_tls = auth.tls.unwrap_or(is_tls_implied);

    let default_port = if has_tls { "8883" } else { "1883" };
    let address = address.trim_end_matches('/');
    let (host, port) = address.rsplit_once(':').unwrap_or((address, default_port));
    let is_supported = !host.contains('@') && !scheme.starts_with("ws");
    let Some(port) = port.parse().ok().filter(|_| is_supported) else {
        return Err(feed.document.error(
            "source.brokers",
            "write host:port, and the login in [source.auth]",
        ));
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
