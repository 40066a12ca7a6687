//! Sets up Kerberos authentication.
//!
//! librdkafka would pass the principal and the keytab's path through a shell to `kinit`. That is turned off,
//! and the Kerberos library gets and renews its tickets itself, in memory.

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
    /// A credential cache that something else keeps fresh: this file, or else the default one.
    Cache(Option<PathBuf>),
}

impl Ticket {
    /// Takes the keytab and the credential cache out of the properties.
    pub fn take(properties: &mut Properties, section: &Section) -> Result<Self, String> {
        if !cfg!(feature = "kerberos") {
            return Err("this build has no Kerberos; install libsasl2-dev, and build with `--features kerberos`".into());
        }
        // With 0, librdkafka never runs `kinit`.
        properties.insert("sasl.kerberos.min.time.before.relogin".into(), "0".into());
        let mut take_path = |name| {
            properties
                .remove(name)
                .map(|path| section.resolve(path.trim_start_matches("FILE:")))
        };
        let cache = take_path("sasl.kerberos.ticket.cache");
        let Some(keytab) = take_path("sasl.kerberos.keytab") else {
            return Ok(Self::Cache(cache));
        };
        let keys = std::fs::read(&keytab)
            .map_err(|error| error.to_string())
            .and_then(|file| keys_of(&file, properties.get("sasl.kerberos.principal")));
        keys.map(Self::Keytab)
            .map_err(|why| format!("cannot use the keytab {}: {why}", keytab.display()))
    }

    /// Equal for equal sources of tickets, and holds no key.
    pub fn digest(&self) -> String {
        let bytes = match self {
            Self::Keytab(keys) => keys.as_slice(),
            Self::Cache(Some(path)) => path.as_os_str().as_encoded_bytes(),
            Self::Cache(None) => &[],
        };
        crate::support::text::hex(&openssl::sha::sha256(bytes))
    }

    /// The environment variables that point the Kerberos library to this source of tickets.
    pub fn environment(&self) -> Result<Vec<(&'static str, String)>> {
        Ok(match self {
            Self::Cache(None) => Vec::new(),
            Self::Cache(Some(path)) => vec![("KRB5CCNAME", format!("FILE:{}", path.display()))],
            Self::Keytab(keys) => {
                let path = memory_file(keys).or_fail("cannot keep the keytab in memory")?;
                vec![
                    ("KRB5_CLIENT_KTNAME", format!("FILE:{path}")),
                    ("KRB5CCNAME", "MEMORY:geosluice".into()),
                ]
            }
        })
    }
}

/// Returns the path of a file that is never on disk, and that lasts as long as the process.
fn memory_file(contents: &[u8]) -> std::io::Result<String> {
    let descriptor = rustix::fs::memfd_create("keytab", rustix::fs::MemfdFlags::CLOEXEC)?;
    let mut file = File::from(descriptor);
    file.write_all(contents)?;
    Ok(format!("/proc/self/fd/{}", file.into_raw_fd()))
}

/// Makes a keytab of only the entries of the `wanted` principal, or else of the first one in the file.
///
/// A principal with no realm matches that name in any realm.
fn keys_of(file: &[u8], wanted: Option<&String>) -> Result<Vec<u8>, String> {
    let mut rest = file
        .strip_prefix(&KEYTAB_VERSION)
        .ok_or("it is no keytab")?;
    let mut keys = KEYTAB_VERSION.to_vec();
    let mut others = Vec::new();
    let mut wanted = wanted.cloned();
    // Each entry starts with its size. A size of 0 ends the file, and a negative one marks a deleted entry.
    while let Some(size_bytes) = rest.first_chunk() {
        let size = i32::from_be_bytes(*size_bytes);
        if size == 0 {
            break;
        }
        let entry = rest
            .split_off(..4 + size.unsigned_abs() as usize)
            .ok_or("it is cut short")?;
        if size < 0 {
            continue;
        }
        let Some(name) = principal(&entry[4..]) else {
            continue;
        };
        let wanted = wanted.get_or_insert_with(|| name.clone());
        if name == *wanted || name.starts_with(&format!("{wanted}@")) {
            keys.extend_from_slice(entry);
        } else if !others.contains(&name) {
            others.push(name);
        }
    }
    if keys == KEYTAB_VERSION {
        return Err(format!(
            "it has no key for {}, only for: {}",
            wanted.unwrap_or_default(),
            others.join(", ")
        ));
    }
    Ok(keys)
}

/// An entry starts with the number of components in its principal's name, the realm, and those components.
fn principal(mut entry: &[u8]) -> Option<String> {
    let component_count = read_u16(&mut entry)?;
    let realm = read_string(&mut entry)?;
    let mut components = Vec::new();
    for _ in 0..component_count {
        components.push(read_string(&mut entry)?);
    }
    Some(format!("{}@{realm}", components.join("/")))
}

fn read_u16(bytes: &mut &[u8]) -> Option<u16> {
    let number = bytes.split_off(..2)?;
    Some(u16::from_be_bytes([number[0], number[1]]))
}

fn read_string(bytes: &mut &[u8]) -> Option<String> {
    let len = usize::from(read_u16(bytes)?);
    let text = bytes.split_off(..len)?;
    Some(String::from_utf8_lossy(text).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANN: &[u8] = b"\0\0\0\x0a\0\x01\0\x01R\0\x03ann";
    const BOB: &[u8] = b"\0\0\0\x0d\0\x02\0\x01R\0\x03bob\0\x01h";
    const DELETED: &[u8] = b"\xff\xff\xff\xf6\0\x01\0\x01R\0\x03old";

    fn keytab(entries: &[&[u8]]) -> Vec<u8> {
        [KEYTAB_VERSION.to_vec(), entries.concat()].concat()
    }

    #[test]
    fn only_the_keys_of_one_principal_are_kept() {
        let file = keytab(&[DELETED, ANN, BOB, ANN]);
        assert_eq!(keys_of(&file, None), Ok(keytab(&[ANN, ANN])));
        assert_eq!(keys_of(&file, Some(&"bob/h".into())), Ok(keytab(&[BOB])));
        assert_eq!(
            keys_of(&file, Some(&"old".into())).unwrap_err(),
            "it has no key for old, only for: ann@R, bob/h@R"
        );
    }
}
