//! Finds the user and the password for a connection to PostgreSQL, as libpq would.

use super::access::{Access, read_conninfo};
use super::conninfo::Conninfo;
use super::environment::{self, PasswordFile};
use super::parameters::Host;
use crate::error::Result;
use crate::settings::{Auth, Rotating, Secret, Section};

/// The parameters that choose the server. Credentials are sent only to the one they were read for.
const SERVER_PARAMETERS: [&str; 3] = ["host", "hostaddr", "port"];

/// Each part comes from `auth`, or else the URL, or else libpq's defaults.
#[derive(Clone)]
pub struct Login {
    pub user: String,
    database: String,
    password: Option<String>,
    password_file: Option<PasswordFile>,
}

impl Login {
    /// `first` is the connection string as it was read at the start.
    pub fn rotating(access: &Access, first: Conninfo) -> Result<Rotating<Self>> {
        access.auth.check_no_oauth(access.section)?;
        let first_login = Self::new(access.auth, access.section, &first)?;
        let is_from_file = access.auth.has_login_file()
            || access.url.is_some_and(Secret::is_file)
            || first.get("service").is_some()
            || first_login.password_file.is_some();
        let url = access.url.cloned();
        let auth = access.auth.clone();
        let section = access.section.clone();
        let feed_name = access.feed_name.to_owned();
        Rotating::new(is_from_file, move || {
            let info = read_conninfo(&Access {
                url: url.as_ref(),
                auth: &auth,
                section: &section,
                feed_name: &feed_name,
            })?;
            let login = Self::new(&auth, &section, &info)?;
            let has_moved = SERVER_PARAMETERS
                .iter()
                .any(|name| info.get(name) != first.get(name));
            // With no `dbname`, another user means another database.
            if has_moved || login.database != first_login.database {
                return Err(section.error(
                    "url",
                    "the server or the database has changed, which needs a reload",
                ));
            }
            Ok(login)
        })
    }

    fn new(auth: &Auth, section: &Section, info: &Conninfo) -> Result<Self> {
        let user = match (&auth.username, info.get("user")) {
            (Some(name), _) => name.reveal(section, "auth.username")?,
            (None, Some(name)) => name.into(),
            (None, None) => {
                whoami::username().map_err(|_| section.error("url", "set the user name"))?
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

    pub fn password_for(&self, host: &Host) -> Option<String> {
        let Some(file) = &self.password_file else {
            return self.password.clone();
        };
        let name = host.name_in_password_file();
        file.find(&name, &host.port.to_string(), &self.database, &self.user)
    }
}
