//! Opens connections to PostgreSQL, and sorts its errors into transient and permanent ones.

use std::sync::Arc;

use postgres::Client;
use postgres::error::DbError;

use super::access::{Access, read_conninfo};
use super::conninfo::Conninfo;
use super::endpoint::Endpoint;
use super::login::Login;
use super::parameters::{self, Host};
use super::ssl::Ssl;
use crate::error::{Error, Result};
use crate::settings::Rotating;

/// The hosts that a connection string names, any of which may serve the database.
#[derive(Clone)]
pub struct Server {
    endpoints: Vec<Endpoint>,
    shuffles_hosts: bool,
    login: Arc<Rotating<Login>>,
}

impl Server {
    /// With no `sslmode`, a server on another machine must prove its name by TLS.
    pub fn new(access: &Access) -> Result<Self> {
        let refuse = |why: String| access.section.error("url", why);
        let info = read_conninfo(access)?;
        let hosts = parameters::hosts(&info).map_err(refuse)?;
        let session = parameters::session(&info).map_err(refuse)?;
        let login_timeout = parameters::login_timeout(&info).map_err(refuse)?;
        let is_local = hosts.iter().all(Host::is_local);
        let ssl = Ssl::new(&info, access.auth, is_local, access.section)?;
        if ssl.verifies_host_name() && hosts.iter().any(|host| host.name.is_empty()) {
            return Err(refuse(
                "hostaddr needs a host, to verify the server's certificate against".into(),
            ));
        }
        let endpoint = |host| Endpoint::new(host, session.clone(), ssl.clone(), login_timeout);
        Ok(Self {
            endpoints: hosts.into_iter().map(endpoint).collect(),
            shuffles_hosts: parameters::shuffles_hosts(&info).map_err(refuse)?,
            login: Arc::new(Login::rotating(access, info)?),
        })
    }

    /// Credentials that have worked, and are in a file, are probably being rotated when the server rejects them. That
    /// failure is transient.
    pub fn connect(&self) -> Result<Client> {
        let client = self.connect_to_any(&self.login.current(), self.login.may_be_rotating())?;
        self.login.note_accepted();
        Ok(client)
    }

    /// Tries each host in turn. The failure is transient if that of any host is.
    fn connect_to_any(&self, login: &Login, may_be_rotating: bool) -> Result<Client> {
        if let [only] = &self.endpoints[..] {
            return only.connect(login, may_be_rotating);
        }
        let mut endpoints: Vec<_> = (1..).zip(&self.endpoints).collect();
        if self.shuffles_hosts {
            fastrand::shuffle(&mut endpoints);
        }
        let mut failures = Vec::new();
        let mut is_transient = false;
        for (number, endpoint) in endpoints {
            let error = match endpoint.connect(login, may_be_rotating) {
                Ok(client) => return Ok(client),
                Err(error) => error,
            };
            is_transient |= matches!(error, Error::Transient(_));
            // The host's name is not shown, since a badly escaped password may have been read as one.
            failures.push(format!("host {number}: {error}"));
        }
        if is_transient {
            Err(Error::Transient(failures.join("; ")))
        } else {
            Err(Error::Failed(failures.join("; ")))
        }
    }
}

/// Identifies the server, the database and the table that the feed file names, without connecting.
pub fn address(access: &Access, table: &str) -> Result<String> {
    let info = read_conninfo(access)?;
    let parts =
        ["host", "hostaddr", "port", "user", "dbname"].map(|key| info.get(key).unwrap_or_default());
    // A badly escaped password may have been read as one of these, so only a digest is kept.
    let server = crate::support::text::short_digest(&parts.join(" "));
    Ok(format!("{server}/{table}"))
}

/// The server and the database of a connection string, without its login. It is empty if that cannot be read.
pub fn server_name(url: &str) -> String {
    let info = Conninfo::parse(url).unwrap_or_default();
    let keys = ["service", "host", "hostaddr", "port", "dbname"];
    keys.map(|key| info.stated(key).unwrap_or_default())
        .join(" ")
}

/// The SQLSTATE classes and codes of errors that may go away by themselves.
const TRANSIENT_SQL_STATES: [&str; 8] = [
    "08",    // connection exception
    "40",    // transaction rollback
    "53",    // insufficient resources
    "55P03", // lock not available
    "57",    // operator intervention, such as a shutdown
    "58",    // system error, such as of I/O
    "25",    // invalid transaction state, as on a server that has become a standby
    "42P05", // a statement that another client has left in a pool, on a connection that the pooler now closes
];

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Self {
        match error.as_db_error() {
            Some(reported) => server_error(reported),
            None => client_error(&error),
        }
    }
}

fn server_error(error: &DbError) -> Error {
    let text = format!("PostgreSQL: {}", error.message());
    let code = error.code().code();
    if TRANSIENT_SQL_STATES
        .iter()
        .any(|prefix| code.starts_with(prefix))
    {
        Error::Transient(text)
    } else if let Some(detail) = error.detail() {
        Error::Failed(format!("{text}. {}", detail.trim_end_matches('.')))
    } else {
        Error::Failed(text)
    }
}

/// An error that the server did not report is transient, unless TLS is set up wrongly.
fn client_error(error: &postgres::Error) -> Error {
    let mut text = format!("PostgreSQL: {error}");
    let mut next_cause = std::error::Error::source(error);
    while let Some(cause) = next_cause {
        text += &format!(": {cause}");
        next_cause = cause.source();
    }
    if text.contains("certificate") || text.contains("does not support TLS") {
        Error::Failed(format!("{text}; set auth.ca, or sslmode in the URL"))
    } else {
        Error::Transient(text)
    }
}

/// Quotes any text as one SQL identifier.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Quotes any text as one SQL string, whatever `standard_conforming_strings` is.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}
