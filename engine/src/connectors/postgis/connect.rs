//! Connections to PostgreSQL, and what its errors mean here.

use postgres::Client;
use postgres::error::SqlState;

use super::PostgisSettings;
use super::conninfo::{Conninfo, EXAMPLE};
use super::endpoint::Endpoint;
use super::environment::{self, PasswordFile};
use super::parameters::{self, Host};
use super::ssl::Ssl;
use crate::connectors::sink::SinkContext;
use crate::error::{Error, Result};
use crate::settings::{Auth, Section};

/// A frozen writer loses its transaction, and with it its locks. One that waits for a lock gives up before our own
/// deadline, so that no abandoned connections queue up behind that lock.
const SETTINGS: &str =
    "SET LOCAL idle_in_transaction_session_timeout = '15s'; SET LOCAL lock_timeout = '20s'";

#[derive(Clone)]
pub struct Server {
    endpoints: Vec<Endpoint>,
    shuffles_hosts: bool,
}

impl Server {
    /// With no `sslmode`, a server on another machine must prove its name by TLS.
    pub fn new(settings: &PostgisSettings, context: &SinkContext) -> Result<Self> {
        let refuse = |why: String| context.section.error("url", why);
        let info = read_conninfo(settings, context)?;
        let hosts = parameters::hosts(&info).map_err(refuse)?;
        let session = parameters::session(&info).map_err(refuse)?;
        let login_timeout = parameters::login_timeout(&info).map_err(refuse)?;
        let is_local = hosts.iter().all(Host::is_local);
        let ssl = Ssl::new(&info, &settings.auth, is_local, &context.section)?;
        if ssl.verifies_host_name() && hosts.iter().any(|host| host.name.is_empty()) {
            return Err(refuse(
                "hostaddr needs a host, to verify the server's certificate against".into(),
            ));
        }
        let login = Login::new(&settings.auth, &context.section, &info)?;
        let endpoint = |host: Host| {
            let mut session = session.clone();
            session.user(&login.user);
            if let Some(password) = login.password_for(&host) {
                session.password(password);
            }
            Endpoint::new(host, session, ssl.clone(), login_timeout)
        };
        Ok(Self {
            endpoints: hosts.into_iter().map(endpoint).collect(),
            shuffles_hosts: parameters::shuffles_hosts(&info).map_err(refuse)?,
        })
    }

    /// Tries each host in turn. The failure is transient if that of any host is.
    pub fn connect(&self) -> Result<Client> {
        if let [only] = &self.endpoints[..] {
            return only.connect();
        }
        let mut endpoints: Vec<_> = (1..).zip(&self.endpoints).collect();
        if self.shuffles_hosts {
            fastrand::shuffle(&mut endpoints);
        }
        let mut failures = Vec::new();
        let mut is_transient = false;
        for (number, endpoint) in endpoints {
            let error = match endpoint.connect() {
                Ok(client) => return Ok(client),
                Err(error) => error,
            };
            is_transient |= matches!(error, Error::Transient(_));
            // By number, since a badly escaped password may be read as a host.
            failures.push(format!("host {number}: {error}"));
        }
        if is_transient {
            Err(Error::Transient(failures.join("; ")))
        } else {
            Err(Error::Failed(failures.join("; ")))
        }
    }
}

/// The server, the database and the table, as the feed file names them.
pub fn address(settings: &PostgisSettings, context: &SinkContext) -> Result<String> {
    let info = read_conninfo(settings, context)?;
    let parts =
        ["host", "hostaddr", "port", "user", "dbname"].map(|key| info.get(key).unwrap_or_default());
    // A badly escaped password may have been read as one of them.
    let server = crate::support::text::short_digest(&parts.join(" "));
    Ok(format!(
        "{server}/{}",
        settings.table.as_deref().unwrap_or_default()
    ))
}

/// The server and the database of a connection string, without its login. It is empty if that cannot be read.
pub fn server_name(url: &str) -> String {
    let info = Conninfo::parse(url).unwrap_or_default();
    let keys = ["service", "host", "hostaddr", "port", "dbname"];
    keys.map(|key| info.stated(key).unwrap_or_default())
        .join(" ")
}

/// `sink.url`, completed by the service that it names.
fn read_conninfo(settings: &PostgisSettings, context: &SinkContext) -> Result<Conninfo> {
    let refuse = |why: String| context.section.error("url", why);
    let Some(url) = &settings.url else {
        return Err(refuse(EXAMPLE.into()));
    };
    let url = url.reveal(&context.section, "url")?;
    let mut info = Conninfo::parse(&url).map_err(refuse)?;
    if let Some(name) = info.get("service") {
        let service = environment::service(name).map_err(refuse)?;
        info.fill_from(service);
    }
    parameters::refuse_unsupported(&info).map_err(refuse)?;
    environment::warn_of_ignored_variables(&info, &context.feed.name);
    Ok(info)
}

/// Who logs in: by `[sink.auth]`, or else the URL, or else libpq's defaults.
struct Login {
    user: String,
    database: String,
    password: Option<String>,
    password_file: Option<PasswordFile>,
}

impl Login {
    fn new(auth: &Auth, section: &Section, info: &Conninfo) -> Result<Self> {
        let user = match (&auth.username, info.get("user")) {
            (Some(name), _) => name.reveal(section, "auth.username")?,
            (None, Some(name)) => name.into(),
            (None, None) => {
                whoami::username().map_err(|_| section.error("url", "name the user"))?
            }
        };
        let password = match (&auth.password, info.get("password")) {
            (Some(text), _) => Some(text.reveal(section, "auth.password")?),
            (None, Some(text)) => Some(text.into()),
            (None, None) => environment::variable("PGPASSWORD"),
        };
        let password_file = match password {
            Some(_) => None,
            None => PasswordFile::read(info, section),
        };
        Ok(Self {
            database: info.get("dbname").unwrap_or(&user).into(),
            user,
            password,
            password_file,
        })
    }

    fn password_for(&self, host: &Host) -> Option<String> {
        let Some(file) = &self.password_file else {
            return self.password.clone();
        };
        let name = host.name_in_password_file();
        file.find([&name, &host.port.to_string(), &self.database, &self.user])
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
