//! Turns libpq's connection parameters into a list of hosts and a configuration for the `postgres`
//! crate.
//!
//! The TLS parameters are handled in `ssl.rs`. A parameter that the crate cannot honour is refused,
//! and not ignored, if it asks for security or for another kind of connection.

use std::net::IpAddr;
use std::time::Duration;

use postgres::Config;
use postgres::config::{ChannelBinding, TargetSessionAttrs};

use super::conninfo::{Conninfo, ESCAPE_HINT};

const DEFAULT_PORT: u16 = 5432;
const DEFAULT_SOCKET_FOLDER: &str = "/var/run/postgresql";

/// Parameters that the crate does not support, each with the values that are accepted all the same
/// because they demand nothing of it.
const UNSUPPORTED: [(&str, &[&str]); 14] = [
    ("gssencmode", &["disable", "prefer"]),
    ("min_protocol_version", &["3.0"]),
    ("oauth_client_id", &[]),
    ("oauth_client_secret", &[]),
    ("oauth_issuer", &[]),
    ("oauth_scope", &[]),
    ("replication", &["0", "false", "no", "off"]),
    ("requirepeer", &[]),
    ("scram_client_key", &[]),
    ("scram_server_key", &[]),
    ("sslcertmode", &["disable", "allow"]),
    ("sslcrl", &[]),
    ("sslcrldir", &[]),
    ("sslkeylogfile", &[]),
];

const CHANNEL_BINDINGS: [(&str, ChannelBinding); 3] = [
    ("disable", ChannelBinding::Disable),
    ("prefer", ChannelBinding::Prefer),
    ("require", ChannelBinding::Require),
];

/// A sink writes, so it has no use for libpq's values that ask for a standby.
const TARGET_SESSION_ATTRS: [(&str, TargetSessionAttrs); 3] = [
    ("any", TargetSessionAttrs::Any),
    ("read-write", TargetSessionAttrs::ReadWrite),
    ("primary", TargetSessionAttrs::ReadWrite),
];

/// One entry of the lists `host`, `hostaddr` and `port`.
#[derive(Clone)]
pub struct Host {
    /// A host name, an address, or the folder of a socket. It may be empty if there is an
    /// `address`.
    pub name: String,
    /// Where to connect, without looking `name` up.
    pub address: Option<IpAddr>,
    pub port: u16,
}

impl Host {
    fn new(name: &str, address: &str, port: &str) -> Result<Self, String> {
        if name.contains('@') && !name.starts_with('/') {
            return Err(format!("a host cannot contain an @; {ESCAPE_HINT}"));
        }
        let address = match address {
            "" => None,
            text => Some(text.parse().map_err(|_| "hostaddr must be an IP address")?),
        };
        let port = match port {
            "" => DEFAULT_PORT,
            text => parse_port(text)?,
        };
        let name = if name.is_empty() && address.is_none() {
            DEFAULT_SOCKET_FOLDER
        } else {
            name
        };
        Ok(Self {
            name: name.into(),
            address,
            port,
        })
    }

    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.name.starts_with('/')
    }

    /// Whether the connection is known to stay on this machine. With a `hostaddr`, the name proves
    /// nothing.
    pub fn is_local(&self) -> bool {
        let is_loopback =
            self.name == "localhost" || self.name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        self.is_socket() || (self.address.is_none() && is_loopback)
    }

    pub fn name_or_address(&self) -> String {
        match self.address {
            Some(address) if self.name.is_empty() => address.to_string(),
            _ => self.name.clone(),
        }
    }

    /// The name to look up in `.pgpass`, where the default socket goes by `localhost`.
    pub fn name_in_password_file(&self) -> String {
        if self.name == DEFAULT_SOCKET_FOLDER {
            "localhost".into()
        } else {
            self.name_or_address()
        }
    }
}

fn parse_port(text: &str) -> Result<u16, String> {
    match text.trim().parse() {
        Ok(port @ 1..) => Ok(port),
        _ => Err(format!(
            "port must be a number from 1 to 65535; {ESCAPE_HINT}"
        )),
    }
}

/// The hosts to try, of which there is at least one. A single port applies to all of them.
pub fn hosts(info: &Conninfo) -> Result<Vec<Host>, String> {
    let list = |keyword| match info.get(keyword) {
        Some(text) => text.split(',').collect(),
        None => Vec::new(),
    };
    let names: Vec<&str> = list("host");
    let addresses = list("hostaddr");
    let ports = list("port");
    if !names.is_empty() && !addresses.is_empty() && names.len() != addresses.len() {
        return Err("host and hostaddr must have the same number of entries".into());
    }
    let count = names.len().max(addresses.len()).max(1);
    if ports.len() > 1 && ports.len() != count {
        return Err("port must list one port, or one for each host".into());
    }
    let mut hosts = Vec::new();
    for index in 0..count {
        let name = names.get(index).unwrap_or(&"");
        let address = addresses.get(index).unwrap_or(&"");
        let port = ports.get(index).or(ports.first()).unwrap_or(&"");
        hosts.push(Host::new(name, address, port)?);
    }
    Ok(hosts)
}

pub fn refuse_unsupported(info: &Conninfo) -> Result<(), String> {
    for (keyword, harmless) in UNSUPPORTED {
        if let Some(value) = info.get(keyword)
            && !harmless.contains(&value)
        {
            return Err(format!("{keyword} is not supported; see docs/security.md"));
        }
    }
    let Some(methods) = info.get("require_auth") else {
        return Ok(());
    };
    // The client answers whichever method the server asks for, except that channel binding leaves
    // only SCRAM.
    let allows_scram = methods.split(',').any(|method| method == "scram-sha-256");
    if allows_scram && info.get("channel_binding") == Some("require") {
        return Ok(());
    }
    Err(
        "require_auth is not supported, except as scram-sha-256 with channel_binding=require"
            .into(),
    )
}

/// The configuration that all hosts share. The caller adds the user and the password.
pub fn session(info: &Conninfo) -> Result<Config, String> {
    let mut config = Config::new();
    if let Some(name) = info.get("dbname") {
        config.dbname(name);
    }
    if let Some(options) = info.get("options") {
        config.options(options);
    }
    if let Some(binding) = info.choice("channel_binding", &CHANNEL_BINDINGS)? {
        config.channel_binding(binding);
    }
    if let Some(kind) = info.choice("target_session_attrs", &TARGET_SESSION_ATTRS)? {
        config.target_session_attrs(kind);
    }
    let name = info
        .get("application_name")
        .or(info.get("fallback_application_name"));
    config.application_name(name.unwrap_or("geosluice"));
    set_tcp_limits(&mut config, info)?;
    Ok(config)
}

/// With these defaults, a server that has vanished is noticed in about a minute.
fn set_tcp_limits(config: &mut Config, info: &Conninfo) -> Result<(), String> {
    let connect_seconds = positive(info, "connect_timeout")?.unwrap_or(5);
    let idle_seconds = positive(info, "keepalives_idle")?.unwrap_or(20);
    let interval_seconds = positive(info, "keepalives_interval")?.unwrap_or(5);
    let unacknowledged_millis = positive(info, "tcp_user_timeout")?.unwrap_or(60_000);
    config
        .connect_timeout(Duration::from_secs(connect_seconds.into()))
        .keepalives(integer(info, "keepalives")? != Some(0))
        .keepalives_idle(Duration::from_secs(idle_seconds.into()))
        .keepalives_interval(Duration::from_secs(interval_seconds.into()))
        .tcp_user_timeout(Duration::from_millis(unacknowledged_millis.into()));
    let count = positive(info, "keepalives_count")?.or(positive(info, "keepalives_retries")?);
    if let Some(count) = count {
        config.keepalives_retries(count);
    }
    Ok(())
}

/// How long connecting and logging in to one address may take together.
pub fn login_timeout(info: &Conninfo) -> Result<Duration, String> {
    let seconds = positive(info, "connect_timeout")?.unwrap_or(30);
    Ok(Duration::from_secs(seconds.into()))
}

pub fn shuffles_hosts(info: &Conninfo) -> Result<bool, String> {
    let choices = [("disable", false), ("random", true)];
    Ok(info.choice("load_balance_hosts", &choices)? == Some(true))
}

fn integer(info: &Conninfo, keyword: &str) -> Result<Option<i32>, String> {
    let Some(text) = info.get(keyword) else {
        return Ok(None);
    };
    match text.trim().parse() {
        Ok(number) => Ok(Some(number)),
        Err(_) => Err(format!("{keyword} must be a whole number")),
    }
}

/// Zero and less stand for the default, so that no wait is endless.
fn positive(info: &Conninfo, keyword: &str) -> Result<Option<u32>, String> {
    let number = integer(info, keyword)?.filter(|&number| number > 0);
    Ok(number.map(i32::unsigned_abs))
}
