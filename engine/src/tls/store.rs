//! Reads the certificates and the private key of a truststore or a keystore.
//!
//! The format, which is PEM, DER, PKCS#12 or JKS, is told from the content and never from a name.

use std::io::Read;
use std::sync::LazyLock;

use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::x509::{X509, X509VerifyResult};

use super::{Identity, WRONG_PASSWORD, jks};

/// PKCS#12 files from Windows and older Java use RC2, which OpenSSL 3 has only in its legacy
/// provider. Loading that does not make TLS offer RC2.
static LEGACY_PROVIDER: LazyLock<Option<Provider>> =
    LazyLock::new(|| Provider::try_load(None, "legacy", true).ok());

#[derive(Default)]
pub struct KeyStore {
    pub certificates: Vec<X509>,
    pub key: Option<PKey<Private>>,
}

impl KeyStore {
    /// With no `key_password`, no key is looked for.
    pub fn read(
        bytes: &[u8],
        password: Option<&String>,
        key_password: Option<&String>,
    ) -> Result<Self, String> {
        let store = if bytes.starts_with(&jks::MAGIC) {
            let (certificates, key) = jks::read(bytes, password, key_password)?;
            Self { certificates, key }
        } else if let Ok(file) = Pkcs12::from_der(bytes) {
            Self::from_pkcs12(&file, password)?
        } else if let Ok(certificate) = X509::from_der(bytes) {
            Self {
                certificates: vec![certificate],
                key: None,
            }
        } else {
            // This also removes a byte order mark.
            let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
            Self::from_pem(&text, key_password)?
        };
        if store.certificates.is_empty() && store.key.is_none() {
            return Err("it contains no certificate or key as PEM, PKCS#12 or JKS".into());
        }
        Ok(store)
    }

    fn from_pkcs12(file: &Pkcs12, password: Option<&String>) -> Result<Self, String> {
        LazyLock::force(&LEGACY_PROVIDER);
        // The `openssl` crate panics at a password with a NUL.
        let password = match password {
            Some(password) if !password.contains('\0') => password.as_str(),
            _ => "",
        };
        let parsed = file.parse2(password).map_err(|_| WRONG_PASSWORD)?;
        let mut certificates = Vec::new();
        if let Some(certificate) = parsed.cert {
            certificates.push(certificate);
        }
        if let Some(authorities) = parsed.ca {
            certificates.extend(authorities);
        }
        Ok(Self {
            certificates,
            key: parsed.pkey,
        })
    }

    fn from_pem(text: &str, key_password: Option<&String>) -> Result<Self, String> {
        let pem = restore_pem_line_breaks(text);
        let mut key = Ok(None);
        if let Some(password) = key_password
            && pem.contains("PRIVATE KEY-----")
        {
            let supply_password =
                |buffer: &mut [u8]| Ok(password.as_bytes().read(buffer).unwrap_or(0));
            key = PKey::private_key_from_pem_callback(pem.as_bytes(), supply_password).map(Some);
        }
        let certificates =
            X509::stack_from_pem(pem.as_bytes()).map_err(|_| "a certificate in it is damaged")?;
        Ok(Self {
            certificates,
            key: key.map_err(|_| WRONG_PASSWORD)?,
        })
    }

    /// The key, with its certificate and then that one's issuers in order. `None` for an empty
    /// store.
    pub fn into_identity(self) -> Result<Option<Identity>, String> {
        let mut unused = self.certificates;
        let Some(key) = self.key else {
            if unused.is_empty() {
                return Ok(None);
            }
            return Err("the keystore contains no private key; set `key` to the key's file".into());
        };
        let matches_key = |certificate: &X509| {
            certificate
                .public_key()
                .is_ok_and(|public| public.public_eq(&key))
        };
        let Some(leaf) = unused.iter().position(matches_key) else {
            return Err("the keystore contains no certificate for its key".into());
        };
        let mut chain = vec![unused.remove(leaf)];
        while let Some(issuer) = find_issuer(&unused, &chain[chain.len() - 1]) {
            chain.push(unused.remove(issuer));
        }
        Ok(Some((key, chain)))
    }
}

fn find_issuer(candidates: &[X509], subject: &X509) -> Option<usize> {
    candidates
        .iter()
        .position(|candidate| candidate.issued(subject) == X509VerifyResult::OK)
}

/// PEM inside a properties file has lost its line breaks, which OpenSSL needs.
fn restore_pem_line_breaks(text: &str) -> String {
    let mut pem = String::new();
    for section in text.split("-----") {
        if section.starts_with("BEGIN ") || section.starts_with("END ") {
            pem += &format!("-----{section}-----\n");
        } else if section.contains("Proc-Type") {
            // The headers of a traditional encrypted key hold spaces that are no line breaks.
            pem += section.trim_start();
        } else {
            for line in section.split_whitespace() {
                pem += line;
                pem.push('\n');
            }
        }
    }
    pem
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pem_on_one_line_gets_its_line_breaks_back() {
        assert_eq!(
            restore_pem_line_breaks(
                "-----BEGIN PRIVATE KEY----- AAAA BBBB -----END PRIVATE KEY-----"
            ),
            "-----BEGIN PRIVATE KEY-----\nAAAA\nBBBB\n-----END PRIVATE KEY-----\n"
        );
    }
}
