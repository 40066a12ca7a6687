//! Reads what libpq takes from outside the connection string: environment variables, the service file and the
//! password file.
//!
//! Variables and the password file may supply a password. They never choose the server or how it is verified, so a feed
//! writes to the same place from every shell.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::conninfo::Conninfo;
use crate::observe::log;
use crate::settings::Section;

/// Variables by which libpq would choose or verify the server, each with its parameter.
const IGNORED_VARIABLES: [(&str, &str); 19] = [
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGPORT", "port"),
    ("PGDATABASE", "dbname"),
    ("PGUSER", "user"),
    ("PGSERVICE", "service"),
    ("PGOPTIONS", "options"),
    ("PGSSLMODE", "sslmode"),
    ("PGREQUIRESSL", "sslmode"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLKEY", "sslkey"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGGSSENCMODE", "gssencmode"),
];

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A file below the home folder, if it exists.
pub fn home_file(name: &str) -> Option<PathBuf> {
    let path = std::path::absolute(std::env::home_dir()?.join(name)).ok()?;
    if path.exists() { Some(path) } else { None }
}

pub fn warn_of_ignored_variables(info: &Conninfo, feed: &str, url_key: &str) {
    for (name, keyword) in IGNORED_VARIABLES {
        if variable(name).is_some() && info.stated(keyword).is_none() {
            log::warn_once(format!(
                "{feed}: {name} is ignored; put {keyword} in {url_key}"
            ));
        }
    }
}

/// The parameters of a service, from the user's file or else the system's.
pub fn service(name: &str, section: &Section) -> Result<Conninfo, String> {
    let user_file = variable("PGSERVICEFILE")
        .map(PathBuf::from)
        .or_else(|| home_file(".pg_service.conf"));
    let system_file = variable("PGSYSCONFDIR")
        .map(|folder| Path::new(&folder).join("pg_service.conf"))
        .filter(|path| path.exists());
    for path in user_file.into_iter().chain(system_file) {
        // This makes it one of the feed's files, whose changes a reload applies.
        let path = section.resolve(std::path::absolute(&path).unwrap_or(path));
        let text = std::fs::read_to_string(&path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let found = find_service(&text, name).map_err(|why| format!("{}:{why}", path.display()))?;
        if let Some(info) = found {
            return Ok(info);
        }
    }
    Err("the service is not defined in ~/.pg_service.conf, PGSERVICEFILE or PGSYSCONFDIR".into())
}

/// Reads the section `[name]` of a service file. An error starts with its line number.
fn find_service(text: &str, name: &str) -> Result<Option<Conninfo>, String> {
    let heading = format!("[{name}]");
    let mut lines = (1..).zip(text.lines().map(str::trim));
    if !lines.any(|(_, line)| line.starts_with(&heading)) {
        return Ok(None);
    }
    let mut info = Conninfo::default();
    for (number, line) in lines.take_while(|(_, line)| !line.starts_with('[')) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let setting = service_setting(line).map_err(|why| format!("{number}: {why}"))?;
        // Here, unlike in a connection string, the first value wins.
        info.fill_from(setting);
    }
    Ok(Some(info))
}

fn service_setting(line: &str) -> Result<Conninfo, String> {
    let (name, value) = line.split_once('=').ok_or("write keyword=value")?;
    if name == "service" {
        return Err("a service cannot refer to another service".into());
    }
    let mut setting = Conninfo::default();
    setting.set(name, value.into())?;
    Ok(setting)
}

/// Lines of `host:port:database:user:password`.
#[derive(Clone)]
pub struct PasswordFile(String);

impl PasswordFile {
    /// As in libpq, a file that is missing, or that others have access to, gives no password.
    pub fn read(info: &Conninfo, section: &Section) -> Option<Self> {
        let path = info
            .get("passfile")
            .map(|path| section.resolve(path))
            .or_else(|| variable("PGPASSFILE").map(PathBuf::from))
            .or_else(|| home_file(".pgpass"))?;
        let metadata = path.metadata().ok()?;
        if !metadata.is_file() {
            return None;
        }
        if metadata.permissions().mode() & 0o077 != 0 {
            log::warn_once(format!(
                "{} is ignored, because other users have access to it; run chmod 600 on it",
                path.display()
            ));
            return None;
        }
        let bytes = std::fs::read(path).ok()?;
        Some(Self(String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// The password on the first line that matches. A `*` in the file matches anything.
    pub fn find(&self, host: &str, port: &str, database: &str, user: &str) -> Option<String> {
        let login = [host, port, database, user];
        self.0
            .lines()
            .filter(|line| !line.starts_with('#'))
            .find_map(|line| password_on(line, login))
    }
}

/// The line's last field, if those before it match `login`.
fn password_on(mut line: &str, login: [&str; 4]) -> Option<String> {
    for wanted in login {
        let (field, rest) = split_field(line);
        let is_wildcard = line.starts_with("*:");
        if field != wanted && !is_wildcard {
            return None;
        }
        line = rest?;
    }
    Some(split_field(line).0)
}

/// The text before the first colon that no backslash escapes, and the text after that colon.
fn split_field(line: &str) -> (String, Option<&str>) {
    let mut field = String::new();
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match c {
            ':' => return (field, Some(chars.as_str())),
            '\\' => field.push(chars.next().unwrap_or(c)),
            _ => field.push(c),
        }
    }
    (field, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_line_gives_the_password() {
        let lines = ["\\*:*:*:*:star", "db:5432:*:ann:a\\:b", "*:*:*:ann:other"];
        let file = PasswordFile(lines.join("\n"));
        assert_eq!(file.find("db", "5432", "gis", "ann").unwrap(), "a:b");
        assert_eq!(file.find("db", "5433", "gis", "ann").unwrap(), "other");
        assert_eq!(file.find("db", "5432", "gis", "bob"), None);
    }
}
