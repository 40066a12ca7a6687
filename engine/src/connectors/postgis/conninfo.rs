//! Parses libpq's connection strings: a URI, a JDBC URL, or `keyword=value` pairs.
//!
//! Any part of the text may be a piece of a badly escaped password, so errors quote no value. A
//! fuzz target compiles this file on its own, so it must not import from the rest of the crate.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

use percent_encoding::percent_decode_str;

/// The parameters of libpq 18, and `keepalives_retries`, which is the `postgres` crate's name for
/// `keepalives_count`.
const KEYWORDS: [&str; 51] = [
    "application_name",
    "channel_binding",
    "client_encoding",
    "connect_timeout",
    "dbname",
    "fallback_application_name",
    "gssdelegation",
    "gssencmode",
    "gsslib",
    "host",
    "hostaddr",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "krbsrvname",
    "load_balance_hosts",
    "max_protocol_version",
    "min_protocol_version",
    "oauth_client_id",
    "oauth_client_secret",
    "oauth_issuer",
    "oauth_scope",
    "options",
    "passfile",
    "password",
    "port",
    "replication",
    "require_auth",
    "requirepeer",
    "scram_client_key",
    "scram_server_key",
    "service",
    "ssl_max_protocol_version",
    "ssl_min_protocol_version",
    "sslcert",
    "sslcertmode",
    "sslcompression",
    "sslcrl",
    "sslcrldir",
    "sslkey",
    "sslkeylogfile",
    "sslmode",
    "sslnegotiation",
    "sslpassword",
    "sslrootcert",
    "sslsni",
    "target_session_attrs",
    "tcp_user_timeout",
    "user",
];

pub const EXAMPLE: &str =
    "set the URL of the database, such as url = \"postgresql://user@host/database\"";
pub const ESCAPE_HINT: &str =
    "in a password, escape @, /, %, & and = as %40, %2F, %25, %26 and %3D";

/// The parameters of a connection. It has no `Debug`, as it holds passwords.
#[derive(Default, PartialEq)]
pub struct Conninfo(BTreeMap<&'static str, String>);

impl Conninfo {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.contains('\0') {
            return Err("it contains a NUL character".into());
        }
        let trimmed = text.trim();
        let is_jdbc = trimmed.starts_with("jdbc:");
        let after_scheme = ["postgresql://", "postgres://"]
            .iter()
            .find_map(|scheme| trimmed.trim_start_matches("jdbc:").strip_prefix(scheme));
        let mut info = Self::default();
        match after_scheme {
            Some(rest) => info.read_uri(rest, is_jdbc)?,
            None => info.read_pairs(text)?,
        }
        Ok(info)
    }

    /// The value of a parameter. An empty one counts as none, since to libpq it stands for the
    /// default.
    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.stated(keyword).filter(|value| !value.is_empty())
    }

    /// The value, even if it is empty.
    pub fn stated(&self, keyword: &str) -> Option<&str> {
        debug_assert!(KEYWORDS.contains(&keyword));
        self.0.get(keyword).map(String::as_str)
    }

    /// For a parameter whose value must be one of the names in `choices`, what that name stands
    /// for.
    pub fn choice<T: Copy>(
        &self,
        keyword: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, String> {
        let Some(value) = self.stated(keyword) else {
            return Ok(None);
        };
        if let Some((_, meaning)) = choices.iter().find(|(name, _)| *name == value) {
            return Ok(Some(*meaning));
        }
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        Err(format!("{keyword} must be one of {}", names.join(", ")))
    }

    /// A later value replaces an earlier one.
    pub fn set(&mut self, name: &str, value: String) -> Result<(), String> {
        // This is libpq's deprecated form of `sslmode`.
        if name == "requiressl" {
            let mode = if value.starts_with('1') {
                "require"
            } else {
                "prefer"
            };
            return self.set("sslmode", mode.into());
        }
        let Some(keyword) = KEYWORDS.iter().find(|keyword| **keyword == name) else {
            return Err(self.unknown_parameter(name));
        };
        self.0.insert(keyword, value);
        Ok(())
    }

    /// Takes from `defaults` what is not stated here.
    pub fn fill_from(&mut self, defaults: Self) {
        for (keyword, value) in defaults.0 {
            self.0.entry(keyword).or_insert(value);
        }
    }

    /// Shows the name only if it looks like a misspelt security parameter, and not like part of a
    /// password.
    fn unknown_parameter(&self, name: &str) -> String {
        let is_word = name.bytes().all(|b| b.is_ascii_alphabetic() || b == b'_');
        let is_about_security = name.starts_with("ssl") || name.starts_with("gss");
        if is_word && is_about_security {
            format!("libpq has no parameter {name}")
        } else {
            "a parameter is unknown to libpq; if it is part of a password, escape or quote the password".into()
        }
    }

    fn read_pairs(&mut self, text: &str) -> Result<(), String> {
        let mut chars = text.chars().peekable();
        loop {
            skip_spaces(&mut chars);
            if chars.peek().is_none() {
                return Ok(());
            }
            let name: String =
                std::iter::from_fn(|| chars.next_if(|&c| c != '=' && !is_space(c))).collect();
            skip_spaces(&mut chars);
            if chars.next() != Some('=') {
                return Err(format!(
                    "{EXAMPLE}, or write keyword=value pairs and quote any value that contains a space"
                ));
            }
            skip_spaces(&mut chars);
            self.set(&name, read_value(&mut chars)?)?;
        }
    }

    /// `[user[:password]@][host[:port],...][/dbname][?name=value&...]`
    fn read_uri(&mut self, mut rest: &str, is_jdbc: bool) -> Result<(), String> {
        // An `@` after the first slash belongs to the database's name or to a parameter.
        if let Some((login, after)) = rest.split_once('@')
            && !login.contains('/')
        {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            self.set_uri_component("user", user)?;
            self.set_uri_component("password", password)?;
            rest = after;
        }
        let rest = self.read_hosts(rest)?;
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        self.set_uri_component("dbname", path.strip_prefix('/').unwrap_or(path))?;
        for pair in query.split_terminator('&') {
            self.read_query_pair(pair, is_jdbc)?;
        }
        Ok(())
    }

    /// Returns the text after the last host.
    fn read_hosts<'a>(&mut self, mut rest: &'a str) -> Result<&'a str, String> {
        let mut hosts = Vec::new();
        let mut ports = Vec::new();
        loop {
            let (host, after_host) = split_host(rest)?;
            let (port, after_port) = match after_host.strip_prefix(':') {
                Some(text) => split_before(text, &['/', '?', ',']),
                None => ("", after_host),
            };
            hosts.push(host);
            ports.push(port);
            let Some(next) = after_port.strip_prefix(',') else {
                self.set_uri_component("host", &hosts.join(","))?;
                self.set_uri_component("port", &ports.join(","))?;
                return Ok(after_port);
            };
            rest = next;
        }
    }

    fn read_query_pair(&mut self, pair: &str, is_jdbc: bool) -> Result<(), String> {
        let (name, value) = match pair.split_once('=') {
            // Java's driver takes a bare = within a value, and libpq does not.
            Some((name, value)) if is_jdbc || !value.contains('=') => (name, value),
            _ => {
                return Err(format!(
                    "each parameter after ? needs exactly one =; {ESCAPE_HINT}"
                ));
            }
        };
        let name = percent_decode(name)?;
        let value = percent_decode(value)?;
        if name != "ssl" {
            return self.set(&name, value);
        }
        if value != "true" {
            return Err("ssl can only be true; use sslmode".into());
        }
        if !is_jdbc {
            return self.set("sslmode", "require".into());
        }
        // To Java's driver, `ssl=true` means that the server is verified, unless `sslmode` differs.
        self.0.entry("sslmode").or_insert("verify-full".into());
        Ok(())
    }

    /// Sets a parameter from its percent-encoded text, unless that is empty.
    fn set_uri_component(&mut self, keyword: &str, encoded: &str) -> Result<(), String> {
        if encoded.is_empty() {
            return Ok(());
        }
        self.set(keyword, percent_decode(encoded)?)
    }
}

/// As C's `isspace`, which includes the vertical tab.
fn is_space(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\x0B'
}

fn skip_spaces(chars: &mut Peekable<Chars>) {
    while chars.next_if(|&c| is_space(c)).is_some() {}
}

/// A value ends at a space, or at its closing quote. A backslash takes the next character as it is.
fn read_value(chars: &mut Peekable<Chars>) -> Result<String, String> {
    let is_quoted = chars.next_if_eq(&'\'').is_some();
    let mut value = String::new();
    while let Some(c) = chars.next() {
        match c {
            '\\' => {
                if let Some(escaped) = chars.next() {
                    value.push(escaped);
                }
            }
            '\'' if is_quoted => return Ok(value),
            _ if !is_quoted && is_space(c) => break,
            _ => value.push(c),
        }
    }
    if is_quoted {
        return Err("a quoted value has no closing quote".into());
    }
    Ok(value)
}

fn split_before<'a>(text: &'a str, ends: &[char]) -> (&'a str, &'a str) {
    text.split_at(text.find(ends).unwrap_or(text.len()))
}

/// The host at the start of `text`, and what follows it. An IPv6 address stands in brackets.
fn split_host(text: &str) -> Result<(&str, &str), String> {
    const ENDS: [char; 4] = [':', '/', '?', ','];
    let Some(bracketed) = text.strip_prefix('[') else {
        return Ok(split_before(text, &ENDS));
    };
    if let Some((address, rest)) = bracketed.split_once(']') {
        let ends_here = rest.is_empty() || rest.starts_with(ENDS);
        if !address.is_empty() && ends_here {
            return Ok((address, rest));
        }
    }
    Err("write an IPv6 address as in postgresql://[::1]:5432/database".into())
}

/// Like libpq, it refuses `%00` and a `%` that is not followed by two hexadecimal digits.
fn percent_decode(encoded: &str) -> Result<String, String> {
    let starts_with_escape = |after_percent: &str| {
        after_percent
            .get(..2)
            .is_some_and(|digits| digits != "00" && digits.bytes().all(|b| b.is_ascii_hexdigit()))
    };
    if !encoded.split('%').skip(1).all(starts_with_escape) {
        return Err(format!("it contains an invalid % escape; {ESCAPE_HINT}"));
    }
    match percent_decode_str(encoded).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err("its escapes are not UTF-8".into()),
    }
}
