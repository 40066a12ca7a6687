//! Connects to one host of a connection string, at each of its addresses, within a time limit.

use std::net::{IpAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use postgres::config::SslMode;
use postgres::error::SqlState;
use postgres::{Client, Config};

use super::parameters::Host;
use super::ssl::Ssl;
use crate::error::{Doing, Error, Result};

/// A login that has timed out keeps its thread and its socket until the server answers or hangs up.
const ABANDONED_LOGINS_MAX: usize = 32;

#[derive(Clone)]
pub struct Endpoint {
    host: Host,
    /// All but the host and TLS.
    session: Config,
    ssl: Ssl,
    login_timeout: Duration,
    abandoned_logins: Arc<Mutex<Vec<JoinHandle<()>>>>,
}

impl Endpoint {
    pub fn new(host: Host, session: Config, ssl: Ssl, login_timeout: Duration) -> Self {
        Self {
            host,
            session,
            ssl,
            login_timeout,
            abandoned_logins: Arc::default(),
        }
    }

    pub fn connect(&self) -> Result<Client> {
        let mut config = self.session.clone();
        config
            .host(&self.host.name_or_address())
            .port(self.host.port);
        // As in libpq, a socket has no TLS, whatever `sslmode` says.
        if self.host.is_socket() {
            return self.log_in_in_time(config, SslMode::Disable, None);
        }
        config.ssl_negotiation(self.ssl.negotiation);
        let (first, fallback) = self.ssl.attempts();
        let mut failures = Vec::new();
        for address in self.addresses()? {
            let mut config = config.clone();
            config.hostaddr(address);
            match self.log_in_in_time(config, first, fallback) {
                Err(Error::Transient(why)) => failures.push(why),
                answer => return answer,
            }
        }
        failures.dedup();
        Err(Error::Transient(failures.join("; ")))
    }

    fn addresses(&self) -> Result<Vec<IpAddr>> {
        if let Some(address) = self.host.address {
            return Ok(vec![address]);
        }
        let found = (self.host.name.as_str(), self.host.port)
            .to_socket_addrs()
            .or_retry("PostgreSQL")?;
        Ok(found.map(|address| address.ip()).collect())
    }

    /// The crate limits only the TCP handshake, and would wait for ever on a server that accepts and says nothing.
    fn log_in_in_time(
        &self,
        config: Config,
        first: SslMode,
        fallback: Option<SslMode>,
    ) -> Result<Client> {
        let timed_out = || Error::Transient("PostgreSQL: the login timed out".into());
        if self.count_abandoned_logins() >= ABANDONED_LOGINS_MAX {
            return Err(timed_out());
        }
        let (sender, receiver) = mpsc::channel();
        let ssl = self.ssl.clone();
        let thread = std::thread::Builder::new()
            .name("postgres-login".into())
            .spawn(move || drop(sender.send(log_in(config, &ssl, first, fallback))))
            .or_retry("PostgreSQL")?;
        if let Ok(answer) = receiver.recv_timeout(self.login_timeout) {
            return answer;
        }
        self.abandoned_logins.lock().unwrap().push(thread);
        Err(timed_out())
    }

    fn count_abandoned_logins(&self) -> usize {
        let mut threads = self.abandoned_logins.lock().unwrap();
        threads.retain(|thread| !thread.is_finished());
        threads.len()
    }
}

fn log_in(
    mut config: Config,
    ssl: &Ssl,
    first: SslMode,
    fallback: Option<SslMode>,
) -> Result<Client> {
    let mut attempt = |mode| config.ssl_mode(mode).connect(ssl.connector.clone());
    let error = match attempt(first) {
        Ok(client) => return Ok(client),
        Err(error) => error,
    };
    let Some(mode) = fallback.filter(|_| may_depend_on_tls(&error)) else {
        return Err(login_error(error));
    };
    attempt(mode).map_err(|second| {
        if may_depend_on_tls(&second) {
            login_error(error)
        } else {
            login_error(second)
        }
    })
}

/// The handshake failed, or `pg_hba.conf` has no line for this kind of connection.
fn may_depend_on_tls(error: &postgres::Error) -> bool {
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
        || std::error::Error::source(error).is_some_and(|cause| cause.is::<native_tls::Error>())
}

/// A missing password or channel binding will not pass with time. The crate tells those only by its text.
fn login_error(error: postgres::Error) -> Error {
    let is_lasting =
        ["invalid configuration", "authentication error"].contains(&&*error.to_string());
    match Error::from(error) {
        Error::Transient(why) if is_lasting => Error::Failed(why),
        other => other,
    }
}
