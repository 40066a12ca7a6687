//! Connections to PostgreSQL, and what its errors mean here.

use std::time::Duration;

use postgres::config::{Host, SslMode};
use postgres::error::SqlState;
use postgres::{Client, Config};
use postgres_native_tls::MakeTlsConnector;
use regex::{Captures, Regex};

use crate::config::{Auth, Feed};
use crate::error::{Doing, Error, Result};
use crate::tls::Tls;

/// A frozen writer loses its transaction, and with it its locks, after this long.
const SETTINGS: &str = "SET LOCAL idle_in_transaction_session_timeout = '15s'";

#[derive(Clone)]
pub struct Server {
    config: Config,
    tls: MakeTlsConnector,
}

impl Server {
    /// With no `sslmode`, a server on another machine must prove its name by TLS.
    pub fn new(feed: &Feed) -> Result<Self> {
        let (document, mut auth) = (&feed.document, Auth::clone(&feed.sink.auth));
        let refuse = |why: &str| document.error("sink.url", why);
        let example = "name the database, such as url = \"postgresql://user@host/database\"; escape @, : and / in a password as %40, %3A and %2F";
        let url = feed
            .sink
            .url
            .as_ref()
            .ok_or_else(|| refuse(example))?
            .reveal(document, "sink.url")?;
        let mut mode = None;
        let tls_keys = Regex::new(r"\b(sslmode|sslrootcert|sslcert|sslkey)=([^&\s]*)&?")
            .expect("this is a regex");
        let url = tls_keys.replace_all(
            url.trim().trim_start_matches("jdbc:"),
            |found: &Captures| {
                let value = percent_encoding::percent_decode_str(found[2].trim_matches('\''))
                    .decode_utf8_lossy()
                    .into_owned();
                match &found[1] {
                    "sslmode" => mode = Some(value),
                    "sslrootcert" if value == "system" => mode = Some("verify-full".into()),
                    "sslrootcert" => _ = auth.ca.get_or_insert(value),
                    "sslcert" => _ = auth.keystore.get_or_insert(value),
                    _ => _ = auth.key.get_or_insert(value),
                }
                ""
            },
        );
        let mut config: Config = url
            .trim_end_matches(['?', '&'])
            .parse()
            .map_err(|_| refuse(example))?;
        if config.get_hosts().is_empty() {
            config.host_path("/var/run/postgresql");
        }
        auth.username
            .as_ref()
            .map(|name| {
                name.reveal(document, "sink.auth.username")
                    .map(|name| _ = config.user(&name))
            })
            .transpose()?;
        auth.password
            .as_ref()
            .map(|text| {
                text.reveal(document, "sink.auth.password")
                    .map(|text| _ = config.password(text))
            })
            .transpose()?;
        let tls = Tls::of(&auth, document, "sink.auth")?;
        let is_near = |host: &Host| !matches!(host, Host::Tcp(name) if name != "localhost" && !name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()));
        let is_local = config.get_hosts().iter().all(is_near)
            && config.get_hostaddrs().is_empty()
            && !tls.is_stated();
        let usual = if is_local { "prefer" } else { "verify-full" };
        // As in libpq, `require` checks the authority only if one is named.
        let (ssl_mode, checks_authority, checks_name) =
            match (auth.tls, mode.as_deref().unwrap_or(usual)) {
                (Some(false), _) | (None, "disable") => (SslMode::Disable, false, false),
                (None, "allow" | "prefer") => (SslMode::Prefer, false, false),
                (_, "require") => (SslMode::Require, !tls.authorities.is_empty(), false),
                (_, "verify-ca") => (SslMode::Require, true, false),
                (Some(true), _) | (_, "verify-full") => (SslMode::Require, true, true),
                _ => {
                    return Err(refuse(
                        "sslmode must be disable, prefer, require, verify-ca or verify-full",
                    ));
                }
            };
        let connector = tls
            .connector()?
            .danger_accept_invalid_certs(!checks_authority)
            .danger_accept_invalid_hostnames(!checks_name)
            .build();
        let patience = config
            .get_connect_timeout()
            .copied()
            .unwrap_or(Duration::from_secs(5));
        config.ssl_mode(ssl_mode).connect_timeout(patience);
        config
            .keepalives_idle(Duration::from_secs(20))
            .keepalives_interval(Duration::from_secs(5))
            .tcp_user_timeout(Duration::from_secs(60));
        let name = config
            .get_application_name()
            .unwrap_or("geosluice")
            .to_owned();
        config.application_name(&name);
        Ok(Self {
            config,
            tls: MakeTlsConnector::new(connector.or_config("TLS")?),
        })
    }

    pub fn connect(&self) -> Result<Client> {
        Ok(self.config.connect(self.tls.clone())?)
    }
}

pub fn begin(client: &mut Client) -> Result<postgres::Transaction<'_>> {
    let mut transaction = client.transaction()?;
    transaction.batch_execute(SETTINGS)?;
    Ok(transaction)
}

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Self {
        // Connections, rollbacks, resources, locks, shutdowns, I/O, and a server that has become a standby.
        const PASSING: [&str; 7] = ["08", "40", "53", "55P03", "57", "58", "25"];
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| {
            cause.source()
        });
        let text = format!(
            "PostgreSQL: {}",
            causes
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(": ")
        );
        match error.as_db_error() {
            Some(said)
                if PASSING
                    .iter()
                    .any(|class| said.code().code().starts_with(class)) =>
            {
                Self::Transient(format!("PostgreSQL: {}", said.message()))
            }
            Some(said) if said.code() == &SqlState::UNIQUE_VIOLATION => Self::Failed(format!(
                "PostgreSQL: {}; each sink.mode needs its own table, as `latest` has one row a track",
                said.message()
            )),
            Some(said) => Self::Failed(format!("PostgreSQL: {}", said.message())),
            None if text.contains("certificate") || text.contains("does not support TLS") => {
                Self::Failed(format!("{text}; set sink.auth.ca, or sslmode in the URL"))
            }
            None => Self::Transient(text),
        }
    }
}

/// Makes any text one name.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
