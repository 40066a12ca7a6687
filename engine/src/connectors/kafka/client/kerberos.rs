//! Kerberos logins. librdkafka would pass the principal and the keytab's path through a shell to `kinit`.
//! Here the Kerberos library gets and renews its tickets itself, in memory.

use std::fs::File;
use std::io::Write;
use std::os::fd::IntoRawFd;
use std::path::PathBuf;

use crate::error::{Doing, Result};
use crate::settings::Section;
use crate::tls::Properties;

const KEYTAB_VERSION: [u8; 2] = [5, 2];

/// Where tickets come from. The library has one such place for the whole process.
#[derive(Clone, PartialEq)]
pub enum Ticket {
    /// A keytab with one principal's keys alone, since the library takes the first that it finds.
    Keytab(Vec<u8>),
    Cache(Option<PathBuf>),
}

impl Ticket {
    pub fn take(properties: &mut Properties, section: &Section) -> Result<Self, String> {
        if !cfg!(feature = "kerberos") {
            return Err("this build has no Kerberos; install libsasl2-dev, and build with `--features kerberos`".into());
        }
        properties.insert("sasl.kerberos.min.time.before.relogin".into(), "0".into());
        let mut path = |name| {
            properties
                .remove(name)
                .map(|path| section.resolve(path.trim_start_matches("FILE:")))
        };
        let cache = path("sasl.kerberos.ticket.cache");
        let Some(keytab) = path("sasl.kerberos.keytab") else {
            return Ok(Self::Cache(cache));
        };
        let keys = std::fs::read(&keytab)
            .map_err(|error| error.to_string())
            .and_then(|file| keys_of(&file, properties.get("sasl.kerberos.principal")));
        keys.map(Self::Keytab)
            .map_err(|why| format!("cannot use the keytab {}: {why}", keytab.display()))
    }

    /// The variables that point the library to it.
    pub fn environment(&self) -> Result<Vec<(&'static str, String)>> {
        const KEEPING: &str = "cannot keep the keytab in memory";
        Ok(match self {
            Self::Cache(path) => path
                .iter()
                .map(|path| ("KRB5CCNAME", format!("FILE:{}", path.display())))
                .collect(),
            Self::Keytab(keys) => {
                let mut file = File::from(
                    rustix::fs::memfd_create("keytab", rustix::fs::MemfdFlags::CLOEXEC)
                        .or_fail(KEEPING)?,
                );
                file.write_all(keys).or_fail(KEEPING)?;
                let keytab = format!("FILE:/proc/self/fd/{}", file.into_raw_fd());
                vec![
                    ("KRB5_CLIENT_KTNAME", keytab),
                    ("KRB5CCNAME", "MEMORY:geosluice".into()),
                ]
            }
        })
    }
}

/// A principal with no realm stands for that name in any.
fn keys_of(file: &[u8], wanted: Option<&String>) -> Result<Vec<u8>, String> {
    let mut rest = file
        .strip_prefix(&KEYTAB_VERSION)
        .ok_or("it is no keytab")?;
    let mut keys = KEYTAB_VERSION.to_vec();
    let mut others = Vec::new();
    let mut wanted = wanted.cloned();
    while let Some(size) = rest
        .first_chunk()
        .map(|size| i32::from_be_bytes(*size))
        .filter(|&size| size != 0)
    {
        let entry = rest
            .split_off(..4 + size.unsigned_abs() as usize)
            .ok_or("it is cut short")?;
        // A negative size marks a deleted entry.
        let Some(name) = principal(&entry[4..]).filter(|_| size > 0) else {
            continue;
        };
        let wanted = wanted.get_or_insert_with(|| name.clone());
        if name == *wanted || name.starts_with(&format!("{wanted}@")) {
            keys.extend_from_slice(entry);
        } else if !others.contains(&name) {
            others.push(name);
        }
    }
    let absent = || {
        format!(
            "it has no key for {}, only for: {}",
            wanted.unwrap_or_default(),
            others.join(", ")
        )
    };
    (keys != KEYTAB_VERSION).then_some(keys).ok_or_else(absent)
}

fn principal(mut entry: &[u8]) -> Option<String> {
    let number = |entry: &mut &[u8]| {
        Some(usize::from(u16::from_be_bytes(
            entry.split_off(..2)?.try_into().ok()?,
        )))
    };
    let count = number(&mut entry)?;
    let text = |_| {
        number(&mut entry)
            .and_then(|len| entry.split_off(..len))
            .map(String::from_utf8_lossy)
    };
    let parts: Vec<_> = (0..=count).map(text).collect::<Option<_>>()?;
    Some(format!("{}@{}", parts[1..].join("/"), parts[0]))
}
