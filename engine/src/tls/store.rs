//! A truststore or a keystore: PEM, DER, PKCS#12 or JKS, whatever its name says.

use std::sync::LazyLock;

use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::x509::X509;

use super::{Identity, jks};

pub const WRONG_PASSWORD: &str = "its password is wrong or missing";

/// PKCS#12 files from Windows and older Java use RC2, which OpenSSL 3 keeps apart. TLS does not offer it.
static OLD_CIPHERS: LazyLock<Option<Provider>> =
    LazyLock::new(|| Provider::try_load(None, "legacy", true).ok());

#[derive(Default)]
pub struct Store {
    pub certificates: Vec<X509>,
    pub key: Option<PKey<Private>>,
}

impl Store {
    /// With no `key_password`, no key is looked for.
    pub fn read(
        bytes: &[u8],
        password: Option<&String>,
        key_password: Option<&String>,
    ) -> Result<Self, String> {
        let store = if bytes.starts_with(&jks::MAGIC) {
            jks::read(bytes, password, key_password)?
        } else if let Ok(file) = Pkcs12::from_der(bytes) {
            LazyLock::force(&OLD_CIPHERS);
            let password = password.filter(|password| !password.contains('\0'));
            let opened = file
                .parse2(password.map_or("", String::as_str))
                .map_err(|_| WRONG_PASSWORD)?;
            Self {
                certificates: opened
                    .cert
                    .into_iter()
                    .chain(opened.ca.into_iter().flatten())
                    .collect(),
                key: opened.pkey,
            }
        } else if let Ok(certificate) = X509::from_der(bytes) {
            Self {
                certificates: vec![certificate],
                key: None,
            }
        } else {
            Self::from_pem(&encoding_rs::UTF_8.decode(bytes).0, key_password)?
        };
        let is_empty = store.certificates.is_empty() && store.key.is_none();
        if is_empty {
            Err("it holds no certificate or key as PEM, PKCS#12 or JKS".into())
        } else {
            Ok(store)
        }
    }

    fn from_pem(text: &str, key_password: Option<&String>) -> Result<Self, String> {
        // Within a properties file, PEM has lost its line ends.
        let line = |part: &str| match part.starts_with("BEGIN ") || part.starts_with("END ") {
            true => format!("-----{part}-----\n"),
            false if part.contains("Proc-Type") => part.trim_start().to_owned(),
            false => part
                .split_whitespace()
                .map(|word| format!("{word}\n"))
                .collect(),
        };
        let pem: String = text.split("-----").map(line).collect();
        let key = key_password
            .filter(|_| pem.contains("PRIVATE KEY-----"))
            .map(|password| {
                PKey::private_key_from_pem_callback(pem.as_bytes(), |room| {
                    Ok(std::io::Read::read(&mut password.as_bytes(), room).unwrap_or(0))
                })
            });
        let certificates =
            X509::stack_from_pem(pem.as_bytes()).map_err(|_| "a certificate in it is damaged")?;
        Ok(Self {
            certificates,
            key: key.transpose().map_err(|_| WRONG_PASSWORD)?,
        })
    }

    pub fn into_identity(mut self) -> Result<Option<Identity>, String> {
        let Some(key) = self.key else {
            return self
                .certificates
                .is_empty()
                .then_some(None)
                .ok_or("the keystore holds no private key; name it as `key`".into());
        };
        let own = self.certificates.iter().position(|certificate| {
            certificate
                .public_key()
                .is_ok_and(|public| public.public_eq(&key))
        });
        let mut chain = vec![
            self.certificates
                .remove(own.ok_or("the keystore holds no certificate for its key")?),
        ];
        while let Some(at) = self
            .certificates
            .iter()
            .position(|other| other.issued(&chain[chain.len() - 1]).as_raw() == 0)
        {
            chain.push(self.certificates.remove(at));
        }
        Ok(Some((key, chain)))
    }
}
