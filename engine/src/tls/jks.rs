//! Java's own keystore format. The crates for it take no password beyond ASCII, and trust the file's lengths.

use openssl::pkey::{PKey, Private};
use openssl::sha::sha1;
use openssl::x509::X509;

use super::store::{Store, WRONG_PASSWORD};

pub const MAGIC: [u8; 4] = [0xFE, 0xED, 0xFE, 0xED];
const DAMAGED: &str = "it is a damaged JKS file";
const DIGEST_BYTES: usize = 20;

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn number(&mut self, bytes: usize) -> Option<usize> {
        Some(
            self.0
                .split_off(..bytes)?
                .iter()
                .fold(0, |number, &byte| number << 8 | usize::from(byte)),
        )
    }

    /// Bytes after their length, which takes `width` bytes.
    fn sized(&mut self, width: usize) -> Option<&'a [u8]> {
        let len = self.number(width)?;
        self.0.split_off(..len)
    }

    /// The content of one DER element.
    fn element(&mut self) -> Option<&'a [u8]> {
        match self.number(2)? & 0xFF {
            len @ ..0x80 => self.0.split_off(..len),
            long => self.sized(long - 0x80),
        }
    }
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

/// As in Java, certificates need no password, but one that is given must fit.
pub fn read(
    bytes: &[u8],
    password: Option<&String>,
    key_password: Option<&String>,
) -> Result<Store, &'static str> {
    let (content, digest) = bytes.split_last_chunk::<DIGEST_BYTES>().ok_or(DAMAGED)?;
    let (certificates, sealed) = entries(Reader(content)).ok_or(DAMAGED)?;
    if password.is_some_and(|password| {
        sha1(&[&utf16(password)[..], b"Mighty Aphrodite", content].concat()) != *digest
    }) {
        return Err(WRONG_PASSWORD);
    }
    let key = sealed.zip(key_password).map(|(sealed, password)| {
        unseal(sealed, password).ok_or("the password of its key is wrong")
    });
    Ok(Store {
        certificates,
        key: key.transpose()?,
    })
}

/// Every certificate, and the first key.
fn entries(mut file: Reader<'_>) -> Option<(Vec<X509>, Option<&[u8]>)> {
    let _magic = file.number(4)?;
    let version = file.number(4)?;
    let mut certificates = Vec::new();
    let mut key = None;
    for _ in 0..file.number(4)? {
        let is_key = file.number(4)? == 1;
        let _alias = file.sized(2)?;
        let _made = file.number(8)?;
        if is_key {
            key.get_or_insert(file.sized(4)?);
        }
        for _ in 0..if is_key { file.number(4)? } else { 1 } {
            let _kind = if version == 2 { file.sized(2)? } else { &[] };
            certificates.push(X509::from_der(file.sized(4)?).ok()?);
        }
    }
    Some((certificates, key))
}

/// A salt, the key under a stream of SHA-1 digests, and a checksum.
fn unseal(sealed: &[u8], password: &str) -> Option<PKey<Private>> {
    let mut info = Reader(Reader(sealed).element()?);
    let password = utf16(password);
    let _algorithm = info.element()?;
    let (salt, rest) = info.element()?.split_first_chunk::<DIGEST_BYTES>()?;
    let (hidden, checksum) = rest.split_last_chunk::<DIGEST_BYTES>()?;
    let digest = |bytes: &[u8]| sha1(&[&password, bytes].concat());
    let stream = std::iter::successors(Some(digest(salt)), |last| Some(digest(last))).flatten();
    let key: Vec<_> = hidden
        .iter()
        .zip(stream)
        .map(|(byte, mask)| byte ^ mask)
        .collect();
    (digest(&key) == *checksum).then(|| PKey::private_key_from_pkcs8(&key).ok())?
}
