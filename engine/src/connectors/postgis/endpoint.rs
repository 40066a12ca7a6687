//! Connects and logs in to one host of a connection string, within a time limit.
//!
//! As libpq does, it tries each of the host's addresses in turn. With `sslmode` set to `allow` or
//! `prefer`, it may try an address twice, once with TLS and once without.

use std::net::{IpAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use postgres::config::SslMode;
use postgres::error::{DbError, SqlState};
use postgres::{Client, Config};

use super::login::Login;
use super::parameters::Host;
use super::ssl::Ssl;
use crate::error::{Doing, Error, Result};

/// A login that has timed out keeps its thread and its socket until the server answers or hangs up.
const ABANDONED_LOGINS_MAX: usize = 32;

#[derive(Clone)]
pub struct Endpoint {
    host: Host,
    /// The whole configuration, except for the host, the login and TLS.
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

    /// If the credentials `may_be_rotating`, their rejection is a transient error.
    pub fn connect(&self, login: &Login, may_be_rotating: bool) -> Result<Client> {
        let mut config = self.session.clone();
        config.user(&login.user);
        if let Some(password) = login.password_for(&self.host) {
            config.password(password);
        }
        config
            .host(&self.host.name_or_address())
            .port(self.host.port);
        // As in libpq, a Unix socket has no TLS, whatever `sslmode` says.
        if self.host.is_socket() {
            return self.log_in_with_timeout(config, SslMode::Disable, None, may_be_rotating);
        }
        config.ssl_negotiation(self.ssl.negotiation);
        let (first, fallback) = self.ssl.attempts();
        let mut failures = Vec::new();
        for address in self.addresses()? {
            let mut config = config.clone();
            config.hostaddr(address);
            match self.log_in_with_timeout(config, first, fallback, may_be_rotating) {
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

    /// Logs in on a thread of its own. The `postgres` crate limits only the TCP handshake, and
    /// would wait for ever on a server that accepts the connection and then says nothing.
    fn log_in_with_timeout(
        &self,
        config: Config,
        first: SslMode,
        fallback: Option<SslMode>,
        may_be_rotating: bool,
    ) -> Result<Client> {
        let timed_out = || Error::Transient("PostgreSQL: the login timed out".into());
        if self.count_abandoned_logins() >= ABANDONED_LOGINS_MAX {
            return Err(timed_out());
        }
        let (sender, receiver) = mpsc::channel();
        let ssl = self.ssl.clone();
        let thread = std::thread::Builder::new()
            .name("postgres-login".into())
            .spawn(move || {
                // After the timeout nobody listens, and a late connection is closed.
                let _ = sender.send(log_in(config, &ssl, first, fallback));
            })
            .or_retry("PostgreSQL")?;
        if let Ok(answer) = receiver.recv_timeout(self.login_timeout) {
            return answer.map_err(|error| login_error(error, may_be_rotating));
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

/// Tries the `first` mode, and then the `fallback` if the failure may be due to using TLS or not.
fn log_in(
    mut config: Config,
    ssl: &Ssl,
    first: SslMode,
    fallback: Option<SslMode>,
) -> Result<Client, postgres::Error> {
    let mut attempt = |mode| config.ssl_mode(mode).connect(ssl.connector.clone());
    let first_error = match attempt(first) {
        Ok(client) => return Ok(client),
        Err(error) => error,
    };
    let second_attempt = match fallback {
        Some(mode) if may_depend_on_tls(&first_error) => attempt(mode),
        _ => return Err(first_error),
    };
    match second_attempt {
        // Both modes were refused, and the user preferred the first.
        Err(second_error) if may_depend_on_tls(&second_error) => Err(first_error),
        outcome => outcome,
    }
}

/// Whether the TLS handshake failed, or `pg_hba.conf` has no line for this kind of connection.
fn may_depend_on_tls(error: &postgres::Error) -> bool {
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
        || std::error::Error::source(error).is_some_and(|cause| cause.is::<native_tls::Error>())
}

/// Retrying does not help with a missing password or channel binding. The `postgres` crate gives
/// those errors no code, so they are recognised by their text.
fn login_error(error: postgres::Error, may_be_rotating: bool) -> Error {
    let text = error.to_string();
    let is_permanent = text == "invalid configuration" || text == "authentication error";
    let is_rejection = is_permanent || error.as_db_error().is_some_and(is_rejected_login);
    match Error::from(error) {
        error if is_rejection && may_be_rotating => Error::Transient(error.to_string()),
        Error::Transient(why) if is_permanent => Error::Failed(why),
        other => other,
    }
}

/// The class of "invalid authorization specification", which includes a wrong password.
fn is_rejected_login(error: &DbError) -> bool {
    error.code().code().starts_with("28")
}
